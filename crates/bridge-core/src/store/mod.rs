//! History: one SQLite database with numbered migrations.

mod moves;
mod queries;

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    time::Duration,
};

use codex_peek_contract::{
    Content, Finding, Ledger, Member, Record, RepoPath, Request, ReviewerRun,
};
use rusqlite::{
    Connection, ErrorCode, OpenFlags, OptionalExtension, Params, Row, TransactionBehavior, params,
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

pub use self::queries::{LaneStats, Spread, Stats, StatsQuery};
use crate::{Bridge, Error, Project, error::Result, files, git::Marks};

/// A released migration never changes. Add a new one.
const MIGRATIONS: &[&str] = &[
    include_str!("001-history.sql"),
    include_str!("002-requests-and-journal.sql"),
];
/// How many of the newest requests are kept. One can have half a megabyte.
const KEPT_REQUESTS: u32 = 200;
/// How many of each project's newest reviews are kept. Proofs do not depend on them.
const KEPT_REVIEWS: u32 = 10_000;

/// What the gate keeps about one worktree.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Books {
    pub ledger: Ledger,
    /// The reflogs when the debt was last compared with the files.
    pub marks: Marks,
    /// Each sleeping edit that was not found in what its path then held, so that it is not sought there again.
    #[serde(default)]
    pub not_merged: BTreeSet<(RepoPath, [Content; 3])>,
}

pub(crate) struct Store {
    connection: Connection,
    path: PathBuf,
}

impl Bridge {
    pub(crate) fn store(&self) -> Result<Store> {
        let path = self.state().join("history.db");
        // SQLite gives its journal the mode of this file. Closing a descriptor of an open database would drop its
        // locks, so an existing one is left alone.
        if !path.exists() {
            let _lock = files::Lock::acquire(&self.state().join("locks/history"))?;
            if !path.exists() {
                files::open_private(&path)?;
            }
        }
        Store::open(path, false)
    }

    /// Whether the database in the state folder is one that we made. Asking changes nothing.
    pub(crate) fn has_own_store(&self) -> bool {
        let sql = "SELECT count(*) FROM sqlite_schema WHERE name IN ('worktrees', 'findings', 'reviews', 'proofs')";
        let connection = Connection::open_with_flags(
            self.state().join("history.db"),
            OpenFlags::SQLITE_OPEN_READ_ONLY,
        );
        connection.and_then(|connection| connection.query_row(sql, [], |row| row.get::<_, u32>(0)))
            == Ok(4)
    }

    /// For reading. It creates nothing.
    pub(crate) fn existing_store(&self) -> Result<Option<Store>> {
        let path = self.state().join("history.db");
        path.exists()
            .then(|| Store::open(path, self.is_read_only()))
            .transpose()
    }
}

impl Project {
    pub(crate) fn books(&self) -> Result<Books> {
        self.bridge
            .existing_store()?
            .map_or_else(|| Ok(Books::default()), |store| store.books(self))
    }
}

fn failure(path: &Path, error: rusqlite::Error) -> Error {
    match error.sqlite_error_code() {
        Some(ErrorCode::NotADatabase | ErrorCode::DatabaseCorrupt) => Error::damaged(
            path,
            format!("{error}; move it away to start a new history"),
        ),
        _ => Error::Database {
            path: path.to_owned(),
            source: error.into(),
        },
    }
}

impl Store {
    fn open(path: PathBuf, read_only: bool) -> Result<Self> {
        let connection = match read_only && !path.with_extension("db-wal").exists() {
            // Even a reader makes the log's files, unless it is promised that no one writes.
            true => {
                let escaped = path
                    .to_string_lossy()
                    .replace('%', "%25")
                    .replace('?', "%3f")
                    .replace('#', "%23");
                Connection::open_with_flags(
                    format!("file:{escaped}?immutable=1"),
                    OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI,
                )
            }
            false => Connection::open_with_flags(
                &path,
                OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX,
            ),
        };
        let store = Self {
            connection: connection.map_err(|error| failure(&path, error))?,
            path,
        };
        store.checked(store.connection.busy_timeout(Duration::from_secs(30)))?;
        store.checked(
            store
                .connection
                .pragma_update(None, "synchronous", "NORMAL"),
        )?;
        if store.version()? < MIGRATIONS.len() {
            store.migrate()?;
        }
        Ok(store)
    }

