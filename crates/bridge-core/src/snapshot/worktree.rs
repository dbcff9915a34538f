//! A worktree and its stored snapshots: taking one, finding an earlier one, and removing those no longer needed.

use std::{
    collections::{BTreeSet, HashSet},
    io,
    path::{Path, PathBuf},
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use codex_peek_contract::{BlobId, RepoPath};

use super::{
    Snapshot,
    disk::{Folder, Stamp},
    objects::Objects,
    scan::Scan,
    verify::{stale_folders, watched_files_are_current},
};
use crate::{
    git::Blob,
    sys::{Error, Lock, Result, StateDir, files},
};

/// How long a snapshot or object is kept while nothing refers to it, since whoever took it may be about to record it.
const GRACE: Duration = Duration::from_secs(60);

/// How many snapshots can have that grace, so that a burst of changes does not fill the disk.
const MAX_SNAPSHOTS_IN_GRACE: usize = 32;

/// A folder that snapshots are taken of. Nothing is ever written to it, or to its repository.
///
/// ```
/// use codex_peek_bridge_core::Worktree;
///
/// # let (project, state) = (tempfile::tempdir()?, tempfile::tempdir()?);
/// let worktree = Worktree::new(project.path(), state.path());
/// let before = worktree.snapshot()?;
/// std::fs::write(project.path().join("new.txt"), "text")?;
/// let change = worktree.snapshot()?.since(&before);
/// assert!(change.get(&"new.txt".into()).is_some_and(|edit| edit.before.is_none()));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Worktree {
    root: PathBuf,
    state: StateDir,
    key: String,
    read_only: bool,
}

impl Worktree {
    /// The git work tree or plain folder whose top is `root`. Its cache goes below `state`.
    pub fn new(root: &Path, state: &Path) -> Self {
        let name = root.file_name().unwrap_or_default().to_string_lossy();
        let key = files::key(&name, root.as_os_str().as_encoded_bytes());
        Self {
            root: root.to_owned(),
            state: StateDir::new(state.to_owned()),
            key,
            read_only: false,
        }
    }

    /// The top folder of the worktree.
    pub fn root(&self) -> &Path {
        &self.root
    }

    pub(crate) fn key(&self) -> &str {
        &self.key
    }

    /// The folder that holds our state for this worktree.
    pub(crate) fn folder(&self) -> PathBuf {
        self.state.entry(crate::sys::Folder::Worktrees, &self.key)
    }

    /// The same worktree for a caller that cannot write our state. Its snapshots are not kept.
    pub(crate) fn read_only(&self) -> Self {
        Self {
            read_only: true,
            ..self.clone()
        }
    }

    /// What its files hold now. It refuses more than 1,000,000 files, or more than 8 GiB that would have to be read.
    pub fn snapshot(&self) -> Result<Snapshot> {
        let _lock = if self.read_only {
            None
        } else {
            Some(self.lock()?)
        };
        let start = SystemTime::now()
            .duration_since(UNIX_EPOCH)
            .map_or(0, |elapsed| elapsed.as_nanos() as u64);
        let root_folder = self.open_root()?;

        let newest = self.newest()?;
        // A damaged cache only costs time.
        let last = newest.and_then(|generation| self.stored(generation).ok());
        let stale = match &last {
            Some(last) => stale_folders(last, &root_folder),
            None => Vec::new(),
        };
        let last = match last {
            Some(last) if !stale.contains(&true) && watched_files_are_current(&last) => {
                return Ok(last);
            }
            outdated => outdated,
        };

        // A state folder that does not exist cannot turn up in the tree.
        let state = dunce::canonicalize(self.state.root()).unwrap_or_default();
        // The generation must grow even if the clock has been set back.
        let generation = start.max(newest.map_or(0, |generation| generation + 1));
        let revealed_list = self.revealed_list();
        let revealed_stamp = Stamp::of(&revealed_list).trusted_before(start as i64);
        let scan = Scan {
            root: &self.root,
            root_folder: &root_folder,
            state: &state,
            objects: &self.objects(),
            revealed: files::load(&revealed_list)?.unwrap_or_default(),
            last: last.as_ref(),
            stale: &stale,
            start: start as i64,
        };
        let bytes = scan.run(generation, (revealed_list, revealed_stamp))?;

        if !self.read_only {
            files::replace(&self.path(generation), &bytes)?;
        }
        Ok(Snapshot::from_bytes(bytes).expect("it was just written"))
    }

    fn lock(&self) -> io::Result<Lock> {
        Lock::acquire(&self.folder().join("snapshot.lock"))
    }

    fn open_root(&self) -> io::Result<Folder> {
        Folder::open(&self.root).map_err(|error| {
            let message = format!("cannot open {}: {error}", self.root.display());
            io::Error::new(error.kind(), message)
        })
    }

    /// An earlier snapshot. It is there for as long as [`Worktree::prune_snapshots`] is told to keep it.
    pub(crate) fn stored(&self, generation: u64) -> Result<Snapshot> {
        let path = self.path(generation);
        let snapshot = Snapshot::from_bytes(fs_err::read(&path)?)
            .filter(|snapshot| snapshot.generation() == generation);
        snapshot.ok_or_else(|| Error::damaged(&path, "it is not a whole snapshot"))
    }

