//! Whose change is it?

use serde_json::json;

use crate::support::{Lab, Reply, fail, pass, replay::codex};

const OTHER_BRANCH: &str =
    "git switch -qc other; echo theirs >> b.txt; git commit -qam theirs; git switch -q main";
const UPSTREAM: &str =
    "git clone -q . ../up; git remote add origin ../up; git fetch -q; git branch -qu origin/main
    (cd ../up; echo theirs >> b.txt; git commit -qam theirs)";
const SUBMODULE: &str = "git init -q ../lib; (cd ../lib; echo x > x.txt; git add .; git commit -qm x); git submodule add -q ../lib lib; git commit -qm lib";
/// `other` has changed the first line of a long file and all of another. Here, its last line has an uncommitted change.
const DIVERGED: &str =
    "seq 20 > a.txt; git commit -qam long; git switch -qc other; sed -i 1s/1/theirs/ a.txt
    echo theirs > sub/c.txt; git commit -qam theirs; git switch -q main; echo precious >> a.txt";
const CONFLICT: &str =
    "git switch -qc other; echo theirs | tee -a a.txt >> b.txt; git commit -qam theirs; git switch -q main
    echo precious >> a.txt; git commit -qam x";
const REFTABLE: &str =
    "rm -rf .git; git init -q --ref-format=reftable; git add -A; git commit -qm start";

fn failing(prepare: &str) -> Lab {
    Lab::replaying(prepare, &[codex(fail())])
}

fn passing(prepare: &str) -> Lab {
    Lab::replaying(prepare, &[codex(pass())])
}

/// Each row: what is there before, what the turn runs, what the request must hold, and what it must not.
macro_rules! reviewed {
    ($($name:ident: $prepare:expr, $command:expr => $seen:expr, not $unseen:expr;)*) => {$(
        #[test]
        fn $name() {
            let lab = failing(&$prepare);
            lab.turn().shell($command).stop().assert_held_by("F1");
            let [request] = lab.requests();
            assert!(request.contains($seen), "{request}");
            assert!(!request.contains($unseen), "{request}");
        }
    )*};
}

