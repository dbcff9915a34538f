//! Work without a pass is found by its content, and no one else's is held against the agent.

use serde_json::json;

use crate::support::{Lab, answer, fail, pass, replay::codex};

const LONG: &str = "seq -f 'row_%g' 30 > a.txt; git commit -qam long";
const OTHER_BRANCH: &str = "git switch -qc other; sed -i '2a their_line' a.txt; git commit -qam theirs; git switch -q main";
const COMMIT_FAULT: &str = "sed -i '20a faulty_line' a.txt; git commit -qam work";

/// The turn runs `work` in `folder`, fails its review and ends. Later reviews pass.
fn failed_in(prepare: &str, folder: &str, work: &str) -> Lab {
    let replies = [codex(fail()), codex(answer("pass", &[], &["F1"]))];
    let lab = Lab::replaying(&format!("{LONG}; {prepare}"), &replies);
    let mut session = lab.session();
    session.cwd = lab.home.join(folder);
    session.again().shell(work).stop().assert_held_by("F1");
    session.send("SessionEnd", json!({"reason": "other"}));
    lab
}

fn failed(work: &str) -> Lab {
    failed_in(OTHER_BRANCH, "repo", work)
}

/// The lines that a request's diff adds or removes.
fn changed_lines(request: &str) -> Vec<&str> {
    let (_, diff) = request.split_once("## The diff").unwrap();
    diff.lines()
        .filter(|line| line.starts_with(['+', '-']))
        .collect()
}

/// The worktree is unverified with F1, and a review is shown exactly `lines` and ends that.
#[track_caller]
fn assert_owes(lab: &Lab, lines: &[&str]) {
    let status = lab.json("status");
    assert_eq!(status["state"], "unverified");
    assert_eq!(status["findings"][0]["id"], "F1");
    lab.peek("review");
    assert_eq!(changed_lines(&lab.requests::<2>()[1]), lines);
    assert_eq!(lab.state(), "verified");
}

/// Each row: what the turn does, what the user does after it has failed, and the lines that are then owed.
macro_rules! still_owed {
    ($($name:ident: $work:expr, $then:expr => $lines:expr;)*) => {$(
        #[test]
        fn $name() {
            let lab = failed(&$work);
            lab.sh($then);
            assert_owes(&lab, &$lines);
        }
    )*};
}

still_owed! {
    a_commit_outlives_a_reset: format!("{COMMIT_FAULT}; echo more >> a.txt"), "git reset -q --hard" => ["+faulty_line"];
    a_commit_outlives_a_stash: format!("{COMMIT_FAULT}; echo more >> a.txt"), "git stash -q" => ["+faulty_line"];
    a_renamed_and_edited_file: "echo faulty_line > new.py", "mv new.py util.py; echo mine >> util.py" => ["+faulty_line"];
    a_mended_typo: "echo 'send teh mail' >> a.txt; git commit -qam x",
        "git switch -q other; codex-peek review || true; git switch -q main; sed -i s/teh/the/ a.txt; git commit -qam typo" => ["+send the mail"];
    a_cherry_pick: COMMIT_FAULT, "git switch -q other; git cherry-pick main" => ["+faulty_line"];
    a_rebase: COMMIT_FAULT, "git rebase -q other" => ["+faulty_line"];
    a_deletion_from_a_stash: "sed -i /row_20/d a.txt",
        "git stash -q; git merge -q other; codex-peek review || true; git stash pop -q" => ["-row_20"];
    a_deleted_file_from_a_stash: "rm b.txt", "git stash -q; codex-peek review || true; git stash pop -q" => ["-two"];
}

#[test]
fn work_from_another_worktree_is_owed_where_it_arrives() {
    for then in [
        "git merge -q tree",
        "git merge -q --squash tree",
        "git worktree move ../tree ../moved; git merge -q tree",
        "git worktree remove ../tree; git merge -q other; git merge -q --no-edit tree",
    ] {
        let lab = failed_in(
            &format!("{OTHER_BRANCH}; git worktree add -q ../tree"),
            "tree",
            COMMIT_FAULT,
        );
        assert_eq!(lab.state(), "clean");
        lab.sh(then);
        assert_owes(&lab, &["+faulty_line"]);
    }
}

