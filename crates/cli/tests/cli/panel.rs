//! `panel`, `peer`, and a gate with several reviewers.

use serde_json::{Value, json};

use crate::support::{
    Lab, answer, fail, finding, pass,
    replay::{claude, codex, gemini, recorded},
};

fn lab() -> Lab {
    Lab::replaying("echo x >> sub/c.txt", &[])
}

fn opinion(findings: &[Value]) -> Value {
    json!({"findings": findings, "questions": ["Is an empty list valid?"], "summary": "Read it."})
}

fn ballot(votes: &[(u32, bool)]) -> Value {
    json!({"votes": Vec::from_iter(votes.iter().map(|(n, agree)| json!({"n": n, "agree": agree, "reason": "I looked."})))})
}

fn sheet(rows: &[[u8; 2]]) -> Value {
    let rows = rows
        .iter()
        .zip(1..)
        .map(|(scores, n)| json!({"n": n, "scores": scores, "reason": format!("About {n}.")}));
    json!({"options": Vec::from_iter(rows), "summary": "Scored."})
}

#[test]
fn findings_are_matched_and_only_the_disputed_are_put_to_a_vote() {
    let lab = lab();
    let mut other = finding("<b>Leaks</b> a handle \x1b[2J```");
    other["scenario"] = "A second call.".into();
    lab.script(
        "codex",
        &[codex(opinion(&[finding("Crashes on empty input"), other]))],
    );
    lab.script(
        "claude",
        &[
            claude(&opinion(&[finding("An empty input crashes it")])),
            claude(&ballot(&[(2, false)])),
        ],
    );
    lab.script(
        "gemini",
        &[
            gemini(opinion(&[])),
            gemini(ballot(&[(1, true), (2, true), (9, true)])),
        ],
    );
    insta::assert_snapshot!(lab.run("codex-peek panel --markdown ../panel.md").exits(1));
    assert!(
        lab.read("panel.md")
            .starts_with("## codex-peek panel: needs-user")
    );
    assert!(lab.read("panel.md").contains("````\n1."));
    assert!(lab.sent("claude", 1).contains("+x"));
    assert!(!lab.sent("claude", 1).contains("Crashes"));
    assert!(lab.sent("claude", 2).contains("Leaks"));
    assert!(!lab.sent("claude", 2).contains("Crashes"));
    assert_eq!(
        (
            &*lab.sent("codex", 2),
            lab.json("proof list")["proofs"].clone()
        ),
        ("", json!([]))
    );
}

#[test]
fn one_fault_in_two_wordings_is_one_point() {
    let lab = lab();
    lab.script(
        "codex",
        &[
            codex(opinion(&[finding("Crashes on empty input")])),
            codex(ballot(&[(2, true)])),
        ],
    );
    lab.script(
        "claude",
        &[
            claude(&opinion(&[finding("Index out of range")])),
            claude(&ballot(&[(1, true)])),
        ],
    );
    let result = lab.json("panel --with codex,claude");
    let [point] = &result["points"].as_array().unwrap()[..] else {
        panic!("{result:#}");
    };
    assert_eq!(point["support"], "unanimous");
    assert!(
        point["agree"][1]["reason"]
            .as_str()
            .unwrap()
            .contains("Index out of range")
    );
}

#[test]
fn members_run_at_the_same_time() {
    let lab = lab();
    let meet = |own: &str, other: &str| {
        format!(
            "touch ~/{own}; timeout 20 sh -c 'until [ -e ~/{other} ]; do sleep 0.02; done' || exit\n"
        )
    };
    lab.script("codex", &[meet("a", "b") + &codex(opinion(&[]))]);
    lab.script("claude", &[meet("b", "a") + &claude(&opinion(&[]))]);
    let job = lab.peek("panel --background");
    assert!(
        lab.peek(&format!("job wait {job}"))
            .contains("complete: 2 of 2")
    );
}

#[test]
fn a_missing_member_or_vote_is_never_agreement() {
    let lab = lab();
    let claim = json!({"severity": "P1", "title": "Use a queue", "scenario": "", "fix": ""});
    let first = codex(opinion(&[claim]));
    for (steps, gap) in [
        (
            vec![recorded("claude-error-not-logged-in.jsonl", 1)],
            "not logged in",
        ),
        (
            vec![claude(&json!({"summary": "Sure."}))],
            "not the agreed JSON",
        ),
        (vec![claude(&opinion(&[]))], "no conclusion"),
        (
            vec![
                claude(&opinion(&[finding("Use a lock")])),
                claude(&ballot(&[])),
            ],
            "No vote on point",
        ),
    ] {
        lab.script("codex", &[first.clone(), codex(ballot(&[(2, true)]))]);
        lab.script("claude", &steps);
        let text = lab
            .run("codex-peek panel --shape panel --viewpoint cost --viewpoint risk Which")
            .exits(4);
        assert!(text.contains(gap), "{text}");
        assert!(text.contains("For (minority): codex"), "{text}");
        assert!(text.contains("partial"), "{text}");
        assert!(lab.sent("claude", 1).contains("viewpoint: risk"));
        assert!(!lab.sent("claude", 1).contains("+x"));
    }
}

