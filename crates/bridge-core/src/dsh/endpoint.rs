//! The address of a web host, which must be on this machine.

use std::{
    fmt,
    net::{IpAddr, Ipv4Addr, SocketAddr},
    str::FromStr,
};

use ureq::http::Uri;

use crate::sys::Error;

/// A web host on this machine: `http://127.0.0.1:3080`, or the URL with a token that `dsh web` prints.
#[derive(Clone, PartialEq, Eq)]
pub struct Endpoint {
    pub(super) authority: String,
    pub(super) address: SocketAddr,
    pub(super) token: Option<String>,
}

impl FromStr for Endpoint {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        // The text may hold the token, so it is not repeated.
        parse(text).ok_or_else(|| {
            Error::Invalid(
                "the endpoint must be a loopback origin, such as http://127.0.0.1:3080".into(),
            )
        })
    }
}

/// Accepts only `http://HOST[:PORT]/[?token=TOKEN]` with a loopback host.
fn parse(text: &str) -> Option<Endpoint> {
    let uri: Uri = text.trim().parse().ok()?;
    if uri.scheme_str() != Some("http") || uri.path() != "/" {
        return None;
    }
    let authority = uri.authority()?;
    let has_user_name = authority.as_str().contains('@');
    if has_user_name {
        return None;
    }

    let ip = loopback_ip(authority.host())?;
    let port = authority.port_u16().unwrap_or(80);
    let token = match uri.query() {
        Some(query) => Some(query.strip_prefix("token=")?.to_owned()),
        None => None,
    };
    Some(Endpoint {
        authority: authority.to_string(),
        address: SocketAddr::new(ip, port),
        token,
    })
}

fn loopback_ip(host: &str) -> Option<IpAddr> {
    if host == "localhost" {
        return Some(Ipv4Addr::LOCALHOST.into());
    }
    let ip: IpAddr = host.trim_matches(['[', ']']).parse().ok()?;
    ip.is_loopback().then_some(ip)
}

/// Leaves out the token.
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
