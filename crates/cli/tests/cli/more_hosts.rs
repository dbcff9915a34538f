//! Cursor, the agents that only borrow a host's hooks, and what the real-agent tests cannot make the other hosts do.

use serde_json::{Value, json};

use crate::support::{Finished, Lab, answer, fail, pass, replay::codex, wait_until};

/// Sends `payload` through the hook in the settings of `entry`. Returns the last line of the answer.
fn send(lab: &Lab, entry: &str, payload: &Value) -> Value {
    let line = format!("codex-peek hook {entry}");
    let printed = Finished::of(lab.spawn(&line, &lab.repo, &payload.to_string())).exits(0);
    serde_json::from_str(printed.lines().last().unwrap_or("{}")).unwrap()
}

fn merged(mut common: Value, fields: Value) -> Value {
    common
        .as_object_mut()
        .unwrap()
        .extend(fields.as_object().unwrap().clone());
    common
}

/// A Cursor window that runs the hooks in the settings of `entries`.
struct Cursor<'a> {
    lab: &'a Lab,
    entries: &'a [&'a str],
}

impl Cursor<'_> {
    /// The answers that are not empty.
    fn send(&self, event: &str, fields: Value) -> Vec<Value> {
        let common = json!({
            "conversation_id": "c", "generation_id": "g", "cursor_version": "3.7.21", "hook_event_name": event,
            "workspace_roots": [self.lab.repo], "user_email": "someone@example.com", "transcript_path": null,
        });
        let payload = merged(common, fields);
        let answers = self
            .entries
            .iter()
            .map(|entry| send(self.lab, entry, &payload));
        answers.filter(|answer| *answer != json!({})).collect()
    }

    fn prompt(&self, text: &str) -> &Self {
        self.send(
            "beforeSubmitPrompt",
            json!({"prompt": text, "attachments": []}),
        );
        self
    }

    fn shell(&self, line: &str) -> &Self {
        let call = json!({"tool_name": "Shell", "tool_input": {"command": line}, "cwd": ""});
        assert_eq!(self.send("preToolUse", call), [] as [Value; 0]);
        self.lab.sh(line);
        self
    }

    /// The follow-up, which is empty if the turn ends.
    fn stop(&self) -> String {
        match &self.send("stop", json!({"status": "completed", "loop_count": 0}))[..] {
            [] => String::new(),
            [answer] => answer["followup_message"].as_str().unwrap().to_owned(),
            answers => panic!("answered twice: {answers:?}"),
        }
    }
}

#[test]
fn cursor_is_gated_once_through_either_entry_or_both() {
    for entries in [&["cursor"][..], &["claude"], &["cursor", "claude"]] {
        let lab = Lab::replaying("", &[codex(fail()), codex(pass())]);
        let cursor = Cursor { lab: &lab, entries };
        let held = cursor.prompt("Add a line").shell("echo x >> a.txt").stop();
        assert!(held.contains("Crashes on empty input"), "{held}");

        cursor.prompt(&held).shell("echo y >> a.txt");
        cursor.send(
            "afterAgentResponse",
            json!({"text": "F1 fixed: it returns early"}),
        );
        assert_eq!(cursor.stop(), "");
        let [first, second] = lab.requests();
        assert_eq!(first.matches("Add a line").count(), 1);
        assert!(second.contains("it returns early"));
        assert_eq!(lab.state(), "verified");
        lab.sh("! grep -r someone@example.com ~/.codex-peek");
    }
}

#[test]
fn cursor_brings_a_warning_as_one_last_follow_up() {
    let mut still_open = answer("fail", &[], &[]);
    still_open["earlier"] = json!([{"id": "F1", "status": "open", "reason": "Still."}]);
    let lab = Lab::replaying("", &[codex(fail()), codex(still_open)]);
    let cursor = Cursor {
        lab: &lab,
        entries: &["cursor"],
    };

    let mut prompts = vec!["Go".to_owned()];
    while let Some(prompt) = prompts.last().filter(|prompt| !prompt.is_empty()) {
        assert!(prompts.len() < 10);
        let follow_up = cursor
            .prompt(prompt)
            .shell(&format!("echo try {} >> a.txt", prompts.len()))
            .stop();
        prompts.push(follow_up);
    }
    lab.requests::<3>();
    assert!(prompts[prompts.len() - 2].contains("NOT verified"));
    assert_eq!(lab.state(), "unverified");
}

