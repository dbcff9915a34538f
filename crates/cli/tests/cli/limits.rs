//! Input just past each stated limit, with little memory to take it in.

use crate::support::{Lab, pass, replay::codex};

/// Twice the largest input that is taken, and the stacks of the threads.
const CAP: &str = "ulimit -d 250000";

#[test]
fn a_command_refuses_what_is_past_its_limit() {
    let lab = Lab::replaying("echo x >> a.txt", &[]);
    let nine = |each: &str| format!("$(for n in $(seq 9); do printf -- '{each}' $n; done)");
    for (line, code, cause) in [
        (
            "yes | head -c 1000001 | codex-peek ask --allow-new",
            2,
            "1,000,000",
        ),
        ("yes | codex-peek panel -", 2, "1,000,000"),
        ("yes | codex-peek peer codex claude", 2, "1,000,000"),
        ("yes | codex-peek delegate", 2, "1,000,000"),
        (
            "yes | head -c 100001 | codex-peek live send a",
            2,
            "100,000",
        ),
        ("codex-peek peer codex claude --rounds 21 Why", 2, "1 to 20"),
        ("codex-peek delegate --jobs 33 a b", 2, "32"),
        (
            &format!("codex-peek panel --with codex{}", nine(",codex:%s")),
            2,
            "at most 8",
        ),
        (
            &format!("codex-peek panel --shape debate {}", nine("--option %s ")),
            2,
            "2 to 8",
        ),
        ("codex-peek config set gate.rounds 21", 2, "1 to 20"),
        ("codex-peek config set reviewer.timeout 3601s", 2, "60m"),
        (
            "truncate -s 16777217 ../big; codex-peek config import ../big",
            4,
            "16 MiB",
        ),
        ("truncate -s 9G ../big; codex-peek run ../big", 2, "16 MiB"),
        (
            "for n in $(seq 8); do truncate -s 1G part$n; done; echo >> last; codex-peek review",
            3,
            "8 GiB",
        ),
    ] {
        let said = lab.run(&format!("{CAP}; {line}")).exits(code);
        assert!(said.contains(cause), "{line}: {said}");
    }
    lab.requests::<0>();
}

#[test]
fn a_hook_refuses_input_past_its_limit() {
    let lab = Lab::replaying("", &[]);
    let said = lab.sh(&format!(
        "{CAP}; (printf '{{\"prompt\": \"'; yes | tr -d '\\n') | codex-peek hook claude"
    ));
    assert!(said.contains("NOT verified"), "{said}");
    assert!(said.contains("64 MiB"), "{said}");
}

#[test]
fn work_past_a_limit_is_named_and_never_passed_unread() {
    for (work, note) in [
        ("yes | head -c 4194305 > long", "over 4 MiB"),
        ("seq 250000 > long", "over the size limit"),
        ("truncate -s 1073741825 long", "over the limit of 1 GiB"),
    ] {
        let lab = Lab::replaying(work, &[codex(pass())]);
        assert!(
            lab.run(&format!("{CAP}; codex-peek review"))
                .exits(4)
                .contains("inconclusive")
        );
        assert!(lab.requests::<1>()[0].contains(note), "{work}");
    }
    let lab = Lab::replaying(
        "codex-peek rule add $(printf %06900d 0); codex-peek rule add $(printf %0100d 0)",
        &[],
    );
    assert!(
        lab.session()
            .prompt("Hello")
            .told()
            .contains("1 rule did not fit")
    );
}
