//! Paths to a value inside a document.

/// One step of a path into a document.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Key {
    Name(String),
    Index(usize),
}

impl From<&str> for Key {
    fn from(name: &str) -> Self {
        Self::Name(name.to_owned())
    }
}

impl From<usize> for Key {
    fn from(index: usize) -> Self {
        Self::Index(index)
    }
}

/// Builds a path from names and indexes, as in `keys!["hooks", "Stop", 0]`.
macro_rules! keys {
    ($($key:expr),*) => { Vec::from([$($crate::document::Key::from($key)),*]) };
}
pub(crate) use keys;

/// The path one step below `parent`.
pub(crate) fn child(parent: &[Key], key: impl Into<Key>) -> Vec<Key> {
    let mut path = parent.to_vec();
    path.push(key.into());
    path
}

/// Spells a path for people, as in `hooks.Stop[0]`.
pub(crate) fn dotted(path: &[Key]) -> String {
    let mut text = String::new();
    for key in path {
        match key {
            Key::Name(name) => text.push_str(&format!(".{name}")),
            Key::Index(index) => text.push_str(&format!("[{index}]")),
        }
    }
    text.trim_start_matches('.').to_owned()
}
