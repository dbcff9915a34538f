//! What commits hold.

use std::{
    cell::{OnceCell, RefCell},
    collections::{BTreeMap, HashMap},
    path::Path,
    rc::Rc,
};

use bstr::ByteSlice;
use codex_peek_contract::{BlobId, Change, Content, Edit, RepoPath};
use gix::{ObjectId, objs::tree::EntryMode};

use super::{commit, entry, failed, open};
use crate::{
    Snapshot,
    error::Result,
    snapshot::{Blob, Repository, TEXT_LIMIT, below, child, join},
};

type Tree = BTreeMap<Vec<u8>, (EntryMode, ObjectId)>;

/// One repository, with each tree that has been looked at kept parsed.
pub(crate) struct Trees {
    pub repository: gix::Repository,
    parsed: RefCell<HashMap<ObjectId, Rc<Tree>>>,
    head: OnceCell<Option<ObjectId>>,
}

/// The commit of a submodule before and after.
pub(crate) type SubmoduleMove = (Vec<u8>, [Option<ObjectId>; 2]);

type Difference = (Vec<(RepoPath, Edit)>, Vec<SubmoduleMove>);

/// A submodule's move as an edit that no proof can cover.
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

    pub fn commit(&self, revision: &str) -> Result<ObjectId> {
        commit(&self.repository, revision)
            .ok_or_else(|| crate::Error::Invalid(format!("`{revision}` names no commit here")))
    }

    /// The entries of a tree, or of a commit's tree. No id is the empty tree.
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
        Some(self.repository.merge_base(one, other).ok()??.detach())
    }

    /// A commit counts as its own ancestor.
    pub fn is_ancestor(&self, ancestor: ObjectId, commit: ObjectId) -> bool {
        self.merge_base(ancestor, commit) == Some(ancestor)
    }

    /// How many commits `tip` has that `other` has not.
    pub fn count_beyond(&self, tip: ObjectId, other: ObjectId) -> Option<usize> {
        Some(
            self.repository
                .rev_walk([tip])
                .with_hidden([other])
                .all()
                .ok()?
                .count(),
        )
    }

    pub fn parents(&self, commit: ObjectId) -> Vec<ObjectId> {
        let commit = self.repository.find_commit(commit);
        commit
            .map(|commit| commit.parent_ids().map(gix::Id::detach).collect())
            .unwrap_or_default()
    }

    pub fn content(&self, commit: Option<ObjectId>, path: &[u8]) -> Result<Content> {
        Ok(self
            .find(commit, path)?
            .and_then(|(mode, id)| entry(mode, &id)))
    }

    /// The commit that `commit` names for the submodule at `path`.
    pub fn pin(&self, commit: Option<ObjectId>, path: &[u8]) -> Option<ObjectId> {
        self.find(commit, path)
            .ok()?
            .filter(|(mode, _)| mode.is_commit())
            .map(|(_, id)| id)
    }

    fn find(&self, commit: Option<ObjectId>, path: &[u8]) -> Result<Option<(EntryMode, ObjectId)>> {
        let (folders, name) = path.rsplit_once_str("/").unwrap_or((b"", path));
        let mut tree = self.tree(commit)?;
        for folder in folders.split_str("/").filter(|folder| !folder.is_empty()) {
            tree = self.tree(
                tree.get(folder)
                    .filter(|(mode, _)| mode.is_tree())
                    .map(|(_, id)| *id),
            )?;
        }
        Ok(tree.get(name).copied())
    }

    /// The files that differ between two commits, with `prefix` before each, and the submodules that do.
    pub fn difference(&self, prefix: &[u8], commits: [Option<ObjectId>; 2]) -> Result<Difference> {
        let (mut edits, mut submodules, mut pending) =
            (Vec::new(), Vec::new(), vec![(prefix.to_vec(), commits)]);
        while let Some((folder, [old, new])) = pending.pop() {
            let (old, new) = (self.tree(old)?, self.tree(new)?);
            let names = old
                .keys()
                .chain(new.keys().filter(|name| !old.contains_key(*name)));
            for (name, sides) in names.map(|name| (name, [old.get(name), new.get(name)])) {
                if sides[0] == sides[1] {
                    continue;
                }
                let differing = |wanted: fn(&EntryMode) -> bool| {
                    let ids =
                        sides.map(|side| side.filter(|(mode, _)| wanted(mode)).map(|(_, id)| *id));
                    (ids[0] != ids[1]).then(|| (child(&folder, name), ids))
                };
                pending.extend(differing(EntryMode::is_tree));
                submodules.extend(differing(EntryMode::is_commit));
                let [before, after] =
                    sides.map(|side| side.and_then(|(mode, id)| entry(*mode, id)));
                edits.extend(
                    (before != after)
                        .then(|| (child(&folder, name).into(), Edit { before, after })),
                );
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
            let inside = super::GitDirs::at(&join(root, &path)).and_then(|_| {
                Self::open(&join(root, &path))
                    .and_then(|trees| trees.change(root, &path, commits))
                    .ok()
            });
            match inside {
                Some(inside) => edits.extend(inside),
                None => edits.push(as_one_path((path, commits))),
            }
        }
        Ok(edits.into_iter().collect())
    }

    pub fn blob(&self, id: BlobId) -> Option<Blob> {
        let id = gix::oid::try_from_bytes(id.as_bytes())
            .ok()
            .filter(|id| id.kind() == self.repository.object_hash())?;
        // Even to tell whether a blob is binary, all of it has to be unpacked.
        if self.repository.find_header(id).ok()?.size() > 16 * TEXT_LIMIT {
            return Some(Blob::LongText);
        }
        Some(self.repository.find_blob(id).ok()?.take_data().into())
    }
}

