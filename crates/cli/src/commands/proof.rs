//! `proof`.

use std::path::{Path, PathBuf};

use codex_peek_bridge_core::{Error, Project, ProofSource, Verification, VerifiedPath};
use codex_peek_contract::{
    Content, Coverage, Proof,
    text::{count, joined, one_line},
};
use console::style;
use serde_json::json;

use super::{Context, review};
use crate::{
    arguments,
    output::{Report, Result, age, capitalized, number, safe, table},
};

const NO_PROOFS: &str = "this project has no proofs yet; each pass leaves one";

pub fn proof(context: &Context, action: arguments::Proof) -> Result {
    let project = context.project()?;
    match action {
        arguments::Proof::List { limit } => list(&project, limit),
        arguments::Proof::Show { id } => show(&project, id.as_deref()),
        arguments::Proof::Export {
            range: Some(range),
            notes: true,
            ..
        } => export_to_notes(&project, &range),
        arguments::Proof::Export { range, output, .. } => {
            export(&project, range.as_deref(), output.as_deref())
        }
        arguments::Proof::Verify {
            range,
            from,
            notes,
            contract,
        } => {
            let sources = proof_sources(from, notes);
            let verification =
                project.verify_proofs(range.as_deref(), &sources, contract.as_deref())?;
            let report = Report::new(describe_coverage(&verification), &verification);
            Ok(report.yes_if(verification.covered))
        }
    }
}

fn list(project: &Project, limit: u32) -> Result {
    let proofs = project.proofs(Some(limit))?;
    let rows = proofs.iter().map(|proof| {
        vec![
            proof.id.clone(),
            age(proof.time),
            proof.basis.to_string(),
            proof.change.count_files().to_string(),
            one_line(&proof.summary, 100),
        ]
    });

    let text = if proofs.is_empty() {
        capitalized(NO_PROOFS) + "."
    } else {
        table(&["Proof", ">Age", "Basis", ">Files", "Summary"], rows)
    };
    Ok(Report::new(text, json!({ "proofs": proofs })))
}

fn show(project: &Project, id: Option<&str>) -> Result {
    let proof = match id {
        Some(id) => project.proof(id)?,
        None => {
            let newest = project.proofs(Some(1))?.pop();
            newest.ok_or(Error::Refused(NO_PROOFS.into()))?
        }
    };
    let text = describe(&proof, &project.contract()?.language);
    Ok(Report::new(text, proof))
}

fn export_to_notes(project: &Project, range: &str) -> Result {
    let (commit, written) = project.write_proof_notes(range)?;
    let text = format!(
        "Wrote {} to the note of {commit:.12}. Send it with `git push origin refs/notes/codex-peek`.",
        count(written, "proof")
    );
    Ok(Report::new(
        text,
        json!({ "commit": commit, "proofs": written }),
    ))
}

fn export(project: &Project, range: Option<&str>, output: Option<&Path>) -> Result {
    let (json, exported) = project.export_proofs(range)?;
    let Some(path) = output else {
        return Ok(Report::only_text(json));
    };

    fs_err::write(path, json + "\n")?;
    let text = format!(
        "Wrote {} to {}.",
        count(exported, "proof"),
        safe(path.display())
    );
    Ok(Report::new(
        text,
        json!({ "path": path, "proofs": exported }),
    ))
}

fn proof_sources(files: Vec<PathBuf>, notes: bool) -> Vec<ProofSource> {
    let mut sources: Vec<_> = files.into_iter().map(ProofSource::File).collect();
    if notes {
        sources.push(ProofSource::Notes);
    }
    sources
}

fn describe(proof: &Proof, language: &str) -> String {
    let facts = describe_facts(proof);
    let files = describe_files(proof);
    let findings = review::describe_findings(&proof.findings, language);
    format!("{facts}\n{files}\n{findings}")
        .trim_end()
        .to_owned()
}

fn describe_facts(proof: &Proof) -> String {
    let mut text = row("Proof", &proof.id);
    text += &row("Time", &format!("{:.0}", proof.time));
    text += &row("Basis", &proof.basis.to_string());
    if let Some(outcome) = proof.outcome {
        text += &row("Outcome", &outcome.to_string());
    }

    for run in &proof.reviewers {
        let mut details = vec![run.agent.clone()];
        details.extend(run.model.clone());
        details.extend(run.effort.clone());
        if let Some(id) = &run.thread {
            details.push(format!("thread {id}"));
        }
        details.push(format!("{} tokens", number(run.usage.total())));
        if run.parts > 1 {
            details.push(format!("in {} parts", run.parts));
        }
        text += &row("Reviewer", &details.join(", "));
        if let Some(reason) = &run.fallback_reason {
            text += &row("Fallback", &format!("since {reason}"));
        }
    }

    for check in &proof.checks {
        text += &row("Check", &check.command);
    }
    text += &row("Contract", &proof.contract);
    text += &row("Summary", &proof.summary);
    text
}

fn row(label: &str, value: &str) -> String {
    format!("{label:<9} {}\n", one_line(value, 4000))
}

fn describe_files(proof: &Proof) -> String {
    let mut rows = Vec::new();
    for (path, edit) in proof.change.iter() {
        let mut name = path.to_string();
        if proof.not_shown.contains(path) {
            name += " (not shown)";
        }
        rows.push(vec![short_id(edit.before), short_id(edit.after), name]);
    }
    table(&["Before", "After", "Path"], rows)
}

fn short_id(content: Content) -> String {
    match content {
        Some(entry) => format!("{:.12}", entry.id),
        None => "(absent)".into(),
    }
}

fn describe_coverage(verification: &Verification) -> String {
    let mut text = String::new();
    for verified in &verification.paths {
        let label = style(format!("{:<11}", verified.coverage));
        let label = match verified.coverage {
            Coverage::Reviewed => label.green(),
            Coverage::Uncovered => label.red().bold(),
            _ => label.yellow(),
        };
        text += &format!("{label}  {}\n", verified.path);
    }
    text.extend(verification.paths.iter().filter_map(explanation));
    text + &coverage_summary(verification)
}

/// A line that says what of an uncovered path has no proof, and why.
fn explanation(verified: &VerifiedPath) -> Option<String> {
    let reason = verified.reason.as_ref()?;
    let stretches = verified.lines.iter().map(|[first, last]| {
        if first == last {
            first.to_string()
        } else {
            format!("{first}-{last}")
        }
    });
    let numbers = one_line(&joined(stretches), 120);
    let lines = match verified.lines[..] {
        [] => String::new(),
        [[first, last]] if first == last => format!(", line {numbers}"),
        _ => format!(", lines {numbers}"),
    };
    Some(format!("  {}{lines}: {reason}\n", verified.path))
}

fn coverage_summary(verification: &Verification) -> String {
    let all = count(verification.paths.len(), "changed path");
    let uncovered = verification
        .paths
        .iter()
        .filter(|verified| verified.coverage == Coverage::Uncovered)
        .count();
    if uncovered == 0 {
        return format!("Covered: {all}.");
    }

    let base = match &verification.from {
        Some(from) => format!(" --base {from:.12} --uncovered"),
        None => String::new(),
    };
    format!(
        "No proof for {uncovered} of {all}. Run `codex-peek review{base}` while the files hold that content."
    )
}