#[test]
fn a_long_or_empty_answer_keeps_what_matters() {
    let lab = lab();
    let note =
        |n| json!({"severity": "P3", "title": format!("Note {n}"), "scenario": "", "fix": ""});
    let many: Vec<_> = (0..40)
        .map(note)
        .chain([finding("Deletes the data")])
        .collect();
    lab.script("codex", &[codex(opinion(&many))]);
    lab.script("claude", &[claude(&opinion(&[])), claude(&ballot(&[]))]);
    let text = lab.run("codex-peek panel Drop it").exits(4);
    for kept in [
        "1. [P1] sub/c.txt",
        "raised 41 points",
        "claude stated no conclusion",
        "Is an empty list valid?",
    ] {
        assert!(text.contains(kept), "{kept}\n{text}");
    }
}

#[test]
fn a_debate_sees_an_exact_tie_and_masks_its_criteria() {
    let lab = lab();
    let token = format!("ghp_{}", "a1B2".repeat(9));
    // The means 1.33 and 1.66 would lose to 1 and 2.
    lab.script("codex", &[codex(sheet(&[[2, 1], [1, 1]]))]);
    lab.script("claude", &[claude(&sheet(&[[1, 2], [2, 2]]))]);
    let debate = format!(
        "codex-peek panel --shape debate --criterion 'a, {token}' --criterion b=2 --option x --option y"
    );
    let text = lab
        .run(&format!("codex-peek job wait $({debate} --background)"))
        .exits(1);
    assert!(text.contains("tie"), "{text}");
    assert!(
        lab.sent("codex", 1).contains("- a, [masked]\n- b\n"),
        "{text}"
    );
    assert_eq!(
        lab.run(&format!("grep -rl {token} ~/.codex-peek")).stdout,
        ""
    );
}

#[test]
fn a_debate_ranks_by_weighted_scores_after_one_rebuttal() {
    let lab = lab();
    let named = |options: &[&str]| json!({ "options": options });
    lab.script(
        "codex",
        &[
            named(&["Files", "SQLite"]),
            sheet(&[[1, 1], [4, 5], [5, 1]]),
            sheet(&[[4, 5], [3, 1]]),
        ]
        .map(codex),
    );
    let steps = [
        named(&["sqlite.", "Redis"]),
        sheet(&[[2, 2], [3, 3], [5, 5]]),
        sheet(&[[4, 3], [4, 4]]),
    ];
    lab.script("claude", &steps.map(|step| claude(&step)));
    insta::assert_snapshot!(
        lab.run("codex-peek panel --shape debate --criterion speed --criterion ease=3 Where")
            .exits(1)
    );
    assert!(!lab.sent("codex", 2).contains("About"));
    assert!(lab.sent("codex", 3).contains("About"));
    assert!(!lab.sent("codex", 3).contains("Files"));

    lab.script("codex", &[codex(sheet(&[[5, 5], [1, 1]]))]);
    lab.script("claude", &[claude(&sheet(&[[9, 5], [1, 1]]))]);
    let text = lab
        .run("codex-peek panel --shape debate --criterion a --criterion b --option x --option y")
        .exits(4);
    assert!(text.contains("1. 5.00  x"), "{text}");
    assert!(
        text.contains("claude in round 1: it did not give option 1"),
        "{text}"
    );
}

#[test]
fn a_panel_that_cannot_sit_says_why() {
    let lab = Lab::replaying("", &[]);
    lab.write(".codex-peek/delegate.toml", "lanes.gemini.enabled = false");
    for (arguments, code, cause) in [
        ("", 3, "nothing has changed"),
        ("--with codex Why", 2, "two members"),
        ("--with codex,codex Why", 2, "named twice"),
        ("--with codex,claud Why", 2, "did you mean `claude`"),
        ("--with codex,gemini Why", 3, "turned off"),
        ("--option a --option b Why", 2, "`debate`"),
        ("--shape debate --criterion a=0 Why", 2, "weight"),
    ] {
        assert!(
            lab.run(&format!("codex-peek panel {arguments}"))
                .exits(code)
                .contains(cause),
            "{arguments}"
        );
    }
    assert!(
        lab.run("codex-peek peer codex gemini Why")
            .exits(3)
            .contains("turned off")
    );
    assert!(
        lab.run("cd; codex-peek peer codex claude Why")
            .exits(3)
            .contains("home folder")
    );
}

