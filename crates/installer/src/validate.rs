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
        (keys!["permissions"], OBJECT),
        (keys!["permissions", "allow"], LIST),
        (keys!["permissions", "ask"], LIST),
        (keys!["permissions", "deny"], LIST),
    ];
    known.iter().try_for_each(|(path, shape)| expect(document, path, *shape))?;
    // Under other events Claude Code skips only the faulty entry.
    [EventKind::PreToolUse, EventKind::PermissionRequest]
        .into_iter()
        .try_for_each(|event| groups(Host::Claude, document, event))
}

fn codex(document: &Document) -> Result<(), Error> {
    if !document.is_toml() {
        if document.has_bom() {
            return Err(document.fault(
                &[],
                "Codex ignores this file because it starts with a byte order mark; save it as plain UTF-8",
            ));
        }
        for key in document.get(&[]).and_then(Value::as_object).into_iter().flat_map(|top| top.keys()) {
            let path = keys![key.as_str()];
            if !matches!(key.as_str(), "hooks" | "description") || document.repeats_key(&path) {
                return Err(document
                    .fault(&path, format!("Codex ignores this file because of the unknown or repeated key `{key}`")));
            }
        }
    }
    let mut events = EventKind::ALL.iter().filter(|event| event.since(Host::Codex).is_some());
    events.try_for_each(|&event| groups(Host::Codex, document, event))
}

fn groups(host: Host, document: &Document, event: EventKind) -> Result<(), Error> {
    let list = keys!["hooks", event.name()];
    expect(document, &list, LIST)?;
    for group in (0..document.length(&list)).map(|index| child(&list, index)) {
        let handlers = child(&group, "hooks");
        // Codex takes a null for an absent key.
        let is_given = |path: &[Key]| host == Host::Claude || document.get(path).is_some_and(|value| !value.is_null());
        let optional = |path: &[Key], shape| if is_given(path) { expect(document, path, shape) } else { Ok(()) };
        expect(document, &group, OBJECT)?;
        optional(&child(&group, "matcher"), TEXT)?;
        if host == Host::Claude { require(document, &handlers, LIST) } else { expect(document, &handlers, LIST) }?;
        for handler in (0..document.length(&handlers)).map(|index| child(&handlers, index)) {
            let is_known =
                |kind: &Value| ["command", "prompt", "agent", "mcp_tool", "http"].iter().any(|known| kind == known);
            require(document, &child(&handler, "type"), (is_known, "a handler type, such as \"command\""))?;
            if document.get(&child(&handler, "type")).is_some_and(|kind| kind == "command") {
                require(document, &child(&handler, "command"), TEXT)?;
            }
            let seconds: Shape = match host {
                Host::Claude => (|value| value.as_f64().is_some_and(|seconds| seconds > 0.0), "a number above 0"),
                Host::Codex => (Value::is_u64, "a whole number"),
            };
            optional(&child(&handler, "timeout"), seconds)?;
        }
    }
    Ok(())
}

fn expect(document: &Document, path: &[Key], (has_shape, shape): Shape) -> Result<(), Error> {
    match document.get(path) {
        Some(value) if !has_shape(value) => {
            Err(document.fault(path, format!("`{}` must be {shape}, or the host ignores the file", dotted(path))))
        }
        _ => Ok(()),
    }
}

fn require(document: &Document, path: &[Key], shape: Shape) -> Result<(), Error> {
    if document.get(path).is_none() {
        return Err(document
            .fault(&path[..path.len() - 1], format!("`{}` is missing, so the host ignores the file", dotted(path))));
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
