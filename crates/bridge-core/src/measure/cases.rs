//! The commits of a measurement, and the file in which a user lists them.

use std::{fmt, path::Path};

use codex_peek_contract::text::one_line;
use gix::ObjectId;
use serde::Serialize;

use super::history::History;
use crate::sys::{Error, Result, files};

/// The most cases in one measurement.
pub(super) const MAX_CASES: usize = 1000;

/// A commit to replay.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Case {
    /// Its id.
    pub commit: String,
    /// The commit that fixed its fault. A clean one has none.
    pub fixed_by: Option<String>,
    /// The first line of its message.
    pub subject: String,
}

impl Case {
    pub(super) fn new(
        history: &History<'_>,
        commit: ObjectId,
        fix: Option<ObjectId>,
    ) -> Result<Self> {
        Ok(Self {
            commit: commit.to_string(),
            fixed_by: fix.map(|id| id.to_string()),
            subject: one_line(&history.subject(commit)?, 100),
        })
    }

    /// Its line in a file of cases.
    pub fn line(&self) -> String {
        let fix = self.fixed_by.as_deref().map_or("", short);
        format!("{} {fix:12} # {}", short(&self.commit), self.subject)
    }
}

impl fmt::Display for Case {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = if self.fixed_by.is_some() {
            "faulty"
        } else {
            "clean"
        };
        write!(formatter, "{} ({kind})", short(&self.commit))
    }
}

fn short(id: &str) -> &str {
    id.get(..12).unwrap_or(id)
}

/// Each line has a commit, and then its fix if it has one. A `#` starts a comment.
pub(super) fn read(path: &Path, history: &History<'_>) -> Result<Vec<Case>> {
    let mut cases = Vec::<Case>::new();
    for (line, number) in files::read_text(path)?.lines().zip(1..) {
        let at_line = |error| Error::Invalid(format!("{}, line {number}: {error}", path.display()));
        let Some(case) = parse_line(line, history).map_err(at_line)? else {
            continue;
        };
        if cases.iter().any(|known| known.commit == case.commit) {
            return Err(at_line(Error::Invalid(
                "an earlier line has that commit".into(),
            )));
        }
        if cases.len() == MAX_CASES {
            return Err(at_line(Error::Invalid(format!(
                "there may be {MAX_CASES} cases at most"
            ))));
        }
        cases.push(case);
    }
    if cases.is_empty() {
        return Err(Error::Invalid(format!(
            "{} names no commit",
            path.display()
        )));
    }
    Ok(cases)
}

fn parse_line(line: &str, history: &History<'_>) -> Result<Option<Case>> {
    let code = line.split('#').next().unwrap_or_default();
    let words: Vec<_> = code
        .split(|c: char| c.is_whitespace() || c == ',')
        .filter(|word| !word.is_empty())
        .collect();
    let trees = &history.trees;
    let (commit, fix) = match words[..] {
        [] => return Ok(None),
        [commit] => (trees.commit(commit)?, None),
        [commit, fix] => (trees.commit(commit)?, Some(trees.commit(fix)?)),
        _ => {
            return Err(Error::Invalid(
                "give a commit, and after it only the commit that fixed it".into(),
            ));
        }
    };

    if history.parent(commit).is_none() {
        return Err(Error::Invalid(
            "only a commit with exactly one parent can be replayed".into(),
        ));
    }
    if fix.is_some_and(|fix| fix == commit || !trees.is_ancestor(commit, fix)) {
        return Err(Error::Invalid(
            "the fix must come second, and descend from the faulty commit".into(),
        ));
    }
    Case::new(history, commit, fix).map(Some)
}
