//! Formatting for people: lines, numbers, ages and tables.

use std::fmt::Display;

use codex_peek_contract::text::printable;
use console::{Alignment, Term, measure_text_width, pad_str, style, truncate_str};
use jiff::Timestamp;

/// Returns `text` without the control characters that could steer a terminal.
pub fn safe(text: impl Display) -> String {
    printable(&text.to_string()).into_owned()
}

pub fn capitalized(text: &str) -> String {
    let mut letters = text.chars();
    match letters.next() {
        Some(first) => first.to_uppercase().chain(letters).collect(),
        None => String::new(),
    }
}

/// Puts each item on a line of its own. The last line ends with a newline too.
pub fn lines(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| format!("{item}\n")).collect()
}

/// Puts `indent` before each line, and leaves no space at a line's end.
pub fn indented(text: &str, indent: &str) -> String {
    let mut result = String::new();
    for line in text.lines() {
        result += format!("{indent}{line}").trim_end();
        result.push('\n');
    }
    result
}

/// The time since `time` in its largest whole unit, such as `3h`.
pub fn age(time: Timestamp) -> String {
    let seconds = Timestamp::now().duration_since(time).as_secs().max(0);
    match seconds {
        86_400.. => format!("{}d", seconds / 86_400),
        3600.. => format!("{}h", seconds / 3600),
        60.. => format!("{}m", seconds / 60),
        _ => format!("{seconds}s"),
    }
}

/// A duration such as `1.5s`.
pub fn seconds(milliseconds: u64) -> String {
    format!("{:.1}s", milliseconds as f64 / 1000.0)
}

/// A number with commas between its thousands.
pub fn number(number: u64) -> String {
    indicatif::HumanCount(number).to_string()
}

/// The share that `part` has of `whole`, to the nearest percent.
pub fn percent(part: u64, whole: u64) -> String {
    format!("{}%", (part * 100 + whole / 2) / whole.max(1))
}

/// A bar for a chart, which has its full length when `value` equals `most`.
pub fn bar(value: u64, most: u64) -> String {
    const CELLS: u128 = 12;
    const PARTIAL_CELLS: [&str; 8] = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"];

    let eighths = (u128::from(value) * CELLS * 8).div_ceil(u128::from(most.max(1))) as usize;
    let bar = "█".repeat(eighths / 8) + PARTIAL_CELLS[eighths % 8];
    style(bar).cyan().to_string()
}

/// Lays out rows in aligned columns.
///
/// A column whose title starts with `>` is aligned right. If all titles are blank, there is no
/// heading. On a terminal, rows are cut to its width.
pub fn table(titles: &[&str], body: impl IntoIterator<Item = Vec<String>>) -> String {
    let names: Vec<_> = titles
        .iter()
        .map(|title| title.trim_start_matches('>'))
        .collect();
    let mut rows: Vec<Vec<String>> = Vec::new();
    if names.iter().any(|name| !name.is_empty()) {
        let heading = names.iter().map(|name| style(name).bold().to_string());
        rows.push(heading.collect());
    }
    rows.extend(body);

    let mut widths = vec![0; titles.len()];
    for row in &rows {
        for (width, cell) in widths.iter_mut().zip(row) {
            *width = measure_text_width(cell).max(*width);
        }
    }
    let terminal_width = match Term::stdout().size_checked() {
        Some((_, columns)) => columns.into(),
        None => usize::MAX,
    };

    let mut text = String::new();
    for row in &rows {
        let line = aligned_row(row, titles, &widths);
        text += &truncate_str(line.trim_end(), terminal_width, "…");
        text.push('\n');
    }
    text
}

fn aligned_row(row: &[String], titles: &[&str], widths: &[usize]) -> String {
    let mut cells = Vec::new();
    for ((cell, title), &width) in row.iter().zip(titles).zip(widths) {
        let alignment = if title.starts_with('>') {
            Alignment::Right
        } else {
            Alignment::Left
        };
        cells.push(pad_str(cell, width, alignment, None));
    }
    cells.join("  ")
}
