//! The git commands that a run started, read from git's trace2 event log.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{BufRead, BufReader},
    path::Path,
};

use codex_peek_contract::{secrets::mask, text::one_line};
use serde_json::Value;
use tracing::debug;

use super::BlockedCommand;

/// The made-up subcommand by which the wrapper gets a refusal into the trace.
const REFUSAL_MARKER: &str = "codex-peek-refused";
/// The length to which each argument of a refused command is cut.
const ARGUMENT_LIMIT: usize = 300;
/// The subcommands that can change a ref and leave no reflog entry.
const WITHOUT_REFLOG: [&str; 7] = [
    "branch",
    "tag",
    "update-ref",
    "symbolic-ref",
    "replace",
    "fetch",
    "remote",
];
/// The actions of `git stash` that remove an entry.
const STASH_REMOVALS: [&str; 4] = ["pop", "drop", "clear", "branch"];

#[derive(Default)]
pub(super) struct Trace {
    processes: Vec<GitProcess>,
}

#[derive(Default)]
struct GitProcess {
    /// The whole command line, starting with the program.
    arguments: Vec<String>,
    subcommand: String,
    /// Whether it ran in the run's worktree or the user's checkout, and not in, say, a test's
    /// scratch repository.
    in_watched_worktree: bool,
}

impl Trace {
    /// Reads as much of the trace at `path` as is readable. `worktrees` are the watched ones.
    pub fn read(path: &Path, worktrees: &[&Path]) -> Self {
        let file = match File::open(path) {
            Ok(file) => file,
            Err(error) => {
                debug!(%error, "git's trace could not be opened");
                return Self::default();
            }
        };

        let mut by_session = BTreeMap::<String, GitProcess>::new();
        for line in BufReader::new(file).split(b'\n').map_while(Result::ok) {
            // A damaged line becomes `null`, which records nothing.
            let event: Value = serde_json::from_slice(&line).unwrap_or_default();
            let process = by_session.entry(text_of(&event["sid"])).or_default();
            process.record(&event, worktrees);
        }
        Self {
            processes: by_session.into_values().collect(),
        }
    }

    pub fn has_push(&self) -> bool {
        self.watched()
            .any(|process| matches!(process.subcommand.as_str(), "push" | "send-pack"))
    }

    /// Whether a command may have changed the ref `name` in a way that no reflog shows.
    pub fn changes_ref(&self, name: &str) -> bool {
        self.watched().any(|process| process.changes_ref(name))
    }

    /// Returns the commands that the wrapper refused.
    ///
    /// In a sandbox git cannot write the trace, so the wrapper's message is also looked for in
    /// `calls`, the agent's tool calls and their results.
    pub fn blocked_commands(&self, calls: &str) -> Vec<BlockedCommand> {
        let mut blocked: Vec<_> = self
            .processes
            .iter()
            .filter_map(GitProcess::refusal)
            .collect();
        for subcommand in ["commit", "push"] {
            let is_in_calls = calls.contains(&format!("codex-peek refused git {subcommand}:"));
            let is_in_trace = blocked.iter().any(|known| known.subcommand == subcommand);
            if is_in_calls && !is_in_trace {
                blocked.push(BlockedCommand {
                    subcommand: subcommand.into(),
                    args: Vec::new(),
                });
            }
        }
        blocked
    }

    fn watched(&self) -> impl Iterator<Item = &GitProcess> {
        self.processes
            .iter()
            .filter(|process| process.in_watched_worktree)
    }
}

impl GitProcess {
    fn record(&mut self, event: &Value, worktrees: &[&Path]) {
        match event["event"].as_str() {
            Some("start") => {
                self.arguments = match event["argv"].as_array() {
                    Some(arguments) => arguments.iter().map(text_of).collect(),
                    None => Vec::new(),
                };
            }
            Some("cmd_name") => self.subcommand = text_of(&event["name"]),
            Some("def_repo") => {
                let worktree = text_of(&event["worktree"]);
                if worktrees.contains(&Path::new(&worktree)) {
                    self.in_watched_worktree = true;
                }
            }
            _ => {}
        }
    }

    fn changes_ref(&self, name: &str) -> bool {
        // The program and the subcommand come first.
        let mut words = self.arguments.iter().skip(2);
        if self.subcommand == "stash" {
            return name == "refs/stash"
                && words.any(|word| STASH_REMOVALS.contains(&word.as_str()));
        }
        WITHOUT_REFLOG.contains(&self.subcommand.as_str())
            && words.any(|word| name == word || name.ends_with(&format!("/{word}")))
    }

    /// Returns the refused command, if the wrapper started this process to report one.
    fn refusal(&self) -> Option<BlockedCommand> {
        let [_program, marker, subcommand, arguments @ ..] = &self.arguments[..] else {
            return None;
        };
        if marker != REFUSAL_MARKER {
            return None;
        }
        Some(BlockedCommand {
            subcommand: subcommand.clone(),
            args: arguments
                .iter()
                .map(|argument| one_line(&mask(argument), ARGUMENT_LIMIT))
                .collect(),
        })
    }
}

fn text_of(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}
