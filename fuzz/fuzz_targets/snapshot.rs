//! A damaged snapshot file does not change a later snapshot. Even with a right checksum it causes no panic or hang.
#![no_main]

use std::fs;

use codex_peek_bridge_core::Worktree;

libfuzzer_sys::fuzz_target!(|input: (bool, Vec<(u16, u8)>)| {
    let (mends_checksum, damage) = input;
    let root = tempfile::tempdir().unwrap();
    let state = tempfile::tempdir().unwrap();
    fs::create_dir(root.path().join("d")).unwrap();
    ["a", "d/b", "d/c"]
        .iter()
        .for_each(|name| fs::write(root.path().join(name), name).unwrap());
    let worktree = Worktree::new(root.path(), state.path());
    let before = worktree.snapshot().unwrap();

    let only_entry = |folder: std::path::PathBuf| {
        fs::read_dir(folder)
            .unwrap()
            .next()
            .unwrap()
            .unwrap()
            .path()
    };
    let file = only_entry(only_entry(state.path().join("worktrees")).join("snapshots"));
    let mut bytes = fs::read(&file).unwrap();
    let length = bytes.len();
    damage
        .into_iter()
        .for_each(|(at, byte)| bytes[usize::from(at) % length] = byte);
    if mends_checksum {
        let (body, sum) = bytes.split_last_chunk_mut().unwrap();
        *sum = crc32fast::hash(body).to_le_bytes();
    }
    fs::write(file, bytes).unwrap();
    let is_same = worktree
        .snapshot()
        .is_ok_and(|after| after.since(&before).is_empty());
    assert!(is_same || mends_checksum);
});
