//! `codex-peek dashboard`: a server on loopback for the page and the calls that it makes.

mod access;
mod answers;
mod calls;
#[cfg(test)]
mod typescript;

use std::{
    io::{self, Cursor, Read},
    net::{Ipv4Addr, TcpListener},
    thread,
};

use codex_peek_bridge_core::Error;
use serde_json::json;
use tiny_http::{Header, Method, Request, Response, Server};

use crate::{
    commands::Context,
    hints::HINTS,
    output::{Exit, Report, Result, error_json, print},
};

/// Pairs the name of each file in `page/` with its content.
macro_rules! page {
    ($($name:literal),*) => { &[$(($name, include_str!(concat!("page/", $name)))),*] };
}

const PAGE_FILES: &[(&str, &str)] = page!(
    "index.html",
    "style.css",
    "icon.svg",
    "ko.json",
    "api.js",
    "app.js",
    "contract.js",
    "diff.js",
    "dom.js",
    "findings.js",
    "now.js",
    "reviews.js",
    "sessions.js",
    "stats.js",
    "text.js",
    "work.js"
);
const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";
const BODY_LIMIT: usize = 1 << 20;

type Reply = Response<Cursor<Vec<u8>>>;

pub fn serve(context: &Context, port: Option<u16>, open_browser: bool) -> Result {
    let listener = listen(port.unwrap_or(0))?;
    // A cookie would go to every other server on this host, so the token is in the path.
    let token = uuid::Uuid::new_v4().simple().to_string();
    let url = format!("http://{}/{token}/", listener.local_addr()?);
    let server = Server::from_listener(listener, None).map_err(io::Error::other)?;

    if context.json {
        print(&json!({ "url": url }).to_string())?;
    } else {
        print(&url)?;
    }
    eprintln!("Whoever has this address can change your contracts. Ctrl-C stops the server.");
    if open_browser && let Err(error) = open_in_browser(context, &url) {
        eprintln!("No browser could be started ({error}). Open the address yourself.");
    }

    thread::scope(|scope| {
        for mut request in server.incoming_requests() {
            let token = &token;
            scope.spawn(move || {
                let response = route(context, token, &mut request);
                // A browser that has gone away needs no response, and must not stop the server.
                let _ = request.respond(response);
            });
        }
    });
    Ok(Report::empty())
}

fn listen(port: u16) -> Result<TcpListener> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).map_err(|error| {
        Error::Refused(format!(
            "cannot listen on port {port}: {error}; leave out `--port` for any free one"
        ))
    })?;

    // Connections inherit this option. Without it, a long answer waits 40 ms for an acknowledgement.
    #[cfg(unix)]
    rustix::net::sockopt::set_tcp_nodelay(&listener, true).map_err(io::Error::from)?;
    Ok(listener)
}

/// Opens a private file that redirects to `url`.
///
/// The URL holds the token, and other users could read it among the browser's arguments.
fn open_in_browser(context: &Context, url: &str) -> Result<()> {
    let page = format!(
        "<!doctype html><meta http-equiv=refresh content=\"0;url={url}\"><a href=\"{url}\">codex-peek</a>"
    );
    let path = context.bridge.private_file("dashboard.html", &page)?;
    Ok(open::that_detached(path)?)
}

fn route(context: &Context, token: &str, request: &mut Request) -> Reply {
    let Some(path) = access::authorized_path(request, token) else {
        return response(
            403,
            "txt",
            "Open the whole address that `codex-peek dashboard` printed.",
        );
    };

    if *request.method() == Method::Post && path == "api" {
        return answer_call(context, request);
    }

    let wanted = if path.is_empty() { "index.html" } else { &path };
    if *request.method() == Method::Get
        && let Some((name, content)) = PAGE_FILES.iter().find(|(name, _)| *name == wanted)
    {
        return response(200, name, content);
    }
    response(404, "txt", "There is no such page.")
}

fn answer_call(context: &Context, request: &mut Request) -> Reply {
    let answer = read_body(request).and_then(|body| calls::answer(context, &body));
    match answer {
        Ok(json) => response(200, "json", &json),
        Err(error) => {
            let body = error_json(&error.describe(HINTS));
            response(http_status(&error), "json", &body.to_string())
        }
    }
}

fn http_status(error: &Error) -> u16 {
    match Exit::from(error) {
        Exit::Usage => 400,
        Exit::Refused => 409,
        _ => 500,
    }
}

fn read_body(request: &mut Request) -> Result<Vec<u8>> {
    let mut body = Vec::new();
    request
        .as_reader()
        .take(BODY_LIMIT as u64 + 1)
        .read_to_end(&mut body)?;
    if body.len() > BODY_LIMIT {
        return Err(Error::Invalid("a request may have 1 MiB at most".into()));
    }
    Ok(body)
}

/// A response with our security headers. A file's name or a bare extension gives its type.
fn response(status: u16, name_or_extension: &str, body: &str) -> Reply {
    let media_type = match name_or_extension.rsplit('.').next() {
        Some("html") => "text/html",
        Some("css") => "text/css",
        Some("js") => "text/javascript",
        Some("json") => "application/json",
        Some("svg") => "image/svg+xml",
        _ => "text/plain",
    };
    let content_type = format!("{media_type}; charset=utf-8");
    let headers = [
        ("Content-Type", content_type.as_str()),
        ("Content-Security-Policy", CONTENT_SECURITY_POLICY),
        ("X-Content-Type-Options", "nosniff"),
        ("Referrer-Policy", "same-origin"),
        ("Cross-Origin-Opener-Policy", "same-origin"),
        ("Cross-Origin-Resource-Policy", "same-origin"),
        ("Cache-Control", "no-store"),
    ];

    let mut response = Response::from_data(body).with_status_code(status);
    for (name, value) in headers {
        let header = Header::from_bytes(name, value).expect("the headers above are ASCII");
        response.add_header(header);
    }
    response
}
