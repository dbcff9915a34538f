//! JSON that carries a format number, so that an older version of this program does not misread newer data.

use std::path::Path;

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{if_exists, replace};
use crate::sys::{Error, Result};

/// The format of every JSON file and column. A reader refuses a higher one.
const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    format: u32,
    data: T,
}

pub(crate) fn encode(data: &impl Serialize) -> Result<String> {
    let versioned = Versioned {
        format: FORMAT,
        data,
    };
    serde_json::to_string(&versioned).map_err(|error| Error::Invalid(error.to_string()))
}

/// `path` is only used to name the source in an error.
pub(crate) fn decode<T: DeserializeOwned>(path: &Path, json: &[u8]) -> Result<T> {
    let is_newer = || {
        serde_json::from_slice::<Versioned<serde::de::IgnoredAny>>(json)
            .is_ok_and(|stored| stored.format > FORMAT)
    };
    match serde_json::from_slice(json) {
        Ok(Versioned {
            format: ..=FORMAT,
            data,
        }) => Ok(data),
        Err(error) if !is_newer() => Err(Error::damaged(path, error)),
        _ => Err(Error::Newer(path.to_owned())),
    }
}

pub(crate) fn load<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let Some(json) = if_exists(fs_err::read(path))? else {
        return Ok(None);
    };
    decode(path, &json).map(Some)
}

pub(crate) fn save(path: &Path, data: &impl Serialize) -> Result<()> {
    Ok(replace(path, encode(data)?.as_bytes())?)
}
