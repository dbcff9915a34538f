//! A review's result for other programs: SARIF 2.1.0, and Markdown for a pull request.

use codex_peek_bridge_core::ReviewResult;
use codex_peek_contract::{
    Finding, Outcome, RepoPath, Severity,
    text::{fenced, printable},
};
use serde_json::{Value, json};

use crate::output::capitalized;

pub fn sarif(result: &ReviewResult) -> Value {
    // GitHub refuses the whole file if a result has no location, so one about no file is put on the first changed one.
    let remaining = result.change.iter().find(|(_, edit)| edit.after.is_some());
    let first = remaining.or(result.change.iter().next());
    let anywhere = sarif_locations(
        &first.map_or(".".into(), |(path, _)| path.to_string()),
        None,
    );

    let mut results = Vec::new();
    for finding in &result.findings {
        results.push(sarif_result(finding, &result.language, &anywhere));
    }
    for check in result.checks.iter().filter(|check| !check.passed) {
        let message = sarif_message(&format!("{}\n{}", check.command, check.output));
        results.push(json!({ "ruleId": "check", "level": "error", "message": message, "locations": anywhere }));
    }

    let mut rules = Vec::new();
    for severity in Severity::ALL {
        rules.push(sarif_rule(&severity.to_string(), severity.meaning()));
    }
    rules.push(sarif_rule("check", "A check of the project fails"));

    let completed = !matches!(
        result.outcome,
        Some(Outcome::Inconclusive | Outcome::Unavailable)
    );
    json!({
        "version": "2.1.0",
        "runs": [{
            "tool": {
                "driver": {
                    "name": "codex-peek",
                    "version": env!("CARGO_PKG_VERSION"),
                    "rules": rules,
                },
            },
            "invocations": [{
                "executionSuccessful": completed,
                "toolExecutionNotifications": [{ "message": sarif_message(&result.message) }],
            }],
            "results": results,
        }],
    })
}

fn sarif_rule(id: &str, description: &str) -> Value {
    json!({ "id": id, "shortDescription": { "text": description } })
}

/// Escapes brackets and braces, which SARIF would read as links and placeholders.
fn sarif_message(text: &str) -> Value {
    let escaped = printable(text)
        .replace('[', "\\[")
        .replace(']', "\\]")
        .replace('{', "{{")
        .replace('}', "}}");
    json!({ "text": escaped })
}

fn sarif_result(finding: &Finding, language: &str, anywhere: &Value) -> Value {
    let remark = &finding.remark;
    let level = match remark.severity {
        Severity::P0 | Severity::P1 => "error",
        Severity::P2 => "warning",
        Severity::P3 => "note",
    };
    let message = sarif_message(&finding.describe(language, 4000));

    let locations = match &remark.file {
        Some(file) => &sarif_locations(file, remark.line),
        None => anywhere,
    };
    json!({ "ruleId": remark.severity, "level": level, "message": message, "locations": locations })
}

fn sarif_locations(file: &str, line: Option<u32>) -> Value {
    json!([{
        "physicalLocation": {
            "artifactLocation": { "uri": relative_uri(file) },
            "region": { "startLine": line.unwrap_or(1) },
        },
    }])
}

/// Percent-encodes a file's path as a URI that is relative to the repository.
fn relative_uri(file: &str) -> String {
    let path = RepoPath::from(file.trim_start_matches('/'));
    let mut uri = String::new();
    for &byte in path.as_bytes() {
        if byte.is_ascii_alphanumeric() || b"/-_.~".contains(&byte) {
            uri.push(char::from(byte));
        } else {
            uri += &format!("%{byte:02X}");
        }
    }
    uri
}

/// With `link_base`, each finding links to its line below that address.
pub fn markdown(result: &ReviewResult, link_base: Option<&str>) -> String {
    let outcome = match result.outcome {
        Some(outcome) => outcome.to_string().replace('-', " "),
        None => "nothing to review".into(),
    };
    let mut text = format!("## codex-peek: {outcome}\n\n");
    text += &code_block(&format!(
        "{}\n{}",
        capitalized(&result.message),
        result.summary
    ));

    for finding in &result.findings {
        text += &format!("### {} ({})\n\n", finding.id, finding.remark.severity);
        if let Some(link) = link_base.and_then(|base| link_to(finding, result, base)) {
            text += &format!("{link}\n\n");
        }
        text += &code_block(&finding.describe(&result.language, 4000));
    }
    for check in result.checks.iter().filter(|check| !check.passed) {
        text += "### A check fails\n\n";
        text += &code_block(&format!("$ {}\n{}", check.command, check.output));
    }

    if let Some(id) = &result.proof {
        text += &format!("Proof `{id}`.\n");
    }
    text
}

/// A link to the line that `finding` cites. A place that a model has made up gets none, so it cannot lead elsewhere.
fn link_to(finding: &Finding, result: &ReviewResult, base: &str) -> Option<String> {
    let file = finding.remark.file.as_deref()?;
    let is_deleted = result
        .change
        .get(&file.into())
        .is_some_and(|edit| edit.after.is_none());
    if finding.remark.unconfirmed || is_deleted {
        return None;
    }
    let path = relative_uri(file);
    let base = base.trim_end_matches('/');
    Some(match finding.remark.line {
        Some(line) => format!("[`{path}:{line}`](<{base}/{path}#L{line}>)"),
        None => format!("[`{path}`](<{base}/{path}>)"),
    })
}

/// Fences what a model or a check wrote, so that it cannot become a link, image, mention or HTML.
fn code_block(text: &str) -> String {
    fenced(&printable(text.trim())) + "\n"
}
