//! Reading `.gitattributes`.

use std::path::Path;

use bstr::ByteSlice;
use codex_peek_contract::RepoPath;
use gix::{
    attrs::{
        Search, StateRef,
        search::{MetadataCollection, Outcome},
    },
    glob::search::pattern::List,
};

/// What some `.gitattributes` files say. The files in `.git` and in the home folder do not count, since no review
/// would see a change to them.
#[derive(Default)]
pub(super) struct Attributes {
    search: Search,
    names: MetadataCollection,
}

impl Attributes {
    pub fn add(&mut self, file: &RepoPath, text: Option<Vec<u8>>) {
        let Some(text) = text.filter(|text| !text.is_empty()) else {
            return;
        };
        let source = Path::new("/").join(file.as_bytes().to_path_lossy());
        let allows_macros = !file.as_bytes().contains(&b'/');
        // A file that cannot be parsed hides nothing.
        if let Ok(list) = List::from_bytes(&text, source, Some(Path::new("/")), Default::default())
        {
            self.search
                .add_pattern_list(list, &mut self.names, allows_macros);
        }
    }

    pub fn is_generated(&self, path: &RepoPath) -> bool {
        self.value(path, "linguist-generated")
            .is_some_and(|value| value == "true")
    }

    pub fn value(&self, path: &RepoPath, name: &str) -> Option<String> {
        let mut found = Outcome::default();
        found.initialize_with_selection(&self.names, [name]);
        let case = gix::glob::pattern::Case::Sensitive;
        self.search.pattern_matching_relative_path(
            path.as_bytes().as_bstr(),
            case,
            Some(false),
            &mut found,
        );
        match found.iter_selected().next()?.assignment.state {
            StateRef::Set => Some("true".into()),
            state => state.as_bstr().map(ToString::to_string),
        }
    }
}
