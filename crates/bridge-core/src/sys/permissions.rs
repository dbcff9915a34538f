//! What this process may do, given where it runs.

use std::io;

use super::{Environment, Error, ErrorKind, INSIDE_AGENT, Result, files};

impl Environment {
    /// Whether a reviewer or a check of ours has started us.
    pub(crate) fn is_inside_agent(&self) -> bool {
        self.get(INSIDE_AGENT).is_some()
    }

    /// A reviewer or a check that asked for a review would wait for the one that it is part of.
    pub(crate) fn require_outside_agent(&self) -> Result<()> {
        if self.is_inside_agent() {
            return Err(Error::Refused(
                "this already runs inside a codex-peek review".into(),
            ));
        }
        Ok(())
    }

    /// Whether we run in an agent's shell that may not write our state.
    pub(crate) fn is_sandboxed(&self) -> bool {
        if self.calling_session().is_none() {
            return false;
        }
        match files::make_folder(self.state()).and_then(|()| tempfile::tempfile_in(self.state())) {
            Ok(_) => false,
            Err(error) => matches!(
                error.kind(),
                io::ErrorKind::ReadOnlyFilesystem | io::ErrorKind::PermissionDenied
            ),
        }
    }

    /// Whether the state can only be read, in a sandbox or anywhere else.
    pub(crate) fn is_read_only(&self) -> bool {
        #[cfg(unix)]
        if matches!(
            rustix::fs::access(self.state(), rustix::fs::Access::WRITE_OK),
            Err(rustix::io::Errno::ROFS | rustix::io::Errno::ACCESS)
        ) {
            return true;
        }
        self.is_sandboxed()
    }

    /// Refuses inside a sandbox, naming the MCP `tool` that does the same from outside it.
    pub(crate) fn require_writable(&self, tool: Option<&str>) -> Result<()> {
        if !self.is_sandboxed() {
            return Ok(());
        }
        let remedy = match tool {
            Some(tool) => format!("use the `{tool}` tool of the codex-peek MCP server"),
            None => "ask the user to run this in their own terminal".to_owned(),
        };
        let state = self.state().display();
        Err(Error::known(
            ErrorKind::Sandboxed,
            format!("this shell is sandboxed and cannot write {state}; {remedy}"),
        ))
    }
}