    /// The generation of the newest snapshot, which is about when it was taken, in nanoseconds since 1970.
    pub(crate) fn newest(&self) -> Result<Option<u64>> {
        Ok(self.generations()?.pop_last())
    }

    /// The newest snapshot that is stored, however old it is. `None` if there is none or it cannot be read.
    pub(crate) fn last_stored(&self) -> Option<Snapshot> {
        let generation = self.newest().ok()??;
        self.stored(generation).ok()
    }

    /// Changes the list of the files that snapshots have although they are ignored.
    pub(crate) fn edit_revealed(&self, edit: impl FnOnce(&mut BTreeSet<RepoPath>)) -> Result<()> {
        let _lock = self.lock()?;
        let list = self.revealed_list();
        let mut revealed = files::load(&list)?.unwrap_or_default();
        edit(&mut revealed);
        if revealed.is_empty() {
            Ok(files::remove(&list)?)
        } else {
            files::save(&list, &revealed)
        }
    }

    pub(crate) fn has_revealed(&self) -> bool {
        self.revealed_list().exists()
    }

    fn revealed_list(&self) -> PathBuf {
        self.folder().join("revealed.json")
    }

    pub(crate) fn object(&self, id: BlobId) -> Option<Blob> {
        self.objects().get(id)
    }

    pub(crate) fn keep_object(&self, id: BlobId, blob: &Blob) -> io::Result<()> {
        self.objects().keep(id, blob)
    }

    pub(crate) fn has_snapshot(&self, generation: u64) -> bool {
        self.path(generation).exists()
    }

    /// Keeps one more snapshot from being pruned: that which the next search for unreviewed work starts from.
    pub(crate) fn keep_as_searched(&self, generation: u64) -> io::Result<()> {
        files::ensure(&self.searched_note(), generation.to_string().as_bytes())
    }

    pub(crate) fn was_searched_since(&self, time: jiff::Timestamp) -> bool {
        self.last_searched().map(i128::from) >= Some(time.as_nanosecond())
    }

    fn last_searched(&self) -> Option<u64> {
        // There is no note until a turn has worked here.
        std::fs::read_to_string(self.searched_note())
            .ok()?
            .parse()
            .ok()
    }

    fn searched_note(&self) -> PathBuf {
        self.folder().join("searched")
    }

    pub(crate) fn encrypted_contents(&self) -> HashSet<BlobId> {
        self.objects().secrets()
    }

    /// Removes the snapshots that are not `in_use`.
    pub(crate) fn prune_snapshots(
        &self,
        in_use: impl FnOnce() -> Result<BTreeSet<u64>>,
    ) -> Result<()> {
        let generations = Vec::from_iter(self.generations()?);
        let mut expired = Vec::new();
        for (position, pair) in generations.windows(2).enumerate() {
            let is_surplus = position + MAX_SNAPSHOTS_IN_GRACE < generations.len();
            // An old snapshot may have been handed out a moment ago, so its grace runs from when it was replaced.
            let successor = pair[1];
            if !is_surplus && !files::is_older_than(&self.path(successor), GRACE) {
                break;
            }
            expired.push(pair[0]);
        }
        if !expired.is_empty() {
            let searched = self.last_searched();
            expired.retain(|&generation| Some(generation) != searched);
        }
        if expired.is_empty() {
            return Ok(());
        }

        let in_use = in_use()?;
        for generation in expired {
            if !in_use.contains(&generation) {
                files::remove(&self.path(generation))?;
            }
        }
        Ok(())
    }

    /// Removes the objects that neither a stored snapshot nor `needed` refers to.
    pub(crate) fn prune_objects(&self, mut needed: HashSet<BlobId>) -> Result<()> {
        let _lock = self.lock()?;
        for generation in self.generations()? {
            // A snapshot that cannot be read has no use for its objects.
            if let Ok(snapshot) = self.stored(generation) {
                needed.extend(snapshot.files().map(|(_, entry)| entry.id));
            }
        }

        // Any other file there was left by a write that never finished.
        for path in files::list(&self.folder().join("snapshots"))? {
            if generation_of(&path).is_none() {
                files::remove(&path)?;
            }
        }

        Ok(self.objects().prune(&needed, GRACE)?)
    }

    fn objects(&self) -> Objects {
        Objects {
            folder: self.folder().join("objects"),
            read_only: self.read_only,
        }
    }

    fn path(&self, generation: u64) -> PathBuf {
        self.folder().join("snapshots").join(generation.to_string())
    }

    fn generations(&self) -> Result<BTreeSet<u64>> {
        Ok(files::list(&self.folder().join("snapshots"))?
            .iter()
            .filter_map(|path| generation_of(path))
            .collect())
    }
}

fn generation_of(path: &Path) -> Option<u64> {
    path.file_name()?.to_str()?.parse().ok()
}
