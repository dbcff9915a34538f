//! A throwaway home with a small repository, in which the built program runs with a cleared environment.

pub mod agents;
pub mod dashboard;
pub mod host;
pub mod mcp;
pub mod model;
pub mod replay;
pub mod terminal;

use std::{
    collections::BTreeMap,
    ffi::{OsStr, OsString},
    fs,
    io::Write,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};

use serde_json::{Value, json};

pub use self::host::Reply;

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_codex-peek");

pub struct Lab {
    _folder: tempfile::TempDir,
    pub home: PathBuf,
    pub repo: PathBuf,
    pub variables: BTreeMap<String, OsString>,
}

#[derive(Debug)]
pub struct Finished {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    pub fn of(child: Child) -> Self {
        let output = child.wait_with_output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr]
            .map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Self {
            code: output.status.code().unwrap_or(-1),
            stdout,
            stderr,
        }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> String {
        assert_eq!(self.code, code, "{}{}", self.stdout, self.stderr);
        self.stdout + &self.stderr
    }
}

impl Lab {
    /// The repository is empty, and no agent is installed.
    pub fn empty() -> Self {
        // Not in the temp folder, which Codex's sandbox may write, nor below this checkout's own repository.
        let folder = tempfile::Builder::new()
            .prefix("codex-peek-test-")
            .tempdir_in("/var/tmp")
            .unwrap();
        let home = folder.path().canonicalize().unwrap();
        ["bin", "repo", "tmp", ".claude", ".codex"]
            .iter()
            .for_each(|name| fs::create_dir(home.join(name)).unwrap());
        symlink(PROGRAM, home.join("bin/codex-peek")).unwrap();
        symlink(on_path("git"), home.join("bin/git")).unwrap();
        let variables = [
            ("HOME", home.clone().into()),
            ("TMPDIR", home.join("tmp").into()),
            (
                "PATH",
                format!("{}/bin:/usr/bin:/bin", home.display()).into(),
            ),
            ("CODEX_BIN", home.join("bin/codex").into()),
            ("CLAUDE_BIN", home.join("bin/claude").into()),
            ("GEMINI_BIN", home.join("bin/gemini").into()),
            ("COPILOT_BIN", home.join("bin/copilot").into()),
            ("CURSOR_AGENT_BIN", home.join("bin/cursor-agent").into()),
            ("QWEN_BIN", home.join("bin/qwen").into()),
            ("LANG", "C.UTF-8".into()),
            ("TZ", "UTC".into()),
            ("GIT_CONFIG_NOSYSTEM", "1".into()),
        ];
        let lab = Self {
            repo: home.join("repo"),
            home,
            _folder: folder,
            variables: variables.map(|(name, value)| (name.into(), value)).into(),
        };
        let identity =
            "[user]\nname = User\nemail = user@example.com\n[init]\ndefaultBranch = main\n";
        lab.write(
            ".gitconfig",
            &format!("{identity}[protocol \"file\"]\nallow = always\n[gc]\nauto = 0\n[maintenance]\nauto = false\n"),
        );
        lab
    }

    /// Commits a few files, runs `prepare` and turns the gate on.
    pub fn project(self, prepare: &str) -> Self {
        self.sh("git init -q; mkdir -p sub; echo one > a.txt; echo two > b.txt; echo three > sub/c.txt; echo '*.log' > .gitignore");
        self.sh(&format!("git add -A; git commit -qm start\n{prepare}"));
        self.peek("on");
        self
    }

    pub fn set(&mut self, name: &str, value: impl Into<OsString>) {
        self.variables.insert(name.into(), value.into());
    }

    /// `path` is below the home.
    pub fn write(&self, path: &str, text: &str) {
        let path = self.home.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.home.join(path)).unwrap_or_default()
    }

    pub fn command(&self, program: impl AsRef<OsStr>, cwd: &Path) -> Command {
        let mut command = Command::new(program);
        command
            .env_clear()
            .envs(&self.variables)
            .current_dir(cwd)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    pub fn spawn(&self, line: &str, cwd: &Path, input: &str) -> Child {
        let mut child = self
            .command("/bin/sh", cwd)
            .args(["-ec", line])
            .spawn()
            .unwrap();
        let _may_not_be_read = child.stdin.take().unwrap().write_all(input.as_bytes());
        child
    }

    /// Runs a shell line in the repository.
    pub fn run(&self, line: &str) -> Finished {
        Finished::of(self.spawn(line, &self.repo, ""))
    }

    #[track_caller]
    pub fn sh(&self, line: &str) -> String {
        self.run(line).exits(0)
    }

    #[track_caller]
    pub fn peek(&self, arguments: &str) -> String {
        self.sh(&format!("codex-peek {arguments}"))
    }

    #[track_caller]
    pub fn json(&self, arguments: &str) -> Value {
        let finished = self.run(&format!("codex-peek --json {arguments}"));
        serde_json::from_str(&finished.stdout)
            .unwrap_or_else(|error| panic!("{error}: {finished:?}"))
    }

    /// Hands a task to a lane that runs `script`, and returns the id of its run.
    #[track_caller]
    pub fn delegate_script(&self, script: &str) -> String {
        self.write(
            ".codex-peek/delegate.toml",
            &format!("lanes.own.command = {}", json!(["sh", "-c", script])),
        );
        self.peek("delegate --to own Edit");
        self.json("run list")["runs"][0]["id"]
            .as_str()
            .unwrap()
            .to_owned()
    }

    #[track_caller]
    pub fn state(&self) -> String {
        let status = self.json("status");
        status["state"]
            .as_str()
            .unwrap_or_else(|| panic!("{status}"))
            .to_owned()
    }
}

pub fn on_path(name: &str) -> PathBuf {
    let mut folders = std::env::split_paths(&std::env::var_os("PATH").unwrap())
        .collect::<Vec<_>>()
        .into_iter();
    folders
        .find_map(|folder| Some(folder.join(name)).filter(|path| path.is_file()))
        .unwrap_or_else(|| panic!("{name} must be on PATH"))
}

#[track_caller]
pub fn wait_until(what: &str, mut is_done: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(30);
    while !is_done() {
        assert!(Instant::now() < deadline, "timed out waiting until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

pub fn finding(title: &str) -> Value {
    json!({"severity": "P1", "title": title, "file": "sub/c.txt", "line": 1, "quote": "three", "scenario": "An empty list.", "fix": "Return early."})
}

pub fn answer(verdict: &str, findings: &[Value], fixed: &[&str]) -> Value {
    let earlier: Vec<_> = fixed
        .iter()
        .map(|id| json!({"id": id, "status": "fixed", "reason": "Checked."}))
        .collect();
    json!({"findings": findings, "earlier": earlier, "rules": [], "summary": "Read it.", "verdict": verdict})
}

/// A pass that also closes the first finding.
pub fn pass() -> Value {
    answer("pass", &[], &["F1"])
}

pub fn fail() -> Value {
    answer("fail", &[finding("Crashes on empty input")], &[])
}
