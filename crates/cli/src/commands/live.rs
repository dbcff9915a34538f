//! `live`.

use codex_peek_bridge_core::live::{Message, Way};
use codex_peek_contract::text::one_line;
use serde_json::json;

use super::Context;
use crate::{
    arguments::Live,
    input::words_or_stdin,
    output::{Report, Result, age, safe, table},
    progress::Spinner,
};

pub fn live(context: &Context, action: Live) -> Result {
    match action {
        Live::List => list(context),
        Live::Send {
            id,
            text,
            wait,
            timeout,
        } => {
            let message = Message {
                to: id,
                text: words_or_stdin(&text)?,
                wait,
                timeout: timeout.unsigned_abs(),
            };
            send(context, &message)
        }
    }
}

fn send(context: &Context, message: &Message) -> Result {
    let delivery = context
        .bridge
        .send(message, &Spinner::new("waiting for the session"))?;

    let way = if delivery.way == Way::Queue {
        "Codex's queue"
    } else {
        "its tmux pane"
    };
    let text = match &delivery.answer {
        Some(answer) => answer.clone(),
        None => format!("Sent to {} through {way}.", delivery.session),
    };
    Ok(Report::new(safe(text), delivery))
}

fn list(context: &Context) -> Result {
    let sessions = context.bridge.live_sessions()?;
    let rows = sessions.iter().map(|session| {
        let quiet_for = session.active().map_or("-".into(), age);
        vec![
            one_line(&session.id, 60),
            session.host.name().into(),
            quiet_for,
            context.display_path(&session.cwd),
        ]
    });

    let text = if !sessions.is_empty() {
        table(&["Session", "Host", ">Quiet for", "Folder"], rows)
    } else if context.bridge.is_set_up() {
        "No session is running. One of Codex shows from its first prompt on.".into()
    } else {
        "Sessions are known from the hooks: run `codex-peek setup` once.".into()
    };
    Ok(Report::new(text, json!({ "sessions": sessions })))
}
