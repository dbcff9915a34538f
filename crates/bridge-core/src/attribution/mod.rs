//! Whose change it is, and where work without a pass is now.

mod checkout;
mod files;
mod following;
mod newly_ignored;
mod session;
mod state;
mod turn;
mod uncommitted;
mod work;

pub use self::{checkout::Checkout, state::WorktreeState};
pub(crate) use self::{
    checkout::{read_contract, settings_in},
    files::Files,
    newly_ignored::snapshot_after,
    session::{Session, all_turns},
    turn::{Baseline, OpenTurn, transcript_log},
    work::Attribution,
};
