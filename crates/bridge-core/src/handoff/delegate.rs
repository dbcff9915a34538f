//! Tasks without a contract file: routed, tried again, and several at once.

use std::{
    path::PathBuf,
    sync::{Mutex, PoisonError},
};

use codex_peek_contract::{Contract, secrets::mask, text::head};
use serde::{Deserialize, Serialize};

use super::{
    Brief, Cause, Handoff, Lineage, Retry, Route, Run, RunReport,
    boundary::Limits,
    checks::always,
    lane::Lane,
    pipeline::{Base, Pipeline, Plan},
    read_text,
    retry::{FailedAttempts, Next},
    routing::Routing,
    skills,
    workspace::Git,
};
use crate::sys::{Error, Labelled, Observer, Result, side_by_side};

const BRIEF_LIMIT: usize = 1_000_000;
const ATTEMPT_LIMIT: u32 = 50;
const JOB_LIMIT: usize = 32;

/// One task for another agent.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Delegation {
    /// What to do.
    pub brief: Brief,
    /// The category, role or lane that takes it.
    pub to: Option<String>,
    /// What to change about that route.
    pub route: Route,
    /// The paths that may change. With none, all may.
    pub allowed: Vec<String>,
    /// Those that must not.
    pub forbidden: Vec<String>,
    /// Shell commands that must pass, beside the project's own checks.
    pub checks: Vec<String>,
    /// Skills to put before the brief: a name, or the path of a `SKILL.md`.
    pub skills: Vec<String>,
    /// Start from this revision, not from the checkout's files as they are.
    pub base: Option<String>,
    /// What follows a failure.
    pub retry: Retry,
    /// The most attempts on one route: 3 by default, and 10 until stuck.
    pub attempts: Option<u32>,
    /// Have the project's reviewer pass the patch.
    pub review: bool,
    /// Plan first, and review last.
    pub deep: bool,
}

/// Tasks that each get a worktree of their own.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Batch {
    /// The tasks.
    pub tasks: Vec<Delegation>,
    /// How many run at once.
    pub jobs: usize,
}

/// How a task ended.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Delegated {
    /// Why it failed, or none if it passed. After a failure the task is the caller's again.
    pub cause: Option<Cause>,
    /// That in words, with the output of failed checks.
    pub explanation: String,
    /// Whether it ended because a failure came back.
    pub stuck: bool,
    /// The agent's last message.
    pub answer: String,
    /// The patch of the last attempt.
    pub patch: Option<PathBuf>,
    /// The paths in that patch.
    pub files: Vec<String>,
    /// The ignored paths that the agent wrote too. They are not in the patch.
    pub ignored: Vec<String>,
    /// How many checks ran on it.
    pub checks: usize,
    /// The proof of its review, if it passed one.
    pub proof: Option<String>,
    /// Each attempt, the last one last.
    pub attempts: Vec<Attempt>,
}

/// One run of a task.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Attempt {
    /// The run's id.
    pub run: String,
    /// Its lane.
    pub lane: String,
    /// Its model, if that is known.
    pub model: Option<String>,
    /// Why it failed.
    pub cause: Option<Cause>,
}

/// A task that has been validated and routed, and can start.
pub(crate) struct Prepared {
    brief: Brief,
    /// The instructions of the task's skills, which go before the brief in each prompt.
    skills: String,
    /// Who takes the task, in the order of escalation.
    assignees: Vec<Assignee>,
    retry: Retry,
    attempts: Option<u32>,
    plan: Plan,
}

/// The lane that was chosen for a route.
struct Assignee {
    lane: Lane,
    /// What the route adds to the constraints of the brief.
    suffix: Option<String>,
}

impl Handoff {
    /// Has another agent do a task in a worktree of its own. An error means that nothing was started.
    pub fn delegate(&self, task: &Delegation, observer: &dyn Observer) -> Result<Delegated> {
        self.run_with_retries(self.prepare(task)?, observer)
    }

    /// Delegates several tasks, and returns their results in the same order. None starts unless all are valid.
    pub fn delegate_all(&self, batch: &Batch, observer: &dyn Observer) -> Result<Vec<Delegated>> {
        let queue = Mutex::new(self.prepare_all(batch)?.into_iter().enumerate());
        let next_task = || queue.lock().unwrap_or_else(PoisonError::into_inner).next();

        let workers = vec![(); batch.jobs.clamp(1, batch.tasks.len())];
        let results_by_worker = side_by_side(&workers, |()| {
            let mut results = Vec::new();
            while let Some((index, task)) = next_task() {
                let label = if batch.tasks.len() > 1 {
                    format!("task {}: ", index + 1)
                } else {
                    String::new()
                };
                let result = self.run_in_batch(task, &Labelled { label, observer });
                results.push((index, result));
            }
            results
        });

        let mut results: Vec<_> = results_by_worker.into_iter().flatten().collect();
        results.sort_by_key(|(index, _)| *index);
        Ok(results.into_iter().map(|(_, result)| result).collect())
    }

