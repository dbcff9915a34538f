//! One handler for every host. As a real hook it would read `std::io::stdin()` and print the answer.

use std::{error::Error, io::Read};

use codex_peek_hook_protocol::{Event, Host, read_input};

fn handle(host: Host, stdin: impl Read) -> Result<String, Box<dyn Error>> {
    match read_input(stdin)?.event {
        Event::PreToolUse(call) => {
            let tool = call.tool();
            let written = tool.written_paths();
            if written.iter().any(|path| path.ends_with("Cargo.lock")) {
                let reply = call.reply().deny("Let cargo write the lock file.");
                return Ok(reply.to_json(host)?);
            }
        }
        Event::UserPromptSubmit(prompt) => {
            let reply = prompt.reply().context("Never edit Cargo.lock by hand.");
            return Ok(reply.to_json(host)?);
        }
        _ => {}
    }

    // An empty answer lets the host carry on.
    Ok(String::new())
}

fn main() -> Result<(), Box<dyn Error>> {
    // The same change, as each host would announce it.
    let edit = r#""tool_name": "Edit", "tool_input": {"file_path": "/project/Cargo.lock"}"#;
    let patch =
        r#""tool_name": "apply_patch", "tool_input": {"command": "*** Update File: Cargo.lock"}"#;

    for (host, call) in [(Host::Claude, edit), (Host::Codex, patch)] {
        let input = format!(
            r#"{{"hook_event_name": "PreToolUse", "session_id": "s", "cwd": "/project", {call}}}"#
        );
        let answer = handle(host, input.as_bytes())?;
        println!("{host}: {answer}");
        assert!(answer.contains(r#""permissionDecision":"deny""#));
    }
    Ok(())
}
