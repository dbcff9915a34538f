//! `setup`, `uninstall` and `doctor`.

use std::{
    env,
    io::{self, IsTerminal, Write},
    path::PathBuf,
};

use codex_peek_bridge_core::{Diagnosis, Error, Health, Setup, SetupOptions};
use codex_peek_contract::secrets::mask;
use codex_peek_hook_protocol::Host;
use codex_peek_installer::FileChange;
use console::style;
use serde_json::json;

use super::{Context, contract::describe_gate};
use crate::{
    arguments,
    output::{Report, Result, lines, print, safe},
};

fn find_hosts(context: &Context) -> Result<Setup> {
    let invoked = env::args_os().next().map(PathBuf::from).unwrap_or_default();
    context
        .bridge
        .setup(&invoked, &context.cwd)
        .or_else(|_| context.bridge.setup(&env::current_exe()?, &context.cwd))
}

fn diff(changes: &[FileChange]) -> String {
    let whole = safe(mask(
        &changes.iter().map(FileChange::diff).collect::<String>(),
    ));
    lines(whole.lines().map(|line| match line.as_bytes() {
        [b'+', b'+', b'+', ..] | [b'-', b'-', b'-', ..] => style(line).bold(),
        [b'+', ..] => style(line).green(),
        [b'-', ..] => style(line).red(),
        _ => style(line).dim(),
    }))
}

fn changes_json(changes: &[FileChange]) -> Vec<serde_json::Value> {
    changes
        .iter()
        .map(|change| json!({ "path": change.path, "diff": mask(&change.diff()) }))
        .collect()
}

/// Shows what is about to happen, where it cannot spoil JSON.
fn preview(context: &Context, text: &str) -> io::Result<()> {
    if context.json {
        write!(io::stderr(), "{text}")
    } else {
        print(text)
    }
}

fn ask(question: &str) -> Result<bool> {
    write!(io::stderr(), "{question} [y/N] ")?;
    let mut answer = String::new();
    if io::stdin().read_line(&mut answer)? == 0 {
        writeln!(io::stderr())?;
        return Err(Error::Refused(
            "no answer came, so nothing was changed; pass --yes to go ahead".into(),
        ));
    }
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}

fn confirm(question: &str) -> Result<()> {
    if ask(question)? {
        Ok(())
    } else {
        Err(Error::Refused("nothing was changed".into()))
    }
}

