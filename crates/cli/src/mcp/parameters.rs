//! The parameters of the MCP tools. The doc comments on them are the descriptions in the schemas.

use std::{path::PathBuf, str::FromStr};

use codex_peek_bridge_core::{
    Error, Question, ReviewOptions, Task,
    handoff::{Batch, Brief, Delegation},
    panel::{Agenda, Shape},
};
use jiff::SignedDuration;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::arguments;

/// How long `jobs` waits. This is less than the shortest time that a host gives a tool by default.
const JOB_WAIT: SignedDuration = SignedDuration::from_secs(50);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Ask {
    /// The question. The reviewer can read the project, so name files rather than paste them.
    pub text: String,
    /// Start and link a reviewer session if none is linked.
    #[serde(default)]
    pub allow_new: bool,
    /// Return a job id at once.
    #[serde(default)]
    pub background: bool,
}

impl Ask {
    pub fn into_task(self) -> Task {
        Task::Ask(Question {
            text: self.text,
            allow_new: self.allow_new,
            // Only the user may allow the network, which would be a way out of the caller's sandbox.
            network: false,
        })
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Review {
    /// What the reviewer should look at.
    #[serde(default)]
    pub notes: String,
    /// Review all since the merge base with this revision, not only the unreviewed or uncommitted work.
    pub base: Option<String>,
    /// Return a job id at once.
    #[serde(default)]
    pub background: bool,
}

impl Review {
    pub fn into_task(self) -> Task {
        Task::Review(ReviewOptions {
            base: self.base,
            notes: self.notes,
            ..ReviewOptions::default()
        })
    }
}

/// It has no checks and no skills: those would run commands, or read files, outside the caller's sandbox.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(description = "", extend("required" = ["task"]))]
pub struct Delegate {
    #[serde(flatten)]
    pub brief: Brief,
    /// ultrabrain, deep, unspecified-high, unspecified-low, quick, visual-engineering, artistry, writing, or a route
    /// or lane of the user's.
    pub category: Option<String>,
    /// Globs of the paths that may change, such as `src/**`. With none, all may.
    pub allowed_paths: Vec<String>,
    /// Plan first, and have the patch reviewed.
    pub deep: bool,
    /// Return a job id at once.
    pub background: bool,
}

impl Delegate {
    pub fn into_task(self) -> Task {
        let delegation = Delegation {
            brief: self.brief,
            to: self.category,
            allowed: self.allowed_paths,
            deep: self.deep,
            ..Delegation::default()
        };
        Task::Delegate(Batch {
            tasks: vec![delegation],
            jobs: 1,
        })
    }
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Panel {
    /// The question. Without one, the panel reviews the uncommitted change.
    pub text: String,
    /// Show it that change even with a question.
    pub change: bool,
    /// Members such as `codex`, `claude:opus` or `gemini`. By default, the agents that are installed.
    pub with: Vec<String>,
    pub shape: Shape,
    /// A debate's options. Without any, the members propose them.
    pub options: Vec<String>,
    /// A debate's criteria, each `name` or `name=weight`.
    pub criteria: Vec<String>,
    /// For the shape `panel`, one viewpoint for each member.
    pub viewpoints: Vec<String>,
    /// Return a job id at once.
    pub background: bool,
}

impl Panel {
    /// Fails with a message for the caller if a member or a criterion is invalid.
    pub fn into_task(self) -> Result<Task, String> {
        let members = parse_each(&self.with)?.try_into()?;
        let criteria = parse_each(&self.criteria)?;
        Ok(Task::Panel(Agenda {
            text: self.text,
            change: self.change,
            base: None,
            with: members,
            shape: self.shape,
            options: self.options,
            criteria,
            viewpoints: self.viewpoints,
        }))
    }
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Scout {
    /// The files to start from. By default, all that is uncommitted.
    pub paths: Vec<PathBuf>,
    /// The work that you plan. With it, a model makes an impact map; without it, related files are ranked at once.
    pub task: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Jobs {
    /// `wait` returns within a minute and can be repeated.
    #[serde(default)]
    pub action: JobAction,
    /// The job. Every action but `list` needs one.
    pub id: Option<String>,
}

impl Jobs {
    /// The `codex-peek job` command that does the same.
    pub fn into_command(self) -> Result<arguments::Job, Error> {
        let id = self
            .id
            .ok_or_else(|| Error::Invalid("this action needs the job's `id`".into()));
        Ok(match self.action {
            JobAction::List => arguments::Job::List,
            JobAction::Wait => arguments::Job::Wait {
                id: id?,
                timeout: JOB_WAIT,
            },
            JobAction::Result => arguments::Job::Result { id: id? },
            JobAction::Cancel => arguments::Job::Cancel { id: id? },
        })
    }
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
pub enum JobAction {
    #[default]
    List,
    Wait,
    Result,
    Cancel,
}

fn parse_each<T: FromStr>(texts: &[String]) -> Result<Vec<T>, T::Err> {
    texts.iter().map(|text| text.parse()).collect()
}
