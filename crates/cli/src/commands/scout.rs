//! `scout`.

use std::path::PathBuf;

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
    output::{Report, Result, age, lines, safe, table},
    progress::Spinner,
};

pub fn scout(context: &Context, action: Scout) -> Result {
    match action {
        Scout::Related { paths, limit } => related(context, &paths, limit),
        Scout::Map {
            task,
            path,
            dry_run,
        } => {
            let (project, request) = (
                context.project()?,
                MapRequest {
                    task: task.join(" "),
                    paths: absolute(context, &path),
                },
            );
            if dry_run {
                return project
                    .map_package(&request)
                    .map(|package| Report::new(safe(&package), json!({ "package": package })));
            }
            project
                .map(&request, &Spinner::new("scouting"))
                .map(map_report)
        }
        Scout::Show => {
            let none =
                || Error::Refused("there is no map yet; `codex-peek scout map` makes one".into());
            context
                .project()?
                .stored_map()?
                .map(map_report)
                .ok_or_else(none)
        }
        Scout::Journal => {
            let entries = context.project()?.journal()?;
            let empty = "No links yet. With `scout.enabled`, the findings of reviews add them.";
            Ok(Report::new(
                if entries.is_empty() {
                    empty.into()
                } else {
                    journal(&entries)
                },
                json!({ "entries": entries }),
            ))
        }
        Scout::Confirm(link) => mark(context, link, Mark::Confirm),
        Scout::Dispute(link) => mark(context, link, Mark::Dispute),
        Scout::Pin(link) => mark(context, link, Mark::Pin),
        Scout::Ban(link) => mark(context, link, Mark::Ban),
        Scout::Publish { ids } => {
            let done = context.project()?.publish(&ids)?;
            let mut text = format!(
                "Added {} to {}.\n",
                count(done.added.len(), "link"),
                context.short(&done.path)
            );
            text.extend((!done.doubted.is_empty()).then(|| {
                format!(
                    "No longer trusted, and yours to remove there:\n{}",
                    journal(&done.doubted)
                )
            }));
            Ok(Report::new(text, done))
        }
        Scout::Measure { path, commits } => {
            let project = context
                .bridge
                .own_project(path.as_ref().unwrap_or(&context.cwd))?;
            let replay = project.replay_history(commits, &Spinner::new("replaying"))?;
            let found = [
                ("scout related", replay.related),
                ("same folder", replay.same_folder),
                ("most often changed", replay.most_changed),
            ];
            let rows = found.map(|(name, found)| {
                vec![
                    name.into(),
                    found.to_string(),
                    format!(
                        "{}%",
                        (found * 100 + replay.commits / 2) / replay.commits.max(1)
                    ),
                ]
            });
            let title = format!(
                "The hidden file was in the top five, of {}:",
                count(replay.commits, "commit")
            );
            Ok(Report::new(
                format!("{title}\n{}", table(&["", ">", ">"], rows)),
                replay,
            ))
        }
    }
}

fn absolute(context: &Context, paths: &[PathBuf]) -> Vec<PathBuf> {
    paths.iter().map(|path| context.cwd.join(path)).collect()
}

pub fn related(context: &Context, paths: &[PathBuf], limit: usize) -> Result {
    let mut related = context.project()?.related(&absolute(context, paths))?;
    related.files.truncate(limit);
    let described = related.files.iter().map(|file| {
        format!(
            "{}\n{}",
            style(safe(&file.path)).bold(),
            lines(file.reasons.iter().map(|reason| format!("  {reason}")))
        )
    });
    let mut text = match (&related.seeds[..], &related.files[..]) {
        ([], _) => "Nothing has changed. Name the files to start from.\n".into(),
        (_, []) => "No related file was found.\n".into(),
        _ => described.collect::<String>(),
    };
    text.extend(related.thin_history.then(|| {
        format!(
            "History is too thin to tell what changes together: {} of these files.",
            count(related.commits, "commit")
        )
    }));
    Ok(Report::new(text, related))
}

pub fn map_report(stored: StoredMap) -> Report {
    let map = &stored.map;
    let parts = [
        ("Direct", &map.direct),
        ("Indirect", &map.indirect),
        ("Tests", &map.tests),
        ("Docs and config", &map.docs_and_config),
        ("Out of scope", &map.out_of_scope),
    ];
    let mut text = safe(&map.summary) + "\n";
    for (title, part) in parts.into_iter().filter(|(_, part)| !part.is_empty()) {
        let files = part.iter().map(|each| {
            format!(
                "  {}{}: {}",
                each.path,
                if each.exists { "" } else { " (no such file)" },
                each.reason
            )
        });
        text += &format!("\n{}\n{}", style(title).bold(), safe(lines(files)));
    }
    text += &format!(
        "\nBy {}, {} ago. ",
        safe(&stored.scout.agent),
        age(stored.time)
    );
    text.extend((!stored.stale.is_empty()).then(|| {
        format!(
            "STALE. Changed since: {}",
            one_line(&joined(&stored.stale), 400)
        )
    }));
    let is_fresh = stored.stale.is_empty();
    Report::new(text.trim_end(), stored).yes_if(is_fresh)
}

fn mark(context: &Context, link: LinkName, mark: Mark) -> Result {
    let project = context.project()?;
    let [one, other] = match link.second {
        Some(second) => [link.first.into(), second].map(|path| context.cwd.join(path)),
        None => project.journal_entry(&link.first)?.files.map(PathBuf::from),
    };
    let entry = project.mark_link([&one, &other], mark, link.note.as_deref())?;
    Ok(Report::new(journal(std::slice::from_ref(&entry)), entry))
}

fn journal(entries: &[JournalEntry]) -> String {
    let row = |entry: &JournalEntry| {
        vec![
            entry.id.clone(),
            entry.trust.to_string(),
            safe(entry.files.join(" and ")),
            safe(&entry.claim),
        ]
    };
    table(
        &["Entry", "Trust", "Files", "Claim"],
        entries.iter().map(row),
    )
}