pub fn setup(context: &Context, arguments: &arguments::Setup) -> Result {
    let (setup, project) = (
        find_hosts(context)?,
        context.bridge.own_project(&context.cwd)?,
    );
    let may_ask = !arguments.yes && !arguments.dry_run && io::stdin().is_terminal();
    let has_node_tool = !arguments.keep_node_hooks && !setup.node_tool_hooks()?.is_empty();
    let options = SetupOptions {
        trust: !arguments.no_trust,
        replace_node_tool: has_node_tool
            && (!may_ask
                || ask("Replace the hooks of Codex Peek for Node? Its files stay as they are.")?),
        status_line: arguments.statusline
            || (may_ask
                && setup.can_add_status_line()?
                && ask("Show the gate in Claude Code's status line?")?),
    };
    let mut changes = setup.plan_install(options)?;
    let is_new = !project.contract_path().exists();
    let imported = if is_new && project.is_git() {
        setup.read_node_tool(&project, &context.cwd)?
    } else {
        None
    };

    let found = setup.hosts().iter().map(|found| {
        format!(
            "{}{}",
            found.host,
            found
                .version
                .map(|version| format!(" {version}"))
                .unwrap_or_default()
        )
    });
    let mut plan = format!(
        "{}Found {}.\n",
        diff(&changes),
        found.collect::<Vec<_>>().join(" and ")
    );
    let has_codex = setup.hosts().iter().any(|found| found.host == Host::Codex);
    plan += &lines(
        [
            (options.replace_node_tool).then(|| "The hooks of Codex Peek for Node are replaced.".to_owned()),
            imported
                .as_ref()
                .map(|imported| format!("Imported from Codex Peek for Node: {}.", safe(imported.items.join("; ")))),
            (has_codex && options.trust && !changes.is_empty()).then(|| {
                "Codex is told to trust these hooks and to start our MCP server. Both run outside its sandbox.".into()
            }),
        ]
        .into_iter()
        .flatten(),
    );
    let (mut text, mut mode) = (String::new(), None);
    if arguments.dry_run {
        text = plan + "Nothing was changed.\n";
    } else {
        preview(context, &plan)?;
        if !arguments.yes && (!changes.is_empty() || imported.is_some()) {
            confirm("Go ahead?")?;
        }
        changes = setup.install(options)?;
        imported
            .iter()
            .try_for_each(|imported| project.adopt(imported))?;
        mode = setup.turn_on(&project, is_new && imported.is_none())?;
        text += &lines(
            changes
                .iter()
                .map(|change| format!("Changed {}", context.short(&change.path))),
        );
        text += &lines(
            [
                changes.is_empty().then(|| "The hooks were up to date.".to_owned()),
                (!may_ask && setup.can_add_status_line()?).then(|| {
                    "To see the gate in Claude Code's status line, run `codex-peek setup --statusline`.".into()
                }),
                Some(if mode.is_some() {
                    describe_gate(context, &project)?
                } else {
                    "This is no git work tree, so the gate is not on here. Run `codex-peek on` in each project.".into()
                }),
            ]
            .into_iter()
            .flatten(),
        );
        let problems: Vec<_> = setup
            .diagnose(&project, &context.cwd)
            .into_iter()
            .filter(|found| found.health == Health::Problem)
            .collect();
        text += &describe(&problems);
    }
    Ok(Report::new(
        text,
        json!({ "hosts": setup.hosts(), "changes": changes_json(&changes), "imported": imported, "mode": mode, "applied": !arguments.dry_run }),
    ))
}

pub fn uninstall(context: &Context, yes: bool, purge: bool) -> Result {
    let (setup, state) = (
        find_hosts(context)?,
        context.short(context.bridge.environment().state()),
    );
    let planned = setup.plan_uninstall()?;
    preview(context, &diff(&planned))?;
    if !yes && (purge || !planned.is_empty()) {
        confirm(&if purge {
            format!("Remove the hooks, and delete every contract and proof in {state}?")
        } else {
            "Remove the hooks?".into()
        })?;
    }
    let changes = setup.uninstall(purge)?;
    let hooks = if changes.is_empty() {
        "No hooks were installed."
    } else {
        "The hooks are removed."
    };
    let rest = if purge && context.bridge.environment().state().join("runs").exists() {
        format!(
            "Our state is deleted, but for the patches and worktrees of tasks in {state}/runs, which may hold work. \
             Once you remove that folder, run `git worktree prune` in each project."
        )
    } else if purge {
        format!("Our state in {state} is deleted.")
    } else {
        format!("Contracts and proofs stay in {state}; --purge deletes them.")
    };
    Ok(Report::new(
        format!("{hooks} {rest}"),
        json!({ "changes": changes_json(&changes), "purged": purge }),
    ))
}

pub fn doctor(context: &Context, fix: bool) -> Result {
    let setup = find_hosts(context)?;
    let repaired = if fix { setup.repair()? } else { Vec::new() };
    let checks = setup.diagnose(&context.project()?, &context.cwd);
    let healthy = checks.iter().all(|check| check.health != Health::Problem);
    let text = lines(repaired.iter().map(safe)) + &describe(&checks);
    Ok(Report::new(
        text,
        json!({ "healthy": healthy, "checks": checks, "repaired": repaired }),
    )
    .yes_if(healthy))
}

fn describe(checks: &[Diagnosis]) -> String {
    lines(checks.iter().map(|check| {
        let mark = match check.health {
            Health::Ok => style("ok     ").green(),
            Health::Warning => style("warning").yellow(),
            Health::Problem => style("problem").red().bold(),
        };
        let remedy = check
            .remedy
            .as_ref()
            .map(|remedy| format!("\n         {}", safe(remedy)))
            .unwrap_or_default();
        format!("{mark}  {}: {}{remedy}", check.topic, safe(&check.message))
    }))
}
