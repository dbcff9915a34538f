//! `captures/` holds logs that the real agents wrote against a scripted model. It bills Codex 1,050
//! tokens a response, Claude Code 460 and DSH 120.

use std::{fs, io::Write, path::Path};

use codex_peek_rollout::*;
use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::{Value, json};

fn capture(agent: Agent, name: &str) -> Log {
    let ending = if agent == Agent::Dsh { "zstd" } else { "zst" };
    Log::new(
        agent,
        format!(
            "{}/tests/captures/{agent}/{name}.jsonl.{ending}",
            env!("CARGO_MANIFEST_DIR")
        ),
    )
}

fn prompts(conversation: &Conversation) -> Vec<&str> {
    conversation
        .turns
        .iter()
        .filter_map(|turn| turn.prompt.as_deref())
        .collect()
}

fn tools(conversation: &Conversation) -> Vec<(&str, Option<bool>)> {
    let steps = conversation.turns.iter().flat_map(|turn| &turn.steps);
    steps
        .filter_map(|step| {
            if let Step::Tool(call) = step {
                Some((call.name.as_str(), call.ok))
            } else {
                None
            }
        })
        .collect()
}

#[test]
fn every_capture_is_read_without_a_skipped_line() {
    for agent in Agent::ALL {
        for file in fs::read_dir(capture(agent, "").path.parent().unwrap()).unwrap() {
            let log = Log::new(agent, file.unwrap().path());
            let conversation = log.conversation().unwrap();
            assert_eq!(conversation.skipped, [], "{log:?}");
            assert_eq!(
                log.summary().unwrap().first_prompt.as_deref(),
                Some(prompts(&conversation)[0])
            );
            assert!(log.cwd().unwrap().unwrap().starts_with("/home/user"));
        }
    }
}

#[test]
fn codex_looks_the_same_in_every_format() {
    for name in ["0.144.1-tools-and-resume", "0.177.4-tools-and-resume"] {
        let conversation = capture(Agent::Codex, name).conversation().unwrap();
        assert_eq!(prompts(&conversation).len(), 3);
        assert_eq!(
            tools(&conversation),
            [("exec_command", Some(true)), ("apply_patch", Some(true))]
        );
        assert_eq!(
            Vec::from_iter(&conversation.turns[0].files_changed),
            [Path::new("/home/user/proj/hello.txt")]
        );
        assert_eq!(conversation.usage.total(), 5250);
        assert_eq!(conversation.context_left(), Some(257_350));
    }

    let code_mode = capture(Agent::Codex, "0.177.4-code-mode")
        .conversation()
        .unwrap();
    assert_eq!(
        tools(&code_mode),
        [("exec", None), ("exec_command", Some(true))]
    );

    let blocked = capture(Agent::Codex, "0.177.4-stop-blocked")
        .conversation()
        .unwrap();
    assert_eq!(prompts(&blocked).len(), 1);
}

#[test]
fn only_what_a_person_typed_is_a_claude_prompt() {
    let conversation = capture(Agent::Claude, "tui-commands-queue-compact")
        .conversation()
        .unwrap();
    let typed = [
        "first prompt",
        "slow one",
        "queued message",
        "background one",
        "interrupt me",
        "/peek now",
        "after compact",
    ];
    assert_eq!(prompts(&conversation), typed);
    assert!(conversation.unknown.contains_key("api-request"));

    let blocked = capture(Agent::Claude, "print-tools-stop-block")
        .conversation()
        .unwrap();
    assert_eq!(prompts(&blocked), ["Make the change"]);
    assert_eq!(blocked.turns[0].files_changed.len(), 2);
    assert!(tools(&blocked).contains(&("Bash", Some(false))));

    let subagent = capture(Agent::Claude, "subagent").summary().unwrap();
    assert!(subagent.header.is_subagent);
}

#[test]
fn dsh_looks_the_same_in_every_generation() {
    for version in ["0.1.0-rc.8", "0.1.5-rc.1", "0.2.1-rc.2"] {
        let write = capture(Agent::Dsh, &format!("{version}-write"));
        let fork = capture(Agent::Dsh, &format!("{version}-fork"));

        let conversation = write.conversation().unwrap();
        assert_eq!(prompts(&conversation), ["SCENARIO:write"]);
        assert_eq!(tools(&conversation), [("write", Some(true))]);
        assert_eq!(
            Usage::count(&[write, fork]).total(),
            Tokens {
                input: 80,
                cache_read: 120,
                cache_write: 0,
                output: 40
            }
        );
    }
}