    /// An error becomes the task's result, so that the results of the other tasks are not lost.
    fn run_in_batch(&self, task: Prepared, observer: &dyn Observer) -> Delegated {
        match self.run_with_retries(task, observer) {
            Ok(result) => result,
            Err(error) => Delegated {
                cause: Some(Cause::Error),
                explanation: error.describe(self.gate.environment().hints()),
                ..Delegated::default()
            },
        }
    }

    pub(crate) fn prepare_all(&self, batch: &Batch) -> Result<Vec<Prepared>> {
        if batch.tasks.is_empty() || batch.jobs > JOB_LIMIT {
            return Err(Error::Invalid("give a task, and at most 32 jobs".into()));
        }
        batch.tasks.iter().map(|task| self.prepare(task)).collect()
    }

    /// Validates a task, and settles all that its attempts have in common.
    fn prepare(&self, task: &Delegation) -> Result<Prepared> {
        self.check_handoff()?;
        let environment = self.gate.environment();
        let root = self.checkout.root();
        let contract = self.checkout.contract()?;
        let routing = Routing::load(environment)?;
        if let Some(fault) = task.fault(&routing, &contract) {
            return Err(Error::Invalid(fault.into()));
        }
        let assignees = self.assignees(task, &routing)?;

        let mut base = Base::of(root, task.base.as_deref())?;
        if task.base.is_none() {
            base.tree = Git::at(environment, root)?.working_tree()?;
        }

        let allowed = if task.allowed.is_empty() {
            vec!["**".into()]
        } else {
            task.allowed.clone()
        };
        let limits = Limits::new(&allowed, &task.forbidden, root)?;

        let mut checks = contract.gate.checks.clone();
        checks.extend(task.checks.iter().cloned().map(always));
        let check_lines: Vec<_> = checks.iter().map(|check| check.run.clone()).collect();

        let mut brief = task.brief.clone();
        for text in brief.texts() {
            *text = mask(text).into_owned();
        }

        let mut skills = String::new();
        for name in &task.skills {
            skills += &self.skill_instructions(name)?;
            skills += "\n\n";
        }

        let plan = Plan {
            branch_prefix: "codex-peek",
            task_id: task_id(&brief.task),
            base,
            earlier: None,
            limits,
            // Each attempt sets its own prompt and lane.
            prompt: String::new(),
            lane: assignees[0].lane.clone(),
            plans_first: task.deep,
            baseline: checks.clone(),
            baseline_may_fail: true,
            checks,
            acceptance: Vec::new(),
            skills: None,
            review: task.needs_review(&routing).then_some(contract),
            folder: None,
            lineage: Lineage::default(),
        };
        Ok(Prepared {
            brief: brief.with_terms(&allowed, &task.forbidden, &check_lines),
            skills,
            assignees,
            retry: task.retry,
            attempts: task.attempt_limit(&routing),
            plan,
        })
    }

    /// Chooses a lane for each of the task's routes. There is at least one.
    fn assignees(&self, task: &Delegation, routing: &Routing) -> Result<Vec<Assignee>> {
        let mut assignees = Vec::new();
        for route in task.routes(routing)? {
            match routing.choose(&route, self.gate.environment(), self.checkout.root()) {
                Ok(lane) => assignees.push(Assignee {
                    lane,
                    suffix: route.suffix,
                }),
                // Only the first route is required. A later one whose lanes are disabled is left out.
                Err(Error::Refused(_)) if !assignees.is_empty() => {}
                Err(error) => return Err(error),
            }
        }
        Ok(assignees)
    }

    /// Reads the skill that `name` stands for: a path, or a skill that is installed in the project or at home.
    fn skill_instructions(&self, name: &str) -> Result<String> {
        let mut places = vec![self.checkout.root().join(name)];
        for home in [self.checkout.root(), self.gate.environment().home()] {
            for host in [".claude", ".agents", ".codex"] {
                places.push(home.join(host).join("skills").join(name));
            }
        }

        for place in places {
            for file in [place.join("SKILL.md"), place] {
                if file.is_file() {
                    return Ok(skills::instructions(&read_text(&file)?));
                }
            }
        }
        Err(Error::Invalid(format!(
            "`{name}` is no file, nor a skill in .claude, .agents or .codex, here or at home"
        )))
    }

