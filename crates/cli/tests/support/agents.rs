//! The real agents: pinned copies from npm, run where the only network is loopback. Linux only.

use std::{
    env,
    fs::{self, File},
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    process::Command,
};

use super::{Lab, model::Model};

const SEALED: &str = "CODEX_PEEK_TEST_SEALED";

/// An npm package, and the shell pattern of its program below `node_modules`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pinned(pub &'static str, pub &'static str);

pub const CODEX: Pinned = Pinned("@openai/codex@0.177.4", "@openai/codex-*/vendor/*/bin/codex");
pub const OLD_CODEX: Pinned = Pinned("@openai/codex@0.144.1", "@openai/codex-*/vendor/*/bin/codex");
pub const CLAUDE: Pinned = Pinned("@anthropic-ai/claude-code@2.1.358", "@anthropic-ai/claude-code-*/claude");

impl Pinned {
    /// Installs it on first use. It is never taken from `PATH`.
    pub fn path(self) -> PathBuf {
        let cache = env::var_os("CODEX_PEEK_TEST_CACHE").unwrap_or_else(|| "/var/tmp/codex-peek-agents".into());
        let prefix = Path::new(&cache).join(self.0.replace('/', "+"));
        fs::create_dir_all(&prefix).unwrap();
        let lock = File::open(&prefix).unwrap();
        lock.lock().unwrap();
        if !prefix.join("installed").exists() {
            let status = Command::new("npm")
                .args(["install", "--silent", "--ignore-scripts", "--prefix"])
                .arg(&prefix)
                .arg(self.0)
                .status();
            assert!(status.expect("npm must be on PATH").success(), "npm could not install {}", self.0);
            fs::write(prefix.join("installed"), "").unwrap();
        }
        let found = Command::new("sh")
            .args(["-c", &format!("ls -d node_modules/{}", self.1)])
            .current_dir(&prefix)
            .output()
            .unwrap();
        prefix.join(
            String::from_utf8(found.stdout)
                .unwrap()
                .lines()
                .next()
                .unwrap_or_else(|| panic!("{} holds no program", self.0)),
        )
    }
}

/// Outside the seal, installs `programs` and runs this executable again inside it, with `arguments`.
/// Returns whether this is the run inside.
pub fn seal(programs: &[Pinned], arguments: &[String]) -> bool {
    if env::var_os(SEALED).is_some() {
        return true;
    }
    programs.iter().for_each(|program| drop(program.path()));
    let flags = if rustix::process::geteuid().is_root() { "-n" } else { "-rn" };
    let mut command = Command::new("unshare");
    command
        .args([flags, "sh", "-c", "ip link set lo up && exec \"$@\"", "sh"])
        .arg(env::current_exe().unwrap())
        .args(arguments);
    assert!(
        command.env(SEALED, "1").status().expect("unshare must be on PATH").success(),
        "it failed inside the network namespace"
    );
    false
}

impl Lab {
    /// A project with `codex` and Claude Code installed and pointed at a scripted model.
    pub fn real(codex: Pinned) -> (Self, Model) {
        assert!(env::var_os(SEALED).is_some(), "real agents run only inside the seal");
        let (mut lab, model) = (Self::empty(), Model::start());
        symlink(codex.path(), lab.home.join("bin/codex")).unwrap();
        symlink(CLAUDE.path(), lab.home.join("bin/claude")).unwrap();
        lab.set("CODEX_BIN", codex.path());
        lab.set("ANTHROPIC_BASE_URL", &model.url);
        ["SCRIPTED_KEY", "ANTHROPIC_API_KEY"].iter().for_each(|name| lab.set(name, "dummy"));
        lab.set("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
        let provider = format!(
            "name = \"scripted\"\nbase_url = \"{}/v1\"\nwire_api = \"responses\"\nenv_key = \"SCRIPTED_KEY\"\n",
            model.url
        );
        let top = "model = \"gpt-5.5\"\nmodel_provider = \"scripted\"\ncheck_for_update_on_startup = false\nanalytics.enabled = false\nfeatures.plugins = false\n";
        lab.write(
            ".codex/config.toml",
            &format!("{top}\n[model_providers.scripted]\n{provider}request_max_retries = 0\nstream_max_retries = 0\n"),
        );
        (lab.project(""), model)
    }

    /// One whole turn of a real host, with whatever hooks are installed. Returns what it printed.
    #[track_caller]
    pub fn host(&self, host: &str, prompt: &str) -> String {
        let line = match host {
            "claude" => {
                "claude -p --output-format stream-json --verbose --allowedTools Bash,mcp__plugin_codex-peek_codex-peek"
            }
            _ => "codex exec -s workspace-write -c approval_policy=never -",
        };
        super::Finished::of(self.spawn(&format!("timeout 100 {line}"), &self.repo, prompt)).exits(0)
    }
}
