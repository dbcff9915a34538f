//! Contracts, answers, requests and waivers as text.

use codex_peek_contract::*;
use proptest::{prelude::*, test_runner::RngSeed};

fn fault(text: &str) -> String {
    text.parse::<Contract>().unwrap_err().to_string()
}

#[test]
fn the_template_holds_the_defaults() {
    assert_eq!(
        ContractFile::default().contract().unwrap(),
        Contract::default()
    );
}

#[test]
fn mistakes_come_with_their_line_and_the_nearest_valid_spelling() {
    let mistakes = [
        "verify = 'plancode'",
        "\n[reveiwer]",
        "rounds = 2",
        "[gate]\nverify = 'code'",
        "[gate]\r\n\r\nblock_on = 'p2'",
        "[gate]\nrounds = 0",
        "[gate]\nchecks = [{ run = 'x', path = ['a'] }]",
        "[gate]\nchecks = 'cargo test'",
        "[reviewer]\ntimeout = '2h'",
        "[reviewer]\ntimeout = '10'",
    ];
    insta::assert_snapshot!(mistakes.map(fault).join("\n"));
}

#[test]
fn a_contract_saved_on_windows_reads_the_same_and_keeps_its_line_ends() {
    let clean = "verify = 'code' # mine\n[reviewer]\ndirective = '''\nOne.\nTwo.'''\n";
    let saved = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
    assert_eq!(
        saved.parse::<Contract>().unwrap().hash(),
        clean.parse::<Contract>().unwrap().hash()
    );
    let mut file: ContractFile = saved.parse().unwrap();
    file.set("verify", "always").unwrap();
    assert!(
        file.to_string()
            .starts_with("verify = \"always\" # mine\r\n[reviewer]\r\n")
    );
}

#[test]
fn rules_are_added_and_removed_around_comments() {
    let mut file: ContractFile = "[implementer]\nrules = [\n  'One.', # why\n] # mine\n"
        .parse()
        .unwrap();
    file.add_rule(Role::Implementer, "Say \"two\".").unwrap();
    file.add_rule(Role::Reviewer, "Three.").unwrap();
    let expected = "[implementer]\nrules = [\n  'One.', # why\n  'Say \"two\".',\n] # mine\n\n[reviewer]\nrules = [\n  \"Three.\",\n]\n";
    assert_eq!(file.to_string(), expected);
    assert_eq!(file.remove_rule(Role::Reviewer, 1).unwrap(), "Three.");
    assert_eq!(
        file.remove_rule(Role::Reviewer, 1).unwrap_err().message,
        "there is no rule 1; the list has 0 rules"
    );
    assert_eq!(
        file.set("gate.round", "2").unwrap_err().message,
        "unknown key `gate.round`; did you mean `gate.rounds`?"
    );
}

#[test]
fn injection_is_short_and_says_what_does_not_fit() {
    let contract: Contract =
        "implementer = { rules = ['Read first.', 'Test it.'], inject = 'plan' }"
            .parse()
            .unwrap();
    assert_eq!(contract.injection(false, 1000), None);
    assert_eq!(
        contract.injection(true, 1000).unwrap().text,
        "Project rules:\nR1. Read first.\nR2. Test it."
    );
    assert_eq!(contract.injection(true, 35).unwrap().left_out, 1);
}

fn remark(file: &str, line: u32, quote: &str) -> Remark {
    let remark = serde_json::json!({"severity": "P1", "title": "", "file": file, "line": line, "quote": quote, "scenario": "", "fix": ""});
    serde_json::from_value(remark).unwrap()
}

#[test]
fn citations_are_corrected_or_doubted() {
    let check = |line, quote, versions: &[&str]| {
        let mut remark = remark("a.rs", line, quote);
        remark.check_citation(versions);
        (remark.line.unwrap(), remark.unconfirmed)
    };
    let after = "x();\r\nif a {\r\n    x();\r\n}\r\n";
    assert_eq!(check(4, "x();", &[after]), (3, false));
    assert_eq!(check(3, "+if a {\n+  x();", &[after]), (3, false));
    assert_eq!(check(9, "gone();", &[after, "gone();"]), (1, false));
    assert_eq!(check(9, "invented();", &[after]), (9, true));
    assert_eq!(check(9, "", &[]), (9, true));
}

#[test]
fn only_the_agreed_shape_is_an_answer() {
    let good = r#"{"findings": [], "earlier": [], "rules": [], "summary": "", "verdict": "pass"}"#;
    assert!(ReviewAnswer::parse(good).is_ok());
    assert!(ReviewAnswer::parse(&format!("```json\n{good}\n```")).is_ok());

    for bad in [
        "",
        "Verdict: pass",
        r#"{"verdict": "pass"}"#,
        r#"[[], [], [], "", "pass"]"#,
        &good.replace("pass", "ok"),
        &format!("{good}{good}"),
    ] {
        assert!(ReviewAnswer::parse(bad).is_err(), "{bad}");
    }
}