    fn version(&self) -> Result<usize> {
        let version: u32 = self.checked(self.connection.pragma_query_value(
            None,
            "user_version",
            |row| row.get(0),
        ))?;
        if version as usize > MIGRATIONS.len() {
            Err(Error::Newer(self.path.clone()))
        } else {
            Ok(version as usize)
        }
    }

    fn migrate(&self) -> Result<()> {
        // Switching the journal mode does not wait for other connections, so only one process may try.
        let _lock = files::Lock::acquire(&self.path.with_file_name("locks").join("history"))?;
        let tables: Vec<String> =
            self.rows("SELECT name FROM sqlite_schema LIMIT 1", [], |row| {
                row.get(0)
            })?;
        if self.version()? == 0 && !tables.is_empty() {
            return Err(Error::damaged(
                &self.path,
                "it is another program's database; set CODEX_PEEK_HOME to another folder",
            ));
        }
        self.checked(self.connection.pragma_update(None, "journal_mode", "WAL"))?;
        self.transaction(|| {
            MIGRATIONS[self.version()?..]
                .iter()
                .try_for_each(|sql| self.checked(self.connection.execute_batch(sql)))?;
            self.checked(self.connection.pragma_update(
                None,
                "user_version",
                MIGRATIONS.len() as u32,
            ))
        })
    }

    fn checked<T>(&self, result: rusqlite::Result<T>) -> Result<T> {
        result.map_err(|error| failure(&self.path, error))
    }

