//! Reading and changing a project's contract.

use std::{
    io::ErrorKind,
    path::{Path, PathBuf},
};

use codex_peek_contract::{Alert, AlertKind, Contract, ContractFile, Mode};

use crate::{
    Error, Project,
    error::Result,
    files::{self, Lock},
    git::GitDirs,
};

const UNPINNED: &str = "Findings at P2 now hold a turn too: the contract had the old default, `block_on = \"P1\"`. \
    To go back, run `codex-peek config set gate.block_on P1`.";
const STILL_PINNED: &str = "Findings at P2 now hold a turn by default, but the contract is read-only and still has the \
    old default. Remove its line `block_on = \"P1\"` to get the new one.";

/// A copy of the contract for a person to edit. See [`Project::save_draft`].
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

fn read_contract(path: &Path) -> Result<ContractFile> {
    files::read_text(path)?
        .parse()
        .map_err(|source| Error::Contract {
            path: path.to_owned(),
            source,
        })
}

pub(crate) fn settings(path: &Path, file: &ContractFile) -> Result<Contract> {
    file.contract().map_err(|source| Error::Contract {
        path: path.to_owned(),
        source,
    })
}

impl Project {
    /// Its contract as text. A project that never had one has the default, with the gate off.
    pub fn contract_file(&self) -> Result<ContractFile> {
        match self.stored_contract()? {
            Some(file) => Ok(file),
            // We never store an empty one, so this is damage, and must not pass for a gate that is off.
            None if self.folder().is_dir() => Err(Error::damaged(
                &self.contract_path(),
                "it is empty or gone; `codex-peek on` makes a new one",
            )),
            None => Ok(ContractFile::default()),
        }
    }

    fn stored_contract(&self) -> Result<Option<ContractFile>> {
        match read_contract(&self.contract_path()) {
            Ok(file) if file.is_empty() => Ok(None),
            Err(Error::Io(error)) if error.kind() == ErrorKind::NotFound => Ok(None),
            other => other.map(Some),
        }
    }

    /// Its settings.
    pub fn contract(&self) -> Result<Contract> {
        settings(&self.contract_path(), &self.contract_file()?)
    }

    /// The settings in `file`, or without one the project's own.
    pub(crate) fn contract_or(&self, file: Option<&Path>) -> Result<Contract> {
        file.map_or_else(
            || self.contract(),
            |path| settings(path, &read_contract(path)?),
        )
    }

    /// Edits the contract under a lock, creating it first if need be.
    pub fn edit_contract<T>(&self, edit: impl FnOnce(&mut ContractFile) -> Result<T>) -> Result<T> {
        self.upgrade_contract()?;
        let _lock = self.lock_contract()?;
        self.edit_locked(self.contract_file()?, edit)
    }

    fn edit_locked<T>(
        &self,
        mut file: ContractFile,
        edit: impl FnOnce(&mut ContractFile) -> Result<T>,
    ) -> Result<T> {
        // A fault elsewhere in the file is reported with the file's name.
        let result = edit(&mut file).map_err(|error| {
            settings(&self.contract_path(), &file)
                .err()
                .unwrap_or(error)
        })?;
        self.save_contract(file)?;
        Ok(result)
    }

    /// Replaces the contract with the one in `source`, even if the old one is damaged.
    pub fn import_contract(&self, source: &Path) -> Result<Contract> {
        let file = read_contract(source)?;
        let contract = settings(source, &file)?;
        let _lock = self.lock_contract()?;
        self.save_contract(file)?;
        Ok(contract)
    }

    /// Sets `verify`. Turning the gate on takes a first snapshot, so that the next prompt does not wait for it.
    pub fn set_mode(&self, mode: Mode) -> Result<()> {
        self.refuse_home()?;
        if mode != Mode::Off {
            self.bridge.require_writable(None)?;
            self.worktree.snapshot()?;
        }
        self.upgrade_contract()?;
        let _lock = self.lock_contract()?;
        let file = self.stored_contract()?.unwrap_or_default();
        self.edit_locked(file, |file| Ok(file.set("verify", &mode.to_string())?))
    }

