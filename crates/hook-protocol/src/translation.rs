//! Turning a host's own input into the form that all hosts share, without losing what it sent.

use serde_json::Value;

use crate::{EventKind, wire::Fields};

/// What the host had sent in each field that a translation has set. `None` is a field that it had not sent.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Originals(Vec<(&'static str, Option<Value>)>);

impl Originals {
    /// Turns translated `fields` back into those that were sent.
    pub fn restore(&self, fields: &mut Fields) {
        for (key, original) in self.0.iter().rev() {
            match original {
                Some(value) => fields.insert((*key).to_owned(), value.clone()),
                None => fields.shift_remove(*key),
            };
        }
    }
}

/// Input that is being translated. It can only gain or replace fields, so the host's own stay available in `extra`.
pub(crate) struct Translation {
    fields: Fields,
    originals: Originals,
}

impl Translation {
    pub fn new(fields: Fields) -> Self {
        Self {
            fields,
            originals: Originals::default(),
        }
    }

    pub fn get(&self, key: &str) -> Option<&Value> {
        self.fields.get(key)
    }

    /// The string in a field. It is empty if there is none.
    pub fn text(&self, key: &str) -> &str {
        self.get(key).and_then(Value::as_str).unwrap_or_default()
    }

    pub fn set(&mut self, key: &'static str, value: impl Into<Value>) {
        let original = self.fields.insert(key.to_owned(), value.into());
        self.originals.0.push((key, original));
    }

    /// Gives the field `to` the value of the field `from`, if the host has sent that.
    pub fn copy(&mut self, from: &str, to: &'static str) {
        if let Some(value) = self.get(from).cloned() {
            self.set(to, value);
        }
    }

    /// The event, if it has its shared name by now.
    pub fn event(&self) -> Option<EventKind> {
        EventKind::from_name(self.text("hook_event_name"))
    }

    pub fn set_event(&mut self, event: EventKind) {
        self.set("hook_event_name", event.name());
    }

    pub fn finish(self) -> (Fields, Originals) {
        (self.fields, self.originals)
    }
}
