//! The command line. The doc comments here are the help text.

mod handoff;
mod measure;
mod panel;
mod scout;

use std::{num::ParseIntError, path::PathBuf};

use clap::{Args, Parser, Subcommand, ValueEnum, builder::TypedValueParser};
use codex_peek_bridge_core::Remote;
use codex_peek_contract::{FindingId, Mode};
use codex_peek_hook_protocol::Host;
use codex_peek_rollout::Agent;
use jiff::{SignedDuration, civil::Date};

pub use self::{
    handoff::{Delegate, Dsh, Run, RunAction, WebHost, WebRuns},
    measure::Measure,
    panel::{Live, Panel, Peer},
    scout::{LinkName, Scout},
};

/// Hold a coding agent at the end of its turn until a second agent has reviewed the change
#[derive(Parser)]
#[command(name = "codex-peek", version)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    /// Print JSON instead of text
    #[arg(long, global = true, display_order = 100)]
    pub json: bool,
}

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Install the hooks, and turn the gate on in this repository
    Setup(Setup),
    /// Remove the hooks
    Uninstall {
        /// Do not ask
        #[arg(short, long)]
        yes: bool,
        /// Also delete every contract, proof and review
        #[arg(long)]
        purge: bool,
    },
    /// Check that the gate can work, without a model call
    Doctor {
        /// First repair what is ours
        #[arg(long)]
        fix: bool,
    },
    /// Turn the gate on for this project
    On {
        /// What to review: changes, also plans, or also answers
        #[arg(default_value = "code", value_parser = named::<Mode>(&["code", "plan-code", "always"]))]
        mode: Mode,
    },
    /// Turn the gate off for this project; unreviewed changes stay on record
    Off,
    /// Read or change this project's contract
    #[command(subcommand)]
    Config(Config),
    /// Add, list or remove rules
    #[command(subcommand)]
    Rule(Rule),
    /// Review now: the agents' unreviewed changes, or else all that is uncommitted
    #[command(
        after_help = "Examples:\n  codex-peek review \"Look at the locking\"\n  codex-peek review --base origin/main --contract ci.toml --sarif review.sarif"
    )]
    Review(Review),
    /// List the findings that have not ended, and the last review's notes
    Findings(Findings),
    /// Close findings, or accept all unreviewed changes, with a reason on record
    #[command(
        override_usage = "codex-peek waive [F1]... <REASON>",
        after_help = "Examples:\n  codex-peek waive F3 \"Known limit\"\n  codex-peek waive \"Throwaway prototype\""
    )]
    Waive {
        /// The findings, if not all, and then the reason
        #[arg(required = true, value_name = "WORDS")]
        words: Vec<String>,
    },
    /// List, export or verify the records of what was reviewed
    #[command(subcommand)]
    Proof(Proof),
    /// Replay past commits through the reviewer, and count the known faults that it stops
    #[command(
        after_help = "Examples:\n  codex-peek measure --dry-run > cases.txt\n  codex-peek measure --cases cases.txt --compare reviewer.effort=high"
    )]
    Measure(Measure),
    /// Put a question to the linked reviewer session
    #[command(
        after_help = "Examples:\n  codex-peek ask --allow-new \"Is this cache safe under load?\"\n  git diff | codex-peek ask"
    )]
    Ask {
        #[command(flatten)]
        question: Question,
        #[command(flatten)]
        place: Place,
    },
    /// Send this project's reviews and questions to one reviewer session
    Link {
        /// The session's id, or the start of it
        #[arg(required_unless_present = "last")]
        id: Option<String>,
        /// The reviewer's newest session in this project
        #[arg(long, conflicts_with = "id")]
        last: bool,
    },
    /// Give each change a fresh reviewer session again
    Unlink,
    /// List, wait for or cancel background jobs
    #[command(subcommand)]
    Job(Job),
    /// Hand a task to another agent, and get back an audited patch
    #[command(
        after_help = "Examples:\n  codex-peek delegate --allow 'src/**' --check 'cargo test' \"Add parse_port\"\n  codex-peek delegate --to quick --jobs 2 \"Rename a to b\" \"Document c\""
    )]
    Delegate(Box<Delegate>),
    /// Run a task contract; list, apply or clean up past runs
    Run(Run),
    /// Work with DeepSeek Harness's web host and logs
    #[command(subcommand)]
    Dsh(Dsh),
    /// Put a question or the current change to several agents, and count their votes
    #[command(
        after_help = "Examples:\n  codex-peek panel --with codex,claude\n  codex-peek panel --shape debate --option SQLite --option Postgres \"Where do jobs go?\""
    )]
    Panel(Box<Panel>),
    /// Relay a conversation between two sessions until they agree
    #[command(
        after_help = "Example:\n  codex-peek peer codex claude --rounds 3 \"Is this lock order safe?\""
    )]
    Peer(Peer),
    /// List running sessions, or send one a message
    #[command(subcommand)]
    Live(Live),
    /// See what else a change touches
    #[command(subcommand)]
    Scout(Scout),
    /// Show where this worktree stands
    Status(Status),
    /// Serve a page on loopback that shows the reviews and edits the contract
    Dashboard {
        /// The port [default: any that is free]
        #[arg(long, value_name = "N")]
        port: Option<u16>,
        /// Only print the address
        #[arg(long)]
        no_open: bool,
    },
    /// Print one line for Claude Code's status line or for tmux
    Statusline {
        /// The folder [default: the one that Claude Code passes, else the current one]
        folder: Option<PathBuf>,
        /// Use tmux's colour codes
        #[arg(long)]
        tmux: bool,
    },
    /// Show what the reviews have cost and found
    Stats {
        /// Of all projects
        #[arg(long)]
        all: bool,
        /// From this day on
        #[arg(long, value_name = "YYYY-MM-DD")]
        since: Option<Date>,
    },
    /// Count the tokens in the agents' own logs
    Usage(Usage),
    /// List recent agent sessions, this project's first
    Find {
        /// Text in the first prompt, folder, model or id
        word: Option<String>,
        /// Only this agent's
        #[arg(long, value_name = "codex|claude|dsh")]
        agent: Option<Agent>,
        /// How many
        #[arg(short = 'n', long, default_value_t = 20)]
        limit: usize,
    },
    /// Print a session's conversation
    Show {
        /// The session's id, or the start of it [default: the linked session]
        id: Option<String>,
        /// Keep printing as it grows
        #[arg(short, long)]
        follow: bool,
    },
    /// Handle one hook event from stdin
    Hook {
        /// The host that calls: claude, codex, copilot, cursor, gemini or qwen
        #[arg(value_name = "HOST")]
        host: Host,
    },
    /// Serve ask, review, panel, scout, delegate, findings and jobs over MCP on stdio
    Mcp,
    /// Print a completion script for a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Print the manual page, or write one for each command
    Man {
        /// Where to write them
        folder: Option<PathBuf>,
    },
    /// Do a background job
    #[command(hide = true)]
    Worker { id: String },
    /// Answer what another machine sends through ssh
    #[command(hide = true)]
    Remote,
    /// Start a question as a job, as Codex Peek for Node does
    #[command(hide = true)]
    AskStart(Question),
    /// Wait up to 45 seconds for such a job
    #[command(hide = true)]
    AskWait { id: String },
    /// Show the running question or review
    #[command(hide = true)]
    AskActive {
        #[arg(value_parser = ["status"])]
        verb: Option<String>,
    },
    /// Show the reviewer's deadline
    #[command(hide = true)]
    Timeout,
}

