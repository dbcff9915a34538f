//! The form of JSON output that several hosts share.

use serde_json::{Value, json};

use super::{OutputError, Permission, check_not_blank};
use crate::{EventKind, Host, wire::Fields};

/// Builds output with top-level decisions and a `hookSpecificOutput` object.
///
/// It refuses what no host takes, such as a blank reason. A host's own limits are checked in that host's file.
pub(crate) struct CommonJson {
    host: Host,
    event: EventKind,
    top_level: Fields,
    hook_specific: Fields,
    user_message: Option<String>,
    denies_call: bool,
}

impl CommonJson {
    pub fn new(host: Host, event: EventKind) -> Self {
        Self {
            host,
            event,
            top_level: Fields::new(),
            hook_specific: Fields::new(),
            user_message: None,
            denies_call: false,
        }
    }

    /// Adds a top-level field that is the host's own.
    pub fn set(&mut self, key: &str, value: impl Into<Value>) {
        self.top_level.insert(key.into(), value.into());
    }

    /// Adds a field of `hookSpecificOutput` that is the host's own.
    pub fn set_hook_specific(&mut self, key: &str, value: impl Into<Value>) {
        self.hook_specific.insert(key.into(), value.into());
    }

    pub fn block(&mut self, reason: &str) -> Result<(), OutputError> {
        check_not_blank("the reason for a block", reason)?;
        self.top_level.insert("decision".into(), "block".into());
        self.top_level.insert("reason".into(), reason.into());
        Ok(())
    }

    pub fn halt(&mut self, reason: &str) -> Result<(), OutputError> {
        check_not_blank("the reason to halt", reason)?;
        self.top_level.insert("continue".into(), false.into());
        self.top_level.insert("stopReason".into(), reason.into());
        Ok(())
    }

    pub fn permission(&mut self, permission: &Permission) -> Result<(), OutputError> {
        let decision = permission.name();
        let reason = match permission {
            Permission::Allow => None,
            Permission::Ask(reason) => {
                check_not_blank("the reason to ask", reason)?;
                Some(reason.as_str())
            }
            Permission::Deny(reason) => {
                check_not_blank("the reason to deny", reason)?;
                self.denies_call = true;
                Some(reason.as_str())
            }
        };

        if self.event == EventKind::PermissionRequest {
            let mut nested = json!({ "behavior": decision });
            if let Some(reason) = reason {
                nested["message"] = reason.into();
            }
            self.hook_specific.insert("decision".into(), nested);
        } else {
            self.hook_specific
                .insert("permissionDecision".into(), decision.into());
            if let Some(reason) = reason {
                self.hook_specific
                    .insert("permissionDecisionReason".into(), reason.into());
            }
        }
        Ok(())
    }

    /// Call this after [`Self::permission`], because a denied call cannot have new input.
    pub fn updated_input(&mut self, input: &Fields) -> Result<(), OutputError> {
        if self.denies_call {
            return Err(self
                .host
                .unsupported(self.event, "new input for a denied call"));
        }
        self.hook_specific
            .insert("updatedInput".into(), input.clone().into());
        Ok(())
    }

    pub fn context(&mut self, text: &str) -> Result<(), OutputError> {
        check_not_blank("the context", text)?;
        self.hook_specific
            .insert("additionalContext".into(), text.into());
        Ok(())
    }

    pub fn user_message(&mut self, message: &str) -> Result<(), OutputError> {
        check_not_blank("the message to the user", message)?;
        self.user_message = Some(message.to_owned());
        Ok(())
    }

    /// The whole output. It is empty if nothing was added.
    pub fn finish(mut self) -> String {
        if !self.hook_specific.is_empty() {
            self.hook_specific.shift_insert(
                0,
                "hookEventName".into(),
                self.event.name_in(self.host).into(),
            );
            self.top_level
                .insert("hookSpecificOutput".into(), self.hook_specific.into());
        }
        if let Some(message) = self.user_message {
            self.top_level
                .insert("systemMessage".into(), message.into());
        }
        if self.top_level.is_empty() {
            return String::new();
        }
        Value::Object(self.top_level).to_string()
    }
}
