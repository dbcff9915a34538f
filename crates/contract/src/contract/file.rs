//! Reading and editing a contract's TOML.

use std::{fmt, str::FromStr};

use serde::Serialize;
use serde_json::Value as Json;
use toml_edit::{Array, DocumentMut, Item, Table, TableLike, Value};

use super::{
    Contract, ContractError,
    keys::is_own_reviewers_command,
    lists::{normalised, raw, refill, refill_tables},
};

const TEMPLATE: &str = include_str!("template.toml");
/// The line that the template of version 0.1.0 wrote into every contract.
const PINNED_BLOCK_ON: &str = r#"block_on = "P1"          # P0 (worst) to P3"#;

impl FromStr for Contract {
    type Err = ContractError;

    fn from_str(text: &str) -> Result<Self, ContractError> {
        // The parser would keep CRLF inside multi-line strings.
        let text = &text.replace("\r\n", "\n");
        toml_edit::de::from_str(text)
            .map_err(|error| ContractError::at(text, error.span(), error.message()))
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
    /// Whether the text had CRLF line ends, which are put back when it is written.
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
        let crlf = text.contains("\r\n");
        let text = &text.replace("\r\n", "\n");
        let document = text
            .parse::<DocumentMut>()
            .map_err(|error| ContractError::at(text, error.span(), error.message()))?;
        Ok(Self { document, crlf })
    }
}

impl fmt::Display for ContractFile {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = self.document.to_string();
        if self.crlf {
            text = text.replace("\r\n", "\n").replace('\n', "\r\n");
        }
        formatter.write_str(&text)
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

    /// Whether the text itself sets the dotted `key`.
    pub(super) fn has(&self, key: &str) -> bool {
        let found = key
            .split('.')
            .try_fold(self.document.as_item(), |item, name| item.get(name));
        found.is_some()
    }

    /// Whether `gate.block_on` is still the line that an earlier template wrote, which no one chose.
    pub fn pins_old_block_on(&self) -> bool {
        self.document
            .to_string()
            .lines()
            .any(|line| line.trim_end() == PINNED_BLOCK_ON)
    }

    /// Replaces that line with the current template's comment, so that the default applies.
    pub fn unpin_old_block_on(&mut self) -> Result<(), ContractError> {
        let comment = TEMPLATE
            .lines()
            .find(|line| line.starts_with("# block_on"))
            .unwrap_or_default();
        let text = self.to_string().replacen(PINNED_BLOCK_ON, comment, 1);
        *self = text.parse()?;
        Ok(())
    }

    /// Sets a dotted key. Text is given as it is; a list, number or boolean as TOML.
    pub fn set(&mut self, key: &str, value: &str) -> Result<(), ContractError> {
        let expected = match Contract::default().get(key)? {
            Json::Array(_) => "a TOML list, such as '[\"one\", \"two\"]'",
            _ if key == "reviewer.agent" && value.trim_start().starts_with('[') => {
                "a name, or a TOML list of them"
            }
            Json::Bool(_) => "true or false",
            Json::Number(_) => "a whole number",
            // Every other key takes text, which needs no parsing.
            _ => return self.put(key, value.into()),
        };

        match value.trim().parse() {
            Ok(value) => self.put(key, value),
            Err(_) => Err(ContractError::new(format!("`{key}` takes {expected}"))),
        }
    }

    /// Sets a dotted key to a value in the form that [`Contract::get`] has. Null unsets it.
    pub fn set_json(&mut self, key: &str, value: &Json) -> Result<(), ContractError> {
        check_key_exists(key)?;
        if value.is_null() {
            return self.unset(key);
        }

        let mut value = value
            .serialize(toml_edit::ser::ValueSerializer::new())
            .map_err(|error| ContractError::new(format!("`{key}`: {error}")))?;
        if let Some(items) = value.as_array_mut() {
            for item in items.iter_mut() {
                *item = normalised(item);
            }
        }
        self.put(key, value)
    }

    fn put(&mut self, key: &str, mut value: Value) -> Result<(), ContractError> {
        // The value is validated alone first, since a line number in the file would point at text that is never saved.
        let alone = format!("{key} = {value}")
            .parse::<Contract>()
            .map_err(|error| ContractError::new(error.message))?;

        self.edit(key, |table, name| {
            // Several reviewers are written as a list, and so is a single one where the user had a list.
            let members = &alone.reviewer.agent;
            let was_list = table.get(name).is_some_and(Item::is_array);
            if key == "reviewer.agent" && (members.len() > 1 || was_list) {
                value = members.iter().map(ToString::to_string).collect();
            }
            replace_value(table, name, value);
            Ok(())
        })
    }

