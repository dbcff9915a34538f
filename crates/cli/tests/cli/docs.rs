//! The manual's shell examples, run as they stand.

use std::fs;

use serde_json::json;

use crate::support::{
    Lab, pass,
    replay::{claude, codex},
};

/// Other suites run these: they need cargo, a real agent, or never end.
const ELSEWHERE: [&str; 5] = [
    "cargo ",
    "claude plugin",
    "codex-peek dashboard",
    "codex-peek dsh",
    "#!/bin/sh",
];

/// One answer that fits every schema, and an agent that edits when it may.
fn lab() -> Lab {
    let mut answer = pass();
    let rows = [1, 2].map(|n| json!({"n": n, "scores": [n, n], "reason": ""}));
    let more = json!({"options": rows, "message": "Yes.", "agrees": true, "findings": [{"severity": "P3", "title": "Fine", "scenario": "", "fix": ""}]});
    answer
        .as_object_mut()
        .unwrap()
        .extend(more.as_object().unwrap().clone());
    let prepare =
        "mkdir src; echo x > src/config.rs; codex-peek config export codex-peek.toml; git add -A; git commit -qm more
        git update-ref refs/remotes/origin/main HEAD; echo x >> a.txt; git clone -q . ~/src/app";
    let lab = Lab::replaying(prepare, &[]);
    lab.script(
        "codex",
        &[format!(
            "[ $PWD = ~/repo ] || echo work >> src/config.rs\n{}",
            codex(&answer)
        )],
    );
    lab.script("claude", &[claude(&answer)]);
    lab.write(
        "bin/ssh",
        "#!/bin/sh\nfor last; do :; done; exec sh -c \"$last\"",
    );
    lab.sh(
        "printf '#!/bin/sh' | tee ~/bin/cargo ~/bin/npm; chmod +x ~/bin/ssh ~/bin/cargo ~/bin/npm",
    );
    lab
}

#[test]
fn every_example_works() {
    let pages = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let text: String = pages
        .filter(|path| path.extension().is_some_and(|end| end == "md"))
        .map(|path| fs::read_to_string(path).unwrap())
        .collect();
    let blocks = text
        .split("```sh\n")
        .skip(1)
        .map(|rest| rest.split("```").next().unwrap());
    let blocks: Vec<_> = blocks
        .filter(|block| !ELSEWHERE.iter().any(|start| block.starts_with(start)))
        .collect();
    assert!(blocks.len() >= 7);
    for block in blocks {
        let finished = lab().run(block);
        assert_eq!(
            finished.code, 0,
            "{block}{}{}",
            finished.stdout, finished.stderr
        );
    }
}
