//! `on`, `off`, `config` and `rule`.

use std::process::Command;

use codex_peek_bridge_core::{Error, Project};
use codex_peek_contract::{Mode, Role, text::count};
use serde_json::{Value, json};

use super::Context;
use crate::{
    arguments::{Config, Rule},
    output::{Report, Result, lines, note, safe},
};

pub fn describe_gate(context: &Context, project: &Project) -> Result<String> {
    let (contract, root) = (project.contract()?, context.short(project.root()));
    let what = match contract.verify {
        Mode::Off => return Ok(format!("The gate is off in {root}.")),
        Mode::Code => "each change",
        Mode::PlanCode => "each plan and change",
        Mode::Always => "each plan, change and answer",
    };
    Ok(match &contract.reviewer.agent {
        members if members.is_empty() => {
            format!("The gate is on in {root}: each change must pass the checks.")
        }
        members if members.len() == 1 => {
            format!("The gate is on in {root}: {members} reviews {what}.")
        }
        members => format!("The gate is on in {root}: {members} all review {what}."),
    })
}

pub fn set_mode(context: &Context, mode: Mode) -> Result {
    let project = if mode == Mode::Off {
        context.project()
    } else {
        context.bridge.own_project(&context.cwd)
    }?;
    project.set_mode(mode)?;
    let mut text = describe_gate(context, &project)?;
    if mode == Mode::Off {
        let owed = project.status().map_or(0, |status| status.debt.len());
        text.extend(
            (owed > 0).then(|| format!(" The debt stays: {} without a pass.", count(owed, "file"))),
        );
    } else if !context.bridge.is_set_up() {
        text += "\nIt needs its hooks: run `codex-peek setup` once.";
    }
    Ok(Report::new(
        text,
        json!({ "mode": mode, "root": project.root() }),
    ))
}

/// A value as TOML spells it, near enough to paste into `config set`.
fn spelled(value: &Value) -> String {
    match value {
        Value::Array(items) => format!(
            "[{}]",
            items.iter().map(spelled).collect::<Vec<_>>().join(", ")
        ),
        Value::Object(check) if check["paths"] == json!([]) => spelled(&check["run"]),
        Value::Object(check) => format!(
            "{{ run = {}, paths = {} }}",
            spelled(&check["run"]),
            spelled(&check["paths"])
        ),
        other => other.to_string(),
    }
}

fn assignment(key: &str, value: &Value) -> String {
    safe(if value.is_null() {
        format!("# {key} is not set")
    } else {
        format!("{key} = {}", spelled(value))
    })
}

pub fn config(context: &Context, action: Config) -> Result {
    let project = context.project()?;
    let (path, changed) = (project.contract_path(), |key: &str| -> Result {
        let value = project.contract()?.get(key)?;
        Ok(Report::new(
            assignment(key, &value),
            json!({ "key": key, "value": value }),
        ))
    });
    match action {
        Config::Get { key: Some(key) } => Ok(match project.contract()?.get(&key)? {
            Value::Null => Report::raw(if context.json { "null" } else { "" }),
            Value::String(text) => Report::new(safe(&text), text),
            value => Report::new(safe(spelled(&value)), value),
        }),
        Config::Get { key: None } => {
            let contract = project.contract()?;
            Ok(Report::new(
                lines(
                    contract
                        .entries()
                        .iter()
                        .map(|(key, value)| assignment(key, value)),
                ),
                contract,
            ))
        }
        Config::Set { key, value } => project
            .edit_contract(|file| Ok(file.set(&key, &value)?))
            .and_then(|()| changed(&key)),
        Config::Unset { key } => project
            .edit_contract(|file| Ok(file.unset(&key)?))
            .and_then(|()| changed(&key)),
        Config::Path => Ok(Report::new(
            safe(path.display()),
            json!({ "path": path, "exists": path.exists() }),
        )),
        Config::Edit => edit(context, &project),
        Config::Export { file: None } => Ok(Report::new(
            project.contract_file()?.to_string(),
            project.contract()?,
        )),
        Config::Export { file: Some(file) } => {
            fs_err::write(&file, project.contract_file()?.to_string())?;
            Ok(Report::new(
                format!("Wrote {}.", safe(file.display())),
                json!({ "path": file }),
            ))
        }
        Config::Import { file } => {
            let contract = project.import_contract(&file)?;
            let checks =
                lines(contract.gate.checks.iter().map(|check| {
                    format!("This check will run on your machine: {}", safe(&check.run))
                }));
            Ok(Report::new(
                format!(
                    "Imported {}. {}\n{checks}",
                    safe(file.display()),
                    describe_gate(context, &project)?
                ),
                contract,
            ))
        }
    }
}

fn edit(context: &Context, project: &Project) -> Result {
    let draft = project.draft_contract()?;
    let environment = context.bridge.environment();
    let chosen = environment
        .get("VISUAL")
        .or(environment.get("EDITOR"))
        .and_then(|line| shlex::split(line.to_str()?))
        .filter(|words| !words.is_empty());
    let editor =
        chosen.unwrap_or_else(|| vec![if cfg!(windows) { "notepad" } else { "vi" }.into()]);
    let started = Command::new(&editor[0])
        .args(&editor[1..])
        .arg(draft.path())
        .status();
    started.map_err(|error| {
        Error::Invalid(format!(
            "the editor `{}` cannot be started: {error}; set EDITOR",
            editor[0]
        ))
    })?;
    let import = format!("`codex-peek config import {}`", draft.path().display());
    match project.save_draft(&draft) {
        Ok(true) => {}
        Ok(false) => note(&format!(
            "Nothing was changed. If the editor is still open, save there and run {import}."
        )),
        Err(error) => {
            note(&format!(
                "Your text was not saved as the contract, but it is kept. To use it, run {import}."
            ));
            return Err(error);
        }
    }
    Ok(Report::new(
        describe_gate(context, project)?,
        project.contract()?,
    ))
}

pub fn rule(context: &Context, action: Rule) -> Result {
    let project = context.project()?;
    let role = |reviewer| {
        if reviewer {
            Role::Reviewer
        } else {
            Role::Implementer
        }
    };
    let mut text = match action {
        Rule::List => String::new(),
        Rule::Add { reviewer, text } => project
            .edit_contract(|file| Ok(file.add_rule(role(reviewer), &text.join(" "))?))
            .map(|()| String::new())?,
        Rule::Remove { reviewer, number } => {
            format!(
                "Removed: {}\n",
                safe(project.edit_contract(|file| Ok(file.remove_rule(role(reviewer), number)?))?)
            )
        }
    };
    let contract = project.contract()?;
    for (title, rules) in [
        ("The implementer is told", &contract.implementer.rules),
        ("The reviewer enforces", &contract.reviewer.rules),
    ] {
        text.extend((!rules.is_empty()).then(|| {
            format!(
                "{title}:\n{}",
                lines(
                    rules
                        .iter()
                        .zip(1..)
                        .map(|(rule, n)| format!("  {n}. {}", safe(rule)))
                )
            )
        }));
    }
    if text.is_empty() {
        text = "No rules. Add one with `codex-peek rule add TEXT`.".into();
    }
    Ok(Report::new(
        text,
        json!({ "implementer": contract.implementer.rules, "reviewer": contract.reviewer.rules }),
    ))
}
