//! The result of a panel.

use std::fmt;

use codex_peek_contract::{Member, ReviewerRun};
use serde::{Deserialize, Serialize};

use super::{Criterion, Point, Ranked, Shape};

/// How far a panel came.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum PanelStatus {
    /// Every member answered, and they disagree on nothing that decides the matter.
    Complete,
    /// A member is missing, or did not see all of the change.
    Partial,
    /// The members disagree on something that decides the matter. A member may be missing as well.
    NeedsUser,
}

impl fmt::Display for PanelStatus {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(serde_json::json!(self).as_str().unwrap_or_default())
    }
}

/// One member's part.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Seat {
    /// The agent and its model.
    pub member: Member,
    /// The viewpoint that it was given.
    pub viewpoint: Option<String>,
    /// Its own answer, before it saw any other.
    pub summary: String,
    /// The round in which it dropped out, and why. It is not asked again after that.
    pub missing: Option<String>,
    /// Its model, thread and cost in each round.
    pub runs: Vec<ReviewerRun>,
}

/// What a panel concluded. It never counts as proof that a change was reviewed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PanelResult {
    /// Whether the result is complete, and whether the user has to decide.
    pub status: PanelStatus,
    /// How it worked.
    pub shape: Shape,
    /// Every member, the missing ones too.
    pub members: Vec<Seat>,
    /// The findings or recommendations, the worst and then the best supported first.
    pub points: Vec<Point>,
    /// A debate's criteria.
    pub criteria: Vec<Criterion>,
    /// A debate's options, the best first.
    pub ranking: Vec<Ranked>,
    /// What the members could not settle and put to the user.
    pub questions: Vec<String>,
    /// Why the user has to decide.
    pub disagreements: Vec<String>,
    /// Why the result is incomplete, apart from missing members.
    pub gaps: Vec<String>,
    /// Whether the panel reviewed a change, with no question, and found a fault that the gate would block on.
    pub blocks: bool,
    /// The contract's language, for labels.
    pub language: String,
}

impl Seat {
    /// Whether the member has given a usable answer every time that it was asked.
    pub(super) fn is_present(&self) -> bool {
        self.missing.is_none()
    }
}

impl PanelResult {
    pub(super) fn final_status(&self) -> PanelStatus {
        if !self.disagreements.is_empty() {
            PanelStatus::NeedsUser
        } else if self.members.iter().all(Seat::is_present) && self.gaps.is_empty() {
            PanelStatus::Complete
        } else {
            PanelStatus::Partial
        }
    }
}
