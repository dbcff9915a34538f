use std::{
    fmt,
    path::{Path, PathBuf},
    sync::Arc,
};

use codex_peek_contract::{ReviewerKind, ReviewerRun, secrets::mask};
use codex_peek_hook_protocol::Host;
use codex_peek_rollout::{self as rollout, Log};
use jiff::Timestamp;

use crate::{
    Agent, AgentError, Call, Environment, Error, Exchange, Phase, Step, Thread,
    agent::{Claude, Codex, Gemini, HostProvider},
    error::Result,
    files::{self, Lock},
};

/// The way in: one user's gate, over all their projects. It is cheap to clone and holds nothing open.
#[derive(Clone)]
pub struct Bridge {
    environment: Arc<Environment>,
    reviewer: Option<Arc<dyn Agent>>,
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
            environment: environment.into(),
            reviewer: None,
        }
    }

    /// Uses `agent` wherever a contract names an agent as a reviewer.
    pub fn with_reviewer(self, agent: impl Agent + 'static) -> Self {
        Self {
            reviewer: Some(Arc::new(agent)),
            ..self
        }
    }

    /// Its environment.
    pub fn environment(&self) -> &Environment {
        &self.environment
    }

    pub(crate) fn state(&self) -> &Path {
        &self.environment.state
    }

    pub(crate) fn now(&self) -> Timestamp {
        (self.environment.now)()
    }

    /// Writes a file in the state folder that only the user can read, and returns its path.
    pub fn private_file(&self, name: &str, text: &str) -> Result<PathBuf> {
        let path = self.state().join("private").join(name);
        Ok(files::replace(&path, text.as_bytes()).map(|()| path)?)
    }

    pub(crate) fn thread_lock(&self, thread: &str) -> PathBuf {
        self.state()
            .join("sessions")
            .join(files::key("thread", thread.as_bytes()))
    }

    /// Calls the agent. A thread takes one call at a time, whichever worktree it is for.
    pub(crate) fn call(&self, call: &Call<'_>) -> Result<Exchange> {
        let mut _lock = None;
        if let Thread::Resume(thread) = call.thread {
            let mut waiting = Some(Phase {
                step: Step::Waiting,
                since: self.now(),
            });
            let keep_waiting = || {
                waiting.take().inspect(|phase| call.observer.phase(phase));
                call.observer.keep_going()
            };
            _lock = Lock::acquire_by(&self.thread_lock(thread), call.deadline, keep_waiting)?;
            if _lock.is_none() {
                let run = ReviewerRun {
                    agent: call.agent.to_string(),
                    ..ReviewerRun::default()
                };
                return Ok(Exchange {
                    run,
                    answer: Err(AgentError::TimedOut),
                });
            }
        }
        let prompt = mask(call.prompt);
        let host_providers = if call.agent == ReviewerKind::Codex {
            self.host_providers(call.folder)?
        } else {
            Vec::new()
        };
        let call = &Call {
            prompt: &prompt,
            host_providers: &host_providers,
            ..*call
        };
        Ok(match (&self.reviewer, call.agent) {
            (Some(agent), _) => agent.call(call),
            (None, ReviewerKind::Claude) => Claude(&self.environment).call(call),
            (None, ReviewerKind::Gemini) => Gemini(&self.environment).call(call),
            (None, _) => Codex(&self.environment).call(call),
        })
    }

    /// The providers of the Codex sessions that have a turn open in `worktree`, and of the one whose shell we run in.
    fn host_providers(&self, worktree: &Path) -> Result<Vec<HostProvider>> {
        let mut turns = self.turns()?;
        turns.retain(|turn| turn.host == Host::Codex && turn.baselines.contains_key(worktree));
        let transcripts = turns.into_iter().filter_map(|turn| turn.transcript);
        let mut logs: Vec<_> = transcripts
            .map(|(path, _)| Log::new(rollout::Agent::Codex, path))
            .collect();
        if let Some(thread) = self
            .environment
            .get("CODEX_THREAD_ID")
            .and_then(|id| id.to_str())
        {
            logs.extend(rollout::find(
                rollout::Agent::Codex,
                &self.environment.agent_home(rollout::Agent::Codex),
                thread,
            ));
        }
        Ok(logs.iter().filter_map(HostProvider::of).collect())
    }

    /// Why `agent` cannot be started, if that is known.
    #[cfg(feature = "scout")]
    pub(crate) fn missing(&self, agent: ReviewerKind) -> Option<AgentError> {
        self.environment
            .agent(agent, self.environment.home())
            .err()
            .filter(|_| self.reviewer.is_none())
    }

    /// A reviewer or a check that asked for a review would wait for the one that it is part of.
    pub(crate) fn require_outside_agent(&self) -> Result<()> {
        if self.environment.is_inside_agent() {
            return Err(Error::Refused(
                "this already runs inside a codex-peek review".into(),
            ));
        }
        Ok(())
    }

    /// Whether we run in an agent's shell that may not write our state.
    pub(crate) fn is_sandboxed(&self) -> bool {
        let probe =
            || files::make_folder(self.state()).and_then(|()| tempfile::tempfile_in(self.state()));
        let is_forbidden = |error: std::io::Error| {
            matches!(
                error.kind(),
                std::io::ErrorKind::ReadOnlyFilesystem | std::io::ErrorKind::PermissionDenied
            )
        };
        self.environment.calling_session().is_some() && probe().is_err_and(is_forbidden)
    }

    /// Whether the state can only be read, there or for anyone.
    pub(crate) fn is_read_only(&self) -> bool {
        #[cfg(unix)]
        if matches!(
            rustix::fs::access(self.state(), rustix::fs::Access::WRITE_OK),
            Err(rustix::io::Errno::ROFS | rustix::io::Errno::ACCESS)
        ) {
            return true;
        }
        self.is_sandboxed()
    }

    /// Refuses inside a sandbox, naming the MCP `tool` that does the same from outside it.
    pub(crate) fn require_writable(&self, tool: Option<&str>) -> Result<()> {
        if !self.is_sandboxed() {
            return Ok(());
        }
        let remedy = tool.map_or(
            "ask the user to run this in their own terminal".into(),
            |tool| format!("use the `{tool}` tool of the codex-peek MCP server"),
        );
        Err(Error::Refused(format!(
            "this shell is sandboxed and cannot write {}; {remedy}",
            self.state().display()
        )))
    }
}
