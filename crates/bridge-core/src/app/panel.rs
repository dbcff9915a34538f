//! Panels, peers and messages to running sessions.

use super::{Bridge, Project};
use crate::{
    live::*,
    panel::*,
    sys::{Observer, Result},
};

impl Project {
    /// Puts a question or the current change to several read-only agents at once.
    pub fn panel(&self, agenda: &Agenda, observer: &dyn Observer) -> Result<PanelResult> {
        self.panels().panel(agenda, observer)
    }

    /// Relays a conversation between two read-only sessions. [`Observer::said`] hears each message as it comes.
    pub fn peer(&self, talk: &Talk, observer: &dyn Observer) -> Result<Dialogue> {
        self.panels().peer(talk, observer)
    }

    pub(super) fn panels(&self) -> Panels {
        Panels {
            gate: self.bridge.gate(),
            checkout: self.checkout.clone(),
        }
    }
}

impl Bridge {
    /// The running sessions, the last active first. It forgets those whose host has died without a word.
    pub fn live_sessions(&self) -> Result<Vec<LiveSession>> {
        self.live().live_sessions()
    }

    /// Delivers a message as a prompt that names its sender. It never answers a dialog.
    pub fn send(&self, message: &Message, observer: &dyn Observer) -> Result<Delivery> {
        self.live().send(message, observer)
    }

    pub(super) fn live(&self) -> LiveSessions {
        LiveSessions::new(&self.environment)
    }
}
