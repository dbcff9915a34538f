//! `dsh web-run` against a real web host of each protocol.

use std::{
    io::{BufRead, BufReader},
    net::{Shutdown, TcpListener, TcpStream},
    process::Child,
    sync::{Arc, Mutex},
    thread,
    time::Duration,
};

use serde_json::{Value, json};
use tungstenite::client::IntoClientRequest;

use crate::{
    lanes::{needs_approval, write},
    support::{
        Finished, Lab,
        agents::{CODEX, DSH, Pinned},
        model::{Model, Step, say},
        wait_until,
    },
};

sealed_tests! {
    slashed_turns_end_in_evidence => endings(DSH);
    dotted_turns_end_in_evidence => endings(OLD_DSH);
    slashed_turns_wait_for_a_person => waits(DSH);
    dotted_turns_wait_for_a_person => waits(OLD_DSH);
    slashed_reconnects_lose_nothing => reconnects(DSH);
    dotted_reconnects_lose_nothing => reconnects(OLD_DSH);
}

struct Host {
    lab: Lab,
    model: Model,
    process: Child,
    /// As the host printed it, with any token.
    url: String,
}

impl Host {
    fn start(version: Pinned) -> Self {
        let (lab, model) = Lab::real(CODEX);
        let lab = lab.with(version, &model);
        lab.write("prompt.md", "Add a file");
        let mut process = lab.spawn("exec \"$DSH_BIN\" web --no-open 2>&1", &lab.repo, "");
        let mut lines = BufReader::new(process.stdout.take().unwrap())
            .lines()
            .map_while(Result::ok);
        let url = lines
            .find_map(|line| {
                Some(
                    line.strip_prefix("dsh web: ")?
                        .split(' ')
                        .next()?
                        .to_owned(),
                )
            })
            .unwrap();
        thread::spawn(move || lines.count());
        Self {
            lab,
            model,
            process,
            url,
        }
    }

