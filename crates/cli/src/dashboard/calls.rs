//! The calls that the page can make, each answered from the library as JSON.

use std::path::PathBuf;

use codex_peek_bridge_core::{
    Error, Project, ReviewOptions, ReviewQuery, SessionQuery, StatsQuery, Task,
};
use codex_peek_contract::{Contract, FindingId, Member, Mode, Request, secrets::mask_json};
use jiff::{SignedDuration, Timestamp, tz::TimeZone};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::{
    commands::{Context, jobs},
    output::Result,
};

/// How many items a list holds, unless the call gives a limit.
const LIST_LIMIT: u32 = 50;

#[derive(Deserialize)]
struct Envelope {
    /// The project that the call is about. The default is where the server was started.
    project: Option<PathBuf>,
    #[serde(flatten)]
    call: Call,
}

#[derive(Deserialize)]
#[serde(tag = "call", rename_all = "snake_case")]
enum Call {
    Projects,
    Now,
    Acknowledge,
    Waive {
        ids: Vec<FindingId>,
        reason: String,
        stamp: Option<String>,
    },
    Waivers {
        since: Option<Timestamp>,
    },
    Mode {
        mode: Mode,
    },
    StartReview,
    Reviews(ReviewQuery),
    Review {
        id: i64,
    },
    Contract,
    Preview {
        edits: Map<String, Value>,
    },
    SaveContract {
        seen: Map<String, Value>,
        edits: Map<String, Value>,
    },
    Catalogue {
        agent: Member,
    },
    Sessions {
        search: String,
        hidden: bool,
        limit: Option<u16>,
    },
    Session {
        id: String,
    },
    Link {
        id: String,
    },
    Unlink,
    HideSession {
        id: String,
        hidden: bool,
    },
    DeleteSession {
        id: String,
    },
    Stats {
        days: Option<u16>,
        all: bool,
    },
    Work,
    CancelJob {
        id: String,
    },
}

/// Answers the call in a request's body.
pub fn answer(server_context: &Context, body: &[u8]) -> Result<String> {
    let Envelope { project, call } =
        serde_json::from_slice(body).map_err(|error| Error::Invalid(error.to_string()))?;

    // `Projects` reports the server's own project as the current one, whichever the page shows.
    let mut context = server_context.clone();
    if let Some(folder) = project
        && !matches!(call, Call::Projects)
    {
        context.cwd = folder;
    }
    dispatch(&context, call)
}

fn dispatch(context: &Context, call: Call) -> Result<String> {
    let bridge = &context.bridge;
    let project = context.project()?;
    match call {
        Call::Projects => projects(context, &project),
        Call::Now => now(context, &project),
        Call::Acknowledge => to_json(project.acknowledge()?),
        Call::Waive { ids, reason, stamp } => {
            to_json(project.waive_as_seen(stamp.as_deref(), &ids, &reason)?)
        }
        Call::Waivers { since } => to_json(project.waivers(since, LIST_LIMIT)?),
        Call::Mode { mode } => to_json(project.set_mode(mode)?),
        Call::StartReview => {
            let task = Task::Review(ReviewOptions::default());
            to_json(jobs::start(context, task)?)
        }
        Call::Reviews(query) => to_json(project.reviews(&query)?),
        Call::Review { id } => to_json(project.review_record(id)?),
        Call::Contract => contract(context, &project),
        Call::Preview { edits } => to_json(project.preview(&edits)?),
        Call::SaveContract { seen, edits } => to_json(project.save_edits(&seen, &edits)?),
        Call::Catalogue { agent } => to_json(bridge.models(agent.agent)?),
        Call::Sessions {
            search,
            hidden,
            limit,
        } => sessions(context, &project, search, hidden, limit),
        Call::Session { id } => session(context, &id),
        Call::Link { id } => to_json(project.link_to(&id)?),
        Call::Unlink => to_json(project.unlink()?),
        Call::HideSession { id, hidden } => to_json(bridge.hide_session(&id, hidden)?),
        Call::DeleteSession { id } => to_json(project.delete_session(&id)?),
        Call::Stats { days, all } => stats(context, &project, days, all),
        Call::Work => work(&project),
        Call::CancelJob { id } => to_json(bridge.cancel_job(&id)?),
    }
}

