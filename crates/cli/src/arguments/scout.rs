//! The arguments of `scout`.

use std::path::PathBuf;

use clap::{Args, Subcommand};

#[derive(Subcommand)]
pub enum Scout {
    /// Rank the files that a change may affect, with no model
    Related {
        /// Files or folders [default: all that is uncommitted]
        paths: Vec<PathBuf>,
        /// How many
        #[arg(short = 'n', long, default_value_t = 10)]
        limit: usize,
    },
    /// Have a model map what some work touches
    Map {
        /// The work that is planned [default: all that is uncommitted]
        task: Vec<String>,
        /// A file or folder that it starts from
        #[arg(long)]
        path: Vec<PathBuf>,
        /// Only print what would be sent
        #[arg(long)]
        dry_run: bool,
    },
    /// Print the newest map; exit 1 if it is stale
    Show,
    /// List the links between files that reviews have found
    Journal,
    /// Say that a link is real
    Confirm(LinkName),
    /// Say that it is not
    Dispute(LinkName),
    /// Always put it first
    Pin(LinkName),
    /// Never suggest the one file for the other
    Ban(LinkName),
    /// Add journal entries to docs/MAP.md
    Publish {
        /// Their ids [default: all that are trusted]
        ids: Vec<String>,
    },
    /// Replay a repository's history to see how often `related` finds a hidden file
    Measure {
        /// The repository [default: this one]
        path: Option<PathBuf>,
        /// How many of its newest commits
        #[arg(long, value_name = "N", default_value_t = 500)]
        commits: usize,
    },
}

#[derive(Args)]
pub struct LinkName {
    /// An entry such as J1, or a file
    #[arg(value_name = "ENTRY|FILE")]
    pub first: String,
    /// The other file
    #[arg(value_name = "FILE")]
    pub second: Option<PathBuf>,
    /// Why
    #[arg(long)]
    pub note: Option<String>,
}
