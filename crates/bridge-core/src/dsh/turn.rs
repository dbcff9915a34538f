//! One turn on a web host: a prompt that is sent once, and every event of its session in order.

use std::{
    collections::BTreeMap,
    fs::File,
    io::Write,
    time::{Duration, Instant},
};

use codex_peek_contract::{secrets::mask, text::one_line};
use serde_json::{Value, json};
use tracing::debug;

use super::{
    Session, WebError, WebRun,
    client::{CALL_TIMEOUT, Client, Reply, Socket},
    items_of, text_of,
};
use crate::sys::Observer;

const CANCEL_TIMEOUT: Duration = Duration::from_secs(10);
const RECONNECT_LIMIT: u32 = 5;

pub(super) struct WebTurn<'a> {
    pub client: &'a Client,
    pub run: &'a WebRun,
    pub observer: &'a dyn Observer,
    pub session: Session,
    /// Gets each event once, in order.
    pub log: File,
    /// The sequence number of the first event that is not in the log yet.
    pub next_seq: u64,
}

/// Why the events of a turn are being followed.
#[derive(Clone, Copy, PartialEq, Eq)]
enum WaitingFor {
    /// The agent's answer. The user, or a question from the agent, can interrupt the wait.
    Answer,
    /// The end of a turn that has been cancelled, so that there is nothing left to interrupt.
    Cancellation,
}

