//! Codex runs a hook only if `config.toml` holds the hash of its definition, under a key made of its position.

use camino::Utf8Path;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{BRIEF_EVENT_MAX_SECONDS, BRIEF_EVENTS};
use crate::{
    EntryState, Error,
    document::{Document, Key, child, keys},
    hooks::Position,
};

/// At these events Codex ignores a matcher, and leaves it out of the hash.
const EVENTS_WITHOUT_MATCHER: [&str; 5] = [
    "UserPromptSubmit",
    "Stop",
    "Interrupt",
    "PreModelRequest",
    "PostModelRequest",
];

const DEFAULT_SECONDS: u64 = 600;
const BRIEF_EVENT_DEFAULT_SECONDS: u64 = 1;

/// The hash of the handler at `position`, with Codex's defaults filled in.
pub(super) fn hash(hooks: &Document, position: &Position) -> String {
    let event = position.event.as_str();
    let handler = hooks.get(&position.handler_path()).unwrap_or(&Value::Null);

    let mut normalized = json!({
        "async": handler["async"] == true,
        "command": handler["command"],
        "timeout": effective_timeout(event, handler["timeout"].as_u64()),
        "type": "command",
    });
    if handler["statusMessage"].is_string() {
        normalized["statusMessage"] = handler["statusMessage"].clone();
    }

    let mut definition = json!({ "event_name": snake_case(event), "hooks": [normalized] });
    if !EVENTS_WITHOUT_MATCHER.contains(&event)
        && let Some(matcher) = position.matcher(hooks)
    {
        definition["matcher"] = matcher.clone();
    }
    definition.sort_all_objects();

    let digest = Sha256::digest(definition.to_string());
    format!("sha256:{}", hex::encode(digest))
}

/// Whether `config` lets Codex run the handler at `position` in `hooks`.
pub(super) fn state(config: &Document, hooks: &Document, position: &Position) -> EntryState {
    let Some(record) = config.get(&record_path(&hooks.path, position)) else {
        return EntryState::Untrusted;
    };
    if record["enabled"] == false {
        return EntryState::Disabled;
    }

    match record["trusted_hash"].as_str() {
        None => EntryState::Untrusted,
        Some(trusted) if trusted == hash(hooks, position) => EntryState::Installed,
        Some(_) => EntryState::Modified,
    }
}

pub(super) fn grant(
    config: &mut Document,
    file: &Utf8Path,
    position: &Position,
    hash: String,
) -> Result<(), Error> {
    let path = child(&record_path(file, position), "trusted_hash");
    config.set(&path, hash.into())
}

/// Updates the records after the handler at `removed` was taken out, and `later_handlers` moved up behind it.
pub(super) fn withdraw(
    config: &mut Document,
    file: &Utf8Path,
    removed: &Position,
    later_handlers: usize,
) -> Result<(), Error> {
    let mut position = removed.clone();
    let mut path = record_path(file, &position);

    if later_handlers == 0 {
        // If there was a record here before the install, uninstalling puts it back.
        let original = config.original(&path).cloned();
        return replace_record(config, &path, original);
    }

    for _ in 0..later_handlers {
        position.handler += 1;
        let next_path = record_path(file, &position);
        let next_record = config.get(&next_path).cloned();
        replace_record(config, &path, next_record)?;
        path = next_path;
    }
    config.remove(&path)
}

fn replace_record(config: &mut Document, path: &[Key], record: Option<Value>) -> Result<(), Error> {
    match record {
        Some(Value::Object(fields)) => config.update(path, &fields, &["trusted_hash", "enabled"]),
        _ => config.remove(path),
    }
}

/// Where `config.toml` records the trust of the handler at `position` in `file`.
fn record_path(file: &Utf8Path, position: &Position) -> Vec<Key> {
    let event = snake_case(&position.event);
    let key = format!("{file}:{event}:{}:{}", position.group, position.handler);
    keys!["hooks", "state", key.as_str()]
}

fn effective_timeout(event: &str, configured: Option<u64>) -> u64 {
    if BRIEF_EVENTS.contains(&event) {
        let seconds = configured.unwrap_or(BRIEF_EVENT_DEFAULT_SECONDS);
        return seconds.clamp(1, BRIEF_EVENT_MAX_SECONDS);
    }
    configured.unwrap_or(DEFAULT_SECONDS).max(1)
}

/// Turns `PreToolUse` into `pre_tool_use`.
fn snake_case(event: &str) -> String {
    let mut snake = String::new();
    for letter in event.chars() {
        if letter.is_ascii_uppercase() {
            snake.push('_');
        }
        snake.push(letter.to_ascii_lowercase());
    }
    // An event's name starts with a capital, which has left an underscore in front.
    snake.chars().skip(1).collect()
}