#[test]
fn real_forks_and_compactions_are_counted_once() {
    let count = |names: &[&str]| {
        let usage = Usage::count(
            &names
                .iter()
                .map(|name| capture(Agent::Codex, name))
                .collect::<Vec<_>>(),
        );
        (usage.total().total(), usage.is_lower_bound())
    };
    assert_eq!(
        count(&["0.144.1-fork", "0.144.1-fork-parent"]),
        (4200, false)
    );
    assert_eq!(count(&["0.144.1-fork"]), (4200, true));
    assert_eq!(
        count(&["0.177.4-fork", "0.177.4-tools-and-resume"]),
        (6300, false)
    );
    assert_eq!(count(&["0.177.4-compaction"]), (262_150, false));
    assert_eq!(count(&["0.144.1-compaction"]), (262_150, true));
}

fn meta(id: &str, parent: Option<&str>) -> Value {
    json!({"type": "session_meta", "timestamp": "2027-01-01T00:00:00Z", "payload": {"id": id, "forked_from_id": parent}})
}

fn event(payload: Value) -> Value {
    json!({"timestamp": "2027-01-01T00:00:00Z", "type": "event_msg", "payload": payload})
}

fn total(total: u64, last: u64) -> Value {
    event(
        json!({"type": "token_count", "info": {"total_token_usage": {"input_tokens": total}, "last_token_usage": {"input_tokens": last}}}),
    )
}

fn response(id: &str, tokens: u64, total: u64) -> Value {
    let payload = json!({"response_id": id, "usage": {"input_tokens": tokens}, "thread_token_usage": {"input_tokens": total}});
    json!({"type": "token_usage_record", "payload": payload})
}

fn prompt(text: &str) -> Value {
    event(json!({"type": "user_message", "message": text}))
}

fn text(rows: &[Value]) -> String {
    rows.iter().map(|row| format!("{row}\n")).collect()
}

fn usage_of(agent: Agent, files: &[String]) -> Usage {
    let folder = tempfile::tempdir().unwrap();
    let write = |(number, text)| {
        let path = folder.path().join(format!("{number}.jsonl"));
        fs::write(&path, text).unwrap();
        Log::new(agent, path)
    };
    Usage::count(&files.iter().enumerate().map(write).collect::<Vec<_>>())
}

fn codex_total(files: &[&[Value]]) -> u64 {
    usage_of(
        Agent::Codex,
        &files.iter().map(|rows| text(rows)).collect::<Vec<_>>(),
    )
    .total()
    .total()
}

#[test]
fn running_totals_count_only_when_they_move() {
    let start = meta("a", None);
    assert_eq!(
        codex_total(&[&[
            start.clone(),
            total(100, 100),
            total(100, 100),
            total(330, 230),
            total(330, 230)
        ]]),
        330
    );
    assert_eq!(
        codex_total(&[&[
            start.clone(),
            total(100, 100),
            total(150, 150),
            total(40, 40),
            total(50, 10)
        ]]),
        300,
        "restarts"
    );
    assert_eq!(
        codex_total(&[&[start.clone(), total(100, 100), total(0, 0), total(20, 20)]]),
        120,
        "an overflow"
    );
    let compaction = [
        start.clone(),
        response("r1", 100, 100),
        total(100, 100),
        response("r2", 30, 130),
        total(100, 100),
    ];
    assert_eq!(codex_total(&[&compaction]), 130);
    let mixed = [
        start,
        total(100, 100),
        response("r1", 100, 200),
        total(200, 100),
        total(250, 50),
        response("r2", 50, 250),
    ];
    assert_eq!(codex_total(&[&mixed]), 250);
}

