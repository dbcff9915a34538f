//! Each kind of output that the hook-protocol crate can build is honoured by each host that it is built for.

use codex_peek_hook_protocol::{EventKind, HookEvent, Host, Output, event::*};
use codex_peek_installer::{Hook, Installer, Manifest, Target};
use serde_json::json;

use crate::support::{
    Finished, Lab,
    agents::{CODEX, COPILOT, GEMINI, Pinned, QWEN},
    model::{Model, Step, say, shell},
};

sealed_tests! {
    claude_honours_the_common_outputs => common(Host::Claude, CODEX);
    codex_honours_the_common_outputs => common(Host::Codex, CODEX);
    old_codex_honours_the_common_outputs => common(Host::Codex, OLD_CODEX);
    copilot_honours_what_can_be_built_for_it => buildable(Host::Copilot);
    gemini_honours_what_can_be_built_for_it => buildable(Host::Gemini);
    qwen_honours_what_can_be_built_for_it => buildable(Host::Qwen);
    claude_honours_its_own_outputs => claude_only();
    claude_honours_permission_answers => permission(Host::Claude);
    codex_honours_permission_answers => permission(Host::Codex);
    codex_shows_a_message_to_the_user => codex_message();
}

/// Every event has a hook that prints, once, what has been queued for it.
struct Hooked {
    lab: Lab,
    model: Model,
    host: Host,
}

impl Hooked {
    fn new(host: Host, codex: Pinned) -> Self {
        let (lab, model) = Lab::real(codex);
        let lab = match host {
            Host::Copilot => lab.with(COPILOT, &model),
            Host::Gemini => lab.with(GEMINI, &model),
            Host::Qwen => lab.with(QWEN, &model),
            _ => lab,
        };
        // Codex 0.144 drops the answer of a hook that has exited before its input could be written.
        let script = r#"cat >/dev/null; file="$HOME/queue/$0"; if mv "$file" "$file.sent" 2>/dev/null; then cat "$file.sent"; fi"#;
        let mut manifest = Manifest::new("queue", "/bin/sh");
        let events = EventKind::ALL
            .iter()
            .filter(|event| !event.name().starts_with("Worktree"));
        manifest
            .hooks
            .extend(events.map(|&event| Hook::new(event, ["-c", script, event.name()])));
        // A second hook, so that one can halt what the other blocks.
        manifest
            .hooks
            .push(Hook::new(EventKind::Stop, ["-c", script, "SecondStop"]));
        let home = lab.home.to_str().unwrap();
        let installer = Installer::new(manifest, format!("{home}/backups")).target(Target::user(
            host,
            home.as_ref(),
            None,
        ));
        installer
            .trust(true)
            .plan_install()
            .unwrap()
            .apply()
            .unwrap();
        Self { lab, model, host }
    }

    fn queue<E: HookEvent>(&self, output: Output<E>) {
        self.lab.write(
            &format!("queue/{}", E::KIND),
            &output.to_json(self.host).unwrap(),
        );
    }

    /// Queues `output` if it can be built for the host, and returns whether it can.
    fn offer<E: HookEvent>(&self, output: Output<E>) -> bool {
        let can_be_built = output.to_json(self.host).is_ok();
        if can_be_built {
            self.queue(output);
        }
        can_be_built
    }

    /// Runs a turn, and returns how many requests it made and what the host printed.
    fn turn(&self, steps: impl IntoIterator<Item = Step>) -> (usize, String) {
        let before = self.model.implementer_requests().len();
        self.model.implementer(steps);
        let printed = self.lab.host(self.host.name(), "Go");
        (self.model.implementer_requests().len() - before, printed)
    }

    #[track_caller]
    fn assert_heard(&self, texts: &[&str]) {
        let heard = self.model.heard();
        assert_eq!(
            texts
                .iter()
                .filter(|text| !heard.contains(**text))
                .collect::<Vec<_>>(),
            [&""; 0]
        );
    }

    fn exists(&self, name: &str) -> bool {
        self.lab.repo.join(name).exists()
    }
}

