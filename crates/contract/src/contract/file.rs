//! Reading and editing a contract's TOML.

use std::{fmt, str::FromStr};

use serde::Serialize;
use serde_json::Value as Json;
use toml_edit::{Array, DocumentMut, Item, TableLike, Value};

use super::{
    Contract,
    lists::{plain, raw, refill, refill_tables},
};

const TEMPLATE: &str = include_str!("template.toml");
/// The line that the template of version 0.1.0 wrote into every contract.
const PINNED_BLOCK_ON: &str = r#"block_on = "P1"          # P0 (worst) to P3"#;

/// What is wrong with a contract, or with an edit to one.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}{message}", line.map(|line| format!("line {line}: ")).unwrap_or_default())]
#[non_exhaustive]
pub struct ContractError {
    /// The line of the fault, counting from 1.
    pub line: Option<usize>,
    /// The fault and, for a mistyped key or value, the nearest valid one.
    pub message: String,
}

impl ContractError {
    fn new(message: String) -> Self {
        Self {
            line: None,
            message,
        }
    }

    fn at(text: &str, span: Option<std::ops::Range<usize>>, message: &str) -> Self {
        let line = span.map(|span| {
            text.bytes()
                .take(span.start)
                .filter(|&byte| byte == b'\n')
                .count()
                + 1
        });
        Self {
            line,
            message: with_suggestion(message)
                .unwrap_or_else(|| message.replace("a sequence", "a list")),
        }
    }
}

/// Rewords serde's "unknown field `x`, expected one of `a`, `b`".
fn with_suggestion(message: &str) -> Option<String> {
    let mut names = message.split('`').skip(1).step_by(2);
    let (wrong, valid) = (names.next()?, names.collect::<Vec<_>>());
    if message.starts_with("unknown variant") {
        let all = valid.join(", ");
        return Some(format!(
            "unknown value `{wrong}`; did you mean `{}`? (one of: {all})",
            nearest(wrong, &valid)?
        ));
    }
    if !message.starts_with("unknown field") {
        return None;
    }
    let keys = Contract::keys();
    let in_other_table = keys
        .iter()
        .map(String::as_str)
        .find(|key| key.rsplit('.').next() == Some(wrong));
    Some(match in_other_table.map(|key| key.split_once('.')) {
        Some(Some((table, _))) => format!("unknown key `{wrong}` here; it belongs under [{table}]"),
        Some(None) => format!("unknown key `{wrong}` here; it belongs above the first [table]"),
        None => format!(
            "unknown key `{wrong}`; did you mean `{}`?",
            nearest(wrong, &valid)?
        ),
    })
}

pub(super) fn nearest<'a>(wrong: &str, valid: &'a [impl AsRef<str>]) -> Option<&'a str> {
    let wrong = crate::text::head(wrong, 100).to_lowercase();
    let distance = |name: &str| strsim::damerau_levenshtein(&wrong, &name.to_lowercase());
    valid
        .iter()
        .map(AsRef::as_ref)
        .min_by_key(|name| distance(name).min(distance(name.rsplit('.').next().unwrap_or(name))))
}

impl FromStr for Contract {
    type Err = ContractError;

    fn from_str(text: &str) -> Result<Self, ContractError> {
        // The parser would keep CRLF inside multi-line strings.
        let text = &text.replace("\r\n", "\n");
        toml_edit::de::from_str(text)
            .map_err(|error| ContractError::at(text, error.span(), error.message()))
    }
}

impl Contract {
    /// Every dotted key, such as `gate.rounds`.
    pub fn keys() -> Vec<String> {
        Self::default()
            .entries()
            .into_iter()
            .map(|(key, _)| key)
            .collect()
    }

    /// Every dotted key with its value. An unset one is null.
    pub fn entries(&self) -> Vec<(String, Json)> {
        let Ok(Json::Object(top)) = serde_json::to_value(self) else {
            return Vec::new();
        };
        let entries = top.into_iter().flat_map(|(name, value)| match value {
            Json::Object(table) => table
                .into_iter()
                .map(|(key, value)| (format!("{name}.{key}"), value))
                .collect(),
            value => vec![(name, value)],
        });
        entries.collect()
    }

    /// The value of a dotted key.
    pub fn get(&self, key: &str) -> Result<Json, ContractError> {
        self.entries()
            .into_iter()
            .find(|(name, _)| name == key)
            .map(|(_, value)| value)
            .ok_or_else(|| {
                let keys = Self::keys();
                ContractError::new(format!(
                    "unknown key `{key}`; did you mean `{}`?",
                    nearest(key, &keys).unwrap_or_default()
                ))
            })
    }
}

