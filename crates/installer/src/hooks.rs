//! Making a file's hooks match a manifest, without moving anyone else's.
//!
//! Under `hooks`, each event has a list of *groups*. A group has an optional `matcher` and a list of *handlers*, and
//! each handler runs one command:
//!
//! ```json
//! { "hooks": { "PreToolUse": [{ "matcher": "Bash", "hooks": [{ "type": "command", "command": "tool" }] }] } }
//! ```
//!
//! Some hosts have no groups. There each handler is in the event's list, and is treated as a group of its own.

use camino::Utf8PathBuf;
use codex_peek_hook_protocol::{EventKind, Host};
use serde_json::{Map, Value, json};

use crate::{
    Error, Hook,
    command::Command,
    document::{Document, Key, child, keys},
    hosts::{self, Format},
};

/// The key that names the tool which installed a handler. Hosts ignore it, also when they decide on trust.
pub(crate) const OWNER_KEY: &str = "installedBy";

/// The `description` of an empty group that stands in for a removed one. Users' files hold this text, and it is how
/// such a group is recognised, so it must not change.
const PLACEHOLDER: &str = "Holds this place, since Codex trusts hooks by position.";

/// Where a handler is in its file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Position {
    pub event: String,
    pub group: usize,
    pub handler: usize,
    /// Whether the handler is itself the item at `group`.
    is_ungrouped: bool,
}

impl Position {
    pub fn handler_path(&self) -> Vec<Key> {
        if self.is_ungrouped {
            return self.group_path();
        }
        child(&self.handler_list_path(), self.handler)
    }

    /// Whether the list at `path` has the handler's `name`.
    pub fn is_named_in(&self, document: &Document, path: &[Key]) -> bool {
        let name = document.get(&child(&self.handler_path(), "name"));
        match (name, document.get(path)) {
            (Some(name), Some(Value::Array(names))) => names.contains(name),
            _ => false,
        }
    }

    /// The matcher of the handler's group.
    pub fn matcher<'a>(&self, document: &'a Document) -> Option<&'a Value> {
        document.get(&child(&self.group_path(), "matcher"))
    }

    /// How many handlers the group has, this one included.
    pub fn group_size(&self, document: &Document) -> usize {
        if self.is_ungrouped {
            return 1;
        }
        document.list_len(&self.handler_list_path())
    }

    fn group_list_path(&self) -> Vec<Key> {
        keys!["hooks", self.event.as_str()]
    }

    fn group_path(&self) -> Vec<Key> {
        child(&self.group_list_path(), self.group)
    }

    fn handler_list_path(&self) -> Vec<Key> {
        child(&self.group_path(), "hooks")
    }
}

/// A hook of the manifest, as one host's settings should hold it.
pub(crate) struct WantedHook {
    pub event: EventKind,
    event_key: &'static str,
    matcher: Option<Value>,
    handler: Map<String, Value>,
    format: &'static Format,
    command: Command,
}

impl WantedHook {
    pub fn new(hook: &Hook, command: &Command, owner: &str, host: Host) -> Result<Self, Error> {
        let adapter = hosts::adapter(host);
        let format = adapter.format();
        let line = if format.denies_without_program {
            let message = format!("{owner} is missing, so its hook did not run.");
            command.line_or_print(&host.notice(&message))?
        } else {
            command.line()?
        };

        let mut handler = Map::new();
        handler.insert("type".into(), json!("command"));
        handler.insert("command".into(), json!(line));
        handler.extend(adapter.handler_settings(hook, owner));
        handler.insert(OWNER_KEY.into(), json!(owner));

        Ok(Self {
            event: hook.event,
            event_key: hook.event.name_in(host),
            matcher: hook.matcher.as_deref().map(Value::from),
            handler,
            format,
            command: command.clone(),
        })
    }

