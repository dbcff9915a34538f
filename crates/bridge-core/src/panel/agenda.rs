//! What a panel is asked, and which of its settings go together.

use codex_peek_contract::{Hint, Members};
use serde::{Deserialize, Serialize};

use super::{Criterion, debate};
use crate::sys::{Error, Result};

/// How a panel works.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema,
)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
pub enum Shape {
    /// Findings are matched, and the disputed ones put to a vote.
    #[default]
    Consensus,
    /// Options are scored against criteria, with one rebuttal between the top two.
    Debate,
    /// Each member takes a viewpoint, and all vote on the recommendations.
    Panel,
}

/// What [`Project::panel`](crate::Project::panel) is asked.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Agenda {
    /// The question. Without one, the panel looks at the current change.
    pub text: String,
    /// Whether it is shown the current change even with a question.
    pub change: bool,
    /// Makes that change all since the merge base with this revision, in place of all that is uncommitted.
    pub base: Option<String>,
    /// The members. By default the contract's reviewers if it has several, else every agent that is installed.
    pub with: Members,
    /// How it works.
    pub shape: Shape,
    /// A debate's options. Without any, the members first propose them.
    pub options: Vec<String>,
    /// A debate's criteria, in place of the usual four.
    pub criteria: Vec<Criterion>,
    /// One viewpoint for each member, in place of the usual ones.
    pub viewpoints: Vec<String>,
}

impl Agenda {
    /// Without a question, the panel reviews the change.
    pub(super) fn has_question(&self) -> bool {
        !self.text.trim().is_empty()
    }

    /// Whether the members are shown the current change.
    pub(super) fn is_about_change(&self) -> bool {
        let has_other_subject = self.has_question() || !self.options.is_empty();
        self.change || self.base.is_some() || !has_other_subject
    }

    /// Refuses settings that do not fit the shape or the number of members.
    pub(super) fn validate(&self, member_count: usize) -> Result<()> {
        let invalid = |reason: &str| Err(Error::Invalid(reason.into()));
        let has_debate_settings = !self.options.is_empty() || !self.criteria.is_empty();
        let has_viewpoints = !self.viewpoints.is_empty();

        if member_count < 2 {
            let error = Error::Invalid("a panel needs two members or more".into());
            return Err(error.with_hint(Hint::PanelMembers));
        }
        if has_debate_settings && self.shape != Shape::Debate {
            return invalid("options and criteria need the shape `debate`");
        }
        if has_viewpoints && self.shape != Shape::Panel {
            return invalid("viewpoints need the shape `panel`");
        }
        if has_viewpoints && self.viewpoints.len() != member_count {
            return invalid("give one viewpoint for each member");
        }
        if self.options.len() == 1 || self.options.len() > debate::LIMIT {
            return invalid("a debate takes from 2 to 8 options");
        }
        if self.criteria.len() > debate::LIMIT {
            return invalid("a debate takes at most 8 criteria");
        }

        let mut texts = self.options.iter().chain(&self.viewpoints);
        if texts.any(|text| text.trim().is_empty()) {
            return invalid("an option or a viewpoint is empty");
        }
        Ok(())
    }
}
