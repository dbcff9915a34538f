//! `find`, `link` and `unlink`.

use codex_peek_bridge_core::SessionQuery;
use codex_peek_contract::text::{one_line, tail};
use codex_peek_rollout::Agent;
use serde_json::json;

use super::Context;
use crate::output::{Report, Result, age, safe, table};

pub fn find(
    context: &Context,
    search: Option<String>,
    agent: Option<Agent>,
    limit: usize,
) -> Result {
    let query = SessionQuery {
        agent,
        search,
        limit,
        ..SessionQuery::default()
    };
    let sessions = context.bridge.sessions(context.project()?.root(), &query);

    let mut rows = Vec::new();
    for session in &sessions {
        let summary = &session.summary;
        let folder = match &summary.header.cwd {
            Some(cwd) => tail(&context.display_path(cwd), 32).into_owned(),
            None => String::new(),
        };
        rows.push(vec![
            one_line(session.log.id(), 60),
            session.log.agent.to_string(),
            age(session.modified),
            one_line(summary.model.as_deref().unwrap_or("-"), 30),
            folder,
            one_line(summary.first_prompt.as_deref().unwrap_or("-"), 120),
        ]);
    }

    let titles = [
        "Session",
        "Agent",
        ">Age",
        "Model",
        "Folder",
        "First prompt",
    ];
    let text = if sessions.is_empty() {
        "No sessions found.".into()
    } else {
        table(&titles, rows)
    };
    Ok(Report::new(text, json!({ "sessions": sessions })))
}

/// Links the session with this id, or else the reviewer's newest.
pub fn link(context: &Context, id: Option<&str>) -> Result {
    let project = context.project()?;
    let link = match id {
        Some(id) => project.link_to(id)?,
        None => project.link_last()?,
    };

    let text = format!(
        "Reviews and questions now go to the {} session {}.",
        link.agent,
        safe(&link.thread)
    );
    Ok(Report::new(text, link))
}

pub fn unlink(context: &Context) -> Result {
    let link = context.project()?.unlink()?;
    let text = match &link {
        Some(link) => format!(
            "Unlinked {}. Each change now gets a fresh session.",
            safe(&link.thread)
        ),
        None => "No session was linked.".into(),
    };
    Ok(Report::new(text, json!({ "unlinked": link })))
}
