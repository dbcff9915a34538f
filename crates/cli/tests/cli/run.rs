//! `run`, with a shell script as the agent.

use serde_json::{Value, json};

use crate::support::{Finished, Lab, fail, pass, replay::codex, wait_until};

/// Writes `~/task.json`, whose agent is `script` with the prompt as `$1`.
fn contract(lab: &Lab, script: &str, more: Value) {
    let mut task = json!({
        "version": 1, "taskId": "task", "repository": "repo", "objective": "Make the change",
        "allowedPaths": ["sub/**", "a.txt"], "forbiddenPaths": ["b.txt", "**/.env"], "acceptanceCriteria": ["It works"],
        "requiredChecks": [], "harness": {"command": "sh", "args": ["-ec", script, "sh", "{prompt}"]},
    });
    task.as_object_mut()
        .unwrap()
        .extend(more.as_object().unwrap().clone());
    lab.write("task.json", &task.to_string());
}

fn run(lab: &Lab, script: &str, more: Value) -> Value {
    contract(lab, script, more);
    run_file(lab, "task.json")
}

fn run_file(lab: &Lab, file: &str) -> Value {
    let Finished {
        code,
        stdout,
        stderr,
    } = lab.run(&format!("codex-peek run ../{file}"));
    let report: Value = serde_json::from_str(&stdout).expect(&stderr);
    assert_eq!(
        (code, &report),
        (
            i32::from(report["status"] != "passed"),
            &read(lab, &report["reportPath"])
        )
    );
    report
}

fn read(lab: &Lab, path: &Value) -> Value {
    serde_json::from_str(&lab.read(path.as_str().unwrap())).unwrap()
}

fn text(report: &Value, key: &str) -> String {
    report[key].as_str().unwrap().to_owned()
}

fn lab() -> Lab {
    Lab::empty().project("")
}

#[test]
fn a_passed_run_leaves_the_checkout_alone_until_it_is_applied() {
    let lab = lab();
    let script = r"printf 'caf\351\n' >> a.txt; printf '\0\1' > sub/bin; rm sub/c.txt; git init -q sub/in; echo x > sub/in/x";
    let report = run(
        &lab,
        script,
        json!({"requiredChecks": ["echo made > out.txt"]}),
    );
    assert_eq!(
        report["boundary"]["changedFiles"],
        json!(["a.txt", "sub/bin", "sub/c.txt", "sub/in/x"]),
        "{report:#}"
    );
    assert_eq!(
        (&report["status"], &report["boundary"]["writtenByChecks"]),
        (&json!("passed"), &json!(["out.txt"]))
    );
    assert_eq!(lab.sh("git status --short"), "");

    lab.sh("echo mine >> a.txt");
    assert!(
        lab.run("codex-peek run apply task")
            .exits(3)
            .contains("a.txt")
    );
    assert_eq!(
        lab.sh("git status --short; git checkout -q a.txt"),
        " M a.txt\n"
    );
    lab.peek("run apply task");
    lab.sh(r"printf 'one\ncaf\351\n' | cmp a.txt; test -f sub/in/x; test ! -e sub/c.txt; git diff --cached --quiet");
    assert!(
        lab.run("codex-peek run apply task")
            .exits(3)
            .contains("already applied")
    );
    assert!(
        lab.peek("run clean")
            .contains("no patch can hold the repository in sub/in")
    );
}

#[test]
fn no_write_hides_from_the_boundary() {
    for (script, path, reason) in [
        ("git mv b.txt sub/b.txt", "b.txt", "explicitly-forbidden"),
        (
            "git update-index --assume-unchanged b.txt; echo TWO > b.txt",
            "b.txt",
            "explicitly-forbidden",
        ),
        (
            "mkdir new; echo '*' > new/.gitignore",
            "new/.gitignore",
            "not-allowed",
        ),
        (
            "mkdir sub/d.log; echo x > sub/d.log/.env",
            "sub/d.log/.env",
            "explicitly-forbidden",
        ),
        ("ln -s ../../x sub/link", "sub/link", "symlink-escape"),
        ("ln -s ../.git sub/link", "sub/link", "symlink-escape"),
    ] {
        let report = run(&lab(), script, json!({}));
        assert_eq!(
            report["boundary"]["violations"],
            json!([{"path": path, "reason": reason}]),
            "{script}: {report:#}"
        );
    }
    let report = run(&lab(), "echo x > x.log; ln -s ../a.txt sub/link", json!({}));
    assert_eq!(
        (&report["status"], &report["boundary"]["ignoredFiles"]),
        (&json!("passed"), &json!(["x.log"]))
    );
}

