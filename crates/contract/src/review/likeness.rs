//! Telling when two reviewers mean the same thing.

use std::collections::BTreeSet;

use crate::Remark;

/// Words that say nothing about which fault is meant.
const FILLER: &str = "and are as at be by can for from in is it its of on or that this to when will with";
const NEGATIONS: [&str; 7] = ["no", "not", "never", "don", "doesn", "avoid", "without"];

fn words(text: &str) -> impl Iterator<Item = String> {
    let words = text.split(|c: char| !c.is_alphanumeric() && !matches!(c, '+' | '#')).map(str::to_lowercase);
    words.filter(|word| !["", "a", "an", "the"].contains(&word.as_str()))
}

/// Five letters make one word of "crashes" and "crashing".
fn stems(text: &str) -> BTreeSet<String> {
    let telling = words(text).filter(|word| !FILLER.split(' ').any(|filler| filler == word));
    telling.map(|word| word.chars().take(5).collect()).collect()
}

/// The share of their words that two texts have in common, from 0 to 1.
fn overlap(one: &str, other: &str) -> f64 {
    let (one, other) = (stems(one), stems(other));
    one.intersection(&other).count() as f64 / one.union(&other).count().max(1) as f64
}

/// Whether two short texts have the same words in the same order, whatever their case, articles and marks.
///
/// ```
/// use codex_peek_contract::text::says_the_same;
///
/// assert!(says_the_same("Cache the parsed config.", "cache parsed config"));
/// assert!(!says_the_same("Cache the parsed config file on disk", "Never cache the parsed config file on disk"));
/// assert!(!says_the_same("Prefer Redis over Postgres", "Prefer Postgres over Redis"));
/// ```
pub fn says_the_same(one: &str, other: &str) -> bool {
    words(one).next().is_some() && words(one).eq(words(other))
}

impl Remark {
    /// Whether both report one fault: they cite the same code and have much of their wording in common. Where they
    /// cite no code, the titles must say the same. In doubt they differ, since a wrong match would fake agreement.
    pub fn is_same_fault(&self, other: &Self) -> bool {
        if self.file != other.file {
            return false;
        }
        let is_near = self.line.zip(other.line).map(|(one, other)| one.abs_diff(other) <= 3);
        let is_same_code = self.file.is_some() && is_near.unwrap_or(self.quote.is_some() && self.quote == other.quote);
        if !is_same_code {
            return is_near.is_none() && says_the_same(&self.title, &other.title);
        }
        let [is_denial, is_other_denial] =
            [self, other].map(|remark| words(&remark.title).any(|word| NEGATIONS.contains(&&*word)));
        let [whole, other_whole] = [self, other].map(|remark| format!("{} {}", remark.title, remark.scenario));
        let titles = overlap(&self.title, &other.title);
        is_denial == is_other_denial && (titles >= 0.5 || (titles >= 0.2 && overlap(&whole, &other_whole) >= 0.4))
    }
}
