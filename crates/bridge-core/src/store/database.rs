//! The SQLite database, with its numbered migrations.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use rusqlite::{Connection, ErrorCode, OpenFlags, Params, Row, TransactionBehavior};
use serde::de::DeserializeOwned;

use crate::sys::{Environment, Error, Lock, LockName, Result, StateDir, files, is_on_network};

/// A released migration never changes. Add a new one.
const MIGRATIONS: &[&str] = &[
    include_str!("001-history.sql"),
    include_str!("002-requests-and-journal.sql"),
    include_str!("003-backlogs.sql"),
    include_str!("004-waits.sql"),
];
/// The first version that has backlogs.
const WITH_BACKLOGS: usize = 3;

/// An open connection to the history. Each table's queries are in a file of their own.
pub(crate) struct Database {
    connection: Connection,
    path: PathBuf,
}

impl Database {
    /// Opens the database for writing, and creates it if need be.
    pub fn open(environment: &Environment) -> Result<Self> {
        let state = environment.state_dir();
        let path = state.database();
        // SQLite gives its journal the mode of this file. Closing a descriptor of an open database would drop its
        // locks, so an existing one is left alone.
        if !path.exists() {
            let _lock = Lock::acquire(&state.lock(LockName::History))?;
            if !path.exists() {
                files::open_private(&path)?;
            }
        }
        Self::connect(environment, false)
    }

    /// Opens the database for reading. It creates nothing.
    pub fn existing(environment: &Environment) -> Result<Option<Self>> {
        let state = environment.state_dir();
        if !state.database().exists() {
            return Ok(None);
        }
        Self::connect(environment, environment.is_read_only()).map(Some)
    }

    /// The answer of a query, which without a history is empty.
    pub fn read<T: Default>(
        environment: &Environment,
        query: impl FnOnce(&Self) -> Result<T>,
    ) -> Result<T> {
        match Self::existing(environment)? {
            Some(database) => query(&database),
            None => Ok(T::default()),
        }
    }

    /// Deletes the database in the state folder, if it is one that we made.
    pub fn remove_if_ours(state: &StateDir) -> Result<()> {
        let path = state.database();
        let sql = "SELECT count(*) FROM sqlite_schema WHERE name IN ('worktrees', 'findings', 'reviews', 'proofs')";
        let connection = Connection::open_with_flags(&path, OpenFlags::SQLITE_OPEN_READ_ONLY);
        let our_tables = connection
            .and_then(|connection| connection.query_row(sql, [], |row| row.get::<_, u32>(0)));
        if our_tables == Ok(4) {
            for extension in ["db", "db-journal", "db-wal", "db-shm"] {
                files::remove(&path.with_extension(extension))?;
            }
        }
        Ok(())
    }

    fn connect(environment: &Environment, read_only: bool) -> Result<Self> {
        let path = environment.state_dir().database();
        let connection = if read_only && !path.with_extension("db-wal").exists() {
            // Even a reader makes the log's files, unless it is promised that no one writes.
            let escaped = path
                .to_string_lossy()
                .replace('%', "%25")
                .replace('?', "%3f")
                .replace('#', "%23");
            let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
            Connection::open_with_flags(format!("file:{escaped}?immutable=1"), flags)
        } else {
            Connection::open_with_flags(
                &path,
                OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX,
            )
        };
        let connection = connection.map_err(|error| failure(&path, error))?;

        let database = Self { connection, path };
        database.checked(database.connection.busy_timeout(Duration::from_secs(30)))?;
        database.checked(
            database
                .connection
                .pragma_update(None, "synchronous", "NORMAL"),
        )?;
        if database.version()? < MIGRATIONS.len() {
            database.migrate(environment)?;
        }
        if !read_only && is_on_network(&database.path) {
            database.leave_wal_mode()?;
        }
        Ok(database)
    }

    /// A write-ahead log needs memory that all its users share, which those on two machines do not have.
    fn leave_wal_mode(&self) -> Result<()> {
        match self
            .connection
            .pragma_update(None, "journal_mode", "DELETE")
        {
            // Another process still has it open in that mode, so a later one will switch.
            Err(error) if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy) => Ok(()),
            result => self.checked(result),
        }?;
        // Without that log, only this setting survives a loss of power.
        self.checked(self.connection.pragma_update(None, "synchronous", "FULL"))
    }

    fn migrate(&self, environment: &Environment) -> Result<()> {
        let state = environment.state_dir();
        // Switching the journal mode does not wait for other connections, so only one process may try.
        let _lock = Lock::acquire(&state.lock(LockName::History))?;
        let tables: Vec<String> =
            self.rows("SELECT name FROM sqlite_schema LIMIT 1", [], |row| {
                row.get(0)
            })?;
        if self.version()? == 0 && !tables.is_empty() {
            let reason = "it is another program's database; set CODEX_PEEK_HOME to another folder";
            return Err(Error::damaged(&self.path, reason));
        }
        if !is_on_network(&self.path) {
            self.checked(self.connection.pragma_update(None, "journal_mode", "WAL"))?;
        }
        self.transaction(|| {
            let version = self.version()?;
            for sql in &MIGRATIONS[version..] {
                self.checked(self.connection.execute_batch(sql))?;
            }
            if version < WITH_BACKLOGS {
                self.fill_backlogs(environment.now())?;
            }
            self.checked(self.connection.pragma_update(
                None,
                "user_version",
                MIGRATIONS.len() as u32,
            ))
        })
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

    /// All or nothing. Inside another transaction, it is part of that one.
    pub(super) fn transaction<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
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

    pub(super) fn execute(&self, sql: &str, params: impl Params) -> Result<usize> {
        self.checked(
            self.connection
                .prepare_cached(sql)
                .and_then(|mut statement| statement.execute(params)),
        )
    }

    pub(super) fn rows<T>(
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
    pub(super) fn records<T: DeserializeOwned>(
        &self,
        sql: &str,
        params: impl Params,
    ) -> Result<Vec<T>> {
        self.rows(sql, params, |row| {
            Ok(files::decode(&self.path, row.get_ref(0)?.as_bytes()?))
        })?
        .into_iter()
        .collect()
    }

    pub(super) fn decode<T: DeserializeOwned>(&self, json: &str) -> Result<T> {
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

    fn checked<T>(&self, result: rusqlite::Result<T>) -> Result<T> {
        result.map_err(|error| failure(&self.path, error))
    }

    /// The first column of the first row, unless there is none or it is null.
    pub(super) fn value<T: rusqlite::types::FromSql>(
        &self,
        sql: &str,
        params: impl Params,
    ) -> Result<Option<T>> {
        let values: Vec<Option<T>> = self.rows(sql, params, |row| row.get(0))?;
        Ok(values.into_iter().next().flatten())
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
