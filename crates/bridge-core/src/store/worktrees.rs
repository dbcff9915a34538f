//! The tables of each worktree's state and each project's backlog.

use codex_peek_contract::{Backlog, Record};
use jiff::Timestamp;
use rusqlite::params;

use super::Database;
use crate::{
    attribution::{Checkout, WorktreeState},
    gate::{NewHistory, Update},
    sys::{OrLog, Result, files},
};

impl Database {
    pub fn state(&self, checkout: &Checkout) -> Result<WorktreeState> {
        let sql = "SELECT json FROM worktrees WHERE worktree = ?";
        Ok(self
            .records(sql, [checkout.worktree().key()])?
            .pop()
            .unwrap_or_default())
    }

    pub fn backlog(&self, project: &str) -> Result<Backlog> {
        let sql = "SELECT json FROM backlogs WHERE project = ?";
        Ok(self.records(sql, [project])?.pop().unwrap_or_default())
    }

    fn keep_backlog(&self, project: &str, backlog: &Backlog) -> Result<()> {
        let sql = "INSERT INTO backlogs VALUES (?, ?)
            ON CONFLICT DO UPDATE SET json = excluded.json WHERE json != excluded.json";
        self.execute(sql, params![project, files::encode(backlog)?])?;
        Ok(())
    }

    /// Moves the debt that version 2 of the database kept with each worktree to its project's backlog.
    pub(super) fn fill_backlogs(&self, now: Timestamp) -> Result<()> {
        let sql = "SELECT worktree, project, root, json FROM worktrees";
        let rows: Vec<[String; 4]> = self.rows(sql, [], |row| {
            Ok([row.get(0)?, row.get(1)?, row.get(2)?, row.get(3)?])
        })?;
        for [worktree, project, root, json] in rows {
            // A damaged state is left as it is, and reported to whoever uses that worktree.
            let Some(mut state) = self
                .decode::<WorktreeState>(&json)
                .or_log("cannot migrate a worktree")
            else {
                continue;
            };
            let mut backlog = self.backlog(&project)?;
            backlog.take_in(&root, &mut state.ledger, now);
            self.keep_backlog(&project, &backlog)?;
            let sql = "UPDATE worktrees SET json = ? WHERE worktree = ?";
            self.execute(sql, params![files::encode(&state)?, worktree])?;
        }
        Ok(())
    }

    /// Changes a worktree's state and stores the history that this gives, all or nothing.
    pub(super) fn update_state(&self, checkout: &Checkout, update: Update<'_>) -> Result<()> {
        self.transaction(|| {
            let mut state = self.state(checkout)?;
            // The worktrees of a project share one sequence of findings.
            state
                .ledger
                .number_findings_after(self.last_finding_number(checkout)?);
            let mut backlog = self.backlog(checkout.project_key())?;
            let history = update(&mut state, &mut backlog)?;

            self.keep_backlog(checkout.project_key(), &backlog)?;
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
