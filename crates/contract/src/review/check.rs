//! The result of one of the project's checks, and what tells one failure of it from another.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::text::short_hash;

/// Parts of the words with which test runners, compilers and linters report a fault.
const FAULT_WORDS: &[&str] = &["fail", "error", "panic", "not ok", "✗", "✕", "✖", "×", "●"];
/// The highest count of faults that is told from a higher one.
const MAX_COUNT: usize = 200;

/// How one of the project's checks went.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct CheckResult {
    /// The command.
    pub command: String,
    /// Whether it exited 0 in time.
    pub passed: bool,
    /// The end of its output, with secrets masked. If it did not run to its end, the last line is the
    /// [`CheckFailure::note`] that says why.
    pub output: String,
}

/// In what way a check has not passed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum CheckFailure {
    /// It ran to its end, and failed.
    Failed,
    /// It was stopped at the deadline.
    TimedOut,
    /// The shell could not find a program that it needs.
    NotInstalled,
}

impl CheckFailure {
    /// The line that ends the output of such a check.
    pub fn note(self) -> &'static str {
        match self {
            Self::Failed => "(failed)",
            Self::TimedOut => "(timed out: `reviewer.timeout` also covers the checks)",
            Self::NotInstalled => "(a program that it needs is not installed)",
        }
    }
}

impl CheckResult {
    /// In what way it has not passed, if it has not.
    pub fn failure(&self) -> Option<CheckFailure> {
        if self.passed {
            return None;
        }
        let cut_short = [CheckFailure::TimedOut, CheckFailure::NotInstalled]
            .into_iter()
            .find(|failure| self.output.ends_with(failure.note()));
        Some(cut_short.unwrap_or(CheckFailure::Failed))
    }

    /// A hash for each line that says what is wrong. Two runs that fail in the same way give the same hashes, whatever
    /// their times, their order and the tests that pass. A run with fewer faults gives some of those hashes.
    pub(crate) fn signs(&self) -> BTreeSet<u64> {
        if self.failure() == Some(CheckFailure::TimedOut) {
            // How far it got is a matter of chance.
            return BTreeSet::from([short_hash(CheckFailure::TimedOut.note())]);
        }
        // The start of the output may have been cut off, in the middle of a line.
        let lines: Vec<_> = self
            .output
            .lines()
            .filter(|line| !line.starts_with('…'))
            .collect();

        let mut telling = Vec::new();
        let mut is_in_list = false;
        for line in &lines {
            let lower = line.to_lowercase();
            let names_a_fault = FAULT_WORDS.iter().any(|word| lower.contains(word))
                || (starts_with_place(line) && !lower.contains("warning"));
            // A heading such as `failures:` has the names below it.
            is_in_list &= line.starts_with(char::is_whitespace);
            if (names_a_fault && !reports_success(line)) || is_in_list {
                telling.push(*line);
            }
            is_in_list |= names_a_fault && line.trim_end().ends_with(':');
        }
        if telling.is_empty() {
            telling = lines;
        }

        // Two faults may differ only in their line numbers, so each repetition has a hash of its own.
        let mut counts = BTreeMap::<String, usize>::new();
        for line in telling {
            let words = words_of(line);
            let (text, times) = fault_count(&words).unwrap_or_else(|| (without_chance(&words), 1));
            *counts.entry(text).or_default() += times;
        }
        let mut signs = BTreeSet::new();
        for (text, times) in counts {
            let numbers = 0..times.min(MAX_COUNT);
            signs.extend(numbers.map(|number| short_hash(format!("{number} {text}"))));
        }
        signs
    }
}

/// Whether the line begins like `./b.go:7:`, as a compiler's complaint does.
fn starts_with_place(line: &str) -> bool {
    let [file, number, _] = line.trim_start().splitn(3, ':').collect::<Vec<_>>()[..] else {
        return false;
    };
    file.contains('.') && !file.contains(' ') && number.parse::<u32>().is_ok()
}

/// Whether the line is about a test that passed or about progress, though a name in it may speak of errors.
fn reports_success(line: &str) -> bool {
    let is_progress = line.ends_with("%]") && !line.contains("FAILED") && !line.contains("ERROR");
    let line = line.trim().to_lowercase();
    let starts = ["ok ", "pass ", "--- pass", "=== run", "✓", "✔"];
    is_progress || starts.iter().any(|start| line.starts_with(start)) || line.ends_with(" ok")
}

fn words_of(line: &str) -> Vec<&str> {
    line.split(|c: char| !c.is_alphanumeric() && c != '_')
        .filter(|word| !word.is_empty())
        .collect()
}