    /// Removes a dotted key, which brings back its default. Its comments stay.
    pub fn unset(&mut self, key: &str) -> Result<(), ContractError> {
        check_key_exists(key)?;
        // A reviewer of the user's own is nothing without its command, so its whole table goes.
        let key = match key.rsplit_once('.') {
            Some((table, _)) if is_own_reviewers_command(key) => table,
            _ => key,
        };
        let comments = self.edit(key, |table, name| Ok(remove_key(table, name)))?;

        // Comments that no later key could take move to the end of the file.
        if let Some(comments) = comments {
            let trailing = raw(Some(self.document.trailing()));
            self.document.set_trailing(format!("{trailing}{comments}"));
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
        let key = match role {
            Role::Implementer => "implementer.rules",
            Role::Reviewer => "reviewer.rules",
        };
        self.edit(key, |table, name| {
            let item = table.entry(name).or_insert(Array::new().into());
            match item.as_array_mut() {
                Some(rules) => edit(rules),
                None => Err(ContractError::new(format!("`{key}` is not a list"))),
            }
        })
    }

    /// Applies `edit` to the table that holds `key`, unless the result is not a valid contract.
    fn edit<T>(
        &mut self,
        key: &str,
        edit: impl FnOnce(&mut dyn TableLike, &str) -> Result<T, ContractError>,
    ) -> Result<T, ContractError> {
        let mut edited = self.clone();
        let result = match key.rsplit_once('.') {
            None => edit(edited.document.as_table_mut(), key)?,
            Some((table, name)) => edit(edited.table_mut(table)?, name)?,
        };

        edited.contract()?;
        *self = edited;
        Ok(result)
    }

    /// The table at the dotted `path`, which is added if it is missing.
    fn table_mut(&mut self, path: &str) -> Result<&mut dyn TableLike, ContractError> {
        let mut table: &mut dyn TableLike = self.document.as_table_mut();
        for name in path.split('.') {
            // An implicit table gets a header only once it has a key of its own.
            let mut new = Table::new();
            new.set_implicit(true);
            table = table
                .entry(name)
                .or_insert(new.into())
                .as_table_like_mut()
                .ok_or_else(|| ContractError::new(format!("`{name}` is not a table")))?;
        }
        Ok(table)
    }
}

fn check_key_exists(key: &str) -> Result<(), ContractError> {
    Contract::default().get(key)?;
    Ok(())
}

/// Sets `name` in `table`, and keeps the comments and the layout of its old value.
fn replace_value(table: &mut dyn TableLike, name: &str, mut value: Value) {
    match (table.get_mut(name), &value) {
        (Some(Item::Value(Value::Array(old))), Value::Array(new))
            if old.to_string().contains('\n') =>
        {
            refill(old, new);
        }
        (Some(Item::ArrayOfTables(old)), Value::Array(new)) if !new.is_empty() => {
            refill_tables(old, new);
        }
        (Some(Item::Value(old)), _) => {
            *value.decor_mut() = old.decor().clone();
            *old = value;
        }
        _ => {
            table.insert(name, value.into());
        }
    }
}

/// Removes `name` from `table` and moves its comments above the next key. Returns them if no key can take them.
fn remove_key(table: &mut dyn TableLike, name: &str) -> Option<String> {
    let comments = comments_of(table, name);
    let next_name = key_after(table, name);
    table.remove(name);
    if !comments.contains('#') {
        return None;
    }

    if let Some(next_name) = next_name
        && table.get(&next_name).is_some_and(Item::is_value)
        && let Some(mut next_key) = table.key_mut(&next_name)
    {
        let own_comments = raw(next_key.leaf_decor().prefix()).to_owned();
        next_key
            .leaf_decor_mut()
            .set_prefix(comments + &own_comments);
        return None;
    }
    Some(comments)
}

/// The lines above the key `name`, followed by the comment beside its value on a line of its own.
fn comments_of(table: &dyn TableLike, name: &str) -> String {
    let mut comments = String::new();
    if let Some(key) = table.key(name) {
        comments += raw(key.leaf_decor().prefix());
    }
    if let Some(value) = table.get(name).and_then(Item::as_value) {
        let beside = raw(value.decor().suffix()).trim();
        if !beside.is_empty() {
            comments += &format!("{beside}\n");
        }
    }
    comments
}

fn key_after(table: &dyn TableLike, name: &str) -> Option<String> {
    let (next, _) = table.iter().skip_while(|(key, _)| *key != name).nth(1)?;
    Some(next.to_owned())
}
