//! Changing a project's contract.

use std::path::{Path, PathBuf};

use codex_peek_contract::{Alert, AlertKind, Contract, ContractFile, Hint, Mode};

use super::Gate;
use crate::{
    agent::known_agents,
    attribution::{Checkout, read_contract, settings_in},
    sys::{Error, Folder, Lock, LockName, Result, files},
};

const UNPINNED: &str =
    "Findings at P2 now hold a turn too: the contract had the old default, `block_on = \"P1\"`.";
const STILL_PINNED: &str = "Findings at P2 now hold a turn by default, but the contract is read-only and still has the \
    old default. Remove its line `block_on = \"P1\"` to get the new one.";

/// A copy of the contract for a person to edit. See [`ContractEditor::save_draft`].
#[derive(Debug)]
pub struct Draft {
    path: PathBuf,
    /// The contract when the copy was made.
    original: Vec<u8>,
}

impl Draft {
    /// The file to edit.
    pub fn path(&self) -> &Path {
        &self.path
    }
}

/// Changes the contract of one project. It comes from [`Gate::contract_editor`].
#[derive(Clone, Copy, Debug)]
pub struct ContractEditor<'a> {
    pub(super) gate: &'a Gate,
    pub(super) checkout: &'a Checkout,
}

impl ContractEditor<'_> {
    /// Edits the contract under a lock, creating it first if need be.
    pub fn edit<T>(&self, edit: impl FnOnce(&mut ContractFile) -> Result<T>) -> Result<T> {
        self.upgrade()?;
        let _lock = self.lock()?;
        self.edit_locked(self.checkout.contract_file()?, edit)
    }

    fn edit_locked<T>(
        &self,
        original: ContractFile,
        edit: impl FnOnce(&mut ContractFile) -> Result<T>,
    ) -> Result<T> {
        let mut edited = original.clone();
        let result = edit(&mut edited).and_then(|result| {
            // The edited text is never saved if it is refused, so a line number would mislead.
            let checked = edited.contract_for(&known_agents());
            checked.map_err(|error| Error::Invalid(error.message))?;
            Ok(result)
        });
        if result.is_ok() {
            self.save(edited)?;
        } else {
            // A fault elsewhere in the file is reported with the file's name.
            settings_in(&self.checkout.contract_path(), &original)?;
        }
        result
    }

    /// Replaces the contract with the one in `source`, even if the old one is damaged. The user's personal choices,
    /// such as the reviewer, stay unless `source` sets them.
    pub fn import(&self, source: &Path) -> Result<Contract> {
        let _lock = self.lock()?;
        let file = self.as_imported(source)?;
        let contract = settings_in(source, &file)?;
        self.save(file)?;
        Ok(contract)
    }

    /// What the contract would be after an import of `source`.
    pub(super) fn as_imported(&self, source: &Path) -> Result<ContractFile> {
        let file = read_contract(source)?;
        if file.is_empty() {
            return Err(Error::Invalid(format!(
                "{} has no setting in it",
                source.display()
            )));
        }
        let at_source = |error| Error::Contract {
            path: source.to_owned(),
            source: error,
        };
        // A mistake is reported at its line in the source, which the merged text would not have.
        file.contract().map_err(at_source)?;
        // A damaged contract has no choices that could be kept.
        match self.checkout.contract() {
            Ok(own) => file.with_choices_of(&own).map_err(at_source),
            Err(_) => Ok(file),
        }
    }

    /// Sets `verify`. Turning the gate on takes a first snapshot, so that the next prompt does not wait for it.
    pub fn set_mode(&self, mode: Mode) -> Result<()> {
        self.checkout.refuse_home()?;
        if mode != Mode::Off {
            self.gate.environment.require_writable(None)?;
            self.checkout.worktree().snapshot()?;
        }
        self.upgrade()?;
        let _lock = self.lock()?;
        let file = self.checkout.stored_contract()?.unwrap_or_default();
        self.edit_locked(file, |file| Ok(file.set("verify", &mode.to_string())?))
    }

    /// Copies the contract for an editor, even if it is damaged.
    pub fn draft(&self) -> Result<Draft> {
        let _lock = self.lock()?;
        let original = self.bytes()?;
        let name = format!("contract-{}.toml", files::unique_id());
        let path = self
            .gate
            .environment
            .state_dir()
            .entry(Folder::Drafts, name);
        if original.is_empty() {
            files::replace(&path, ContractFile::default().to_string().as_bytes())?;
        } else {
            files::replace(&path, &original)?;
        }
        Ok(Draft { path, original })
    }

    /// Makes the draft the contract, and returns whether it was edited. It is refused if it has a mistake, or if the
    /// contract has changed meanwhile. Unless it is saved, the draft's file stays, for [`ContractEditor::import`].
    pub fn save_draft(&self, draft: &Draft) -> Result<bool> {
        if fs_err::read(&draft.path)? == draft.original {
            return Ok(false);
        }
        let file = read_contract(&draft.path)?;
        settings_in(&draft.path, &file)?;
        let _lock = self.lock()?;
        if self.bytes()? != draft.original {
            return Err(Error::Refused(
                "the contract was changed elsewhere while you edited it".into(),
            ));
        }
        self.save(file)?;
        files::remove(&draft.path)?;
        Ok(true)
    }

    fn bytes(&self) -> Result<Vec<u8>> {
        Ok(files::if_exists(fs_err::read(self.checkout.contract_path()))?.unwrap_or_default())
    }

    /// Takes out of the contract the default that an earlier template pinned, once. Returns what to tell the user.
    pub(crate) fn upgrade(&self) -> Result<Option<String>> {
        if self.block_on_marker().exists() || !self.mentions_p1() {
            return Ok(None);
        }
        if self.with_old_default().is_none() || self.gate.environment.is_read_only() {
            return Ok(None);
        }
        let _lock = self.lock()?;
        let Some(mut file) = self.with_old_default() else {
            return Ok(None);
        };
        let notice = if self.is_read_only() {
            STILL_PINNED.to_owned()
        } else {
            file.unpin_old_block_on()?;
            self.save(file)?;
            self.gate
                .environment
                .hints()
                .after(UNPINNED, &Hint::BlockOnP1)
        };
        files::replace(&self.block_on_marker(), b"")?;
        self.gate
            .raise(self.checkout, Alert::new(AlertKind::Contract, &notice))?;
        Ok(Some(notice))
    }

    /// The contract, if it pins the old default.
    fn with_old_default(&self) -> Option<ContractFile> {
        // A contract that cannot be read is reported by whoever needs it.
        let file = self.checkout.stored_contract().ok()??;
        file.pins_old_block_on().then_some(file)
    }

    fn block_on_marker(&self) -> PathBuf {
        self.gate
            .environment
            .state_dir()
            .block_on_marker(self.checkout.project_key())
    }

    /// Spares nearly every prompt the parsing of the contract for an upgrade.
    fn mentions_p1(&self) -> bool {
        self.bytes()
            .is_ok_and(|text| bstr::ByteSlice::contains_str(&text[..], "\"P1\""))
    }

    fn lock(&self) -> Result<Lock> {
        self.checkout.refuse_home()?;
        self.gate.environment.require_writable(None)?;
        Ok(Lock::acquire(
            &self.gate.environment.state_dir().lock(LockName::Contracts),
        )?)
    }

    fn is_read_only(&self) -> bool {
        self.checkout
            .contract_path()
            .metadata()
            .is_ok_and(|file| file.permissions().readonly())
    }

    fn save(&self, mut file: ContractFile) -> Result<()> {
        let path = self.checkout.contract_path();
        if self.is_read_only() {
            return Err(Error::Refused(format!(
                "{} is read-only, so nothing was changed",
                path.display()
            )));
        }
        if file.is_empty() {
            file.set("verify", "off")?;
        }
        files::replace_users_file(&path, file.to_string().as_bytes())?;
        if file.pins_old_block_on() {
            files::replace(&self.block_on_marker(), b"")?;
        }
        self.checkout.note_root()
    }
}
