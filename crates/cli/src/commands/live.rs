//! `live`.

use codex_peek_bridge_core::live::{Message, Way};
use codex_peek_contract::text::one_line;
use serde_json::json;

use super::{Context, jobs};
use crate::{
    arguments::Live,
    output::{Report, Result, age, safe, table},
    progress::Spinner,
};

pub fn live(context: &Context, action: Live) -> Result {
    let Live::Send {
        id,
        text,
        wait,
        timeout,
    } = action
    else {
        return list(context);
    };
    let message = Message {
        to: id,
        text: jobs::text(&text)?,
        wait,
        timeout: timeout.unsigned_abs(),
    };
    let delivery = context
        .bridge
        .send(&message, &Spinner::new("waiting for the session"))?;
    let way = if delivery.way == Way::Queue {
        "Codex's queue"
    } else {
        "its tmux pane"
    };
    let text = delivery
        .answer
        .clone()
        .unwrap_or_else(|| format!("Sent to {} through {way}.", delivery.session));
    Ok(Report::new(safe(text), delivery))
}

fn list(context: &Context) -> Result {
    let sessions = context.bridge.live_sessions()?;
    let rows = sessions.iter().map(|session| {
        let quiet = session.active().map_or("-".into(), age);
        vec![
            one_line(&session.id, 60),
            session.host.name().into(),
            quiet,
            context.short(&session.cwd),
        ]
    });
    let text = match (sessions.is_empty(), context.bridge.is_set_up()) {
        (true, true) => {
            "No session is running. One of Codex shows from its first prompt on.".into()
        }
        (true, false) => "Sessions are known from the hooks: run `codex-peek setup` once.".into(),
        _ => table(&["Session", "Host", ">Quiet for", "Folder"], rows),
    };
    Ok(Report::new(text, json!({ "sessions": sessions })))
}
