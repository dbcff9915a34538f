//! The path patterns of task contracts.
//!
//! A pattern means what it means to picomatch with `dot: true`. One that picomatch would read
//! against its author's plain intent is refused, with the remedy.
//!
//! The matcher is our own because picomatch's syntax needs more than the `globset` crate offers:
//! groups such as `@(a|b)`, `+(a)` and `!(a)`, ranges such as `{1..3}`, and a class such as
//! `[slug]` that also matches a folder of that very name.

use std::{collections::BTreeSet, iter::Peekable, str::Chars};

/// The most patterns that braces may expand to.
const ALTERNATIVE_LIMIT: usize = 1024;
/// The most bytes in a pattern.
const LENGTH_LIMIT: usize = 1024;
/// How deeply groups may be nested.
const DEPTH_LIMIT: usize = 4;

#[derive(Clone, Debug)]
pub(super) struct Glob {
    /// The pattern as it was written, without a leading `./`.
    pub text: String,
    /// One list of segments for each way to expand the braces.
    alternatives: Vec<Vec<Segment>>,
}

/// What stands between two slashes of a pattern.
#[derive(Clone, Debug)]
enum Segment {
    /// `**`
    AnyFolders,
    /// The pattern for the name of one file or folder.
    Name(Vec<Part>),
}

/// One element of the pattern for a name.
#[derive(Clone, Debug)]
enum Part {
    Literal(char),
    /// `?`
    AnyChar,
    /// `*`
    AnyText,
    /// `[a-z]` or `[^a-z]`
    Class {
        is_negated: bool,
        ranges: Vec<(char, char)>,
    },
    /// An operator and its choices, as in `+(a|b)`.
    Group(Operator, Vec<Vec<Part>>),
}

/// How often the choices of a group must match.
#[derive(Clone, Copy, Debug)]
enum Operator {
    ExactlyOne,
    ZeroOrOne,
    ZeroOrMore,
    OneOrMore,
    /// Matches any text that none of the choices matches.
    Not,
}

impl Operator {
    fn from_char(symbol: char) -> Option<Self> {
        match symbol {
            '@' => Some(Self::ExactlyOne),
            '?' => Some(Self::ZeroOrOne),
            '*' => Some(Self::ZeroOrMore),
            '+' => Some(Self::OneOrMore),
            '!' => Some(Self::Not),
            _ => None,
        }
    }
}

/// The error tells the pattern's author what is wrong.
type Parsed<T> = Result<T, String>;

/// The indices, into the names of a path or the characters of a name, that a match can have
/// reached. All are followed at once, so the matcher does not backtrack.
type Positions = BTreeSet<usize>;

impl Glob {
    pub fn new(text: &str) -> Parsed<Self> {
        let pattern = text.strip_prefix("./").unwrap_or(text);
        let alternatives = parse(pattern).map_err(|fault| format!("`{text}`: {fault}"))?;
        Ok(Self {
            text: pattern.into(),
            alternatives,
        })
    }

    pub fn matches(&self, path: &str) -> bool {
        if path == self.text {
            return true;
        }
        let names: Vec<Vec<char>> = path.split('/').map(|name| name.chars().collect()).collect();
        self.alternatives
            .iter()
            .any(|segments| matches_path(segments, &names))
    }
}

fn parse(pattern: &str) -> Parsed<Vec<Vec<Segment>>> {
    if let Some(fault) = obvious_fault(pattern) {
        return Err(fault.into());
    }
    expand_braces(pattern)?
        .iter()
        .map(|alternative| parse_segments(alternative))
        .collect()
}

/// Returns what is wrong with `pattern`, if that shows without parsing it.
fn obvious_fault(pattern: &str) -> Option<&'static str> {
    if pattern.is_empty() {
        Some("it is empty")
    } else if pattern.len() > LENGTH_LIMIT {
        Some("it is longer than 1,024 bytes")
    } else if pattern.trim() != pattern {
        Some("it starts or ends with a space")
    } else if pattern.starts_with('!') && !pattern.starts_with("!(") {
        Some("a leading `!` matches every other path and takes nothing away; use `forbiddenPaths`")
    } else if pattern.starts_with('/') {
        Some("paths start at the repository's top; drop the leading `/`")
    } else if pattern.ends_with('/') {
        Some("it matches no file; add `**` for all that is in the folder")
    } else {
        None
    }
}

/// A pattern, cut at its first pair of braces.
struct Braces<'a> {
    prefix: &'a str,
    choices: Vec<String>,
    suffix: &'a str,
}

