//! Editing the contract from a form, and what the agents would be told under it.

use codex_peek_contract::{Background, Contract, ContractFile, Request};
use serde::Serialize;
use serde_json::{Map, Value};

use super::Project;
use crate::{
    attribution::Attribution,
    gate::{ChangeView, REPLY_LIMIT},
    sys::{Error, Result, files},
};

/// What each agent would be sent.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Preview {
    /// The rules that come with a prompt.
    pub implementer: Option<String>,
    /// The request for the work as it is now, but for the results of checks and the implementer's last message.
    pub reviewer: Option<String>,
}

fn apply(file: &mut ContractFile, edits: &Map<String, Value>) -> Result<()> {
    Ok(edits
        .iter()
        .try_for_each(|(key, value)| file.set_json(key, value))?)
}

impl Project {
    /// The contract, after a stamp that any edit of its file changes.
    pub fn versioned_contract(&self) -> Result<(String, Contract)> {
        let file = self.contract_file()?;
        let version = files::key("contract", file.to_string().as_bytes());
        Ok((
            version,
            crate::attribution::settings_in(&self.contract_path(), &file)?,
        ))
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
            apply(file, edits)
        })
    }

    /// The texts under the contract with `edits`, which are not saved.
    pub fn preview(&self, edits: &Map<String, Value>) -> Result<Preview> {
        let mut file = self.contract_file()?;
        apply(&mut file, edits)?;
        let contract = file.contract()?;
        let implementer = contract
            .injection(true, REPLY_LIMIT)
            .map(|injection| injection.text);
        let Some(member) = contract.reviewer.agent.first() else {
            return Ok(Preview {
                implementer,
                reviewer: None,
            });
        };
        self.checkout.refuse_home()?;
        let (snapshot, mut state) = (
            self.checkout.snapshot_for_reading()?,
            self.bridge
                .read(|database| database.state(&self.checkout))?,
        );
        let attribution = Attribution::new(&self.checkout, &contract, &snapshot)?;
        attribution.record_all(&mut state)?;
        let debt = state.ledger.debt();
        let change = if debt.is_empty() && self.is_git() {
            attribution.since_commit(None)?
        } else {
            debt
        };
        let (prompts, related) = (
            &attribution.prompts(),
            &self
                .bridge
                .gate()
                .related_files(&self.checkout, &snapshot, &contract, &change)?,
        );
        let assignment = state.ledger.preview(member, &change);
        let background = Background {
            prompts,
            related,
            ..Background::default()
        };
        let shown = ChangeView::new(&attribution.files, &change);
        let mut request = Request::new(&contract, &assignment, background, |path, edit| {
            shown.view(path, edit)
        });
        request.mask(&shown.secrets());
        Ok(Preview {
            implementer,
            reviewer: Some(request.text),
        })
    }
}
