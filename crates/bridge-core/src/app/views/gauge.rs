//! How much of its context and rate limits a reviewer has left.

use std::path::{Path, PathBuf};

use codex_peek_rollout::{Agent, Log, find};
use serde::{Deserialize, Serialize};
use tracing::debug;

use crate::{app::Project, sys::files};

/// What a reviewer has left, by its own log. `None` and an empty list are unknown.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Gauge {
    /// The part of its context that is free, in percent.
    pub context_left: Option<u8>,
    /// Its rate limits. One whose window has passed is left out.
    pub limits: Vec<codex_peek_rollout::RateLimit>,
}

/// A gauge, with the log that it was read from.
#[derive(Serialize, Deserialize)]
struct CachedGauge {
    thread: String,
    log: PathBuf,
    /// The log's size in bytes at that time.
    length: u64,
    gauge: Gauge,
}

impl Project {
    /// The gauge of `agent`'s session `thread`. It is empty if there is no log to read it from.
    pub(super) fn reviewer_gauge(&self, agent: &str, thread: String) -> Gauge {
        // Not every kind of reviewer is an agent that keeps a log.
        let Ok(agent) = agent.parse::<Agent>() else {
            return Gauge::default();
        };
        let mut gauge = self.load_gauge(agent, thread).unwrap_or_default();

        let environment = self.bridge.environment();
        gauge.limits.retain(|limit| match limit.resets_at {
            Some(second) => second > environment.now().as_second(),
            None => true,
        });
        gauge
    }

    /// Finding and reading the log would take most of a status line's time, so the gauge is cached until the log's
    /// size changes.
    fn load_gauge(&self, agent: Agent, thread: String) -> Option<Gauge> {
        let cache_file = self.worktree().folder().join("gauge.json");
        let log = match load_cache(&cache_file, &thread) {
            Some(cached) if file_length(&cached.log) == Some(cached.length) => {
                return Some(cached.gauge);
            }
            Some(outdated) => Log::new(agent, outdated.log),
            None => find(agent, &self.bridge.environment().agent_home(agent), &thread)?,
        };

        let length = file_length(&log.path)?;
        let gauge = read_gauge(&log)?;

        let cached = CachedGauge {
            thread,
            log: log.path,
            length,
            gauge,
        };
        if let Err(error) = files::save(&cache_file, &cached) {
            debug!(%error, "could not cache the reviewer's gauge");
        }
        Some(cached.gauge)
    }
}

/// The cached gauge, if it is that of `thread` and its log still exists.
fn load_cache(cache_file: &Path, thread: &str) -> Option<CachedGauge> {
    match files::load::<CachedGauge>(cache_file) {
        Ok(cached) => cached.filter(|cached| cached.thread == thread && cached.log.exists()),
        Err(error) => {
            debug!(%error, "could not read the cached gauge");
            None
        }
    }
}

fn read_gauge(log: &Log) -> Option<Gauge> {
    let turn = log
        .last_turn()
        .inspect_err(|error| debug!(%error, "could not read the reviewer's log"))
        .ok()?;

    let percent_left = match (turn.context_left(), turn.context_window) {
        (Some(left), Some(window)) => left.saturating_mul(100).checked_div(window),
        _ => None,
    };
    Some(Gauge {
        context_left: percent_left.map(|percent| percent as u8),
        limits: turn.rate_limits,
    })
}

fn file_length(path: &Path) -> Option<u64> {
    match path.metadata() {
        Ok(metadata) => Some(metadata.len()),
        Err(error) => {
            debug!(path = %path.display(), %error, "could not measure the reviewer's log");
            None
        }
    }
}
