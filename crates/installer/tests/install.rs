use std::{fs, process::Command};

use camino::{Utf8Path, Utf8PathBuf};
use codex_peek_installer::*;
use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::{Value, json};

const SETTINGS: &str = ".claude/settings.json";
const HOOKS: &str = ".codex/hooks.json";
const CONFIG: &str = ".codex/config.toml";
const FILES: [&str; 4] = [SETTINGS, HOOKS, CONFIG, ".claude.json"];

struct Home(tempfile::TempDir);

impl Home {
    fn with(files: &[(&str, &str)]) -> Self {
        let home = Self(tempfile::tempdir().unwrap());
        files.iter().for_each(|(name, text)| home.write(name, text));
        home
    }

    fn path(&self, name: &str) -> Utf8PathBuf {
        Utf8Path::from_path(self.0.path()).unwrap().join(name)
    }

    fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    fn read(&self, name: &str) -> Option<String> {
        fs::read_to_string(self.path(name)).ok()
    }

    fn json(&self, name: &str) -> Value {
        serde_json::from_str(self.read(name).unwrap().trim_start_matches('\u{feff}')).unwrap()
    }

    fn installer(&self, manifest: Manifest) -> Installer {
        let targets = Host::ALL.map(|host| Target::user(host, &self.path(""), None));
        targets.into_iter().fold(
            Installer::new(manifest, self.path("backups")).trust(true),
            Installer::target,
        )
    }

    fn install(&self, manifest: Manifest) -> Installer {
        let installer = self.installer(manifest);
        installer.plan_install().unwrap().apply().unwrap();
        installer
    }
}

fn manifest(name: &str) -> Manifest {
    Manifest::new(name, format!("/opt/my tools/{name}"))
        .hook(
            Hook::new(EventKind::Stop, ["hook", "{host}"])
                .timeout(900)
                .status_message("Checking \"it\""),
        )
        .hook(Hook::new(EventKind::PreToolUse, ["hook", "{host}"]).matcher("Bash"))
}

fn with_services(mut manifest: Manifest) -> Manifest {
    manifest.status_line = Some(StatusLine {
        args: vec!["line".into()],
        refresh_interval: Some(2),
    });
    manifest.mcp_servers.push(McpServer {
        name: manifest.name.clone(),
        args: vec!["mcp".into()],
        ..Default::default()
    });
    manifest
}

fn states(installer: &Installer) -> Vec<EntryState> {
    installer
        .status()
        .unwrap()
        .entries
        .iter()
        .map(|entry| entry.state)
        .collect()
}

/// JSON text with arbitrary spacing.
fn spell(value: &Value, gaps: &mut impl Iterator<Item = &'static str>) -> String {
    let (brackets, items): (_, Vec<(String, &Value)>) = match value {
        Value::Object(fields) => (
            "{}",
            fields
                .iter()
                .map(|(key, value)| (format!("{}:", json!(key)), value))
                .collect(),
        ),
        Value::Array(items) => (
            "[]",
            items.iter().map(|value| (String::new(), value)).collect(),
        ),
        scalar => {
            return scalar
                .to_string()
                .replace("1.5", "1.50")
                .replace('é', "\\u00e9");
        }
    };
    let items: Vec<_> = items
        .into_iter()
        .map(|(label, value)| format!("{}{label}{}", gaps.next().unwrap(), spell(value, gaps)))
        .collect();
    format!(
        "{}{}{}{}",
        &brackets[..1],
        items.join(","),
        gaps.next().unwrap(),
        &brackets[1..]
    )
}

fn hook_tables() -> impl Strategy<Value = Value> {
    let group = prop_oneof![
        Just(json!({"hooks": []})),
        Just(json!({"matcher": "é", "hooks": [{"type": "command", "command": "say"}]}))
    ];
    let events = prop::collection::vec(
        (
            "Stop|PreToolUse|SessionStart",
            prop::collection::vec(group, 0..3).prop_map(Value::from),
        ),
        0..3,
    );
    prop_oneof![1 => Just(json!({})), 5 => events.prop_map(|events| json!({ "hooks": Value::from_iter(events) }))]
}

