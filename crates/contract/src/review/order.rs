//! The order in which a reviewer meets the files of a change.

use std::collections::HashMap;

use bstr::ByteSlice;

use crate::{Change, Diff, Edit, RepoPath};

/// Folders whose files are usually copied, built or recorded.
const MADE_FOLDERS: &[&str] = &[
    "__fixtures__",
    "__generated__",
    "__snapshots__",
    "dist",
    "fixtures",
    "generated",
    "node_modules",
    "snapshots",
    "testdata",
    "third_party",
    "vendor",
];
/// Endings of files that programs usually write.
const MADE_ENDINGS: &[&str] = &[
    ".csv", ".golden", ".jsonl", ".map", ".ndjson", ".po", ".snap", ".svg", ".tsv",
];
/// What marks a file's name as that of a test.
const TEST_ENDINGS: &[&str] = &[
    "_test", "_tests", "_spec", ".test", ".spec", "Test", "Tests",
];

/// Whether a file was probably written by a program. This only decides its place, and never hides it.
pub(super) fn looks_machine_made(path: &RepoPath) -> bool {
    let bytes = path.as_bytes();
    let is_made_folder = |name: &[u8]| MADE_FOLDERS.iter().any(|made| made.as_bytes() == name);
    Diff::is_lock_file(path)
        || bytes.split_str("/").any(is_made_folder)
        || MADE_ENDINGS
            .iter()
            .any(|ending| bytes.ends_with_str(ending))
}

/// Whether the start of a diff has the mark that generators put at the top of their files.
pub(super) fn has_generators_mark(hunks: &str) -> bool {
    let is_mark = |line: &str| line.contains("@generated") || line.contains("DO NOT EDIT");
    hunks.lines().take(8).any(is_mark)
}

/// The edits of `change` in reading order: hand-written files before the rest, and deleted ones last among them.
/// Otherwise they go by their paths, but a test follows the file that it is named after.
pub(super) fn in_reading_order(change: &Change) -> Vec<(&RepoPath, &Edit)> {
    let mut by_stem = HashMap::new();
    for path in change.paths() {
        by_stem.entry(stem(path)).or_insert(path);
    }

    let mut edits: Vec<_> = change.iter().collect();
    edits.sort_by_cached_key(|&(path, edit)| {
        let tested = tested_stem(stem(path)).and_then(|stem| by_stem.get(stem).copied());
        (
            looks_machine_made(path),
            edit.after.is_none(),
            tested.unwrap_or(path),
            tested.is_some(),
        )
    });
    edits
}

/// The file's name without its last ending.
fn stem(path: &RepoPath) -> &[u8] {
    let name = path.file_name();
    name.rsplit_once_str(".").map_or(name, |(stem, _)| stem)
}

/// `parser` for `test_parser`, `parser.spec` and the like.
fn tested_stem(stem: &[u8]) -> Option<&[u8]> {
    let without_ending = TEST_ENDINGS
        .iter()
        .find_map(|ending| stem.strip_suffix(ending.as_bytes()));
    without_ending.or(stem.strip_prefix(b"test_"))
}
