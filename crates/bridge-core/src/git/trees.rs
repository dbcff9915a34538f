//! What commits hold.

use std::{
    cell::{OnceCell, RefCell},
    collections::{BTreeMap, HashMap},
    path::Path,
    rc::Rc,
};

use bstr::ByteSlice;
use codex_peek_contract::{BlobId, Change, Content, Edit, Entry, RepoPath};
use gix::{ObjectId, objs::tree::EntryMode};

use super::{Blob, TEXT_LIMIT, commit, entry, failed, open};
use crate::sys::{Error, OrLog, Result, child, join};

type Tree = BTreeMap<Vec<u8>, (EntryMode, ObjectId)>;

/// One repository, with each tree that has been looked at kept parsed.
pub(crate) struct Trees {
    pub repository: gix::Repository,
    parsed: RefCell<HashMap<ObjectId, Rc<Tree>>>,
    head: OnceCell<Option<ObjectId>>,
}

/// The path of a submodule, with its commit before and after.
pub(crate) type SubmoduleMove = (Vec<u8>, [Option<ObjectId>; 2]);

/// The files that differ between two commits, and the submodules that do.
type Difference = (Vec<(RepoPath, Edit)>, Vec<SubmoduleMove>);

/// Presents a submodule's move as an edit of one file, whose ids are the commits. No proof can cover such an edit.
pub(crate) fn as_one_path((path, commits): SubmoduleMove) -> (RepoPath, Edit) {
    let [before, after] =
        commits.map(|commit| entry(gix::objs::tree::EntryKind::Blob.into(), &commit?));
    (path.into(), Edit { before, after })
}

impl Trees {
    pub fn open(root: &Path) -> Result<Self> {
        Ok(Self {
            repository: open(root)?,
            parsed: RefCell::default(),
            head: OnceCell::new(),
        })
    }

    pub fn head(&self) -> Option<ObjectId> {
        *self.head.get_or_init(|| commit(&self.repository, "HEAD"))
    }

    pub fn has_object(&self, id: &gix::oid) -> bool {
        super::has_object(&self.repository, id)
    }

    pub fn commit(&self, revision: &str) -> Result<ObjectId> {
        commit(&self.repository, revision)
            .ok_or_else(|| Error::Invalid(format!("`{revision}` names no commit here")))
    }

    /// The entries of a tree, or of a commit's tree. A missing or null id gives the empty tree.
    fn tree(&self, id: Option<ObjectId>) -> Result<Rc<Tree>> {
        let Some(id) = id.filter(|id| !id.is_null()) else {
            return Ok(Rc::default());
        };
        if let Some(tree) = self.parsed.borrow().get(&id) {
            return Ok(tree.clone());
        }
        let tree = self
            .repository
            .find_object(id)
            .and_then(gix::Object::peel_to_tree)
            .map_err(failed(&self.repository))?;
        let entries = tree.decode().map_err(failed(&self.repository))?.entries;
        let tree = Rc::new(
            entries
                .iter()
                .map(|entry| (entry.filename.to_vec(), (entry.mode, entry.oid.to_owned())))
                .collect(),
        );
        Ok(self.parsed.borrow_mut().entry(id).or_insert(tree).clone())
    }

    pub fn merge_base(&self, one: ObjectId, other: ObjectId) -> Option<ObjectId> {
        let base = self
            .repository
            .merge_base(one, other)
            .or_log("cannot find a merge base")??;
        Some(base.detach())
    }

    /// Where the revision `tip` forked from `other`.
    pub fn fork_point(&self, other: &str, tip: &str) -> Result<ObjectId> {
        let other_commit = self.commit(other)?;
        self.merge_base(self.commit(tip)?, other_commit).ok_or_else(|| {
            Error::Invalid(format!(
                "`{tip}` shares no history with `{other}`; a shallow clone needs `git fetch --unshallow`"
            ))
        })
    }

