//! A review's result for other programs: SARIF 2.1.0, and Markdown for a pull request.

use codex_peek_bridge_core::ReviewResult;
use codex_peek_contract::{
    Finding, Outcome, RepoPath, Severity,
    text::{fenced, printable},
};
use serde_json::{Value, json};

use crate::output::capitalized;

pub fn sarif(result: &ReviewResult) -> Value {
    let failed = result.checks.iter().filter(|check| !check.passed);
    let failed = failed.map(|check| json!({ "ruleId": "check", "level": "error", "message": plain(&format!("{}\n{}", check.command, check.output)) }));
    let results: Vec<_> = result
        .findings
        .iter()
        .map(|finding| sarif_result(finding, &result.language))
        .chain(failed)
        .collect();
    let rules = [
        ("P0", "Loses data, opens a hole or breaks everything"),
        ("P1", "Gives a wrong result in ordinary use"),
        ("P2", "Goes wrong in a rare case"),
        ("P3", "A matter of taste"),
        ("check", "A check of the project fails"),
    ];
    let rules = rules.map(|(id, text)| json!({ "id": id, "shortDescription": { "text": text } }));
    let completed = !matches!(
        result.outcome,
        Some(Outcome::Inconclusive | Outcome::Unavailable)
    );
    json!({
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": { "name": "codex-peek", "version": env!("CARGO_PKG_VERSION"), "rules": rules } },
            "invocations": [{ "executionSuccessful": completed, "toolExecutionNotifications": [{ "message": plain(&result.message) }] }],
            "results": results,
        }],
    })
}

/// In SARIF's plain text, brackets make links and braces placeholders.
fn plain(text: &str) -> Value {
    json!({ "text": printable(text).replace('[', "\\[").replace(']', "\\]").replace('{', "{{").replace('}', "}}") })
}

fn sarif_result(finding: &Finding, language: &str) -> Value {
    let remark = &finding.remark;
    let level = match remark.severity {
        Severity::P0 | Severity::P1 => "error",
        Severity::P2 => "warning",
        Severity::P3 => "note",
    };
    let mut result = json!({ "ruleId": remark.severity, "level": level, "message": plain(&finding.describe(language, 4000)) });
    if let Some(file) = &remark.file {
        let escape = |&byte: &u8| {
            if byte.is_ascii_alphanumeric() || b"/-_.~".contains(&byte) {
                char::from(byte).to_string()
            } else {
                format!("%{byte:02X}")
            }
        };
        let uri: String = RepoPath::from(file.trim_start_matches('/'))
            .as_bytes()
            .iter()
            .map(escape)
            .collect();
        result["locations"] = json!([{ "physicalLocation": { "artifactLocation": { "uri": uri }, "region": { "startLine": remark.line.unwrap_or(1) } } }]);
    }
    result
}

/// All that a model or a check wrote stays inside fences, where it can be no link, image, mention or HTML.
pub fn markdown(result: &ReviewResult) -> String {
    let outcome = result
        .outcome
        .map_or("nothing to review".into(), |outcome| {
            outcome.to_string().replace('-', " ")
        });
    let mut text = format!("## codex-peek: {outcome}\n\n");
    let mut quote = |heading: &str, body: &str| {
        text += &format!("{heading}{}\n", fenced(&printable(body.trim())))
    };
    quote(
        "",
        &format!("{}\n{}", capitalized(&result.message), result.summary),
    );
    for finding in &result.findings {
        quote(
            &format!("### {} ({})\n\n", finding.id, finding.remark.severity),
            &finding.describe(&result.language, 4000),
        );
    }
    for check in result.checks.iter().filter(|check| !check.passed) {
        quote(
            "### A check fails\n\n",
            &format!("$ {}\n{}", check.command, check.output),
        );
    }
    text + &result
        .proof
        .as_ref()
        .map(|id| format!("Proof `{id}`.\n"))
        .unwrap_or_default()
}
