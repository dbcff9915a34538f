//! `panel` and `peer`.

use codex_peek_bridge_core::{
    JobResult, Observer, Task,
    panel::{Agenda, Dialogue, PanelResult, PanelStatus, Point, Ranked, Talk, Vote},
};
use codex_peek_contract::text::{count, fenced, joined, one_line};
use console::style;

use super::{Context, jobs};
use crate::{
    arguments,
    output::{Exit, Report, Result, indented, lines, print, safe},
    progress::Spinner,
};

pub fn panel(context: &Context, given: arguments::Panel) -> Result {
    let agenda = Agenda {
        text: if given.text.is_empty() {
            String::new()
        } else {
            jobs::text(&given.text)?
        },
        change: given.change,
        base: given.base,
        with: given.with.unwrap_or_default(),
        shape: given.shape,
        options: given.option,
        criteria: given.criterion,
        viewpoints: given.viewpoint,
    };
    let export = |result: JobResult| match result {
        JobResult::Panel(result) => {
            Ok(report(&result).and_write(given.markdown.as_deref(), || markdown(&result)))
        }
        other => jobs::result_report(other),
    };
    jobs::perform(
        context,
        Task::Panel(agenda),
        &given.place,
        || Ok(Spinner::new("the panel sits")),
        export,
    )
}

pub fn report(result: &PanelResult) -> Report {
    let answered = result
        .members
        .iter()
        .filter(|seat| seat.missing.is_none())
        .count();
    let status = style(format!(
        "{}: {answered} of {} answered in full.",
        result.status,
        count(result.members.len(), "member")
    ));
    let (exit, status) = match result.status {
        PanelStatus::Complete if !result.blocks => (Exit::Yes, status.green()),
        PanelStatus::Partial => (Exit::CouldNotTell, status.yellow()),
        _ => (Exit::No, status.red()),
    };
    let sections = sections(result)
        .map(|(title, body)| format!("{}\n{}", style(title).bold(), indented(&body, "  ")));
    Report::new(format!("{}{}", lines(sections), status.bold()), result).exit(exit)
}

/// What a model wrote stays inside fences, where it can be no link, image, mention or HTML.
fn markdown(result: &PanelResult) -> String {
    let sections =
        sections(result).map(|(title, body)| format!("### {title}\n\n{}", fenced(&body)));
    format!(
        "## codex-peek panel: {}\n\n{}",
        result.status,
        lines(sections)
    )
}

/// Each title with its text, which is safe to print.
fn sections(result: &PanelResult) -> impl Iterator<Item = (&'static str, String)> {
    let members = result
        .members
        .iter()
        .filter(|seat| !seat.summary.is_empty())
        .map(|seat| {
            let viewpoint = seat
                .viewpoint
                .as_ref()
                .map(|name| format!(" on {name}"))
                .unwrap_or_default();
            one_line(
                &format!("{}{viewpoint}: {}", seat.member, seat.summary),
                4200,
            )
        });
    let missing = result
        .members
        .iter()
        .filter_map(|seat| Some(format!("{} {}", seat.member, seat.missing.as_ref()?)));
    let listed = |texts: &mut dyn Iterator<Item = String>| {
        lines(texts.map(|text| format!("- {}", one_line(&text, 4000))))
    };
    let criteria = joined(
        result
            .criteria
            .iter()
            .map(|each| format!("{} ×{}", one_line(&each.name, 100), each.weight)),
    );
    let ranking = lines(
        result
            .ranking
            .iter()
            .zip(1..)
            .map(|(option, n)| ranked(option, n)),
    );
    [
        ("Members", lines(members)),
        (
            "Points",
            lines(
                result
                    .points
                    .iter()
                    .zip(1..)
                    .map(|(each, n)| point(each, n, &result.language)),
            ),
        ),
        (
            "Ranking",
            if ranking.is_empty() {
                ranking
            } else {
                format!("Scored from 1 to 5 on: {criteria}\n{ranking}")
            },
        ),
        (
            "Open questions",
            listed(&mut result.questions.iter().cloned()),
        ),
        (
            "Missing",
            listed(&mut missing.chain(result.gaps.iter().cloned())),
        ),
        (
            "Yours to decide",
            listed(&mut result.disagreements.iter().cloned()),
        ),
    ]
    .into_iter()
    .filter(|(_, body)| !body.is_empty())
}