#[test]
fn a_moved_worktree_keeps_its_uncommitted_debt() {
    let mut lab = failed_in(
        "git worktree add -q ../tree",
        "tree",
        "sed -i s/row_20/faulty_line/ a.txt",
    );
    lab.sh("git worktree move ../tree ../moved");
    lab.repo = lab.home.join("moved");
    assert_owes(&lab, &["-row_20", "+faulty_line"]);
}

#[test]
fn a_pass_in_one_worktree_counts_in_the_others() {
    let lab = failed_in("git worktree add -q ../tree", "tree", COMMIT_FAULT);
    lab.sh("git merge -q tree; codex-peek review; cd ../tree; codex-peek status --check");
}

#[test]
fn a_rebased_commit_gets_a_proof_that_fits_its_new_base() {
    let lab = failed(COMMIT_FAULT);
    lab.sh("git rebase -q other; codex-peek review");
    assert!(lab.peek("proof verify other..main").starts_with("reviewed"));
}

#[test]
fn status_lists_shelved_work_until_it_is_back() {
    let lab = failed("echo faulty_line >> a.txt");
    lab.sh("git stash -q");
    let status = lab.json("status");
    assert_eq!(status["state"], "clean");
    assert_eq!(status["shelved"][0]["path"], "a.txt");
    assert_eq!(status["shelved"][0]["task"], "Go on");

    lab.sh("git stash pop -q");
    assert_eq!(lab.json("status")["shelved"], json!([]));
}

#[test]
fn a_later_review_is_told_the_task_of_the_debt() {
    let lab = failed("echo faulty_line >> a.txt");
    lab.peek("review");
    assert!(lab.requests::<2>()[1].contains("Go on"));
}

#[test]
fn a_commit_that_the_files_no_longer_match_is_not_verified() {
    let lab = Lab::replaying("", &[codex(pass())]);
    let work =
        "echo faulty_line > debug.py; echo x >> a.txt; git add -A; git commit -qm x; rm debug.py";
    lab.turn()
        .shell(work)
        .stop()
        .assert_ends_with("The last commit has a version of debug.py");
    assert_eq!(lab.json("status")["debt"], json!(["debug.py"]));

    lab.peek("review");
    assert_eq!(changed_lines(&lab.requests::<2>()[1]), ["+faulty_line"]);
    lab.sh("codex-peek status --check");
}

#[test]
fn a_fix_counts_for_a_failed_commit_once_it_is_committed() {
    let lab = failed(COMMIT_FAULT);
    lab.turn()
        .shell("sed -i s/faulty_line/good_one/ a.txt")
        .stop()
        .assert_ends_with("The last commit has");
    assert_eq!(lab.state(), "unverified");
    lab.sh("git commit -qam fix");
    assert_eq!(lab.state(), "verified");
}

#[test]
fn a_waiver_covers_what_only_the_commit_has() {
    let lab = failed(COMMIT_FAULT);
    lab.sh(
        "sed -i /faulty_line/d a.txt; codex-peek waive It is a prototype; git checkout -q a.txt",
    );
    assert_eq!(lab.state(), "clean");
}

#[test]
fn a_range_ends_only_the_debt_that_it_shows() {
    let lab = failed(&format!(
        "{COMMIT_FAULT}; echo later_line >> a.txt; git commit -qam later"
    ));
    lab.run("codex-peek review --base HEAD~");
    assert_eq!(lab.json("status")["debt"], json!(["a.txt"]));
    lab.peek("review --base HEAD~2");
    assert_eq!(lab.state(), "verified");
}

