//! Why an agent gave no answer, and what the user can do about it.

use std::fmt;

use codex_peek_contract::{Failure, Hint, Hints, secrets::mask, text::one_line};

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
    /// Agents report their failures only as prose, so this is the one place that reads it.
    pub(crate) fn from_message(message: &str) -> Self {
        let lower = message.to_lowercase();
        let text = one_line(&mask(message), 400);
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

    pub(crate) fn kind(&self) -> ErrorKind {
        match self {
            Self::Missing(_) => ErrorKind::NotInstalled,
            Self::TimedOut => ErrorKind::TimedOut,
            Self::Cancelled => ErrorKind::Cancelled,
            Self::Quota(_) => ErrorKind::Quota,
            Self::Login(_) => ErrorKind::Login,
            Self::ThreadBusy => ErrorKind::Busy,
            Self::ThreadArchived | Self::ThreadGone => ErrorKind::Refused,
            Self::Sandbox(_) | Self::Provider(_) | Self::Failed(_) => ErrorKind::Unavailable,
        }
    }

    /// Whether another thread might work.
    pub fn is_about_thread(&self) -> bool {
        matches!(
            self,
            Self::ThreadBusy | Self::ThreadArchived | Self::ThreadGone
        )
    }

    pub(crate) fn remedy(&self, agent: &str, hints: Hints) -> String {
        let definition = definition_of(agent);
        let is_api = definition.is_some_and(|known| matches!(known.ability, Ability::Api { .. }));
        match self {
            Self::Missing(_) => format!("Install it or set {}_BIN", agent.to_uppercase()),
            Self::TimedOut => "Raise `reviewer.timeout`".into(),
            Self::Quota(_) if is_api => "Check the account's balance, or change `scout.agent`".into(),
            Self::Quota(_) => "Wait for the limit to reset or change `reviewer.agent`".into(),
            Self::Login(_) => match definition {
                Some(definition) => definition.login_remedy.into(),
                None => format!("Log in to {agent}"),
            },
            Self::ThreadBusy => "Close that session elsewhere".into(),
            Self::ThreadArchived => "Run `codex unarchive` on it or choose another session".into(),
            Self::ThreadGone => "Choose another session".into(),
            Self::Sandbox(_) => {
                "Allow it user namespaces, as with an AppArmor profile for bwrap, or change `reviewer.agent`".into()
            }
            Self::Provider(_) => "Define it in a profile, or choose one with `reviewer.provider`".into(),
            Self::Cancelled | Self::Failed(_) => match hints.sentence(&Hint::Diagnose) {
                Some(sentence) => sentence.trim_end_matches('.').into(),
                None => "Check that it works".into(),
            },
        }
    }

    pub(crate) fn into_failure(self, agent: &str, hints: Hints) -> Failure {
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
