//! A large change is reviewed in parts, which together must cover it.

use serde_json::json;

use crate::support::{
    Lab, answer, pass,
    replay::{codex, recorded},
};

/// About 180 kB in each of three folders.
const LARGE: &str = "for d in p q r; do mkdir $d; for n in $(seq 18); do seq -f \"let $d${n}_%g = 1;\" 600 > $d/m$n.rs; done; done";

/// A reviewer that takes `step` for the part which has `q/m1.rs`, and passes the others.
fn for_the_middle_part(step: &str) -> String {
    let mine = "grep -qs '^=== q/m1.rs' \"$REQUEST\"";
    format!(
        "if {mine}; then\n{step}\nelse\n{}\nfi",
        codex(answer("pass", &[], &[]))
    )
}

fn fault_in_the_middle() -> String {
    let finding = json!({"severity": "P1", "title": "Shadows a name", "file": "q/m1.rs", "line": 1, "scenario": "", "fix": ""});
    codex(answer("fail", &[finding], &[]))
}

#[test]
fn every_line_is_in_one_part_and_a_folder_stays_together() {
    let lab = Lab::replaying("", &[codex(pass())]);
    lab.turn()
        .shell(LARGE)
        .stop()
        .assert_ends_with("passed 54 files, in 3 parts");
    for request in lab.requests::<3>() {
        let files: Vec<_> = request
            .lines()
            .filter_map(|line| line.strip_prefix("=== "))
            .collect();
        assert_eq!(files.len(), 18);
        assert!(
            files.iter().all(|file| file[..2] == files[0][..2]),
            "{files:?}"
        );
        assert_eq!(request.matches(" = 1;\n").count(), 18 * 600);
        assert!(request.contains("Make the change"));
    }
    assert!(lab.peek("proof show").contains("in 3 parts"));
}

#[test]
fn one_long_file_is_cut_between_lines_and_keeps_their_numbers() {
    let lab = Lab::replaying("", &[codex(pass())]);
    lab.turn()
        .shell("seq 60000 > long.txt")
        .stop()
        .assert_ends_with("verified: codex");
    let mut numbers = Vec::<u32>::new();
    for request in lab.requests::<3>() {
        let mut lines = request.lines().skip_while(|line| !line.starts_with("@@"));
        let header = lines.next().unwrap();
        let piece: Vec<_> = lines.filter_map(|line| line.strip_prefix('+')).collect();
        assert!(header.contains(&format!(" +{}", piece[0])), "{header}");
        numbers.extend(piece.iter().map(|number| number.parse::<u32>().unwrap()));
    }
    numbers.sort();
    assert_eq!(numbers, Vec::from_iter(1..=60000));
}

#[test]
fn a_fault_in_one_part_holds_the_turn_and_its_fix_takes_one_call() {
    let first = for_the_middle_part(&fault_in_the_middle());
    let lab = Lab::replaying("", &[first.clone(), first.clone(), first, codex(pass())]);
    let turn = lab.turn();
    turn.shell(LARGE).stop().assert_held_by("Shadows a name");
    turn.shell("echo mended >> q/m1.rs")
        .say("F1 fixed: yes")
        .assert_ends_with("verified: codex");

    let [.., second_round] = lab.requests::<4>();
    assert!(second_round.contains("+mended"));
    assert!(second_round.len() < 10_000);
}

#[test]
fn a_part_without_a_verdict_keeps_the_rest_from_passing() {
    let steps = [
        recorded("codex-usage-limit.jsonl", 1),
        codex("Looks fine."),
        codex(answer("inconclusive", &[], &[])),
        codex(answer("fail", &[], &[])),
    ];
    for step in steps {
        let lab = Lab::replaying("", &[for_the_middle_part(&step)]);
        lab.turn()
            .shell(LARGE)
            .stop()
            .assert_ends_with("NOT verified");
        assert_eq!(lab.state(), "unverified");
    }
}

#[test]
fn a_part_that_went_unjudged_is_sent_again_in_the_next_round() {
    let unjudged = codex(answer("inconclusive", &[], &[]));
    let first = format!(
        "grep -qs '^=== r/m1.rs' \"$REQUEST\" && {{\n{unjudged}\nexit; }}\n{}",
        for_the_middle_part(&fault_in_the_middle())
    );
    let lab = Lab::replaying("", &[first.clone(), first.clone(), first, codex(pass())]);
    let turn = lab.turn();
    turn.shell(LARGE).stop().assert_held_by("Shadows a name");
    turn.shell("echo mended >> q/m1.rs")
        .say("F1 fixed: yes")
        .assert_ends_with("verified: codex");

    let requests = lab.requests::<6>();
    assert!(requests[3..].concat().contains("=== r/m1.rs"));
    assert_eq!(requests[3..].concat().matches("Shadows a name").count(), 1);
}

#[test]
fn past_the_limit_nothing_is_verified_whatever_the_reviewer_reads() {
    let listing = json!({"type": "item.completed", "item": {"type": "command_execution", "command": "ls", "exit_code": 0, "status": "completed"}});
    let lab = Lab::replaying(
        "mkdir data",
        &[format!("echo '{listing}'\n{}", codex(pass()))],
    );
    let work =
        "for n in $(seq 20); do seq -f \"$n,%g\" 12000 > data/$n.csv; done; echo by-hand > z.rs";
    let reply = lab.turn().shell(work).stop();
    reply.assert_ends_with("NOT verified");
    reply.assert_ends_with("over the size limit of a review");
    let [request] = lab.requests();
    assert!(request.contains("+by-hand"));

    lab.peek("config set gate.ignore '[\"data/\"]'");
    assert!(lab.peek("review").contains("Verified"));
}
