//! The table of findings.

use codex_peek_contract::{Finding, FindingId};
use rusqlite::params;

use super::Database;
use crate::{
    attribution::Checkout,
    sys::{Result, files},
};

impl Database {
    /// The finding `id` as it stands now.
    pub fn finding(&self, checkout: &Checkout, id: FindingId) -> Result<Option<Finding>> {
        let sql = "SELECT json FROM findings WHERE project = ? AND number = ?";
        Ok(self
            .records(sql, params![checkout.project_key(), id.0])?
            .pop())
    }

    /// Every finding that is kept of the project, oldest first.
    pub fn all_findings(&self, checkout: &Checkout) -> Result<Vec<Finding>> {
        self.records(
            "SELECT json FROM findings WHERE project = ? ORDER BY number",
            [checkout.project_key()],
        )
    }

    /// Those that were withdrawn or waived, oldest first.
    pub fn withdrawn_or_waived(&self, checkout: &Checkout) -> Result<Vec<Finding>> {
        self.records(
            "SELECT json FROM findings WHERE project = ? AND state IN ('withdrawn', 'waived') ORDER BY number",
            [checkout.project_key()],
        )
    }

    /// Replaces the record of `finding`. Its time and its worktree stay.
    pub fn rewrite_finding(&self, checkout: &Checkout, finding: &Finding) -> Result<()> {
        let sql = "UPDATE findings SET json = ? WHERE project = ? AND number = ?";
        self.execute(
            sql,
            params![
                files::encode(finding)?,
                checkout.project_key(),
                finding.id.0
            ],
        )?;
        Ok(())
    }

    pub(super) fn last_finding_number(&self, checkout: &Checkout) -> Result<u32> {
        let sql = "SELECT max(number) FROM findings WHERE project = ?";
        Ok(self.value(sql, [checkout.project_key()])?.unwrap_or(0))
    }

    pub(super) fn keep_finding(&self, checkout: &Checkout, finding: &Finding) -> Result<()> {
        let sql = "INSERT INTO findings VALUES (?, ?, ?, ?, ?, ?)
            ON CONFLICT DO UPDATE SET state = excluded.state, json = excluded.json";
        let row = params![
            checkout.project_key(),
            finding.id.0,
            checkout.worktree().key(),
            checkout.environment().now().as_millisecond(),
            finding.state.to_string(),
            files::encode(finding)?
        ];
        self.execute(sql, row)?;
        Ok(())
    }

    /// An ended finding goes with its review, unless the journal rests on it or the numbering does.
    pub(super) fn prune_findings(&self, checkout: &Checkout) -> Result<()> {
        let sql = "DELETE FROM findings WHERE project = ?1 AND state NOT IN ('open', 'parked', 'ask-user')
            AND time < (SELECT min(time) FROM reviews WHERE project = ?1)
            AND number < (SELECT max(number) FROM findings WHERE project = ?1)
            AND number NOT IN (SELECT finding FROM claims JOIN journal ON id = entry WHERE project = ?1)";
        self.execute(sql, [checkout.project_key()])?;
        Ok(())
    }
}
