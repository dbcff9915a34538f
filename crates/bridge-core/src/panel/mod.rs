//! Several agents on one question. They answer apart, and code counts the votes.

mod debate;
mod likeness;
mod peer;
mod sitting;
mod votes;

use std::fmt;

use codex_peek_contract::{
    Change, Contract, Diff, Member, Members, ReviewerKind, ReviewerRun,
    text::{count, quoted, section},
};
use serde::{Deserialize, Serialize};

use self::sitting::Sitting;
use crate::{
    agent::{check_text, locate},
    attribution::{Attribution, Checkout, Files},
    gate::{ChangeView, Gate},
    git::Trees,
    handoff::routing::Routing,
    sys::{Error, Observer, Result},
};

pub use self::{
    debate::{Criterion, Ranked, Score},
    peer::{Dialogue, Speech, Talk},
    votes::{Point, Support, Vote},
};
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

/// How far a panel came.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum PanelStatus {
    /// Every member answered, and they disagree on nothing that decides the matter.
    Complete,
    /// A member is missing, or did not see all of the change.
    Partial,
    /// They disagree on something that does. A member may be missing as well.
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
    /// Who.
    pub member: Member,
    /// The viewpoint that it was given.
    pub viewpoint: Option<String>,
    /// Its own answer, before it saw any other.
    pub summary: String,
    /// Why it is missing from one round on.
    pub missing: Option<String>,
    /// Its model, thread and cost in each round.
    pub runs: Vec<ReviewerRun>,
}

/// What a panel came to. It is never a proof.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PanelResult {
    /// In one word.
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
    /// What else makes the result less than whole.
    pub gaps: Vec<String>,
    /// Whether the panel reviewed a change, with no question, and found a fault that the gate would block on.
    pub blocks: bool,
    /// The contract's language, for labels.
    pub language: String,
}

/// Puts the questions of one worktree to several agents.
pub(crate) struct Panels {
    pub gate: Gate,
    pub checkout: Checkout,
}

impl Panels {
    /// Puts a question or the current change to several read-only agents at once.
    pub fn panel(&self, agenda: &Agenda, observer: &dyn Observer) -> Result<PanelResult> {
        let (contract, members) = self.check_agenda(agenda)?;
        let snapshot = self.checkout.worktree().snapshot()?;
        let files = Files::new(&self.checkout, &snapshot);
        let (mut matter, mut change) = (
            section("The question", &quoted(&agenda.text, usize::MAX)),
            Change::default(),
        );
        let mut is_cut = false;
        if agenda.is_about_change() {
            let base = agenda
                .base
                .as_deref()
                .map(|revision| Trees::open(self.checkout.root())?.fork_point(revision, "HEAD"))
                .transpose()?;
            change = Attribution::new(&self.checkout, &contract, &snapshot)?.since_commit(base)?;
            if change.is_empty() {
                return Err(Error::Refused(
                    "nothing has changed; give the panel a question, or run `codex-peek panel --base REV`".into(),
                ));
            }
            let shown = ChangeView::new(&files, &change);
            let diff = Diff::new(&change, Diff::BUDGET, |path, edit| shown.view(path, edit));
            matter += &diff.sections(&format!("The change ({})", count(change.len(), "file")));
            is_cut = !diff.left_out.is_empty();
        }
        let mut sitting = Sitting::new(self, &contract, &members, matter, &change, observer);
        sitting.secrets = ChangeView::new(&files, &change).secrets();
        match agenda.shape {
            Shape::Debate => sitting.debate(agenda)?,
            _ => sitting.vote(agenda, |remark| files.check_citation(remark, &change))?,
        }
        let mut result = PanelResult {
            shape: agenda.shape,
            ..sitting.result
        };
        let has_read = |seat: &&Seat| seat.runs.iter().any(|run| !run.looked_at.is_empty());
        let unread = result
            .members
            .iter()
            .filter(|seat| is_cut && seat.missing.is_none() && !has_read(seat));
        result.gaps.extend(unread.map(|seat| {
            format!(
                "{} got only part of the diff, and read no more.",
                seat.member
            )
        }));
        result.status = match result.members.iter().any(|seat| seat.missing.is_some())
            || !result.gaps.is_empty()
        {
            _ if !result.disagreements.is_empty() => PanelStatus::NeedsUser,
            true => PanelStatus::Partial,
            false => PanelStatus::Complete,
        };
        Ok(result)
    }

