//! The path patterns of task contracts. They mean what picomatch makes of them with `dot: true`, and one that it
//! would read against its author's plain intent is refused.

use std::{collections::BTreeSet, iter::Peekable, str::Chars};

const ALTERNATIVE_LIMIT: usize = 1024;
const LENGTH_LIMIT: usize = 1024;
const DEPTH_LIMIT: usize = 4;

#[derive(Clone, Debug)]
pub(super) struct Glob {
    pub text: String,
    /// One list of segments for each way to expand the braces.
    alternatives: Vec<Vec<Segment>>,
}

#[derive(Clone, Debug)]
enum Segment {
    AnyFolders,
    Name(Vec<Part>),
}

#[derive(Clone, Debug)]
enum Part {
    Letter(char),
    AnyLetter,
    AnyText,
    Class {
        is_negated: bool,
        ranges: Vec<(char, char)>,
    },
    /// The operator is one of `@?*+!`.
    Group(char, Vec<Vec<Part>>),
}

type Parsed<T> = Result<T, String>;
type Places = BTreeSet<usize>;

impl Glob {
    pub fn new(text: &str) -> Parsed<Self> {
        let pattern = text.strip_prefix("./").unwrap_or(text);
        let fault = match pattern {
            "" => Some("it is empty"),
            _ if pattern.len() > LENGTH_LIMIT => Some("it is longer than 1,024 bytes"),
            _ if pattern.trim() != pattern => Some("it starts or ends with a space"),
            _ if pattern.starts_with('!') && !pattern.starts_with("!(") => Some(
                "a leading `!` matches every other path and takes nothing away; use `forbiddenPaths`",
            ),
            _ if pattern.starts_with('/') => {
                Some("paths start at the repository's top; drop the leading `/`")
            }
            _ if pattern.ends_with('/') => {
                Some("it matches no file; add `**` for all that is in the folder")
            }
            _ => None,
        };
        let alternatives = fault.map_or_else(|| expand(pattern), |fault| Err(fault.into()));
        let alternatives =
            alternatives.and_then(|all| all.iter().map(|pattern| segments(pattern)).collect());
        Ok(Self {
            text: pattern.into(),
            alternatives: alternatives.map_err(|fault| format!("`{text}`: {fault}"))?,
        })
    }

    pub fn matches(&self, path: &str) -> bool {
        let names: Vec<Vec<char>> = path.split('/').map(|name| name.chars().collect()).collect();
        let step = |places: Places, segment: &Segment| match segment {
            Segment::AnyFolders => places
                .first()
                .into_iter()
                .flat_map(|&first| first..=names.len())
                .collect(),
            Segment::Name(parts) => {
                let fits = |name: &Vec<char>| ends(parts, name, [0].into()).contains(&name.len());
                places
                    .into_iter()
                    .filter(|&at| names.get(at).is_some_and(fits))
                    .map(|at| at + 1)
                    .collect()
            }
        };
        path == self.text
            || self
                .alternatives
                .iter()
                .any(|all| all.iter().fold([0].into(), step).contains(&names.len()))
    }
}

/// Expands the first `{a,b}` or `{1..3}`, and then the rest.
fn expand(pattern: &str) -> Parsed<Vec<String>> {
    let (mut depth, mut cuts, mut letters) = (0, Vec::new(), pattern.char_indices());
    while let Some((at, letter)) = letters.next() {
        match (letter, depth) {
            ('\\', _) => _ = letters.next(),
            ('{', _) => {
                cuts.extend((depth == 0).then_some(at));
                depth += 1;
            }
            (',', 1) => cuts.push(at),
            ('}', 1) => {
                cuts.push(at);
                let choices: Vec<_> = cuts
                    .windows(2)
                    .map(|cut| pattern[cut[0] + 1..cut[1]].to_owned())
                    .collect();
                let choices = if let [only] = &choices[..] {
                    range(only)
                } else {
                    choices
                };
                let mut all = Vec::new();
                for choice in choices {
                    all.extend(expand(&format!(
                        "{}{choice}{}",
                        &pattern[..cuts[0]],
                        &pattern[at + 1..]
                    ))?);
                    if all.len() > ALTERNATIVE_LIMIT {
                        return Err("its braces give more than 1,024 patterns".into());
                    }
                }
                return Ok(all);
            }
            ('}', 2..) => depth -= 1,
            _ => {}
        }
    }
    if depth == 0 {
        Ok(vec![pattern.to_owned()])
    } else {
        Err("a `{` is not closed".into())
    }
}

/// Braces that hold neither a list nor a range stand for themselves.
fn range(inner: &str) -> Vec<String> {
    let numbers = inner
        .split_once("..")
        .and_then(|(from, to)| Some(from.parse::<u32>().ok()?..=to.parse().ok()?));
    match (numbers, &inner.chars().collect::<Vec<_>>()[..]) {
        (Some(numbers), _) => numbers
            .take(ALTERNATIVE_LIMIT + 1)
            .map(|number| number.to_string())
            .collect(),
        (_, &[from, '.', '.', to]) => vec![format!("[{from}-{to}]")],
        _ => vec![format!("\\{{{inner}\\}}")],
    }
}