reviewed! {
    committed_work: "echo yesterday >> b.txt", "echo mine >> a.txt; git commit -qm x a.txt" => "+mine", not "yesterday";
    discarded_work_of_the_user: "echo precious >> a.txt", "git checkout -q a.txt" => "-precious", not "b.txt";
    a_forced_switch: format!("{OTHER_BRANCH}; echo precious >> b.txt"), "git switch -qf other" => "-precious", not "a.txt";
    a_hard_reset: "echo precious >> a.txt; git commit -qam x", "git reset -q --hard HEAD~" => "-precious", not "b.txt";
    an_edit_after_a_switch: OTHER_BRANCH, "git switch -q other; echo mine >> b.txt" => "+mine", not "+theirs";
    a_commit_then_a_rebasing_pull: UPSTREAM, "echo mine >> a.txt; git commit -qam x; git pull -q --rebase" => "+mine", not "theirs";
    a_merge_of_its_own_branch: "", "git switch -qc x; echo mine >> a.txt; git commit -qam x; git switch -q main; git merge -q x" => "+mine", not "b.txt";
    a_merge_from_another_worktree: "", "git worktree add -q ../x; (cd ../x; echo mine >> a.txt; git commit -qam x); git merge -q x" => "+mine", not "b.txt";
    a_resolved_conflict: format!("{OTHER_BRANCH}; git switch -q other; echo other >> a.txt; git commit -qam x; git switch -q main; echo main >> a.txt; git commit -qam x"),
        "git merge -q other || true; echo resolved > a.txt; git commit -qam x" => "+resolved", not "theirs";
    a_conflict_resolved_by_taking_a_side: CONFLICT, "git merge -q other || git checkout -q --theirs a.txt; git commit -qam x" => "-precious", not "b.txt";
    a_merge_that_favours_a_side: CONFLICT, "git merge -q -X theirs other" => "-precious", not "b.txt";
    a_merge_that_keeps_our_side: OTHER_BRANCH, "git merge -q --no-ff --no-edit -s ours other" => "-theirs", not "a.txt";
    a_conflict_resolved_by_keeping_ours: CONFLICT, "git merge -q other || git checkout -q --ours a.txt; git commit -qam x" => "-theirs", not "b.txt";
    an_edit_on_top_of_a_squashed_merge: OTHER_BRANCH, "git merge -q --squash other; echo mine >> b.txt; git commit -qam x" => "+mine", not "+theirs";
    an_edit_on_top_of_the_users_stash: "echo precious >> a.txt; git stash -q", "git stash pop -q; echo mine >> a.txt" => "+mine", not "+precious";
    a_squashed_merge_of_its_own_branch: "", "git switch -qc x; echo mine >> a.txt; git commit -qam x; git switch -q main; git merge -q --squash x; git branch -qD x" => "+mine", not "b.txt";
    a_skipped_commit: CONFLICT, "git rebase -q other || git rebase --skip" => "-precious", not "b.txt";
    a_conflict_in_a_rebase_that_applies_patches: CONFLICT,
        "git rebase -q --apply other || { echo resolved > a.txt; git add a.txt; git rebase --continue; }" => "+resolved", not "b.txt";
    a_dropped_commit: "for f in a b; do echo precious-$f >> $f.txt; git commit -qam x; done", "git rebase -q --onto HEAD~2 HEAD~" => "-precious-a", not "b.txt";
    its_own_stash_checked_out: "", "echo mine >> a.txt; git stash -q; git checkout -q stash@{0}" => "+mine", not "b.txt";
    an_amended_commit_from_a_worktree_that_is_gone: format!("export GIT_AUTHOR_DATE=2020-01-01T00:00:00; {OTHER_BRANCH}"),
        "git worktree add -q ../x other; (cd ../x; echo mine >> a.txt; git commit -qa --amend -m x); git worktree remove ../x; git merge -q other" => "+mine", not "c.txt";
    an_edit_beside_a_pull_with_autostash: DIVERGED, "echo mine >> b.txt; git rebase -q --autostash other" => "+mine", not "a.txt";
    a_submodules_version: format!("{SUBMODULE}; cd lib; git switch -qc new; echo newer > x.txt; git commit -qam x; git switch -q -"), "git -C lib switch -q new" => "+newer", not "a.txt";
    a_new_submodule: SUBMODULE, "git submodule add -q ../lib second; git commit -qm x" => "second/x.txt", not "lib/x.txt";
    an_edit_in_a_reftable_repository: format!("{REFTABLE}; {OTHER_BRANCH}"), "git switch -q other; echo mine >> a.txt" => "+mine", not "theirs";
    an_edit_in_a_submodule: SUBMODULE, "cd lib; echo mine >> x.txt; git commit -qam x" => "lib/x.txt", not "+x";
    a_new_nested_repository: SUBMODULE, "git clone -q ../lib vendor" => "vendor/x.txt", not "lib/x.txt";
    a_name_that_is_not_utf8: "", "printf 'caf\\351\\n' > \"$(printf 'n\\377\\nx')\"" => "\"n\\377\\012x\" (added)\n@@ -0,0 +1 @@\n+caf\\xe9", not "\u{fffd}";
    a_binary_file: "", "printf 'hidden\\0\\0' > x.bin; echo x >> a.txt" => "x.bin (added, binary)", not "hidden";
    a_generated_file: "echo 'gen.rs linguist-generated' > .gitattributes", "echo hidden > gen.rs; echo x >> a.txt" => "gen.rs (added, generated)", not "hidden";
    a_link_to_a_secret: "echo hidden > ../key", "ln -s ../key key" => "+../key", not "hidden";
    all_but_what_the_contract_ignores: "codex-peek config set gate.ignore '[\"sub/\"]'", "echo x >> a.txt; echo x >> sub/c.txt" => "a.txt", not "sub/c.txt";
}

