//! JSON and TOML files behind one way of editing, which leaves every other byte alone.

mod json;
mod line_patch;
mod path;
mod toml;

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::{Map, Value, json};

pub(crate) use self::path::{Key, child, dotted, keys};
use crate::{Error, error::line_at};

pub(crate) const BYTE_ORDER_MARK: char = '\u{feff}';

/// An edit to the entry at a path. Only `Insert` names one that does not exist yet.
#[derive(Clone, Copy)]
enum Edit<'a> {
    Insert(&'a Value),
    Replace(&'a Value),
    Remove,
}

/// A settings file that is being edited in memory.
#[derive(Clone, Debug)]
pub(crate) struct Document {
    pub path: Utf8PathBuf,
    /// What the file held when it was read. `None` means that it did not exist.
    pub on_disk: Option<String>,
    /// What it held before the first install, if that is known. It tells which empty containers are the user's.
    original: Option<Box<Document>>,
    /// The text with all edits so far, and without a byte order mark.
    text: String,
    /// `text`, parsed.
    value: Value,
    /// Whether it may have comments, if it is JSON.
    allows_comments: bool,
}

impl Document {
    pub fn new(
        path: &Utf8Path,
        on_disk: Option<String>,
        allows_comments: bool,
    ) -> Result<Self, Error> {
        let mut text = on_disk
            .as_deref()
            .unwrap_or_default()
            .trim_start_matches(BYTE_ORDER_MARK);
        if text.trim().is_empty() && !is_toml(path) {
            text = "{}\n";
        }

        Ok(Self {
            path: path.to_owned(),
            original: None,
            value: parse(path, text, allows_comments)?,
            allows_comments,
            text: text.to_owned(),
            on_disk,
        })
    }

    pub fn remember_original(&mut self, text: Option<String>) {
        // An original that does not parse has nothing to restore, so it is treated as unknown.
        self.original = Self::new(&self.path, text, self.allows_comments)
            .ok()
            .map(Box::new);
    }

    pub fn is_toml(&self) -> bool {
        is_toml(&self.path)
    }

    pub fn has_bom(&self) -> bool {
        self.on_disk
            .as_ref()
            .is_some_and(|text| text.starts_with(BYTE_ORDER_MARK))
    }

    /// What the file should hold now. `None` means that it should not exist.
    pub fn text_to_write(&self) -> Option<String> {
        if self.has_value_on_disk() {
            return self.on_disk.clone();
        }

        if let Some(original) = &self.original
            && self.is_back_to(original)
        {
            // This also deletes a file that only the install had created.
            return original.on_disk.clone();
        }

        if self.has_bom() {
            return Some(format!("{BYTE_ORDER_MARK}{}", self.text));
        }
        Some(self.text.clone())
    }

    /// Whether the edits, taken together, have changed no value.
    fn has_value_on_disk(&self) -> bool {
        let unedited = Self::new(&self.path, self.on_disk.clone(), self.allows_comments);
        unedited.is_ok_and(|unedited| unedited.value == self.value)
    }

    fn is_back_to(&self, original: &Self) -> bool {
        if self.text == original.text {
            return true;
        }
        if !self.is_toml() || self.value != original.value {
            return false;
        }
        // Editing an inline table changes its spacing. No host rewrites that spacing, so the difference is ours.
        without_inline_table_spacing(&self.text) == without_inline_table_spacing(&original.text)
    }

    pub fn get(&self, path: &[Key]) -> Option<&Value> {
        let mut value = &self.value;
        for key in path {
            value = match key {
                Key::Name(name) => value.get(name)?,
                Key::Index(index) => value.get(index)?,
            };
        }
        Some(value)
    }

    pub fn is_true(&self, path: &[Key]) -> bool {
        self.get(path) == Some(&Value::Bool(true))
    }

    pub fn is_false(&self, path: &[Key]) -> bool {
        self.get(path) == Some(&Value::Bool(false))
    }

    /// The value that was at `path` before the first install.
    pub fn original(&self, path: &[Key]) -> Option<&Value> {
        self.original.as_ref()?.get(path)
    }

    /// The length of the list at `path`, or 0 if there is none.
    pub fn list_len(&self, path: &[Key]) -> usize {
        self.get(path).and_then(Value::as_array).map_or(0, Vec::len)
    }

    /// Whether an object in a JSON file has this key twice.
    pub fn repeats_key(&self, path: &[Key]) -> bool {
        !self.is_toml() && json::repeats_key(&self.text, path)
    }

    /// An error that names this file and the line of the value at `path`.
    pub fn error_at(&self, path: &[Key], reason: impl Into<String>) -> Error {
        let offset = if self.is_toml() {
            toml::offset(&self.text, path)
        } else {
            json::offset(&self.text, path)
        };
        let line = offset.map(|offset| line_at(&self.text, offset));
        Error::invalid(&self.path, line, reason)
    }

    /// Sets the value at `path`, making the containers above it. An index may be one past the end.
    pub fn set(&mut self, path: &[Key], value: Value) -> Result<(), Error> {
        if let Some(existing) = self.get(path) {
            if *existing == value {
                return Ok(());
            }
            return self.edit(path, Edit::Replace(&value));
        }

        let (key, parent) = path
            .split_last()
            .expect("the empty path is the root, which exists");
        match (self.get(parent), key) {
            (Some(Value::Object(_)), Key::Name(_)) | (Some(Value::Array(_)), Key::Index(_)) => {
                self.edit(path, Edit::Insert(&value))
            }
            (Some(_), Key::Name(name)) => {
                Err(self.error_at(parent, format!("this must be an object, to hold `{name}`")))
            }
            (Some(_), Key::Index(_)) => Err(self.error_at(parent, "this must be a list")),
            (None, Key::Name(name)) => self.set(parent, json!({ name: value })),
            (None, Key::Index(_)) => self.set(parent, json!([value])),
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

        for (key, value) in wanted {
            self.set(&child(path, key.as_str()), value.clone())?;
        }
        for &key in managed {
            if !wanted.contains_key(key) {
                self.remove(&child(path, key))?;
            }
        }
        Ok(())
    }

    /// Removes the value at `path`. Containers that this leaves empty go too, unless they were empty in the original.
    pub fn remove(&mut self, path: &[Key]) -> Result<(), Error> {
        if path.is_empty() || self.get(path).is_none() {
            return Ok(());
        }
        self.edit(path, Edit::Remove)?;

        let container = self.nearest_existing_ancestor(path);
        if !self.get(container).is_some_and(is_empty_container) {
            return Ok(());
        }
        if self.original(container) == self.get(container) {
            self.restore_original_spelling(container);
            return Ok(());
        }
        if !self.is_toml() && json::has_comments_in(&self.text, container) {
            return Ok(());
        }
        self.remove(container)
    }

    /// This is not always the parent, because a TOML table without a header disappears with its last entry.
    fn nearest_existing_ancestor<'a>(&self, path: &'a [Key]) -> &'a [Key] {
        let mut ancestor = path;
        while let Some((_, parent)) = ancestor.split_last() {
            ancestor = parent;
            if self.get(ancestor).is_some() {
                break;
            }
        }
        ancestor
    }

    /// Brings back the white space that the user had inside an empty JSON container.
    fn restore_original_spelling(&mut self, path: &[Key]) {
        if !self.is_toml()
            && let Some(original) = &self.original
            && let Some(text) = json::copy_spelling(&self.text, path, &original.text)
        {
            self.text = text;
        }
    }

    fn edit(&mut self, path: &[Key], edit: Edit<'_>) -> Result<(), Error> {
        let edited = if self.is_toml() {
            toml::edit(&self.text, path, edit)
        } else {
            json::edit(&self.text, path, edit)
        };

        // A parse error would point into text that the user never sees, so both failures get the same message.
        let Some(text) = edited else {
            return Err(self.cannot_edit(path));
        };
        self.value =
            parse(&self.path, &text, self.allows_comments).map_err(|_| self.cannot_edit(path))?;
        self.text = text;
        Ok(())
    }

    fn cannot_edit(&self, path: &[Key]) -> Error {
        self.error_at(
            path,
            "this part of the file is written in a way that cannot be edited safely",
        )
    }
}

