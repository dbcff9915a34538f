//! A client of `codex-peek mcp`.

use std::{
    io::{BufRead, BufReader, Lines, Write},
    process::{Child, ChildStdout},
};

use serde_json::{Value, json};

use super::{Finished, Lab};

pub struct Client {
    server: Child,
    lines: Lines<BufReader<ChildStdout>>,
    last_id: u32,
}

impl Lab {
    pub fn mcp(&self) -> Client {
        let mut server = self
            .command("codex-peek", &self.repo)
            .arg("mcp")
            .spawn()
            .unwrap();
        let mut client = Client {
            lines: BufReader::new(server.stdout.take().unwrap()).lines(),
            server,
            last_id: 0,
        };
        client.ask("initialize", json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "0"}}));
        assert_eq!(client.hear()["result"]["serverInfo"]["name"], "codex-peek");
        client.notify("notifications/initialized", json!({}));
        client
    }
}

impl Client {
    fn send(&mut self, message: Value) {
        self.server
            .stdin
            .as_mut()
            .unwrap()
            .write_all(format!("{message}\n").as_bytes())
            .unwrap();
    }

    pub fn notify(&mut self, method: &str, params: Value) {
        self.send(json!({"jsonrpc": "2.0", "method": method, "params": params}));
    }

    /// Returns the request's id.
    pub fn ask(&mut self, method: &str, params: Value) -> u32 {
        self.last_id += 1;
        self.send(
            json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params}),
        );
        self.last_id
    }

    pub fn hear(&mut self) -> Value {
        serde_json::from_str(&self.lines.next().unwrap().unwrap()).unwrap()
    }

    /// Whether the tool failed, and its text.
    pub fn call(&mut self, name: &str, arguments: Value) -> (bool, String) {
        let id = self.ask("tools/call", json!({"name": name, "arguments": arguments}));
        let reply = std::iter::repeat_with(|| self.hear())
            .find(|message| message["id"] == id)
            .unwrap();
        let text = reply["result"]["content"][0]["text"]
            .as_str()
            .or(reply["error"]["message"].as_str());
        (reply["result"]["isError"] != false, text.unwrap().into())
    }

    pub fn close(self) {
        Finished::of(self.server).exits(0);
    }
}