macro_rules! quiet {
    ($($name:ident: $prepare:expr, $command:expr;)*) => {$(
        #[test]
        fn $name() {
            let lab = failing(&$prepare);
            lab.turn().shell($command).stop().assert_silent();
            assert_eq!((lab.requests(), &*lab.state()), ([], "clean"));
        }
    )*};
}

quiet! {
    reading_is_quiet: "echo dirty >> a.txt", "cat a.txt; touch a.txt b.txt; echo x > run.log";
    undoing_its_own_edit_is_quiet: "", "echo x >> a.txt; git checkout -q a.txt";
    committing_the_users_work_is_quiet: "echo dirty >> a.txt", "git commit -qam x";
    a_pull_is_quiet: UPSTREAM, "git pull -q";
    a_true_merge_is_quiet: format!("{OTHER_BRANCH}; echo x >> a.txt; git commit -qam x"), "git merge -q --no-edit other";
    a_rebase_of_old_commits_is_quiet: format!("{OTHER_BRANCH}; echo x >> a.txt; git commit -qam x"), "git rebase -q other";
    a_merge_within_one_file_is_quiet: format!("{DIVERGED}; git commit -qam x"), "git merge -q --no-commit other; git commit -qm x";
    a_rebase_within_one_file_is_quiet: format!("{DIVERGED}; git commit -qam x"), "git rebase -q other";
    a_rebase_of_another_branch_is_quiet: format!("{DIVERGED}; git commit -qam x"), "git rebase -q main other";
    a_merge_across_a_rename_is_quiet: format!("{DIVERGED}; git mv a.txt moved.txt; git commit -qam x"), "git merge -q --no-edit other";
    a_rebase_across_a_rename_is_quiet: format!("{DIVERGED}; git checkout -q .; git mv a.txt moved.txt; git commit -qm x"), "git rebase -q other";
    rebasing_a_branch_and_leaving_it_is_quiet: format!("{DIVERGED}; git commit -qam x"), "git switch -q other; git rebase -q main; git switch -q main";
    stashing_around_a_pull_is_quiet: DIVERGED, "git stash -q; git merge -q other; git stash pop -q";
    a_squashed_merge_is_quiet: OTHER_BRANCH, "git merge -q --squash other; git commit -qm x";
    aborting_the_users_merge_is_quiet: format!("{CONFLICT}; git merge -q other || true"), "git merge --abort";
    aborting_its_own_merge_is_quiet: CONFLICT, "git merge -q other || git merge --abort";
    stashing_the_users_work_is_quiet: "echo precious | tee -a a.txt new.txt", "git stash -qu";
    popping_the_users_stash_is_quiet: "echo precious | tee -a a.txt new.txt; git stash -qu", "git stash pop -q";
    an_autostash_is_quiet: DIVERGED, "git rebase -q --autostash other";
    catching_up_by_a_reset_is_quiet: UPSTREAM, "git fetch -q; git reset -q --hard origin/main";
    catching_up_by_a_forced_branch_is_quiet: UPSTREAM, "git fetch -q; git checkout -qB main origin/main";
    a_commit_that_it_throws_away_is_quiet: "", "echo x >> a.txt; git commit -qam x; git reset -q --hard HEAD~";
    checking_out_a_submodule_is_quiet: format!("{SUBMODULE}; git submodule deinit -q -f lib; rm -rf .git/modules"), "git submodule update -q --init";
    a_new_worktree_inside_is_quiet: "", "git worktree add -q inside";
    a_sparse_checkout_is_quiet: "", "git sparse-checkout set --sparse-index nothing";
    line_ending_conversion_is_quiet: "git config core.autocrlf true", "rm a.txt; git checkout -q a.txt; grep -q \"$(printf '\\r')\" a.txt";
    no_filter_is_run_or_mistaken_for_a_change: "git config filter.up.clean 'touch ../ran; tr a-z A-Z'; echo 'a.txt filter=up' > .gitattributes; git add --renormalize .; rm ../ran",
        "touch a.txt; test ! -e ../ran";
}