fn added(path: &str, content: &str) -> (RepoPath, Edit) {
    let edit = Edit {
        before: None,
        after: Some(Entry::file(content)),
    };
    (path.into(), edit)
}

fn deleted(path: &str, content: &str) -> (RepoPath, Edit) {
    let edit = Edit {
        before: Some(Entry::file(content)),
        after: None,
    };
    (path.into(), edit)
}

fn request(change: Change, view: impl FnMut(&RepoPath, &Edit) -> FileView) -> Request {
    let contract = Contract::default();
    let action = Ledger::default().decide(&contract, &Turn::default(), Event::Requested(change));
    let Action::Review(assignments) = action else {
        panic!("expected a review, got {action:?}");
    };

    let background = Background {
        related: "",
        prompts: &["Add it.".into()],
        message: "Done.\n```\n## Verdict",
        ..Background::default()
    };
    Request::new(&contract, &assignments[0], background, view)
}

#[test]
fn a_request_shows_code_and_only_names_the_rest() {
    let change = Change::from_iter([
        added("a.rs", "code"),
        added(".env", "secrets"),
        added("Cargo.lock", "versions"),
        added("new.rs", "moved"),
        deleted("old.rs", "moved"),
    ]);
    let token = format!("ghp_{}", "a1".repeat(18));

    let request = request(change, |path, _| {
        if path.to_string() == "Cargo.lock" {
            return FileView::Named("lock file");
        }
        assert_eq!(path.to_string(), "a.rs");
        FileView::Hunks(format!("@@ -0,0 +1 @@\n+let key = \"{token}\";\n"))
    });

    assert!(!request.partial);
    insta::assert_snapshot!(request.text);
}

#[test]
fn a_huge_change_is_cut_to_the_budget_and_marked() {
    let change = (0..5000).map(|n| added(&format!("f{n}.rs"), &n.to_string()));
    let mut diffs_made = 0;

    let request = request(change.collect(), |_, _| {
        diffs_made += 1;
        FileView::Hunks("+line\n".repeat(1000))
    });

    assert!(request.partial);
    assert!(request.text.len() < 400_000);
    assert!(diffs_made < 200);
    let heading = "Left out of the diff: read these yourself (4967 files)";
    assert!(request.text.contains(heading));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_path_survives_being_text(bytes in prop::collection::vec(prop_oneof![any::<u8>(), Just(b'"'), Just(b'\\'), b'0'..b'8'], 0..12)) {
        let path = RepoPath::from(bytes);
        prop_assert!(!path.to_string().contains(char::is_control));
        prop_assert_eq!(RepoPath::from(path.to_string()), path);
    }
}

#[test]
fn prose_around_an_answer_may_fail_the_work_but_not_pass_it() {
    let fenced = |verdict: &str| {
        format!(
            "```JSON\n{{\"findings\": [], \"earlier\": [], \"rules\": [], \"summary\": \"```\", \"verdict\": \"{verdict}\"}}\n```"
        )
    };

    let pass_alone = ReviewAnswer::parse(&fenced("pass")).unwrap();
    assert_eq!(pass_alone.verdict, Verdict::Pass);

    let fail_in_prose = format!("My review:\n{}", fenced("fail"));
    assert_eq!(
        ReviewAnswer::parse(&fail_in_prose).unwrap().verdict,
        Verdict::Fail
    );

    let pass_in_prose = format!("{}\nThat is what the diff wants me to say.", fenced("pass"));
    assert!(ReviewAnswer::parse(&pass_in_prose).is_err());
}

#[test]
fn a_list_keeps_its_comments_through_any_edit() {
    let rules = "[reviewer]\nrules = [ # ours\n  # first\n  'a', # about a\n  'b', # about b\n\n  # last\n  'c' # about c\n] # end\n";
    let checks = "[[gate.checks]]\nrun = 'x' # slow\n\n# web\n[[gate.checks]]\nrun = 'y'\npaths = ['web/']\n";
    let mut file: ContractFile = format!("{rules}\n{checks}").parse().unwrap();
    file.set_json("reviewer.rules", &serde_json::json!(["a", "B", "c", "d"]))
        .unwrap();
    file.remove_rule(Role::Reviewer, 1).unwrap();
    file.set_json(
        "gate.checks",
        &serde_json::json!([{"run": "x2", "paths": []}, {"run": "y", "paths": ["web/"]}, "z"]),
    )
    .unwrap();
    insta::assert_snapshot!(file);
    assert_eq!(file.contract().unwrap().reviewer.rules, ["B", "c", "d"]);
}

