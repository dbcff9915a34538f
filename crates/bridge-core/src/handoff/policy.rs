//! What an agent did to the repository that its worktree shares with the user.
//!
//! A wrapper turns away a plain `git commit` or `git push`, but the verdict rests on state. To tell the agent's
//! changes from the user's, its git gets a committer address of its own, which reflogs keep, and a trace file.

use std::{
    collections::{BTreeMap, BTreeSet},
    ffi::OsString,
    io::BufRead,
    path::{Path, PathBuf},
};

use codex_peek_contract::{RepoPath, secrets::mask, text::one_line};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Handoff, sha256, workspace::Git};
use crate::{
    git::Trees,
    snapshot::Snapshot,
    sys::{Error, Result, files},
};

const WRAPPER: &str = include_str!("git-wrapper.sh");
/// The made-up subcommand by which the wrapper gets a refusal into the trace.
const REFUSED: &str = "codex-peek-refused";
/// The subcommands that can change a ref and leave no reflog.
const UNLOGGED: [&str; 7] = [
    "branch",
    "tag",
    "update-ref",
    "symbolic-ref",
    "replace",
    "fetch",
    "remote",
];

/// The audit of the repository.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct GitPolicy {
    /// The `git` that came first on the agent's `PATH`.
    pub wrapper_path: PathBuf,
    /// The commands that it refused, as JSON lines.
    pub log_path: PathBuf,
    /// Its hash.
    pub wrapper_sha256: String,
    /// The commands that it refused.
    pub blocked_commands: Vec<BlockedCommand>,
    /// The worktree's commit before.
    pub starting_head: String,
    /// The same after.
    pub final_head: String,
    /// The refs that the agent or the checks changed.
    pub ref_changes: Vec<RefChange>,
    /// Those that someone else changed meanwhile.
    pub other_ref_changes: Vec<RefChange>,
    /// Whether there is no violation.
    pub verified: bool,
    /// What must not have happened.
    pub violations: Vec<String>,
}

/// A git command that the agent was refused.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct BlockedCommand {
    /// `commit` or `push`.
    pub subcommand: String,
    /// Its arguments, as far as they are known.
    pub args: Vec<String>,
}

/// A ref that moved, came or went.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct RefChange {
    /// Its full name.
    #[serde(rename = "ref")]
    pub name: String,
    /// What it was.
    pub before: Option<String>,
    /// What it is.
    pub after: Option<String>,
}

pub(super) struct Watch<'a> {
    handoff: &'a Handoff,
    git: &'a Git<'a>,
    folder: PathBuf,
    address: String,
    wrapper_hash: String,
    refs: BTreeMap<String, String>,
    settings: BTreeMap<PathBuf, Vec<u8>>,
    checkout: (Snapshot, Option<gix::ObjectId>),
}

/// One git process in the trace.
#[derive(Default)]
struct Traced {
    arguments: Vec<String>,
    subcommand: String,
    is_here: bool,
}

impl<'a> Watch<'a> {
    /// `git` is that of the run's worktree.
    pub fn start(
        handoff: &'a Handoff,
        git: &'a Git<'a>,
        artifacts: &Path,
        run_id: &str,
    ) -> Result<Self> {
        let (folder, environment) = (artifacts.join("git-policy"), handoff.gate.environment());
        let real = which::which_in("git", environment.get("PATH"), &git.root)
            .map_err(|error| Error::Unavailable(format!("git: {error}")))?;
        let quoted = |path: &Path| format!("'{}'", path.to_string_lossy().replace('\'', r"'\''"));
        let wrapper = WRAPPER.replacen(
            "git='' common=''",
            &format!("git={} common={}", quoted(&real), quoted(&git.dirs.common)),
            1,
        );
        files::replace(&folder.join("git"), wrapper.as_bytes())?;
        #[cfg(unix)]
        fs_err::set_permissions(
            folder.join("git"),
            std::os::unix::fs::PermissionsExt::from_mode(0o700),
        )?;
        files::open_private(&folder.join("trace.jsonl"))?;
        let checkout = (
            handoff.checkout.worktree().snapshot()?,
            Trees::open(handoff.checkout.root())?.head(),
        );
        let (address, wrapper_hash) = (format!("{run_id}@codex-peek.invalid"), sha256(wrapper));
        Ok(Self {
            handoff,
            git,
            folder,
            address,
            wrapper_hash,
            refs: refs(git)?,
            settings: settings(git),
            checkout,
        })
    }

