//! A throwaway home whose name has a space, with a copy of the program in it and the gate on in its project.

use std::{
    collections::BTreeMap,
    env,
    ffi::{OsStr, OsString},
    fs,
    io::Write,
    path::PathBuf,
    process::{Child, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use serde_json::{Value, json};

pub struct Lab {
    _folder: tempfile::TempDir,
    pub home: PathBuf,
    pub variables: BTreeMap<OsString, OsString>,
}

impl Lab {
    pub fn new() -> Self {
        // Codex refuses a home in the temporary folder.
        let folder = tempfile::Builder::new()
            .prefix("a home ")
            .tempdir_in(env::home_dir().unwrap())
            .unwrap();
        let home = folder.path().to_owned();
        for name in ["project/sub", "my programs", "shims", ".codex"] {
            fs::create_dir_all(home.join(name)).unwrap();
        }

        // Wine's own variables, and those that cmd needs, come from outside. No other does.
        let is_of_the_system = |name: &OsString| {
            let name = name.to_string_lossy().to_uppercase();
            name.starts_with("WINE")
                || ["COMSPEC", "PATHEXT", "SYSTEMROOT", "TEMP"].contains(&name.as_str())
        };
        let mut variables: BTreeMap<_, _> = env::vars_os()
            .filter(|(name, _)| is_of_the_system(name))
            .collect();
        let system = PathBuf::from(env::var_os("SYSTEMROOT").unwrap()).join("system32");
        variables.insert(
            "PATH".into(),
            env::join_paths([home.join("shims"), system]).unwrap(),
        );
        variables.insert("USERPROFILE".into(), home.clone().into());
        variables.insert("CODEX_HOME".into(), home.join(".codex").into());

        let lab = Self {
            _folder: folder,
            home,
            variables,
        };
        fs::copy(env!("CARGO_BIN_EXE_codex-peek"), lab.program()).unwrap();
        lab.peek(&["on"]);
        lab
    }

    pub fn program(&self) -> PathBuf {
        self.home.join("my programs").join("codex-peek.exe")
    }

    /// Puts a `codex.cmd` on `PATH` that runs `script` and then answers.
    pub fn reviewer(&self, script: &str, passes: bool) {
        let recording = include_str!("../support/recordings/codex-ok.jsonl");
        let events = recording.replace(
            "\"mock answer\"",
            &json!(answer(passes).to_string()).to_string(),
        );
        fs::write(self.home.join("shims/answer.jsonl"), events).unwrap();
        let lines = [
            "@echo off",
            r#"if "%~1"=="exec" goto review"#,
            "echo 0.177.4",
            "exit /b 0",
            ":review",
            script,
            r#"type "%~dp0answer.jsonl""#,
            "",
        ];
        fs::write(self.home.join("shims/codex.cmd"), lines.join("\r\n")).unwrap();
    }

    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .env_clear()
            .envs(&self.variables)
            .current_dir(self.home.join("project"));
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    pub fn start(&self, command: &mut Command, input: &str) -> Child {
        let mut child = command.spawn().unwrap();
        child
            .stdin
            .take()
            .unwrap()
            .write_all(input.as_bytes())
            .unwrap();
        child
    }

    #[track_caller]
    pub fn peek(&self, arguments: &[&str]) -> String {
        finish(self.start(self.command(self.program()).args(arguments), ""))
    }

    pub fn set(&self, key: &str, value: Value) {
        let text = value
            .as_str()
            .map_or_else(|| value.to_string(), str::to_owned);
        self.peek(&["config", "set", key, &text]);
    }

    pub fn state(&self) -> Value {
        serde_json::from_str::<Value>(&self.peek(&["status", "--json"])).unwrap()["state"].take()
    }

    pub fn payload(&self, event: &str, mut fields: Value) -> String {
        fields["hook_event_name"] = event.into();
        fields["session_id"] = "s".into();
        fields["cwd"] = json!(self.home.join("project"));
        fields.to_string()
    }

    pub fn hook(&self, event: &str, fields: Value) -> Child {
        self.start(
            self.command(self.program()).args(["hook", "claude"]),
            &self.payload(event, fields),
        )
    }

    /// The implementer writes a file.
    pub fn edit(&self, name: &str, text: &str) {
        let path = self.home.join("project").join(name);
        let call =
            json!({"tool_name": "Write", "tool_input": {"file_path": path, "content": text}});
        assert_eq!(finish(self.hook("PreToolUse", call)), "");
        fs::write(path, text).unwrap();
    }

    pub fn stop(&self) -> Value {
        serde_json::from_str(&finish(self.hook("Stop", json!({})))).unwrap()
    }
}

/// What `child` has printed, once its pipes are closed.
#[track_caller]
pub fn finish(child: Child) -> String {
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8_lossy(&output.stdout).into_owned()
}

pub fn answer(passes: bool) -> Value {
    let mut answer = json!({"findings": [], "earlier": [], "rules": [], "summary": "Read it.", "verdict": "pass"});
    if passes {
        answer["earlier"] = json!([{"id": "F1", "status": "fixed", "reason": "Gone."}]);
    } else {
        answer["verdict"] = "fail".into();
        answer["findings"] = json!([{"severity": "P1", "title": "It has a fault", "file": "sub/a.txt", "line": 1, "quote": "fault", "scenario": "Any.", "fix": "Mend it."}]);
    }
    answer
}

#[track_caller]
pub fn wait_until(mut is_done: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !is_done() {
        assert!(Instant::now() < deadline, "it did not happen in time");
        thread::sleep(Duration::from_millis(100));
    }
}