#[test]
fn a_turn_that_cannot_write_is_not_charged_with_the_users_edit() {
    let lab = failing("");
    let session = lab.turn();
    session.tool("Read", json!({"file_path": "a.txt"}));
    lab.sh("echo by-hand >> a.txt");
    session.stop().assert_silent();
}

#[test]
fn a_call_that_only_the_transcript_shows_still_counts() {
    let lab = failing("");
    let session = lab.turn();
    session.log(
        "assistant",
        json!([{"type": "tool_use", "id": "1", "name": "Bash", "input": {"command": "make"}}]),
    );
    lab.sh("echo x >> a.txt");
    session.stop().assert_held_by("F1");
}

#[test]
fn another_sessions_edit_is_its_own_before_and_after_its_turn_ends() {
    let lab = failing("");
    let [worker, early, late] = [(); 3].map(|()| lab.turn());
    worker.write("repo/a.txt", "changed\n");
    early.shell("ls").stop().assert_silent();
    worker.stop().assert_held_by("F1");
    worker
        .say("F1 parked: later")
        .assert_ends_with("NOT verified");
    late.shell("ls").stop().assert_silent();
    let [_] = lab.requests();
}

#[test]
fn a_stale_claim_hides_nothing() {
    let lab = failing("");
    lab.turn().write("repo/a.txt", "abandoned\n");
    lab.turn()
        .shell("echo mine >> a.txt")
        .stop()
        .assert_held_by("F1");
}

#[test]
fn two_sessions_that_stop_at_once_share_one_review() {
    for (answer, is_held) in [(pass(), false), (fail(), true)] {
        // The reviewer is slow on purpose, so that the second stop arrives while it runs.
        let lab = Lab::replaying("", &[format!("sleep 0.5\n{}", codex(answer))]);
        let sessions = [(); 2].map(|()| lab.turn());
        sessions[0].shell("true");
        sessions[1].shell("echo x >> a.txt");
        let replies = sessions
            .each_ref()
            .map(|session| session.begin("Stop", json!({})))
            .map(Reply::of);
        assert_eq!(
            replies.map(|reply| reply.held().contains("F1")),
            [is_held; 2]
        );
        let [_] = lab.requests();
    }
}

#[test]
fn an_edit_in_another_worktree_is_reviewed_there() {
    let lab = failing("git worktree add -q ../tree");
    lab.turn()
        .write("tree/a.txt", "changed\n")
        .stop()
        .assert_held_by("/tree: The review failed");
    assert_eq!(lab.state(), "clean");
}

#[test]
fn interrupted_work_waits_for_a_turn_that_can_write() {
    let lab = failing("");
    let mut session = lab.turn();
    session
        .shell("echo half >> a.txt")
        .send("StopFailure", json!({}))
        .assert_silent();
    lab.sh("echo by-hand >> b.txt");
    session.again().stop().assert_silent();
    assert_eq!(lab.json("status")["debt"], json!(["a.txt"]));
    session.again().shell("true").stop().assert_held_by("F1");
    assert!(!lab.requests::<1>()[0].contains("by-hand"));
}

#[test]
fn a_background_command_is_reviewed_with_its_notification() {
    let lab = failing("");
    let mut session = lab.turn();
    session
        .shell("true")
        .stop_with_task("shell")
        .assert_silent();
    lab.sh("echo late >> a.txt");
    session.prompt("<task-notification>done</task-notification>");
    session.stop().assert_held_by("F1");
    assert!(lab.requests::<1>()[0].contains("Make the change"));
}

#[test]
fn a_running_server_neither_delays_the_review_nor_takes_the_users_edits() {
    let lab = passing("");
    let mut session = lab.turn();
    session
        .shell("echo x >> a.txt")
        .stop_with_task("shell")
        .assert_ends_with("verified");
    lab.sh("echo by-hand >> b.txt");
    session
        .again()
        .shell("ls")
        .stop_with_task("shell")
        .assert_silent();
}