#[derive(Args, Default)]
#[group(multiple = false)]
pub struct Findings {
    /// Every finding that the project has had
    #[arg(long)]
    pub all: bool,
    /// The withdrawn and waived findings that reviewers are told not to raise again
    #[arg(long)]
    pub dismissed: bool,
    /// Stop telling reviewers of these dismissed findings
    #[arg(long, value_name = "F1", num_args = 1.., value_delimiter = ',')]
    pub forget: Vec<FindingId>,
}

#[derive(Args, Default)]
pub struct Place {
    /// Print a job id at once
    #[arg(long)]
    pub background: bool,
    /// Run it on this machine of your ssh config [default folder: where this project lies in your home]
    #[arg(long, value_name = "NAME[:FOLDER]")]
    pub host: Option<Remote>,
}

#[derive(Args)]
pub struct Setup {
    /// Do not ask
    #[arg(short, long)]
    pub yes: bool,
    /// Only show what would change
    #[arg(long)]
    pub dry_run: bool,
    /// Leave it to Codex to ask about the hooks, and add no MCP server
    #[arg(long)]
    pub no_trust: bool,
    /// Add the status line to Claude Code, unless it has one
    #[arg(long)]
    pub statusline: bool,
    /// Leave the hooks of Codex Peek for Node in place
    #[arg(long)]
    pub keep_node_hooks: bool,
}

