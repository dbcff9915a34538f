//! `measure`.

use codex_peek_bridge_core::measure::{Case, MeasureOptions, MeasurePlan, Measurement, Score};
use codex_peek_contract::{
    Outcome,
    text::{count, one_line},
};
use serde_json::json;

use super::Context;
use crate::{
    arguments,
    input::confirm,
    output::{Exit, Report, Result, lines, number, print_to_stderr, safe, seconds, table},
    progress::{ProgressLog, Spinner},
};

pub fn measure(context: &Context, arguments: arguments::Measure) -> Result {
    let project = context.project()?;
    let options = MeasureOptions {
        cases: arguments.cases.map(|path| context.absolute(path)),
        count: arguments.count,
        settings: arguments.set,
        compared: arguments.compare,
        jobs: arguments.jobs.into(),
        fresh: arguments.fresh,
    };
    let plan = project.plan_measurement(&options, &Spinner::new("searching the history"))?;

    let cost = describe_cost(&plan);
    if arguments.dry_run {
        let text = format!("# {cost}\n{}", lines(plan.cases().iter().map(Case::line)));
        return Ok(Report::new(
            text,
            json!({ "cases": plan.cases(), "calls": plan.calls() }),
        ));
    }
    print_to_stderr(&cost);
    if plan.calls() > 0 && !arguments.yes {
        confirm("Go ahead?")?;
    }

    let measurement = project.measure(&plan, &ProgressLog::new()?)?;
    let exit = match measurement.unfinished {
        Some(_) => Exit::CouldNotTell,
        None => Exit::Yes,
    };
    Ok(Report::new(describe(&measurement), measurement).with_exit(exit))
}

fn describe_cost(plan: &MeasurePlan) -> String {
    let cases = plan.cases();
    let faulty = cases.iter().filter(|case| case.fixed_by.is_some()).count();
    let clean = count(cases.len() - faulty, "clean commit");
    let calls = count(plan.calls(), "model call");

    let mut text = format!("Replaying {faulty} faulty and {clean} takes {calls}.");
    if plan.done() > 0 {
        text += &format!(" An earlier run has done {}.", count(plan.done(), "review"));
    }
    text
}

fn describe(measurement: &Measurement) -> String {
    let scores = &measurement.scores;
    let titles: Vec<_> = scores
        .iter()
        .map(|score| format!(">{}", one_line(&score.label, 50)))
        .collect();
    let titles =
        |first| Vec::from_iter([first].into_iter().chain(titles.iter().map(String::as_str)));

    let mut text = String::new();
    if scores.iter().any(|score| !score.cases.is_empty()) {
        text += &table(&titles("Commit"), case_rows(scores));
        text += "\n";
        text += &table(&titles("In all"), total_rows(scores));
    }
    if let Some(reason) = &measurement.unfinished {
        let reason = one_line(reason.trim_end_matches('.'), 600);
        text += &format!("Not finished: {reason}. Run it again to go on.\n");
    }
    text
}

/// A row for each commit that the first setting has a result for.
fn case_rows(scores: &[Score]) -> Vec<Vec<String>> {
    let mut rows = Vec::new();
    for case in scores[0].cases.iter().map(|result| &result.case) {
        let mut row = vec![safe(format!("{case} {}", one_line(&case.subject, 40)))];
        for score in scores {
            let result = score.cases.iter().find(|result| result.case == *case);
            let word = match result {
                Some(result) if result.is_held_at_the_fix => "held at the fix",
                Some(result) if result.outcome == Outcome::Fail => "held",
                Some(result) if result.outcome.is_pass() => "passed",
                Some(_) => "no verdict",
                None => "not run",
            };
            row.push(word.into());
        }
        rows.push(row);
    }
    rows
}

fn total_rows(scores: &[Score]) -> Vec<Vec<String>> {
    let row = |name: &str, cell: fn(&Score) -> String| {
        Vec::from_iter([name.to_owned()].into_iter().chain(scores.iter().map(cell)))
    };
    vec![
        row("Faulty commits held", |score| {
            share(score.faulty_held, score.faulty)
        }),
        row("  at lines that the fix changed", |score| {
            share(score.held_at_the_fix, score.faulty)
        }),
        row("Their findings that cite such lines", |score| {
            share(score.findings_at_the_fix, score.findings)
        }),
        row("Clean commits held", |score| {
            share(score.clean_held, score.clean)
        }),
        row("No verdict", |score| {
            share(score.inconclusive, score.cases.len())
        }),
        row("Time for each review", |score| {
            seconds(score.milliseconds / reviews(score))
        }),
        row("Tokens for each review", |score| {
            number(score.tokens / reviews(score))
        }),
        row("Tool calls for each review", |score| {
            format!("{:.1}", score.tool_calls as f64 / reviews(score) as f64)
        }),
    ]
}

fn share(part: usize, whole: usize) -> String {
    format!("{part} of {whole}")
}

/// The divisor for a mean.
fn reviews(score: &Score) -> u64 {
    score.cases.len().max(1) as u64
}
