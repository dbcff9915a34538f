use std::{
    collections::BTreeMap,
    ffi::{OsStr, OsString},
    fmt,
    path::{Path, PathBuf},
    process::Command,
    time::Duration,
};

use codex_peek_rollout::Agent;
use jiff::Timestamp;

use crate::{AgentError, Error, error::Result};

/// Set for every agent that we start, so that our hook inside it does nothing.
pub(crate) const INSIDE_AGENT: &str = "CODEX_PEEK_INSIDE_AGENT";

pub(crate) const CODEX_KEYS: [&str; 1] = ["CODEX_API_KEY"];
pub(crate) const CLAUDE_KEYS: [&str; 2] = ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"];
pub(crate) const GEMINI_KEYS: [&str; 2] = ["GEMINI_API_KEY", "GOOGLE_API_KEY"];

/// Everything that the library takes from outside: variables and the clock. The agents and checks that it starts
/// get these variables and no others. Only git's own configuration is found through those of the process.
#[derive(Clone)]
pub struct Environment {
    variables: BTreeMap<OsString, OsString>,
    pub(crate) home: PathBuf,
    pub(crate) state: PathBuf,
    pub(crate) now: fn() -> Timestamp,
}

/// Variables hold keys, so they are left out.
impl fmt::Debug for Environment {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Environment")
            .field("state", &self.state)
            .finish_non_exhaustive()
    }
}

impl Environment {
    /// The environment with these variables, such as `std::env::vars_os()`. Of two with one name, the later counts.
    pub fn new(
        variables: impl IntoIterator<Item = (impl Into<OsString>, impl Into<OsString>)>,
    ) -> Result<Self> {
        let name = |name: OsString| {
            if cfg!(windows) {
                name.to_ascii_uppercase()
            } else {
                name
            }
        };
        let variables = variables
            .into_iter()
            .map(|(key, value)| (name(key.into()), value.into()))
            .collect();
        let mut environment = Self {
            variables,
            home: PathBuf::new(),
            state: PathBuf::new(),
            now: Timestamp::now,
        };
        let home = environment.get(if cfg!(windows) { "USERPROFILE" } else { "HOME" });
        environment.home = home
            .ok_or_else(|| Error::Invalid("HOME is not set".into()))?
            .into();
        environment.state = environment
            .folder("CODEX_PEEK_HOME")
            .unwrap_or_else(|| environment.home.join(".codex-peek"));
        Ok(environment)
    }

    /// Uses another clock for records and cooldowns. Deadlines still follow real time.
    pub fn with_clock(self, now: fn() -> Timestamp) -> Self {
        Self { now, ..self }
    }

    /// The user's home.
    pub fn home(&self) -> &Path {
        &self.home
    }

    /// Where contracts and history are kept: `CODEX_PEEK_HOME`, else `~/.codex-peek`.
    pub fn state(&self) -> &Path {
        &self.state
    }

    /// A variable, unless it is unset or empty.
    pub fn get(&self, name: &str) -> Option<&OsStr> {
        self.variables
            .get(OsStr::new(name))
            .map(OsString::as_os_str)
            .filter(|value| !value.is_empty())
    }

    /// Hooks run in changing folders, so a relative path is taken from the home folder.
    pub(crate) fn folder(&self, name: &str) -> Option<PathBuf> {
        self.get(name)
            .map(Path::new)
            .map(|path| self.home.join(path.strip_prefix("~").unwrap_or(path)))
    }

    /// The folder that a variable chooses for `agent`, if one does.
    pub(crate) fn chosen_home(&self, agent: Agent) -> Option<PathBuf> {
        self.folder(match agent {
            Agent::Codex => "CODEX_HOME",
            Agent::Claude => "CLAUDE_CONFIG_DIR",
            _ => "DSH_HOME",
        })
    }

    pub(crate) fn agent_home(&self, agent: Agent) -> PathBuf {
        self.chosen_home(agent)
            .unwrap_or_else(|| self.home.join(format!(".{agent}")))
    }

    /// The user's own `config.toml` of Codex. One that cannot be read is empty.
    pub(crate) fn codex_config(&self) -> toml_edit::DocumentMut {
        read_toml(&self.agent_home(Agent::Codex).join("config.toml"))
    }

    /// The agent session whose shell we run in.
    pub(crate) fn calling_session(&self) -> Option<&str> {
        self.get("CODEX_THREAD_ID")
            .or(self.get("CLAUDE_CODE_SESSION_ID"))?
            .to_str()
    }

    /// Whether `claude -p` or an SDK has started us.
    pub(crate) fn is_in_headless_claude(&self) -> bool {
        self.get("CLAUDE_CODE_ENTRYPOINT")
            .and_then(OsStr::to_str)
            .is_some_and(|way| way.starts_with("sdk"))
    }

    pub(crate) fn is_inside_agent(&self) -> bool {
        self.get(INSIDE_AGENT).is_some()
    }

    pub(crate) fn command(&self, program: impl AsRef<OsStr>, folder: &Path) -> Command {
        let mut command = Command::new(program);
        command
            .env_clear()
            .envs(&self.variables)
            .current_dir(folder);
        command
    }

    /// The program of `agent`: `CODEX_BIN` and the like, else its name on `PATH`, where npm's `.cmd` shims count too.
    pub(crate) fn agent(&self, agent: impl ToString, folder: &Path) -> Result<Command, AgentError> {
        let default = agent.to_string();
        let name = self
            .get(&format!("{}_BIN", default.to_uppercase()))
            .unwrap_or(default.as_ref());
        let program = which::which_in(name, self.get("PATH"), folder);
        Ok(self.command(
            program.map_err(|_| AgentError::Missing(name.to_string_lossy().into_owned()))?,
            folder,
        ))
    }

    /// What one of `agent`'s own quick commands prints, or else why it failed.
    pub(crate) fn ask(
        &self,
        agent: impl ToString,
        folder: &Path,
        arguments: &[&str],
    ) -> Result<String, String> {
        let mut command = self
            .agent(agent, folder)
            .map_err(|error| error.to_string())?;
        command.args(arguments);
        crate::process::output(command, Duration::from_secs(60))
    }

    /// The same environment with only the variables whose name `keep` accepts.
    #[cfg(feature = "handoff")]
    pub(crate) fn only(&self, keep: impl Fn(&str) -> bool) -> Self {
        let mut narrowed = self.clone();
        narrowed
            .variables
            .retain(|name, _| name.to_str().is_some_and(&keep));
        narrowed
    }

    /// A command line for the shell.
    pub(crate) fn shell(&self, line: &str, folder: &Path) -> Command {
        let mut command = self.command(if cfg!(windows) { "cmd" } else { "/bin/sh" }, folder);
        #[cfg(not(windows))]
        command.args(["-c", line]);
        // cmd does not read the backslashes with which an argument's quotes would be escaped.
        #[cfg(windows)]
        std::os::windows::process::CommandExt::raw_arg(
            &mut command,
            format!("/D /S /C \"{line}\""),
        );
        command
    }
}

pub(crate) fn read_toml(path: &Path) -> toml_edit::DocumentMut {
    std::fs::read_to_string(path)
        .ok()
        .and_then(|text| text.parse().ok())
        .unwrap_or_default()
}
