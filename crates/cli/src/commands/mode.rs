//! `on` and `off`.

use codex_peek_bridge_core::Project;
use codex_peek_contract::{Mode, text::count};
use serde_json::json;

use super::Context;
use crate::output::{Report, Result, safe};

pub fn set_mode(context: &Context, mode: Mode) -> Result {
    let project = if mode == Mode::Off {
        context.project()?
    } else {
        context.bridge.own_project(&context.cwd)?
    };
    project.set_mode(mode)?;

    let mut text = describe_gate(context, &project)?;
    if mode == Mode::Off {
        // The gate is already off, so a status that cannot be read must not fail the command.
        if let Ok(status) = project.status()
            && !status.debt.is_empty()
        {
            let files = count(status.debt.len(), "file");
            text += &format!(" The unreviewed changes in {files} stay on record.");
        }
    } else if !context.bridge.is_set_up() {
        text += "\nIt needs its hooks: run `codex-peek setup` once.";
    }
    if mode != Mode::Off
        && let Some(team) = project.team_contract()
    {
        text += &format!("\n{}", safe(team.notice()));
    }
    Ok(Report::new(
        text,
        json!({ "mode": mode, "root": project.root() }),
    ))
}

/// One sentence that says whether the gate is on, and who reviews what.
pub fn describe_gate(context: &Context, project: &Project) -> Result<String> {
    let contract = project.contract()?;
    let root = context.display_path(project.root());
    let what = match contract.verify {
        Mode::Off => return Ok(format!("The gate is off in {root}.")),
        Mode::Code => "each change",
        Mode::PlanCode => "each plan and change",
        Mode::Always => "each plan, change and answer",
    };

    let reviewers = &contract.reviewer.agent;
    Ok(match reviewers.len() {
        0 => format!("The gate is on in {root}: each change must pass the checks."),
        1 => format!("The gate is on in {root}: {reviewers} reviews {what}."),
        _ => format!("The gate is on in {root}: {reviewers} all review {what}."),
    })
}
