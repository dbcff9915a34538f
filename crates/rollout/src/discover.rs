//! Finding logs below an agent's home folder.

use std::{
    collections::HashSet,
    fs::{self, DirEntry},
    io::{self, ErrorKind},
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

/// Every log below `home`, which is `~/.codex`, `~/.claude` or `~/.dsh`, with archived, compressed
/// and subagent ones. A session that exists in two forms is listed once. A missing folder has no
/// logs.
pub fn discover(agent: Agent, home: &Path) -> Found {
    let mut found = Found::default();
    let mut folders = roots(agent, home);
    for _ in 0..MAX_DEPTH {
        let level = std::mem::take(&mut folders);
        let listings = parallel::map(&level, |folder| {
            Listing::of(agent, folder, |entry| Some(Log::listed(agent, entry)))
        });
        for listing in listings {
            found.logs.extend(listing.logs);
            found.errors.extend(listing.error);
            folders.extend(listing.folders);
        }
    }

    // A Claude Code session can leave a log in each of several project folders, and all count.
    if agent != Agent::Claude {
        keep_one_log_per_session(agent, &mut found.logs);
    }
    found
        .logs
        .sort_by_key(|log| std::cmp::Reverse(log.modified));
    found
}

/// Keeps the last log of each session, which is the one that the agent still writes to.
fn keep_one_log_per_session(agent: Agent, logs: &mut Vec<Log>) {
    // Codex decompresses a rollout when it resumes it, so a plain one wins in any folder.
    if agent == Agent::Codex {
        logs.sort_by_key(|log| log.path.as_os_str().as_encoded_bytes().ends_with(b".jsonl"));
    }

    let mut seen = HashSet::with_capacity(logs.len());
    let mut is_kept = vec![false; logs.len()];
    for (index, log) in logs.iter().enumerate().rev() {
        is_kept[index] = seen.insert(log.id());
    }

    let mut is_kept = is_kept.into_iter();
    logs.retain(|_| is_kept.next().unwrap_or(true));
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
            let log = Log::new(agent, entry.path());
            (log.id() == id).then_some(log)
        });
        if let Some(log) = listing.logs.pop() {
            return Some(log);
        }
        if depth < MAX_DEPTH {
            for subfolder in listing.folders {
                pending.push((subfolder, depth + 1));
            }
        }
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
    /// If a session has two logs, the one in use comes last. That is the plain rollout for Codex,
    /// and the newest format for DSH.
    logs: Vec<Log>,
    folders: Vec<PathBuf>,
    error: Option<Error>,
}

impl Listing {
    /// Lists `folder`. Each log file is passed to `select`, which returns `None` to leave it out.
    fn of(agent: Agent, folder: &Path, select: impl Fn(&DirEntry) -> Option<Log>) -> Self {
        let mut listing = Self::default();
        if let Err(error) = listing.read(agent, folder, select) {
            let is_missing = matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory);
            if !is_missing {
                listing.error = Some(Error::at(folder)(error));
            }
        }

        listing
            .folders
            .sort_unstable_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
        listing
            .logs
            .sort_unstable_by(|a, b| a.path.as_os_str().cmp(b.path.as_os_str()));
        // By name `.jsonl` sorts before `.jsonl.zst`, but the plain rollout must come last.
        if agent == Agent::Codex {
            listing.logs.reverse();
        }
        listing
    }

    fn read(
        &mut self,
        agent: Agent,
        folder: &Path,
        select: impl Fn(&DirEntry) -> Option<Log>,
    ) -> io::Result<()> {
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            let name = entry.file_name();
            if name.to_str().is_some_and(|name| is_log(agent, name)) {
                self.logs.extend(select(&entry));
            } else if !entry.file_type()?.is_file() {
                self.folders.push(entry.path());
            }
        }
        Ok(())
    }
}

fn is_log(agent: Agent, name: &str) -> bool {
    let compressed_suffix = if agent == Agent::Dsh { ".zstd" } else { ".zst" };
    let plain = name.strip_suffix(compressed_suffix).unwrap_or(name);
    match agent {
        Agent::Codex => name.starts_with("rollout-") && plain.ends_with(".jsonl"),
        Agent::Claude => name.ends_with(".jsonl"),
        Agent::Dsh => name.starts_with("session.") && plain.ends_with(".jsonl"),
    }
}
