//! Views that combine several operations, for a front end that shows them together.

use std::io;

use codex_peek_contract::secrets::mask_json;
use serde::Serialize;
use serde_json::Value;

use super::{Gauge, SessionInfo, SessionQuery, Status, TurnInfo};
use crate::{
    app::{Bridge, Project},
    sys::Result,
};

/// What the implementer and the reviewer of a worktree are doing now.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Overview {
    /// The state of the gate.
    pub status: Status,
    /// The turns that are open.
    pub turns: Vec<TurnInfo>,
    /// What the reviewer has left, if it has a session here.
    pub gauge: Option<Gauge>,
    /// Whether the hooks are installed.
    pub is_set_up: bool,
    /// A value that changes when the contract does.
    pub contract_version: String,
    /// The reviewer's model, if the contract chooses one.
    pub model: Option<String>,
    /// The reviewer's effort, if the contract chooses one.
    pub effort: Option<String>,
    /// How many rounds of review the contract allows.
    pub rounds: u32,
}

/// The last turns of a session, with secrets masked.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct SessionTail {
    /// The [`Conversation`](codex_peek_rollout::Conversation). It is masked as JSON, so that no field is missed.
    #[cfg_attr(
        feature = "schema",
        schemars(with = "codex_peek_rollout::Conversation")
    )]
    pub conversation: Value,
    /// How many earlier turns are left out.
    pub left_out: usize,
}

impl Project {
    /// Returns the status together with the open turns and the reviewer's settings.
    pub fn overview(&self) -> Result<Overview> {
        let status = self.status()?;
        let turns = self.open_turns()?;
        let gauge = self.brief_status()?.reviewer;
        let is_set_up = self.bridge.is_set_up();
        let (contract_version, contract) = self.versioned_contract()?;

        Ok(Overview {
            status,
            turns,
            gauge,
            is_set_up,
            contract_version,
            model: contract.reviewer.model,
            effort: contract.reviewer.effort,
            rounds: contract.gate.rounds,
        })
    }

    /// Lists either the sessions that the user has hidden, or all the others. An empty `search` matches every session.
    pub fn search_sessions(
        &self,
        search: &str,
        hidden: bool,
        limit: usize,
    ) -> Result<Vec<SessionInfo>> {
        let mut query = SessionQuery {
            limit,
            ..SessionQuery::default()
        };
        if !search.is_empty() {
            query.search = Some(search.to_owned());
        }

        let hidden_ids = self.bridge.hidden_sessions()?;
        if hidden {
            query.only = Some(hidden_ids);
        } else {
            query.except = hidden_ids;
        }
        Ok(self.bridge.sessions(self.root(), &query))
    }
}

impl Bridge {
    /// Returns the last `limit` turns of a session, with secrets masked.
    pub fn session_tail(&self, id: &str, limit: usize) -> Result<SessionTail> {
        let mut conversation = self.find_log(id, None)?.conversation()?;
        let left_out = conversation.turns.len().saturating_sub(limit);
        conversation.turns.drain(..left_out);

        let mut conversation = serde_json::to_value(conversation).map_err(io::Error::from)?;
        mask_json(&mut conversation);
        Ok(SessionTail {
            conversation,
            left_out,
        })
    }
}
