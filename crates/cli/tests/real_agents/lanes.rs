//! Each real agent takes a task.

use std::time::Duration;

use serde_json::{Value, json};

use crate::support::{
    Finished, Lab,
    agents::{CODEX, DSH, GEMINI, Pinned},
    model::{Model, Step, say, shell},
    pass, wait_until,
};

sealed_tests! {
    codex_works_and_claude_reviews => codex(CODEX);
    old_codex_works_and_claude_reviews => codex(OLD_CODEX);
    codex_gets_its_newest_model_and_an_effort_that_it_has => catalogue();
    claude_edits_and_has_no_shell_until_it_is_given_one => claude();
    gemini_edits_and_a_refused_key_is_named => gemini();
    dsh_is_judged_by_its_log => dsh(DSH);
    old_dsh_is_judged_by_its_log => dsh(OLD_DSH);
    dsh_sees_only_the_contracts_skills => skills();
    claude_delegates_over_mcp => over_mcp();
}

fn call(tool: &str, input: Value) -> Step {
    Step::Call(tool.into(), input)
}

pub fn write(tool: &str) -> Step {
    call(tool, json!({"file_path": "new.txt", "content": "new\n"}))
}

pub fn needs_approval() -> Step {
    call(
        "bash",
        json!({"command": "true", "description": "Escalate", "sandbox_permissions": "danger-full-access", "justification": "A test."}),
    )
}

fn delegate(
    lab: &Lab,
    model: &Model,
    arguments: &str,
    steps: impl IntoIterator<Item = Step>,
) -> Value {
    model.implementer(steps);
    let all = lab.json(&format!("delegate --attempts 1 {arguments} Add a file"));
    assert!(all["tasks"].is_array(), "{all}");
    all["tasks"][0].clone()
}

#[track_caller]
fn assert_passed(lab: &Lab, done: &Value, lane: &str) {
    assert!(done["cause"].is_null(), "{done:#}");
    assert_eq!(done["files"], json!(["new.txt"]), "{done:#}");
    assert_eq!(done["answer"], "Added.", "{done:#}");
    assert!(lab.json("stats")["lanes"][lane]["tokens"].as_u64() > Some(2000));
    assert!(lab.sh("git status --short").is_empty());
}

fn codex(version: Pinned) {
    let (lab, model) = Lab::real(version);
    lab.peek("setup --yes; codex-peek config set reviewer.agent claude");
    model.reviewer([Step::Answer(pass())]);
    let done = delegate(
        &lab,
        &model,
        "--review",
        [
            shell("echo new > new.txt; echo x >> ~/repo/a.txt"),
            say("Added."),
        ],
    );
    assert_passed(&lab, &done, "codex");
    assert!(done["proof"].is_string());
    assert_eq!(model.reviewer_requests().len(), 1);
    let limit = Step::Fail(
        429,
        json!({"type": "usage_limit_reached", "message": "The usage limit has been reached"}),
    );
    assert_eq!(delegate(&lab, &model, "", [limit])["cause"], "rate-limit");
}

fn catalogue() {
    let (lab, model) = Lab::real(CODEX);
    delegate(&lab, &model, "--family luna --effort ultra", []);
    let request = &model.implementer_requests()[0];
    assert_eq!(
        (&request["model"], &request["reasoning"]["effort"]),
        (&json!("gpt-6-luna"), &json!("max"))
    );
}

fn claude() {
    let (lab, model) = Lab::real(CODEX);
    let outside = call(
        "Write",
        json!({"file_path": lab.repo.join("escaped.txt"), "content": "x"}),
    );
    let done = delegate(
        &lab,
        &model,
        "--to quick",
        [
            shell("touch by-shell"),
            outside,
            write("Write"),
            say("Added."),
        ],
    );
    assert_passed(&lab, &done, "claude");
    lab.write(".codex-peek/delegate.toml", "lanes.claude.shell = true");
    let failed = delegate(
        &lab,
        &model,
        "--to quick",
        [shell("touch by-shell; git commit -qm x --allow-empty")],
    );
    assert_eq!(
        (&failed["cause"], &failed["files"]),
        (&json!("policy"), &json!(["by-shell"])),
        "{failed:#}"
    );
}

fn gemini() {
    let (lab, model) = Lab::real(CODEX);
    let lab = lab.with(GEMINI, &model);
    let arguments = "--to writing --family flash";
    assert_passed(
        &lab,
        &delegate(
            &lab,
            &model,
            arguments,
            [write("write_file"), say("Added.")],
        ),
        "gemini",
    );
    let refused = Step::Fail(
        400,
        json!({"code": 400, "message": "API key not valid. Please pass a valid API key."}),
    );
    assert_eq!(
        delegate(&lab, &model, arguments, [refused])["cause"],
        "login"
    );
}

fn dsh(version: Pinned) {
    let (lab, model) = Lab::real(CODEX);
    let lab = lab.with(version, &model);
    assert_passed(
        &lab,
        &delegate(&lab, &model, "--to dsh", [write("write"), say("Added.")]),
        "dsh",
    );
    let denied = delegate(
        &lab,
        &model,
        "--to dsh",
        [write("write"), needs_approval(), say("Added.")],
    );
    assert!(
        denied["explanation"]
            .as_str()
            .unwrap()
            .contains("needed an approval"),
        "{denied:#}"
    );

    let asked = model.implementer_requests().len();
    model.implementer([
        write("write"),
        Step::After(Duration::from_secs(30), say("Late.").into()),
    ]);
    let child = lab.spawn(
        "exec codex-peek delegate --attempts 1 --to dsh Add a file",
        &lab.repo,
        "",
    );
    wait_until("DSH waits for the model", || {
        model.implementer_requests().len() == asked + 2
    });
    lab.sh(&format!("pkill -TERM -P {} -f headless", child.id()));
    let said = Finished::of(child).exits(1);
    assert!(said.contains("Failed (crash)"), "{said}");
}

fn skills() {
    let (lab, model) = Lab::real(CODEX);
    let lab = lab.with(DSH, &model);
    lab.write(
        "skills/neat/SKILL.md",
        "---\nname: neat\ndescription: Be neat\n---\nThe given skill's text.\n",
    );
    lab.write(
        "repo/.agents/skills/stray/SKILL.md",
        "---\nname: stray\ndescription: A stray skill\n---\nNo.\n",
    );
    lab.sh("git add -A; git commit -qm skill");
    let task = json!({
        "version": 1, "taskId": "task", "repository": "repo", "objective": "Add a file to it", "allowedPaths": ["*.txt"],
        "acceptanceCriteria": ["It is there"], "requiredChecks": ["test -f new.txt"],
        "skills": {"names": ["neat"], "root": "skills", "invocation": "explicit"},
        "harness": {"args": ["--profile", "headless", "--patch", "{skillPatch}", "{prompt}"]},
    });
    lab.write("task.json", &task.to_string());
    model.implementer([write("write")]);
    lab.peek("run ../task.json");
    assert!(model.heard().contains("The given skill's text."));
    assert!(!model.heard().contains("A stray skill"));
}

fn over_mcp() {
    let (lab, model) = Lab::real(CODEX);
    let config = json!({"mcpServers": {"peek": {"command": "codex-peek", "args": ["mcp"]}}});
    model.implementer([
        call(
            "mcp__peek__delegate",
            json!({"task": "Add a file", "category": "deep"}),
        ),
        shell("echo new > new.txt"),
    ]);
    lab.sh(&format!(
        "echo Delegate it | claude -p --mcp-config '{config}' --allowedTools mcp__peek"
    ));
    assert!(model.heard().contains("Passed: codex changed 1 file"));
}