    /// For the agent and the checks.
    pub fn variables(&self) -> Vec<(&'static str, OsString)> {
        vec![
            ("GIT_COMMITTER_EMAIL", self.address.clone().into()),
            ("GIT_TRACE2_EVENT", self.folder.join("trace.jsonl").into()),
        ]
    }

    /// For the agent alone.
    pub fn path(&self) -> (&'static str, OsString) {
        let own = self
            .handoff
            .gate
            .environment()
            .get("PATH")
            .unwrap_or_default();
        let folders = [self.folder.clone()]
            .into_iter()
            .chain(std::env::split_paths(own));
        (
            "PATH",
            std::env::join_paths(folders).unwrap_or_else(|_| own.to_owned()),
        )
    }

    /// `calls` is the agent's tool calls and their results, if its lane shows them.
    pub fn finish(self, branch: &str, calls: Option<&str>) -> Result<GitPolicy> {
        let (own_ref, now, trace) = (
            format!("refs/heads/{branch}"),
            refs(self.git)?,
            self.trace(),
        );
        let trees = Trees::open(&self.git.root);
        let mut policy = GitPolicy {
            wrapper_path: self.folder.join("git"),
            log_path: self.folder.join("attempts.jsonl"),
            wrapper_sha256: self.wrapper_hash.clone(),
            blocked_commands: refusals(&trace, calls.unwrap_or_default()),
            starting_head: self.refs.get(&own_ref).cloned().unwrap_or_default(),
            final_head: trees
                .ok()
                .and_then(|trees| trees.head())
                .map(|id| id.to_string())
                .unwrap_or_default(),
            ..GitPolicy::default()
        };
        for name in self.refs.keys().chain(now.keys()).collect::<BTreeSet<_>>() {
            let change = RefChange {
                name: name.clone(),
                before: self.refs.get(name).cloned(),
                after: now.get(name).cloned(),
            };
            if change.before != change.after {
                let is_own = *name == own_ref || self.has_moved(name, &trace);
                if is_own {
                    &mut policy.ref_changes
                } else {
                    &mut policy.other_ref_changes
                }
                .push(change);
            }
        }
        let told = |RefChange { name, before, .. }: &RefChange| match before {
            Some(id) if name == "refs/stash" => {
                format!("{name} was changed; `git stash store {id}` brings its last entry back")
            }
            _ => format!("{name} was changed"),
        };
        let mut violations: Vec<_> = policy.ref_changes.iter().map(told).collect();
        violations.extend(
            policy
                .blocked_commands
                .iter()
                .map(|command| format!("`git {}` was tried", command.subcommand)),
        );
        violations.extend(
            (policy.final_head != policy.starting_head)
                .then(|| "the worktree's HEAD was moved".into()),
        );
        let pushed = trace
            .iter()
            .any(|git| git.is_here && matches!(&*git.subcommand, "push" | "send-pack"));
        violations.extend(pushed.then(|| "`git push` was run".into()));
        let is_intact = std::fs::read(&policy.wrapper_path)
            .is_ok_and(|bytes| sha256(bytes) == self.wrapper_hash);
        violations.extend((!is_intact).then(|| "the git wrapper was changed".into()));
        let settings = settings(self.git);
        let changed = self
            .settings
            .keys()
            .chain(settings.keys())
            .filter(|path| self.settings.get(*path) != settings.get(*path));
        violations.extend(changed.map(|path| format!("{} was changed", path.display())));
        violations.extend(self.written_in_checkout(calls)?.iter().take(20).map(|path| match calls {
            Some(_) => format!("{path} was changed in the user's checkout"),
            None => format!("{path} was changed in the user's checkout, and this lane does not show by whom"),
        }));
        policy.violations = violations
            .into_iter()
            .collect::<BTreeSet<_>>()
            .into_iter()
            .collect();
        policy.verified = policy.violations.is_empty();
        let log: String = policy
            .blocked_commands
            .iter()
            .map(|command| format!("{}\n", serde_json::json!(command)))
            .collect();
        files::replace(&policy.log_path, log.as_bytes())?;
        Ok(policy)
    }

    fn has_moved(&self, name: &str, trace: &[Traced]) -> bool {
        let names_it = |word: &String| name == word || name.ends_with(&format!("/{word}"));
        let drops_entry = |word: &String| {
            name == "refs/stash" && ["pop", "drop", "clear", "branch"].contains(&&**word)
        };
        trace.iter().filter(|git| git.is_here).any(|git| {
            let mut words = git.arguments.iter().skip(2);
            if git.subcommand == "stash" {
                words.any(drops_entry)
            } else {
                UNLOGGED.contains(&&*git.subcommand) && words.any(names_it)
            }
        }) || self
            .git
            .text(&["reflog", "show", "-n100", "--format=%ge", name, "--"])
            .is_ok_and(|log| log.contains(&self.address))
    }

