//! Editing TOML text. toml_edit makes the edit, but it also tidies line ends and dotted keys, so only the lines
//! that the edit changed are carried over to the user's text.
//!
//! Any failure here gives `None`. A document has already reported syntax errors in its text, and it has one message
//! for every edit that cannot be made.

use serde_json::Value as Json;
use toml_edit::{Array, ArrayOfTables, DocumentMut, InlineTable, Item, Table, Value, de};

use super::{Edit, Key, line_patch};

pub(super) fn parse(text: &str) -> Result<Json, de::Error> {
    // Line ends are normalised so that a multi-line string has the same value before and after tidying.
    let error = match de::from_str(&text.replace("\r\n", "\n")) {
        Ok(value) => return Ok(value),
        Err(error) => error,
    };

    // Prefer the error for the text as it is, because its offsets match the file.
    de::from_str::<Json>(text)?;
    Err(error)
}

/// Where the value at `path` starts.
pub(super) fn offset(text: &str, path: &[Key]) -> Option<usize> {
    let document = toml_edit::Document::parse(text).ok()?;

    let mut item = document.as_item();
    for key in path {
        item = match key {
            Key::Name(name) => item.get(name)?,
            Key::Index(index) => item.get(index)?,
        };
    }
    Some(item.span()?.start)
}

/// The edited text, or `None` if the edit cannot be made safely.
pub(super) fn edit(text: &str, path: &[Key], edit: Edit<'_>) -> Option<String> {
    let mut document: DocumentMut = text.parse().ok()?;
    let tidied = document.to_string();

    let (key, parent) = path.split_last()?;
    let container = item_at(&mut document, parent)?;
    match key {
        Key::Name(name) => edit_table(container, name, edit)?,
        Key::Index(index) => edit_list(container, *index, edit)?,
    }
    let edited = document.to_string();

    // A patch by lines knows nothing of TOML, so make sure that the result means what the edit meant.
    let patched = line_patch::carry_over(text, &tidied, &edited);
    if parse(&patched).ok()? != parse(&edited).ok()? {
        return None;
    }
    Some(patched)
}

fn item_at<'a>(document: &'a mut DocumentMut, path: &[Key]) -> Option<&'a mut Item> {
    let mut item = document.as_item_mut();
    for key in path {
        item = match key {
            Key::Name(name) => item.get_mut(name)?,
            Key::Index(index) => item.get_mut(index)?,
        };
    }
    Some(item)
}

fn edit_table(table: &mut Item, name: &str, edit: Edit<'_>) -> Option<()> {
    match edit {
        Edit::Insert(value) => {
            // An inline table can hold only inline values.
            let item = if table.is_table() {
                to_item(value)?
            } else {
                to_inline(value)?.into()
            };
            table.as_table_like_mut()?.insert(name, item);
        }
        Edit::Replace(value) => {
            let old = table.get_mut(name)?.as_value_mut()?;
            let mut new = to_inline(value)?;
            // The decor is the white space and the comment around the value.
            *new.decor_mut() = old.decor().clone();
            *old = new;
        }
        Edit::Remove => {
            table.as_table_like_mut()?.remove(name);
        }
    }
    Some(())
}

fn edit_list(list: &mut Item, index: usize, edit: Edit<'_>) -> Option<()> {
    match (list, edit) {
        (Item::ArrayOfTables(tables), Edit::Insert(value)) => tables.push(to_table(value)?),
        (Item::ArrayOfTables(tables), Edit::Remove) => {
            tables.remove(index);
        }
        (Item::Value(Value::Array(array)), Edit::Insert(value)) => array.push(to_inline(value)?),
        (Item::Value(Value::Array(array)), Edit::Remove) => {
            array.remove(index);
        }
        _ => return None,
    }
    Some(())
}

/// `value` as TOML, with objects written as tables under headers.
fn to_item(value: &Json) -> Option<Item> {
    match value {
        Json::Object(fields) => {
            let mut table = Table::new();
            // A table that holds only other tables needs no header of its own.
            table.set_implicit(true);
            for (key, field) in fields {
                table.insert(key, to_item(field)?);
            }
            Some(table.into())
        }
        Json::Array(items) if items.first().is_some_and(Json::is_object) => {
            let mut tables = ArrayOfTables::new();
            for item in items {
                tables.push(to_table(item)?);
            }
            Some(Item::ArrayOfTables(tables))
        }
        _ => Some(to_inline(value)?.into()),
    }
}

fn to_table(value: &Json) -> Option<Table> {
    to_item(value)?.into_table().ok()
}

/// `value` as TOML on one line.
fn to_inline(value: &Json) -> Option<Value> {
    let inline = match value {
        Json::Null => return None,
        Json::Bool(flag) => Value::from(*flag),
        Json::Number(number) => Value::from(number.as_i64()?),
        Json::String(_) => {
            // JSON's spelling of a string stays on one line, and is valid TOML once DEL is escaped.
            let quoted = value.to_string().replace('\x7f', "\\u007f");
            quoted.parse().ok()?
        }
        Json::Array(items) => {
            let array: Option<Array> = items.iter().map(to_inline).collect();
            Value::Array(array?)
        }
        Json::Object(fields) => {
            let mut table = InlineTable::new();
            for (key, field) in fields {
                table.insert(key, to_inline(field)?);
            }
            Value::InlineTable(table)
        }
    };
    Some(inline)
}
