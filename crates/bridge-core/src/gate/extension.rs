//! The one way in which optional features take part in the gate.

use codex_peek_contract::{Change, Contract, Finding, Review};
use tracing::debug;

use super::{Caller, Gate, Reply};
use crate::{
    attribution::Checkout,
    snapshot::Snapshot,
    sys::{Environment, Result},
};

/// A feature's part in the gate. Each method does nothing by default.
pub(crate) trait Extension: Sync {
    /// Lines for a review's request, about unchanged files that `change` may affect.
    fn related_files(
        &self,
        _gate: &Gate,
        _checkout: &Checkout,
        _snapshot: &Snapshot,
        _contract: &Contract,
        _change: &Change,
    ) -> Result<String> {
        Ok(String::new())
    }

    /// Sees a plan before it is reviewed. Any text for the implementer in the reply refuses the plan.
    fn check_plan(
        &self,
        _gate: &Gate,
        _checkout: &Checkout,
        _contract: &Contract,
        _session: &str,
        _plan: &str,
    ) -> Result<Reply> {
        Ok(Reply::default())
    }

    /// Learns from a round that reviewers have answered. The `earlier` findings were open before it.
    fn after_round(
        &self,
        _checkout: &Checkout,
        _snapshot: &Snapshot,
        _contract: &Contract,
        _review: &Review,
        _earlier: &[Finding],
    ) -> Result<()> {
        Ok(())
    }

    /// Hears that a session of a host has started, got a prompt or ended, whether or not it works in a gated project.
    fn session_changed(
        &self,
        _environment: &Environment,
        _caller: &Caller<'_>,
        _event: SessionEvent,
    ) -> Result<()> {
        Ok(())
    }

    /// Removes what the feature no longer needs. It is called about once an hour.
    fn sweep(&self, _environment: &Environment) -> Result<()> {
        Ok(())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SessionEvent {
    Started,
    Prompted,
    Ended,
}

impl Gate {
    /// What the extensions know about unchanged files that `change` may affect.
    pub(crate) fn related_files(
        &self,
        checkout: &Checkout,
        snapshot: &Snapshot,
        contract: &Contract,
        change: &Change,
    ) -> Result<String> {
        let each = self.extensions.iter();
        each.map(|extension| extension.related_files(self, checkout, snapshot, contract, change))
            .collect()
    }

    pub(crate) fn session_changed(&self, caller: &Caller<'_>, event: SessionEvent) {
        for extension in self.extensions {
            // The gate does not depend on it, so a failure is not the gate's to report.
            if let Err(error) = extension.session_changed(&self.environment, caller, event) {
                debug!("a session could not be noted: {error}");
            }
        }
    }
}
