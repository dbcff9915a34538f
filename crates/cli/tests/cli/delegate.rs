//! `delegate`, with shell scripts as lanes.

use serde_json::{Value, json};

use crate::support::{Lab, fail, pass, replay::codex, wait_until};

/// Each lane keeps its prompts in `~/NAME-1`, `~/NAME-2` and so on, and has the number as `$n`.
fn with_lanes(lab: Lab, top: &str, lanes: &[(&str, &str)]) -> Lab {
    let table = |(name, script): &(&str, &str)| {
        let script = format!(
            "n=1; while ! mkdir ~/{name}-$n.lock 2>/dev/null; do n=$((n + 1)); done; cat > ~/{name}-$n; {script}"
        );
        format!(
            "[lanes.{name}]\ncommand = {}\n",
            json!(["sh", "-c", script])
        )
    };
    lab.write(
        ".codex-peek/delegate.toml",
        &format!(
            "default = \"own\"\n{top}\n{}",
            lanes.iter().map(table).collect::<String>()
        ),
    );
    lab
}

fn own(script: &str) -> Lab {
    with_lanes(Lab::empty().project(""), "", &[("own", script)])
}

fn task(lab: &Lab, arguments: &str) -> Value {
    let all = lab.json(&format!("delegate {arguments}"));
    assert!(all["tasks"].is_array(), "{all}");
    all["tasks"][0].clone()
}

fn lanes(task: &Value) -> Vec<&str> {
    task["attempts"]
        .as_array()
        .unwrap()
        .iter()
        .map(|attempt| attempt["lane"].as_str().unwrap())
        .collect()
}

#[test]
fn the_agent_gets_the_brief_and_the_uncommitted_work_and_its_patch_has_only_its_own() {
    let lab = own("cat draft.txt >> a.txt; echo All done");
    lab.sh("echo draft > draft.txt; echo edited >> b.txt");
    lab.write(
        ".claude/skills/neat/SKILL.md",
        "---\nname: neat\n---\nBe neat.\n",
    );
    let brief =
        "--outcome O --context C --constraint L --must M --must-not N --format F --skill neat";
    let said = lab.peek(&format!(
        "delegate {brief} --check 'grep draft a.txt' Copy the draft"
    ));
    assert!(said.contains("Passed: own changed 1 file in 1 attempt; 1 check ran, not reviewed"));
    assert!(said.contains("| All done"));
    insta::assert_snapshot!(lab.read("own-1"));
    lab.peek("run apply copy-the-draft");
    assert_eq!(
        lab.sh("cat a.txt; git status --short"),
        "one\ndraft\n M a.txt\n M b.txt\n?? draft.txt\n"
    );
    assert_eq!(
        lab.json("stats")["lanes"]["own"]["outcomes"],
        json!({"passed": 1})
    );
}

#[test]
fn a_patch_that_git_cannot_write_leaves_every_file_as_it_was() {
    let lab = own(
        "mkdir -p gen/deep lib; touch gen/deep/x lib/x; echo theirs >> sub/c.txt; rm b.txt link; ln -s a.txt b.txt; mkdir link; touch link/c.txt",
    );
    lab.sh("seq 20 > sub/c.txt; ln -s sub link; codex-peek delegate Work; echo mine > lib; sed -i 1s/1/mine/ sub/c.txt; chmod +x b.txt");
    let files = || {
        lab.sh("find . -path ./.git -prune -o -printf '%p %y %m %l\\n' | sort; cat lib b.txt sub/c.txt")
    };
    let before = files();
    assert!(
        lab.run("codex-peek run apply work")
            .exits(3)
            .contains("nothing was changed")
    );
    assert_eq!(files(), before);
    assert!(
        lab.run("codex-peek run apply ''")
            .exits(2)
            .contains("empty")
    );
    assert!(
        lab.run("cd; mv repo moved; codex-peek run apply work")
            .exits(3)
            .contains("apply --3way")
    );
}

