//! A project's pinned reviewer session.

use std::path::PathBuf;

use codex_peek_contract::AgentId;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    attribution::Checkout,
    sys::{Result, files},
};

/// The session that a project's reviews and questions go to.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Link {
    /// Whose session it is.
    pub agent: AgentId,
    /// Its id.
    pub thread: String,
    /// When it was linked.
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    pub since: Timestamp,
}

impl Link {
    pub(crate) fn load(checkout: &Checkout) -> Result<Option<Self>> {
        files::load(&path_of(checkout))
    }

    pub(crate) fn save(checkout: &Checkout, agent: AgentId, thread: &str) -> Result<Self> {
        let link = Self {
            agent,
            thread: thread.to_owned(),
            since: checkout.environment().now(),
        };
        files::save(&path_of(checkout), &link)?;
        Ok(link)
    }

    pub(crate) fn remove(checkout: &Checkout) -> Result<()> {
        Ok(files::remove(&path_of(checkout))?)
    }

    /// The link that a review may use. A session that has since become an implementer may not review.
    pub(super) fn for_review(
        checkout: &Checkout,
        notices: &mut Vec<String>,
    ) -> Result<Option<Self>> {
        let Some(link) = Self::load(checkout)? else {
            return Ok(None);
        };
        if checkout
            .turns()?
            .iter()
            .any(|turn| turn.session == link.thread && turn.can_write())
        {
            notices.push(
                "The linked session is doing the work itself, so the review used a fresh one."
                    .into(),
            );
            return Ok(None);
        }
        Ok(Some(link))
    }
}

fn path_of(checkout: &Checkout) -> PathBuf {
    checkout
        .environment()
        .state_dir()
        .link(checkout.project_key())
}