fn common(host: Host, codex: Pinned) {
    let hooked = Hooked::new(host, codex);
    hooked.queue(Output::<SessionStart>::new().context("at-start"));
    hooked.queue(Output::<UserPromptSubmit>::new().context("with-prompt"));
    hooked.queue(
        Output::<PreToolUse>::new()
            .rewrite_input(
                json!({"command": "touch rewritten"})
                    .as_object()
                    .unwrap()
                    .clone(),
            )
            .context("before-tool"),
    );
    hooked.queue(Output::<PostToolUse>::new().context("after-tool"));
    hooked.queue(
        Output::<Stop>::new()
            .block("keep-going")
            .tell_user("for-the-user"),
    );
    let (requests, printed) = hooked.turn([shell("touch original")]);
    hooked.assert_heard(&[
        "at-start",
        "with-prompt",
        "before-tool",
        "after-tool",
        "keep-going",
    ]);
    assert_eq!(requests, 3);
    assert!(hooked.exists("rewritten"));
    assert!(!hooked.exists("original"));
    assert!(!hooked.model.heard().contains("for-the-user"));
    assert!(host == Host::Codex || printed.contains("for-the-user"));

    hooked.queue(Output::<PreToolUse>::new().deny("not-that"));
    hooked.queue(Output::<PostToolUse>::new().block("bad-result"));
    hooked.queue(Output::<Stop>::new().halt("enough"));
    hooked.lab.write(
        "queue/SecondStop",
        &Output::<Stop>::new().block("more").to_json(host).unwrap(),
    );
    assert_eq!(hooked.turn([shell("touch denied"), shell("true")]).0, 3);
    hooked.assert_heard(&["not-that", "bad-result"]);
    assert!(!hooked.exists("denied"));

    hooked.queue(Output::<UserPromptSubmit>::new().block("not-this-prompt"));
    assert_eq!(hooked.turn([]).0, 0);

    hooked.queue(Output::<SubagentStart>::new().context("for-the-child"));
    hooked.queue(Output::<SubagentStop>::new().block("child-goes-on"));
    hooked.turn(match host {
        Host::Claude => {
            vec![Step::Call(
                "Agent".into(),
                json!({"description": "d", "prompt": "p", "run_in_background": false}),
            )]
        }
        // The commands keep the parent at work until the child has started.
        _ => [Step::Call(
            "multi_agent_v1/spawn_agent".into(),
            json!({"message": "p"}),
        )]
        .into_iter()
        .chain((0..2).map(|_| shell("true")))
        .collect(),
    });
    hooked.assert_heard(if host == Host::Claude {
        &["for-the-child", "child-goes-on"]
    } else {
        &["for-the-child"]
    });
}

fn buildable(host: Host) {
    let hooked = Hooked::new(host, CODEX);
    let new_input = json!({"command": "touch rewritten", "description": "d"});
    hooked.queue(Output::<SessionStart>::new().context("at-start"));
    hooked.queue(Output::<UserPromptSubmit>::new().context("with-prompt"));
    hooked.queue(Output::<PreToolUse>::new().rewrite_input(new_input.as_object().unwrap().clone()));
    hooked.queue(Output::<PostToolUse>::new().context("after-tool"));
    hooked.queue(
        Output::<Stop>::new()
            .block("keep-going")
            .tell_user("for-the-user"),
    );
    let (requests, printed) = hooked.turn([shell("touch original")]);
    hooked.assert_heard(&["at-start", "with-prompt", "after-tool", "keep-going"]);
    assert_eq!(requests, 3);
    assert!(hooked.exists("rewritten"));
    assert!(!hooked.exists("original"));
    assert!(printed.contains("for-the-user"));
    assert!(!hooked.model.heard().contains("for-the-user"));

    hooked.queue(Output::<PreToolUse>::new().deny("not-that"));
    let blocks_result = hooked.offer(Output::<PostToolUse>::new().block("bad-result"));
    hooked.turn([shell("touch denied"), shell("true")]);
    hooked.assert_heard(&["not-that"]);
    assert!(!hooked.exists("denied"));
    assert_eq!(hooked.model.heard().contains("bad-result"), blocks_result);

    if hooked.offer(Output::<PreToolUse>::new().context("before-tool")) {
        hooked.turn([shell("true")]);
        hooked.assert_heard(&["before-tool"]);
    }
    if hooked.offer(Output::<PreToolUse>::new().ask("are-you-sure")) {
        hooked.turn([shell("touch asked")]);
        assert!(!hooked.exists("asked"), "no one is there to say yes");
    }
    if hooked.offer(Output::<Stop>::new().context("at-stop")) {
        hooked.turn([]);
        hooked.assert_heard(&["at-stop"]);
    }
    if hooked.offer(Output::<Stop>::new().halt("enough")) {
        let block = Output::<Stop>::new().block("more").to_json(host).unwrap();
        hooked.lab.write("queue/SecondStop", &block);
        assert_eq!(hooked.turn([]).0, 1);
    }
    if hooked.offer(Output::<UserPromptSubmit>::new().block("not-this-prompt")) {
        assert_eq!(hooked.turn([]).0, 0);
    }
}

