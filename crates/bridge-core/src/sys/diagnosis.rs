//! The result of checking that something can work.

use serde::Serialize;

/// How one thing stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Health {
    /// As it should.
    Ok,
    /// Worth knowing. The gate still works.
    Warning,
    /// The gate cannot work like this.
    Problem,
}

/// One thing that was looked at.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Diagnosis {
    /// How it stands.
    pub health: Health,
    /// What it is about.
    pub topic: String,
    /// What was found.
    pub message: String,
    /// What to do, unless all is well.
    pub remedy: Option<String>,
}

impl Diagnosis {
    pub(crate) fn ok(topic: impl ToString, message: impl ToString) -> Self {
        Self {
            health: Health::Ok,
            topic: topic.to_string(),
            message: message.to_string(),
            remedy: None,
        }
    }

    pub(crate) fn warning(topic: impl ToString, message: impl ToString, remedy: &str) -> Self {
        Self {
            health: Health::Warning,
            remedy: Some(remedy.to_owned()),
            ..Self::ok(topic, message)
        }
    }

    pub(crate) fn problem(topic: impl ToString, message: impl ToString, remedy: &str) -> Self {
        Self {
            health: Health::Problem,
            remedy: Some(remedy.to_owned()),
            ..Self::ok(topic, message)
        }
    }
}
