//! The installer's tests. Each works in a temporary home folder of its own.

mod generated_files;
#[cfg(unix)]
mod links;
mod more_hosts;
mod program;
mod properties;
mod support;

use codex_peek_installer::*;
use serde_json::json;

use crate::support::*;

#[test]
#[cfg(unix)] // The keys of Codex's trust are paths, which TOML quotes in another way if they have backslashes.
fn entries_follow_the_style_of_the_file() {
    let home = Home::with(&[
        (SETTINGS, "{\n\t\"model\": \"opus\"\n}\n"),
        (
            CONFIG,
            "model = 'm'\n\n[[hooks.Stop]]\nhooks = [{ type = 'command', command = 'say' }]\n",
        ),
    ]);
    let diff = home
        .installer(with_services(manifest("ours")))
        .plan_install()
        .unwrap()
        .diff();
    insta::assert_snapshot!(home.shorten(&diff, "~/"));
}

#[test]
fn trust_is_read_as_codex_recorded_it() {
    let home = Home::with(&[(HOOKS, include_str!("../captures/hooks.json"))]);
    let hooks = home.path(".codex").join("hooks.json");
    let state = include_str!("../captures/config-state.toml").replace(
        "/home/user/.codex/hooks.json",
        &hooks.as_str().replace('\\', r"\\"),
    );
    home.write(CONFIG, &state);
    let manifest = Manifest::new("peek", "codex-peek")
        .hook(
            Hook::new(EventKind::Stop, ["hook", "stop"])
                .timeout(1800)
                .status_message("Reviewing")
                .only(Host::Codex),
        )
        .hook(
            Hook::new(EventKind::PreToolUse, ["hook", "pre-tool-use"])
                .matcher("Bash")
                .only(Host::Codex),
        )
        .hook(Hook::new(EventKind::SessionStart, ["hook", "session-start"]).only(Host::Codex));
    assert_eq!(
        states(&home.installer(manifest)),
        [
            EntryState::Installed,
            EntryState::Modified,
            EntryState::Untrusted
        ]
    );
}

#[test]
fn trust_needs_consent_and_follows_a_handler_that_moves_up() {
    let home = Home::with(&[]);
    let stop_hook = || Hook::new(EventKind::Stop, ["x"]).only(Host::Codex);
    let shared_group = json!({"hooks": [
        {"type": "command", "command": "ours x"},
        {"type": "command", "command": "theirs x"},
    ]});
    home.write(
        HOOKS,
        &json!({"hooks": {"Stop": [shared_group]}}).to_string(),
    );

    let ours = home
        .installer(Manifest::new("ours", "ours").hook(stop_hook()))
        .trust(false);
    ours.plan_install().unwrap().apply().unwrap();
    let theirs = home.install(Manifest::new("theirs", "theirs").hook(stop_hook()));
    assert_eq!(states(&ours), [EntryState::Untrusted]);
    assert_eq!(states(&theirs), [EntryState::Installed]);

    uninstall(&ours);
    assert_eq!(states(&theirs), [EntryState::Installed]);
}

