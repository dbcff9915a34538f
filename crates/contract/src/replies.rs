//! Reading `F1 fixed: ...` and `R1 met: ...` lines out of the implementer's message.

use std::collections::BTreeMap;

use crate::{FindingId, Reply, ReplyKind, RuleStatus, secrets::mask, text::head};

/// What sets a word apart from the text around it.
const APART: &str = "*:：|)-–—";

/// The answers to findings. Of two answers to one finding, the later counts.
pub(crate) fn finding_replies(message: &str) -> BTreeMap<FindingId, Reply> {
    const WORDS: [(&str, ReplyKind); 6] = [
        ("fixed", ReplyKind::Fixed),
        ("disputed", ReplyKind::Disputed),
        ("parked", ReplyKind::Parked),
        ("ask-user", ReplyKind::AskUser),
        ("ask user", ReplyKind::AskUser),
        ("ask_user", ReplyKind::AskUser),
    ];
    let replies = message
        .lines()
        .filter_map(|line| labelled(line, &["f"], &WORDS))
        .flat_map(|(numbers, kind, text)| {
            let reply = Reply {
                kind,
                text: head(&mask(text), 2000).into_owned(),
            };
            numbers
                .into_iter()
                .map(move |number| (FindingId(number), reply.clone()))
        });
    replies.collect()
}

/// The status of each rule that the message reports on. A rule is only met with evidence.
pub(crate) fn checklist(message: &str) -> BTreeMap<u32, RuleStatus> {
    const WORDS: [(&str, RuleStatus); 3] = [
        ("met", RuleStatus::Met),
        ("broken", RuleStatus::Broken),
        ("n/a", RuleStatus::NotApplicable),
    ];
    let read = |line| labelled(line, &["rule ", "rule", "r", ""], &WORDS);
    let filled: Vec<_> = message
        .lines()
        .filter(|line| !line.trim().is_empty())
        .collect();
    let lines = filled.iter().zip(1..).filter_map(|(line, next)| {
        let goes_on = line.trim_end_matches(['*', ' ', '\r']).ends_with(':')
            && filled.get(next).is_some_and(|next| read(next).is_none());
        read(line).filter(|(_, status, evidence)| {
            *status != RuleStatus::Met || !evidence.is_empty() || goes_on
        })
    });
    lines
        .flat_map(|(numbers, status, _)| numbers.into_iter().map(move |number| (number, status)))
        .collect()
}

/// Splits a line such as `- **F1, F2 Fixed:** text` into its numbers, its word and the rest.
fn labelled<'a, T: Copy>(
    line: &'a str,
    prefixes: &[&str],
    words: &[(&str, T)],
) -> Option<(Vec<u32>, T, &'a str)> {
    let number = |text: &'a str| {
        prefixes.iter().find_map(|prefix| {
            let (number, rest) = leading_number(strip_word(text, prefix)?)?;
            Some((number, skip_decoration(rest)))
        })
    };
    let parse = |start: &'a str| {
        let (mut numbers, mut rest) = (Vec::new(), start);
        while let Some((next, after)) = number(rest).or_else(|| number(strip_word(rest, "and ")?)) {
            numbers.push(next);
            rest = after;
        }
        if let Some((_, after)) = rest.strip_prefix(['P', 'p']).and_then(leading_number) {
            rest = skip_decoration(after);
        }
        let word_at = |text: &'a str| {
            words.iter().find_map(|(word, meaning)| {
                Some((
                    *meaning,
                    strip_word(text, word)
                        .filter(|text| !text.starts_with(char::is_alphanumeric))?,
                ))
            })
        };
        // `1. Broken link repaired` is prose. So is a word after a title, unless it is set apart on both sides.
        let is_set_apart = |(_, text): &(T, &str)| {
            text.trim_start()
                .chars()
                .next()
                .is_none_or(|c| APART.contains(c))
        };
        let is_labelled = !start.starts_with(|c: char| c.is_ascii_digit());
        let after_title = || {
            let breaks = rest
                .match_indices(|c| APART.contains(c))
                .take(40)
                .filter(|_| is_labelled);
            breaks
                .filter_map(|(at, _)| word_at(skip_decoration(&rest[at..])))
                .find(is_set_apart)
        };
        let (meaning, text) = word_at(rest)
            .filter(|found| is_labelled || is_set_apart(found))
            .or_else(after_title)?;
        let text = text
            .trim_start_matches(|c: char| c.is_whitespace() || "*_:：|)]-–—,.".contains(c))
            .trim_end();
        (!numbers.is_empty()).then_some((numbers, meaning, text))
    };
    let line = skip_decoration(line);
    let after_list_number = leading_number(line).map(|(_, rest)| skip_decoration(rest));
    after_list_number.and_then(parse).or_else(|| parse(line))
}

fn skip_decoration(text: &str) -> &str {
    text.trim_start_matches(|c: char| !c.is_alphanumeric())
}

fn strip_word<'a>(text: &'a str, word: &str) -> Option<&'a str> {
    text.split_at_checked(word.len())
        .filter(|(start, _)| start.eq_ignore_ascii_case(word))
        .map(|(_, rest)| rest)
}

fn leading_number(text: &str) -> Option<(u32, &str)> {
    let rest = text.trim_start_matches(|c: char| c.is_ascii_digit());
    Some((text[..text.len() - rest.len()].parse().ok()?, rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn replies_are_read_as_models_write_them() {
        for line in [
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
