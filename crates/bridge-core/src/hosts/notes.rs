//! What we remember of a session between its hooks, for a host whose events do not say it.

use std::path::PathBuf;

use codex_peek_hook_protocol::{HookInput, Host};
use serde::{Deserialize, Serialize};

use crate::{
    attribution::Session,
    sys::{Lock, OrLog, Result, files},
};

/// Enough for the tool calls that a model makes side by side.
const KEPT_CLAIMS: usize = 16;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Notes {
    /// The reason for our last hold, which the host may send back as a prompt.
    pub last_hold: Option<String>,
    /// How often we have held the turn since a person's prompt or a pass.
    pub holds: u32,
    /// Whether the turn has ended with a warning, and only the host or our relay of it keeps the model going. Work
    /// until the next prompt is then kept for later, so that no further rounds begin.
    pub has_given_up: bool,
    /// Whether a turn has ended, and no prompt has come since.
    pub is_idle: bool,
    /// Whether the host may ignore the next hold.
    pub may_end_run: bool,
    /// How many background tasks have been started, and not been reported as ended.
    pub unlisted_tasks: u32,
    /// The model's last message, if that came in an event of its own.
    pub response: String,
    /// The text that came with the last stop since a person's prompt.
    pub last_stop_text: Option<Prefix>,
    /// What the user is still to be told, since the host could not show it at the time.
    pub untold: Vec<String>,
    /// Whether some of that is about unverified work.
    pub has_untold_warning: bool,
    /// Whether the user has been told that the session's agent is not gated.
    pub knows_of_no_gate: bool,
    /// The newest events that have reached us only once, each with the host in whose settings that hook was.
    claims: Vec<(String, Host)>,
}

impl Notes {
    /// Whether `prompt` is our own hold. Other hooks may have added their reasons to it.
    pub fn is_last_hold(&self, prompt: &str) -> bool {
        self.last_hold
            .as_ref()
            .is_some_and(|reason| prompt.contains(reason.trim()))
    }

    /// Forgets what belonged to the person's previous prompt.
    pub fn start_task(&mut self) {
        self.last_hold = None;
        self.holds = 0;
        self.has_given_up = false;
        self.is_idle = false;
        self.response.clear();
        self.last_stop_text = None;
    }

    /// Whether the hook in the settings of `entry` is the first to bring us this event.
    pub fn claim(&mut self, input: &HookInput, entry: Host) -> bool {
        let mut payload = serde_json::json!(input);
        // The time may be that at which each hook was started.
        payload["timestamp"].take();
        let digest = digest(&payload.to_string());

        let is_twin = |(known, first): &(String, Host)| *known == digest && *first != entry;
        if let Some(twin) = self.claims.iter().position(is_twin) {
            self.claims.remove(twin);
            return false;
        }
        if self.claims.len() >= KEPT_CLAIMS {
            self.claims.remove(0);
        }
        self.claims.push((digest, entry));
        true
    }
}

/// A text that can be recognised at the start of another, without being kept.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Prefix {
    bytes: usize,
    digest: String,
}

impl Prefix {
    pub fn of(text: &str) -> Self {
        Self {
            bytes: text.len(),
            digest: digest(text),
        }
    }

    /// The rest of `text`, if it starts with this.
    pub fn strip_from<'a>(&self, text: &'a str) -> Option<&'a str> {
        let (start, rest) = text.split_at_checked(self.bytes)?;
        (digest(start) == self.digest).then_some(rest)
    }
}

fn digest(text: &str) -> String {
    files::key("", text.as_bytes())
}

/// Where one session's notes are kept.
pub(super) struct NotesFile {
    path: PathBuf,
    lock: PathBuf,
}

impl NotesFile {
    pub fn of(session: &Session) -> Self {
        Self {
            path: session.file("notes"),
            lock: session.file("notes-lock"),
        }
    }

    /// Notes that cannot be read start again. At worst a hold is then taken for a prompt.
    pub fn read(&self) -> Notes {
        let loaded = files::load(&self.path).or_log("cannot read the session's notes");
        loaded.flatten().unwrap_or_default()
    }

    pub fn update<T>(&self, change: impl FnOnce(&mut Notes) -> T) -> Result<T> {
        let _lock = Lock::acquire(&self.lock)?;
        let before = self.read();
        let mut notes = before.clone();
        let result = change(&mut notes);
        if notes != before {
            files::replace_quickly(&self.path, files::encode(&notes)?.as_bytes())?;
        }
        Ok(result)
    }
}
