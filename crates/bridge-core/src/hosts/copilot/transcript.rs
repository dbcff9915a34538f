//! Reading the model's last message from Copilot CLI's `events.jsonl`.

use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom},
    path::Path,
    thread,
    time::{Duration, Instant},
};

use bstr::ByteSlice;
use jiff::Timestamp;
use serde_json::Value;

/// Copilot CLI writes the file every tenth of a second. This is how long we wait for it to reach the stop.
const PATIENCE: Duration = Duration::from_secs(1);
const PAUSE: Duration = Duration::from_millis(10);
/// How much of the file's end is read.
const TAIL_BYTES: u64 = 1 << 20;

/// What the main agent said last before the stop at `stopped`. It is empty if the file does not say.
pub(super) fn last_message(path: &Path, stopped: Timestamp) -> String {
    let deadline = Instant::now() + PATIENCE;
    loop {
        // In a short first turn, the file does not exist yet.
        let end = End::of(&tail(path).unwrap_or_default(), stopped);
        if end.has_stop || Instant::now() >= deadline {
            return end.message;
        }
        thread::sleep(PAUSE);
    }
}

fn tail(path: &Path) -> io::Result<Vec<u8>> {
    let mut file = File::open(path)?;
    let start = file.metadata()?.len().saturating_sub(TAIL_BYTES);
    file.seek(SeekFrom::Start(start))?;
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// What the end of the file says.
#[derive(Debug, Default, PartialEq)]
struct End {
    /// Whether it has been written up to the stop.
    has_stop: bool,
    message: String,
}

impl End {
    fn of(tail: &[u8], stopped: Timestamp) -> Self {
        let mut end = Self::default();
        for line in tail.lines().rev() {
            // The first and the last line may be incomplete.
            let Ok(event) = serde_json::from_slice::<Value>(line) else {
                continue;
            };
            if event.get("agentId").is_some() {
                continue;
            }
            let data = &event["data"];
            match event["type"].as_str().unwrap_or_default() {
                "hook.start" if data["hookType"] == "agentStop" => {
                    if data["input"]["timestamp"].as_i64() < Some(stopped.as_millisecond()) {
                        // What came before an earlier stop has been heard.
                        break;
                    }
                    end.has_stop = true;
                }
                "assistant.message" => {
                    end.message = text_of(data);
                    break;
                }
                "user.message" => break,
                _ => {}
            }
        }
        end
    }
}

/// In autopilot, a turn ends with a tool call whose summary is the answer.
fn text_of(message: &Value) -> String {
    let mut parts = Vec::from_iter(message["content"].as_str());
    for call in message["toolRequests"].as_array().into_iter().flatten() {
        if call["name"] == "task_complete" {
            parts.extend(call["arguments"]["summary"].as_str());
        }
    }
    parts.join("\n").trim().to_owned()
}

#[test]
fn only_the_main_agents_words_since_the_last_stop_count() {
    let end = |lines: &[&str]| {
        End::of(
            lines.join("\n").as_bytes(),
            Timestamp::from_millisecond(20).unwrap(),
        )
    };
    let old = r#"{"type":"assistant.message","data":{"content":"Old."}}"#;
    let old_stop =
        r#"{"type":"hook.start","data":{"hookType":"agentStop","input":{"timestamp":10}}}"#;
    let summary = r#"{"type":"assistant.message","data":{"content":"","toolRequests":[{"name":"task_complete","arguments":{"summary":"F1 fixed."}}]}}"#;
    let child = r#"{"type":"assistant.message","data":{"content":"Child."},"agentId":"a"}"#;
    let stop = old_stop.replace("10", "20");

    assert_eq!(end(&[old, old_stop, r#"{"type":"assis"#]), End::default());
    assert_eq!(
        end(&[old, old_stop, summary, child, &stop]),
        End {
            has_stop: true,
            message: "F1 fixed.".into()
        }
    );
}