    /// Whether the handler at `position` already behaves as this hook should.
    pub fn is_up_to_date(&self, document: &Document, position: &Position) -> bool {
        if !self.has_same_matcher(document, position) {
            return false;
        }

        let handler = position.handler_path();
        let wanted = self.handler_at(document, position);
        let is_as_wanted = |key: &str| document.get(&child(&handler, key)) == wanted.get(key);
        is_as_wanted("command") && self.format.setting_keys.iter().copied().all(is_as_wanted)
    }

    /// The copy of our program that the handler at `position` runs.
    pub fn program_at(&self, document: &Document, position: &Position) -> Option<Utf8PathBuf> {
        let line = document.get(&child(&position.handler_path(), "command"))?;
        self.command.program_in(line.as_str()?)
    }

    /// What the handler at `position` should be. A command that already does the same keeps its spelling.
    fn handler_at(&self, document: &Document, position: &Position) -> Map<String, Value> {
        let mut handler = self.handler.clone();
        if let Some(Value::String(written)) =
            document.get(&child(&position.handler_path(), "command"))
            && let Some(Value::String(wanted)) = handler.get_mut("command")
            && self.command.is_same_line(written, wanted)
        {
            wanted.clone_from(written);
        }
        handler
    }

    fn has_same_matcher(&self, document: &Document, position: &Position) -> bool {
        position.matcher(document) == self.matcher.as_ref()
    }

    /// The fields of the hook's group, other than its list of handlers.
    fn group_fields(&self) -> Map<String, Value> {
        let mut fields = Map::new();
        if let Some(matcher) = &self.matcher {
            fields.insert("matcher".into(), matcher.clone());
        }
        fields
    }

    fn update_at(&self, document: &mut Document, position: &Position) -> Result<(), Error> {
        let handler = self.handler_at(document, position);
        document.update(&position.handler_path(), &handler, self.format.setting_keys)?;
        document.update(&position.group_path(), &self.group_fields(), &["matcher"])
    }

    /// Adds the hook in a group of its own, after all others, so that no other hook changes its position.
    fn append(&self, document: &mut Document) -> Result<(), Error> {
        let mut group = self.group_fields();
        if self.format.has_groups {
            group.insert("hooks".into(), json!([self.handler]));
        } else {
            group.extend(self.handler.clone());
        }

        let groups = keys!["hooks", self.event_key];
        let end = document.list_len(&groups);
        document.set(&child(&groups, end), group.into())
    }
}

/// Every handler in the file, in order.
pub(crate) fn handlers<'a>(document: &'a Document, format: &Format) -> Vec<(Position, &'a Value)> {
    let Some(Value::Object(events)) = document.get(&keys!["hooks"]) else {
        return Vec::new();
    };

    let mut found = Vec::new();
    for (event, groups) in events {
        for (group_index, group) in list_items(groups).iter().enumerate() {
            let handlers = if format.has_groups {
                list_items(&group["hooks"])
            } else {
                std::slice::from_ref(group)
            };
            for (handler_index, handler) in handlers.iter().enumerate() {
                let position = Position {
                    event: event.clone(),
                    group: group_index,
                    handler: handler_index,
                    is_ungrouped: !format.has_groups,
                };
                found.push((position, handler));
            }
        }
    }
    found
}

fn list_items(value: &Value) -> &[Value] {
    match value {
        Value::Array(items) => items,
        _ => &[],
    }
}

/// Whether a handler names `owner` as its installer, or names nobody and runs one of the owner's `commands`.
pub(crate) fn is_owned(handler: &Value, owner: &str, commands: &[Command]) -> bool {
    if let Some(name) = handler[OWNER_KEY].as_str() {
        return name == owner;
    }
    let Some(line) = handler["command"].as_str() else {
        return false;
    };
    commands.iter().any(|command| command.matches_line(line))
}

