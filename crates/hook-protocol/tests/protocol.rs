use std::io::{self, Read};

use codex_peek_hook_protocol::{event::*, *};
use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::{Value, json};

/// Hook input recorded from the real hosts, one event a line. Cursor needs a login, so its input is written after its
/// documentation and the source of its SDK.
const CAPTURES: [(Host, Version, &str); 7] = [
    (
        Host::Claude,
        Version::new(2, 1, 358),
        include_str!("captures/claude-code-2.1.358.jsonl"),
    ),
    (
        Host::Codex,
        Version::new(0, 144, 1),
        include_str!("captures/codex-0.144.1.jsonl"),
    ),
    (
        Host::Codex,
        Version::new(0, 177, 4),
        include_str!("captures/codex-0.177.4.jsonl"),
    ),
    (
        Host::Copilot,
        Version::new(1, 0, 102),
        include_str!("captures/copilot-1.0.102.jsonl"),
    ),
    (
        Host::Cursor,
        Version::new(3, 7, 21),
        include_str!("captures/cursor-not-recorded.jsonl"),
    ),
    (
        Host::Gemini,
        Version::new(0, 72, 0),
        include_str!("captures/gemini-0.72.0.jsonl"),
    ),
    (
        Host::Qwen,
        Version::new(0, 35, 1),
        include_str!("captures/qwen-0.35.1.jsonl"),
    ),
];
const STOP: &str = r#"{"hook_event_name":"Stop","session_id":"s","cwd":"/p","last_assistant_message":"a \"}\" \\"}"#;

fn captures() -> Vec<Value> {
    let mut inputs = Vec::new();
    for (_, _, text) in CAPTURES {
        for line in text.lines() {
            inputs.push(serde_json::from_str(line).unwrap());
        }
    }
    inputs
}

#[test]
fn every_capture_is_typed_and_round_trips() {
    for (host, version, text) in CAPTURES {
        for line in text.lines() {
            let input: HookInput = line.parse().unwrap();
            assert!(input.event.kind().unwrap().is_in(host, version), "{line}");
            let has_marks = !matches!(host, Host::Claude | Host::Codex);
            assert_eq!(input.host(), has_marks.then_some(host), "{line}");
            assert_eq!(input.other_agent(), None, "{line}");

            let sent: Value = serde_json::from_str(line).unwrap();
            assert_eq!(serde_json::to_value(&input).unwrap(), sent);
        }
    }
}

fn event_count(host: Host, version: Version) -> usize {
    EventKind::ALL
        .iter()
        .filter(|kind| kind.is_in(host, version))
        .count()
}

#[test]
fn each_host_version_has_all_of_its_events() {
    assert_eq!(event_count(Host::Claude, Version::new(2, 1, 358)), 35);
    assert_eq!(event_count(Host::Codex, Version::new(0, 144, 1)), 10);
    assert_eq!(event_count(Host::Codex, Version::new(0, 177, 4)), 14);
}

#[test]
fn a_host_has_the_same_name_in_arguments_and_in_json() {
    for host in Host::ALL {
        assert_eq!(host.name().parse(), Ok(host));
        assert_eq!(json!(host), host.name());
    }
    assert_eq!(
        "other".parse::<Host>().unwrap_err(),
        "unknown host `other`; expected one of claude, codex, copilot, cursor, gemini, qwen"
    );
}

fn any_json() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        ".*".prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        (-1e9..1e9).prop_map(Value::from)
    ];
    leaf.prop_recursive(2, 8, 3, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            prop::collection::vec(("level|id|type|name|x", inner), 0..3).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn unknown_events_fields_and_values_survive(
        mut sent in prop::sample::select(captures()),
        key in "model|effort|source|background_tasks|mcp_server|duration_ms|transcript_path|new_[a-z]",
        value in any_json(),
        rename in any::<bool>(),
    ) {
        sent[key] = value;
        if rename {
            sent["hook_event_name"] = "SomeFutureEvent".into();
        }
        let input: HookInput = sent.to_string().parse().unwrap();
        let written: Value = serde_json::from_str(&serde_json::to_string(&input).unwrap()).unwrap();
        prop_assert_eq!(written, sent);
    }
}

/// Gives one byte at a time, and fails where a pipe that is left open would hang.
struct OpenPipe<'a>(&'a [u8]);

impl Read for OpenPipe<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        assert!(!self.0.is_empty(), "read past the value");
        self.0.read(&mut buffer[..1])
    }
}

