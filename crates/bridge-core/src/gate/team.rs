//! The contract that a team keeps in its repository. It is only ever noticed: cloning or pulling must run nothing.

use std::path::{Path, PathBuf};

use codex_peek_contract::{
    Hint, Mode,
    secrets::mask,
    text::{joined, one_line},
};
use serde::Serialize;

use super::{ContractEditor, events::EventHandler};
use crate::{
    attribution::{Checkout, settings_in},
    sys::{OrLog, Result, files, real_path},
};

const NAME: &str = "codex-peek.toml";

/// How the `codex-peek.toml` at the top of a worktree stands to the contract in force.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct TeamContract {
    /// Where it is.
    pub path: PathBuf,
    /// The keys that importing it would change. There are none if it is in force, or cannot be read.
    pub differences: Vec<String>,
    /// The same in words.
    pub message: String,
    /// What to do, unless it is in force.
    pub remedy: Option<String>,
}

impl TeamContract {
    /// The message, followed by any remedy.
    pub fn notice(&self) -> String {
        match &self.remedy {
            Some(remedy) => format!("{}. {remedy}", self.message),
            None => format!("{}.", self.message),
        }
    }
}

/// A link is not followed, since a repository could point one at any file on this machine.
fn is_plain_file(path: &Path) -> bool {
    path.symlink_metadata()
        .is_ok_and(|metadata| metadata.is_file())
}

impl ContractEditor<'_> {
    /// The team's contract, if the worktree has one.
    pub fn team_contract(&self) -> Option<TeamContract> {
        let path = self.checkout.root().join(NAME);
        if !is_plain_file(&path) {
            return None;
        }
        let compare = || -> Result<Vec<String>> {
            let imported = settings_in(&path, &self.as_imported(&path)?)?;
            Ok(self.checkout.contract()?.differences(&imported))
        };

        let hints = self.gate.environment.hints();
        let (differences, message, remedy) = match compare() {
            Ok(keys) if keys.is_empty() => (keys, format!("{NAME} is in force"), None),
            Ok(keys) => {
                let message = format!(
                    "{NAME} in this repository is not in force: it differs in {}",
                    joined(&keys)
                );
                let quoted = shlex::try_quote(&path.to_string_lossy()).map(String::from);
                let import = Hint::ImportContract(quoted.unwrap_or_else(|_| NAME.into()));
                let remedy = hints
                    .sentence(&import)
                    .unwrap_or_else(|| "Read it, then import it.".into());
                (keys, message, Some(remedy))
            }
            Err(error) => {
                let message = format!("{NAME} cannot be used: {}", mask(&error.to_string()));
                (
                    Vec::new(),
                    message,
                    Some("Have it mended, or upgrade codex-peek.".into()),
                )
            }
        };
        Some(TeamContract {
            path,
            differences,
            message: one_line(&message, 500),
            remedy,
        })
    }
}

impl EventHandler<'_> {
    /// Tells the user of a team's contract that is not in force: once in each session, and again when it changes.
    pub fn mention_team_contract(&mut self) {
        let place = real_path(self.caller.folder);
        let Some(top) = place
            .ancestors()
            .find(|folder| folder.join(".git").exists())
        else {
            return;
        };
        let path = top.join(NAME);
        if !is_plain_file(&path) {
            return;
        }
        let environment = &self.gate.environment;
        let identity = [
            self.caller.session,
            &files::read_text(&path).unwrap_or_default(),
        ]
        .concat();
        let told = environment
            .state_dir()
            .session_note("team", identity.as_bytes());
        if told.exists()
            || files::replace_quickly(&told, b"")
                .or_log("cannot note a notice")
                .is_none()
        {
            return;
        }

        let Some(checkout) = Checkout::find(environment, top).or_log("cannot find the project")
        else {
            return;
        };
        // Whoever has turned the gate off here wants to hear no more of it.
        let is_turned_off = checkout.contract_path().exists()
            && checkout.contract().is_ok_and(|own| own.verify == Mode::Off);
        if !is_turned_off
            && let Some(team) = self.gate.contract_editor(&checkout).team_contract()
            && team.remedy.is_some()
        {
            self.reply.for_user.push(team.notice());
        }
    }
}
