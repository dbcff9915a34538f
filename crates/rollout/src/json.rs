//! JSON as agents really write it.

use std::{borrow::Cow, fmt};

use jiff::Timestamp;
use serde::{
    Deserialize, Deserializer,
    de::{DeserializeOwned, DeserializeSeed, Error, IgnoredAny, MapAccess, Visitor},
};
use serde_json::Value;

/// The string at `path`. It reads no further than that, so `json` may be cut off or damaged after it.
pub(crate) fn peek<'a>(json: &'a str, path: &[&str]) -> Option<Cow<'a, str>> {
    let mut found = None;
    let _stopped_early = Peek {
        path,
        found: &mut found,
    }
    .deserialize(&mut serde_json::Deserializer::from_str(json));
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

/// `json` with U+FFFD for each half of an emoji, or `None` if there is none. serde_json rejects those.
pub(crate) fn mend_surrogates(json: &str) -> Option<String> {
    let half_at = |at: usize| {
        let unit = u16::from_str_radix(json.get(at..at + 6)?.strip_prefix("\\u")?, 16).ok()?;
        (unit & 0xF800 == 0xD800).then_some(unit < 0xDC00)
    };
    let (mut mended, mut copied, mut next) = (String::new(), 0, 0);
    for at in memchr::memchr_iter(b'\\', json.as_bytes()) {
        if at < next {
            continue;
        }
        next = at + 2;
        match (half_at(at), half_at(at + 6)) {
            (Some(true), Some(false)) => next = at + 12,
            (Some(_), _) => {
                mended.extend([&json[copied..at], "\u{fffd}"]);
                copied = at + 6;
            }
            (None, _) => {}
        }
    }
    (copied > 0).then(|| mended + &json[copied..])
}

pub(crate) fn parse_mended<T: DeserializeOwned>(json: &str) -> serde_json::Result<T> {
    serde_json::from_str(json)
        .or_else(|error| serde_json::from_str(&mend_surrogates(json).ok_or(error)?))
}

/// An RFC 3339 time or milliseconds since 1970. Anything else is no time, which is no reason to lose the record.
pub(crate) fn time<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Timestamp>, D::Error> {
    Ok(match Value::deserialize(deserializer)? {
        Value::String(text) => text.parse().ok(),
        other => other
            .as_i64()
            .and_then(|milliseconds| Timestamp::from_millisecond(milliseconds).ok()),
    })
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
    parse_mended(&text)
        .ok()
        .filter(Value::is_object)
        .unwrap_or(Value::String(text))
}
