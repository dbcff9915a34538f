//! The real gate on a throwaway repository: a bad edit is blocked, its fix passes, and the proof is printed.
//!
//! With no arguments a check decides, so no account is needed. `-- --reviewer codex` asks your own Codex instead.

use std::{env, error::Error, fs, path::Path, process::Command};

use codex_peek_bridge_core::{Bridge, Environment};
use codex_peek_contract::Mode;
use codex_peek_hook_protocol::Host;
use serde_json::{Value, json};

const TEST: &str = r#"sum=$(sh add.sh 2 3); [ "$sum" = 5 ] || { echo "2 + 3 gave $sum"; exit 1; }"#;

fn main() -> Result<(), Box<dyn Error>> {
    let reviewer = match &env::args().skip(1).collect::<Vec<_>>()[..] {
        [] => "none".to_owned(),
        [flag, agent] if flag == "--reviewer" => agent.clone(),
        _ => return Err("usage: quickstart [--reviewer codex|claude]".into()),
    };

    let repository = tempfile::tempdir()?;
    let state = tempfile::tempdir()?;
    let git_init = Command::new("git")
        .args(["init", "--quiet"])
        .arg(repository.path())
        .status()?;
    assert!(git_init.success());
    fs::write(repository.path().join("test.sh"), TEST)?;

    // Keep the state in a temporary folder, away from the user's own.
    let state_variable = ("CODEX_PEEK_HOME".into(), state.path().into());
    let environment = Environment::new(env::vars_os().chain([state_variable]))?;
    let bridge = Bridge::new(environment);

    let project = bridge.project(repository.path())?;
    project.set_mode(Mode::Code)?;
    let checks = if reviewer == "none" {
        r#"["sh test.sh"]"#
    } else {
        "[]"
    };
    project.edit_contract(|contract| {
        contract.set("reviewer.agent", &reviewer)?;
        contract.set("gate.checks", checks)?;
        Ok(())
    })?;

    let claude = FakeClaude {
        bridge: &bridge,
        folder: repository.path(),
    };
    claude.prompt("Write add.sh, which prints the sum of two whole numbers.")?;

    let reply = claude.write_and_stop("echo $(($1 - $2))", "Done.")?;
    if reply["decision"] != "block" {
        return Err("the bad edit was not blocked".into());
    }
    claude.write_and_stop("echo $(($1 + $2))", "Fixed: it subtracted.")?;

    let proof = project
        .proofs(Some(1))?
        .pop()
        .ok_or("the fix did not pass")?;
    println!("\nThe proof:\n{}", serde_json::to_string_pretty(&proof)?);
    Ok(())
}

/// Plays Claude Code: it sends the events that the installed hook would get, and shows the answers.
struct FakeClaude<'a> {
    bridge: &'a Bridge,
    folder: &'a Path,
}

impl FakeClaude<'_> {
    fn prompt(&self, prompt: &str) -> Result<Value, Box<dyn Error>> {
        println!("You: {prompt}");
        self.send(json!({ "hook_event_name": "UserPromptSubmit", "prompt": prompt }))
    }

    /// Writes `add.sh` and tries to end the turn. Returns the gate's reply to that.
    fn write_and_stop(&self, script: &str, message: &str) -> Result<Value, Box<dyn Error>> {
        println!("\nThe agent writes `{script}` and says \"{message}\"");
        self.send(json!({
            "hook_event_name": "PreToolUse",
            "tool_name": "Write",
            "tool_input": { "file_path": "add.sh", "content": script },
        }))?;
        fs::write(self.folder.join("add.sh"), format!("{script}\n"))?;

        self.send(json!({ "hook_event_name": "Stop", "last_assistant_message": message }))
    }

    fn send(&self, mut event: Value) -> Result<Value, Box<dyn Error>> {
        event["session_id"] = json!("quickstart");
        event["cwd"] = json!(self.folder);
        let output = self
            .bridge
            .hook(Host::Claude, &serde_json::from_value(event)?);

        // A hook with nothing to say prints nothing, which becomes null here.
        let reply: Value = serde_json::from_str(&output).unwrap_or_default();
        if let Some(message) = reply["systemMessage"].as_str() {
            println!("\n{message}");
        }
        if let Some(reason) = reply["reason"].as_str() {
            for line in reason.trim_end().lines() {
                println!("  | {line}");
            }
        }
        Ok(reply)
    }
}