/// Returns every pattern that the `{a,b}` and `{1..3}` in `pattern` stand for.
fn expand_braces(pattern: &str) -> Parsed<Vec<String>> {
    let Some(Braces {
        prefix,
        choices,
        suffix,
    }) = first_braces(pattern)?
    else {
        return Ok(vec![pattern.to_owned()]);
    };

    let mut expanded = Vec::new();
    for choice in choices {
        expanded.extend(expand_braces(&format!("{prefix}{choice}{suffix}"))?);
        if expanded.len() > ALTERNATIVE_LIMIT {
            return Err("its braces give more than 1,024 patterns".into());
        }
    }
    Ok(expanded)
}

fn first_braces(pattern: &str) -> Parsed<Option<Braces<'_>>> {
    let mut depth = 0;
    // The offsets of the outer `{`, of its commas and of its `}`.
    let mut delimiters = Vec::new();

    let mut chars = pattern.char_indices();
    while let Some((offset, symbol)) = chars.next() {
        match symbol {
            '\\' => {
                // An escaped character is no delimiter.
                chars.next();
            }
            '{' => {
                if depth == 0 {
                    delimiters.push(offset);
                }
                depth += 1;
            }
            ',' if depth == 1 => delimiters.push(offset),
            '}' if depth == 1 => {
                delimiters.push(offset);
                return Ok(Some(Braces {
                    prefix: &pattern[..delimiters[0]],
                    choices: choices_between(pattern, &delimiters),
                    suffix: &pattern[offset + 1..],
                }));
            }
            '}' if depth > 1 => depth -= 1,
            _ => {}
        }
    }

    if depth > 0 {
        return Err("a `{` is not closed".into());
    }
    Ok(None)
}

fn choices_between(pattern: &str, delimiters: &[usize]) -> Vec<String> {
    if let &[open, close] = delimiters {
        return expand_range(&pattern[open + 1..close]);
    }
    delimiters
        .windows(2)
        .map(|pair| pattern[pair[0] + 1..pair[1]].to_owned())
        .collect()
}

/// Expands the inside of braces that have no comma, such as `1..3` or `a..z`.
fn expand_range(inner: &str) -> Vec<String> {
    if let Some((from, to)) = inner.split_once("..")
        && let Ok(from) = from.parse::<u32>()
        && let Ok(to) = to.parse::<u32>()
    {
        // One more than the limit is enough for the caller to refuse the pattern.
        return (from.min(to)..=from.max(to))
            .take(ALTERNATIVE_LIMIT + 1)
            .map(|number| number.to_string())
            .collect();
    }

    let chars: Vec<char> = inner.chars().collect();
    if let [from, '.', '.', to] = chars[..] {
        return vec![format!("[{}-{}]", from.min(to), from.max(to))];
    }

    // Braces that hold neither a list nor a range stand for themselves.
    vec![format!("\\{{{inner}\\}}")]
}

fn parse_segments(pattern: &str) -> Parsed<Vec<Segment>> {
    // As a whole pattern, `**.rs` matches in every folder.
    let pattern = match pattern.strip_prefix("**.") {
        Some(ending) if !ending.contains('/') => format!("**/*.{ending}"),
        _ => pattern.to_owned(),
    };
    pattern.split('/').map(parse_segment).collect()
}

fn parse_segment(name: &str) -> Parsed<Segment> {
    match name {
        "**" => Ok(Segment::AnyFolders),
        "" | "." | ".." => Err("no path in a repository has an empty part, `.` or `..`".to_owned()),
        _ if name.contains("**") => {
            Err("`**` crosses folders only between slashes, as in `src/**/*.ts`".into())
        }
        _ => parse_parts(&mut name.chars().peekable(), 0).map(Segment::Name),
    }
}

/// Reads up to the end of the name or, inside a group, to the end of one choice.
fn parse_parts(chars: &mut Peekable<Chars<'_>>, depth: usize) -> Parsed<Vec<Part>> {
    let ends_choice = |symbol: char| depth > 0 && matches!(symbol, '|' | ')');

    let mut parts = Vec::new();
    while let Some(first) = chars.next_if(|&symbol| !ends_choice(symbol)) {
        parts.push(parse_part(first, chars, depth)?);
    }
    Ok(parts)
}

/// Reads the rest of the part that starts with `first`.
fn parse_part(first: char, chars: &mut Peekable<Chars<'_>>, depth: usize) -> Parsed<Part> {
    if let Some(operator) = Operator::from_char(first)
        && chars.next_if_eq(&'(').is_some()
    {
        return Ok(Part::Group(operator, parse_choices(chars, depth + 1)?));
    }

    match first {
        '\\' => parse_escape(chars),
        '(' => {
            let choices = parse_choices(chars, depth + 1)?;
            if choices.len() == 1 {
                return Err("bare parentheses are dropped; write `\\(` and `\\)`".into());
            }
            Ok(Part::Group(Operator::ExactlyOne, choices))
        }
        '[' => parse_class(chars),
        '*' => Ok(Part::AnyText),
        '?' => Ok(Part::AnyChar),
        _ => Ok(Part::Literal(first)),
    }
}

