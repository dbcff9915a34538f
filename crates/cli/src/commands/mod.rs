//! One function for each command: call the library, and say what came back.

mod contract;
mod dsh;
mod export;
mod handoff;
pub mod jobs;
mod live;
mod node_tool;
mod panel;
mod proof;
pub mod review;
pub mod scout;
mod sessions;
mod setup;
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
    output::{Report, Result, note, safe},
    progress::Spinner,
};

#[derive(Clone)]
pub struct Context {
    pub bridge: Bridge,
    pub cwd: PathBuf,
    pub json: bool,
}

impl Context {
    pub fn project(&self) -> Result<Project> {
        self.bridge.project(&self.cwd)
    }

    /// A path for people, with `~` for the home folder.
    pub fn short(&self, path: impl AsRef<Path>) -> String {
        let path = path.as_ref();
        let short = path
            .strip_prefix(self.bridge.environment().home())
            .map_or(path.to_owned(), |rest| Path::new("~").join(rest));
        safe(short.components().collect::<PathBuf>().display()).replace('\n', " ")
    }
}

pub fn run(command: Command, json: bool) -> Result {
    let context = &Context {
        bridge: Bridge::new(Environment::new(env::vars_os())?),
        cwd: env::current_dir()?,
        json,
    };
    if is_about_the_project(&command) {
        // If this fails, so does the command itself, with the same cause.
        for notice in context.bridge.catch_up(&context.cwd).unwrap_or_default() {
            note(&notice);
        }
    }
    match command {
        Command::Setup(options) => setup::setup(context, &options),
        Command::Uninstall { yes, purge } => setup::uninstall(context, yes, purge),
        Command::Doctor { fix } => setup::doctor(context, fix),
        Command::On { mode } => contract::set_mode(context, mode),
        Command::Off => contract::set_mode(context, Mode::Off),
        Command::Config(action) => contract::config(context, action),
        Command::Rule(action) => contract::rule(context, action),
        Command::Review(options) => review::review(context, options),
        Command::Findings { all } => review::findings(context, all),
        Command::Waive { words } => review::waive(context, &words),
        Command::Proof(action) => proof::proof(context, action),
        Command::Ask { question, place } => jobs::perform(
            context,
            jobs::question(question)?,
            &place,
            || Ok(Spinner::new("asking")),
            jobs::result_report,
        ),
        Command::Link { id, .. } => sessions::link(context, id.as_deref()),
        Command::Unlink => sessions::unlink(context),
        Command::Job(action) => jobs::job(context, action, &Spinner::new("waiting")),
        Command::Delegate(options) => handoff::delegate(context, *options),
        Command::Run(options) => handoff::run(context, options),
        Command::Dsh(action) => dsh::dsh(context, action),
        Command::Panel(options) => panel::panel(context, *options),
        Command::Peer(options) => panel::peer(context, options),
        Command::Live(action) => live::live(context, action),
        Command::Scout(action) => scout::scout(context, action),
        Command::Remote => jobs::serve_remote(context),
        Command::Status(options) => status::status(context, &options),
        Command::Dashboard { port, no_open } => crate::dashboard::serve(context, port, !no_open),
        Command::Statusline { folder, tmux } => Ok(statusline::statusline(context, folder, tmux)),
        Command::Stats { all, since } => usage::stats(context, all, since),
        Command::Usage(options) => usage::usage(context, &options),
        Command::Find { word, agent, limit } => sessions::find(context, word, agent, limit),
        Command::Show { id, follow } => sessions::show(context, id.as_deref(), follow),
        Command::Hook { host } => {
            crate::hook::run(host);
            Ok(Report::raw(""))
        }
        Command::Mcp => crate::mcp::serve(context.clone()).map(|()| Report::raw("")),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut help::command(), "codex-peek", &mut script);
            Ok(Report::raw(String::from_utf8_lossy(&script)))
        }
        Command::Man { folder } => manual(folder),
        Command::Worker { id } => context.bridge.work(&id).map(|()| Report::raw("")),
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
        Command::Hook { .. }
        | Command::Mcp
        | Command::Remote
        | Command::Worker { .. }
        | Command::Statusline { .. } => false,
        Command::Usage(_)
        | Command::Find { .. }
        | Command::Completions { .. }
        | Command::Man { .. } => false,
        Command::Uninstall { .. } => false,
        _ => true,
    }
}

fn manual(folder: Option<PathBuf>) -> Result {
    let mut page = Vec::new();
    match folder {
        Some(folder) => fs_err::create_dir_all(&folder)
            .and_then(|()| clap_mangen::generate_to(help::command(), &folder))?,
        None => clap_mangen::Man::new(help::command()).render(&mut page)?,
    }
    Ok(Report::raw(String::from_utf8_lossy(&page)))
}
