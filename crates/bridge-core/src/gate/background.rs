//! Reviews that run while the turns go on, and how their results reach the implementer and the user.

use std::{
    path::PathBuf,
    thread,
    time::{Duration, Instant},
};

use codex_peek_contract::{Block, CheckResult, Contract, Event, TaskEntry, Timeout, Turn, Wording};
use serde::{Deserialize, Serialize};

use super::{
    Gate, REPLY_LIMIT, ReviewFiles, ReviewResult,
    driver::{Decision, Driver, REQUESTED},
    events::EventHandler,
};
use crate::{
    attribution::{Checkout, OpenTurn, Session, snapshot_after_turns, task_of},
    sys::{Error, ErrorKind, Observer, OrLog, Result, files},
};

/// How long a stop waits for its job to begin, so that the job looks at the files as the turn has left them.
const START_TIME: Duration = Duration::from_secs(2);
/// The bytes of the task that a job is given. The debt has its own copy.
const TASK_LIMIT: usize = 30_000;

/// Starts a job that calls [`Gate::review_turn`], and returns a way to ask whether it has ended.
pub(crate) type StartJob =
    dyn Fn(&Checkout, TurnReview) -> Result<Box<dyn Fn() -> bool>> + Send + Sync;

/// The review of what a turn has left, as a job.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TurnReview {
    session: String,
    /// The implementer's last message.
    pub(crate) message: String,
    task: Vec<TaskEntry>,
}

/// How a review in the background has ended, until someone has been told.
#[derive(Default, Serialize, Deserialize)]
struct News {
    /// The session whose work it was.
    session: String,
    for_user: Vec<String>,
    is_unverified: bool,
    /// The checks that have failed in a new way.
    failed_checks: Vec<CheckResult>,
}

impl News {
    fn file(checkout: &Checkout) -> PathBuf {
        checkout.worktree().folder().join("news.json")
    }

    fn save(mut self, checkout: &Checkout) -> Result<()> {
        // A failure is news only once, so it must not be lost when a later review ends before anyone has heard of it.
        if self.is_unverified
            && self.failed_checks.is_empty()
            && let Ok(Some(untold)) = files::load::<Self>(&Self::file(checkout))
        {
            self.failed_checks = untold.failed_checks;
        }
        files::save(&Self::file(checkout), &self)
    }

    /// Takes the news for `session`. It is left for the session whose work it was, while that has a turn open.
    fn take(checkout: &Checkout, session: &str) -> Result<Option<Self>> {
        let file = Self::file(checkout);
        let news = files::load::<Self>(&file);
        match &news {
            Ok(None) => return news,
            Ok(Some(news)) if news.session != session => {
                let owner = Session::new(checkout.environment(), &news.session).read();
                if matches!(owner, Ok(Some(turn)) if !turn.dormant) {
                    return Ok(None);
                }
            }
            // A damaged one is removed too, so that it is reported once.
            _ => {}
        }
        files::remove(&file)?;
        news
    }
}

/// Ends a job's review when the job is cancelled or the gate is turned off.
struct WhileWanted<'a> {
    job: &'a dyn Observer,
    checkout: &'a Checkout,
}

impl Observer for WhileWanted<'_> {
    fn keep_going(&self) -> bool {
        self.job.keep_going() && self.checkout.is_gate_on()
    }
}

impl Gate {
    /// Starts the review of what `turn` has left, and waits only until that has begun or has to queue.
    pub(super) fn start_in_background(
        &self,
        checkout: &Checkout,
        turn: &OpenTurn,
        message: &str,
    ) -> Result<()> {
        let Some(start_job) = &self.start_job else {
            return Ok(());
        };
        let mut order = TurnReview {
            session: turn.session.clone(),
            message: message.to_owned(),
            task: task_of(turn, checkout),
        };
        TaskEntry::fit(&mut order.task, TASK_LIMIT);
        let has_ended = start_job(checkout, order)?;

        let deadline = Instant::now() + START_TIME;
        while ReviewFiles::of(checkout).phase().is_none()
            && !has_ended()
            && Instant::now() < deadline
        {
            thread::sleep(Duration::from_millis(2));
        }
        Ok(())
    }

    /// Reviews the work that no turn is still busy with, and leaves the result for the next prompt or stop.
    pub(crate) fn review_turn(
        &self,
        checkout: &Checkout,
        order: &TurnReview,
        job: &dyn Observer,
    ) -> Result<ReviewResult> {
        let result = self.review_finished_work(checkout, order, &WhileWanted { job, checkout });
        if let Err(error) = &result {
            let cause = error.describe(self.environment.hints());
            let news = News {
                session: order.session.clone(),
                for_user: vec![format!(
                    "the background review did not end, so its work is NOT verified: {cause}"
                )],
                is_unverified: true,
                ..News::default()
            };
            news.save(checkout).or_log("cannot leave the news");
        }
        result
    }