#[test]
fn the_reader_stops_after_one_value() {
    let padded = format!("\u{feff}\r\n{STOP}");
    let Event::Stop(stop) = read_input(OpenPipe(padded.as_bytes())).unwrap().event else {
        panic!("expected a Stop event")
    };
    assert_eq!(stop.last_assistant_message.unwrap(), "a \"}\" \\");
    assert!(format!("{STOP} trailing text").parse::<HookInput>().is_ok());
}

#[test]
fn half_an_emoji_is_replaced_and_a_whole_one_kept() {
    let text = r#"{"hook_event_name":"X","session_id":"\ud83d\ude00 \ud83d \ude00 \\ud83d \uD83D\u0041","cwd":""}"#;
    assert_eq!(
        text.parse::<HookInput>().unwrap().session_id,
        "😀 \u{fffd} \u{fffd} \\ud83d \u{fffd}A"
    );
}

#[test]
fn unusable_input_names_its_fault() {
    let fault = |text: &str| text.parse::<HookInput>().unwrap_err().to_string();
    assert_eq!(fault(" \n"), "the hook input is empty");
    assert_eq!(fault("[]"), "the hook input is not a JSON object");
    assert!(fault(r#"{"a":"#).contains("not valid JSON"));
    assert_eq!(
        fault(r#"{"hook_event_name":"Stop","cwd":"/"}"#),
        "the hook input has no `session_id`"
    );
    let endless = br#"{"a":""#.chain(io::repeat(b'x'));
    assert!(matches!(read_input(endless), Err(InputError::TooLarge)));
}

#[test]
fn tools_say_whether_and_where_they_write() {
    let file = json!({"file_path": "/p/a", "content": "x"});
    assert_eq!(Tool::new("Write", &file).written_paths(), ["/p/a"]);
    assert_eq!(
        Tool::new("NotebookEdit", &json!({"notebook_path": "n.ipynb"})).written_paths(),
        ["n.ipynb"]
    );
    assert!(Tool::new("Read", &file).written_paths().is_empty());

    assert!(!Tool::new("Read", &file).can_write());
    assert!(!Tool::new("view_image", &file).can_write());
    assert!(!Tool::new("ExitPlanMode", &file).can_write());
    assert!(Tool::new("Bash", &file).can_write());
    assert!(Tool::new("mcp__fs__write", &file).can_write());
}

#[test]
fn output_is_written_for_the_host() {
    assert_eq!(Output::<Stop>::new().to_json(Host::Codex).unwrap(), "");

    let block = Output::<Stop>::new().block("Fix it.").tell_user("Held.");
    assert_eq!(
        block.to_json(Host::Codex).unwrap(),
        r#"{"decision":"block","reason":"Fix it.","systemMessage":"Held."}"#
    );

    let new_input = json!({"command": "ls"}).as_object().unwrap().clone();
    let rewrite = Output::<PreToolUse>::new().rewrite_input(new_input);
    let for_codex = rewrite.to_json(Host::Codex).unwrap();
    assert!(for_codex.contains(r#""permissionDecision":"allow""#));
    let for_claude = rewrite.to_json(Host::Claude).unwrap();
    assert!(
        !for_claude.contains("allow"),
        "that would skip the permission prompt"
    );
}

#[test]
fn a_permission_is_written_in_the_form_of_its_event() {
    for host in [Host::Claude, Host::Codex] {
        let before_call = Output::<PreToolUse>::new().deny("No.");
        assert_eq!(
            before_call.to_json(host).unwrap(),
            r#"{"hookSpecificOutput":{"hookEventName":"PreToolUse","permissionDecision":"deny","permissionDecisionReason":"No."}}"#
        );

        let at_request = Output::<PermissionRequest>::new().allow();
        assert_eq!(
            at_request.to_json(host).unwrap(),
            r#"{"hookSpecificOutput":{"hookEventName":"PermissionRequest","decision":{"behavior":"allow"}}}"#
        );

        let denied_with_new_input = before_call.rewrite_input(Default::default());
        assert!(denied_with_new_input.to_json(host).is_err());
    }
}

#[test]
fn what_a_host_would_drop_is_an_error() {
    let blank_block = Output::<Stop>::new().block(" ");
    assert!(matches!(
        blank_block.to_json(Host::Claude),
        Err(OutputError::Blank(_))
    ));

    let context_at_stop = Output::<Stop>::new().context("More.");
    assert!(context_at_stop.to_json(Host::Codex).is_err());

    let bare_allow = Output::<PreToolUse>::new().allow();
    assert!(bare_allow.to_json(Host::Codex).is_err());

    let event_that_codex_lacks = Output::<PostToolBatch>::new().context("More.");
    assert!(event_that_codex_lacks.to_json(Host::Codex).is_err());
}

#[test]
fn each_host_measures_text_in_its_own_unit() {
    let context = |text: String, host| Output::<SessionStart>::new().context(text).to_json(host);
    assert!(context("가".repeat(10_000), Host::Claude).is_ok());
    assert!(context("😀".repeat(5_001), Host::Claude).is_err());
    assert_eq!(
        context("가".repeat(3_334), Host::Codex),
        Err(OutputError::TooLong {
            host: Host::Codex,
            length: 10_002
        })
    );
}

/// The events in the capture of `host`.
fn events_of(host: Host) -> Vec<HookInput> {
    let (_, _, text) = CAPTURES.iter().find(|(known, ..)| *known == host).unwrap();
    text.lines().map(|line| line.parse().unwrap()).collect()
}

#[test]
fn one_handler_sees_the_same_turn_on_every_host() {
    for host in [Host::Copilot, Host::Cursor, Host::Gemini, Host::Qwen] {
        let mut has_command = false;
        let mut written = Vec::new();
        let mut kinds = Vec::new();
        for input in events_of(host) {
            assert_eq!(input.cwd, "/home/user/repo");
            kinds.extend(input.event.kind());
            if let Event::PreToolUse(call) = &input.event {
                has_command |= matches!(call.tool(), Tool::Shell { .. });
                written.extend(call.tool().written_paths().iter().map(ToString::to_string));
            }
        }
        assert!(has_command, "{host}");
        assert!(written.contains(&"/home/user/repo/n.txt".into()), "{host}");
        assert!(kinds.contains(&EventKind::UserPromptSubmit), "{host}");
        assert!(kinds.contains(&EventKind::Stop), "{host}");
    }
}

#[test]
fn a_copilot_subagent_has_the_session_of_its_parent() {
    let events = events_of(Host::Copilot);
    let inside = events
        .iter()
        .find(|input| input.agent_id.is_some())
        .unwrap();
    assert_eq!(inside.event.extra()["parent_agent_id"], inside.session_id);
}

#[test]
fn a_turn_that_cursor_has_not_completed_is_no_stop() {
    for (status, kind) in [
        ("aborted", EventKind::Interrupt),
        ("error", EventKind::StopFailure),
    ] {
        let sent = json!({"hook_event_name": "stop", "status": status, "conversation_id": "c", "workspace_roots": ["/d:/repo"]});
        let input: HookInput = sent.to_string().parse().unwrap();
        assert_eq!(input.event.kind(), Some(kind));
        assert_eq!(input.session_id, "c");
        assert_eq!(input.cwd, "d:/repo");
        assert_eq!(json!(input), sent);
    }
}

#[test]
fn an_agent_that_is_no_host_is_named_whether_or_not_its_input_can_be_read() {
    let grok =
        json!({"hookEventName": "stop", "sessionId": "s", "cwd": "/p", "workspaceRoot": "/p"});
    let Err(InputError::OtherAgent { agent, .. }) = grok.to_string().parse::<HookInput>() else {
        panic!("expected another agent");
    };
    assert_eq!(agent.name, Some("Grok Build"));
    assert!(agent.is_stop());

    let vs_code = json!({"hook_event_name": "Stop", "session_id": "s", "cwd": "/p", "timestamp": "2027-01-01T00:00:00Z"});
    let input: HookInput = vs_code.to_string().parse().unwrap();
    assert_eq!(
        input.other_agent().unwrap().name,
        Some("VS Code's local agent")
    );
}

#[test]
fn cursor_gets_output_in_its_own_words() {
    let json =
        |text: Result<String, OutputError>| serde_json::from_str::<Value>(&text.unwrap()).unwrap();
    let block = Output::<Stop>::new().block("Fix it.");
    assert_eq!(
        json(block.to_json(Host::Cursor)),
        json!({"followup_message": "Fix it."})
    );
    assert_eq!(
        json(
            Output::<PreToolUse>::new()
                .deny("No.")
                .to_json(Host::Cursor)
        ),
        json!({"permission": "deny", "user_message": "No.", "agent_message": "No."})
    );
    assert!(block.tell_user("Held.").to_json(Host::Cursor).is_err());
}
