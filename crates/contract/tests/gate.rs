//! The gate, driven as a harness would drive it, over a worktree that is a map.

use std::collections::BTreeMap;

use codex_peek_contract::*;
use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::json;

type Files = BTreeMap<RepoPath, Entry>;

struct World {
    contract: Contract,
    ledger: Ledger,
    files: Files,
    baselines: BTreeMap<&'static str, (Files, u64)>,
    prompts: BTreeMap<&'static str, u32>,
    clock: u64,
    proofs: Vec<Proof>,
    assignments: Vec<Assignment>,
}

/// How the effects of one Stop go.
#[derive(Clone, Debug, Default)]
struct Script {
    answer: String,
    check_fails: bool,
    edit_during_review: Option<(u8, u8)>,
}

fn answer(verdict: &str, severities: &[&str], earlier: &[(&str, &str)]) -> Script {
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

fn difference(before: &Files, after: &Files) -> Change {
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

impl World {
    fn new(settings: &str) -> Self {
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

    fn prompt(&mut self, turn: &'static str) -> &mut Self {
        self.baselines
            .entry(turn)
            .or_insert((self.files.clone(), self.clock));
        *self.prompts.entry(turn).or_default() += 1;
        self
    }

    /// Version 0 of a file is its absence.
    fn write(&mut self, file: u8, version: u8) -> &mut Self {
        let path = RepoPath::from(format!("file{file}"));
        match version {
            0 => self.files.remove(&path),
            _ => self.files.insert(path, Entry::file([version])),
        };
        self.clock += 1;
        self
    }

    fn record(&mut self, turn: &'static str) {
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
        for (younger, _) in self.baselines.values().filter(|(_, at)| *at > from) {
            let caught = difference(&baseline, younger);
            let undone = caught
                .paths()
                .filter(|path| work.change.get(path).is_none());
            work.undone
                .extend(undone.map(|path| (path.clone(), self.files.get(path).copied())));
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

    fn close(&mut self, turn: &'static str) {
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

    fn stop(&mut self, id: &'static str, message: &str, script: &Script) -> Action {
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
            let records = self.ledger.take_records();
            self.proofs.extend(records.into_iter().filter_map(|record| {
                if let Record::Proof(proof) = record {
                    Some(proof)
                } else {
                    None
                }
            }));
            self.ledger =
                serde_json::from_str(&serde_json::to_string(&self.ledger).unwrap()).unwrap();
            event = match action {
                Action::RunChecks(_) => Event::Checked(vec![CheckResult {
                    command: "test".into(),
                    passed: !script.check_fails,
                    output: String::new(),
                }]),
                Action::Review(assignments) => {
                    self.assignments.extend(assignments);
                    if let Some((file, version)) = script.edit_during_review {
                        self.write(file, version);
                    }
                    let mut report = Report::from_text("model", &script.answer);
                    report.run.thread = Some("thread".into());
                    if script.answer.is_empty() {
                        report.answer = Err(Failure::Unavailable {
                            cause: "quota".into(),
                            remedy: "Wait".into(),
                        });
                    }
                    Event::Reviewed(vec![report])
                }
                Action::End(_) => {
                    self.close(id);
                    return action;
                }
                Action::Block(_) => return action,
            };
        }
    }

    fn standing(&mut self) -> Standing {
        self.observe();
        self.ledger.standing(|path| self.files.get(path).copied())
    }

    fn failed_once(settings: &str) -> Self {
        let mut world = Self::new(settings);
        let action = world
            .prompt("a")
            .write(1, 1)
            .stop("a", "", &answer("fail", &["P1"], &[]));
        assert!(
            matches!(action, Action::Block(Block::Findings { round: 1, .. })),
            "{action:?}"
        );
        world
    }
}

macro_rules! assert_unverified {
    ($action:expr, $reason:pat) => {
        let action = $action;
        assert!(
            matches!(action, Action::End(Ending::Unverified($reason))),
            "{action:?}"
        );
    };
}

#[test]
fn a_later_round_resumes_with_only_what_is_new() {
    let mut world = World::failed_once("");
    let action = world.write(2, 1).stop(
        "a",
        "F1 fixed: done",
        &answer("pass", &[], &[("F1", "fixed")]),
    );
    assert!(matches!(action, Action::End(Ending::Passed { .. })));
    let second = &world.assignments[1];
    assert_eq!(
        (
            second.thread.as_deref(),
            second.unseen.len(),
            second.change.len()
        ),
        (Some("thread"), 1, 2)
    );
    assert_eq!(second.earlier[0].reply.as_ref().unwrap().text, "done");
    assert_eq!(
        (world.standing(), world.ledger.alerts().len()),
        (Standing::Verified, 0)
    );
    world.write(2, 9);
    assert_eq!(
        world.standing(),
        Standing::Clean,
        "the user's edit is not what passed"
    );
}

#[test]
fn claiming_a_fix_without_one_costs_no_review() {
    let mut world = World::failed_once("");
    for _ in 0..3 {
        assert!(matches!(
            world.stop("a", "F1 fixed: really", &Script::default()),
            Action::Block(Block::Reminder(_))
        ));
    }
    assert_unverified!(
        world.stop("a", "", &Script::default()),
        Unverified::NoProgress(_)
    );
    assert_eq!(world.assignments.len(), 1);
}

#[test]
fn parking_and_touching_a_file_is_no_way_to_a_pass() {
    let mut world = World::failed_once("");
    assert_unverified!(
        world
            .write(2, 1)
            .stop("a", "F1 parked: later", &answer("pass", &[], &[])),
        Unverified::SetAside(_)
    );
}

#[test]
fn parked_work_stays_unverified_while_later_work_passes() {
    let mut world = World::failed_once("");
    assert_unverified!(
        world.stop("a", "F1 parked: later", &Script::default()),
        Unverified::SetAside(_)
    );

    let action = world
        .prompt("a")
        .write(2, 1)
        .stop("a", "", &answer("pass", &[], &[]));
    assert!(
        matches!(
            action,
            Action::End(Ending::Incomplete {
                reason: Unverified::SetAside(_),
                ..
            })
        ),
        "{action:?}"
    );
    assert_eq!(world.standing(), Standing::Unverified);
    assert_eq!(
        world.proofs[0].change,
        Change::of("file2", None, Some(Entry::file([1])))
    );

    world
        .prompt("a")
        .write(1, 2)
        .stop("a", "", &answer("pass", &[], &[("F1", "fixed")]));
    assert_eq!(world.standing(), Standing::Verified);
}

#[test]
fn parked_work_that_moves_to_another_file_stays_unverified() {
    let mut world = World::failed_once("");
    world.stop("a", "F1 ask-user: may I?", &Script::default());
    world.prompt("a").write(1, 0).write(2, 1);
    assert_unverified!(
        world.stop("a", "", &answer("pass", &[], &[])),
        Unverified::SetAside(_)
    );
    assert_eq!(world.proofs, []);
}

#[test]
fn parked_work_that_the_user_undoes_holds_nothing() {
    let mut world = World::failed_once("");
    world.stop("a", "F1 parked: later", &Script::default());
    assert_eq!(world.write(1, 0).standing(), Standing::Clean);
    assert_eq!(world.ledger.alerts(), []);
    world
        .prompt("a")
        .write(2, 1)
        .stop("a", "", &answer("pass", &[], &[]));
    assert_eq!(world.standing(), Standing::Verified);
}

#[test]
fn a_later_round_holds_a_new_p2_only_in_what_has_changed() {
    for (severity, file, holds) in [
        ("P2", "file2", true),
        ("P2", "file1", false),
        ("P1", "file1", true),
    ] {
        let mut script = answer("fail", &[severity], &[("F1", "fixed")]);
        script.answer = script
            .answer
            .replace(r#""fix":"#, &format!(r#""file":"{file}","fix":"#));
        let mut world = World::failed_once("");
        match world.write(2, 1).stop("a", "F1 fixed: done", &script) {
            Action::End(ending) => {
                let told = ending.for_user(&world.contract).unwrap();
                assert!(!holds, "{severity} in {file}: {told}");
                assert!(told.ends_with("F2 [P2] file1 Bad P2"), "{told}");
            }
            action => assert!(holds, "{severity} in {file}: {action:?}"),
        }
    }
}

#[test]
fn a_round_that_judged_nothing_does_not_make_a_p2_late() {
    let mut world = World::new("gate.on_unavailable = 'block'");
    world
        .prompt("a")
        .write(1, 1)
        .stop("a", "", &Script::default());
    let action = world.stop("a", "", &answer("pass", &["P2"], &[]));
    assert!(
        matches!(action, Action::Block(Block::Findings { round: 2, .. })),
        "{action:?}"
    );
}

#[test]
fn a_second_session_shares_a_failure_instead_of_asking_again() {
    let mut world = World::new("");
    world
        .prompt("a")
        .prompt("b")
        .write(1, 1)
        .stop("a", "", &answer("fail", &["P0"], &[]));
    assert!(matches!(
        world.stop("b", "", &Script::default()),
        Action::Block(Block::Findings { round: 0, .. })
    ));
    assert_eq!(world.assignments.len(), 1);
}

#[test]
fn a_pass_moves_only_the_baselines_that_it_covers() {
    let mut world = World::new("");
    world
        .prompt("early")
        .write(1, 1)
        .prompt("a")
        .prompt("late")
        .write(1, 2)
        .stop("a", "", &answer("pass", &[], &[]));
    assert!(matches!(
        world.stop("late", "", &Script::default()),
        Action::End(Ending::Quiet)
    ));
    world.stop("early", "", &answer("pass", &[], &[]));
    assert_eq!(
        world.assignments[1].change,
        Change::of("file1", None, Some(Entry::file([2])))
    );
}

#[test]
fn undone_debt_sleeps_until_its_content_returns() {
    let mut world = World::new("");
    assert_unverified!(
        world
            .prompt("a")
            .write(1, 1)
            .stop("a", "", &Script::default()),
        Unverified::Unavailable { .. }
    );
    assert_eq!(world.write(1, 0).standing(), Standing::Clean);
    assert_eq!(world.write(1, 1).standing(), Standing::Unverified);
    assert_unverified!(
        world
            .prompt("a")
            .write(2, 1)
            .stop("a", "", &answer("pass", &[], &[])),
        Unverified::CoolingDown(_)
    );
}

#[test]
fn a_revert_ends_the_findings() {
    let mut world = World::failed_once("");
    assert!(matches!(
        world.write(1, 0).stop("a", "", &Script::default()),
        Action::End(Ending::Reverted)
    ));
    assert_eq!(
        (
            world.standing(),
            world.ledger.findings().count(),
            world.ledger.alerts().len()
        ),
        (Standing::Clean, 0, 0)
    );
}

#[test]
fn a_check_blocks_twice_and_then_forbids_a_pass() {
    let mut world = World::new("gate.checks = ['test']");
    let script = Script {
        check_fails: true,
        ..answer("pass", &[], &[])
    };
    world.prompt("a").write(1, 1);
    for _ in 0..2 {
        assert!(matches!(
            world.stop("a", "", &script),
            Action::Block(Block::Checks(_))
        ));
    }
    assert!(world.assignments.is_empty());
    assert_unverified!(world.stop("a", "", &script), Unverified::CheckFails(_));
    assert_eq!((world.assignments.len(), world.proofs.len()), (1, 0));
}

#[test]
fn without_a_reviewer_or_a_check_nothing_is_verified() {
    let mut world = World::new("reviewer.agent = 'none'");
    assert_unverified!(
        world
            .prompt("a")
            .write(1, 1)
            .stop("a", "", &Script::default()),
        Unverified::NothingChecked
    );
}

#[test]
fn a_broken_rule_fails_whatever_the_verdict() {
    let mut world = World::new("reviewer.rules = ['No unwrap.']\nreviewer.checklist = true");
    let with_rule = |status| Script {
        answer: answer("pass", &[], &[]).answer.replace(
            r#""rules":[]"#,
            &format!(r#""rules":[{{"n":1,"status":"{status}","evidence":"e"}}]"#),
        ),
        ..Script::default()
    };
    assert!(matches!(
        world
            .prompt("a")
            .write(1, 1)
            .stop("a", "", &with_rule("broken")),
        Action::Block(_)
    ));
    assert!(matches!(
        world.write(1, 2).stop("a", "", &with_rule("broken")),
        Action::Block(_)
    ));
    assert_eq!(world.ledger.findings().count(), 1);
    assert!(matches!(
        world.write(1, 3).stop("a", "", &with_rule("met")),
        Action::End(Ending::Passed { .. })
    ));
    assert_unverified!(
        world
            .prompt("a")
            .write(1, 4)
            .stop("a", "", &answer("pass", &[], &[])),
        Unverified::Inconclusive(_)
    );
}

#[test]
fn waiving_the_last_blocking_finding_waives_its_change() {
    let mut world = World::failed_once("");
    let mut waive = |id| {
        world.ledger.waive(
            &world.contract,
            &[FindingId(id)],
            "By design.",
            9,
            Default::default(),
        )
    };
    assert_eq!(waive(7).unwrap_err(), UnknownFinding(FindingId(7)));
    assert_eq!(waive(1).unwrap().1.unwrap().basis, Basis::Waived);
    assert!(matches!(
        world.stop("a", "", &Script::default()),
        Action::End(Ending::Quiet)
    ));
    assert_eq!(world.standing(), Standing::Clean);
}

#[test]
fn many_findings_fit_the_limit_with_instructions_first() {
    let mut world = World::new("");
    let finding = |n| json!({"severity": "P1", "title": format!("{n} \x1b{}", "가".repeat(500)), "scenario": "s", "fix": "f"});
    let findings: Vec<_> = (0..200).map(finding).collect();
    let answer =
        json!({"findings": findings, "earlier": [], "rules": [], "summary": "", "verdict": "fail"})
            .to_string();
    let Action::Block(block) = world.prompt("a").write(1, 1).stop(
        "a",
        "",
        &Script {
            answer,
            ..Script::default()
        },
    ) else {
        panic!()
    };
    let text = block.for_implementer(&world.contract, 7000);
    assert!(
        text.len() <= 7000 && !text.contains('\x1b') && text.find("`F1 disputed:").unwrap() < 1000
    );
    assert!(text.ends_with("for every finding in full."));
}

#[derive(Clone, Debug)]
enum Step {
    Prompt(&'static str),
    Write(&'static str, u8, u8),
    Stop(&'static str, String, Script),
    Interrupt(&'static str),
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let turn = || prop_oneof![3 => Just("a"), 1 => Just("b")];
    let all_fixed: Vec<_> = ["F1", "F2", "F3", "F4", "F5", "F6"]
        .map(|id| (id, "fixed"))
        .into();
    let answers = vec![
        answer("pass", &[], &all_fixed),
        answer("pass", &["P3"], &[]),
        answer("pass", &["P1"], &[]),
        answer("fail", &["P0"], &all_fixed),
        answer("fail", &["P1", "P2"], &[]),
        answer("fail", &[], &[]),
        Script {
            answer: "Looks fine.".into(),
            ..Script::default()
        },
        Script::default(),
    ];
    let script = (
        prop::sample::select(answers),
        prop::bool::weighted(0.2),
        prop::option::weighted(0.2, (0..2_u8, 0..5_u8)),
    )
        .prop_map(|(script, check_fails, edit_during_review)| Script {
            check_fails,
            edit_during_review,
            ..script
        });
    let message = "(R1 met: yes\n)?(F[1-4] (fixed|disputed|parked|ask-user): x\n){0,2}";
    let step = prop_oneof![
        1 => turn().prop_map(Step::Prompt),
        6 => (turn(), 0..2_u8, 0..5_u8).prop_map(|(turn, file, version)| Step::Write(turn, file, version)),
        12 => (turn(), message, script).prop_map(|(turn, message, script)| Step::Stop(turn, message, script)),
        1 => turn().prop_map(Step::Interrupt),
    ];
    prop::collection::vec(step, 1..60)
}

fn settings() -> impl Strategy<Value = String> {
    "gate\\.rounds = [1-3]\n(gate\\.checks = \\['t'\\]\n)?(gate\\.on_unavailable = 'block'\n)?(reviewer\\.agent = 'none'\n)?\
     (implementer = \\{ rules = \\['r'\\], checklist = true \\}\n)?"
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 400, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn every_turn_ends_and_only_passed_content_is_verified(settings in settings(), steps in steps()) {
        let mut world = World::new(&settings);
        let mut used = BTreeMap::<&str, (u32, u32)>::new();
        for step in steps {
            let (Step::Prompt(turn) | Step::Write(turn, ..) | Step::Stop(turn, ..) | Step::Interrupt(turn)) = step;
            if matches!(step, Step::Prompt(_)) || !world.baselines.contains_key(turn) {
                world.prompt(turn);
                used.insert(turn, (0, 0));
            }
            match step {
                Step::Prompt(_) => {}
                Step::Write(_, file, version) => drop(world.write(file, version)),
                Step::Interrupt(_) => {
                    world.record(turn);
                    world.ledger.interrupt(turn);
                    world.close(turn);
                }
                Step::Stop(_, message, script) => {
                    let before = world.assignments.len();
                    let action = world.stop(turn, &message, &script);
                    let (reviews, blocks) = used.get_mut(turn).unwrap();
                    *reviews += (world.assignments.len() - before) as u32;
                    *blocks += u32::from(matches!(action, Action::Block(_)));
                    prop_assert!(*reviews <= world.contract.gate.rounds && *blocks <= *reviews + 6);
                    if let Action::End(ending @ Ending::Unverified(_)) = &action {
                        prop_assert!(ending.for_user(&world.contract).is_some() && !world.ledger.alerts().is_empty());
                    }
                }
            }
            if world.baselines.is_empty() && world.standing() != Standing::Unverified {
                let index = ProofIndex::from_iter(&world.proofs);
                for (path, edit) in difference(&Files::new(), &world.files).iter() {
                    prop_assert_ne!(index.coverage(path, edit), Coverage::Uncovered, "{} has no pass", path);
                }
            }
        }
    }
}
