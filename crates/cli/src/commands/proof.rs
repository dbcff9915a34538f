//! `proof`.

use codex_peek_bridge_core::{Error, ProofSource, Verification};
use codex_peek_contract::{
    Content, Coverage, Proof,
    text::{count, one_line},
};
use console::style;
use serde_json::json;

use super::{Context, review};
use crate::{
    arguments,
    output::{Report, Result, age, lines, number, safe, table},
};

const NONE: &str = "this project has no proofs yet; each pass leaves one";

pub fn proof(context: &Context, action: arguments::Proof) -> Result {
    let project = context.project()?;
    match action {
        arguments::Proof::List { limit } => {
            let proofs = project.proofs(Some(limit))?;
            let rows = proofs.iter().map(|proof| {
                vec![
                    proof.id.clone(),
                    age(proof.time),
                    proof.basis.to_string(),
                    proof.change.len().to_string(),
                    one_line(&proof.summary, 100),
                ]
            });
            let text = if proofs.is_empty() {
                crate::output::capitalized(NONE) + "."
            } else {
                table(&["Proof", ">Age", "Basis", ">Files", "Summary"], rows)
            };
            Ok(Report::new(text, json!({ "proofs": proofs })))
        }
        arguments::Proof::Show { id } => {
            let proof = id.map_or_else(
                || {
                    project
                        .proofs(Some(1))?
                        .pop()
                        .ok_or(Error::Refused(NONE.into()))
                },
                |id| project.proof(&id),
            )?;
            Ok(Report::new(
                describe(&proof, &project.contract()?.language),
                proof,
            ))
        }
        arguments::Proof::Export {
            range: Some(range),
            notes: true,
            ..
        } => {
            let (commit, proofs) = project.write_proof_notes(&range)?;
            let text = format!(
                "Wrote {} to the note of {commit:.12}. Send it with `git push origin refs/notes/codex-peek`.",
                count(proofs, "proof")
            );
            Ok(Report::new(
                text,
                json!({ "commit": commit, "proofs": proofs }),
            ))
        }
        arguments::Proof::Export { range, output, .. } => {
            let (json, proofs) = project.export_proofs(range.as_deref())?;
            let Some(path) = output else {
                return Ok(Report::raw(json));
            };
            fs_err::write(&path, json + "\n")?;
            Ok(Report::new(
                format!(
                    "Wrote {} to {}.",
                    count(proofs, "proof"),
                    safe(path.display())
                ),
                json!({ "path": path, "proofs": proofs }),
            ))
        }
        arguments::Proof::Verify {
            range,
            from,
            notes,
            contract,
        } => {
            let sources: Vec<_> = from
                .into_iter()
                .map(ProofSource::File)
                .chain(notes.then_some(ProofSource::Notes))
                .collect();
            let verification =
                project.verify_proofs(range.as_deref(), &sources, contract.as_deref())?;
            Ok(Report::new(describe_coverage(&verification), &verification)
                .yes_if(verification.covered))
        }
    }
}

fn describe(proof: &Proof, language: &str) -> String {
    let mut facts = vec![
        ("Proof", proof.id.clone()),
        ("Time", format!("{:.0}", proof.time)),
        ("Basis", proof.basis.to_string()),
    ];
    facts.extend(
        proof
            .outcome
            .map(|outcome| ("Outcome", outcome.to_string())),
    );
    for run in &proof.reviewers {
        let known = [
            Some(run.agent.clone()),
            run.model.clone(),
            run.effort.clone(),
            run.thread.as_ref().map(|id| format!("thread {id}")),
        ];
        facts.push((
            "Reviewer",
            format!(
                "{}, {} tokens",
                known.into_iter().flatten().collect::<Vec<_>>().join(", "),
                number(run.usage.total())
            ),
        ));
    }
    facts.extend(
        proof
            .checks
            .iter()
            .map(|check| ("Check", check.command.clone())),
    );
    facts.extend([
        ("Contract", proof.contract.clone()),
        ("Summary", proof.summary.clone()),
    ]);
    let id =
        |content: Content| content.map_or("(absent)".into(), |entry| format!("{:.12}", entry.id));
    let name = |path| {
        if proof.not_shown.contains(path) {
            format!("{path} (not shown)")
        } else {
            path.to_string()
        }
    };
    let files = proof
        .change
        .iter()
        .map(|(path, edit)| vec![id(edit.before), id(edit.after), name(path)]);
    let facts = lines(
        facts
            .into_iter()
            .map(|(label, value)| format!("{label:<9} {}", one_line(&value, 4000))),
    );
    format!(
        "{facts}\n{}\n{}",
        table(&["Before", "After", "Path"], files),
        review::describe(&proof.findings, language)
    )
    .trim_end()
    .to_owned()
}

fn describe_coverage(verification: &Verification) -> String {
    let paths = lines(verification.paths.iter().map(|found| {
        let label = style(format!("{:<11}", found.coverage));
        let label = match found.coverage {
            Coverage::Reviewed => label.green(),
            Coverage::Uncovered => label.red().bold(),
            _ => label.yellow(),
        };
        format!("{label}  {}", found.path)
    }));
    let uncovered = verification
        .paths
        .iter()
        .filter(|found| found.coverage == Coverage::Uncovered)
        .count();
    let all = count(verification.paths.len(), "changed path");
    let base = verification
        .from
        .as_ref()
        .map(|from| format!(" --base {from:.12}"))
        .unwrap_or_default();
    paths
        + &if uncovered == 0 {
            format!("Covered: {all}.")
        } else {
            format!(
                "No proof for {uncovered} of {all}. Run `codex-peek review{base}` while the files hold that content."
            )
        }
}