/// The repositories of a snapshot, each opened when a path in it is first asked about.
pub(crate) struct Repositories<'a> {
    root: &'a Path,
    all: Vec<(&'a Repository, OnceCell<Option<Opened>>)>,
}

struct Opened {
    trees: Trees,
    #[cfg_attr(not(feature = "scout"), expect(dead_code))]
    attributes: OnceCell<Option<RefCell<(gix::worktree::Stack, gix::attrs::search::Outcome)>>>,
}

impl<'a> Repositories<'a> {
    pub fn new(root: &'a Path, snapshot: &'a Snapshot) -> Self {
        Self {
            root,
            all: snapshot
                .repositories()
                .iter()
                .map(|repository| (repository, OnceCell::new()))
                .collect(),
        }
    }

    pub fn each(&self) -> impl Iterator<Item = &'a Repository> {
        self.all.iter().map(|(repository, _)| *repository)
    }

    /// The innermost repository around `path`, and `path` relative to it.
    pub fn around<'p>(&self, path: &'p [u8]) -> Option<(&'a Repository, &'p [u8])> {
        self.all
            .iter()
            .rev()
            .find_map(|(repository, _)| Some((*repository, below(&repository.prefix, path)?)))
    }

    pub fn trees(&self, repository: &Repository) -> Option<&Trees> {
        self.opened(repository).map(|opened| &opened.trees)
    }

    fn opened(&self, repository: &Repository) -> Option<&Opened> {
        let (_, cell) = self
            .all
            .iter()
            .find(|(known, _)| known.prefix == repository.prefix)?;
        cell.get_or_init(|| {
            Some(Opened {
                trees: Trees::open(&join(self.root, &repository.prefix)).ok()?,
                attributes: OnceCell::new(),
            })
        })
        .as_ref()
    }

    pub fn blob(&self, path: &RepoPath, id: BlobId) -> Option<Blob> {
        self.trees(self.around(path.as_bytes())?.0)?.blob(id)
    }

    /// Whether `.gitattributes` marks the path `linguist-generated`.
    #[cfg(feature = "scout")]
    pub fn is_generated(&self, path: &RepoPath) -> bool {
        self.attribute(path, "linguist-generated")
            .is_some_and(|value| value == "true")
    }

    /// Whether it gives the path a filter that encrypts.
    #[cfg(feature = "scout")]
    pub fn is_encrypted(&self, path: &RepoPath) -> bool {
        self.attribute(path, "filter")
            .is_some_and(|name| super::encrypts(name.as_bytes()))
    }

    #[cfg(feature = "scout")]
    fn attribute(&self, path: &RepoPath, name: &str) -> Option<String> {
        let (repository, path) = self.around(path.as_bytes())?;
        let Opened {
            trees: Trees { repository, .. },
            attributes,
        } = self.opened(repository)?;
        let attributes = attributes.get_or_init(|| {
            let stack = repository
                .attributes_only(
                    &gix::index::State::new(repository.object_hash()),
                    gix::worktree::stack::state::attributes::Source::WorktreeThenIdMapping,
                )
                .ok()?
                .detach();
            let selected = stack.selected_attribute_matches(["linguist-generated", "filter"]);
            Some(RefCell::new((stack, selected)))
        });
        let (stack, selected) = &mut *attributes.as_ref()?.borrow_mut();
        stack
            .at_entry(path.as_bstr(), None, &repository.objects)
            .ok()?
            .matching_attributes(selected);
        let state = selected
            .iter_selected()
            .find(|found| found.assignment.name.as_str() == name)?
            .assignment
            .state;
        if state == gix::attrs::StateRef::Set {
            Some("true".into())
        } else {
            state.as_bstr().map(ToString::to_string)
        }
    }
}
