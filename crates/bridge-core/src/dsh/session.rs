//! One turn on a web host: a prompt that is sent once, and every event of its session in order.

use std::{
    collections::BTreeMap,
    fs::File,
    io::Write,
    path::PathBuf,
    time::{Duration, Instant},
};

use codex_peek_contract::{Tokens, secrets::mask, text::one_line};
use codex_peek_rollout::dsh::Usage;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    WebError, WebRun,
    client::{CALL_TIMEOUT, Client, Reply, Socket},
};
use crate::{agent::tokens, sys::Observer};

const CANCEL_TIMEOUT: Duration = Duration::from_secs(10);
const RECONNECT_LIMIT: u32 = 5;

/// What is known of a session, also after an error.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Session {
    /// `completed`, `failed` or `aborted`, once its turn has ended.
    pub outcome: Option<&'static str>,
    /// The host's origin.
    pub endpoint: String,
    /// What the host says of itself.
    pub host: Value,
    /// Its workspace, if the host has those.
    pub workspace_id: Option<String>,
    /// The project.
    pub workspace_path: PathBuf,
    /// Whether the workspace is new.
    pub workspace_created: bool,
    /// How often the socket was opened again.
    pub reconnects: u32,
    /// Its id.
    pub session_id: String,
    /// Whether the host said that it took the prompt.
    pub prompt_accepted: bool,
    /// The last event before the prompt.
    pub baseline_last_seq: Option<u64>,
    /// The event that ended the turn.
    pub terminal_seq: Option<u64>,
    /// That event's reason.
    pub terminal_reason: Value,
    /// Whether the turn started.
    pub saw_running: bool,
    /// Whether the host called it running at the end.
    pub final_running: Option<bool>,
    /// The agent's last message.
    pub answer: String,
    /// Its tokens.
    pub usage: Tokens,
}

pub(super) struct Turn<'a> {
    pub client: &'a Client,
    pub run: &'a WebRun,
    pub observer: &'a dyn Observer,
    pub session: Session,
    /// Gets each event once, in order.
    pub log: File,
    pub next_seq: u64,
}