#[test]
fn a_file_that_its_host_would_ignore_stops_everything() {
    let faults = [
        (SETTINGS, "{\n  // why\n}"),
        (SETTINGS, "{\"a\": 1,\r\n}"),
        (SETTINGS, "{\n\"permissions\": {\n\"allow\": \"Bash\"}}"),
        (
            SETTINGS,
            "{\"hooks\": {\"PreToolUse\": [\n{\"hooks\": [{\"type\": \"command\"}]}]}}",
        ),
        (SETTINGS, "{\"hooks\": {\n\"Stop\": {}}}"),
        (HOOKS, "{\"hooks\": {},\n\"version\": 1}"),
        (HOOKS, "\u{feff}{}"),
        (
            HOOKS,
            r#"{"hooks": {"Stop": [{"hooks": [{"type": "http", "url": "x"}]}]}}"#,
        ),
        (HOOKS, r#"{"hooks": {"Stop": [], "Stop": []}}"#),
        (
            HOOKS,
            r#"{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "x", "async": "no"}]}]}}"#,
        ),
        (SETTINGS, r#"{"statusLine": {"command": "x"}}"#),
        (SETTINGS, r#"{"permissions": {"defaultMode": "Plan"}}"#),
        (CONFIG, "a = 1\r\na = 2"),
        (CONFIG, "[hooks]\nStop = 3"),
    ];

    let mut messages = Vec::new();
    for (name, text) in faults {
        let home = Home::with(&[(name, text)]);
        let error = home.installer(manifest("ours")).plan_install().unwrap_err();
        messages.push(home.shorten(&error.to_string(), ""));

        let files_left: Vec<_> = FILES.iter().filter_map(|name| home.read(name)).collect();
        assert_eq!(files_left, [text]);
    }
    insta::assert_snapshot!(messages.join("\n"));
}

#[test]
fn the_users_own_status_line_and_a_later_edit_survive() {
    let home = Home::with(&[(
        SETTINGS,
        r#"{"statusLine": {"type": "command", "command": "mine"}}"#,
    )]);
    let installer = home.installer(with_services(manifest("ours")));
    let plan = installer.plan_install().unwrap();
    home.write(
        SETTINGS,
        r#"{"statusLine": {"type": "command", "command": "mine"}, "model": "saved meanwhile"}"#,
    );
    plan.apply().unwrap();

    let settings = home.json(SETTINGS);
    assert_eq!(settings["statusLine"]["command"], "mine");
    assert_eq!(settings["model"], "saved meanwhile");
    assert!(settings["hooks"].is_object());
    assert!(states(&installer).contains(&EntryState::Taken));
}

#[test]
fn what_the_user_wrote_for_our_program_comes_back() {
    let settings = r#"{"statusLine": {"type": "command", "command": "ours line", "padding": 2}}"#;
    let config = "[mcp_servers.ours]\ncommand = \"ours\"\nargs = [\"another-server\"]\n";
    let home = Home::with(&[(SETTINGS, settings), (CONFIG, config)]);
    let installer = home.install(with_services(manifest("ours")));
    assert!(home.read(CONFIG).unwrap().contains(config));

    uninstall(&installer);
    assert_eq!(home.read(SETTINGS).unwrap(), settings);
    assert_eq!(home.read(CONFIG).unwrap(), config);
}

#[test]
fn uninstalling_needs_no_valid_settings_and_leaves_no_placeholder() {
    let home = Home::with(&[]);
    let first = home.install(manifest("first"));
    let second = home.install(manifest("second"));
    let settings = home.read(SETTINGS).unwrap();
    home.write(SETTINGS, &settings.replacen('{', r#"{"model": 5,"#, 1));

    uninstall(&first);
    uninstall(&second);
    assert_eq!(home.json(SETTINGS), json!({"model": 5}));
    assert!(!home.read(HOOKS).unwrap_or_default().contains("Stop"));
}

#[test]
fn installers_that_run_at_once_lose_nothing() {
    let home = &Home::with(&[]);
    let manifests: Vec<_> = (0..8).map(|n| manifest(&format!("tool{n}"))).collect();

    std::thread::scope(|scope| {
        for manifest in &manifests {
            scope.spawn(move || home.install(manifest.clone()));
        }
    });

    for manifest in manifests {
        assert!(home.installer(manifest).status().unwrap().is_installed());
    }
}

#[test]
fn an_old_host_gets_only_its_own_events() {
    let home = Home::with(&[]);
    let target = Target::user(Host::Codex, home.root(), None).version(Version::new(0, 144, 1));
    let manifest = manifest("ours").hook(Hook::new(EventKind::Interrupt, ["x"]));
    let installer = Installer::new(manifest, home.path("backups")).target(target);

    let diff = installer.plan_install().unwrap().diff();
    assert!(!diff.contains("Interrupt"));
}

/// The command lines that Claude Code and Codex get for `program` on Windows.
fn windows_commands(home: &Home, program: &str) -> [serde_json::Value; 2] {
    let manifest = Manifest::new("x", program).hook(Hook::new(EventKind::Stop, ["hook"]));
    let installer = home.installer(manifest).platform(Platform::Windows);
    installer.plan_install().unwrap().apply().unwrap();

    [SETTINGS, HOOKS].map(|name| home.json(name)["hooks"]["Stop"][0]["hooks"][0]["command"].clone())
}

#[test]
fn windows_commands_suit_each_shell() {
    let home = Home::with(&[]);
    assert_eq!(
        windows_commands(&home, r"C:\bin\x.exe"),
        ["C:/bin/x.exe hook"; 2]
    );
    assert_eq!(
        windows_commands(&home, r"C:\Program Files\x.exe"),
        ["'C:/Program Files/x.exe' hook", "x.exe hook"]
    );
}

#[test]
fn spacing_that_the_user_changed_meanwhile_stays() {
    let home = Home::with(&[(CONFIG, "# mine\n")]);
    let installer = home.install(manifest("ours"));
    let config = home.read(CONFIG).unwrap();
    home.write(CONFIG, &config.replace("# mine", "  #  mine"));

    uninstall(&installer);
    assert_eq!(home.read(CONFIG).unwrap().trim_end(), "  #  mine");
}
