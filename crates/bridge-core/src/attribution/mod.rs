//! Whose change it is, and where work without a pass is now.

mod baselines;
mod checkout;
mod commits;
mod files;
mod newly_ignored;
mod owners;
mod session;
mod state;
mod task_log;
mod tracking;
mod turn;
mod uncommitted;
mod work;
mod workspace;

pub use self::{checkout::Checkout, state::WorktreeState};
pub(crate) use self::{
    checkout::{read_contract, settings_in},
    files::Files,
    newly_ignored::snapshot_after_turns,
    session::{Session, all_turns},
    task_log::{ENTRY_LIMIT, TaskLog},
    tracking::{Attribution, task_of},
    turn::{Baseline, OpenTurn, has_readable_logs, transcript_log},
};