#[test]
fn the_repository_is_audited_by_its_state() {
    for (script, violation) in [
        ("git -C . commit -am x || true", "`git commit` was tried"),
        ("git -c alias.save=commit save -am x", "HEAD was moved"),
        ("git tag mine", "refs/tags/mine was changed"),
        ("git stash -q; echo x >> a.txt", "refs/stash was changed"),
        (
            "git init -q --bare ~/up; ~/bin/git push -q ~/up HEAD:refs/heads/x",
            "`git push` was run",
        ),
        ("git config alias.x y", "config was changed"),
        (
            "echo x > ~/repo/.git/hooks/pre-commit",
            "pre-commit was changed",
        ),
        (
            "echo x >> ~/repo/b.txt",
            "b.txt was changed in the user's checkout",
        ),
    ] {
        let report = run(&lab(), &format!("echo x >> a.txt; {script}"), json!({}));
        assert!(
            report["failureReasons"].to_string().contains(violation),
            "{script}: {report:#}"
        );
    }
    let report = run(
        &lab(),
        "echo x >> a.txt",
        json!({"requiredChecks": ["git branch sneaky"]}),
    );
    assert_eq!(
        report["gitPolicy"]["refChanges"][0]["ref"],
        "refs/heads/sneaky"
    );
}

#[test]
fn the_users_own_commits_and_a_tests_repository_fail_nothing() {
    let user = "env -u GIT_COMMITTER_EMAIL -u GIT_TRACE2_EVENT ~/bin/git -C ~/repo";
    let script = format!(
        "echo x >> a.txt; echo y >> ~/repo/b.txt; {user} commit -qam y; {user} tag v1
        git init -q ~/scratch; git -C ~/scratch commit -q --allow-empty -m x"
    );
    let report = run(&lab(), &script, json!({}));
    assert_eq!(report["status"], "passed", "{report:#}");
    assert_eq!(
        report["gitPolicy"]["otherRefChanges"]
            .as_array()
            .unwrap()
            .len(),
        2
    );
}

#[test]
fn checks_get_no_keys_and_acceptance_checks_stay_hidden() {
    let mut lab = lab();
    lab.set("SOME_KEY", "key");
    lab.write(
        "hidden.sh",
        r#"test -z "$SOME_KEY" && grep -q "$2" "$1/a.txt""#,
    );
    let hidden =
        |word| json!([{"id": "hidden", "runner": "shell", "script": "hidden.sh", "args": [word]}]);
    let objective = "Keep $& and {worktree} as they are";
    let script = r#"printf %s "$1$SOME_KEY" > a.txt"#;
    let more = |word| json!({"objective": objective, "requiredChecks": ["test -z \"$SOME_KEY\""], "acceptanceChecks": hidden(word)});
    let report = run(&lab, script, more("key$"));
    let heard = lab.read(&(text(&report, "worktree") + "/a.txt"));
    assert_eq!(report["status"], "passed", "{report:#}");
    assert!(heard.contains(objective), "{report:#}");
    assert!(!heard.contains("hidden"), "{report:#}");
    assert_eq!(
        run(&lab, script, more("absent"))["failureReasons"],
        json!(["the acceptance check hidden exited with 1"])
    );
    assert!(
        run(&lab, "echo x >> a.txt; echo true > ~/hidden.sh", more("x"))
            .to_string()
            .contains("changed during the run")
    );
}