fn is_toml(path: &Utf8Path) -> bool {
    path.extension() == Some("toml")
}

fn is_empty_container(value: &Value) -> bool {
    match value {
        Value::Object(fields) => fields.is_empty(),
        Value::Array(items) => items.is_empty(),
        _ => false,
    }
}

fn parse(path: &Utf8Path, text: &str, allows_comments: bool) -> Result<Value, Error> {
    if is_toml(path) {
        return toml::parse(text).map_err(|error| Error::toml(path, text, &error));
    }

    let plain = if allows_comments {
        &json::blank_comments(text)
    } else {
        text
    };
    let value: Value =
        serde_json::from_str(plain).map_err(|error| Error::json(path, text, &error))?;
    if !value.is_object() {
        return Err(Error::invalid(
            path,
            Some(1),
            "the file must hold one JSON object",
        ));
    }
    Ok(value)
}

/// The lines of a TOML text, with all white space taken out of those that may hold an inline table.
fn without_inline_table_spacing(text: &str) -> Vec<String> {
    let mut lines = Vec::new();
    for line in text.lines() {
        if line.contains('{') {
            lines.push(line.split_whitespace().collect());
        } else {
            lines.push(line.to_owned());
        }
    }
    lines
}

/// The line ending that `text` uses.
fn line_end(text: &str) -> &'static str {
    if text.contains("\r\n") { "\r\n" } else { "\n" }
}
