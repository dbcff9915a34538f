//! Hands a task to another agent, here a shell script, and applies its patch once that has passed a check.

use std::{env, error::Error, fs, process::Command};

use codex_peek_bridge_core::{
    Bridge, Environment,
    handoff::{Brief, Delegation},
};

const SETUP: &str = "git init -q && git -c user.name=A -c user.email=a@example.com commit -q --allow-empty -m start";

fn main() -> Result<(), Box<dyn Error>> {
    let (repository, state) = (tempfile::tempdir()?, tempfile::tempdir()?);
    assert!(
        Command::new("sh")
            .args(["-c", SETUP])
            .current_dir(&repository)
            .status()?
            .success()
    );
    fs::write(
        state.path().join("delegate.toml"),
        r#"lanes.script.command = ["sh", "-c", "echo Hello > hello.txt"]"#,
    )?;
    let bridge = Bridge::new(Environment::new(
        env::vars_os().chain([("CODEX_PEEK_HOME".into(), state.path().into())]),
    )?);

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
    assert!(!repository.path().join("hello.txt").exists());

    let run = bridge.apply_run(&done.attempts[0].run, false)?;
    assert_eq!(
        fs::read_to_string(repository.path().join("hello.txt"))?,
        "Hello\n"
    );
    print!("{}", String::from_utf8(run.patch()?)?);
    Ok(())
}
