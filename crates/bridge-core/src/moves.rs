//! Recognising a gated project in the place that it was renamed or moved to. Its state is filed under its path.

use std::{
    fmt,
    path::{Path, PathBuf},
};

use codex_peek_contract::{ContractFile, Mode};

use crate::{
    Bridge, Project, Worktree,
    error::Result,
    files::{self, Lock},
    git::GitDirs,
    own_files,
    project::real_path,
    snapshot::{Stamp, join},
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

impl fmt::Display for Move {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Followed { from } => {
                write!(
                    formatter,
                    "This project has moved from {}. Its contract and history came along.",
                    from.display()
                )
            }
            Self::Suspected { from } => write!(
                formatter,
                "The gate is off here, so work is NOT verified. It was on in {}, which is gone and looked like this \
                 folder. Run `codex-peek on`, or `codex-peek off` to hear no more of it.",
                from.display()
            ),
        }
    }
}

/// A project whose folder no longer exists.
struct Lost {
    key: String,
    root: PathBuf,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Likeness {
    None,
    SameNames,
    /// A move keeps the times of files, and a clone does not.
    SameFiles,
}

impl Bridge {
    /// Looks whether `place`, which has no contract, lies in a project that was gated elsewhere. With a `session`, it
    /// looks only once.
    pub(crate) fn follow_move(&self, place: &Path, session: Option<&str>) -> Result<Option<Move>> {
        let lost = self.lost_projects()?;
        if lost.is_empty() || self.is_read_only() {
            return Ok(None);
        }
        if let Some(session) = session {
            let identity = [session.as_bytes(), place.as_os_str().as_encoded_bytes()].concat();
            let marker = self
                .state()
                .join("sessions")
                .join(files::key("looked", &identity));
            if marker.exists() {
                return Ok(None);
            }
            files::replace(&marker, b"")?;
        }
        let home = real_path(self.environment().home());
        let tops: Vec<_> = place
            .ancestors()
            .take_while(|top| !home.starts_with(top))
            .collect();
        let compared = lost.iter().flat_map(|lost| self.compare(lost, &tops));
        let Some((likeness, lost, top)) = compared.max_by_key(|(likeness, ..)| *likeness) else {
            return Ok(None);
        };
        let from = lost.root.clone();
        match likeness {
            Likeness::SameFiles => self
                .refile(lost, &self.project_at(top, GitDirs::at(top)))
                .map(|()| Some(Move::Followed { from })),
            Likeness::SameNames if self.was_on(lost) => Ok(Some(Move::Suspected { from })),
            _ => Ok(None),
        }
    }

    fn lost_projects(&self) -> Result<Vec<Lost>> {
        let mut lost = Vec::new();
        for folder in own_files::list(self.state(), "projects")? {
            let Some(noted) = files::if_exists(fs_err::read(folder.join("root")))? else {
                continue;
            };
            let root = join(Path::new(""), &noted);
            let is_gone = root.try_exists().is_ok_and(|exists| !exists);
            // People leave a link in the old place.
            if is_gone || real_path(&root) != root {
                lost.push(Lost {
                    key: folder
                        .file_name()
                        .unwrap_or_default()
                        .to_string_lossy()
                        .into_owned(),
                    root,
                });
            }
        }
        Ok(lost)
    }

    fn was_on(&self, lost: &Lost) -> bool {
        let text = files::read_text(
            &self
                .state()
                .join("projects")
                .join(&lost.key)
                .join("contract.toml"),
        );
        let contract = text
            .ok()
            .and_then(|text| text.parse::<ContractFile>().ok()?.contract().ok());
        contract.is_none_or(|contract| contract.verify != Mode::Off)
    }

    /// How much each of the folders `tops` resembles the last snapshot of `lost`.
    fn compare<'a>(
        &self,
        lost: &'a Lost,
        tops: &[&'a Path],
    ) -> Vec<(Likeness, &'a Lost, &'a Path)> {
        let snapshot = Worktree::new(&lost.root, self.state()).last_stored();
        let sample = snapshot
            .map(|snapshot| snapshot.sample(SAMPLE))
            .unwrap_or_default();
        let likeness = |top: &Path| {
            let has_same_name = top.file_name() == lost.root.file_name();
            let mut present = 0;
            let mut unchanged = 0;
            for (path, then) in &sample {
                let Ok(now) = join(top, path).symlink_metadata() else {
                    continue;
                };
                present += 1;
                let (Some(then), now) = (then, Stamp::from(now)) else {
                    continue;
                };
                // A move to another disk makes copies. So does a backup, but that gets a name of its own.
                if has_same_size_and_time(*then, now) && (has_same_name || then.inode == now.inode)
                {
                    unchanged += 1;
                }
            }
            let comparable = sample.iter().filter(|(_, stamp)| stamp.is_some()).count();
            if unchanged > 0 && unchanged * 2 >= comparable {
                Likeness::SameFiles
            } else if present * 4 > sample.len() * 3 || (sample.is_empty() && has_same_name) {
                Likeness::SameNames
            } else {
                Likeness::None
            }
        };
        tops.iter().map(|top| (likeness(top), lost, *top)).collect()
    }

    /// Files the state of `lost` under `project`. The contract moves after the history, so that a crash in between
    /// leaves a move to be found again.
    fn refile(&self, lost: &Lost, project: &Project) -> Result<()> {
        let state = self.state();
        let _lock = Lock::acquire(&state.join("locks/contracts"))?;
        let old_folder = state.join("projects").join(&lost.key);
        if !old_folder.is_dir() {
            return Ok(());
        }
        let store = self.store()?;
        let mut roots = store.worktree_roots(&lost.key)?;
        roots.retain(|root| root.starts_with(&lost.root) && *root != lost.root);
        roots.push(lost.root.clone());
        let moved = |root: &PathBuf| {
            let inner = root.strip_prefix(&lost.root).unwrap_or(root);
            let new_root: PathBuf = project
                .root()
                .components()
                .chain(inner.components())
                .collect();
            [root, &new_root].map(|root| Worktree::new(root, state))
        };
        let worktrees: Vec<_> = roots.iter().map(moved).collect();
        store.transaction(|| {
            store.move_project(&lost.key, &project.key, &state.join("runs").join(&lost.key))?;
            worktrees
                .iter()
                .try_for_each(|[old, new]| store.move_worktree(old, new))
        })?;

        let link = |key: &str| state.join("links").join(format!("{key}.json"));
        files::if_exists(fs_err::rename(link(&lost.key), link(&project.key)))?;
        fs_err::rename(old_folder, project.folder())?;
        project.note_root()?;
        for [old, new] in &worktrees {
            // All that the new place can have so far is a cache.
            files::if_exists(fs_err::remove_dir_all(new.folder()))?;
            files::if_exists(fs_err::rename(old.folder(), new.folder()))?;
            self.move_open_turns(old.root(), new.root())?;
        }
        Ok(())
    }

    fn move_open_turns(&self, old: &Path, new: &Path) -> Result<()> {
        for turn in self
            .turns()?
            .iter()
            .filter(|turn| turn.baselines.contains_key(old))
        {
            self.session(&turn.session).update(|stored| {
                if let Some(turn) = stored
                    && let Some(baseline) = turn.baselines.remove(old)
                {
                    turn.baselines.insert(new.to_owned(), baseline);
                }
            })?;
        }
        Ok(())
    }
}

/// Some file systems and archives keep only whole seconds.
fn has_same_size_and_time(then: Stamp, now: Stamp) -> bool {
    then.size == now.size
        && (now.modified == then.modified || now.modified == then.modified / SECOND * SECOND)
}