fn to_json(value: impl Serialize) -> Result<String> {
    Ok(serde_json::to_string(&value).map_err(std::io::Error::from)?)
}

fn projects(context: &Context, project: &Project) -> Result<String> {
    let mut all = context.bridge.known_worktrees()?;
    all.insert(project.root().into());
    to_json(json!({ "current": project.root(), "all": all }))
}

fn now(context: &Context, project: &Project) -> Result<String> {
    let status = project.status()?;
    let turns = project.open_turns()?;
    let gauge = project.glance()?.reviewer;
    let is_set_up = context.bridge.is_set_up();
    let (version, Contract { reviewer, gate, .. }) = project.versioned_contract()?;

    to_json(json!({
        "status": status,
        "turns": turns,
        "gauge": gauge,
        "folder": context.display_path(project.root()),
        "is_set_up": is_set_up,
        "version": version,
        "choices": [reviewer.model, reviewer.effort],
        "rounds": gate.rounds,
    }))
}

fn contract(context: &Context, project: &Project) -> Result<String> {
    let values = Map::from_iter(project.contract()?.entries());
    to_json(json!({
        "path": context.display_path(project.contract_path()),
        "values": values,
        "directive": Request::DIRECTIVE,
    }))
}

/// Lists either the sessions that the user has hidden, or all the others.
fn sessions(
    context: &Context,
    project: &Project,
    search: String,
    hidden: bool,
    limit: Option<u16>,
) -> Result<String> {
    let mut query = SessionQuery {
        limit: limit.map_or(LIST_LIMIT as usize, usize::from),
        ..SessionQuery::default()
    };
    if !search.is_empty() {
        query.search = Some(search);
    }

    let hidden_ids = context.bridge.hidden_sessions()?;
    if hidden {
        query.only = Some(hidden_ids);
    } else {
        query.except = hidden_ids;
    }
    to_json(context.bridge.sessions(project.root(), &query))
}

/// The last turns of a session's conversation, with secrets masked.
fn session(context: &Context, id: &str) -> Result<String> {
    let mut conversation = context.bridge.find_log(id, None)?.conversation()?;
    let left_out = conversation.turns.len().saturating_sub(LIST_LIMIT as usize);
    conversation.turns.drain(..left_out);

    let mut json = json!({ "conversation": conversation, "left_out": left_out });
    mask_json(&mut json);
    to_json(json)
}

fn stats(context: &Context, project: &Project, days: Option<u16>, all: bool) -> Result<String> {
    let zone = TimeZone::system();
    let since = days.map(|days| {
        // Today counts as one of the days.
        let days_back = i64::from(days) - 1;
        let start = Timestamp::now() - SignedDuration::from_hours(days_back * 24);
        zone.to_datetime(start).date()
    });

    let query = StatsQuery {
        project: if all { None } else { Some(project) },
        since,
        zone,
    };
    to_json(context.bridge.stats(&query)?)
}

/// The background jobs, the delegated runs, and the scout's journal and map.
fn work(project: &Project) -> Result<String> {
    let mut jobs = Vec::new();
    for job in project.jobs(LIST_LIMIT)? {
        jobs.push(json!({
            "id": job.id,
            "state": job.state,
            "started": job.started,
            "host": job.host,
            "title": job.task.title(),
        }));
    }

    let mut journal = project.journal()?;
    journal.truncate(LIST_LIMIT as usize);

    to_json(json!({
        "jobs": jobs,
        "runs": project.runs(LIST_LIMIT)?,
        "journal": journal,
        "map": project.stored_map()?,
    }))
}
