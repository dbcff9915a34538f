//! Whatever the reader takes comes out the same after being written and read again.
#![no_main]

use codex_peek_hook_protocol::{Event, read_input};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(input) = read_input(bytes) else { return };
    if let Event::PreToolUse(call) = &input.event {
        assert!(call.tool().written_paths().is_empty() || call.tool().can_write());
    }
    assert_eq!(
        read_input(serde_json::to_string(&input).unwrap().as_bytes()).unwrap(),
        input
    );
});
