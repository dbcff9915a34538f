//! One worktree: its contract, and what a person can ask of its gate.

use std::path::{Path, PathBuf};

use codex_peek_contract::{Alert, Contract, ContractFile, FindingId, Mode};

use super::Bridge;
use crate::{
    attribution::Checkout,
    gate::{Draft, ReviewFiles, ReviewOptions, ReviewResult, TeamContract, Waiver},
    hosts::Imported,
    snapshot::Worktree,
    sys::{Observer, Phase, Result},
};

/// One worktree of a project. A project is a git common directory, or a plain folder where the gate was turned
/// on. Its subfolders, symlinks and linked worktrees share one contract.
#[derive(Clone, Debug)]
pub struct Project {
    pub(super) bridge: Bridge,
    pub(super) checkout: Checkout,
}

impl AsRef<Checkout> for Project {
    fn as_ref(&self) -> &Checkout {
        &self.checkout
    }
}

impl Project {
    /// The top of the worktree.
    pub fn root(&self) -> &Path {
        self.checkout.root()
    }

    /// Whether it is a git work tree.
    pub fn is_git(&self) -> bool {
        self.checkout.is_git()
    }

    /// Its files, for snapshots.
    pub fn worktree(&self) -> &Worktree {
        self.checkout.worktree()
    }

    /// Where its contract is, or would be.
    pub fn contract_path(&self) -> PathBuf {
        self.checkout.contract_path()
    }

    /// Its contract as text. A project that never had one has the default, with the gate off.
    pub fn contract_file(&self) -> Result<ContractFile> {
        self.checkout.contract_file()
    }

    /// Its settings.
    pub fn contract(&self) -> Result<Contract> {
        self.checkout.contract()
    }

    /// Edits the contract under a lock, creating it first if need be.
    pub fn edit_contract<T>(&self, edit: impl FnOnce(&mut ContractFile) -> Result<T>) -> Result<T> {
        self.bridge
            .gate()
            .contract_editor(&self.checkout)
            .edit(edit)
    }

    /// The contract that the repository carries for its team, if it has one.
    pub fn team_contract(&self) -> Option<TeamContract> {
        self.bridge
            .gate()
            .contract_editor(&self.checkout)
            .team_contract()
    }

    /// Takes over the contract in `source`. See [`ContractEditor::import`](crate::ContractEditor::import).
    pub fn import_contract(&self, source: &Path) -> Result<Contract> {
        self.bridge
            .gate()
            .contract_editor(&self.checkout)
            .import(source)
    }

    /// Turns the gate on or off. See [`ContractEditor::set_mode`](crate::ContractEditor::set_mode).
    pub fn set_mode(&self, mode: Mode) -> Result<()> {
        self.bridge
            .gate()
            .contract_editor(&self.checkout)
            .set_mode(mode)
    }

    /// Copies the contract for an editor, even if it is damaged.
    pub fn draft_contract(&self) -> Result<Draft> {
        self.bridge.gate().contract_editor(&self.checkout).draft()
    }

    /// Makes the draft the contract. See [`ContractEditor::save_draft`](crate::ContractEditor::save_draft).
    pub fn save_draft(&self, draft: &Draft) -> Result<bool> {
        self.bridge
            .gate()
            .contract_editor(&self.checkout)
            .save_draft(draft)
    }

    /// Takes over the settings and the linked session of Codex Peek for Node.
    pub fn adopt(&self, imported: &Imported) -> Result<()> {
        imported.adopt(&self.bridge.gate(), &self.checkout)
    }

    /// Reviews now, whatever the mode and any cooldown. A pass counts for the gate.
    pub fn review(&self, options: &ReviewOptions, observer: &dyn Observer) -> Result<ReviewResult> {
        self.bridge.gate().review(&self.checkout, options, observer)
    }

    /// What the review that is running in this worktree is doing, if there is one.
    pub fn phase(&self) -> Option<Phase> {
        ReviewFiles::of(&self.checkout).phase()
    }

    /// Closes the findings `ids`, or with none every finding and the whole debt, and keeps the reason on record.
    pub fn waive(&self, ids: &[FindingId], reason: &str) -> Result<Waiver> {
        self.bridge.gate().waive(&self.checkout, ids, reason)
    }

    /// The same, but refused unless all is still as in the [`Status`](crate::Status) that had `stamp`.
    pub fn waive_as_seen(
        &self,
        stamp: Option<&str>,
        ids: &[FindingId],
        reason: &str,
    ) -> Result<Waiver> {
        self.bridge
            .gate()
            .waive_as_seen(&self.checkout, stamp, ids, reason)
    }

    /// Clears the alerts and returns them.
    pub fn acknowledge(&self) -> Result<Vec<Alert>> {
        self.bridge.gate().acknowledge(&self.checkout)
    }
}
