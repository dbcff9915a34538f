//! Finding logs below an agent's home folder.

use std::{
    collections::HashSet,
    fs::{self, DirEntry},
    io::ErrorKind,
    path::{Path, PathBuf},
};

use crate::{Agent, Error, Log, parallel};

/// Deep enough for the subagents of a workflow, and a bound on loops of symlinks.
const MAX_DEPTH: usize = 7;

/// The logs of an agent, and the folders that could not be listed.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Found {
    /// One log for each session, most recently written first.
    pub logs: Vec<Log>,
    /// What may be missing.
    pub errors: Vec<Error>,
}

/// Every log below `home`, which is `~/.codex`, `~/.claude` or `~/.dsh`, with archived, compressed and subagent
/// ones. A session that exists in two forms is listed once. A missing folder has no logs.
pub fn discover(agent: Agent, home: &Path) -> Found {
    let (mut found, mut folders) = (Found::default(), roots(agent, home));
    for _ in 0..MAX_DEPTH {
        let dated =
            |folder: &PathBuf| Listing::of(agent, folder, |entry| Some(Log::listed(agent, entry)));
        for listing in parallel::map(&std::mem::take(&mut folders), dated) {
            found.logs.extend(listing.logs);
            found.errors.extend(listing.error);
            folders.extend(listing.folders);
        }
    }
    // Claude Code's files are not keyed by id: a session can leave one in several project folders.
    if agent != Agent::Claude {
        // A rollout that was resumed is plain again, in whichever folder it lies.
        found.logs.sort_by_key(|log| {
            log.path.as_os_str().as_encoded_bytes().ends_with(b".jsonl") && agent == Agent::Codex
        });
        let mut seen = HashSet::with_capacity(found.logs.len());
        let mut is_first = found
            .logs
            .iter()
            .rev()
            .map(|log| seen.insert(log.id()))
            .collect::<Vec<_>>();
        found.logs.retain(|_| is_first.pop().unwrap_or(true));
    }
    found
        .logs
        .sort_by_key(|log| std::cmp::Reverse(log.modified));
    found
}

/// The log of the session with exactly this id. It looks at the newest days first.
pub fn find(agent: Agent, home: &Path, id: &str) -> Option<Log> {
    let mut pending: Vec<_> = roots(agent, home)
        .into_iter()
        .rev()
        .map(|root| (root, 1))
        .collect();
    while let Some((folder, depth)) = pending.pop() {
        let mut listing = Listing::of(agent, &folder, |entry| {
            Some(Log::new(agent, entry.path())).filter(|log| log.id() == id)
        });
        if let Some(log) = listing.logs.pop() {
            return Some(log);
        }
        pending.extend(
            listing
                .folders
                .into_iter()
                .filter(|_| depth < MAX_DEPTH)
                .map(|folder| (folder, depth + 1)),
        );
    }
    None
}

fn roots(agent: Agent, home: &Path) -> Vec<PathBuf> {
    let names: &[&str] = match agent {
        Agent::Codex => &["sessions", "archived_sessions"],
        Agent::Claude => &["projects"],
        Agent::Dsh => &["sessions"],
    };
    names.iter().map(|name| home.join(name)).collect()
}

#[derive(Default)]
struct Listing {
    /// Of two forms of one session, that in use comes last: the plain rollout, or DSH's newest format.
    logs: Vec<Log>,
    folders: Vec<PathBuf>,
    error: Option<Error>,
}

impl Listing {
    fn of(agent: Agent, folder: &Path, log: impl Fn(&DirEntry) -> Option<Log>) -> Self {
        let mut listing = Self::default();
        let listed = fs::read_dir(folder).and_then(|entries| {
            for entry in entries {
                let entry = entry?;
                if entry
                    .file_name()
                    .to_str()
                    .is_some_and(|name| is_log(agent, name))
                {
                    listing.logs.extend(log(&entry));
                } else if !entry.file_type()?.is_file() {
                    listing.folders.push(entry.path());
                }
            }
            Ok(())
        });
        listing.error = listed
            .err()
            .filter(|error| !matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory))
            .map(Error::at(folder));
        listing
            .folders
            .sort_unstable_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
        listing
            .logs
            .sort_unstable_by(|a, b| a.path.as_os_str().cmp(b.path.as_os_str()));
        if agent == Agent::Codex {
            listing.logs.reverse();
        }
        listing
    }
}

fn is_log(agent: Agent, name: &str) -> bool {
    let plain = name
        .strip_suffix(if agent == Agent::Dsh { ".zstd" } else { ".zst" })
        .unwrap_or(name);
    match agent {
        Agent::Codex => name.starts_with("rollout-") && plain.ends_with(".jsonl"),
        Agent::Claude => name.ends_with(".jsonl"),
        Agent::Dsh => name.starts_with("session.") && plain.ends_with(".jsonl"),
    }
}