#[derive(Subcommand)]
pub enum Config {
    /// Print one value, or all
    Get {
        /// A dotted key, such as reviewer.model
        key: Option<String>,
    },
    /// Change one value
    #[command(
        after_help = "Examples:\n  codex-peek config set reviewer.agent claude\n  codex-peek config set gate.checks '[\"cargo test\"]'"
    )]
    Set {
        /// A dotted key
        key: String,
        /// Text as it is; a list, number or boolean as TOML
        #[arg(allow_hyphen_values = true)]
        value: String,
    },
    /// Go back to one value's default
    Unset {
        /// A dotted key
        key: String,
    },
    /// Print where the contract is
    Path,
    /// Open the contract in $VISUAL or $EDITOR
    Edit,
    /// Print the contract, to keep in a repository as codex-peek.toml
    Export {
        /// Include your own choices: the reviewer, its model and the language
        #[arg(long)]
        personal: bool,
        /// Write it here instead
        file: Option<PathBuf>,
    },
    /// Take over a file's contract, but keep your own choices; its checks will run on this machine
    Import {
        /// The file
        file: PathBuf,
    },
}

#[derive(Subcommand)]
pub enum Rule {
    /// Add a rule
    Add {
        /// For the reviewer to enforce, not for the implementer to be told
        #[arg(long)]
        reviewer: bool,
        /// The rule
        #[arg(required = true)]
        text: Vec<String>,
    },
    /// List the rules with their numbers
    List,
    /// Remove a rule
    Remove {
        /// One of the reviewer's
        #[arg(long)]
        reviewer: bool,
        /// Its number
        #[arg(value_name = "N", value_parser = rule_number)]
        number: usize,
    },
}

#[derive(Args)]
pub struct Review {
    /// What the reviewer should look at
    pub notes: Vec<String>,
    /// Review all since the merge base with this revision
    #[arg(long, value_name = "REV")]
    pub base: Option<String>,
    /// Review only the lines of that which no proof covers
    #[arg(long, requires = "base")]
    pub uncovered: bool,
    /// Use this contract file in place of the project's
    #[arg(long, value_name = "FILE")]
    pub contract: Option<PathBuf>,
    #[command(flatten)]
    pub place: Place,
    /// Also write the findings as SARIF
    #[arg(long, value_name = "FILE", conflicts_with = "background")]
    pub sarif: Option<PathBuf>,
    /// Also write the result as Markdown, for a pull request
    #[arg(long, value_name = "FILE", conflicts_with = "background")]
    pub markdown: Option<PathBuf>,
    /// Link each finding in the Markdown to URL/PATH#LINE
    #[arg(long, value_name = "URL", requires = "markdown")]
    pub link_base: Option<String>,
}

#[derive(Args)]
pub struct Question {
    /// The question [default: stdin]
    pub text: Vec<String>,
    /// Start and link a session if none is linked
    #[arg(long, alias = "force-new")]
    pub allow_new: bool,
    /// Let the reviewer use the network for this question
    #[arg(long)]
    pub net: bool,
    /// Codex Peek for Node refuses a repeated question without it
    #[arg(long, hide = true)]
    pub force_resend: bool,
}

