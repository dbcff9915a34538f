//! `scout`.

use std::path::{Path, PathBuf};

use codex_peek_bridge_core::{
    Error,
    scout::{JournalEntry, MapRequest, Mark, StoredMap},
};
use codex_peek_contract::text::{count, joined, one_line};
use console::style;
use serde_json::json;

use super::Context;
use crate::{
    arguments::{LinkName, Scout},
    output::{Report, Result, age, lines, percent, safe, table},
    progress::Spinner,
};

pub fn scout(context: &Context, action: Scout) -> Result {
    match action {
        Scout::Related { paths, limit } => related(context, &paths, limit),
        Scout::Map {
            task,
            path,
            dry_run,
        } => make_map(context, &task, &path, dry_run),
        Scout::Show => show_map(context),
        Scout::Journal => journal(context),
        Scout::Confirm(link) => mark(context, link, Mark::Confirm),
        Scout::Dispute(link) => mark(context, link, Mark::Dispute),
        Scout::Pin(link) => mark(context, link, Mark::Pin),
        Scout::Ban(link) => mark(context, link, Mark::Ban),
        Scout::Publish { ids } => publish(context, &ids),
        Scout::Measure { path, commits } => measure(context, path.as_deref(), commits),
    }
}

fn absolute_paths(context: &Context, paths: &[PathBuf]) -> Vec<PathBuf> {
    paths.iter().map(|path| context.absolute(path)).collect()
}

pub fn related(context: &Context, paths: &[PathBuf], limit: usize) -> Result {
    let mut related = context
        .project()?
        .related(&absolute_paths(context, paths))?;
    related.files.truncate(limit);

    let mut text = String::new();
    if related.seeds.is_empty() {
        text += "Nothing has changed. Name the files to start from.\n";
    } else if related.files.is_empty() {
        text += "No related file was found.\n";
    } else {
        for file in &related.files {
            text += &format!("{}\n", style(safe(&file.path)).bold());
            text += &lines(file.reasons.iter().map(|reason| format!("  {reason}")));
        }
    }

    if related.thin_history {
        text += &format!(
            "History is too thin to tell what changes together: {} of these files.",
            count(related.commits, "commit")
        );
    }
    Ok(Report::new(text, related))
}

fn make_map(context: &Context, task: &[String], paths: &[PathBuf], dry_run: bool) -> Result {
    let project = context.project()?;
    let request = MapRequest {
        task: task.join(" "),
        paths: absolute_paths(context, paths),
    };
    if dry_run {
        let package = project.map_package(&request)?;
        return Ok(Report::new(safe(&package), json!({ "package": package })));
    }

    let map = project.map(&request, &Spinner::new("scouting"))?;
    Ok(map_report(map))
}

fn show_map(context: &Context) -> Result {
    match context.project()?.stored_map()? {
        Some(map) => Ok(map_report(map)),
        None => Err(Error::Refused(
            "there is no map yet; `codex-peek scout map` makes one".into(),
        )),
    }
}

pub fn map_report(stored: StoredMap) -> Report {
    let map = &stored.map;
    let sections = [
        ("Direct", &map.direct),
        ("Indirect", &map.indirect),
        ("Tests", &map.tests),
        ("Docs and config", &map.docs_and_config),
        ("Out of scope", &map.out_of_scope),
    ];

    let mut text = safe(&map.summary) + "\n";
    for (title, impacts) in sections {
        if impacts.is_empty() {
            continue;
        }
        let files = impacts.iter().map(|impact| {
            let warning = if impact.exists { "" } else { " (no such file)" };
            format!("  {}{warning}: {}", impact.path, impact.reason)
        });
        text += &format!("\n{}\n{}", style(title).bold(), safe(lines(files)));
    }

    text += &format!(
        "\nBy {}, {} ago. ",
        safe(&stored.scout.agent),
        age(stored.time)
    );
    let is_fresh = stored.stale.is_empty();
    if !is_fresh {
        let changed = one_line(&joined(&stored.stale), 400);
        text += &format!("STALE. Changed since: {changed}");
    }
    Report::new(text.trim_end(), stored).yes_if(is_fresh)
}

fn journal(context: &Context) -> Result {
    let entries = context.project()?.journal()?;
    let text = if entries.is_empty() {
        "No links yet. With `scout.enabled`, the findings of reviews add them.".into()
    } else {
        journal_table(&entries)
    };
    Ok(Report::new(text, json!({ "entries": entries })))
}

/// Marks a link, which is named either by its two files or by its journal entry.
fn mark(context: &Context, link: LinkName, mark: Mark) -> Result {
    let project = context.project()?;
    let [one, other] = match link.second {
        Some(second) => [context.absolute(link.first), context.absolute(second)],
        None => project.journal_entry(&link.first)?.files.map(PathBuf::from),
    };

    let entry = project.mark_link([&one, &other], mark, link.note.as_deref())?;
    let text = journal_table(std::slice::from_ref(&entry));
    Ok(Report::new(text, entry))
}

fn publish(context: &Context, ids: &[String]) -> Result {
    let published = context.project()?.publish(ids)?;

    let mut text = format!(
        "Added {} to {}.\n",
        count(published.added.len(), "link"),
        context.display_path(&published.path)
    );
    if !published.doubted.is_empty() {
        text += "No longer trusted, and yours to remove there:\n";
        text += &journal_table(&published.doubted);
    }
    Ok(Report::new(text, published))
}

fn journal_table(entries: &[JournalEntry]) -> String {
    let rows = entries.iter().map(|entry| {
        vec![
            entry.id.clone(),
            entry.trust.to_string(),
            safe(entry.files.join(" and ")),
            safe(&entry.claim),
        ]
    });
    table(&["Entry", "Trust", "Files", "Claim"], rows)
}

fn measure(context: &Context, path: Option<&Path>, commits: usize) -> Result {
    let project = context.bridge.own_project(path.unwrap_or(&context.cwd))?;
    let replay = project.replay_history(commits, &Spinner::new("replaying"))?;

    let hits_by_method = [
        ("scout related", replay.related),
        ("same folder", replay.same_folder),
        ("most often changed", replay.most_changed),
    ];
    let rows = hits_by_method.map(|(method, hits)| {
        let share = percent(hits as u64, replay.commits as u64);
        vec![method.into(), hits.to_string(), share]
    });

    let text = format!(
        "The hidden file was in the top five, of {}:\n{}",
        count(replay.commits, "commit"),
        table(&["", ">", ">"], rows)
    );
    Ok(Report::new(text, replay))
}
