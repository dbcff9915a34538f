//! The repositories in a worktree: its own, its submodules and nested ones.

use std::{
    cell::{OnceCell, RefCell},
    path::Path,
};

#[cfg(feature = "scout")]
use bstr::ByteSlice;
use codex_peek_contract::{BlobId, RepoPath};

use super::{Blob, GitDirs, Trees};
use crate::sys::{OrLog, below, join};

/// A repository in the tree: the root's own, a submodule or a nested one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Repository {
    /// Its work tree, relative to the root.
    pub prefix: Vec<u8>,
    pub dirs: GitDirs,
}

/// The repositories of a snapshot, each opened when a path in it is first asked about.
pub(crate) struct Repositories<'a> {
    root: &'a Path,
    all: Vec<(&'a Repository, OnceCell<Option<Opened>>)>,
}

struct Opened {
    trees: Trees,
    #[cfg_attr(not(feature = "scout"), expect(dead_code))]
    attributes: OnceCell<Option<RefCell<Attributes>>>,
}

/// The attribute rules of a repository, and a buffer for looking up those that we need.
type Attributes = (gix::worktree::Stack, gix::attrs::search::Outcome);

impl<'a> Repositories<'a> {
    pub fn new(root: &'a Path, repositories: &'a [Repository]) -> Self {
        Self {
            root,
            all: repositories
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

    /// `None` if the repository cannot be opened.
    pub fn trees(&self, repository: &Repository) -> Option<&Trees> {
        self.opened(repository).map(|opened| &opened.trees)
    }

    fn opened(&self, repository: &Repository) -> Option<&Opened> {
        let (_, cell) = self
            .all
            .iter()
            .find(|(known, _)| known.prefix == repository.prefix)?;
        let opened = cell.get_or_init(|| {
            let trees = Trees::open(&join(self.root, &repository.prefix))
                .or_log("cannot open a repository")?;
            Some(Opened {
                trees,
                attributes: OnceCell::new(),
            })
        });
        opened.as_ref()
    }

    /// Whether the only repository has the blob. With several, it would have to be in the right one.
    pub fn has_blob(&self, id: BlobId) -> bool {
        let [(repository, _)] = self.all[..] else {
            return false;
        };
        let (Some(trees), Ok(id)) = (
            self.trees(repository),
            gix::oid::try_from_bytes(id.as_bytes()),
        ) else {
            return false;
        };
        repository.prefix.is_empty() && trees.has_object(id)
    }

    pub fn blob(&self, path: &RepoPath, id: BlobId) -> Option<Blob> {
        let (repository, _) = self.around(path.as_bytes())?;
        self.trees(repository)?.blob(id)
    }

    /// Whether `.gitattributes` marks the path `linguist-generated`.
    #[cfg(feature = "scout")]
    pub fn is_generated(&self, path: &RepoPath) -> bool {
        self.attribute(path, "linguist-generated")
            .is_some_and(|value| value == "true")
    }

    /// Whether `.gitattributes` gives the path a filter that encrypts.
    #[cfg(feature = "scout")]
    pub fn is_encrypted(&self, path: &RepoPath) -> bool {
        self.attribute(path, "filter")
            .is_some_and(|name| super::encrypts(name.as_bytes()))
    }

    #[cfg(feature = "scout")]
    fn attribute(&self, path: &RepoPath, name: &str) -> Option<String> {
        let (repository, path) = self.around(path.as_bytes())?;
        let opened = self.opened(repository)?;
        let repository = &opened.trees.repository;
        let attributes = opened
            .attributes
            .get_or_init(|| load_attributes(repository).map(RefCell::new));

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

/// `None` if the rules cannot be read, in which case no path has an attribute.
#[cfg(feature = "scout")]
fn load_attributes(repository: &gix::Repository) -> Option<Attributes> {
    use gix::worktree::stack::state::attributes::Source;

    let empty_index = gix::index::State::new(repository.object_hash());
    let stack = repository
        .attributes_only(&empty_index, Source::WorktreeThenIdMapping)
        .ok()?
        .detach();
    let selected = stack.selected_attribute_matches(["linguist-generated", "filter"]);
    Some((stack, selected))
}
