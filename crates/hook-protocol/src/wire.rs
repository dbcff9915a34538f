//! Typed structs over JSON objects that lose nothing.
//!
//! An optional field whose value is `null`, or of a type that we do not expect, stays in `extra`. A newer host
//! therefore never makes the input unreadable, and writing it back gives the same JSON value.

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::InputError;

pub(crate) type Fields = Map<String, Value>;

/// Moves a field out of `fields`, and fails if it is absent or has another type.
pub(crate) fn take_required<T: DeserializeOwned>(
    fields: &mut Fields,
    name: &'static str,
) -> Result<T, InputError> {
    let value = fields
        .shift_remove(name)
        .ok_or(InputError::MissingField(name))?;
    serde_json::from_value(value).map_err(|source| InputError::InvalidField { name, source })
}

/// Moves a field out of `fields` if it has the expected type, and otherwise leaves it there.
pub(crate) fn take_optional<T: DeserializeOwned>(fields: &mut Fields, name: &str) -> Option<T> {
    let value = fields.get(name)?;
    if value.is_null() {
        return None;
    }

    // A value of another type is not an error. It stays in `fields`, and so ends up in `extra`.
    let typed = T::deserialize(value).ok()?;
    fields.shift_remove(name);
    Some(typed)
}

/// The JSON key of a field: its name without the `r#` of a keyword.
macro_rules! key {
    ($field:ident) => {
        stringify!($field).trim_start_matches("r#")
    };
}

/// Defines a struct with required fields, then optional ones, then `extra`.
macro_rules! wire_struct {
    (
        $(#[$meta:meta])*
        $name:ident { $($required:ident: $required_type:ty),* } { $($optional:ident: $optional_type:ty),* }
    ) => {
        $(#[$meta])*
        #[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
        #[serde(try_from = "crate::wire::Fields")]
        #[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(!try_from))]
        #[non_exhaustive]
        pub struct $name {
            $(
                #[doc = concat!("The `", stringify!($required), "` field.")]
                pub $required: $required_type,
            )*
            $(
                #[doc = concat!("The `", stringify!($optional), "` field, if the host sent one.")]
                #[serde(skip_serializing_if = "Option::is_none")]
                pub $optional: Option<$optional_type>,
            )*
            /// Every field that has no typed place, nulls included.
            #[serde(flatten)]
            pub extra: serde_json::Map<String, serde_json::Value>,
        }

        impl TryFrom<crate::wire::Fields> for $name {
            type Error = crate::InputError;

            #[allow(unused_mut)]
            fn try_from(mut fields: crate::wire::Fields) -> Result<Self, Self::Error> {
                Ok(Self {
                    $($required: crate::wire::take_required(&mut fields, key!($required))?,)*
                    $($optional: crate::wire::take_optional(&mut fields, key!($optional)),)*
                    extra: fields,
                })
            }
        }
    };
}
