//! Giving DSH exactly the skills that a contract names, and proving that they stayed as they were.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use sha2::{Digest, Sha256};

use super::{
    invalid, outside, read_text, sha256,
    task::{are_unique, require},
};
use crate::sys::{Result, files};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct SkillSettings {
    /// With none, the agent has no skill at all.
    names: Vec<String>,
    /// Holds `NAME/SKILL.md`. Relative to the root contract, and outside the repository.
    root: Option<PathBuf>,
    #[serde(default)]
    invocation: Invocation,
}

/// Who decides to use a skill.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Invocation {
    /// The agent.
    #[default]
    Automatic,
    /// The prompt, with a `/name` line.
    Explicit,
}

/// The skills of a run.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct SkillAudit {
    /// Whether the agent's usual skills were hidden.
    pub isolated: bool,
    /// Whether it was given any.
    pub enabled: bool,
    /// Who decided to use them.
    pub invocation: Option<Invocation>,
    /// Where they came from.
    pub source_root: Option<PathBuf>,
    /// The copies that it saw.
    pub staged_root: Option<PathBuf>,
    /// The DSH patch that points there.
    pub patch_path: Option<PathBuf>,
    /// Its hash.
    pub patch_sha256: Option<String>,
    /// Each skill.
    pub bundles: Vec<SkillBundle>,
    /// Whether there is no violation.
    pub verified: bool,
    /// What was changed during the run.
    pub violations: Vec<String>,
}

/// One skill.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct SkillBundle {
    /// Its name.
    pub name: String,
    /// Its folder.
    pub source_path: PathBuf,
    /// The hash of `path NUL size NUL bytes` for each file, depth first, with names sorted.
    pub sha256: String,
    /// How many files it has.
    pub file_count: usize,
}

type Files = Vec<(String, Vec<u8>)>;

#[derive(Clone, Debug)]
pub(super) struct Skills(SkillAudit);

impl Skills {
    pub fn load(
        SkillSettings {
            names,
            root,
            invocation,
        }: SkillSettings,
        contract: &Path,
        repository: &Path,
    ) -> Result<Self> {
        let is_word = |word: &str| {
            !word.is_empty()
                && word
                    .bytes()
                    .all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit())
        };
        let rules = [
            (
                names.iter().all(|name| name.split('-').all(is_word)),
                "a skill's name is words of a-z and 0-9, joined by `-`",
            ),
            (are_unique(&names), "`skills.names` has a name twice"),
            (
                names.is_empty() == root.is_none(),
                "`skills.root` must be given exactly when `skills.names` has a name",
            ),
            (
                !names.is_empty() || invocation == Invocation::Automatic,
                "`explicit` needs a name in `skills.names`",
            ),
        ];
        require(contract, &rules)?;
        let source_root = root
            .map(|root| {
                outside(
                    &contract.with_file_name("").join(root),
                    repository,
                    "`skills.root`",
                )
            })
            .transpose()?;
        let bundle = |(root, name): (&PathBuf, &String)| {
            let source_path = root.join(name);
            let (manual, files) = (source_path.join("SKILL.md"), read_files(&source_path, "")?);
            let text = read_text(&manual)?;
            let value = |key: &str| {
                front_matter(&text)
                    .find_map(|line| Some(line.strip_prefix(key)?.trim().trim_matches(['"', '\''])))
            };
            let rules = [
                (
                    value("name:") == Some(name),
                    "the `name` in its front matter must be that of its folder",
                ),
                (
                    value("description:").is_some(),
                    "its front matter needs a `description`",
                ),
            ];
            require(&manual, &rules)?;
            Ok(SkillBundle {
                name: name.clone(),
                source_path,
                sha256: hash(&files),
                file_count: files.len(),
            })
        };
        let bundles = source_root
            .iter()
            .cycle()
            .zip(&names)
            .map(bundle)
            .collect::<Result<_>>()?;
        let (enabled, invocation) = (!names.is_empty(), Some(invocation));
        Ok(Self(SkillAudit {
            isolated: true,
            enabled,
            invocation,
            source_root,
            bundles,
            ..SkillAudit::default()
        }))
    }

    /// The lines that start the prompt.
    pub fn invocations(&self) -> String {
        let bundles = self
            .0
            .bundles
            .iter()
            .filter(|_| self.0.invocation == Some(Invocation::Explicit));
        bundles
            .map(|bundle| format!("/{}\n", bundle.name))
            .collect()
    }

    pub fn stage(&self, artifacts: &Path) -> Result<SkillAudit> {
        let (staged, patch_path) = (artifacts.join("skills"), artifacts.join("skills.patch.yml"));
        files::make_folder(&staged)?;
        for SkillBundle {
            name, source_path, ..
        } in &self.0.bundles
        {
            for (path, _) in read_files(source_path, "")? {
                let copy = staged.join(name).join(&path);
                files::make_folder(&copy.with_file_name(""))?;
                fs_err::copy(source_path.join(path), copy)?;
            }
        }
        // JSON is YAML too.
        let config =
            json!({"includeDefaultRoots": false, "customSkillDirs": [staged.to_string_lossy()]});
        let patch = format!(
            "{:#}\n",
            json!([{"id": "skill-filesystem", "config": config}])
        );
        files::replace(&patch_path, patch.as_bytes())?;
        Ok(SkillAudit {
            staged_root: Some(staged),
            patch_path: Some(patch_path),
            patch_sha256: Some(sha256(patch)),
            ..self.0.clone()
        })
    }
}

