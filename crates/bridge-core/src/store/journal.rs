//! The tables of the journal: links between two files, and the findings that claim them.

use codex_peek_contract::{Finding, text::one_line};
use jiff::Timestamp;
use rusqlite::params;

use super::Database;
use crate::{attribution::Checkout, sys::Result};

/// One link with one of its claims, or with none if it has none.
pub(crate) struct JournalRow {
    pub id: i64,
    pub files: [String; 2],
    /// What a person said of the link, and the number of its last finding at that time.
    pub mark: Option<(String, u32)>,
    pub note: Option<String>,
    /// The title of the claim's finding.
    pub title: Option<String>,
    /// The finding's number, the time of its review, and how it stands now.
    pub claim: Option<(u32, i64, String)>,
}

impl Database {
    /// The project's links in the order of their ids, each with its claims, oldest first.
    pub fn journal(&self, checkout: &Checkout) -> Result<Vec<JournalRow>> {
        let sql = "SELECT id, one, other, mark, marked_after, note, finding, claims.time, title, state FROM journal
            LEFT JOIN claims ON entry = id LEFT JOIN findings ON findings.project = journal.project AND number = finding
            WHERE journal.project = ? ORDER BY id, finding";
        self.rows(sql, [checkout.project_key()], |row| {
            let mark: Option<String> = row.get("mark")?;
            let claim = match (row.get("finding")?, row.get("time")?, row.get("state")?) {
                (Some(number), Some(time), Some(state)) => Some((number, time, state)),
                _ => None,
            };
            Ok(JournalRow {
                id: row.get("id")?,
                files: [row.get("one")?, row.get("other")?],
                mark: mark.zip(row.get("marked_after")?),
                note: row.get("note")?,
                title: row.get("title")?,
                claim,
            })
        })
    }

    /// Notes that `finding`, from a review at `time`, ties two files together.
    pub fn add_claim(
        &self,
        checkout: &Checkout,
        files: [String; 2],
        finding: &Finding,
        time: Timestamp,
    ) -> Result<()> {
        let entry = self.journal_entry(checkout, files)?;
        let row = params![
            entry,
            finding.id.0,
            time.as_millisecond(),
            one_line(&finding.remark.title, 300)
        ];
        self.execute("INSERT OR IGNORE INTO claims VALUES (?, ?, ?, ?)", row)?;
        Ok(())
    }

    /// Puts a person's `mark` on the link between two files, and returns the link's id.
    pub fn mark_link(
        &self,
        checkout: &Checkout,
        files: [String; 2],
        mark: &str,
        note: Option<&str>,
    ) -> Result<i64> {
        // A note against a link is no reason for it, nor the other way round.
        let sql = "UPDATE journal SET mark = ?1,
            note = coalesce(?2, iif((mark IN ('confirm', 'pin')) = (?1 IN ('confirm', 'pin')), note, NULL)),
            marked_after = (SELECT coalesce(max(finding), 0) FROM claims WHERE entry = ?3) WHERE id = ?3";
        let id = self.journal_entry(checkout, files)?;
        self.execute(sql, params![mark, note, id])?;
        Ok(id)
    }

    /// The id of the link between two files, which is added if it is new.
    fn journal_entry(&self, checkout: &Checkout, mut files: [String; 2]) -> Result<i64> {
        files.sort();
        let sql = "INSERT INTO journal (project, one, other) VALUES (?, ?, ?)
            ON CONFLICT DO UPDATE SET one = one RETURNING id";
        Ok(self.rows(
            sql,
            params![checkout.project_key(), files[0], files[1]],
            |row| row.get(0),
        )?[0])
    }
}
