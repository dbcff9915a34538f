//! Listing and searching the agents' sessions.

use std::{cmp::Reverse, collections::BTreeSet, path::Path};

use codex_peek_contract::{secrets::mask, text::head};
use codex_peek_rollout::{Agent, Log, Summary, map_in_parallel};
use jiff::Timestamp;
use serde::Serialize;
use tracing::debug;

use crate::{
    agent::{all_logs, find_log},
    app::Bridge,
    sys::Result,
};

/// Which sessions [`Bridge::sessions`] lists.
#[derive(Clone, Debug, Default)]
pub struct SessionQuery {
    /// Only this agent's.
    pub agent: Option<Agent>,
    /// Only those with this text, in any case, in their first prompt, folder, model or id.
    pub search: Option<String>,
    /// At most this many.
    pub limit: usize,
    /// Only those with these ids.
    pub only: Option<BTreeSet<String>>,
    /// None with these ids.
    pub except: BTreeSet<String>,
}

impl SessionQuery {
    fn allows_id(&self, id: &str) -> bool {
        !self.except.contains(id) && self.only.as_ref().is_none_or(|ids| ids.contains(id))
    }
}

/// A session of any agent, as a list shows it.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct SessionInfo {
    /// Its log.
    #[serde(flatten)]
    pub log: Log,
    /// How it began.
    #[serde(flatten)]
    pub summary: Summary,
    /// When it was last active.
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    pub modified: Timestamp,
    /// Whether it started in the folder that was asked about, or below it.
    pub in_project: bool,
}

impl Bridge {
    /// Recent sessions, those below `root` first and otherwise the newest first. Subagents are left out.
    pub fn sessions(&self, root: &Path, query: &SessionQuery) -> Vec<SessionInfo> {
        let mut logs = all_logs(&self.environment, query.agent).logs;
        logs.retain(|log| !is_claude_subagent(log) && query.allows_id(log.id()));
        let candidates = newest_first(&logs);

        let search = query.search.as_deref().map(str::to_lowercase);
        let describe =
            |candidate: &DatedLog<'_>| describe_session(candidate, root, search.as_deref());

        // The first pass takes the project's own sessions, and sets the others aside for the second.
        let mut found = Vec::new();
        let mut elsewhere = Vec::new();
        fill_in_batches(&mut found, query.limit, &candidates, |batch| {
            let in_project = map_in_parallel(batch, |candidate| started_below(candidate.log, root));
            let mut here = Vec::new();
            for (candidate, is_in_project) in batch.iter().zip(in_project) {
                if is_in_project {
                    here.push(*candidate);
                } else {
                    elsewhere.push(*candidate);
                }
            }
            map_in_parallel(&here, describe)
        });
        fill_in_batches(&mut found, query.limit, &elsewhere, |batch| {
            map_in_parallel(batch, describe)
        });
        found
    }

    /// The log whose session's id is `id`, or is the only one to start with it.
    pub fn find_log(&self, id: &str, agent: Option<Agent>) -> Result<Log> {
        find_log(&self.environment, id, agent)
    }
}

#[derive(Clone, Copy)]
struct DatedLog<'a> {
    log: &'a Log,
    modified: Timestamp,
}

/// Claude keeps its subagents' logs in a folder of their own, so these can be left out without being opened.
fn is_claude_subagent(log: &Log) -> bool {
    log.agent == Agent::Claude && log.path.iter().any(|part| part == "subagents")
}

fn newest_first(logs: &[Log]) -> Vec<DatedLog<'_>> {
    let mut dated = Vec::new();
    for log in logs {
        match log.modified() {
            Ok(modified) => dated.push(DatedLog { log, modified }),
            Err(error) => debug!(%error, "left out a session whose log has no time"),
        }
    }
    dated.sort_by_key(|entry| Reverse(entry.modified));
    dated
}

/// Whether the session started in `root` or below it. A log that cannot be read counts as being elsewhere.
fn started_below(log: &Log, root: &Path) -> bool {
    matches!(log.cwd(), Ok(Some(cwd)) if cwd.starts_with(root))
}

/// Returns `None` for a subagent, for a log that cannot be read, and for a session that does not match `search`.
fn describe_session(
    candidate: &DatedLog<'_>,
    root: &Path,
    search: Option<&str>,
) -> Option<SessionInfo> {
    let DatedLog { log, modified } = *candidate;
    let mut summary = log
        .summary()
        .inspect_err(|error| debug!(%error, "left out a session whose log cannot be read"))
        .ok()?;
    if summary.header.is_subagent {
        return None;
    }
    if let Some(search) = search
        && !mentions(&summary, search)
    {
        return None;
    }

    summary.first_prompt = summary.first_prompt.as_deref().map(masked_start);
    let cwd = summary.header.cwd.as_ref();
    let in_project = cwd.is_some_and(|cwd| cwd.starts_with(root));
    Some(SessionInfo {
        log: log.clone(),
        summary,
        modified,
        in_project,
    })
}

/// Whether the session's first prompt, folder, model or id contains `search`, which must be in lower case.
fn mentions(summary: &Summary, search: &str) -> bool {
    let folder = summary.header.cwd.as_ref().map(|cwd| cwd.to_string_lossy());
    let texts = [
        summary.first_prompt.as_deref(),
        folder.as_deref(),
        summary.model.as_deref(),
        Some(&summary.header.id),
    ];
    texts
        .iter()
        .flatten()
        .any(|text| text.to_lowercase().contains(search))
}

/// The start of `prompt`. More is masked than is kept, so that a secret which spans the cut is still recognised.
fn masked_start(prompt: &str) -> String {
    let start = head(prompt, 2000);
    let masked = mask(&start);
    head(&masked, 500).into_owned()
}

/// Adds what `examine` finds in `items` to `found`, until that holds `limit` entries.
///
/// The batches start small and grow, so that old logs are never opened if there are enough recent ones.
fn fill_in_batches<T, U>(
    found: &mut Vec<U>,
    limit: usize,
    mut items: &[T],
    mut examine: impl FnMut(&[T]) -> Vec<Option<U>>,
) {
    let mut batch_size = limit.saturating_sub(found.len());
    while found.len() < limit && !items.is_empty() {
        let (batch, rest) = items.split_at(batch_size.min(items.len()));
        found.extend(examine(batch).into_iter().flatten());
        items = rest;
        batch_size = batch_size.saturating_mul(3);
    }
    found.truncate(limit);
}
