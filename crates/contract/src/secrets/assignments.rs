//! The ways in which code, settings and command lines give a value to a name such as `password`.

use std::ops::Range;

use super::{
    Syntax,
    names::{NameKind, has_stem},
    scan::words,
    values::{Form, is_secret},
};

/// How far from its name a value is sought. One long line can have a great many names, and each must not read it all.
pub(super) const REACH: usize = 4096;
const QUOTES: [char; 3] = ['"', '\'', '`'];
const BLANKS: [char; 2] = [' ', '\t'];
/// What the two fields are called where a name and its value are written as a pair.
const NAME_FIELDS: [&str; 3] = ["name", "key", "variable"];
const VALUE_FIELDS: [&str; 3] = ["value", "default", "parametervalue"];

/// A word with the text around it.
pub(super) struct Word<'a> {
    /// The text before it on the same line, or the end of that text if it is long.
    pub before: &'a str,
    pub name: &'a str,
    /// The text after it, up to [`REACH`].
    pub rest: &'a str,
    pub syntax: Syntax,
}

/// A piece of [`Word::rest`] that may be a secret.
struct Value<'a> {
    /// The text from the start of the value to the end of `rest`.
    from: &'a str,
    length: usize,
    form: Form,
}

impl<'a> Value<'a> {
    fn text(&self) -> &'a str {
        &self.from[..self.length]
    }

    fn text_after(&self) -> &'a str {
        &self.from[self.length..]
    }
}

/// Whether a word can be the name of a secret or lead up to one. Nearly every word of a text cannot.
pub(super) fn may_lead_to_secret(name: &str) -> bool {
    matches!(name, "Bearer" | "Basic" | "BY" | "by" | "u" | "user") || has_stem(name)
}

impl<'a> Word<'a> {
    /// Where in `rest` the secret is that this word is given.
    pub fn assigned_secret(&self) -> Option<Range<usize>> {
        if let Some((value, kind)) = self.after_keyword() {
            return self.range_if_secret(&value, kind);
        }

        let kind = NameKind::of(self.name)?;
        let notations = [
            Self::element,
            Self::assignment,
            Self::argument,
            Self::fallback,
            Self::after_blank,
            Self::pair,
        ];
        for find_value in notations {
            if let Some(value) = find_value(self)
                && let Some(range) = self.range_if_secret(&value, kind)
            {
                return Some(range);
            }
        }
        None
    }

    fn range_if_secret(&self, value: &Value<'_>, kind: NameKind) -> Option<Range<usize>> {
        // Outside settings, a name that is only `key` mostly means the key of a map or a list.
        if matches!(self.name, "key" | "keys" | "Key") && value.form != Form::Setting {
            return None;
        }
        if !is_secret(value.text(), kind, value.form) {
            return None;
        }

        let start = self.rest.len() - value.from.len();
        Some(start..start + value.length)
    }

    /// `Bearer VALUE`, `Authorization: Basic VALUE`, `IDENTIFIED BY 'VALUE'` and `curl -u user:VALUE`.
    fn after_keyword(&self) -> Option<(Value<'a>, NameKind)> {
        let follows = |word: &str| ends_with_word(self.before, word);
        match self.name {
            "Bearer" => {
                let value = self.bare(self.rest.strip_prefix(' ')?, Form::Literal);
                // A challenge, such as `Bearer realm="api"`, has parameters in the place of a token.
                let is_parameter =
                    value.text().ends_with('=') && value.text_after().starts_with('"');
                if is_parameter && value.length <= 32 {
                    return None;
                }
                Some((value, NameKind::Credential))
            }
            "Basic" | "Token" | "token" if follows("authorization") => {
                let value = self.bare(self.rest.strip_prefix(' ')?, Form::Setting);
                Some((value, NameKind::Password))
            }
            "BY" | "by" if follows("identified") => {
                Some((self.quoted(self.rest)?, NameKind::Password))
            }
            "u" | "user" if self.before.ends_with('-') => {
                let account = self.rest.strip_prefix(' ')?.trim_start_matches(QUOTES);
                let user_end = account.find(|c: char| c == ':' || c.is_whitespace())?;
                let value = self.bare(account[user_end..].strip_prefix(':')?, Form::Literal);
                Some((value, NameKind::Credential))
            }
            _ => None,
        }
    }