impl SkillAudit {
    pub(super) fn verify(mut self) -> Self {
        if let (Some(staged), Some(patch)) = (&self.staged_root, &self.patch_path) {
            let is_intact = |bundle: &SkillBundle| {
                read_files(&staged.join(&bundle.name), "")
                    .is_ok_and(|files| hash(&files) == bundle.sha256)
            };
            let changed = self.bundles.iter().filter(|bundle| !is_intact(bundle));
            self.violations
                .extend(changed.map(|bundle| format!("the skill {} was changed", bundle.name)));
            if files::list(staged).is_ok_and(|folders| folders.len() > self.bundles.len()) {
                self.violations.push("a skill was added".into());
            }
            if std::fs::read(patch).ok().map(sha256) != self.patch_sha256 {
                self.violations.push("the skill patch was changed".into());
            }
        }
        Self {
            verified: self.violations.is_empty(),
            ..self
        }
    }
}

fn front_matter(text: &str) -> impl Iterator<Item = &str> {
    let mut lines = text.lines().map(str::trim_end);
    let has_any = lines.next() == Some("---");
    lines.take_while(move |line| has_any && *line != "---")
}

/// A skill's instructions, without its front matter.
pub(super) fn instructions(text: &str) -> String {
    let skipped = front_matter(text).count();
    text.lines()
        .skip(if skipped > 0 { skipped + 2 } else { 0 })
        .collect::<Vec<_>>()
        .join("\n")
        .trim()
        .to_owned()
}

fn read_files(path: &Path, relative: &str) -> Result<Files> {
    let metadata = path
        .symlink_metadata()
        .map_err(|error| invalid(path, error))?;
    if metadata.is_file() {
        return Ok(vec![(relative.to_owned(), fs_err::read(path)?)]);
    }
    require(
        path,
        &[(
            metadata.is_dir(),
            "a skill may hold only files and folders, and no symlink",
        )],
    )?;
    let (mut entries, mut all) = (files::list(path)?, Files::new());
    entries.sort();
    for entry in entries {
        let name = entry.file_name().unwrap_or_default().to_string_lossy();
        all.extend(read_files(
            &entry,
            format!("{relative}/{name}").trim_start_matches('/'),
        )?);
    }
    Ok(all)
}

fn hash(files: &Files) -> String {
    let each = |hasher: Sha256, (path, bytes): &(String, Vec<u8>)| {
        hasher
            .chain_update(format!("{path}\0{}\0", bytes.len()))
            .chain_update(bytes)
    };
    hex::encode(files.iter().fold(Sha256::new(), each).finalize())
}
