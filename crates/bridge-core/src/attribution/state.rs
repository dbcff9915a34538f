//! What is remembered about a worktree between calls, and what has changed there since.

use std::collections::BTreeMap;

use codex_peek_contract::{Backlog, Changed, Ledger};
use gix::ObjectId;
use serde::{Deserialize, Serialize};
use tracing::debug;

use super::Attribution;
use crate::sys::{OrLog, Result};

/// All that the gate keeps about one worktree. It serialises with serde.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct WorktreeState {
    /// Its debt, findings and alerts.
    pub ledger: Ledger,
    #[serde(default)]
    pub(crate) searched: Option<Searched>,
}

/// How a worktree stood when it was last searched for work without a pass.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Searched {
    /// The snapshot's.
    pub generation: u64,
    /// The commit that each repository had checked out, by its prefix.
    heads: BTreeMap<String, String>,
}

impl Attribution<'_> {
    pub(super) fn as_searched(&self) -> Searched {
        let repositories = &self.files.repositories;
        let mut heads = BTreeMap::new();
        for repository in repositories.each() {
            if let Some(head) = repositories
                .trees(repository)
                .and_then(|trees| trees.head())
            {
                heads.insert(
                    String::from_utf8_lossy(&repository.prefix).into_owned(),
                    head.to_string(),
                );
            }
        }
        Searched {
            generation: self.snapshot.generation(),
            heads,
        }
    }

    /// The paths that may have come to hold some of `backlog` since `state` was searched.
    pub(super) fn changed_since_search(
        &self,
        state: &WorktreeState,
        backlog: &Backlog,
    ) -> Result<Changed> {
        if backlog.is_empty() && state.ledger.contents().next().is_none() {
            return Ok(Changed::default());
        }
        if let Some(changed) = state
            .searched
            .as_ref()
            .and_then(|searched| self.changed_since(searched))
        {
            return Ok(changed);
        }

        // A file that is as it was in a commit from before all the edits holds none of them.
        debug!("searching all that has changed since the oldest edit without a pass");
        let mut changed = Changed::default();
        changed
            .paths
            .extend(self.since_commit(None)?.paths().cloned());
        if let Some(oldest) = self.oldest_commit(backlog) {
            changed
                .paths
                .extend(self.since_commit(Some(oldest))?.paths().cloned());
        }
        Ok(changed)
    }

    /// `None` if the snapshot or a commit of that search is lost.
    fn changed_since(&self, searched: &Searched) -> Option<Changed> {
        let mut changed = Changed::default();
        if searched.generation != self.snapshot.generation() {
            let earlier = self.checkout.worktree().stored(searched.generation);
            let change = self
                .snapshot
                .since(&earlier.or_log("the last searched snapshot is lost")?);
            changed.paths.extend(change.paths().cloned());
        }

        let repositories = &self.files.repositories;
        for repository in repositories.each() {
            let Some(trees) = repositories.trees(repository) else {
                continue;
            };
            let old = searched
                .heads
                .get(&*String::from_utf8_lossy(&repository.prefix));
            let old: Option<ObjectId> = old.iter().flat_map(|id| id.parse()).next();
            let new = trees.head();
            if old == new {
                continue;
            }
            let (edits, _) = trees
                .difference(&repository.prefix, [old, new])
                .or_log("the last searched commit is lost")?;
            changed
                .paths
                .extend(edits.into_iter().map(|(path, _)| path));
            if let (Some(old), Some(new)) = (old, new) {
                changed.has_switched |= !trees.is_ancestor(old, new);
            }
        }
        Some(changed)
    }

    fn oldest_commit(&self, backlog: &Backlog) -> Option<ObjectId> {
        let repositories = &self.files.repositories;
        let (top, _) = repositories.around(b"")?;
        let trees = repositories.trees(top)?;
        let commits = backlog
            .origins()
            .filter_map(|origin| origin.commit.as_ref());
        commits
            .flat_map(|id| id.parse())
            .find(|id: &ObjectId| trees.has_object(id))
    }
}
