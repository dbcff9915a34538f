//! The one seam for every agent that we start.

#[cfg(any(feature = "panel", feature = "scout"))]
pub(crate) mod answer;
pub(crate) mod claude;
mod claude_settings;
pub(crate) mod codex;
mod codex_provider;
mod codex_sandbox;
pub(crate) mod gemini;
pub(crate) mod models;
mod off_limits;

use std::{
    borrow::Cow, collections::HashMap, ffi::OsStr, fmt, path::Path, process::Command, time::Instant,
};

use codex_peek_contract::{
    Billing, Change, Failure, Member, Reviewer, ReviewerKind, ReviewerRun, Tokens,
    secrets::mask,
    text::{one_line, tail},
};

pub use self::models::Model;
pub(crate) use self::{
    claude::Claude, codex::Codex, codex_provider::HostProvider, codex_sandbox::Sandbox,
    gemini::Gemini,
};
use crate::{
    Error, Observer,
    environment::INSIDE_AGENT,
    process::{Exit, Finished, Process},
};

/// A second agent. It must not change any file. Implement it to review with something other than Codex or Claude.
pub trait Agent: Send + Sync {
    /// Sends one prompt and waits for the answer, until the call's deadline at most.
    fn call(&self, call: &Call<'_>) -> Exchange;
}

/// One prompt for an agent.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Call<'a> {
    /// The text.
    pub prompt: &'a str,
    /// The worktree that it may read.
    pub folder: &'a Path,
    /// The thread to use.
    pub thread: Thread<'a>,
    /// The JSON Schema that the answer should follow.
    pub schema: Option<&'a str>,
    /// The agent that is meant.
    pub agent: ReviewerKind,
    /// Its model, or its own default.
    pub model: Option<&'a str>,
    /// Its effort, or its own default.
    pub effort: Option<&'a str>,
    /// Whether it may use the network.
    pub network: bool,
    /// Which account pays.
    pub billing: Billing,
    /// When to give up.
    pub deadline: Instant,
    /// Who hears of progress, and can cancel.
    pub observer: &'a dyn Observer,
    /// The provider that the contract chooses for Codex.
    pub(crate) provider: Option<&'a str>,
    /// Those of the Codex sessions that work in `folder`.
    pub(crate) host_providers: &'a [HostProvider],
    /// The change that it is asked about, which must not instruct it.
    pub(crate) change: Option<&'a Change>,
}

impl<'a> Call<'a> {
    /// A call in a new thread, with the contract's settings and no prompt yet.
    pub(crate) fn to(
        member: &'a Member,
        settings: &'a Reviewer,
        folder: &'a Path,
        observer: &'a dyn Observer,
    ) -> Self {
        let [model, effort] = settings.choices(member);
        Self {
            prompt: "",
            folder,
            thread: Thread::New,
            schema: None,
            agent: member.agent,
            model,
            effort,
            network: settings.network,
            billing: settings.billing,
            deadline: Instant::now() + settings.timeout.get(),
            observer,
            provider: settings.provider.as_deref(),
            host_providers: &[],
            change: None,
        }
    }

    /// Keeps the API `keys` from `command` if the stored login is to pay, and returns whether it did. The keys stay for
    /// a gateway, which would otherwise be sent the user's own login.
    fn apply_billing(&self, command: &mut Command, keys: &[&str], has_gateway: bool) -> bool {
        let uses_login = self.billing == Billing::Login && !has_gateway;
        if uses_login {
            for key in keys {
                command.env_remove(key);
            }
        }
        uses_login
    }
}

/// What `command` will have in the variable `name`, unless that is nothing.
pub(crate) fn variable<'a>(command: &'a Command, name: &str) -> Option<&'a OsStr> {
    let (_, value) = command.get_envs().find(|(key, _)| *key == name)?;
    value.filter(|value| !value.is_empty())
}

/// `prompt` so that no agent takes it for one of its own commands, which start with a slash.
pub(crate) fn as_text(prompt: &str) -> Cow<'_, str> {
    let start = prompt.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
    if start.starts_with('/') {
        format!("Message:\n{prompt}").into()
    } else {
        prompt.into()
    }
}

/// Works on all items at once, since each waits for an agent.
pub(crate) fn side_by_side<T: Sync, U: Send>(items: &[T], work: impl Fn(&T) -> U + Sync) -> Vec<U> {
    std::thread::scope(|scope| {
        let threads: Vec<_> = items
            .iter()
            .map(|item| scope.spawn(|| work(item)))
            .collect();
        threads.into_iter().map(result_of).collect()
    })
}

