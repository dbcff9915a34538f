//! Finding logs below an agent's home folder.

use std::{
    ffi::OsString,
    fs,
    io::ErrorKind,
    ops::ControlFlow,
    path::{Path, PathBuf},
};

use crate::{Agent, Error, Log};

/// Deep enough for the subagents of a workflow, and a bound on loops of symlinks.
const MAX_DEPTH: usize = 6;

/// The logs of an agent, and the folders that could not be listed.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Found {
    /// One log for each session.
    pub logs: Vec<Log>,
    /// What may be missing.
    pub errors: Vec<Error>,
}

/// Every log below `home`, which is `~/.codex`, `~/.claude` or `~/.dsh`, with archived, compressed and subagent
/// ones. A session that exists in two forms is listed once. A missing folder has no logs.
pub fn discover(agent: Agent, home: &Path) -> Found {
    let mut found = Found::default();
    let _ = walk_home(agent, home, &mut found.errors, &mut |log| {
        found.logs.push(log);
        ControlFlow::Continue(())
    });
    // Claude Code's files are not keyed by id: a session can leave one in several project folders.
    if agent != Agent::Claude {
        let mut seen = std::collections::HashSet::new();
        found.logs.retain(|log| seen.insert(log.id().to_owned()));
    }
    found
}

/// The log of the session with exactly this id. It looks at the newest days first.
pub fn find(agent: Agent, home: &Path, id: &str) -> Option<Log> {
    let mut visit = |log: Log| if log.id() == id { ControlFlow::Break(log) } else { ControlFlow::Continue(()) };
    walk_home(agent, home, &mut Vec::new(), &mut visit).break_value()
}

type Visit<'a> = dyn FnMut(Log) -> ControlFlow<Log> + 'a;

fn walk_home(agent: Agent, home: &Path, errors: &mut Vec<Error>, visit: &mut Visit<'_>) -> ControlFlow<Log> {
    let folders: &[&str] = match agent {
        Agent::Codex => &["sessions", "archived_sessions"],
        Agent::Claude => &["projects"],
        Agent::Dsh => &["sessions"],
    };
    folders.iter().try_for_each(|folder| walk(agent, &home.join(folder), MAX_DEPTH, errors, visit))
}

fn walk(agent: Agent, folder: &Path, depth: usize, errors: &mut Vec<Error>, visit: &mut Visit<'_>) -> ControlFlow<Log> {
    let (mut logs, mut folders) = (Vec::<OsString>::new(), Vec::<PathBuf>::new());
    let listed = fs::read_dir(folder).and_then(|entries| {
        for entry in entries {
            let entry = entry?;
            let name = entry.file_name();
            if name.to_str().is_some_and(|name| is_log(agent, name)) {
                logs.push(name);
            } else if depth > 0 && !entry.file_type()?.is_file() {
                folders.push(entry.path());
            }
        }
        Ok(())
    });
    if let Err(error) = listed
        && !matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
    {
        errors.push(Error::at(folder)(error));
    }
    // The form that is in use comes first: a plain rollout before its compressed twin, DSH's newest format.
    logs.sort_unstable();
    if agent == Agent::Dsh {
        logs.reverse();
    }
    logs.into_iter().try_for_each(|name| visit(Log::new(agent, folder.join(name))))?;
    folders.sort_unstable_by(|a, b| b.as_os_str().cmp(a.as_os_str()));
    folders.iter().try_for_each(|folder| walk(agent, folder, depth - 1, errors, visit))
}

fn is_log(agent: Agent, name: &str) -> bool {
    match agent {
        Agent::Codex => name.starts_with("rollout-") && name.trim_end_matches(".zst").ends_with(".jsonl"),
        Agent::Claude => name.ends_with(".jsonl"),
        Agent::Dsh => name.starts_with("session.") && name.trim_end_matches(".zstd").ends_with(".jsonl"),
    }
}
