//! The MCP server, spoken to as a host speaks to it.

use std::io::{BufRead, BufReader, Write};

use serde_json::{Value, json};

use crate::support::{Finished, Lab, fail, replay::codex, wait_until};

#[test]
fn tools_report_progress_and_can_be_cancelled() {
    let lab = Lab::replaying("echo x >> a.txt", &["sleep 60".into(), codex(fail())]);
    let mut server = lab.command("codex-peek", &lab.repo).arg("mcp").spawn().unwrap();
    let (mut stdin, stdout) = (server.stdin.take().unwrap(), BufReader::new(server.stdout.take().unwrap()));
    let mut messages = stdout.lines().map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
    let mut send = |id: Option<u32>, method: &str, params: Value| {
        let mut message = json!({"jsonrpc": "2.0", "method": method, "params": params});
        id.into_iter().for_each(|id| message["id"] = id.into());
        writeln!(stdin, "{message}").unwrap();
    };
    send(
        Some(1),
        "initialize",
        json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "0"}}),
    );
    assert_eq!(messages.next().unwrap()["result"]["serverInfo"]["name"], "codex-peek");
    send(None, "notifications/initialized", json!({}));

    send(Some(2), "tools/call", json!({"name": "review", "arguments": {}, "_meta": {"progressToken": "p"}}));
    assert_eq!(messages.next().unwrap()["params"]["message"], "codex is reviewing, round 1 of 3");
    wait_until("the reviewer runs", || !lab.read("replay/call-1/request").is_empty());
    send(None, "notifications/cancelled", json!({"requestId": 2}));
    wait_until("the review has ended", || lab.state() != "reviewing");

    let mut call = |id, name: &str, arguments: Value| {
        send(Some(id), "tools/call", json!({"name": name, "arguments": arguments}));
        let result = messages.find(|message| message["id"] == id).unwrap()["result"].clone();
        (result["isError"] == true, result["content"][0]["text"].as_str().unwrap().to_owned())
    };
    let job = call(3, "review", json!({"background": true})).1["Started job ".len()..][..8].to_owned();
    assert!(call(4, "jobs", json!({"action": "wait", "id": job})).1.contains("NOT verified"));
    assert!(call(5, "findings", json!({})).1.starts_with("F1 [P1]"));
    assert!(matches!(call(6, "ask", json!({"text": "Hello"})), (true, text) if text.contains("no session is linked")));
    drop(stdin);
    Finished::of(server).exits(0);
}
