//! An edit to a valid contract changes the one value, and nothing makes the contract or manifest parsers panic.
#![no_main]

use codex_peek_contract::{Contract, ContractFile, Role};
use codex_peek_installer::Manifest;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let _ = ["manifest.toml", "manifest.json"].map(|name| Manifest::parse(name.as_ref(), text));
    let Ok(mut expected) = text.parse::<Contract>() else {
        return;
    };
    let mut file: ContractFile = text.parse().unwrap();
    if file.set("gate.rounds", "7").is_ok() {
        expected.gate.rounds = 7;
    }
    if file.add_rule(Role::Reviewer, "A rule.").is_ok() {
        expected.reviewer.rules.push("A rule.".into());
    }
    if file.remove_rule(Role::Implementer, 1).is_ok() {
        expected.implementer.rules.remove(0);
    }
    if file.unset("reviewer.model").is_ok() {
        expected.reviewer.model = None;
    }
    file.set_json("gate.checks", &expected.get("gate.checks").unwrap())
        .unwrap();
    assert_eq!(file.contract().unwrap(), expected);
});
