//! The arguments of `panel`, `peer` and `live`.

use std::path::PathBuf;

use clap::{Args, Subcommand};
use codex_peek_bridge_core::panel::{Criterion, Shape};
use codex_peek_contract::Members;
use jiff::SignedDuration;

use super::{Place, duration, named};

#[derive(Args)]
pub struct Panel {
    /// The question, or - for stdin [default: review the uncommitted change]
    pub text: Vec<String>,
    /// The members, such as codex,claude:opus,gemini [default: the contract's list, else all that are installed]
    #[arg(long, value_name = "AGENTS")]
    pub with: Option<Members>,
    /// Match findings, rank options, or hear viewpoints
    #[arg(long, default_value = "consensus", value_parser = named::<Shape>(&["consensus", "debate", "panel"]))]
    pub shape: Shape,
    /// Show the uncommitted change along with the question
    #[arg(long)]
    pub change: bool,
    /// Show all since the merge base with this revision
    #[arg(long, value_name = "REV")]
    pub base: Option<String>,
    /// An option of a debate [default: the members propose them]
    #[arg(long, value_name = "TEXT")]
    pub option: Vec<String>,
    /// A criterion of a debate
    #[arg(long, value_name = "NAME[=WEIGHT]")]
    pub criterion: Vec<Criterion>,
    /// The viewpoint of the next member
    #[arg(long, value_name = "NAME")]
    pub viewpoint: Vec<String>,
    /// Also write the result as Markdown
    #[arg(long, value_name = "FILE", conflicts_with = "background")]
    pub markdown: Option<PathBuf>,
    #[command(flatten)]
    pub place: Place,
}

#[derive(Args)]
pub struct Peer {
    /// Who speaks first: codex, claude or gemini, with :MODEL if you like, or a session's id
    pub a: String,
    /// Who answers
    pub b: String,
    /// The question [default: stdin]
    pub text: Vec<String>,
    /// How often each may speak
    #[arg(long, value_name = "N", default_value_t = 4)]
    pub rounds: u32,
    #[command(flatten)]
    pub place: Place,
}

#[derive(Subcommand)]
pub enum Live {
    /// List the running sessions of Claude Code and Codex
    List,
    /// Give a running session a message that names its sender
    Send {
        /// The session's id, or the start of it
        id: String,
        /// The message [default: stdin]
        text: Vec<String>,
        /// Print its answer
        #[arg(long)]
        wait: bool,
        /// How long to wait for a session that is working, and for the answer
        #[arg(long, default_value = "100s", value_parser = duration)]
        timeout: SignedDuration,
    },
}
