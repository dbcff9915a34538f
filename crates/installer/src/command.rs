//! Command lines that each host's shell runs as meant.

use std::{ffi::OsStr, path::Path};

use camino::{Utf8Path, Utf8PathBuf};
use codex_peek_hook_protocol::Host;

use crate::Error;

/// The system on which the hooks will run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Platform {
    /// Both hosts use a POSIX shell.
    Unix,
    /// Claude Code uses Git Bash, and Codex PowerShell or cmd.
    Windows,
}

impl Platform {
    /// The one that this program runs on.
    pub const CURRENT: Self = if cfg!(windows) {
        Self::Windows
    } else {
        Self::Unix
    };
}

/// The path to record for a program that was `invoked` by this name or path from `cwd`.
///
/// Links are not resolved, and a link on `search_path` wins over the file that it points to. A package manager's
/// versioned path would die with the next upgrade, and a changed command loses Codex's trust.
pub fn stable_program(
    invoked: &OsStr,
    search_path: Option<&OsStr>,
    cwd: &Path,
) -> Option<Utf8PathBuf> {
    let direct = which::which_in(invoked, search_path, cwd).ok()?;
    let real = dunce::canonicalize(&direct).ok()?;
    let mut on_path = which::which_in_all(direct.file_name()?, search_path, cwd)
        .into_iter()
        .flatten();
    let link = on_path.find(|found| {
        found.is_absolute()
            && *found != real
            && dunce::canonicalize(found).is_ok_and(|target| target == real)
    });
    std::path::absolute(link.unwrap_or(cwd.join(&direct)))
        .ok()?
        .try_into()
        .ok()
}

/// A program and its arguments, for one host.
#[derive(Clone, Debug)]
pub(crate) struct Command {
    pub program: String,
    pub args: Vec<String>,
    host: Host,
    platform: Platform,
}

impl Command {
    pub fn new(program: &Utf8Path, args: &[String], host: Host, platform: Platform) -> Self {
        // Git Bash eats backslashes, and every Windows shell takes forward slashes.
        let program = if platform == Platform::Windows {
            program.as_str().replace('\\', "/")
        } else {
            program.to_string()
        };
        Self {
            program,
            args: args
                .iter()
                .map(|arg| arg.replace("{host}", host.name()))
                .collect(),
            host,
            platform,
        }
    }

    pub fn line(&self) -> Result<String, Error> {
        let unquotable = |word: &str| {
            Error::Manifest(format!(
                "{word:?} cannot be quoted for the shell of {}",
                self.host
            ))
        };
        let args = self.args.iter().map(String::as_str);
        if (self.host, self.platform) != (Host::Codex, Platform::Windows) {
            return shlex::try_join([self.program.as_str()].into_iter().chain(args))
                .map_err(|_| unquotable(&self.program));
        }
        // PowerShell and cmd share no way to quote a program, so one with an awkward path must be found on PATH.
        let is_bare = |word: &str| {
            !word.is_empty()
                && word
                    .chars()
                    .all(|c| c.is_alphanumeric() || "/:._-=+~".contains(c))
        };
        let program = if is_bare(&self.program) {
            &self.program
        } else {
            file_name(&self.program)
        };
        let words: Vec<_> = [program].into_iter().chain(args).collect();
        words
            .iter()
            .find(|word| !is_bare(word))
            .map_or_else(|| Ok(words.join(" ")), |word| Err(unquotable(word)))
    }

    /// Whether `line` is this command, wherever the program was installed.
    pub fn is_line(&self, line: &str) -> bool {
        shlex::split(line).is_some_and(|words| {
            words
                .split_first()
                .is_some_and(|(program, args)| self.is_program(program) && args == self.args)
        })
    }

    pub fn is_program(&self, program: &str) -> bool {
        // A script is often called `hook.sh`, so with no arguments to tell two apart only the same path counts.
        program == self.program
            || (!self.args.is_empty() && file_name(program) == file_name(&self.program))
    }
}

fn file_name(program: &str) -> &str {
    program.rsplit(['/', '\\']).next().unwrap_or(program)
}
