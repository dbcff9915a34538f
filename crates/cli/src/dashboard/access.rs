//! Decides which requests the dashboard answers.

use subtle::ConstantTimeEq;
use tiny_http::{Method, Request};

/// Returns the path after the token, if the request has the token and comes from our own page.
pub fn authorized_path(request: &Request, token: &str) -> Option<String> {
    let host = header(request, "Host")?;
    if !is_loopback(host) || !is_same_origin(request, host) {
        return None;
    }

    let without_query = request.url().split('?').next()?;
    let (given_token, path) = without_query.strip_prefix('/')?.split_once('/')?;
    let has_token: bool = given_token.as_bytes().ct_eq(token.as_bytes()).into();
    if !has_token {
        return None;
    }
    Some(path.to_owned())
}

/// Whether a `Host` header names this machine.
///
/// Any other name belongs to a site that has pointed its DNS at us. Every port is accepted, since
/// the browser may come through a tunnel.
fn is_loopback(host: &str) -> bool {
    let (name, port) = host.split_once(':').unwrap_or((host, "80"));
    matches!(name, "127.0.0.1" | "localhost") && port.parse::<u16>().is_ok()
}

fn is_same_origin(request: &Request, host: &str) -> bool {
    match header(request, "Origin") {
        Some(origin) => origin == format!("http://{host}"),
        // Browsers send no `Origin` when they load a page, but always do with a POST.
        None => *request.method() == Method::Get,
    }
}

fn header<'a>(request: &'a Request, name: &'static str) -> Option<&'a str> {
    let found = request
        .headers()
        .iter()
        .find(|header| header.field.equiv(name))?;
    Some(found.value.as_str())
}
