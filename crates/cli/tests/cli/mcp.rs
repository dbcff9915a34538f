//! The MCP server, spoken to as a host speaks to it.

use serde_json::json;

use crate::support::{Lab, fail, replay::codex, wait_until};

#[test]
fn tools_report_progress_and_can_be_cancelled() {
    let lab = Lab::replaying("echo x >> a.txt", &["sleep 60".into(), codex(fail())]);
    let mut client = lab.mcp();
    let id = client.ask(
        "tools/call",
        json!({"name": "review", "arguments": {}, "_meta": {"progressToken": "p"}}),
    );
    assert_eq!(
        client.hear()["params"]["message"],
        "codex is reviewing, round 1 of 3"
    );
    wait_until("the reviewer runs", || {
        !lab.read("replay/call-1/request").is_empty()
    });
    client.notify("notifications/cancelled", json!({"requestId": id}));
    wait_until("the review has ended", || lab.state() != "reviewing");

    let job = client.call("review", json!({"background": true})).1["Started job ".len()..][..8]
        .to_owned();
    assert!(
        client
            .call("jobs", json!({"action": "wait", "id": job}))
            .1
            .contains("NOT verified")
    );
    assert!(client.call("findings", json!({})).1.starts_with("F1 [P1]"));
    assert!(
        matches!(client.call("ask", json!({"text": "Hello"})), (true, text) if text.contains("no session is linked"))
    );
    client.close();
}

#[test]
fn a_panel_and_the_scout_are_tools_too() {
    let lab = Lab::replaying(
        "echo x >> a.txt; touch test_a.txt; git add test_a.txt; git commit -qm test",
        &[codex(fail())],
    );
    let mut client = lab.mcp();
    let with = ["codex:one", "codex:two"];
    assert!(
        matches!(client.call("panel", json!({"with": with})), (false, text) if text.contains("For (unanimous)"))
    );
    assert!(
        matches!(client.call("panel", json!({"question": "Why"})), (true, text) if text.contains("unknown field"))
    );
    let misspelt = client.call(
        "delegate",
        json!({"task": "Work", "allowedPaths": ["docs/**"]}),
    );
    assert!(matches!(misspelt, (true, text) if text.contains("unknown field")));
    assert!(
        client
            .call("scout", json!({}))
            .1
            .starts_with("test_a.txt\n  likely tests a.txt")
    );
    client.close();
}
