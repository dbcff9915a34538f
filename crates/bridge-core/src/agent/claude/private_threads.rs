//! `claude --continue` takes the newest transcript in the project's folder. Between its calls, a reviewer's transcript
//! therefore lies in a folder beside that one, where `usage` still counts it.

use std::{io, path::Path};

use codex_peek_rollout::{Agent, find};

/// No project's folder starts with this, since those are named after an absolute path.
const PREFIX: &str = "codex-peek.";

pub(super) fn put_away(home: &Path, thread: &str) -> io::Result<()> {
    move_transcript(home, thread, |folder| {
        (!folder.starts_with(PREFIX)).then(|| format!("{PREFIX}{folder}"))
    })
}

pub(super) fn bring_back(home: &Path, thread: &str) -> io::Result<()> {
    move_transcript(home, thread, |folder| {
        folder.strip_prefix(PREFIX).map(str::to_owned)
    })
}

/// Moves the transcript to the folder whose name `rename` makes of its present one, if it makes any.
fn move_transcript(
    home: &Path,
    thread: &str,
    rename: impl Fn(&str) -> Option<String>,
) -> io::Result<()> {
    let Some(log) = find(Agent::Claude, home, thread) else {
        return Ok(());
    };
    if let (Some(folder), Some(file)) = (log.path.parent(), log.path.file_name())
        && let Some(name) = folder.file_name().and_then(|name| rename(name.to_str()?))
    {
        let destination = folder.with_file_name(name);
        fs_err::create_dir_all(&destination)?;
        fs_err::rename(&log.path, destination.join(file))?;
    }
    Ok(())
}