fn json_file(is_claude: bool) -> impl Strategy<Value = Option<String>> {
    let gaps = prop::collection::vec(
        prop::sample::select(vec!["", " ", "\n", "\n  ", "\r\n\t"]),
        1..5,
    );
    let spelled = (hook_tables(), gaps, any::<bool>(), "\n?").prop_map(
        move |(mut value, gaps, extra, end)| {
            if extra && is_claude {
                value["zeta"] = json!(1.5);
            }
            format!(
                "{}{}{end}",
                if extra && is_claude { "\u{feff}" } else { "" },
                spell(&value, &mut gaps.into_iter().cycle())
            )
        },
    );
    prop::option::weighted(0.9, prop_oneof![1 => Just(String::new()), 9 => spelled])
}

fn toml_file() -> impl Strategy<Value = Option<String>> {
    let top = prop::sample::subsequence(
        vec![
            "# mine\n",
            "a.x = 1\nmodel='m' # why\na.y = 1.50\n",
            "text = '''\none\n\ntwo'''\n",
            "mcp_servers = { other = {command = 'x'} }\n",
        ],
        0..4,
    );
    let hooks = prop::sample::select(vec![
        "",
        "hooks = { Stop = [ { hooks = [{ type = 'command', command = 'say' }] } ] }\n",
        "hooks.Stop = [\n  { hooks = [{ type = 'command', command = 'say' }] }, # mine\n]\n",
        "\n[hooks]\n",
        "\n[hooks.state]\n\n[hooks.state.\"/x:stop:0:0\"]\ntrusted_hash = \"sha256:0\"\n",
        "\n[[hooks.Stop]]\n[[hooks.Stop.hooks]]\ntype = \"command\"\ncommand = \"say\"\n",
    ]);
    let rest = prop::sample::subsequence(
        vec![
            "\n\n# about features\n[ features ]\nplugins=false\n",
            "# the end\n",
        ],
        0..3,
    );
    prop::option::weighted(
        0.9,
        (top, hooks, rest, any::<[bool; 3]>()).prop_map(
            |(top, hooks, rest, [bom, crlf, unended])| {
                let text = format!(
                    "{}{}{hooks}{}",
                    if bom { "\u{feff}" } else { "" },
                    top.concat(),
                    rest.concat()
                );
                if unended { text.trim_end() } else { &text }
                    .replace('\n', if crlf { "\r\n" } else { "\n" })
            },
        ),
    )
}

fn is_subsequence(part: &str, whole: &str) -> bool {
    let mut whole = whole.chars();
    part.chars()
        .filter(|c| !c.is_whitespace())
        .all(|c| whole.any(|other| other == c))
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn install_upgrade_and_uninstall_keep_every_other_byte(settings in json_file(true), hooks in json_file(false), config in toml_file()) {
        let home = Home::with(&[]);
        let original = [settings, hooks, config, None];
        FILES.iter().zip(&original).for_each(|(name, text)| text.iter().for_each(|text| home.write(name, text)));

        let installer = home.install(with_services(manifest("ours")));
        prop_assert!(installer.status().unwrap().is_installed());
        prop_assert_eq!(installer.plan_install().unwrap().diff(), "");
        for (name, text) in FILES.iter().zip(&original) {
            prop_assert!(is_subsequence(text.as_deref().unwrap_or_default(), &home.read(name).unwrap_or_default()), "{}", name);
        }

        let upgrade = Manifest::new("ours", "/new/ours").hook(Hook::new(EventKind::Stop, ["on-stop"])).hook(Hook::new(EventKind::SessionStart, ["x"]));
        let installer = home.install(with_services(upgrade));
        prop_assert!(installer.status().unwrap().is_installed());
        installer.plan_uninstall().unwrap().apply().unwrap();
        prop_assert_eq!(FILES.map(|name| home.read(name)), original);
    }

    #[test]
    fn other_tools_keep_their_hooks_and_trust(settings in json_file(true), config in toml_file()) {
        let home = Home::with(&[(SETTINGS, &settings.unwrap_or_default()), (CONFIG, &config.unwrap_or_default())]);
        let [before, ours, after] = ["before", "ours", "after"].map(|name| home.install(manifest(name)));
        let reformatted = format!("{:#}", home.json(SETTINGS));
        home.write(SETTINGS, &reformatted);
        ours.plan_uninstall().unwrap().apply().unwrap();
        prop_assert!(before.status().unwrap().is_installed() && after.status().unwrap().is_installed());
        prop_assert_eq!(states(&ours), [EntryState::Missing; 4]);
        prop_assert_eq!(home.read(SETTINGS).unwrap(), format!("{:#}", home.json(SETTINGS)));
    }
}

