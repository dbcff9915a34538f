//! `peer`, which relays a conversation between two agents.

use codex_peek_bridge_core::{
    JobResult, Observer, Task,
    panel::{Dialogue, Talk},
};
use codex_peek_contract::text::{count, one_line};
use console::style;

use super::{Context, jobs};
use crate::{
    arguments,
    input::words_or_stdin,
    output::{Exit, Report, Result, indented, print, safe},
    progress::Spinner,
};

pub fn peer(context: &Context, arguments: arguments::Peer) -> Result {
    let task = Task::Peer(Talk {
        peers: [arguments.a, arguments.b],
        rounds: arguments.rounds,
        text: words_or_stdin(&arguments.text)?,
    });

    // A conversation on this machine is printed as it happens, so its report leaves it out.
    let is_remote = arguments.place.host.is_some();
    let report = |result| match result {
        JobResult::Dialogue(dialogue) if !is_remote => Ok(report_ending(&dialogue)),
        other => jobs::result_report(other),
    };
    let printer = || Ok(MessagePrinter::new(context));
    jobs::perform(context, task, &arguments.place, printer, report)
}

/// Prints each message as it arrives.
struct MessagePrinter {
    /// With `--json` there is no spinner, and nothing is printed.
    spinner: Option<Spinner>,
}

impl MessagePrinter {
    fn new(context: &Context) -> Self {
        let spinner = if context.json {
            None
        } else {
            Some(Spinner::new("they talk"))
        };
        Self { spinner }
    }
}

impl Observer for MessagePrinter {
    fn activity(&self, what: &str) {
        if let Some(spinner) = &self.spinner {
            spinner.activity(what);
        }
    }

    fn said(&self, speaker: &str, message: &str) {
        if let Some(spinner) = &self.spinner {
            // An observer cannot fail. If stdout stays broken, printing the report finds that too.
            let _ = spinner.suspend(|| print(&describe_message(speaker, message)));
        }
    }
}

fn describe_message(speaker: &str, message: &str) -> String {
    format!(
        "{}\n{}\n",
        style(one_line(speaker, 200)).bold(),
        indented(&safe(message), "  ")
    )
}

/// Reports every message, and then how the conversation ended.
pub fn report_with_messages(dialogue: &Dialogue) -> Report {
    let mut messages = String::new();
    for speech in &dialogue.messages {
        messages += &describe_message(&speech.speaker, &speech.message);
    }

    let mut report = report_ending(dialogue);
    report.text.insert_str(0, &messages);
    report
}

/// Reports how the conversation ended, and the session of each peer.
fn report_ending(dialogue: &Dialogue) -> Report {
    let messages = count(dialogue.messages.len(), "message");
    let (exit, ending) = match &dialogue.failure {
        Some(failure) => (Exit::CouldNotTell, format!("The talk broke off. {failure}")),
        None if dialogue.agreed => (Exit::Yes, format!("They agreed after {messages}.")),
        None => (Exit::No, format!("They had not agreed after {messages}.")),
    };

    // The peers take turns, so the first two messages have one from each.
    let mut text = ending + "\n";
    for speech in dialogue.messages.iter().take(2) {
        if let Some(thread) = &speech.run.thread {
            text += &format!("{}: {thread}\n", speech.speaker);
        }
    }
    Report::new(safe(text), dialogue).with_exit(exit)
}
