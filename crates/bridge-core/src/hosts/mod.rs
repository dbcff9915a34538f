//! The agents whose hooks call us: their events as an adapter over the gate, installing the hooks, and checking them.

mod claude;
mod codex;
mod copilot;
mod cursor;
mod delivery;
mod doctor;
mod gemini;
mod guard;
mod hook;
mod node_tool;
mod notes;
mod other_agents;
mod output;
mod own_program;
mod pushes;
mod qwen;
mod server_variables;
mod setup;
pub(crate) mod shell;
mod support;

use codex_peek_hook_protocol::Host;

use self::support::HostSupport;
pub(crate) use self::{doctor::hook_problems, hook::answer_hook, other_agents::answer_other_agent};
pub use self::{
    hook::HookAnswer,
    node_tool::Imported,
    setup::{HostInfo, Setup, SetupOptions, SetupPlan},
};

fn support_for(host: Host) -> &'static dyn HostSupport {
    match host {
        Host::Claude => &claude::Claude,
        Host::Codex => &codex::Codex,
        Host::Copilot => &copilot::Copilot,
        Host::Cursor => &cursor::Cursor,
        Host::Gemini => &gemini::Gemini,
        Host::Qwen => &qwen::Qwen,
    }
}
