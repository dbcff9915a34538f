//! Coming from Codex Peek for Node. Its files are only ever read.

use std::path::{Path, PathBuf};

use codex_peek_contract::{ContractFile, ReviewerKind, Role, text::count};
use serde::Serialize;
use serde_json::Value;

use super::{Setup, SetupOptions};
use crate::{
    attribution::Checkout,
    gate::{Gate, Link},
    sys::{Error, Result, files},
};

const SCRIPTS: [&str; 5] = [
    "contract-inject.js",
    "codex-guard.js",
    "scout-gate.js",
    "verify-guard.js",
    "codex-hook.js",
];

/// A project's settings in the Node tool, in our terms.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Imported {
    /// Each thing that is taken over, in words.
    pub items: Vec<String>,
    #[serde(skip)]
    contract: ContractFile,
    #[serde(skip)]
    thread: Option<String>,
}

impl Setup {
    fn node_tool_home(&self) -> PathBuf {
        let environment = &self.environment;
        environment
            .folder("CODEX_BRIDGE_HOME")
            .unwrap_or_else(|| environment.home().join(".codex-bridge"))
    }

    /// The commands of the Node tool's hooks in the hosts' settings.
    pub fn node_tool_hooks(&self) -> Result<Vec<String>> {
        let folder = self
            .node_tool_home()
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned();
        let is_its = |command: &String| {
            let command = command.replace('\\', "/");
            SCRIPTS.iter().any(|script| {
                [&*folder, ".codex-bridge"]
                    .iter()
                    .any(|folder| command.contains(&format!("{folder}/{script}")))
            })
        };
        let others = self
            .installer_of(self.manifest(SetupOptions::default()))?
            .other_hooks()?;
        Ok(others
            .into_iter()
            .map(|(_, command)| command)
            .filter(is_its)
            .collect())
    }

    /// What the Node tool has for `project`, which was opened there as `cwd` or at its top.
    pub fn read_node_tool(
        &self,
        project: &impl AsRef<Checkout>,
        cwd: &Path,
    ) -> Result<Option<Imported>> {
        let home = self.node_tool_home();
        // It does not resolve links, so the folder as the shell spells it may be the one that it knows.
        let logical = self
            .environment
            .get("PWD")
            .map(Path::new)
            .filter(|path| dunce::canonicalize(path).is_ok_and(|real| real == cwd));
        let (links, language) = (
            read(&home.join("links.json"))?,
            read(&home.join("language.json"))?,
        );
        let languages = if language["lang"] == "en" {
            ["en", "ko"]
        } else {
            ["ko", "en"]
        };
        for folder in [project.as_ref().root(), cwd].into_iter().chain(logical) {
            let lower = folder.to_string_lossy().to_lowercase();
            let workspace = gix::utils::str::precompose(lower.trim_end_matches(['/', '\\']).into());
            let mut hasher = gix::hash::hasher(gix::hash::Kind::Sha1);
            hasher.update(workspace.as_bytes());
            let key = hasher
                .try_finalize()
                .map_err(std::io::Error::other)?
                .to_hex_with_len(16)
                .to_string();
            let mut old = (Value::Null, languages[0]);
            for language in languages.into_iter().rev() {
                let contract = read(&home.join("contracts").join(format!(
                    "{key}{}.json",
                    if language == "en" { ".en" } else { "" }
                )))?;
                old = if contract.is_null() {
                    old
                } else {
                    (contract, language)
                };
            }
            if !old.0.is_null() || !links["byWorkspace"][&*workspace].is_null() {
                return translate(&old.0, old.1, &links, &workspace).map(Some);
            }
        }
        Ok(None)
    }
}

fn read(path: &Path) -> Result<Value> {
    let text = files::if_exists(fs_err::read_to_string(path))?;
    text.map_or(Ok(Value::Null), |text| {
        serde_json::from_str(text.trim_start_matches('\u{feff}'))
            .map_err(|error| Error::damaged(path, error))
    })
}

