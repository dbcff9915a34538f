//! Finds what else a change touches, in three ways:
//!
//! - *Related files* are ranked from git history and shared names, without a model.
//! - An *impact map* is written by a model, the scout, from a package of facts about the project.
//! - The *journal* keeps the links between files that reviews have found.

mod extension;
mod history;
mod identifiers;
mod journal;
mod map;
mod package;
mod plan_gate;
mod publish;
mod rank;
mod related;
mod renames;
mod replay;
mod words;

use crate::{attribution::Checkout, gate::Gate};

pub(crate) use self::extension::ScoutExtension;
pub use self::{
    journal::{JournalEntry, Mark, Trust},
    map::{Impact, ImpactMap, MapRequest, StoredMap},
    publish::Published,
    rank::{Reason, RelatedFile},
    related::Related,
    replay::Replay,
};

/// The scouting operations for one worktree.
pub(crate) struct Scout {
    pub gate: Gate,
    pub checkout: Checkout,
}