pub(crate) fn result_of<T>(thread: std::thread::ScopedJoinHandle<'_, T>) -> T {
    thread
        .join()
        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// Which thread a call goes to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Thread<'a> {
    /// A new one.
    New,
    /// This one.
    Resume(&'a str),
    /// A copy of this one.
    Fork(&'a str),
}

/// How a call went.
#[derive(Clone, Debug)]
pub struct Exchange {
    /// Who answered, in which thread, and at what cost.
    pub run: ReviewerRun,
    /// The last message.
    pub answer: Result<String, AgentError>,
}

impl Exchange {
    /// The answer, or an error with the cause and the remedy.
    pub(crate) fn text(&self) -> Result<String, Error> {
        let agent = &self.run.agent;
        match &self.answer {
            Ok(answer) if answer.trim().is_empty() => {
                Err(Error::Unavailable(format!("{agent} gave an empty answer")))
            }
            Ok(answer) => Ok(answer.clone()),
            Err(error) => {
                let is_refusal = error.is_about_thread() || *error == AgentError::Cancelled;
                let kind = if is_refusal {
                    Error::Refused
                } else {
                    Error::Unavailable
                };
                Err(kind(format!(
                    "{agent} {}. {}.",
                    error.to_string().trim_end_matches('.'),
                    error.remedy(agent)
                )))
            }
        }
    }
}

/// Why an agent gave no answer.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum AgentError {
    /// Its program, named here, is not installed.
    Missing(String),
    /// The deadline passed.
    TimedOut,
    /// The observer asked to stop.
    Cancelled,
    /// A usage or rate limit was hit.
    Quota(String),
    /// It is not logged in, or its key was refused.
    Login(String),
    /// Another process is using the thread.
    ThreadBusy,
    /// The thread was archived.
    ThreadArchived,
    /// The thread does not exist, or this version cannot resume it.
    ThreadGone,
    /// Its sandbox cannot start, so it could read nothing.
    Sandbox(String),
    /// It cannot be sent to the provider that the work must stay with.
    Provider(String),
    /// Anything else.
    Failed(String),
}

impl AgentError {
    pub(crate) fn from_message(message: &str) -> Self {
        let (lower, text) = (message.to_lowercase(), one_line(&mask(message), 400));
        let has = |phrases: &[&str]| phrases.iter().any(|phrase| lower.contains(phrase));
        if has(&["already has an active writer"]) {
            Self::ThreadBusy
        } else if has(&[" is archived"]) {
            Self::ThreadArchived
        } else if has(&[
            "no rollout found",
            "no conversation found",
            "error resuming session",
            "paginated_threads is not supported",
        ]) {
            Self::ThreadGone
        } else if has(&[
            "usage limit",
            "quota",
            "rate limit",
            "status: 429",
            "status 429",
            "status 402",
            "(429)",
            "resource_exhausted",
            "hit your",
        ]) {
            Self::Quota(text)
        } else if has(&[
            "status 401",
            "error: 401",
            "unauthorized",
            "not logged in",
            "failed to authenticate",
            "sign in again",
            "missing_credential",
            "api key not valid",
        ]) {
            Self::Login(text)
        } else {
            Self::Failed(text)
        }
    }

    /// Whether another thread might work.
    pub fn is_about_thread(&self) -> bool {
        matches!(
            self,
            Self::ThreadBusy | Self::ThreadArchived | Self::ThreadGone
        )
    }

    pub(crate) fn remedy(&self, agent: &str) -> String {
        match self {
            Self::Missing(_) => format!("Install it or set {}_BIN", agent.to_uppercase()),
            Self::TimedOut => "Raise `reviewer.timeout`".into(),
            Self::Quota(_) if agent == "deepseek" => "Check the account's balance, or change `scout.agent`".into(),
            Self::Quota(_) => "Wait for the limit to reset or change `reviewer.agent`".into(),
            Self::Login(_) if agent == "codex" => "Run `codex login`".into(),
            Self::Login(_) if agent == "deepseek" => "Check DEEPSEEK_API_KEY".into(),
            Self::Login(_) if agent == "gemini" => "Sign in by running `gemini`".into(),
            Self::Login(_) => "Run `claude auth login`".into(),
            Self::ThreadBusy => "Close that session elsewhere".into(),
            Self::ThreadArchived => "Run `codex unarchive` on it or choose another session".into(),
            Self::ThreadGone => "Choose another session".into(),
            Self::Sandbox(_) => {
                "Allow it user namespaces, as with an AppArmor profile for bwrap, or change `reviewer.agent`".into()
            }
            Self::Provider(_) => "Define it in a profile, or choose one with `reviewer.provider`".into(),
            Self::Cancelled | Self::Failed(_) => "Check it with `codex-peek doctor`".into(),
        }
    }

    pub(crate) fn into_failure(self, agent: &str) -> Failure {
        Failure::Unavailable {
            cause: format!("{agent} {self}"),
            remedy: self.remedy(agent),
        }
    }
}

/// Reads on from the agent's name.
impl fmt::Display for AgentError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Missing(program) => write!(formatter, "was not found (as `{program}`)"),
            Self::TimedOut => write!(formatter, "timed out"),
            Self::Cancelled => write!(formatter, "was cancelled"),
            Self::Quota(message) => write!(formatter, "hit a usage limit: {message}"),
            Self::Login(message) => write!(formatter, "is not logged in: {message}"),
            Self::ThreadBusy => write!(formatter, "has that session open elsewhere"),
            Self::ThreadArchived => write!(formatter, "has archived that session"),
            Self::ThreadGone => write!(formatter, "cannot find or resume that session"),
            Self::Sandbox(message) => write!(formatter, "cannot start its sandbox: {message}"),
            Self::Provider(message) => write!(
                formatter,
                "would send the work to another provider: {message}"
            ),
            Self::Failed(message) => write!(formatter, "failed: {message}"),
        }
    }
}

