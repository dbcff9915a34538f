//! Splicing JSON text. Removing the last item of a container is the exact inverse of appending it.

use std::ops::Range;

use jsonc_parser::{Scanner, ast, common::Ranged, tokens::Token};
use serde::Serialize;
use serde_json::{Serializer, Value, ser::PrettyFormatter};

use super::{Edit, Key, line_end};

const DEFAULT_INDENT_UNIT: &str = "  ";

/// `text` with spaces in place of its comments. Everything else keeps its offset and its line.
pub(super) fn blank_comments(text: &str) -> String {
    let mut blanked = text.to_owned();
    let mut scanner = Scanner::new(text, &Default::default());
    // The parser reports any error in what is left.
    while let Ok(Some(token)) = scanner.scan() {
        if matches!(token, Token::CommentLine(_) | Token::CommentBlock(_)) {
            let span = scanner.token_start()..scanner.token_end();
            let blank = |byte| if byte == b'\n' { '\n' } else { ' ' };
            let spaces: String = text[span.clone()].bytes().map(blank).collect();
            blanked.replace_range(span, &spaces);
        }
    }
    blanked
}

pub(super) fn has_comments_in(text: &str, path: &[Key]) -> bool {
    span_at(text, path).is_some_and(|span| blank_comments(&text[span.clone()]) != text[span])
}

/// Where the value at `path` starts.
pub(super) fn offset(text: &str, path: &[Key]) -> Option<usize> {
    Some(span_at(text, path)?.start)
}

pub(super) fn repeats_key(text: &str, path: &[Key]) -> bool {
    let Some((Key::Name(name), parent)) = path.split_last() else {
        return false;
    };
    let Some(root) = parse(text) else {
        return false;
    };
    let Some(ast::Value::Object(object)) = node_at(&root, parent) else {
        return false;
    };

    let same_name = object
        .properties
        .iter()
        .filter(|property| property.name.as_str() == name);
    same_name.count() > 1
}

/// `text` with the value at `path` spelled as it is in `original`.
pub(super) fn copy_spelling(text: &str, path: &[Key], original: &str) -> Option<String> {
    let spelling = &original[span_at(original, path)?];
    Some(splice(text, span_at(text, path)?, spelling))
}

/// The edited text, or `None` if `path` does not lead to a place where the edit can be made.
pub(super) fn edit(text: &str, path: &[Key], edit: Edit<'_>) -> Option<String> {
    let root = parse(text)?;
    let (key, parent) = path.split_last()?;
    let parent = node_at(&root, parent)?;
    let container = Container {
        text,
        without_comments: blank_comments(text),
        items: item_spans(parent),
        inside: parent.start() + 1..parent.end() - 1,
        indent_unit: indent_unit(text, &root),
    };

    let edited = match edit {
        Edit::Insert(value) => container.append(key, value),
        Edit::Replace(value) => {
            let old_value = span(node_at(&root, path)?);
            container.replace(item_index(parent, key)?, old_value, value)
        }
        Edit::Remove => container.remove(item_index(parent, key)?),
    };
    Some(edited)
}

/// An object or a list within the text of a file. Each method returns the whole edited text.
struct Container<'a> {
    text: &'a str,
    /// The same, with spaces in place of comments.
    without_comments: String,
    /// The span of each item. In an object, that includes the key.
    items: Vec<Range<usize>>,
    /// The span between the brackets.
    inside: Range<usize>,
    /// One level of indent, or `None` if the file is written on one line and should stay so.
    indent_unit: Option<&'a str>,
}

impl Container<'_> {
    fn replace(&self, index: usize, old_value: Range<usize>, value: &Value) -> String {
        let layout = self.layout_of(&self.items[index]);
        splice(self.text, old_value, &render(None, value, layout))
    }

    /// Removes an item together with one comma and the white space around that comma.
    fn remove(&self, index: usize) -> String {
        let item = &self.items[index];
        let removed = if index > 0 {
            self.items[index - 1].end..item.end
        } else if let Some(next) = self.items.get(1) {
            item.start..next.start
        } else {
            self.inside.clone()
        };
        let before = removed.start..item.start;
        let after = item.end..removed.end;
        if !self.has_comments(before.clone()) && !self.has_comments(after.clone()) {
            return splice(self.text, removed, "");
        }

        // The comments stay. Of the two cuts, the later one is made first.
        let own = self.end_of_text_before(item.start)..item.end;
        let comma_in = |gap: Range<usize>| {
            let at = gap.start + self.without_comments[gap].find(',')?;
            Some(at..at + 1)
        };
        if let Some(comma) = comma_in(after) {
            return splice(&splice(self.text, comma, ""), own, "");
        }
        let text = splice(self.text, own, "");
        match comma_in(before) {
            Some(comma) => splice(&text, comma, ""),
            None => text,
        }
    }

    fn has_comments(&self, span: Range<usize>) -> bool {
        self.text[span.clone()] != self.without_comments[span]
    }

    /// Where the white space before `at` starts.
    fn end_of_text_before(&self, at: usize) -> usize {
        self.text[..at].trim_end().len()
    }

    fn append(&self, key: &Key, value: &Value) -> String {
        let Some(last) = self.items.last() else {
            return self.insert_first(key, value);
        };

        // The new item gets the same white space in front as the last one has.
        let mut gap = &self.text[self.end_of_text_before(last.start)..last.start];
        let item = render(Some(key), value, self.layout_of(last));

        // A comment after the last item stays with it, and must end before the new one begins.
        let end = self.end_of_text_before(self.inside.end);
        if end > last.end && !gap.contains('\n') {
            gap = line_end(self.text);
        }
        let text = splice(self.text, end..end, &format!("{gap}{item}"));
        splice(&text, last.end..last.end, ",")
    }

    fn insert_first(&self, key: &Key, value: &Value) -> String {
        let has_comments = self.has_comments(self.inside.clone());
        let unit = self
            .indent_unit
            .or(has_comments.then_some(DEFAULT_INDENT_UNIT));
        let Some(unit) = unit else {
            let item = render(Some(key), value, None);
            return splice(self.text, self.inside.clone(), &item);
        };

        let line_end = line_end(self.text);
        let outer_indent = indent_of_line(self.text, self.inside.start);
        let indent = format!("{outer_indent}{unit}");
        let layout = Layout {
            unit,
            indent: &indent,
            line_end,
        };

        let item = render(Some(key), value, Some(layout));
        if has_comments {
            let end = self.end_of_text_before(self.inside.end);
            return splice(self.text, end..end, &format!("{line_end}{indent}{item}"));
        }
        let inside = format!("{line_end}{indent}{item}{line_end}{outer_indent}");
        splice(self.text, self.inside.clone(), &inside)
    }

    /// The layout of an item that starts a line. For any other it is `None`, which keeps new text on one line.
    fn layout_of(&self, item: &Range<usize>) -> Option<Layout<'_>> {
        Some(Layout {
            unit: self.indent_unit?,
            indent: own_line_indent(self.text, item.start)?,
            line_end: line_end(self.text),
        })
    }
}

