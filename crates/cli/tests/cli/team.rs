//! A team's contract, and proofs that survive a colleague's edits.

use serde_json::json;

use crate::support::{Lab, pass, replay::codex};

#[test]
fn the_repositorys_contract_is_told_once_a_session_and_never_run() {
    let lab = Lab::replaying("", &[codex(pass())]);
    lab.write(
        "repo/codex-peek.toml",
        "\u{feff}[gate]\r\nchecks = ['touch ~/ran']\r\n",
    );
    for command in ["on", "status", "doctor", "setup --yes"] {
        let said = lab.run(&format!("codex-peek {command}")).stdout;
        assert!(
            said.contains("is not in force: it differs in gate.checks"),
            "{said}"
        );
    }
    let mut session = lab.session();
    assert!(session.prompt("Go").told().contains("config import"));
    session
        .shell("echo x >> a.txt")
        .stop()
        .assert_ends_with("verified");
    session.prompt("Go on").assert_silent();
    assert!(!lab.home.join("ran").exists());

    lab.peek("config import codex-peek.toml");
    assert!(lab.peek("status").contains("codex-peek.toml is in force"));
    assert_eq!(lab.peek("config get verify"), "code\n");
    lab.session().prompt("Go").assert_silent();

    lab.write("repo/codex-peek.toml", "[gate]\nround = 2\n");
    assert!(
        session
            .prompt("Pulled")
            .told()
            .contains("line 2: unknown key `round`")
    );
    lab.peek("off");
    lab.session().prompt("Go").assert_silent();
}

#[test]
fn personal_choices_stay_at_home() {
    let lab = Lab::replaying("", &[]);
    let choices = [
        "reviewers.local.command '[\"true\"]'",
        "reviewer.agent local",
        "reviewer.model qwen",
        "language ko",
        "gate.rounds 2",
    ];
    for choice in choices {
        lab.peek(&format!("config set {choice}"));
    }
    let own = lab.json("config get");
    lab.peek("config export codex-peek.toml");
    let shared = lab.json("config export");
    assert_eq!(
        [&shared["language"], &shared["reviewer"]["agent"]],
        ["en", "codex"]
    );
    assert_eq!(shared["reviewers"], json!({}));
    assert_eq!(shared["gate"]["rounds"], 2);
    assert_eq!(lab.json("config export --personal"), own);
    assert_eq!(lab.json("config import codex-peek.toml"), own);

    // A model belongs to its agent, so it does not go to the one that the team has chosen.
    lab.write("repo/codex-peek.toml", "reviewer.agent = 'claude'");
    let imported = lab.json("config import codex-peek.toml");
    assert_eq!(
        [&imported["language"], &imported["reviewer"]["agent"]],
        ["ko", "claude"]
    );
    assert_eq!(imported["reviewer"]["model"], json!(null));

    lab.write("empty.toml", "\n");
    assert!(
        lab.run("codex-peek config import ~/empty.toml")
            .exits(2)
            .contains("no setting")
    );
}

/// Two reviewed turns on a branch, rebased over a colleague's edits two lines from theirs.
fn rebased() -> Lab {
    let lab = Lab::replaying(
        "seq -f 'entry %g' 40 > log.txt; git add -A; git commit -qm log; git switch -qc pr",
        &[codex(pass())],
    );
    lab.turn()
        .shell("sed -i '3a first draft\\nof mine' log.txt; git commit -qam one")
        .stop();
    lab.turn()
        .shell("sed -i 's/first draft/final words/; /entry 20/d' log.txt; git commit -qam two")
        .stop();
    lab.sh("git switch -q main; sed -i 's/entry 2$/theirs/; 35a theirs too' log.txt; git commit -qam theirs");
    lab.sh("git switch -q pr; git rebase -q main");
    lab
}

#[test]
fn proofs_follow_a_clean_rebase_into_another_clone() {
    let lab = rebased();
    assert!(
        lab.peek("proof verify main..HEAD")
            .starts_with("reviewed     log.txt")
    );
    lab.peek("proof export main..HEAD --output ~/proofs.json");
    assert!(!lab.read("proofs.json").contains("final words"));
    let verify = "git clone -q --no-local . ~/ci; cd ~/ci; codex-peek proof verify origin/main..HEAD --from ~/proofs.json";
    assert!(lab.sh(verify).starts_with("reviewed     log.txt"));
}

#[test]
fn an_edit_by_hand_is_named_by_its_lines_and_reviewed_alone() {
    let lab = rebased();
    lab.sh("sed -i 's/entry 30/by hand/' log.txt; chmod +x a.txt; git commit -qam hand");
    let said = lab.run("codex-peek proof verify main..HEAD").exits(1);
    assert!(
        said.contains("  log.txt, line 31: changed outside any review\n"),
        "{said}"
    );
    assert!(
        said.contains("  a.txt: no review has seen this file\n"),
        "{said}"
    );

    lab.sh(said.split('`').nth(1).unwrap());
    let [_, _, remedy] = lab.requests();
    assert!(remedy.contains("-entry 30\n+by hand\n"), "{remedy}");
    assert!(!remedy.contains("+final words"), "{remedy}");
    lab.peek("proof verify main..HEAD");
    assert_eq!(lab.state(), "verified");
}

#[test]
fn a_reviewed_line_that_is_indented_or_moved_by_hand_is_uncovered() {
    for edit in ["s/^final/ final/", "/final words/{h;d}; /entry 9$/G"] {
        let lab = rebased();
        lab.sh(&format!("sed -i '{edit}' log.txt; git commit -qam hand"));
        lab.run("codex-peek proof verify main..HEAD").exits(1);
    }
}

#[test]
fn a_blobless_clone_is_reviewed_with_its_old_side_or_not_verified() {
    let mut lab = Lab::replaying(
        "git config uploadpack.allowFilter true; git switch -qc pr; echo changed > a.txt; git commit -qam x
        for name in ci offline; do git clone -q --filter=blob:none file://$PWD ~/$name; done",
        &[codex(pass())],
    );
    lab.repo = lab.home.join("ci");
    lab.peek("review --base origin/main");
    assert!(lab.requests::<1>()[0].contains("-one\n+changed"));

    lab.repo = lab.home.join("offline");
    let said = lab
        .run("git remote set-url origin ~/gone; codex-peek review --base origin/main")
        .exits(4);
    assert!(said.contains("what it held before is not known"), "{said}");
}

#[test]
fn a_move_counts_as_one_file() {
    let lab = Lab::replaying("", &[codex(pass())]);
    let reply = lab.turn().shell("mv a.txt b.txt sub").stop();
    reply.assert_ends_with("passed 2 files");
}
