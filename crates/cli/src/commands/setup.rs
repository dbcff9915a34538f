//! `setup` and `uninstall`.

use std::{
    env,
    io::{self, IsTerminal, Write},
    path::PathBuf,
};

use codex_peek_bridge_core::{Health, Imported, Project, Setup, SetupOptions};
use codex_peek_contract::{Mode, secrets::mask};
use codex_peek_hook_protocol::Host;
use codex_peek_installer::FileChange;
use console::style;
use serde_json::json;

use super::{Context, config::describe_import, doctor::describe_diagnosis, mode::describe_gate};
use crate::{
    arguments,
    input::{ask, confirm},
    output::{Report, Result, indented, lines, print, safe},
};

/// Finds the hosts that are installed, and the path by which their hooks will run this program.
pub fn find_hosts(context: &Context) -> Result<Setup> {
    // The name that we were started by is tried first, since it may be a link that outlives an
    // upgrade. Its error is dropped, because the executable's own path is tried next.
    let invoked = env::args_os().next().map(PathBuf::from).unwrap_or_default();
    if let Ok(setup) = context.bridge.setup(&invoked, &context.cwd) {
        return Ok(setup);
    }
    context.bridge.setup(&env::current_exe()?, &context.cwd)
}

pub fn setup(context: &Context, arguments: &arguments::Setup) -> Result {
    let setup = find_hosts(context)?;
    let project = context.bridge.own_project(&context.cwd)?;
    let may_ask = !arguments.yes && !arguments.dry_run && io::stdin().is_terminal();
    let options = choose_options(&setup, arguments, may_ask)?;

    let plan = setup.plan(&project, &context.cwd, options)?;
    let description = describe_plan(&setup, options, &plan.changes, plan.imported.as_ref());

    let report = |text: String, changes: &[FileChange], mode: Option<Mode>| {
        let json = json!({
            "hosts": setup.hosts(),
            "changes": changes_json(changes),
            "imported": plan.imported,
            "mode": mode,
            "applied": !arguments.dry_run,
        });
        Report::new(text, json)
    };
    if arguments.dry_run {
        return Ok(report(
            description + "Nothing was changed.\n",
            &plan.changes,
            None,
        ));
    }

    preview(context, &description)?;
    if !arguments.yes && (!plan.changes.is_empty() || plan.imported.is_some()) {
        confirm("Go ahead?")?;
    }

    let (changes, mode) = setup.apply(&plan)?;
    let mut text = describe_changes(context, &changes);
    if !may_ask && setup.can_add_status_line()? {
        text +=
            "To see the gate in Claude Code's status line, run `codex-peek setup --statusline`.\n";
    }
    if mode.is_some() {
        text += &describe_gate(context, &project)?;
        text += "\n";
        text += &offer_team_contract(context, &project, may_ask)?;
        text += &offer_fallback(&setup, &project, may_ask)?;
    } else {
        text += "This is no git work tree, so the gate is not on here. Run `codex-peek on` in each project.\n";
    }
    text += &describe_problems(context, &setup, &project);
    Ok(report(text, &changes, mode))
}

/// Shows the repository's own contract and asks whether to take it over. `--yes` does not answer that, since its
/// checks would run on this machine.
fn offer_team_contract(context: &Context, project: &Project, may_ask: bool) -> Result<String> {
    let Some(team) = project.team_contract() else {
        return Ok(String::new());
    };
    let notice = safe(team.notice()) + "\n";
    if team.differences.is_empty() {
        return Ok(notice);
    }
    let text = fs_err::read_to_string(&team.path)?;
    let shown = format!(
        "This repository has a contract for its team:\n{}",
        indented(&safe(mask(&text)), "  ")
    );
    if !may_ask {
        return Ok(shown + &notice);
    }
    preview(context, &shown)?;
    if !ask("Import it? Its checks will run on this machine.")? {
        return Ok(notice);
    }
    let contract = project.import_contract(&team.path)?;
    describe_import(context, project, &team.path, &contract)
}