    /// Has git download what a partial clone lacks for a diff from `base` to `tip`, or else to HEAD. gix cannot. If it
    /// fails, those files have no old side, and so cannot pass.
    pub fn fetch_contents(&self, base: ObjectId, tip: Option<ObjectId>) {
        let settings = self.repository.config_snapshot();
        let is_promisor =
            |remote: &_| settings.boolean(&*format!("remote.{remote}.promisor")) == Some(true);
        let is_partial = settings.string("extensions.partialClone").is_some()
            || self.repository.remote_names().iter().any(is_promisor);
        if is_partial && let Some(tip) = tip.or(self.head()) {
            let [base, tip] = [base, tip].map(|id| id.to_string());
            let diff = [
                "diff-tree",
                "-r",
                "--numstat",
                "--no-textconv",
                "--no-ext-diff",
                &base,
                &tip,
            ];
            super::ask(self.repository.git_dir(), &diff)
                .or_log("cannot fetch what a partial clone lacks");
        }
    }

    /// A commit counts as its own ancestor.
    pub fn is_ancestor(&self, ancestor: ObjectId, commit: ObjectId) -> bool {
        self.merge_base(ancestor, commit) == Some(ancestor)
    }

    /// How many commits `tip` has that `other` has not.
    pub fn count_beyond(&self, tip: ObjectId, other: ObjectId) -> Option<usize> {
        let walk = self.repository.rev_walk([tip]).with_hidden([other]);
        Some(walk.all().or_log("cannot walk the commits")?.count())
    }

    pub fn message(&self, commit: ObjectId) -> Result<String> {
        let commit = self
            .repository
            .find_commit(commit)
            .map_err(failed(&self.repository))?;
        Ok(commit.message_raw_sloppy().to_str_lossy().into_owned())
    }

    /// Up to `count` commits of HEAD's history, newest first.
    pub fn newest_commits(&self, count: usize) -> Result<Vec<ObjectId>> {
        let newest_first = gix::revision::walk::Sorting::ByCommitTime(Default::default());
        let walk = self.repository.rev_walk(self.head()).sorting(newest_first);
        let steps = walk.all().map_err(failed(&self.repository))?.take(count);
        steps
            .map(|step| Ok(step.map_err(failed(&self.repository))?.id))
            .collect()
    }

    /// The messages of the commits that HEAD has and `base` has not, oldest first and without those of merges.
    pub fn messages_since(&self, base: ObjectId) -> Result<Vec<String>> {
        let walk = self.repository.rev_walk(self.head()).with_hidden([base]);
        let mut messages = Vec::new();
        for step in walk.all().map_err(failed(&self.repository))? {
            let commit = step.map_err(failed(&self.repository))?;
            if commit.parent_ids().count() < 2 {
                messages.push(self.message(commit.id)?);
            }
        }
        messages.reverse();
        Ok(messages)
    }

    /// A commit that cannot be read has none.
    pub fn parents(&self, commit: ObjectId) -> Vec<ObjectId> {
        let Ok(commit) = self.repository.find_commit(commit) else {
            return Vec::new();
        };
        commit.parent_ids().map(gix::Id::detach).collect()
    }

    /// What `path` holds in `commit`.
    pub fn content(&self, commit: Option<ObjectId>, path: &[u8]) -> Result<Content> {
        let found = self.find(commit, path)?;
        Ok(found.and_then(|(mode, id)| entry(mode, &id)))
    }

    /// The commit that `commit` names for the submodule at `path`.
    pub fn pin(&self, commit: Option<ObjectId>, path: &[u8]) -> Option<ObjectId> {
        let (mode, id) = self.find(commit, path).or_log("cannot read a tree")??;
        mode.is_commit().then_some(id)
    }

    fn find(&self, commit: Option<ObjectId>, path: &[u8]) -> Result<Option<(EntryMode, ObjectId)>> {
        let (folder, name) = path.rsplit_once_str("/").unwrap_or((b"", path));
        Ok(self.folder(commit, folder)?.get(name).copied())
    }

    fn folder(&self, commit: Option<ObjectId>, path: &[u8]) -> Result<Rc<Tree>> {
        let mut tree = self.tree(commit)?;
        for name in path.split_str("/").filter(|name| !name.is_empty()) {
            let subtree = id_if(tree.get(name), EntryMode::is_tree);
            tree = self.tree(subtree)?;
        }
        Ok(tree)
    }

