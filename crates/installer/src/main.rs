//! `codex-peek-installer`: the library for shell scripts.

use std::{
    env,
    io::{self, Write},
    process::ExitCode,
};

use camino::Utf8PathBuf;
use clap::{Parser, ValueEnum};
use codex_peek_installer::{
    Error, FileChange, Host, Installer, Manifest, Target, Version, stable_program,
};
use serde_json::{Value, json};

const EXIT_CODES: &str = "Exit codes:
  0  done; or for plan and status, everything is installed
  1  plan: there are changes to make; status: something is missing, out of date or untrusted
  2  the arguments or the manifest are wrong
  3  no host was found
  4  a settings file is damaged or cannot be written; nothing was changed";

/// Install a tool's hooks, status line and MCP servers into Claude Code and Codex, from a manifest.
#[derive(Parser)]
#[command(version, after_help = EXIT_CODES)]
struct Arguments {
    /// What to do
    action: Action,
    /// The manifest: TOML, or JSON if its name ends in .json
    manifest: Utf8PathBuf,
    /// A host to install into [default: each whose settings folder exists]
    #[arg(long = "host", value_name = "claude|codex")]
    hosts: Vec<Host>,
    /// Whose settings; project and local are Claude Code's, in the current folder
    #[arg(long, default_value = "user")]
    scope: Scope,
    /// Have Codex trust these hooks. Ask the user first
    #[arg(long)]
    trust: bool,
    /// Leave out the events that this version of Claude Code lacks
    #[arg(long, value_name = "VERSION", value_parser = version)]
    claude_version: Option<Version>,
    /// Leave out the events that this version of Codex lacks
    #[arg(long, value_name = "VERSION", value_parser = version)]
    codex_version: Option<Version>,
    /// Where backups are kept [default: ~/.local/state/codex-peek-installer]
    #[arg(long, value_name = "FOLDER")]
    backups: Option<Utf8PathBuf>,
    /// Print one JSON object, also for an error
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Action {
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
enum Scope {
    User,
    Project,
    Local,
}

struct Report {
    code: u8,
    text: String,
    json: Value,
}

fn version(text: &str) -> Result<Version, &'static str> {
    Version::find_in(text).ok_or("expected a version such as 2.1.358")
}

fn failure(code: u8, message: impl ToString) -> Report {
    Report {
        code,
        text: message.to_string(),
        json: json!({ "error": message.to_string() }),
    }
}

impl From<Error> for Report {
    fn from(error: Error) -> Self {
        failure(
            if matches!(error, Error::Manifest(_)) {
                2
            } else {
                4
            },
            error,
        )
    }
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let (report, failed) =
        run(&arguments).map_or_else(|report| (report, true), |report| (report, false));
    if failed {
        eprintln!("error: {}", report.text);
    }
    // A closed pipe is the reader's choice, and the exit code still holds.
    let _ = match (arguments.json, failed) {
        (true, _) => writeln!(io::stdout(), "{:#}", report.json),
        (false, false) => write!(io::stdout(), "{}", report.text),
        (false, true) => Ok(()),
    };
    report.code.into()
}

fn run(arguments: &Arguments) -> Result<Report, Report> {
    let installer = installer(arguments)?;
    let changed = |code, changes: &[FileChange], text: String| Report {
        code,
        text: if changes.is_empty() {
            "Nothing to change.\n".into()
        } else {
            text
        },
        json: json!({ "changes": changes }),
    };
    Ok(match arguments.action {
        Action::Plan => {
            let plan = installer.plan_install()?;
            changed(
                u8::from(!plan.changes().is_empty()),
                plan.changes(),
                plan.diff(),
            )
        }
        Action::Apply | Action::Uninstall => {
            let plan = if arguments.action == Action::Apply {
                installer.plan_install()
            } else {
                installer.plan_uninstall()
            };
            let changes = plan?.apply()?;
            changed(
                0,
                &changes,
                changes
                    .iter()
                    .map(|change| format!("Changed {}\n", change.path))
                    .collect(),
            )
        }
        Action::Status => {
            let status = installer.status()?;
            let text = status
                .entries
                .iter()
                .map(|entry| format!("{entry}\n"))
                .collect();
            Report {
                code: u8::from(!status.is_installed()),
                text,
                json: json!({ "installed": status.is_installed(), "entries": status.entries }),
            }
        }
    })
}

fn installer(arguments: &Arguments) -> Result<Installer, Report> {
    let utf8 = |path: Option<std::path::PathBuf>, what| {
        path.and_then(|path| Utf8PathBuf::try_from(path).ok())
            .ok_or(failure(2, format!("{what} is unknown or not UTF-8")))
    };
    let (home, cwd) = (
        utf8(env::home_dir(), "the home folder")?,
        utf8(env::current_dir().ok(), "the current folder")?,
    );
    let folder = |name| {
        env::var(name)
            .ok()
            .filter(|value| !value.is_empty())
            .map(|value| cwd.join(value))
    };

    let mut manifest = Manifest::load(&arguments.manifest).map_err(|error| failure(2, error))?;
    // A project's shared settings keep a bare name, since the path would be wrong on other machines.
    if arguments.scope != Scope::Project || manifest.program.is_absolute() {
        match stable_program(
            manifest.program.as_os_str(),
            env::var_os("PATH").as_deref(),
            cwd.as_std_path(),
        ) {
            Some(program) => manifest.program = program,
            None if arguments.action == Action::Uninstall => {}
            None => {
                return Err(failure(
                    2,
                    format!(
                        "the program {} is not there, or not executable",
                        manifest.program
                    ),
                ));
            }
        }
    }

    let (claude_folder, codex_folder) = (folder("CLAUDE_CONFIG_DIR"), folder("CODEX_HOME"));
    let claude = match arguments.scope {
        Scope::User => Target::user(Host::Claude, &home, claude_folder.as_deref()),
        _ if arguments.hosts.contains(&Host::Codex) => {
            return Err(failure(2, "Codex has only the user scope"));
        }
        Scope::Project => Target::claude_project(&cwd),
        Scope::Local => Target::claude_local(&cwd, &home, claude_folder.as_deref()),
    };
    let codex = Target::user(Host::Codex, &home, codex_folder.as_deref());
    let mut targets = vec![
        claude.version(arguments.claude_version),
        codex.version(arguments.codex_version),
    ];
    targets.retain(|target| match arguments.scope {
        Scope::User if arguments.hosts.is_empty() => target.folder().is_dir(),
        Scope::User => arguments.hosts.contains(&target.host()),
        _ => target.host() == Host::Claude,
    });
    if targets.is_empty() {
        return Err(failure(
            3,
            "neither Claude Code nor Codex has a settings folder; name one with --host",
        ));
    }
    let state = folder("XDG_STATE_HOME").unwrap_or_else(|| home.join(".local/state"));
    let backups = arguments
        .backups
        .clone()
        .unwrap_or_else(|| state.join("codex-peek-installer"));
    Ok(targets.into_iter().fold(
        Installer::new(manifest, backups).trust(arguments.trust),
        Installer::target,
    ))
}