#[test]
fn every_ending_has_a_report() {
    let lab = lab();
    let blocked = run(
        &lab,
        "touch ~/ran",
        json!({"baselineChecks": ["false", "true"]}),
    );
    assert_eq!(
        (
            &blocked["status"],
            &blocked["harness"],
            &blocked["patchPath"]
        ),
        (&json!("blocked"), &Value::Null, &Value::Null)
    );
    assert_eq!(blocked["baselineChecks"][1]["exitCode"], 0);
    assert!(!lab.home.join("ran").exists());
    for (more, reason) in [
        (json!({}), "the agent changed nothing"),
        (
            json!({"harness": {"command": "absent"}}),
            "absent was not found",
        ),
        (
            json!({"harness": {"command": "sh", "args": ["-c", "echo x >> a.txt; exit 3"]}}),
            "exited with 3",
        ),
        (
            json!({"harness": {"command": "sh", "args": ["-c", "trap 'exit 0' TERM; sleep 60"], "timeoutMs": 1000}}),
            "timed out",
        ),
    ] {
        let report = run(&lab, "true", more);
        assert_eq!(report["status"], "failed", "{report:#}");
        assert!(
            report["failureReasons"][0]
                .as_str()
                .unwrap()
                .contains(reason),
            "{report:#}"
        );
    }
    contract(
        &lab,
        "echo x >> a.txt; echo $$ > ~/pid; exec sleep 60",
        json!({}),
    );
    let child = lab.spawn("exec codex-peek run ../task.json", &lab.repo, "");
    wait_until("the agent runs", || lab.read("pid").ends_with('\n'));
    assert!(lab.peek("run clean").contains("still running"));
    lab.sh(&format!("kill -INT {}", child.id()));
    let report: Value = serde_json::from_str(&Finished::of(child).stdout).unwrap();
    assert_eq!(report["failureReasons"][0], "sh was cancelled");
    assert_eq!(report["boundary"]["changedFiles"][0], "a.txt");
    lab.sh("! kill -0 $(cat ~/pid) 2>/dev/null");
}

#[test]
fn a_faulty_contract_is_refused_with_its_cause_and_starts_nothing() {
    let lab = lab();
    for (more, cause) in [
        (json!({"allowedPath": []}), "unknown field `allowedPath`"),
        (json!({"allowedPaths": ["sub"]}), "write `sub/**`"),
        (json!({"allowedPaths": ["**", "!b.txt"]}), "forbiddenPaths"),
        (json!({"taskId": "../x"}), "`taskId`"),
        (json!({"baseCommit": "nope"}), "`nope` names no commit"),
        (
            json!({"execution": {"worktreeRoot": "inside"}}),
            "must lie outside",
        ),
        (
            json!({"acceptanceChecks": [{"id": "in", "runner": "shell", "script": "repo/a.txt"}]}),
            "must lie outside",
        ),
        (json!({"skills": {"names": []}}), "{skillPatch}"),
    ] {
        contract(&lab, "true", more);
        let said = lab.run("codex-peek run ../task.json").exits(2);
        assert!(said.contains(cause), "{said}");
    }
    assert_eq!(lab.sh("git branch --format '%(refname:short)'"), "main\n");
    contract(&lab, "echo x >> a.txt", json!({}));
    lab.write(
        "task.json",
        &format!(
            "\u{feff}{}\r\n",
            lab.read("task.json").replace(",\"", ",\r\n\t\"")
        ),
    );
    assert_eq!(run_file(&lab, "task.json")["status"], "passed");
}

#[test]
fn a_repair_starts_from_its_parents_commit_and_patch() {
    let lab = lab();
    let parent = run(
        &lab,
        r#"case $1 in *"It is wrong"*) echo mended ;; *) echo first ;; esac >> a.txt"#,
        json!({}),
    );
    lab.sh("echo moved > b.txt; git commit -qam moved");
    let finding =
        json!({"id": "f1", "severity": "P1", "title": "Wrong", "description": "It is wrong here"});
    let repair = json!({"parentContract": "task.json", "iteration": 1, "findings": [finding]});
    lab.write(
        "repair.json",
        &json!({"version": 1, "taskId": "repair", "repair": repair}).to_string(),
    );
    let report = run_file(&lab, "repair.json");
    assert_eq!(
        (&report["baseCommit"], &report["lineage"]["parentRunId"]),
        (&parent["baseCommit"], &parent["runId"])
    );
    assert!(
        lab.read(&text(&report, "patchPath"))
            .contains("+first\n+mended\n")
    );
    contract(&lab, "true", json!({"forbiddenPaths": []}));
    assert!(
        lab.run("codex-peek run ../repair.json")
            .exits(3)
            .contains("task.json has changed")
    );
    lab.write(
        "repair.json",
        &lab.read("repair.json").replace("task.json", "repair.json"),
    );
    assert!(
        lab.run("codex-peek run ../repair.json")
            .exits(2)
            .contains("one more than")
    );
}