fn segments(pattern: &str) -> Parsed<Vec<Segment>> {
    let pattern = match pattern.strip_prefix("**.") {
        Some(ending) if !ending.contains('/') => format!("**/*.{ending}"),
        _ => pattern.to_owned(),
    };
    let segment = |name: &str| match name {
        "**" => Ok(Segment::AnyFolders),
        "" | "." | ".." => Err("no path in a repository has an empty part, `.` or `..`".to_owned()),
        _ if name.contains("**") => {
            Err("`**` crosses folders only between slashes, as in `src/**/*.ts`".into())
        }
        _ => parts(&mut name.chars().peekable(), 0).map(Segment::Name),
    };
    pattern.split('/').map(segment).collect()
}

/// Reads up to the end of the name or, inside a group, of one choice.
fn parts(letters: &mut Peekable<Chars<'_>>, depth: usize) -> Parsed<Vec<Part>> {
    let mut all = Vec::new();
    while let Some(letter) = letters.next_if(|letter| depth == 0 || !matches!(letter, '|' | ')')) {
        all.push(match letter {
            '\\' => match letters.next_if(|next| !next.is_alphanumeric() && *next != '*') {
                Some(escaped) => Part::Letter(escaped),
                None => {
                    return Err("a backslash escapes punctuation other than `*`; folders are separated by `/`".into());
                }
            },
            '@' | '?' | '*' | '+' | '!' if letters.next_if_eq(&'(').is_some() => {
                Part::Group(letter, choices(letters, depth + 1)?)
            }
            '(' => match choices(letters, depth + 1)? {
                one if one.len() == 1 => return Err("bare parentheses are dropped; write `\\(` and `\\)`".into()),
                several => Part::Group('@', several),
            },
            '[' => class(letters)?,
            '*' => Part::AnyText,
            '?' => Part::AnyLetter,
            _ => Part::Letter(letter),
        });
    }
    Ok(all)
}

fn choices(letters: &mut Peekable<Chars<'_>>, depth: usize) -> Parsed<Vec<Vec<Part>>> {
    if depth > DEPTH_LIMIT {
        return Err("its groups are more than 4 deep".into());
    }
    let mut all = Vec::new();
    loop {
        all.push(parts(letters, depth)?);
        match letters.next() {
            Some('|') => {}
            Some(_) => return Ok(all),
            None => return Err("a `(` is not closed before the next `/`".into()),
        }
    }
}

/// `[id]` is a class, and also a folder of that name.
fn class(letters: &mut Peekable<Chars<'_>>) -> Parsed<Part> {
    let mut inner = Vec::new();
    while letters
        .next_if(|letter| *letter == ']' && !inner.is_empty())
        .is_none()
    {
        inner.push(letters.next().ok_or("a `[` is not closed")?);
    }
    let (is_negated, mut rest) = match &inner[..] {
        ['!', ..] => return Err("`[!…]` does not negate; write `[^…]`".into()),
        ['[', ':', ..] => {
            return Err("named classes are not supported; write a range such as `[0-9]`".into());
        }
        ['^', rest @ ..] => (true, rest),
        all => (false, all),
    };
    let mut ranges = Vec::new();
    while let [from, '-', to, after @ ..] | [from @ to, after @ ..] = rest {
        ranges.push((*from, *to));
        rest = after;
    }
    let itself = ['[']
        .iter()
        .chain(&inner)
        .chain(&[']'])
        .map(|letter| Part::Letter(*letter))
        .collect();
    let class = Part::Class { is_negated, ranges };
    Ok(if is_negated {
        class
    } else {
        Part::Group('@', vec![vec![class], itself])
    })
}

/// Where in `name` a match of `parts` can end, if it starts at one of `starts`.
fn ends(parts: &[Part], name: &[char], starts: Places) -> Places {
    parts.iter().fold(starts, |places, part| {
        let one_letter = |fits: &dyn Fn(char) -> bool| {
            places
                .iter()
                .filter(|&&at| name.get(at).is_some_and(|letter| fits(*letter)))
                .map(|at| at + 1)
                .collect()
        };
        match part {
            Part::Letter(wanted) => one_letter(&|letter| letter == *wanted),
            Part::AnyLetter => one_letter(&|_| true),
            Part::Class { is_negated, ranges } => one_letter(&|letter| {
                ranges
                    .iter()
                    .any(|&(from, to)| (from..=to).contains(&letter))
                    != *is_negated
            }),
            Part::AnyText => places
                .first()
                .into_iter()
                .flat_map(|&first| first..=name.len())
                .collect(),
            Part::Group(operator, choices) => group_ends(*operator, choices, name, &places),
        }
    })
}

fn group_ends(operator: char, choices: &[Vec<Part>], name: &[char], starts: &Places) -> Places {
    let once = |from: &Places| -> Places {
        choices
            .iter()
            .flat_map(|choice| ends(choice, name, from.clone()))
            .collect()
    };
    if operator == '!' {
        return starts
            .iter()
            .flat_map(|&at| &Places::from_iter(at..=name.len()) - &once(&[at].into()))
            .collect();
    }
    let mut reached = once(starts);
    let mut fresh = if matches!(operator, '*' | '+') {
        reached.clone()
    } else {
        Places::new()
    };
    while !fresh.is_empty() {
        fresh = &once(&fresh) - &reached;
        reached.extend(&fresh);
    }
    if matches!(operator, '*' | '?') {
        &reached | starts
    } else {
        reached
    }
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
            matching
                .split(' ')
                .for_each(|path| assert!(glob.matches(path), "{pattern} must match {path}"));
            other
                .split(' ')
                .for_each(|path| assert!(!glob.matches(path), "{pattern} must not match {path}"));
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
}