impl WebTurn<'_> {
    /// Creates a session, sends the prompt and follows the turn to its end. If that fails, the turn is cancelled.
    pub fn execute(&mut self) -> Reply<()> {
        let deadline = Instant::now() + self.run.timeout;
        self.create_session()?;
        let mut socket = self.subscribe()?;
        self.session.baseline_last_seq = self.next_seq.checked_sub(1);

        let result = match self.prompt_and_follow(&mut socket, deadline) {
            Ok(()) => Ok(()),
            Err(cause) => Err(self.cancel(&mut socket, cause)),
        };
        self.session.final_running = self.is_running();
        result?;

        super::outcome(&self.session.terminal_reason)
            .map_err(|reason| WebError::new("agent-error", reason))
    }

    fn prompt_and_follow(&mut self, socket: &mut Socket, deadline: Instant) -> Reply<()> {
        let id = &self.session.session_id;
        let mut prompt = json!({
            "sessionId": id,
            "mode": "queue",
            "content": [{"type": "text", "text": self.run.prompt}],
        });
        if self.client.is_slashed() {
            prompt["requestId"] = format!("prompt-{id}").into();
        }

        // The dotted protocol would run a repeated prompt twice, so it is not sent again even if the reply is lost.
        let reply = self.client.call("session.prompt", prompt)?;
        self.session.prompt_accepted = reply["accepted"] == true;
        self.follow(socket, deadline, WaitingFor::Answer)
    }

    /// Whether the host lists the session as running, or `None` if it does not say.
    fn is_running(&self) -> Option<bool> {
        let sessions = match self.client.call("session.list", json!({})) {
            Ok(sessions) => sessions,
            Err(error) => {
                debug!(error = %error.message, "could not list the host's sessions");
                return None;
            }
        };
        let own = items_of(&sessions["items"])
            .iter()
            .find(|item| item["sessionId"] == self.session.session_id)?;
        own["running"].as_bool()
    }

    /// Stops the turn because of `cause`, and returns the error to report.
    fn cancel(&mut self, socket: &mut Socket, cause: WebError) -> WebError {
        let deadline = Instant::now() + CANCEL_TIMEOUT;
        let mut code = cause.code;

        // A cancel that comes before the turn has started is accepted and does nothing, so it is repeated.
        while Instant::now() < deadline {
            let request = json!({"sessionId": self.session.session_id});
            if let Err(error) = self.client.call("session.cancel", request) {
                debug!(error = %error.message, "could not cancel the turn");
                break;
            }

            let next_try = Instant::now() + CANCEL_TIMEOUT / 5;
            let has_ended = self
                .follow(socket, next_try, WaitingFor::Cancellation)
                .is_ok();
            if has_ended || self.is_running() == Some(false) {
                return cause;
            }
            code = Some("cancel-unconfirmed");
        }

        let message = format!(
            "{}; the session could not be stopped, and may still be running",
            cause.message
        );
        WebError::new(code, message)
    }

    fn create_session(&mut self) -> Reply<()> {
        let path = self.run.project.to_string_lossy();
        // Some builds lack workspaces, and a session can do without one.
        match self.client.call("workspace.create", json!({"path": path})) {
            Ok(reply) => {
                self.session.workspace_id =
                    reply["workspace"]["workspaceId"].as_str().map(Into::into);
                self.session.workspace_created = reply["created"] == true;
            }
            Err(error) => debug!(error = %error.message, "going on without a workspace"),
        }

        let planned_id = &self.session.session_id;
        let request = match &self.session.workspace_id {
            Some(workspace) => json!({"sessionId": planned_id, "workspaceId": workspace}),
            None => json!({"sessionId": planned_id, "cwd": path}),
        };
        let created = self.client.call("session.create", request)?;
        let Some(id) = created["sessionId"].as_str() else {
            return Err(WebError::new(
                "invalid-response",
                "the new session has no id",
            ));
        };

        self.session.session_id = id.into();
        self.observer.thread_started(id);
        Ok(())
    }

    /// How the slashed protocol names the session.
    fn address(&self) -> Value {
        json!({"kind": "session", "sessionId": self.session.session_id})
    }

    /// Opens a socket, and then fetches the events that came while there was none.
    fn subscribe(&mut self) -> Reply<Socket> {
        if !self.client.is_slashed() {
            let socket = self.client.socket("events.mux")?;
            self.catch_up(None)?;
            return Ok(socket);
        }

        let mut socket = self.client.socket("remote.mux")?;
        let deadline = Instant::now() + CALL_TIMEOUT;
        socket.open(
            "session/follow",
            json!({"request": {"address": self.address()}}),
        )?;
        while Instant::now() < deadline {
            let item = socket.next()?;
            if item["type"] != "snapshot" {
                continue;
            }
            if let Some(last) = item["cursor"].as_u64() {
                self.catch_up(Some(last))?;
            }
            socket.open("$events", json!({}))?;
            return Ok(socket);
        }
        Err(WebError::new(
            "stream-error",
            "the session's stream sent no snapshot",
        ))
    }

    /// Fetches and records the events that are missing, up to `last` or else to the newest.
    fn catch_up(&mut self, last: Option<u64>) -> Reply<()> {
        for (seq, event) in self.fetch_history(last)? {
            self.record_event(seq, &event)?;
        }
        Ok(())
    }

    /// Pages backwards through the session's history until it reaches the first event that is missing.
    fn fetch_history(&self, last: Option<u64>) -> Reply<BTreeMap<u64, Value>> {
        let (method, list_key, mut request) = if self.client.is_slashed() {
            let request = json!({"address": self.address(), "throughSeq": last});
            ("session.page", "records", request)
        } else {
            let request = json!({"sessionId": self.session.session_id});
            ("session.history", "events", request)
        };

        let mut events = BTreeMap::new();
        loop {
            let page = self.client.call(method, request.clone())?;
            let count_before = events.len();
            for record in items_of(&page[list_key]) {
                let event = &record["event"];
                if let Some(seq) = event["seq"].as_u64() {
                    events.insert(seq, event.clone());
                }
            }

            // A page that adds nothing ends the paging, or a faulty host could keep it going for ever.
            let can_go_on = page["hasMore"] == true && events.len() > count_before;
            match events.keys().next() {
                Some(&oldest) if can_go_on && oldest > self.next_seq => {
                    request["beforeSeq"] = oldest.into();
                }
                _ => return Ok(events),
            }
        }
    }

    /// Reads from the socket until the turn has ended.
    fn follow(
        &mut self,
        socket: &mut Socket,
        deadline: Instant,
        waiting_for: WaitingFor,
    ) -> Reply<()> {
        while !self.session.has_ended() {
            if Instant::now() > deadline {
                return Err(WebError::new("timeout", "the turn took too long"));
            }
            if waiting_for == WaitingFor::Answer && !self.observer.keep_going() {
                return Err(WebError::new(None, "the run was cancelled"));
            }

            match socket.next() {
                Ok(item) => self.handle_item(&item, waiting_for)?,
                Err(error) if self.may_reconnect_after(&error) => self.reconnect(socket),
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    fn may_reconnect_after(&self, error: &WebError) -> bool {
        error.code == Some("connection-lost") && self.session.reconnects < RECONNECT_LIMIT
    }

    /// Replaces a lost socket. If that fails, the old one stays, and its next read leads to another try.
    fn reconnect(&mut self, socket: &mut Socket) {
        std::thread::sleep(Duration::from_millis(200) * self.session.reconnects);
        self.session.reconnects += 1;
        match self.subscribe() {
            Ok(fresh) => *socket = fresh,
            Err(error) => debug!(error = %error.message, "could not reconnect"),
        }
    }

    /// Handles one item from the socket, which may also carry those of other sessions.
    fn handle_item(&mut self, item: &Value, waiting_for: WaitingFor) -> Reply<()> {
        let own_id = &self.session.session_id;
        let is_ours = item["sessionId"] == *own_id || item["agentId"] == *own_id;
        let kind = text_of(&item["type"]);

        // An item of the kind `event` comes from the stream that follows only this session.
        if let Some(seq) = item["event"]["seq"].as_u64()
            && (is_ours || kind == "event")
        {
            if seq > self.next_seq {
                self.catch_up(Some(seq))?;
            }
            return self.record_event(seq, &item["event"]);
        }

        let needs_person = matches!(
            kind,
            "approval/requested" | "question/requested" | "waterfall"
        );
        if needs_person && is_ours && waiting_for == WaitingFor::Answer {
            if !self.run.wait_for_person {
                return Err(WebError::new(
                    "interaction-required",
                    "the agent needs an approval or an answer, and this run does not wait for a person to give one in DSH's page",
                ));
            }
            self.observer.activity(&format!(
                "waiting for you to answer at {}",
                self.session.endpoint
            ));
        }
        Ok(())
    }

    /// Logs the next event and updates the session. A repeated event is ignored, and a gap is an error.
    fn record_event(&mut self, seq: u64, event: &Value) -> Reply<()> {
        if seq < self.next_seq {
            return Ok(());
        }
        if seq > self.next_seq {
            let message = format!("the events {} to {} are missing", self.next_seq, seq - 1);
            return Err(WebError::new("sequence-gap", message));
        }

        self.next_seq += 1;
        self.log
            .write_all(format!("{event}\n").as_bytes())
            .map_err(|error| WebError::new(None, format!("events.jsonl: {error}")))?;
        if self.session.has_ended() {
            return Ok(());
        }

        let data = &event["data"];
        match text_of(&event["type"]) {
            "turn/start" => self.session.saw_running = true,
            "tool/call" => {
                let call = format!("{} {}", text_of(&data["name"]), text_of(&data["arguments"]));
                self.observer.activity(&one_line(&mask(&call), 200));
            }
            "assistant/message" => self.session.record_message(data),
            "turn/end" => self.session.record_end(seq, &data["reason"]),
            _ => {}
        }
        Ok(())
    }
}
