//! Works out which of the files that a commit deleted were in fact renamed.

use std::collections::{BTreeSet, HashMap};

use bstr::ByteSlice;
use gix::ObjectId;

use super::history::MAX_COMMIT_FILES;

/// Files of this size or more are not compared line by line.
const COMPARED_SIZE_LIMIT: u64 = 256 << 10;
/// How many of their lines two files must share to count as one that was renamed.
const MIN_SHARED_PERCENT: usize = 50;

/// A file that a commit added or deleted.
pub(super) struct File {
    pub path: String,
    pub id: ObjectId,
}

/// The old path and the new one.
pub(super) type Rename = (String, String);

/// Pairs deleted files with added ones: first by identical content, then by file name, then by similar lines.
/// The files that find a pair are removed from `deleted`.
pub(super) fn find(
    repository: &gix::Repository,
    deleted: &mut Vec<File>,
    mut added: Vec<File>,
) -> Vec<Rename> {
    let mut renames = Vec::new();
    pair_by_key(content_id, deleted, &mut added, &mut renames);
    pair_by_key(file_name, deleted, &mut added, &mut renames);

    let affordable = 1..=MAX_COMMIT_FILES;
    if affordable.contains(&deleted.len()) && affordable.contains(&added.len()) {
        pair_by_lines(repository, deleted, &added, &mut renames);
    }
    renames
}

fn content_id(file: &File) -> Vec<u8> {
    file.id.as_bytes().into()
}

fn file_name(file: &File) -> Vec<u8> {
    file.path.rsplit('/').next().unwrap_or(&file.path).into()
}

/// Moves the files that have the same `key` out of `deleted` and `added`, and into `renames`.
fn pair_by_key(
    key: fn(&File) -> Vec<u8>,
    deleted: &mut Vec<File>,
    added: &mut Vec<File>,
    renames: &mut Vec<Rename>,
) {
    // A key that several deleted files share, such as the name `mod.rs`, is ambiguous and maps to `None`.
    let mut old_paths = HashMap::new();
    for file in deleted.iter() {
        old_paths
            .entry(key(file))
            .and_modify(|path| *path = None)
            .or_insert(Some(file.path.clone()));
    }

    added.retain(|file| {
        let Some(Some(old_path)) = old_paths.remove(&key(file)) else {
            return true;
        };
        renames.push((old_path, file.path.clone()));
        false
    });

    let renamed: BTreeSet<_> = renames.iter().map(|(old_path, _)| old_path).collect();
    deleted.retain(|file| !renamed.contains(&file.path));
}

/// Pairs each deleted file with the most similar added one, if that is similar enough.
fn pair_by_lines(
    repository: &gix::Repository,
    deleted: &mut Vec<File>,
    added: &[File],
    renames: &mut Vec<Rename>,
) {
    let texts: Vec<_> = added
        .iter()
        .map(|file| text_to_compare(repository, file))
        .collect();
    let mut candidates = Vec::new();
    for (file, text) in added.iter().zip(&texts) {
        candidates.push((&file.path, significant_lines(text)));
    }

    deleted.retain(|file| {
        let old_text = text_to_compare(repository, file);
        let old_lines = significant_lines(&old_text);
        let best = candidates
            .iter()
            .enumerate()
            .map(|(index, (_, new_lines))| (shared_percent(&old_lines, new_lines), index))
            .max();
        match best {
            Some((percent, index)) if percent >= MIN_SHARED_PERCENT => {
                let (new_path, _) = candidates.swap_remove(index);
                renames.push((file.path.clone(), new_path.clone()));
                false
            }
            _ => true,
        }
    });
}

/// Empty, and so like no other file, if it is too large or missing from a partial clone.
fn text_to_compare(repository: &gix::Repository, file: &File) -> Vec<u8> {
    let is_small = repository
        .find_header(file.id)
        .is_ok_and(|header| header.size() < COMPARED_SIZE_LIMIT);
    if !is_small {
        return Vec::new();
    }
    match repository.find_blob(file.id) {
        Ok(mut blob) => blob.take_data(),
        Err(_) => Vec::new(),
    }
}

/// Very short lines, such as a closing brace, are in every file and are left out.
fn significant_lines(text: &[u8]) -> BTreeSet<&[u8]> {
    text.lines()
        .map(ByteSlice::trim)
        .filter(|line| line.len() > 3)
        .collect()
}

fn shared_percent(old: &BTreeSet<&[u8]>, new: &BTreeSet<&[u8]>) -> usize {
    let larger = old.len().max(new.len()).max(1);
    old.intersection(new).count() * 100 / larger
}
