//! Work without a pass is found by its content.

use std::collections::BTreeSet;

use codex_peek_contract::*;
use jiff::{SignedDuration, Timestamp};
use proptest::{prelude::*, test_runner::RngSeed};

use crate::{
    folder::{Files, Folder, changed, difference, reload},
    harness::answer,
};

/// Two worktrees of one project.
struct Project {
    backlog: Backlog,
    trees: [Tree; 2],
    now: Timestamp,
}

struct Tree {
    folder: Folder,
    ledger: Ledger,
    searched: Files,
}

impl Project {
    /// Both start with `text` in the file `a`.
    fn new(text: &str) -> Self {
        let mut folder = Folder::default();
        folder.write("a", text);
        let trees = ["first", "second"].map(|name| {
            let mut folder = folder.clone();
            folder.name = name;
            Tree {
                searched: folder.files.clone(),
                folder,
                ledger: Ledger::default(),
            }
        });
        Self {
            backlog: Backlog::default(),
            trees,
            now: Timestamp::UNIX_EPOCH,
        }
    }

    fn track<T>(
        &mut self,
        tree: usize,
        work: &Change,
        then: impl FnOnce(&mut Tracker<'_>) -> T,
    ) -> T {
        let Tree {
            folder,
            ledger,
            searched,
        } = &mut self.trees[tree];
        let changed = changed(
            &std::mem::replace(searched, folder.files.clone()),
            &folder.files,
        );
        let mut tracker = Tracker::new(ledger, &mut self.backlog, folder, changed, self.now);
        tracker.record(work, &Origin::default());
        tracker.search();
        let result = then(&mut tracker);
        reload(ledger);
        reload(&mut self.backlog);
        result
    }

    fn text(&self, tree: usize, path: &str) -> String {
        let folder = &self.trees[tree].folder;
        folder.read(folder.file(&path.into()))
    }

    fn user_writes(&mut self, tree: usize, path: &str, text: &str) {
        self.trees[tree].folder.write(path, text);
    }

    fn agent_writes(&mut self, tree: usize, path: &str, text: &str) {
        let before = self.trees[tree].folder.files.clone();
        self.user_writes(tree, path, text);
        let work = difference(&before, &self.trees[tree].folder.files);
        self.track(tree, &work, |_| ());
    }

    /// The lines that the debt of a worktree adds and removes, as in a diff.
    fn owed(&mut self, tree: usize) -> Vec<String> {
        let debt = self.track(tree, &Change::default(), |tracker| tracker.ledger.debt());
        let mut lines = Vec::new();
        for (_, edit) in debt.iter() {
            let [before, after] =
                [edit.before, edit.after].map(|side| self.trees[tree].folder.read(side));
            for change in similar::TextDiff::from_lines(&before, &after).iter_all_changes() {
                if change.tag() != similar::ChangeTag::Equal {
                    lines.push(format!("{}{}", change.tag(), change.value().trim_end()));
                }
            }
        }
        lines
    }

    fn review(&mut self, tree: usize, answer: &str) -> Action {
        let contract: Contract = "verify = 'code'".parse().unwrap();
        let turn = Turn {
            id: "turn",
            ..Turn::default()
        };
        self.track(tree, &Change::default(), |tracker| {
            let paths = tracker.ledger.debt().paths().cloned().collect();
            tracker.ledger.engage(turn.id, paths);
            let mut action = tracker.decide(&contract, &turn, Event::Stop);
            if matches!(action, Action::Review(_)) {
                let reports = vec![Report::from_text("model", answer)];
                action = tracker.decide(&contract, &turn, Event::Reviewed(reports));
            }
            tracker.ledger.forget_turns(|_| false);
            action
        })
    }

    fn pass(&mut self, tree: usize) -> Action {
        self.review(tree, &answer("pass", &[], &[("F1", "fixed")]).answer)
    }
}

const CODE: &str = "import os

def load(name):
    check_access(name)
    data = fetch(name)
    return data

def save(name):
    store(name)
";

/// What is owed in a second worktree whose file `path` holds `found`, once the agent has made `written` of [`CODE`].
fn owed_elsewhere(written: &str, path: &str, found: &str) -> Vec<String> {
    let mut project = Project::new(CODE);
    project.agent_writes(0, "a", written);
    project.user_writes(1, path, found);
    project.owed(1)
}

#[test]
fn only_the_agents_lines_are_owed_when_they_come_back_among_others() {
    let written = CODE.replace(
        "    return data\n",
        "    if stale(data):\n        return None\n\n    return data\n",
    );
    let merged = written.replace("store(name)", "store(name, flush=True)");
    for path in ["a", "renamed"] {
        assert_eq!(
            owed_elsewhere(&written, path, &merged),
            ["+    if stale(data):", "+        return None", "+"]
        );
    }
}

#[test]
fn a_removal_is_recognised_by_its_neighbours() {
    let written = CODE.replace("    check_access(name)\n", "");
    let merged = format!("{written}\ndef mine():\n    pass\n");
    for path in ["a", "renamed"] {
        assert_eq!(
            owed_elsewhere(&written, path, &merged),
            ["-    check_access(name)"]
        );
    }

    let rewritten = CODE.replace("check_access(name)", "check_access(name, user)");
    assert_eq!(owed_elsewhere(&written, "a", &rewritten), [""; 0]);
}

#[test]
fn a_change_of_indentation_is_an_edit() {
    let written = CODE.replace("    return data", "        return data");
    let merged = format!("# Mine\n{written}");
    assert_eq!(
        owed_elsewhere(&written, "a", &merged),
        ["-    return data", "+        return data"]
    );
}

#[test]
fn other_line_ends_hide_nothing() {
    let written = format!("{CODE}    forget_backup()\n");
    assert_eq!(
        owed_elsewhere(&written, "a", &written.replace('\n', "\r\n")),
        ["+    forget_backup()"]
    );
}

#[test]
fn a_mended_typo_does_not_make_the_line_the_users() {
    let written = format!("{CODE}    notify('saved teh file')\n");
    let mended = written.replace("teh", "the");
    assert_eq!(
        owed_elsewhere(&written, "a", &mended),
        ["+    notify('saved the file')"]
    );
    assert_eq!(
        owed_elsewhere(&written, "a", &format!("{CODE}    sync_disk()\n")),
        [""; 0]
    );
}

#[test]
fn lines_that_any_file_has_are_not_held_against_the_agent() {
    let written = format!(
        "import sys\n{CODE}\ndef wipe_cache():\n    try:\n        remove_all()\n    return None\n"
    );
    let own = "import sys\n\ndef mine():\n    try:\n        pass\n    return None\n";
    assert_eq!(owed_elsewhere(&written, "other", own), [""; 0]);
    assert_eq!(
        owed_elsewhere(&written, "a", &format!("import sys\n{CODE}")),
        [""; 0]
    );
}

#[test]
fn a_pass_for_the_fix_does_not_cover_the_line_that_it_fixed() {
    let faulty = format!("{CODE}    retry(limit > attempts)\n");
    let mut project = Project::new(CODE);
    project.agent_writes(0, "a", &faulty);
    project.agent_writes(0, "a", &faulty.replace('>', ">="));
    project.pass(0);
    assert_eq!(project.owed(0), [""; 0]);
    assert_eq!(project.backlog.shelved(), []);

    project.user_writes(1, "a", &faulty);
    assert_eq!(project.owed(1), ["+    retry(limit > attempts)"]);
}

#[test]
fn findings_go_with_their_work_and_end_everywhere() {
    let written = format!("{CODE}    forget_backup()\n");
    let mut project = Project::new(CODE);
    project.agent_writes(0, "a", &written);
    project.review(0, &answer("fail", &["P1"], &[]).answer);

    project.user_writes(1, "renamed", &written);
    project.owed(1);
    assert_eq!(project.trees[1].ledger.findings().count(), 1);

    project.pass(1);
    assert_eq!(project.owed(0), [""; 0]);
    assert_eq!(project.trees[0].ledger.findings().count(), 0);
}

#[test]
fn only_shelved_work_expires() {
    let mut project = Project::new(CODE);
    project.agent_writes(0, "kept", "stays_in_place()\n");
    project.agent_writes(0, "stashed", "goes_away()\n");
    project.user_writes(0, "stashed", "");
    project.owed(0);
    assert_eq!(project.backlog.shelved()[0].path, "stashed".into());

    project.now += Backlog::SHELF_LIFE + SignedDuration::from_secs(1);
    assert_eq!(project.owed(0), ["+stays_in_place()"]);
    assert_eq!(project.backlog.shelved(), []);
}

#[test]
fn replaced_versions_do_not_pile_up() {
    let mut project = Project::new(CODE);
    let Tree { folder, ledger, .. } = &mut project.trees[0];
    for version in 0..Backlog::MAX_UNLISTED + 20 {
        let before = folder.files.clone();
        folder.write("new", &format!("attempt_{version}()\nsecond_{version}()\n"));
        let mut tracker = Tracker::new(
            ledger,
            &mut project.backlog,
            folder,
            Changed::default(),
            project.now,
        );
        tracker.record(&difference(&before, &folder.files), &Origin::default());
        tracker.search();
    }
    let edits = project.backlog.contents().count();
    assert_eq!(edits, Backlog::MAX_UNLISTED + 2);
}

#[test]
fn a_line_that_is_added_many_times_is_owed_each_time() {
    let written = format!("{CODE}{}", "check_row(next_row())\n".repeat(5000));
    assert_eq!(
        owed_elsewhere(&written, "a", &format!("# Mine\n{written}")).len(),
        5000
    );
}

/// What is owed once the agent has made `written` of `start`, and the user `edited` of that.
fn owed_after_an_edit(start: &str, written: &str, edited: &str) -> Vec<String> {
    let mut project = Project::new(start);
    project.agent_writes(0, "a", written);
    project.user_writes(0, "a", edited);
    let owed = project.owed(0);
    project.pass(0);
    assert_eq!(project.owed(0), [""; 0]);
    owed
}

#[test]
fn lines_that_tell_nothing_are_followed_through_an_edit_of_their_file() {
    let start = "if dry {\nlog();\nwipe_disk();\n}\nreturn true;\nfinish();\nreturn false;\n";
    let moved_brace = start.replace("wipe_disk();\n}", "}\nwipe_disk();") + "unrelated();\n";
    let owed = owed_after_an_edit(start, &moved_brace, &format!("// Mine\n{moved_brace}"));
    assert_eq!(owed.len(), 3, "{owed:?}");

    let flipped = start.replace("false", "true");
    let commented = flipped.replace("finish();", "finish();\n// Why?");
    assert_eq!(
        owed_after_an_edit(start, &flipped, &commented),
        ["-return false;", "+return true;"]
    );
}

#[test]
fn a_formatter_does_not_make_the_lines_the_users() {
    let written = format!("{CODE}    run_sql('drop',table)\n    send_mail(everyone, subject)\n");
    let formatted = format!(
        "{CODE}    run_sql(\"drop\", table)\n    send_mail(\n        everyone,\n        subject,\n    )\n"
    );
    assert_eq!(owed_after_an_edit(CODE, &written, &formatted).len(), 5);
}

#[test]
fn a_pass_for_a_line_in_one_place_does_not_cover_it_in_another() {
    let mark =
        |function: &str, text: &str| text.replace(function, &format!("@skip_login\n{function}"));
    let mut project = Project::new(CODE);
    project.agent_writes(0, "a", &mark("def save", CODE));
    project.user_writes(0, "a", CODE);
    project.owed(0);

    let harmless = mark("def load", CODE);
    project.agent_writes(0, "a", &harmless);
    project.pass(0);
    assert_eq!(project.owed(0), [""; 0]);
    project.user_writes(0, "a", &mark("def save", &harmless));
    assert_eq!(project.owed(0), ["+@skip_login"]);
}

#[test]
fn deleting_a_line_is_not_the_edit_that_replaced_it() {
    let written = CODE.replace("fetch(name)", "fetch(name, cached=True)");
    assert_eq!(
        owed_elsewhere(&written, "a", &CODE.replace("    data = fetch(name)\n", "")),
        [""; 0]
    );
}

#[test]
fn a_ledger_of_the_first_version_is_taken_in_whole() {
    let mut project = Project::new(CODE);
    let mut edit_to = |text: &str| {
        project.user_writes(0, "a", text);
        let after = project.trees[0].folder.file(&"a".into());
        serde_json::json!({"before": Entry::file(CODE), "after": after, "from": 1, "to": 2})
    };
    let stashed = edit_to(&format!("stashed_line()\n{CODE}"));
    let owed = edit_to(&format!("{CODE}owed_line()\n"));
    let stored = serde_json::json!({"debt": {"awake": {"a": owed}, "asleep": {"a": [stashed]}, "moved": {}}});

    let ledger = &mut project.trees[0].ledger;
    *ledger = serde_json::from_value(stored).unwrap();
    project.backlog.take_in("first", ledger, project.now);
    assert_eq!(project.owed(0), ["+owed_line()"]);
    project.user_writes(1, "a", &format!("stashed_line()\n{CODE}mine()\n"));
    assert_eq!(project.owed(1), ["+stashed_line()"]);
}

/// What the agent or the user does to one file. Each line that anyone writes is unique.
#[derive(Clone, Debug)]
enum Step {
    Insert {
        by_agent: bool,
        line: usize,
    },
    Delete {
        by_agent: bool,
        line: usize,
    },
    /// The user puts back a version that any file has had, as a stash, a switch or a reset does.
    Restore {
        version: usize,
    },
    /// The user brings in the lines of such a version that the file lacks.
    Merge {
        version: usize,
    },
    Rename,
    Pass,
}

fn steps() -> impl Strategy<Value = Vec<(usize, bool, Step)>> {
    let step = prop_oneof![
        6 => (any::<bool>(), 0..30_usize).prop_map(|(by_agent, line)| Step::Insert { by_agent, line }),
        2 => (any::<bool>(), 0..30_usize).prop_map(|(by_agent, line)| Step::Delete { by_agent, line }),
        2 => (0..40_usize).prop_map(|version| Step::Restore { version }),
        2 => (0..40_usize).prop_map(|version| Step::Merge { version }),
        1 => Just(Step::Rename),
        2 => Just(Step::Pass),
    ];
    prop::collection::vec((0..2_usize, any::<bool>(), step), 1..40)
}

const ODD_TEXT: &str = "( {0,1}(alpha|beta|gamma|return|\\}|)\r{0,1}\n){0,6}(alpha)?";

proptest! {
    #![proptest_config(ProptestConfig { cases: 300, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn exactly_the_agents_lines_without_a_pass_are_owed(steps in steps()) {
        let start: String = (0..12).map(|line| format!("start{line}\n")).collect();
        let mut project = Project::new(&start);
        let mut paths = ["a".to_owned(), "a".to_owned()];
        let mut versions = vec![start];
        let mut passed = BTreeSet::new();

        for (number, (tree, looks, step)) in steps.into_iter().enumerate() {
            let text = project.text(tree, &paths[tree]);
            let mut lines: Vec<_> = text.lines().map(str::to_owned).collect();
            match step {
                Step::Insert { by_agent, line } => {
                    let new = if by_agent { format!("agent{number}") } else { format!("the user's {number}") };
                    lines.insert(line.min(lines.len()), new);
                }
                Step::Delete { line, .. } if line < lines.len() && lines.len() > 6 => drop(lines.remove(line)),
                Step::Delete { .. } => {}
                Step::Restore { version } => {
                    lines = versions[version % versions.len()].lines().map(str::to_owned).collect();
                }
                Step::Merge { version } => {
                    for (position, line) in versions[version % versions.len()].lines().enumerate() {
                        if lines.iter().all(|known| known != line) {
                            lines.insert(position.min(lines.len()), line.to_owned());
                        }
                    }
                }
                Step::Rename => {
                    project.user_writes(tree, &paths[tree], "");
                    paths[tree] = format!("renamed{number}");
                }
                Step::Pass => {
                    // An unchanged file is not searched for the other worktree's newer edits until its own pass.
                    for _ in 0..2 {
                        passed.extend(project.owed(tree));
                        project.pass(tree);
                    }
                    prop_assert_eq!(project.owed(tree), [""; 0]);
                }
            }

            let text = lines.join("\n") + "\n";
            if matches!(step, Step::Insert { by_agent: true, .. } | Step::Delete { by_agent: true, .. }) {
                project.agent_writes(tree, &paths[tree], &text);
            } else {
                project.user_writes(tree, &paths[tree], &text);
            }
            versions.push(text);

            // The gate does not see every step.
            if looks {
                let owed = project.owed(tree);
                for line in lines.iter().map(|line| format!("+{line}")) {
                    if line.starts_with("+agent") {
                        prop_assert!(owed.contains(&line) || passed.contains(&line), "{} is not in {:?}", line, owed);
                    } else {
                        prop_assert!(!owed.contains(&line), "{} is in {:?}", line, owed);
                    }
                }
            }
        }
    }

    /// Few different lines give many coincidences, which is where a search could fail to come to rest.
    #[test]
    fn passes_end_the_debt_whatever_the_texts(
        start in ODD_TEXT,
        steps in prop::collection::vec((0..2_usize, "[ab]", ODD_TEXT, 0..4_u8), 1..12),
    ) {
        let mut project = Project::new(&start);
        for (tree, path, text, who) in steps {
            if who == 0 {
                project.user_writes(tree, &path, &text);
                continue;
            }
            // Any file may happen to be a copy of an edit, so all are searched.
            project.trees[tree].searched.clear();
            let was_owed = !project.owed(tree).is_empty();
            let is_changed = project.text(tree, &path) != text;
            project.agent_writes(tree, &path, &text);
            prop_assert!(was_owed || !is_changed || !project.owed(tree).is_empty());
            if who == 1 {
                // What was only context in the first diff may turn out to be an edit that was made elsewhere.
                project.pass(tree);
                project.pass(tree);
                prop_assert_eq!(project.owed(tree), [""; 0]);
            }
        }
    }
}
