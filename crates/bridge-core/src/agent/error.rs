//! Why an agent gave no answer, and what the user can do about it.

use std::fmt;

use codex_peek_contract::{Failure, Hint, Hints, secrets::mask, text::one_line};
use codex_peek_hook_protocol::Version;

use super::{Ability, definition_of};
use crate::sys::ErrorKind;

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
    /// The account has no credit left.
    NoCredit(String),
    /// It is not logged in.
    Login(String),
    /// Its API key was refused.
    BadKey(String),
    /// The provider is overloaded or has a fault of its own, which usually passes.
    Overloaded(String),
    /// The prompt does not fit in the model's context.
    TooLong(String),
    /// The change under review edits this file of the reviewer's own program.
    Edited(String),
    /// Another process is using the thread.
    ThreadBusy,
    /// The thread was archived.
    ThreadArchived,
    /// The thread does not exist, or this version cannot resume it.
    ThreadGone,
    /// Its sandbox cannot start, so it could read nothing.
    Sandbox(String),
    /// An administrator's policy would let it write.
    NotReadOnly,
    /// It is older than this version, which is the first that we can run safely.
    TooOld(Version),
    /// It cannot be sent to the provider that the work must stay with.
    Provider(String),
    /// Anything else.
    Failed(String),
}

/// Some phrases in lower case, and the error that a message with one of them stands for.
type KnownFailure = (&'static [&'static str], fn(String) -> AgentError);

/// The first row that matches counts, so the more exact ones come first.
const KNOWN_FAILURES: &[KnownFailure] = &[
    (&["already has an active writer"], |_| {
        AgentError::ThreadBusy
    }),
    (&[" is archived"], |_| AgentError::ThreadArchived),
    (
        &[
            "no rollout found",
            "no conversation found",
            "error resuming session",
            "no session, task, or name matched",
            "paginated_threads is not supported",
        ],
        |_| AgentError::ThreadGone,
    ),
    (
        &[
            "credit balance",
            "insufficient balance",
            "insufficient credit",
            "insufficient_quota",
            "out of credits",
            "quota exceeded. check your plan and billing",
            "status 402",
            "error: 402",
        ],
        AgentError::NoCredit,
    ),
    (
        &[
            "usage limit",
            "quota",
            "rate limit",
            "status: 429",
            "status 429",
            "(429)",
            "resource_exhausted",
            "hit your",
        ],
        AgentError::Quota,
    ),
    (
        &[
            "invalid api key",
            "invalid x-api-key",
            "incorrect api key",
            "invalid_api_key",
            "api key not valid",
        ],
        AgentError::BadKey,
    ),
    (
        &[
            "status 401",
            "error: 401",
            "unauthorized",
            "not logged in",
            "no authentication information",
            "failed to authenticate",
            "sign in again",
            "missing_credential",
        ],
        AgentError::Login,
    ),
    (
        &[
            "prompt is too long",
            "context window",
            "context length",
            "context_length_exceeded",
            "maximum number of tokens",
            "status 413",
            "error: 413",
        ],
        AgentError::TooLong,
    ),
    (
        &[
            "overloaded",
            "high demand",
            "at capacity",
            "service unavailable",
            "status 50",
            "status: 50",
            "error: 50",
            "status 529",
            "error: 529",
        ],
        AgentError::Overloaded,
    ),
];

impl AgentError {
    /// Agents report their failures only as prose, so this is the one place that reads it.
    pub(crate) fn from_message(message: &str) -> Self {
        let lower = message.to_lowercase();
        let text = one_line(&mask(message), 400);
        for (phrases, error) in KNOWN_FAILURES {
            if phrases.iter().any(|phrase| lower.contains(phrase)) {
                return error(text);
            }
        }
        Self::Failed(text)
    }

    pub(crate) fn kind(&self) -> ErrorKind {
        match self {
            Self::Missing(_) => ErrorKind::NotInstalled,
            Self::TimedOut => ErrorKind::TimedOut,
            Self::Cancelled => ErrorKind::Cancelled,
            Self::Quota(_) | Self::NoCredit(_) => ErrorKind::Quota,
            Self::Login(_) | Self::BadKey(_) => ErrorKind::Login,
            Self::ThreadBusy => ErrorKind::Busy,
            Self::ThreadArchived | Self::ThreadGone => ErrorKind::Refused,
            Self::Overloaded(_)
            | Self::TooLong(_)
            | Self::Edited(_)
            | Self::Sandbox(_)
            | Self::NotReadOnly
            | Self::TooOld(_)
            | Self::Provider(_)
            | Self::Failed(_) => ErrorKind::Unavailable,
        }
    }