    /// The names of the files that `commit` has directly in `folder`, with what they hold.
    pub fn files_in(
        &self,
        commit: Option<ObjectId>,
        folder: &[u8],
    ) -> Result<Vec<(Vec<u8>, Entry)>> {
        let tree = self.folder(commit, folder)?;
        let files = tree
            .iter()
            .filter_map(|(name, (mode, id))| Some((name.clone(), entry(*mode, id)?)));
        Ok(files.collect())
    }

    /// The files that differ between two commits, with `prefix` before each, and the submodules that do.
    pub fn difference(&self, prefix: &[u8], commits: [Option<ObjectId>; 2]) -> Result<Difference> {
        let mut edits = Vec::new();
        let mut submodules = Vec::new();
        let mut pending = vec![(prefix.to_vec(), commits)];
        while let Some((folder, [old, new])) = pending.pop() {
            let old = self.tree(old)?;
            let new = self.tree(new)?;
            let added = new.keys().filter(|name| !old.contains_key(*name));
            for name in old.keys().chain(added) {
                let sides = [old.get(name), new.get(name)];
                if sides[0] == sides[1] {
                    continue;
                }

                // A name can change its kind, say from a file to a folder, so each kind is compared on its own.
                let subtrees = sides.map(|side| id_if(side, EntryMode::is_tree));
                if subtrees[0] != subtrees[1] {
                    pending.push((child(&folder, name), subtrees));
                }
                let pins = sides.map(|side| id_if(side, EntryMode::is_commit));
                if pins[0] != pins[1] {
                    submodules.push((child(&folder, name), pins));
                }
                let [before, after] =
                    sides.map(|side| side.and_then(|(mode, id)| entry(*mode, id)));
                if before != after {
                    edits.push((child(&folder, name).into(), Edit { before, after }));
                }
            }
        }
        Ok((edits, submodules))
    }

    /// The change between two commits of the work tree at `root`, with the files of its submodules. A submodule
    /// that is not checked out, or lacks a commit, stands as one path.
    pub fn change(
        &self,
        root: &Path,
        prefix: &[u8],
        commits: [Option<ObjectId>; 2],
    ) -> Result<Change> {
        let (mut edits, submodules) = self.difference(prefix, commits)?;
        for (path, commits) in submodules {
            match Self::submodule_change(root, &path, commits) {
                Some(inside) => edits.extend(inside),
                None => edits.push(as_one_path((path, commits))),
            }
        }
        Ok(edits.into_iter().collect())
    }

    /// `None` if the submodule at `path` is not checked out, or the commits cannot be read there.
    fn submodule_change(
        root: &Path,
        path: &[u8],
        commits: [Option<ObjectId>; 2],
    ) -> Option<Change> {
        let top = join(root, path);
        super::GitDirs::at(&top)?;
        let trees = Self::open(&top).or_log("cannot open a submodule")?;
        trees
            .change(root, path, commits)
            .or_log("cannot read a submodule's commits")
    }

    /// `None` if this repository does not have the blob.
    pub fn blob(&self, id: BlobId) -> Option<Blob> {
        // Even to tell whether a blob is binary, all of it has to be unpacked.
        if self.size_of(id)? > 16 * TEXT_LIMIT {
            return Some(Blob::LongText);
        }
        self.unpack(id).map(Blob::from)
    }

    /// The blob as it is, unless it is longer than a text may be.
    pub fn bytes(&self, id: BlobId) -> Option<Vec<u8>> {
        if self.size_of(id)? > TEXT_LIMIT {
            return None;
        }
        self.unpack(id)
    }

    fn size_of(&self, id: BlobId) -> Option<u64> {
        let id = gix::oid::try_from_bytes(id.as_bytes()).ok()?;
        if id.kind() != self.repository.object_hash() {
            return None;
        }
        Some(self.repository.find_header(id).ok()?.size())
    }

    fn unpack(&self, id: BlobId) -> Option<Vec<u8>> {
        let id = gix::oid::try_from_bytes(id.as_bytes()).ok()?;
        Some(
            self.repository
                .find_blob(id)
                .or_log("cannot read a blob")?
                .take_data(),
        )
    }
}

/// The id of a tree's entry, if there is one and it is of the wanted kind.
fn id_if(
    entry: Option<&(EntryMode, ObjectId)>,
    is_wanted: fn(&EntryMode) -> bool,
) -> Option<ObjectId> {
    let (mode, id) = entry?;
    is_wanted(mode).then_some(*id)
}
