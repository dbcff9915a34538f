//! What a reviewer is told of the task, from the hooks and the transcripts of the real hosts.

use serde_json::json;

use crate::support::{
    Lab,
    agents::{CODEX, Pinned},
    model::{Model, Step, say, shell},
    pass,
    terminal::Terminal,
};

sealed_tests! {
    claudes_plan_and_answers_reach_the_reviewer => claude_plans();
    codexs_plan_and_answers_reach_the_reviewer => codex_plans(CODEX);
    old_codexs_plan_and_answers_reach_the_reviewer => codex_plans(OLD_CODEX);
    claudes_earlier_turns_and_skill_reach_the_reviewer => earlier_turns(CODEX, "claude --allowedTools=Bash", "/fix-issue 123");
    codexs_earlier_turns_and_skill_reach_the_reviewer => earlier_turns(CODEX, CODEX_AT_WORK, "Go on with $fix-issue 123");
    old_codexs_earlier_turns_and_skill_reach_the_reviewer => earlier_turns(OLD_CODEX, CODEX_AT_WORK, "Go on with $fix-issue 123");
}

const CODEX_AT_WORK: &str = "codex -s workspace-write -a never";
const SKILL: &str =
    "---\nname: fix-issue\ndescription: Fixes an issue\n---\nAlways add a regression test.\n";

fn lab(codex: Pinned) -> (Lab, Model) {
    let (mut lab, model) = Lab::real(codex);
    lab.onboard(true);
    lab.peek("setup --yes");
    lab.write(".claude/skills/fix-issue/SKILL.md", SKILL);
    lab.write(".codex/skills/fix-issue/SKILL.md", SKILL);
    model.reviewer([Step::Answer(pass())]);
    (lab, model)
}

fn start<'a>(lab: &'a Lab, model: &Model, line: &str) -> Terminal<'a> {
    model.implementer([say("I would add a counter. Shall I?")]);
    let terminal = lab.terminal(&format!("{line} 'Retries must stop after seven tries'"));
    terminal.wait_for("Shall I?");
    terminal
}

#[track_caller]
fn assert_reviewer_heard(terminal: &Terminal<'_>, model: &Model, texts: &[&str]) {
    terminal.wait_for("verified");
    let request = json!(model.reviewer_requests()).to_string();
    for text in texts {
        assert!(request.contains(text), "`{text}` is not in {request}");
    }
}

fn earlier_turns(codex: Pinned, line: &str, prompt: &str) {
    let (lab, model) = lab(codex);
    let terminal = start(&lab, &model, line);
    model.implementer([shell("echo more >> a.txt"), say("Done.")]);
    terminal.enter(prompt);
    let task = ["seven tries", "add a counter", "regression test"];
    assert_reviewer_heard(&terminal, &model, &task);
}

fn question() -> serde_json::Value {
    let options = json!([
        {"label": "Exponential", "description": "Wait longer each time"},
        {"label": "Fixed", "description": "Always wait the same time"},
    ]);
    json!({"question": "Which backoff?", "header": "Backoff", "options": options})
}

const PLANNED: [&str; 4] = [
    "seven tries",
    "Which backoff?",
    "Exponential",
    "until March",
];

fn claude_plans() {
    let (lab, model) = lab(CODEX);
    let terminal = start(
        &lab,
        &model,
        "claude --allowedTools=Bash --permission-mode plan",
    );

    // Claude Code chooses the name of the plan's file, and tells the model.
    let heard = model.heard();
    let (_, rest) = heard.split_once(".claude/plans/").unwrap();
    let (name, _) = rest.split_once(".md").unwrap();
    lab.write(
        &format!(".claude/plans/{name}.md"),
        "Keep the old column until March.\n",
    );

    let mut question = question();
    question["multiSelect"] = false.into();
    model.implementer([
        Step::Call("AskUserQuestion".into(), json!({"questions": [question]})),
        Step::Call("ExitPlanMode".into(), json!({})),
        shell("echo more >> a.txt"),
        say("Done."),
    ]);
    terminal.enter("Yes, plan it");
    terminal.accept("Which backoff?");
    terminal.accept("Would you like to proceed?");
    assert_reviewer_heard(&terminal, &model, &PLANNED);
}

fn codex_plans(codex: Pinned) {
    let (lab, model) = lab(codex);
    let terminal = start(&lab, &model, CODEX_AT_WORK);

    let mut question = question();
    question["id"] = "backoff".into();
    model.implementer([
        Step::Call(
            "request_user_input".into(),
            json!({"questions": [question]}),
        ),
        say("Here it is.\n<proposed_plan>\nKeep the old column until March.\n</proposed_plan>"),
        shell("echo more >> a.txt"),
        say("Done."),
    ]);
    terminal.enter("/plan Yes, plan it");
    terminal.accept("Which backoff?");
    terminal.accept("Implement this plan?");
    assert_reviewer_heard(&terminal, &model, &PLANNED);
}
