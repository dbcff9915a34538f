//! A damaged snapshot file never makes a later snapshot panic, hang or fail.
#![no_main]

use std::fs;

use codex_peek_bridge_core::Worktree;

libfuzzer_sys::fuzz_target!(|damage: Vec<(u16, u8)>| {
    let (root, state) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    fs::create_dir(root.path().join("d")).unwrap();
    ["a", "d/b", "d/c"].iter().for_each(|name| fs::write(root.path().join(name), name).unwrap());
    let worktree = Worktree::new(root.path(), state.path());
    let before = worktree.snapshot().unwrap();

    let only_entry = |folder: std::path::PathBuf| fs::read_dir(folder).unwrap().next().unwrap().unwrap().path();
    let file = only_entry(only_entry(state.path().join("worktrees")).join("snapshots"));
    let mut bytes = fs::read(&file).unwrap();
    let length = bytes.len();
    damage.into_iter().for_each(|(at, byte)| bytes[usize::from(at) % length] = byte);
    fs::write(file, bytes).unwrap();
    assert!(worktree.snapshot().unwrap().since(&before).is_empty());
});