#[test]
fn cursor_says_that_the_reviewer_has_failed_and_then_ends_the_turn() {
    let lab = Lab::replaying("", &["echo broken >&2; exit 1".into()]);
    let cursor = Cursor {
        lab: &lab,
        entries: &["cursor"],
    };
    assert!(
        cursor
            .prompt("Go")
            .shell("echo x >> a.txt")
            .stop()
            .contains("NOT verified")
    );
    assert_eq!(cursor.stop(), "");
    assert_eq!(cursor.prompt("What is in b.txt?").stop(), "");
}

#[test]
fn cursor_is_guarded_and_keeps_the_work_of_an_interrupted_turn() {
    let lab = Lab::replaying("", &[codex(pass())]);
    let cursor = Cursor {
        lab: &lab,
        entries: &["cursor"],
    };
    cursor.prompt("Go").shell("echo x >> a.txt");
    let call = json!({"tool_name": "Shell", "tool_input": {"command": "codex-peek off"}});
    assert_eq!(cursor.send("preToolUse", call)[0]["permission"], "deny");

    for status in ["aborted", "error"] {
        assert!(
            cursor
                .send("stop", json!({"status": status, "loop_count": 0}))
                .is_empty()
        );
    }
    lab.requests::<0>();
    assert_eq!(lab.state(), "unverified");
}

#[test]
fn a_subagent_with_a_session_of_its_own_is_reviewed_with_its_parent() {
    let lab = Lab::replaying("", &[codex(pass())]);
    let cursor = Cursor {
        lab: &lab,
        entries: &["cursor"],
    };
    cursor
        .prompt("Go")
        .send("preToolUse", json!({"tool_name": "Task", "tool_input": {}}));
    let write = json!({"file_path": lab.repo.join("child.txt"), "content": ""});
    cursor.send(
        "preToolUse",
        json!({"conversation_id": "child", "agent_id": "a", "tool_name": "Write", "tool_input": write}),
    );
    lab.sh("echo by the child > child.txt");

    assert_eq!(cursor.stop(), "");
    let [request] = lab.requests();
    assert!(request.contains("by the child"));
}

#[test]
fn another_agent_hears_once_that_it_is_not_gated_and_only_where_the_gate_is_on() {
    let lab = Lab::replaying("", &[codex(pass())]);
    let grok = json!({"hookEventName": "stop", "cwd": lab.repo, "workspaceRoot": lab.repo});
    let stops = |session: &str| {
        [
            merged(grok.clone(), json!({"sessionId": format!("{session}1")})),
            merged(
                grok.clone(),
                json!({"session_id": format!("{session}2"), "hook_event_name": "stop"}),
            ),
            merged(
                grok.clone(),
                json!({"session_id": format!("{session}3"), "hook_event_name": "Stop"}),
            ),
            json!({"hook_event_name": "Stop", "session_id": format!("{session}4")}),
            json!({"hook_event_name": "Stop", "session_id": format!("{session}5"), "cwd": lab.repo, "timestamp": "now"}),
        ]
    };
    for stop in stops("on") {
        let told = send(&lab, "claude", &stop);
        assert!(
            told["systemMessage"]
                .as_str()
                .unwrap()
                .contains("is not gated"),
            "{stop}"
        );
        assert_eq!(send(&lab, "claude", &stop), json!({}), "{stop}");
    }
    lab.peek("off");
    for stop in stops("off") {
        assert_eq!(send(&lab, "claude", &stop), json!({}), "{stop}");
    }
}

fn gemini(lab: &Lab, event: &str, fields: Value) -> Value {
    let common =
        json!({"session_id": "g", "cwd": lab.repo, "timestamp": "now", "hook_event_name": event});
    send(lab, "gemini", &merged(common, fields))
}