    /// All or nothing. Inside another transaction, it is part of that one.
    pub fn transaction<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        if !self.connection.is_autocommit() {
            return work();
        }
        let transaction = self.checked(rusqlite::Transaction::new_unchecked(
            &self.connection,
            TransactionBehavior::Immediate,
        ))?;
        let result = work()?;
        self.checked(transaction.commit())?;
        Ok(result)
    }

    pub fn execute(&self, sql: &str, params: impl Params) -> Result<usize> {
        self.checked(
            self.connection
                .prepare_cached(sql)
                .and_then(|mut statement| statement.execute(params)),
        )
    }

    pub fn rows<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        self.checked(
            self.connection
                .prepare(sql)
                .and_then(|mut statement| statement.query_map(params, read)?.collect()),
        )
    }

    /// The decoded first column of each row.
    pub fn records<T: DeserializeOwned>(&self, sql: &str, params: impl Params) -> Result<Vec<T>> {
        self.rows(sql, params, |row| {
            Ok(files::decode(&self.path, row.get_ref(0)?.as_bytes()?))
        })?
        .into_iter()
        .collect()
    }

    pub fn decode<T: DeserializeOwned>(&self, json: &str) -> Result<T> {
        files::decode(&self.path, json.as_bytes())
    }

    /// Reads every page, to find damage that no query has met yet.
    pub fn check(&self) -> Result<()> {
        let faults: Vec<String> = self.rows("PRAGMA quick_check(3)", [], |row| row.get(0))?;
        if faults == ["ok"] {
            Ok(())
        } else {
            Err(Error::damaged(&self.path, faults.join("; ")))
        }
    }

    pub fn books(&self, project: &Project) -> Result<Books> {
        Ok(self
            .records(
                "SELECT json FROM worktrees WHERE worktree = ?",
                [project.worktree.key()],
            )?
            .pop()
            .unwrap_or_default())
    }

    /// Changes a worktree's books and stores the reviews, proofs and findings that this gives, all or nothing.
    pub fn update<T>(
        &self,
        project: &Project,
        change: impl FnOnce(&mut Books) -> Result<T>,
    ) -> Result<T> {
        self.transaction(|| {
            let mut books = self.books(project)?;
            let last = self.connection.query_row(
                "SELECT max(number) FROM findings WHERE project = ?",
                [&*project.key],
                |row| row.get(0),
            );
            books
                .ledger
                .number_findings_after(self.checked(last.optional())?.flatten().unwrap_or(0));
            let result = change(&mut books)?;
            books
                .ledger
                .take_records()
                .iter()
                .try_for_each(|record| self.keep(project, record))?;
            books
                .ledger
                .findings()
                .try_for_each(|finding| self.keep_finding(project, finding))?;
            let row = params![
                project.worktree.key(),
                &*project.key,
                project.root().to_string_lossy(),
                files::encode(&books)?
            ];
            self.execute("INSERT OR REPLACE INTO worktrees VALUES (?, ?, ?, ?)", row)?;
            Ok(result)
        })
    }

    fn keep(&self, project: &Project, record: &Record) -> Result<()> {
        match record {
            Record::Closed(finding) => self.keep_finding(project, finding),
            Record::Proof(proof) => {
                let row = params![
                    proof.id,
                    &*project.key,
                    proof.time.as_millisecond(),
                    files::encode(proof)?
                ];
                self.execute("INSERT OR IGNORE INTO proofs VALUES (?, ?, ?, ?)", row)
                    .map(drop)
            }
            Record::Review(review) => {
                let (time, outcome) = (review.time.as_millisecond(), review.outcome.to_string());
                for run in &review.reviewers {
                    let row = params![
                        &*project.key,
                        time,
                        run.model.as_ref().unwrap_or(&run.agent),
                        run.usage.total() as i64
                    ];
                    self.execute("INSERT INTO spending VALUES (?, ?, ?, ?)", row)?;
                    self.keep_thread(project, run)?;
                }
                let milliseconds = review
                    .reviewers
                    .iter()
                    .map(|run| run.milliseconds as i64)
                    .max()
                    .unwrap_or(0);
                let tokens = review
                    .reviewers
                    .iter()
                    .map(|run| run.usage.total() as i64)
                    .fold(0, i64::saturating_add);
                let row = params![
                    &*project.key,
                    project.worktree.key(),
                    time,
                    review.round,
                    outcome,
                    milliseconds,
                    tokens,
                    files::encode(review)?
                ];
                self.execute(
                    "INSERT INTO reviews VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)",
                    row,
                )
                .map(drop)
            }
            _ => Ok(()),
        }
    }

    /// Adds to a review what its members were sent.
    pub fn keep_requests(&self, review: i64, requests: &[(Member, Request)]) -> Result<()> {
        for (member, request) in requests {
            let row = params![review, member.to_string(), request.text, request.hunks];
            self.execute("INSERT INTO requests VALUES (?, ?, ?, ?)", row)?;
        }
        let sql = "DELETE FROM requests WHERE rowid <= (SELECT rowid FROM requests ORDER BY rowid DESC LIMIT 1 OFFSET ?)";
        self.execute(sql, [KEPT_REQUESTS]).map(drop)
    }

    pub fn prune_reviews(&self, project: &Project) -> Result<()> {
        let mut pruned = 0;
        for table in ["reviews", "spending"] {
            let last = format!(
                "SELECT rowid FROM {table} WHERE project = ?1 ORDER BY rowid DESC LIMIT 1 OFFSET ?2"
            );
            let sql = format!("DELETE FROM {table} WHERE project = ?1 AND rowid <= ({last})");
            pruned += self.execute(&sql, params![&*project.key, KEPT_REVIEWS])?;
        }
        // An ended finding goes with its review, unless the journal rests on it or the numbering does.
        let sql = "DELETE FROM findings WHERE project = ?1 AND state NOT IN ('open', 'parked', 'ask-user')
            AND time < (SELECT min(time) FROM reviews WHERE project = ?1)
            AND number < (SELECT max(number) FROM findings WHERE project = ?1)
            AND number NOT IN (SELECT finding FROM claims JOIN journal ON id = entry WHERE project = ?1)";
        if pruned > 0 {
            self.execute(sql, [&*project.key]).map(drop)
        } else {
            Ok(())
        }
    }

    fn keep_finding(&self, project: &Project, finding: &Finding) -> Result<()> {
        let sql = "INSERT INTO findings VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET state = excluded.state, json = excluded.json";
        let time = project.bridge.now().as_millisecond();
        self.execute(
            sql,
            params![
                &*project.key,
                finding.id.0,
                project.worktree.key(),
                time,
                finding.state.to_string(),
                files::encode(finding)?
            ],
        )
        .map(drop)
    }

    pub fn keep_thread(&self, project: &Project, run: &ReviewerRun) -> Result<()> {
        let Some(thread) = &run.thread else {
            return Ok(());
        };
        let row = params![
            thread,
            run.agent,
            &*project.key,
            project.bridge.now().as_millisecond()
        ];
        self.execute("INSERT OR REPLACE INTO threads VALUES (?, ?, ?, ?)", row)
            .map(drop)
    }
}
