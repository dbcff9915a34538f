//! One round with the reviewers: their requests, the calls, and the check of their citations.

use std::time::Instant;

use codex_peek_contract::{
    Assignment, Background, Contract, Failure, Member, Report, Request, ReviewAnswer, Verdict,
    secrets::KnownSecrets,
};

use super::{ChangeView, Files, driver::Driver, showing::UNREAD};
use crate::{
    AgentError, Call, Link, Observer, Project, Snapshot, Thread, agent::side_by_side, error::Result,
};

pub(super) type Sent = Vec<(Member, Request)>;

/// One member's part of a round.
struct Heard {
    report: Report,
    request: Request,
    notices: Vec<String>,
}

impl Driver<'_> {
    /// Returns each member's report, and what it was sent.
    pub(super) fn review(
        &mut self,
        assignments: &[Assignment],
        snapshot: &Snapshot,
    ) -> Result<(Vec<Report>, Sent)> {
        if Instant::now() >= self.deadline {
            let (cause, remedy) = (
                "the checks and the waiting left it no time".into(),
                "Raise `reviewer.timeout`".into(),
            );
            let answer = Err(Failure::Unavailable { cause, remedy });
            let unasked = |each: &Assignment| Report {
                answer: answer.clone(),
                ..Report::from_text(&each.member.agent.to_string(), "")
            };
            return Ok((assignments.iter().map(unasked).collect(), Sent::new()));
        }
        let link = self.project.review_link(&mut self.notices)?;
        // A session takes one call at a time, so it goes to the first member of its kind.
        let linked = link.as_ref().and_then(|link| {
            assignments
                .iter()
                .find(|each| each.member.agent == link.agent)
        });
        // A review is worth more than its hints, so it goes on without them.
        let hints = self
            .project
            .hints(&self.contract, snapshot, &assignments[0].change);
        let related = &hints
            .map_err(|error| {
                self.notices
                    .push(format!("The review got no related files: {error}"))
            })
            .unwrap_or_default();
        let background = Background {
            prompts: &self.prompts,
            message: self.turn.message,
            notes: self.notes,
            related,
        };
        let Self {
            project,
            ref contract,
            deadline,
            observer,
            ..
        } = *self;
        let round = Round {
            project,
            contract,
            snapshot,
            background,
            deadline,
            observer,
        };
        let heard = side_by_side(assignments, |assignment| {
            let link = link
                .as_ref()
                .filter(|_| linked.is_some_and(|first| first.member == assignment.member));
            round.hear(assignment, link)
        });
        let (mut reports, mut requests) = (Vec::new(), Vec::new());
        for (heard, assignment) in heard.into_iter().zip(assignments) {
            let Heard {
                report,
                request,
                notices,
            } = heard?;
            for notice in notices {
                self.notices
                    .extend((!self.notices.contains(&notice)).then_some(notice));
            }
            requests.push((assignment.member.clone(), request));
            reports.push(report);
        }
        // Where the others fail the work, nothing else would tell of the one that is missing.
        let has_verdict = |report: &Report| {
            report
                .answer
                .as_ref()
                .is_ok_and(|answer| answer.verdict != Verdict::Inconclusive)
        };
        if reports.iter().any(has_verdict) {
            let missing = assignments
                .iter()
                .zip(&reports)
                .filter(|(_, report)| !has_verdict(report));
            self.notices.extend(
                missing.map(|(assignment, _)| format!("{} gave no verdict.", assignment.member)),
            );
        }
        Ok((reports, requests))
    }
}

#[cfg(not(feature = "scout"))]
impl Project {
    pub(super) fn hints(
        &self,
        _: &Contract,
        _: &Snapshot,
        _: &codex_peek_contract::Change,
    ) -> Result<String> {
        Ok(String::new())
    }
}

struct Round<'a> {
    project: &'a Project,
    contract: &'a Contract,
    snapshot: &'a Snapshot,
    background: Background<'a>,
    deadline: Instant,
    observer: &'a dyn Observer,
}

impl Round<'_> {
    fn hear(&self, assignment: &Assignment, link: Option<&Link>) -> Result<Heard> {
        let (files, settings, member) = (
            Files::new(self.project, self.snapshot),
            &self.contract.reviewer,
            &assignment.member,
        );
        let shown = ChangeView::new(&files, &assignment.change);
        let secrets = shown.secrets();
        let threads = match (&assignment.thread, link) {
            (Some(thread), _) => vec![Thread::Resume(thread), Thread::New],
            (None, Some(link)) => vec![
                Thread::Resume(&link.thread),
                Thread::Fork(&link.thread),
                Thread::New,
            ],
            (None, None) => vec![Thread::New],
        };
        let mut obstacle = None;
        for thread in threads {
            if matches!(thread, Thread::Fork(_)) && obstacle != Some(AgentError::ThreadBusy) {
                continue;
            }
            let assignment = if matches!(thread, Thread::Resume(_)) {
                assignment.clone()
            } else {
                assignment.afresh()
            };
            let mut notices = Vec::new();
            let mut request =
                Request::new(self.contract, &assignment, self.background, |path, edit| {
                    let view = shown.view(path, edit);
                    if view == UNREAD && notices.len() < 3 {
                        notices.push(format!(
                            "{path} is over the limit of 1 GiB for a file, so it was not read."
                        ));
                    }
                    view
                });
            request.mask(&secrets);
            let exchange = self.project.bridge.call(&Call {
                prompt: &request.text,
                thread,
                schema: settings.schema.then_some(ReviewAnswer::SCHEMA),
                deadline: self.deadline,
                change: Some(&assignment.change),
                ..Call::to(member, settings, self.project.root(), self.observer)
            })?;
            match (&exchange.answer, thread) {
                (Err(error), Thread::Resume(_)) if error.is_about_thread() => {
                    obstacle = Some(error.clone())
                }
                // Old versions have no fork.
                (Err(_), Thread::Fork(_)) if exchange.run.thread.is_none() => {}
                _ => {
                    let instead = if thread == Thread::New {
                        "a fresh one"
                    } else {
                        "a fork of it"
                    };
                    notices.extend(obstacle.map(|error| {
                        format!("The review was to go on in a session, but {member} {error}, so it used {instead}.")
                    }));
                    let answer = exchange
                        .answer
                        .map_err(|error| error.into_failure(&exchange.run.agent));
                    let answer = answer.and_then(|text| ReviewAnswer::parse(&text));
                    let mut report = Report {
                        run: exchange.run,
                        answer,
                        partial: request.partial,
                    };
                    check_report(&mut report, &assignment, &files, &secrets);
                    return Ok(Heard {
                        report,
                        request,
                        notices,
                    });
                }
            }
        }
        unreachable!("a new thread is always tried last")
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
