use std::{cmp::Reverse, collections::BTreeSet, path::Path};

use codex_peek_contract::{secrets::mask, text::head};
use codex_peek_rollout::{Agent, Log, Summary, map_in_parallel};
use jiff::Timestamp;
use serde::Serialize;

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

/// A session of any agent, as a list shows it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SessionInfo {
    /// Its log.
    #[serde(flatten)]
    pub log: Log,
    /// How it began.
    #[serde(flatten)]
    pub summary: Summary,
    /// When it was last active.
    pub modified: Timestamp,
    /// Whether it started in the folder that was asked about, or below it.
    pub in_project: bool,
}

impl Bridge {
    /// Recent sessions, those below `root` first and otherwise the newest first. Subagents are left out.
    pub fn sessions(&self, root: &Path, query: &SessionQuery) -> Vec<SessionInfo> {
        let logs = all_logs(&self.environment, query.agent).logs;
        let logs: Vec<_> = logs
            .into_iter()
            .filter(|log| {
                log.agent != Agent::Claude || !log.path.iter().any(|part| part == "subagents")
            })
            .filter(|log| {
                !query.except.contains(log.id())
                    && query.only.as_ref().is_none_or(|ids| ids.contains(log.id()))
            })
            .collect();
        let mut dated: Vec<_> = logs
            .iter()
            .filter_map(|log| Some((log.modified().ok()?, log)))
            .collect();
        dated.sort_by_key(|(time, _)| Reverse(*time));

        let search = query.search.as_deref().map(str::to_lowercase);
        let describe = |&(modified, log): &(Timestamp, &Log)| {
            let mut summary = log
                .summary()
                .ok()
                .filter(|summary| !summary.header.is_subagent)?;
            let folder = summary.header.cwd.as_ref().map(|cwd| cwd.to_string_lossy());
            let texts = [
                summary.first_prompt.as_deref(),
                folder.as_deref(),
                summary.model.as_deref(),
                Some(&summary.header.id),
            ];
            search
                .as_ref()
                .is_none_or(|word| {
                    texts
                        .iter()
                        .flatten()
                        .any(|text| text.to_lowercase().contains(word))
                })
                .then_some(())?;
            summary.first_prompt = summary
                .first_prompt
                .map(|prompt| head(&mask(&head(&prompt, 2000)), 500).into_owned());
            let in_project = summary
                .header
                .cwd
                .as_ref()
                .is_some_and(|cwd| cwd.starts_with(root));
            Some(SessionInfo {
                log: log.clone(),
                summary,
                modified,
                in_project,
            })
        };
        // Logs are opened in growing batches, so that a project with many recent sessions never reads the old ones.
        let (mut found, mut elsewhere) = (Vec::new(), Vec::new());
        in_batches(&dated, query.limit, &mut found, |batch| {
            let is_here = map_in_parallel(batch, |(_, log)| {
                log.cwd()
                    .is_ok_and(|cwd| cwd.is_some_and(|cwd| cwd.starts_with(root)))
            });
            let (here, others): (Vec<_>, Vec<_>) =
                batch.iter().zip(is_here).partition(|(_, is_here)| *is_here);
            elsewhere.extend(others.into_iter().map(|(dated, _)| *dated));
            map_in_parallel(&here, |(dated, _)| describe(dated))
        });
        in_batches(&elsewhere, query.limit, &mut found, |batch| {
            map_in_parallel(batch, describe)
        });
        found
    }

    /// The log whose session's id is `id`, or is the only one to start with it.
    pub fn find_log(&self, id: &str, agent: Option<Agent>) -> Result<Log> {
        find_log(&self.environment, id, agent)
    }
}

fn in_batches<T, U>(
    mut items: &[T],
    limit: usize,
    found: &mut Vec<U>,
    mut look: impl FnMut(&[T]) -> Vec<Option<U>>,
) {
    let mut size = limit.saturating_sub(found.len());
    while found.len() < limit && !items.is_empty() {
        found.extend(
            look(items.split_off(..size.min(items.len())).unwrap_or_default())
                .into_iter()
                .flatten(),
        );
        size = size.saturating_mul(3);
    }
    found.truncate(limit);
}
