//! Tells from a capture of a tmux pane whether its host is ready for a prompt.

/// What starts the input line of Claude Code, and of Codex.
const PROMPTS: [&str; 2] = ["❯\u{a0}", "› "];
/// How many columns each of `PROMPTS` takes.
const PROMPT_WIDTH: usize = 2;
/// How many rows above the cursor the host may say that it is working.
const STATUS_ROWS: usize = 5;

/// What a host shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Screen {
    /// The prompt, with nothing typed into it.
    Empty,
    /// The prompt, with text that has not been submitted.
    Draft,
    /// A running turn.
    Working,
    /// Anything that we do not know to be the prompt.
    Other,
}

/// Classifies a capture that includes tmux's colour codes, given the cursor's column and row.
///
/// A dialog moves or hides the prompt, so a prompt counts only if the cursor is in it.
pub(super) fn read_screen(rows: &str, (x, y): (usize, usize)) -> Screen {
    // Dim text is the host's suggestion, not input.
    let mut decoder = RowDecoder::default();
    let typed: Vec<_> = rows
        .lines()
        .take(y + 1)
        .map(|row| decoder.text(row, Dim::Skip))
        .collect();
    if typed.len() <= y || x < PROMPT_WIDTH {
        return Screen::Other;
    }

    // The rows of a draft after its first are indented.
    let is_unindented = |row: &String| !row.is_empty() && !row.starts_with("  ");
    let Some(prompt_row) = typed.iter().rposition(is_unindented) else {
        return Screen::Other;
    };
    let Some(input) = text_after_prompt(&typed[prompt_row]) else {
        return Screen::Other;
    };
    if is_menu_choice(&input) {
        return Screen::Other;
    }

    for row in rows.lines().skip(y.saturating_sub(STATUS_ROWS)) {
        if decoder.text(row, Dim::Keep).contains("esc to interrupt") {
            return Screen::Working;
        }
    }

    let is_cursor_at_start = x == PROMPT_WIDTH && y == prompt_row;
    if is_cursor_at_start && input.trim().is_empty() {
        Screen::Empty
    } else {
        Screen::Draft
    }
}

fn text_after_prompt(row: &str) -> Option<String> {
    // tmux trims each row, which takes the space off an empty prompt.
    let padded = format!("{row} ");
    let input = PROMPTS
        .iter()
        .find_map(|prompt| padded.strip_prefix(prompt))?;
    Some(input.to_owned())
}

/// A menu marks its selected line, such as `1. Yes`, with the same sign as the prompt.
fn is_menu_choice(input: &str) -> bool {
    input
        .trim_start_matches(|c: char| c.is_ascii_digit())
        .starts_with(". ")
}

/// What to do with dim text.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Dim {
    Keep,
    Skip,
}

/// Strips the colour codes from rows. It has state because a style carries over from one row to the next.
#[derive(Default)]
struct RowDecoder {
    is_dim: bool,
}

impl RowDecoder {
    fn text(&mut self, row: &str, dim: Dim) -> String {
        let mut pieces = row.split("\x1b[");
        let mut text = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let (codes, rest) = piece.split_once('m').unwrap_or_default();
            // Code 2 starts dim text, 22 ends it, and 0 resets every style.
            if codes == "2" || codes == "0;2" {
                self.is_dim = true;
            } else if codes == "22" || codes.starts_with('0') {
                self.is_dim = false;
            }

            if dim == Dim::Keep || !self.is_dim {
                text += rest;
            }
        }
        text
    }
}

#[test]
fn only_an_empty_prompt_under_the_cursor_is_ready() {
    for (rows, cursor, expected) in [
        (
            "❯ earlier\n───\n\x1b[39m❯\u{a0}\n───",
            (2, 2),
            Screen::Empty,
        ),
        (
            "\x1b[1m›\x1b[0m \x1b[2mExplain this codebase\x1b[0m",
            (2, 0),
            Screen::Empty,
        ),
        ("❯\u{a0}half a thought", (2, 0), Screen::Draft),
        ("› one\n  two", (5, 1), Screen::Draft),
        (
            "❯\u{a0}\n───\n  \x1b[2mesc to interrupt",
            (2, 0),
            Screen::Working,
        ),
        (
            " Do you want to proceed?\n ❯ 1. Yes\n   2. No",
            (1, 1),
            Screen::Other,
        ),
        (
            "Do you trust this folder?\n› 1. Yes, continue\n  2. No\n\n  Press enter",
            (13, 4),
            Screen::Other,
        ),
        ("❯\u{a0}\n$ ", (2, 1), Screen::Other),
        ("", (2, 0), Screen::Other),
    ] {
        assert_eq!(read_screen(rows, cursor), expected, "{rows:?}");
    }
}
