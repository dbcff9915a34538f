//! JSON and TOML files behind one way of editing, which leaves every other byte alone.

mod json;
mod toml;

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::{Map, Value, json};

use crate::Error;

/// One step of a path into a document.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Key {
    Name(String),
    Index(usize),
}

impl From<&str> for Key {
    fn from(name: &str) -> Self {
        Self::Name(name.to_owned())
    }
}

impl From<usize> for Key {
    fn from(index: usize) -> Self {
        Self::Index(index)
    }
}

macro_rules! keys {
    ($($key:expr),*) => { vec![$($crate::document::Key::from($key)),*] };
}
pub(crate) use keys;

pub(crate) fn child(parent: &[Key], key: impl Into<Key>) -> Vec<Key> {
    [parent, &[key.into()]].concat()
}

/// An edit to the entry at a path. Only `Insert` names one that does not exist yet.
#[derive(Clone, Copy)]
enum Edit<'a> {
    Insert(&'a Value),
    Replace(&'a Value),
    Remove,
}

#[derive(Clone, Debug)]
pub(crate) struct Document {
    pub path: Utf8PathBuf,
    /// What the file held when it was read.
    pub stored: Option<String>,
    /// What it held before the first install, if that is known. It tells which empty containers are the user's.
    original: Option<Box<Document>>,
    text: String,
    value: Value,
}

impl Document {
    pub fn new(path: &Utf8Path, stored: Option<String>) -> Result<Self, Error> {
        let text = stored
            .as_deref()
            .unwrap_or_default()
            .trim_start_matches('\u{feff}');
        let text = if text.trim().is_empty() && !is_toml(path) {
            "{}\n"
        } else {
            text
        }
        .to_owned();
        let value = parse(path, &text)?;
        Ok(Self {
            path: path.to_owned(),
            stored,
            original: None,
            text,
            value,
        })
    }

    pub fn remember_original(&mut self, original: Option<String>) {
        self.original = Self::new(&self.path, original).ok().map(Box::new);
    }

    pub fn is_toml(&self) -> bool {
        is_toml(&self.path)
    }

    /// What the file should hold now. `None` is no file.
    pub fn result(&self) -> Option<String> {
        let squeezed = |text: &str| {
            let line = |line: &str| {
                if line.contains('{') {
                    line.split_whitespace().collect()
                } else {
                    line.to_owned()
                }
            };
            text.lines().map(line).collect::<Vec<_>>()
        };
        let unedited = Self::new(&self.path, self.stored.clone())
            .is_ok_and(|stored| stored.value == self.value);
        match &self.original {
            _ if unedited => self.stored.clone(),
            // Also brings back a file's absence, and the spacing inside TOML's inline tables, which no host rewrites.
            Some(original)
                if original.text == self.text
                    || (self.is_toml()
                        && original.value == self.value
                        && squeezed(&original.text) == squeezed(&self.text)) =>
            {
                original.stored.clone()
            }
            _ if self.has_bom() => Some(format!("\u{feff}{}", self.text)),
            _ => Some(self.text.clone()),
        }
    }

    pub fn has_bom(&self) -> bool {
        self.stored
            .as_ref()
            .is_some_and(|text| text.starts_with('\u{feff}'))
    }

    pub fn get(&self, path: &[Key]) -> Option<&Value> {
        path.iter().try_fold(&self.value, |value, key| match key {
            Key::Name(name) => value.get(name),
            Key::Index(index) => value.get(index),
        })
    }

    pub fn original(&self, path: &[Key]) -> Option<&Value> {
        self.original.as_ref()?.get(path)
    }

    pub fn length(&self, path: &[Key]) -> usize {
        self.get(path).and_then(Value::as_array).map_or(0, Vec::len)
    }

    /// Whether an object in a JSON file has this key twice.
    pub fn repeats_key(&self, path: &[Key]) -> bool {
        !self.is_toml() && json::repeats_key(&self.text, path)
    }

    pub fn fault(&self, path: &[Key], reason: impl Into<String>) -> Error {
        let offset = if self.is_toml() {
            toml::offset(&self.text, path)
        } else {
            json::offset(&self.text, path)
        };
        Error::invalid(
            &self.path,
            offset.map(|offset| crate::error::line_at(&self.text, offset)),
            reason,
        )
    }

    /// Sets the value at `path`, making the containers above it. An index may be one past the end.
    pub fn set(&mut self, path: &[Key], value: Value) -> Result<(), Error> {
        match (self.get(path), path.split_last()) {
            (Some(old), _) if *old == value => Ok(()),
            (Some(_), _) | (None, None) => self.edit(path, Edit::Replace(&value)),
            (None, Some((key, parent))) => match (self.get(parent), key) {
                (Some(Value::Object(_)), Key::Name(_)) | (Some(Value::Array(_)), Key::Index(_)) => {
                    self.edit(path, Edit::Insert(&value))
                }
                (Some(_), Key::Name(name)) => {
                    Err(self.fault(parent, format!("this must be an object, to hold `{name}`")))
                }
                (Some(_), Key::Index(_)) => Err(self.fault(parent, "this must be a list")),
                (None, Key::Name(name)) => self.set(parent, json!({ name: value })),
                (None, Key::Index(_)) => self.set(parent, json!([value])),
            },
        }
    }

    /// Makes the object at `path` hold `wanted`, and none of the other `managed` keys. The user's own keys stay.
    pub fn update(
        &mut self,
        path: &[Key],
        wanted: &Map<String, Value>,
        managed: &[&str],
    ) -> Result<(), Error> {
        if self.get(path).is_none() {
            return self.set(path, wanted.clone().into());
        }
        wanted
            .iter()
            .try_for_each(|(key, value)| self.set(&child(path, key.as_str()), value.clone()))?;
        managed
            .iter()
            .filter(|key| !wanted.contains_key(**key))
            .try_for_each(|key| self.remove(&child(path, *key)))
    }

    /// Removes the value at `path`, and the containers that this leaves empty unless the original had them so.
    pub fn remove(&mut self, path: &[Key]) -> Result<(), Error> {
        let Some((_, parent)) = path.split_last().filter(|_| self.get(path).is_some()) else {
            return Ok(());
        };
        self.edit(path, Edit::Remove)?;
        // A TOML table without a header of its own goes with its last entry.
        let Some(parent) = (0..=parent.len())
            .rev()
            .map(|length| &parent[..length])
            .find(|path| self.get(path).is_some())
        else {
            return Ok(());
        };
        let is_empty = |value: &Value| *value == json!({}) || *value == json!([]);
        if !self.get(parent).is_some_and(is_empty) {
            return Ok(());
        }
        match &self.original {
            Some(original) if original.get(parent) == self.get(parent) => {
                if !self.is_toml() {
                    self.text =
                        json::copy(&self.text, parent, &original.text).unwrap_or(self.text.clone());
                }
                Ok(())
            }
            _ => self.remove(parent),
        }
    }

    fn edit(&mut self, path: &[Key], edit: Edit<'_>) -> Result<(), Error> {
        let edited = if self.is_toml() {
            toml::edit(&self.text, path, edit)
        } else {
            json::edit(&self.text, path, edit)
        };
        let refusal = || {
            self.fault(
                path,
                "this part of the file is written in a way that cannot be edited safely",
            )
        };
        let text = edited.ok_or_else(refusal)?;
        let value = parse(&self.path, &text).map_err(|_| refusal())?;
        (self.text, self.value) = (text, value);
        Ok(())
    }
}

fn is_toml(path: &Utf8Path) -> bool {
    path.extension() == Some("toml")
}

fn parse(path: &Utf8Path, text: &str) -> Result<Value, Error> {
    if is_toml(path) {
        return toml::parse(text)
            .map_err(|error| Error::toml(path, text, error.span(), error.message()));
    }
    let value: Value =
        serde_json::from_str(text).map_err(|error| Error::json(path, text, &error))?;
    if value.is_object() {
        Ok(value)
    } else {
        Err(Error::invalid(
            path,
            Some(1),
            "the file must hold one JSON object",
        ))
    }
}

fn line_end(text: &str) -> &'static str {
    if text.contains("\r\n") { "\r\n" } else { "\n" }
}
