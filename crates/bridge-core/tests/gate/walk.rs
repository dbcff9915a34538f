//! A seeded walk of an agent and a user through everyday git commands, in three worktrees of one repository.
//!
//! Every line that anyone writes is unique. A worktree that is settled must hold no line of the agent that a passing
//! review was not shown, and no review may be shown a line that the user wrote between turns as new.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    process::Command,
    sync::{Arc, Mutex},
};

use codex_peek_bridge_core::{
    Agent, Bridge, Call, Caller, Environment, Exchange, Prompt, StopRequest, ToolUse,
};
use codex_peek_contract::Mode;
use proptest::{prelude::*, sample::select, test_runner::RngSeed};
use serde_json::json;

const TREES: [&str; 3] = ["main", "one", "two"];
const SETUP: &str =
    "git init -q -b main main; cd main; seq -f 'row_%g' 30 | tee a.txt > b.txt; git add -A
    git commit -qm start; git worktree add -q ../one; git worktree add -q ../two";

/// `$LINE` is a new line, `$AT` a place for it and `$OTHER` the branch of some worktree.
const WRITING: [&str; 4] = [
    r#"sed -i.old "${AT}s/\$/\\
$LINE/" a.txt; rm a.txt.old"#,
    "echo $LINE >> b.txt; git commit -qm x b.txt",
    "echo $LINE >> new.txt; git add new.txt",
    "echo $LINE > $LINE.txt; git add -A; git commit -qm x; rm $LINE.txt",
];
const MOVING: [&str; 10] = [
    "git add -A; git commit -qm x",
    "git stash -qu",
    "git stash pop -q || git reset -q --hard",
    "git reset -q --hard",
    "git mv new.txt renamed.txt",
    "git mv -k b.txt c.txt",
    "git merge -q --no-edit $OTHER || git merge --abort",
    "git merge -q --squash $OTHER || git reset -q --hard",
    "git rebase -q --autostash $OTHER || git rebase --abort",
    "git cherry-pick $OTHER || git cherry-pick --abort",
];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Who {
    User,
    /// A turn whose review passes.
    Reviewed,
    /// A turn that is interrupted.
    Interrupted,
}

#[derive(Clone, Debug)]
struct Step {
    who: Who,
    tree: &'static str,
    other: &'static str,
    at: u8,
    command: &'static str,
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let action = prop_oneof![
        3 => (select(&[Who::User, Who::Reviewed, Who::Interrupted, Who::Interrupted][..]), select(&WRITING[..])),
        4 => (Just(Who::User), select(&MOVING[..])),
    ];
    let step = (action, select(&TREES[..]), select(&TREES[..]), 1..30_u8);
    let step = step.prop_map(|((who, command), tree, other, at)| Step {
        who,
        tree,
        other,
        at,
        command,
    });
    prop::collection::vec(step, 20..30)
}

/// Passes everything, and keeps the lines that it was shown as added.
#[derive(Clone, Default)]
struct Reviewer(Arc<Mutex<BTreeSet<String>>>);

impl Agent for Reviewer {
    fn call(&self, call: &Call<'_>) -> Exchange {
        let added = call
            .prompt
            .lines()
            .filter_map(|line| line.strip_prefix('+'));
        self.0.lock().unwrap().extend(added.map(str::to_owned));
        let answer =
            json!({"findings": [], "earlier": [], "rules": [], "summary": "", "verdict": "pass"});
        Exchange {
            run: Default::default(),
            answer: Ok(answer.to_string()),
        }
    }
}

/// Runs `script` and returns what it prints. A command that git refuses is a step like any other.
fn shell(home: &Path, folder: &Path, script: &str) -> String {
    let output = Command::new("sh")
        .args(["-c", script])
        .current_dir(folder)
        .env_clear()
        .envs([
            ("HOME", home.into()),
            ("PATH", std::env::var_os("PATH").unwrap()),
        ])
        .env("GIT_CONFIG_NOSYSTEM", "1")
        .output()
        .unwrap();
    String::from_utf8(output.stdout).unwrap()
}

fn take(step: &Step, number: usize, bridge: &Bridge, home: &Path) {
    let Step {
        who,
        tree,
        other,
        at,
        command,
    } = step;
    let folder = home.join(tree);
    let author = if *who == Who::User { "user" } else { "agent" };
    let script = format!("LINE={author}_{number} AT={at} OTHER={other}; {command}");
    if *who == Who::User {
        shell(home, &folder, &script);
        return;
    }

    let gate = bridge.gate();
    let caller = Caller::new("session", &folder);
    assert!(
        !gate
            .begin_turn(&caller, Prompt::Text("Go on"))
            .is_unverified
    );
    assert!(!gate.before_tool(&caller, ToolUse::Command(command)).holds());
    shell(home, &folder, &script);
    if *who == Who::Interrupted {
        gate.interrupt(&caller).unwrap();
    } else {
        assert!(!gate.stop(&caller, &StopRequest::new("Done.")).holds());
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 8, rng_seed: RngSeed::Fixed(1), failure_persistence: None, max_shrink_iters: 200, ..Default::default() })]

    #[test]
    fn a_settled_worktree_holds_no_unreviewed_line(steps in steps()) {
        let temporary = tempfile::tempdir().unwrap();
        let home: PathBuf = temporary.path().canonicalize().unwrap();
        std::fs::write(home.join(".gitconfig"), "[user]\nname = User\nemail = user@example.com\n").unwrap();
        shell(&home, &home, SETUP);

        let reviewer = Reviewer::default();
        let bridge = Bridge::new(Environment::new([("HOME", &home)]).unwrap()).with_reviewer(reviewer.clone());
        bridge.project(&home.join("main")).unwrap().set_mode(Mode::Code).unwrap();

        for (number, step) in steps.iter().enumerate() {
            take(step, number, &bridge, &home);

            let folder = home.join(step.tree);
            let shown = reviewer.0.lock().unwrap().clone();
            let lines = shell(&home, &folder, "cat *.txt | grep ^agent; git grep -h ^agent HEAD");
            let unreviewed: Vec<_> = lines.lines().filter(|line| !shown.contains(*line)).collect();
            let status = bridge.project(&folder).unwrap().status().unwrap();
            prop_assert_eq!(status.debt.is_empty(), unreviewed.is_empty(), "step {}: {:?}, {:?}", number, unreviewed, status.debt);
            prop_assert!(unreviewed.is_empty() || !status.state.is_settled());
            prop_assert_eq!(shown.iter().find(|line| line.starts_with("user")), None);
        }
    }
}
