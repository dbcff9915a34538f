//! The `codex-peek-installer` program.

use std::process::{Command, Output};

use crate::support::{CONFIG, Home};

const PROGRAM: &str = env!("CARGO_BIN_EXE_codex-peek-installer");

/// A home with `tool.toml`, saved as Notepad would save it, and a misspelled copy in `typo.toml`.
fn home_with_manifests() -> Home {
    let text = format!(
        "\u{feff}name = 'tool'\r\nprogram = '{PROGRAM}'\r\n[[hooks]]\r\nevent = 'Stop'\r\n"
    );
    let misspelled = text.replace("Stop", "stopp");
    Home::with(&[("tool.toml", &text), ("typo.toml", &misspelled)])
}

fn run(home: &Home, arguments: &str) -> Output {
    Command::new(PROGRAM)
        .args(arguments.split(' '))
        .env_clear()
        .envs([("HOME", home.root()), ("USERPROFILE", home.root())])
        .current_dir(home.root())
        .output()
        .unwrap()
}

fn exit_code(home: &Home, arguments: &str) -> i32 {
    run(home, arguments).status.code().unwrap()
}

#[test]
fn the_program_answers_with_exit_codes() {
    let home = home_with_manifests();
    assert_eq!(exit_code(&home, "apply tool.toml"), 3);

    home.write(CONFIG, "");
    assert_eq!(exit_code(&home, "plan tool.toml"), 1);
    assert_eq!(exit_code(&home, "apply tool.toml"), 0);
    assert_eq!(exit_code(&home, "status tool.toml"), 1);

    assert_eq!(exit_code(&home, "apply --trust tool.toml"), 0);
    assert_eq!(exit_code(&home, "status tool.toml"), 0);
    assert_eq!(exit_code(&home, "plan tool.toml"), 0);

    assert_eq!(exit_code(&home, "uninstall tool.toml"), 0);
    assert_eq!(exit_code(&home, "status tool.toml"), 1);

    home.write(CONFIG, "[");
    assert_eq!(exit_code(&home, "apply tool.toml --json"), 4);
}

#[test]
fn a_misspelled_event_gets_a_suggestion() {
    let output = run(&home_with_manifests(), "plan typo.toml");

    assert_eq!(output.status.code(), Some(2));
    assert_eq!(output.stdout, b"");
    assert_eq!(
        String::from_utf8(output.stderr).unwrap(),
        "error: typo.toml:4: unknown event `stopp`; did you mean `Stop`?\n"
    );
}

#[test]
fn the_local_scope_is_only_for_claude_code() {
    let home = home_with_manifests();

    assert_eq!(exit_code(&home, "apply tool.toml --scope local"), 0);
    assert!(home.json(".claude/settings.local.json")["hooks"]["Stop"].is_array());

    assert_eq!(
        exit_code(&home, "apply tool.toml --scope local --host codex"),
        2
    );
}