#[test]
fn a_subagent_delays_the_review_but_not_for_ever() {
    let lab = failing("");
    let session = lab.turn();
    session.shell("echo x >> a.txt");
    (0..3).for_each(|_| {
        session
            .stop_with_task("subagent")
            .assert_ends_with("waits for a background agent")
    });
    session.stop_with_task("subagent").assert_held_by("F1");
}

#[test]
fn debt_is_shelved_by_a_stash_or_a_switch_but_follows_an_edit() {
    let lab = Lab::replaying(OTHER_BRANCH, &["exit 1".into()]);
    lab.turn()
        .shell("echo owed >> b.txt")
        .stop()
        .assert_ends_with("NOT verified");
    let steps = [
        "git stash -q",
        "git switch -q other",
        "git switch -q main; git stash pop -q",
        "git commit -qam x; git switch -q other",
        "git switch -q main",
    ];
    let states = steps.map(|step| (lab.sh(step), lab.state()).1);
    assert_eq!(
        states,
        ["clean", "clean", "unverified", "clean", "unverified"]
    );
    lab.sh("echo on-top >> b.txt; git commit -qam x");
    assert_eq!(lab.state(), "unverified");
}

#[test]
fn work_that_the_turn_leaves_is_reported_and_reviewed_when_it_returns() {
    let commit = "echo mine >> a.txt; git commit -qam x";
    let cases = [
        (
            format!("git switch -qc x; {commit}; git switch -q main"),
            "a.txt was left in the branch x",
            "git switch -q x",
        ),
        (
            format!("{commit}; git branch x; git reset -q --hard HEAD~"),
            "a.txt was left in the branch x",
            "git merge -q x",
        ),
        (
            format!("git worktree add -q ../x; cd ../x; {commit}"),
            "a.txt was left in the branch x",
            "git merge -q x",
        ),
        (
            format!("git worktree add -q ../x; cd ../x; {commit}; git commit -q --amend -m y"),
            "in the branch x",
            "git merge -q x",
        ),
        (
            format!("git switch -qc x; {commit}; git rebase -qf main; git switch -q main"),
            "in the branch x",
            "git merge -q x",
        ),
        (
            format!("git switch -qd; {commit}; git tag x; git switch -q main"),
            "a.txt was left in the commit",
            "git merge -q x",
        ),
        (
            "echo mine >> a.txt; git stash -q".into(),
            "a.txt was left in the stash",
            "git stash pop -q",
        ),
        (
            "echo mine >> a.txt; git stash push -q a.txt".into(),
            "a.txt was left in the stash",
            "git stash pop -q",
        ),
        (
            format!("git worktree add -q ../x; (cd ../x; {commit}); git worktree remove ../x"),
            "a.txt was left in the branch x",
            "git merge -q x",
        ),
        (
            "git worktree add -q ../x; echo mine >> ../x/a.txt".into(),
            "a.txt was left in the worktree",
            "cp ../x/a.txt a.txt",
        ),
        (
            "echo mine > new.txt; git stash -qu".into(),
            "new.txt was left in the stash",
            "git stash pop -q",
        ),
    ];
    for (leave, notice, back) in cases {
        for by_hand in [true, false] {
            let lab = failing("");
            lab.turn().shell(&leave).stop().assert_ends_with(notice);
            assert_eq!(lab.state(), "unverified", "{leave}");
            assert_eq!(lab.json("status --ack")["state"], "clean", "{leave}");
            if by_hand {
                assert_eq!((lab.sh(back), lab.state()).1, "unverified", "{leave}");
            } else {
                lab.turn().shell(back).stop().assert_held_by("F1");
                assert!(lab.requests::<1>()[0].contains("+mine"), "{leave}");
            }
        }
    }
}

#[test]
fn work_that_is_stashed_in_a_worktree_just_entered_is_reported() {
    let lab = failing("git worktree add -q ../x");
    let mut session = lab.turn();
    session.shell("cd ../x; echo mine >> a.txt; git stash -q");
    session.cwd = lab.home.join("x");
    session
        .stop()
        .assert_ends_with("a.txt was left in the stash");
}

