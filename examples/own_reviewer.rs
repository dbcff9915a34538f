//! The whole gate, with git snapshots and stored proofs, and a reviewer of your own that implements `Agent`.

use std::{env, error::Error, fs, process::Command};

use codex_peek_bridge_core::{Agent, Bridge, Call, Environment, Exchange, ReviewOptions};
use codex_peek_contract::{Outcome, ReviewerRun};
use serde_json::json;

struct NoSecretsInLogs;

impl Agent for NoSecretsInLogs {
    fn call(&self, call: &Call<'_>) -> Exchange {
        let mut findings = Vec::new();
        if call.prompt.contains("+print(password)") {
            findings.push(json!({
                "severity": "P0",
                "title": "Logs a password",
                "file": "login.py",
                "quote": "print(password)",
                "scenario": "Any login.",
                "fix": "",
            }));
        }

        let answer = json!({
            "findings": findings,
            "earlier": [],
            "rules": [],
            "summary": "",
            "verdict": "pass",
        });
        Exchange {
            run: ReviewerRun {
                agent: "no-secrets".into(),
                ..ReviewerRun::default()
            },
            answer: Ok(answer.to_string()),
        }
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let repository = tempfile::tempdir()?;
    let state = tempfile::tempdir()?;
    let git_init = Command::new("git")
        .args(["init", "--quiet"])
        .arg(repository.path())
        .status()?;
    assert!(git_init.success());
    fs::write(
        repository.path().join("login.py"),
        "check(password)\nprint(password)\n",
    )?;

    // Keep the state in a temporary folder, away from the user's own.
    let state_variable = ("CODEX_PEEK_HOME".into(), state.path().into());
    let environment = Environment::new(env::vars_os().chain([state_variable]))?;
    let project = Bridge::new(environment)
        .with_reviewer(NoSecretsInLogs)
        .project(repository.path())?;
    let result = project.review(&ReviewOptions::default(), &())?;

    let finding = &result.findings[0];
    println!("{}\n{}", finding.headline("en"), result.message);

    // A P0 finding fails the review, even though the reviewer's verdict was "pass".
    assert_eq!(result.outcome, Some(Outcome::Fail));
    // The reviewer gave no line. The gate found it by looking up the quote in the file.
    assert_eq!(finding.remark.line, Some(2));
    Ok(())
}