#[test]
fn at_the_gate_any_member_blocks_and_only_its_own_word_ends_its_finding() {
    let lab = Lab::replaying(
        "codex-peek config set reviewer.agent '[\"codex\", \"claude:opus\"]'",
        &[],
    );
    lab.script("codex", &[codex(pass())]);
    lab.script(
        "claude",
        &[fail(), answer("pass", &[], &[]), pass()].map(|step| claude(&step)),
    );
    let turn = lab.turn();
    turn.shell("echo 1 >> a.txt").stop().assert_held_by("F1");
    turn.shell("echo 2 >> a.txt")
        .say("F1 fixed: yes")
        .assert_held_by("F1");
    turn.shell("echo 3 >> a.txt")
        .say("F1 fixed: yes")
        .assert_ends_with("verified");
    let reviewers = lab.json("proof show")["reviewers"].clone();
    assert_eq!(
        [&reviewers[0]["agent"], &reviewers[1]["agent"]],
        ["codex", "claude"]
    );
    assert!(
        lab.read("replay-claude/call-2/arguments")
            .contains("--model=opus")
    );
    assert!(!lab.sent("codex", 3).contains("+2"));
}

#[test]
fn at_the_gate_a_missing_member_is_no_pass() {
    let lab = Lab::replaying("codex-peek config set reviewer.agent codex,claude", &[]);
    let seconded = fail();
    lab.script(
        "codex",
        &[fail(), answer("fail", &[], &[]), pass()].map(codex),
    );
    lab.script(
        "claude",
        &[
            claude(&seconded),
            recorded("claude-error-429-plan-limit.jsonl", 1),
        ],
    );
    let turn = lab.turn();
    turn.shell("echo 1 >> a.txt").stop().assert_held_by("F1");
    assert_eq!(
        lab.json("findings")["findings"][0]["by"],
        json!(["codex", "claude"])
    );
    let second = turn.shell("echo 2 >> a.txt").stop();
    assert!(second.held().contains("F1"), "{second:?}");
    assert!(
        second.told().contains("claude gave no verdict"),
        "{second:?}"
    );
    turn.shell("echo 3 >> a.txt")
        .stop()
        .assert_ends_with("claude hit a usage limit");
    assert_eq!(
        (&*lab.state(), &lab.json("findings")["findings"][0]["state"]),
        ("unverified", &json!("open"))
    );
}

#[test]
fn peers_end_early_when_one_accepts() {
    let lab = lab();
    let says = |message: &str, agrees| json!({"message": message, "agrees": agrees});
    lab.script(
        "codex",
        &[
            says("Lock A first.", true),
            says("Not quite.", false),
            says("Yes.", true),
        ]
        .map(codex),
    );
    lab.script("claude", &[claude(&says("No. \x1b[2J", false))]);
    let text = lab.peek("peer codex claude Which order");
    assert!(text.starts_with("A (codex)\n  Lock A first."), "{text}");
    assert!(text.contains("agreed after 5"), "{text}");
    assert!(!text.contains('\x1b'), "{text}");
    assert!(lab.sent("claude", 1).contains("Which order"));
    assert!(lab.sent("claude", 2).contains("Not quite."));
    lab.script("claude", &["exit 9".into()]);
    assert!(
        lab.run("codex-peek peer codex claude Again")
            .exits(4)
            .contains("B (claude): claude failed")
    );
}

#[test]
fn at_the_gate_no_members_finding_or_doubt_is_lost() {
    let lab = Lab::replaying("codex-peek config set reviewer.agent codex,claude", &[]);
    lab.script(
        "codex",
        &[fail(), answer("pass", &[], &["F1", "F2"])].map(codex),
    );
    let doubts = answer(
        "inconclusive",
        &[finding("Crashes on an empty input too")],
        &[],
    );
    lab.script(
        "claude",
        &[doubts, answer("pass", &[], &["F1", "F2"])].map(|step| claude(&step)),
    );
    let turn = lab.turn();
    let first = turn.shell("echo 1 >> a.txt; echo 1 >> b.txt").stop();
    assert!(first.held().contains("F2 [P1]"), "{first:?}");
    assert!(first.told().contains("claude gave no verdict"), "{first:?}");
    turn.shell("echo 2 >> a.txt")
        .stop()
        .assert_ends_with("verified");
    assert!(lab.sent("claude", 2).contains("=== b.txt"));
    assert!(!lab.sent("codex", 2).contains("=== b.txt"));
}

#[test]
fn opposite_answers_on_one_line_go_to_the_vote() {
    let lab = lab();
    lab.script(
        "codex",
        &[
            opinion(&[finding("The retry is safe")]),
            ballot(&[(2, false)]),
        ]
        .map(codex),
    );
    lab.script(
        "claude",
        &[
            opinion(&[finding("The retry is hardly safe")]),
            ballot(&[(1, false)]),
        ]
        .map(|step| claude(&step)),
    );
    let text = lab
        .run("codex-peek panel --change --markdown ../no/such.md Is it safe")
        .exits(4);
    assert!(text.contains("needs-user"), "{text}");
    assert!(text.contains("such.md"), "{text}");
    assert!(
        lab.sent("codex", 1).contains("Answer the question"),
        "{text}"
    );
}
