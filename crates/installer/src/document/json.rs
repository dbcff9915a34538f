//! Splicing JSON text. Removing the last item of a container is the exact inverse of appending it.

use std::ops::Range;

use jsonc_parser::{ast, common::Ranged};
use serde::Serialize;
use serde_json::{Value, ser::PrettyFormatter};

use super::{Edit, Key, line_end};

fn root(text: &str) -> Option<ast::Value<'_>> {
    jsonc_parser::parse_to_ast(text, &Default::default(), &Default::default())
        .ok()?
        .value
}

fn span(node: &impl Ranged) -> Range<usize> {
    node.start()..node.end()
}

/// Of two equal keys the last counts, as it does for the hosts.
fn position(container: &ast::Value<'_>, key: &Key) -> Option<usize> {
    match (container, key) {
        (ast::Value::Object(object), Key::Name(name)) => object
            .properties
            .iter()
            .rposition(|item| item.name.as_str() == name),
        (ast::Value::Array(array), Key::Index(index)) => {
            (*index < array.elements.len()).then_some(*index)
        }
        _ => None,
    }
}

fn node<'a, 'text>(root: &'a ast::Value<'text>, path: &[Key]) -> Option<&'a ast::Value<'text>> {
    path.iter()
        .try_fold(root, |container, key| match container {
            ast::Value::Object(object) => Some(&object.properties[position(container, key)?].value),
            ast::Value::Array(array) => Some(&array.elements[position(container, key)?]),
            _ => None,
        })
}

fn items(container: &ast::Value<'_>) -> Vec<Range<usize>> {
    match container {
        ast::Value::Object(object) => object.properties.iter().map(span).collect(),
        ast::Value::Array(array) => array.elements.iter().map(span).collect(),
        _ => Vec::new(),
    }
}

pub(super) fn offset(text: &str, path: &[Key]) -> Option<usize> {
    Some(node(&root(text)?, path)?.start())
}

pub(super) fn repeats_key(text: &str, path: &[Key]) -> bool {
    let (Some(root), Some((Key::Name(name), parent))) = (root(text), path.split_last()) else {
        return false;
    };
    let properties = node(&root, parent)
        .and_then(ast::Value::as_object)
        .into_iter()
        .flat_map(|object| &object.properties);
    properties.filter(|item| item.name.as_str() == name).count() > 1
}

/// `text` with the value at `path` spelled as it is in `original`.
pub(super) fn copy(text: &str, path: &[Key], original: &str) -> Option<String> {
    Some(splice(
        text,
        span(node(&root(text)?, path)?),
        &original[span(node(&root(original)?, path)?)],
    ))
}

pub(super) fn edit(text: &str, path: &[Key], edit: Edit<'_>) -> Option<String> {
    let root = root(text)?;
    let (key, parent) = path.split_last()?;
    let container = node(&root, parent)?;
    let (all, inside) = (items(container), container.start() + 1..container.end() - 1);
    let top = items(&root);
    // A file on one line stays on one line.
    let unit = top
        .first()
        .map_or(Some("  "), |first| own_line_indent(text, first.start));
    let layout = |indent| {
        Some(Layout {
            unit: unit?,
            indent,
            line_end: line_end(text),
        })
    };
    Some(match edit {
        Edit::Replace(value) => {
            let indent = own_line_indent(text, all[position(container, key)?].start);
            splice(
                text,
                span(node(&root, path)?),
                &render(None, value, indent.and_then(layout)),
            )
        }
        Edit::Remove => {
            let at = position(container, key)?;
            let gone = match (at.checked_sub(1), all.get(at + 1)) {
                (Some(previous), _) => all[previous].end..all[at].end,
                (None, Some(next)) => all[at].start..next.start,
                (None, None) => inside,
            };
            splice(text, gone, "")
        }
        Edit::Insert(value) => match (all.last(), unit) {
            (Some(last), _) => {
                let gap = &text[text[..last.start].trim_end().len()..last.start];
                let item = render(
                    Some(key),
                    value,
                    own_line_indent(text, last.start).and_then(layout),
                );
                splice(text, last.end..last.end, &format!(",{gap}{item}"))
            }
            (None, None) => splice(text, inside, &render(Some(key), value, None)),
            (None, Some(unit)) => {
                let line = text[..inside.start].rsplit('\n').next()?;
                let (outer, end) = (
                    &line[..line.len() - line.trim_start().len()],
                    line_end(text),
                );
                let indent = format!("{outer}{unit}");
                let item = render(
                    Some(key),
                    value,
                    Some(Layout {
                        unit,
                        indent: &indent,
                        line_end: end,
                    }),
                );
                splice(text, inside, &format!("{end}{indent}{item}{end}{outer}"))
            }
        },
    })
}

struct Layout<'a> {
    unit: &'a str,
    indent: &'a str,
    line_end: &'a str,
}

/// The indent before `at`, if nothing else is before it on its line.
fn own_line_indent(text: &str, at: usize) -> Option<&str> {
    text[..at]
        .rsplit_once('\n')
        .map(|(_, indent)| indent)
        .filter(|indent| indent.trim().is_empty())
}

fn render(key: Option<&Key>, value: &Value, layout: Option<Layout<'_>>) -> String {
    let label = if let Some(Key::Name(name)) = key {
        format!("{}:", Value::from(name.as_str()))
    } else {
        String::new()
    };
    let Some(Layout {
        unit,
        indent,
        line_end,
    }) = layout
    else {
        return format!("{label}{value}");
    };
    let mut pretty = Vec::new();
    let formatter = PrettyFormatter::with_indent(unit.as_bytes());
    value
        .serialize(&mut serde_json::Serializer::with_formatter(
            &mut pretty,
            formatter,
        ))
        .expect("a value serialises");
    let pretty = String::from_utf8_lossy(&pretty).replace('\n', &format!("{line_end}{indent}"));
    format!("{label} {pretty}").trim_start().to_owned()
}

fn splice(text: &str, range: Range<usize>, new: &str) -> String {
    [&text[..range.start], new, &text[range.end..]].concat()
}