/// What a summary such as `2 failed, 40 passed` counts, and how many of them there are.
fn fault_count(words: &[&str]) -> Option<(String, usize)> {
    let mut total = None;
    for [number, noun] in words.array_windows() {
        if matches!(
            *noun,
            "failed" | "failing" | "failure" | "failures" | "error" | "errors"
        ) && let Ok(number) = number.parse::<usize>()
        {
            *total.get_or_insert(0) += number.min(MAX_COUNT);
        }
    }
    // In `a.ts(3,7): error TS2322` or `case 7 failed`, the number counts nothing.
    let is_summary = words.iter().all(|word| is_summary_word(word));
    total
        .filter(|_| is_summary)
        .map(|total| ("faults in all".to_owned(), total))
}

fn is_summary_word(word: &str) -> bool {
    const STEMS: &[&str] = &[
        "deselected",
        "error",
        "fail",
        "file",
        "filtered",
        "finished",
        "found",
        "ignored",
        "measured",
        "pass",
        "pending",
        "problem",
        "result",
        "skipped",
        "suite",
        "test",
        "todo",
        "total",
        "warning",
        "xfail",
        "xpass",
    ];
    let word = word.to_lowercase();
    let is_inflected = |stem: &&str| {
        matches!(
            word.strip_prefix(stem),
            Some("" | "s" | "ed" | "ing" | "ure" | "ures")
        )
    };
    is_number(&word)
        || ["in", "ok", "out"].contains(&word.as_str())
        || STEMS.iter().any(is_inflected)
}

fn is_number(word: &str) -> bool {
    word.starts_with(|c: char| c.is_ascii_digit())
}

/// A line's `words` in one order, and without those that differ from run to run: times, line numbers, addresses,
/// temporary names and random ids.
fn without_chance(words: &[&str]) -> String {
    let is_hex = |word: &str| word.bytes().all(|byte| byte.is_ascii_hexdigit());
    // Some groups of a UUID happen to have no digit.
    let has_id = words.iter().any(|word| word.len() >= 4 && is_hex(word));

    let mut kept = words.to_vec();
    kept.retain(|word| {
        let is_temporary = word.len() > 3 && word.starts_with("tmp");
        !(is_number(word) || is_temporary || (has_id && is_hex(word)))
    });
    kept.sort_unstable();
    kept.join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn signs(output: &str) -> BTreeSet<u64> {
        let result = CheckResult {
            command: "test".into(),
            passed: false,
            output: output.into(),
        };
        result.signs()
    }

    #[test]
    fn times_order_and_passing_tests_make_no_new_failure() {
        let pairs = [
            (
                "test a ... ok\ntest old ... FAILED\nthread 'old' (71) panicked at src/a.rs:3:5\n1 passed; 1 failed; finished in 0.51s",
                "test old ... FAILED\ntest new_error ... ok\ntest a ... ok\nthread 'old' (9) panicked at src/a.rs:14:5\n2 passed; 1 failed; finished in 12.00s",
            ),
            (
                "FAILED t.py::old - OSError: /tmp/tmpab_cd/x at 0x7f01\n=== 1 failed, 3 passed in 0.12s ===",
                "FAILED t.py::old - OSError: /tmp/tmpzz9/x at 0x7fe2\n== 1 failed, 40 passed in 10.2s ==",
            ),
            (
                "a.txt is too long (took 3ms)",
                "a.txt is too long (took 14ms)",
            ),
            (
                "t.py .F [100%]\nFAILED t.py::old\n= 1 failed, 1 passed in 0.1s =",
                "test_errors.py . [ 50%]\nFAILED t.py::old\n= 1 failed, 2 passed, 1 skipped, 1 warning in 0.1s =",
            ),
            (
                "FAILED t.py::old - 'e3b0c442-98fc-ab' == {'x', 'y'}",
                "FAILED t.py::old - '9a1f00d2-cafe-f7' == {'y', 'x'}",
            ),
        ];
        for (first, second) in pairs {
            assert_eq!(signs(first), signs(second), "{second}");
        }
    }

    #[test]
    fn mending_one_of_two_faults_is_no_new_failure() {
        let two = signs("FAILED t.py::one\nFAILED t.py::two\n2 failed in 1s");
        assert!(signs("FAILED t.py::two\n1 failed, 1 passed in 1s").is_subset(&two));
    }

    #[test]
    fn another_test_or_count_is_a_new_failure() {
        let pairs = [
            (
                "test case_1 ... FAILED",
                "test case_1 ... FAILED\ntest case_2 ... FAILED",
            ),
            ("1 failed, 3 passed", "2 failed, 2 passed"),
            (
                "a.ts(1,5): error TS2322",
                "a.ts(1,5): error TS2322\na.ts(2,5): error TS2322",
            ),
            ("make: Error 1", "./b.go:7:9: undefined: foo\nmake: Error 1"),
            ("failures:\n    old", "failures:\n    new"),
            ("a.txt is too long", "b.txt is too long"),
        ];
        for (first, second) in pairs {
            assert!(!signs(second).is_subset(&signs(first)), "{second}");
        }
    }
}