#[test]
fn a_patch_never_lands_on_lines_that_only_look_the_same() {
    let lab = own("sed -i 5aadded a.txt");
    lab.sh("{ echo first; seq 8; echo second; seq 8; } > a.txt; cp a.txt ../base; codex-peek delegate Work");
    let refused = lab
        .run("sed -i 5s/4/mine/ a.txt; codex-peek run apply work")
        .exits(3);
    assert!(refused.contains("does not fit"), "{refused}");
    assert!(!lab.read("repo/a.txt").contains("added"), "{refused}");
    assert!(
        lab.run("codex-peek run clean; git gc -q --prune=now; codex-peek run apply work")
            .exits(3)
            .contains("no longer has")
    );
    lab.sh("cp ../base a.txt; git add a.txt; sed -i 3s/2/mine/ a.txt; chmod 600 a.txt; codex-peek run apply work");
    assert!(
        lab.run("codex-peek run apply work")
            .exits(3)
            .contains("already applied")
    );
    assert_eq!(lab.sh("grep -n 'added\\|mine' a.txt"), "3:mine\n6:added\n");
    assert_eq!(lab.sh("find a.txt -perm 600"), "a.txt\n");
}

#[test]
fn a_patch_applies_through_gits_conversions() {
    let lab = own("echo added >> a.txt");
    lab.sh("echo 'a.txt ident eol=crlf' > .gitattributes; echo '$Id$' > a.txt; git add -A; git commit -qm x; rm a.txt; git checkout -q .");
    lab.sh("codex-peek delegate Work; codex-peek run apply work");
    assert!(lab.read("repo/a.txt").ends_with(" $\r\nadded\r\n"));
}

#[test]
fn a_run_fails_that_drops_the_users_stash_or_is_checked_on_other_content() {
    let lab = own("echo bad >> a.txt; git stash drop -q");
    let said = lab
        .run("echo mine >> b.txt; git stash -q; codex-peek delegate Work")
        .exits(1);
    assert!(said.contains("git stash store"), "{said}");
    let checks = "--check 'sed -i s/bad/good/ a.txt' --check '! grep bad a.txt'";
    assert!(
        own("echo bad >> a.txt")
            .run(&format!("codex-peek delegate {checks} Work"))
            .exits(1)
            .contains("a check rewrote a.txt")
    );
}

#[test]
fn a_secret_in_a_task_reaches_neither_the_agent_nor_a_name() {
    let lab = own("echo x >> a.txt");
    let said =
        lab.sh("codex-peek delegate password=hunter2secret99 is wrong; git branch; cat ~/own-1");
    assert!(said.contains("password=[masked]"), "{said}");
    assert!(!said.contains("hunter2"), "{said}");
}

#[test]
fn a_forbidden_name_covers_a_folder_that_the_agent_makes() {
    let lab = own("mkdir secrets; touch secrets/key");
    assert!(
        lab.run("codex-peek delegate --forbid secrets Work")
            .exits(1)
            .contains("secrets/key (explicitly-forbidden)")
    );
}

#[test]
fn a_mistake_in_the_routes_names_its_file_and_key() {
    let lab = Lab::empty().project("mkdir -p ~/.codex-peek");
    for (step, cause) in [
        ("echo 'default = \"nope\"' >", "`default`: `nope`"),
        (
            "echo 'routes.deep.effort = \"low\"' >",
            "`deep` needs `lanes`",
        ),
        ("ln -sf nowhere", "No such file"),
    ] {
        let said = lab
            .run(&format!(
                "{step} ~/.codex-peek/delegate.toml; codex-peek delegate Work"
            ))
            .stderr;
        assert!(said.contains(cause), "{said}");
        assert!(said.contains("delegate.toml"), "{said}");
    }
}

#[test]
fn a_retry_hears_of_the_failure_and_goes_on_from_the_work() {
    let lab = own("echo try-$n >> a.txt");
    let done = task(
        &lab,
        "--check 'grep -q try-2 a.txt || { echo not yet; false; }' Do it",
    );
    assert!(done["cause"].is_null(), "{done:#}");
    assert!(lab.read("own-2").contains("not yet"), "{done:#}");
    assert!(
        lab.read(done["patch"].as_str().unwrap())
            .contains("+try-1\n+try-2\n")
    );
    let failed = task(&lab, "--check false Do it");
    assert_eq!(
        (&failed["cause"], lanes(&failed).len()),
        (&json!("checks"), 3)
    );
    assert!(
        lab.run("codex-peek run apply do-it-")
            .exits(2)
            .contains("several")
    );
    assert!(
        lab.run(&format!(
            "codex-peek run apply {}",
            failed["attempts"][2]["run"]
        ))
        .exits(3)
        .contains("--force")
    );
}

