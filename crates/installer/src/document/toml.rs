//! Editing TOML text. toml_edit makes the edit, but it also tidies line ends and dotted keys, so only the lines
//! that the edit changed are carried over to the user's text.

use serde_json::Value as Json;
use similar::{Algorithm, DiffTag, capture_diff_slices};
use toml_edit::{Array, DocumentMut, InlineTable, Item, Table, Value};

use super::{Edit, Key, line_end};

pub(super) fn parse(text: &str) -> Result<Json, toml_edit::de::Error> {
    toml_edit::de::from_str(&text.replace("\r\n", "\n"))
        .map_err(|error| toml_edit::de::from_str::<Json>(text).err().unwrap_or(error))
}

pub(super) fn offset(text: &str, path: &[Key]) -> Option<usize> {
    let document = toml_edit::Document::parse(text).ok()?;
    let item = path
        .iter()
        .try_fold(document.as_item(), |item, key| match key {
            Key::Name(name) => item.get(name),
            Key::Index(index) => item.get(index),
        });
    Some(item?.span()?.start)
}

pub(super) fn edit(text: &str, path: &[Key], edit: Edit<'_>) -> Option<String> {
    let mut document: DocumentMut = text.parse().ok()?;
    let tidied = document.to_string();
    let (key, parent) = path.split_last()?;
    let container = parent
        .iter()
        .try_fold(document.as_item_mut(), |item, key| match key {
            Key::Name(name) => item.get_mut(name),
            Key::Index(index) => item.get_mut(index),
        })?;
    match (container, key, edit) {
        (Item::ArrayOfTables(tables), Key::Index(index), Edit::Remove) => {
            drop(tables.remove(*index))
        }
        (Item::ArrayOfTables(tables), Key::Index(_), Edit::Insert(value)) => {
            tables.push(item(value)?.into_table().ok()?)
        }
        (Item::Value(Value::Array(array)), Key::Index(index), Edit::Remove) => {
            drop(array.remove(*index))
        }
        (Item::Value(Value::Array(array)), Key::Index(_), Edit::Insert(value)) => {
            array.push(inline(value)?)
        }
        (container, Key::Name(name), Edit::Remove) => {
            drop(container.as_table_like_mut()?.remove(name))
        }
        (Item::Table(table), Key::Name(name), Edit::Insert(value)) => {
            drop(table.insert(name, item(value)?))
        }
        (container, Key::Name(name), Edit::Insert(value)) => drop(
            container
                .as_table_like_mut()?
                .insert(name, inline(value)?.into()),
        ),
        (container, Key::Name(name), Edit::Replace(value)) => {
            let (old, mut new) = (container.get_mut(name)?.as_value_mut()?, inline(value)?);
            *new.decor_mut() = old.decor().clone();
            *old = new;
        }
        _ => return None,
    }
    let edited = document.to_string();
    let result = carry_over(text, &tidied, &edited);
    (parse(&result).ok()? == parse(&edited).ok()?).then_some(result)
}

fn inline(value: &Json) -> Option<Value> {
    Some(match value {
        Json::Null => return None,
        Json::Bool(flag) => (*flag).into(),
        Json::Number(number) => number.as_i64()?.into(),
        // A JSON string is a TOML string, bar DEL, and stays on one line.
        Json::String(_) => value.to_string().replace('\x7f', "\\u007f").parse().ok()?,
        Json::Array(items) => items.iter().map(inline).collect::<Option<Array>>()?.into(),
        Json::Object(fields) => fields
            .iter()
            .map(|(key, value)| Some((key, inline(value)?)))
            .collect::<Option<InlineTable>>()?
            .into(),
    })
}

fn item(value: &Json) -> Option<Item> {
    Some(match value {
        Json::Object(fields) => {
            let mut table: Table = fields
                .iter()
                .map(|(key, value)| Some((key, item(value)?)))
                .collect::<Option<_>>()?;
            table.set_implicit(true);
            table.into()
        }
        Json::Array(items) if items.first().is_some_and(Json::is_object) => Item::ArrayOfTables(
            items
                .iter()
                .map(|table| item(table)?.into_table().ok())
                .collect::<Option<_>>()?,
        ),
        _ => inline(value)?.into(),
    })
}

/// Applies to `text` the difference between `tidied`, which means the same, and `edited`.
fn carry_over(text: &str, tidied: &str, edited: &str) -> String {
    let [own, tidied, edited] = [text, tidied, edited].map(|text| text.lines().collect::<Vec<_>>());
    // Where each tidied line, and the end, stands in the user's text.
    let mut place = vec![None; tidied.len()];
    for (_, from, to) in capture_diff_slices(Algorithm::Myers, &tidied, &own)
        .iter()
        .map(|op| op.as_tag_tuple())
        .filter(|op| op.0 == DiffTag::Equal)
    {
        from.zip(to).for_each(|(from, to)| place[from] = Some(to));
    }
    let (mut removed, mut added) = (vec![false; own.len()], vec![Vec::new(); own.len() + 1]);
    for (_, old, new) in capture_diff_slices(Algorithm::Myers, &tidied, &edited)
        .iter()
        .map(|op| op.as_tag_tuple())
        .filter(|op| op.0 != DiffTag::Equal)
    {
        added[place[old.start..]
            .iter()
            .find_map(|at| *at)
            .unwrap_or(own.len())]
        .extend(&edited[new]);
        // A comment above a removed table is the user's.
        place[old]
            .iter()
            .flatten()
            .for_each(|&at| removed[at] = !own[at].trim_start().starts_with('#'));
    }
    let end = line_end(text);
    let mut result = String::new();
    for (at, line) in text.split_inclusive('\n').chain([""]).enumerate() {
        added[at]
            .iter()
            .for_each(|line: &&str| result.extend([*line, end]));
        if removed.get(at) == Some(&false) {
            result.extend([line, if line.ends_with('\n') { "" } else { end }]);
        }
    }
    if !text.is_empty() && !text.ends_with('\n') {
        result.truncate(result.trim_end_matches(['\r', '\n']).len());
    }
    result
}
