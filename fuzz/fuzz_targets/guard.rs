//! The guard reads any command line without a panic.
#![no_main]

// The module is private, and going through the hook would spend all the time on files.
#[path = "../../crates/bridge-core/src/hosts/guard.rs"]
mod guard;

libfuzzer_sys::fuzz_target!(|line: &str| {
    assert!(
        guard::objection(line, codex_peek_contract::Mode::PlanCode).is_none()
            || line.contains("codex")
    );
});