/// Whose rules.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The model that does the work.
    Implementer,
    /// The agent that checks it.
    Reviewer,
}

/// A contract's text, for edits that keep the user's comments, order and line ends.
///
/// ```
/// use codex_peek_contract::ContractFile;
///
/// let mut file: ContractFile = "[gate]\nrounds = 3 # enough\n".parse()?;
/// file.set("gate.rounds", "2")?;
/// assert_eq!(file.to_string(), "[gate]\nrounds = 2 # enough\n");
/// assert!(file.set("gate.rounds", "0").is_err());
/// # Ok::<(), codex_peek_contract::ContractError>(())
/// ```
#[derive(Clone, Debug)]
pub struct ContractFile {
    document: DocumentMut,
    crlf: bool,
}

/// The default contract, with a comment on each key.
impl Default for ContractFile {
    fn default() -> Self {
        TEMPLATE.parse().expect("a test parses the template")
    }
}

/// Checks only the TOML syntax, so that [`ContractFile::set`] can mend a bad value.
impl FromStr for ContractFile {
    type Err = ContractError;

    fn from_str(text: &str) -> Result<Self, ContractError> {
        let (crlf, text) = (text.contains("\r\n"), &text.replace("\r\n", "\n"));
        let document = text
            .parse::<DocumentMut>()
            .map_err(|error| ContractError::at(text, error.span(), error.message()))?;
        Ok(Self { document, crlf })
    }
}

impl fmt::Display for ContractFile {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = self.document.to_string();
        formatter.write_str(&if self.crlf {
            text.replace("\r\n", "\n").replace('\n', "\r\n")
        } else {
            text
        })
    }
}

impl ContractFile {
    /// The settings that the text holds.
    pub fn contract(&self) -> Result<Contract, ContractError> {
        self.to_string().parse()
    }

    /// Whether it has no key and no table, as when a crash or a stray redirection has emptied the file.
    pub fn is_empty(&self) -> bool {
        self.document.is_empty()
    }

    /// Whether `gate.block_on` is still the line that an earlier template wrote, which no one chose.
    pub fn pins_old_block_on(&self) -> bool {
        self.document
            .to_string()
            .lines()
            .any(|line| line.trim_end() == PINNED_BLOCK_ON)
    }

    /// Puts today's comment in the place of that line, so that the default applies.
    pub fn unpin_old_block_on(&mut self) -> Result<(), ContractError> {
        let comment = TEMPLATE
            .lines()
            .find(|line| line.starts_with("# block_on"))
            .unwrap_or_default();
        *self = self
            .to_string()
            .replacen(PINNED_BLOCK_ON, comment, 1)
            .parse()?;
        Ok(())
    }

    /// Sets a dotted key. Text is given as it is; a list, number or boolean as TOML.
    pub fn set(&mut self, key: &str, value: &str) -> Result<(), ContractError> {
        let expected = match Contract::default().get(key)? {
            Json::Array(_) => Some("a TOML list, such as '[\"one\", \"two\"]'"),
            _ if key == "reviewer.agent" && value.trim_start().starts_with('[') => {
                Some("a name, or a TOML list of them")
            }
            Json::Bool(_) => Some("true or false"),
            Json::Number(_) => Some("a whole number"),
            _ => None,
        };
        let invalid = |kind| ContractError::new(format!("`{key}` takes {kind}"));
        self.put(
            key,
            expected.map_or(Ok(value.into()), |kind| {
                value.trim().parse::<Value>().map_err(|_| invalid(kind))
            })?,
        )
    }

    /// Sets a dotted key to a value in the form that [`Contract::get`] has. Null unsets it.
    pub fn set_json(&mut self, key: &str, value: &Json) -> Result<(), ContractError> {
        Contract::default().get(key)?;
        if value.is_null() {
            return self.unset(key);
        }
        let value = value.serialize(toml_edit::ser::ValueSerializer::new());
        let mut value = value.map_err(|error| ContractError::new(format!("`{key}`: {error}")))?;
        value
            .as_array_mut()
            .into_iter()
            .flat_map(Array::iter_mut)
            .for_each(|item| *item = plain(item));
        self.put(key, value)
    }