fn point(point: &Point, n: usize, language: &str) -> String {
    let name = |vote: &Vote| {
        vote.raised.map_or(vote.member.clone(), |severity| {
            format!("{} (raised it, {severity})", vote.member)
        })
    };
    let mut text = format!(
        "{n}. {}\n  For ({}): {}",
        point.remark.describe(language, 4000),
        point.support,
        joined(point.agree.iter().map(name))
    );
    let seconds = point
        .agree
        .iter()
        .skip(1)
        .filter(|vote| vote.raised.is_some());
    text.extend(seconds.map(|vote| {
        format!(
            "\n  As {} put it: {}",
            vote.member,
            one_line(&vote.reason, 4000)
        )
    }));
    text.extend(point.disagree.iter().map(|vote| {
        format!(
            "\n  Against: {}: {}",
            vote.member,
            one_line(&vote.reason, 4000)
        )
    }));
    text.extend(
        (!point.silent.is_empty()).then(|| format!("\n  No vote: {}", joined(&point.silent))),
    );
    safe(text)
}

fn ranked(option: &Ranked, n: usize) -> String {
    let mut text = format!(
        "{n}. {:.2}  {}",
        f64::from(option.hundredths) / 100.0,
        one_line(&option.option, 300)
    );
    for score in &option.by {
        text += &format!(
            "\n  {} {:?}: {}",
            score.member,
            score.scores,
            one_line(&score.reason, 4000)
        );
        text.extend(
            score
                .rebuttal
                .as_ref()
                .map(|rebuttal| format!("\n    Rebuttal: {}", one_line(rebuttal, 4000))),
        );
    }
    safe(text)
}

/// Prints each message as it comes, or with `--json` nothing.
struct Audience(Option<Spinner>);

impl Observer for Audience {
    fn activity(&self, what: &str) {
        self.0.iter().for_each(|spinner| spinner.activity(what));
    }

    fn said(&self, speaker: &str, message: &str) {
        self.0
            .iter()
            .for_each(|spinner| drop(spinner.aside(|| print(&speech(speaker, message)))));
    }
}

fn speech(speaker: &str, message: &str) -> String {
    format!(
        "{}\n{}\n",
        style(one_line(speaker, 200)).bold(),
        indented(&safe(message), "  ")
    )
}

pub fn peer(context: &Context, given: arguments::Peer) -> Result {
    let talk = Talk {
        peers: [given.a, given.b],
        rounds: given.rounds,
        text: jobs::text(&given.text)?,
    };
    let audience = || Ok(Audience((!context.json).then(|| Spinner::new("they talk"))));
    jobs::perform(
        context,
        Task::Peer(talk),
        &given.place,
        audience,
        |result| match result {
            JobResult::Dialogue(dialogue) => {
                Ok(dialogue_report(&dialogue, given.place.host.is_some()))
            }
            other => jobs::result_report(other),
        },
    )
}

pub fn dialogue_report(dialogue: &Dialogue, with_messages: bool) -> Report {
    let said = dialogue
        .messages
        .iter()
        .filter(|_| with_messages)
        .map(|each| speech(&each.speaker, &each.message));
    let messages = count(dialogue.messages.len(), "message");
    let (exit, ending) = match &dialogue.failure {
        Some(failure) => (Exit::CouldNotTell, format!("The talk broke off. {failure}")),
        None if dialogue.agreed => (Exit::Yes, format!("They agreed after {messages}.")),
        None => (Exit::No, format!("They had not agreed after {messages}.")),
    };
    let threads = dialogue
        .messages
        .iter()
        .take(2)
        .filter_map(|each| Some(format!("{}: {}", each.speaker, each.run.thread.as_ref()?)));
    Report::new(
        format!(
            "{}{}",
            said.collect::<String>(),
            safe(lines([ending].into_iter().chain(threads)))
        ),
        dialogue,
    )
    .exit(exit)
}
