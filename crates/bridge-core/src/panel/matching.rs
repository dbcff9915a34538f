//! Decides whether two members mean the same thing.
//!
//! A doubtful case counts as different: a wrong match would fake agreement, while a missed one only costs a vote.

use codex_peek_contract::Remark;

/// Words that say nothing about which fault is meant.
const FILLER: &str =
    "and are as at be by can for from in is it its of on or that this to when will with";
const NEGATIONS: [&str; 6] = ["no", "not", "never", "cannot", "avoid", "without"];
/// Around these, the order of the words carries the meaning.
const RELATIONS: &str = "after before by first from instead into over than then to";
/// How many lines apart two findings may be and still be about the same code.
const MAX_LINE_DISTANCE: u32 = 3;
/// Five letters are few enough to give "crashes" and "crashing" the same stem.
const STEM_LENGTH: usize = 5;

/// Whether two texts have the same words in the same order, ignoring case, articles and punctuation.
pub(super) fn says_the_same(one: &str, other: &str) -> bool {
    let has_words = words(one).next().is_some();
    has_words && words(one).eq(words(other))
}

/// Whether both report one fault: their titles say the same, or they cite the same code and one title rewords the
/// other.
pub(super) fn is_same_fault(one: &Remark, other: &Remark) -> bool {
    if one.file != other.file {
        return false;
    }
    if let (Some(line), Some(other_line)) = (one.line, other.line)
        && line.abs_diff(other_line) > MAX_LINE_DISTANCE
    {
        return false;
    }
    if says_the_same(&one.title, &other.title) {
        return true;
    }

    let has_nearby_lines = one.line.is_some() && other.line.is_some();
    let has_same_quote = one.quote.is_some() && one.quote == other.quote;
    let cites_same_code = one.file.is_some() && (has_nearby_lines || has_same_quote);
    cites_same_code && is_reworded(&one.title, &other.title)
}

/// Whether one title has all the significant words of the other, and both or neither are negated.
fn is_reworded(one: &str, other: &str) -> bool {
    if has_negation(one) != has_negation(other) {
        return false;
    }

    let order_matters = has_relation(one) || has_relation(other);
    let one = stems(one);
    let other = stems(other);
    contains_stems(&one, &other, order_matters) || contains_stems(&other, &one, order_matters)
}

fn contains_stems(whole: &[String], part: &[String], order_matters: bool) -> bool {
    // A single word in common says too little.
    if part.len() < 2 {
        return false;
    }
    if order_matters {
        // Each search continues where the last one stopped.
        let mut rest = whole.iter();
        part.iter().all(|stem| rest.any(|next| next == stem))
    } else {
        part.iter().all(|stem| whole.contains(stem))
    }
}

fn has_negation(title: &str) -> bool {
    words(title).any(|word| word.ends_with("n't") || NEGATIONS.contains(&word.as_str()))
}

fn has_relation(title: &str) -> bool {
    words(title).any(|word| is_listed(&word, RELATIONS))
}

fn is_listed(word: &str, list: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

/// The normalised words of `text`, without articles.
fn words(text: &str) -> impl Iterator<Item = String> {
    text.split_whitespace()
        .map(normalise)
        .filter(|word| !["", "a", "an", "the"].contains(&word.as_str()))
}

fn normalise(word: &str) -> String {
    let bare = word
        .trim_end_matches(['.', ',', ';', ':', '?'])
        .replace(['`', '"'], "");
    bare.to_lowercase().replace('’', "'")
}

/// The stems of the significant words of `text`.
fn stems(text: &str) -> Vec<String> {
    words(text)
        .filter(|word| !is_listed(word, FILLER))
        .map(stem)
        .collect()
}

/// Shortens an ordinary word. Identifiers such as `parse_port`, and numbers, stay whole.
fn stem(word: String) -> String {
    if word.chars().all(char::is_alphabetic) {
        word.chars().take(STEM_LENGTH).collect()
    } else {
        word
    }
}

#[test]
fn a_near_miss_is_no_match() {
    let remark = |title: &str| {
        serde_json::from_value(
            serde_json::json!({"severity": "P1", "title": title, "file": "a", "line": 2, "scenario": "", "fix": ""}),
        )
        .unwrap()
    };
    for (one, other, is_same) in [
        (
            "Crashes on empty input",
            "An empty input crashes the parser.",
            true,
        ),
        (
            "Missing check of the amount",
            "Missing check of the owner",
            false,
        ),
        (
            "This lock order is safe",
            "This lock order isn’t safe",
            false,
        ),
        ("The limit must be < 10", "The limit must be > 10", false),
        (
            "Must lock cache before store",
            "Must lock store before cache",
            false,
        ),
        (
            "Writes to the file after closing",
            "Writes to the log file after closing it",
            true,
        ),
        ("parse_port can panic", "parse_host can panic", false),
    ] {
        assert_eq!(
            is_same_fault(&remark(one), &remark(other)),
            is_same,
            "{other}"
        );
    }
    assert!(!says_the_same(
        "Prefer Redis over Postgres",
        "Prefer Postgres over Redis"
    ));
}
