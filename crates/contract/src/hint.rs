//! What a user can do next. A library says which step it is, and the program says how to take it there.

use crate::Contract;

/// A step that a message suggests.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Hint {
    /// Have the work reviewed now.
    ReviewNow,
    /// Try the review again, once its obstacle is gone.
    ReviewAgain,
    /// Install the hooks.
    SetUp,
    /// Put back our entries in the hosts' settings, and make the state private.
    Repair,
    /// Edit the contract.
    EditContract,
    /// Take over the contract in the repository, which is in this file.
    ImportContract(String),
    /// Turn the gate on.
    TurnOn,
    /// Turn the gate off.
    TurnOff,
    /// Say whether the gate should be on here.
    TurnOnOrOff,
    /// Replace a contract that is lost.
    NewContract,
    /// Let only findings at P1 or worse hold a turn.
    BlockOnP1,
    /// Have the reviewer's login pay instead of an API key.
    BillToLogin,
    /// Find out why an agent does not work.
    Diagnose,
    /// Read the open findings in full.
    ListFindings,
    /// Read the findings that have ended.
    ListEndedFindings,
    /// Read the open findings, and ask for a fix or waive them.
    FixOrWaive,
    /// See the work that has no pass.
    ListUnverified,
    /// See the project's proofs.
    ListProofs,
    /// Export proofs straight to a file.
    ExportToFile,
    /// See the agents' sessions.
    ListSessions,
    /// Link a session, or allow a new one.
    LinkSession,
    /// Start a session for the reviewer.
    StartSession,
    /// See the sessions that are running.
    ListLiveSessions,
    /// Send a message to a running session.
    SendToLiveSession,
    /// Keep reading the session with this id.
    FollowSession(String),
    /// See the jobs.
    ListJobs,
    /// Wait for the job with this id, or cancel it.
    WaitOrCancel(String),
    /// Name the folder on the other machine.
    NameRemoteFolder,
    /// See the runs of handed-off tasks.
    ListRuns,
    /// Remove the worktrees of finished runs.
    CleanRuns,
    /// Apply a run's patch although the run did not pass.
    ForceApply,
    /// Apply the patch of the run with this id, and have it reviewed.
    ReviewRun(String),
    /// Name a panel's members.
    PanelMembers,
    /// Name a debate's options.
    PanelOptions,
    /// Have a panel look at committed work.
    PanelBase,
    /// Turn scouting on.
    EnableScout,
    /// Make an impact map.
    MakeMap,
    /// See the scout's journal.
    ListJournal,
    /// Confirm the journal entry with this id.
    ConfirmEntry(String),
}

/// How a program words each [`Hint`]. By default none is worded, and messages give only the facts.
#[derive(Clone, Copy, Debug, Default)]
pub struct Hints(Option<fn(&Hint) -> Option<String>>);

impl Hints {
    /// `word` returns a whole sentence, or `None` for a step that the program does not offer.
    pub const fn new(word: fn(&Hint) -> Option<String>) -> Self {
        Self(Some(word))
    }

    /// The sentence for `hint`.
    pub fn sentence(self, hint: &Hint) -> Option<String> {
        self.0?(hint)
    }

    /// `text`, followed by the sentence for `hint` if there is one.
    pub fn after(self, text: &str, hint: &Hint) -> String {
        match self.sentence(hint) {
            Some(sentence) if text.ends_with(['.', '?', '!', '…']) => {
                format!("{text} {sentence}")
            }
            Some(sentence) => format!("{text}. {sentence}"),
            None => text.to_owned(),
        }
    }
}

/// What the gate's messages depend on. A `&Contract` converts into one that has no hints.
#[derive(Clone, Copy, Debug)]
pub struct Wording<'a> {
    /// The project's settings.
    pub contract: &'a Contract,
    /// The program's hints.
    pub hints: Hints,
}

impl<'a> From<&'a Contract> for Wording<'a> {
    fn from(contract: &'a Contract) -> Self {
        Self {
            contract,
            hints: Hints::default(),
        }
    }
}