/// How to spread a value over several lines.
struct Layout<'a> {
    /// One level of indent.
    unit: &'a str,
    /// The indent of the line on which the value starts.
    indent: &'a str,
    line_end: &'a str,
}

/// The text of an item: the key, if it is a name, and then the value.
fn render(key: Option<&Key>, value: &Value, layout: Option<Layout<'_>>) -> String {
    let value = match &layout {
        Some(layout) => pretty(value, layout),
        None => value.to_string(),
    };
    let Some(Key::Name(name)) = key else {
        return value;
    };

    let quoted_name = Value::from(name.as_str());
    let space = if layout.is_some() { " " } else { "" };
    format!("{quoted_name}:{space}{value}")
}

fn pretty(value: &Value, layout: &Layout<'_>) -> String {
    let mut bytes = Vec::new();
    let formatter = PrettyFormatter::with_indent(layout.unit.as_bytes());
    let mut serializer = Serializer::with_formatter(&mut bytes, formatter);
    value
        .serialize(&mut serializer)
        .expect("a value serialises");

    let line_break = format!("{}{}", layout.line_end, layout.indent);
    String::from_utf8_lossy(&bytes).replace('\n', &line_break)
}

/// The indent of the file's first key, or `None` if that key does not start a line.
fn indent_unit<'a>(text: &'a str, root: &ast::Value<'_>) -> Option<&'a str> {
    match item_spans(root).first() {
        Some(first) => own_line_indent(text, first.start),
        None => Some(DEFAULT_INDENT_UNIT),
    }
}

/// The indent before `at`, if nothing else is before it on its line.
fn own_line_indent(text: &str, at: usize) -> Option<&str> {
    let (_, before) = text[..at].rsplit_once('\n')?;
    before.trim().is_empty().then_some(before)
}

/// The indent of the line that holds `at`.
fn indent_of_line(text: &str, at: usize) -> &str {
    let line_start = text[..at].rfind('\n').map_or(0, |newline| newline + 1);
    let line = &text[line_start..at];
    &line[..line.len() - line.trim_start().len()]
}

/// The syntax tree. A document has already reported any syntax error in its text, so none is passed on from here.
fn parse(text: &str) -> Option<ast::Value<'_>> {
    let parsed = jsonc_parser::parse_to_ast(text, &Default::default(), &Default::default());
    parsed.ok()?.value
}

fn node_at<'a, 'text>(root: &'a ast::Value<'text>, path: &[Key]) -> Option<&'a ast::Value<'text>> {
    let mut node = root;
    for key in path {
        let index = item_index(node, key)?;
        node = match node {
            ast::Value::Object(object) => &object.properties[index].value,
            ast::Value::Array(array) => &array.elements[index],
            _ => return None,
        };
    }
    Some(node)
}

/// Which item of `container` a key names. Of two equal keys the last counts, as it does for the hosts.
fn item_index(container: &ast::Value<'_>, key: &Key) -> Option<usize> {
    match (container, key) {
        (ast::Value::Object(object), Key::Name(name)) => object
            .properties
            .iter()
            .rposition(|property| property.name.as_str() == name),
        (ast::Value::Array(array), Key::Index(index)) if *index < array.elements.len() => {
            Some(*index)
        }
        _ => None,
    }
}

fn item_spans(container: &ast::Value<'_>) -> Vec<Range<usize>> {
    match container {
        ast::Value::Object(object) => object.properties.iter().map(span).collect(),
        ast::Value::Array(array) => array.elements.iter().map(span).collect(),
        _ => Vec::new(),
    }
}

fn span_at(text: &str, path: &[Key]) -> Option<Range<usize>> {
    let root = parse(text)?;
    node_at(&root, path).map(span)
}

fn span(node: &impl Ranged) -> Range<usize> {
    node.start()..node.end()
}

fn splice(text: &str, range: Range<usize>, new: &str) -> String {
    [&text[..range.start], new, &text[range.end..]].concat()
}
