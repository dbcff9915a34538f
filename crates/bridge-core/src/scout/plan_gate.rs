//! A plan waits for a fresh impact map, but not for long.

use std::time::Duration;

use codex_peek_contract::Contract;

use super::{Scout, journal::named_files};
use crate::sys::{Result, files};

/// How often a session's plans are refused for want of a map.
const REFUSALS: u32 = 2;
/// For so long after a scout has failed, no plan waits for one.
const COOLDOWN: Duration = Duration::from_secs(3600);

impl Scout {
    /// Why the `plan` of `session` must wait for a map, if it must. `notices` hears when one goes on without.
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
        let counter = self
            .gate
            .environment()
            .state_dir()
            .session_note("plans", session.as_bytes());
        let lack = match self.checked_map() {
            Ok(Some((map, ..))) if !map.stale.is_empty() => "its impact map is stale",
            Ok(Some((_, sources, snapshot))) => {
                let named: Vec<_> = named_files(plan, "", &snapshot).collect();
                if named.is_empty() || named.iter().any(|path| sources.contains_key(path)) {
                    return Ok(files::remove(&counter).map(|()| None)?);
                }
                "the impact map has none of the files that it names"
            }
            _ => "it has no impact map",
        };
        let (failed, refusals) = (
            &self.map_files()[1],
            files::load(&counter).unwrap_or_default().unwrap_or(0),
        );
        let excuse = match self.scout(contract) {
            Err(error) => error.to_string(),
            Ok(_) if failed.exists() && !files::is_older_than(failed, COOLDOWN) => {
                "the scout has just failed".into()
            }
            Ok(_) if refusals >= REFUSALS => "it was refused twice already".into(),
            Ok(_) => {
                files::save(&counter, &(refusals + 1))?;
                return Ok(Some(format!(
                    "This plan must wait: {lack}. Run `codex-peek scout map \"the task, with the files that it starts \
                     from\"`, check the plan against the map that it prints, and present the plan again."
                )));
            }
        };
        notices.push(format!(
            "the plan goes on although {lack}: {}.",
            excuse.trim_end_matches('.')
        ));
        Ok(None)
    }
}
