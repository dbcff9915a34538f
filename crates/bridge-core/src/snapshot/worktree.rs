use std::{
    collections::{BTreeSet, HashSet},
    path::{Path, PathBuf},
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use codex_peek_contract::{BlobId, RepoPath};

use super::{
    Snapshot,
    disk::{Folder, Stamp},
    objects::Objects,
    scan::Scan,
    verify::stale_folders,
};
use crate::{
    git::Blob,
    sys::{Error, Lock, Result, StateDir, files},
};

/// How long a snapshot or object is kept that no one refers to yet. Whoever took it may be about to.
const GRACE: Duration = Duration::from_secs(60);

/// How many snapshots can have that grace, so that a burst of changes does not fill the disk.
const GRACED: usize = 32;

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
        let key = files::key(
            &root.file_name().unwrap_or_default().to_string_lossy(),
            root.as_os_str().as_encoded_bytes(),
        );
        Self {
            root: root.to_owned(),
            state: StateDir::new(state.to_owned()),
            key,
            read_only: false,
        }
    }

    /// Its top.
    pub fn root(&self) -> &Path {
        &self.root
    }

    pub(crate) fn key(&self) -> &str {
        &self.key
    }

    /// Our state for it.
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
        let _lock = (!self.read_only)
            .then(|| Lock::acquire(&self.folder().join("snapshot.lock")))
            .transpose()?;
        let start = SystemTime::now()
            .duration_since(UNIX_EPOCH)
            .map_or(0, |elapsed| elapsed.as_nanos() as u64);
        let folder = Folder::open(&self.root).map_err(|error| {
            std::io::Error::new(
                error.kind(),
                format!("cannot open {}: {error}", self.root.display()),
            )
        })?;
        let newest = self.newest()?;
        // A damaged cache only costs time.
        let last = newest.and_then(|generation| self.stored(generation).ok());
        let stale = last
            .as_ref()
            .map(|last| stale_folders(last, &folder))
            .unwrap_or_default();
        let is_current = |last: &Snapshot| {
            !stale.contains(&true)
                && last
                    .parsed
                    .watched
                    .iter()
                    .all(|(path, stamp)| Stamp::of(path) == *stamp)
        };
        if last.as_ref().is_some_and(is_current) {
            return Ok(last.expect("it is current"));
        }
        let state = dunce::canonicalize(self.state.root()).unwrap_or_default();
        let (objects, last) = (self.objects(), last.as_ref().map(|last| (last, stale)));
        let generation = start.max(newest.map_or(0, |generation| generation + 1));
        let list = self.revealed_list();
        let watched = (list.clone(), Stamp::of(&list).trusted_before(start as i64));
        let revealed = files::load(&list)?.unwrap_or_default();
        let scan = Scan {
            root: &self.root,
            folder: &folder,
            state: &state,
            objects: &objects,
            revealed,
            last,
            start: start as i64,
        };
        let bytes = scan.run(generation, watched)?;
        if !self.read_only {
            files::replace(&self.path(generation), &bytes)?;
        }
        Ok(Snapshot::from_bytes(bytes).expect("it was just written"))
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

    /// The newest snapshot that is stored, however old it is.
    pub(crate) fn last_stored(&self) -> Option<Snapshot> {
        self.stored(self.newest().ok()??).ok()
    }

    /// Changes the list of the files that snapshots have although they are ignored.
    pub(crate) fn edit_revealed(&self, edit: impl FnOnce(&mut BTreeSet<RepoPath>)) -> Result<()> {
        let _lock = Lock::acquire(&self.folder().join("snapshot.lock"))?;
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

    pub(crate) fn encrypted_contents(&self) -> HashSet<BlobId> {
        self.objects().secrets()
    }

    /// Removes the snapshots that are not `in_use`.
    pub(crate) fn prune_snapshots(
        &self,
        in_use: impl FnOnce() -> Result<BTreeSet<u64>>,
    ) -> Result<()> {
        let generations = Vec::from_iter(self.generations()?);
        // An old snapshot may have been handed out a moment ago, so its grace runs from when it was replaced.
        let replaced = generations.windows(2).enumerate().take_while(|(at, pair)| {
            at + GRACED < generations.len() || files::is_older_than(&self.path(pair[1]), GRACE)
        });
        let replaced: Vec<_> = replaced.map(|(_, pair)| pair[0]).collect();
        if !replaced.is_empty() {
            let in_use = in_use()?;
            replaced
                .iter()
                .filter(|generation| !in_use.contains(generation))
                .try_for_each(|generation| files::remove(&self.path(*generation)))?;
        }
        Ok(())
    }

    /// Removes the objects that neither a stored snapshot nor `needed` refers to.
    pub(crate) fn prune_objects(&self, mut needed: HashSet<BlobId>) -> Result<()> {
        let _lock = Lock::acquire(&self.folder().join("snapshot.lock"))?;
        for snapshot in self
            .generations()?
            .into_iter()
            .filter_map(|generation| self.stored(generation).ok())
        {
            needed.extend(snapshot.files().map(|(_, entry)| entry.id));
        }
        let unfinished = files::list(&self.folder().join("snapshots"))?
            .into_iter()
            .filter(|path| generation_of(path).is_none());
        unfinished
            .into_iter()
            .try_for_each(|path| files::remove(&path))?;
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
