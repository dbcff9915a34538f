//! A task's globs are parsed and matched without a panic or a hang.
#![no_main]

// The module is private, and going through a task would spend all the time on files.
#[path = "../../crates/bridge-core/src/handoff/glob.rs"]
mod glob;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let (pattern, path) = text.split_once('\n').unwrap_or((text, "src/a.rs"));
    let _ = glob::Glob::new(pattern).map(|glob| glob.matches(path));
});
