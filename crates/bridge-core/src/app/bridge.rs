//! The way in, and what concerns all of a user's projects.

use std::{
    collections::BTreeSet,
    ffi::{OsStr, OsString},
    fmt,
    path::{Path, PathBuf},
    sync::Arc,
};

use codex_peek_contract::AgentId;
use codex_peek_hook_protocol::{HookInput, Host, OtherAgent};

use super::{Project, jobs::JobSweeper};
use crate::{
    agent::{Agent, Agents, Model, definition_of, require_reviewer},
    attribution::Checkout,
    gate::{Extension, Gate},
    hosts::{self, HookAnswer, Setup},
    store::{Database, SqliteStore, follow_move},
    sys::{Environment, Error, Folder, Result, canonical, files},
};

/// The features that take part in the gate.
const EXTENSIONS: &[&dyn Extension] = &[
    &JobSweeper,
    #[cfg(feature = "panel")]
    &crate::live::LiveExtension,
    #[cfg(feature = "scout")]
    &crate::scout::ScoutExtension,
];

/// The way in: one user's gate, over all their projects. It is cheap to clone and holds nothing open.
#[derive(Clone)]
pub struct Bridge {
    pub(super) environment: Environment,
    agents: Agents,
    worker: Option<Arc<[OsString]>>,
}

impl fmt::Debug for Bridge {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Bridge")
            .field("environment", &self.environment)
            .finish_non_exhaustive()
    }
}

impl Bridge {
    /// A bridge that works in `environment`.
    pub fn new(environment: Environment) -> Self {
        Self {
            environment,
            agents: Agents::default(),
            worker: None,
        }
    }

    /// Uses `agent` wherever a contract names an agent as a reviewer.
    pub fn with_reviewer(mut self, agent: impl Agent + 'static) -> Self {
        self.agents.replacement = Some(Arc::new(agent));
        self
    }

    /// Lets the gate review in the background, as `gate.wait = false` asks. `worker` is as for
    /// [`Project::start_job`]. Without one, every turn waits for its review.
    pub fn with_worker(mut self, worker: &[impl AsRef<OsStr>]) -> Self {
        self.worker = Some(worker.iter().map(OsString::from).collect());
        self
    }

    /// Its environment.
    pub fn environment(&self) -> &Environment {
        &self.environment
    }

    /// The gate as the `codex-peek` program has it: on SQLite, and with every feature that is compiled in.
    pub fn gate(&self) -> Gate {
        let mut gate = Gate::new(
            self.environment.clone(),
            self.environment.state(),
            SqliteStore::default(),
        );
        gate.agents = self.agents.clone();
        gate.extensions = EXTENSIONS;
        if let Some(worker) = self.worker.clone() {
            let bridge = self.clone();
            gate.start_job = Some(Arc::new(move |checkout, order| {
                bridge.start_turn_review(checkout, order, &worker)
            }));
        }
        gate
    }

    /// Handles one hook event and returns what to print: nothing, or JSON that `host` accepts.
    ///
    /// At a Stop it runs the checks and the review, and so may take as long as `reviewer.timeout`. It never fails:
    /// when it cannot do its job, its output says so to the user.
    pub fn hook(&self, host: Host, input: &HookInput) -> String {
        self.answer_hook(host, input).output
    }

    /// The same, with the warning that a headless run ends with if its work is not verified.
    pub fn answer_hook(&self, host: Host, input: &HookInput) -> HookAnswer {
        hosts::answer_hook(&self.gate(), host, input)
    }

    /// Answers input that could not be read because it is from an agent that is not a host. The hook runs in `cwd`.
    pub fn answer_other_agent(&self, agent: &OtherAgent, cwd: &Path) -> HookAnswer {
        hosts::answer_other_agent(&self.gate(), agent, cwd)
    }

    /// The project that `folder` lies in: the nearest one with a contract, else the same as [`Bridge::own_project`].
    pub fn project(&self, folder: &Path) -> Result<Project> {
        let checkout = Checkout::find(&self.environment, folder)?;
        Ok(Project {
            bridge: self.clone(),
            checkout,
        })
    }

    /// The innermost repository around `folder`, else the plain folder with a contract, else `folder` itself.
    pub fn own_project(&self, folder: &Path) -> Result<Project> {
        let checkout = Checkout::innermost(&self.environment, folder)?;
        Ok(Project {
            bridge: self.clone(),
            checkout,
        })
    }

    /// Catches up with what has happened to the project around `folder`: a move, or an upgrade of ours. Returns what
    /// the user should be told. Hooks do this by themselves.
    pub fn catch_up(&self, folder: &Path) -> Result<Vec<String>> {
        let place = canonical(folder)?;
        let mut notices = Vec::new();
        if let Some(moved) = follow_move(&self.environment, &place, None)? {
            notices.push(moved.describe(self.environment.hints()));
        }
        if let Some(checkout) = Checkout::configured_around(&self.environment, &place) {
            notices.extend(self.gate().contract_editor(&checkout).upgrade()?);
        }
        Ok(notices)
    }

    /// The tops of the worktrees that have a contract or a history, and still exist.
    pub fn known_worktrees(&self) -> Result<BTreeSet<PathBuf>> {
        let state = self.environment.state_dir();
        let mut roots = self.read(Database::all_worktree_roots)?;
        for folder in state.own_entries(Folder::Projects)? {
            let key = folder.file_name().unwrap_or_default().to_string_lossy();
            // A project without the note is listed once it has a history.
            if let Ok(root) = std::fs::read_to_string(state.project_root_note(&key)) {
                roots.push(root);
            }
        }
        Ok(roots
            .into_iter()
            .map(PathBuf::from)
            .filter(|root| root.is_dir())
            .collect())
    }

    /// Looks for the hosts. `program` is the name or path by which codex-peek was started in `cwd`.
    pub fn setup(&self, program: &Path, cwd: &Path) -> Result<Setup> {
        Setup::new(&self.environment, program, cwd)
    }

    /// Whether the hooks have been installed. [`Setup::diagnose`] tells whether they still are.
    pub fn is_set_up(&self) -> bool {
        self.environment.state_dir().setup_choices().exists()
    }

    /// The models that `agent` lists, without a model call. Gemini CLI lists none.
    pub fn models(&self, agent: &AgentId) -> Result<Vec<Model>> {
        require_reviewer(agent)?;
        let definition = definition_of(agent.as_str());
        let listed = match definition.and_then(|known| known.reviewer(&self.environment)) {
            Some(program) => program.models(),
            None => Ok(Vec::new()),
        };
        let mut models = listed.map_err(|reason| {
            Error::Unavailable(format!("{agent} could not list its models: {reason}"))
        })?;
        models.retain(|model| model.is_listed);
        Ok(models)
    }

    /// Writes a file in the state folder that only the user can read, and returns its path.
    pub fn private_file(&self, name: &str, text: &str) -> Result<PathBuf> {
        let path = self.environment.state_dir().entry(Folder::Private, name);
        files::replace(&path, text.as_bytes())?;
        Ok(path)
    }

    /// The answer of a query, which without a history is empty.
    pub(super) fn read<T: Default>(&self, query: impl FnOnce(&Database) -> Result<T>) -> Result<T> {
        Database::read(&self.environment, query)
    }
}
