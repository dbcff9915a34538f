//! A small harness that drives the gate over a worktree which is only a map.

use std::collections::BTreeMap;

use codex_peek_contract::*;
use serde_json::json;

pub type Files = BTreeMap<RepoPath, Entry>;

pub struct Harness {
    pub contract: Contract,
    pub ledger: Ledger,
    pub files: Files,
    /// For each open turn, the files at its baseline and the clock at that time.
    pub baselines: BTreeMap<&'static str, (Files, u64)>,
    prompts: BTreeMap<&'static str, u32>,
    /// Counts the writes, and serves as the counter of snapshots.
    clock: u64,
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

pub fn difference(before: &Files, after: &Files) -> Change {
    let edit = |path| Edit {
        before: before.get(path).copied(),
        after: after.get(path).copied(),
    };
    before
        .keys()
        .chain(after.keys())
        .map(|path| (path.clone(), edit(path)))
        .collect()
}

impl Harness {
    pub fn new(settings: &str) -> Self {
        Self {
            contract: format!("verify = 'code'\n{settings}").parse().unwrap(),
            ledger: Ledger::default(),
            files: Files::new(),
            baselines: BTreeMap::new(),
            prompts: BTreeMap::new(),
            clock: 1,
            proofs: Vec::new(),
            assignments: Vec::new(),
        }
    }

    pub fn prompt(&mut self, turn: &'static str) -> &mut Self {
        self.baselines
            .entry(turn)
            .or_insert((self.files.clone(), self.clock));
        *self.prompts.entry(turn).or_default() += 1;
        self
    }

    /// Gives `file<file>` the content `version`. Version 0 deletes it.
    pub fn write(&mut self, file: u8, version: u8) -> &mut Self {
        let path = RepoPath::from(format!("file{file}"));
        match version {
            0 => self.files.remove(&path),
            _ => self.files.insert(path, Entry::file([version])),
        };
        self.clock += 1;
        self
    }

    pub fn record(&mut self, turn: &'static str) {
        let (baseline, from) = self
            .baselines
            .insert(turn, (self.files.clone(), self.clock))
            .unwrap();
        let mut work = Work {
            change: difference(&baseline, &self.files),
            from,
            to: self.clock,
            ..Work::default()
        };
        self.ledger
            .rebase(&mut work, |path| self.files.get(path).copied());

        // Find the files that this turn edited and then reverted, while a later turn saw the edit.
        for (later_baseline, _) in self.baselines.values().filter(|(_, at)| *at > from) {
            for path in difference(&baseline, later_baseline).paths() {
                if work.change.get(path).is_none() {
                    work.undone
                        .insert(path.clone(), self.files.get(path).copied());
                }
            }
        }

        self.ledger.record(turn, work);
        self.observe();
    }

    fn observe(&mut self) {
        self.ledger.observe(self.clock, |path| Observed {
            content: self.files.get(path).copied(),
            restored: false,
        });
    }

    pub fn close(&mut self, turn: &'static str) {
        self.baselines.remove(turn);
        let oldest = self
            .baselines
            .values()
            .map(|(_, at)| *at)
            .min()
            .unwrap_or(u64::MAX);
        self.ledger
            .forget_turns(|id| self.baselines.contains_key(id), oldest);
    }

    /// Tries to end the turn `id`, and runs checks and reviews as in `script` until the gate blocks or ends it.
    pub fn stop(&mut self, id: &'static str, message: &str, script: &Script) -> Action {
        let mut event = Event::Stop;
        loop {
            self.record(id);
            let turn = Turn {
                id,
                prompts: self.prompts[id],
                can_write: true,
                message,
                snapshot: self.clock,
                ..Turn::default()
            };
            let action = self.ledger.decide(&self.contract, &turn, event);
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
        let stored = serde_json::to_string(&self.ledger).unwrap();
        self.ledger = serde_json::from_str(&stored).unwrap();
    }

    pub fn standing(&mut self) -> Standing {
        self.observe();
        self.ledger.standing(|path| self.files.get(path).copied())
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
