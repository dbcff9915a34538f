//! Getting one member's report: in which thread, in how many parts, and from whom if the member cannot answer.

use std::time::{Duration, Instant};

use codex_peek_contract::{
    Assignment, Background, Contract, Failure, Report, Request, ReviewAnswer,
    secrets::KnownSecrets,
    text::{joined, one_line},
};

use super::{ChangeView, Gate, Link};
use crate::{
    agent::{AgentError, Call, Exchange, Thread},
    attribution::{Checkout, Files},
    snapshot::Snapshot,
    sys::{Observer, Result, side_by_side},
};

/// The waits before each further try at an overloaded provider. The agents have made quick tries of their own by then.
const RETRY_WAITS: [Duration; 2] = [Duration::from_secs(2), Duration::from_secs(8)];
/// How many of the files that could not be shown are named to the user.
const NAMED_FILES: usize = 3;

/// What the reviewers of a round have in common.
pub(super) struct Reviewers<'a> {
    pub gate: &'a Gate,
    pub checkout: &'a Checkout,
    pub contract: &'a Contract,
    pub snapshot: &'a Snapshot,
    pub background: Background<'a>,
    pub deadline: Instant,
    pub observer: &'a dyn Observer,
}

/// One member's share of a round.
pub(super) struct Answered {
    pub report: Report,
    /// One for each part of the change.
    pub requests: Vec<Request>,
    pub notices: Vec<String>,
    /// Why the agent gave no answer, if it did not.
    error: Option<AgentError>,
}

/// The change of one assignment, ready to be shown.
struct Material<'a> {
    files: &'a Files<'a>,
    view: ChangeView<'a>,
    secrets: KnownSecrets,
}

