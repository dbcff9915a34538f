//! The calls that the page can make, each answered from the library as JSON.

use std::path::PathBuf;

use codex_peek_bridge_core::{Error, Project, ReviewOptions, ReviewQuery, Stats, StatsQuery, Task};
use codex_peek_contract::{FindingId, Member, Mode, Request};
use jiff::{SignedDuration, Timestamp, tz::TimeZone};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::answers::{Answer, Now, Projects, SavedContract};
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
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(tag = "call", rename_all = "snake_case")]
pub(super) enum Call {
    Projects,
    Now,
    Acknowledge,
    Waive {
        ids: Vec<FindingId>,
        reason: String,
        stamp: Option<String>,
    },
    Waivers {
        #[cfg_attr(test, schemars(with = "Option<String>"))]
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
    let answer = dispatch(&context, call)?;
    Ok(serde_json::to_string(&answer).map_err(std::io::Error::from)?)
}

fn dispatch(context: &Context, call: Call) -> Result<Answer> {
    let bridge = &context.bridge;
    let project = context.project()?;
    let answer = match call {
        Call::Projects => Answer::Projects(projects(context, &project)?),
        Call::Now => Answer::Now(now(context, &project)?),
        Call::Acknowledge => Answer::Acknowledge(project.acknowledge()?),
        Call::Waive { ids, reason, stamp } => {
            Answer::Waive(project.waive_as_seen(stamp.as_deref(), &ids, &reason)?)
        }
        Call::Waivers { since } => Answer::Waivers(project.waivers(since, LIST_LIMIT)?),
        Call::Mode { mode } => {
            project.set_mode(mode)?;
            Answer::Mode(())
        }
        Call::StartReview => {
            let task = Task::Review(ReviewOptions::default());
            Answer::StartReview(jobs::start(context, task)?)
        }
        Call::Reviews(query) => Answer::Reviews(project.reviews(&query)?),
        Call::Review { id } => Answer::Review(project.review_record(id)?),
        Call::Contract => Answer::Contract(contract(context, &project)?),
        Call::Preview { edits } => Answer::Preview(project.preview(&edits)?),
        Call::SaveContract { seen, edits } => {
            project.save_edits(&seen, &edits)?;
            Answer::SaveContract(())
        }
        Call::Catalogue { agent } => Answer::Catalogue(bridge.models(&agent.agent)?),
        Call::Sessions {
            search,
            hidden,
            limit,
        } => {
            let limit = limit.map_or(LIST_LIMIT as usize, usize::from);
            Answer::Sessions(project.search_sessions(&search, hidden, limit)?)
        }
        Call::Session { id } => Answer::Session(bridge.session_tail(&id, LIST_LIMIT as usize)?),
        Call::Link { id } => Answer::Link(project.link_to(&id)?),
        Call::Unlink => Answer::Unlink(project.unlink()?),
        Call::HideSession { id, hidden } => {
            bridge.hide_session(&id, hidden)?;
            Answer::HideSession(())
        }
        Call::DeleteSession { id } => {
            project.delete_session(&id)?;
            Answer::DeleteSession(())
        }
        Call::Stats { days, all } => Answer::Stats(stats(context, &project, days, all)?),
        Call::Work => Answer::Work(project.work(LIST_LIMIT)?),
        Call::CancelJob { id } => Answer::CancelJob(bridge.cancel_job(&id)?),
    };
    Ok(answer)
}

fn projects(context: &Context, project: &Project) -> Result<Projects> {
    let current = PathBuf::from(project.root());
    let mut all = context.bridge.known_worktrees()?;
    all.insert(current.clone());
    Ok(Projects { current, all })
}

fn now(context: &Context, project: &Project) -> Result<Now> {
    let overview = project.overview()?;
    Ok(Now {
        status: overview.status,
        turns: overview.turns,
        gauge: overview.gauge,
        folder: context.display_path(project.root()),
        is_set_up: overview.is_set_up,
        version: overview.contract_version,
        choices: [overview.model, overview.effort],
        rounds: overview.rounds,
    })
}

fn contract(context: &Context, project: &Project) -> Result<SavedContract> {
    Ok(SavedContract {
        path: context.display_path(project.contract_path()),
        values: Map::from_iter(project.contract()?.entries()),
        directive: Request::DIRECTIVE,
    })
}

fn stats(context: &Context, project: &Project, days: Option<u16>, all: bool) -> Result<Stats> {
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
    context.bridge.stats(&query)
}