#[test]
fn alternating_failures_are_stuck() {
    let lab = own("echo $((n % 2)) > a.txt");
    let failed = task(
        &lab,
        "--retry until-stuck --check 'date -u +%FT%T.%NZ; pwd; cat a.txt; false' Do it",
    );
    assert_eq!((&failed["stuck"], lanes(&failed).len()), (&json!(true), 3));
}

#[test]
fn escalation_passes_over_what_is_stuck_disabled_or_unavailable() {
    let top = "escalate = [\"own\", \"gemini\", \"codex\", \"poor\", \"best\"]\nlanes.gemini.enabled = false";
    let scripts = [
        ("own", "true"),
        ("poor", "echo 'Rate limit reached' >&2; false"),
        ("best", "echo x >> a.txt"),
    ];
    let lab = with_lanes(Lab::empty().project(""), top, &scripts);
    let done = task(&lab, "--retry escalate Do it");
    assert_eq!(lanes(&done), ["own", "own", "codex", "poor", "best"]);
    let causes: Vec<_> = done["attempts"]
        .as_array()
        .unwrap()
        .iter()
        .map(|attempt| attempt["cause"].as_str())
        .collect();
    assert_eq!(
        causes[1..],
        [
            Some("no-change"),
            Some("not-installed"),
            Some("rate-limit"),
            None
        ]
    );
    assert!(
        lab.run("codex-peek delegate --to gemini Do it")
            .exits(3)
            .contains("no lane of this route (gemini) is enabled")
    );
    assert!(
        lab.run("codex-peek delegate --to quik Do it")
            .exits(2)
            .contains("quick")
    );
    assert!(
        lab.run("codex-peek delegate --to codex Do it")
            .exits(1)
            .contains("Failed (not-installed) after 1 attempt")
    );
}

#[test]
fn deep_plans_works_and_has_the_patch_reviewed() {
    let script = "if grep -q 'Change no file yet' ~/own-$n; then echo Step one; else echo try-$n >> a.txt; fi";
    let lab = with_lanes(
        Lab::replaying("", &[codex(fail()), codex(pass())]),
        "",
        &[("own", script)],
    );
    let done = task(&lab, "--deep Do it");
    assert!(done["proof"].is_string(), "{done:#}");
    assert_eq!(done["attempts"][0]["cause"], "review", "{done:#}");
    assert!(lab.read("own-2").contains("Step one"));
    assert!(lab.read("own-4").contains("Crashes on empty input"));
    lab.peek(&format!("run apply {}", done["attempts"][1]["run"]));
    assert!(lab.peek("proof verify").contains("reviewed"));
}

#[test]
fn a_review_without_a_verdict_is_no_pass_and_no_reason_to_try_again() {
    let lab = with_lanes(
        Lab::replaying("", &[codex("Looks fine")]),
        "",
        &[("own", "echo x >> a.txt")],
    );
    let failed = task(&lab, "--review Do it");
    assert_eq!(
        (&failed["cause"], lanes(&failed).len()),
        (&json!("unreviewed"), 1)
    );
}

#[test]
fn tasks_run_at_once_and_in_the_background() {
    let lab =
        own("while [ ! -e ~/own-2 ]; do sleep 0.05; done; grep -o 'file-.' ~/own-$n | xargs touch");
    let job = lab.peek("delegate --background --jobs 2 'Make file-x' 'Make file-y'");
    let tasks = &lab.json(&format!("job wait {job}"))["result"]["delegated"];
    assert_eq!(
        (&tasks[0]["files"], &tasks[1]["files"]),
        (&json!(["file-x"]), &json!(["file-y"])),
        "{tasks:#}"
    );

    let lab = own("sleep 60");
    let job = lab.peek("delegate --background Do it");
    wait_until("the agent runs", || lab.home.join("own-1").exists());
    assert!(lab.peek(&format!("job cancel {job}")).contains("cancelled"));
    assert!(lab.peek("run list").contains("cancelled"));
}

