//! `codex-peek mcp`. A host starts it outside its sandbox, which is how a sandboxed agent reaches us.

use std::{
    io,
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use codex_peek_bridge_core::{
    Error, Observer, Phase, Question, ReviewOptions, Task,
    handoff::{Batch, Brief, Delegation},
    panel::{Agenda, Shape},
    scout::MapRequest,
};
use jiff::SignedDuration;
use rmcp::{
    RoleServer, ServerHandler, ServiceExt,
    handler::server::wrapper::Parameters,
    model::{
        CallToolResult, ContentBlock, Implementation, ProgressNotificationParam,
        ServerCapabilities, ServerConfig,
    },
    service::RequestContext,
    tool, tool_handler, tool_router,
};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::sync::mpsc;

use crate::{
    arguments,
    commands::{Context, jobs, review, scout},
    output::{self, Exit, Report},
};

const INSTRUCTIONS: &str = "A second agent for this project. The gate reviews your changes by itself when you stop, so \
    call `review` only when asked to or to check work midway. An answer to `ask` is never a review.";
/// Below the shortest time that a host gives a tool by default.
const JOB_WAIT: SignedDuration = SignedDuration::from_secs(50);
const HEARTBEAT: Duration = Duration::from_secs(10);

pub fn serve(mut context: Context) -> output::Result<()> {
    console::set_colors_enabled(false);
    context.cwd = context
        .bridge
        .environment()
        .get("CLAUDE_PROJECT_DIR")
        .map_or(context.cwd.clone(), Into::into);
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let served = runtime.block_on(async {
        let service = Server(context)
            .serve(rmcp::transport::stdio())
            .await
            .map_err(io::Error::other)?;
        service.waiting().await.map(drop).map_err(io::Error::other)
    });
    // Dropping the calls has cancelled them. They need a moment to end their processes.
    runtime.shutdown_timeout(Duration::from_secs(3));
    Ok(served?)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Ask {
    /// The question. The reviewer can read the project, so name files rather than paste them.
    text: String,
    /// Start and link a reviewer session if none is linked.
    #[serde(default)]
    allow_new: bool,
    /// Return a job id at once.
    #[serde(default)]
    background: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Review {
    /// What the reviewer should look at.
    #[serde(default)]
    notes: String,
    /// Review all since the merge base with this revision, not only the unreviewed or uncommitted work.
    base: Option<String>,
    /// Return a job id at once.
    #[serde(default)]
    background: bool,
}

/// It has no checks and no skills: those would run commands, or read files, outside the caller's sandbox.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(description = "", extend("required" = ["task"]))]
struct Delegate {
    /// What to do.
    task: String,
    /// How to tell that it is done.
    expected_outcome: Vec<String>,
    /// What the agent should know. It sees the project but not this conversation, so name files.
    context: Vec<String>,
    /// Limits on the solution.
    constraints: Vec<String>,
    /// What must happen.
    must_do: Vec<String>,
    /// What must not.
    must_not_do: Vec<String>,
    /// What its last message should look like.
    output_format: Vec<String>,
    /// ultrabrain, deep, unspecified-high, unspecified-low, quick, visual-engineering, artistry, writing, or a route
    /// or lane of the user's.
    category: Option<String>,
    /// Globs of the paths that may change, such as `src/**`. With none, all may.
    allowed_paths: Vec<String>,
    /// Plan first, and have the patch reviewed.
    deep: bool,
    /// Return a job id at once.
    background: bool,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Panel {
    /// The question. Without one, the panel reviews the uncommitted change.
    text: String,
    /// Show it that change even with a question.
    change: bool,
    /// Members such as `codex`, `claude:opus` or `gemini`. By default, the agents that are installed.
    with: Vec<String>,
    shape: Shape,
    /// A debate's options. Without any, the members propose them.
    options: Vec<String>,
    /// A debate's criteria, each `name` or `name=weight`.
    criteria: Vec<String>,
    /// For the shape `panel`, one viewpoint for each member.
    viewpoints: Vec<String>,
    /// Return a job id at once.
    background: bool,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Scout {
    /// The files to start from. By default, all that is uncommitted.
    paths: Vec<PathBuf>,
    /// The work that you plan. With it, a model makes an impact map; without it, related files are ranked at once.
    task: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Jobs {
    /// `wait` returns within a minute and can be repeated.
    #[serde(default)]
    action: JobAction,
    /// The job. Every action but `list` needs one.
    id: Option<String>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
enum JobAction {
    #[default]
    List,
    Wait,
    Result,
    Cancel,
}

#[derive(Clone)]
struct Server(Context);

#[tool_router]
impl Server {
    /// Put a question to this project's read-only reviewer session, which remembers earlier ones.
    #[tool(annotations(read_only_hint = true))]
    async fn ask(
        &self,
        Parameters(ask): Parameters<Ask>,
        request: RequestContext<RoleServer>,
    ) -> CallToolResult {
        // The network stays the user's choice: it would be a way out of the caller's sandbox.
        self.perform(
            Task::Ask(Question {
                text: ask.text,
                allow_new: ask.allow_new,
                network: false,
            }),
            ask.background,
            request,
        )
        .await
    }

    /// Run the project's checks and have the second agent review the current work. A pass satisfies the gate.
    #[tool(annotations(destructive_hint = false, open_world_hint = false))]
    async fn review(
        &self,
        Parameters(review): Parameters<Review>,
        request: RequestContext<RoleServer>,
    ) -> CallToolResult {
        self.perform(
            Task::Review(ReviewOptions {
                base: review.base,
                contract: None,
                notes: review.notes,
            }),
            review.background,
            request,
        )
        .await
    }

    /// Hand a coding task to another agent. It works in a worktree of its own, and you get an audited patch to apply.
    #[tool(annotations(destructive_hint = false))]
    async fn delegate(
        &self,
        Parameters(given): Parameters<Delegate>,
        request: RequestContext<RoleServer>,
    ) -> CallToolResult {
        let Delegate {
            task,
            expected_outcome,
            context,
            constraints,
            must_do,
            must_not_do,
            output_format,
            ..
        } = given;
        let brief = Brief {
            task,
            expected_outcome,
            context,
            constraints,
            must_do,
            must_not_do,
            output_format,
        };
        let task = Delegation {
            brief,
            to: given.category,
            allowed: given.allowed_paths,
            deep: given.deep,
            ..Delegation::default()
        };
        self.perform(
            Task::Delegate(Batch {
                tasks: vec![task],
                jobs: 1,
            }),
            given.background,
            request,
        )
        .await
    }

    /// Put a question or the current change to several read-only agents, whose votes are counted. It is never a review.
    #[tool(annotations(read_only_hint = true))]
    async fn panel(
        &self,
        Parameters(given): Parameters<Panel>,
        request: RequestContext<RoleServer>,
    ) -> CallToolResult {
        let Panel {
            text,
            change,
            with,
            shape,
            options,
            criteria,
            viewpoints,
            background,
        } = given;
        let with = with
            .iter()
            .map(|name| name.parse())
            .collect::<Result<Vec<_>, _>>()
            .and_then(TryInto::try_into);
        match (with, criteria.iter().map(|text| text.parse()).collect()) {
            (Ok(with), Ok(criteria)) => {
                let agenda = Agenda {
                    text,
                    change,
                    base: None,
                    with,
                    shape,
                    options,
                    criteria,
                    viewpoints,
                };
                self.perform(Task::Panel(agenda), background, request).await
            }
            (Err(fault), _) | (_, Err(fault)) => {
                CallToolResult::error(vec![ContentBlock::text(fault)])
            }
        }
    }

    /// Find what else a change touches: the files that change with these, use their names or test them.
    #[tool(annotations(read_only_hint = true))]
    async fn scout(
        &self,
        Parameters(Scout { paths, task }): Parameters<Scout>,
        request: RequestContext<RoleServer>,
    ) -> CallToolResult {
        self.run(request, |context, observer| match task {
            Some(task) => context
                .project()?
                .map(&MapRequest { task, paths }, observer)
                .map(scout::map_report),
            None => scout::related(context, &paths, 10),
        })
        .await
    }

    /// List the review findings that have not ended, in full.
    #[tool(annotations(read_only_hint = true))]
    async fn findings(&self, request: RequestContext<RoleServer>) -> CallToolResult {
        self.run(request, |context, _| review::findings(context, false))
            .await
    }

    /// List, wait for, read or cancel the jobs that were started in the background.
    #[tool(annotations(destructive_hint = false, open_world_hint = false))]
    async fn jobs(
        &self,
        Parameters(Jobs { action, id }): Parameters<Jobs>,
        request: RequestContext<RoleServer>,
    ) -> CallToolResult {
        self.run(request, move |context, observer| {
            let id = || id.ok_or_else(|| Error::Invalid("this action needs the job's `id`".into()));
            let action = match action {
                JobAction::List => arguments::Job::List,
                JobAction::Wait => arguments::Job::Wait {
                    id: id()?,
                    timeout: JOB_WAIT,
                },
                JobAction::Result => arguments::Job::Result { id: id()? },
                JobAction::Cancel => arguments::Job::Cancel { id: id()? },
            };
            jobs::job(context, action, observer)
        })
        .await
    }
}

#[tool_handler]
impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("codex-peek", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }
}

impl Server {
    async fn perform(
        &self,
        task: Task,
        background: bool,
        request: RequestContext<RoleServer>,
    ) -> CallToolResult {
        self.run(request, move |context, observer| match background {
            true => jobs::start(context, task).map(|job| {
                Report::raw(format!(
                    "Started job {}. Wait for it with the `jobs` tool.",
                    job.id
                ))
            }),
            false => jobs::result_report(context.project()?.perform(&task, observer)?),
        })
        .await
    }

    /// Runs a command on a thread of its own, passing its progress to the client and the client's cancellation to it.
    async fn run(
        &self,
        request: RequestContext<RoleServer>,
        command: impl FnOnce(&Context, &dyn Observer) -> output::Result + Send + 'static,
    ) -> CallToolResult {
        let ((news, mut heard), cancelled) = (mpsc::unbounded_channel(), CancelOnDrop::default());
        let (context, relay) = (
            self.0.clone(),
            Relay {
                news,
                cancelled: cancelled.0.clone(),
            },
        );
        let work = tokio::task::spawn_blocking(move || command(&context, &relay));
        let mut message = "starting".to_owned();
        for step in 1_u32.. {
            tokio::select! {
                () = request.ct.cancelled() => return CallToolResult::error(vec![ContentBlock::text("cancelled")]),
                () = tokio::time::sleep(HEARTBEAT) => {}
                news = heard.recv() => match news {
                    Some(news) => message = news,
                    None => break,
                },
            }
            if let Some(token) = request.meta.get_progress_token() {
                let _ = request
                    .peer
                    .notify_progress(
                        ProgressNotificationParam::new(token, step.into()).with_message(&message),
                    )
                    .await;
            }
        }
        match work
            .await
            .unwrap_or_else(|crash| Err(io::Error::other(crash).into()))
        {
            Ok(report) if report.exit == Exit::CouldNotTell => {
                CallToolResult::error(vec![ContentBlock::text(report.text)])
            }
            Ok(report) => CallToolResult::success(vec![ContentBlock::text(report.text)]),
            Err(error) => CallToolResult::error(vec![ContentBlock::text(error.to_string())]),
        }
    }
}

#[derive(Default)]
struct CancelOnDrop(Arc<AtomicBool>);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

struct Relay {
    news: mpsc::UnboundedSender<String>,
    cancelled: Arc<AtomicBool>,
}

impl Observer for Relay {
    fn phase(&self, phase: &Phase) {
        self.activity(&phase.step.to_string());
    }

    fn activity(&self, what: &str) {
        let _ = self.news.send(what.to_owned());
    }

    fn keep_going(&self) -> bool {
        !self.cancelled.load(Ordering::Relaxed)
    }
}
