//! Calls and sockets, in the dotted protocol of DSH 0.1.0 and the slashed one of later versions.

use std::{fmt, io::ErrorKind, net::TcpStream, time::Duration};

use serde_json::{Value, json};
use tungstenite::{Message, WebSocket, client::IntoClientRequest};
use ureq::http::header;
use uuid::Uuid;

use super::{Endpoint, WebError};

pub(super) const CALL_TIMEOUT: Duration = Duration::from_secs(30);
/// How long one read from a socket waits, so that the caller can check its deadline in between.
const POLL: Duration = Duration::from_millis(50);
const REPLY_LIMIT: u64 = 64 << 20;

pub(super) type Reply<T = Value> = Result<T, WebError>;

/// A connection to a web host.
pub(super) struct Client {
    endpoint: Endpoint,
    http: ureq::Agent,
    /// Only the slashed protocol has a login.
    cookie: Option<String>,
    /// What the host says of itself, which is null in the slashed protocol.
    pub host: Value,
}

impl Client {
    /// Finds out which protocol the host speaks, and logs in. `token` serves if the endpoint has none.
    pub fn connect(endpoint: &Endpoint, token: Option<&str>) -> Reply<Self> {
        let config = ureq::Agent::config_builder()
            .proxy(None)
            .max_redirects(0)
            .http_status_as_error(false);
        let http = config.timeout_global(Some(CALL_TIMEOUT)).build().into();
        let endpoint = Endpoint {
            token: endpoint.token.clone().or(token.map(Into::into)),
            ..endpoint.clone()
        };

        let mut client = Self {
            endpoint,
            http,
            cookie: None,
            host: Value::Null,
        };
        match client.post("host.describe", json!({}))? {
            (401, _) => client.cookie = Some(client.log_in()?),
            reply => client.host = parse_reply("host.describe", reply)?,
        }
        Ok(client)
    }

    pub fn is_slashed(&self) -> bool {
        self.cookie.is_some()
    }

    /// The error of an HTTP library may quote the URL, so the token is taken out of it.
    fn connection_lost(&self, error: impl fmt::Display) -> WebError {
        let mut text = format!("{}: {error}", self.endpoint);
        if let Some(token) = &self.endpoint.token
            && !token.is_empty()
        {
            text = text.replace(token, "[token]");
        }
        WebError::new("connection-lost", text)
    }

    /// Exchanges the token for a cookie.
    fn log_in(&self) -> Reply<String> {
        let refused = |why: &str| {
            WebError::new(
                None,
                format!("{why}; set DSH_WEB_TOKEN to the token that `dsh web` printed"),
            )
        };
        let token = self
            .endpoint
            .token
            .as_ref()
            .ok_or_else(|| refused("the host wants a login"))?;

        let response = self
            .http
            .get(format!("{}/?token={token}", self.endpoint))
            .call()
            .map_err(|error| self.connection_lost(error))?;
        let cookie = response
            .headers()
            .get(header::SET_COOKIE)
            .and_then(|cookie| cookie.to_str().ok()?.split(';').next());
        cookie
            .map(Into::into)
            .ok_or_else(|| refused("the host refused the token"))
    }

    /// Returns the HTTP status and the body.
    fn post(&self, method: &str, payload: Value) -> Reply<(u16, String)> {
        let body = json!({
            "type": "client-request",
            "rpcId": Uuid::new_v4().to_string(),
            "method": method,
            "payload": payload,
        });
        let mut request = self
            .http
            .post(format!("{}/api/{method}", self.endpoint))
            .content_type("application/json");
        if let Some(cookie) = &self.cookie {
            request = request.header(header::COOKIE, cookie);
        }

        let mut response = request
            .send(body.to_string())
            .map_err(|error| self.connection_lost(error))?;
        let text = response
            .body_mut()
            .with_config()
            .limit(REPLY_LIMIT)
            .read_to_string()
            .map_err(|error| self.connection_lost(error))?;
        Ok((response.status().as_u16(), text))
    }

    /// Makes one call, and never repeats it. `method` is the dotted name, whichever protocol the host speaks.
    pub fn call(&self, method: &str, fields: Value) -> Reply {
        if !self.is_slashed() {
            return parse_reply(method, self.post(method, fields)?);
        }

        let key = if method == "session.list" {
            "_request"
        } else {
            "request"
        };
        let method = method.replace('.', "/");
        let payload = json!({"args": {key: fields}});
        parse_reply(&method, self.post(&method, payload)?)
    }

    /// Opens the WebSocket `name`, which is `events.mux`, `events.host` or `remote.mux`.
    pub fn socket(&self, name: &str) -> Reply<Socket> {
        let mut request = format!("ws://{}/api/{name}", self.endpoint.authority)
            .into_client_request()
            .map_err(|error| self.connection_lost(error))?;
        // The cookie came out of a header, so it always parses as one.
        if let Some(cookie) = &self.cookie
            && let Ok(cookie) = cookie.parse()
        {
            request.headers_mut().insert(header::COOKIE, cookie);
        }

        // The handshake may take as long as a call, but later reads only poll.
        let stream = TcpStream::connect_timeout(&self.endpoint.address, CALL_TIMEOUT)
            .map_err(|error| self.connection_lost(error))?;
        stream
            .set_read_timeout(Some(CALL_TIMEOUT))
            .map_err(|error| self.connection_lost(error))?;
        let (socket, _) =
            tungstenite::client(request, stream).map_err(|error| self.connection_lost(error))?;
        socket
            .get_ref()
            .set_read_timeout(Some(POLL))
            .map_err(|error| self.connection_lost(error))?;
        Ok(Socket(socket))
    }
}

fn parse_reply(method: &str, (status, text): (u16, String)) -> Reply {
    // A body that is not JSON becomes null, and is reported by the last arm.
    let mut reply: Value = serde_json::from_str(&text).unwrap_or_default();
    match reply["result"]["ok"].as_bool() {
        Some(true) => Ok(reply["result"]["value"].take()),
        Some(false) => Err(WebError::new(
            None,
            format!("{method}: {}", reply["result"]["error"]),
        )),
        None => Err(WebError::new(
            "invalid-response",
            format!("{method}: HTTP {status}, and no reply of DSH"),
        )),
    }
}

pub(super) struct Socket(WebSocket<TcpStream>);

impl Socket {
    /// Opens a stream of the slashed protocol.
    pub fn open(&mut self, endpoint: &str, args: Value) -> Reply<()> {
        let frame = json!({
            "type": "open",
            "streamId": endpoint,
            "endpoint": endpoint,
            "payload": {"args": args},
        });
        self.0
            .send(Message::text(frame.to_string()))
            .map_err(|error| WebError::new("connection-lost", error))
    }

    /// What the next frame carries, or null if none comes in a moment. Reading also answers pings.
    pub fn next(&mut self) -> Reply {
        let mut frame: Value = match self.0.read() {
            Ok(Message::Text(text)) => serde_json::from_str(&text)
                .map_err(|error| WebError::new("invalid-response", error))?,
            Ok(_) => Value::Null,
            Err(tungstenite::Error::Io(error))
                if matches!(
                    error.kind(),
                    ErrorKind::WouldBlock | ErrorKind::TimedOut | ErrorKind::Interrupted
                ) =>
            {
                Value::Null
            }
            Err(error) => return Err(WebError::new("connection-lost", error)),
        };

        match frame["type"].as_str() {
            Some("item") => Ok(frame["value"].take()),
            Some("server-request") => Ok(frame["payload"].take()),
            Some("error" | "end") => Err(WebError::new("stream-error", frame)),
            _ => Ok(Value::Null),
        }
    }
}