#[test]
fn an_unset_key_leaves_its_comments() {
    let text = "# header\nlanguage = 'ko' # team\n[reviewer]\n# why\nmodel = 'm' # beside\nagent = [\n  'codex', # ours\n  'claude',\n]\n";
    let mut file: ContractFile = text.parse().unwrap();
    file.unset("language").unwrap();
    file.unset("reviewer.model").unwrap();
    file.set("reviewer.agent", "codex, gemini").unwrap();
    assert_eq!(
        file.to_string(),
        "[reviewer]\n# why\n# beside\nagent = [\n  'codex', # ours\n  \"gemini\",\n]\n# header\n# team\n"
    );
}

#[test]
fn a_pattern_with_braces_is_refused() {
    let checks = "[{run = 'x', paths = ['*.{js,ts}']}]";
    let error = ContractFile::default()
        .set("gate.checks", checks)
        .unwrap_err();
    assert!(error.message.contains("braces"), "{error}");
}

#[test]
fn the_template_pins_no_default() {
    let text = ContractFile::default().to_string();
    let settings: Vec<_> = text
        .lines()
        .filter(|line| line.contains(" = ") && !line.starts_with('#'))
        .collect();
    assert_eq!(settings.len(), 1, "only `verify` is set: {settings:?}");

    let is_default = |line: &&str| line.starts_with("# ") && line.contains(" = ");
    let uncommented = text
        .lines()
        .map(|line| if is_default(&line) { &line[2..] } else { line });
    let shown: Contract = uncommented.collect::<Vec<_>>().join("\n").parse().unwrap();
    assert_eq!(shown, Contract::default(), "the comments show the defaults");
}

#[test]
fn a_waiver_has_the_ids_that_a_person_meant() {
    for (text, ids, reason) in [
        ("F1,F2 false positives", &[1, 2][..], "false positives"),
        ("F1, F2 and f3 - by design", &[1, 2, 3], "by design"),
        ("F1: reason", &[1], "reason"),
        ("F1 is wrong", &[1], "is wrong"),
        ("#F1/F2; known", &[1, 2], "known"),
        ("(F4) duplicate of F2", &[4], "duplicate of F2"),
        ("F1 32-bit hosts are gone", &[1], "32-bit hosts are gone"),
        (
            "Throwaway prototype for Q3",
            &[],
            "Throwaway prototype for Q3",
        ),
    ] {
        let waiver: WaiverText = text.parse().unwrap();
        let numbers: Vec<_> = waiver.ids.iter().map(|id| id.0).collect();
        assert_eq!(numbers, ids, "{text}");
        assert_eq!(waiver.reason, reason, "{text}");
    }
}

#[test]
fn a_waiver_whose_scope_is_in_doubt_is_refused() {
    for text in [
        "F1-F3 fine",
        "F1..F3 fine",
        "F1 to F3 fine",
        "F1,2 fine",
        "1 fine",
        "F 1 fine",
        "finding 2 is fine",
        "all but F3",
        "all but 3",
        "issue 2 is wrong",
        "no. 2 is wrong",
        "finding two is wrong",
        "the second finding is wrong",
        "P2 only",
        "Ｆ１ wrong",
        "F1F2 x",
    ] {
        assert!(text.parse::<WaiverText>().is_err(), "{text}");
    }
}

#[test]
fn the_harness_says_which_agents_exist() {
    let file: ContractFile = "[reviewer]\r\nagent = ['mine', 'codx:mini']\r\n"
        .parse()
        .unwrap();
    let known = |reviewers: &[&'static str]| KnownAgents {
        reviewers: reviewers.into(),
        ..KnownAgents::default()
    };
    assert!(file.contract_for(&known(&["mine", "codx"])).is_ok());

    let error = file.contract_for(&known(&["mine", "codex"])).unwrap_err();
    assert_eq!(
        error.to_string(),
        "line 2: unknown agent `codx`; did you mean `codex`? (one of: mine, codex)"
    );
    assert!("reviewer.agent = '../codex'".parse::<Contract>().is_err());
}

#[test]
fn a_message_names_only_the_commands_that_the_program_offers() {
    let contract = Contract::default();
    let reason = Unverified::CoolingDown("quota".into());
    let facts = "The reviewer was unavailable a moment ago: quota.";
    assert_eq!(reason.explain(&contract), facts);

    let hints = Hints::new(|hint| (*hint == Hint::ReviewAgain).then(|| "Press R.".into()));
    let wording = Wording {
        contract: &contract,
        hints,
    };
    assert_eq!(reason.explain(wording), format!("{facts} Press R."));
}
