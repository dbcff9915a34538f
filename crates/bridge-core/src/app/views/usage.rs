use std::{borrow::Cow, cmp::Reverse, collections::BTreeMap};

use codex_peek_rollout::{Agent, Caveat, Tokens, Usage};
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
    /// Models, dearest first.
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
    /// Which.
    pub key: String,
    /// All of it.
    pub total: Tokens,
    /// The reviewer's part.
    pub reviewer: Tokens,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Key<'a> {
    Day(Date),
    Name(Cow<'a, str>),
}

impl Bridge {
    /// Counts usage. `progress` hears, from any thread, that one more of so many logs has been read.
    pub fn usage(
        &self,
        query: &UsageQuery,
        progress: impl Fn(usize) + Sync,
    ) -> Result<UsageReport> {
        if query
            .since
            .zip(query.until)
            .is_some_and(|(since, until)| since > until)
        {
            return Err(Error::Invalid("the first day comes after the last".into()));
        }
        let found = all_logs(&self.environment, query.agent);
        let reviewers = self.read(Database::reviewer_threads)?;
        let mut usage = Usage::count_with_progress(&found.logs, || progress(found.logs.len()));
        usage
            .caveats
            .extend(found.errors.into_iter().map(Caveat::from));

        let (mut groups, mut projects, mut days) = (
            BTreeMap::<Key<'_>, [Tokens; 2]>::new(),
            BTreeMap::new(),
            Days::new(&query.zone),
        );
        for session in &usage.sessions {
            let header = &session.header;
            let owner = header
                .parent
                .as_deref()
                .filter(|_| header.is_subagent)
                .unwrap_or(&header.id);
            let is_reviewer = reviewers.contains(owner);
            let project = header
                .cwd
                .as_deref()
                .filter(|_| query.by == Grouping::Project)
                .map(|cwd| {
                    let top = || {
                        cwd.ancestors().find_map(|top| {
                            GitDirs::at(top).map(|dirs| {
                                dirs.common
                                    .parent()
                                    .filter(|_| dirs.common.ends_with(".git"))
                                    .unwrap_or(top)
                                    .to_owned()
                            })
                        })
                    };
                    projects
                        .entry(cwd)
                        .or_insert_with(|| {
                            top()
                                .unwrap_or(cwd.to_owned())
                                .to_string_lossy()
                                .into_owned()
                        })
                        .clone()
                });
            for response in session.responses() {
                let day = response.time.map(|time| days.of(time));
                if query
                    .since
                    .is_some_and(|since| day.is_none_or(|day| day < since))
                    || query
                        .until
                        .is_some_and(|until| day.is_none_or(|day| day > until))
                {
                    continue;
                }
                let key = match query.by {
                    Grouping::Day => day.map(Key::Day),
                    Grouping::Model => response.model.map(|model| Key::Name(model.into())),
                    Grouping::Project => project.clone().map(|project| Key::Name(project.into())),
                    Grouping::Session => Some(Key::Name(owner.into())),
                };
                let sums = groups
                    .entry(key.unwrap_or(Key::Name("unknown".into())))
                    .or_default();
                sums[..1 + usize::from(is_reviewer)]
                    .iter_mut()
                    .for_each(|sum| *sum += response.tokens);
            }
        }
        let name = |key| match key {
            Key::Day(day) => day.to_string(),
            Key::Name(name) => name.into_owned(),
        };
        let mut rows: Vec<_> = groups
            .into_iter()
            .map(|(key, [total, reviewer])| UsageRow {
                key: name(key),
                total,
                reviewer,
            })
            .collect();
        if query.by != Grouping::Day {
            rows.sort_by_key(|row| Reverse(row.total.total()));
        }
        let (total, reviewer) = (
            rows.iter().map(|row| row.total).sum(),
            rows.iter().map(|row| row.reviewer).sum(),
        );
        Ok(UsageReport {
            by: query.by,
            total,
            reviewer,
            rows,
            lower_bound: usage.is_lower_bound(),
            caveats: usage.caveats,
        })
    }
}
