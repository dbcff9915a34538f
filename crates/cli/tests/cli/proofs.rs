//! Proofs that follow commits and travel.

use serde_json::{Value, json};

use crate::support::{Lab, pass, replay::codex};

fn labels(lab: &Lab, arguments: &str) -> Value {
    let verification = lab.json(&format!("proof verify {arguments}"));
    let paths = verification["paths"]
        .as_array()
        .unwrap_or_else(|| panic!("{verification}"));
    paths
        .iter()
        .map(|found| {
            (
                found["path"].as_str().unwrap().to_owned(),
                found["coverage"].clone(),
            )
        })
        .collect()
}

#[test]
fn each_path_gets_the_label_of_its_weakest_step() {
    let lab = Lab::replaying(
        "git tag start; codex-peek config set gate.ignore '[\"*.md\"]'",
        &[codex(pass())],
    );
    lab.turn()
        .shell("echo 1 >> a.txt; echo 1 >> b.txt; git mv sub/c.txt moved.txt; echo 1 > hand.txt; echo 1 > notes.md")
        .stop();
    lab.turn()
        .shell("echo 2 >> a.txt; git add -A; git commit -qm one")
        .stop();
    lab.sh(
        "codex-peek config set reviewer.agent none; codex-peek config set gate.checks '[\"true\"]'",
    );
    lab.turn().shell("echo 2 >> b.txt").stop();
    lab.sh("echo 2 >> hand.txt; git commit -qam two");
    let expected = json!({"a.txt": "reviewed", "b.txt": "checks-only", "hand.txt": "uncovered", "moved.txt": "reviewed", "notes.md": "ignored", "sub/c.txt": "reviewed"});
    assert_eq!(labels(&lab, "start..HEAD"), expected);
    lab.run("codex-peek proof verify start").exits(1);
    lab.peek("proof verify start..HEAD~");
}

#[test]
fn proofs_hold_through_line_ending_conversion_and_submodules() {
    let prepare =
        "git init -q ../lib; (cd ../lib; echo x > x.txt; git add .; git commit -qm x); git submodule add -q ../lib lib
        echo '* text=auto' > .gitattributes; git add -A; git commit -qm lib; git tag start";
    let lab = Lab::replaying(prepare, &[codex(pass())]);
    lab.turn()
        .shell("printf 'new\\r\\n' > a.txt; echo y >> lib/x.txt")
        .stop();
    lab.sh("git -C lib commit -qam y; git commit -qam y");
    assert_eq!(
        labels(&lab, "start"),
        json!({"a.txt": "reviewed", "lib/x.txt": "reviewed"})
    );
}

#[test]
fn proofs_travel_as_a_file_or_as_notes() {
    let mut lab = Lab::replaying("git tag start", &[codex(pass())]);
    lab.turn()
        .shell("echo x >> a.txt; git commit -qam x")
        .stop();
    lab.sh("codex-peek proof export start..HEAD -o ~/proofs.json; codex-peek proof export --notes start..HEAD; codex-peek proof export --notes start");
    assert_eq!(
        lab.sh("git notes --ref codex-peek show HEAD")
            .lines()
            .count(),
        1
    );
    lab.sh("git clone -q . ../clone; git -C ../clone fetch -q origin 'refs/notes/*:refs/notes/*'");
    lab.write(
        "windows.json",
        &format!("\u{feff}{}", lab.read("proofs.json").replace('\n', "\r\n")),
    );
    lab.repo = lab.home.join("clone");
    let covered = [
        "",
        "--from ~/proofs.json",
        "--from ~/windows.json",
        "--notes",
    ]
    .map(|source| labels(&lab, &format!("start {source}"))["a.txt"] == "reviewed");
    assert_eq!(covered, [false, true, true, true]);
    assert!(
        lab.run("codex-peek proof verify start --from a.txt")
            .exits(4)
            .contains("a.txt is damaged")
    );
}

/// The first shell block after `heading` in the manual.
fn recipe(heading: &str) -> String {
    let manual =
        std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/proofs.md"))
            .unwrap();
    manual
        .split_once(heading)
        .unwrap()
        .1
        .split_once("```sh\n")
        .unwrap()
        .1
        .split_once("```")
        .unwrap()
        .0
        .to_owned()
}

#[test]
fn the_manuals_recipes_work() {
    let lab = Lab::replaying(
        "git clone -q --bare . ../up; git remote add origin ../up; git fetch -q; git remote set-head origin main",
        &[codex(pass())],
    );
    lab.write("repo/.git/hooks/pre-push", &recipe("## A pre-push hook"));
    lab.sh("chmod +x .git/hooks/pre-push; git switch -qc topic");
    lab.turn()
        .shell("echo x >> a.txt; git commit -qam x")
        .stop();
    lab.sh("codex-peek proof export main..topic --notes; git push -q origin refs/notes/codex-peek");
    lab.sh("git push -q origin topic; echo by-hand >> b.txt; git commit -qam y");
    assert!(
        lab.run("git push -q origin topic")
            .exits(1)
            .contains("uncovered    b.txt")
    );
    lab.sh(
        "git push -q origin :topic; git switch -q main; echo > codex-peek.toml; git add -A; git commit -qm contract",
    );
    lab.sh("git push -q --no-verify origin main; git switch -q topic");
    lab.sh(&recipe("## In CI"));
    assert!(lab.requests::<2>()[1].contains("+by-hand"));
    assert!(lab.read("tmp/review.md").contains("pass"));
}