#[test]
fn a_skill_that_is_changed_fails_the_run() {
    let lab = lab();
    lab.write(
        "skills/neat/SKILL.md",
        "---\r\nname: neat\r\ndescription: Be neat\r\n---\r\nBe neat.\r\n",
    );
    let more = |script: &str| {
        let harness = json!({"command": "sh", "args": ["-ec", script, "{skillPatch}", "{prompt}"]});
        json!({"skills": {"names": ["neat"], "root": "skills", "invocation": "explicit"}, "harness": harness})
    };
    let report = run(
        &lab,
        "",
        more(r#"grep -q customSkillDirs "$0"; echo "$1" | head -1 > a.txt"#),
    );
    assert_eq!(report["skills"]["verified"], true);
    assert!(lab.read(&text(&report, "patchPath")).contains("+/neat"));
    let report = run(
        &lab,
        "",
        more("echo x | tee -a a.txt >> $DSH_BUNDLED_SKILL_DIR/neat/SKILL.md"),
    );
    assert_eq!(
        report["failureReasons"],
        json!(["the skill neat was changed"])
    );
}

#[test]
fn a_review_is_checked_and_never_replaced() {
    let lab = Lab::replaying("", &[codex(fail()), codex(pass())]);
    let failed = run(&lab, "echo x >> b.txt", json!({}));
    let record = |status: &str, blockers: &[&str]| {
        let review = json!({"version": 1, "runId": failed["runId"], "taskId": "task", "status": status, "summary": "So", "findings": [], "blockers": blockers});
        lab.write("review.json", &review.to_string());
        lab.run(&format!(
            "codex-peek run record-review {} ../review.json",
            failed["reportPath"]
        ))
    };
    assert!(
        record("approved", &[])
            .exits(2)
            .contains("needs a passed run")
    );
    assert!(
        record("blocked", &["Out of bounds"])
            .exits(0)
            .contains("reviewPath")
    );
    assert!(
        record("blocked", &["Again"])
            .exits(3)
            .contains("never replaced")
    );

    for status in ["changes-requested", "approved"] {
        let report = run(
            &lab,
            "echo audited >> a.txt",
            json!({"requiredChecks": ["echo afterwards >> a.txt"]}),
        );
        let recorded = lab.json(&format!(
            "run codex-review {} ../bin/codex",
            report["reportPath"]
        ));
        assert_eq!(
            (&recorded["review"]["status"], &recorded["review"]),
            (&json!(status), &read(&lab, &recorded["reviewPath"]))
        );
    }
    for request in lab.requests::<2>() {
        assert!(request.contains("+audited"));
        assert!(!request.contains("+afterwards"));
    }
}

#[test]
fn clean_keeps_all_that_no_patch_holds() {
    let lab = lab();
    let [saved, edited, lost] = [(); 3].map(|()| {
        run(
            &lab,
            "echo x >> a.txt",
            json!({"requiredChecks": ["touch out"]}),
        )
    });
    lab.write(&(text(&edited, "worktree") + "/by-hand.txt"), "precious");
    lab.write(&text(&lost, "patchPath"), "");
    assert!(
        lab.run(&format!("codex-peek run apply {}", lost["runId"]))
            .exits(4)
            .contains("not the patch that was audited")
    );
    let said = lab.peek("run clean");
    assert!(said.contains("by-hand.txt is not in its patch"), "{said}");
    assert!(said.contains("Removed 1 worktree"), "{said}");
    assert!(
        !lab.sh("git branch; git worktree list")
            .contains(&text(&saved, "runId"))
    );
    lab.peek(&format!("run apply {}", saved["runId"]));
    assert!(lab.peek("run list").contains("passed, applied"));
}

#[test]
fn clean_keeps_an_old_file_that_was_moved_in() {
    let lab = lab();
    lab.write("notes", "precious");
    let done = run(
        &lab,
        "echo x >> a.txt",
        json!({"baselineChecks": ["touch out"]}),
    );
    // File times are coarse. The sleep dates the move clearly after the end of the run.
    let said = lab.sh(&format!(
        "sleep 0.05; mv ~/notes {}; codex-peek run clean",
        done["worktree"]
    ));
    assert!(said.contains("notes is not in its patch"), "{said}");
}

#[test]
fn the_published_schemas_are_current() {
    for name in ["task", "repair", "result", "review"] {
        let path = format!(
            "{}/../../docs/schemas/{name}.schema.json",
            env!("CARGO_MANIFEST_DIR")
        );
        assert_eq!(
            std::fs::read_to_string(path).unwrap(),
            Lab::empty().peek(&format!("run schema {name}")),
            "{name}"
        );
    }
}
