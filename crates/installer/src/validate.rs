//! Checks for settings that a host would ignore whole. Hooks that were added to such a file would never run.
//!
//! Each host's file under `hosts` says which of these checks apply to it.

use serde_json::Value;

use crate::{
    Error,
    document::{Document, Key, child, dotted, keys},
};

/// What a value must look like.
#[derive(Clone, Copy)]
pub(crate) struct Shape {
    /// Completes the sentence "it must be ...".
    pub description: &'static str,
    pub matches: fn(&Value) -> bool,
}

pub(crate) const STRING: Shape = Shape {
    description: "a string",
    matches: Value::is_string,
};
pub(crate) const OBJECT: Shape = Shape {
    description: "an object",
    matches: Value::is_object,
};
pub(crate) const LIST: Shape = Shape {
    description: "a list",
    matches: Value::is_array,
};
pub(crate) const BOOLEAN: Shape = Shape {
    description: "true or false",
    matches: Value::is_boolean,
};
pub(crate) const WHOLE_NUMBER: Shape = Shape {
    description: "a whole number",
    matches: Value::is_u64,
};

/// A value that a host accepts as a handler's `type`.
pub(crate) struct HandlerType {
    name: &'static str,
    /// A key whose string a handler of this type must have.
    required_key: Option<&'static str>,
}

impl HandlerType {
    pub const fn named(name: &'static str) -> Self {
        Self {
            name,
            required_key: None,
        }
    }

    pub const fn requiring(name: &'static str, key: &'static str) -> Self {
        Self {
            name,
            required_key: Some(key),
        }
    }
}

/// How strictly a host reads the `hooks` section.
pub(crate) struct HookRules {
    pub handler_types: &'static [HandlerType],
    pub timeout: Shape,
    /// Whether a group must have a `hooks` list.
    pub group_requires_handlers: bool,
    /// Whether an optional key may be `null`.
    pub null_means_absent: bool,
    /// Fails if the key at a path appears twice and the host does not accept that.
    pub check_not_repeated: fn(&Document, &[Key]) -> Result<(), Error>,
}

impl HookRules {
    /// Checks every group and handler of one event.
    pub fn check_event(&self, document: &Document, event: &str) -> Result<(), Error> {
        let groups = keys!["hooks", event];
        check_if_present(document, &groups, LIST)?;
        (self.check_not_repeated)(document, &groups)?;

        for index in 0..document.list_len(&groups) {
            self.check_group(document, &child(&groups, index))?;
        }
        Ok(())
    }

    /// Checks a key that may be absent.
    pub fn check_optional(
        &self,
        document: &Document,
        path: &[Key],
        shape: Shape,
    ) -> Result<(), Error> {
        (self.check_not_repeated)(document, path)?;
        if self.null_means_absent && document.get(path) == Some(&Value::Null) {
            return Ok(());
        }
        check_if_present(document, path, shape)
    }

    fn check_group(&self, document: &Document, group: &[Key]) -> Result<(), Error> {
        check_if_present(document, group, OBJECT)?;
        self.check_optional(document, &child(group, "matcher"), STRING)?;

        let handlers = child(group, "hooks");
        if self.group_requires_handlers {
            require(document, &handlers, LIST)?;
        } else {
            check_if_present(document, &handlers, LIST)?;
        }
        (self.check_not_repeated)(document, &handlers)?;

        for index in 0..document.list_len(&handlers) {
            self.check_handler(document, &child(&handlers, index))?;
        }
        Ok(())
    }

    fn check_handler(&self, document: &Document, handler: &[Key]) -> Result<(), Error> {
        let type_path = child(handler, "type");
        require(document, &type_path, STRING)?;

        let type_name = document.get(&type_path).and_then(Value::as_str);
        let handler_type = self
            .handler_types
            .iter()
            .find(|known| Some(known.name) == type_name);
        let Some(handler_type) = handler_type else {
            let expected = "a handler type of this host, such as \"command\"";
            return Err(wrong_shape(document, &type_path, expected));
        };
        if let Some(key) = handler_type.required_key {
            require(document, &child(handler, key), STRING)?;
        }

        let known_keys = [
            ("type", STRING),
            ("command", STRING),
            ("timeout", self.timeout),
            ("async", BOOLEAN),
            ("statusMessage", STRING),
        ];
        for (key, shape) in known_keys {
            self.check_optional(document, &child(handler, key), shape)?;
        }
        Ok(())
    }
}

/// Fails if there is a value at `path` and it has another shape.
pub(crate) fn check_if_present(
    document: &Document,
    path: &[Key],
    shape: Shape,
) -> Result<(), Error> {
    if let Some(value) = document.get(path)
        && !(shape.matches)(value)
    {
        return Err(wrong_shape(document, path, shape.description));
    }
    Ok(())
}

/// Fails unless there is a value of this shape at `path`.
pub(crate) fn require(document: &Document, path: &[Key], shape: Shape) -> Result<(), Error> {
    if document.get(path).is_none() {
        let parent = &path[..path.len() - 1];
        let name = dotted(path);
        let reason = format!("`{name}` is missing, so the host ignores the file");
        return Err(document.error_at(parent, reason));
    }
    check_if_present(document, path, shape)
}

fn wrong_shape(document: &Document, path: &[Key], expected: &str) -> Error {
    let name = dotted(path);
    let reason = format!("`{name}` must be {expected}, or the host ignores the file");
    document.error_at(path, reason)
}
