//! The result of one of the project's checks, and what tells one failure of it from another.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::text::short_hash;

/// Parts of the words with which test runners, compilers and linters report a fault.
const FAULT_WORDS: &[&str] = &["fail", "error", "panic", "not ok", "✗", "✕", "✖", "×", "●"];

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
    /// their times, their order and the tests that pass.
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
            let names_a_fault = FAULT_WORDS.iter().any(|word| lower.contains(word));
            // A heading such as `failures:` has the names below it.
            is_in_list &= line.starts_with(char::is_whitespace);
            if (names_a_fault && !reports_success(&lower)) || is_in_list {
                telling.push(*line);
            }
            is_in_list |= names_a_fault && line.trim_end().ends_with(':');
        }
        if telling.is_empty() {
            telling = lines;
        }
        let signs = telling
            .into_iter()
            .map(|line| short_hash(without_chance(line)));
        signs.collect()
    }
}

/// Whether the line is about a test that passed, though its name may speak of errors.
fn reports_success(line: &str) -> bool {
    let line = line.trim();
    let starts = ["ok ", "pass ", "--- pass", "=== run", "✓", "✔"];
    starts.iter().any(|start| line.starts_with(start))
        || line.ends_with(" ok")
        || line.contains(" passed [")
}

/// The words of `line` without the numbers that differ from run to run: times, line numbers, addresses, and how many
/// tests passed. How many failed stays.
fn without_chance(line: &str) -> String {
    let words: Vec<_> = line
        .split(|c: char| !c.is_alphanumeric() && c != '_')
        .filter(|word| !word.is_empty())
        .collect();
    let mut kept = Vec::new();
    for (position, word) in words.iter().enumerate() {
        let counts_faults = words
            .get(position + 1)
            .is_some_and(|next| next.starts_with("fail") || next.starts_with("error"));
        let is_number = word.starts_with(|c: char| c.is_ascii_digit());
        let is_temporary = word.len() > 3 && word.starts_with("tmp");
        if (!is_number || counts_faults) && !is_temporary {
            kept.push(*word);
        }
    }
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
        ];
        for (first, second) in pairs {
            assert_eq!(signs(first), signs(second), "{second}");
        }
    }

    #[test]
    fn another_test_or_count_is_a_new_failure() {
        let pairs = [
            (
                "test case_1 ... FAILED",
                "test case_1 ... FAILED\ntest case_2 ... FAILED",
            ),
            ("1 failed, 3 passed", "2 failed, 2 passed"),
            ("failures:\n    old", "failures:\n    new"),
            ("a.txt is too long", "b.txt is too long"),
        ];
        for (first, second) in pairs {
            assert!(!signs(second).is_subset(&signs(first)), "{second}");
        }
    }
}
