//! A file counts as reviewed only if the reviewer was shown it, and a change cannot hide its own files.

use serde_json::json;

use crate::support::{Lab, fail, pass, replay::codex};

const LFS: &str = "git config filter.lfs.clean 'git-lfs clean -- %f'";

#[test]
fn a_change_cannot_hide_its_source() {
    for (prepare, work) in [
        (
            "",
            "echo '* linguist-generated' > .gitattributes; echo FAULT >> a.txt",
        ),
        (
            "",
            "echo 'c.txt linguist-generated' > sub/.gitattributes; echo FAULT >> sub/c.txt",
        ),
        (
            "",
            "mkdir -p .git/info; echo '* linguist-generated' > .git/info/attributes; echo FAULT >> a.txt",
        ),
        (
            LFS,
            "echo '*.py filter=lfs' > .gitattributes; echo FAULT > new.py",
        ),
        ("", "echo FAULT > .env.ts"),
        (
            "",
            "mkdir -p .github/workflows; echo FAULT > .github/workflows/secrets.yml",
        ),
        ("", "printf 'FAULT\\0\\n' > new.py"),
        (
            "",
            "printf 'version https://git-lfs.github.com/spec/v1\\nFAULT\\n' > new.py",
        ),
        ("", "echo new.py >> .gitignore; echo FAULT > new.py"),
        (
            "",
            "echo lib/ >> .gitignore; mkdir -p lib/deep; echo FAULT > lib/deep/new.py",
        ),
        (
            "",
            "mkdir -p .git/info; echo new.py >> .git/info/exclude; echo FAULT > sub/new.py",
        ),
        (
            "echo x > mine.py",
            "echo mine.py >> .gitignore; echo FAULT >> mine.py",
        ),
    ] {
        let lab = Lab::replaying(prepare, &[codex(pass())]);
        lab.turn()
            .shell(work)
            .stop()
            .assert_ends_with("verified: codex");
        let [request] = lab.requests();
        assert!(request.contains("+FAULT"), "{work}: {request}");
    }
}

#[test]
fn a_new_ignore_rule_sends_nothing_that_was_ignored_or_is_built() {
    let prepare = "mkdir -p .git/info; echo private.md >> .git/info/exclude";
    let lab = Lab::replaying(prepare, &[codex(pass())]);
    let work =
        "printf 'node_modules\\nout\\n.env\\n*.md\\n' >> .gitignore; mkdir node_modules out cache
        echo HIDDEN | tee node_modules/x.js .env private.md run.log cache/x out/$(seq -s ' out/' 60)
        echo '*' > cache/.gitignore";
    lab.turn()
        .shell(work)
        .stop()
        .assert_ends_with("ignore rules hide it: out, node_modules, cache.");
    let [request] = lab.requests();
    assert!(!request.contains("HIDDEN"), "{request}");
}

#[test]
fn a_file_behind_a_new_ignore_rule_is_followed_until_it_passes() {
    let lab = Lab::replaying("", &[codex(fail()), codex(pass())]);
    let mut turn = lab.turn();
    turn.shell("echo new.py >> .gitignore; echo fault > new.py")
        .stop()
        .assert_held_by("F1");
    turn.send("SessionEnd", json!({}));
    turn.again()
        .shell("echo mended > new.py")
        .say("F1 fixed: yes")
        .assert_ends_with("verified: codex");
    turn.again()
        .shell("echo later > new.py")
        .stop()
        .assert_silent();
}

#[test]
fn a_file_that_was_only_named_is_said_to_be_and_has_its_own_label() {
    let prepare =
        "echo 'gen.rs linguist-generated' > .gitattributes; git add -A; git commit -qm attributes";
    let lab = Lab::replaying(prepare, &[codex(pass())]);
    let reply = lab
        .turn()
        .shell("echo x | tee gen.rs prod.tfvars >> a.txt")
        .stop();
    reply.assert_ends_with(
        "passed 1 file. Not shown to it: gen.rs (generated), prod.tfvars (holds secrets).",
    );
    assert!(
        lab.peek("proof verify")
            .starts_with("reviewed     a.txt\nnot-shown    gen.rs\nnot-shown    prod.tfvars\n")
    );
}

#[test]
fn a_change_of_only_such_files_runs_the_checks_and_calls_no_model() {
    let lab = Lab::replaying(
        "codex-peek config set gate.checks '[\"grep -q good Cargo.lock\"]'",
        &[],
    );
    let turn = lab.turn();
    turn.shell("echo bad > Cargo.lock; printf '\\0\\1\\2' > logo.png")
        .stop()
        .assert_held_by("grep");
    let reply = turn.shell("echo good > Cargo.lock").stop();
    assert_eq!(
        reply.told(),
        "codex-peek: not shown: no reviewer saw Cargo.lock (lock file), logo.png (binary). 1 check passed."
    );
    let [] = lab.requests();
    assert_eq!(lab.state(), "clean");
    assert!(
        lab.peek("proof verify")
            .starts_with("not-shown    Cargo.lock\nnot-shown    logo.png\n")
    );
}

#[test]
fn hidden_content_does_not_become_reviewed_by_a_rename() {
    let lab = Lab::replaying(
        "echo x > app.key; git add -A; git commit -qm x",
        &[codex(pass())],
    );
    lab.turn()
        .shell("mv app.key app.js; echo x >> a.txt")
        .stop()
        .assert_ends_with("Not shown to it: app.js");
}
