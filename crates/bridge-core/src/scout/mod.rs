//! What else a change touches: related files with no model, an impact map with one, and a journal of the links
//! that reviews have found.

mod extension;
mod history;
mod identifiers;
mod journal;
mod map;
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

/// Looks around one worktree.
pub(crate) struct Scout {
    pub gate: Gate,
    pub checkout: Checkout,
}
