//! The ways in which code, settings and command lines give a value to a name such as `password`.

use std::ops::Range;

use super::{
    Syntax,
    names::{NameKind, has_stem},
    values::{Form, is_secret},
};

/// How far from its name a value is sought. One long line can have a great many names, and each must not read it all.
pub(super) const REACH: usize = 4096;
const QUOTES: [char; 3] = ['"', '\'', '`'];
const BLANKS: [char; 2] = [' ', '\t'];

/// A word with the text around it.
pub(super) struct Word<'a> {
    /// The end of the line before it.
    pub before: &'a str,
    pub name: &'a str,
    /// The text after it, up to [`REACH`].
    pub rest: &'a str,
    pub syntax: Syntax,
}

/// A piece of [`Word::rest`] that may be a secret.
struct Value<'a> {
    /// The text from the value on.
    from: &'a str,
    length: usize,
    form: Form,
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
        let ways = [
            Self::element,
            Self::assignment,
            Self::argument,
            Self::fallback,
            Self::after_blank,
            Self::pair,
        ];
        ways.iter()
            .find_map(|way| self.range_if_secret(&way(self)?, kind))
    }

    fn range_if_secret(&self, value: &Value<'_>, kind: NameKind) -> Option<Range<usize>> {
        // A bare `key` is mostly that of a map or a list.
        let is_plain_key =
            matches!(self.name, "key" | "keys" | "Key") && value.form != Form::Setting;
        let start = self.rest.len() - value.from.len();
        let is_secret = !is_plain_key && is_secret(&value.from[..value.length], kind, value.form);
        is_secret.then_some(start..start + value.length)
    }

    /// `Bearer VALUE`, `Authorization: Basic VALUE`, `IDENTIFIED BY 'VALUE'` and `curl -u user:VALUE`.
    fn after_keyword(&self) -> Option<(Value<'a>, NameKind)> {
        let follows = |word: &str| ends_with_word(self.before, word);
        match self.name {
            "Bearer" => {
                let value = self.bare(self.rest.strip_prefix(' ')?, Form::Literal);
                // A challenge has parameters in the place of a token.
                let is_parameter = value.from[value.length..].starts_with('"')
                    && value.from[..value.length].ends_with('=');
                (!is_parameter || value.length > 32).then_some((value, NameKind::Credential))
            }
            "Basic" | "Token" | "token" if follows("authorization") => Some((
                self.bare(self.rest.strip_prefix(' ')?, Form::Setting),
                NameKind::Password,
            )),
            "BY" | "by" if follows("identified") => {
                Some((self.quoted(self.rest)?, NameKind::Password))
            }
            "u" | "user" if self.before.ends_with('-') => {
                let account = self.rest.strip_prefix(' ')?.trim_start_matches(QUOTES);
                let user = account.find(|c: char| c == ':' || c.is_whitespace())?;
                let value = self.bare(account[user..].strip_prefix(':')?, Form::Literal);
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

    fn element_text(&self, rest_of_tag: &'a str) -> Option<Value<'a>> {
        let (_, inner) = rest_of_tag
            .split_once('>')
            .filter(|(attributes, _)| !attributes.contains('\n'))?;
        let from = skip_line_start(inner);
        let (from, end) = from
            .strip_prefix("<![CDATA[")
            .map_or((from, "</"), |data| (data, "]]>"));
        let length = from[..from.find(end)?].lines().next()?.trim_end().len();
        Some(Value {
            from,
            length,
            form: Form::Setting,
        })
    }

    /// `name = VALUE` with any usual sign, after any closing quote or bracket, and with or without a type.
    fn assignment(&self) -> Option<Value<'a>> {
        self.after_sign(self.rest)
    }

    fn after_sign(&self, text: &'a str) -> Option<Value<'a>> {
        let closed = text.trim_start_matches(['"', '\'', ']', '\\']);
        let signed = closed.trim_start_matches(BLANKS);
        let value = [":=", "=>", "?=", ":-", "=", ":"]
            .iter()
            .find_map(|sign| signed.strip_prefix(sign))?;
        if value.starts_with(['=', ':']) {
            return None;
        }
        let is_tight = !closed.starts_with(BLANKS) && !value.starts_with(BLANKS);
        let value = value.trim_start_matches(BLANKS);
        if let Some(quoted) = self
            .quoted(value)
            .or_else(|| self.quoted(after_type(signed, value)?))
        {
            return Some(quoted);
        }
        if self.syntax == Syntax::Settings {
            return Some(self.bare(after_block_header(value).unwrap_or(value), Form::Setting));
        }
        let is_variable = !self.name.contains(char::is_lowercase);
        let is_parameter = self.before.ends_with([';', '?', '&', '-']);
        let form = match (is_tight, is_variable) {
            (true, true) if self.starts_line() => Form::Setting,
            (true, _) if is_variable || is_parameter => Form::Literal,
            _ => Form::Bare,
        };
        Some(self.bare(value, form))
    }

    /// `define('NAME', 'VALUE')` and `setPassword("VALUE")`.
    fn argument(&self) -> Option<Value<'a>> {
        if self.name.contains("set") || self.name.contains("Set") || self.name.contains("with") {
            return self.quoted(self.rest.strip_prefix('(')?);
        }
        let is_first_argument = self.before.strip_suffix(QUOTES)?.trim_end().ends_with('(');
        let second = self
            .rest
            .strip_prefix(QUOTES)?
            .trim_start()
            .strip_prefix(',')?;
        if is_first_argument {
            self.quoted(second)
        } else {
            None
        }
    }

    /// `env.NAME || 'VALUE'`.
    fn fallback(&self) -> Option<Value<'a>> {
        let rest = self.rest.trim_start_matches(['"', '\'', ']', ')', ' ']);
        self.quoted(
            ["||", "??", "?:", "or "]
                .iter()
                .find_map(|operator| rest.strip_prefix(operator))?,
        )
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
        let is_field = ["name", "key", "variable"]
            .iter()
            .any(|field| ends_with_word(self.before, field));
        let is_field = is_field || self.opens_object_with_value();
        if !is_field || self.syntax == Syntax::Unknown && self.before.ends_with("= ") {
            return None;
        }
        if self.rest.starts_with("\">") && !self.rest["\">".len()..].trim_start().starts_with('<') {
            // Translations have the same form, so a plain word is no password here.
            return self.element_text(self.rest).map(|value| Value {
                form: Form::Literal,
                ..value
            });
        }
        if let Some(next) = self.rest.strip_prefix("</key>") {
            return self.element_text(skip_line_start(next).strip_prefix("<string")?);
        }
        let nearby = &self.rest[..self.rest.floor_char_boundary(400)];
        for word in super::words(nearby) {
            let after = &self.rest[word.end..];
            match nearby[word].to_ascii_lowercase().as_str() {
                "value" | "default" | "parametervalue" if after.starts_with('>') => {
                    return self.element_text(after);
                }
                "value" | "default" | "parametervalue" => {
                    if let Some(value) = self.after_sign(after) {
                        return Some(value);
                    }
                }
                "name" | "key" | "variable"
                    if after.starts_with([':', '=', '"']) || after.starts_with(" \"") =>
                {
                    break;
                }
                _ => {}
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
        let is_escaped = text.starts_with('\\');
        let text = text.trim_start_matches('\\');
        let quote = text.chars().next().filter(|first| QUOTES.contains(first))?;
        let from = &text[1..];
        let line = from.split(['\n', '\r']).next()?;
        let is_end = |&(at, _): &(usize, &str)| is_escaped || !line[..at].ends_with('\\');
        let end = line.match_indices(quote).find(is_end).map(|(at, _)| at);
        let length = line[..end.or(line.find(char::is_whitespace)).unwrap_or(line.len())]
            .trim_end_matches('\\')
            .len();
        let form = if self.syntax == Syntax::Settings {
            Form::Setting
        } else {
            Form::Literal
        };
        Some(Value { from, length, form })
    }

    /// The value without quotes that `from` starts with. One that has a line to itself can hold any punctuation.
    fn bare(&self, from: &'a str, form: Form) -> Value<'a> {
        let has_own_line =
            form == Form::Setting && (self.starts_line() || self.rest_of_line_ends_before(from));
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

    fn rest_of_line_ends_before(&self, value: &str) -> bool {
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

/// What follows `: Type =`, where `signed` starts at the colon and `value` after it.
fn after_type<'a>(signed: &str, value: &'a str) -> Option<&'a str> {
    let is_in_type = |c: char| c.is_ascii_alphanumeric() || " &'_<>[]|?".contains(c);
    if signed.starts_with(':') {
        value.trim_start_matches(is_in_type).strip_prefix("= ")
    } else {
        None
    }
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