/// Reads the character after a backslash.
fn parse_escape(chars: &mut Peekable<Chars<'_>>) -> Parsed<Part> {
    match chars.next_if(|next| !next.is_alphanumeric() && *next != '*') {
        Some(escaped) => Ok(Part::Literal(escaped)),
        None => Err(
            "a backslash escapes punctuation other than `*`; folders are separated by `/`".into(),
        ),
    }
}

/// Reads the choices of a group, from after its `(` through its `)`.
fn parse_choices(chars: &mut Peekable<Chars<'_>>, depth: usize) -> Parsed<Vec<Vec<Part>>> {
    if depth > DEPTH_LIMIT {
        return Err("its groups are more than 4 deep".into());
    }

    let mut choices = Vec::new();
    loop {
        choices.push(parse_parts(chars, depth)?);
        match chars.next() {
            Some('|') => {}
            Some(_) => return Ok(choices),
            None => return Err("a `(` is not closed before the next `/`".into()),
        }
    }
}

/// Reads a class, from after its `[` through its `]`.
fn parse_class(chars: &mut Peekable<Chars<'_>>) -> Parsed<Part> {
    let mut inner = Vec::new();
    loop {
        match chars.next() {
            // A `]` that comes first is a member of the class.
            Some(']') if !inner.is_empty() => break,
            Some(member) => inner.push(member),
            None => return Err("a `[` is not closed".into()),
        }
    }

    match &inner[..] {
        ['!', ..] => Err("`[!…]` does not negate; write `[^…]`".into()),
        ['[', ':', ..] => {
            Err("named classes are not supported; write a range such as `[0-9]`".into())
        }
        ['^', members @ ..] => Ok(Part::Class {
            is_negated: true,
            ranges: class_ranges(members),
        }),
        members => Ok(class_or_literal(members)),
    }
}

/// `[id]` matches `i` or `d`, and also the text `[id]`, since folders can have such names.
fn class_or_literal(members: &[char]) -> Part {
    let class = Part::Class {
        is_negated: false,
        ranges: class_ranges(members),
    };

    let mut literal = vec![Part::Literal('[')];
    literal.extend(members.iter().copied().map(Part::Literal));
    literal.push(Part::Literal(']'));

    Part::Group(Operator::ExactlyOne, vec![vec![class], literal])
}

fn class_ranges(mut members: &[char]) -> Vec<(char, char)> {
    let mut ranges = Vec::new();
    loop {
        match members {
            [from, '-', to, rest @ ..] => {
                ranges.push((*from, *to));
                members = rest;
            }
            [single, rest @ ..] => {
                ranges.push((*single, *single));
                members = rest;
            }
            [] => return ranges,
        }
    }
}

fn matches_path(segments: &[Segment], names: &[Vec<char>]) -> bool {
    let mut positions = Positions::from([0]);
    for segment in segments {
        positions = match segment {
            Segment::AnyFolders => advance_any(&positions, names.len()),
            Segment::Name(parts) => {
                advance_one(&positions, names, |name| matches_name(parts, name))
            }
        };
    }
    positions.contains(&names.len())
}

fn matches_name(parts: &[Part], name: &[char]) -> bool {
    match_ends(parts, name, Positions::from([0])).contains(&name.len())
}

/// Returns where in `name` a match of `parts` can end, if it starts at one of `starts`.
fn match_ends(parts: &[Part], name: &[char], starts: Positions) -> Positions {
    let mut positions = starts;
    for part in parts {
        positions = match part {
            Part::Literal(wanted) => advance_one(&positions, name, |found| found == wanted),
            Part::AnyChar => advance_one(&positions, name, |_| true),
            Part::AnyText => advance_any(&positions, name.len()),
            Part::Class { is_negated, ranges } => advance_one(&positions, name, |found| {
                let is_member = ranges.iter().any(|&(from, to)| (from..=to).contains(found));
                is_member != *is_negated
            }),
            Part::Group(operator, choices) => group_ends(*operator, choices, name, &positions),
        };
    }
    positions
}

/// Moves each position past its item if `accepts` that item, and drops the other positions.
fn advance_one<T>(positions: &Positions, items: &[T], accepts: impl Fn(&T) -> bool) -> Positions {
    positions
        .iter()
        .filter(|&&position| items.get(position).is_some_and(&accepts))
        .map(|position| position + 1)
        .collect()
}

