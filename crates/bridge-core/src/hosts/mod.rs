//! The agents whose hooks call us: their events as an adapter over the gate, installing the hooks, and checking them.

mod claude;
mod codex;
mod doctor;
mod guard;
mod hook;
mod node_tool;
mod output;
mod pushes;
mod setup;
pub(crate) mod shell;

use std::path::Path;

use codex_peek_hook_protocol::Host;

use crate::sys::{Diagnosis, Environment};

pub(crate) use self::hook::answer_hook;
pub use self::{
    hook::HookAnswer,
    node_tool::Imported,
    setup::{HostInfo, Setup, SetupOptions, SetupPlan},
};

/// Every host that the gate runs in.
const HOSTS: &[HostSupport] = &[claude::SUPPORT, codex::SUPPORT];

/// What is particular to one host.
struct HostSupport {
    host: Host,
    /// Whether it runs a hook only once the user has trusted it.
    needs_trust: bool,
    /// What to do when its own settings have turned hooks off.
    enable_hooks: &'static str,
    /// Whether it runs with no screen, and so shows only a warning at the end of the session.
    is_headless: fn(&Environment) -> bool,
    /// Whether a model in its hook input is the user's choice, under the name that its transcript would use.
    is_chosen_model: fn(&str) -> bool,
    /// Whether the project's settings in a folder turn its hooks off.
    check_project_settings: fn(&Environment, &Path) -> Option<Diagnosis>,
}

fn support_for(host: Host) -> &'static HostSupport {
    let found = HOSTS.iter().find(|support| support.host == host);
    found.expect("a test checks that every host is supported")
}

#[test]
fn every_host_is_supported() {
    for host in Host::ALL {
        assert_eq!(support_for(host).host, host);
    }
}
