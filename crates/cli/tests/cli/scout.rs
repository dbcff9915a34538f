//! `scout`.

use std::thread;

use serde_json::{Value, json};

use crate::support::{
    Lab, answer, finding, pass,
    replay::{codex, recorded},
};

const HISTORY: &str = r#"
    mkdir -p src tests; seq 1000 1040 > old.sql; echo 'def parse_port(text):' > src/port.py
    echo 'parse_port("1")' > src/server.py; touch tests/test_port.py; echo 'parse_port = 1' > .env
    echo parse_port | tee made.py > vault.yml; printf 'made.py linguist-generated\nvault.yml filter=git-crypt' > .gitattributes
    git add -Af; git commit -qm files
    for n in 1 2 3 4 5; do echo "    step = $n" >> src/port.py; echo $n >> old.sql; git commit -qam together; done
    git mv old.sql schema.sql; echo more >> schema.sql; git commit -qam 'move and edit'
    for n in $(seq 40); do echo $n > bulk$n; done; echo '    pass' >> src/port.py; git add -A; git commit -qm bulk
"#;
const ON: &str = "codex-peek config set scout.enabled true";

fn map() -> Value {
    let part = |path: &str| json!([{"path": path, "reason": "It \x1b[2Jmatters."}]);
    json!({"summary": "Small.", "direct": part("./a.txt:3"), "indirect": part("gone.txt"), "tests": part("tests/"), "docs_and_config": [], "out_of_scope": part("/etc/passwd")})
}

fn trusts(lab: &Lab) -> String {
    let entries = lab.json("scout journal")["entries"].take();
    let line = |entry: &Value| {
        format!(
            "{} {} {};",
            entry["files"][0], entry["files"][1], entry["trust"]
        )
        .replace('"', "")
    };
    entries.as_array().unwrap().iter().map(line).collect()
}

#[test]
fn related_files_come_from_history_names_and_tests() {
    let lab = Lab::replaying(HISTORY, &[]);
    assert!(lab.peek("scout related").starts_with("Nothing has changed"));
    lab.sh("echo '    return 0' >> src/port.py");
    let text = lab.peek("scout related");
    insta::assert_snapshot!(text);
    assert_eq!(
        [
            lab.peek("scout related"),
            lab.sh("cd src; codex-peek scout related port.py")
        ],
        [text.clone(), text]
    );
    lab.sh("git commit -qam more; echo x >> src/server.py");
    let text = lab.peek("scout related");
    assert!(text.contains("too thin"), "{text}");
    assert!(!text.contains("schema.sql"), "{text}");
    assert!(
        lab.run("codex-peek scout related nothing")
            .exits(2)
            .contains("no file of this project")
    );
    assert!(
        lab.run("codex-peek scout related ..")
            .exits(2)
            .contains("outside")
    );
    let replay = lab.json("scout measure");
    // The first of the five has no earlier commit to learn from.
    assert_eq!(replay["commits"], 5, "{replay}");
    assert_eq!(replay["related"], 4, "{replay}");
}

#[test]
fn a_shallow_clone_learns_more_when_it_is_deepened() {
    let lab = Lab::replaying(
        &format!("{HISTORY}\ngit clone -q --depth 2 file://$PWD ../shallow"),
        &[],
    );
    let related = || lab.sh("cd ../shallow; codex-peek scout related src/port.py");
    assert!(related().contains("too thin"));
    lab.sh("git -C ../shallow fetch -q --unshallow");
    assert!(related().contains("in 6 of 6 commits"));
}

#[test]
fn old_commits_count_less() {
    let commit = |year, file| {
        format!(
            "echo x >> a.txt; echo x >> {file}; GIT_COMMITTER_DATE={year}-01-01T00:00 git commit -qam work;"
        )
    };
    let lab = Lab::replaying(
        &(commit(2030, "b.txt").repeat(4) + &commit(2033, "sub/c.txt").repeat(2)),
        &[],
    );
    assert!(
        lab.peek("scout related a.txt")
            .starts_with("sub/c.txt\n  changed with a.txt in 2 of 6")
    );
}

