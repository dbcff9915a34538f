//! What is particular to Copilot CLI, Cursor, Gemini CLI and Qwen Code.

use codex_peek_installer::*;
use serde_json::json;

use crate::support::*;

const COPILOT: &str = ".copilot/hooks/ours.json";
const CURSOR: &str = ".cursor/hooks.json";
const GEMINI: &str = ".gemini/settings.json";
const QWEN: &str = ".qwen/settings.json";

fn install_everywhere(home: &Home) -> Installer {
    let installer = home.installer_for(&Host::ALL, with_services(manifest("ours")));
    installer.plan_install().unwrap().apply().unwrap();
    installer
}

#[test]
fn each_host_gets_its_own_names_units_and_layout() {
    let home = Home::with(&[]);
    let installer = install_everywhere(&home);
    assert!(installer.status().unwrap().is_installed());
    assert_eq!(installer.plan_install().unwrap().diff(), "");

    assert_eq!(home.json(COPILOT)["hooks"]["Stop"][0]["timeoutSec"], 900);
    assert_eq!(
        home.json(GEMINI)["hooks"]["AfterAgent"][0]["hooks"][0]["timeout"],
        900_000
    );
    assert_eq!(
        home.json(QWEN)["hooks"]["Stop"][0]["hooks"][0]["timeout"],
        900_000
    );
    let command = "'/opt/my tools/ours' hook cursor";
    assert_eq!(
        home.json(CURSOR),
        json!({"version": 1, "hooks": {
            "stop": [{"type": "command", "command": command, "timeout": 900, "loop_limit": 50, "installedBy": "ours"}],
            "preToolUse": [{"matcher": "Bash", "type": "command", "command": command, "installedBy": "ours"}],
        }})
    );

    uninstall(&installer);
    for name in [
        COPILOT,
        CURSOR,
        GEMINI,
        QWEN,
        ".copilot/mcp-config.json",
        ".cursor/mcp.json",
    ] {
        assert_eq!(home.read(name), None, "{name}");
    }
}

#[test]
fn cursors_file_keeps_its_version_for_as_long_as_it_has_hooks() {
    let home = Home::with(&[]);
    let ours = install_everywhere(&home);
    let theirs = home.installer_for(&[Host::Cursor], manifest("theirs"));
    theirs.plan_install().unwrap().apply().unwrap();
    uninstall(&ours);
    assert_eq!(home.json(CURSOR)["version"], 1);
    assert!(theirs.status().unwrap().is_installed());

    let own = "{ \"version\": 1, \"hooks\": { \"stop\": [ {\"command\": \"say\"} ] } } // mine\n";
    let home = Home::with(&[(CURSOR, own)]);
    uninstall(&install_everywhere(&home));
    assert_eq!(home.read(CURSOR).unwrap(), own);
}

#[test]
fn a_file_that_cursor_ignores_is_refused() {
    for (text, cause) in [
        (r#"{"hooks": {"stop": []}}"#, "`version` is missing"),
        (
            r#"{"version": 1, "hooks": {"Stop": []}}"#,
            "no event `Stop`",
        ),
    ] {
        let home = Home::with(&[(CURSOR, text)]);
        let installer = home.installer_for(&[Host::Cursor], manifest("ours"));
        let error = installer.plan_install().unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn hooks_that_the_user_has_turned_off_are_reported() {
    for (host, file, text) in [
        (
            Host::Gemini,
            GEMINI,
            r#"{"hooksConfig": {"enabled": false}}"#,
        ),
        (
            Host::Gemini,
            GEMINI,
            r#"{"hooksConfig": {"disabled": ["ours"]}}"#,
        ),
        (Host::Qwen, QWEN, r#"{"disableAllHooks": true}"#),
        (Host::Qwen, QWEN, r#"{"hooks": {"disabled": ["ours"]}}"#),
    ] {
        let home = Home::with(&[(file, text)]);
        let installer = home.installer_for(&[host], manifest("ours"));
        installer.plan_install().unwrap().apply().unwrap();
        assert_eq!(states(&installer), [EntryState::Disabled; 2], "{text}");
    }
}

#[test]
fn a_path_is_quoted_for_powershell() {
    let home = Home::with(&[]);
    let manifest =
        Manifest::new("ours", r"C:\Bo's tools\ours.exe").hook(Hook::new(EventKind::Stop, ["hook"]));
    let installer = home
        .installer_for(&[Host::Copilot], manifest)
        .platform(Platform::Windows);
    installer.plan_install().unwrap().apply().unwrap();
    let settings = home.json(COPILOT);
    let line = settings["hooks"]["Stop"][0]["command"].as_str().unwrap();
    assert!(
        line.contains("{ & 'C:/Bo''s tools/ours.exe' 'hook' }"),
        "{line}"
    );
}
