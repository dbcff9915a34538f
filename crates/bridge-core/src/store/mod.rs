//! Where the history is kept. All SQL is here.

mod database;
mod findings;
mod jobs;
#[cfg(feature = "scout")]
mod journal;
mod memory;
mod moves;
mod proofs;
mod relocation;
mod reviews;
#[cfg(feature = "handoff")]
mod runs;
mod sqlite;
mod stats;
mod worktrees;

#[cfg(feature = "scout")]
pub(crate) use self::journal::JournalRow;
#[cfg(feature = "handoff")]
pub(crate) use self::runs::RunRow;
pub(crate) use self::{
    database::Database,
    jobs::JobRow,
    moves::{Move, follow_move},
};
pub use self::{
    memory::MemoryStore,
    reviews::{ReviewQuery, SentRequest},
    sqlite::SqliteStore,
    stats::{LaneStats, Spread, Stats},
};
