//! `measure`, on a history with one faulty commit.

use serde_json::json;

use crate::support::{
    Lab, answer,
    replay::{codex, recorded},
};

/// The fault is at line 12 of its commit. The file is renamed and grows above it before the fix.
const HISTORY: &str = "commit() { git add -A; git commit -qm \"$1\"; }
    seq -f 'pay(%g)' 20 > pay.py; commit 'Add payments'
    sed -i '11a divide(0)' pay.py; commit 'Split the bill'; git tag faulty
    seq -f 'tax(%g)' 9 > tax.py; commit 'Add taxes'
    git mv pay.py bill.py; commit 'Rename the module'
    sed -i '1i # one\\n# two\\n# three\\n# four\\n# five' bill.py; commit 'Explain the bill'
    sed -i 's/tax(1)/tax(one)/' tax.py; commit 'Fix a typo'
    sed -i 's/divide(0)/divide(n)/' bill.py; commit 'Fix a crash in splitting'; git tag fix";

/// A reviewer that finds the fault, and notes the history that it can see.
fn finder() -> String {
    let finding = json!({"severity": "P2", "title": "Divides by zero", "file": "pay.py", "line": 12, "quote": "divide(0)", "scenario": "", "fix": ""});
    let look = "git cat-file --batch-all-objects --batch | tr -cd '[:print:]' >> ~/seen; grep -rs $HOME/repo .git >> ~/pointers";
    let found = codex(answer("fail", &[finding], &[]));
    format!(
        "{look}\nif grep -q '^+divide' \"$REQUEST\"; then\n{found}\nelse\n{}\nfi",
        codex(answer("pass", &[], &[]))
    )
}

#[test]
fn it_mines_replays_and_compares_without_touching_the_project() {
    let lab = Lab::replaying(HISTORY, &[finder()]);
    let listed = lab.peek("measure --dry-run");
    assert!(
        listed.starts_with("# Replaying 1 faulty and 1 clean commit takes 2 model calls.\n"),
        "{listed}"
    );
    assert!(listed.contains("# Split the bill"), "{listed}");
    assert!(
        lab.run("codex-peek measure")
            .exits(3)
            .contains("pass --yes")
    );
    lab.requests::<0>();

    let result = lab.json("measure --yes --compare gate.block_on=P1");
    let counts = |side: usize| {
        [
            "faulty_held",
            "held_at_the_fix",
            "findings_at_the_fix",
            "clean",
            "clean_held",
        ]
        .map(|key| result["scores"][side][key].as_u64().unwrap())
    };
    assert_eq!(counts(0), [1, 1, 1, 1, 0]);
    assert_eq!(counts(1), [0, 0, 1, 1, 0]);

    assert!(lab.requests::<4>().concat().contains("Split the bill"));
    assert!(lab.read("seen").contains("divide(0)"));
    assert!(
        !lab.read("seen").contains("divide(n)"),
        "the reviewer could see the fix"
    );
    assert_eq!(lab.read("pointers"), "");
    assert_eq!(lab.state(), "clean");
    assert_eq!(lab.peek("findings --all"), "No findings.\n");
    assert_eq!(
        lab.sh("ls ~/tmp; git status --short; ls ~/.codex-peek/worktrees | grep replay || true"),
        ""
    );
}

#[test]
fn it_stops_when_the_reviewer_does_and_resumes_from_there() {
    let lab = Lab::replaying(
        HISTORY,
        &[finder(), recorded("codex-usage-limit.jsonl", 1), finder()],
    );
    lab.write(
        "cases.txt",
        "\u{feff}# Mine\r\nfaulty\tfix # splitting\r\n\r\nfaulty^\r\nfix\r\n",
    );
    let command = "codex-peek measure --yes --jobs 1 --cases ~/cases.txt";
    assert!(
        lab.run(command)
            .exits(4)
            .contains("Not finished: codex hit a usage limit")
    );
    lab.requests::<2>();

    let said = lab.sh(command);
    assert!(
        said.contains("takes 2 model calls. An earlier run has done 1 review."),
        "{said}"
    );
    assert!(said.contains("held at the fix"), "{said}");
    lab.sh("codex-peek measure --cases ~/cases.txt");
    lab.requests::<4>();
}

#[test]
fn a_bad_case_is_refused_with_its_line() {
    let lab = Lab::replaying(HISTORY, &[]);
    let refusals = [
        ("faulty\nnowhere", "line 2: `nowhere` names no commit"),
        ("fix faulty", "line 1: the fix must come second"),
        (
            "faulty\nfaulty fix",
            "line 2: an earlier line has that commit",
        ),
        ("faulty~2", "exactly one parent"),
        ("# none", "names no commit"),
    ];
    for (text, cause) in refusals {
        lab.write("cases.txt", text);
        let said = lab.run("codex-peek measure --cases ~/cases.txt").exits(2);
        assert!(said.contains(cause), "{said}");
    }
}
