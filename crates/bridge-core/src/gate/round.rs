//! One round with the reviewers: their requests, the calls, and the check of their citations.

use std::time::Instant;

use codex_peek_contract::{
    Assignment, Background, Change, Contract, Failure, Finding, Member, Report, Request,
    ReviewAnswer, Subject, Verdict, secrets::KnownSecrets,
};

use super::{ChangeView, Gate, Link, driver::Driver, showing::UNREAD};
use crate::{
    agent::{AgentError, Call, Exchange, Thread},
    attribution::{Checkout, Files},
    snapshot::Snapshot,
    sys::{Observer, Result, side_by_side},
};

/// How many files that are too large to read are named to the user.
const NAMED_UNREAD_FILES: usize = 3;

/// What is kept of a round until its outcome is on record.
#[derive(Default)]
pub(super) struct Round {
    /// What each reviewer was sent.
    pub requests: Vec<(Member, Request)>,
    /// The findings that were open before it.
    pub earlier: Vec<Finding>,
}

/// One reviewer's part of a round.
struct Answered {
    report: Report,
    request: Request,
    notices: Vec<String>,
}

impl Driver<'_> {
    /// Asks all reviewers at once, and returns the report of each.
    pub(super) fn ask_reviewers(
        &mut self,
        assignments: &[Assignment],
        snapshot: &Snapshot,
    ) -> Result<(Vec<Report>, Round)> {
        if Instant::now() >= self.deadline {
            return Ok((
                assignments.iter().map(left_no_time).collect(),
                Round::default(),
            ));
        }
        let link = Link::for_review(self.checkout, &mut self.notices)?;
        // A session takes one call at a time, so it goes to the first member of its kind.
        let linked = link.as_ref().and_then(|link| {
            assignments
                .iter()
                .find(|each| each.member.agent == link.agent)
        });
        let related = self.related_files(&assignments[0].change, snapshot);

        let mut prompts = self.prompts.clone();
        if assignments[0].subject == Subject::Change {
            prompts.splice(..0, self.earlier_tasks.clone());
        }
        let reviewers = Reviewers {
            gate: self.gate,
            checkout: self.checkout,
            contract: &self.contract,
            snapshot,
            background: Background {
                prompts: &prompts,
                message: self.facts.message,
                notes: self.notes,
                related: &related,
            },
            deadline: self.deadline,
            observer: self.observer,
        };
        let answers = side_by_side(assignments, |assignment| {
            let is_linked = linked.is_some_and(|first| first.member == assignment.member);
            reviewers.ask(assignment, if is_linked { link.as_ref() } else { None })
        });

        let mut reports = Vec::new();
        let mut round = Round {
            requests: Vec::new(),
            earlier: assignments[0].earlier.clone(),
        };
        for (answered, assignment) in answers.into_iter().zip(assignments) {
            let Answered {
                report,
                request,
                notices,
            } = answered?;
            for notice in notices {
                if !self.notices.contains(&notice) {
                    self.notices.push(notice);
                }
            }
            round.requests.push((assignment.member.clone(), request));
            reports.push(report);
        }
        self.note_missing_verdicts(assignments, &reports);
        Ok((reports, round))
    }

    /// A review is worth more than its hints, so it goes on without them.
    fn related_files(&mut self, change: &Change, snapshot: &Snapshot) -> String {
        match self
            .gate
            .related_files(self.checkout, snapshot, &self.contract, change)
        {
            Ok(related) => related,
            Err(error) => {
                self.notices
                    .push(format!("The review got no related files: {error}"));
                String::new()
            }
        }
    }

    /// Where the other reviewers fail the work, nothing else would tell of one that gave no verdict.
    fn note_missing_verdicts(&mut self, assignments: &[Assignment], reports: &[Report]) {
        let has_verdict = |report: &Report| {
            report
                .answer
                .as_ref()
                .is_ok_and(|answer| answer.verdict != Verdict::Inconclusive)
        };
        if !reports.iter().any(has_verdict) {
            return;
        }
        for (assignment, report) in assignments.iter().zip(reports) {
            if !has_verdict(report) {
                self.notices
                    .push(format!("{} gave no verdict.", assignment.member));
            }
        }
    }
}

fn left_no_time(assignment: &Assignment) -> Report {
    let failure = Failure::Unavailable {
        cause: "the checks and the waiting left it no time".into(),
        remedy: "Raise `reviewer.timeout`".into(),
    };
    Report {
        answer: Err(failure),
        ..Report::from_text(&assignment.member.agent.to_string(), "")
    }
}