    fn put(&mut self, key: &str, mut value: Value) -> Result<(), ContractError> {
        // Judge the value alone first: a line number in the file would point at text that is never saved.
        let alone = format!("{key} = {value}")
            .parse::<Contract>()
            .map_err(|error| ContractError::new(error.message))?;
        self.edit(key, |table, name| {
            let members = &alone.reviewer.agent;
            if key == "reviewer.agent"
                && (members.len() > 1 || table.get(name).is_some_and(Item::is_array))
            {
                value = members.iter().map(ToString::to_string).collect();
            }
            match (table.get_mut(name), &value) {
                (Some(Item::Value(Value::Array(old))), Value::Array(new))
                    if old.to_string().contains('\n') =>
                {
                    refill(old, new)
                }
                (Some(Item::ArrayOfTables(old)), Value::Array(new)) if !new.is_empty() => {
                    refill_tables(old, new)
                }
                (Some(Item::Value(old)), _) => {
                    *value.decor_mut() = old.decor().clone();
                    *old = value;
                }
                _ => drop(table.insert(name, value.into())),
            }
            Ok(())
        })
    }

    /// Removes a dotted key, which brings back its default. Its comments stay.
    pub fn unset(&mut self, key: &str) -> Result<(), ContractError> {
        Contract::default().get(key)?;
        let left_over = self.edit(key, |table, name| {
            let next = table
                .iter()
                .map(|(key, _)| key.to_owned())
                .skip_while(|key| key != name)
                .nth(1);
            let above = table
                .key(name)
                .map(|key| raw(key.leaf_decor().prefix()).to_owned())
                .unwrap_or_default();
            let beside = table
                .remove(name)
                .and_then(|item| Some(raw(item.as_value()?.decor().suffix()).trim().to_owned()));
            let comments = above
                + &beside
                    .filter(|text| !text.is_empty())
                    .map(|text| text + "\n")
                    .unwrap_or_default();
            let next = next.filter(|next| {
                table.get(next).is_some_and(Item::is_value) && comments.contains('#')
            });
            let Some(mut next) = next.and_then(|next| table.key_mut(&next)) else {
                return Ok(comments);
            };
            let own = raw(next.leaf_decor().prefix()).to_owned();
            next.leaf_decor_mut().set_prefix(comments + &own);
            Ok(String::new())
        })?;
        // With no key after it to go to, the comments of a key move to the end.
        if left_over.contains('#') {
            self.document.set_trailing(format!(
                "{}{left_over}",
                raw(Some(self.document.trailing()))
            ));
        }
        Ok(())
    }

    /// Appends a rule.
    pub fn add_rule(&mut self, role: Role, rule: &str) -> Result<(), ContractError> {
        if rule.trim().is_empty() {
            return Err(ContractError::new("the rule is empty".into()));
        }
        self.edit_rules(role, |rules| {
            let mut longer = rules.clone();
            longer.push(rule.trim());
            refill(rules, &longer);
            Ok(())
        })
    }

    /// Removes the rule with this number, counting from 1, and returns it.
    pub fn remove_rule(&mut self, role: Role, number: usize) -> Result<String, ContractError> {
        self.edit_rules(role, |rules| {
            if !(1..=rules.len()).contains(&number) {
                let rules = crate::text::count(rules.len(), "rule");
                return Err(ContractError::new(format!(
                    "there is no rule {number}; the list has {rules}"
                )));
            }
            let mut shorter = rules.clone();
            let removed = shorter.remove(number - 1);
            refill(rules, &shorter);
            Ok(removed.as_str().unwrap_or_default().to_owned())
        })
    }

    fn edit_rules<T>(
        &mut self,
        role: Role,
        edit: impl FnOnce(&mut Array) -> Result<T, ContractError>,
    ) -> Result<T, ContractError> {
        let key = if role == Role::Implementer {
            "implementer.rules"
        } else {
            "reviewer.rules"
        };
        self.edit(key, |table, name| {
            let rules = table
                .entry(name)
                .or_insert(Array::new().into())
                .as_array_mut();
            edit(rules.ok_or_else(|| ContractError::new(format!("`{key}` is not a list")))?)
        })
    }

    /// Applies `edit` to the table that holds `key`, unless the result is not a valid contract.
    fn edit<T>(
        &mut self,
        key: &str,
        edit: impl FnOnce(&mut dyn TableLike, &str) -> Result<T, ContractError>,
    ) -> Result<T, ContractError> {
        let mut edited = self.clone();
        let result = match key.split_once('.') {
            None => edit(edited.document.as_table_mut(), key),
            Some((table, name)) => {
                let found = edited
                    .document
                    .entry(table)
                    .or_insert(toml_edit::table())
                    .as_table_like_mut();
                edit(
                    found.ok_or_else(|| ContractError::new(format!("`{table}` is not a table")))?,
                    name,
                )
            }
        }?;
        edited.contract()?;
        *self = edited;
        Ok(result)
    }
}
