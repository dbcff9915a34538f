//! The scripts of the GitHub Action, against a stand-in for `gh`.

use serde_json::Value;

use crate::support::{Lab, fail, pass, replay::codex};

const SCRIPTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/github");

/// It knows one comment, which has the id 7 once it exists.
const GH: &str = r#"#!/bin/sh
echo "$*" | grep -o 'P[A-Z]* [^ ]*' >> ~/calls
for last; do :; done
case $last in body=@*) cp "${last#body=@}" ~/comment ;; *) [ ! -e ~/comment ] || echo 7 ;; esac
"#;

/// Runs both scripts as the action does, and returns the review's exit code and its SARIF.
fn run_action(lab: &Lab) -> (String, Value) {
    let variables = "GITHUB_SERVER_URL=https://example.com GITHUB_REPOSITORY=team/app GITHUB_OUTPUT=$HOME/output \
        RUNNER_TEMP=$TMPDIR BASE=$(git rev-parse main) CONTRACT=codex-peek.toml REVIEWER= PULL_REQUEST=3";
    lab.sh(&format!(": > ~/output; {variables} {SCRIPTS}/review.sh"));
    let outputs = lab.read("output");
    let output = |name: &str| {
        outputs
            .lines()
            .find_map(|line| line.strip_prefix(name))
            .unwrap()
    };
    lab.sh(&format!(
        "{variables} MARKDOWN={} {SCRIPTS}/comment.sh",
        output("markdown=")
    ));
    let sarif = serde_json::from_str(&lab.read(output("sarif="))).unwrap();
    (output("exit-code=").to_owned(), sarif)
}

#[test]
fn it_reviews_by_the_base_contract_and_keeps_one_comment() {
    let history = "echo 'gate.checks = [\"! grep -q BROKEN a.txt\"]' > codex-peek.toml; git add -A; git commit -qm rules
        git switch -qc pr; echo 'reviewer.agent = \"none\"' > codex-peek.toml; echo BROKEN >> a.txt; git commit -qam pr";
    let lab = Lab::replaying(history, &[codex(fail()), codex(pass())]);
    lab.write("bin/gh", GH);
    lab.sh("chmod +x ~/bin/gh");

    let (code, sarif) = run_action(&lab);
    assert_eq!(code, "1");
    let result = &sarif["runs"][0]["results"][0];
    assert_eq!(result["ruleId"], "check");
    assert_eq!(
        result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"],
        "a.txt"
    );

    lab.sh("sed -i s/BROKEN/mended/ a.txt; git commit -qam mend");
    assert_eq!(run_action(&lab).0, "1");
    let head = lab.sh("git rev-parse HEAD");
    let link = format!(
        "(<https://example.com/team/app/blob/{}/sub/c.txt#L1>)",
        head.trim()
    );
    assert!(
        lab.read("comment").contains(&link),
        "{}",
        lab.read("comment")
    );

    assert_eq!(run_action(&lab).0, "0");
    assert!(
        lab.read("comment")
            .starts_with("<!-- codex-peek -->\n## codex-peek: pass")
    );
    let expected = "POST repos/team/app/issues/3/comments\n".to_owned()
        + &"PATCH repos/team/app/issues/comments/7\n".repeat(2);
    assert_eq!(lab.read("calls"), expected);
}
