//! A worktree that is only a map, with a store of texts that all such worktrees can share.

use std::{cell::RefCell, collections::BTreeMap, rc::Rc};

use codex_peek_contract::*;

pub type Files = BTreeMap<RepoPath, Entry>;

#[derive(Clone, Default)]
pub struct Folder {
    pub name: &'static str,
    pub files: Files,
    texts: Rc<RefCell<BTreeMap<BlobId, Vec<u8>>>>,
}

impl Folder {
    /// An empty text deletes the file.
    pub fn write(&mut self, path: &str, text: &str) {
        if text.is_empty() {
            self.files.remove(&path.into());
            return;
        }
        let entry = Entry::file(text);
        self.keep(text.as_bytes(), entry.id);
        self.files.insert(path.into(), entry);
    }

    pub fn read(&self, content: Content) -> String {
        let text = content.map(|entry| self.texts.borrow()[&entry.id].clone());
        String::from_utf8(text.unwrap_or_default()).unwrap()
    }
}

impl Workspace for Folder {
    fn name(&self) -> String {
        self.name.into()
    }

    fn file(&self, path: &RepoPath) -> Content {
        self.files.get(path).copied()
    }

    fn text(&self, _: &RepoPath, version: Entry) -> Option<Vec<u8>> {
        self.texts.borrow().get(&version.id).cloned()
    }

    fn keep(&self, text: &[u8], _: BlobId) -> BlobId {
        let id = BlobId::of(text);
        self.texts.borrow_mut().insert(id, text.to_vec());
        id
    }
}

pub fn difference(before: &Files, after: &Files) -> Change {
    let edit = |path| Edit {
        before: before.get(path).copied(),
        after: after.get(path).copied(),
    };
    let paths = before.keys().chain(after.keys());
    paths.map(|path| (path.clone(), edit(path))).collect()
}

pub fn changed(before: &Files, after: &Files) -> Changed {
    Changed {
        paths: difference(before, after).paths().cloned().collect(),
        has_switched: false,
    }
}

/// Passes a value through JSON, as a real harness does between calls.
pub fn reload<T: serde::Serialize + serde::de::DeserializeOwned>(value: &mut T) {
    *value = serde_json::from_str(&serde_json::to_string(value).unwrap()).unwrap();
}
