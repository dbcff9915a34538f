//! `codex-peek mcp`: the server and its tools.
//!
//! A host starts the server outside its sandbox, which is how a sandboxed agent reaches us. The doc
//! comments on the tools are the descriptions that the agent reads.

mod call;
mod parameters;

use std::{io, time::Duration};

use codex_peek_bridge_core::{Task, scout::MapRequest};
use rmcp::{
    RoleServer, ServerHandler, ServiceExt,
    handler::server::wrapper::Parameters,
    model::{CallToolResult, Implementation, ServerCapabilities, ServerConfig},
    service::RequestContext,
    tool, tool_handler, tool_router,
};

use self::parameters::{Ask, Delegate, Jobs, Panel, Review, Scout};
use crate::{
    commands::{Context, jobs, review, scout},
    output::{self, Report},
};

const INSTRUCTIONS: &str = "A second agent for this project. The gate reviews your changes by itself when you stop, so \
    call `review` only when asked to or to check work midway. An answer to `ask` is never a review.";

/// How many related files `scout` lists.
const RELATED_FILES: usize = 10;

pub fn serve(mut context: Context) -> output::Result<()> {
    console::set_colors_enabled(false);
    if let Some(folder) = context.bridge.environment().get("CLAUDE_PROJECT_DIR") {
        context.cwd = folder.into();
    }

    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let served = runtime.block_on(serve_until_closed(Server { context }));

    // Dropping the calls has cancelled them. They need a moment to end their processes.
    runtime.shutdown_timeout(Duration::from_secs(3));
    Ok(served?)
}

async fn serve_until_closed(server: Server) -> io::Result<()> {
    let transport = rmcp::transport::stdio();
    let service = server.serve(transport).await.map_err(io::Error::other)?;
    service.waiting().await.map_err(io::Error::other)?;
    Ok(())
}

#[derive(Clone)]
struct Server {
    context: Context,
}

#[tool_router]
impl Server {
    /// Put a question to this project's read-only reviewer session, which remembers earlier ones.
    #[tool(annotations(read_only_hint = true))]
    async fn ask(
        &self,
        Parameters(parameters): Parameters<Ask>,
        request: RequestContext<RoleServer>,
    ) -> CallToolResult {
        let background = parameters.background;
        self.perform(parameters.into_task(), background, request)
            .await
    }

    /// Run the project's checks and have the second agent review the current work. A pass satisfies the gate.
    #[tool(annotations(destructive_hint = false, open_world_hint = false))]
    async fn review(
        &self,
        Parameters(parameters): Parameters<Review>,
        request: RequestContext<RoleServer>,
    ) -> CallToolResult {
        let background = parameters.background;
        self.perform(parameters.into_task(), background, request)
            .await
    }

    /// Hand a coding task to another agent. It works in a worktree of its own, and you get an audited patch to apply.
    #[tool(annotations(destructive_hint = false))]
    async fn delegate(
        &self,
        Parameters(parameters): Parameters<Delegate>,
        request: RequestContext<RoleServer>,
    ) -> CallToolResult {
        let background = parameters.background;
        self.perform(parameters.into_task(), background, request)
            .await
    }

    /// Put a question or the current change to several read-only agents, whose votes are counted. It is never a review.
    #[tool(annotations(read_only_hint = true))]
    async fn panel(
        &self,
        Parameters(parameters): Parameters<Panel>,
        request: RequestContext<RoleServer>,
    ) -> CallToolResult {
        let background = parameters.background;
        match parameters.into_task() {
            Ok(task) => self.perform(task, background, request).await,
            Err(message) => call::error(message),
        }
    }

    /// Find what else a change touches: the files that change with these, use their names or test them.
    #[tool(annotations(read_only_hint = true))]
    async fn scout(
        &self,
        Parameters(parameters): Parameters<Scout>,
        request: RequestContext<RoleServer>,
    ) -> CallToolResult {
        let Scout { paths, task } = parameters;
        call::run(&self.context, request, |context, observer| {
            let Some(task) = task else {
                return scout::related(context, &paths, RELATED_FILES);
            };
            let map = context
                .project()?
                .map(&MapRequest { task, paths }, observer)?;
            Ok(scout::map_report(map))
        })
        .await
    }

    /// List the review findings that have not ended, in full.
    #[tool(annotations(read_only_hint = true))]
    async fn findings(&self, request: RequestContext<RoleServer>) -> CallToolResult {
        call::run(&self.context, request, |context, _| {
            review::findings(context, &Default::default())
        })
        .await
    }

    /// List, wait for, read or cancel the jobs that were started in the background.
    #[tool(annotations(destructive_hint = false, open_world_hint = false))]
    async fn jobs(
        &self,
        Parameters(parameters): Parameters<Jobs>,
        request: RequestContext<RoleServer>,
    ) -> CallToolResult {
        call::run(&self.context, request, move |context, observer| {
            jobs::job(context, parameters.into_command()?, observer)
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
    /// Does `task` and returns its result, or starts it as a job and returns the job's id.
    async fn perform(
        &self,
        task: Task,
        background: bool,
        request: RequestContext<RoleServer>,
    ) -> CallToolResult {
        // The caller may be in a sandbox, which this server is not.
        let task = task.confined();
        call::run(&self.context, request, move |context, observer| {
            if background {
                let job = jobs::start(context, task)?;
                let text = format!("Started job {}. Wait for it with the `jobs` tool.", job.id);
                return Ok(Report::only_text(text));
            }
            let result = context.project()?.perform(&task, observer)?;
            jobs::result_report(result)
        })
        .await
    }
}
