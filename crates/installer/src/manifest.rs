use std::io::ErrorKind;

use camino::{Utf8Path, Utf8PathBuf};
use codex_peek_hook_protocol::{EventKind, Host};
use serde::Deserialize;

use crate::{Error, document::BYTE_ORDER_MARK, files};

/// What a tool wants installed. In any `args`, `{host}` stands for the [host's name](Host::name).
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Manifest {
    /// The tool's name: letters, digits, `.`, `_` and `-`. It marks the tool's hooks, so keep it across versions.
    pub name: String,
    /// The program to run. Give a path that outlives upgrades: see [`stable_program`](crate::stable_program).
    pub program: Utf8PathBuf,
    /// The hooks.
    #[serde(default)]
    pub hooks: Vec<Hook>,
    /// A status line for Claude Code. One that the user already has is never replaced.
    pub status_line: Option<StatusLine>,
    /// MCP servers on stdio.
    #[serde(default)]
    pub mcp_servers: Vec<McpServer>,
}

/// One hook. It is left out where the host, or the installed version of it, lacks the event.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Hook {
    /// When it runs.
    pub event: EventKind,
    /// The program's arguments.
    #[serde(default)]
    pub args: Vec<String>,
    /// A pattern that narrows the event, such as a tool's name. Tools are named differently on each host.
    pub matcher: Option<String>,
    /// Seconds until the host gives up on it.
    pub timeout: Option<u32>,
    /// What the host shows while it runs.
    pub status_message: Option<String>,
    /// The only host that gets it.
    pub host: Option<Host>,
}

/// Claude Code's status line.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StatusLine {
    /// The program's arguments.
    #[serde(default)]
    pub args: Vec<String>,
    /// Seconds between refreshes. Without it, the line stands still during a long hook.
    pub refresh_interval: Option<u32>,
}

/// An MCP server on stdio.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct McpServer {
    /// Its name in the host.
    pub name: String,
    /// The program's arguments.
    #[serde(default)]
    pub args: Vec<String>,
    /// The only host that gets it.
    pub host: Option<Host>,
    /// Seconds that the host waits for one of its tools. Claude Code and Cursor have no such setting.
    pub timeout: Option<u32>,
    /// The variables that Codex passes on to it. Claude Code passes all; Codex by itself only a few, such as `PATH`.
    #[serde(default)]
    pub env_vars: Vec<String>,
}

impl Hook {
    /// A hook that runs the program with `args` at `event`.
    pub fn new(event: EventKind, args: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let args = args.into_iter().map(Into::into).collect();
        Self {
            event,
            args,
            matcher: None,
            timeout: None,
            status_message: None,
            host: None,
        }
    }

    /// Sets the matcher.
    pub fn matcher(self, pattern: impl Into<String>) -> Self {
        Self {
            matcher: Some(pattern.into()),
            ..self
        }
    }

    /// Sets the timeout.
    pub fn timeout(self, seconds: u32) -> Self {
        Self {
            timeout: Some(seconds),
            ..self
        }
    }

    /// Sets the status message.
    pub fn status_message(self, message: impl Into<String>) -> Self {
        Self {
            status_message: Some(message.into()),
            ..self
        }
    }

    /// Installs it for one host only.
    pub fn only(self, host: Host) -> Self {
        Self {
            host: Some(host),
            ..self
        }
    }
}

impl Manifest {
    /// A manifest with nothing in it yet.
    pub fn new(name: impl Into<String>, program: impl Into<Utf8PathBuf>) -> Self {
        Self {
            name: name.into(),
            program: program.into(),
            hooks: Vec::new(),
            status_line: None,
            mcp_servers: Vec::new(),
        }
    }

    /// Adds a hook.
    pub fn hook(mut self, hook: Hook) -> Self {
        self.hooks.push(hook);
        self
    }

    /// Reads a manifest: JSON if the name ends in `.json`, else TOML. A `program` such as `./bin/tool` is taken
    /// from the manifest's folder, and a bare name is left as it is.
    pub fn load(path: &Utf8Path) -> Result<Self, Error> {
        let Some(text) = files::read(path)? else {
            return Err(Error::io(path, ErrorKind::NotFound.into()));
        };
        let mut manifest = Self::parse(path, &text)?;

        let is_bare_name = manifest.program.components().count() <= 1;
        if manifest.program.is_relative() && !is_bare_name {
            let folder = path.with_file_name("");
            let program = folder.join(&manifest.program);
            manifest.program =
                camino::absolute_utf8(&program).map_err(|error| Error::io(&program, error))?;
        }
        Ok(manifest)
    }

    /// Parses the text of the manifest at `path`.
    pub fn parse(path: &Utf8Path, text: &str) -> Result<Self, Error> {
        let text = text.trim_start_matches(BYTE_ORDER_MARK);
        let parsed = if path.extension() == Some("json") {
            serde_json::from_str(text).map_err(|error| Error::json(path, text, &error))
        } else {
            toml_edit::de::from_str(text).map_err(|error| Error::toml(path, text, &error))
        };
        parsed.map_err(suggest_event)
    }

    /// Fails if the manifest cannot be installed as it is.
    pub(crate) fn check(&self) -> Result<(), Error> {
        check_name(&self.name)?;
        for server in &self.mcp_servers {
            check_name(&server.name)?;
        }

        let program = &self.program;
        if program.file_name().is_none() || program.starts_with("~") {
            let reason = format!("the program {program:?} must be a name or a path, without `~`");
            return Err(Error::Manifest(reason));
        }

        for hook in &self.hooks {
            if hook.timeout == Some(0) {
                let event = hook.event;
                let reason = format!("the {event} hook has a timeout of 0, so hosts would skip it");
                return Err(Error::Manifest(reason));
            }
        }
        Ok(())
    }
}

fn check_name(name: &str) -> Result<(), Error> {
    let starts_well = name.starts_with(|c: char| c.is_ascii_alphanumeric());
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
    if starts_well && name.chars().all(is_allowed) {
        return Ok(());
    }

    let reason = format!("the name {name:?} must be letters, digits, `.`, `_` and `-`");
    Err(Error::Manifest(reason))
}

/// Serde answers a misspelled event with a list of all events. This replaces the list with the nearest one.
fn suggest_event(mut error: Error) -> Error {
    if let Error::Invalid { reason, .. } = &mut error
        && let Some(unknown) = unknown_event(reason)
        && let Some(nearest) = nearest_event(unknown)
    {
        *reason = format!("unknown event `{unknown}`; did you mean `{nearest}`?");
    }
    error
}

/// The misspelled name, if `message` is serde's complaint about an event.
fn unknown_event(message: &str) -> Option<&str> {
    let rest = message.strip_prefix("unknown variant `")?;

    // An unknown host gets the same complaint, but with another list.
    if !rest.contains("`PreToolUse`") {
        return None;
    }
    rest.split('`').next()
}

fn nearest_event(name: &str) -> Option<EventKind> {
    let name = name.to_lowercase();
    let distance =
        |event: &EventKind| strsim::damerau_levenshtein(&name, &event.name().to_lowercase());
    EventKind::ALL.iter().copied().min_by_key(distance)
}
