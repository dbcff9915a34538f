//! A push waits for the review that is owed.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    time::Instant,
};

use codex_peek_contract::{
    Block, Contract, Ending, Event, Finding, Mode, OnUnavailable, RepoPath, Subject, Turn,
    Unverified, Wording,
    text::{joined, one_line},
};
use codex_peek_rollout::Step;
use gix::ObjectId;

use super::{
    REPLY_LIMIT,
    driver::{Decision, Driver, WhileOn, facts_of},
    events::EventHandler,
};
use crate::{
    attribution::{Checkout, snapshot_after_turns, task_of},
    git::{self, Trees},
    sys::{Error, OrLog, Result, real_path},
};

const NOT_RUN: &str = "The push was not run.";
const GIVE_UP: &str = "Do not try it again: end your turn, and tell the user.";

/// A command that sends commits to a remote, or opens a pull request for them.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Push {
    /// Where it runs.
    pub folder: PathBuf,
    /// What it sends. `refs/heads/` and `refs/tags/` stand for all that are below them.
    pub revisions: Vec<String>,
    /// Whether the same command commits before it pushes, so that what it will send is not known yet.
    pub commits_first: bool,
}

impl Push {
    /// A push of what is checked out in `folder`.
    pub fn new(folder: &Path) -> Self {
        Self {
            folder: folder.to_owned(),
            revisions: vec!["HEAD".into()],
            commits_first: false,
        }
    }

    /// The same, with [`Self::commits_first`] set.
    #[must_use]
    pub fn after_commit(self, commits_first: bool) -> Self {
        Self {
            commits_first,
            ..self
        }
    }
}