    fn begin(&self, flags: &str, steps: impl IntoIterator<Item = Step>) -> Child {
        self.model.implementer(steps);
        self.lab.spawn(
            &format!(
                "exec codex-peek dsh web-run . ../prompt.md --endpoint '{}' {flags}",
                self.url
            ),
            &self.lab.repo,
            "",
        )
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

#[track_caller]
fn evidence(run: Child, status: &str, code: Option<&str>) -> Value {
    let finished = Finished::of(run);
    let evidence: Value = serde_json::from_str(&finished.stdout).expect(&finished.stderr);
    let found = (
        evidence["status"].as_str(),
        evidence["error"]["code"].as_str(),
        finished.code == 0,
    );
    assert_eq!(found, (Some(status), code, code.is_none()), "{evidence:#}");
    evidence
}

fn slow(seconds: u64, step: Step) -> Step {
    Step::After(Duration::from_secs(seconds), step.into())
}

fn endings(version: Pinned) {
    let host = Host::start(version);
    let probe = host
        .lab
        .json(&format!("dsh web-probe . --endpoint '{}'", host.url));
    assert_eq!(
        probe["host"]["protocol"],
        if version == DSH { "slashed" } else { "dotted" }
    );
    assert_eq!(probe["status"], "compatible", "{probe:#}");
    assert!(!host.lab.home.join(".dsh/sessions").exists(), "{probe:#}");

    let done = evidence(
        host.begin("", [write("write"), say("Added.")]),
        "completed",
        None,
    );
    assert_eq!(done["session"]["answer"], "Added.", "{done:#}");
    assert_eq!(done["session"]["usage"]["output"], 100, "{done:#}");
    assert!(
        host.lab
            .read(done["patchPath"].as_str().unwrap())
            .contains("+new")
    );
    let metrics = || {
        host.lab
            .json("dsh metrics ~/.dsh/sessions/*/*/session*.zstd")
    };
    wait_until("the log is flushed", || metrics()["modelCalls"] == 2);
    assert_eq!(metrics()["outputTokens"], 100);
    assert!(metrics()["frameCount"].as_u64() > Some(1));

    let blocked = evidence(
        host.begin("", [needs_approval()]),
        "blocked",
        Some("interaction-required"),
    );
    assert_eq!(blocked["session"]["outcome"], "aborted");
    evidence(
        host.begin("--timeout-ms 2000", [slow(20, say("Late."))]),
        "failed",
        Some("timeout"),
    );
    evidence(
        host.begin("", [Step::Fail(401, json!({"message": "No."}))]),
        "failed",
        Some("agent-error"),
    );

    host.lab
        .write(".dsh-bridge/runs/index/2020-01-01/torn.json", "{");
    let runs = host.lab.json("dsh web-runs --project . --status failed");
    assert_eq!(
        (&runs["count"], runs["skipped"].as_array().unwrap().len()),
        (&json!(2), 1)
    );
    if let Some((origin, token)) = host.url.split_once("?token=") {
        host.lab.sh(&format!(
            "! grep -rF -e '{token}' ~/.dsh-bridge ~/.codex-peek"
        ));
        assert!(
            host.lab
                .run(&format!("codex-peek dsh web-probe . --endpoint {origin}"))
                .exits(1)
                .contains("DSH_WEB_TOKEN")
        );
    }
}

/// Rejects the pending approval, as DSH's own page would.
fn reject_approval(url: &str) {
    let http: ureq::Agent = ureq::Agent::config_builder()
        .max_redirects(0)
        .build()
        .into();
    let is_slashed = url.contains("token=");
    let cookie = is_slashed.then(|| {
        http.get(url).call().unwrap().headers()["set-cookie"]
            .to_str()
            .unwrap()
            .to_owned()
    });
    let cookie = cookie
        .as_deref()
        .unwrap_or("none=")
        .split(';')
        .next()
        .unwrap();
    let mut request = format!(
        "ws://127.0.0.1:3080/api/{}.mux",
        if is_slashed { "remote" } else { "events" }
    )
    .into_client_request()
    .unwrap();
    request
        .headers_mut()
        .insert("cookie", cookie.parse().unwrap());
    let (mut socket, _) = tungstenite::connect(request).unwrap();
    if is_slashed {
        let open = json!({"type": "open", "streamId": "s", "endpoint": "$events", "payload": {"args": {}}});
        socket.send(open.to_string().into()).unwrap();
    }
    let mut wait_for = |part: &str, kind: &str| loop {
        let frame: Value =
            serde_json::from_slice(&socket.read().unwrap().into_data()).unwrap_or_default();
        if frame[part]["type"] == kind {
            break frame;
        }
    };
    let (method, body) = if is_slashed {
        let ready = wait_for("value", "ready");
        let asked = wait_for("value", "waterfall");
        let args = json!({"clientId": ready["value"]["clientId"], "eventId": asked["value"]["eventId"], "outcome": {"kind": "result", "value": "rejected"}});
        (
            "$events/result",
            json!({"type": "client-request", "rpcId": "r", "method": "$events/result", "payload": {"args": args}}),
        )
    } else {
        let asked = wait_for("payload", "approval/requested");
        let value = json!({"sessionId": asked["payload"]["sessionId"], "approvalId": asked["payload"]["approvalId"], "outcome": "rejected"});
        (
            "respond",
            json!({"type": "client-response", "rpcId": asked["rpcId"], "result": {"ok": true, "value": value}}),
        )
    };
    let post = http
        .post(format!("http://127.0.0.1:3080/api/{method}"))
        .header("cookie", cookie);
    post.content_type("application/json")
        .send(body.to_string())
        .unwrap();
}

fn waits(version: Pinned) {
    let host = Host::start(version);
    let mut run = host.begin(
        "--wait --timeout-ms 60000",
        [needs_approval(), say("I did without.")],
    );
    let mut progress = BufReader::new(run.stderr.take().unwrap())
        .lines()
        .map_while(Result::ok);
    assert!(progress.any(|line| line.contains("waiting for you to answer")));
    reject_approval(&host.url);
    assert_eq!(
        evidence(run, "completed", None)["session"]["answer"],
        "I did without."
    );
}

/// Passes connections on to `target`. Returns its own address, and the connections.
fn relay(target: &'static str) -> (String, Arc<Mutex<Vec<TcpStream>>>) {
    let (listener, all) = (
        TcpListener::bind("127.0.0.1:0").unwrap(),
        Arc::<Mutex<Vec<_>>>::default(),
    );
    let address = listener.local_addr().unwrap().to_string();
    let kept = all.clone();
    thread::spawn(move || {
        for near in listener.incoming().flatten() {
            let far = TcpStream::connect(target).unwrap();
            for ends in [[&near, &far], [&far, &near]] {
                let [mut from, mut to] = ends.map(|end| end.try_clone().unwrap());
                thread::spawn(move || {
                    (
                        std::io::copy(&mut from, &mut to),
                        to.shutdown(Shutdown::Both),
                    )
                });
            }
            kept.lock().unwrap().push(near);
        }
    });
    (address, all)
}

fn reconnects(version: Pinned) {
    let mut host = Host::start(version);
    let (address, connections) = relay("127.0.0.1:3080");
    host.url = host.url.replace("127.0.0.1:3080", &address);
    let run = host.begin("", [slow(2, write("write")), say("Added.")]);
    wait_until("the turn runs", || {
        host.model.implementer_requests().len() == 1
    });
    // The whole rest of the turn happens while no one listens.
    host.lab.sh(&format!("kill -STOP {}", run.id()));
    connections
        .lock()
        .unwrap()
        .iter()
        .for_each(|connection| _ = connection.shutdown(Shutdown::Both));
    wait_until("the turn goes on", || {
        host.model.implementer_requests().len() == 2
    });
    // The model has the last request. The sleep gives the host time to log the answer unobserved.
    host.lab.sh(&format!("sleep 0.5; kill -CONT {}", run.id()));
    let done = evidence(run, "completed", None);
    assert_eq!(done["session"]["reconnects"], 1, "{done:#}");
    assert_eq!(done["session"]["answer"], "Added.", "{done:#}");
    let events = host.lab.read(
        &done["evidencePath"]
            .as_str()
            .unwrap()
            .replace("evidence.json", "events.jsonl"),
    );
    let numbers: Vec<_> = events
        .lines()
        .map(|line| {
            serde_json::from_str::<Value>(line).unwrap()["seq"]
                .as_u64()
                .unwrap()
        })
        .collect();
    assert_eq!(numbers, Vec::from_iter(0..numbers.len() as u64));
    assert!(numbers.last().copied() >= done["session"]["terminalSeq"].as_u64());
    assert_eq!(host.model.implementer_requests().len(), 2);
}