    /// Refuses a panel that cannot sit, and otherwise returns its contract and members.
    pub(crate) fn check_agenda(&self, agenda: &Agenda) -> Result<(Contract, Members)> {
        let routing = self.check_caller(Some("panel"))?;
        if !agenda.text.trim().is_empty() {
            check_text(&agenda.text, "a question")?;
        }
        let (contract, environment) = (self.checkout.contract()?, self.gate.environment());
        let is_enabled = |agent: &ReviewerKind| routing.is_enabled(&agent.to_string());
        let members = match [&agenda.with, &contract.reviewer.agent] {
            [chosen, _] if !chosen.is_empty() => chosen.clone(),
            [_, reviewers] if reviewers.len() > 1 => reviewers.clone(),
            _ => {
                let enabled = ReviewerKind::ALL.into_iter().filter(is_enabled);
                let installed = enabled
                    .filter(|agent| locate(environment, agent, self.checkout.root()).is_ok());
                installed
                    .map(Member::from)
                    .collect::<Vec<_>>()
                    .try_into()
                    .map_err(Error::Invalid)?
            }
        };
        require_enabled(&routing, members.iter())?;
        let faults = [
            (
                members.len() < 2,
                "a panel needs two members or more, as in `--with codex,claude` or `--with claude:opus,claude:sonnet`",
            ),
            (
                agenda.shape != Shape::Debate && agenda.options.len() + agenda.criteria.len() > 0,
                "options and criteria need the shape `debate`",
            ),
            (
                agenda.shape != Shape::Panel && !agenda.viewpoints.is_empty(),
                "viewpoints need the shape `panel`",
            ),
            (
                ![0, members.len()].contains(&agenda.viewpoints.len()),
                "give one viewpoint for each member",
            ),
            (
                agenda.options.len() == 1 || agenda.options.len() > debate::LIMIT,
                "a debate takes from 2 to 8 options",
            ),
            (
                agenda.criteria.len() > debate::LIMIT,
                "a debate takes at most 8 criteria",
            ),
            (
                agenda
                    .options
                    .iter()
                    .chain(&agenda.viewpoints)
                    .any(|text| text.trim().is_empty()),
                "an option or a viewpoint is empty",
            ),
        ];
        match faults.into_iter().find(|(is_wrong, _)| *is_wrong) {
            Some((_, fault)) => Err(Error::Invalid(fault.into())),
            None => Ok((contract, members)),
        }
    }

    /// Refuses a caller or a folder that agents cannot be started from.
    fn check_caller(&self, mcp_tool: Option<&str>) -> Result<Routing> {
        self.gate.environment().require_outside_agent()?;
        self.gate.environment().require_writable(mcp_tool)?;
        self.checkout.refuse_home()?;
        Routing::load(self.gate.environment())
    }
}

fn require_enabled<'a>(
    routing: &Routing,
    mut members: impl Iterator<Item = &'a Member>,
) -> Result<()> {
    match members.find(|member| !routing.is_enabled(&member.agent.to_string())) {
        Some(member) => Err(Error::Refused(format!(
            "{} is turned off in delegate.toml",
            member.agent
        ))),
        None => Ok(()),
    }
}

impl Agenda {
    fn is_review(&self) -> bool {
        self.text.trim().is_empty()
    }

    fn is_about_change(&self) -> bool {
        self.change
            || self.base.is_some()
            || (self.text.trim().is_empty() && self.options.is_empty())
    }
}
