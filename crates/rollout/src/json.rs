//! Lenient JSON parsing, for logs with cut strings, nulls and fields of varying shape.

use std::{borrow::Cow, fmt};

use jiff::Timestamp;
use serde::{
    Deserialize, Deserializer,
    de::{DeserializeOwned, DeserializeSeed, Error, IgnoredAny, MapAccess, Visitor},
};
use serde_json::Value;

/// The string at `path`. It reads no further than that, so `json` may be cut off or damaged after
/// it.
pub(crate) fn peek<'a>(json: &'a str, path: &[&str]) -> Option<Cow<'a, str>> {
    let mut found = None;
    let seed = Peek {
        path,
        found: &mut found,
    };
    // Success also ends in an error, which is what stops the parser. Only `found` tells them apart.
    let _ = seed.deserialize(&mut serde_json::Deserializer::from_str(json));
    found
}

#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

struct Peek<'a, 'de> {
    path: &'a [&'a str],
    found: &'a mut Option<Cow<'de, str>>,
}

impl<'de> DeserializeSeed<'de> for Peek<'_, 'de> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        if !self.path.is_empty() {
            return deserializer.deserialize_map(self);
        }
        *self.found = Some(Text::deserialize(deserializer)?.0);
        // An error is the only way to keep the parser from reading the rest.
        Err(D::Error::custom(""))
    }
}

impl<'de> Visitor<'de> for Peek<'_, 'de> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some(Text(key)) = map.next_key()? {
            if key == self.path[0] {
                return map.next_value_seed(Peek {
                    path: &self.path[1..],
                    found: self.found,
                });
            }
            map.next_value::<IgnoredAny>()?;
        }
        Ok(())
    }
}

/// One half of a UTF-16 surrogate pair, which is how JSON escapes a character such as an emoji.
enum Surrogate {
    High,
    Low,
}

/// The length of `\uXXXX`.
const UNICODE_ESCAPE: usize = 6;

fn surrogate_at(json: &str, at: usize) -> Option<Surrogate> {
    let digits = json.get(at..at + UNICODE_ESCAPE)?.strip_prefix("\\u")?;
    match u16::from_str_radix(digits, 16) {
        Ok(0xD800..=0xDBFF) => Some(Surrogate::High),
        Ok(0xDC00..=0xDFFF) => Some(Surrogate::Low),
        _ => None,
    }
}

/// Replaces each unpaired surrogate with U+FFFD, or returns `None` if there is none.
///
/// An agent leaves one behind when it cuts a text inside an emoji, and serde_json rejects it.
pub(crate) fn replace_lone_surrogates(json: &str) -> Option<String> {
    let mut repaired = String::new();
    let mut copied_to = 0;
    let mut escape_end = 0;
    for at in memchr::memchr_iter(b'\\', json.as_bytes()) {
        // This backslash belongs to the previous escape.
        if at < escape_end {
            continue;
        }
        escape_end = at + 2;

        let following = at + UNICODE_ESCAPE;
        match (surrogate_at(json, at), surrogate_at(json, following)) {
            (Some(Surrogate::High), Some(Surrogate::Low)) => {
                escape_end = following + UNICODE_ESCAPE
            }
            (Some(_), _) => {
                repaired.push_str(&json[copied_to..at]);
                repaired.push(char::REPLACEMENT_CHARACTER);
                copied_to = following;
            }
            (None, _) => {}
        }
    }

    if copied_to == 0 {
        return None;
    }
    repaired.push_str(&json[copied_to..]);
    Some(repaired)
}

/// Parses `json`. If that fails because of an unpaired surrogate, it replaces it and tries again.
pub(crate) fn parse_leniently<T: DeserializeOwned>(json: &str) -> serde_json::Result<T> {
    serde_json::from_str(json).or_else(|error| match replace_lone_surrogates(json) {
        Some(repaired) => serde_json::from_str(&repaired),
        None => Err(error),
    })
}

/// Reads an RFC 3339 time or milliseconds since 1970.
///
/// Anything else becomes `None`, because a bad time is no reason to lose the record.
pub(crate) fn time<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Timestamp>, D::Error> {
    let value = Value::deserialize(deserializer)?;
    if let Some(text) = value.as_str() {
        return Ok(text.parse().ok());
    }
    if let Some(milliseconds) = value.as_i64() {
        return Ok(Timestamp::from_millisecond(milliseconds).ok());
    }
    Ok(None)
}

pub(crate) fn null_as_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    deserializer: D,
) -> Result<T, D::Error> {
    Ok(Option::deserialize(deserializer)?.unwrap_or_default())
}

/// The text of a message's content: a string, or a list of parts that may nest.
pub(crate) fn text_of(content: &Value) -> String {
    match content {
        Value::String(text) => text.clone(),
        Value::Array(parts) => parts
            .iter()
            .map(text_of)
            .filter(|text| !text.is_empty())
            .collect::<Vec<_>>()
            .join("\n"),
        Value::Object(part) => part
            .get("text")
            .or(part.get("content"))
            .map(text_of)
            .unwrap_or_default(),
        _ => String::new(),
    }
}

/// A tool's arguments, which are often JSON inside a string.
pub(crate) fn arguments(text: String) -> Value {
    match parse_leniently(&text) {
        Ok(object @ Value::Object(_)) => object,
        _ => Value::String(text),
    }
}