fn translate(old: &Value, language: &str, links: &Value, workspace: &str) -> Result<Imported> {
    let codex_only = old["harnessMode"] == "codex-codex";
    // Where Codex reviews Codex, a key of its own wins over the usual one.
    let pick = |table: &Value, usual: &str, own: &str| {
        Some(&table[own])
            .filter(|value| codex_only && !value.is_null())
            .unwrap_or(&table[usual])
            .clone()
    };
    let (mut contract, mut items) = (ContractFile::default(), Vec::new());
    let roles = [
        (
            Role::Implementer,
            "implementer",
            "claude",
            "codexImplementer",
        ),
        (Role::Reviewer, "reviewer", "codex", "codexVerifier"),
    ];
    for (role, table, usual, own) in roles {
        let name = if codex_only { own } else { usual };
        let rules: Vec<_> = old[name]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(Value::as_str)
            .filter(|rule| !rule.trim().is_empty())
            .collect();
        rules
            .iter()
            .try_for_each(|rule| contract.add_rule(role, rule))?;
        if !rules.is_empty() {
            let checklist = old[format!("{name}Checklist")] != false;
            contract.set(&format!("{table}.checklist"), &checklist.to_string())?;
            items.push(format!(
                "{} for the {table}{}",
                count(rules.len(), "rule"),
                if checklist { ", with a checklist" } else { "" }
            ));
        }
    }
    let model = Some(&links["codexCodexModelPrefs"][workspace])
        .filter(|model| codex_only && !model.is_null())
        .unwrap_or(&links["modelPrefs"][workspace]);
    let text = |value: &Value| {
        value
            .as_str()
            .map(str::trim)
            .filter(|text| !text.is_empty())
            .map(str::to_owned)
    };
    let settings = [
        (
            "verify",
            text(&pick(old, "verifyMode", "codexVerifyMode"))
                .map(|mode| mode.replace("plancode", "plan-code")),
        ),
        ("language", Some(language.to_owned())),
        (
            "implementer.inject",
            text(&pick(old, "claudeInjectMode", "codexInjectMode")),
        ),
        ("reviewer.model", text(&model["model"])),
        ("reviewer.effort", text(&model["reasoning"])),
        (
            "reviewer.timeout",
            links["settings"]["verifyTimeoutMin"]
                .as_u64()
                .map(|minutes| format!("{}m", minutes.min(60))),
        ),
        (
            "gate.rounds",
            pick(old, "verifyBudget", "codexVerifyBudget")
                .as_u64()
                .filter(|rounds| *rounds > 0)
                .map(|rounds| rounds.min(20).to_string()),
        ),
    ];
    for (key, value) in settings
        .into_iter()
        .filter_map(|(key, value)| Some((key, value?)))
    {
        items.push(contract.set(key, &value).map_or_else(
            |error| format!("not {key}: {error}"),
            |()| format!("{key} = {value}"),
        ));
    }
    let thread = text(&pick(
        &links["byWorkspace"][workspace],
        "codexSession",
        "codexCodexSession",
    ));
    let thread = thread.filter(|id| {
        id.len() == 36
            && id.chars().all(|c| c.is_ascii_hexdigit() || c == '-')
            && !id.starts_with('-')
    });
    items.extend(
        thread
            .as_ref()
            .map(|thread| format!("the link to {thread}")),
    );
    Ok(Imported {
        items,
        contract,
        thread,
    })
}

impl Imported {
    /// Makes `self` this project's contract and link.
    pub(crate) fn adopt(&self, gate: &Gate, checkout: &Checkout) -> Result<()> {
        gate.contract_editor(checkout).edit(|file| {
            file.clone_from(&self.contract);
            Ok(())
        })?;
        self.thread
            .iter()
            .try_for_each(|thread| Link::save(checkout, ReviewerKind::Codex, thread).map(drop))
    }
}