#[test]
fn only_with_scouting_on_does_a_review_get_hints() {
    let lab = Lab::replaying(HISTORY, &[codex(pass())]);
    lab.turn()
        .shell("echo '    return 0' >> src/port.py")
        .stop()
        .assert_ends_with("verified");
    assert!(
        lab.run("codex-peek scout map")
            .exits(3)
            .contains("scouting is off")
    );
    lab.sh(ON);
    lab.turn()
        .shell("echo '    return 1' >> src/port.py")
        .stop()
        .assert_ends_with("verified");
    let [off, on] = lab.requests();
    assert!(!off.contains("schema.sql"), "{on}");
    assert!(on.contains("schema.sql: changed with src/port.py"), "{on}");
}

#[test]
fn a_map_is_made_from_the_package_and_goes_stale_with_it() {
    let lab = Lab::replaying(&format!("{HISTORY}\n{ON}"), &[codex(map())]);
    let token = format!("ghp_{}", "a1B2".repeat(9));
    lab.sh(&format!("echo pelican >> .env; echo '    key = \"{token}\"' >> src/port.py; echo {token} >> src/server.py; git commit -qm leak src/server.py"));
    let package = lab.peek("scout map --dry-run Split b.txt.");
    insta::assert_snapshot!(
        lab.peek("scout map Split b.txt.")
            .replace("1s ago", "0s ago")
    );
    assert_eq!(lab.requests::<1>()[0], package);
    assert!(package.contains("schema.sql: changed"), "{package}");
    assert!(!package.contains("pelican"), "{package}");
    assert!(!package.contains("a1B2"), "{package}");
    lab.sh("echo x >> bulk1; git commit -qam all; codex-peek scout show");
    lab.sh("echo x >> a.txt; echo x >> b.txt; touch tests/new.py");
    assert!(
        lab.run("codex-peek scout show")
            .exits(1)
            .contains("STALE. Changed since: a.txt, b.txt, tests/new.py")
    );
}

#[test]
fn deepseek_gets_the_key_and_the_package() {
    let mut lab = Lab::replaying(
        &format!("{ON}; codex-peek config set scout.agent deepseek"),
        &[],
    );
    assert!(
        lab.run("codex-peek scout map Work")
            .exits(4)
            .contains("DEEPSEEK_API_KEY")
    );
    lab.set("DEEPSEEK_API_KEY", "dummy-key");
    let server = tiny_http::Server::http("127.0.0.1:0").unwrap();
    lab.set(
        "DEEPSEEK_BASE_URL",
        format!("http://{}", server.server_addr()),
    );
    let completion = json!({"model": "ds-1", "choices": [{"message": {"content": map().to_string()}}], "usage": {"prompt_tokens": 9}});
    let replies = [
        (200, json!({"data": [{"id": "ds-1"}]})),
        (200, completion),
        (401, json!("dummy-key is wrong")),
    ];
    let served = thread::spawn(move || {
        replies.map(|(status, body)| {
            let mut request = server.recv().unwrap();
            assert!(
                request
                    .headers()
                    .iter()
                    .any(|header| header.value == "Bearer dummy-key")
            );
            let sent = serde_json::from_reader::<_, Value>(request.as_reader()).unwrap_or_default();
            request
                .respond(
                    tiny_http::Response::from_string(body.to_string()).with_status_code(status),
                )
                .unwrap();
            sent
        })
    });
    assert_eq!(lab.json("scout map Work")["scout"]["usage"]["input"], 9);
    let refused = lab.run("codex-peek scout map Work").exits(4);
    assert!(refused.contains("Check DEEPSEEK_API_KEY"), "{refused}");
    assert!(!refused.contains("dummy-key"), "{refused}");
    let [_, sent, _] = served.join().unwrap();
    assert_eq!(sent["model"], "ds-1");
    assert_eq!(
        sent["messages"][0]["content"],
        lab.peek("scout map --dry-run Work")
    );
}

