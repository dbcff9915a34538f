//! Telling when two members mean the same thing. In doubt they do not: a wrong match would fake agreement, and a
//! missed one only costs a vote.

use codex_peek_contract::Remark;

/// Words that say nothing about which fault is meant.
const FILLER: &str =
    "and are as at be by can for from in is it its of on or that this to when will with";
const NEGATIONS: [&str; 6] = ["no", "not", "never", "cannot", "avoid", "without"];
/// Around these, the order of the words carries the meaning.
const RELATIONS: &str = "after before by first from instead into over than then to";

fn words(text: &str) -> impl Iterator<Item = String> {
    let words = text.split_whitespace().map(|word| {
        word.trim_end_matches(['.', ',', ';', ':', '?'])
            .replace(['`', '"'], "")
    });
    words
        .map(|word| word.to_lowercase().replace('’', "'"))
        .filter(|word| !["", "a", "an", "the"].contains(&word.as_str()))
}

/// Five letters make one word of "crashes" and "crashing". Names and numbers stay whole.
fn stems(text: &str) -> Vec<String> {
    let telling = words(text).filter(|word| !FILLER.split(' ').any(|filler| filler == word));
    telling
        .map(|word| {
            if word.chars().all(char::is_alphabetic) {
                word.chars().take(5).collect()
            } else {
                word
            }
        })
        .collect()
}

/// Whether two texts have the same words in the same order, whatever their case, articles and stops.
pub(super) fn says_the_same(one: &str, other: &str) -> bool {
    words(one).next().is_some() && words(one).eq(words(other))
}

/// Whether both report one fault: they cite the same code, and one's title has all the telling words of the other's.
pub(super) fn is_same_fault(one: &Remark, other: &Remark) -> bool {
    let is_near = one
        .line
        .zip(other.line)
        .map(|(one, other)| one.abs_diff(other) <= 3);
    if one.file != other.file || is_near == Some(false) {
        return false;
    }
    let is_same_code = one.file.is_some()
        && (is_near.is_some() || (one.quote.is_some() && one.quote == other.quote));
    let denies =
        |title| words(title).any(|word| word.ends_with("n't") || NEGATIONS.contains(&&*word));
    let relates =
        |title| words(title).any(|word| RELATIONS.split(' ').any(|relation| relation == word));
    let has_order = relates(&one.title) || relates(&other.title);
    let has_all = |part: &[String], whole: &[String]| {
        let mut rest = whole.iter();
        part.len() >= 2
            && part.iter().all(|stem| {
                if has_order {
                    rest.any(|next| next == stem)
                } else {
                    whole.contains(stem)
                }
            })
    };
    let (own, others) = (stems(&one.title), stems(&other.title));
    let is_reworded = has_all(&own, &others) || has_all(&others, &own);
    says_the_same(&one.title, &other.title)
        || (is_same_code && is_reworded && denies(&one.title) == denies(&other.title))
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
