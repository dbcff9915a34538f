//! A small harness that drives the gate over a worktree which is only a map.

use std::collections::BTreeMap;

use codex_peek_contract::*;
use serde_json::json;

use crate::folder::{Files, Folder, changed, difference, reload};

pub struct Harness {
    pub contract: Contract,
    pub ledger: Ledger,
    backlog: Backlog,
    pub folder: Folder,
    /// The files when they were last searched.
    searched: Files,
    /// For each open turn, the files at its baseline.
    pub baselines: BTreeMap<&'static str, Files>,
    /// The files at the oldest of those baselines.
    unrecorded_since: Option<Files>,
    prompts: BTreeMap<&'static str, u32>,
    pub proofs: Vec<Proof>,
    pub assignments: Vec<Assignment>,
}

/// What the checks and the reviewer do during one Stop.
#[derive(Clone, Debug, Default)]
pub struct Script {
    /// The reviewer's answer. If it is empty, the reviewer is unavailable.
    pub answer: String,
    pub check_fails: bool,
    /// The arguments of a [`Harness::write`] that happens while the reviewer works.
    pub edit_during_review: Option<(u8, u8)>,
}

impl Script {
    fn check_result(&self) -> CheckResult {
        CheckResult {
            command: "test".into(),
            passed: !self.check_fails,
            output: String::new(),
        }
    }

    fn report(&self) -> Report {
        let mut report = Report::from_text("model", &self.answer);
        report.run.thread = Some("thread".into());
        if self.answer.is_empty() {
            report.answer = Err(Failure::Unavailable {
                cause: "quota".into(),
                remedy: "Wait".into(),
            });
        }
        report
    }
}

/// A script whose reviewer raises one finding for each of `severities`, and gives `earlier` findings a status.
pub fn answer(verdict: &str, severities: &[&str], earlier: &[(&str, &str)]) -> Script {
    let finding = |severity| json!({"severity": severity, "title": format!("Bad {severity}"), "scenario": "s", "fix": "f"});
    let findings: Vec<_> = severities.iter().map(finding).collect();
    let earlier: Vec<_> = earlier
        .iter()
        .map(|(id, status)| json!({"id": id, "status": status, "reason": "r"}))
        .collect();
    let answer = json!({"findings": findings, "earlier": earlier, "rules": [], "summary": "", "verdict": verdict});
    Script {
        answer: answer.to_string(),
        ..Script::default()
    }
}

impl Harness {
    pub fn new(settings: &str) -> Self {
        Self {
            contract: format!("verify = 'code'\n{settings}").parse().unwrap(),
            ledger: Ledger::default(),
            backlog: Backlog::default(),
            folder: Folder::default(),
            searched: Files::new(),
            unrecorded_since: None,
            baselines: BTreeMap::new(),
            prompts: BTreeMap::new(),
            proofs: Vec::new(),
            assignments: Vec::new(),
        }
    }

    pub fn prompt(&mut self, turn: &'static str) -> &mut Self {
        self.baselines
            .entry(turn)
            .or_insert(self.folder.files.clone());
        self.unrecorded_since
            .get_or_insert(self.folder.files.clone());
        *self.prompts.entry(turn).or_default() += 1;
        self
    }

    /// Gives `file<file>` the content `version`. Version 0 deletes it.
    pub fn write(&mut self, file: u8, version: u8) -> &mut Self {
        let text = match version {
            0 => String::new(),
            _ => format!("file{file} version{version}"),
        };
        self.folder.write(&format!("file{file}"), &text);
        self
    }

    /// Records what has changed while a turn was open, once for all of them, and then calls `then`.
    pub fn track<T>(&mut self, then: impl FnOnce(&mut Tracker<'_>) -> T) -> T {
        let files = &self.folder.files;
        let changed = changed(&std::mem::replace(&mut self.searched, files.clone()), files);
        let mut tracker = Tracker::new(
            &mut self.ledger,
            &mut self.backlog,
            &self.folder,
            changed,
            Default::default(),
        );
        if let Some(oldest) = &mut self.unrecorded_since {
            tracker.record(&difference(oldest, files), &Origin::default());
            oldest.clone_from(files);
        }
        for (turn, baseline) in &mut self.baselines {
            tracker
                .ledger
                .engage(turn, difference(baseline, files).paths().cloned().collect());
            baseline.clone_from(files);
        }
        tracker.search();
        then(&mut tracker)
    }

    pub fn close(&mut self, turn: &'static str) {
        self.baselines.remove(turn);
        if self.baselines.is_empty() {
            self.unrecorded_since = None;
        }
        self.ledger
            .forget_turns(|id| self.baselines.contains_key(id));
    }

    /// Tries to end the turn `id`, and runs checks and reviews as in `script` until the gate blocks or ends it.
    pub fn stop(&mut self, id: &'static str, message: &str, script: &Script) -> Action {
        let mut event = Event::Stop;
        loop {
            let turn = Turn {
                id,
                prompts: self.prompts[id],
                can_write: true,
                message,
                ..Turn::default()
            };
            let contract = self.contract.clone();
            let action = self.track(|tracker| tracker.decide(&contract, &turn, event));
            self.save_and_reload();

            event = match action {
                Action::RunChecks(_) => Event::Checked(vec![script.check_result()]),
                Action::Review(assignments) => {
                    self.assignments.extend(assignments);
                    if let Some((file, version)) = script.edit_during_review {
                        self.write(file, version);
                    }
                    Event::Reviewed(vec![script.report()])
                }
                Action::End(_) => {
                    self.close(id);
                    return action;
                }
                Action::Block(_) => return action,
            };
        }
    }

    /// Keeps the new proofs, and passes the ledger through JSON as a real harness does between calls.
    fn save_and_reload(&mut self) {
        for record in self.ledger.take_records() {
            if let Record::Proof(proof) = record {
                self.proofs.push(proof);
            }
        }
        reload(&mut self.ledger);
        reload(&mut self.backlog);
    }

    pub fn standing(&mut self) -> Standing {
        self.track(|_| ());
        self.ledger.standing(|path| self.folder.file(path))
    }

    /// A harness in which turn `a` has written `file1`, and the first round has failed it with the finding F1.
    pub fn failed_once(settings: &str) -> Self {
        let mut harness = Self::new(settings);
        let action = harness
            .prompt("a")
            .write(1, 1)
            .stop("a", "", &answer("fail", &["P1"], &[]));
        assert!(
            matches!(action, Action::Block(Block::Findings { round: 1, .. })),
            "{action:?}"
        );
        harness
    }
}