    fn review_finished_work(
        &self,
        checkout: &Checkout,
        order: &TurnReview,
        observer: &dyn Observer,
    ) -> Result<ReviewResult> {
        // The time of the reviews before this one is not taken from its own.
        let mut notices = Vec::new();
        let Some(lock) = self.lock_review(
            checkout,
            Instant::now() + Timeout::MAX,
            observer,
            &mut notices,
        )?
        else {
            return Err(Error::known(
                ErrorKind::Busy,
                "another review of this worktree is still running",
            ));
        };
        let facts = Turn {
            id: REQUESTED,
            in_background: true,
            message: &order.message,
            ..Turn::default()
        };
        let mut driver = Driver::new(
            self,
            checkout,
            checkout.contract()?,
            facts,
            Instant::now(),
            observer,
        );
        driver.task.clone_from(&order.task);
        driver.notices = notices;

        let (snapshot, _) = snapshot_after_turns(checkout)?;
        let change = driver.record_work(&snapshot, |ledger| ledger.finished_debt())?;
        let before = self.last_review_number(checkout)?;
        let decision = driver.run_locked(&lock, Event::Requested(change.clone()))?;

        let mut news = News {
            session: order.session.clone(),
            is_unverified: true,
            ..News::default()
        };
        match &decision {
            Decision::End(ending) => {
                news.is_unverified = ending.is_unverified() && !ending.has_passed();
                news.for_user.extend(ending.as_news(driver.wording()));
            }
            Decision::Block(Block::Checks(failed)) => news.failed_checks.clone_from(failed),
            // Its findings are in the ledger, where a waiver may yet close them.
            Decision::Block(_) | Decision::Cancelled => {}
        }
        news.for_user.extend(driver.notices.iter().cloned());
        // The lock is still held, so whoever sees that the review has ended also finds its news.
        news.save(checkout)?;

        let result = ReviewResult::new(&driver.contract, change);
        self.result_of(driver, decision, before, result)
    }
}

impl EventHandler<'_> {
    pub fn deliver_news_with_prompt(&mut self, checkout: &Checkout) -> Result<()> {
        if News::file(checkout).exists()
            && let Some(turn) = self.session.read()?
        {
            self.deliver_news(checkout, &checkout.contract()?, &turn)?;
        }
        Ok(())
    }

    /// Drops the news of a review whose findings the implementer has just been given another way.
    pub fn drop_news(&self, checkout: &Checkout) -> Result<()> {
        News::take(checkout, self.caller.session).map(drop)
    }

    /// Passes on how a review in the background has ended. Returns whether that gives the implementer something to
    /// mend, which `turn` then has to answer for.
    pub fn deliver_news(
        &mut self,
        checkout: &Checkout,
        contract: &Contract,
        turn: &OpenTurn,
    ) -> Result<bool> {
        let Some(news) = News::take(checkout, self.caller.session)? else {
            return Ok(false);
        };
        let block = self.gate.update(checkout, |state| {
            let ledger = &mut state.ledger;
            let mut findings: Vec<_> = ledger.findings().cloned().collect();
            findings.retain(|finding| {
                finding.blocks(contract.gate.block_on) && finding.reply.is_none()
            });
            findings.sort_by_key(|finding| (finding.remark.severity, finding.id));

            // A push or a requested review may have passed the work since.
            if !news.is_unverified || ledger.debt().is_empty() {
                return Ok(None);
            }
            let block = if !news.failed_checks.is_empty() {
                Block::Checks(news.failed_checks.clone())
            } else if !findings.is_empty() {
                Block::Findings { findings, round: 0 }
            } else {
                self.reply.is_unverified = true;
                return Ok(None);
            };
            ledger.take_over(&turn.id);
            Ok(Some(block))
        })?;

        if let Some(block) = &block {
            let wording = Wording {
                contract,
                hints: self.gate.environment.hints(),
            };
            // With a prompt, the project's rules need room too.
            let taken: usize = self.reply.for_implementer.iter().map(String::len).sum();
            let limit = REPLY_LIMIT.saturating_sub(taken + 200).max(REPLY_LIMIT / 3);
            let text = block.for_implementer(wording, limit);
            let opening = "codex-peek has looked at the earlier work in the background.";
            self.reply
                .for_implementer
                .insert(0, format!("{opening} {text}"));

            let what = block.for_user(wording);
            let what = what.strip_prefix("held: ").unwrap_or(&what);
            self.reply
                .warn(format!("NOT verified in the background: {what}"));
        }
        self.reply.for_user.extend(news.for_user);
        Ok(block.is_some())
    }
}
