use std::path::PathBuf;

use codex_peek_contract::{Level, Mode, Outcome};
use codex_peek_rollout::{Agent, Log, find};
use serde::{Deserialize, Serialize};

use crate::{
    app::Project,
    gate::ReviewFiles,
    sys::{Phase, Result, files},
};

/// What a status line shows. It comes from stored state alone: no file of the worktree is looked at.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Glance {
    /// What the gate reviews.
    pub mode: Mode,
    /// What the running review is doing.
    pub phase: Option<Phase>,
    /// Whether an open turn has used a tool that can write.
    pub working: bool,
    /// How many paths were owed when the gate last looked.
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

/// What a reviewer has left, by its own log. `None` and an empty list are unknown.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Gauge {
    /// The part of its context that is free, in percent.
    pub context_left: Option<u8>,
    /// Its rate limits. One whose window has passed is left out.
    pub limits: Vec<codex_peek_rollout::RateLimit>,
}

#[derive(Serialize, Deserialize)]
struct CachedGauge {
    thread: String,
    log: PathBuf,
    length: u64,
    gauge: Gauge,
}

impl Project {
    /// The worktree at a glance.
    pub fn glance(&self) -> Result<Glance> {
        let mode = self.contract()?.verify;
        let (state, last_outcome, last_thread) = self.bridge.read(|database| {
            let checkout = &self.checkout;
            Ok((
                database.state(checkout)?,
                database.last_outcome(checkout)?,
                database.last_thread(checkout)?,
            ))
        })?;
        let thread = match self.link()? {
            Some(link) => Some((link.agent.to_string(), link.thread)),
            None => last_thread,
        };
        let alerts = |level| {
            state
                .ledger
                .alerts()
                .iter()
                .filter(|alert| alert.level == level)
                .count()
        };
        Ok(Glance {
            mode,
            phase: self.phase(),
            working: self
                .checkout
                .turns()?
                .iter()
                .any(|turn| turn.used_writing_tool && !turn.dormant),
            debt: state.ledger.without_pass().len(),
            findings: state.ledger.findings().count(),
            red: alerts(Level::Red)
                + usize::from(ReviewFiles::of(&self.checkout).dead_review().is_some()),
            yellow: alerts(Level::Yellow),
            last_outcome,
            reviewer: thread.map(|(agent, thread): (String, String)| {
                agent
                    .parse()
                    .ok()
                    .and_then(|agent| self.gauge(agent, thread))
                    .unwrap_or_default()
            }),
        })
    }

    /// Finding and reading the log would take most of a status line's time, so the result is kept until it grows.
    fn gauge(&self, agent: Agent, thread: String) -> Option<Gauge> {
        let cache = self.worktree().folder().join("gauge.json");
        let length = |log: &PathBuf| log.metadata().map(|metadata| metadata.len()).ok();
        let cached = files::load::<CachedGauge>(&cache)
            .ok()
            .flatten()
            .filter(|cached| cached.thread == thread && cached.log.exists());
        let mut gauge = match cached {
            Some(cached) if length(&cached.log) == Some(cached.length) => cached.gauge,
            cached => {
                let log = cached
                    .map(|cached| Log::new(agent, cached.log))
                    .or_else(|| {
                        find(agent, &self.bridge.environment().agent_home(agent), &thread)
                    })?;
                let (length, turn) = (length(&log.path)?, log.last_turn().ok()?);
                let context_left = turn
                    .context_left()
                    .zip(turn.context_window)
                    .and_then(|(left, window)| (left.saturating_mul(100)).checked_div(window));
                let gauge = Gauge {
                    context_left: context_left.map(|percent| percent as u8),
                    limits: turn.rate_limits,
                };
                let _ = files::save(
                    &cache,
                    &CachedGauge {
                        thread,
                        log: log.path,
                        length,
                        gauge: gauge.clone(),
                    },
                );
                gauge
            }
        };
        gauge.limits.retain(|limit| {
            limit
                .resets_at
                .is_none_or(|second| second > self.bridge.environment().now().as_second())
        });
        Some(gauge)
    }
}