/// Each row: what the turn does, and what the user does after it has failed, which leaves nothing owed.
macro_rules! not_owed {
    ($($name:ident: $prepare:expr, $work:expr, $then:expr;)*) => {$(
        #[test]
        fn $name() {
            // File times are coarse. The sleep dates the commits clearly before the turn.
            let lab = failed_in(&format!("{}; sleep 0.05", $prepare), "repo", $work);
            lab.sh($then);
            assert_eq!(lab.state(), "clean");
        }
    )*};
}

not_owed! {
    the_users_own_rewrite: "true", "sed -i s/row_20/faulty_line/ a.txt", "git checkout -q a.txt; sed -i s/row_20/my_version/ a.txt";
    a_line_that_another_branch_already_had: OTHER_BRANCH, "echo their_line >> a.txt", "git stash -q; git switch -q other";
    a_deletion_of_what_another_branch_never_had: OTHER_BRANCH.replace("; git switch -q main", ""),
        "sed -i /their_line/d a.txt; echo more >> a.txt; git commit -qam x", "git switch -q main";
    the_header_that_every_file_has: "seq -f 'licence_term_%g' 6 > old.py; git add old.py; git commit -qm x",
        "(cat old.py; echo faulty_line) > new.py", "rm new.py; (cat old.py; echo my_line) > mine.py";
}

#[test]
fn both_lines_of_two_sessions_in_one_file_are_shown() {
    for shell_stops_first in [true, false] {
        let lab = Lab::replaying(LONG, &[codex(pass())]);
        let by_shell = lab.turn();
        by_shell.shell("sed -i '3a shell_line' a.txt");
        let by_tool = lab.turn();
        by_tool.write("repo/a.txt", &(lab.read("repo/a.txt") + "tool_line\n"));

        let mut sessions = [by_shell, by_tool];
        sessions.rotate_left(usize::from(!shell_stops_first));
        for session in sessions {
            session.stop();
        }
        let [request] = lab.requests();
        assert_eq!(changed_lines(&request), ["+shell_line", "+tool_line"]);
        assert_eq!(lab.state(), "verified");
    }
}

#[test]
fn a_session_above_its_worktrees_is_gated_in_them() {
    let bare = "git clone -q --bare . ../code/.bare; cd ../code; echo 'gitdir: ./.bare' > .git
        git worktree add -q api main; codex-peek on";
    let plain = "git clone -q . ../code/api; cd ../code/api; codex-peek on";
    for prepare in [bare, plain] {
        let lab = Lab::replaying(prepare, &[codex(pass())]);
        let mut session = lab.session();
        session.cwd = lab.home.join("code");
        let work = "for project in */; do sed -i '$a faulty_line' $project/a.txt; git -C $project commit -qam x; done";
        session
            .again()
            .shell(work)
            .stop()
            .assert_ends_with("/api: verified");

        let [request] = lab.requests();
        assert_eq!(changed_lines(&request), ["+faulty_line"]);
        assert!(request.contains("Go on"));
    }
}

#[test]
fn a_command_that_enters_another_worktree_and_returns_is_reviewed_there() {
    let lab = Lab::replaying("git worktree add -q ../tree", &[codex(fail())]);
    lab.turn()
        .shell("(cd ../tree && echo faulty_line >> a.txt)")
        .stop()
        .assert_held_by("/tree: The review failed");
}

#[test]
fn the_users_commit_in_another_worktree_is_not_the_turns() {
    let lab = Lab::replaying("git worktree add -q ../tree", &[codex(fail())]);
    let turn = lab.turn();
    turn.shell("git -C ../tree log; cat ../tree/a.txt");
    lab.sh("cd ../tree; echo my_line >> a.txt; git commit -qam mine; echo my_draft >> b.txt; git stash -q");
    turn.stop().assert_silent();
    lab.sh("git merge -q tree; git stash pop -q");
    assert_eq!(lab.state(), "clean");
}

#[test]
fn a_turn_that_removes_its_own_worktree_leaves_its_commits_owed() {
    let lab = Lab::replaying("git worktree add -q ../tree", &[codex(pass())]);
    let mut session = lab.session();
    session.cwd = lab.home.join("tree");
    session
        .again()
        .shell("echo faulty_line >> a.txt; git commit -qam x; git worktree remove ../tree");
    session.cwd = lab.repo.clone();
    session
        .stop()
        .assert_ends_with("was removed during the turn");
    lab.sh("git merge -q tree");
    assert_eq!(lab.json("status")["debt"], json!(["a.txt"]));
}

