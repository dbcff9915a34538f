//! Token usage, counted from the agents' logs.

use std::{
    borrow::Cow,
    cmp::Reverse,
    collections::{BTreeMap, HashSet},
    path::{Path, PathBuf},
};

use codex_peek_rollout::{Agent, Caveat, Header, Tokens, Usage};
use jiff::{civil::Date, tz::TimeZone};
use serde::Serialize;

use crate::{
    agent::all_logs,
    app::Bridge,
    git::GitDirs,
    store::Database,
    sys::{Days, Error, Result},
};

/// What the rows of a usage report are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Grouping {
    /// Calendar days, oldest first.
    Day,
    /// Models, the one with the most tokens first.
    Model,
    /// Repositories, or else folders.
    Project,
    /// Sessions, each with its subagents.
    Session,
}

/// Which usage [`Bridge::usage`] reports.
#[derive(Clone, Debug)]
pub struct UsageQuery {
    /// Only this agent's.
    pub agent: Option<Agent>,
    /// The rows.
    pub by: Grouping,
    /// The first day to count.
    pub since: Option<Date>,
    /// The last day to count.
    pub until: Option<Date>,
    /// The zone that days are in.
    pub zone: TimeZone,
}

impl UsageQuery {
    /// Whether a response from `day` counts. One with no known day counts only if the query has no bounds.
    fn includes_day(&self, day: Option<Date>) -> bool {
        let Some(day) = day else {
            return self.since.is_none() && self.until.is_none();
        };
        self.since.is_none_or(|since| day >= since) && self.until.is_none_or(|until| day <= until)
    }
}

/// Tokens from the agents' own logs, each response counted once.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct UsageReport {
    /// What the rows are.
    pub by: Grouping,
    /// All of it.
    pub total: Tokens,
    /// The part that our reviews and questions used.
    pub reviewer: Tokens,
    /// The same two for each group.
    pub rows: Vec<UsageRow>,
    /// Whether something could not be counted.
    pub lower_bound: bool,
    /// What that was.
    pub caveats: Vec<Caveat>,
}

/// The usage of one day, model, project or session.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct UsageRow {
    /// The day, model, project or session.
    pub key: String,
    /// All of it.
    pub total: Tokens,
    /// The reviewer's part.
    pub reviewer: Tokens,
}

/// What the responses of one row have in common.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum GroupKey<'a> {
    Day(Date),
    Name(Cow<'a, str>),
}

impl GroupKey<'_> {
    fn into_label(self) -> String {
        match self {
            Self::Day(day) => day.to_string(),
            Self::Name(name) => name.into_owned(),
        }
    }
}

#[derive(Default)]
struct GroupSums {
    total: Tokens,
    reviewer: Tokens,
}

impl Bridge {
    /// Counts usage. `progress` is called with the total number of logs each time one has been read, from any thread.
    pub fn usage(
        &self,
        query: &UsageQuery,
        progress: impl Fn(usize) + Sync,
    ) -> Result<UsageReport> {
        if let Some(since) = query.since
            && let Some(until) = query.until
            && since > until
        {
            return Err(Error::Invalid("the first day comes after the last".into()));
        }

        let found = all_logs(&self.environment, query.agent);
        let reviewer_threads = self.read(Database::reviewer_threads)?;
        let mut usage = Usage::count_with_progress(&found.logs, || progress(found.logs.len()));
        usage
            .caveats
            .extend(found.errors.into_iter().map(Caveat::from));

        let mut rows = Vec::new();
        for (key, sums) in sum_by_group(&usage, query, &reviewer_threads) {
            rows.push(UsageRow {
                key: key.into_label(),
                total: sums.total,
                reviewer: sums.reviewer,
            });
        }
        if query.by != Grouping::Day {
            rows.sort_by_key(|row| Reverse(row.total.total()));
        }

        Ok(UsageReport {
            by: query.by,
            total: rows.iter().map(|row| row.total).sum(),
            reviewer: rows.iter().map(|row| row.reviewer).sum(),
            rows,
            lower_bound: usage.is_lower_bound(),
            caveats: usage.caveats,
        })
    }
}

fn sum_by_group<'a>(
    usage: &'a Usage,
    query: &UsageQuery,
    reviewer_threads: &HashSet<String>,
) -> BTreeMap<GroupKey<'a>, GroupSums> {
    let mut groups = BTreeMap::<GroupKey<'a>, GroupSums>::new();
    let mut days = Days::new(&query.zone);
    // Finding a folder's project reads the disk, so it is done once for each folder.
    let mut project_by_folder = BTreeMap::new();

    for session in &usage.sessions {
        let owner = owning_session(&session.header);
        let is_reviewer = reviewer_threads.contains(owner);
        let project = match session.header.cwd.as_deref() {
            Some(cwd) if query.by == Grouping::Project => {
                let name = project_by_folder
                    .entry(cwd)
                    .or_insert_with(|| project_name(cwd));
                Some(name.clone())
            }
            _ => None,
        };

        for response in session.responses() {
            let day = response.time.map(|time| days.of(time));
            if !query.includes_day(day) {
                continue;
            }

            let key = match query.by {
                Grouping::Day => day.map(GroupKey::Day),
                Grouping::Model => response.model.map(|model| GroupKey::Name(model.into())),
                Grouping::Project => project.clone().map(|name| GroupKey::Name(name.into())),
                Grouping::Session => Some(GroupKey::Name(owner.into())),
            };
            let key = key.unwrap_or(GroupKey::Name("unknown".into()));

            let sums = groups.entry(key).or_default();
            sums.total += response.tokens;
            if is_reviewer {
                sums.reviewer += response.tokens;
            }
        }
    }
    groups
}

/// The id of the session that a log's usage counts towards. For a subagent, that is its parent.
fn owning_session(header: &Header) -> &str {
    match &header.parent {
        Some(parent) if header.is_subagent => parent,
        _ => &header.id,
    }
}

/// The path of the repository around `cwd`, or else `cwd` itself.
fn project_name(cwd: &Path) -> String {
    let root = cwd.ancestors().find_map(main_worktree_of);
    root.as_deref()
        .unwrap_or(cwd)
        .to_string_lossy()
        .into_owned()
}

/// If `folder` is the top of a worktree, returns its repository's main worktree, so that all count as one project.
/// A repository that has none, such as a bare one, gives `folder`.
fn main_worktree_of(folder: &Path) -> Option<PathBuf> {
    let dirs = GitDirs::at(folder)?;
    if let Some(main_worktree) = dirs.main_worktree() {
        return Some(main_worktree.to_owned());
    }
    Some(folder.to_owned())
}
