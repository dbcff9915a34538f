//! The words of each file, kept by its content's id, so that only new content is read for names.
//!
//! A part of the index is a run of ids, each with the hashes of its words, then the CRC-32 of that.

use std::{hash::Hasher, io::Read, path::Path, sync::LazyLock};

use codex_peek_contract::{BlobId, RepoPath};
use codex_peek_rollout::map_in_parallel;
use rustc_hash::{FxHashMap, FxHashSet, FxHasher};

use super::{Scout, related::is_worth_reading};
use crate::{
    git::is_binary,
    snapshot::{Reader, Writer},
    sys::{files, join},
};

/// A longer file is data or generated.
pub(super) const FILE_LIMIT: u64 = 512 << 10;
/// About so many files share a part, which is read and written whole.
const PART: usize = 256;

/// The hash of a word. With 64 bits, two words of one project do not share one.
pub(super) type Word = [u8; 8];

pub(super) fn word(text: &[u8]) -> Word {
    let mut hasher = FxHasher::default();
    hasher.write(text);
    hasher.finish().to_le_bytes()
}

pub(super) fn split(text: &[u8]) -> impl Iterator<Item = &[u8]> {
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

/// Each name in a file's `content`, once.
pub(super) fn words_in(content: &[u8]) -> Vec<Word> {
    if content.len() as u64 > FILE_LIMIT || is_binary(content) {
        return Vec::new();
    }
    let mut seen = FxHashSet::with_capacity_and_hasher(content.len() / 32, Default::default());
    let names = split(content).filter(|word| is_name(word)).map(word);
    names
        .filter(|word| seen.insert(u64::from_le_bytes(*word)))
        .collect()
}

impl Scout {
    /// What `look` makes of the words of each of `files` that is worth reading, in no order. An unreadable one has none.
    pub(super) fn map_words<T: Send>(
        &self,
        files: &[(RepoPath, BlobId)],
        look: impl Fn(&RepoPath, &[Word]) -> T + Sync,
    ) -> Vec<T> {
        let mut parts: Vec<_> = (0..(files.len() / PART).next_power_of_two())
            .map(|at| (at, Vec::new()))
            .collect();
        let encrypted = self.checkout.worktree().encrypted_contents();
        for file @ (_, id) in files.iter().filter(|(_, id)| !encrypted.contains(id)) {
            let at = id
                .as_bytes()
                .first_chunk()
                .map_or(0, |start| u16::from_le_bytes(*start).into())
                % parts.len();
            parts[at].1.push(file);
        }
        let folder = self.checkout.worktree().folder().join("words");
        let looked = map_in_parallel(&parts, |(at, files)| {
            self.map_part(&folder.join(at.to_string()), files, &look)
        });
        looked.into_iter().flatten().collect()
    }

    fn map_part<T>(
        &self,
        part: &Path,
        files: &[&(RepoPath, BlobId)],
        look: impl Fn(&RepoPath, &[Word]) -> T,
    ) -> Vec<T> {
        let files: Vec<_> = files
            .iter()
            .filter(|(path, _)| is_worth_reading(path))
            .collect();
        let stored = std::fs::read(part).unwrap_or_default();
        let known: FxHashMap<_, _> = records(&stored).collect();
        let unknown = files
            .iter()
            .filter(|(_, id)| !known.contains_key(id.as_bytes()));
        let fresh: FxHashMap<_, _> = unknown
            .filter_map(|(path, id)| Some((id, self.read_words(path)?)))
            .collect();
        let words = |id: &BlobId| {
            known
                .get(id.as_bytes())
                .copied()
                .or_else(|| fresh.get(id).map(Vec::as_slice))
        };
        if !fresh.is_empty() {
            let _is_only_a_cache = save(
                part,
                files.iter().filter_map(|(_, id)| Some((id, words(id)?))),
            );
        }
        files
            .iter()
            .map(|(path, id)| look(path, words(id).unwrap_or_default()))
            .collect()
    }

    fn read_words(&self, path: &RepoPath) -> Option<Vec<Word>> {
        let (file, mut content) = (
            std::fs::File::open(join(self.checkout.root(), path.as_bytes())).ok()?,
            Vec::with_capacity(16 << 10),
        );
        file.take(FILE_LIMIT + 1)
            .read_to_end(&mut content)
            .ok()
            .map(|_| words_in(&content))
    }
}

/// Starts each part, so that one is not trusted that was written with another hash function.
fn header() -> Word {
    word(b"codex-peek words 1")
}

fn records(stored: &[u8]) -> impl Iterator<Item = (&[u8], &[Word])> {
    let body = Reader::checked(stored, &header()).unwrap_or(Reader(&[]));
    body.all(|rest| Some((rest.bytes()?, rest.bytes()?.as_chunks().0)))
}

fn save<'a>(
    part: &Path,
    records: impl Iterator<Item = (&'a BlobId, &'a [Word])>,
) -> std::io::Result<()> {
    let mut writer = Writer(header().into());
    for (id, words) in records {
        writer.bytes(id.as_bytes());
        writer.bytes(words.as_flattened());
    }
    files::replace_quickly(part, &writer.checked())
}
