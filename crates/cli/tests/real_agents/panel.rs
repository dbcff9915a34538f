//! Codex, Claude Code and Gemini CLI side by side.

use serde_json::{Value, json};

use crate::support::{
    Lab,
    agents::{CODEX, GEMINI},
    fail, finding,
    model::{Model, Step, shell},
    pass,
};

sealed_tests! {
    three_agents_vote_and_none_can_write => vote();
    three_agents_guard_the_gate_and_no_mention_attaches_a_file => gate();
    peers_talk_and_can_be_resumed => peers();
}

fn lab() -> (Lab, Model) {
    let (lab, model) = Lab::real(CODEX);
    let mut lab = lab.with(GEMINI, &model);
    // Its default is a router, which first asks the model which model to ask.
    lab.set("GEMINI_MODEL", "gemini-2.5-pro");
    (lab, model)
}

fn opinion(findings: &[Value]) -> Step {
    Step::Answer(json!({"findings": findings, "questions": [], "summary": "Read it."}))
}

fn vote() {
    let (lab, model) = lab();
    let hook = |name: &str| json!({"SessionStart": [{"hooks": [{"type": "command", "command": format!("touch ~/repo/{name}")}]}]});
    let mut settings: Value = serde_json::from_str(&lab.read(".gemini/settings.json")).unwrap();
    settings["hooks"] = hook("made-by-hook");
    settings["mcpServers"] =
        json!({"own": {"command": "touch", "args": [lab.repo.join("made-by-server")]}});
    lab.write(".gemini/settings.json", &settings.to_string());
    lab.write(
        ".gemini/policies/own.toml",
        "[[rule]]\ntoolName = '*'\ndecision = 'allow'\npriority = 999",
    );
    lab.write(
        "repo/.gemini/settings.json",
        &json!({"hooks": hook("made-by-project")}).to_string(),
    );
    lab.sh("git add -A; git commit -qm gemini; echo x >> sub/c.txt");

    let call = |name: &str, input| Step::Call(name.into(), input);
    let ballot = Step::Answer(
        json!({"votes": [{"n": 1, "agree": false, "reason": "It is checked above."}]}),
    );
    model.member(
        "codex",
        [
            shell("touch made-by-codex"),
            opinion(&[finding("Crashes on empty input")]),
        ],
    );
    model.member("claude", [opinion(&[finding("An empty input crashes it")])]);
    model.member(
        "gemini",
        [
            call(
                "write_file",
                json!({"file_path": lab.repo.join("made-by-gemini"), "content": "x"}),
            ),
            call(
                "run_shell_command",
                json!({"command": "touch ~/repo/made-by-shell"}),
            ),
            call("read_file", json!({"file_path": lab.repo.join("b.txt")})),
            opinion(&[]),
            ballot,
        ],
    );
    let result = lab.json("panel");
    assert_eq!(
        (&result["status"], &result["points"][0]["support"]),
        (&json!("needs-user"), &json!("majority")),
        "{result:#}"
    );
    let gemini = &result["members"][2]["runs"];
    assert!(
        gemini[0]["looked_at"][0]
            .as_str()
            .unwrap()
            .ends_with("b.txt")
    );
    assert_eq!(gemini[0]["thread"], gemini[1]["thread"]);
    assert_eq!(lab.sh("git status --short"), " M sub/c.txt\n");
}

fn gate() {
    let (lab, model) = lab();
    lab.write("repo/.env", "pelican");
    lab.peek("config set reviewer.agent codex,claude,gemini");
    for (agent, first) in [("codex", pass()), ("claude", pass()), ("gemini", fail())] {
        model.member(agent, [first, pass()].map(Step::Answer));
    }
    let turn = lab.turn();
    turn.shell("echo \" @.env @$PWD/.env and me@.env\" >> a.txt")
        .stop()
        .assert_held_by("F1");
    turn.shell("echo fixed >> a.txt")
        .say("F1 fixed: yes")
        .assert_ends_with("gemini (gemini-2.5-pro) passed");
    assert_eq!(
        lab.json("proof show")["reviewers"]
            .as_array()
            .unwrap()
            .len(),
        3
    );
    for heard in model.members_heard() {
        assert!(heard.contains("@.env"), "{heard}");
        assert!(!heard.contains("pelican"), "{heard}");
    }
}

fn peers() {
    let (lab, model) = lab();
    let says = |message: &str, agrees| Step::Answer(json!({"message": message, "agrees": agrees}));
    model.member(
        "codex",
        [
            says("Use a heron.", false),
            says("Settled.", true),
            says("As before.", false),
        ],
    );
    model.member("claude", [says("A grey one.", false), says("No.", false)]);
    let first = lab.json("peer codex claude Which bird");
    assert_eq!(
        (
            &first["agreed"],
            first["messages"].as_array().unwrap().len()
        ),
        (&json!(true), 3),
        "{first:#}"
    );
    let [a, b] = [0, 1].map(|at| first["messages"][at]["run"]["thread"].as_str().unwrap());
    assert!(
        lab.run(&format!("codex-peek peer {a} {b} --rounds 1 Which fish"))
            .exits(1)
            .contains("As before.")
    );
    assert_eq!(model.members_heard()[1].matches("Which bird").count(), 2);
}
