//! Any settings file is either refused untouched, or comes back byte for byte.
#![no_main]

use std::fs;

use camino::Utf8Path;
use codex_peek_installer::{EventKind, Hook, Host, Installer, Manifest, McpServer, Target};

const FILES: [(Host, &str); 3] = [
    (Host::Claude, "settings.json"),
    (Host::Codex, "hooks.json"),
    (Host::Codex, "config.toml"),
];

libfuzzer_sys::fuzz_target!(|text: &str| {
    for (host, name) in FILES {
        let folder = tempfile::tempdir().unwrap();
        let home = Utf8Path::from_path(folder.path()).unwrap();
        fs::write(home.join(name), text).unwrap();
        // A name that the fuzzer cannot guess, so that nothing in the file is ours to begin with.
        let tool = format!("tool{}", home.file_name().unwrap());
        let mut manifest =
            Manifest::new(&tool, home.join(&tool)).hook(Hook::new(EventKind::Stop, ["hook"]));
        manifest.mcp_servers.push(McpServer {
            name: tool,
            ..McpServer::default()
        });
        let installer = Installer::new(manifest, home.join("backups"))
            .target(Target::user(host, home, Some(home)))
            .trust(true);
        if let Ok(plan) = installer.plan_install() {
            plan.apply().unwrap();
            assert_eq!(installer.plan_install().unwrap().diff(), "");
            installer.plan_uninstall().unwrap().apply().unwrap();
        }
        assert_eq!(fs::read_to_string(home.join(name)).unwrap(), text, "{name}");
    }
});
