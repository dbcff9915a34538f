//! The command lines of `delegate`, `run` and `dsh`.

use std::path::PathBuf;

use clap::{Args, Subcommand, value_parser};
use codex_peek_bridge_core::{dsh::WebStatus, handoff::Retry};
use jiff::Timestamp;

use super::named;

#[derive(Args)]
pub struct Delegate {
    /// The task [default: stdin]; with --jobs, one in each argument
    pub task: Vec<String>,
    /// The category, role or lane that takes it
    #[arg(long, value_name = "ROUTE", visible_aliases = ["category", "role"])]
    pub to: Option<String>,
    /// Use this lane: codex, claude, dsh, gemini, copilot, agy or one of your own
    #[arg(long)]
    pub lane: Option<String>,
    /// Use the newest model of this family
    #[arg(long, conflicts_with = "model")]
    pub family: Option<String>,
    /// Use exactly this model
    #[arg(long)]
    pub model: Option<String>,
    /// Use this effort, or the nearest below
    #[arg(long)]
    pub effort: Option<String>,
    /// Start from this revision [default: the files as they are]
    #[arg(long, value_name = "REV")]
    pub base: Option<String>,
    /// What follows a failure
    #[arg(long, default_value = "bounded", value_parser = named::<Retry>(&["bounded", "until-stuck", "escalate"]))]
    pub retry: Retry,
    /// The most attempts on one route [default: 3, or 10 until stuck]
    #[arg(long, value_name = "N")]
    pub attempts: Option<u32>,
    /// Have the project's reviewer pass the patch
    #[arg(long)]
    pub review: bool,
    /// Plan first, and review last
    #[arg(long)]
    pub deep: bool,
    /// Run this many tasks at once
    #[arg(short, long, value_name = "N", value_parser = value_parser!(u16).range(1..))]
    pub jobs: Option<u16>,
    #[command(flatten)]
    pub place: super::Place,
    /// How to tell that it is done
    #[arg(long, value_name = "TEXT", help_heading = BRIEF)]
    pub outcome: Vec<String>,
    /// What the agent should know
    #[arg(long, value_name = "TEXT", help_heading = BRIEF)]
    pub context: Vec<String>,
    /// A limit on the solution
    #[arg(long, value_name = "TEXT", help_heading = BRIEF)]
    pub constraint: Vec<String>,
    /// What must happen
    #[arg(long, value_name = "TEXT", help_heading = BRIEF)]
    pub must: Vec<String>,
    /// What must not
    #[arg(long, value_name = "TEXT", help_heading = BRIEF)]
    pub must_not: Vec<String>,
    /// What its last message should look like
    #[arg(long, value_name = "TEXT", help_heading = BRIEF)]
    pub format: Vec<String>,
    /// A skill to put first: its name, or a path from the project's top
    #[arg(long, help_heading = BRIEF)]
    pub skill: Vec<String>,
    /// Paths that may change [default: all]
    #[arg(long, value_name = "GLOB", help_heading = BRIEF)]
    pub allow: Vec<String>,
    /// Paths that must not
    #[arg(long, value_name = "GLOB", help_heading = BRIEF)]
    pub forbid: Vec<String>,
    /// A command that must pass, beside the project's checks
    #[arg(long, value_name = "COMMAND", help_heading = BRIEF)]
    pub check: Vec<String>,
}

const BRIEF: &str = "The brief (each can be repeated)";

#[derive(Args)]
#[command(args_conflicts_with_subcommands = true, subcommand_negates_reqs = true)]
pub struct Run {
    /// A task contract or repair overlay
    #[arg(required = true)]
    pub contract: Option<PathBuf>,
    #[command(subcommand)]
    pub action: Option<RunAction>,
}

#[derive(Subcommand)]
pub enum RunAction {
    /// List this project's runs, newest first
    List {
        /// How many
        #[arg(short = 'n', long, default_value_t = 20)]
        limit: u32,
    },
    /// Show one run; with --json, its whole report
    Show {
        /// Its id, or the start of it
        id: String,
    },
    /// Apply a run's patch to your files
    Apply {
        /// Its id, or the start of it
        id: String,
        /// Even if the run did not pass
        #[arg(long)]
        force: bool,
    },
    /// Remove the worktrees whose work is saved in a patch
    Clean,
    /// Check a review and write it beside a run's report
    RecordReview {
        /// The run's result.json
        report: PathBuf,
        /// The review
        candidate: PathBuf,
    },
    /// Have Codex review a run, and record that
    CodexReview {
        /// The run's result.json
        report: PathBuf,
        /// Codex's program [default: $CODEX_BIN, else codex]
        command: Option<String>,
    },
    /// Print the JSON Schema of a file
    Schema {
        /// Which
        #[arg(value_parser = ["task", "repair", "result", "review"])]
        name: String,
    },
}

#[derive(Subcommand)]
pub enum Dsh {
    /// Send a prompt to a running `dsh web`, which works in the project itself
    WebRun {
        #[command(flatten)]
        host: WebHost,
        /// The file with the prompt
        prompt: PathBuf,
        /// When to cancel the turn
        #[arg(long, value_name = "MS", default_value_t = 1_800_000, value_parser = value_parser!(u64).range(1..=86_400_000))]
        timeout_ms: u64,
        /// Wait for you to answer an approval or a question in DSH's page
        #[arg(long)]
        wait: bool,
    },
    /// Check a running `dsh web` without changing anything
    WebProbe(WebHost),
    /// List past web runs, newest first
    WebRuns(WebRuns),
    /// Sum the tokens of one session log
    Metrics {
        /// The log
        log: PathBuf,
    },
}

#[derive(Args)]
pub struct WebHost {
    /// The project's folder
    pub project: PathBuf,
    /// A loopback origin. A login token comes from DSH_WEB_TOKEN, or from this URL
    #[arg(long, value_name = "URL", default_value = "http://127.0.0.1:3080")]
    pub endpoint: String,
    /// Where the evidence goes [default: ~/.dsh-bridge/runs]
    #[arg(long, value_name = "FOLDER")]
    pub artifact_root: Option<PathBuf>,
}

#[derive(Args)]
pub struct WebRuns {
    /// Where the evidence is [default: ~/.dsh-bridge/runs]
    #[arg(long, value_name = "FOLDER")]
    pub artifact_root: Option<PathBuf>,
    /// Only this project's
    #[arg(long, value_name = "FOLDER")]
    pub project: Option<PathBuf>,
    /// Only this workspace's
    #[arg(long, value_name = "ID")]
    pub workspace: Option<String>,
    /// Only this session's
    #[arg(long, value_name = "ID")]
    pub session: Option<String>,
    /// Only those that ended so
    #[arg(long, value_parser = named::<WebStatus>(&["completed", "failed", "blocked"]))]
    pub status: Option<WebStatus>,
    /// The earliest start, such as 2027-01-02 or 2027-01-02T09:00:00Z
    #[arg(long, value_name = "TIME", value_parser = time)]
    pub since: Option<Timestamp>,
    /// The latest start
    #[arg(long, value_name = "TIME", value_parser = time)]
    pub until: Option<Timestamp>,
    /// How many
    #[arg(long, default_value_t = 50, value_parser = value_parser!(u16).range(1..=1000))]
    pub limit: u16,
}

/// Parses a timestamp. A bare date counts as the start of that day in UTC.
fn time(text: &str) -> Result<Timestamp, jiff::Error> {
    if let Ok(midnight) = format!("{text}T00:00:00Z").parse() {
        return Ok(midnight);
    }
    text.parse()
}
