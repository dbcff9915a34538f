//! The gate's store on SQLite.

use std::{
    fmt,
    sync::{Mutex, PoisonError},
};

use codex_peek_contract::{Backlog, Finding, Proof, Review};
use jiff::Timestamp;

use super::Database;
use crate::{
    attribution::{Checkout, WorktreeState},
    gate::{Store, Update, Wait},
    sys::Result,
};

/// The history in `history.db` in the gate's state folder, as the `codex-peek` program keeps it. It opens the
/// database at its first use, and keeps it open until it is dropped.
#[derive(Default)]
pub struct SqliteStore {
    database: Mutex<Option<Database>>,
}

impl fmt::Debug for SqliteStore {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("SqliteStore")
            .finish_non_exhaustive()
    }
}

impl SqliteStore {
    /// Runs `query` if there is a database. Reading creates none.
    fn read<T: Default>(
        &self,
        checkout: &Checkout,
        query: impl FnOnce(&Database) -> Result<T>,
    ) -> Result<T> {
        // A panic rolls its transaction back, so the connection is sound after one.
        let mut database = self.database.lock().unwrap_or_else(PoisonError::into_inner);
        if database.is_none() {
            *database = Database::existing(checkout.environment())?;
        }
        match &*database {
            Some(database) => query(database),
            None => Ok(T::default()),
        }
    }
}

impl Store for SqliteStore {
    fn load(&self, checkout: &Checkout) -> Result<WorktreeState> {
        self.read(checkout, |database| database.state(checkout))
    }

    fn backlog(&self, checkout: &Checkout) -> Result<Backlog> {
        self.read(checkout, |database| {
            database.backlog(checkout.project_key())
        })
    }

    fn update(&self, checkout: &Checkout, update: Update<'_>) -> Result<()> {
        let mut slot = self.database.lock().unwrap_or_else(PoisonError::into_inner);
        let database = match &mut *slot {
            Some(database) => database,
            empty => empty.insert(Database::open(checkout.environment())?),
        };
        database.update_state(checkout, update)
    }

    fn last_review(&self, checkout: &Checkout) -> Result<Option<(i64, Review)>> {
        self.read(checkout, |database| database.last_review(checkout))
    }

    fn proofs_since(&self, checkout: &Checkout, since: Timestamp) -> Result<Vec<Proof>> {
        self.read(checkout, |database| database.proofs_since(checkout, since))
    }

    fn withdrawn_or_waived(&self, checkout: &Checkout) -> Result<Vec<Finding>> {
        self.read(checkout, |database| database.withdrawn_or_waived(checkout))
    }

    fn note_wait(&self, checkout: &Checkout, wait: &Wait<'_>) -> Result<()> {
        self.read(checkout, |database| database.keep_wait(checkout, wait))
    }

    fn prune(&self, checkout: &Checkout) -> Result<()> {
        self.read(checkout, |database| database.prune_reviews(checkout))
    }
}
