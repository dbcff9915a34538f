//! Reading `F1 fixed: ...` and `R1 met: ...` lines out of the implementer's message.

use std::collections::{BTreeMap, BTreeSet};

use crate::{FindingId, Reply, ReplyKind, RuleStatus, secrets::mask, text::head};

/// The characters that set a keyword apart from the text around it.
const DELIMITERS: &str = "*:：|)-–—";
/// The punctuation between a keyword and its explanation.
const PUNCTUATION: &str = "*_:：|)]-–—,.";
/// How many delimiters of a line are tried as the end of a title. It bounds the work on a very long line.
const MAX_DELIMITERS_TRIED: usize = 40;
const MAX_REPLY_BYTES: usize = 2000;

const REPLY_SYNTAX: Syntax<ReplyKind> = Syntax {
    prefixes: &["f", "f-", "finding "],
    keywords: &[
        ("fixed", ReplyKind::Fixed),
        ("disputed", ReplyKind::Disputed),
        ("not a bug", ReplyKind::Disputed),
        ("not an issue", ReplyKind::Disputed),
        ("false positive", ReplyKind::Disputed),
        ("by design", ReplyKind::Disputed),
        ("is not a bug", ReplyKind::Disputed),
        ("is not an issue", ReplyKind::Disputed),
        ("is a false positive", ReplyKind::Disputed),
        ("are false positives", ReplyKind::Disputed),
        ("is by design", ReplyKind::Disputed),
        ("is disputed", ReplyKind::Disputed),
        ("is fixed", ReplyKind::Fixed),
        ("parked", ReplyKind::Parked),
        ("ask-user", ReplyKind::AskUser),
        ("ask user", ReplyKind::AskUser),
        ("ask_user", ReplyKind::AskUser),
    ],
};

const CHECKLIST_SYNTAX: Syntax<RuleStatus> = Syntax {
    prefixes: &["rule ", "rule", "r", ""],
    keywords: &[
        ("met", RuleStatus::Met),
        ("broken", RuleStatus::Broken),
        ("n/a", RuleStatus::NotApplicable),
    ],
};

/// The answers to findings. Of two answers to one finding, the later counts.
pub(crate) fn finding_replies(message: &str) -> BTreeMap<FindingId, Reply> {
    let mut replies = BTreeMap::new();
    let mut lines = message.lines().peekable();
    while let Some(line) = lines.next() {
        let Some(parsed) = REPLY_SYNTAX.parse(line) else {
            continue;
        };
        let mut text = parsed.explanation.to_owned();
        while let Some(next) = lines.next_if(|next| goes_on(&text, next)) {
            text.push('\n');
            text += next.trim();
        }
        let reply = Reply {
            kind: parsed.meaning,
            text: head(&mask(text.trim()), MAX_REPLY_BYTES).into_owned(),
        };
        for number in parsed.numbers {
            replies.insert(FindingId(number), reply.clone());
        }
    }
    replies
}

/// Whether `line` belongs to the answer that has `text` so far. A list below an answer does, and so does the first
/// paragraph below one that has no reason on its own line.
fn goes_on(text: &str, line: &str) -> bool {
    let (ids, _) = REPLY_SYNTAX.leading_ids(skip_decoration(line));
    if !ids.is_empty() || line.starts_with('#') || REPLY_SYNTAX.parse(line).is_some() {
        return false;
    }
    let is_item = line.starts_with([' ', '\t', '-', '*', '•', '>']);
    let is_in_first_paragraph =
        text.is_empty() || (text.starts_with('\n') && !text.trim_start().ends_with('\n'));
    is_item || line.trim().is_empty() || is_in_first_paragraph
}

/// The findings whose ids stand anywhere in `text`.
pub(crate) fn mentioned_findings(text: &str) -> BTreeSet<FindingId> {
    // Korean and other languages attach a particle to the id, so only ASCII letters continue a word.
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    words
        .filter(|word| word.starts_with('F'))
        .flat_map(str::parse)
        .collect()
}