    /// What the user committed meanwhile is theirs, and so is all that no tool call of the agent names.
    fn written_in_checkout(&self, calls: Option<&str>) -> Result<Vec<RepoPath>> {
        let (before, old_head) = &self.checkout;
        let (change, root) = (
            self.handoff.checkout.worktree().snapshot()?.since(before),
            self.handoff.checkout.root(),
        );
        if change.is_empty() || calls.is_some_and(|calls| !calls.contains(&*root.to_string_lossy()))
        {
            return Ok(Vec::new());
        }
        let trees = Trees::open(root)?;
        let is_committed = |path: &RepoPath, after| {
            trees.head() != *old_head
                && trees
                    .content(trees.head(), path.as_bytes())
                    .is_ok_and(|content| content == after)
        };
        let is_named = |path: &RepoPath| {
            calls.is_none_or(|calls| calls.contains(&*String::from_utf8_lossy(path.file_name())))
        };
        Ok(change
            .iter()
            .filter(|(path, edit)| is_named(path) && !is_committed(path, edit.after))
            .map(|(path, _)| path.clone())
            .collect())
    }

    fn trace(&self) -> Vec<Traced> {
        let mut processes = BTreeMap::<String, Traced>::new();
        let file = std::fs::File::open(self.folder.join("trace.jsonl")).into_iter();
        for line in file.flat_map(|file| {
            std::io::BufReader::new(file)
                .split(b'\n')
                .map_while(Result::ok)
        }) {
            let event: Value = serde_json::from_slice(&line).unwrap_or_default();
            let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
            let process = processes.entry(text(&event["sid"])).or_default();
            match event["event"].as_str() {
                Some("start") => {
                    process.arguments = event["argv"]
                        .as_array()
                        .into_iter()
                        .flatten()
                        .map(text)
                        .collect()
                }
                Some("cmd_name") => process.subcommand = text(&event["name"]),
                Some("def_repo") => {
                    process.is_here |= [&self.git.root, self.handoff.checkout.root()]
                        .contains(&Path::new(&text(&event["worktree"])))
                }
                _ => {}
            }
        }
        processes.into_values().collect()
    }
}

/// In a sandbox git cannot write the trace, but the wrapper's message is then in a tool's result.
fn refusals(trace: &[Traced], calls: &str) -> Vec<BlockedCommand> {
    let traced = trace.iter().filter_map(|git| match &git.arguments[..] {
        [_, marker, subcommand, args @ ..] if marker == REFUSED => Some(BlockedCommand {
            subcommand: subcommand.clone(),
            args: args
                .iter()
                .map(|argument| one_line(&mask(argument), 300))
                .collect(),
        }),
        _ => None,
    });
    let mut all: Vec<_> = traced.collect();
    for subcommand in ["commit", "push"] {
        if calls.contains(&format!("codex-peek refused git {subcommand}:"))
            && all.iter().all(|known| known.subcommand != subcommand)
        {
            all.push(BlockedCommand {
                subcommand: subcommand.into(),
                args: Vec::new(),
            });
        }
    }
    all
}

fn refs(git: &Git<'_>) -> Result<BTreeMap<String, String>> {
    let listed = git.text(&["for-each-ref", "--format=%(refname) %(objectname)"])?;
    Ok(listed
        .lines()
        .filter_map(|line| line.split_once(' '))
        .map(|(name, id)| (name.into(), id.into()))
        .collect())
}

/// The files that steer git. A user's everyday `push -u` writes `[branch]` sections, so those are left out.
fn settings(git: &Git<'_>) -> BTreeMap<PathBuf, Vec<u8>> {
    let (common, config) = (&git.dirs.common, git.dirs.common.join("config"));
    let fixed = [
        config.clone(),
        common.join("info/exclude"),
        common.join("info/attributes"),
        git.dirs.git.join("config.worktree"),
        git.root.join(".git"),
    ];
    let read = |path: PathBuf| {
        let (bytes, mut in_branch) = (std::fs::read(&path).ok()?, false);
        let kept = bytes.split_inclusive(|&byte| byte == b'\n').filter(|line| {
            if line.starts_with(b"[") {
                in_branch = path == config && line.starts_with(b"[branch ");
            }
            !in_branch
        });
        let kept = kept.flatten().copied().collect();
        Some((path, kept))
    };
    fixed
        .into_iter()
        .chain(files::list(&common.join("hooks")).unwrap_or_default())
        .filter_map(read)
        .collect()
}