#[derive(Subcommand)]
pub enum Job {
    /// List this project's jobs
    List,
    /// Wait for a job and print its result; if it still runs, exit 3 and wait again
    Wait {
        /// The job
        id: String,
        /// How long, below the time that a host gives a command
        #[arg(long, default_value = "100s", value_parser = duration)]
        timeout: SignedDuration,
    },
    /// Print a job's result
    Result {
        /// The job
        id: String,
    },
    /// End a job and its processes
    Cancel {
        /// The job
        id: String,
    },
}

#[derive(Subcommand)]
pub enum Proof {
    /// List this project's proofs, newest first
    List {
        /// How many
        #[arg(short = 'n', long, default_value_t = 20)]
        limit: u32,
    },
    /// Print one proof
    Show {
        /// Its id, or the start of it [default: the newest]
        id: Option<String>,
    },
    /// Print proofs as JSON, for `proof verify --from`
    Export {
        /// Only those for the paths that change in A..B
        range: Option<String>,
        /// Write them here instead
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
        /// Write them to the git note of B instead, in refs/notes/codex-peek
        #[arg(long, requires = "range", conflicts_with = "output")]
        notes: bool,
    },
    /// Tell whether exactly this content was reviewed; exit 1 if a path is uncovered
    #[command(
        after_help = "Examples:\n  codex-peek proof verify origin/main...HEAD\n  codex-peek proof verify v1.0..v1.1 --from proofs.json"
    )]
    Verify {
        /// A..B, or A...B from their merge base [default: from the upstream branch, else HEAD, to the files]
        range: Option<String>,
        /// Use the proofs in this file, not this machine's
        #[arg(long, value_name = "FILE")]
        from: Vec<PathBuf>,
        /// Use the proofs in the range's git notes, not this machine's
        #[arg(long)]
        notes: bool,
        /// Take gate.ignore from this contract file
        #[arg(long, value_name = "FILE")]
        contract: Option<PathBuf>,
    },
}

#[derive(Args)]
pub struct Status {
    /// Exit 1 unless the state is clean or verified
    #[arg(long)]
    pub check: bool,
    /// Clear the alerts first
    #[arg(long)]
    pub ack: bool,
    /// Keep it live; with --json, print a line for each change
    #[arg(long, conflicts_with = "check")]
    pub watch: bool,
}

#[derive(Args)]
pub struct Usage {
    /// What each row is
    #[arg(long, default_value = "day")]
    pub by: By,
    /// Only this agent's
    #[arg(long, value_name = "codex|claude|dsh")]
    pub agent: Option<Agent>,
    /// The first day, in your time zone
    #[arg(long, value_name = "YYYY-MM-DD")]
    pub since: Option<Date>,
    /// The last day
    #[arg(long, value_name = "YYYY-MM-DD")]
    pub until: Option<Date>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum By {
    Day,
    Model,
    Project,
    Session,
}

/// A parser that accepts only `names`, and turns the name into a `T` through serde.
fn named<T: serde::de::DeserializeOwned + Clone + Send + Sync + 'static>(
    names: &'static [&'static str],
) -> impl TypedValueParser<Value = T> {
    clap::builder::PossibleValuesParser::new(names)
        .try_map(|name| serde_json::from_value(name.into()))
}

/// Parses a rule's number, with or without an `R` before it.
fn rule_number(text: &str) -> Result<usize, ParseIntError> {
    text.trim_start_matches(['R', 'r']).parse()
}

/// Parses a duration such as `5m`. A bare number counts as seconds.
fn duration(text: &str) -> Result<SignedDuration, &'static str> {
    let parsed = text
        .parse::<SignedDuration>()
        .or_else(|_| format!("{text}s").parse());
    match parsed {
        Ok(duration) if !duration.is_negative() => Ok(duration),
        _ => Err("expected a time such as 30s or 5m"),
    }
}
