//! What an agent is asked to do.

use serde::{Deserialize, Serialize};

/// A task in seven sections. Only the first is required.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default)]
pub struct Brief {
    /// What to do.
    pub task: String,
    /// How to tell that it is done.
    pub expected_outcome: Vec<String>,
    /// What the agent should know. It sees the project but not your conversation, so name files.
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

        let mut rendered = Vec::new();
        for (title, items) in sections {
            let items: Vec<_> = items
                .iter()
                .map(|item| item.trim())
                .filter(|item| !item.is_empty())
                .collect();
            if !items.is_empty() {
                rendered.push(format!("## {title}\n\n{}\n", items.join("\n\n")));
            }
        }
        rendered.join("\n")
    }

    /// Every text of the brief, for editing in place.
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

    /// Adds the rules that the audit and the checks will enforce, so that the agent knows them.
    pub(super) fn with_terms(
        mut self,
        allowed: &[String],
        forbidden: &[String],
        checks: &[String],
    ) -> Self {
        self.constraints
            .push("Work only in the current folder. It is a worktree of your own.".into());
        if !allowed.is_empty() && allowed != ["**"] {
            self.constraints
                .push(bullet_list("Change only paths that match:", allowed));
        }

        if !checks.is_empty() {
            self.must_do.push(bullet_list(
                "Leave the work so that these commands pass:",
                checks,
            ));
        }

        if !forbidden.is_empty() {
            self.must_not_do
                .push(bullet_list("Do not change paths that match:", forbidden));
        }
        self.must_not_do.push(
            "Do not commit or push, or change branches, tags, hooks or git's settings.".into(),
        );
        self
    }
}

fn bullet_list(intro: &str, items: &[String]) -> String {
    let mut text = intro.to_owned();
    for item in items {
        text.push_str("\n- ");
        text.push_str(item);
    }
    text
}
