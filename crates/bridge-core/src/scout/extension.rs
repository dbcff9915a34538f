//! Connects scouting to the gate: hints for a review, the check of a plan, and links from each round's findings.

use codex_peek_contract::{Change, Contract, Finding, Review};

use super::{Scout, journal};
use crate::{
    attribution::Checkout,
    gate::{Extension, Gate, Reply},
    snapshot::Snapshot,
    sys::Result,
};

pub(crate) struct ScoutExtension;

impl Extension for ScoutExtension {
    fn related_files(
        &self,
        gate: &Gate,
        checkout: &Checkout,
        snapshot: &Snapshot,
        contract: &Contract,
        change: &Change,
    ) -> Result<String> {
        let scout = Scout {
            gate: gate.clone(),
            checkout: checkout.clone(),
        };
        scout.hints(contract, snapshot, change)
    }

    fn check_plan(
        &self,
        gate: &Gate,
        checkout: &Checkout,
        contract: &Contract,
        session: &str,
        plan: &str,
    ) -> Result<Reply> {
        let scout = Scout {
            gate: gate.clone(),
            checkout: checkout.clone(),
        };
        let mut reply = Reply::default();
        let objection = scout.plan_objection(contract, session, plan, &mut reply.for_user)?;
        reply.for_implementer.extend(objection);
        Ok(reply)
    }

    fn after_round(
        &self,
        checkout: &Checkout,
        snapshot: &Snapshot,
        contract: &Contract,
        review: &Review,
        earlier: &[Finding],
    ) -> Result<()> {
        if contract.scout.enabled {
            journal::keep_links(checkout, review, earlier, snapshot)?;
        }
        Ok(())
    }
}