#[test]
fn forks_add_only_their_own_work() {
    let parent = [meta("p", None), total(100, 100)];
    let fork = |id| [meta(id, Some("p")), total(100, 100), total(150, 50)];
    assert_eq!(codex_total(&[&parent, &fork("a")[..2]]), 100);
    assert_eq!(
        codex_total(&[&fork("a"), &parent, &fork("b")]),
        200,
        "equal siblings both count"
    );
    let grandchild = [
        meta("g", Some("a")),
        total(100, 100),
        total(150, 50),
        total(157, 7),
    ];
    assert_eq!(codex_total(&[&grandchild, &fork("a"), &parent]), 157);
}

#[test]
fn a_replay_is_recognised_though_the_two_logs_differ() {
    let fork = [
        meta("f", Some("p")),
        total(100, 100),
        total(300, 200),
        total(600, 300),
        total(650, 50),
    ];
    let torn = [meta("p", None), total(100, 100), total(600, 300)];
    assert_eq!(codex_total(&[&torn, &fork]), 650);
    let with_ids = [
        meta("p", None),
        response("a", 100, 100),
        response("b", 200, 300),
        response("c", 300, 600),
    ];
    assert_eq!(codex_total(&[&with_ids, &fork]), 650);
}

#[test]
fn neither_a_compaction_nor_an_empty_count_swallows_or_repeats_a_response() {
    let compacted = json!({"type": "compacted", "payload": {"message": ""}});
    let rows = [
        meta("a", None),
        total(100, 100),
        response("r", 70, 170),
        compacted,
        total(100, 100),
        total(300, 200),
    ];
    assert_eq!(codex_total(&[&rows]), 370);

    let empty = event(json!({"type": "token_count", "info": null}));
    let mut old = meta("a", None);
    old["payload"]["cli_version"] = "0.100.0".into();
    assert_eq!(
        codex_total(&[&[old.clone(), total(100, 100), empty.clone(), total(300, 200)]]),
        300
    );
    assert_eq!(
        codex_total(&[&[old, total(100, 100), empty, total(100, 100)]]),
        200,
        "a resume"
    );
}

#[test]
fn a_claude_response_counts_once_with_its_final_output_and_its_advisor() {
    let row = |output: u64| {
        let steps = json!([{"type": "message", "output_tokens": output}, {"type": "advisor_message", "model": "big", "output_tokens": 5}]);
        json!({"type": "assistant", "message": {"id": "m", "model": "small", "usage": {"output_tokens": output, "iterations": steps}}})
    };
    let usage = usage_of(
        Agent::Claude,
        &[text(&[row(9), row(9)]), text(&[row(9), row(159)])],
    );
    let each = usage
        .sessions
        .iter()
        .flat_map(SessionUsage::responses)
        .map(|response| (response.model.unwrap(), response.tokens.output));
    assert_eq!(Vec::from_iter(each), [("small", 159), ("big", 5)]);
}

#[test]
fn any_spelling_of_the_json_counts() {
    let line = r#" { "payload" : { "info" : { "total_token_usage" : { "output_tokens" : 7 } } , "typ\u0065" : "\u0074oken_count" } , "type" : "event_msg" } "#;
    let line = line.replace("total_token", "\\u0074otal_token");
    assert_eq!(
        usage_of(Agent::Codex, &[format!("\u{feff}{line}\r\n")])
            .total()
            .output,
        7
    );
}

#[test]
fn damage_costs_only_its_own_line() {
    let half_emoji = prompt("cut HALF").to_string().replace("HALF", "\\ud83d");
    let torn = &prompt("torn").to_string()[..70];
    let rows = [
        &half_emoji,
        torn,
        r#"{"type":"future"}"#,
        r#"{"type":"session_meta","payload":{}}"#,
        &format!("{torn}{}", prompt("glued")),
        torn,
    ];
    let records: Vec<_> = Records::new(Agent::Codex, rows.join("\n").as_bytes()).collect();
    let skipped: Vec<_> = records
        .iter()
        .filter_map(|record| record.as_ref().err())
        .collect();
    assert_eq!(
        skipped
            .iter()
            .map(|skipped| skipped.line)
            .collect::<Vec<_>>(),
        [2, 4, 5, 6]
    );
    assert_eq!(skipped[3].reason, SkipReason::Unfinished);
    assert_eq!(records[2].as_ref().unwrap().unknown_kind(), Some("future"));

    let events: Vec<_> = Records::new(Agent::Codex, rows.join("\n").as_bytes())
        .entries()
        .flatten()
        .map(|entry| entry.event)
        .collect();
    assert_eq!(
        events,
        [
            Event::Prompt("cut \u{fffd}".into()),
            Event::Prompt("glued".into())
        ]
    );
}

