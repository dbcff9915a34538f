//! A running dashboard, and plain HTTP to it.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
    process::Child,
};

use serde_json::Value;

use super::Lab;

pub struct Dashboard {
    server: Child,
    pub url: String,
}

impl Lab {
    pub fn dashboard(&self) -> Dashboard {
        let mut server = self.spawn("exec codex-peek dashboard --no-open", &self.repo, "");
        let mut url = String::new();
        BufReader::new(server.stdout.as_mut().unwrap())
            .read_line(&mut url)
            .unwrap();
        Dashboard {
            server,
            url: url.trim().into(),
        }
    }
}

impl Dashboard {
    /// The address and the token.
    pub fn parts(&self) -> (&str, &str) {
        self.url
            .trim_start_matches("http://")
            .trim_end_matches('/')
            .split_once('/')
            .unwrap()
    }

    /// `head` is the request without its version, length and last line end. Returns all of the response.
    pub fn send(&self, head: &str, body: &str) -> String {
        let (mut stream, mut response) =
            (TcpStream::connect(self.parts().0).unwrap(), String::new());
        let head = head.replacen('\n', " HTTP/1.0\n", 1).replace('\n', "\r\n");
        stream
            .write_all(format!("{head}\r\nContent-Length: {}\r\n\r\n{body}", body.len()).as_bytes())
            .unwrap();
        stream.read_to_string(&mut response).unwrap();
        response
    }

    pub fn call(&self, call: Value) -> Value {
        let (host, token) = self.parts();
        let response = self.send(
            &format!("POST /{token}/api\nHost: {host}\nOrigin: http://{host}"),
            &call.to_string(),
        );
        serde_json::from_str(response.split_once("\r\n\r\n").unwrap().1).unwrap()
    }
}

impl Drop for Dashboard {
    fn drop(&mut self) {
        let _ = self.server.kill().and_then(|()| self.server.wait());
    }
}
