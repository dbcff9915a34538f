//! The guard reads any command line without a panic.
#![no_main]

// The modules are private, and going through the hook would spend all the time on files.
#[path = "../../crates/bridge-core/src/hosts/guard.rs"]
mod guard;
#[path = "../../crates/bridge-core/src/hosts/shell.rs"]
mod shell;

libfuzzer_sys::fuzz_target!(|line: &str| {
    assert!(
        guard::objection(line, codex_peek_contract::Mode::PlanCode).is_none()
            || guard::may_object(line)
    );
});
