//! The summary of a worktree that a status line shows.

use codex_peek_contract::{Level, Mode, Outcome};
use serde::Serialize;

use super::Gauge;
use crate::{
    app::Project,
    gate::ReviewFiles,
    sys::{Phase, Result},
};

/// What a status line shows. It comes from stored state alone: no file of the worktree is looked at.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct BriefStatus {
    /// What the gate reviews.
    pub mode: Mode,
    /// What the running review is doing.
    pub phase: Option<Phase>,
    /// Whether an open turn has used a tool that can write.
    pub working: bool,
    /// How many files were owed when the gate last looked.
    pub debt: usize,
    /// How many findings have not ended.
    pub findings: usize,
    /// How many red alerts there are.
    pub red: usize,
    /// How many yellow ones.
    pub yellow: usize,
    /// How the newest review ended.
    pub last_outcome: Option<Outcome>,
    /// What the reviewer has left, if it has a session here.
    pub reviewer: Option<Gauge>,
}

/// The most pressing thing to say about the gate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Headline<'a> {
    /// It is off.
    Off,
    /// A review is running.
    Reviewing(&'a Phase),
    /// This many files have no pass.
    FilesUnverified(usize),
    /// A red alert stands.
    Unverified,
    /// A turn that can write is still open.
    ReviewPending,
    /// The newest review passed.
    Passed,
    /// It is on, and there is nothing else to say.
    On,
}

impl BriefStatus {
    /// The most pressing thing to say.
    pub fn headline(&self) -> Headline<'_> {
        if let Some(phase) = &self.phase {
            Headline::Reviewing(phase)
        } else if self.mode == Mode::Off {
            Headline::Off
        } else if self.debt > 0 {
            Headline::FilesUnverified(self.debt)
        } else if self.red > 0 {
            Headline::Unverified
        } else if self.working {
            Headline::ReviewPending
        } else if self.last_outcome.is_some_and(Outcome::is_pass) {
            Headline::Passed
        } else {
            Headline::On
        }
    }
}

impl Project {
    /// The worktree in brief.
    pub fn brief_status(&self) -> Result<BriefStatus> {
        let mode = self.contract()?.verify;
        let (state, last_outcome, last_thread) = self.bridge.read(|database| {
            let checkout = &self.checkout;
            Ok((
                database.state(checkout)?,
                database.last_outcome(checkout)?,
                database.last_thread(checkout)?,
            ))
        })?;
        let reviewer_thread = match self.link()? {
            Some(link) => Some((link.agent.to_string(), link.thread)),
            None => last_thread,
        };

        let phase = self.phase();
        let turns = self.checkout.turns()?;
        let working = turns
            .iter()
            .any(|turn| turn.used_writing_tool && !turn.dormant);

        let alerts = state.ledger.alerts();
        let count_alerts = |level| alerts.iter().filter(|alert| alert.level == level).count();
        let mut red = count_alerts(Level::Red);
        // A review whose process died could not store an alert about that.
        if ReviewFiles::of(&self.checkout).dead_review().is_some() {
            red += 1;
        }

        Ok(BriefStatus {
            mode,
            phase,
            working,
            debt: state.ledger.without_pass().count_files(),
            findings: state.ledger.findings().count(),
            red,
            yellow: count_alerts(Level::Yellow),
            last_outcome,
            reviewer: reviewer_thread.map(|(agent, thread)| self.reviewer_gauge(&agent, thread)),
        })
    }
}
