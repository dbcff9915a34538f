//! Tasks without a contract file: routed, tried again, and several at once.

use std::{
    path::{Path, PathBuf},
    sync::Mutex,
};

use codex_peek_contract::{secrets::mask, text::head};
use serde::{Deserialize, Serialize};

use super::{
    Brief, Cause, Handoff, Lineage, Retry, Route,
    boundary::Limits,
    execute::ShellCheck,
    pipeline::{Base, Pipeline, Plan},
    read_text,
    retry::{Next, Tally},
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

/// A task that has been found sound.
pub(crate) struct Prepared {
    brief: Brief,
    /// Each route's lane and suffix, in the order of escalation.
    chain: Vec<(super::lane::Lane, Option<String>)>,
    retry: Retry,
    attempts: Option<u32>,
    plan: Plan,
}

impl Handoff {
    /// Has another agent do a task in a worktree of its own. An error means that nothing was started.
    pub fn delegate(&self, task: &Delegation, observer: &dyn Observer) -> Result<Delegated> {
        self.pursue(self.prepare(task)?, observer)
    }

    /// The same for several tasks, whose results come in their order. None starts unless all are sound.
    pub fn delegate_all(&self, batch: &Batch, observer: &dyn Observer) -> Result<Vec<Delegated>> {
        let (queue, results) = (
            Mutex::new(self.prepare_all(batch)?.into_iter().enumerate()),
            Mutex::new(Vec::new()),
        );
        side_by_side(&vec![(); batch.jobs.clamp(1, batch.tasks.len())], |()| {
            while let Some((index, task)) = queue.lock().ok().and_then(|mut queue| queue.next()) {
                let label = if batch.tasks.len() > 1 {
                    format!("task {}: ", index + 1)
                } else {
                    String::new()
                };
                let result = self
                    .pursue(task, &Labelled { label, observer })
                    .unwrap_or_else(|error| Delegated {
                        cause: Some(Cause::Error),
                        explanation: error.to_string(),
                        ..Delegated::default()
                    });
                results
                    .lock()
                    .into_iter()
                    .zip([result])
                    .for_each(|(mut all, result)| all.push((index, result)));
            }
        });
        let mut results = results.into_inner().unwrap_or_default();
        results.sort_by_key(|(index, _)| *index);
        Ok(results.into_iter().map(|(_, result)| result).collect())
    }

    pub(crate) fn prepare_all(&self, batch: &Batch) -> Result<Vec<Prepared>> {
        if batch.tasks.is_empty() || batch.jobs > JOB_LIMIT {
            return Err(Error::Invalid("give a task, and at most 32 jobs".into()));
        }
        batch.tasks.iter().map(|task| self.prepare(task)).collect()
    }

    fn prepare(&self, task: &Delegation) -> Result<Prepared> {
        self.check_handoff()?;
        let (environment, contract) = (self.gate.environment(), self.checkout.contract()?);
        let routing = Routing::load(environment)?;
        let (attempts, is_reviewed) = (
            task.attempts
                .or(routing.attempts.filter(|_| task.retry != Retry::UntilStuck)),
            task.review || task.deep || routing.review,
        );
        let faults = [
            (task.brief.task.trim().is_empty(), "the task is empty"),
            (
                task.brief.render().len() > BRIEF_LIMIT,
                "the brief is over the limit of 1,000,000 bytes",
            ),
            (
                attempts.is_some_and(|attempts| !(1..=ATTEMPT_LIMIT).contains(&attempts)),
                "`attempts` must be 1 to 50",
            ),
            (
                task.retry == Retry::Escalate && routing.escalate.is_empty(),
                "to escalate, list routes under `escalate` in delegate.toml",
            ),
            (
                is_reviewed && contract.reviewer.agent.is_empty(),
                "a review is wanted, but `reviewer.agent` is none",
            ),
        ];
        if let Some((_, fault)) = faults.iter().find(|(is_so, _)| *is_so) {
            return Err(Error::Invalid((*fault).into()));
        }
        let mut routes = vec![routing.route(task.to.as_deref(), &task.route)?];
        if task.retry == Retry::Escalate {
            let above = routing
                .escalate
                .iter()
                .map(|name| routing.route(Some(name), &Route::default()))
                .collect::<Result<Vec<_>>>()?;
            let first = above
                .iter()
                .position(|route| *route == routes[0])
                .map_or(0, |at| at + 1);
            routes.extend(above.into_iter().skip(first));
        }
        let mut chain = Vec::new();
        for route in routes {
            match routing.choose(&route, environment, self.checkout.root()) {
                Err(Error::Refused(_)) if !chain.is_empty() => {}
                lane => chain.push((lane?, route.suffix)),
            }
        }
        let mut base = Base::of(self.checkout.root(), task.base.as_deref())?;
        if task.base.is_none() {
            base.tree = Git::at(environment, self.checkout.root())?.working_tree()?;
        }
        let allowed = if task.allowed.is_empty() {
            vec!["**".into()]
        } else {
            task.allowed.clone()
        };
        let checks: Vec<_> = contract
            .gate
            .checks
            .iter()
            .map(ShellCheck::from)
            .chain(task.checks.iter().cloned().map(ShellCheck::always))
            .collect();
        let lines: Vec<_> = checks.iter().map(|check| check.line.clone()).collect();
        let mut brief = task.brief.clone();
        brief
            .texts()
            .for_each(|text| *text = mask(text).into_owned());
        let plan = Plan {
            task_id: task_id(&brief.task),
            base,
            earlier: None,
            limits: Limits::new(&allowed, &task.forbidden, self.checkout.root())?,
            prompt: task
                .skills
                .iter()
                .map(|name| Ok(self.skill(name)? + "\n\n"))
                .collect::<Result<_>>()?,
            lane: chain[0].0.clone(),
            plans_first: task.deep,
            baseline: Vec::new(),
            checks,
            acceptance: Vec::new(),
            skills: None,
            review: is_reviewed.then_some(contract),
            folder: None,
            lineage: Lineage::default(),
        };
        let brief = brief.with_terms(&allowed, &task.forbidden, &lines);
        Ok(Prepared {
            brief,
            chain,
            retry: task.retry,
            attempts,
            plan,
        })
    }

    fn skill(&self, name: &str) -> Result<String> {
        let homes = [self.checkout.root(), self.gate.environment().home()];
        let installed = homes.iter().flat_map(|home| {
            [".claude", ".agents", ".codex"].map(|host| home.join(host).join("skills").join(name))
        });
        let places = [self.checkout.root().join(name)]
            .into_iter()
            .chain(installed)
            .flat_map(|place| [place.join("SKILL.md"), place]);
        let file = places.into_iter().find(|place| Path::is_file(place));
        let missing = || {
            Error::Invalid(format!(
                "`{name}` is no file, nor a skill in .claude, .agents or .codex, here or at home"
            ))
        };
        Ok(skills::instructions(&read_text(
            &file.ok_or_else(missing)?,
        )?))
    }

    fn pursue(
        &self,
        Prepared {
            brief,
            chain,
            retry,
            attempts,
            mut plan,
        }: Prepared,
        observer: &dyn Observer,
    ) -> Result<Delegated> {
        let (mut result, mut history, skills) = (
            Delegated::default(),
            Vec::new(),
            std::mem::take(&mut plan.prompt),
        );
        for (lane, suffix) in chain {
            let mut tally = Tally::new(retry, attempts);
            loop {
                let mut brief = brief.clone();
                brief.constraints.extend(suffix.clone());
                brief.context.extend(history.iter().cloned());
                brief.context.extend(
                    plan.earlier
                        .as_ref()
                        .map(|_| "The last usable work is already in the folder. Mend it.".into()),
                );
                let attempt = Plan {
                    lane: lane.clone(),
                    prompt: skills.clone() + &brief.render(),
                    ..plan.clone()
                };
                let Pipeline {
                    run,
                    report,
                    review,
                } = self.carry_out(attempt, observer)?;
                let model = run.agent.as_ref().and_then(|agent| agent.model.clone());
                result.attempts.push(Attempt {
                    run: run.id.clone(),
                    lane: lane.name.clone(),
                    model,
                    cause: run.cause,
                });
                (result.cause, result.explanation, result.patch) =
                    (run.cause, report.explanation(), report.patch_path);
                (result.files, result.checks, result.proof) = (
                    report.boundary.changed_files,
                    report.checks.len(),
                    review.and_then(|review| review.proof),
                );
                result.ignored = report.boundary.ignored_files;
                result.answer = report.harness.map(|agent| agent.answer).unwrap_or_default();
                let Some(cause) = run.cause else {
                    return Ok(Delegated {
                        stuck: false,
                        ..result
                    });
                };
                observer.activity(&format!(
                    "attempt {} failed: {cause}",
                    result.attempts.len()
                ));
                history.push(format!(
                    "Attempt {} by {} failed:\n{}",
                    result.attempts.len(),
                    lane.name,
                    head(&result.explanation, 6000)
                ));
                if matches!(cause, Cause::Checks | Cause::Review) {
                    plan.earlier = Some(run);
                }
                let next = tally.after(cause, &result.explanation);
                result.stuck = tally.is_stuck;
                match next {
                    Next::Again => {}
                    Next::Climb => break,
                    Next::Stop => return Ok(result),
                }
            }
        }
        Ok(result)
    }
}

/// The task's first words.
fn task_id(task: &str) -> String {
    let words = task
        .split(|letter: char| !letter.is_ascii_alphanumeric())
        .filter(|word| (1..=16).contains(&word.len()));
    Some(words.take(3).collect::<Vec<_>>().join("-").to_lowercase())
        .filter(|id| id.len() > 1)
        .unwrap_or("task".into())
}
