//! Recognising a gated project in the place that it was renamed or moved to. Its state is filed under its path.

use std::path::{Path, PathBuf};

use codex_peek_contract::{Hint, Hints, Mode};

use super::Database;
use crate::{
    attribution::{Checkout, Session, all_turns, read_contract, settings_in},
    git::GitDirs,
    snapshot::{Stamp, Worktree},
    sys::{Environment, Folder, Lock, LockName, Result, StateDir, files, join, real_path},
};

/// How many files of the last snapshot are compared.
const SAMPLE: usize = 32;
const SECOND: i64 = 1_000_000_000;

/// What was made of a folder that has no contract.
pub(crate) enum Move {
    /// It is the project that was at `from`, and now has that project's state.
    Followed { from: PathBuf },
    /// It resembles the project that was at `from`, as a clone or a backup would.
    Suspected { from: PathBuf },
}

impl Move {
    /// What the user is told.
    pub fn describe(&self, hints: Hints) -> String {
        match self {
            Self::Followed { from } => {
                let from = from.display();
                format!("This project has moved from {from}. Its contract and history came along.")
            }
            Self::Suspected { from } => {
                let from = from.display();
                let message = format!(
                    "The gate is off here, so work is NOT verified. It was on in {from}, which is gone and looked \
                     like this folder."
                );
                hints.after(&message, &Hint::TurnOnOrOff)
            }
        }
    }
}

/// A project whose folder no longer exists.
struct Lost {
    key: String,
    root: PathBuf,
}

/// How much a folder resembles a lost project.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Resemblance {
    None,
    SameNames,
    /// A move keeps the times of files, and a clone does not.
    SameFiles,
}

/// Looks whether the real path `place` lies in a project that was gated elsewhere. With a `session`, it looks only once.
pub(crate) fn follow_move(
    environment: &Environment,
    place: &Path,
    session: Option<&str>,
) -> Result<Option<Move>> {
    if Checkout::configured_around(environment, place).is_some() {
        return Ok(None);
    }
    let all_lost = lost_projects(environment.state_dir())?;
    if all_lost.is_empty() || environment.is_read_only() {
        return Ok(None);
    }
    if let Some(session) = session {
        let identity = [session.as_bytes(), place.as_os_str().as_encoded_bytes()].concat();
        let marker = environment.state_dir().session_note("looked", &identity);
        if marker.exists() {
            return Ok(None);
        }
        files::replace(&marker, b"")?;
    }

    let home = real_path(environment.home());
    let mut candidates = Vec::new();
    for lost in &all_lost {
        let snapshot = Worktree::new(&lost.root, environment.state()).last_stored();
        let sample = snapshot
            .map(|snapshot| snapshot.sample(SAMPLE))
            .unwrap_or_default();
        for top in place.ancestors().take_while(|top| !home.starts_with(top)) {
            candidates.push((lost.resemblance(&sample, top), lost, top));
        }
    }
    match candidates
        .into_iter()
        .max_by_key(|(resemblance, ..)| *resemblance)
    {
        Some((Resemblance::SameFiles, lost, top)) => {
            lost.refile(&Checkout::at(environment, top, GitDirs::at(top)))?;
            Ok(Some(Move::Followed {
                from: lost.root.clone(),
            }))
        }
        Some((Resemblance::SameNames, lost, _)) if lost.was_on(environment.state_dir()) => {
            Ok(Some(Move::Suspected {
                from: lost.root.clone(),
            }))
        }
        _ => Ok(None),
    }
}

fn lost_projects(state: &StateDir) -> Result<Vec<Lost>> {
    let mut lost = Vec::new();
    for folder in state.own_entries(Folder::Projects)? {
        let key = folder
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned();
        let Some(noted) = files::if_exists(fs_err::read(state.project_root_note(&key)))? else {
            continue;
        };
        let root = join(Path::new(""), &noted);
        let is_gone = root.try_exists().is_ok_and(|exists| !exists);
        // People leave a link in the old place.
        if is_gone || real_path(&root) != root {
            lost.push(Lost { key, root });
        }
    }
    Ok(lost)
}

