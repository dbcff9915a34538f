//! Giving a TOML list new items without losing a comment.

use toml_edit::{Array, ArrayOfTables, InlineTable, Item, RawString, Table, Value};

/// `item` without its quoting, spacing and comments. A check that has no paths becomes its command alone.
pub(super) fn normalised(item: &Value) -> Value {
    match command_of_bare_check(item).unwrap_or(item) {
        Value::String(text) => text.value().into(),
        Value::Array(items) => items.iter().map(normalised).collect(),
        Value::InlineTable(table) => table
            .iter()
            .map(|(key, value)| (key, normalised(value)))
            .collect(),
        other => other.clone(),
    }
}

/// The `run` of a check that is written as a table but has no paths.
fn command_of_bare_check(item: &Value) -> Option<&Value> {
    let check = item.as_inline_table()?;
    for (key, value) in check {
        let is_empty_paths = key == "paths" && value.as_array().is_some_and(Array::is_empty);
        if key != "run" && !is_empty_paths {
            return None;
        }
    }
    check.get("run")
}

/// A text that is equal for two items exactly if they mean the same.
fn identity(item: &Value) -> String {
    normalised(item).to_string()
}

/// For each new item, the index of the old item whose comments it inherits.
fn origins(old: &[Value], new: &Array) -> Vec<Option<usize>> {
    let old: Vec<_> = old.iter().map(identity).collect();
    let mut is_taken = vec![false; old.len()];

    // An item that is unchanged keeps its own comments, wherever it has moved.
    let mut origins = Vec::new();
    for item in new {
        let item = identity(item);
        let origin = (0..old.len()).find(|&index| !is_taken[index] && old[index] == item);
        if let Some(index) = origin {
            is_taken[index] = true;
        }
        origins.push(origin);
    }

    // Any other item is taken to be an edit of the old item in its place, if that one is gone.
    let mut place = 0;
    for origin in &mut origins {
        if origin.is_none() && place < old.len() && !is_taken[place] {
            is_taken[place] = true;
            *origin = Some(place);
        }
        if let Some(index) = *origin {
            place = index + 1;
        }
    }
    origins
}

/// The whitespace and comments in `text`, or nothing if it is unset.
pub(super) fn raw(text: Option<&RawString>) -> &str {
    text.and_then(RawString::as_str).unwrap_or_default()
}

/// The comments between two items of a list, or between an item and a bracket.
struct Gap {
    /// The rest of the line of the item before.
    beside_previous: String,
    /// The comment lines above the item after, each starting with a line break and an indent.
    above_next: String,
}

impl Gap {
    fn parse(text: &str) -> Self {
        let (beside, above) = text.split_once('\n').unwrap_or_default();
        let mut above_next = String::new();
        for line in above.lines().map(str::trim) {
            if !line.is_empty() {
                above_next += &format!("\n  {line}");
            }
        }
        Self {
            beside_previous: beside.trim_end().to_owned(),
            above_next,
        }
    }
}

/// The gap before each item of `list`, and then the one after its last item.
fn gaps(list: &Array) -> Vec<Gap> {
    let mut gaps = Vec::new();
    let mut after_previous = "";
    for item in list {
        let before = raw(item.decor().prefix());
        gaps.push(Gap::parse(&format!("{after_previous}{before}")));
        after_previous = raw(item.decor().suffix());
    }

    let trailing = raw(Some(list.trailing()));
    gaps.push(Gap::parse(&format!("{after_previous}{trailing}")));
    gaps
}

/// Makes `list` hold `new`, one item a line. The comments above and beside an item go with it. Those of an item that
/// is gone stay at the end.
pub(super) fn refill(list: &mut Array, new: &Array) {
    let old: Vec<_> = list.iter().cloned().collect();
    let origins = origins(&old, new);
    let gaps = gaps(list);
    let above = |index: usize| gaps[index].above_next.as_str();
    let beside = |index: usize| gaps[index + 1].beside_previous.as_str();

    // The comment beside an item follows its comma, so it is written as part of what precedes the next item.
    let mut beside_previous = gaps[0].beside_previous.as_str();
    list.clear();
    for (item, &origin) in new.iter().zip(&origins) {
        // An unchanged item keeps the user's own quoting.
        let item = match origin {
            Some(index) if identity(&old[index]) == identity(item) => &old[index],
            _ => item,
        };
        let prefix = format!("{beside_previous}{}\n  ", origin.map_or("", above));
        list.push_formatted(item.clone().decorated(prefix, ""));
        beside_previous = origin.map_or("", beside);
    }

    let mut trailing = beside_previous.to_owned();
    for index in 0..old.len() {
        if origins.contains(&Some(index)) {
            continue;
        }
        trailing += above(index);
        let comment = beside(index).trim();
        if !comment.is_empty() {
            trailing += &format!("\n  {comment}");
        }
    }
    trailing += above(old.len());
    list.set_trailing(trailing + "\n");
    list.set_trailing_comma(!new.is_empty());
}

/// Like [`refill`], for checks that are written as `[[gate.checks]]`. The comments of a removed check are removed too.
pub(super) fn refill_tables(tables: &mut ArrayOfTables, new: &Array) {
    let old: Vec<_> = tables
        .iter()
        .map(|table| table.clone().into_inline_table().into())
        .collect();

    let mut refilled = ArrayOfTables::new();
    for (check, origin) in new.iter().zip(origins(&old, new)) {
        let old_table = origin.and_then(|index| tables.get(index));
        let mut table = old_table.cloned().unwrap_or_default();
        write_check(&mut table, check);
        refilled.push(table);
    }
    *tables = refilled;
}

/// Writes `check`, a command or an inline table, into `table` and keeps the comments beside its values.
fn write_check(table: &mut Table, check: &Value) {
    let mut values = match check.as_inline_table() {
        Some(values) => values.clone(),
        None => InlineTable::from_iter([("run", check.clone())]),
    };
    // The old paths must not survive when the new check has none.
    if table.contains_key("paths") {
        values.entry("paths").or_insert(Array::new().into());
    }

    for (key, mut value) in values {
        let old = table.get(&key).and_then(Item::as_value);
        *value.decor_mut() = old.map(Value::decor).cloned().unwrap_or_default();
        table[&key] = value.into();
    }
}
