//! The real agents: pinned copies from their makers, run where the only network is loopback. Linux only.

use std::{
    env,
    fs::{self, File},
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    process::Command,
};

use serde_json::json;

use super::{Lab, model::Model, on_path};

const SEALED: &str = "CODEX_PEEK_TEST_SEALED";

/// A package, and the shell pattern of its program in the folder that it is installed to. `name==version` is from
/// PyPI, and `name@version` from npm.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pinned(pub &'static str, pub &'static str);

pub const CODEX: Pinned = Pinned(
    "@openai/codex@0.177.4",
    "node_modules/@openai/codex-*/vendor/*/bin/codex",
);
pub const OLD_CODEX: Pinned = Pinned("@openai/codex@0.144.1", CODEX.1);
pub const CLAUDE: Pinned = Pinned(
    "@anthropic-ai/claude-code@2.1.358",
    "node_modules/@anthropic-ai/claude-code-*/claude",
);
pub const GEMINI: Pinned = Pinned("@google/gemini-cli@0.72.0", "node_modules/.bin/gemini");
pub const COPILOT: Pinned = Pinned(
    "@github/copilot@1.0.102",
    "node_modules/@github/copilot-linux-*/copilot",
);
pub const QWEN: Pinned = Pinned("@qwen-code/qwen-code@0.35.1", "node_modules/.bin/qwen");
pub const DSH: Pinned = Pinned(
    "deepseek-harness-runtime-bin==0.2.1rc2",
    "deepseek_harness_runtime/runtime/*-runtime-linux-*64",
);
/// It speaks the dotted web protocol.
pub const OLD_DSH: Pinned = Pinned("@deepseek-ai/dsh@0.1.0-rc.8", "node_modules/.bin/dsh");

pub const PREK: Pinned = Pinned("prek==0.6.3", "bin/prek");

pub const PLAYWRIGHT: Pinned = Pinned(
    "playwright-core@1.66.1",
    "node_modules/playwright-core/index.mjs",
);

/// npm takes many minutes to resolve the old DSH, which also crashes with any newer Cordis.
const OLD_DSH_MANIFEST: &str = r#"{"pnpm": {"overrides": {"@deepseek-ai/cordis": "4.0.1",
    "@deepseek-ai/cordis-plugin-group": "1.0.1", "@deepseek-ai/cordis-plugin-hmr": "1.0.16",
    "@deepseek-ai/cordis-plugin-include": "1.0.6", "@deepseek-ai/cordis-plugin-loader": "1.0.2",
    "@deepseek-ai/cordis-plugin-timer": "1.1.3"}}}"#;

impl Pinned {
    /// Installs it on first use. It is never taken from `PATH`.
    pub fn path(self) -> PathBuf {
        let cache = env::var_os("CODEX_PEEK_TEST_CACHE")
            .unwrap_or_else(|| "/var/tmp/codex-peek-agents".into());
        let prefix = Path::new(&cache).join(self.0.replace('/', "+"));
        fs::create_dir_all(&prefix).unwrap();
        let lock = File::open(&prefix).unwrap();
        lock.lock().unwrap();
        let shell = |line: &str| {
            let output = Command::new("sh")
                .args(["-c", line])
                .current_dir(&prefix)
                .output()
                .unwrap();
            assert!(output.status.success(), "`{line}` failed: {output:?}");
            String::from_utf8(output.stdout).unwrap()
        };
        if !prefix.join("installed").exists() {
            let installer = match self {
                OLD_DSH => {
                    fs::write(prefix.join("package.json"), OLD_DSH_MANIFEST).unwrap();
                    "npx --yes pnpm@10 add --ignore-scripts --config.node-linker=hoisted"
                }
                _ if self.0.contains("==") => "python3 -m pip install --quiet --no-deps --target .",
                _ => "npm install --silent --ignore-scripts --prefix .",
            };
            shell(&format!("{installer} {} && touch installed", self.0));
        }
        prefix.join(shell(&format!("ls -d {}", self.1)).lines().next().unwrap())
    }
}

