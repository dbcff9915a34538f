//! `rule`.

use codex_peek_contract::Role;
use serde_json::json;

use super::Context;
use crate::{
    arguments::Rule,
    output::{Report, Result, safe},
};

/// Adds or removes a rule if asked to, and then lists all rules.
pub fn rule(context: &Context, action: Rule) -> Result {
    let project = context.project()?;
    let mut text = String::new();
    match action {
        Rule::List => {}
        Rule::Add {
            reviewer,
            text: words,
        } => {
            let rule = words.join(" ");
            project.edit_contract(|file| Ok(file.add_rule(role(reviewer), &rule)?))?;
        }
        Rule::Remove { reviewer, number } => {
            let removed =
                project.edit_contract(|file| Ok(file.remove_rule(role(reviewer), number)?))?;
            text += &format!("Removed: {}\n", safe(removed));
        }
    }

    let contract = project.contract()?;
    text += &numbered_list("The implementer is told", &contract.implementer.rules);
    text += &numbered_list("The reviewer enforces", &contract.reviewer.rules);
    if text.is_empty() {
        text = "No rules. Add one with `codex-peek rule add TEXT`.".into();
    }

    let json = json!({
        "implementer": contract.implementer.rules,
        "reviewer": contract.reviewer.rules,
    });
    Ok(Report::new(text, json))
}

fn role(for_reviewer: bool) -> Role {
    if for_reviewer {
        Role::Reviewer
    } else {
        Role::Implementer
    }
}

fn numbered_list(title: &str, rules: &[String]) -> String {
    if rules.is_empty() {
        return String::new();
    }

    let mut text = format!("{title}:\n");
    for (rule, number) in rules.iter().zip(1..) {
        text += &format!("  {number}. {}\n", safe(rule));
    }
    text
}
