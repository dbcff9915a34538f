//! One commit put to the reviewer as if it were a turn's work, in a checkout that has none of the later history.

use std::path::{Path, PathBuf};

use codex_peek_contract::{Contract, Finding, Outcome, Request, Review};
use serde::{Deserialize, Serialize};

use super::{Case, history::git};
use crate::{
    attribution::{Attribution, Checkout},
    gate::{Gate, Store},
    git::{GitDirs, Trees},
    store::{Database, MemoryStore},
    sys::{Error, Folder, Observer, Result, canonical, files},
};

/// How many earlier commits the checkout has, for a reviewer that looks at the log.
const DEPTH: &str = "--depth=20";

/// How the review of one commit went.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Replay {
    pub outcome: Outcome,
    pub findings: Vec<Finding>,
    pub milliseconds: u64,
    pub tokens: u64,
    pub tool_calls: usize,
}

/// Lets a review be cancelled without reporting each of its steps.
struct Quietly<'a>(&'a dyn Observer);

impl Observer for Quietly<'_> {
    fn keep_going(&self) -> bool {
        self.0.keep_going()
    }
}

impl Replay {
    /// Where the result is kept. Another contract or another version's request makes it another measurement.
    pub fn file(project: &Checkout, contract: &Contract, case: &Case) -> PathBuf {
        let identity = [
            &case.commit,
            &contract.hash(),
            env!("CARGO_PKG_VERSION"),
            Request::DIRECTIVE,
        ]
        .concat();
        let name = files::key("replay", identity.as_bytes()) + ".json";
        project
            .environment()
            .state_dir()
            .entry(Folder::Measurements, name)
    }

    pub fn load(project: &Checkout, contract: &Contract, case: &Case) -> Result<Option<Self>> {
        files::load(&Self::file(project, contract, case))
    }

    /// Reviews the commit of `case`, and keeps the result. It fails if the reviewer is unavailable.
    pub fn run(
        gate: &Gate,
        project: &Checkout,
        contract: &Contract,
        case: &Case,
        observer: &dyn Observer,
    ) -> Result<Self> {
        let folder = tempfile::Builder::new()
            .prefix("codex-peek-replay-")
            .tempdir()?;
        let root = canonical(folder.path())?;
        check_out(project, case, &root)?;

        let checkout = Checkout::at(gate.environment(), &root, GitDirs::at(&root));
        let trees = Trees::open(project.root())?;
        let task = trees.message(trees.commit(&case.commit)?)?;
        let review = review(
            gate,
            &checkout,
            &contract_for(project, contract),
            &task,
            &Quietly(observer),
        );
        files::if_exists(fs_err::remove_dir_all(checkout.worktree().folder()))?;

        let replay = match review? {
            Some(review) => Self::of(review, project)?,
            // Nothing of the commit can be shown, or the contract ignores it all, and so the gate would let it through.
            None => Self {
                outcome: Outcome::Pass,
                findings: Vec::new(),
                milliseconds: 0,
                tokens: 0,
                tool_calls: 0,
            },
        };
        files::save(&Self::file(project, contract, case), &replay)?;
        Ok(replay)
    }

    fn of(review: Review, project: &Checkout) -> Result<Self> {
        let runs = &review.reviewers;
        let database = Database::open(project.environment())?;
        for run in runs {
            database.keep_thread(project, run)?;
        }
        Ok(Self {
            outcome: review.outcome,
            milliseconds: runs.iter().map(|run| run.milliseconds).max().unwrap_or(0),
            tokens: runs.iter().map(|run| run.usage.total()).sum(),
            tool_calls: runs.iter().map(|run| run.looked_at.len()).sum(),
            findings: review.findings,
        })
    }
}

/// Makes `root` a repository whose HEAD is the parent of the case's commit, and whose files are those of the commit.
fn check_out(project: &Checkout, case: &Case, root: &Path) -> Result<()> {
    let source = project.root().to_string_lossy();
    let format = format!(
        "--object-format={}",
        Trees::open(project.root())?.repository.object_hash()
    );
    let steps: [&[&str]; 4] = [
        &["init", "--quiet", "--template=", &format],
        // Version 2 of the protocol lets a commit be fetched by its id. Nothing is kept that would lead to the source.
        &[
            "-c",
            "protocol.version=2",
            "-c",
            "protocol.file.allow=always",
            "fetch",
            "--quiet",
            DEPTH,
            "--no-tags",
            "--no-write-fetch-head",
            "--no-auto-gc",
            &source,
            &case.commit,
        ],
        &["checkout", "--quiet", "--detach", &case.commit],
        &["reset", "--quiet", "--soft", "HEAD^"],
    ];
    for arguments in steps {
        git(project.environment(), root, arguments)?;
    }
    Ok(())
}

/// Reviews all that is uncommitted in `checkout`, with a history of its own that is then thrown away.
fn review(
    gate: &Gate,
    checkout: &Checkout,
    contract: &Contract,
    task: &str,
    observer: &dyn Observer,
) -> Result<Option<Review>> {
    let store = MemoryStore::default();
    let environment = gate.environment();
    let mut own_gate = Gate::new(environment.clone(), environment.state(), store.clone());
    own_gate.agents = gate.agents.clone();

    let snapshot = checkout.worktree().snapshot()?;
    let change = Attribution::new(checkout, contract, &snapshot)?.since_commit(None)?;
    let result = own_gate.review_change(checkout, contract.clone(), change, task, observer)?;
    if result.outcome == Some(Outcome::Unavailable) {
        return Err(Error::Unavailable(result.summary));
    }
    Ok(store.last_review(checkout)?.map(|(_, review)| review))
}

/// `contract` with the project's own copy of each reviewer's script, which an old commit may not have.
fn contract_for(project: &Checkout, contract: &Contract) -> Contract {
    let mut contract = contract.clone();
    for reviewer in contract.reviewers.values_mut() {
        for word in &mut reviewer.command {
            let file = project.root().join(&*word);
            if file.is_file() {
                *word = file.to_string_lossy().into_owned();
            }
        }
    }
    contract
}