/// The status of each rule that the message reports on. A rule counts as met only with evidence.
pub(crate) fn checklist(message: &str) -> BTreeMap<u32, RuleStatus> {
    let mut statuses = BTreeMap::new();
    let mut lines = message
        .lines()
        .filter(|line| !line.trim().is_empty())
        .peekable();

    while let Some(line) = lines.next() {
        let Some(parsed) = CHECKLIST_SYNTAX.parse(line) else {
            continue;
        };
        let ends_with_colon = line.trim_end_matches(['*', ' ', '\r']).ends_with(':');
        let has_evidence_below = ends_with_colon
            && lines
                .peek()
                .is_some_and(|next| CHECKLIST_SYNTAX.parse(next).is_none());
        let has_evidence = !parsed.explanation.is_empty() || has_evidence_below;
        if parsed.meaning == RuleStatus::Met && !has_evidence {
            continue;
        }

        for number in parsed.numbers {
            statuses.insert(number, parsed.meaning);
        }
    }
    statuses
}

/// One kind of line: numbers, then a keyword, then an explanation. Case and Markdown decoration do not count.
struct Syntax<T: 'static> {
    /// What may stand before a number, such as the `F` of `F1`.
    prefixes: &'static [&'static str],
    /// Each keyword with its meaning.
    keywords: &'static [(&'static str, T)],
}

/// The parts of a line such as `- **F1, F2 Fixed:** explanation`.
struct ParsedLine<'a, T> {
    numbers: Vec<u32>,
    meaning: T,
    explanation: &'a str,
}

impl<T: Copy> Syntax<T> {
    fn parse<'a>(&self, line: &'a str) -> Option<ParsedLine<'a, T>> {
        let line = skip_decoration(line);

        // A leading number may be that of a list item, as in `3. F12 fixed`, or that of a rule, as in `3. n/a`.
        if let Some((_, item)) = leading_number(line)
            && let Some(parsed) = self.parse_item(skip_decoration(item))
        {
            return Some(parsed);
        }
        self.parse_item(line)
    }

    fn parse_item<'a>(&self, item: &'a str) -> Option<ParsedLine<'a, T>> {
        let (numbers, rest) = self.leading_ids(item);
        if numbers.is_empty() {
            return None;
        }
        let rest = skip_severity(rest);

        let is_bare_number = item.starts_with(|c: char| c.is_ascii_digit());
        let (meaning, after_keyword) = if is_bare_number {
            // Without a delimiter after the keyword this is prose, as in `1. Broken link repaired`.
            self.delimited_keyword(rest)?
        } else {
            self.keyword(rest)
                .or_else(|| self.keyword_after_title(rest))?
        };

        let explanation = after_keyword
            .trim_start_matches(|c: char| c.is_whitespace() || PUNCTUATION.contains(c))
            .trim_end();
        Some(ParsedLine {
            numbers,
            meaning,
            explanation,
        })
    }

    /// The numbers of a list such as `F1, F2 and F3`, and the text after it.
    fn leading_ids<'a>(&self, text: &'a str) -> (Vec<u32>, &'a str) {
        let mut numbers = Vec::new();
        let mut rest = text;
        loop {
            let next = strip_word(rest, "and ").unwrap_or(rest);
            let Some((number, after)) = self.leading_id(next) else {
                return (numbers, rest);
            };
            numbers.push(number);
            rest = skip_decoration(after);
        }
    }

    fn leading_id<'a>(&self, text: &'a str) -> Option<(u32, &'a str)> {
        self.prefixes
            .iter()
            .find_map(|prefix| leading_number(strip_word(text, prefix)?))
    }

    /// The meaning of the keyword that `text` starts with, and the text after it.
    fn keyword<'a>(&self, text: &'a str) -> Option<(T, &'a str)> {
        for &(keyword, meaning) in self.keywords {
            if let Some(rest) = strip_word(text, keyword)
                && !changes_its_meaning(rest)
            {
                return Some((meaning, rest));
            }
        }
        None
    }

    /// Like [`Self::keyword`], but a delimiter or the end of the line must follow.
    fn delimited_keyword<'a>(&self, text: &'a str) -> Option<(T, &'a str)> {
        let (meaning, rest) = self.keyword(text)?;
        match rest.trim_start().chars().next() {
            Some(next) if !DELIMITERS.contains(next) && next != '.' => None,
            _ => Some((meaning, rest)),
        }
    }

    /// A keyword further along the line, as in `(port wraps) disputed: why`. It needs a delimiter on both sides, since
    /// the title may contain the same word.
    fn keyword_after_title<'a>(&self, text: &'a str) -> Option<(T, &'a str)> {
        text.match_indices(|c| DELIMITERS.contains(c))
            .take(MAX_DELIMITERS_TRIED)
            .find_map(|(at, _)| self.delimited_keyword(skip_decoration(&text[at..])))
    }
}