#[test]
fn submodules_are_there_and_work_inside_one_is_never_dropped() {
    let lab = own(
        "case $n in 1) cat lib/x.txt >> a.txt ;; *) echo x | tee -a a.txt >> lib/x.txt ;; esac",
    );
    lab.sh(
        "git init -q ../lib; (cd ../lib; echo x > x.txt; git add .; git commit -qm x); git submodule add -q ../lib lib
        git commit -qm lib; git init -q unborn; touch unborn/file",
    );
    assert_eq!(task(&lab, "Read it")["files"], json!(["a.txt"]));
    assert!(lab.peek("run clean").starts_with("Removed 1 worktree"));
    let failed = task(&lab, "--attempts 1 Edit it");
    assert!(
        failed["explanation"]
            .as_str()
            .unwrap()
            .contains("lib (inside-submodule)"),
        "{failed:#}"
    );
    assert!(
        lab.peek("run clean")
            .contains("no patch can hold the repository in lib")
    );
    lab.sh("rm -r ~/.codex-peek/runs/*/edit-it-*");
    assert!(lab.peek("run clean").starts_with("Removed 1 worktree"));
    assert!(!lab.sh("git branch").contains("edit-it"));
}

#[test]
fn a_breach_of_policy_is_not_tried_again() {
    let failed = task(&own("git commit --allow-empty -m x"), "Do it");
    assert_eq!(
        (&failed["cause"], lanes(&failed).len()),
        (&json!("policy"), 1)
    );
}

