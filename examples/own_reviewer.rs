//! The whole gate, with git snapshots and stored proofs, and a reviewer of your own behind the `Agent` seam.

use std::{env, error::Error, fs, process::Command};

use codex_peek_bridge_core::{Agent, Bridge, Call, Environment, Exchange, ReviewOptions};
use codex_peek_contract::{Outcome, ReviewerRun};
use serde_json::json;

struct NoSecretsInLogs;

impl Agent for NoSecretsInLogs {
    fn call(&self, call: &Call<'_>) -> Exchange {
        let leak = json!({"severity": "P0", "title": "Logs a password", "file": "login.py", "quote": "print(password)", "scenario": "Any login.", "fix": ""});
        let findings = Vec::from_iter(call.prompt.contains("+print(password)").then_some(leak));
        let answer = json!({"findings": findings, "earlier": [], "rules": [], "summary": "", "verdict": "pass"});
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
    let (repository, state) = (tempfile::tempdir()?, tempfile::tempdir()?);
    assert!(
        Command::new("git")
            .args(["init", "--quiet"])
            .arg(repository.path())
            .status()?
            .success()
    );
    fs::write(
        repository.path().join("login.py"),
        "check(password)\nprint(password)\n",
    )?;

    let environment =
        Environment::new(env::vars_os().chain([("CODEX_PEEK_HOME".into(), state.path().into())]))?;
    let project = Bridge::new(environment)
        .with_reviewer(NoSecretsInLogs)
        .project(repository.path())?;
    let result = project.review(&ReviewOptions::default(), &())?;

    println!("{}\n{}", result.findings[0].headline("en"), result.message);
    // The finding beats the verdict, and its line comes from the check of its citation.
    assert_eq!(
        (result.outcome, result.findings[0].remark.line),
        (Some(Outcome::Fail), Some(2))
    );
    Ok(())
}
