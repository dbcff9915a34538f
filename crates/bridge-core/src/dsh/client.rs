//! Calls and sockets, in the dotted protocol of DSH 0.1.0 and the slashed one of later versions.

use std::{
    fmt,
    io::ErrorKind,
    net::{IpAddr, Ipv4Addr, SocketAddr, TcpStream},
    str::FromStr,
    time::Duration,
};

use serde_json::{Value, json};
use tungstenite::{Message, WebSocket, client::IntoClientRequest};
use ureq::http::{Uri, header};
use uuid::Uuid;

use super::WebError;
use crate::sys::Error;

pub(super) const CALL_TIMEOUT: Duration = Duration::from_secs(30);
const POLL: Duration = Duration::from_millis(50);
const REPLY_LIMIT: u64 = 64 << 20;

pub(super) type Reply<T = Value> = Result<T, WebError>;

/// A web host on this machine: `http://127.0.0.1:3080`, or the URL with a token that `dsh web` prints.
#[derive(Clone, PartialEq, Eq)]
pub struct Endpoint {
    authority: String,
    address: SocketAddr,
    token: Option<String>,
}

impl FromStr for Endpoint {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let parsed = text
            .trim()
            .parse::<Uri>()
            .ok()
            .filter(|uri| uri.scheme_str() == Some("http") && uri.path() == "/")
            .and_then(|uri| {
                let authority = uri
                    .authority()
                    .filter(|authority| !authority.as_str().contains('@'))?;
                let ip = match authority.host() {
                    "localhost" => Ipv4Addr::LOCALHOST.into(),
                    host => host
                        .trim_matches(['[', ']'])
                        .parse()
                        .ok()
                        .filter(IpAddr::is_loopback)?,
                };
                let token = uri
                    .query()
                    .map(|query| query.strip_prefix("token=").map(str::to_owned).ok_or(()))
                    .transpose()
                    .ok()?;
                Some(Self {
                    authority: authority.to_string(),
                    address: (ip, authority.port_u16().unwrap_or(80)).into(),
                    token,
                })
            });
        // The text may hold the token, so it is not repeated.
        parsed.ok_or_else(|| {
            Error::Invalid(
                "the endpoint must be a loopback origin, such as http://127.0.0.1:3080".into(),
            )
        })
    }
}

/// Without the token.
impl fmt::Display for Endpoint {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "http://{}", self.authority)
    }
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

pub(super) struct Client {
    endpoint: Endpoint,
    http: ureq::Agent,
    /// Only the slashed protocol has a login.
    cookie: Option<String>,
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
            reply => client.host = value("host.describe", reply)?,
        }
        Ok(client)
    }

    pub fn is_slashed(&self) -> bool {
        self.cookie.is_some()
    }

    fn lost(&self, error: impl fmt::Display) -> WebError {
        let text = format!("{}: {error}", self.endpoint);
        WebError::new(
            "connection-lost",
            self.endpoint
                .token
                .as_ref()
                .map_or(text.clone(), |token| text.replace(token, "[token]")),
        )
    }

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
            .map_err(|error| self.lost(error))?;
        let cookie = response
            .headers()
            .get(header::SET_COOKIE)
            .and_then(|cookie| cookie.to_str().ok()?.split(';').next());
        cookie
            .map(Into::into)
            .ok_or_else(|| refused("the host refused the token"))
    }

    fn post(&self, method: &str, payload: Value) -> Reply<(u16, String)> {
        let body = json!({"type": "client-request", "rpcId": Uuid::new_v4().to_string(), "method": method, "payload": payload});
        let request = self
            .http
            .post(format!("{}/api/{method}", self.endpoint))
            .content_type("application/json");
        let request = self.cookie.iter().fold(request, |request, cookie| {
            request.header(header::COOKIE, cookie)
        });
        let mut response = request
            .send(body.to_string())
            .map_err(|error| self.lost(error))?;
        let text = response
            .body_mut()
            .with_config()
            .limit(REPLY_LIMIT)
            .read_to_string()
            .map_err(|error| self.lost(error))?;
        Ok((response.status().as_u16(), text))
    }

    /// One call, never repeated. `method` has its dotted name.
    pub fn call(&self, method: &str, fields: Value) -> Reply {
        let key = if method == "session.list" {
            "_request"
        } else {
            "request"
        };
        let (method, payload) = match self.is_slashed() {
            true => (method.replace('.', "/"), json!({"args": {key: fields}})),
            false => (method.to_owned(), fields),
        };
        value(&method, self.post(&method, payload)?)
    }

    /// `name` is `events.mux`, `events.host` or `remote.mux`.
    pub fn socket(&self, name: &str) -> Reply<Socket> {
        let mut request = format!("ws://{}/api/{name}", self.endpoint.authority)
            .into_client_request()
            .map_err(|error| self.lost(error))?;
        request.headers_mut().extend(
            self.cookie
                .iter()
                .filter_map(|cookie| Some((header::COOKIE, cookie.parse().ok()?))),
        );
        let stream = TcpStream::connect_timeout(&self.endpoint.address, CALL_TIMEOUT)
            .map_err(|error| self.lost(error))?;
        stream
            .set_read_timeout(Some(CALL_TIMEOUT))
            .map_err(|error| self.lost(error))?;
        let (socket, _) = tungstenite::client(request, stream).map_err(|error| self.lost(error))?;
        socket
            .get_ref()
            .set_read_timeout(Some(POLL))
            .map_err(|error| self.lost(error))?;
        Ok(Socket(socket))
    }
}

fn value(method: &str, (status, text): (u16, String)) -> Reply {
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
        let frame = json!({"type": "open", "streamId": endpoint, "endpoint": endpoint, "payload": {"args": args}});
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
