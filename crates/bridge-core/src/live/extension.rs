//! Keeping a record of each running session, from the events that the gate receives.

use std::path::Path;

use super::{HostProcess, LiveSession, LiveSessions, Pane};
use crate::{
    attribution::has_readable_logs,
    gate::{Caller, Extension, SessionEvent},
    sys::{Environment, Folder, Result, files},
};

pub(crate) struct LiveExtension;

impl Extension for LiveExtension {
    fn session_changed(
        &self,
        environment: &Environment,
        caller: &Caller<'_>,
        event: SessionEvent,
    ) -> Result<()> {
        let Some(host) = caller.host else {
            return Ok(());
        };
        // A session's answers are read from its transcript.
        if caller.is_subagent || !has_readable_logs(host) {
            return Ok(());
        }
        let name = files::key(caller.session, caller.session.as_bytes());
        let path = environment.state_dir().entry(Folder::Live, name + ".json");
        match event {
            SessionEvent::Ended => return Ok(files::remove(&path)?),
            // Only a start can bring another process, so most prompts only read the record.
            SessionEvent::Prompted if is_up_to_date(&path, caller) => return Ok(()),
            SessionEvent::Prompted | SessionEvent::Started => {}
        }

        let Some(process) = HostProcess::calling() else {
            return Ok(());
        };
        let session = LiveSession {
            id: caller.session.to_owned(),
            host,
            cwd: caller.folder.to_owned(),
            log: caller.transcript.map(Path::to_owned),
            process,
            pane: Pane::of(environment),
        };
        files::save(&path, &session)
    }

    fn sweep(&self, environment: &Environment) -> Result<()> {
        // Listing the sessions forgets those that have died.
        LiveSessions::new(environment).live_sessions()?;
        Ok(())
    }
}

fn is_up_to_date(record: &Path, caller: &Caller<'_>) -> bool {
    match files::load::<LiveSession>(record) {
        Ok(Some(known)) => known.cwd == caller.folder && known.log.as_deref() == caller.transcript,
        _ => false,
    }
}
