//! A linked thread that is in use, busy, archived or gone.

use std::time::Duration;

use crate::support::{
    Finished, Lab,
    agents::{CODEX, Pinned},
    model::{Model, Step, say},
    pass, wait_until,
};

sealed_tests! {
    codex_keeps_a_link => kept(CODEX, "codex");
    old_codex_keeps_a_link => kept(OLD_CODEX, "codex");
    claude_keeps_a_link => kept(CODEX, "claude");
    a_busy_thread_is_forked => busy();
    an_archived_thread_is_replaced => lost(CODEX, "codex", "codex archive $THREAD", "archived");
    an_archived_old_thread_is_replaced => lost(OLD_CODEX, "codex", "codex archive $THREAD", "archived");
    a_gone_thread_is_replaced => lost(CODEX, "codex", "rm -r ~/.codex/sessions ~/.codex/*.sqlite*", "cannot find");
    a_gone_claude_session_is_replaced => lost(CODEX, "claude", "rm -r ~/.claude/projects", "cannot find");
}

fn linked(codex: Pinned, reviewer: &str) -> (Lab, Model) {
    let (mut lab, model) = Lab::real(codex);
    lab.peek(&format!("config set reviewer.agent {reviewer}"));
    let thread = lab.json("ask --allow-new Remember the pelican")["thread"].clone();
    lab.set("THREAD", thread.as_str().unwrap());
    model.reviewer([Step::Answer(pass())]);
    (lab, model)
}

fn kept(codex: Pinned, reviewer: &str) {
    let (lab, model) = linked(codex, reviewer);
    lab.sh("codex-peek unlink; codex-peek link --last | grep $THREAD");
    lab.turn()
        .shell("echo x >> a.txt")
        .stop()
        .assert_ends_with("verified");
    assert!(
        model.reviewer_requests()[0]
            .to_string()
            .contains("Remember the pelican")
    );
    model.implementer([say("A pelican.")]);
    assert_eq!(lab.sh("echo Which bird | codex-peek ask"), "A pelican.\n");
    assert!(lab.peek("show").contains("> Which bird"));
    assert_eq!(
        lab.peek("statusline .").contains("% left"),
        reviewer == "codex"
    );
}

fn busy() {
    let (lab, model) = linked(CODEX, "codex");
    model.implementer([Step::After(Duration::from_secs(60), say("Late.").into())]);
    let mut other = lab.spawn("exec codex exec resume $THREAD -", &lab.repo, "Hold on");
    wait_until("the thread is in use", || {
        model.implementer_requests().len() == 2
    });
    assert!(
        lab.run("codex-peek ask Hello")
            .exits(3)
            .contains("open elsewhere")
    );
    lab.turn()
        .shell("echo x >> a.txt")
        .stop()
        .assert_ends_with("a fork of it");
    assert!(
        model.reviewer_requests()[0]
            .to_string()
            .contains("Remember the pelican")
    );
    assert_eq!(lab.state(), "verified");
    other.kill().unwrap();
    Finished::of(other);
}

fn lost(codex: Pinned, reviewer: &str, lose: &str, cause: &str) {
    let (lab, _model) = linked(codex, reviewer);
    lab.sh(lose);
    assert!(lab.run("codex-peek ask Hello").exits(3).contains(cause));
    lab.turn()
        .shell("echo x >> a.txt")
        .stop()
        .assert_ends_with("a fresh one");
    assert_eq!(lab.state(), "verified");
}
