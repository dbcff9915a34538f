//! The commands. Each calls the library and turns the result into a [`Report`].

mod config;
mod conversation;
mod delegate;
mod doctor;
mod dsh;
mod export;
pub mod jobs;
mod live;
mod measure;
mod mode;
mod node_tool;
mod panel;
mod peer;
mod proof;
pub mod review;
mod rule;
mod run;
pub mod scout;
mod sessions;
mod setup;
mod stats;
mod status;
mod statusline;
mod usage;

use std::{
    env,
    path::{Path, PathBuf},
};

use codex_peek_bridge_core::{Bridge, Environment, Project};
use codex_peek_contract::Mode;

use crate::{
    arguments::Command,
    help,
    hints::HINTS,
    output::{Report, Result, print_note, safe},
    progress::Spinner,
};

/// What every command is given.
#[derive(Clone)]
pub struct Context {
    pub bridge: Bridge,
    pub cwd: PathBuf,
    /// Whether `--json` was passed.
    pub json: bool,
}

impl Context {
    pub fn project(&self) -> Result<Project> {
        self.bridge.project(&self.cwd)
    }

    /// Resolves `path` against the current folder.
    pub fn absolute(&self, path: impl AsRef<Path>) -> PathBuf {
        self.cwd.join(path)
    }

    /// Formats a path for people: on one line, safe to print, and with `~` for the home folder.
    pub fn display_path(&self, path: impl AsRef<Path>) -> String {
        let path = path.as_ref();
        let shortened = match path.strip_prefix(self.bridge.environment().home()) {
            Ok(below_home) => Path::new("~").join(below_home),
            Err(_) => path.to_owned(),
        };

        // Rebuilding the path drops a trailing slash, which the home folder itself would have.
        let normalized: PathBuf = shortened.components().collect();
        safe(normalized.display()).replace('\n', " ")
    }
}

pub fn run(command: Command, json: bool) -> Result {
    let context = &Context {
        bridge: Bridge::new(Environment::new(env::vars_os())?.with_hints(HINTS)),
        cwd: env::current_dir()?,
        json,
    };
    if is_about_the_project(&command) {
        // The error can be dropped here, because the command itself then fails for the same cause.
        let notices = context.bridge.catch_up(&context.cwd).unwrap_or_default();
        for notice in notices {
            print_note(&notice);
        }
    }
    dispatch(context, command)
}

fn dispatch(context: &Context, command: Command) -> Result {
    match command {
        Command::Setup(options) => setup::setup(context, &options),
        Command::Uninstall { yes, purge } => setup::uninstall(context, yes, purge),
        Command::Doctor { fix } => doctor::doctor(context, fix),
        Command::On { mode } => mode::set_mode(context, mode),
        Command::Off => mode::set_mode(context, Mode::Off),
        Command::Config(action) => config::config(context, action),
        Command::Rule(action) => rule::rule(context, action),
        Command::Review(options) => review::review(context, options),
        Command::Findings(options) => review::findings(context, &options),
        Command::Waive { words } => review::waive(context, &words),
        Command::Proof(action) => proof::proof(context, action),
        Command::Measure(options) => measure::measure(context, options),
        Command::Ask { question, place } => jobs::ask(context, question, &place),
        Command::Link { id, .. } => sessions::link(context, id.as_deref()),
        Command::Unlink => sessions::unlink(context),
        Command::Job(action) => jobs::job(context, action, &Spinner::new("waiting")),
        Command::Delegate(options) => delegate::delegate(context, *options),
        Command::Run(options) => run::run(context, options),
        Command::Dsh(action) => dsh::dsh(context, action),
        Command::Panel(options) => panel::panel(context, *options),
        Command::Peer(options) => peer::peer(context, options),
        Command::Live(action) => live::live(context, action),
        Command::Scout(action) => scout::scout(context, action),
        Command::Remote => jobs::serve_remote(context),
        Command::Status(options) => status::status(context, &options),
        Command::Dashboard { port, no_open } => crate::dashboard::serve(context, port, !no_open),
        Command::Statusline { folder, tmux } => Ok(statusline::statusline(context, folder, tmux)),
        Command::Stats { all, since } => stats::stats(context, all, since),
        Command::Usage(options) => usage::usage(context, &options),
        Command::Find { word, agent, limit } => sessions::find(context, word, agent, limit),
        Command::Show { id, follow } => conversation::show(context, id.as_deref(), follow),
        Command::Hook { .. } => unreachable!("`main` runs a hook, which has its own exit code"),
        Command::Mcp => {
            crate::mcp::serve(context.clone())?;
            Ok(Report::empty())
        }
        Command::Completions { shell } => Ok(completions(shell)),
        Command::Man { folder } => manual(folder),
        Command::Worker { id } => {
            context.bridge.work(&id)?;
            Ok(Report::empty())
        }
        Command::AskStart(question) => node_tool::ask_start(context, question),
        Command::AskWait { id } => node_tool::ask_wait(context, &id),
        Command::AskActive { .. } => node_tool::ask_active(context),
        Command::Timeout => node_tool::timeout(context),
    }
}

/// Whether a person runs the command to see or change the project here.
fn is_about_the_project(command: &Command) -> bool {
    match command {
        Command::Setup(options) => !options.dry_run,
        // Other programs run these.
        Command::Hook { .. }
        | Command::Mcp
        | Command::Remote
        | Command::Worker { .. }
        | Command::Statusline { .. } => false,
        // These are about the whole machine, or about the program itself.
        Command::Usage(_)
        | Command::Find { .. }
        | Command::Completions { .. }
        | Command::Man { .. }
        | Command::Uninstall { .. } => false,
        _ => true,
    }
}

fn completions(shell: clap_complete::Shell) -> Report {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut help::command(), "codex-peek", &mut script);
    Report::only_text(String::from_utf8_lossy(&script))
}

fn manual(folder: Option<PathBuf>) -> Result {
    if let Some(folder) = folder {
        fs_err::create_dir_all(&folder)?;
        clap_mangen::generate_to(help::command(), &folder)?;
        return Ok(Report::empty());
    }

    let mut page = Vec::new();
    clap_mangen::Man::new(help::command()).render(&mut page)?;
    Ok(Report::only_text(String::from_utf8_lossy(&page)))
}