    /// `<password>VALUE</password>`.
    fn element(&self) -> Option<Value<'a>> {
        let is_tag =
            self.before.ends_with('<') || (self.before.ends_with(':') && self.before.contains('<'));
        if !is_tag || self.before.contains("</") {
            return None;
        }
        self.element_text(self.rest)
    }

    /// The first line of an XML element's text, given the text from inside its opening tag on.
    fn element_text(&self, rest_of_tag: &'a str) -> Option<Value<'a>> {
        let (attributes, inner) = rest_of_tag.split_once('>')?;
        if attributes.contains('\n') {
            return None;
        }

        let inner = skip_line_start(inner);
        let (from, terminator) = match inner.strip_prefix("<![CDATA[") {
            Some(data) => (data, "]]>"),
            None => (inner, "</"),
        };
        let content = &from[..from.find(terminator)?];
        let first_line = content.lines().next()?;
        Some(Value {
            from,
            length: first_line.trim_end().len(),
            form: Form::Setting,
        })
    }

    /// `name = VALUE` with any usual sign, after any closing quote or bracket, and with or without a type.
    fn assignment(&self) -> Option<Value<'a>> {
        self.after_sign(self.rest)
    }

    /// The value after the sign of an assignment, where `text` follows the name.
    fn after_sign(&self, text: &'a str) -> Option<Value<'a>> {
        let after_name = text.trim_start_matches(['"', '\'', ']', '\\']);
        let from_sign = after_name.trim_start_matches(BLANKS);
        let after_sign = strip_any_prefix(from_sign, &[":=", "=>", "?=", ":-", "=", ":"])?;
        // `==` compares, and `::` separates the parts of a path.
        if after_sign.starts_with(['=', ':']) {
            return None;
        }

        let value = after_sign.trim_start_matches(BLANKS);
        if let Some(quoted) = self.quoted(value) {
            return Some(quoted);
        }
        if from_sign.starts_with(':')
            && let Some(after_type) = after_type(value)
            && let Some(quoted) = self.quoted(after_type)
        {
            return Some(quoted);
        }
        if self.syntax == Syntax::Settings {
            let value = after_block_header(value).unwrap_or(value);
            return Some(self.bare(value, Form::Setting));
        }

        let has_blanks = after_name.starts_with(BLANKS) || after_sign.starts_with(BLANKS);
        let form = if has_blanks {
            Form::Bare
        } else {
            self.form_without_blanks()
        };
        Some(self.bare(value, form))
    }

    /// What the value is in `name=VALUE`, which is how shells, URLs and connection strings write data.
    fn form_without_blanks(&self) -> Form {
        let is_variable = !self.name.contains(char::is_lowercase);
        let is_parameter = self.before.ends_with([';', '?', '&', '-']);
        if is_variable && self.starts_line() {
            Form::Setting
        } else if is_variable || is_parameter {
            Form::Literal
        } else {
            Form::Bare
        }
    }

    /// `define('NAME', 'VALUE')` and `setPassword("VALUE")`.
    fn argument(&self) -> Option<Value<'a>> {
        if self.name.contains("set") || self.name.contains("Set") || self.name.contains("with") {
            return self.quoted(self.rest.strip_prefix('(')?);
        }

        let before_quote = self.before.strip_suffix(QUOTES)?;
        let is_first_argument = before_quote.trim_end().ends_with('(');
        if !is_first_argument {
            return None;
        }
        let after_quote = self.rest.strip_prefix(QUOTES)?;
        let second_argument = after_quote.trim_start().strip_prefix(',')?;
        self.quoted(second_argument)
    }

    /// `env.NAME || 'VALUE'`.
    fn fallback(&self) -> Option<Value<'a>> {
        let rest = self.rest.trim_start_matches(['"', '\'', ']', ')', ' ']);
        let value = strip_any_prefix(rest, &["||", "??", "?:", "or "])?;
        self.quoted(value)
    }

    /// `--password VALUE`, `PASSWORD 'VALUE'` in SQL, and `requirepass VALUE` or `ENV NAME VALUE` in settings.
    fn after_blank(&self) -> Option<Value<'a>> {
        let value = self.rest.strip_prefix(BLANKS)?.trim_start_matches(BLANKS);
        let is_option = self.before.ends_with('-');
        let is_header = ends_with_word(self.before, "header");
        let is_directive = self.syntax == Syntax::Settings && (self.starts_line() || is_header);
        if is_option || is_directive || self.name == "PASSWORD" {
            return self.quoted(value).or(Some(self.bare(value, Form::Bare)));
        }

        // Gradle and Ruby call a method with no brackets.
        if self.starts_line() {
            self.quoted(value)
        } else {
            None
        }
    }

    /// A name and its value as two fields, as Kubernetes, Terraform and .NET write them.
    fn pair(&self) -> Option<Value<'a>> {
        let is_name_field = NAME_FIELDS
            .iter()
            .any(|field| ends_with_word(self.before, field));
        if !is_name_field && !self.opens_object_with_value() {
            return None;
        }
        // In code, `name = password` assigns one variable to another.
        if self.syntax == Syntax::Unknown && self.before.ends_with("= ") {
            return None;
        }

        // `<property name="password">VALUE</property>`.
        if let Some(inner) = self.rest.strip_prefix("\">")
            && !inner.trim_start().starts_with('<')
        {
            let mut value = self.element_text(self.rest)?;
            // Translations have the same form, so a plain word is not a password here.
            value.form = Form::Literal;
            return Some(value);
        }
        // `<key>password</key><string>VALUE</string>`.
        if let Some(next) = self.rest.strip_prefix("</key>") {
            let rest_of_tag = skip_line_start(next).strip_prefix("<string")?;
            return self.element_text(rest_of_tag);
        }
        self.next_value_field()
    }

    /// The value of the next field that is called `value` or the like, unless another pair begins first.
    fn next_value_field(&self) -> Option<Value<'a>> {
        let nearby = &self.rest[..self.rest.floor_char_boundary(400)];
        for word in words(nearby) {
            let after = &self.rest[word.end..];
            let field = nearby[word].to_ascii_lowercase();

            if VALUE_FIELDS.contains(&field.as_str()) {
                if after.starts_with('>') {
                    return self.element_text(after);
                }
                if let Some(value) = self.after_sign(after) {
                    return Some(value);
                }
            } else if NAME_FIELDS.contains(&field.as_str()) {
                let begins_next_pair =
                    after.starts_with([':', '=', '"']) || after.starts_with(" \"");
                if begins_next_pair {
                    return None;
                }
            }
        }
        None
    }

    /// `"name": {"value": …}`, as in Azure's parameter files.
    fn opens_object_with_value(&self) -> bool {
        let object = self
            .rest
            .strip_prefix("\":")
            .and_then(|rest| rest.trim_start().strip_prefix('{'));
        object.is_some_and(|fields| skip_line_start(fields).starts_with("\"value\""))
    }

    /// The string that `text` starts with, after any blanks and a prefix such as Python's `b`.
    fn quoted(&self, text: &'a str) -> Option<Value<'a>> {
        let text = text.trim_start_matches(BLANKS);
        let text = text.strip_prefix(['b', 'r', 'u', 'N', '@']).unwrap_or(text);
        // A string inside another string, as in logged JSON, has a backslash before both of its quotes.
        let is_nested = text.starts_with('\\');
        let text = text.trim_start_matches('\\');
        let quote = text.chars().next().filter(|first| QUOTES.contains(first))?;

        let from = &text[1..];
        let line = from.split(['\n', '\r']).next()?;
        let closing_quote = line
            .match_indices(quote)
            .map(|(at, _)| at)
            .find(|&at| is_nested || !line[..at].ends_with('\\'));
        // A string that is not closed on this line is taken to end with its first word.
        let end = closing_quote
            .or_else(|| line.find(char::is_whitespace))
            .unwrap_or(line.len());
        let length = line[..end].trim_end_matches('\\').len();

        let form = match self.syntax {
            Syntax::Settings => Form::Setting,
            Syntax::Unknown => Form::Literal,
        };
        Some(Value { from, length, form })
    }

    /// The value without quotes that `from` starts with. One that has a line to itself can hold any punctuation.
    fn bare(&self, from: &'a str, form: Form) -> Value<'a> {
        let has_own_line =
            form == Form::Setting && (self.starts_line() || self.is_on_later_line(from));
        let ends_it = |c: char| c.is_whitespace() || (!has_own_line && "\"'`,;&\\".contains(c));
        let text = from.split(ends_it).next().unwrap_or_default();

        let closers: &[char] = if has_own_line {
            &[',', ';']
        } else {
            &[')', ']', '}', '>', '.', ':']
        };
        Value {
            from,
            length: text.trim_end_matches(closers).len(),
            form,
        }
    }

    fn is_on_later_line(&self, value: &str) -> bool {
        self.rest[..self.rest.len() - value.len()].contains('\n')
    }

    /// Whether only indentation, a diff's mark or a keyword such as `export` comes before the name.
    fn starts_line(&self) -> bool {
        let start = self
            .before
            .trim_matches(|c: char| c.is_whitespace() || "+-#".contains(c));
        matches!(start, "" | "export" | "set" | "ENV" | "ARG")
    }
}

/// Whether `word`, in any case, is the last word of `text`.
fn ends_with_word(text: &str, word: &str) -> bool {
    let text = text
        .trim_end_matches([' ', '\t', ':', '=', '"', '\'', '\\', '>'])
        .as_bytes();
    text.len() >= word.len()
        && text[text.len() - word.len()..].eq_ignore_ascii_case(word.as_bytes())
}

fn strip_any_prefix<'a>(text: &'a str, prefixes: &[&str]) -> Option<&'a str> {
    prefixes.iter().find_map(|prefix| text.strip_prefix(prefix))
}

/// What follows `Type = ` at the start of `text`.
fn after_type(text: &str) -> Option<&str> {
    let is_in_type = |c: char| c.is_ascii_alphanumeric() || " &'_<>[]|?".contains(c);
    text.trim_start_matches(is_in_type).strip_prefix("= ")
}

/// The first line of a YAML block, if `value` starts with its `|` or `>`.
fn after_block_header(value: &str) -> Option<&str> {
    let rest = value
        .strip_prefix(['|', '>'])?
        .trim_start_matches(['-', '+', '\r']);
    rest.starts_with('\n').then(|| skip_line_start(rest))
}

/// Skips blanks, and on a new line also a diff's mark and the indentation.
fn skip_line_start(text: &str) -> &str {
    let text = text.trim_start_matches([' ', '\t', '\r']);
    let Some(line) = text.strip_prefix('\n') else {
        return text;
    };
    line.strip_prefix(['+', '-'])
        .unwrap_or(line)
        .trim_start_matches(BLANKS)
}