    /// Makes attempts until one passes, or the task's retry policy gives up.
    fn run_with_retries(&self, mut task: Prepared, observer: &dyn Observer) -> Result<Delegated> {
        let mut result = Delegated::default();
        let mut failures = Vec::new();
        for assignee in &task.assignees {
            let mut failed_attempts = FailedAttempts::new(task.retry, task.attempts);
            loop {
                let plan = task.next_plan(assignee, &failures);
                let Pipeline {
                    run,
                    report,
                    review,
                } = self.run_attempt(plan, observer)?;
                result.add_attempt(&assignee.lane, &run, report);
                result.proof = review.and_then(|review| review.proof);
                let Some(cause) = run.cause else {
                    result.stuck = false;
                    return Ok(result);
                };

                // The checks have been seen to start.
                task.plan.baseline.clear();

                let number = result.attempts.len();
                observer.activity(&format!("attempt {number} failed: {cause}"));
                failures.push(format!(
                    "Attempt {number} by {} failed:\n{}",
                    assignee.lane.name,
                    head(&result.explanation, 6000)
                ));
                // Work that failed only its checks or its review is worth mending, so the next attempt starts from it.
                if matches!(cause, Cause::Checks | Cause::Review) {
                    task.plan.earlier = Some(run);
                }

                let next = failed_attempts.after(cause, &result.explanation);
                result.stuck = failed_attempts.is_stuck;
                match next {
                    Next::Again => {}
                    Next::Escalate => break,
                    Next::Stop => return Ok(result),
                }
            }
        }
        Ok(result)
    }
}

impl Delegation {
    fn attempt_limit(&self, routing: &Routing) -> Option<u32> {
        // The configured limit does not apply to a task that is to go on until it is stuck.
        if self.retry == Retry::UntilStuck {
            return self.attempts;
        }
        self.attempts.or(routing.attempts)
    }

    fn needs_review(&self, routing: &Routing) -> bool {
        self.review || self.deep || routing.review
    }

    /// The first reason why the task cannot start, if there is one.
    fn fault(&self, routing: &Routing, contract: &Contract) -> Option<&'static str> {
        if self.brief.task.trim().is_empty() {
            return Some("the task is empty");
        }
        if self.brief.render().len() > BRIEF_LIMIT {
            return Some("the brief is over the limit of 1,000,000 bytes");
        }
        if let Some(attempts) = self.attempt_limit(routing)
            && !(1..=ATTEMPT_LIMIT).contains(&attempts)
        {
            return Some("`attempts` must be 1 to 50");
        }
        if self.retry == Retry::Escalate && routing.escalate.is_empty() {
            return Some("to escalate, list routes under `escalate` in delegate.toml");
        }
        if self.needs_review(routing) && contract.reviewer.agent.is_empty() {
            return Some("a review is wanted, but `reviewer.agent` is none");
        }
        None
    }

    /// The task's own route, followed by those that it may escalate to.
    fn routes(&self, routing: &Routing) -> Result<Vec<Route>> {
        let own = routing.route(self.to.as_deref(), &self.route)?;
        if self.retry != Retry::Escalate {
            return Ok(vec![own]);
        }

        let mut routes = Vec::new();
        for name in &routing.escalate {
            routes.push(routing.route(Some(name), &Route::default())?);
        }
        // A task whose route is in the list starts there, and never falls back to an earlier one.
        match routes.iter().position(|route| *route == own) {
            Some(position) => Ok(routes.split_off(position)),
            None => {
                routes.insert(0, own);
                Ok(routes)
            }
        }
    }
}

impl Prepared {
    /// The plan for the next attempt, whose prompt tells of the `failures` so far.
    fn next_plan(&self, assignee: &Assignee, failures: &[String]) -> Plan {
        let mut brief = self.brief.clone();
        if let Some(suffix) = &assignee.suffix {
            brief.constraints.push(suffix.clone());
        }
        brief.context.extend_from_slice(failures);
        if self.plan.earlier.is_some() {
            brief
                .context
                .push("The last usable work is already in the folder. Mend it.".into());
        }

        Plan {
            lane: assignee.lane.clone(),
            prompt: self.skills.clone() + &brief.render(),
            ..self.plan.clone()
        }
    }
}

impl Delegated {
    /// Lists an attempt, and takes its outcome as that of the task.
    fn add_attempt(&mut self, lane: &Lane, run: &Run, report: RunReport) {
        self.attempts.push(Attempt {
            run: run.id.clone(),
            lane: lane.name.clone(),
            model: run.agent.as_ref().and_then(|agent| agent.model.clone()),
            cause: run.cause,
        });

        self.cause = run.cause;
        self.explanation = report.explanation();
        self.patch = report.patch_path;
        self.files = report.boundary.changed_files;
        self.ignored = report.boundary.ignored_files;
        self.checks = report.checks.len();
        self.answer = report.harness.map(|agent| agent.answer).unwrap_or_default();
    }
}

/// An id made of the task's first three words.
fn task_id(task: &str) -> String {
    let words: Vec<_> = task
        .split(|letter: char| !letter.is_ascii_alphanumeric())
        .filter(|word| (1..=16).contains(&word.len()))
        .take(3)
        .collect();
    let id = words.join("-").to_lowercase();
    if id.len() > 1 { id } else { "task".into() }
}
