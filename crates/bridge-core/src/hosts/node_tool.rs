//! Importing settings from Codex Peek for Node, called the Node tool here. Its files are only ever read.

use std::path::{Path, PathBuf};

use codex_peek_contract::{AgentId, ContractFile, Role, text::count};
use serde::Serialize;
use serde_json::Value;

use super::{Setup, SetupOptions};
use crate::{
    attribution::Checkout,
    gate::{Gate, Link},
    sys::{Error, Result, files},
};

const DEFAULT_HOME_NAME: &str = ".codex-bridge";
/// The scripts that the Node tool installs as hooks.
const HOOK_SCRIPTS: [&str; 5] = [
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
            .unwrap_or_else(|| environment.home().join(DEFAULT_HOME_NAME))
    }

    /// The commands of the Node tool's hooks in the hosts' settings.
    pub fn node_tool_hooks(&self) -> Result<Vec<String>> {
        let home = self.node_tool_home();
        let home_name = home.file_name().unwrap_or_default().to_string_lossy();
        let other_hooks = self
            .installer_of(self.manifest(SetupOptions::default()))?
            .other_hooks()?;

        Ok(other_hooks
            .into_iter()
            .map(|(_, command)| command)
            .filter(|command| runs_hook_script(command, &home_name))
            .collect())
    }

    /// What the Node tool has for `project`, which was opened there as `cwd` or at its top.
    pub fn read_node_tool(
        &self,
        project: &impl AsRef<Checkout>,
        cwd: &Path,
    ) -> Result<Option<Imported>> {
        let home = self.node_tool_home();
        // The Node tool does not resolve symlinks, so it may know the folder only as the shell spells it.
        let shell_cwd = self
            .environment
            .get("PWD")
            .map(Path::new)
            .filter(|path| dunce::canonicalize(path).is_ok_and(|real| real == cwd));
        let links = read_json(&home.join("links.json"))?;
        let prefers_english = read_json(&home.join("language.json"))?["lang"] == "en";

        for folder in [project.as_ref().root(), cwd].into_iter().chain(shell_cwd) {
            let workspace = workspace_name(folder);
            let (contract, language) = read_contract(&home, &workspace, prefers_english)?;
            let has_link = !links["byWorkspace"][&workspace].is_null();
            if !contract.is_null() || has_link {
                let settings = NodeSettings {
                    contract,
                    language,
                    links,
                    workspace,
                };
                return settings.translate().map(Some);
            }
        }
        Ok(None)
    }
}

/// Whether `command` runs one of the Node tool's hooks, from a folder called `home_name` or from its default home.
fn runs_hook_script(command: &str, home_name: &str) -> bool {
    let command = command.replace('\\', "/");
    for folder in [home_name, DEFAULT_HOME_NAME] {
        for script in HOOK_SCRIPTS {
            if command.contains(&format!("{folder}/{script}")) {
                return true;
            }
        }
    }
    false
}

/// The Node tool's name for a folder: its path in lower case and precomposed Unicode, with no separator at the end.
fn workspace_name(folder: &Path) -> String {
    let lower = folder.to_string_lossy().to_lowercase();
    let trimmed = lower.trim_end_matches(['/', '\\']);
    gix::utils::str::precompose(trimmed.into()).into_owned()
}

/// Returns a workspace's contract and its language. The contract is null if there is none.
///
/// The Node tool keeps one in Korean and one in English. If both exist, the one in the preferred language wins.
fn read_contract(
    home: &Path,
    workspace: &str,
    prefers_english: bool,
) -> Result<(Value, &'static str)> {
    let (preferred, fallback) = if prefers_english {
        ("en", "ko")
    } else {
        ("ko", "en")
    };
    let stem = contract_file_stem(workspace)?;
    let read_in = |language: &str| {
        let suffix = if language == "en" { ".en" } else { "" };
        read_json(&home.join("contracts").join(format!("{stem}{suffix}.json")))
    };

    let in_fallback = read_in(fallback)?;
    let in_preferred = read_in(preferred)?;
    if in_preferred.is_null() && !in_fallback.is_null() {
        return Ok((in_fallback, fallback));
    }
    Ok((in_preferred, preferred))
}

/// The Node tool names a contract's file by the first 16 digits of the SHA-1 of the workspace's name.
fn contract_file_stem(workspace: &str) -> Result<String> {
    let mut hasher = gix::hash::hasher(gix::hash::Kind::Sha1);
    hasher.update(workspace.as_bytes());
    let hash = hasher.try_finalize().map_err(std::io::Error::other)?;
    Ok(hash.to_hex_with_len(16).to_string())
}

/// Reads a JSON file that may start with a byte order mark. A missing file reads as null.
fn read_json(path: &Path) -> Result<Value> {
    let Some(text) = files::if_exists(fs_err::read_to_string(path))? else {
        return Ok(Value::Null);
    };
    serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .map_err(|error| Error::damaged(path, error))
}

/// What the Node tool has stored for one workspace.
struct NodeSettings {
    contract: Value,
    language: &'static str,
    /// All of `links.json`, which holds the sessions and models of every workspace.
    links: Value,
    workspace: String,
}

