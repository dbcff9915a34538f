//! `doctor`.

use codex_peek_bridge_core::{Diagnosis, Health};
use console::style;
use serde_json::json;

use super::{Context, setup::find_hosts};
use crate::output::{Report, Result, lines, safe};

pub fn doctor(context: &Context, fix: bool) -> Result {
    let setup = find_hosts(context)?;
    let repaired = if fix { setup.repair()? } else { Vec::new() };
    let checks = setup.diagnose(&context.project()?, &context.cwd);
    let healthy = checks.iter().all(|check| check.health != Health::Problem);

    let mut text = lines(repaired.iter().map(safe));
    text += &lines(checks.iter().map(describe_diagnosis));
    let json = json!({ "healthy": healthy, "checks": checks, "repaired": repaired });
    Ok(Report::new(text, json).yes_if(healthy))
}

pub fn describe_diagnosis(check: &Diagnosis) -> String {
    let health = match check.health {
        Health::Ok => style("ok     ").green(),
        Health::Warning => style("warning").yellow(),
        Health::Problem => style("problem").red().bold(),
    };

    let mut text = format!("{health}  {}: {}", check.topic, safe(&check.message));
    if let Some(remedy) = &check.remedy {
        text += &format!("\n         {}", safe(remedy));
    }
    text
}
