//! Measures a reviewer by replaying commits whose faults are known, and commits that have none that is.

mod cases;
mod history;
mod mining;
mod replay;
mod score;

use std::{
    path::PathBuf,
    sync::{
        OnceLock,
        atomic::{AtomicUsize, Ordering},
    },
};

use codex_peek_contract::{Contract, Mode};

pub use self::{
    cases::Case,
    score::{CaseResult, Measurement, Score},
};
use self::{
    history::{History, Place},
    replay::Replay,
};
use crate::{
    attribution::{Checkout, settings_in},
    gate::Gate,
    sys::{Error, Observer, Result, files, side_by_side},
};

/// A dotted key of the contract, and a value for it as [`ContractFile::set`](codex_peek_contract::ContractFile::set)
/// takes one.
pub type Setting = (String, String);

/// What to measure.
#[derive(Clone, Debug)]
pub struct MeasureOptions {
    /// A file with a commit on each line, followed by the commit that fixed it if it has a fault. Without one, the
    /// history is searched.
    pub cases: Option<PathBuf>,
    /// How many faulty commits that search looks for. It takes as many clean ones.
    pub count: usize,
    /// What to use in place of the contract's own values.
    pub settings: Vec<Setting>,
    /// If there are any, each commit is replayed again with these on top.
    pub compared: Vec<Setting>,
    /// How many reviews run at once.
    pub jobs: usize,
    /// Whether to ask again about the commits that an earlier measurement has done.
    pub fresh: bool,
}

impl Default for MeasureOptions {
    fn default() -> Self {
        Self {
            cases: None,
            count: 10,
            settings: Vec::new(),
            compared: Vec::new(),
            jobs: 2,
            fresh: false,
        }
    }
}

/// The commits of a measurement, and the settings under which each is replayed.
#[derive(Debug)]
pub struct MeasurePlan {
    checkout: Checkout,
    cases: Vec<Case>,
    /// For each case, the lines of its commit that the fix changed.
    faults: Vec<Vec<Place>>,
    sides: Vec<Side>,
    /// The replays that have no result yet, as the positions of their side and case.
    pending: Vec<(usize, usize)>,
    jobs: usize,
}

/// One column of a measurement.
#[derive(Debug)]
struct Side {
    label: String,
    contract: Contract,
}

impl Side {
    fn new(checkout: &Checkout, settings: &[Setting], label: String) -> Result<Self> {
        let mut file = checkout.contract_file()?;
        for (key, value) in settings {
            file.set(key, value)?;
        }
        let mut contract = settings_in(&checkout.contract_path(), &file)?;
        if contract.reviewer.agent.is_empty() {
            return Err(Error::Refused(
                "`reviewer.agent` is none, so there is no reviewer to measure".into(),
            ));
        }

        // A fallback's answers would count as the reviewer's. The rest plays no part in a replay, so a change to it
        // must not make the stored results look stale.
        contract.reviewer.fallback.clear();
        contract.gate.checks.clear();
        contract.verify = Mode::Off;
        Ok(Self { label, contract })
    }
}

fn label_of(settings: &[Setting]) -> String {
    let each: Vec<_> = settings
        .iter()
        .map(|(key, value)| format!("{key}={value}"))
        .collect();
    if each.is_empty() {
        "as configured".into()
    } else {
        each.join(" ")
    }
}

impl MeasurePlan {
    pub(crate) fn new(
        checkout: &Checkout,
        options: &MeasureOptions,
        observer: &dyn Observer,
    ) -> Result<Self> {
        if !checkout.is_git() {
            return Err(Error::Refused(
                "a measurement replays commits, and this is no git repository".into(),
            ));
        }
        let mut sides = vec![Side::new(
            checkout,
            &options.settings,
            label_of(&options.settings),
        )?];
        if !options.compared.is_empty() {
            let settings = [&options.settings[..], &options.compared].concat();
            sides.push(Side::new(checkout, &settings, label_of(&options.compared))?);
        }

        let history = History::open(checkout)?;
        let cases = match &options.cases {
            Some(path) => cases::read(path, &history)?,
            None => mining::mine(&history, options.count, observer)?,
        };
        let faults = cases
            .iter()
            .map(|case| history.fixed_lines(case))
            .collect::<Result<_>>()?;

        // The sides take turns, so that a measurement which is cut short has compared like with like.
        let mut pending = Vec::new();
        for (position, case) in cases.iter().enumerate() {
            for (side, Side { contract, .. }) in sides.iter().enumerate() {
                if options.fresh || Replay::load(checkout, contract, case)?.is_none() {
                    pending.push((side, position));
                }
            }
        }
        Ok(Self {
            checkout: checkout.clone(),
            cases,
            faults,
            sides,
            pending,
            jobs: options.jobs.max(1),
        })
    }

    /// The commits.
    pub fn cases(&self) -> &[Case] {
        &self.cases
    }

    /// How many model calls are left to make. A commit that is large enough to be reviewed in parts takes more.
    pub fn calls(&self) -> usize {
        let members = |&(side, _): &(usize, usize)| self.sides[side].contract.reviewer.agent.len();
        self.pending.iter().map(members).sum()
    }

    /// How many replays an earlier measurement has done.
    pub fn done(&self) -> usize {
        self.cases.len() * self.sides.len() - self.pending.len()
    }

    pub(crate) fn run(&self, gate: &Gate, observer: &dyn Observer) -> Result<Measurement> {
        gate.environment().require_outside_agent()?;
        gate.environment().require_writable(None)?;
        for &(side, case) in &self.pending {
            files::remove(&Replay::file(
                &self.checkout,
                &self.sides[side].contract,
                &self.cases[case],
            ))?;
        }

        let next = AtomicUsize::new(0);
        let finished = AtomicUsize::new(0);
        // The first failure ends the run, since a reviewer that is out of quota would fail all the rest.
        let failure = OnceLock::new();
        side_by_side(&vec![(); self.jobs], |()| {
            while failure.get().is_none()
                && observer.keep_going()
                && let Some(&(side, case)) = self.pending.get(next.fetch_add(1, Ordering::Relaxed))
            {
                let case = &self.cases[case];
                match Replay::run(
                    gate,
                    &self.checkout,
                    &self.sides[side].contract,
                    case,
                    observer,
                ) {
                    Ok(replay) => {
                        let number = finished.fetch_add(1, Ordering::Relaxed) + 1;
                        let total = self.pending.len();
                        observer
                            .activity(&format!("{number} of {total}: {case}: {}", replay.outcome));
                    }
                    Err(error) => {
                        failure.get_or_init(|| error.to_string());
                    }
                }
            }
        });

        let mut unfinished = failure.into_inner();
        if finished.into_inner() < self.pending.len() {
            unfinished.get_or_insert_with(|| "it was cancelled".into());
        }
        let scores = self
            .sides
            .iter()
            .map(|side| self.score(side))
            .collect::<Result<_>>()?;
        Ok(Measurement { scores, unfinished })
    }

    fn score(&self, side: &Side) -> Result<Score> {
        let mut score = Score::new(&side.label);
        for (case, fault) in self.cases.iter().zip(&self.faults) {
            if let Some(replay) = Replay::load(&self.checkout, &side.contract, case)? {
                score.add(case, fault, replay, side.contract.gate.block_on);
            }
        }
        Ok(score)
    }
}
