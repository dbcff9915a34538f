//! Giving a TOML list new items without losing a comment.

use toml_edit::{Array, ArrayOfTables, RawString, Table, Value};

/// An item without its spelling, in which a check that has no paths is its command alone.
pub(super) fn plain(item: &Value) -> Value {
    let bare_check = item.as_inline_table().filter(|check| {
        check.iter().all(|(key, value)| {
            key == "run" || (key == "paths" && value.as_array().is_some_and(Array::is_empty))
        })
    });
    match bare_check
        .and_then(|check| check.get("run"))
        .unwrap_or(item)
    {
        Value::String(text) => text.value().into(),
        Value::Array(items) => items.iter().map(plain).collect(),
        Value::InlineTable(table) => table
            .iter()
            .map(|(key, value)| (key, plain(value)))
            .collect(),
        other => other.clone(),
    }
}

/// For each new item the old one that it is, or else the one that it has replaced.
fn origins(old: &[Value], new: &Array) -> Vec<Option<usize>> {
    let mut unused: Vec<_> = old
        .iter()
        .map(|item| Some(plain(item).to_string()))
        .collect();
    let same = new.iter().map(|item| {
        let text = Some(plain(item).to_string());
        unused
            .iter()
            .position(|old| *old == text)
            .inspect(|at| unused[*at] = None)
    });
    let mut origins: Vec<_> = same.collect();
    for at in 0..origins.len() {
        let next = origins[..at]
            .iter()
            .flatten()
            .last()
            .map_or(0, |before| before + 1);
        origins[at] = origins[at].or_else(|| unused.get_mut(next)?.take().map(|_| next));
    }
    origins
}

pub(super) fn raw(text: Option<&RawString>) -> &str {
    text.and_then(RawString::as_str).unwrap_or_default()
}

/// Makes `list` hold `new`, one item a line. The comments above and beside an item go with it. Those of an item that
/// is gone stay at the end.
pub(super) fn refill(list: &mut Array, new: &Array) {
    let old: Vec<_> = list.iter().cloned().collect();
    // What lies before each item, and after the last: first the rest of a line, then whole lines.
    let ends = [""]
        .into_iter()
        .chain(old.iter().map(|item| raw(item.decor().suffix())));
    let starts = old
        .iter()
        .map(|item| raw(item.decor().prefix()))
        .chain([raw(Some(list.trailing()))]);
    let comments = |(end, start): (&str, &str)| {
        let gap = format!("{end}{start}");
        let (beside, above) = gap.split_once('\n').unwrap_or_default();
        let above = above
            .lines()
            .map(str::trim)
            .filter(|line| !line.is_empty())
            .map(|line| format!("\n  {line}"));
        (beside.trim_end().to_owned(), above.collect::<String>())
    };
    let (gaps, origins): (Vec<_>, _) =
        (ends.zip(starts).map(comments).collect(), origins(&old, new));
    let mut beside = gaps[0].0.as_str();
    list.clear();
    for (item, origin) in new.iter().zip(&origins) {
        let above = origin.map_or("", |at| &gaps[at].1);
        let unchanged = origin
            .map(|at| &old[at])
            .filter(|old| plain(old).to_string() == plain(item).to_string());
        list.push_formatted(
            unchanged
                .unwrap_or(item)
                .clone()
                .decorated(format!("{beside}{above}\n  "), ""),
        );
        beside = origin.map_or("", |at| &gaps[at + 1].0);
    }
    let orphans = (0..old.len())
        .filter(|at| !origins.contains(&Some(*at)))
        .map(|at| match gaps[at + 1].0.trim() {
            "" => gaps[at].1.clone(),
            beside => format!("{}\n  {beside}", gaps[at].1),
        });
    list.set_trailing(format!(
        "{beside}{}{}\n",
        orphans.collect::<String>(),
        gaps[old.len()].1
    ));
    list.set_trailing_comma(!new.is_empty());
}

/// The same for checks that are written as `[[gate.checks]]`. A check that is gone takes its comments along.
pub(super) fn refill_tables(tables: &mut ArrayOfTables, new: &Array) {
    let old: Vec<_> = tables
        .iter()
        .map(|table| table.clone().into_inline_table().into())
        .collect();
    let refilled = new.iter().zip(origins(&old, new)).map(|(item, origin)| {
        let mut table = origin
            .and_then(|at| tables.get(at))
            .cloned()
            .unwrap_or_else(Table::new);
        let mut values = item
            .as_inline_table()
            .cloned()
            .unwrap_or_else(|| [("run", item.clone())].into_iter().collect());
        if table.contains_key("paths") {
            values.entry("paths").or_insert(Array::new().into());
        }
        for (key, mut value) in values {
            *value.decor_mut() = table
                .get(&key)
                .and_then(|old| old.as_value())
                .map(Value::decor)
                .cloned()
                .unwrap_or_default();
            table[&key] = value.into();
        }
        table
    });
    *tables = refilled.collect();
}