    /// Copies the contract for an editor, even if it is damaged.
    pub fn draft_contract(&self) -> Result<Draft> {
        let _lock = self.lock_contract()?;
        let original = self.contract_bytes()?;
        let path = self
            .bridge
            .state()
            .join("drafts")
            .join(format!("contract-{}.toml", files::unique_id()));
        let template = ContractFile::default().to_string();
        files::replace(
            &path,
            if original.is_empty() {
                template.as_bytes()
            } else {
                &original
            },
        )?;
        Ok(Draft { path, original })
    }

    /// Makes the draft the contract, and returns whether it was edited. It is refused if it has a mistake, or if the
    /// contract has changed meanwhile. Unless it is saved, the draft's file stays, for [`Project::import_contract`].
    pub fn save_draft(&self, draft: &Draft) -> Result<bool> {
        if fs_err::read(&draft.path)? == draft.original {
            return Ok(false);
        }
        let file = read_contract(&draft.path)?;
        settings(&draft.path, &file)?;
        let _lock = self.lock_contract()?;
        if self.contract_bytes()? != draft.original {
            return Err(Error::Refused(
                "the contract was changed elsewhere while you edited it".into(),
            ));
        }
        self.save_contract(file)?;
        files::remove(&draft.path)?;
        Ok(true)
    }

    fn contract_bytes(&self) -> Result<Vec<u8>> {
        Ok(files::if_exists(fs_err::read(self.contract_path()))?.unwrap_or_default())
    }

    /// Takes out of the contract the default that an earlier template pinned, once. Returns what to tell the user.
    pub(crate) fn upgrade_contract(&self) -> Result<Option<String>> {
        // A contract that cannot be read is reported by whoever needs it.
        let pinned = || {
            self.stored_contract()
                .ok()
                .flatten()
                .filter(ContractFile::pins_old_block_on)
        };
        if self.block_on_marker().exists()
            || !self.mentions_p1()
            || pinned().is_none()
            || self.bridge.is_read_only()
        {
            return Ok(None);
        }
        let _lock = self.lock_contract()?;
        let Some(mut file) = pinned() else {
            return Ok(None);
        };
        let notice = if self.is_contract_read_only() {
            STILL_PINNED
        } else {
            file.unpin_old_block_on()?;
            self.save_contract(file)?;
            UNPINNED
        };
        files::replace(&self.block_on_marker(), b"")?;
        self.bridge.store()?.update(self, |books| {
            books.ledger.raise(Alert::new(AlertKind::Contract, notice));
            Ok(())
        })?;
        Ok(Some(notice.into()))
    }

    /// Spares nearly every prompt the parsing of the contract for an upgrade.
    fn mentions_p1(&self) -> bool {
        self.contract_bytes()
            .is_ok_and(|text| bstr::ByteSlice::contains_str(&text[..], "\"P1\""))
    }

    /// It exists once `gate.block_on` is known to be the user's choice, however its line is spelled.
    fn block_on_marker(&self) -> PathBuf {
        self.folder().join("block-on-chosen")
    }

    fn lock_contract(&self) -> Result<Lock> {
        self.refuse_home()?;
        self.bridge.require_writable(None)?;
        Ok(Lock::acquire(&self.bridge.state().join("locks/contracts"))?)
    }

    fn is_contract_read_only(&self) -> bool {
        self.contract_path()
            .metadata()
            .is_ok_and(|file| file.permissions().readonly())
    }

    fn save_contract(&self, mut file: ContractFile) -> Result<()> {
        let path = self.contract_path();
        if self.is_contract_read_only() {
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
        self.note_root()
    }

    /// Notes where the project is. A linked worktree may be removed at any time, so the main one stands for it.
    pub(crate) fn note_root(&self) -> Result<()> {
        let common = GitDirs::at(self.root())
            .map(|dirs| dirs.common)
            .filter(|common| common.ends_with(".git"));
        let root = common
            .as_deref()
            .and_then(Path::parent)
            .unwrap_or(self.root());
        Ok(files::ensure(
            &self.folder().join("root"),
            root.as_os_str().as_encoded_bytes(),
        )?)
    }
}
