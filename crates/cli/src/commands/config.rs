//! `config`, which reads and changes the project's contract.

use std::{path::Path, process::Command};

use codex_peek_bridge_core::{Error, Project};
use codex_peek_contract::Contract;
use serde_json::{Value, json};

use super::{Context, mode::describe_gate};
use crate::{
    arguments::Config,
    output::{Report, Result, lines, print_note, safe},
};

pub fn config(context: &Context, action: Config) -> Result {
    let project = context.project()?;
    match action {
        Config::Get { key: Some(key) } => get(context, &project, &key),
        Config::Get { key: None } => get_all(&project),
        Config::Set { key, value } => {
            project.edit_contract(|file| Ok(file.set(&key, &value)?))?;
            report_new_value(&project, &key)
        }
        Config::Unset { key } => {
            project.edit_contract(|file| Ok(file.unset(&key)?))?;
            report_new_value(&project, &key)
        }
        Config::Path => {
            let path = project.contract_path();
            let json = json!({ "path": path, "exists": path.exists() });
            Ok(Report::new(safe(path.display()), json))
        }
        Config::Edit => edit(context, &project),
        Config::Export { file, personal } => export(&project, file.as_deref(), personal),
        Config::Import { file } => import(context, &project, &file),
    }
}

fn get(context: &Context, project: &Project, key: &str) -> Result {
    Ok(match project.contract()?.get(key)? {
        // A report whose JSON is null prints its text, so the text has to spell the null.
        Value::Null if context.json => Report::only_text("null"),
        Value::Null => Report::empty(),
        Value::String(text) => Report::new(safe(&text), text),
        value => Report::new(safe(as_toml(&value)), value),
    })
}

fn get_all(project: &Project) -> Result {
    let contract = project.contract()?;
    let entries = contract.entries();
    let text = lines(entries.iter().map(|(key, value)| assignment(key, value)));
    Ok(Report::new(text, contract))
}

fn report_new_value(project: &Project, key: &str) -> Result {
    let value = project.contract()?.get(key)?;
    let text = assignment(key, &value);
    Ok(Report::new(text, json!({ "key": key, "value": value })))
}

fn assignment(key: &str, value: &Value) -> String {
    let line = if value.is_null() {
        format!("# {key} is not set")
    } else {
        format!("{key} = {}", as_toml(value))
    };
    safe(line)
}

/// Writes a value close enough to TOML that it can be pasted into `config set`.
fn as_toml(value: &Value) -> String {
    match value {
        Value::Array(items) => {
            let items: Vec<_> = items.iter().map(as_toml).collect();
            format!("[{}]", items.join(", "))
        }
        // An object here is a check. One that applies to all paths is written as its command.
        Value::Object(check) if check["paths"] == json!([]) => as_toml(&check["run"]),
        Value::Object(check) => format!(
            "{{ run = {}, paths = {} }}",
            as_toml(&check["run"]),
            as_toml(&check["paths"])
        ),
        other => other.to_string(),
    }
}

fn export(project: &Project, file: Option<&Path>, with_personal: bool) -> Result {
    // This reports a damaged contract with its path.
    project.contract()?;
    let mut contract = project.contract_file()?;
    if !with_personal {
        contract = contract.shared()?;
    }
    let toml = contract.to_string();
    let Some(file) = file else {
        return Ok(Report::new(toml, contract.contract()?));
    };

    fs_err::write(file, toml)?;
    let text = format!("Wrote {}.", safe(file.display()));
    Ok(Report::new(text, json!({ "path": file })))
}

fn import(context: &Context, project: &Project, file: &Path) -> Result {
    let contract = project.import_contract(file)?;
    Ok(Report::new(
        describe_import(context, project, file, &contract)?,
        contract,
    ))
}

/// What is in force after the import of `file`, with all that it will run.
pub fn describe_import(
    context: &Context,
    project: &Project,
    file: &Path,
    contract: &Contract,
) -> Result<String> {
    let gate = describe_gate(context, project)?;
    let mut text = format!("Imported {}. {gate}\n", safe(file.display()));
    for check in &contract.gate.checks {
        let command = safe(&check.run);
        text += &format!("This check will run on your machine: {command}\n");
    }
    for (name, reviewer) in &contract.reviewers {
        let command = safe(reviewer.command.join(" "));
        text += &format!("The reviewer {name} is this command on your machine: {command}\n");
    }
    Ok(text)
}

/// Lets the user edit a copy of the contract, which replaces it only if it is valid.
fn edit(context: &Context, project: &Project) -> Result {
    let draft = project.draft_contract()?;
    run_editor(context, draft.path())?;

    let import = format!("`codex-peek config import {}`", draft.path().display());
    match project.save_draft(&draft) {
        Ok(true) => {}
        Ok(false) => print_note(&format!(
            "Nothing was changed. If the editor is still open, save there and run {import}."
        )),
        Err(error) => {
            print_note(&format!(
                "Your text was not saved as the contract, but it is kept. To use it, run {import}."
            ));
            return Err(error);
        }
    }

    let text = describe_gate(context, project)?;
    Ok(Report::new(text, project.contract()?))
}

/// Waits for the editor to end. Its exit status is ignored: what it saved is what counts.
fn run_editor(context: &Context, file: &Path) -> Result<()> {
    let words = editor_command(context);
    let program = &words[0];
    match Command::new(program).args(&words[1..]).arg(file).status() {
        Ok(_) => Ok(()),
        Err(error) => Err(Error::Invalid(format!(
            "the editor `{program}` cannot be started: {error}; set EDITOR"
        ))),
    }
}

/// The editor's program and arguments. The list is never empty.
fn editor_command(context: &Context) -> Vec<String> {
    let environment = context.bridge.environment();
    if let Some(variable) = environment.get("VISUAL").or(environment.get("EDITOR"))
        && let Some(line) = variable.to_str()
        && let Some(words) = shlex::split(line)
        && !words.is_empty()
    {
        return words;
    }

    let default = if cfg!(windows) { "notepad" } else { "vi" };
    vec![default.into()]
}
