//! The table of each worktree's state.

use codex_peek_contract::Record;
use rusqlite::params;

use super::Database;
use crate::{
    attribution::{Checkout, WorktreeState},
    gate::{NewHistory, Update},
    sys::{Result, files},
};

impl Database {
    pub fn state(&self, checkout: &Checkout) -> Result<WorktreeState> {
        let sql = "SELECT json FROM worktrees WHERE worktree = ?";
        Ok(self
            .records(sql, [checkout.worktree().key()])?
            .pop()
            .unwrap_or_default())
    }

    /// Changes a worktree's state and stores the history that this gives, all or nothing.
    pub(super) fn update_state(&self, checkout: &Checkout, update: Update<'_>) -> Result<()> {
        self.transaction(|| {
            let mut state = self.state(checkout)?;
            // The worktrees of a project share one sequence of findings.
            state
                .ledger
                .number_findings_after(self.last_finding_number(checkout)?);
            let history = update(&mut state)?;

            self.keep_history(checkout, &history)?;
            for finding in state.ledger.findings() {
                self.keep_finding(checkout, finding)?;
            }
            let root = checkout.root().to_string_lossy();
            let row = params![
                checkout.worktree().key(),
                checkout.project_key(),
                root,
                files::encode(&state)?
            ];
            self.execute("INSERT OR REPLACE INTO worktrees VALUES (?, ?, ?, ?)", row)?;
            Ok(())
        })
    }

    /// The top of every worktree that has a history.
    pub fn all_worktree_roots(&self) -> Result<Vec<String>> {
        self.rows("SELECT root FROM worktrees", [], |row| row.get(0))
    }

    fn keep_history(&self, checkout: &Checkout, history: &NewHistory) -> Result<()> {
        let mut has_review = false;
        for record in &history.records {
            match record {
                Record::Closed(finding) => self.keep_finding(checkout, finding)?,
                Record::Proof(proof) => self.keep_proof(checkout, proof)?,
                Record::Review(review) => {
                    self.keep_review(checkout, review)?;
                    has_review = true;
                }
                _ => {}
            }
        }
        if has_review && let Some(review) = self.last_review_id(checkout)? {
            self.keep_requests(review, &history.requests)?;
        }
        Ok(())
    }
}