impl std::error::Error for AgentError {}

/// What an agent may do in its folder.
#[derive(Clone, Copy, PartialEq, Eq)]
#[cfg_attr(not(feature = "handoff"), expect(dead_code))]
pub(crate) enum Access {
    Read,
    /// Edit files, and run commands only inside a sandbox.
    Write,
    /// Also run commands that nothing confines.
    Shell,
}

/// What an agent's event stream has said so far.
#[derive(Default)]
pub(crate) struct Stream {
    pub run: ReviewerRun,
    pub answer: String,
    /// What each tool call that has not ended is about, by its id.
    pub open_calls: HashMap<String, String>,
    /// Set by the event that ends the turn. An exit code alone proves nothing.
    pub ending: Option<Result<(), String>>,
}

impl Stream {
    pub fn start(&mut self, thread: &str, call: &Call<'_>) {
        self.run.thread = Some(thread.to_owned());
        call.observer.thread_started(thread);
    }

    pub fn looked_at(&mut self, what: &str, call: &Call<'_>) {
        let what = one_line(&mask(what), 300);
        call.observer.activity(&what);
        self.run
            .looked_at
            .extend((self.run.looked_at.len() < 200).then_some(what));
    }

    pub fn succeeded(&mut self, tool_call: &str, call: &Call<'_>) {
        if let Some(what) = self.open_calls.remove(tool_call) {
            self.looked_at(&what, call);
        }
    }

    /// The answer, if both the events and the process say that the turn went well.
    pub fn conclude(
        &mut self,
        Finished { exit, tail: stderr }: Finished,
        thread: Thread<'_>,
    ) -> Result<String, AgentError> {
        match (exit, self.ending.take()) {
            (Exit::TimedOut, _) => Err(AgentError::TimedOut),
            (Exit::Cancelled, _) => Err(AgentError::Cancelled),
            (_, Some(Err(message))) => Err(AgentError::from_message(&message)),
            // Codex takes an id that it does not know as a name, and starts a new thread.
            _ if matches!((thread, &self.run.thread), (Thread::Resume(asked), Some(used)) if asked != used) => {
                Err(AgentError::ThreadGone)
            }
            (exit, Some(Ok(()))) if exit.is_success() => Ok(std::mem::take(&mut self.answer)),
            (Exit::Exited(status), _) if stderr.trim().is_empty() => Err(AgentError::Failed(
                format!("it ended without an answer ({status})"),
            )),
            _ => Err(AgentError::from_message(&tail(stderr.trim(), 400))),
        }
    }
}

/// Runs `command` with the prompt on stdin, passing each JSON event to `hear`.
fn converse(
    agent: &str,
    command: Result<Command, AgentError>,
    call: &Call<'_>,
    mut hear: impl FnMut(&mut Stream, serde_json::Value),
) -> Exchange {
    let (started, mut stream) = (Instant::now(), Stream::default());
    let finished = command.and_then(|mut command| {
        command.env(INSIDE_AGENT, "1");
        let mut on_line = |line: &str| {
            serde_json::from_str(line)
                .into_iter()
                .for_each(|event| hear(&mut stream, event))
        };
        let keep_going = || call.observer.keep_going();
        let process = Process::new(command, call.deadline)
            .input(&*as_text(call.prompt))
            .lines(&mut on_line)
            .while_true(&keep_going);
        process
            .run()
            .map_err(|error| AgentError::Failed(format!("it could not be started: {error}")))
    });
    let answer = finished.and_then(|finished| stream.conclude(finished, call.thread));
    Exchange {
        run: ReviewerRun {
            agent: agent.into(),
            milliseconds: started.elapsed().as_millis() as u64,
            ..stream.run
        },
        answer,
    }
}

pub(crate) fn tokens(counted: codex_peek_rollout::Tokens) -> Tokens {
    Tokens {
        input: counted.input,
        cache_read: counted.cache_read,
        cache_write: counted.cache_write,
        output: counted.output,
    }
}