/// Whether the `rest` after a keyword makes it part of another word, as in `Fixed-size`, or a question.
fn changes_its_meaning(rest: &str) -> bool {
    let after_hyphen = rest.strip_prefix('-').unwrap_or(rest);
    after_hyphen.starts_with(char::is_alphanumeric) || rest.starts_with('?')
}

fn skip_decoration(text: &str) -> &str {
    let text = text.trim_start_matches(['-', '*', ' ']);
    let text = text.strip_prefix("[x]").unwrap_or(text);
    text.trim_start_matches(|c: char| !c.is_alphanumeric())
}

/// Skips a leading severity, such as `P1`.
fn skip_severity(text: &str) -> &str {
    match text.strip_prefix(['P', 'p']).and_then(leading_number) {
        Some((_, rest)) => skip_decoration(rest),
        None => text,
    }
}

/// Like `str::strip_prefix`, but ignoring ASCII case.
fn strip_word<'a>(text: &'a str, word: &str) -> Option<&'a str> {
    let (start, rest) = text.split_at_checked(word.len())?;
    start.eq_ignore_ascii_case(word).then_some(rest)
}

/// The number that `text` starts with, and the text after it. Digits too many for a `u32` are not an id.
fn leading_number(text: &str) -> Option<(u32, &str)> {
    let rest = text.trim_start_matches(|c: char| c.is_ascii_digit());
    let digits = &text[..text.len() - rest.len()];
    let number = digits.parse().ok()?;
    Some((number, rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_keyword_in_another_word_or_a_question_is_no_answer() {
        for line in ["F1: Fixed-size arrays are never empty", "F1 fixed? No."] {
            assert!(finding_replies(line).is_empty(), "{line}");
        }
    }

    #[test]
    fn replies_are_read_as_models_write_them() {
        for line in [
            "**Finding 12:** disputed: why",
            "- [x] F-12 disputed: why",
            "F12 disputed: why",
            "- **F12 Disputed:** why",
            "* `F12` DISPUTED — why\r",
            "3. **F12**: disputed. why",
            "| F12 | disputed | why",
            "### f12 [P1] (disputed) why",
            "F12 (port wraps) disputed: why",
            "**F12 [P1] a:13 A fixed size** — disputed: why",
            "| F12 | Bug | disputed | why",
            "F11, F12 and F13 disputed: why",
            "**F12 (unions) — disputed.** why",
            "### F12: Not a bug\n\nwhy\n\nThat is all.",
            "F12 is a false positive: why",
            "**F12 disputed**\nwhy\nF13 fixed: so",
        ] {
            let reply = finding_replies(&format!("Done.\n{line}\n")).remove(&FindingId(12));
            assert_eq!(
                reply,
                Some(Reply {
                    kind: ReplyKind::Disputed,
                    text: "why".into()
                }),
                "{line}"
            );
        }
    }

    #[test]
    fn a_reason_may_stand_in_the_list_below() {
        let replies =
            finding_replies("F1 disputed: two reasons\n- one\n\n- two\n- F2 needs thought\nBye.");
        assert_eq!(replies[&FindingId(1)].text, "two reasons\n- one\n\n- two");
    }

    #[test]
    fn prose_is_no_reply() {
        assert!(
            finding_replies("I have not F1 fixed it\nF1 is not fixed\nF1 fixedly\nFixed: F1")
                .is_empty()
        );
    }

    #[test]
    fn a_rule_may_have_its_title_and_its_evidence_below() {
        for report in [
            "R1 (Run tests): met - ran it",
            "| R1 | Run tests | met | ran it |",
            "**R1 met:**\n\nRan it.",
        ] {
            assert_eq!(
                Vec::from_iter(checklist(report)),
                [(1, RuleStatus::Met)],
                "{report}"
            );
        }
    }

    #[test]
    fn a_rule_is_met_only_with_evidence() {
        let report = checklist(
            "R1 met: ran it\n- **Rule 2** broken\n3. n/a\nR4 met\n1. Broken link repaired",
        );
        assert_eq!(
            Vec::from_iter(report),
            [
                (1, RuleStatus::Met),
                (2, RuleStatus::Broken),
                (3, RuleStatus::NotApplicable)
            ]
        );
    }
}
