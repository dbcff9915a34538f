//! A worktree as the backlog sees it.

use std::{cell::RefCell, collections::HashMap, path::Path};

use bstr::ByteSlice;
use codex_peek_contract::{
    Backlog, BlobId, Content, Entry, Origin, RepoPath, Workspace, secrets::is_secret_file,
};
use gix::ObjectId;
use jiff::Timestamp;

use super::Attribution;
use crate::{
    git::{Blob, Repository, Trees},
    snapshot::Worktree,
    sys::{OrLog, child},
};

/// How many files of a folder are read to tell which lines are usual there.
const SIBLINGS: usize = 8;

/// By a repository's prefix and a moment, the newest ancestors of its HEAD from before then.
type EarlierCommits = HashMap<(Vec<u8>, Timestamp), Vec<Option<ObjectId>>>;

pub(super) struct GitWorkspace<'a> {
    here: &'a Attribution<'a>,
    /// The other worktrees that the backlog's edits come from. Their stores have the versions that git does not.
    others: Vec<Worktree>,
    earlier: RefCell<EarlierCommits>,
}

impl<'a> GitWorkspace<'a> {
    pub fn new(here: &'a Attribution<'a>, backlog: &Backlog) -> Self {
        let mut roots: Vec<_> = backlog
            .origins()
            .map(|origin| Path::new(&origin.worktree))
            .collect();
        roots.sort();
        roots.dedup();
        roots.retain(|root| *root != here.checkout.root());

        let state = here.checkout.environment().state();
        Self {
            here,
            others: roots
                .into_iter()
                .map(|root| Worktree::new(root, state))
                .collect(),
            earlier: RefCell::default(),
        }
    }

    /// The repository around `path`, and the path within it.
    fn locate<'p>(&self, path: &'p RepoPath) -> Option<(&Repository, &Trees, &'p [u8])> {
        let repositories = &self.here.files.repositories;
        let (repository, inner) = repositories.around(path.as_bytes())?;
        Some((repository, repositories.trees(repository)?, inner))
    }

    fn commits_before(
        &self,
        repository: &Repository,
        trees: &Trees,
        origin: &Origin,
    ) -> Vec<Option<ObjectId>> {
        let Some(start) = origin.since else {
            return Vec::new();
        };
        let checked_out = origin.commit.iter().flat_map(|id| id.parse()).next();
        let mut known = self.earlier.borrow_mut();
        let commits = known.entry((repository.prefix.clone(), start));
        commits
            .or_insert_with(|| trees.commits_before(start, checked_out))
            .clone()
    }

    /// Takes a version over from another worktree's store, so that a diff here can show it.
    fn borrow_version(&self, id: BlobId) -> Option<Blob> {
        let blob = self.others.iter().find_map(|other| other.object(id))?;
        self.here.files.keep(id, blob.clone());
        Some(blob)
    }
}

impl Workspace for GitWorkspace<'_> {
    fn name(&self) -> String {
        self.here.checkout.root().to_string_lossy().into_owned()
    }

    fn file(&self, path: &RepoPath) -> Content {
        self.here.snapshot.get(path)
    }

    fn text(&self, path: &RepoPath, version: Entry) -> Option<Vec<u8>> {
        if is_secret_file(path) {
            return None;
        }
        let blob = self.here.files.blob(path, Some(version));
        match blob.or_else(|| self.borrow_version(version.id))? {
            Blob::Text(text) => Some(text),
            _ => None,
        }
    }

    fn keep(&self, text: &[u8], like: BlobId) -> BlobId {
        self.here.files.keep_text(text, like)
    }

    fn committed(&self, path: &RepoPath) -> Content {
        let Some((_, trees, inner)) = self.locate(path) else {
            return self.file(path);
        };
        let content = trees
            .content(trees.head(), inner)
            .or_log("cannot read HEAD");
        content.unwrap_or_else(|| self.file(path))
    }

    fn earlier(&self, path: &RepoPath, origin: &Origin) -> Vec<Content> {
        let Some((repository, trees, inner)) = self.locate(path) else {
            return Vec::new();
        };
        let commits = self.commits_before(repository, trees, origin).into_iter();
        commits
            .filter_map(|commit| trees.content(commit, inner).or_log("cannot read a commit"))
            .collect()
    }

    fn earlier_siblings(&self, path: &RepoPath, origin: &Origin) -> Vec<(RepoPath, Entry)> {
        let Some((repository, trees, inner)) = self.locate(path) else {
            return Vec::new();
        };
        let Some(&commit) = self.commits_before(repository, trees, origin).first() else {
            return Vec::new();
        };
        let (folder, name) = inner.rsplit_once_str("/").unwrap_or((b"", inner));
        let mut files = trees
            .files_in(commit, folder)
            .or_log("cannot read a folder")
            .unwrap_or_default();

        // Files of the same type come first.
        let extension = name.rsplit_str(".").next().unwrap_or_default();
        files.sort_by_key(|(other, _)| !other.ends_with(extension));
        files.truncate(SIBLINGS);
        let (whole_folder, _) = path.as_bytes().rsplit_once_str("/").unwrap_or_default();
        files
            .into_iter()
            .map(|(name, entry)| (child(whole_folder, &name).into(), entry))
            .collect()
    }

    fn is_ignored(&self, path: &RepoPath) -> bool {
        self.here.ignored.matches(path)
    }
}
