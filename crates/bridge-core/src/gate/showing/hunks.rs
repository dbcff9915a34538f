//! A unified diff in which each hunk names the function that it is in.

use std::time::Instant;

use codex_peek_contract::{secrets::mask, text::head};
use similar::{DiffTag, TextDiff};

const CONTEXT_LINES: usize = 5;
/// The most bytes of a function's first line in a hunk's header.
const NAME_LIMIT: usize = 120;

/// Words that begin a definition in the common languages.
const DEFINING_WORDS: &[&str] = &[
    "class",
    "def",
    "defmodule",
    "defp",
    "enum",
    "fn",
    "fun",
    "func",
    "function",
    "impl",
    "interface",
    "macro_rules",
    "module",
    "object",
    "struct",
    "sub",
    "trait",
];
/// Words that begin a block which is no definition.
const CONTROL_WORDS: &[&str] = &[
    "case", "catch", "defer", "do", "elif", "else", "except", "finally", "for", "foreach", "go",
    "if", "lock", "loop", "match", "return", "select", "switch", "try", "unless", "using", "when",
    "while", "with",
];

pub(super) fn unified(before: &str, after: &str, deadline: Instant) -> String {
    let diff = TextDiff::configure()
        .deadline(deadline)
        .diff_lines(before, after);
    let mut blocks = OpenBlocks::default();
    let mut lines = diff.iter_new_slices().enumerate().peekable();
    let mut text = String::new();

    for hunk in diff
        .unified_diff()
        .context_radius(CONTEXT_LINES)
        .iter_hunks()
    {
        let first_change = hunk.ops().iter().find(|step| step.tag() != DiffTag::Equal);
        let Some(first_change) = first_change else {
            continue;
        };
        let start = first_change.new_range().start;
        while let Some((_, line)) = lines.next_if(|(number, _)| *number < start) {
            blocks.pass(line);
        }

        let changed = hunk
            .iter_changes()
            .filter(|change| change.tag() != similar::ChangeTag::Equal);
        let depth = changed
            .map(|change| change.value())
            .find(|line| !line.trim().is_empty())
            .map(indentation);
        let whole = hunk.to_string();
        let (numbers, body) = whole.split_once('\n').unwrap_or((&whole, ""));
        match blocks.definition_around(depth.unwrap_or(usize::MAX)) {
            // It is masked first, since a cut token would no longer be recognised.
            Some(line) => {
                text += &format!("{numbers} {}\n{body}", head(&mask(line.trim()), NAME_LIMIT))
            }
            None => text += &whole,
        }
    }
    text
}

/// The lines that enclose a place in a file, outermost first, going by their indentation alone.
#[derive(Default)]
struct OpenBlocks<'a> {
    lines: Vec<&'a str>,
}

impl<'a> OpenBlocks<'a> {
    fn pass(&mut self, line: &'a str) {
        let code = line.trim();
        // These go on with the line that opened the block, or are no code.
        let opens_nothing = code.is_empty()
            || code == "where"
            || code.starts_with([')', '{', '#', '*'])
            || code.starts_with("//")
            || code.starts_with("/*");
        if opens_nothing {
            return;
        }
        while self
            .lines
            .pop_if(|open| indentation(open) >= indentation(line))
            .is_some()
        {}
        self.lines.push(line);
    }

    /// The innermost definition around a line that is indented by `depth`, or else the outermost block.
    fn definition_around(&self, depth: usize) -> Option<&'a str> {
        let mut around = self
            .lines
            .iter()
            .copied()
            .filter(|line| indentation(line) < depth);
        around
            .clone()
            .rfind(|line| is_definition(line))
            .or(around.next())
    }
}

fn indentation(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

fn is_definition(line: &str) -> bool {
    let (start, parameters) = line.split_once('(').unzip();
    let start = start.unwrap_or(line);
    let words: Vec<_> = start
        .split(|c: char| !c.is_alphanumeric() && c != '_')
        .filter(|word| !word.is_empty())
        .collect();
    if words
        .first()
        .is_none_or(|first| CONTROL_WORDS.contains(first))
    {
        return false;
    }
    if words.iter().any(|word| DEFINING_WORDS.contains(word)) {
        return true;
    }

    // A method in Java, C or TypeScript has no such word: only its type, its name and its parameters.
    let opens_body = |rest: &str| {
        let rest = rest.trim_end();
        (rest.ends_with('{') && rest.contains(')')) || (rest.ends_with(')') && words.len() > 1)
    };
    parameters.is_some_and(opens_body) && !start.contains(['=', '.'])
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    /// The name in the header of a hunk that changes the line with `HERE`.
    fn name_in(source: &str) -> String {
        let deadline = Instant::now() + Duration::from_secs(60);
        let hunks = unified(source, &source.replace("HERE", "THERE"), deadline);
        let header = hunks.lines().next().unwrap();
        header.rsplit("@@").next().unwrap().trim().to_owned()
    }

    #[test]
    fn a_hunk_names_the_innermost_definition() {
        let cases = [
            (
                "class A:\n    def one(self):\n        pass\n\n    def two(self):\n        if x:\n            HERE\n",
                "def two(self):",
            ),
            (
                "impl A {\n    pub fn one(\n        a: u8,\n    ) -> u8 {\n        for x in y {\n            HERE\n",
                "pub fn one(",
            ),
            (
                "func (s *S) Run() {\r\n\tif err != nil {\r\n\t\tHERE\r\n",
                "func (s *S) Run() {",
            ),
            (
                "class A {\n  public int size(int a) {\n    while (a) {\n      HERE\n",
                "public int size(int a) {",
            ),
            (
                "static int main(void)\n{\n#ifdef A\n  HERE\n",
                "static int main(void)",
            ),
            (
                "export const run = async () => {\n  list.map((x) => {\n    HERE\n",
                "export const run = async () => {",
            ),
            ("def done():\n    pass\n\nHERE = 1\n", ""),
        ];
        for (source, name) in cases {
            assert_eq!(name_in(source), name, "{source}");
        }
    }
}
