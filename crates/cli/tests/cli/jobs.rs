//! Links, questions and background jobs.

use serde_json::json;

use crate::support::{
    Lab, fail, pass,
    replay::{THREAD, codex},
    wait_until,
};

#[test]
fn a_thread_is_linked_as_soon_as_it_exists_and_gets_the_rules() {
    let started = codex("").lines().nth(1).unwrap().to_owned();
    let lab = Lab::replaying(
        "codex-peek rule add --reviewer 'No unwrap.'",
        &[format!("echo '{started}'; exit 1"), codex("Yes.")],
    );
    lab.run("codex-peek ask --allow-new Hello").exits(4);
    assert_eq!(lab.sh("echo Again | codex-peek ask --net"), "Yes.\n");
    assert!(lab.requests::<2>()[1].ends_with("- No unwrap.\n\nAgain\n"));
    assert!(lab.arguments(2).contains(THREAD));
    assert!(lab.arguments(2).contains("network={enabled=true}"));
}

#[test]
fn an_answer_from_another_thread_than_the_pin_is_refused() {
    let lab = Lab::replaying("", &[codex("Hello.")]);
    let session = lab.turn();
    for id in ["pinned-1", &session.id] {
        lab.write(
            &format!(".codex/sessions/2027/01/01/rollout-2027-01-01T00-00-00-{id}.jsonl"),
            "",
        );
    }
    assert!(
        lab.run(&format!("codex-peek link {}", session.id))
            .exits(3)
            .contains("implementer's own")
    );
    lab.peek("link pinned");
    assert!(
        lab.run("codex-peek ask Hello")
            .exits(3)
            .contains("cannot find or resume")
    );
    assert_eq!(lab.json("status")["link"]["thread"], "pinned-1");
}

#[test]
fn a_job_outlives_its_caller_and_can_be_waited_for_again() {
    let lab = Lab::replaying(
        "echo x >> a.txt",
        &[format!(
            "until [ -e ~/go ]; do sleep 0.05; done\n{}",
            codex(fail())
        )],
    );
    let id = lab.peek("review --background");
    let id = id.trim();
    assert!(
        lab.run(&format!("codex-peek job wait {id} --timeout 0.1s"))
            .exits(3)
            .contains("still running")
    );
    assert_eq!(lab.json("ask-active status")["jobId"], id);
    lab.write("go", "");
    for action in ["wait", "result"] {
        assert!(
            lab.run(&format!("codex-peek job {action} {id}"))
                .exits(1)
                .contains("Crashes on empty input")
        );
    }
    assert_eq!(lab.json("job list")["jobs"][0]["state"], "done");
    lab.run("codex-peek job result ../../x").exits(2);
}

#[test]
fn a_job_keeps_its_deadline_and_a_cancelled_one_starts_no_cooldown() {
    let lab = Lab::replaying(
        "echo x >> a.txt",
        &["sleep 60".into(), codex(pass()), "sleep 60".into()],
    );
    let id = lab.peek("review --background");
    wait_until("the reviewer runs", || {
        !lab.read("replay/call-1/request").is_empty()
    });
    assert!(
        lab.run("codex-peek uninstall --yes --purge")
            .exits(3)
            .contains("a job is running")
    );
    assert!(
        lab.peek(&format!("job cancel {id}"))
            .contains("is cancelled")
    );
    lab.turn()
        .shell("echo y >> a.txt")
        .stop()
        .assert_ends_with("verified");
    let waited = lab.run("codex-peek config set reviewer.timeout 1s; codex-peek job wait $(codex-peek ask --allow-new --background Hello)");
    assert!(waited.exits(4).contains("timed out"));
}

#[test]
fn the_node_tools_verbs_work() {
    let lab = Lab::replaying("", &[codex("An answer.")]);
    lab.run("codex-peek ask-start Hello").exits(3);
    let started: serde_json::Value =
        serde_json::from_str(&lab.peek("ask-start --force-new --force-resend Hello")).unwrap();
    assert_eq!(
        lab.peek(&format!("ask-wait {}", started["jobId"])),
        "An answer.\n"
    );
    assert_eq!(
        json!([lab.peek("timeout"), lab.json("ask-active status")["active"]]),
        json!(["10m\n", false])
    );
}