#[test]
fn a_torn_zstd_frame_keeps_the_frames_before_it() {
    let folder = tempfile::tempdir().unwrap();
    let whole = fs::read(capture(Agent::Dsh, "0.2.1-rc.2-write").path).unwrap();
    let log = Log::new(Agent::Dsh, folder.path().join("session.v4.jsonl.zstd"));
    fs::write(&log.path, &whole[..whole.len() - 20]).unwrap();
    let usage = Usage::count(&[log]);
    assert!(usage.total().total() >= 120);
    assert!(usage.is_lower_bound());
}

#[test]
fn the_last_turn_honours_a_rollback() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let context = json!({"type": "turn_context", "payload": {"model": "m"}});
    let rollback = event(json!({"type": "thread_rolled_back", "num_turns": 1}));
    let filler = "not JSON, and never read\n".repeat(100_000);
    fs::write(
        &file,
        filler + &text(&[context, prompt("kept"), prompt("undone"), rollback]),
    )
    .unwrap();
    let tail = Log::new(Agent::Codex, file.path()).last_turn().unwrap();
    assert_eq!(prompts(&tail), ["kept"]);
    assert!(tail.skipped.len() < 6000);
}

#[test]
fn following_waits_for_whole_lines_and_notices_a_replacement() {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    let mut follower = Log::new(Agent::Codex, file.path()).follow();
    let mut poll = || {
        let mut seen = Vec::new();
        let note = |update| match update {
            Update::Entry(entry) => seen.push(format!("{:?}", entry.event)),
            other => seen.push(format!("{other:?}")),
        };
        follower.poll(note).unwrap();
        seen
    };
    let second = text(&[prompt("two")]);
    write!(file, "{}{}", text(&[prompt("one")]), &second[..30]).unwrap();
    assert_eq!(poll(), ["Prompt(\"one\")"]);
    write!(file, "{}", &second[30..]).unwrap();
    assert_eq!(poll(), ["Prompt(\"two\")"]);
    assert_eq!(poll(), Vec::<String>::new());

    fs::write(&file, text(&[prompt(&"longer ".repeat(50))])).unwrap();
    assert_eq!(poll()[0], "Replaced");
}

#[test]
fn a_session_in_two_forms_is_found_once() {
    let home = tempfile::tempdir().unwrap();
    let name = |id| format!("rollout-2027-01-02T00-00-00-{id}.jsonl");
    for file in [
        format!("sessions/2027/01/02/{}", name("a")),
        format!("sessions/2027/01/02/{}.zst", name("a")),
        format!("archived_sessions/{}.zst", name("b")),
    ] {
        let path = home.path().join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, "").unwrap();
    }
    let mut logs = discover(Agent::Codex, home.path()).logs;
    logs.sort_by(|a, b| a.id().cmp(b.id()));
    assert_eq!(logs.iter().map(Log::id).collect::<Vec<_>>(), ["a", "b"]);
    assert!(logs[0].path.ends_with(name("a")));
    for log in &logs {
        let found = find(Agent::Codex, home.path(), log.id()).unwrap();
        assert_eq!(found.path, log.path);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 4, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_huge_line_keeps_its_structure(unit in "[a가😀\"\\\\\n\u{1}]{1,7}") {
        let content = json!([{"type": "text", "text": unit.repeat(3_000_000 / unit.len())}]);
        let row = json!({"message": {"content": content, "id": "m", "usage": {"output_tokens": 7}}, "type": "assistant"});
        let line = text(&[row]);
        let mut records = Records::new(Agent::Claude, line.as_bytes());
        let Some(Ok(Record::Claude(claude::Record::Assistant(row)))) = records.next() else { panic!() };
        let message = row.message.unwrap();
        prop_assert!(records.was_shortened());
        prop_assert!(message.content()[0]["text"].as_str().unwrap().starts_with(&unit));
        prop_assert_eq!(message.usage.unwrap().output_tokens, 7);
    }
}
