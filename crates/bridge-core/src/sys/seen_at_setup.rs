//! Where programs were when the user ran `setup`. A host that is started from the desktop has a bare `PATH`.

use std::{
    collections::BTreeMap,
    env,
    ffi::OsString,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use super::{Environment, OrLog, Result, files};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct SeenAtSetup {
    /// The program that the hooks run.
    pub own_program: PathBuf,
    /// The folders on `PATH` that belong to no project.
    pub folders: Vec<PathBuf>,
    /// Each agent's program, by its name.
    pub programs: BTreeMap<String, PathBuf>,
    /// The hosts that got hooks, by their names.
    pub hosts: BTreeMap<String, SeenHost>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct SeenHost {
    pub version: Option<String>,
    /// The folder of its settings.
    pub settings: PathBuf,
}

impl SeenAtSetup {
    /// Without a readable record, programs are looked for as if `setup` had never run.
    pub fn load(environment: &Environment) -> Option<Self> {
        let loaded = files::load(&environment.state_dir().seen_at_setup());
        loaded.or_log("cannot read what setup has seen")?
    }

    pub fn save(&self, environment: &Environment) -> Result<()> {
        files::save(&environment.state_dir().seen_at_setup(), self)
    }

    /// The folders on `PATH`, and those remembered earlier, that are safe to search in any project.
    pub fn folders_to_remember(environment: &Environment) -> Vec<PathBuf> {
        let path = environment.search_path().unwrap_or_default();
        let mut folders: Vec<_> = env::split_paths(&path).collect();
        folders
            .retain(|folder| folder.is_absolute() && folder.is_dir() && folder.to_str().is_some());
        folders.retain(|folder| !is_of_a_project(folder));
        folders
    }
}

fn is_of_a_project(folder: &Path) -> bool {
    let is_virtual_environment = folder.with_file_name("pyvenv.cfg").exists();
    // Only conda's base environment has `condabin`.
    let is_conda_environment =
        folder.with_file_name("conda-meta").exists() && !folder.with_file_name("condabin").exists();
    is_virtual_environment || is_conda_environment || folder.ends_with("node_modules/.bin")
}

impl Environment {
    /// `PATH`, followed by the folders that only `setup` had there. Whatever `PATH` finds stays the same.
    pub(crate) fn search_path(&self) -> Option<OsString> {
        let own = self.get("PATH");
        let Some(seen) = SeenAtSetup::load(self) else {
            return own.map(Into::into);
        };
        let mut folders: Vec<_> = own.into_iter().flat_map(env::split_paths).collect();
        for folder in seen.folders {
            if !folders.contains(&folder) {
                folders.push(folder);
            }
        }
        // Each folder came out of a `PATH`, so it fits into one.
        env::join_paths(folders).ok()
    }
}