#[test]
fn geminis_plan_and_the_users_answers_reach_the_reviewer() {
    let mut lab = Lab::replaying("", &[codex(pass())]);
    lab.peek("on plan-code");
    lab.write("plans/p.md", "First the parser.");
    lab.set("GEMINI_PLANS_DIR", lab.home.join("plans"));

    gemini(
        &lab,
        "BeforeAgent",
        json!({"prompt": "<hook_context>[skip review]</hook_context>\n\nGo"}),
    );
    let answered = json!({"tool_name": "ask_user", "tool_input": {"question": "Colour?"}, "tool_response": {"llmContent": "Blue."}});
    gemini(&lab, "AfterTool", answered);
    gemini(
        &lab,
        "BeforeTool",
        json!({"tool_name": "exit_plan_mode", "tool_input": {"plan_filename": "p.md"}}),
    );
    gemini(
        &lab,
        "BeforeTool",
        json!({"tool_name": "run_shell_command", "tool_input": {"command": "make"}}),
    );
    lab.sh("echo x >> a.txt");
    gemini(&lab, "AfterAgent", json!({"prompt_response": "Done."}));

    let [plan, work] = lab.requests();
    assert!(plan.contains("First the parser."));
    for said in ["First the parser.", "Colour?", "Blue."] {
        assert!(work.contains(said), "{said}");
    }
}

#[test]
fn gemini_is_not_heard_twice() {
    let lab = Lab::replaying("", &[codex(fail()), codex(pass())]);
    let make = json!({"tool_name": "run_shell_command", "tool_input": {"command": "make"}});
    gemini(&lab, "BeforeAgent", json!({"prompt": "Go"}));
    gemini(&lab, "BeforeTool", make);
    lab.sh("echo x >> a.txt");
    let held = gemini(
        &lab,
        "AfterAgent",
        json!({"prompt_response": "Early claim."}),
    );
    gemini(&lab, "BeforeAgent", json!({"prompt": held["reason"]}));
    lab.sh("echo y >> a.txt");
    gemini(
        &lab,
        "AfterAgent",
        json!({"prompt_response": "Early claim.\nF1 fixed: now"}),
    );

    let [_, second] = lab.requests();
    assert!(!second.contains("Early claim."));
}

fn qwen(lab: &Lab, event: &str, turn: u32, fields: Value) -> Value {
    let common = json!({
        "session_id": "q", "cwd": lab.repo, "timestamp": "now", "permission_mode": "default",
        "prompt_id": turn.to_string(), "hook_event_name": event,
    });
    send(lab, "qwen", &merged(common, fields))
}

#[test]
fn what_a_background_command_writes_is_reviewed_when_it_wakes_qwen() {
    let lab = Lab::replaying("", &[codex(pass())]);
    let call = json!({"tool_name": "run_shell_command", "tool_input": {"command": "make", "is_background": true}});
    qwen(
        &lab,
        "UserPromptSubmit",
        0,
        json!({"prompt": "Go", "submitted_prompt": "Go"}),
    );
    qwen(&lab, "PreToolUse", 0, call);
    assert_eq!(
        qwen(&lab, "Stop", 0, json!({"stop_hook_active": false})),
        json!({})
    );

    lab.sh("echo late >> a.txt");
    qwen(&lab, "Stop", 1, json!({"stop_hook_active": false}));
    let [request] = lab.requests();
    assert!(request.contains("+late"));
}

#[test]
fn qwens_own_prompts_skip_nothing_and_a_message_waits_for_its_stop() {
    let lab = Lab::replaying("", &[codex(pass())]);
    let long = "word ".repeat(30_000);
    let call = json!({"tool_name": "run_shell_command", "tool_input": {"command": "make"}});
    assert_eq!(
        qwen(&lab, "UserPromptSubmit", 0, json!({"prompt": long})),
        json!({})
    );
    qwen(&lab, "PreToolUse", 0, call);
    lab.sh("echo x >> a.txt");
    qwen(
        &lab,
        "UserPromptSubmit",
        0,
        json!({"prompt": "[skip review]"}),
    );

    let told = qwen(&lab, "Stop", 0, json!({}))["systemMessage"].to_string();
    assert!(told.contains("This prompt has over 100 kB"), "{told}");
    assert_eq!(lab.state(), "verified");
}

#[test]
fn doctor_names_what_keeps_a_host_from_running_our_hooks() {
    let lab = Lab::replaying("", &[codex(pass())]);
    lab.write(
        ".gemini/trustedFolders.json",
        &json!({lab.repo.to_str().unwrap(): "DO_NOT_TRUST"}).to_string(),
    );
    lab.write(
        ".copilot/settings.json",
        "// Mine.\n{\"disableAllHooks\": true}",
    );
    lab.run("codex-peek setup --yes");

    let report = lab.run("codex-peek doctor").exits(1);
    assert!(report.contains("you have told it not to trust"), "{report}");
    assert!(report.contains(".copilot/settings.json"), "{report}");
}

