//! The real gate on a throwaway repository: a bad edit is blocked, its fix passes, and the proof is printed.
//!
//! With no arguments a check decides, so no account is needed. `-- --reviewer codex` asks your own Codex instead.

use std::{env, error::Error, fs, process::Command};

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
    let (repository, state) = (tempfile::tempdir()?, tempfile::tempdir()?);
    assert!(
        Command::new("git")
            .args(["init", "--quiet"])
            .arg(repository.path())
            .status()?
            .success()
    );
    fs::write(repository.path().join("test.sh"), TEST)?;
    let bridge = Bridge::new(Environment::new(
        env::vars_os().chain([("CODEX_PEEK_HOME".into(), state.path().into())]),
    )?);
    let project = bridge.project(repository.path())?;
    project.set_mode(Mode::Code)?;
    project.edit_contract(|contract| {
        contract.set("reviewer.agent", &reviewer)?;
        Ok(contract.set(
            "gate.checks",
            if reviewer == "none" {
                r#"["sh test.sh"]"#
            } else {
                "[]"
            },
        )?)
    })?;

    // This plays Claude Code: it sends the events that the installed hook would get, and shows the answers.
    let send = |mut event: Value| -> Result<Value, Box<dyn Error>> {
        (event["session_id"], event["cwd"]) = (json!("quickstart"), json!(repository.path()));
        let reply: Value =
            serde_json::from_str(&bridge.hook(Host::Claude, &serde_json::from_value(event)?))
                .unwrap_or_default();
        reply["systemMessage"]
            .as_str()
            .inspect(|message| println!("\n{message}"));
        reply["reason"]
            .as_str()
            .iter()
            .flat_map(|reason| reason.trim_end().lines())
            .for_each(|line| println!("  | {line}"));
        Ok(reply)
    };
    let write_and_stop = |script: &str, message: &str| {
        println!("\nThe agent writes `{script}` and says \"{message}\"");
        send(
            json!({"hook_event_name": "PreToolUse", "tool_name": "Write", "tool_input": {"file_path": "add.sh", "content": script}}),
        )?;
        fs::write(repository.path().join("add.sh"), format!("{script}\n"))?;
        send(json!({"hook_event_name": "Stop", "last_assistant_message": message}))
    };

    let prompt = "Write add.sh, which prints the sum of two whole numbers.";
    println!("You: {prompt}");
    send(json!({"hook_event_name": "UserPromptSubmit", "prompt": prompt}))?;
    if write_and_stop("echo $(($1 - $2))", "Done.")?["decision"] != "block" {
        return Err("the bad edit was not blocked".into());
    }
    write_and_stop("echo $(($1 + $2))", "Fixed: it subtracted.")?;
    let proof = project
        .proofs(Some(1))?
        .pop()
        .ok_or("the fix did not pass")?;
    println!("\nThe proof:\n{}", serde_json::to_string_pretty(&proof)?);
    Ok(())
}
