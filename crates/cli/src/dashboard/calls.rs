//! What the page can ask. Each call is one of the library's.

use std::path::PathBuf;

use codex_peek_bridge_core::{
    Error, Job, Project, ReviewOptions, ReviewQuery, SessionQuery, StatsQuery, Task,
};
use codex_peek_contract::{Contract, FindingId, Member, Mode, Request, secrets::mask_json};
use jiff::{SignedDuration, Timestamp, tz::TimeZone};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::{
    commands::{Context, jobs},
    output::Result,
};

const LISTED: u32 = 50;

#[derive(Deserialize)]
struct Envelope {
    /// Without one, that of the folder in which the server was started.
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

fn text(value: impl Serialize) -> Result<String> {
    Ok(serde_json::to_string(&value).map_err(std::io::Error::from)?)
}

pub fn answer(context: &Context, body: &[u8]) -> Result<String> {
    let Envelope { project, call } =
        serde_json::from_slice(body).map_err(|error| Error::Invalid(error.to_string()))?;
    let chosen = project.filter(|_| !matches!(call, Call::Projects));
    let context = &Context {
        cwd: chosen.unwrap_or(context.cwd.clone()),
        ..context.clone()
    };
    let (bridge, project) = (&context.bridge, context.project()?);
    match call {
        Call::Projects => {
            let mut all = bridge.known_worktrees()?;
            all.insert(project.root().into());
            text(json!({ "current": project.root(), "all": all }))
        }
        Call::Now => {
            let (status, turns, gauge) = (
                project.status()?,
                project.open_turns()?,
                project.glance()?.reviewer,
            );
            let (folder, is_set_up) = (context.short(project.root()), bridge.is_set_up());
            let (version, Contract { reviewer, gate, .. }) = project.versioned_contract()?;
            text(json!({
                "status": status, "turns": turns, "gauge": gauge, "folder": folder, "is_set_up": is_set_up,
                "version": version, "choices": [reviewer.model, reviewer.effort], "rounds": gate.rounds,
            }))
        }
        Call::Acknowledge => text(project.acknowledge()?),
        Call::Waive { ids, reason, stamp } => {
            text(project.waive_as_seen(stamp.as_deref(), &ids, &reason)?)
        }
        Call::Waivers { since } => text(project.waivers(since, LISTED)?),
        Call::Mode { mode } => text(project.set_mode(mode)?),
        Call::StartReview => text(jobs::start(
            context,
            Task::Review(ReviewOptions::default()),
        )?),
        Call::Reviews(query) => text(project.reviews(&query)?),
        Call::Review { id } => text(project.review_record(id)?),
        Call::Contract => {
            let values = Map::from_iter(project.contract()?.entries());
            text(
                json!({ "path": context.short(project.contract_path()), "values": values, "directive": Request::DIRECTIVE }),
            )
        }
        Call::Preview { edits } => text(project.preview(&edits)?),
        Call::SaveContract { seen, edits } => text(project.save_edits(&seen, &edits)?),
        Call::Catalogue { agent } => text(bridge.models(agent.agent)?),
        Call::Sessions {
            search,
            hidden,
            limit,
        } => {
            let (search, ids) = (
                Some(search).filter(|word| !word.is_empty()),
                bridge.hidden_sessions()?,
            );
            let (only, except) = if hidden {
                (Some(ids), Default::default())
            } else {
                (None, ids)
            };
            text(bridge.sessions(
                project.root(),
                &SessionQuery {
                    agent: None,
                    search,
                    limit: limit.map_or(LISTED as usize, usize::from),
                    only,
                    except,
                },
            ))
        }
        Call::Session { id } => {
            let mut conversation = bridge.find_log(&id, None)?.conversation()?;
            let left_out = conversation
                .turns
                .drain(..conversation.turns.len().saturating_sub(LISTED as usize))
                .len();
            let mut json = json!({ "conversation": conversation, "left_out": left_out });
            mask_json(&mut json);
            text(json)
        }
        Call::Link { id } => text(project.link_to(&id)?),
        Call::Unlink => text(project.unlink()?),
        Call::HideSession { id, hidden } => text(bridge.hide_session(&id, hidden)?),
        Call::DeleteSession { id } => text(project.delete_session(&id)?),
        Call::Stats { days, all } => {
            let zone = TimeZone::system();
            let first = days.map(|days| {
                Timestamp::now() - SignedDuration::from_hours((i64::from(days) - 1) * 24)
            });
            let since = first.map(|time| zone.to_datetime(time).date());
            text(bridge.stats(&StatsQuery {
                project: (!all).then_some(&project),
                since,
                zone,
            })?)
        }
        Call::Work => work(&project),
        Call::CancelJob { id } => text(bridge.cancel_job(&id)?),
    }
}

fn work(project: &Project) -> Result<String> {
    let brief = |job: Job| json!({ "id": job.id, "state": job.state, "started": job.started, "host": job.host, "title": job.task.title() });
    let (jobs, mut journal): (Vec<_>, _) = (
        project.jobs(LISTED)?.into_iter().map(brief).collect(),
        project.journal()?,
    );
    journal.truncate(LISTED as usize);
    text(
        json!({ "jobs": jobs, "runs": project.runs(LISTED)?, "journal": journal, "map": project.stored_map()? }),
    )
}
