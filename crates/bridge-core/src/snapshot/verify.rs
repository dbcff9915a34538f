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

/// The bytes of entries, about 2,000 files, that make it worth starting a thread or splitting a folder.
const SHARE: usize = 128 << 10;
const MAX_THREADS: usize = 8;

/// For each folder of `snapshot`, whether it or a file in it may have changed.
pub(super) fn stale_folders(snapshot: &Snapshot, root: &Folder) -> Vec<bool> {
    let mut pieces = Vec::new();
    for (at, folder) in snapshot.folders().enumerate() {
        let mut rest = Reader(folder.files);
        while rest.0.len() > SHARE {
            let start = rest.0;
            while start.len() - rest.0.len() < SHARE && rest.file().is_some() {}
            pieces.push((at, &start[..(start.len() - rest.0.len()).max(1)]));
            rest.0 = &start[(start.len() - rest.0.len()).max(1)..];
        }
        pieces.push((at, rest.0));
    }
    let stale: Vec<_> = snapshot.folders().map(|_| AtomicBool::new(false)).collect();
    let next = AtomicUsize::new(0);
    let work = || {
        while let Some(&(at, files)) = pieces.get(next.fetch_add(1, Relaxed)) {
            if !is_current(root, &snapshot.folder(at), files) {
                stale[at].store(true, Relaxed);
            }
        }
    };
    let threads = match snapshot.bytes.len() / SHARE {
        0 => 1,
        shares => thread::available_parallelism()
            .map_or(1, usize::from)
            .min(shares + 1)
            .min(MAX_THREADS),
    };
    thread::scope(|scope| {
        (1..threads).for_each(|_| drop(scope.spawn(work)));
        work();
    });
    stale.into_iter().map(AtomicBool::into_inner).collect()
}

fn is_current(root: &Folder, recorded: &FolderView<'_>, files: &[u8]) -> bool {
    let Ok(folder) = root.below(recorded.path) else {
        return recorded.facts.stamp == Stamp::ABSENT;
    };
    // These two may be ignored and so not among the files. A new one would show in the folder's own stamp.
    let rule_files = [
        (&b".gitignore"[..], recorded.facts.gitignore),
        (b".gitattributes", recorded.facts.gitattributes),
    ];
    let mut rest = Reader(files);
    folder.stamp() == recorded.facts.stamp
        && rule_files
            .iter()
            .all(|(name, stamp)| *stamp == Stamp::ABSENT || folder.stamp_of(name) == *stamp)
        && std::iter::from_fn(|| rest.file()).all(|file| folder.stamp_of(file.name) == file.stamp)
        && rest.0.is_empty()
}