impl NodeSettings {
    fn translate(&self) -> Result<Imported> {
        let mut imported = Imported {
            items: Vec::new(),
            contract: ContractFile::default(),
            thread: self.linked_thread(),
        };

        let (implementer_key, reviewer_key) = if self.is_codex_only() {
            ("codexImplementer", "codexVerifier")
        } else {
            ("claude", "codex")
        };
        self.import_rules(
            implementer_key,
            Role::Implementer,
            "implementer",
            &mut imported,
        )?;
        self.import_rules(reviewer_key, Role::Reviewer, "reviewer", &mut imported)?;

        for (key, value) in self.settings() {
            let Some(value) = value else {
                continue;
            };
            let item = match imported.contract.set(key, &value) {
                Ok(()) => format!("{key} = {value}"),
                Err(error) => format!("not {key}: {error}"),
            };
            imported.items.push(item);
        }

        if let Some(thread) = &imported.thread {
            imported.items.push(format!("the link to {thread}"));
        }
        Ok(imported)
    }

    /// Copies the rules under the Node tool's `key` to `role`, whose settings are in our contract's `table`.
    fn import_rules(
        &self,
        key: &str,
        role: Role,
        table: &str,
        imported: &mut Imported,
    ) -> Result<()> {
        let Some(entries) = self.contract[key].as_array() else {
            return Ok(());
        };
        let rules: Vec<_> = entries
            .iter()
            .filter_map(Value::as_str)
            .filter(|rule| !rule.trim().is_empty())
            .collect();
        if rules.is_empty() {
            return Ok(());
        }

        for rule in &rules {
            imported.contract.add_rule(role, rule)?;
        }

        // The checklist is on unless it was explicitly turned off.
        let has_checklist = self.contract[format!("{key}Checklist")] != false;
        imported
            .contract
            .set(&format!("{table}.checklist"), &has_checklist.to_string())?;

        let rule_count = count(rules.len(), "rule");
        let checklist = if has_checklist {
            ", with a checklist"
        } else {
            ""
        };
        imported
            .items
            .push(format!("{rule_count} for the {table}{checklist}"));
        Ok(())
    }

    /// The keys of our contract that can be imported, each with its value if the Node tool has one.
    fn settings(&self) -> [(&'static str, Option<String>); 7] {
        let Self {
            contract,
            links,
            workspace,
            ..
        } = self;

        let mode = self.pick(&contract["verifyMode"], &contract["codexVerifyMode"]);
        let mode = non_empty_text(mode).map(|mode| mode.replace("plancode", "plan-code"));
        let inject = self.pick(&contract["claudeInjectMode"], &contract["codexInjectMode"]);
        let model = self.pick(
            &links["modelPrefs"][workspace],
            &links["codexCodexModelPrefs"][workspace],
        );

        let minutes = links["settings"]["verifyTimeoutMin"].as_u64();
        let timeout = minutes.map(|minutes| format!("{}m", minutes.min(60)));

        let budget = self.pick(&contract["verifyBudget"], &contract["codexVerifyBudget"]);
        let rounds = match budget.as_u64() {
            None | Some(0) => None,
            Some(rounds) => Some(rounds.min(20).to_string()),
        };

        [
            ("verify", mode),
            ("language", Some(self.language.to_owned())),
            ("implementer.inject", non_empty_text(inject)),
            ("reviewer.model", non_empty_text(&model["model"])),
            ("reviewer.effort", non_empty_text(&model["reasoning"])),
            ("reviewer.timeout", timeout),
            ("gate.rounds", rounds),
        ]
    }

    fn linked_thread(&self) -> Option<String> {
        let link = &self.links["byWorkspace"][&self.workspace];
        let session = self.pick(&link["codexSession"], &link["codexCodexSession"]);
        non_empty_text(session).filter(|id| looks_like_uuid(id))
    }

    /// Whether Codex both implements and reviews. The Node tool has a second set of keys for that mode.
    fn is_codex_only(&self) -> bool {
        self.contract["harnessMode"] == "codex-codex"
    }

    /// Returns `codex_only` if that mode is on and the value is set, and otherwise `usual`.
    fn pick<'a>(&self, usual: &'a Value, codex_only: &'a Value) -> &'a Value {
        if self.is_codex_only() && !codex_only.is_null() {
            codex_only
        } else {
            usual
        }
    }
}

/// The trimmed text of `value`, if it is a string that is not blank.
fn non_empty_text(value: &Value) -> Option<String> {
    let text = value.as_str()?.trim();
    if text.is_empty() {
        return None;
    }
    Some(text.to_owned())
}

/// A leading dash is refused because the id is later passed to Codex, which would take it for an option.
fn looks_like_uuid(id: &str) -> bool {
    id.len() == 36 && id.chars().all(|c| c.is_ascii_hexdigit() || c == '-') && !id.starts_with('-')
}

impl Imported {
    /// Makes `self` this project's contract and link.
    pub(crate) fn adopt(&self, gate: &Gate, checkout: &Checkout) -> Result<()> {
        gate.contract_editor(checkout).edit(|file| {
            file.clone_from(&self.contract);
            Ok(())
        })?;

        if let Some(thread) = &self.thread {
            Link::save(checkout, AgentId::CODEX, thread)?;
        }
        Ok(())
    }
}
