//! Giving DSH exactly the skills that a contract names, and proving that they stayed as they were.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use sha2::{Digest, Sha256};

use super::{
    invalid, outside, read_text,
    rules::{are_unique, require},
    sha256,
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

/// The files of a skill: the path of each within the skill's folder, and its content.
type Files = Vec<(String, Vec<u8>)>;

/// The skills that a contract names, validated and hashed, but not yet copied for a run.
#[derive(Clone, Debug)]
pub(super) struct Skills {
    audit: SkillAudit,
}

impl SkillSettings {
    fn validate(&self, contract: &Path) -> Result<()> {
        let names = &self.names;
        require(
            contract,
            names.iter().all(|name| is_skill_name(name)),
            "a skill's name is words of a-z and 0-9, joined by `-`",
        )?;
        require(
            contract,
            are_unique(names),
            "`skills.names` has a name twice",
        )?;
        require(
            contract,
            names.is_empty() == self.root.is_none(),
            "`skills.root` must be given exactly when `skills.names` has a name",
        )?;
        require(
            contract,
            !names.is_empty() || self.invocation == Invocation::Automatic,
            "`explicit` needs a name in `skills.names`",
        )
    }
}

fn is_skill_name(name: &str) -> bool {
    let is_plain = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit();
    name.split('-')
        .all(|word| !word.is_empty() && word.bytes().all(is_plain))
}

impl Skills {
    pub fn load(settings: SkillSettings, contract: &Path, repository: &Path) -> Result<Self> {
        settings.validate(contract)?;

        let mut audit = SkillAudit {
            isolated: true,
            enabled: !settings.names.is_empty(),
            invocation: Some(settings.invocation),
            ..SkillAudit::default()
        };
        if let Some(root) = settings.root {
            let root = contract.with_file_name("").join(root);
            let root = outside(&root, repository, "`skills.root`")?;
            for name in &settings.names {
                audit.bundles.push(SkillBundle::load(&root, name)?);
            }
            audit.source_root = Some(root);
        }
        Ok(Self { audit })
    }

    /// The `/name` lines that start the prompt, if the skills are invoked explicitly.
    pub fn invocations(&self) -> String {
        if self.audit.invocation != Some(Invocation::Explicit) {
            return String::new();
        }
        self.audit
            .bundles
            .iter()
            .map(|bundle| format!("/{}\n", bundle.name))
            .collect()
    }

    /// Copies the skills into `artifacts`, and writes the DSH patch that makes them the only ones.
    pub fn stage(&self, artifacts: &Path) -> Result<SkillAudit> {
        let staged = artifacts.join("skills");
        files::make_folder(&staged)?;
        for bundle in &self.audit.bundles {
            bundle.copy_into(&staged)?;
        }

        // DSH reads the patch as YAML, of which JSON is a subset.
        let config =
            json!({"includeDefaultRoots": false, "customSkillDirs": [staged.to_string_lossy()]});
        let patch = json!([{"id": "skill-filesystem", "config": config}]);
        let patch = format!("{patch:#}\n");
        let patch_path = artifacts.join("skills.patch.yml");
        files::replace(&patch_path, patch.as_bytes())?;

        Ok(SkillAudit {
            staged_root: Some(staged),
            patch_path: Some(patch_path),
            patch_sha256: Some(sha256(patch)),
            ..self.audit.clone()
        })
    }
}

impl SkillBundle {
    fn load(root: &Path, name: &str) -> Result<Self> {
        let source_path = root.join(name);
        let files = read_files(&source_path, "")?;

        let manual = source_path.join("SKILL.md");
        let text = read_text(&manual)?;
        require(
            &manual,
            front_matter_value(&text, "name:") == Some(name),
            "the `name` in its front matter must be that of its folder",
        )?;
        require(
            &manual,
            front_matter_value(&text, "description:").is_some(),
            "its front matter needs a `description`",
        )?;

        Ok(Self {
            name: name.to_owned(),
            source_path,
            sha256: hash(&files),
            file_count: files.len(),
        })
    }

    fn copy_into(&self, staged: &Path) -> Result<()> {
        for (path, _) in read_files(&self.source_path, "")? {
            let copy = staged.join(&self.name).join(&path);
            files::make_folder(&copy.with_file_name(""))?;
            fs_err::copy(self.source_path.join(path), copy)?;
        }
        Ok(())
    }

    /// A copy that can no longer be read is not intact.
    fn is_intact_in(&self, staged: &Path) -> bool {
        read_files(&staged.join(&self.name), "").is_ok_and(|files| hash(&files) == self.sha256)
    }
}

impl SkillAudit {
    /// Records what has changed in the staged skills and their patch since they were staged.
    pub(super) fn verify(mut self) -> Self {
        if let Some(staged) = &self.staged_root
            && let Some(patch) = &self.patch_path
        {
            for bundle in &self.bundles {
                if !bundle.is_intact_in(staged) {
                    self.violations
                        .push(format!("the skill {} was changed", bundle.name));
                }
            }
            if files::list(staged).is_ok_and(|folders| folders.len() > self.bundles.len()) {
                self.violations.push("a skill was added".into());
            }
            // A patch that cannot be read has no hash, and so counts as changed.
            if std::fs::read(patch).ok().map(sha256) != self.patch_sha256 {
                self.violations.push("the skill patch was changed".into());
            }
        }

        self.verified = self.violations.is_empty();
        self
    }
}

/// The lines between the `---` that opens `text` and the next one.
fn front_matter(text: &str) -> Vec<&str> {
    let mut lines = text.lines().map(str::trim_end);
    if lines.next() != Some("---") {
        return Vec::new();
    }
    lines.take_while(|line| *line != "---").collect()
}

/// What follows `key` on its line of the front matter, without quotes.
fn front_matter_value<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    let value = front_matter(text)
        .into_iter()
        .find_map(|line| line.strip_prefix(key))?;
    Some(value.trim().trim_matches(['"', '\'']))
}

/// A skill's instructions, without its front matter.
pub(super) fn instructions(text: &str) -> String {
    let skipped = match front_matter(text).len() {
        0 => 0,
        // The two `---` lines go too.
        lines => lines + 2,
    };
    let body: Vec<_> = text.lines().skip(skipped).collect();
    body.join("\n").trim().to_owned()
}

/// Reads all files at or below `path`, depth first and sorted. `relative` is the name of `path` within the skill.
fn read_files(path: &Path, relative: &str) -> Result<Files> {
    let metadata = path
        .symlink_metadata()
        .map_err(|error| invalid(path, error))?;
    if metadata.is_file() {
        return Ok(vec![(relative.to_owned(), fs_err::read(path)?)]);
    }
    require(
        path,
        metadata.is_dir(),
        "a skill may hold only files and folders, and no symlink",
    )?;

    let mut entries = files::list(path)?;
    entries.sort();

    let mut all = Files::new();
    for entry in entries {
        let name = entry.file_name().unwrap_or_default().to_string_lossy();
        let relative = format!("{relative}/{name}");
        all.extend(read_files(&entry, relative.trim_start_matches('/'))?);
    }
    Ok(all)
}

fn hash(files: &Files) -> String {
    let mut hasher = Sha256::new();
    for (path, bytes) in files {
        hasher.update(format!("{path}\0{}\0", bytes.len()));
        hasher.update(bytes);
    }
    hex::encode(hasher.finalize())
}
