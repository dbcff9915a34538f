//! What else a change touches: related files with no model, an impact map with one, and a journal of the links
//! that reviews have found.

mod deepseek;
mod history;
mod identifiers;
mod journal;
mod map;
mod plan_gate;
mod publish;
mod rank;
mod related;
mod replay;
mod words;

pub use self::{
    journal::{JournalEntry, Mark, Trust},
    map::{Impact, ImpactMap, MapRequest, StoredMap},
    publish::Published,
    rank::{Reason, RelatedFile},
    related::Related,
    replay::Replay,
};
