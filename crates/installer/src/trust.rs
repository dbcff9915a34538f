//! Codex runs a hook only if `config.toml` holds the hash of its definition, under a key made of its position.

use camino::Utf8Path;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::{
    EntryState, Error,
    document::{Document, Key, child, keys},
    hooks::{Place, is_brief_on_codex},
};

const WITHOUT_MATCHER: [&str; 5] = [
    "UserPromptSubmit",
    "Stop",
    "Interrupt",
    "PreModelRequest",
    "PostModelRequest",
];

fn snake_case(event: &str) -> String {
    let words = event
        .chars()
        .flat_map(|c| {
            [
                c.is_ascii_uppercase().then_some('_'),
                Some(c.to_ascii_lowercase()),
            ]
        })
        .flatten();
    words.skip(1).collect()
}

fn entry(file: &Utf8Path, place: &Place) -> Vec<Key> {
    keys![
        "hooks",
        "state",
        format!(
            "{file}:{}:{}:{}",
            snake_case(&place.event),
            place.group,
            place.handler
        )
        .as_str()
    ]
}

/// The hash of the handler at `place`, with Codex's defaults filled in.
pub(crate) fn hash(hooks: &Document, place: &Place) -> String {
    let handler = hooks.get(&place.path()).unwrap_or(&Value::Null);
    let timeout = match handler["timeout"].as_u64() {
        given if is_brief_on_codex(&place.event) => given.unwrap_or(1).clamp(1, 3),
        given => given.unwrap_or(600).max(1),
    };
    let mut normal = json!({"async": handler["async"] == true, "command": handler["command"], "timeout": timeout, "type": "command"});
    if handler["statusMessage"].is_string() {
        normal["statusMessage"] = handler["statusMessage"].clone();
    }
    let mut identity = json!({"event_name": snake_case(&place.event), "hooks": [normal]});
    if let Some(matcher) = hooks
        .get(&child(&place.group_path(), "matcher"))
        .filter(|_| !WITHOUT_MATCHER.contains(&&*place.event))
    {
        identity["matcher"] = matcher.clone();
    }
    identity.sort_all_objects();
    format!(
        "sha256:{}",
        hex::encode(Sha256::digest(identity.to_string()))
    )
}

pub(crate) fn state(config: &Document, hooks: &Document, place: &Place) -> EntryState {
    let entry = config
        .get(&entry(&hooks.path, place))
        .unwrap_or(&Value::Null);
    match entry["trusted_hash"].as_str() {
        _ if entry["enabled"] == false => EntryState::Disabled,
        None => EntryState::Untrusted,
        Some(trusted) if trusted == hash(hooks, place) => EntryState::Installed,
        Some(_) => EntryState::Modified,
    }
}

pub(crate) fn grant(
    config: &mut Document,
    file: &Utf8Path,
    place: &Place,
    hash: String,
) -> Result<(), Error> {
    config.set(&child(&entry(file, place), "trusted_hash"), hash.into())
}

/// Follows the removal of the handler at `place`: the trust of its `followers` moves up with them.
pub(crate) fn withdraw(
    config: &mut Document,
    file: &Utf8Path,
    place: &Place,
    followers: usize,
) -> Result<(), Error> {
    let at = |offset| {
        entry(
            file,
            &Place {
                handler: place.handler + offset,
                ..place.clone()
            },
        )
    };
    for offset in 0..=followers {
        let (path, next) = (at(offset), at(offset + 1));
        let value = if offset < followers {
            config.get(&next)
        } else {
            config.original(&path).filter(|_| followers == 0)
        };
        match value.and_then(Value::as_object).cloned() {
            Some(fields) => config.update(&path, &fields, &["trusted_hash", "enabled"])?,
            None => config.remove(&path)?,
        }
    }
    Ok(())
}
