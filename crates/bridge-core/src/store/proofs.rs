//! The table of proofs.

use aho_corasick::AhoCorasick;
use codex_peek_contract::{Change, Proof};
use jiff::Timestamp;
use rusqlite::params;

use super::Database;
use crate::{
    attribution::Checkout,
    sys::{Error, Result, files},
};

impl Database {
    /// The project's proofs, newest first, up to `limit`.
    pub fn proofs(&self, checkout: &Checkout, limit: Option<u32>) -> Result<Vec<Proof>> {
        let sql = "SELECT json FROM proofs WHERE project = ? ORDER BY rowid DESC LIMIT ?";
        self.records(
            sql,
            params![checkout.project_key(), limit.map_or(-1, i64::from)],
        )
    }

    pub fn proof(&self, checkout: &Checkout, id: &str) -> Result<Option<Proof>> {
        let sql = "SELECT json FROM proofs WHERE project = ? AND id = ?";
        Ok(self.records(sql, [checkout.project_key(), id])?.pop())
    }

    /// Up to two proofs whose id starts with `start`, which is enough to tell whether it is ambiguous.
    pub fn proofs_starting_with(&self, checkout: &Checkout, start: &str) -> Result<Vec<Proof>> {
        let sql =
            "SELECT json FROM proofs WHERE project = ?1 AND substr(id, 1, length(?2)) = ?2 LIMIT 2";
        self.records(sql, [checkout.project_key(), start])
    }

    /// The proofs about any path of `change`, newest first.
    pub fn proofs_touching(&self, checkout: &Checkout, change: &Change) -> Result<Vec<Proof>> {
        // Most proofs are about other files, and searching one's text takes a fraction of the time of parsing it.
        let spellings = change
            .paths()
            .map(|path| serde_json::json!(path).to_string());
        let search =
            AhoCorasick::new(spellings).map_err(|error| Error::Invalid(error.to_string()))?;
        let sql = "SELECT json FROM proofs WHERE project = ? ORDER BY rowid DESC";
        let candidates = self.rows(sql, [checkout.project_key()], |row| {
            let json = row.get_ref(0)?.as_str()?;
            Ok(search.is_match(json).then(|| self.decode::<Proof>(json)))
        })?;

        let mut proofs = candidates
            .into_iter()
            .flatten()
            .collect::<Result<Vec<_>>>()?;
        proofs.retain(|proof| proof.change.paths().any(|path| change.get(path).is_some()));
        Ok(proofs)
    }

    /// The proofs of the newest waivers after `since`, up to `limit`.
    pub fn waivers(
        &self,
        checkout: &Checkout,
        since: Option<Timestamp>,
        limit: u32,
    ) -> Result<Vec<Proof>> {
        let sql = "SELECT json FROM proofs WHERE project = ? AND time > ? AND json ->> '$.data.basis' = 'waived'
            ORDER BY rowid DESC LIMIT ?";
        let since = since.map_or(i64::MIN, Timestamp::as_millisecond);
        self.records(sql, params![checkout.project_key(), since, limit])
    }

    pub(super) fn proofs_since(&self, checkout: &Checkout, since: Timestamp) -> Result<Vec<Proof>> {
        let sql = "SELECT json FROM proofs WHERE project = ? AND time >= ?";
        self.records(sql, params![checkout.project_key(), since.as_millisecond()])
    }

    pub(super) fn keep_proof(&self, checkout: &Checkout, proof: &Proof) -> Result<()> {
        let row = params![
            proof.id,
            checkout.project_key(),
            proof.time.as_millisecond(),
            files::encode(proof)?
        ];
        self.execute("INSERT OR IGNORE INTO proofs VALUES (?, ?, ?, ?)", row)?;
        Ok(())
    }
}
