//! Refuses a plan that has no fresh impact map, unless that would leave the session stuck.

use std::time::Duration;

use codex_peek_contract::{Contract, Hint};
use tracing::debug;

use super::{Scout, journal::named_files, map::CheckedMap};
use crate::sys::{Result, files};

/// How many times a session's plans may be refused for lack of a map.
const MAX_REFUSALS: u32 = 2;
/// How long after the scout has failed plans may go on without a map.
const COOLDOWN: Duration = Duration::from_secs(3600);

impl Scout {
    /// Returns why the `plan` of `session` must wait for a map, if it must. If the plan may go on although it lacks
    /// one, a notice for the user is added to `notices`.
    pub(crate) fn plan_objection(
        &self,
        contract: &Contract,
        session: &str,
        plan: &str,
        notices: &mut Vec<String>,
    ) -> Result<Option<String>> {
        if !contract.scout.enabled || !contract.scout.plan_gate {
            return Ok(None);
        }
        let refusals_file = self
            .gate
            .environment()
            .state_dir()
            .session_note("plans", session.as_bytes());
        let Some(problem) = self.map_problem(plan) else {
            files::remove(&refusals_file)?;
            return Ok(None);
        };

        // An unreadable count starts again from zero.
        let refusals = files::load(&refusals_file).unwrap_or_default().unwrap_or(0);
        if let Some(reason) = self.reason_to_go_on(contract, refusals) {
            notices.push(format!(
                "the plan goes on although {problem}: {}.",
                reason.trim_end_matches('.')
            ));
            return Ok(None);
        }

        files::save(&refusals_file, &(refusals + 1))?;
        let hints = self.gate.environment().hints();
        let reason = hints.after(&format!("This plan must wait: {problem}."), &Hint::MakeMap);
        Ok(Some(format!(
            "{reason} Check the plan against the new map, and present it again."
        )))
    }

    /// Why the stored map does not cover `plan`, or `None` if it does.
    fn map_problem(&self, plan: &str) -> Option<&'static str> {
        let checked = self.checked_map().unwrap_or_else(|error| {
            debug!(%error, "could not check the impact map, so it counts as missing");
            None
        });
        let Some(CheckedMap {
            map,
            sources,
            snapshot,
        }) = checked
        else {
            return Some("it has no impact map");
        };
        if !map.stale.is_empty() {
            return Some("its impact map is stale");
        }

        let named: Vec<_> = named_files(plan, "", &snapshot).collect();
        if named.is_empty() || named.iter().any(|path| sources.contains_key(path)) {
            return None;
        }
        Some("the impact map has none of the files that it names")
    }

    /// Why a plan should not be made to wait for a map, if there is a reason.
    fn reason_to_go_on(&self, contract: &Contract, refusals: u32) -> Option<String> {
        let failure_marker = self.failure_marker();
        if let Err(error) = self.choose_scout(contract) {
            return Some(error.to_string());
        }
        if failure_marker.exists() && !files::is_older_than(&failure_marker, COOLDOWN) {
            return Some("the scout has just failed".into());
        }
        if refusals >= MAX_REFUSALS {
            return Some("it was refused twice already".into());
        }
        None
    }
}
