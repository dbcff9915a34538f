//! The variables and the clock that the library works with.

use std::{
    collections::BTreeMap,
    ffi::{OsStr, OsString},
    fmt,
    path::{Path, PathBuf},
    process::Command,
    sync::Arc,
};

use codex_peek_contract::Hints;
use codex_peek_rollout::Agent;
use jiff::Timestamp;

use super::{Error, Result, StateDir};

/// Set for every agent that we start, so that our hook inside it does nothing.
pub(crate) const INSIDE_AGENT: &str = "CODEX_PEEK_INSIDE_AGENT";

/// Everything that the library takes from outside: variables and the clock. The agents and checks that it starts
/// get these variables and no others. Only git's own configuration is found through those of the process.
#[derive(Clone)]
pub struct Environment {
    variables: Arc<BTreeMap<OsString, OsString>>,
    home: PathBuf,
    state: StateDir,
    clock: fn() -> Timestamp,
    hints: Hints,
}

/// Variables hold keys, so they are left out.
impl fmt::Debug for Environment {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Environment")
            .field("state", &self.state())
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
            .map(|(key, value)| (name(key.into()), value.into()));
        let mut environment = Self {
            variables: Arc::new(variables.collect()),
            home: PathBuf::new(),
            state: StateDir::new(PathBuf::new()),
            clock: Timestamp::now,
            hints: Hints::default(),
        };

        let Some(home) = environment.get(if cfg!(windows) { "USERPROFILE" } else { "HOME" }) else {
            return Err(Error::Invalid("HOME is not set".into()));
        };
        environment.home = home.into();

        let chosen = environment.folder("CODEX_PEEK_HOME");
        environment.state =
            StateDir::new(chosen.unwrap_or_else(|| environment.home.join(".codex-peek")));
        Ok(environment)
    }

    /// Uses another clock for records and cooldowns. Deadlines still follow real time.
    pub fn with_clock(self, now: fn() -> Timestamp) -> Self {
        Self { clock: now, ..self }
    }

    /// Lets messages say how to take the next step in this program, for example by naming its commands.
    pub fn with_hints(self, hints: Hints) -> Self {
        Self { hints, ..self }
    }

    pub(crate) fn hints(&self) -> Hints {
        self.hints
    }

    /// The user's home.
    pub fn home(&self) -> &Path {
        &self.home
    }

    /// Where contracts and history are kept: `CODEX_PEEK_HOME`, else `~/.codex-peek`.
    pub fn state(&self) -> &Path {
        self.state.root()
    }

    /// A variable, unless it is unset or empty.
    pub fn get(&self, name: &str) -> Option<&OsStr> {
        let value = self.variables.get(OsStr::new(name))?;
        if value.is_empty() { None } else { Some(value) }
    }

    pub(crate) fn with_state(self, folder: &Path) -> Self {
        Self {
            state: StateDir::new(folder.to_owned()),
            ..self
        }
    }

    pub(crate) fn state_dir(&self) -> &StateDir {
        &self.state
    }

    pub(crate) fn now(&self) -> Timestamp {
        (self.clock)()
    }

    /// The folder that a variable names. Hooks run in changing folders, so a relative path starts at the home folder.
    pub(crate) fn folder(&self, name: &str) -> Option<PathBuf> {
        let path = Path::new(self.get(name)?);
        Some(self.home.join(path.strip_prefix("~").unwrap_or(path)))
    }

    /// The folder that a variable chooses for `agent`, if one does.
    pub(crate) fn chosen_home(&self, agent: Agent) -> Option<PathBuf> {
        match agent {
            Agent::Claude => self.folder("CLAUDE_CONFIG_DIR"),
            other => self.folder(&format!("{}_HOME", other.to_string().to_uppercase())),
        }
    }

    /// Where `agent` keeps its settings and logs.
    pub(crate) fn agent_home(&self, agent: Agent) -> PathBuf {
        self.chosen_home(agent)
            .unwrap_or_else(|| self.home.join(format!(".{agent}")))
    }

    /// The agent session whose shell we run in.
    pub(crate) fn calling_session(&self) -> Option<&str> {
        self.get("CODEX_THREAD_ID")
            .or(self.get("CLAUDE_CODE_SESSION_ID"))?
            .to_str()
    }

    /// A command that runs `program` in `folder`, with these variables and no others.
    pub(crate) fn command(&self, program: impl AsRef<OsStr>, folder: &Path) -> Command {
        let mut command = Command::new(program);
        command
            .env_clear()
            .envs(&*self.variables)
            .current_dir(folder);
        if let Some(path) = self.search_path() {
            command.env("PATH", path);
        }
        command
    }

    /// The same environment with only the variables whose name `keep` accepts.
    #[cfg(feature = "handoff")]
    pub(crate) fn only(&self, keep: impl Fn(&str) -> bool) -> Self {
        let mut narrowed = self.clone();
        Arc::make_mut(&mut narrowed.variables).retain(|name, _| name.to_str().is_some_and(&keep));
        narrowed
    }

    /// A command line for the shell.
    pub(crate) fn shell(&self, line: &str, folder: &Path) -> Command {
        let mut command = self.command(if cfg!(windows) { "cmd.exe" } else { "/bin/sh" }, folder);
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