impl Reviewers<'_> {
    /// Asks the member of `assignment`, and then each fallback in turn until one answers.
    pub fn ask(&self, assignment: &Assignment, link: Option<&Link>) -> Result<Answered> {
        let files = Files::new(self.checkout, self.snapshot);
        let view = ChangeView::new(&files, &assignment.change).until(self.deadline);
        let material = Material {
            files: &files,
            secrets: view.secrets(),
            view,
        };

        let mut answered = self.ask_member(assignment, link, &material)?;
        if !answered
            .error
            .as_ref()
            .is_some_and(AgentError::allows_fallback)
        {
            return Ok(answered);
        }
        let Err(Failure::Unavailable { cause, .. }) = &mut answered.report.answer else {
            return Ok(answered);
        };

        // One that reviews anyway would only give the same opinion twice.
        let settings = &self.contract.reviewer;
        for fallback in settings
            .fallback
            .iter()
            .filter(|one| !settings.agent.contains(one))
        {
            let mut stand_in = assignment.afresh();
            stand_in.member = fallback.clone();
            let mut second = self.ask_in(Thread::New, &stand_in, &material)?;

            let reason = cause.trim_end_matches('.').to_owned();
            if let Err(Failure::Unavailable { cause: further, .. }) = &second.report.answer {
                *cause = format!("{reason}; {further}");
                continue;
            }
            second.notices.push(format!(
                "{fallback} reviewed as the fallback, since {reason}."
            ));
            second.report.run.fallback_reason = Some(reason);
            return Ok(second);
        }
        Ok(answered)
    }

    /// Asks in the member's thread of the last round or in the linked session if it can, and else in a new one.
    fn ask_member(
        &self,
        assignment: &Assignment,
        link: Option<&Link>,
        material: &Material<'_>,
    ) -> Result<Answered> {
        let ask_in = |thread: Thread<'_>| self.ask_in(thread, assignment, material);

        let linked = link.map(|link| link.thread.as_str());
        let Some(thread) = assignment.thread.as_deref().or(linked) else {
            return ask_in(Thread::New);
        };
        let resumed = ask_in(Thread::Resume(thread))?;
        let obstacle = match &resumed.error {
            Some(error) if error.is_about_thread() => error,
            // It may be the thread's history that does not fit.
            Some(error @ AgentError::TooLong(_)) => error,
            _ => return Ok(resumed),
        };
        let with_notice = |mut answered: Answered, instead: &str| {
            let member = &assignment.member;
            let notice = format!(
                "The review was to go on in a session, but {member} {obstacle}, so it used {instead}."
            );
            answered.notices.push(notice);
            answered
        };

        if assignment.thread.is_none() && *obstacle == AgentError::ThreadBusy {
            let forked = ask_in(Thread::Fork(thread))?;
            // Old versions have no fork, and then start no thread.
            if forked.error.is_none() || forked.report.run.thread.is_some() {
                return Ok(with_notice(forked, "a fork of it"));
            }
        }
        Ok(with_notice(ask_in(Thread::New)?, "a fresh one"))
    }

    /// Sends the change to `thread`, or its parts to as many new threads at once.
    fn ask_in(
        &self,
        thread: Thread<'_>,
        assignment: &Assignment,
        material: &Material<'_>,
    ) -> Result<Answered> {
        let mut assignment = match thread {
            Thread::Resume(_) => assignment.clone(),
            Thread::New | Thread::Fork(_) => assignment.afresh(),
        };
        let mut requests = self.requests(&assignment, material);
        if requests.len() > 1 && assignment.thread.is_some() {
            assignment = assignment.afresh();
            requests = self.requests(&assignment, material);
        }
        let thread = if requests.len() > 1 {
            Thread::New
        } else {
            thread
        };
        if Instant::now() >= self.deadline {
            return Ok(left_no_time(&assignment));
        }

        let exchanges = side_by_side(&requests, |request| self.call(request, thread, &assignment));
        let mut reports = Vec::new();
        let mut first_error = None;
        for (exchange, request) in exchanges.into_iter().zip(&requests) {
            let Exchange { run, answer } = exchange?;
            let answer = match answer {
                Ok(text) => ReviewAnswer::parse(&text),
                Err(error) => {
                    let failure = error.to_failure(&run.agent, self.gate.environment.hints());
                    first_error.get_or_insert(error);
                    Err(failure)
                }
            };
            reports.push(Report {
                run,
                answer,
                partial: request.partial,
            });
        }

        let mut report = Report::of_parts(reports, self.contract);
        check_report(&mut report, &assignment, material.files, &material.secrets);
        Ok(Answered {
            error: first_error.filter(|_| report.answer.is_err()),
            notices: Vec::from_iter(left_out_notice(&requests[0].left_out)),
            report,
            requests,
        })
    }

    fn requests(&self, assignment: &Assignment, material: &Material<'_>) -> Vec<Request> {
        let viewer = material.view.viewer(&assignment.unseen);
        let mut requests = Request::in_parts(self.contract, assignment, self.background, viewer);
        for request in &mut requests {
            request.mask(&material.secrets);
        }
        requests
    }

    /// Whether `thread` is the session that the user has linked, or a fork that may take its place.
    fn is_linked(&self, thread: Thread<'_>) -> bool {
        match thread {
            Thread::New => false,
            Thread::Fork(_) => true,
            Thread::Resume(id) => {
                matches!(Link::load(self.checkout), Ok(Some(link)) if link.thread == id)
            }
        }
    }

    /// Makes one call, and repeats it while the provider is overloaded.
    fn call(
        &self,
        request: &Request,
        thread: Thread<'_>,
        assignment: &Assignment,
    ) -> Result<Exchange> {
        let call = Call {
            prompt: &request.text,
            thread,
            schema: self
                .contract
                .reviewer
                .schema
                .then_some(ReviewAnswer::SCHEMA),
            deadline: self.deadline,
            change: Some(&assignment.change),
            is_private: !self.is_linked(thread),
            ..Call::under(
                self.contract,
                &assignment.member,
                self.checkout.root(),
                self.observer,
            )
        };
        let mut exchange = self.gate.call(&call)?;
        for wait in RETRY_WAITS {
            let is_overloaded = matches!(exchange.answer, Err(AgentError::Overloaded(_)));
            if !is_overloaded || !self.pause(wait) {
                break;
            }
            exchange = self.gate.call(&call)?;
        }
        Ok(exchange)
    }

    /// Waits for `time`, and returns whether there is still a reason to go on.
    fn pause(&self, time: Duration) -> bool {
        let end = Instant::now() + time;
        if end >= self.deadline {
            return false;
        }
        self.observer
            .activity("the provider is overloaded; trying again");
        while Instant::now() < end && self.observer.keep_going() {
            std::thread::sleep(Duration::from_millis(50));
        }
        self.observer.keep_going()
    }
}

fn left_no_time(assignment: &Assignment) -> Answered {
    let failure = Failure::Unavailable {
        cause: "the checks, the waiting and the diff left it no time".into(),
        remedy: "Raise `reviewer.timeout`".into(),
    };
    Answered {
        report: Report {
            answer: Err(failure),
            ..Report::from_text(assignment.member.agent.as_str(), "")
        },
        requests: Vec::new(),
        notices: Vec::new(),
        error: None,
    }
}

fn left_out_notice(files: &[String]) -> Option<String> {
    if files.is_empty() {
        return None;
    }
    let mut names = joined(
        files
            .iter()
            .take(NAMED_FILES)
            .map(|name| one_line(name, 200)),
    );
    if files.len() > NAMED_FILES {
        names += &format!(" and {} more", files.len() - NAMED_FILES);
    }
    Some(format!(
        "No reviewer was shown {names}. Put what needs no review in `gate.ignore`, or waive it."
    ))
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
