//! Editing the contract from a form, and what the agents would be told under it.

use codex_peek_contract::{Contract, ContractFile, Member, Request};
use serde::Serialize;
use serde_json::{Map, Value};

use super::Project;
use crate::{
    attribution::settings_in,
    gate::{Briefing, ChangeView, Provenance, REPLY_LIMIT, guidelines},
    sys::{Error, Result, files},
};

/// What each agent would be sent.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Preview {
    /// The rules that come with a prompt.
    pub implementer: Option<String>,
    /// The request for the work as it is now, but for the results of checks and the implementer's last message.
    pub reviewer: Option<String>,
}

fn apply_edits(file: &mut ContractFile, edits: &Map<String, Value>) -> Result<()> {
    for (key, value) in edits {
        file.set_json(key, value)?;
    }
    Ok(())
}

impl Project {
    /// Returns a version stamp and the contract. Any edit of the contract's file changes the stamp.
    pub fn versioned_contract(&self) -> Result<(String, Contract)> {
        let file = self.contract_file()?;
        let version = files::key("contract", file.to_string().as_bytes());
        let contract = settings_in(&self.contract_path(), &file)?;
        Ok((version, contract))
    }

    /// Sets each dotted key of `edits`, or none if one of them no longer has its value in `seen`. Null unsets a key.
    pub fn save_edits(&self, seen: &Map<String, Value>, edits: &Map<String, Value>) -> Result<()> {
        self.edit_contract(|file| {
            let values = Map::from_iter(file.contract()?.entries());
            if let Some(key) = edits.keys().find(|key| values.get(*key) != seen.get(*key)) {
                return Err(Error::Refused(format!(
                    "{key} was changed elsewhere, so nothing was saved. Discard your edits to see it as it is now."
                )));
            }
            apply_edits(file, edits)
        })
    }

    /// What the agents would be sent if `edits` were applied to the contract. Nothing is saved.
    pub fn preview(&self, edits: &Map<String, Value>) -> Result<Preview> {
        let mut file = self.contract_file()?;
        apply_edits(&mut file, edits)?;
        let contract = file.contract()?;

        let implementer = contract
            .injection(true, REPLY_LIMIT)
            .map(|injection| injection.text);
        let reviewer = match contract.reviewer.agent.first() {
            Some(member) => Some(self.preview_review_request(&contract, member)?),
            None => None,
        };
        Ok(Preview {
            implementer,
            reviewer,
        })
    }

    /// The request that `member` would be sent for the work as it is now, or for its first part.
    fn preview_review_request(&self, contract: &Contract, member: &Member) -> Result<String> {
        self.checkout.refuse_home()?;
        let snapshot = self.checkout.snapshot_for_reading()?;
        let gate = self.bridge.gate();
        let attribution = gate.attribution(&self.checkout, contract, &snapshot)?;
        let state = gate.survey(&attribution)?;

        let debt = state.ledger.debt();
        let change = if debt.is_empty() && self.is_git() {
            attribution.since_commit(None)?
        } else {
            debt
        };

        let provenance = Provenance {
            work: state.ledger.without_pass(),
            ..Provenance::default()
        };
        let briefing = Briefing {
            task: attribution.task(),
            guidelines: guidelines(&attribution.files, contract, &change, &provenance),
            dismissed: gate.dismissed_findings(&self.checkout)?,
            related: gate.related_files(&self.checkout, &snapshot, contract, &change)?,
        };

        let assignment = state.ledger.preview(member, &change);
        let shown = ChangeView::new(&attribution.files, &change);
        let viewer = shown.viewer(&change);
        let mut request =
            Request::in_parts(contract, &assignment, briefing.background(), viewer).remove(0);
        request.mask(&shown.secrets());
        Ok(request.text)
    }
}
