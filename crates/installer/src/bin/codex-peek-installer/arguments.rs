//! The command line.

use std::collections::BTreeMap;

use camino::Utf8PathBuf;
use clap::{Arg, ArgMatches, Args, Command, FromArgMatches, Parser, ValueEnum};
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
    /// A host to install into [default: claude and codex, if their settings folders exist]
    #[arg(long = "host", value_name = Host::ALL.map(Host::name).join("|"))]
    pub hosts: Vec<Host>,
    /// Whose settings; project and local are in the current folder
    #[arg(long, default_value = "user")]
    pub scope: Scope,
    /// Have Codex trust these hooks. Ask the user first
    #[arg(long)]
    pub trust: bool,
    #[command(flatten)]
    pub versions: Versions,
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

/// The flags `--claude-version` and the like, of which each host has one.
#[derive(Default)]
pub struct Versions(BTreeMap<Host, Version>);

impl Versions {
    pub fn of(&self, host: Host) -> Option<Version> {
        self.0.get(&host).copied()
    }
}

fn version_flag(host: Host) -> String {
    format!("{}-version", host.name())
}

impl Args for Versions {
    fn augment_args(command: Command) -> Command {
        command.args(Host::ALL.map(|host| {
            Arg::new(version_flag(host))
                .long(version_flag(host))
                .value_name("VERSION")
                .value_parser(parse_version)
                .help(format!(
                    "Leave out the events that this version of {host} lacks"
                ))
        }))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for Versions {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut versions = Self::default();
        versions.update_from_arg_matches(matches)?;
        Ok(versions)
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        for host in Host::ALL {
            if let Some(version) = matches.get_one(&version_flag(host)) {
                self.0.insert(host, *version);
            }
        }
        Ok(())
    }
}

fn parse_version(text: &str) -> Result<Version, &'static str> {
    Version::find_in(text).ok_or("expected a version such as 2.1.358")
}
