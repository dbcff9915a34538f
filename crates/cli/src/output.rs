//! What a command gives back, and how that reaches the terminal.

use std::{
    fmt::Display,
    io::{self, Write},
    path::Path,
    process::ExitCode,
};

use codex_peek_bridge_core::Error;
use codex_peek_contract::text::printable;
use console::{Alignment, Term, measure_text_width, pad_str, style, truncate_str};
use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Value, json};

pub type Result<T = Report> = std::result::Result<T, Error>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Yes = 0,
    No = 1,
    Usage = 2,
    Refused = 3,
    CouldNotTell = 4,
}

impl From<&Error> for Exit {
    fn from(error: &Error) -> Self {
        match error {
            Error::Invalid(_) => Self::Usage,
            Error::Refused(_) | Error::TooLarge { .. } => Self::Refused,
            _ => Self::CouldNotTell,
        }
    }
}

/// A command's result in both of its forms. Text from anyone else must have been through [`safe`].
pub struct Report {
    pub text: String,
    /// Null prints the text in either case.
    pub json: Value,
    pub exit: Exit,
}

impl Report {
    pub fn new(text: impl Into<String>, json: impl Serialize) -> Self {
        Self {
            text: text.into(),
            json: serde_json::to_value(json)
                .unwrap_or_else(|error| json!({ "error": error.to_string() })),
            exit: Exit::Yes,
        }
    }

    pub fn raw(text: impl Into<String>) -> Self {
        Self::new(text, ())
    }

    /// For the commands that print JSON whether or not it is asked for.
    pub fn only_json(json: impl Serialize) -> Self {
        let report = Self::new("", json);
        Self {
            text: format!("{:#}", report.json),
            ..report
        }
    }

    pub fn exit(self, exit: Exit) -> Self {
        Self { exit, ..self }
    }

    /// Writes a file too, if one is asked for. A result that took model calls is printed even when that fails.
    pub fn and_write(self, path: Option<&Path>, text: impl FnOnce() -> String) -> Self {
        match path.map(|path| fs_err::write(path, text())) {
            Some(Err(error)) => {
                complain(&error);
                self.exit(Exit::CouldNotTell)
            }
            _ => self,
        }
    }

    pub fn yes_if(self, condition: bool) -> Self {
        self.exit(if condition { Exit::Yes } else { Exit::No })
    }
}

fn complain(error: &impl Display) {
    let _ = writeln!(
        io::stderr(),
        "{} {}",
        style("error:").for_stderr().red().bold(),
        safe(error)
    );
}

/// Tells the user something beside a command's result.
pub fn note(text: &str) {
    let _ = writeln!(
        io::stderr(),
        "{} {}",
        style("note:").for_stderr().yellow().bold(),
        safe(text)
    );
}

pub fn finish(result: Result, as_json: bool) -> ExitCode {
    let report = result.unwrap_or_else(|error| {
        if matches!(&error, Error::Io(error) if error.kind() == io::ErrorKind::BrokenPipe) {
            return Report::raw("");
        }
        complain(&error);
        Report::new("", json!({ "error": error.to_string() })).exit(Exit::from(&error))
    });
    match print(&if as_json && !report.json.is_null() {
        format!("{:#}", report.json)
    } else {
        report.text
    }) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            let _ = writeln!(io::stderr(), "error: cannot write the output: {error}");
            ExitCode::from(Exit::CouldNotTell as u8)
        }
        _ => ExitCode::from(report.exit as u8),
    }
}

/// Prints `text` as whole lines.
pub fn print(text: &str) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    stdout.write_all(text.as_bytes())?;
    if text.is_empty() || text.ends_with('\n') {
        stdout.flush()
    } else {
        writeln!(stdout)
    }
}

/// Text that cannot steer the terminal.
pub fn safe(text: impl Display) -> String {
    printable(&text.to_string()).into_owned()
}

pub fn capitalized(text: &str) -> String {
    let mut letters = text.chars();
    letters
        .next()
        .into_iter()
        .flat_map(char::to_uppercase)
        .chain(letters)
        .collect()
}

pub fn lines(each: impl IntoIterator<Item = impl Display>) -> String {
    each.into_iter().map(|line| format!("{line}\n")).collect()
}

pub fn indented(text: &str, indent: &str) -> String {
    lines(
        text.lines()
            .map(|line| format!("{indent}{line}").trim_end().to_owned()),
    )
}

pub fn age(time: Timestamp) -> String {
    let seconds = Timestamp::now().duration_since(time).as_secs().max(0);
    let (size, unit) = [(86_400, "d"), (3600, "h"), (60, "m")]
        .into_iter()
        .find(|(size, _)| seconds >= *size)
        .unwrap_or((1, "s"));
    format!("{}{unit}", seconds / size)
}

pub fn number(number: u64) -> String {
    indicatif::HumanCount(number).to_string()
}

/// A bar of up to 12 cells, in eighths.
pub fn bar(value: u64, most: u64) -> String {
    let eighths = (u128::from(value) * 96).div_ceil(u128::from(most.max(1))) as usize;
    style("█".repeat(eighths / 8) + ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"][eighths % 8])
        .cyan()
        .to_string()
}

/// Aligned columns. A title that starts with `>` is aligned right, and on a terminal long rows are cut.
pub fn table(titles: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let heading = titles
        .iter()
        .map(|title| style(title.trim_start_matches('>')).bold().to_string())
        .collect();
    let has_heading = titles
        .iter()
        .any(|title| !title.trim_start_matches('>').is_empty());
    let rows: Vec<Vec<String>> = has_heading
        .then_some(heading)
        .into_iter()
        .chain(rows)
        .collect();
    let width = |column: usize| {
        rows.iter()
            .filter_map(|row| row.get(column))
            .map(|cell| measure_text_width(cell))
            .max()
            .unwrap_or(0)
    };
    let widths: Vec<_> = (0..titles.len()).map(width).collect();
    let limit = Term::stdout()
        .size_checked()
        .map_or(usize::MAX, |(_, columns)| columns.into());
    lines(rows.iter().map(|row| {
        let cells = row
            .iter()
            .zip(titles)
            .zip(&widths)
            .map(|((cell, title), &width)| {
                pad_str(
                    cell,
                    width,
                    if title.starts_with('>') {
                        Alignment::Right
                    } else {
                        Alignment::Left
                    },
                    None,
                )
            });
        truncate_str(cells.collect::<Vec<_>>().join("  ").trim_end(), limit, "…").into_owned()
    }))
}
