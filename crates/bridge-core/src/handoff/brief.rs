//! What an agent is asked to do.

use serde::{Deserialize, Serialize};

/// A task in seven sections. Only the first is required.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Brief {
    /// What to do.
    pub task: String,
    /// How to tell that it is done.
    pub expected_outcome: Vec<String>,
    /// What the agent should know. Name files rather than paste them.
    pub context: Vec<String>,
    /// Limits on the solution.
    pub constraints: Vec<String>,
    /// What must happen.
    pub must_do: Vec<String>,
    /// What must not.
    pub must_not_do: Vec<String>,
    /// What its last message should look like.
    pub output_format: Vec<String>,
}

impl Brief {
    /// The brief as a prompt, without its empty sections.
    pub fn render(&self) -> String {
        let sections = [
            ("TASK", std::slice::from_ref(&self.task)),
            ("EXPECTED OUTCOME", &self.expected_outcome),
            ("CONTEXT", &self.context),
            ("CONSTRAINTS", &self.constraints),
            ("MUST DO", &self.must_do),
            ("MUST NOT DO", &self.must_not_do),
            ("OUTPUT FORMAT", &self.output_format),
        ];
        let section = |(title, items): (&str, &[String])| {
            let items: Vec<_> = items
                .iter()
                .map(|item| item.trim())
                .filter(|item| !item.is_empty())
                .collect();
            (!items.is_empty()).then(|| format!("## {title}\n\n{}\n", items.join("\n\n")))
        };
        sections
            .into_iter()
            .filter_map(section)
            .collect::<Vec<_>>()
            .join("\n")
    }

    pub(crate) fn texts(&mut self) -> impl Iterator<Item = &mut String> {
        let Self {
            task,
            expected_outcome,
            context,
            constraints,
            must_do,
            must_not_do,
            output_format,
        } = self;
        [
            expected_outcome,
            context,
            constraints,
            must_do,
            must_not_do,
            output_format,
        ]
        .into_iter()
        .flatten()
        .chain([task])
    }

    /// Adds what the audit and the checks will hold the work to.
    pub(super) fn with_terms(
        mut self,
        allowed: &[String],
        forbidden: &[String],
        checks: &[String],
    ) -> Self {
        let list = |intro: &str, items: &[String]| {
            (!items.is_empty()).then(|| {
                items
                    .iter()
                    .fold(intro.to_owned(), |text, item| format!("{text}\n- {item}"))
            })
        };
        self.constraints
            .push("Work only in the current folder. It is a worktree of your own.".into());
        self.constraints
            .extend(list("Change only paths that match:", allowed).filter(|_| allowed != ["**"]));
        self.must_do
            .extend(list("Leave the work so that these commands pass:", checks));
        self.must_not_do
            .extend(list("Do not change paths that match:", forbidden));
        self.must_not_do.push(
            "Do not commit or push, or change branches, tags, hooks or git's settings.".into(),
        );
        self
    }
}