/// Which of our existing handlers stands for which wanted hook.
pub(crate) struct Pairing<'a> {
    /// Each wanted hook, with its handler if it has one yet.
    pub pairs: Vec<(&'a WantedHook, Option<Position>)>,
    /// The handlers that no wanted hook needs, in the order of the file.
    pub surplus: Vec<Position>,
}

/// Gives each wanted hook one of the `owned` handlers of its event, preferring one with the same matcher.
pub(crate) fn pair<'a>(
    document: &Document,
    wanted: &'a [WantedHook],
    owned: Vec<Position>,
) -> Pairing<'a> {
    let mut surplus = owned;
    let mut pairs = Vec::new();

    for hook in wanted {
        let found = take_first(&mut surplus, |position| {
            position.event == hook.event_key && hook.has_same_matcher(document, position)
        });
        pairs.push((hook, found));
    }

    // A matcher belongs to the whole group, so it can be changed only for a handler that is alone in its group.
    for (hook, found) in &mut pairs {
        if found.is_none() {
            *found = take_first(&mut surplus, |position| {
                position.event == hook.event_key && position.group_size(document) == 1
            });
        }
    }

    Pairing { pairs, surplus }
}

fn take_first(positions: &mut Vec<Position>, fits: impl Fn(&Position) -> bool) -> Option<Position> {
    let index = positions.iter().position(fits)?;
    Some(positions.remove(index))
}

/// Writes each wanted hook over one of the `owned` handlers, or appends it. Returns the handlers that are left over.
pub(crate) fn install(
    document: &mut Document,
    wanted: &[WantedHook],
    owned: Vec<Position>,
) -> Result<Vec<Position>, Error> {
    let Pairing { pairs, surplus } = pair(document, wanted, owned);
    for (hook, position) in pairs {
        match position {
            Some(position) => hook.update_at(document, &position)?,
            None => hook.append(document)?,
        }
    }
    Ok(surplus)
}

/// Gives a file the `version` that its hooks need.
pub(crate) fn add_version(document: &mut Document) -> Result<(), Error> {
    if document.get(&keys!["version"]).is_some() {
        return Ok(());
    }
    document.set(&keys!["version"], json!(1))
}

/// Removes a `version` that only our hooks needed.
pub(crate) fn remove_version(document: &mut Document) -> Result<(), Error> {
    let version = keys!["version"];
    let hooks = document.get(&keys!["hooks"]).and_then(Value::as_object);
    if hooks.is_some_and(|hooks| !hooks.is_empty()) || document.original(&version).is_some() {
        return Ok(());
    }
    document.remove(&version)
}

/// Removes a handler, and its group if it was alone there.
pub(crate) fn remove(document: &mut Document, position: &Position) -> Result<(), Error> {
    if position.group_size(document) > 1 {
        return document.remove(&position.handler_path());
    }
    document.remove(&position.group_path())?;

    // The placeholders right before the group were there to keep its position.
    for index in (0..position.group).rev() {
        let earlier_group = child(&position.group_list_path(), index);
        if !is_placeholder(document, &earlier_group) {
            break;
        }
        document.remove(&earlier_group)?;
    }
    Ok(())
}

/// Like [`remove`], but leaves an empty placeholder group where later groups would otherwise move up.
pub(crate) fn remove_keeping_later_groups(
    document: &mut Document,
    position: &Position,
) -> Result<(), Error> {
    let is_last_group = position.group + 1 >= document.list_len(&position.group_list_path());
    if is_last_group || position.group_size(document) > 1 {
        return remove(document, position);
    }

    let description = child(&position.group_path(), "description");
    document.set(&description, PLACEHOLDER.into())?;

    // In TOML the list may be written as tables, which cannot be replaced in one step.
    let handlers = position.handler_list_path();
    document.remove(&handlers)?;
    document.set(&handlers, json!([]))
}

fn is_placeholder(document: &Document, group: &[Key]) -> bool {
    let description = document.get(&child(group, "description"));
    description.is_some_and(|text| text == PLACEHOLDER)
}
