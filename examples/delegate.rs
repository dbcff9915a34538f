//! Hands a task to another agent, here a shell script, and applies its patch once that has passed a check.

use std::{env, error::Error, fs, process::Command};

use codex_peek_bridge_core::{
    Bridge, Environment,
    handoff::{Brief, Delegation},
};

const CREATE_REPOSITORY: &str = "git init -q && git -c user.name=A -c user.email=a@example.com commit -q --allow-empty -m start";

fn main() -> Result<(), Box<dyn Error>> {
    let repository = tempfile::tempdir()?;
    let state = tempfile::tempdir()?;
    let created = Command::new("sh")
        .args(["-c", CREATE_REPOSITORY])
        .current_dir(&repository)
        .status()?;
    assert!(created.success());

    // A lane is a way to start an agent. This one is named `script`.
    fs::write(
        state.path().join("delegate.toml"),
        r#"lanes.script.command = ["sh", "-c", "echo Hello > hello.txt"]"#,
    )?;

    // Keep the state in a temporary folder, away from the user's own.
    let state_variable = ("CODEX_PEEK_HOME".into(), state.path().into());
    let environment = Environment::new(env::vars_os().chain([state_variable]))?;
    let bridge = Bridge::new(environment);

    let task = Delegation {
        brief: Brief {
            task: "Write a greeting".into(),
            ..Brief::default()
        },
        to: Some("script".into()),
        allowed: vec!["*.txt".into()],
        checks: vec!["grep Hello hello.txt".into()],
        ..Delegation::default()
    };
    let done = bridge.project(repository.path())?.delegate(&task, &())?;
    assert_eq!(done.cause, None, "{}", done.explanation);

    // The agent worked in its own worktree, so our files change only when the patch is applied.
    assert!(!repository.path().join("hello.txt").exists());
    let run = bridge.apply_run(&done.attempts[0].run, false)?;
    assert_eq!(
        fs::read_to_string(repository.path().join("hello.txt"))?,
        "Hello\n"
    );

    print!("{}", String::from_utf8(run.patch()?)?);
    Ok(())
}