fn claude_only() {
    let hooked = Hooked::new(Host::Claude, CODEX);
    hooked.queue(Output::<PreToolUse>::new().ask("are-you-sure"));
    hooked.queue(Output::<PostToolUseFailure>::new().context("after-failure"));
    hooked.queue(Output::<PostToolBatch>::new().context("after-batch"));
    hooked.queue(Output::<Stop>::new().context("at-stop"));
    hooked.turn([shell("touch asked"), shell("false")]);
    hooked.assert_heard(&["after-failure", "after-batch", "at-stop"]);
    assert!(!hooked.exists("asked"), "no one is there to say yes");

    let write = Step::Call(
        "Write".into(),
        json!({"file_path": hooked.lab.repo.join("allowed"), "content": ""}),
    );
    hooked.turn([write.clone()]);
    assert!(!hooked.exists("allowed"));
    hooked.queue(Output::<PreToolUse>::new().allow());
    hooked.turn([write]);
    assert!(hooked.exists("allowed"));

    hooked.lab.write(
        ".claude/skills/plain/SKILL.md",
        "---\ndescription: d\n---\nText.\n",
    );
    hooked.queue(Output::<UserPromptExpansion>::new().context("with-skill"));
    hooked.lab.host("claude", "/plain");
    hooked.assert_heard(&["with-skill"]);
    hooked.lab.write(
        ".claude/skills/inline/SKILL.md",
        "---\ndescription: d\n---\n!`touch inline`\n",
    );
    hooked.queue(Output::<PreSkillShellCommand>::new().deny("not-inline"));
    hooked.lab.host("claude", "/inline");
    assert!(!hooked.exists("inline"));
    hooked.lab.host("claude", "/inline");
    assert!(hooked.exists("inline"));
}

fn permission(host: Host) {
    let hooked = Hooked::new(host, CODEX);
    let run = |output: Output<PermissionRequest>| {
        hooked.queue(output);
        let (line, step) = match host {
            Host::Claude => ("claude -p", shell("touch granted")),
            _ => (
                "codex exec -s read-only -",
                Step::Call(
                    "exec_command".into(),
                    json!({"cmd": "touch granted", "sandbox_permissions": "require_escalated", "justification": "j"}),
                ),
            ),
        };
        hooked.model.implementer([step, say("Done.")]);
        Finished::of(hooked.lab.spawn(line, &hooked.lab.repo, "Go")).exits(0);
        hooked.exists("granted")
    };
    assert!(!run(
        Output::<PermissionRequest>::new().deny("no-permission")
    ));
    hooked.assert_heard(&["no-permission"]);
    assert!(run(Output::<PermissionRequest>::new().allow()));
}

/// `codex exec` shows no hook's message, so this asks the server that the interactive interface uses.
fn codex_message() {
    use std::io::{BufRead, BufReader, Write};
    let hooked = Hooked::new(Host::Codex, CODEX);
    hooked.queue(Output::<Stop>::new().tell_user("for-the-user"));
    let mut server = hooked
        .lab
        .command("timeout", &hooked.lab.repo)
        .args(["60", "codex", "app-server"])
        .spawn()
        .unwrap();
    let mut stdin = server.stdin.take().unwrap();
    let mut lines = BufReader::new(server.stdout.take().unwrap())
        .lines()
        .map(Result::unwrap);
    let mut call = |id: u32, method: &str, params| {
        writeln!(
            stdin,
            "{}",
            json!({"id": id, "method": method, "params": params})
        )
        .unwrap()
    };
    call(
        1,
        "initialize",
        json!({"clientInfo": {"name": "test", "version": "0"}}),
    );
    call(2, "thread/start", json!({}));
    let started = lines
        .by_ref()
        .map(|line| serde_json::from_str::<serde_json::Value>(&line).unwrap())
        .find(|reply| reply["id"] == 2)
        .unwrap();
    call(
        3,
        "turn/start",
        json!({"threadId": started["result"]["thread"]["id"], "input": [{"type": "text", "text": "Go"}]}),
    );
    assert!(
        lines
            .take_while(|line| !line.contains("turn/completed"))
            .any(|line| line.contains("hook/completed") && line.contains("for-the-user"))
    );
    drop(stdin);
    server.wait().unwrap();
}
