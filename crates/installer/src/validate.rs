//! Settings that a host would ignore whole. Hooks that were added to such a file would never run.

use codex_peek_hook_protocol::{EventKind, Host};
use serde_json::Value;

use crate::{
    Error,
    document::{Document, Key, child, keys},
};

type Shape = (fn(&Value) -> bool, &'static str);

const TEXT: Shape = (Value::is_string, "a string");
const OBJECT: Shape = (Value::is_object, "an object");
const LIST: Shape = (Value::is_array, "a list");
const FLAG: Shape = (Value::is_boolean, "true or false");

/// Versions differ in their modes, but all are spelled like this.
const MODE: Shape = (
    |mode| {
        mode.as_str()
            .is_some_and(|name| name.starts_with(char::is_lowercase))
    },
    "a mode, such as \"plan\"",
);

pub(crate) fn settings(host: Host, document: &Document) -> Result<(), Error> {
    expect(document, &["hooks".into()], OBJECT)?;
    match host {
        Host::Claude => claude(document),
        Host::Codex => codex(document),
    }
}

fn claude(document: &Document) -> Result<(), Error> {
    let known = [
        (keys!["model"], TEXT),
        (keys!["env"], OBJECT),
        (keys!["statusLine"], OBJECT),
        (keys!["disableAllHooks"], FLAG),
        (
            keys!["cleanupPeriodDays"],
            (Value::is_u64, "a whole number"),
        ),
        (keys!["permissions"], OBJECT),
        (keys!["permissions", "defaultMode"], MODE),
        (keys!["permissions", "allow"], LIST),
        (keys!["permissions", "ask"], LIST),
        (keys!["permissions", "deny"], LIST),
    ];
    known
        .iter()
        .try_for_each(|(path, shape)| expect(document, path, *shape))?;
    if document.get(&["statusLine".into()]).is_some() {
        for key in ["type", "command"] {
            require(document, &["statusLine".into(), key.into()], TEXT)?;
        }
    }
    // Under other events Claude Code skips only the faulty entry.
    [EventKind::PreToolUse, EventKind::PermissionRequest]
        .into_iter()
        .try_for_each(|event| groups(Host::Claude, document, event))
}

fn codex(document: &Document) -> Result<(), Error> {
    if !document.is_toml() {
        optional(Host::Codex, document, &["description".into()], TEXT)?;
        if document.has_bom() {
            return Err(document.fault(
                &[],
                "Codex ignores this file because it starts with a byte order mark; save it as plain UTF-8",
            ));
        }
        for key in document
            .get(&[])
            .and_then(Value::as_object)
            .into_iter()
            .flat_map(|top| top.keys())
        {
            let path = keys![key.as_str()];
            if !matches!(key.as_str(), "hooks" | "description") || document.repeats_key(&path) {
                return Err(document.fault(
                    &path,
                    format!(
                        "Codex ignores this file because of the unknown or repeated key `{key}`"
                    ),
                ));
            }
        }
    }

    let mut events = EventKind::ALL
        .iter()
        .filter(|event| event.since(Host::Codex).is_some());
    events.try_for_each(|&event| groups(Host::Codex, document, event))
}

fn groups(host: Host, document: &Document, event: EventKind) -> Result<(), Error> {
    let list = keys!["hooks", event.name()];
    expect(document, &list, LIST)?;
    once(host, document, &list)?;
    for group in (0..document.length(&list)).map(|index| child(&list, index)) {
        let handlers = child(&group, "hooks");
        expect(document, &group, OBJECT)?;
        optional(host, document, &child(&group, "matcher"), TEXT)?;
        if host == Host::Claude {
            require(document, &handlers, LIST)
        } else {
            expect(document, &handlers, LIST)
        }?;
        once(host, document, &handlers)?;
        (0..document.length(&handlers))
            .try_for_each(|index| handler(host, document, &child(&handlers, index)))?;
    }
    Ok(())
}

fn handler(host: Host, document: &Document, path: &[Key]) -> Result<(), Error> {
    let kind = child(path, "type");
    require(document, &kind, TEXT)?;
    let needed = match (
        document
            .get(&kind)
            .and_then(Value::as_str)
            .unwrap_or_default(),
        host,
    ) {
        ("command", _) => Some("command"),
        ("prompt" | "agent", Host::Claude) => Some("prompt"),
        ("http", Host::Claude) => Some("url"),
        ("prompt" | "agent" | "mcp_tool", _) => None,
        _ => {
            return expect(
                document,
                &kind,
                (
                    |_| false,
                    "a handler type of this host, such as \"command\"",
                ),
            );
        }
    };
    needed
        .iter()
        .try_for_each(|key| require(document, &child(path, *key), TEXT))?;
    let seconds: Shape = match host {
        Host::Claude => (
            |value| value.as_f64().is_some_and(|seconds| seconds > 0.0),
            "a number above 0",
        ),
        Host::Codex => (Value::is_u64, "a whole number"),
    };
    let known = [
        ("type", TEXT),
        ("command", TEXT),
        ("timeout", seconds),
        ("async", FLAG),
        ("statusMessage", TEXT),
    ];
    known
        .into_iter()
        .try_for_each(|(key, shape)| optional(host, document, &child(path, key), shape))
}

/// Codex takes a null for an absent key.
fn optional(host: Host, document: &Document, path: &[Key], shape: Shape) -> Result<(), Error> {
    once(host, document, path)?;
    if host == Host::Codex && document.get(path).is_some_and(Value::is_null) {
        Ok(())
    } else {
        expect(document, path, shape)
    }
}

fn once(host: Host, document: &Document, path: &[Key]) -> Result<(), Error> {
    if host == Host::Codex && document.repeats_key(path) {
        return Err(document.fault(
            path,
            format!(
                "Codex ignores this file because `{}` is repeated",
                dotted(path)
            ),
        ));
    }
    Ok(())
}

fn expect(document: &Document, path: &[Key], (has_shape, shape): Shape) -> Result<(), Error> {
    match document.get(path) {
        Some(value) if !has_shape(value) => Err(document.fault(
            path,
            format!(
                "`{}` must be {shape}, or the host ignores the file",
                dotted(path)
            ),
        )),
        _ => Ok(()),
    }
}

fn require(document: &Document, path: &[Key], shape: Shape) -> Result<(), Error> {
    if document.get(path).is_none() {
        return Err(document.fault(
            &path[..path.len() - 1],
            format!(
                "`{}` is missing, so the host ignores the file",
                dotted(path)
            ),
        ));
    }
    expect(document, path, shape)
}

fn dotted(path: &[Key]) -> String {
    let steps = path.iter().map(|key| match key {
        Key::Name(name) => format!(".{name}"),
        Key::Index(index) => format!("[{index}]"),
    });
    steps.collect::<String>().trim_start_matches('.').to_owned()
}