impl Turn<'_> {
    pub fn take(&mut self) -> Reply<()> {
        let deadline = Instant::now() + self.run.timeout;
        self.create()?;
        let mut socket = self.subscribe()?;
        self.session.baseline_last_seq = self.next_seq.checked_sub(1);
        let id = self.session.session_id.clone();
        let mut prompt = json!({"sessionId": id, "mode": "queue", "content": [{"type": "text", "text": self.run.prompt}]});
        if self.client.is_slashed() {
            prompt["requestId"] = format!("prompt-{id}").into();
        }
        // The dotted protocol would run it twice, so it is not sent again even if the reply is lost.
        let followed = self
            .client
            .call("session.prompt", prompt)
            .and_then(|reply| {
                self.session.prompt_accepted = reply["accepted"] == true;
                self.follow(&mut socket, deadline, true)
            });
        let result = followed.map_err(|error| self.cancel(&mut socket, error));
        self.session.final_running = self.is_running();
        result.and_then(|()| {
            super::outcome(&self.session.terminal_reason)
                .map_err(|why| WebError::new("agent-error", why))
        })
    }

    fn is_running(&self) -> Option<bool> {
        let sessions = self.client.call("session.list", json!({})).ok()?;
        sessions["items"]
            .as_array()?
            .iter()
            .find(|item| item["sessionId"] == self.session.session_id)?["running"]
            .as_bool()
    }

    /// Stops the turn because of `cause`, and returns what to report.
    fn cancel(&mut self, socket: &mut Socket, cause: WebError) -> WebError {
        let (deadline, mut code) = (Instant::now() + CANCEL_TIMEOUT, cause.code);
        // A cancel that comes before the turn has started is accepted and does nothing.
        while Instant::now() < deadline
            && self
                .client
                .call(
                    "session.cancel",
                    json!({"sessionId": self.session.session_id}),
                )
                .is_ok()
        {
            let has_ended = self
                .follow(socket, Instant::now() + CANCEL_TIMEOUT / 5, false)
                .is_ok();
            if has_ended || self.is_running() == Some(false) {
                return cause;
            }
            code = Some("cancel-unconfirmed");
        }
        WebError::new(
            code,
            format!(
                "{}; the session could not be stopped, and may still be running",
                cause.message
            ),
        )
    }

    fn create(&mut self) -> Reply<()> {
        let (session, path) = (&mut self.session, self.run.project.to_string_lossy());
        let workspace = self
            .client
            .call("workspace.create", json!({"path": path}))
            .unwrap_or_default();
        session.workspace_id = workspace["workspace"]["workspaceId"]
            .as_str()
            .map(Into::into);
        session.workspace_created = workspace["created"] == true;
        let (key, place) = session
            .workspace_id
            .as_deref()
            .map_or(("cwd", &*path), |id| ("workspaceId", id));
        let created = self.client.call(
            "session.create",
            json!({"sessionId": session.session_id, key: place}),
        )?;
        let id = created["sessionId"]
            .as_str()
            .ok_or_else(|| WebError::new("invalid-response", "the new session has no id"))?;
        session.session_id = id.into();
        self.observer.thread_started(id);
        Ok(())
    }

    fn address(&self) -> Value {
        json!({"kind": "session", "sessionId": self.session.session_id})
    }

    /// Opens a socket, and then fetches what has happened without one.
    fn subscribe(&mut self) -> Reply<Socket> {
        if !self.client.is_slashed() {
            let socket = self.client.socket("events.mux")?;
            return self.catch_up(None).map(|()| socket);
        }
        let (mut socket, deadline) = (
            self.client.socket("remote.mux")?,
            Instant::now() + CALL_TIMEOUT,
        );
        socket.open(
            "session/follow",
            json!({"request": {"address": self.address()}}),
        )?;
        while Instant::now() < deadline {
            let item = socket.next()?;
            if item["type"] == "snapshot" {
                item["cursor"]
                    .as_u64()
                    .map(|last| self.catch_up(Some(last)))
                    .transpose()?;
                return socket.open("$events", json!({})).map(|()| socket);
            }
        }
        Err(WebError::new(
            "stream-error",
            "the session's stream sent no snapshot",
        ))
    }

    /// Pages back from `last`, or from the newest event, to the first that is missing.
    fn catch_up(&mut self, last: Option<u64>) -> Reply<()> {
        let (method, key, mut request) = match self.client.is_slashed() {
            true => (
                "session.page",
                "records",
                json!({"address": self.address(), "throughSeq": last}),
            ),
            false => (
                "session.history",
                "events",
                json!({"sessionId": self.session.session_id}),
            ),
        };
        let mut events = BTreeMap::new();
        loop {
            let (page, known) = (self.client.call(method, request.clone())?, events.len());
            let found = page[key]
                .as_array()
                .into_iter()
                .flatten()
                .map(|record| &record["event"]);
            events.extend(found.filter_map(|event| Some((event["seq"].as_u64()?, event.clone()))));
            match events.keys().next() {
                Some(&first)
                    if first > self.next_seq && page["hasMore"] == true && events.len() > known =>
                {
                    request["beforeSeq"] = first.into()
                }
                _ => {
                    return events
                        .into_iter()
                        .try_for_each(|(seq, event)| self.hear(seq, &event));
                }
            }
        }
    }

    /// Until the turn has ended. Once it has been cancelled, nothing else `may_interrupt` the wait.
    fn follow(&mut self, socket: &mut Socket, deadline: Instant, may_interrupt: bool) -> Reply<()> {
        while self.session.terminal_seq.is_none() {
            if Instant::now() > deadline {
                return Err(WebError::new("timeout", "the turn took too long"));
            } else if may_interrupt && !self.observer.keep_going() {
                return Err(WebError::new(None, "the run was cancelled"));
            }
            let item = match socket.next() {
                Err(error)
                    if error.code == Some("connection-lost")
                        && self.session.reconnects < RECONNECT_LIMIT =>
                {
                    std::thread::sleep(Duration::from_millis(200) * self.session.reconnects);
                    self.session.reconnects += 1;
                    self.subscribe()
                        .into_iter()
                        .for_each(|fresh| *socket = fresh);
                    continue;
                }
                item => item?,
            };
            let is_ours = [&item["sessionId"], &item["agentId"]]
                .iter()
                .any(|id| **id == self.session.session_id);
            match (
                item["type"].as_str().unwrap_or_default(),
                item["event"]["seq"].as_u64(),
            ) {
                (kind, Some(seq)) if kind == "event" || is_ours => {
                    if seq > self.next_seq {
                        self.catch_up(Some(seq))?;
                    }
                    self.hear(seq, &item["event"])?;
                }
                ("approval/requested" | "question/requested" | "waterfall", _)
                    if is_ours && may_interrupt =>
                {
                    if !self.run.wait_for_person {
                        return Err(WebError::new(
                            "interaction-required",
                            "the agent needs an approval or an answer; --wait lets you give it in DSH's page",
                        ));
                    }
                    self.observer.activity(&format!(
                        "waiting for you to answer at {}",
                        self.session.endpoint
                    ));
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn hear(&mut self, seq: u64, event: &Value) -> Reply<()> {
        if seq != self.next_seq {
            let gap = || {
                WebError::new(
                    "sequence-gap",
                    format!("the events {} to {} are missing", self.next_seq, seq - 1),
                )
            };
            return if seq < self.next_seq {
                Ok(())
            } else {
                Err(gap())
            };
        }
        self.next_seq += 1;
        self.log
            .write_all(format!("{event}\n").as_bytes())
            .map_err(|error| WebError::new(None, format!("events.jsonl: {error}")))?;
        let (session, data) = (&mut self.session, &event["data"]);
        match event["type"].as_str().unwrap_or_default() {
            _ if session.terminal_seq.is_some() => {}
            "turn/start" => session.saw_running = true,
            "tool/call" => self.observer.activity(&one_line(
                &mask(&format!(
                    "{} {}",
                    data["name"].as_str().unwrap_or_default(),
                    data["arguments"].as_str().unwrap_or_default()
                )),
                200,
            )),
            "assistant/message" => {
                session.usage += tokens(
                    Usage::deserialize(&data["usage"])
                        .unwrap_or_default()
                        .into(),
                );
                let parts = data["message"]["content"]
                    .as_array()
                    .into_iter()
                    .flatten()
                    .filter(|part| part["type"] == "text");
                session.answer = mask(
                    &parts
                        .filter_map(|part| part["text"].as_str())
                        .collect::<String>(),
                )
                .into_owned();
            }
            "turn/end" => {
                let kind = data["reason"]["kind"].as_str();
                session.outcome = Some(
                    ["completed", "aborted"]
                        .into_iter()
                        .find(|known| kind == Some(known))
                        .unwrap_or("failed"),
                );
                (session.terminal_seq, session.terminal_reason) =
                    (Some(seq), data["reason"].clone());
            }
            _ => {}
        }
        Ok(())
    }
}
