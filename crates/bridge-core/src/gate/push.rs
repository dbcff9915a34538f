//! A push waits for the review that is owed, and the user hears what a remote holds.

use std::{
    path::{Path, PathBuf},
    time::Instant,
};

use codex_peek_contract::{
    Contract, Ending, Event, Mode, OnUnavailable, RepoPath, Turn, Unverified, Wording,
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
    attribution::{Checkout, OpenTurn, snapshot_after_turns, task_of},
    git::{self, GitDirs, Trees},
    sys::{OrLog, Result, real_path},
};

const NOT_RUN: &str = "The push was not run.";

/// A command that sends commits to a remote, or opens a pull request for them.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Push {
    /// Where it runs.
    pub folder: PathBuf,
    /// What it sends.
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
        self.let_through_or_deny(&checkout, &contract, &turn, push, reason)
    }

    /// Decides on a push whose review has ended, without a pass if there is a `reason`.
    fn let_through_or_deny(
        &mut self,
        checkout: &Checkout,
        contract: &Contract,
        turn: &OpenTurn,
        push: &Push,
        reason: Option<Unverified>,
    ) -> Result<()> {
        let owed = if push.commits_first {
            Vec::new()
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
            Some(reason) if !stops_a_push(&reason, contract, turn) => {
                self.reply.warn("The push goes ahead.".into());
                return Ok(());
            }
            Some(reason) => format!(
                "Its work is not verified. {} Do not try it again: end your turn, and tell the user.",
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
    ) -> Result<Vec<RepoPath>> {
        let trees = Trees::open(checkout.root())?;
        let mut owed = Vec::new();
        for revision in revisions {
            // One that only the shell can work out, such as `$branch`, is most likely the current branch.
            if let Some(commit) = trees
                .commit(revision)
                .or_log("cannot resolve what is pushed")
                .or(trees.head())
            {
                owed.extend(self.owed_in(checkout, contract, &trees, commit)?);
            }
        }
        Ok(owed)
    }

    /// The paths at which `commit` holds work without a pass.
    fn owed_in(
        &self,
        checkout: &Checkout,
        contract: &Contract,
        trees: &Trees,
        commit: ObjectId,
    ) -> Result<Vec<RepoPath>> {
        let (snapshot, _) = snapshot_after_turns(checkout)?;
        let attribution = self.gate.attribution(checkout, contract, &snapshot)?;
        let content = |path: &RepoPath| {
            trees
                .content(Some(commit), path.as_bytes())
                .or_log("cannot read a commit")?
        };
        self.gate
            .track(&attribution, |tracker| Ok(tracker.owed_in(content)))
    }

    /// Tells the user what the remote branches hold that were pushed to during `turn`. That all is well there is worth
    /// saying only if the review `came_later` than the push.
    pub fn report_remotes(&mut self, checkout: &Checkout, turn: &OpenTurn, came_later: bool) {
        for (branch, commit) in pushed_since(checkout, turn) {
            let owed = || {
                self.owed_in(
                    checkout,
                    &checkout.contract()?,
                    &Trees::open(checkout.root())?,
                    commit,
                )
            };
            match owed() {
                Ok(owed) if owed.is_empty() && !came_later => {}
                Ok(owed) if owed.is_empty() => {
                    let notice = format!("What was pushed to the remote branch {branch} has no work without a pass.");
                    self.reply.for_user.push(notice);
                }
                Ok(owed) => self.reply.warn(format!(
                    "The remote branch {branch} is NOT verified: the version of {} that was pushed there has not passed.",
                    names(&owed)
                )),
                Err(error) => self.reply.warn(format!("What was pushed to {branch} could not be looked at: {error}")),
            }
        }
    }
}

/// What is elsewhere, or only in a commit, is weighed by what the push sends.
fn without_other_work(ending: Ending) -> Ending {
    match ending {
        Ending::Incomplete {
            reason: Unverified::OtherWork | Unverified::Committed(_),
            rest,
        } => *rest,
        other => other,
    }
}

/// Whether work that is unverified for `reason` must stay here. Where no one could review it, the contract says so.
fn stops_a_push(reason: &Unverified, contract: &Contract, turn: &OpenTurn) -> bool {
    match reason {
        Unverified::Unavailable { .. }
        | Unverified::CoolingDown(_)
        | Unverified::Inconclusive(_)
        | Unverified::NothingChecked => contract.gate.on_unavailable == OnUnavailable::Block,
        // A suite that was red before the turn would otherwise keep everyone from pushing.
        Unverified::CheckFails(check) => check.since >= turn.started,
        _ => true,
    }
}

fn names(paths: &[RepoPath]) -> String {
    one_line(&joined(paths), 300)
}

/// Each remote branch that a push has updated since `turn` began, with the commit that it was last given.
fn pushed_since(checkout: &Checkout, turn: &OpenTurn) -> Vec<(String, ObjectId)> {
    let Some(dirs) = GitDirs::at(checkout.root()) else {
        return Vec::new();
    };
    let may_have_logs = ["logs/refs/remotes", "reftable"]
        .iter()
        .any(|name| dirs.common.join(name).is_dir());
    if !turn.used_writing_tool || !may_have_logs {
        return Vec::new();
    }
    let arguments = [
        "log",
        "--walk-reflogs",
        "--remotes",
        "--max-count=50",
        "--no-show-signature",
        "--date=unix",
        "--format=%H %gd %gs",
    ];
    let log = git::ask(&dirs.git, &arguments)
        .or_log("cannot read the remote branches' logs")
        .unwrap_or_default();

    // The newest entry comes first, as in `3fce… origin/main@{1799408298} update by push`.
    let mut pushed = Vec::<(String, ObjectId)>::new();
    for line in log.lines() {
        if let Some(entry) = line.strip_suffix("} update by push")
            && let Some((commit, selector)) = entry.split_once(' ')
            && let Some((branch, time)) = selector.rsplit_once("@{")
            && time
                .parse()
                .is_ok_and(|time: i64| time >= turn.started.as_second())
            && pushed.iter().all(|(known, _)| known != branch)
            && !branch.ends_with("/HEAD")
            && let Ok(commit) = commit.parse()
        {
            pushed.push((branch.to_owned(), commit));
        }
    }
    pushed
}
