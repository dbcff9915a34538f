//! Finding cases in a repository's history: commits that a later fix blames, and commits that none does.

use std::collections::{BTreeSet, HashSet};

use codex_peek_contract::{Diff, RepoPath};
use gix::ObjectId;

use super::{
    Case,
    cases::MAX_CASES,
    history::{FileChange, History},
};
use crate::sys::{Error, ErrorKind, Observer, Result};

/// How many of the newest commits are searched at most.
const MAX_COMMITS: usize = 5000;
/// The most files and changed lines of a commit that is replayed. One turn of an agent is seldom larger.
const MAX_FILES: usize = 30;
const MAX_LINES: usize = 800;
/// The most changed lines of source in a fix that points at one fault.
const MAX_FIX_LINES: usize = 60;
/// The fewest changed lines of source in a clean commit. A smaller one would be too easy to pass.
const MIN_CLEAN_LINES: usize = 5;

const FIX_WORDS: &[&str] = &[
    "bug",
    "bugfix",
    "crash",
    "fix",
    "fixed",
    "fixes",
    "hotfix",
    "panic",
    "regression",
];
/// A fix with one of these words in its subject mends nothing that a user would meet.
const CHORE_WORDS: &[&str] = &[
    "ci",
    "clippy",
    "comment",
    "comments",
    "doc",
    "docs",
    "flaky",
    "fmt",
    "formatting",
    "lint",
    "mypy",
    "readme",
    "spelling",
    "test",
    "tests",
    "typo",
    "typos",
    "typing",
    "warning",
    "warnings",
];
/// Words in the path of a file that is not the product's source.
const OTHER_PLACES: &[&str] = &[
    "doc", "docs", "example", "examples", "fixtures", "github", "spec", "test", "testdata",
    "tests", "vendor",
];
const OTHER_ENDINGS: &[&str] = &[
    "adoc", "json", "md", "rst", "snap", "svg", "toml", "txt", "yaml", "yml",
];

/// Up to `count` faulty commits, newest first, and as many clean ones.
pub(super) fn mine(
    history: &History<'_>,
    count: usize,
    observer: &dyn Observer,
) -> Result<Vec<Case>> {
    if !(1..=MAX_CASES / 2).contains(&count) {
        return Err(Error::Invalid(format!(
            "the count must be from 1 to {}",
            MAX_CASES / 2
        )));
    }
    let mut cases = Vec::<Case>::new();
    let mut blamed = HashSet::new();
    let mut searched = Vec::new();

    for commit in history.trees.newest_commits(MAX_COMMITS)? {
        if !observer.keep_going() {
            return Err(Error::known(
                ErrorKind::Cancelled,
                "the search was cancelled",
            ));
        }
        if cases.len() == count {
            break;
        }
        searched.push(commit);
        if !is_fix(&history.subject(commit)?) {
            continue;
        }
        observer.activity(&format!("{} of {count} faulty commits found", cases.len()));

        let sources = source_changes(history, commit)?;
        let mut culprits = BTreeSet::new();
        for file in &sources {
            let places = history.blame(commit, &file.path, &file.replaced)?;
            culprits.extend(places.iter().map(|place| place.commit));
            // A fix that only adds lines does not say whose fault it mends, but the code there is no longer clean.
            let neighbours = history.blame(commit, &file.path, &file.added_at)?;
            blamed.extend(neighbours.iter().map(|place| place.commit));
        }
        blamed.extend(culprits.iter().copied());

        if let [culprit] = Vec::from_iter(culprits)[..]
            && size(&sources) <= MAX_FIX_LINES
            && cases.iter().all(|case| case.commit != culprit)
            && !source_changes(history, culprit)?.is_empty()
        {
            cases.push(Case::new(history, culprit, Some(commit))?);
        }
    }
    if cases.is_empty() {
        return Err(Error::Refused(format!(
            "no fix among the last {} commits blames one commit of modest size; list some cases in a file",
            searched.len()
        )));
    }

    // Every fix after these has been looked at, and the oldest have had the most time to show a fault.
    let wanted = 2 * cases.len();
    for commit in searched
        .into_iter()
        .rev()
        .filter(|commit| !blamed.contains(commit))
    {
        if cases.len() == wanted {
            break;
        }
        if size(&source_changes(history, commit)?) >= MIN_CLEAN_LINES {
            cases.push(Case::new(history, commit, None)?);
        }
    }
    Ok(cases)
}

/// How `commit` changes the product's source. A merge or a commit that is too large to replay has no such changes.
fn source_changes(history: &History<'_>, commit: ObjectId) -> Result<Vec<FileChange>> {
    let mut changes = history.changes(commit, MAX_FILES)?.unwrap_or_default();
    changes.retain(|file| Diff::only_names(&file.path).is_none());
    if size(&changes) > MAX_LINES {
        return Ok(Vec::new());
    }
    changes.retain(|file| is_source(&file.path));
    Ok(changes)
}

fn size(changes: &[FileChange]) -> usize {
    changes.iter().map(|file| file.size).sum()
}

fn has_any_word(text: &str, words: &[&str]) -> bool {
    let text = text.to_lowercase();
    text.split(|c: char| !c.is_alphanumeric())
        .any(|word| words.contains(&word))
}

fn is_fix(subject: &str) -> bool {
    has_any_word(subject, FIX_WORDS) && !has_any_word(subject, CHORE_WORDS)
}

fn is_source(path: &RepoPath) -> bool {
    // A name that is not UTF-8 could not be passed to git.
    let Ok(path) = str::from_utf8(path.as_bytes()) else {
        return false;
    };
    let ending = path.rsplit('.').next().unwrap_or_default();
    !has_any_word(path, OTHER_PLACES) && !OTHER_ENDINGS.contains(&ending)
}