/// Asks whether the other agent should review when the first cannot, or else says how to choose that.
fn offer_fallback(setup: &Setup, project: &Project, may_ask: bool) -> Result<String> {
    let Some(agent) = setup.possible_fallback(project)? else {
        return Ok(String::new());
    };
    let offer = format!("{agent} review when the reviewer is out of quota or logged out");
    let list = format!("[\"{agent}\"]");
    if may_ask && ask(&format!("Let {offer}?"))? {
        project.edit_contract(|file| Ok(file.set("reviewer.fallback", &list)?))?;
        return Ok(format!("The fallback is {agent}.\n"));
    }
    Ok(format!(
        "To have {offer}, run `codex-peek config set reviewer.fallback '{list}'`.\n"
    ))
}

/// Takes the options from the arguments, and asks about the rest if it may.
fn choose_options(
    setup: &Setup,
    arguments: &arguments::Setup,
    may_ask: bool,
) -> Result<SetupOptions> {
    let mut replace_node_tool = !arguments.keep_node_hooks && !setup.node_tool_hooks()?.is_empty();
    if replace_node_tool && may_ask {
        replace_node_tool =
            ask("Replace the hooks of Codex Peek for Node? Its files stay as they are.")?;
    }

    let mut status_line = arguments.statusline;
    if !status_line && may_ask && setup.can_add_status_line()? {
        status_line = ask("Show the gate in Claude Code's status line?")?;
    }

    Ok(SetupOptions {
        trust: !arguments.no_trust,
        replace_node_tool,
        status_line,
    })
}

fn describe_plan(
    setup: &Setup,
    options: SetupOptions,
    changes: &[FileChange],
    imported: Option<&Imported>,
) -> String {
    let mut hosts = Vec::new();
    for found in setup.hosts() {
        hosts.push(match found.version {
            Some(version) => format!("{} {version}", found.host),
            None => found.host.to_string(),
        });
    }

    let mut text = coloured_diff(changes);
    text += &format!("Found {}.\n", hosts.join(", "));
    if options.replace_node_tool {
        text += "The hooks of Codex Peek for Node are replaced.\n";
    }
    if let Some(imported) = imported {
        let items = safe(imported.items.join("; "));
        text += &format!("Imported from Codex Peek for Node: {items}.\n");
    }

    let has_codex = setup.hosts().iter().any(|found| found.host == Host::Codex);
    if has_codex && options.trust && !changes.is_empty() {
        text += "Codex is told to trust these hooks and to start our MCP server. Both run outside its sandbox.\n";
    }
    text
}

fn describe_changes(context: &Context, changes: &[FileChange]) -> String {
    if changes.is_empty() {
        return "The hooks were up to date.\n".into();
    }
    let paths = changes
        .iter()
        .map(|change| context.display_path(&change.path));
    lines(paths.map(|path| format!("Changed {path}")))
}

/// What `doctor` would report as a problem, without its warnings.
fn describe_problems(context: &Context, setup: &Setup, project: &Project) -> String {
    let mut checks = setup.diagnose(project, &context.cwd);
    checks.retain(|check| check.health == Health::Problem);
    lines(checks.iter().map(describe_diagnosis))
}

pub fn uninstall(context: &Context, yes: bool, purge: bool) -> Result {
    let setup = find_hosts(context)?;
    let state = context.display_path(context.bridge.environment().state());

    let planned = setup.plan_uninstall()?;
    preview(context, &coloured_diff(&planned))?;
    if !yes {
        if purge {
            confirm(&format!(
                "Remove the hooks, and delete every contract and proof in {state}?"
            ))?;
        } else if !planned.is_empty() {
            confirm("Remove the hooks?")?;
        }
    }

    let changes = setup.uninstall(purge)?;
    let about_hooks = if changes.is_empty() {
        "No hooks were installed."
    } else {
        "The hooks are removed."
    };
    let about_state = if purge && setup.runs_folder().is_some() {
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
        format!("{about_hooks} {about_state}"),
        json!({ "changes": changes_json(&changes), "purged": purge }),
    ))
}

/// The diff of all changes, with secrets masked, since the hosts' settings may hold keys.
fn coloured_diff(changes: &[FileChange]) -> String {
    let diff: String = changes.iter().map(FileChange::diff).collect();
    let diff = safe(mask(&diff));
    lines(diff.lines().map(|line| match line.as_bytes() {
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

/// Shows what is about to happen. With `--json` it goes to stderr, so that stdout stays valid JSON.
fn preview(context: &Context, text: &str) -> io::Result<()> {
    if context.json {
        write!(io::stderr(), "{text}")
    } else {
        print(text)
    }
}
