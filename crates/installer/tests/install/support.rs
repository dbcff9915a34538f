//! A temporary home folder, and the manifests that the tests install into it.

use std::fs;

use camino::{Utf8Path, Utf8PathBuf};
use codex_peek_installer::*;
use serde_json::Value;

pub const SETTINGS: &str = ".claude/settings.json";
pub const HOOKS: &str = ".codex/hooks.json";
pub const CONFIG: &str = ".codex/config.toml";
pub const FILES: [&str; 4] = [SETTINGS, HOOKS, CONFIG, ".claude.json"];

pub struct Home(tempfile::TempDir);

impl Home {
    pub fn with(files: &[(&str, &str)]) -> Self {
        let home = Self(tempfile::tempdir().unwrap());
        for (name, text) in files {
            home.write(name, text);
        }
        home
    }

    pub fn root(&self) -> &Utf8Path {
        Utf8Path::from_path(self.0.path()).unwrap()
    }

    pub fn path(&self, name: &str) -> Utf8PathBuf {
        self.root().join(name)
    }

    /// `text` with `name` in place of this home, and with the same separators on every platform.
    pub fn shorten(&self, text: &str, name: &str) -> String {
        text.replace(self.path("").as_str(), name)
            .replace(".claude\\", ".claude/")
            .replace(".codex\\", ".codex/")
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    /// The text of a file, or `None` if it does not exist.
    pub fn read(&self, name: &str) -> Option<String> {
        let path = self.path(name);
        if !path.exists() {
            return None;
        }
        Some(fs::read_to_string(path).unwrap())
    }

    pub fn json(&self, name: &str) -> Value {
        let text = self.read(name).unwrap();
        serde_json::from_str(text.trim_start_matches('\u{feff}')).unwrap()
    }

    /// An installer for Claude Code and Codex, with consent to grant trust.
    pub fn installer(&self, manifest: Manifest) -> Installer {
        self.installer_for(&[Host::Claude, Host::Codex], manifest)
    }

    pub fn installer_for(&self, hosts: &[Host], manifest: Manifest) -> Installer {
        let mut installer = Installer::new(manifest, self.path("backups"))
            .platform(Platform::Unix)
            .trust(true);
        for &host in hosts {
            installer = installer.target(Target::user(host, self.root(), None));
        }
        installer
    }

    pub fn install(&self, manifest: Manifest) -> Installer {
        let installer = self.installer(manifest);
        installer.plan_install().unwrap().apply().unwrap();
        installer
    }
}

pub fn manifest(name: &str) -> Manifest {
    Manifest::new(name, format!("/opt/my tools/{name}"))
        .hook(
            Hook::new(EventKind::Stop, ["hook", "{host}"])
                .timeout(900)
                .status_message("Checking \"it\""),
        )
        .hook(Hook::new(EventKind::PreToolUse, ["hook", "{host}"]).matcher("Bash"))
}

pub fn with_services(mut manifest: Manifest) -> Manifest {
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

pub fn states(installer: &Installer) -> Vec<EntryState> {
    let status = installer.status().unwrap();
    status.entries.iter().map(|entry| entry.state).collect()
}

pub fn uninstall(installer: &Installer) {
    installer.plan_uninstall().unwrap().apply().unwrap();
}