/// Returns the positions up to `end` that skipping any number of items can reach.
fn advance_any(positions: &Positions, end: usize) -> Positions {
    match positions.first() {
        Some(&first) => (first..=end).collect(),
        None => Positions::new(),
    }
}

fn group_ends(
    operator: Operator,
    choices: &[Vec<Part>],
    name: &[char],
    starts: &Positions,
) -> Positions {
    match operator {
        Operator::ExactlyOne => choice_ends(choices, name, starts),
        Operator::ZeroOrOne => &choice_ends(choices, name, starts) | starts,
        Operator::OneOrMore => repeated_ends(choices, name, starts),
        Operator::ZeroOrMore => &repeated_ends(choices, name, starts) | starts,
        Operator::Not => negated_ends(choices, name, starts),
    }
}

/// Returns where a single match of any of `choices` can end.
fn choice_ends(choices: &[Vec<Part>], name: &[char], starts: &Positions) -> Positions {
    choices
        .iter()
        .flat_map(|choice| match_ends(choice, name, starts.clone()))
        .collect()
}

/// Returns where one or more matches of `choices` in a row can end.
fn repeated_ends(choices: &[Vec<Part>], name: &[char], starts: &Positions) -> Positions {
    let mut reached = choice_ends(choices, name, starts);
    let mut newly_reached = reached.clone();
    while !newly_reached.is_empty() {
        newly_reached = &choice_ends(choices, name, &newly_reached) - &reached;
        reached.extend(&newly_reached);
    }
    reached
}

/// Returns where a text that matches none of `choices` can end.
fn negated_ends(choices: &[Vec<Part>], name: &[char], starts: &Positions) -> Positions {
    let mut ends = Positions::new();
    for &start in starts {
        let matched = choice_ends(choices, name, &Positions::from([start]));
        ends.extend((start..=name.len()).filter(|end| !matched.contains(end)));
    }
    ends
}

#[cfg(test)]
mod tests {
    use super::Glob;

    #[test]
    fn patterns_match_whole_paths_from_the_top() {
        for (pattern, matching, other) in [
            (
                "lib/**",
                "lib lib/x.rs lib/.y lib/a/b/x.rs",
                "Lib/x.rs library/x.rs a/lib/x.rs",
            ),
            ("./lib/*", "lib/x.rs lib/.y", "lib lib/a/x.rs"),
            ("*.rs", "x.rs .rs", "lib/x.rs x.rst"),
            ("**.rs", "x.rs lib/a/x.rs", "x.py"),
            ("a/**/z", "a/z a/b/c/z", "a/bz z"),
            (
                "{lib,bin/{a,b}}/*.{rs,py}",
                "lib/x.rs bin/b/x.py",
                "bin/x.rs",
            ),
            ("v{9..11}", "v9 v10", "v1 v12"),
            ("v?[^1-3]", "v14 v한x", "v12 v1"),
            ("@(x|y).+(ab|c)", "x.abcab y.c", "xy.c x."),
            ("lib/!(x|y).rs", "lib/z.rs lib/xy.rs", "lib/x.rs lib/z.py"),
            (
                "pages/[slug]/**",
                "pages/[slug]/p pages/s/p",
                "pages/slug/p",
            ),
            (r"pages/\(shop\)/**", "pages/(shop)/p", "pages/shop/p"),
            ("{name}.txt", "{name}.txt", "name.txt"),
        ] {
            let glob = Glob::new(pattern).unwrap();
            for path in matching.split(' ') {
                assert!(glob.matches(path), "{pattern} must match {path}");
            }
            for path in other.split(' ') {
                assert!(!glob.matches(path), "{pattern} must not match {path}");
            }
        }
    }

    #[test]
    fn a_pattern_that_would_mislead_is_refused_with_its_remedy() {
        for (pattern, remedy) in [
            ("!lib/secret/**", "forbiddenPaths"),
            ("/lib/**", "leading `/`"),
            ("lib/", "add `**`"),
            ("lib/**.rs", "src/**/*.ts"),
            ("v[!1]", "[^"),
            ("pages/(shop)/**", r"\("),
            (r"lib\x.rs", "separated by `/`"),
            (r"lib\*", "separated by `/`"),
            ("../x", "`..`"),
            ("{a,b", "not closed"),
            ("{1..9}{1..9}{1..9}{1..9}", "1,024"),
        ] {
            assert!(
                Glob::new(pattern).unwrap_err().contains(remedy),
                "{pattern}"
            );
        }
    }

    #[test]
    fn a_range_may_count_down() {
        assert_eq!(super::expand_range("3..1"), ["1", "2", "3"]);
        assert_eq!(super::expand_range("c..a"), ["[a-c]"]);
    }
}
