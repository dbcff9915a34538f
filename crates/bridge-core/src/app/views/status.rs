//! Where a worktree stands: its unreviewed work, findings, alerts and open turns.

use std::{fmt, path::PathBuf};

use codex_peek_contract::{
    Alert, Finding, Members, Mode, Outcome, RepoPath, Shelved, Standing, Subject, text::one_line,
};
use codex_peek_hook_protocol::Host;
use jiff::Timestamp;
use serde::Serialize;

use crate::{
    app::Project,
    gate::{Link, ReviewFiles, TeamContract},
    hosts::hook_problems,
    sys::Diagnosis,
    sys::{Phase, Result},
};

/// A worktree in one word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum State {
    /// The gate is off.
    Off,
    /// Nothing is owed.
    Clean,
    /// A review is running.
    Reviewing,
    /// Nothing is owed, and what last passed is still in place.
    Verified,
    /// Some work has no pass.
    Unverified,
}

impl State {
    /// Whether the gate is on and nothing is owed.
    pub fn is_settled(self) -> bool {
        matches!(self, Self::Clean | Self::Verified)
    }

    pub(crate) fn of(mode: Mode, phase: Option<&Phase>, standing: Standing) -> Self {
        if phase.is_some() {
            return Self::Reviewing;
        }
        if mode == Mode::Off {
            return Self::Off;
        }
        match standing {
            Standing::Clean => Self::Clean,
            Standing::Verified => Self::Verified,
            Standing::Unverified => Self::Unverified,
        }
    }
}

impl fmt::Display for State {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&format!("{self:?}").to_lowercase())
    }
}

/// Where a worktree stands.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Status {
    /// In one word.
    pub state: State,
    /// The worktree's top.
    pub root: PathBuf,
    /// What the gate reviews.
    pub mode: Mode,
    /// Who reviews.
    pub reviewer: Members,
    /// The language of labels.
    pub language: String,
    /// The contract that the repository carries for its team.
    pub team_contract: Option<TeamContract>,
    /// What keeps a host from running the hooks here, each with its remedy. The state knows nothing of that host's turns.
    pub hook_problems: Vec<String>,
    /// The linked session.
    pub link: Option<Link>,
    /// What the running review is doing.
    pub phase: Option<Phase>,
    /// How many sessions have a turn open here.
    pub open_turns: usize,
    /// The changed paths that no pass covers, those of open turns and of a failed `review` included.
    pub debt: Vec<RepoPath>,
    /// The project's work without a pass that is in no worktree now, as after a stash.
    pub shelved: Vec<Shelved>,
    /// A fingerprint of that debt and the findings, to pass to [`Project::waive_as_seen`].
    pub stamp: String,
    /// The findings that have not ended.
    pub findings: Vec<Finding>,
    /// The alerts, red before yellow.
    pub alerts: Vec<Alert>,
    /// The newest review.
    pub last_review: Option<LastReview>,
}

/// The newest review in brief.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct LastReview {
    /// When it ended.
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    pub time: Timestamp,
    /// What it looked at.
    pub subject: Subject,
    /// Its round.
    pub round: u32,
    /// How it ended.
    pub outcome: Outcome,
    /// The reviewer's summary.
    pub summary: String,
}

/// An implementer's open turn.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct TurnInfo {
    /// Its host, or `None` for a harness that embeds the gate.
    pub host: Option<Host>,
    /// Its session.
    pub session: String,
    /// The start of its last prompt.
    pub prompt: Option<String>,
    /// When it last got a prompt or began to edit.
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    pub active: Timestamp,
}

impl Project {
    fn hook_problems(&self, mode: Mode) -> Vec<String> {
        if mode == Mode::Off {
            return Vec::new();
        }
        let describe = |found: Diagnosis| {
            format!(
                "{}: {}. {}",
                found.topic,
                found.message,
                found.remedy.unwrap_or_default()
            )
        };
        hook_problems(&self.checkout)
            .into_iter()
            .map(describe)
            .collect()
    }

    /// The turns that are open in this worktree.
    pub fn open_turns(&self) -> Result<Vec<TurnInfo>> {
        let mut open = Vec::new();
        for turn in self.checkout.turns()? {
            if turn.dormant {
                continue;
            }
            let prompt = turn.prompts.last().map(|prompt| one_line(prompt, 300));
            open.push(TurnInfo {
                host: turn.host,
                session: turn.session,
                prompt,
                active: turn.active,
            });
        }
        Ok(open)
    }

    /// Where the worktree stands, as its files are now.
    pub fn status(&self) -> Result<Status> {
        let contract = self.contract()?;
        let (mut state, mut backlog, last_review) = self.bridge.read(|database| {
            Ok((
                database.state(&self.checkout)?,
                database.backlog(self.checkout.project_key())?,
                database.last_review(&self.checkout)?,
            ))
        })?;
        let open_turns = self.open_turns()?.len();

        // A snapshot reads the whole worktree, so it is taken only if there is something to compare it with.
        let needs_snapshot = open_turns > 0
            || last_review.is_some()
            || !backlog.is_empty()
            || state.ledger.contents().next().is_some();
        let snapshot = if needs_snapshot {
            Some(self.checkout.snapshot_for_reading()?)
        } else {
            None
        };
        if let Some(snapshot) = &snapshot {
            let attribution =
                self.bridge
                    .gate()
                    .attribution(&self.checkout, &contract, snapshot)?;
            attribution.track(&mut state, &mut backlog, |_| Ok(()))?;
        }
        if let Some(alert) = ReviewFiles::of(&self.checkout).dead_review() {
            state.ledger.raise(alert);
        }

        let standing = state.ledger.standing(|path| snapshot.as_ref()?.get(path));
        let phase = self.phase();
        Ok(Status {
            state: State::of(contract.verify, phase.as_ref(), standing),
            root: self.root().to_owned(),
            mode: contract.verify,
            reviewer: contract.reviewer.agent,
            language: contract.language,
            team_contract: self.team_contract(),
            hook_problems: self.hook_problems(contract.verify),
            link: self.link()?,
            phase,
            open_turns,
            debt: state.ledger.without_pass().paths().cloned().collect(),
            shelved: backlog.shelved(),
            stamp: state.ledger.stamp(),
            findings: state.ledger.findings().cloned().collect(),
            alerts: state.ledger.alerts().to_vec(),
            last_review: last_review.map(|(_, review)| LastReview {
                time: review.time,
                subject: review.subject,
                round: review.round,
                outcome: review.outcome,
                summary: review.summary,
            }),
        })
    }
}
