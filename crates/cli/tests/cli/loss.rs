//! Nothing that the user has is lost.

use serde_json::json;

use crate::support::{Lab, Reply, fail, pass, replay::codex, wait_until};

const STRIP: &str = "git config filter.strip.clean 'grep -v ^OUTPUT'; git config filter.strip.smudge cat
    echo '*.nb filter=strip' > .gitattributes; seq 9 > n.nb; git add -A; git commit -qm x; echo OUTPUT >> n.nb";

#[test]
fn a_waiver_during_a_review_loses_neither_that_review_nor_any_request() {
    let waits = format!("until [ -f ~/go ]; do sleep 0.02; done\n{}", codex(fail()));
    let lab = Lab::replaying("git worktree add -q ../tree", &[codex(pass()), waits]);
    lab.turn()
        .shell("echo x >> a.txt")
        .stop()
        .assert_ends_with("verified");
    let mut session = lab.session();
    session.cwd = lab.home.join("tree");
    let hook = session
        .again()
        .shell("echo y >> b.txt")
        .begin("Stop", json!({}));
    wait_until("the reviewer is asked", || {
        lab.home.join("replay/call-2").exists()
    });
    lab.sh("cd ../tree; codex-peek waive A prototype; touch ~/go");
    Reply::of(hook).assert_ends_with("waived during its review");

    let database = rusqlite::Connection::open(lab.home.join(".codex-peek/history.db")).unwrap();
    let sql = "SELECT group_concat(outcome || ' ' || (diff LIKE '%b.txt%'), ', ') FROM reviews JOIN requests ON review = id";
    assert_eq!(
        database
            .query_row(sql, [], |row| row.get::<_, String>(0))
            .unwrap(),
        "pass 0, fail 1"
    );
    assert_eq!(lab.json("findings --all")["findings"][0]["state"], "waived");
}

#[test]
fn neither_the_sweep_nor_a_purge_deletes_what_we_did_not_make() {
    let mut lab = Lab::replaying("", &[codex(pass())]);
    lab.set("CODEX_PEEK_HOME", lab.home.join("data"));
    let theirs = [
        "backups/db.sql",
        "gemini/.gemini/settings.json",
        "hidden.json",
        "jobs/cv.pdf",
        "live/set.json",
        "private/dashboard.html",
        "projects/thesis/root",
        "sessions/one",
        "turns/left",
    ];
    for name in theirs {
        lab.write(&format!("data/{name}"), "{}");
    }
    lab.sh("find ~/data -type f | xargs touch -d 2020-01-01; codex-peek setup --yes");
    lab.turn().shell("echo x >> a.txt").stop();
    lab.sh("touch -d 2020-01-01 ~/data/worktrees/*/tidied");
    lab.turn()
        .shell("echo y >> a.txt")
        .stop()
        .assert_ends_with("verified");
    lab.peek("uninstall --yes --purge");
    assert_eq!(
        Vec::from_iter(lab.sh("cd ~/data; find * -type f | LC_ALL=C sort").lines()),
        theirs
    );
}

#[test]
fn applying_a_patch_keeps_what_a_clean_filter_strips() {
    let lab = Lab::replaying(STRIP, &[]);
    let removal = lab.delegate_script("rm n.nb");
    assert!(
        lab.run(&format!("codex-peek run apply {removal}"))
            .exits(3)
            .contains("git does not store")
    );
    let edit = lab.delegate_script("sed -i 1s/1/one/ n.nb");
    lab.peek(&format!("run apply {edit}"));
    assert_eq!(
        lab.read("repo/n.nb"),
        "one\n2\n3\n4\n5\n6\n7\n8\n9\nOUTPUT\n"
    );
}

#[test]
fn a_patch_that_only_moves_a_file_or_changes_its_mode_keeps_every_byte() {
    for (script, name) in [("chmod +x n.nb", "n.nb"), ("mv n.nb m.nb", "m.nb")] {
        let lab = Lab::replaying(STRIP, &[]);
        let before = lab.read("repo/n.nb");
        let run = lab.delegate_script(script);
        lab.peek(&format!("run apply {run}"));
        assert_eq!(lab.read(&format!("repo/{name}")), before, "{script}");
    }
}

#[test]
fn cleaning_keeps_what_a_clean_filter_strips() {
    let lab = Lab::replaying(STRIP, &[]);
    lab.delegate_script("echo theirs >> b.txt");
    assert!(!lab.peek("run clean").contains("n.nb"));
    lab.delegate_script("echo theirs >> b.txt; echo OUTPUT of hours >> n.nb");
    assert!(
        lab.peek("run clean")
            .contains("n.nb holds content that git does not store")
    );
}

#[test]
fn applying_a_patch_keeps_the_line_ends() {
    for (conversion, end) in [("input", "\r\n"), ("true", "\n"), ("true", "\r\n")] {
        let lab = Lab::replaying(&format!("git config core.autocrlf {conversion}"), &[]);
        let run = lab.delegate_script("sed -i s/one/uno/ a.txt");
        lab.write("repo/a.txt", &format!("one{end}"));
        lab.peek(&format!("run apply {run}"));
        assert_eq!(
            lab.read("repo/a.txt"),
            format!("uno{end}"),
            "with {conversion}"
        );
    }
}

#[test]
fn cleaning_keeps_work_that_is_only_staged_or_hidden_by_a_flag() {
    for work in [
        "echo mine >> a.txt; git add a.txt; echo one > a.txt",
        "git update-index --assume-unchanged a.txt; echo mine >> a.txt",
        "git update-index --skip-worktree a.txt; echo mine >> a.txt",
    ] {
        let lab = Lab::replaying("", &[]);
        lab.delegate_script("echo theirs >> b.txt");
        let worktree = lab.json("run list")["runs"][0]["worktree"].take();
        lab.sh(&format!("cd {worktree}; {work}"));
        assert!(
            lab.peek("run clean").contains("a.txt is not in its patch"),
            "{work}"
        );
    }
}

#[test]
fn editing_the_contract_does_not_overwrite_an_edit_made_meanwhile() {
    let lab = Lab::replaying("", &[]);
    lab.write("editor.sh", "sed -i s/code/always/ \"$1\"; $MEANWHILE");
    let edit = |meanwhile: &str| {
        lab.run(&format!(
            "MEANWHILE='{meanwhile}' EDITOR='sh ../editor.sh' codex-peek config edit"
        ))
    };
    assert!(
        edit("codex-peek rule add Mine")
            .exits(3)
            .contains("config import")
    );
    assert!(lab.sh("cat ~/.codex-peek/drafts/*").contains("\"always\""));
    edit("true").exits(0);
    assert_eq!(lab.peek("config get verify"), "always\n");
    assert!(lab.peek("rule list").contains("Mine"));
}

#[test]
fn a_read_only_contract_is_not_replaced() {
    let lab = Lab::replaying("", &[]);
    lab.sh("chmod 444 \"$(codex-peek config path)\"");
    assert!(
        lab.run("codex-peek config set gate.rounds 2")
            .exits(3)
            .contains("read-only")
    );
    assert_eq!(lab.peek("config get gate.rounds"), "3\n");
}

#[test]
fn hard_links_stay() {
    let lab = Lab::replaying("echo {} > ~/.claude/settings.json", &[]);
    lab.sh("ln ~/.claude/settings.json ~/settings; ln \"$(codex-peek config path)\" ~/contract");
    lab.sh("codex-peek setup --yes; codex-peek rule add Mine");
    assert!(lab.read("settings").contains("codex-peek"));
    assert!(lab.read("contract").contains("Mine"));
}
