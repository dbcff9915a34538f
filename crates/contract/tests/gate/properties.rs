//! What must hold for any sequence of prompts, edits, stops and interruptions.

use std::collections::BTreeMap;

use codex_peek_contract::*;
use proptest::{prelude::*, test_runner::RngSeed};

use crate::{
    folder::{Files, difference},
    harness::{Harness, Script, answer},
};

#[derive(Clone, Debug)]
enum Step {
    Prompt(&'static str),
    Write(&'static str, u8, u8),
    Stop(&'static str, String, Script),
    Interrupt(&'static str),
}

/// How often a turn has been reviewed and blocked since its last prompt.
#[derive(Default)]
struct Counts {
    reviews: u32,
    blocks: u32,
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
        let mut harness = Harness::new(&settings);
        let mut counts_by_turn = BTreeMap::new();
        for step in steps {
            let (Step::Prompt(turn) | Step::Write(turn, ..) | Step::Stop(turn, ..) | Step::Interrupt(turn)) = step;
            if matches!(step, Step::Prompt(_)) || !harness.baselines.contains_key(turn) {
                harness.prompt(turn);
                counts_by_turn.insert(turn, Counts::default());
            }

            match step {
                Step::Prompt(_) => {}
                Step::Write(_, file, version) => {
                    harness.write(file, version);
                }
                Step::Interrupt(_) => {
                    harness.track(|_| ());
                    harness.ledger.interrupt(turn);
                    harness.close(turn);
                }
                Step::Stop(_, message, script) => {
                    let before = harness.assignments.len();
                    let action = harness.stop(turn, &message, &script);

                    let counts = counts_by_turn.get_mut(turn).unwrap();
                    counts.reviews += (harness.assignments.len() - before) as u32;
                    counts.blocks += u32::from(matches!(action, Action::Block(_)));
                    prop_assert!(counts.reviews <= harness.contract.gate.rounds);
                    prop_assert!(counts.blocks <= counts.reviews + 6);

                    if let Action::End(ending @ Ending::Unverified(_)) = &action {
                        prop_assert!(ending.for_user(&harness.contract).is_some());
                        prop_assert!(!harness.ledger.alerts().is_empty());
                    }
                }
            }

            if harness.baselines.is_empty() && harness.standing() != Standing::Unverified {
                let index = ProofIndex::from_iter(&harness.proofs);
                for (path, edit) in difference(&Files::new(), &harness.folder.files).iter() {
                    prop_assert_ne!(index.coverage(path, edit), Coverage::Uncovered, "{} has no pass", path);
                }
            }
        }
    }
}
