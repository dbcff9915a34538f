//! Reaching codex-peek from inside a host: the sandbox, the MCP server and the plugin.

use serde_json::json;

use crate::support::{
    Lab,
    agents::{CODEX, Pinned},
    fail,
    model::{Model, Step, say, shell},
    pass,
};

sealed_tests! {
    sandboxed_codex_uses_the_mcp_server => sandboxed(CODEX);
    sandboxed_old_codex_uses_the_mcp_server => sandboxed(OLD_CODEX);
    claude_uses_the_plugin => plugin();
}

fn sandboxed(codex: Pinned) {
    let (lab, model) = Lab::real(codex);
    lab.peek("setup --yes");
    let tool = |name: &str, input| Step::Call(format!("mcp__codex_peek/{name}"), input);
    model.reviewer([Step::Answer(fail()), Step::Answer(pass())]);
    model.implementer([
        shell("echo x >> a.txt; ~/bin/codex-peek review; echo exit=$?"),
        tool("review", json!({"notes": "Mind the locks"})),
        shell("~/bin/codex-peek status --json | tr -d '\" \\n'"),
        shell("echo y >> a.txt"),
        tool("review", json!({})),
        say("Reviewed."),
    ]);
    lab.host("codex", "Change it");
    for text in [
        "use the `review` tool",
        "exit=3",
        "Crashes on empty input",
        "state:unverified",
        "Verified: codex",
    ] {
        assert!(
            model.heard().contains(text),
            "{text} is not in {}",
            results(&model)
        );
    }
    assert!(
        model.reviewer_requests()[0]
            .to_string()
            .contains("Mind the locks")
    );
    assert_eq!(
        (model.reviewer_requests().len(), &*lab.state()),
        (2, "verified")
    );
}

fn results(model: &Model) -> String {
    let last = model.implementer_requests().pop().unwrap();
    last["input"]
        .as_array()
        .unwrap()
        .iter()
        .filter_map(|item| item.get("output"))
        .map(|output| format!("{output}\n"))
        .collect()
}

fn plugin() {
    let (mut lab, model) = Lab::real(CODEX);
    lab.set("CHECKOUT", concat!(env!("CARGO_MANIFEST_DIR"), "/../.."));
    let verdicts =
        lab.sh("claude plugin validate \"$CHECKOUT\"; claude plugin validate \"$CHECKOUT/crates/cli/plugin\"");
    assert_eq!(
        verdicts.matches("Validation passed\n").count(),
        2,
        "{verdicts}"
    );
    lab.sh("claude plugin marketplace add \"$(cd \"$CHECKOUT\"; pwd)\"; claude plugin install codex-peek@codex-peek; codex-peek setup --yes");
    lab.peek("rule add Only said once.");
    let tool =
        |name: &str, input| Step::Call(format!("mcp__plugin_codex-peek_codex-peek__{name}"), input);
    model.reviewer([Step::Answer(pass())]);
    model.implementer([
        shell("echo x >> a.txt"),
        tool("review", json!({})),
        tool("ask", json!({"text": "Why?", "allow_new": true})),
        say("Because of the cache."),
    ]);
    lab.host("claude", "/codex-peek:review the locks");
    let last = model.implementer_requests().pop().unwrap().to_string();
    assert!(
        [
            "The user said: the locks",
            "Verified: codex",
            "Because of the cache."
        ]
        .iter()
        .all(|text| last.contains(text)),
        "{last}"
    );
    assert_eq!(
        (
            last.matches("Only said once.").count(),
            model.reviewer_requests().len()
        ),
        (1, 1)
    );
}
