//! A real host's interactive interface, in a tmux server of the lab's own.

use std::{thread, time::Duration};

use serde_json::json;

use super::{Finished, Lab};

pub struct Terminal<'a>(&'a Lab);

impl Lab {
    /// Answers the hosts' first-run questions, and with `trusted` the one about the folder.
    pub fn onboard(&mut self, trusted: bool) {
        let projects = json!({self.repo.to_str().unwrap(): {"hasTrustDialogAccepted": trusted}});
        let keys = json!({"approved": ["dummy"], "rejected": []});
        let claude = json!({"hasCompletedOnboarding": true, "theme": "dark", "customApiKeyResponses": keys, "projects": projects});
        self.write(".claude.json", &claude.to_string());
        let trust = format!("\n[projects.{:?}]\ntrust_level = \"trusted\"\n", self.repo);
        // A model that Codex knows to be old brings up an offer to upgrade.
        let config = self
            .read(".codex/config.toml")
            .replace("gpt-5.5", "scripted");
        self.write(
            ".codex/config.toml",
            &(config + if trusted { &trust } else { "" }),
        );
        self.set("TERM", "xterm-256color");
        self.set("SHELL", "/bin/sh");
    }

    /// Types `line` into a shell in a new pane.
    pub fn terminal(&self, line: &str) -> Terminal<'_> {
        let terminal = Terminal(self);
        terminal.tmux(&["new-session", "-d", "-x", "120", "-y", "50", "/bin/sh"]);
        terminal.enter(line);
        terminal
    }
}

impl Terminal<'_> {
    pub fn tmux(&self, arguments: &[&str]) -> String {
        let mut tmux = self.0.command("tmux", &self.0.repo);
        Finished::of(
            tmux.args(["-u", "-S"])
                .arg(self.0.home.join("tmux"))
                .args(arguments)
                .spawn()
                .unwrap(),
        )
        .stdout
    }

    pub fn screen(&self) -> String {
        self.tmux(&["capture-pane", "-p", "-J", "-S", "-200"])
    }

    pub fn press(&self, key: &str) {
        self.tmux(&["send-keys", key]);
        // A key need not change the screen, so there is nothing to wait for. Pause as a typist would.
        thread::sleep(Duration::from_millis(300));
    }

    pub fn enter(&self, text: &str) {
        self.tmux(&["send-keys", "-l", text]);
        // Without a pause, a host takes the Enter for part of a pasted text.
        thread::sleep(Duration::from_millis(600));
        self.press("Enter");
    }

    /// Takes the first choice of the dialog that shows `text`. A dialog ignores keys for a moment after it opens.
    #[track_caller]
    pub fn accept(&self, text: &str) {
        self.wait_for(text);
        thread::sleep(Duration::from_millis(1500));
        self.press("Enter");
    }

    #[track_caller]
    pub fn wait_for(&self, text: &str) {
        let squeezed = |text: &str| text.split_whitespace().collect::<String>();
        let is_shown = |_| {
            thread::sleep(Duration::from_millis(100));
            squeezed(&self.screen()).contains(&squeezed(text))
        };
        assert!(
            (0..600).any(is_shown),
            "`{text}` never came:\n{}",
            self.screen()
        );
    }
}

/// Codex's daemon outlives its terminal, and is known by the lab's home in its environment.
impl Drop for Terminal<'_> {
    fn drop(&mut self) {
        self.tmux(&["kill-server"]);
        let own = format!(
            "grep -lszxF HOME={} /proc/[0-9]*/environ | cut -d/ -f3",
            self.0.home.display()
        );
        let _ = std::process::Command::new("sh")
            .args(["-c", &format!("{own} | xargs -r kill -9")])
            .output();
    }
}
