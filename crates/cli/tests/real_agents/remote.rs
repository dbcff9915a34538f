//! Jobs through the real ssh, to an sshd of the test's own on the namespace's loopback.

use std::{fs, net::TcpStream, process::Child};

use crate::support::{Lab, on_path, pass, replay::codex, wait_until};

sealed_tests! {
    a_job_runs_on_another_machine => jobs();
}

struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// ssh finds its configuration by the account and not by `HOME`, so a wrapper names the lab's.
fn connect(here: &Lab, there: &Lab) -> Server {
    let home = here.home.display();
    let far = there.home.display();
    here.sh("for key in host user; do ssh-keygen -q -t ed25519 -N '' -f ~/$key; done");
    here.write(
        "known",
        &format!("[127.0.0.1]:2222 {}", here.read("host.pub")),
    );
    let own =
        format!("IdentityFile {home}/user\nIdentitiesOnly yes\nUserKnownHostsFile {home}/known");
    here.write(
        "ssh_config",
        &format!("Host build\nHostName 127.0.0.1\nPort 2222\n{own}"),
    );
    here.write(
        "bin/ssh",
        &format!(
            "#!/bin/sh\nexec {} -F ~/ssh_config \"$@\"",
            on_path("ssh").display()
        ),
    );
    let variables = there
        .variables
        .iter()
        .map(|(name, value)| format!("{name}={} ", value.display()));
    here.write(
        "login",
        &format!(
            "echo Welcome; exec env -i {} sh -c \"$SSH_ORIGINAL_COMMAND\"",
            variables.collect::<String>()
        ),
    );
    let keys = format!(
        "HostKey {home}/host\nAuthorizedKeysFile {home}/user.pub\nStrictModes no\nPidFile none"
    );
    here.write(
        "sshd_config",
        &format!(
            "ListenAddress 127.0.0.1:2222\n{keys}\nSetEnv HOME={far}\nPermitUserRC no\nForceCommand sh {home}/login"
        ),
    );
    let _root_alone_needs_it = fs::create_dir_all("/run/sshd");
    let server = Server(here.spawn(
        "chmod +x ~/bin/ssh; exec /usr/sbin/sshd -D -e -f ~/sshd_config",
        &here.home,
        "",
    ));
    wait_until("sshd listens", || {
        TcpStream::connect("127.0.0.1:2222").is_ok()
    });
    server
}

fn jobs() {
    let steps = [
        codex("From afar."),
        codex(pass()),
        "echo $$ > ~/pid; exec sleep 60".into(),
    ];
    let here = Lab::empty().project("");
    let there = Lab::replaying("echo x >> a.txt", &steps);
    let server = connect(&here, &there);

    let text = "$(touch ~/made) `touch ~/made`; \"quoted\" \\ \n-next";
    assert!(
        here.peek(&format!("ask --allow-new --host build '{text}'"))
            .starts_with("From afar.")
    );
    assert_eq!(there.requests::<1>()[0], text);
    assert!(!there.home.join("made").exists());

    let review = here.peek("review --host build:repo/sub --background");
    assert!(
        here.peek(&format!("job wait {review}"))
            .contains("Verified")
    );
    assert_eq!(there.state(), "verified");

    let slow = here.peek("ask --host build --background Wait");
    wait_until("the agent runs", || there.read("pid").ends_with('\n'));
    assert_eq!(here.json("job list")["jobs"][0]["state"], "running");
    here.run(&format!("codex-peek job wait --timeout 0 {slow}"))
        .exits(3);
    assert!(
        here.peek(&format!("job cancel {slow}"))
            .contains("cancelled")
    );
    there.run("kill -0 $(cat ~/pid)").exits(1);

    assert!(
        here.run("codex-peek review --host 'build:no such'")
            .exits(3)
            .contains("on build: there is no folder")
    );
    here.run("codex-peek review --host=-oProxyCommand=false")
        .exits(2);
    let lost = here.peek("ask --host build --background Wait");
    drop(server);
    let states: Vec<_> = (0..4)
        .map(|at| here.json("job list")["jobs"][at]["state"].to_string())
        .collect();
    assert_eq!(states.concat(), r#""unknown""cancelled""done""done""#);
    assert!(
        here.run(&format!("codex-peek job wait {lost}"))
            .exits(4)
            .contains("Connection refused")
    );
    there.peek(&format!("job cancel {lost}"));
}
