//! The dashboard's server. Its page is tested in a browser, with the real agents.

use std::{collections::BTreeMap, fs};

use serde_json::json;

use crate::support::{Lab, fail, pass, replay::codex};

#[test]
fn only_the_own_page_with_the_token_gets_in() {
    let lab = Lab::replaying("", &[]);
    let server = lab.dashboard();
    let (host, token) = server.parts();
    let off = r#"{"call": "mode", "mode": "off"}"#;
    assert!(host.starts_with("127.0.0.1:"));
    assert_eq!(token.len(), 32);
    assert_ne!(token, lab.dashboard().parts().1);
    for head in [
        format!("GET /\nHost: {host}"),
        format!("GET /app.js\nHost: {host}"),
        format!("GET /{}/\nHost: {host}", &token[1..]),
        format!("GET /{token}/\nHost: example.com"),
        format!("GET /{token}/\nHost: localhost:1@example.com"),
        format!("GET /{token}/\nAccept: */*"),
        format!("GET /{token}/\nHost: {host}\nOrigin: http://example.com"),
        format!("POST //api\nHost: {host}\nOrigin: http://{host}"),
        format!("POST /{token}/api\nHost: {host}"),
        format!("POST /{token}/api\nHost: {host}\nOrigin: null"),
        format!("POST /{token}/api\nHost: {host}\nOrigin: http://127.0.0.1:1"),
        format!("POST /{token}/api\nHost: example.com\nOrigin: http://example.com"),
    ] {
        assert!(
            server.send(&head, off).starts_with("HTTP/1.0 403"),
            "{head}"
        );
    }
    for path in ["api", "../Cargo.toml", "types.d.ts"] {
        assert!(
            server
                .send(&format!("GET /{token}/{path}\nHost: {host}"), off)
                .starts_with("HTTP/1.0 404")
        );
    }
    assert!(
        server
            .send(&format!("GET /{token}/\nHost: localhost:9"), "")
            .contains("default-src 'none'")
    );
    assert_eq!(
        server.call(json!({"call": "waive", "reason": "x".repeat(1 << 20)}))["error"],
        "a request may have 1 MiB at most"
    );
    assert_eq!(lab.state(), "clean");
    assert!(
        lab.run(&format!("codex-peek dashboard --port {}", &host[10..]))
            .exits(3)
            .contains("cannot listen")
    );
}

#[test]
fn the_preview_is_what_the_agents_get() {
    let lab = Lab::replaying(
        "codex-peek rule add Be brief.; codex-peek config set scout.enabled true",
        &[codex(pass())],
    );
    let server = lab.dashboard();
    let mut session = lab.session();
    let preview = || server.call(json!({"call": "preview", "edits": {}}));
    assert!(
        preview()["reviewer"]
            .as_str()
            .unwrap()
            .ends_with("language: en.\n")
    );
    assert_eq!(
        preview()["implementer"],
        session.prompt("Make the change").context()
    );
    session.shell("echo x >> a.txt");
    let shown = preview()["reviewer"].take();
    session.say("").assert_ends_with("verified");
    assert_eq!(shown, lab.requests::<1>()[0]);
}

#[test]
fn a_round_is_kept_as_it_went() {
    let lab = Lab::replaying("", &[codex(fail()), codex(pass())]);
    let turn = lab.turn();
    turn.shell("echo 1 >> sub/c.txt")
        .stop()
        .assert_held_by("F1");
    turn.say("F1 disputed: it is never empty")
        .assert_ends_with("verified");
    let server = lab.dashboard();
    let [first, second] = [1, 2].map(|id| server.call(json!({"call": "review", "id": id})));
    assert_eq!(
        [
            &first["requests"][0]["text"],
            &second["requests"][0]["text"]
        ],
        lab.requests::<2>().each_ref()
    );
    assert_eq!(first["findings"][0]["reply"]["text"], "it is never empty");
    assert_eq!(first["rounds"], second["rounds"]);
    assert!(first["proof"].is_null());
    assert_eq!(second["proof"], lab.json("proof show"));
    let elsewhere =
        server.call(json!({"call": "review", "id": 1, "project": lab.home.join("tmp")}));
    assert_eq!(elsewhere["error"], "this project has no review 1");
}

#[test]
fn every_text_of_the_page_has_its_korean() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/src/dashboard/page");
    let read = |path| fs::read_to_string(path).unwrap();
    let korean: BTreeMap<String, String> =
        serde_json::from_str(&read(format!("{folder}/ko.json").into())).unwrap();
    let source: String = fs::read_dir(folder)
        .unwrap()
        .map(|entry| read(entry.unwrap().path()))
        .collect();
    let calls = source
        .match_indices("t(")
        .filter(|(at, _)| !source[..*at].ends_with(char::is_alphabetic));
    let texts: Vec<_> = calls
        .filter_map(|(at, _)| {
            source[at + 2..]
                .trim_start()
                .strip_prefix('"')?
                .split('"')
                .next()
        })
        .collect();
    assert!(texts.len() > 150);
    for text in texts {
        assert_eq!(
            korean.get(text).map(|korean| korean.matches('{').count()),
            Some(text.matches('{').count()),
            "{text}"
        );
    }
}