#[test]
fn a_plan_waits_for_a_map_twice_at_most_and_never_for_a_scout_that_cannot_run() {
    let steps = [codex(map()), recorded("codex-usage-limit.jsonl", 1)];
    let lab = Lab::replaying(
        &format!("{ON}; codex-peek config set scout.plan_gate true"),
        &steps,
    );
    let plan = |turn: &crate::support::host::Session<'_>| {
        turn.tool("ExitPlanMode", json!({"plan": "Edit a.txt"}))
    };
    let turn = lab.turn();
    (0..2).for_each(|_| plan(&turn).assert_held_by("no impact map"));
    plan(&turn).assert_ends_with("refused twice");
    lab.peek("scout map Edit a.txt");
    plan(&turn).assert_silent();
    lab.turn()
        .tool("ExitPlanMode", json!({"plan": "Rewrite sub/c.txt"}))
        .assert_held_by("none of the files");
    lab.sh("echo x >> a.txt; codex-peek off");
    plan(&turn).assert_held_by("stale");
    lab.run("codex-peek scout map").exits(4);
    plan(&turn).assert_ends_with("just failed");
    lab.sh("rm ~/bin/codex");
    plan(&lab.turn()).assert_ends_with("was not found");
}

#[test]
fn reviews_fill_the_journal_and_people_overrule_it() {
    let mut named = finding("The format differs");
    named["fix"] = "Change `b.txt`, too.".into();
    let mut outside = finding("A caller breaks");
    (outside["file"], outside["quote"]) = ("a.txt".into(), "one".into());
    let mut second = answer("pass", &[], &["F1", "F2"]);
    second["earlier"][1]["status"] = "withdrawn".into();
    let lab = Lab::replaying(
        ON,
        &[answer("fail", &[named, outside], &[]), second].map(codex),
    );
    let turn = lab.turn();
    turn.shell("echo 1 >> sub/c.txt")
        .stop()
        .assert_held_by("F1");
    assert_eq!(
        trusts(&lab),
        "b.txt sub/c.txt inferred;a.txt sub/c.txt inferred;"
    );
    turn.shell("echo 2 >> sub/c.txt")
        .say("F1 fixed: yes\nF2 disputed: no")
        .assert_ends_with("verified");
    assert_eq!(
        trusts(&lab),
        "b.txt sub/c.txt verified;a.txt sub/c.txt disputed;"
    );
    let package = lab.peek("scout map --dry-run");
    assert!(package.contains("b.txt and sub/c.txt: The format differs"));
    assert!(!package.contains("A caller breaks"));

    lab.sh(
        "codex-peek scout ban j1; cd sub; codex-peek scout pin c.txt ../.gitignore --note Ignored",
    );
    let related = lab.peek("scout related");
    assert!(related.starts_with(".gitignore\n  linked to sub/c.txt in the journal: Ignored"));
    assert!(!related.contains("b.txt"));
    lab.sh("codex-peek scout dispute J1; codex-peek scout confirm J2");
    assert_eq!(
        trusts(&lab),
        ".gitignore sub/c.txt pinned;a.txt sub/c.txt verified;b.txt sub/c.txt disputed;"
    );
    assert!(!lab.repo.join("docs").exists());
}

#[test]
fn publishing_only_adds() {
    let lab = Lab::replaying(
        "codex-peek scout confirm a.txt b.txt --note '<img> `x` @all'",
        &[],
    );
    let own = "\u{feff}# Ours\r\n\r\nWritten by a person";
    lab.write("repo/docs/MAP.md", own);
    lab.sh(
        "codex-peek scout publish; sed -i 's/a.txt/the first file/' docs/MAP.md; codex-peek scout pin a.txt sub/c.txt",
    );
    assert!(lab.peek("scout publish").contains("Added 1 link"));
    assert!(lab.peek("scout publish J1").contains("Added 0"));
    let text = lab.read("repo/docs/MAP.md");
    assert!(text.starts_with(own), "{text}");
    assert!(
        text.contains("- `the first file` and `b.txt`: `` <img> `x` @all `` <!--"),
        "{text}"
    );
    assert_eq!(
        (text.matches('\n').count(), text.matches("##").count()),
        (text.matches("\r\n").count(), 1)
    );
    assert!(
        lab.sh("codex-peek scout ban J1; codex-peek scout publish")
            .contains("No longer trusted")
    );
    assert!(
        lab.run("codex-peek scout publish J1")
            .exits(3)
            .contains("is banned")
    );
    for link in [
        "ln -sf ../.git/config docs/MAP.md",
        "ln -sf ../a.txt docs/MAP.md",
        "rm -r docs; ln -s ~/tmp docs",
    ] {
        assert!(
            lab.run(&format!("{link}; codex-peek scout publish"))
                .exits(3)
                .contains("leads out"),
            "{link}"
        );
    }
}

