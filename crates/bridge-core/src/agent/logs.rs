//! Finding the logs of the agents' own sessions.

use codex_peek_contract::Hint;
use codex_peek_rollout::{Agent, Found, Log, discover, find};

use crate::sys::{Environment, Error, Result};

/// The logs of `agent`, or of all agents.
pub(crate) fn all_logs(environment: &Environment, agent: Option<Agent>) -> Found {
    let mut all = Found::default();
    for agent in chosen(agent) {
        let found = discover(agent, &environment.agent_home(agent));
        all.logs.extend(found.logs);
        all.errors.extend(found.errors);
    }
    all
}

/// The log whose session's id is `id`, or is the only one to start with it.
pub(crate) fn find_log(environment: &Environment, id: &str, agent: Option<Agent>) -> Result<Log> {
    for agent in chosen(agent) {
        if let Some(log) = find(agent, &environment.agent_home(agent), id) {
            return Ok(log);
        }
    }

    let mut matching = all_logs(environment, agent).logs;
    matching.retain(|log| !id.is_empty() && log.id().starts_with(id));
    match matching.len() {
        1 => Ok(matching.remove(0)),
        0 => {
            let whose = agent.map(|agent| format!("{agent} ")).unwrap_or_default();
            Err(
                Error::Refused(format!("no {whose}session has the id `{id}`"))
                    .with_hint(Hint::ListSessions),
            )
        }
        many => Err(Error::Invalid(format!(
            "{many} sessions start with `{id}`; give more of the id"
        ))),
    }
}

fn chosen(only: Option<Agent>) -> impl Iterator<Item = Agent> {
    Agent::ALL
        .into_iter()
        .filter(move |agent| only.is_none_or(|only| only == *agent))
}
