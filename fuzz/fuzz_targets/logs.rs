//! The three readers, and the count of usage, take any bytes.
#![no_main]

use codex_peek_rollout::{Agent, Log, Usage};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    for agent in Agent::ALL {
        let log = Log::new(agent, file.path());
        let conversation = log.conversation().unwrap();
        assert!(
            log.last_turn().unwrap().turns.len() <= 1 && log.summary().is_ok() && log.cwd().is_ok()
        );
        // Skipping lines unparsed must never count more than parsing them all.
        let usage = Usage::count(&[log]);
        assert!(
            usage.total().total() <= conversation.usage.total() || !conversation.skipped.is_empty()
        );
    }
});