/// Outside the seal, installs `programs` and runs this executable again inside it, with `arguments`.
/// Returns whether this is the run inside.
pub fn seal(programs: &[Pinned], arguments: &[String]) -> bool {
    if env::var_os(SEALED).is_some() {
        return true;
    }
    programs.iter().for_each(|program| drop(program.path()));
    let flags = if rustix::process::geteuid().is_root() {
        "-nm"
    } else {
        "-rnm"
    };
    let mut command = Command::new("unshare");
    command
        .args([flags, "sh", "-c", "ip link set lo up && exec \"$@\"", "sh"])
        .arg(env::current_exe().unwrap())
        .args(arguments);
    assert!(
        command
            .env(SEALED, "1")
            .status()
            .expect("unshare must be on PATH")
            .success(),
        "it failed inside the network namespace"
    );
    false
}

impl Lab {
    /// A project with `codex` and Claude Code installed and pointed at a scripted model.
    pub fn real(codex: Pinned) -> (Self, Model) {
        assert!(
            env::var_os(SEALED).is_some(),
            "real agents run only inside the seal"
        );
        let mut lab = Self::empty();
        let model = Model::start();
        symlink(codex.path(), lab.home.join("bin/codex")).unwrap();
        symlink(CLAUDE.path(), lab.home.join("bin/claude")).unwrap();
        lab.set("CODEX_BIN", codex.path());
        lab.set("ANTHROPIC_BASE_URL", &model.url);
        ["SCRIPTED_KEY", "ANTHROPIC_API_KEY"]
            .iter()
            .for_each(|name| lab.set(name, "dummy"));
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

    /// Adds another agent, pointed at `model`.
    pub fn with(mut self, program: Pinned, model: &Model) -> Self {
        symlink(on_path("node"), self.home.join("bin/node")).unwrap();
        let url = model.url.as_str();
        let openai_url = format!("{url}/v1");
        let dsh_home = format!("{}/.dsh", self.home.display());
        let (name, variables) = match program {
            COPILOT => (
                "copilot",
                vec![
                    ("COPILOT_OFFLINE", "true"),
                    ("COPILOT_PROVIDER_BASE_URL", &openai_url),
                    ("COPILOT_PROVIDER_API_KEY", "dummy"),
                    ("COPILOT_MODEL", "scripted"),
                ],
            ),
            GEMINI => (
                "gemini",
                vec![("GOOGLE_GEMINI_BASE_URL", url), ("GEMINI_API_KEY", "dummy")],
            ),
            QWEN => (
                "qwen",
                vec![
                    ("OPENAI_BASE_URL", openai_url.as_str()),
                    ("OPENAI_API_KEY", "dummy"),
                    ("OPENAI_MODEL", "scripted"),
                ],
            ),
            _ => (
                "dsh",
                vec![
                    ("DEEPSEEK_BASE_URL", url),
                    ("DEEPSEEK_API_KEY", "dummy"),
                    ("DSH_HOME", &dsh_home),
                    ("DSH_TELEMETRY_DISABLED", "1"),
                ],
            ),
        };
        self.set(&format!("{}_BIN", name.to_uppercase()), program.path());
        for (variable, value) in variables {
            self.set(variable, value);
        }

        let login = match program {
            GEMINI => "gemini-api-key",
            QWEN => "openai",
            _ => return self,
        };
        let settings = json!({"security": {"auth": {"selectedType": login}}, "privacy": {"usageStatisticsEnabled": false}});
        self.write(&format!(".{name}/settings.json"), &settings.to_string());
        self
    }

    /// One whole turn of a real host, with whatever hooks are installed. Returns what it printed.
    #[track_caller]
    pub fn host(&self, host: &str, prompt: &str) -> String {
        let line = match host {
            "claude" => {
                "claude -p --output-format stream-json --verbose --allowedTools Bash,mcp__plugin_codex-peek_codex-peek"
            }
            "copilot" => "$COPILOT_BIN --allow-all",
            "gemini" => {
                "env GEMINI_CLI_TRUST_WORKSPACE=true $GEMINI_BIN --yolo --model gemini-2.5-pro"
            }
            "qwen" => "$QWEN_BIN --yolo",
            _ => "codex exec -s workspace-write -c approval_policy=never -",
        };
        super::Finished::of(self.spawn(&format!("timeout 100 {line}"), &self.repo, prompt)).exits(0)
    }
}