    /// Whether another thread might work.
    pub fn is_about_thread(&self) -> bool {
        matches!(
            self,
            Self::ThreadBusy | Self::ThreadArchived | Self::ThreadGone
        )
    }

    /// Whether another agent may review in its place. It may not if the work must stay with one provider.
    pub(crate) fn allows_fallback(&self) -> bool {
        !matches!(self, Self::TimedOut | Self::Cancelled | Self::Provider(_))
    }

    pub(crate) fn remedy(&self, agent: &str, hints: Hints) -> String {
        let definition = definition_of(agent);
        let is_api = definition.is_some_and(|known| matches!(known.ability, Ability::Api { .. }));
        match self {
            Self::Missing(_) if definition.is_none() => format!("Install it or mend `reviewers.{agent}.command`"),
            Self::Missing(_) => format!("Install it or set {}_BIN", agent.to_uppercase()),
            Self::TimedOut => "Raise `reviewer.timeout`".into(),
            Self::Quota(_) | Self::NoCredit(_) if is_api => "Check the account's balance, or change `scout.agent`".into(),
            Self::Quota(_) => "Wait for the limit to reset, or name another agent in `reviewer.fallback`".into(),
            Self::NoCredit(_) => {
                "Add credit to that account, or set `reviewer.billing` to `login` to use a subscription".into()
            }
            Self::BadKey(_) if !is_api => {
                "Replace the API key in the host's environment, or set `reviewer.billing` to `login`".into()
            }
            Self::Overloaded(_) => "Try again later, or name another agent in `reviewer.fallback`".into(),
            Self::TooLong(_) => {
                "Choose a `reviewer.model` with a larger context, or put bulky files in `gate.ignore`".into()
            }
            Self::Edited(_) => "Have another agent review that, by naming it in `reviewer.fallback`".into(),
            Self::Login(_) | Self::BadKey(_) => match definition {
                Some(definition) => definition.login_remedy.into(),
                None => format!("Log in to {agent}"),
            },
            Self::ThreadBusy => "Close that session elsewhere".into(),
            Self::ThreadArchived => "Run `codex unarchive` on it or choose another session".into(),
            Self::ThreadGone => "Choose another session".into(),
            Self::Sandbox(_) => {
                "Allow it user namespaces, as with an AppArmor profile for bwrap, or change `reviewer.agent`".into()
            }
            Self::NotReadOnly => "Ask your administrator to allow `:read-only`, or change `reviewer.agent`".into(),
            Self::TooOld(_) => "Upgrade it, or change `reviewer.agent`".into(),
            Self::Provider(_) => "Define it in a profile, or choose one with `reviewer.provider`".into(),
            Self::Cancelled | Self::Failed(_) => match hints.sentence(&Hint::Diagnose) {
                Some(sentence) => sentence.trim_end_matches('.').into(),
                None => "Check that it works".into(),
            },
        }
    }

    pub(crate) fn to_failure(&self, agent: &str, hints: Hints) -> Failure {
        Failure::Unavailable {
            cause: format!("{agent} {self}"),
            remedy: self.remedy(agent, hints),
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
            Self::NoCredit(message) => write!(formatter, "has no credit: {message}"),
            Self::BadKey(message) => write!(formatter, "had its API key refused: {message}"),
            Self::Overloaded(message) => {
                write!(formatter, "found its provider overloaded: {message}")
            }
            Self::TooLong(message) => write!(formatter, "found the prompt too long: {message}"),
            Self::Edited(path) => write!(
                formatter,
                "cannot review a change to {path}, which is part of itself"
            ),
            Self::ThreadBusy => write!(formatter, "has that session open elsewhere"),
            Self::ThreadArchived => write!(formatter, "has archived that session"),
            Self::ThreadGone => write!(formatter, "cannot find or resume that session"),
            Self::Sandbox(message) => write!(formatter, "cannot start its sandbox: {message}"),
            Self::NotReadOnly => write!(
                formatter,
                "cannot be kept read-only under this machine's policy"
            ),
            Self::TooOld(oldest) => write!(
                formatter,
                "is older than {oldest}, which it needs to be kept read-only"
            ),
            Self::Provider(message) => write!(
                formatter,
                "would send the work to another provider: {message}"
            ),
            Self::Failed(message) => write!(formatter, "failed: {message}"),
        }
    }
}

impl std::error::Error for AgentError {}