/// What the reviewers of a round have in common.
struct Reviewers<'a> {
    gate: &'a Gate,
    checkout: &'a Checkout,
    contract: &'a Contract,
    snapshot: &'a Snapshot,
    background: Background<'a>,
    deadline: Instant,
    observer: &'a dyn Observer,
}

impl Reviewers<'_> {
    /// Asks one reviewer: in its thread of the last round or in the linked session if it can, and else in a new one.
    fn ask(&self, assignment: &Assignment, link: Option<&Link>) -> Result<Answered> {
        let files = Files::new(self.checkout, self.snapshot);
        let shown = ChangeView::new(&files, &assignment.change);
        let secrets = shown.secrets();
        let ask_in = |thread: Thread<'_>| self.ask_in(thread, assignment, &files, &shown, &secrets);

        let linked = link.map(|link| link.thread.as_str());
        let Some(thread) = assignment.thread.as_deref().or(linked) else {
            return Ok(ask_in(Thread::New)?.0);
        };
        let obstacle = match ask_in(Thread::Resume(thread))? {
            (_, Some(error)) if error.is_about_thread() => error,
            (answered, _) => return Ok(answered),
        };
        let with_notice = |mut answered: Answered, instead: &str| {
            let member = &assignment.member;
            let notice = format!(
                "The review was to go on in a session, but {member} {obstacle}, so it used {instead}."
            );
            answered.notices.push(notice);
            answered
        };

        if assignment.thread.is_none() && obstacle == AgentError::ThreadBusy {
            let (answered, error) = ask_in(Thread::Fork(thread))?;
            // Old versions have no fork, and then start no thread.
            if error.is_none() || answered.report.run.thread.is_some() {
                return Ok(with_notice(answered, "a fork of it"));
            }
        }
        Ok(with_notice(ask_in(Thread::New)?.0, "a fresh one"))
    }

    /// Makes one call. With its result comes the reason why the agent did not answer, if it did not.
    fn ask_in(
        &self,
        thread: Thread<'_>,
        assignment: &Assignment,
        files: &Files<'_>,
        shown: &ChangeView<'_>,
        secrets: &KnownSecrets,
    ) -> Result<(Answered, Option<AgentError>)> {
        let assignment = if matches!(thread, Thread::Resume(_)) {
            assignment.clone()
        } else {
            assignment.afresh()
        };
        let mut notices = Vec::new();
        let mut request =
            Request::new(self.contract, &assignment, self.background, |path, edit| {
                let view = shown.view(path, edit);
                if view == UNREAD && notices.len() < NAMED_UNREAD_FILES {
                    notices.push(format!(
                        "{path} is over the limit of 1 GiB for a file, so it was not read."
                    ));
                }
                view
            });
        request.mask(secrets);

        let settings = &self.contract.reviewer;
        let Exchange { run, answer } = self.gate.call(&Call {
            prompt: &request.text,
            thread,
            schema: settings.schema.then_some(ReviewAnswer::SCHEMA),
            deadline: self.deadline,
            change: Some(&assignment.change),
            ..Call::to(
                &assignment.member,
                settings,
                self.checkout.root(),
                self.observer,
            )
        })?;

        let (answer, error) = match answer {
            Ok(text) => (ReviewAnswer::parse(&text), None),
            Err(error) => (
                Err(error
                    .clone()
                    .into_failure(&run.agent, self.gate.environment.hints())),
                Some(error),
            ),
        };
        let mut report = Report {
            run,
            answer,
            partial: request.partial,
        };
        check_report(&mut report, &assignment, files, secrets);
        Ok((
            Answered {
                report,
                request,
                notices,
            },
            error,
        ))
    }
}

/// Checks what the reviewer cites, and masks the secrets that it may have read in the files themselves.
fn check_report(
    report: &mut Report,
    assignment: &Assignment,
    files: &Files<'_>,
    secrets: &KnownSecrets,
) {
    for command in &mut report.run.looked_at {
        *command = secrets.mask(command).into_owned();
    }
    let answer = match &mut report.answer {
        Ok(answer) => answer,
        Err(Failure::Unreadable(text) | Failure::Unavailable { cause: text, .. }) => {
            *text = secrets.mask(text).into_owned();
            return;
        }
    };
    answer.mask(secrets);
    let new_lines = assignment
        .since_last_round
        .as_ref()
        .map(|change| ChangeView::new(files, change));
    for remark in &mut answer.findings {
        files.check_citation(remark, &assignment.change);
        remark.cites_old_lines = new_lines
            .as_ref()
            .is_some_and(|new| new.cites_old_lines(remark));
    }
}
