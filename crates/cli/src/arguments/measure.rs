//! The arguments of `measure`.

use std::path::PathBuf;

use clap::{Args, value_parser};
use codex_peek_bridge_core::measure::Setting;

#[derive(Args)]
pub struct Measure {
    /// A commit on each line, and after a faulty one the commit that fixed it [default: search the history]
    #[arg(long, value_name = "FILE")]
    pub cases: Option<PathBuf>,
    /// How many faulty commits to search for; as many clean ones go with them
    #[arg(
        short = 'n',
        long,
        value_name = "N",
        default_value_t = 10,
        conflicts_with = "cases"
    )]
    pub count: usize,
    /// Use this in place of the contract's value
    #[arg(long, value_name = "KEY=VALUE", value_parser = setting)]
    pub set: Vec<Setting>,
    /// Replay each commit again with this value, and show both results
    #[arg(long, value_name = "KEY=VALUE", value_parser = setting)]
    pub compare: Vec<Setting>,
    /// How many reviews run at once
    #[arg(short, long, value_name = "N", default_value_t = 2, value_parser = value_parser!(u8).range(1..=16))]
    pub jobs: u8,
    /// Ask again about the commits that an earlier run has done
    #[arg(long)]
    pub fresh: bool,
    /// Only print the commits, in the form that --cases reads
    #[arg(long)]
    pub dry_run: bool,
    /// Do not ask
    #[arg(short, long)]
    pub yes: bool,
}

fn setting(text: &str) -> Result<Setting, &'static str> {
    let (key, value) = text
        .split_once('=')
        .ok_or("give a key and a value, as in reviewer.effort=high")?;
    Ok((key.trim().to_owned(), value.to_owned()))
}
