//! Text from models and files: answers, replies, citations, paths and secrets.
#![no_main]

use codex_peek_contract::{secrets::mask, *};

libfuzzer_sys::fuzz_target!(|text: &str| {
    assert_eq!(mask(text).matches('\n').count(), text.matches('\n').count());
    let path = RepoPath::from(text);
    assert_eq!(RepoPath::from(path.to_string()), path);

    let contract: Contract = "verify = 'code'\nimplementer = { rules = ['r'], checklist = true }"
        .parse()
        .unwrap();
    let mut ledger = Ledger::default();
    let turn = Turn {
        message: "R1 n/a",
        ..Turn::default()
    };
    ledger.record(turn.id, Change::of(path, None, Some(Entry::file(text))));
    ledger.decide(&contract, &turn, Event::Stop);
    let mut report = Report::from_text("model", text);
    report
        .answer
        .iter_mut()
        .flat_map(|answer| &mut answer.findings)
        .for_each(|remark| remark.check_citation(&[text]));
    if let Action::Block(block) = ledger.decide(&contract, &turn, Event::Reviewed(vec![report])) {
        let said = block.for_implementer(&contract, 2000);
        assert!(said.len() <= 2000 && !said.contains('\x1b'));
    }
    ledger.decide(
        &contract,
        &Turn {
            message: text,
            prompts: 1,
            ..turn
        },
        Event::Stop,
    );
});