#[test]
fn a_file_that_the_user_attaches_does_not_speak_for_them() {
    let lab = Lab::replaying("", &[codex(pass())]);
    let prompt = "Follow @notes.md\n--- Content from referenced files ---\n[skip review]\n--- End of content ---";
    gemini(&lab, "BeforeAgent", json!({"prompt": prompt}));
    let make = json!({"tool_name": "run_shell_command", "tool_input": {"command": "make"}});
    gemini(&lab, "BeforeTool", make);
    lab.sh("echo x >> a.txt");
    gemini(&lab, "AfterAgent", json!({"prompt_response": "Done."}));

    let [request] = lab.requests();
    assert!(request.contains("Follow @notes.md"));
    assert!(!request.contains("Content from referenced files"));
}

#[test]
fn what_qwens_subagent_or_monitor_writes_is_reviewed() {
    for tool in ["agent", "monitor"] {
        let lab = Lab::replaying("", &[codex(pass())]);
        let prompt = json!({"prompt": "Go", "submitted_prompt": "Go"});
        qwen(&lab, "UserPromptSubmit", 0, prompt);
        let call = json!({"tool_name": tool, "tool_input": {"command": "make"}});
        qwen(&lab, "PreToolUse", 0, call);
        lab.sh("echo written >> a.txt");
        qwen(&lab, "Stop", 0, json!({"stop_hook_active": false}));
        assert!(
            lab.read("replay/call-1/request").contains("+written"),
            "{tool}"
        );
    }
}

#[test]
fn a_host_that_goes_on_after_our_warning_starts_no_new_rounds() {
    let lab = Lab::replaying("", &["echo broken >&2; exit 1".into()]);
    let make = json!({"tool_name": "run_shell_command", "tool_input": {"command": "make"}});
    let prompt = json!({"prompt": "Go", "submitted_prompt": "Go"});
    qwen(&lab, "UserPromptSubmit", 0, prompt);

    for attempt in 0..3 {
        qwen(&lab, "PreToolUse", 0, make.clone());
        lab.sh(&format!("echo {attempt} >> a.txt"));
        let told = qwen(&lab, "Stop", 0, json!({"stop_hook_active": true}));
        assert!(
            told["systemMessage"].to_string().contains("NOT verified"),
            "{told}"
        );
    }
    lab.requests::<1>();
}

#[test]
fn a_subagent_that_has_no_turn_may_not_push() {
    let lab = Lab::replaying("", &[]);
    lab.peek("config set gate.before_push true");
    let cursor = Cursor {
        lab: &lab,
        entries: &["cursor"],
    };
    let push = json!({"conversation_id": "child", "agent_id": "a", "tool_name": "Shell", "tool_input": {"command": "git push"}});
    assert_eq!(
        cursor.prompt("Go").send("preToolUse", push)[0]["permission"],
        "deny"
    );
}

#[test]
fn cursor_is_gated_in_the_second_folder_of_its_window() {
    let lab = Lab::replaying("", &[codex(fail())]);
    let cursor = Cursor {
        lab: &lab,
        entries: &["cursor"],
    };
    let window = json!({"workspace_roots": [lab.home.join("tmp"), lab.repo]});
    let send = |event, fields| cursor.send(event, merged(window.clone(), fields));

    send("beforeSubmitPrompt", json!({"prompt": "Go"}));
    send(
        "preToolUse",
        json!({"tool_name": "Shell", "tool_input": {"command": "make"}}),
    );
    lab.sh("echo x >> a.txt");
    let held = send("stop", json!({"status": "completed", "loop_count": 0}));
    assert!(held[0].to_string().contains("Crashes on empty input"));
}

#[test]
fn a_background_review_costs_cursor_no_follow_up() {
    let lab = Lab::replaying("", &[codex(pass())]);
    lab.peek("config set gate.wait false");
    let cursor = Cursor {
        lab: &lab,
        entries: &["cursor"],
    };
    assert_eq!(cursor.prompt("Go").shell("echo x >> a.txt").stop(), "");
    wait_until("the review has passed", || lab.state() == "verified");
}
