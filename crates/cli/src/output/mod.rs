//! What a command returns, and how that reaches the terminal.

mod text;

use std::{
    fmt::Display,
    io::{self, Write},
    path::Path,
    process::ExitCode,
};

use codex_peek_bridge_core::{Error, ErrorKind};
use console::style;
use serde::Serialize;
use serde_json::{Value, json};

pub use self::text::{
    age, bar, capitalized, indented, lines, number, percent, safe, seconds, table,
};
use crate::hints::HINTS;

pub type Result<T = Report> = std::result::Result<T, Error>;

/// The program's exit codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    /// The command succeeded, or what it checks holds.
    Yes = 0,
    /// The command ran and its answer is negative, such as a review that fails.
    No = 1,
    /// An argument or an input is invalid.
    Usage = 2,
    /// The request is valid, but cannot be carried out as things stand.
    Refused = 3,
    /// A fault kept the command from reaching an answer.
    CouldNotTell = 4,
}

impl From<&Error> for Exit {
    fn from(error: &Error) -> Self {
        match error {
            // A contract with a mistake is no mistake in the command line.
            Error::Contract { .. } => Self::CouldNotTell,
            _ if error.kind() == ErrorKind::Invalid => Self::Usage,
            Error::TooLarge { .. } => Self::Refused,
            _ if error.kind().is_refusal() => Self::Refused,
            _ => Self::CouldNotTell,
        }
    }
}

/// A command's result, both as text and as JSON.
pub struct Report {
    /// Printed as it is, so anything that we did not write must have been through [`safe`].
    pub text: String,
    /// Printed with `--json`. If it is null, the text is printed instead.
    pub json: Value,
    pub exit: Exit,
}

impl Report {
    pub fn new(text: impl Into<String>, json: impl Serialize) -> Self {
        let json = serde_json::to_value(json).unwrap_or_else(|error| error_json(&error));
        Self {
            text: text.into(),
            json,
            exit: Exit::Yes,
        }
    }

    /// For the commands that print the same text with or without `--json`.
    pub fn only_text(text: impl Into<String>) -> Self {
        Self::new(text, ())
    }

    /// For the commands that print JSON with or without `--json`.
    pub fn only_json(json: impl Serialize) -> Self {
        let mut report = Self::new("", json);
        report.text = format!("{:#}", report.json);
        report
    }

    /// For the commands that have nothing left to print.
    pub fn empty() -> Self {
        Self::only_text("")
    }

    pub fn with_exit(self, exit: Exit) -> Self {
        Self { exit, ..self }
    }

    /// Exits with [`Exit::Yes`] if `condition` holds, and with [`Exit::No`] otherwise.
    pub fn yes_if(self, condition: bool) -> Self {
        self.with_exit(if condition { Exit::Yes } else { Exit::No })
    }

    /// Writes another form of the result to a file.
    ///
    /// A failure changes the exit code but keeps the report, which took model calls to make.
    pub fn also_write(&mut self, path: &Path, text: &str) {
        if let Err(error) = fs_err::write(path, text) {
            print_error(&error);
            self.exit = Exit::CouldNotTell;
        }
    }
}

/// The JSON that stands in for a result when there is an error.
pub fn error_json(error: &impl Display) -> Value {
    json!({ "error": error.to_string() })
}

/// Prints a command's result or error, and returns the code to exit with.
pub fn finish(result: Result, as_json: bool) -> ExitCode {
    let report = match result {
        Ok(report) => report,
        // A reader such as `head` closes the pipe once it has enough, which is not a failure.
        Err(Error::Io(error)) if error.kind() == io::ErrorKind::BrokenPipe => Report::empty(),
        Err(error) => {
            let message = error.describe(HINTS);
            print_error(&message);
            Report::new("", error_json(&message)).with_exit(Exit::from(&error))
        }
    };

    let text = if as_json && !report.json.is_null() {
        format!("{:#}", report.json)
    } else {
        report.text
    };
    if let Err(error) = print(&text)
        && error.kind() != io::ErrorKind::BrokenPipe
    {
        print_to_stderr(&format!("error: cannot write the output: {error}"));
        return ExitCode::from(Exit::CouldNotTell as u8);
    }
    ExitCode::from(report.exit as u8)
}

/// Prints `text` to stdout, and ends its last line if needed.
pub fn print(text: &str) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    stdout.write_all(text.as_bytes())?;
    if text.is_empty() || text.ends_with('\n') {
        stdout.flush()
    } else {
        writeln!(stdout)
    }
}

/// Tells the user something on stderr, apart from the command's result.
pub fn print_note(text: &str) {
    let label = style("note:").for_stderr().yellow().bold();
    print_to_stderr(&format!("{label} {}", safe(text)));
}

fn print_error(error: &impl Display) {
    let label = style("error:").for_stderr().red().bold();
    print_to_stderr(&format!("{label} {}", safe(error)));
}

/// Like `eprintln!`, but does not panic if stderr is closed.
pub fn print_to_stderr(line: &str) {
    // If stderr cannot be written, there is nowhere left to report that.
    let _ = writeln!(io::stderr(), "{line}");
}
