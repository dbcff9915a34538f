//! Puts one question to several agents. Each answers independently, and this code counts the votes.

mod agenda;
mod debate;
mod matching;
mod meeting;
mod peer;
mod result;
mod votes;

use codex_peek_contract::{
    Change, Contract, Diff, Guideline, Hint, Member, Members,
    text::{count, quoted, section},
};

use self::meeting::Meeting;
use crate::{
    agent::{DEFINITIONS, check_text, locate, require_reviewer},
    attribution::{Attribution, Checkout, Files},
    gate::{ChangeView, Gate, Provenance, guidelines},
    git::Trees,
    handoff::routing::Routing,
    snapshot::Snapshot,
    sys::{Error, Observer, Result},
};

pub use self::{
    agenda::{Agenda, Shape},
    debate::{Criterion, Ranked, Score},
    peer::{Dialogue, Speech, Talk},
    result::{PanelResult, PanelStatus, Seat},
    votes::{Point, Support, Vote},
};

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

        let mut material = section("The question", &quoted(&agenda.text, usize::MAX));
        let mut change = Change::default();
        let mut is_diff_partial = false;
        if agenda.is_about_change() {
            change = self.current_change(agenda, &contract, &snapshot)?;
            let shown = ChangeView::new(&files, &change);
            let diff = Diff::new(&change, Diff::BUDGET, shown.viewer(&change));
            let rules = guidelines(&files, &contract, &change, &Provenance::default());
            material += &section(Guideline::HEADING, &Guideline::describe(&rules));
            material += &diff.sections(&format!("The change ({})", count(change.len(), "file")));
            is_diff_partial = !diff.left_out.is_empty();
        }

        let mut meeting = Meeting::new(self, &contract, &members, material, &change, observer);
        meeting.secrets = ChangeView::new(&files, &change).secrets();
        match agenda.shape {
            Shape::Debate => meeting.debate(agenda)?,
            Shape::Consensus | Shape::Panel => {
                meeting.vote(agenda, |remark| files.check_citation(remark, &change))?;
            }
        }

        let mut result = meeting.result;
        result.shape = agenda.shape;
        if is_diff_partial {
            result
                .gaps
                .push("The members got only part of the diff.".into());
        }
        result.status = result.final_status();
        Ok(result)
    }

    /// Returns the change that the panel is to look at, and refuses an empty one.
    fn current_change(
        &self,
        agenda: &Agenda,
        contract: &Contract,
        snapshot: &Snapshot,
    ) -> Result<Change> {
        let base = match &agenda.base {
            Some(revision) => {
                let trees = Trees::open(self.checkout.root())?;
                let base = trees.fork_point(revision, "HEAD")?;
                trees.fetch_contents(base, None);
                Some(base)
            }
            None => None,
        };
        let change = Attribution::new(&self.checkout, contract, snapshot)?.since_commit(base)?;
        if change.is_empty() {
            return Err(Error::Refused(
                "nothing has changed, and the panel has no question".into(),
            )
            .with_hint(Hint::PanelBase));
        }
        Ok(change)
    }

    /// Checks that the panel can be held, and returns its contract and members.
    pub(crate) fn check_agenda(&self, agenda: &Agenda) -> Result<(Contract, Members)> {
        let routing = self.check_caller(Some("panel"))?;
        if agenda.has_question() {
            check_text(&agenda.text, "a question")?;
        }

        let contract = self.checkout.contract()?;
        let members = self.choose_members(agenda, &contract, &routing)?;
        for member in members.iter() {
            if !contract.reviewers.contains_key(&member.agent) {
                require_reviewer(&member.agent)?;
            }
        }
        require_enabled(&routing, members.iter())?;
        agenda.validate(members.len())?;
        Ok((contract, members))
    }

    /// Prefers the agenda's members, then the contract's reviewers, then every installed agent that is enabled.
    fn choose_members(
        &self,
        agenda: &Agenda,
        contract: &Contract,
        routing: &Routing,
    ) -> Result<Members> {
        if !agenda.with.is_empty() {
            return Ok(agenda.with.clone());
        }
        if contract.reviewer.agent.len() > 1 {
            return Ok(contract.reviewer.agent.clone());
        }

        let mut installed = Vec::new();
        for definition in DEFINITIONS {
            let name = definition.name;
            if definition.is_on_default_panel
                && routing.is_enabled(name)
                && locate(self.gate.environment(), name, self.checkout.root()).is_ok()
            {
                installed.push(Member::from(definition.id()));
            }
        }
        installed.try_into().map_err(Error::Invalid)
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
