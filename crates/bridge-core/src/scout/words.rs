//! An index of the words in each file. It is keyed by content id, so only new content has to be read.
//!
//! The index is stored in shards. A shard holds content ids, each with the hashes of its words, and ends in a CRC-32.

use std::{hash::Hasher, io::Read, path::Path, sync::LazyLock};

use codex_peek_contract::{BlobId, RepoPath};
use codex_peek_rollout::map_in_parallel;
use rustc_hash::{FxHashMap, FxHashSet, FxHasher};
use tracing::debug;

use super::{Scout, related::is_worth_reading};
use crate::{
    git::is_binary,
    snapshot::{Reader, Writer},
    sys::{files, join},
};

/// A longer file is data or generated.
pub(super) const FILE_LIMIT: u64 = 512 << 10;
/// Roughly how many files share a shard, which is read and written whole.
const FILES_PER_SHARD: usize = 256;

/// The hash of a word. With 64 bits, a collision within one project is too unlikely to matter.
pub(super) type WordHash = [u8; 8];

pub(super) fn hash_word(text: &[u8]) -> WordHash {
    let mut hasher = FxHasher::default();
    hasher.write(text);
    hasher.finish().to_le_bytes()
}

pub(super) fn split_words(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    static IS_LETTER: LazyLock<[bool; 256]> = LazyLock::new(|| {
        std::array::from_fn(|byte| {
            byte > 127 || byte as u8 == b'_' || (byte as u8).is_ascii_alphanumeric()
        })
    });
    let is_letter = &*IS_LETTER;
    text.split(|byte| !is_letter[usize::from(*byte)])
        .filter(|word| !word.is_empty())
}

pub(super) fn is_name(word: &[u8]) -> bool {
    (4..=80).contains(&word.len()) && !word[0].is_ascii_digit()
}

/// The hash of each distinct name in a file's `content`.
pub(super) fn words_in(content: &[u8]) -> Vec<WordHash> {
    if content.len() as u64 > FILE_LIMIT || is_binary(content) {
        return Vec::new();
    }
    let mut seen = FxHashSet::with_capacity_and_hasher(content.len() / 32, Default::default());
    let names = split_words(content)
        .filter(|word| is_name(word))
        .map(hash_word);
    names
        .filter(|word| seen.insert(u64::from_le_bytes(*word)))
        .collect()
}

impl Scout {
    /// Calls `visit` with the words of each of `files` that is worth reading, and returns the results in no particular
    /// order. A file that cannot be read has no words.
    pub(super) fn map_words<T: Send>(
        &self,
        files: &[(RepoPath, BlobId)],
        visit: impl Fn(&RepoPath, &[WordHash]) -> T + Sync,
    ) -> Vec<T> {
        let shard_count = (files.len() / FILES_PER_SHARD).next_power_of_two();
        let mut shards: Vec<_> = (0..shard_count)
            .map(|number| (number, Vec::new()))
            .collect();
        let encrypted = self.checkout.worktree().encrypted_contents();
        for file @ (_, id) in files {
            if !encrypted.contains(id) {
                let (_, shard_files) = &mut shards[shard_number(id, shard_count)];
                shard_files.push(file);
            }
        }

        let folder = self.checkout.worktree().folder().join("words");
        let results = map_in_parallel(&shards, |(number, files)| {
            self.map_shard(&folder.join(number.to_string()), files, &visit)
        });
        results.into_iter().flatten().collect()
    }

    /// Does the work of [`Self::map_words`] for the files of one shard, and stores the words of any new content.
    fn map_shard<T>(
        &self,
        shard: &Path,
        files: &[&(RepoPath, BlobId)],
        visit: impl Fn(&RepoPath, &[WordHash]) -> T,
    ) -> Vec<T> {
        let files: Vec<_> = files
            .iter()
            .filter(|(path, _)| is_worth_reading(path))
            .collect();
        // A missing or damaged shard counts as empty, and is rebuilt.
        let stored = std::fs::read(shard).unwrap_or_default();
        let known: FxHashMap<_, _> = records(&stored).collect();

        let mut fresh = FxHashMap::default();
        for (path, id) in &files {
            if !known.contains_key(id.as_bytes())
                && let Some(words) = self.read_words(path)
            {
                fresh.insert(id, words);
            }
        }

        let words_of = |id: &BlobId| match known.get(id.as_bytes()) {
            Some(words) => Some(*words),
            None => fresh.get(id).map(Vec::as_slice),
        };
        if !fresh.is_empty() {
            let records = files.iter().filter_map(|(_, id)| Some((id, words_of(id)?)));
            if let Err(error) = save(shard, records) {
                debug!(%error, "could not cache the word index");
            }
        }
        files
            .iter()
            .map(|(path, id)| visit(path, words_of(id).unwrap_or_default()))
            .collect()
    }

    /// Returns `None` if the file cannot be read, as when it was deleted after the snapshot.
    fn read_words(&self, path: &RepoPath) -> Option<Vec<WordHash>> {
        let file = std::fs::File::open(join(self.checkout.root(), path.as_bytes())).ok()?;
        let mut content = Vec::with_capacity(16 << 10);
        file.take(FILE_LIMIT + 1).read_to_end(&mut content).ok()?;
        Some(words_in(&content))
    }
}

fn shard_number(id: &BlobId, shard_count: usize) -> usize {
    let prefix = id
        .as_bytes()
        .first_chunk()
        .map_or(0, |start| u16::from_le_bytes(*start));
    usize::from(prefix) % shard_count
}

/// The first bytes of each shard. They are a hash, so a shard written with another hash function is rejected.
fn header() -> WordHash {
    hash_word(b"codex-peek words 1")
}

fn records(stored: &[u8]) -> impl Iterator<Item = (&[u8], &[WordHash])> {
    let body = Reader::checked(stored, &header()).unwrap_or(Reader(&[]));
    body.all(|rest| Some((rest.bytes()?, rest.bytes()?.as_chunks().0)))
}

fn save<'a>(
    shard: &Path,
    records: impl Iterator<Item = (&'a BlobId, &'a [WordHash])>,
) -> std::io::Result<()> {
    let mut writer = Writer(header().into());
    for (id, words) in records {
        writer.bytes(id.as_bytes());
        writer.bytes(words.as_flattened());
    }
    files::replace_quickly(shard, &writer.checked())
}