#[test]
fn agy_is_judged_by_its_result_event() {
    let lab = Lab::empty().project("");
    for (status, cause) in [("SUCCESS", Value::Null), ("INTERRUPTED", json!("crash"))] {
        let result = json!({"event": "result", "result": {"status": status, "response": "Did it"}});
        let script = format!(
            "#!/bin/sh\n[ $1 != models ] || exec printf 'm-2-oak\\nm-10-oak\\n'\ncat > ~/heard; echo \"$@\" >> a.txt; echo '{result}'"
        );
        lab.write("bin/agy", &script);
        lab.sh("chmod +x ~/bin/agy");
        let done = task(&lab, "--to writing --family oak --attempts 1 Do it");
        assert_eq!(
            (&done["cause"], &done["attempts"][0]["model"]),
            (&cause, &json!("m-10-oak"))
        );
        assert!(lab.read("heard").starts_with(r#"{"event":"user""#));
        assert!(
            !lab.read(done["patch"].as_str().unwrap())
                .contains("dangerously")
        );
    }
}

#[test]
fn a_mistake_in_the_routes_names_its_line() {
    let lab = with_lanes(
        Lab::empty().project(""),
        "[routes.mine]\nlane = \"codex\"",
        &[],
    );
    let said = lab.run("codex-peek delegate Do it").exits(2);
    assert!(said.contains("delegate.toml"), "{said}");
    assert!(said.contains("line 3"), "{said}");
    assert!(said.contains("`lanes`"), "{said}");
}

#[test]
fn no_attempt_is_paid_for_while_a_check_lacks_the_ignored_files_that_it_needs() {
    let lab = own("echo mended >> a.txt");
    lab.write(
        "repo/node_modules/.bin/test",
        "#!/bin/sh\ngrep mended a.txt",
    );
    lab.sh("chmod +x node_modules/.bin/test; echo node_modules >> .gitignore; touch private.log");
    let delegate = "codex-peek delegate --check node_modules/.bin/test Mend it";

    let told = lab.run(delegate).exits(1);
    assert!(told.contains("needs node_modules"), "{told}");
    assert!(told.contains(".worktreeinclude"), "{told}");
    let told = lab
        .run("codex-peek delegate --check 'no-such-linter .' Mend it")
        .exits(1);
    assert!(told.contains("which is not installed"), "{told}");
    assert!(!lab.home.join("own-1").exists());

    // The check is red before the task, which is there to mend it.
    lab.write("repo/.worktreeinclude", "\u{feff}node_modules/\r\n");
    let told = lab.sh(&format!("{delegate} --check '! test -e private.log'"));
    assert!(told.contains("changed 1 file in 1 attempt"), "{told}");
}

#[test]
fn a_check_imports_the_patch_where_the_checkout_is_installed_as_editable() {
    let lab = own("echo 'raise ImportError' > src/shop.py");
    lab.sh("mkdir src; echo > src/shop.py; echo __pycache__ >> .gitignore; python3 -m venv --without-pip ~/venv");
    lab.sh("for folder in ~/venv/lib/*/site-packages; do echo $PWD/src > $folder/shop.pth; done");
    let check = format!("{}/venv/bin/python -c 'import shop'", lab.home.display());
    lab.sh(&check);

    let told = lab
        .run(&format!("codex-peek delegate --check \"{check}\" Break it"))
        .exits(1);
    assert!(told.contains("ImportError"), "{told}");
}

#[test]
fn a_filter_whose_key_stays_with_the_checkout_does_not_stop_a_task() {
    let lab = own("touch vault; git status && echo more >> a.txt");
    let cipher = "test -e $(git rev-parse --git-dir)/key && tr a-z n-za-m";
    lab.sh(&format!(
        "touch .git/key; git config filter.crypt.clean '{cipher}'; git config filter.crypt.smudge '{cipher}'
        git config filter.crypt.required true; echo 'vault filter=crypt' > .gitattributes; echo plain > vault
        git add -A; git commit -qm vault"
    ));
    assert!(lab.peek("delegate Add more").contains("changed 1 file"));
    lab.peek("run apply add-more");
    assert_eq!(lab.sh("cat vault a.txt"), "plain\none\nmore\n");
    lab.peek("run clean");
    assert_eq!(lab.sh("git branch"), "* main\n");

    let lab = with_lanes(lab, "", &[("own", "echo more >> vault")]);
    let told = lab.run("codex-peek delegate Edit the vault").exits(1);
    assert!(told.contains("Failed (boundary)"), "{told}");
}

#[test]
fn a_worktree_that_cannot_be_filled_is_not_left_behind() {
    let lab = own("true");
    lab.sh("printf '\\377\\376\\000' > .worktreeinclude");
    assert!(!lab.run("codex-peek delegate Work").stderr.is_empty());
    assert_eq!(
        lab.sh("git worktree list | wc -l; git branch"),
        "1\n* main\n"
    );
}

#[test]
fn a_check_is_said_not_to_start_only_for_what_the_agent_cannot_supply() {
    let lab = own("echo true > smoke.sh; chmod +x smoke.sh; echo true > typo.sh");
    lab.sh(
        "mkdir -p web/node_modules/.bin; touch web/index.js web/node_modules/.bin/vitest
        echo node_modules >> .gitignore; echo ecoh > typo.sh",
    );
    for (check, need) in [
        (
            "cd web && node_modules/.bin/vitest",
            "needs web/node_modules",
        ),
        ("sh -c vitest || exit 2", "needs web/node_modules"),
        ("CI=1 nosuch", "needs nosuch"),
        ("cd web && /opt/nosuch/tool", "needs /opt/nosuch/tool"),
    ] {
        let told = lab
            .run(&format!("codex-peek delegate --check '{check}' Work"))
            .exits(1);
        assert!(told.contains(need), "{told}");
    }
    assert!(!lab.home.join("own-1").exists());
    lab.peek("delegate --check ./smoke.sh --check 'sh typo.sh' --check 'cat smoke.sh' Work");
}

#[test]
fn what_a_check_does_before_the_agent_neither_helps_the_patch_nor_escapes_the_audit() {
    let lab = own("echo more >> a.txt");
    let mends = "! grep two b.txt || { echo mended > b.txt; false; }";
    let told = lab
        .run(&format!("codex-peek delegate --check '{mends}' Work"))
        .exits(1);
    assert!(told.contains("Failed (checks)"), "{told}");

    let told = lab
        .run("codex-peek delegate --check 'git config core.hooksPath mine' Work")
        .exits(1);
    assert!(told.contains("Failed (policy)"), "{told}");
}

#[test]
fn an_included_file_that_the_base_does_not_ignore_is_not_copied() {
    let lab = own("test ! -e .env && echo more >> a.txt");
    lab.sh("echo KEY=secret > .env; echo .env | tee .worktreeinclude >> .gitignore; git add -A; git commit -qm ignore");
    lab.peek("delegate --base HEAD~1 Work");
}