#[test]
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
    insta::assert_snapshot!(diff.replace(home.path("").as_str(), "~/"));
}

#[test]
fn trust_is_read_as_codex_recorded_it() {
    let home = Home::with(&[(HOOKS, include_str!("captures/hooks.json"))]);
    home.write(
        CONFIG,
        &include_str!("captures/config-state.toml").replace("/home/user/", home.path("").as_str()),
    );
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
    let [ours, theirs] = ["ours", "theirs"].map(|name| {
        Manifest::new(name, name).hook(Hook::new(EventKind::Stop, ["x"]).only(Host::Codex))
    });
    home.write(HOOKS, &json!({"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "ours x"}, {"type": "command", "command": "theirs x"}]}]}}).to_string());
    let ours = home.installer(ours).trust(false);
    ours.plan_install().unwrap().apply().unwrap();
    let theirs = home.install(theirs);
    assert_eq!(
        (states(&ours), states(&theirs)),
        (vec![EntryState::Untrusted], vec![EntryState::Installed])
    );
    ours.plan_uninstall().unwrap().apply().unwrap();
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
    let messages = faults.map(|(name, text)| {
        let home = Home::with(&[(name, text)]);
        let error = home.installer(manifest("ours")).plan_install().unwrap_err();
        assert_eq!(
            FILES
                .iter()
                .filter_map(|name| home.read(name))
                .collect::<Vec<_>>(),
            [text]
        );
        error.to_string().replace(home.path("").as_str(), "")
    });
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
    assert!(
        settings["statusLine"]["command"] == "mine"
            && settings["model"] == "saved meanwhile"
            && settings["hooks"].is_object()
    );
    assert!(states(&installer).contains(&EntryState::Taken));
}

#[test]
fn what_the_user_wrote_for_our_program_comes_back() {
    let settings = r#"{"statusLine": {"type": "command", "command": "ours line", "padding": 2}}"#;
    let config = "[mcp_servers.ours]\ncommand = \"ours\"\nargs = [\"another-server\"]\n";
    let home = Home::with(&[(SETTINGS, settings), (CONFIG, config)]);
    let installer = home.install(with_services(manifest("ours")));
    assert!(home.read(CONFIG).unwrap().contains(config));
    installer.plan_uninstall().unwrap().apply().unwrap();
    assert_eq!(
        [SETTINGS, CONFIG].map(|name| home.read(name).unwrap()),
        [settings, config]
    );
}

#[test]
fn uninstalling_needs_no_sound_settings_and_leaves_no_placeholder() {
    let home = Home::with(&[]);
    let installers = ["first", "second"].map(|name| home.install(manifest(name)));
    home.write(
        SETTINGS,
        &home
            .read(SETTINGS)
            .unwrap()
            .replacen('{', r#"{"model": 5,"#, 1),
    );
    installers
        .iter()
        .for_each(|installer| drop(installer.plan_uninstall().unwrap().apply().unwrap()));
    assert_eq!(home.json(SETTINGS), json!({"model": 5}));
    assert!(!home.read(HOOKS).unwrap_or_default().contains("Stop"));
}

#[test]
fn installers_that_run_at_once_lose_nothing() {
    let home = &Home::with(&[]);
    let installers: Vec<_> = std::thread::scope(|scope| {
        let threads: Vec<_> = (0..8)
            .map(|n| scope.spawn(move || home.install(manifest(&format!("tool{n}")))))
            .collect();
        threads
            .into_iter()
            .map(|thread| thread.join().unwrap())
            .collect()
    });
    assert!(
        installers
            .iter()
            .all(|installer| installer.status().unwrap().is_installed())
    );
}

#[test]
fn an_old_host_gets_only_its_own_events() {
    let home = Home::with(&[]);
    let target = Target::user(Host::Codex, &home.path(""), None).version(Version::new(0, 144, 1));
    let installer = Installer::new(
        manifest("ours").hook(Hook::new(EventKind::Interrupt, ["x"])),
        home.path("b"),
    )
    .target(target);
    assert!(
        !installer
            .plan_install()
            .unwrap()
            .diff()
            .contains("Interrupt")
    );
}

#[test]
fn windows_commands_suit_each_shell() {
    let home = Home::with(&[]);
    let commands = |program: &str| {
        let manifest = Manifest::new("x", program).hook(Hook::new(EventKind::Stop, ["hook"]));
        home.installer(manifest)
            .platform(Platform::Windows)
            .plan_install()
            .unwrap()
            .apply()
            .unwrap();
        [SETTINGS, HOOKS]
            .map(|name| home.json(name)["hooks"]["Stop"][0]["hooks"][0]["command"].clone())
    };
    assert_eq!(commands(r"C:\bin\x.exe"), ["C:/bin/x.exe hook"; 2]);
    assert_eq!(
        commands(r"C:\Program Files\x.exe"),
        ["'C:/Program Files/x.exe' hook", "x.exe hook"]
    );
}

#[cfg(unix)]
#[test]
fn links_and_modes_are_kept() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let home = Home::with(&[
        ("dotfiles/settings.json", "{}"),
        (".claude/other", ""),
        ("cellar/1.0/tool", ""),
        ("bin/other", ""),
    ]);
    let set_mode = |name, mode| {
        fs::set_permissions(home.path(name), fs::Permissions::from_mode(mode)).unwrap()
    };
    symlink("../dotfiles/settings.json", home.path(SETTINGS)).unwrap();
    set_mode(SETTINGS, 0o444);
    assert!(matches!(
        home.installer(manifest("ours"))
            .plan_install()
            .unwrap()
            .apply(),
        Err(Error::ReadOnly(_))
    ));
    assert_eq!(home.read(HOOKS), None);
    set_mode(SETTINGS, 0o640);
    home.install(manifest("ours"));
    assert!(
        home.path(SETTINGS).is_symlink()
            && home.json("dotfiles/settings.json")["hooks"].is_object()
    );
    assert_eq!(
        home.path(SETTINGS).metadata().unwrap().permissions().mode() & 0o777,
        0o640
    );

    set_mode("cellar/1.0/tool", 0o755);
    symlink("../cellar/1.0/tool", home.path("bin/tool")).unwrap();
    let found = stable_program(
        "cellar/1.0/tool".as_ref(),
        Some(home.path("bin").as_os_str()),
        home.0.path(),
    );
    assert_eq!(found, Some(home.path("bin/tool")));
}

#[test]
fn the_program_answers_with_exit_codes() {
    let program = env!("CARGO_BIN_EXE_codex-peek-installer");
    let text = format!(
        "\u{feff}name = 'tool'\r\nprogram = '{program}'\r\n[[hooks]]\r\nevent = 'Stop'\r\n"
    );
    let home = Home::with(&[
        ("tool.toml", &text),
        ("typo.toml", &text.replace("Stop", "stopp")),
    ]);
    let run = |arguments: &str| {
        let mut command = Command::new(program);
        let output = command
            .args(arguments.split(' '))
            .env_clear()
            .env("HOME", home.path(""))
            .current_dir(home.path(""))
            .output()
            .unwrap();
        (
            output.status.code().unwrap(),
            String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
        )
    };
    assert_eq!(run("apply tool.toml").0, 3);
    home.write(CONFIG, "");
    let codes = [
        "plan",
        "apply",
        "status",
        "apply --trust",
        "status",
        "plan",
        "uninstall",
        "status",
    ]
    .map(|action| run(&format!("{action} tool.toml")).0);
    assert_eq!(codes, [1, 0, 1, 0, 0, 0, 0, 1]);
    assert_eq!(
        run("plan typo.toml"),
        (
            2,
            "error: typo.toml:4: unknown event `stopp`; did you mean `Stop`?\n".into()
        )
    );
    assert_eq!(run("apply tool.toml --scope local").0, 0);
    assert!(home.json(".claude/settings.local.json")["hooks"]["Stop"].is_array());
    home.write(CONFIG, "[");
    assert_eq!(run("apply tool.toml --json").0, 4);
}

#[test]
fn spacing_that_the_user_changed_meanwhile_stays() {
    let home = Home::with(&[(CONFIG, "# mine\n")]);
    let installer = home.install(manifest("ours"));
    home.write(
        CONFIG,
        &home.read(CONFIG).unwrap().replace("# mine", "  #  mine"),
    );
    installer.plan_uninstall().unwrap().apply().unwrap();
    assert_eq!(home.read(CONFIG).unwrap().trim_end(), "  #  mine");
}
