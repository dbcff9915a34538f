//! The implementer's rules as text for its prompts.

use super::{Contract, Inject};

pub(crate) const CHECKLIST_FORMAT: &str = "`R1 met: evidence` (or broken, n/a)";

/// The implementer's rules as text for its context.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Injection {
    /// The text.
    pub text: String,
    /// How many rules at the end did not fit. Tell the user if any.
    pub left_out: usize,
}

impl Contract {
    /// What to inject with a prompt and after compaction, in at most `limit` bytes. No rules inject nothing.
    pub fn injection(&self, in_plan_mode: bool, limit: usize) -> Option<Injection> {
        let rules = &self.implementer.rules;
        let is_due = match self.implementer.inject {
            Inject::Always => true,
            Inject::Plan => in_plan_mode,
            Inject::Off => false,
        };
        if rules.is_empty() || !is_due {
            return None;
        }

        let mut text = if self.implementer.checklist {
            format!(
                "Project rules. End your last message with a line on each, like {CHECKLIST_FORMAT}:"
            )
        } else {
            "Project rules:".to_owned()
        };

        let mut left_out = rules.len();
        for line in numbered(rules) {
            if text.len() + line.len() >= limit {
                break;
            }
            text = text + "\n" + &line;
            left_out -= 1;
        }
        Some(Injection { text, left_out })
    }
}

/// Each rule with its label, as in `R1. Run the tests`.
pub(crate) fn numbered(rules: &[String]) -> Vec<String> {
    rules
        .iter()
        .zip(1..)
        .map(|(rule, number)| format!("R{number}. {rule}"))
        .collect()
}
