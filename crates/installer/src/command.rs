//! Writing a command line for a host's shell, and recognising it again.

use camino::{Utf8Path, Utf8PathBuf};
use codex_peek_hook_protocol::Host;

use crate::{Error, Target};

/// The system on which the hooks will run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Platform {
    /// Every host uses a POSIX shell.
    Unix,
    /// Claude Code uses Git Bash, and the others PowerShell or cmd.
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

/// The rules by which a command line is quoted.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Shell {
    Posix,
    /// Either of the two. They quote differently, so a command line must do without quotes.
    PowerShellOrCmd,
    /// PowerShell alone.
    Pwsh,
}

impl Shell {
    pub fn posix_or_unquoted(platform: Platform) -> Self {
        match platform {
            Platform::Unix => Self::Posix,
            Platform::Windows => Self::PowerShellOrCmd,
        }
    }

    pub fn posix_or_powershell(platform: Platform) -> Self {
        match platform {
            Platform::Unix => Self::Posix,
            Platform::Windows => Self::Pwsh,
        }
    }
}

/// A program and its arguments, for one host.
#[derive(Clone, Debug)]
pub(crate) struct Command {
    pub program: String,
    pub args: Vec<String>,
    host: Host,
    shell: Shell,
    home: Option<Utf8PathBuf>,
}

impl Command {
    pub fn new(program: &Utf8Path, args: &[String], target: &Target, platform: Platform) -> Self {
        let host = target.host;
        let program = match platform {
            Platform::Unix => program.to_string(),
            // Git Bash drops backslashes, and every Windows shell takes forward slashes.
            Platform::Windows => program.as_str().replace('\\', "/"),
        };
        let args = args
            .iter()
            .map(|arg| arg.replace("{host}", host.name()))
            .collect();
        let shell = target.adapter().shell(platform);

        Self {
            program,
            args,
            host,
            shell,
            home: target.home.clone(),
        }
    }

    /// The command as one line for the host's shell.
    pub fn line(&self) -> Result<String, Error> {
        match self.shell {
            Shell::Posix => self.posix_line(),
            Shell::PowerShellOrCmd => self.unquoted_line(),
            Shell::Pwsh => {
                let words: Vec<_> = self
                    .words(&self.program)
                    .into_iter()
                    .map(quote_for_powershell)
                    .collect();
                Ok(format!("& {}", words.join(" ")))
            }
        }
    }

    /// A line that runs the command if its program is there, and otherwise prints `fallback` and succeeds.
    pub fn line_or_print(&self, fallback: &str) -> Result<String, Error> {
        let line = self.line()?;
        if let Shell::Pwsh = self.shell {
            let program = quote_for_powershell(&self.program);
            let fallback = quote_for_powershell(fallback);
            return Ok(format!(
                "if (Get-Command {program} -ErrorAction Ignore) {{ {line} }} else {{ {fallback} }}"
            ));
        }
        let quote = |word| shlex::try_quote(word).map_err(|_| self.cannot_quote(word));
        let program = quote(&self.program)?;
        let fallback = quote(fallback)?;
        Ok(format!(
            "command -v {program} >/dev/null && exec {line} || echo {fallback}"
        ))
    }

    fn posix_line(&self) -> Result<String, Error> {
        let words = self.words(&self.program);
        shlex::try_join(words).map_err(|_| self.cannot_quote(&self.program))
    }

    fn unquoted_line(&self) -> Result<String, Error> {
        let mut program = self.program.as_str();
        if needs_quotes(program) {
            // The shell will have to find it on PATH.
            program = file_name(program);
        }

        let words = self.words(program);
        if let Some(word) = words.iter().find(|word| needs_quotes(word)) {
            return Err(self.cannot_quote(word));
        }
        Ok(words.join(" "))
    }

    fn words<'a>(&'a self, program: &'a str) -> Vec<&'a str> {
        let mut words = vec![program];
        words.extend(self.args.iter().map(String::as_str));
        words
    }

    fn cannot_quote(&self, word: &str) -> Error {
        let host = self.host;
        Error::Manifest(format!("{word:?} cannot be quoted for the shell of {host}"))
    }

    /// Whether the shell would run the same for both lines. People who share their settings between machines write
    /// `$HOME` or `~` for the home, and that must stay.
    pub fn is_same_line(&self, written: &str, wanted: &str) -> bool {
        if written == wanted {
            return true;
        }
        let (Shell::Posix, Some(home)) = (self.shell, &self.home) else {
            return false;
        };
        let words = shlex::split(&expand_home(written, home.as_str()));
        words.is_some() && words == shlex::split(wanted)
    }

    /// The path at which `line` names this command's program.
    pub fn program_in(&self, line: &str) -> Option<Utf8PathBuf> {
        let words = match &self.home {
            Some(home) => shlex::split(&expand_home(line, home.as_str())),
            None => shlex::split(line),
        };
        let program = words?.into_iter().find(|word| self.matches_program(word))?;
        Some(program.into())
    }

    /// Whether `line` is this command, wherever the program was installed.
    pub fn matches_line(&self, line: &str) -> bool {
        let Some(words) = shlex::split(line) else {
            return false;
        };
        let Some((program, args)) = words.split_first() else {
            return false;
        };
        self.matches_program(program) && args == self.args
    }

    /// Whether `program` is this command's program, wherever it was installed.
    pub fn matches_program(&self, program: &str) -> bool {
        if self.args.is_empty() {
            // Many scripts are called `hook.sh`. With no arguments to tell them apart, only the same path counts.
            return program == self.program;
        }
        file_name(program) == file_name(&self.program)
    }
}

/// `line` with `home` in each place where a POSIX shell would put it.
fn expand_home(line: &str, home: &str) -> String {
    let mut expanded = String::new();
    let mut open_quote = None;
    let mut rest = line;
    while let Some(first) = rest.chars().next() {
        let starts_word = open_quote.is_none() && (expanded.is_empty() || expanded.ends_with(' '));
        let variable = ["$HOME", "${HOME}"]
            .into_iter()
            .find_map(|name| rest.strip_prefix(name));
        if let Some(after) = variable
            && open_quote != Some('\'')
            && after.starts_with(['/', '"'])
        {
            expanded.push_str(home);
            rest = after;
        } else if starts_word && rest.starts_with("~/") {
            // Unlike a variable's value, this is never split into words.
            expanded.push_str(&format!("'{home}'"));
            rest = &rest[1..];
        } else {
            if open_quote == Some(first) {
                open_quote = None;
            } else if open_quote.is_none() && matches!(first, '"' | '\'') {
                open_quote = Some(first);
            }
            expanded.push(first);
            rest = &rest[first.len_utf8()..];
        }
    }
    expanded
}

/// Whether PowerShell or cmd might take `word` for anything but one plain word.
fn needs_quotes(word: &str) -> bool {
    let is_plain = |c: char| c.is_alphanumeric() || "/:._-=+~".contains(c);
    word.is_empty() || !word.chars().all(is_plain)
}

/// PowerShell also takes the curly single quotes for quotes. Each is doubled to stand for itself.
fn quote_for_powershell(word: &str) -> String {
    let mut quoted = String::from('\'');
    for character in word.chars() {
        if "'‘’‚‛".contains(character) {
            quoted.push(character);
        }
        quoted.push(character);
    }
    quoted + "'"
}

fn file_name(program: &str) -> &str {
    program.rsplit(['/', '\\']).next().unwrap_or(program)
}
