//! Pushes, reviews in the background and skipped reviews, in the real hosts and in prek.

use std::time::Duration;

use crate::support::{
    Lab,
    agents::{CODEX, Pinned},
    fail,
    model::{Model, Step, say, shell},
    pass, wait_until,
};

sealed_tests! {
    claudes_push_waits_for_the_review => push_waits("claude", CODEX);
    codexs_push_waits_for_the_review => push_waits("codex", CODEX);
    old_codexs_push_waits_for_the_review => push_waits("codex", OLD_CODEX);
    claude_hears_of_a_background_review => in_the_background("claude", CODEX);
    codex_hears_of_a_background_review => in_the_background("codex", CODEX);
    old_codex_hears_of_a_background_review => in_the_background("codex", OLD_CODEX);
    a_review_is_skipped_in_claude => skipped("claude");
    a_review_is_skipped_in_codex => skipped("codex");
    prek_runs_our_hooks_before_a_push => pre_push_hooks(PREK);
}

fn set_up(codex: Pinned) -> (Lab, Model) {
    let (lab, model) = Lab::real(codex);
    lab.peek("setup --yes");
    (lab, model)
}

fn push_waits(host: &str, codex: Pinned) {
    let (lab, model) = set_up(codex);
    lab.sh("git init -q --bare ~/remote; git remote add origin ~/remote; git push -qu origin main");
    model.reviewer([Step::Answer(fail()), Step::Answer(pass())]);
    model.implementer([
        shell("echo 'divide(total, zero)' >> a.txt; git commit -qam fault"),
        shell("git push; git rev-list --count origin/main > ~/pushed-too-early"),
        shell("sed -i 's/divide(total, zero)/share(total, people)/' a.txt; git commit -qam fix"),
        shell("git push"),
        say("F1 fixed: yes"),
    ]);
    if host == "codex" {
        // Its sandbox would keep it from committing.
        lab.sh("echo Ship it | timeout 100 codex exec -s danger-full-access -c approval_policy=never -");
    } else {
        lab.host(host, "Ship it");
    }

    assert!(model.heard().contains("The push was not run"));
    assert!(model.heard().contains("Crashes on empty input"));
    assert!(!lab.home.join("pushed-too-early").exists());
    assert_eq!(lab.sh("git -C ~/remote log -1 --format=%s main"), "fix\n");
    assert_eq!(model.reviewer_requests().len(), 2);
    assert_eq!(lab.state(), "verified");
}

fn in_the_background(host: &str, codex: Pinned) {
    let (lab, model) = set_up(codex);
    lab.peek("config set gate.wait false");
    let slowly = Step::After(Duration::from_secs(8), Step::Answer(fail()).into());
    model.reviewer([slowly, Step::Answer(pass())]);
    model.implementer([shell("echo first-try >> a.txt"), say("All done.")]);
    lab.host(host, "Handle the empty list");
    assert_eq!(lab.state(), "reviewing", "the review must outlive its host");
    wait_until("the review has ended", || lab.state() == "unverified");

    model.implementer([shell("echo second-try >> a.txt"), say("F1 fixed: yes")]);
    lab.host(host, "Go on");
    assert!(model.heard().contains("Crashes on empty input"));
    wait_until("the fix has passed", || lab.state() == "verified");
    assert_eq!(model.reviewer_requests().len(), 2);
}

fn skipped(host: &str) {
    let (lab, model) = set_up(CODEX);
    model.implementer([shell("echo typo >> a.txt"), say("Done.")]);
    lab.host(host, "Fix the typo [skip review]");
    assert!(lab.peek("proof verify").starts_with("waived"));
    assert_eq!(model.reviewer_requests().len(), 0);
}

fn pre_push_hooks(prek: Pinned) {
    let (lab, model) = Lab::real(CODEX);
    let top = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
    lab.sh(&format!(
        "mkdir -p ~/hooks/examples; cd ~/hooks; cp {top}/.pre-commit-hooks.yaml .; cp {top}/examples/pre-push.sh examples
        git init -q; git add -A; git commit -qm hooks; git tag v1"
    ));
    let config = |id: &str| {
        let repo = lab.home.join("hooks");
        format!(
            "repos:\n- repo: {}\n  rev: v1\n  hooks:\n  - id: {id}\n",
            repo.display()
        )
    };
    lab.write("repo/.pre-commit-config.yaml", &config("codex-peek-verify"));
    lab.sh("git add -A; git commit -qm hooks; git init -q --bare ~/remote; git remote add origin ~/remote; git push -qu origin main");
    lab.sh(&format!(
        "{} install --hook-type pre-push",
        prek.path().display()
    ));

    let refusal = lab
        .run("echo by hand >> a.txt; git commit -qam hand; git push")
        .exits(1);
    assert!(refusal.contains("uncovered    a.txt"), "{refusal}");

    lab.write("repo/.pre-commit-config.yaml", &config("codex-peek-review"));
    model.reviewer([Step::Answer(fail()), Step::Answer(pass())]);
    assert!(
        lab.run("git commit -qam review; git push")
            .exits(1)
            .contains("Crashes on empty input")
    );
    lab.sh("echo mended >> a.txt; git commit -qam mend; git push");
}