#[test]
fn work_that_was_amended_and_merged_is_not_left() {
    let work = "git switch -qc x; echo one > new; git add new; git commit -qm x; echo two > new; git commit -qa --amend -m x";
    let reply = passing("")
        .turn()
        .shell(&format!("{work}; git switch -q main; git merge -q x"))
        .stop();
    assert!(reply.told().contains("verified"), "{reply:?}");
    assert!(!reply.told().contains("NOT"), "{reply:?}");
}

#[test]
fn a_dropped_stash_does_not_wake_on_a_line_of_someone_else() {
    let lab = failing(
        "git switch -qc other; printf 'common\\ntheirs\\n' >> a.txt; git commit -qam x; git switch -q main",
    );
    lab.turn()
        .shell("echo common >> a.txt; git stash -q")
        .stop()
        .assert_ends_with("the stash");
    lab.sh("git stash drop -q");
    lab.turn()
        .shell("git merge -q other")
        .stop()
        .assert_silent();
}

#[test]
fn looking_into_another_worktree_takes_on_no_other_sessions_work() {
    for has_stopped in [false, true] {
        let lab = passing("git worktree add -q ../x");
        let mut visitor = lab.turn();
        let mut worker = lab.session();
        visitor.shell("ls");
        worker.cwd = lab.home.join("x");
        worker.prompt("Work");
        worker.write("x/a.txt", "theirs\n");
        has_stopped.then(|| worker.stop().assert_ends_with("verified"));
        visitor.cwd = worker.cwd.clone();
        visitor.shell("ls").stop().assert_silent();
    }
}

#[test]
fn a_command_that_moves_to_another_worktree_and_works_there_is_reviewed() {
    let cases = [
        (
            "",
            "git worktree add -q ../x; cd ../x; echo mine >> a.txt; git commit -qam x",
        ),
        (
            // File times are coarse. The sleep dates the edit clearly before the turn.
            "git worktree add -q ../x; echo by-hand >> ../x/b.txt; sleep 0.05",
            "cd ../x; echo mine >> a.txt",
        ),
        (
            "git clone -q . ../x; (cd ../x; codex-peek on)",
            "cd ../x; echo mine >> a.txt; git commit -qam x",
        ),
        (
            "mkdir ../x; cd ../x; echo by-hand > b.txt; codex-peek on",
            "cd ../x; echo mine > a.txt",
        ),
    ];
    for ((prepare, work), goes_on) in cases
        .into_iter()
        .flat_map(|case| [(case, false), (case, true)])
    {
        let lab = failing(prepare);
        let mut session = lab.turn();
        session.shell(work);
        session.cwd = lab.home.join("x");
        goes_on.then(|| session.shell("ls"));
        session.stop().assert_held_by("/x: The review failed");
        let [request] = lab.requests();
        assert!(request.contains("+mine"), "{request}");
        assert!(!request.contains("by-hand"), "{request}");
    }
}

#[test]
fn secrets_reach_neither_the_reviewer_nor_our_state() {
    let token = format!("ghp_{}", "Zx9Kq2".repeat(6));
    let lab = Lab::replaying(
        "echo OLD=hunter2 > .env; codex-peek config set gate.checks '[\"cat a.txt\"]'",
        &[codex(pass())],
    );
    let mut session = lab.session();
    session.prompt(&format!("Use {token}"));
    session
        .shell(&format!(
            "echo NEW=hunter2 > .env; echo {token} >> a.txt; git commit -qm x a.txt"
        ))
        .say(&token)
        .assert_ends_with("verified");
    let [request] = lab.requests();
    assert!(request.contains(".env (modified"));
    assert!(!request.contains("hunter2"));
    assert!(!request.contains(&token));
    assert_eq!(
        lab.run(&format!("grep -rlE 'hunter2|{token}' ~/.codex-peek"))
            .stdout,
        ""
    );
    assert_eq!(lab.sh("find ~/.codex-peek -perm /077 ! -name tidied"), "");
}
