//! Codex 0.177 saves the name of our sandbox with a thread, and then refuses to resume the thread for the user, whose
//! settings have no such sandbox. Loading it once as plainly read-only replaces that name, with no model call.

use std::{
    cell::Cell,
    io::{BufRead, BufReader},
    process::Command,
    time::{Duration, Instant},
};

use serde_json::{Value, json};

use super::{
    Codex, DEFINITION,
    provider::{self, Route},
    set,
};
use crate::{
    agent::{Access, AgentError, Call, locate},
    sys::{INSIDE_AGENT, Process},
};

/// The id of the request that loads the thread.
const RESUME_ID: u32 = 2;

impl Codex<'_> {
    pub(super) fn forget_sandbox(&self, call: &Call<'_>, thread: &str) -> Result<(), AgentError> {
        // Older versions save no name with a turn, and their server would add to the user's settings.
        if !self.has_saved_sandbox(thread) {
            return Ok(());
        }
        let client = json!({"name": "codex-peek", "version": env!("CARGO_PKG_VERSION")});
        let greeting = json!({"id": 1, "method": "initialize", "params": {"clientInfo": client}});
        let parameters = json!({"threadId": thread, "sandbox": "read-only"});
        let request = json!({"id": RESUME_ID, "method": "thread/resume", "params": parameters});

        let is_answered = Cell::new(false);
        let mut on_line = |line: &str| {
            if serde_json::from_str::<Value>(line).is_ok_and(|reply| reply["id"] == RESUME_ID) {
                is_answered.set(true);
            }
        };
        let is_done = || is_answered.get();
        Process::new(
            self.app_server(call)?,
            Instant::now() + Duration::from_secs(3),
        )
        .input(format!("{greeting}\n{request}\n"))
        .lines(&mut on_line)
        .close_input_when(&is_done)
        .run()
        .map_err(|error| AgentError::Failed(error.to_string()))?;
        Ok(())
    }

    fn app_server(&self, call: &Call<'_>) -> Result<Command, AgentError> {
        let mut command = locate(self.environment, DEFINITION.name, call.folder)?;
        let mut route = Route::choose(self.environment, call)?;
        // The server takes no profile, so it is told the profile's provider instead.
        if let Route::Profile { settings, .. } = &route {
            set(&mut command, provider::outline(settings));
            route = Route::Default;
        }
        self.configure(&mut command, call, Access::Read, &route)?;
        command.arg("app-server").env(INSIDE_AGENT, "1");
        Ok(command)
    }

    fn has_saved_sandbox(&self, thread: &str) -> bool {
        let Some(log) = self.log_of(thread) else {
            return false;
        };
        let Ok(file) = std::fs::File::open(log.path) else {
            return false;
        };
        BufReader::new(file)
            .lines()
            .map_while(Result::ok)
            .any(|line| {
                line.contains(r#""active_permission_profile":{"id":"codex-peek""#)
                    && line.contains(r#""type":"turn_context""#)
            })
    }
}
