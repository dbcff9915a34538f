//! What the server answers to each call. The page's types are generated from these.

use std::{collections::BTreeSet, path::PathBuf};

use codex_peek_bridge_core::{
    Gauge, Job, Link, Model, Preview, ReviewRecord, ReviewRow, SessionInfo, SessionTail, Stats,
    Status, TurnInfo, Waiver, Work,
};
use codex_peek_contract::{Alert, Proof};
use serde::Serialize;
use serde_json::{Map, Value};

/// The answer to the call of the same name. Only a variant's content is sent. The schema keeps the
/// names, because they tell the page which call has which answer.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(!untagged))]
#[serde(untagged, rename_all = "snake_case")]
#[allow(
    clippy::large_enum_variant,
    reason = "a request makes one answer and writes it at once"
)]
pub(super) enum Answer {
    Projects(Projects),
    Now(Now),
    Acknowledge(Vec<Alert>),
    Waive(Waiver),
    Waivers(Vec<Proof>),
    Mode(()),
    StartReview(Job),
    Reviews(Vec<ReviewRow>),
    Review(ReviewRecord),
    Contract(SavedContract),
    Preview(Preview),
    SaveContract(()),
    Catalogue(Vec<Model>),
    Sessions(Vec<SessionInfo>),
    Session(SessionTail),
    Link(Link),
    Unlink(Option<Link>),
    HideSession(()),
    DeleteSession(()),
    Stats(Stats),
    Work(Work),
    CancelJob(Job),
}

/// The projects that the page can switch between.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(super) struct Projects {
    /// The project in which the server was started.
    pub current: PathBuf,
    pub all: BTreeSet<PathBuf>,
}

/// A project's overview, as the page shows it.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(super) struct Now {
    pub status: Status,
    pub turns: Vec<TurnInfo>,
    pub gauge: Option<Gauge>,
    /// The project's root, formatted for people.
    pub folder: String,
    pub is_set_up: bool,
    /// A value that changes when the contract does.
    pub version: String,
    /// The reviewer's model and effort.
    pub choices: [Option<String>; 2],
    pub rounds: u32,
}

/// The contract that the page's form starts from.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(super) struct SavedContract {
    /// The contract's file, formatted for people.
    pub path: String,
    pub values: Map<String, Value>,
    /// The built-in directive to the reviewer.
    pub directive: &'static str,
}
