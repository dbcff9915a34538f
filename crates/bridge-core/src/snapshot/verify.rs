//! Comparing a snapshot's stamps with the disk. This is all that a hook does when nothing has changed.

use std::{
    sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    thread,
};

use super::{
    Snapshot,
    disk::{Folder, Stamp},
    layout::{FolderView, Reader},
};

/// How many bytes of entries, about 2,000 files, make it worth starting a thread or splitting a folder.
const BATCH_BYTES: usize = 128 << 10;
const MAX_THREADS: usize = 8;

/// Some of the files of one folder, which one thread checks.
struct Batch<'a> {
    /// The position of the folder in the snapshot.
    position: usize,
    files: &'a [u8],
}

/// For each folder of `snapshot`, whether it or a file in it may have changed.
pub(super) fn stale_folders(snapshot: &Snapshot, root: &Folder) -> Vec<bool> {
    let batches = batches(snapshot);
    let stale: Vec<_> = snapshot.folders().map(|_| AtomicBool::new(false)).collect();
    let next = AtomicUsize::new(0);
    let check_batches = || {
        while let Some(batch) = batches.get(next.fetch_add(1, Relaxed)) {
            if !is_current(root, &snapshot.folder(batch.position), batch.files) {
                stale[batch.position].store(true, Relaxed);
            }
        }
    };

    thread::scope(|scope| {
        for _ in 1..thread_count(snapshot) {
            scope.spawn(check_batches);
        }
        check_batches();
    });
    stale.into_iter().map(AtomicBool::into_inner).collect()
}

/// Whether the files outside the tree that `snapshot` depends on, such as the index, are unchanged.
pub(super) fn watched_files_are_current(snapshot: &Snapshot) -> bool {
    let watched = &snapshot.parsed.watched;
    watched
        .iter()
        .all(|(path, stamp)| Stamp::of(path) == *stamp)
}

/// One batch for each folder, or several for a large one.
fn batches(snapshot: &Snapshot) -> Vec<Batch<'_>> {
    let mut batches = Vec::new();
    for (position, folder) in snapshot.folders().enumerate() {
        let mut rest = folder.files;
        while rest.len() > BATCH_BYTES {
            let (files, later) = rest.split_at(first_batch_length(rest));
            batches.push(Batch { position, files });
            rest = later;
        }
        batches.push(Batch {
            position,
            files: rest,
        });
    }
    batches
}

/// The length of as many whole entries as fill a batch. It is never zero, so that damaged entries cannot stall
/// the caller.
fn first_batch_length(files: &[u8]) -> usize {
    let mut rest = Reader(files);
    while files.len() - rest.0.len() < BATCH_BYTES {
        if rest.file().is_none() {
            break;
        }
    }
    (files.len() - rest.0.len()).max(1)
}

fn thread_count(snapshot: &Snapshot) -> usize {
    let full_batches = snapshot.bytes.len() / BATCH_BYTES;
    if full_batches == 0 {
        return 1;
    }
    let cores = thread::available_parallelism().map_or(1, usize::from);
    cores.min(full_batches + 1).min(MAX_THREADS)
}

/// Whether a folder, its rule files and the given `files` in it all have the stamps that were recorded.
fn is_current(root: &Folder, recorded: &FolderView<'_>, files: &[u8]) -> bool {
    let Ok(folder) = root.below(recorded.path) else {
        return recorded.facts.stamp == Stamp::ABSENT;
    };
    if folder.stamp() != recorded.facts.stamp {
        return false;
    }

    // These two may be ignored and so not among the files. A new one would show in the folder's own stamp.
    let rule_files = [
        (&b".gitignore"[..], recorded.facts.gitignore),
        (b".gitattributes", recorded.facts.gitattributes),
    ];
    for (name, stamp) in rule_files {
        if stamp != Stamp::ABSENT && folder.stamp_of(name) != stamp {
            return false;
        }
    }

    let mut rest = Reader(files);
    while let Some(file) = rest.file() {
        if folder.stamp_of(file.name) != file.stamp {
            return false;
        }
    }
    // Bytes are only left over if an entry is damaged.
    rest.0.is_empty()
}