impl EventHandler<'_> {
    pub fn before_push(&mut self, push: &Push) -> Result<()> {
        let started = Instant::now();
        let gate = self.gate;
        let Some(checkout) =
            Checkout::configured_around(&gate.environment, &real_path(&push.folder))
        else {
            return Ok(());
        };
        let contract = checkout.contract()?;
        if contract.verify == Mode::Off || !contract.gate.before_push || !checkout.is_git() {
            return Ok(());
        }
        let Some(turn) = self.session.read()? else {
            return Ok(());
        };
        self.skip_review(&checkout, &contract, &turn)?;

        let observer = WhileOn(&checkout);
        let message = self.last_message();
        let facts = Turn {
            message: &message,
            ..facts_of(&turn)
        };
        let mut driver = Driver::new(gate, &checkout, contract.clone(), facts, started, &observer);
        driver.task = task_of(&turn, &checkout);
        driver.worker = Some(turn.clone());
        let decision = driver.run(Event::Push)?;
        gate.note_wait(&checkout, &turn, started, &decision);

        let Decision::End(ending) = decision else {
            if matches!(decision, Decision::Block(_)) {
                self.reply.for_implementer.push(NOT_RUN.into());
            }
            if matches!(decision, Decision::Block(Block::Findings { .. })) {
                self.drop_news(&checkout)?;
            }
            self.report(decision, driver, None, REPLY_LIMIT - 100);
            return Ok(());
        };
        let ending = without_other_work(ending);
        let reason = match &ending {
            Ending::Unverified(reason) | Ending::Incomplete { reason, .. } => Some(reason.clone()),
            _ => None,
        };
        self.keep_push_warning(&ending, driver.wording())?;
        self.report(Decision::End(ending), driver, None, REPLY_LIMIT);
        self.let_through_or_deny(&checkout, &contract, push, reason)
    }

    /// Decides on a push whose review has ended, without a pass if there is a `reason`.
    fn let_through_or_deny(
        &mut self,
        checkout: &Checkout,
        contract: &Contract,
        push: &Push,
        reason: Option<Unverified>,
    ) -> Result<()> {
        let owed = if push.commits_first {
            BTreeSet::new()
        } else {
            self.owed_in_revisions(checkout, contract, &push.revisions)?
        };
        let wording = Wording {
            contract,
            hints: self.gate.environment.hints(),
        };
        let denial = match reason {
            // What has no pass is only in the files, and stays here.
            _ if owed.is_empty() && !push.commits_first => return Ok(()),
            Some(reason) if !stops_a_push(&reason, contract) => {
                // Whatever has kept this review from passing, a fault that an earlier one found must not be pushed.
                let ledger = self.gate.store.load(checkout)?.ledger;
                let findings: Vec<_> = ledger.findings().filter(|finding| holds_work(finding, contract)).collect();
                if findings.is_empty() {
                    self.reply.warn("The push goes ahead.".into());
                    return Ok(());
                }
                let ids = joined(findings.iter().map(|finding| finding.id));
                format!("No review has closed {ids}. {GIVE_UP}")
            }
            Some(reason @ Unverified::CheckFails(_)) => format!(
                "{} No earlier turn saw that failure, so it may be this work's. {GIVE_UP} It will run if they ask for \
                 it again.",
                reason.explain(wording)
            ),
            Some(reason) => format!(
                "Its work is not verified. {} {GIVE_UP}",
                reason.explain(wording)
            ),
            None if owed.is_empty() => return Ok(()),
            None => self.gate.suggest_review(&format!(
                "It would send a version of {} that never passed. If the files have a better one, commit that and push \
                 again. Otherwise check that version out and have it reviewed.",
                names(&owed)
            )),
        };
        self.reply
            .for_implementer
            .push(format!("{NOT_RUN} {denial}"));
        self.reply
            .for_user
            .push("The push was denied: it would send work without a pass.".into());
        Ok(())
    }

    /// The stop that follows starts no review of the same work, so it has to repeat a warning.
    fn keep_push_warning(&self, ending: &Ending, wording: Wording<'_>) -> Result<()> {
        let warning = if ending.is_unverified() {
            ending.for_user(wording)
        } else {
            None
        };
        self.session.update(|slot| {
            if let Some(turn) = slot {
                turn.push_warning = warning;
            }
        })
    }

    /// What the implementer has last said, which may answer a finding. A tool call's hook does not have it.
    fn last_message(&self) -> String {
        let conversation = self
            .caller
            .log()
            .and_then(|log| log.last_turn().or_log("cannot read the transcript"));
        let steps = conversation
            .into_iter()
            .flat_map(|talk| talk.turns)
            .flat_map(|turn| turn.steps);
        let mut last = String::new();
        for step in steps {
            if let Step::Answer(text) = step {
                last = text;
            }
        }
        last
    }

    fn owed_in_revisions(
        &self,
        checkout: &Checkout,
        contract: &Contract,
        revisions: &[String],
    ) -> Result<BTreeSet<RepoPath>> {
        let trees = Trees::open(checkout.root())?;
        let mut commits = BTreeSet::new();
        for revision in revisions {
            if revision.ends_with('/') {
                let arguments = ["for-each-ref", "--format=%(refname)", revision];
                let listed =
                    git::ask(trees.repository.git_dir(), &arguments).map_err(|reason| {
                        Error::Git {
                            root: checkout.root().to_owned(),
                            reason,
                        }
                    })?;
                // A tag may name something other than a commit.
                commits.extend(listed.lines().flat_map(|name| trees.commit(name)));
                continue;
            }
            // One that only the shell can work out, such as `$branch`, is most likely the current branch.
            let commit = trees
                .commit(revision)
                .or_log("cannot resolve what is pushed");
            commits.extend(commit.or(trees.head()));
        }
        self.owed_in(checkout, contract, commits)
    }

    /// The paths at which any of the `commits` holds work without a pass.
    pub(super) fn owed_in(
        &self,
        checkout: &Checkout,
        contract: &Contract,
        commits: BTreeSet<ObjectId>,
    ) -> Result<BTreeSet<RepoPath>> {
        let trees = Trees::open(checkout.root())?;
        let (snapshot, _) = snapshot_after_turns(checkout)?;
        let attribution = self.gate.attribution(checkout, contract, &snapshot)?;
        self.gate.track(&attribution, |tracker| {
            let mut owed = BTreeSet::new();
            for &commit in &commits {
                owed.extend(tracker.owed_in(|path| {
                    trees
                        .content(Some(commit), path.as_bytes())
                        .or_log("cannot read a commit")?
                }));
            }
            Ok(owed)
        })
    }
}

/// `ending` without its complaint about other work. Such work stops a push only if the pushed commit holds it.
fn without_other_work(ending: Ending) -> Ending {
    match ending {
        Ending::Incomplete {
            reason: Unverified::OtherWork | Unverified::Committed(_),
            rest,
        } => *rest,
        other => other,
    }
}

/// Whether `finding`, which has not ended, is a serious one about the files.
fn holds_work(finding: &Finding, contract: &Contract) -> bool {
    finding.subject == Subject::Change && finding.is_serious(contract.gate.block_on)
}

/// Whether work that is unverified for `reason` must stay here. Where no one could review it, the contract says so.
fn stops_a_push(reason: &Unverified, contract: &Contract) -> bool {
    match reason {
        Unverified::Unavailable { .. }
        | Unverified::CoolingDown(_)
        | Unverified::Inconclusive(_)
        | Unverified::NothingChecked => contract.gate.on_unavailable == OnUnavailable::Block,
        // A suite that was red before the turn would otherwise keep everyone from pushing.
        Unverified::CheckFails(check) => check.is_new,
        _ => true,
    }
}

pub(super) fn names(paths: &BTreeSet<RepoPath>) -> String {
    one_line(&joined(paths), 300)
}
