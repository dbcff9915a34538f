//! The command line.

use camino::Utf8PathBuf;
use clap::{Parser, ValueEnum};
use codex_peek_installer::{Host, Version};

const EXIT_CODES: &str = "Exit codes:
  0  done; or for plan and status, everything is installed
  1  plan: there are changes to make; status: something is missing, out of date or untrusted
  2  the arguments or the manifest are wrong
  3  no host was found
  4  a settings file is damaged or cannot be written; nothing was changed";

/// Install a tool's hooks, status line and MCP servers into Claude Code and Codex, from a manifest.
#[derive(Parser)]
#[command(version, after_help = EXIT_CODES)]
pub struct Arguments {
    /// What to do
    pub action: Action,
    /// The manifest: TOML, or JSON if its name ends in .json
    pub manifest: Utf8PathBuf,
    /// A host to install into [default: each whose settings folder exists]
    #[arg(long = "host", value_name = "claude|codex")]
    pub hosts: Vec<Host>,
    /// Whose settings; project and local are Claude Code's, in the current folder
    #[arg(long, default_value = "user")]
    pub scope: Scope,
    /// Have Codex trust these hooks. Ask the user first
    #[arg(long)]
    pub trust: bool,
    /// Leave out the events that this version of Claude Code lacks
    #[arg(long, value_name = "VERSION", value_parser = parse_version)]
    pub claude_version: Option<Version>,
    /// Leave out the events that this version of Codex lacks
    #[arg(long, value_name = "VERSION", value_parser = parse_version)]
    pub codex_version: Option<Version>,
    /// Where backups are kept [default: ~/.local/state/codex-peek-installer]
    #[arg(long, value_name = "FOLDER")]
    pub backups: Option<Utf8PathBuf>,
    /// Print one JSON object, also for an error
    #[arg(long)]
    pub json: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Action {
    /// Show what apply would change
    Plan,
    /// Install or upgrade
    Apply,
    /// Show what is in force
    Status,
    /// Remove what apply installed
    Uninstall,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Scope {
    User,
    Project,
    Local,
}

fn parse_version(text: &str) -> Result<Version, &'static str> {
    Version::find_in(text).ok_or("expected a version such as 2.1.358")
}