impl Lost {
    /// A contract that cannot be read counts as on, so that the user is told.
    fn was_on(&self, state: &StateDir) -> bool {
        let path = state.contract(&self.key);
        let contract = read_contract(&path).and_then(|file| settings_in(&path, &file));
        !contract.is_ok_and(|contract| contract.verify == Mode::Off)
    }

    /// How much the folder `top` resembles a `sample` of the project's last snapshot.
    fn resemblance(&self, sample: &[(Vec<u8>, Option<Stamp>)], top: &Path) -> Resemblance {
        let has_same_name = top.file_name() == self.root.file_name();
        let mut present = 0;
        let mut unchanged = 0;
        for (path, then) in sample {
            let Ok(metadata) = join(top, path).symlink_metadata() else {
                continue;
            };
            present += 1;
            let Some(then) = then else { continue };
            let now = Stamp::from(metadata);
            // A move to another disk makes copies. So does a backup, but that gets a name of its own.
            if has_same_size_and_time(*then, now) && (has_same_name || then.inode == now.inode) {
                unchanged += 1;
            }
        }

        let comparable = sample.iter().filter(|(_, stamp)| stamp.is_some()).count();
        if unchanged > 0 && unchanged * 2 >= comparable {
            Resemblance::SameFiles
        } else if present * 4 > sample.len() * 3 || (sample.is_empty() && has_same_name) {
            Resemblance::SameNames
        } else {
            Resemblance::None
        }
    }

    /// Files the project's state under `checkout`. The contract moves after the history, so that a crash in between
    /// leaves a move to be found again.
    fn refile(&self, checkout: &Checkout) -> Result<()> {
        let environment = checkout.environment();
        let state = environment.state_dir();
        let _lock = Lock::acquire(&state.lock(LockName::Contracts))?;
        let old_folder = state.entry(Folder::Projects, &self.key);
        if !old_folder.is_dir() {
            return Ok(());
        }

        let database = Database::open(environment)?;
        let worktrees = self.moved_worktrees(&database, checkout)?;
        database.transaction(|| {
            database.move_project(
                &self.key,
                checkout.project_key(),
                &state.entry(Folder::Runs, &self.key),
            )?;
            worktrees
                .iter()
                .try_for_each(|[old, new]| database.move_worktree(old, new))
        })?;

        files::if_exists(fs_err::rename(
            state.link(&self.key),
            state.link(checkout.project_key()),
        ))?;
        fs_err::rename(old_folder, checkout.state_folder())?;
        checkout.note_root()?;
        for [old, new] in &worktrees {
            // All that the new place can have so far is a cache.
            files::if_exists(fs_err::remove_dir_all(new.folder()))?;
            files::if_exists(fs_err::rename(old.folder(), new.folder()))?;
            move_open_turns(environment, old.root(), new.root())?;
        }
        Ok(())
    }

    /// The project's top and the worktrees inside it, each where it was and where it is.
    fn moved_worktrees(
        &self,
        database: &Database,
        checkout: &Checkout,
    ) -> Result<Vec<[Worktree; 2]>> {
        let mut roots = database.worktree_roots(&self.key)?;
        roots.retain(|root| root.starts_with(&self.root) && *root != self.root);
        roots.push(self.root.clone());

        let mut worktrees = Vec::new();
        for old in &roots {
            let inner = old.strip_prefix(&self.root).unwrap_or(old);
            let new: PathBuf = checkout
                .root()
                .components()
                .chain(inner.components())
                .collect();
            worktrees
                .push([old, &new].map(|root| Worktree::new(root, checkout.environment().state())));
        }
        Ok(worktrees)
    }
}

fn move_open_turns(environment: &Environment, old: &Path, new: &Path) -> Result<()> {
    for turn in all_turns(environment)?
        .iter()
        .filter(|turn| turn.baselines.contains_key(old))
    {
        Session::new(environment, &turn.session).update(|slot| {
            if let Some(turn) = slot
                && let Some(baseline) = turn.baselines.remove(old)
            {
                turn.baselines.insert(new.to_owned(), baseline);
            }
        })?;
    }
    Ok(())
}

/// Some file systems and archives keep only whole seconds.
fn has_same_size_and_time(then: Stamp, now: Stamp) -> bool {
    then.size == now.size
        && (now.modified == then.modified || now.modified == then.modified / SECOND * SECOND)
}
