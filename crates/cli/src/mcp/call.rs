//! Runs a blocking command as one MCP tool call, with progress and cancellation.

use std::{
    io,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use codex_peek_bridge_core::{Observer, Phase};
use rmcp::{
    RoleServer,
    model::{CallToolResult, ContentBlock, ProgressNotificationParam},
    service::RequestContext,
};
use tokio::sync::mpsc;

use crate::{
    commands::Context,
    hints::HINTS,
    output::{self, Exit},
};

/// After this much silence the last progress message is sent again, to show that the call is alive.
const HEARTBEAT: Duration = Duration::from_secs(10);

/// Runs `command` on a thread of its own.
///
/// Its progress goes to the client. It is cancelled if the client asks or this future is dropped.
pub async fn run(
    context: &Context,
    request: RequestContext<RoleServer>,
    command: impl FnOnce(&Context, &dyn Observer) -> output::Result + Send + 'static,
) -> CallToolResult {
    let (sender, mut receiver) = mpsc::unbounded_channel();
    let cancel_on_drop = CancelOnDrop::default();
    let observer = ChannelObserver {
        progress: sender,
        cancelled: cancel_on_drop.0.clone(),
    };
    let context = context.clone();
    let work = tokio::task::spawn_blocking(move || command(&context, &observer));

    let mut message = "starting".to_owned();
    for step in 1_u32.. {
        tokio::select! {
            () = request.ct.cancelled() => return error("cancelled"),
            () = tokio::time::sleep(HEARTBEAT) => {}
            received = receiver.recv() => match received {
                Some(progress) => message = progress,
                // The command has ended and dropped its observer.
                None => break,
            },
        }
        notify_progress(&request, step, &message).await;
    }

    let result = match work.await {
        Ok(result) => result,
        Err(crash) => Err(io::Error::other(crash).into()),
    };
    tool_result(result)
}

async fn notify_progress(request: &RequestContext<RoleServer>, step: u32, message: &str) {
    let Some(token) = request.meta.get_progress_token() else {
        return;
    };
    let progress = ProgressNotificationParam::new(token, step.into()).with_message(message);
    // The result does not depend on progress, so a lost notification must not fail the call.
    let _ = request.peer.notify_progress(progress).await;
}

/// A negative answer, such as a failed review, is still a successful call. Having no answer is not.
fn tool_result(result: output::Result) -> CallToolResult {
    match result {
        Ok(report) if report.exit == Exit::CouldNotTell => error(report.text),
        Ok(report) => CallToolResult::success(vec![ContentBlock::text(report.text)]),
        Err(cause) => error(cause.describe(HINTS)),
    }
}

pub fn error(message: impl Into<String>) -> CallToolResult {
    CallToolResult::error(vec![ContentBlock::text(message)])
}

/// Sets its flag when it is dropped, however the call ends.
#[derive(Default)]
struct CancelOnDrop(Arc<AtomicBool>);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

/// Connects the command's thread to the async call that waits for it.
struct ChannelObserver {
    progress: mpsc::UnboundedSender<String>,
    cancelled: Arc<AtomicBool>,
}

impl Observer for ChannelObserver {
    fn phase(&self, phase: &Phase) {
        self.activity(&phase.step.to_string());
    }

    fn activity(&self, what: &str) {
        // Sending fails only once the call has been cancelled, when nobody wants the message.
        let _ = self.progress.send(what.to_owned());
    }

    fn keep_going(&self) -> bool {
        !self.cancelled.load(Ordering::Relaxed)
    }
}
