//! Cursor as a host.

use std::path::{Path, PathBuf};

use codex_peek_hook_protocol::{HookInput, Host, event::Stop};

use super::{HostSupport, notes::Notes};
use crate::sys::{Diagnosis, Environment};

pub(super) struct Cursor;

impl HostSupport for Cursor {
    fn host(&self) -> Host {
        Host::Cursor
    }

    /// `cursor` would start the editor, which is found by its settings instead.
    fn program(&self) -> &'static str {
        "cursor-agent"
    }

    fn diagnose(&self, _: &Environment, _: &Path) -> Option<Diagnosis> {
        let message = "cannot show that a turn has passed, and `cursor-agent -p` cannot be held";
        Some(Diagnosis::ok(Host::Cursor, message))
    }

    /// Grok Build reads its file.
    fn shares_its_settings(&self) -> bool {
        true
    }

    fn runs_claudes_hooks(&self) -> bool {
        true
    }

    fn separate_subagent_tool(&self) -> Option<&'static str> {
        Some("Task")
    }

    fn open_folders(&self, input: &HookInput) -> Vec<PathBuf> {
        input
            .workspace_roots()
            .into_iter()
            .map(PathBuf::from)
            .collect()
    }

    fn last_message(&self, _: &HookInput, _: &Stop, notes: &Notes) -> String {
        notes.response.clone()
    }

    fn shows_holds(&self) -> bool {
        true
    }
}