#[test]
fn a_link_is_used_only_as_far_as_it_goes() {
    let lab = Lab::replaying(
        &format!("{ON}; touch .env c d; codex-peek scout dispute a.txt b.txt --note unrelated"),
        &[],
    );
    lab.sh("for mark in 'confirm a.txt b.txt' 'confirm a.txt .env' 'ban a.txt d' 'pin c d'; do codex-peek scout $mark; done");
    let alone = lab.peek("scout related a.txt");
    let both = lab.peek("scout related a.txt c");
    assert!(alone.starts_with("b.txt"), "{alone}");
    assert!(
        ["unrelated", ".env", "\nd\n"]
            .iter()
            .all(|text| !alone.contains(text)),
        "{alone}"
    );
    assert!(both.starts_with("d\n"), "{both}");
    assert!(
        lab.sh("rm d .env; codex-peek scout publish")
            .contains("Added 1 link"),
        "{both}"
    );
}

#[test]
fn a_finding_is_not_linked_to_what_a_later_round_changes() {
    let lab = Lab::replaying(
        ON,
        &[crate::support::fail(), answer("fail", &[], &[])].map(codex),
    );
    let turn = lab.turn();
    turn.shell("echo 1 >> a.txt").stop().assert_held_by("F1");
    turn.shell("echo 1 >> b.txt").stop().assert_held_by("F1");
    assert_eq!(trusts(&lab), "a.txt sub/c.txt inferred;");
}

#[test]
fn deepseek_is_reached_over_tls() {
    let mut lab = Lab::replaying(
        &format!("{ON}; codex-peek config set scout.agent deepseek"),
        &[],
    );
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    lab.set("DEEPSEEK_API_KEY", "dummy-key");
    lab.set(
        "DEEPSEEK_BASE_URL",
        format!("https://{}", listener.local_addr().unwrap()),
    );
    let first_bytes = thread::spawn(move || {
        let mut start = [0; 6];
        std::io::Read::read_exact(&mut listener.accept().unwrap().0, &mut start)
            .map(|()| start)
            .unwrap()
    });
    assert!(
        lab.run("codex-peek scout map Work")
            .exits(4)
            .contains("deepseek failed")
    );
    assert!(
        matches!(first_bytes.join().unwrap(), [0x16, 3, _, _, _, 1]),
        "a handshake record with a ClientHello"
    );
}

#[test]
fn the_index_of_names_has_nothing_of_an_encrypted_file() {
    let lab = Lab::replaying(
        "git config filter.git-crypt.clean cat; echo 'vault filter=git-crypt' > .gitattributes",
        &[],
    );
    let size = |file: &str| {
        let index = "codex-peek scout related a.txt >/dev/null; cat ~/.codex-peek/worktrees/*/words/* | wc -c";
        lab.sh(&format!("seq -f 'name%g' 1000 > {file}; {index}"))
            .trim()
            .parse::<u32>()
            .unwrap()
    };
    assert!(size("vault") < 1000);
    assert!(size("b.txt; echo x >> b.txt") > 8000);
}

#[test]
fn the_index_of_names_follows_edits_and_survives_damage() {
    let lab = Lab::replaying(
        "echo 'def parse_port():' > port.py; for n in $(seq 600); do echo item_$n > f$n; done",
        &[],
    );
    let users = |step: &str| {
        let files = (
            lab.sh(step),
            lab.json("scout related port.py")["files"].take(),
        )
            .1;
        let mut paths: Vec<_> = files
            .as_array()
            .unwrap()
            .iter()
            .map(|file| file["path"].to_string())
            .collect();
        paths.sort();
        paths.concat().replace('"', " ")
    };
    assert_eq!(
        users("echo 'parse_port(1)' >> f7; echo parse_ports >> f8"),
        " f7 "
    );
    assert_eq!(
        users("cp f7 f9; echo other > f7; echo é.parse_port >> f10"),
        " f10  f9 "
    );
    let damage = "for part in ~/.codex-peek/worktrees/*/words/*; do printf x | dd of=$part bs=1 seek=40 conv=notrunc; done";
    assert_eq!(users(&format!("{damage} 2>/dev/null; rm f10")), " f9 ");
}