#[test]
fn what_was_staged_before_its_fix_is_owed_once_it_is_committed() {
    let lab = Lab::replaying("", &[codex(pass())]);
    // File times are coarse. The sleep dates the staged content clearly after the turn's start.
    let work =
        "sleep 0.02; echo faulty_line >> a.txt; git add -A; sed -i s/faulty_line/good_one/ a.txt";
    lab.turn()
        .shell(work)
        .stop()
        .assert_ends_with("verified: codex");
    lab.sh("git commit -qm mine");
    assert_eq!(lab.state(), "unverified");
}

#[test]
fn a_stashed_edit_of_only_common_lines_is_recorded() {
    let lab = Lab::replaying(
        "printf 'first\\nreturn true\\nsecond\\nreturn false\\n' > a.txt; git commit -qam x",
        &[],
    );
    lab.turn()
        .shell("sed -i s/false/true/ a.txt; git stash -q")
        .stop()
        .assert_ends_with("left in the stash");
    lab.sh("git stash pop -q");
    assert_eq!(lab.json("status")["debt"], json!(["a.txt"]));
}

#[test]
fn every_file_of_a_large_branch_is_remembered() {
    let lab = Lab::replaying("", &[]);
    let work = "git switch -qc x; for n in $(seq 600); do echo line_of_$n > f$n; done
        git add -A; git commit -qm x; git switch -q main";
    lab.turn()
        .shell(work)
        .stop()
        .assert_ends_with("left in the branch x");
    lab.sh("git merge -q x");
    assert_eq!(lab.json("status")["debt"].as_array().unwrap().len(), 600);
}

#[test]
fn the_finding_of_shelved_work_holds_no_other_work_in_its_file() {
    let lab = failed("sed -i '20a faulty_line' a.txt");
    lab.sh("git stash -q");
    assert_eq!(lab.json("status")["findings"], json!([]));
    lab.turn()
        .shell("sed -i '2a other_work' a.txt; git commit -qam x")
        .stop()
        .assert_ends_with("verified: codex");
    assert!(!lab.requests::<2>()[1].contains("F1 [P1]"));

    lab.sh("git stash pop -q");
    assert_eq!(lab.json("status")["findings"][0]["id"], "F1");
}

#[test]
fn leaving_a_branch_after_a_commit_does_not_review_its_older_commits() {
    let lab = Lab::replaying(&format!("{LONG}; {OTHER_BRANCH}; git switch -q other"), &[]);
    lab.turn()
        .shell(&format!("{COMMIT_FAULT}; git switch -q main"))
        .stop()
        .assert_ends_with("left in the branch other");
    let [] = lab.requests();
}

#[test]
fn a_line_that_is_added_during_the_review_takes_one_more_round() {
    let edits_meanwhile = format!("echo late_line >> ~/repo/a.txt\n{}", codex(pass()));
    let lab = Lab::replaying(LONG, &[edits_meanwhile, codex(pass())]);
    lab.turn()
        .shell("sed -i '3a first_line' a.txt")
        .stop()
        .assert_ends_with("verified: codex");
    assert_eq!(changed_lines(&lab.requests::<2>()[1]), ["+late_line"]);
    assert_eq!(lab.state(), "verified");
}

#[test]
fn the_placeholders_of_a_sandbox_are_no_change() {
    let lab = Lab::replaying("", &[codex(fail())]);
    let mut session = lab.turn();
    session
        .shell("touch .bashrc .mcp.json; chmod 444 .bashrc .mcp.json")
        .stop_with_task("shell")
        .assert_silent();
    lab.sh("rm -f .bashrc .mcp.json");
    session.prompt("<task-notification>done</task-notification>");
    session.stop().assert_silent();
}
