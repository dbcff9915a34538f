//! `codex-peek dashboard`: the page, and the door in front of its calls.

mod calls;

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
    output::{Exit, Report, Result, print},
};

macro_rules! page {
    ($($name:literal),*) => { &[$(($name, include_str!(concat!("page/", $name)))),*] };
}

const PAGE: &[(&str, &str)] = page!(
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
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";
const BODY_LIMIT: usize = 1 << 20;

pub fn serve(context: &Context, port: Option<u16>, opens: bool) -> Result {
    let port = port.unwrap_or(0);
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).map_err(|error| {
        Error::Refused(format!(
            "cannot listen on port {port}: {error}; leave out `--port` for any free one"
        ))
    })?;
    // Connections inherit it. Without it, a long answer waits 40 ms for an acknowledgement.
    #[cfg(unix)]
    rustix::net::sockopt::set_tcp_nodelay(&listener, true).map_err(io::Error::from)?;
    // A cookie would go to every other server on this host, so the token is in the path.
    let token = uuid::Uuid::new_v4().simple().to_string();
    let url = format!("http://{}/{token}/", listener.local_addr()?);
    let server = Server::from_listener(listener, None).map_err(io::Error::other)?;
    print(&if context.json {
        json!({ "url": url }).to_string()
    } else {
        url.clone()
    })?;
    eprintln!("Whoever has this address can change your contracts. Ctrl-C stops the server.");
    if opens && let Err(error) = open(context, &url) {
        eprintln!("No browser could be started ({error}). Open the address yourself.");
    }
    thread::scope(|scope| {
        for mut request in server.incoming_requests() {
            let token = &token;
            scope.spawn(move || {
                let response = answer(context, token, &mut request);
                request.respond(response)
            });
        }
    });
    Ok(Report::raw(""))
}

/// Other users can read a program's arguments, so the browser gets a private file that leads to the address.
fn open(context: &Context, url: &str) -> Result<()> {
    let page = format!(
        "<!doctype html><meta http-equiv=refresh content=\"0;url={url}\"><a href=\"{url}\">codex-peek</a>"
    );
    Ok(open::that_detached(
        context.bridge.private_file("dashboard.html", &page)?,
    )?)
}

fn answer(context: &Context, token: &str, request: &mut Request) -> Response<Cursor<Vec<u8>>> {
    let Some(name) = admitted(request, token) else {
        return response(
            403,
            "txt",
            "Open the whole address that `codex-peek dashboard` printed.",
        );
    };
    match (
        request.method(),
        PAGE.iter()
            .find(|(file, _)| *file == if name.is_empty() { "index.html" } else { &name }),
    ) {
        (Method::Get, Some((file, text))) => response(200, file, text),
        (Method::Post, _) if name == "api" => {
            match read(request).and_then(|body| calls::answer(context, &body)) {
                Ok(json) => response(200, "json", &json),
                Err(error) => {
                    let status = match Exit::from(&error) {
                        Exit::Usage => 400,
                        Exit::Refused => 409,
                        _ => 500,
                    };
                    response(
                        status,
                        "json",
                        &json!({ "error": error.to_string() }).to_string(),
                    )
                }
            }
        }
        _ => response(404, "txt", "There is no such page."),
    }
}

/// The path after the token, if the request has the token and comes from our own page.
fn admitted(request: &Request, token: &str) -> Option<String> {
    let header = |name| {
        request
            .headers()
            .iter()
            .find(|header| header.field.equiv(name))
            .map(|header| header.value.as_str())
    };
    // Any other name is a site that has pointed itself at us. The port may be that of a tunnel.
    let is_loopback = |host: &&str| {
        let (name, port) = host.split_once(':').unwrap_or((host, "80"));
        matches!(name, "127.0.0.1" | "localhost") && port.parse::<u16>().is_ok()
    };
    let own = format!("http://{}", header("Host").filter(is_loopback)?);
    let is_own = header("Origin").map_or(*request.method() == Method::Get, |origin| origin == own);
    let (given, rest) = request
        .url()
        .split('?')
        .next()?
        .strip_prefix('/')?
        .split_once('/')?;
    (is_own
        && bool::from(subtle::ConstantTimeEq::ct_eq(
            given.as_bytes(),
            token.as_bytes(),
        )))
    .then(|| rest.into())
}

fn read(request: &mut Request) -> Result<Vec<u8>> {
    let mut body = Vec::new();
    request
        .as_reader()
        .take(BODY_LIMIT as u64 + 1)
        .read_to_end(&mut body)?;
    if body.len() > BODY_LIMIT {
        Err(Error::Invalid("a request may have 1 MiB at most".into()))
    } else {
        Ok(body)
    }
}

fn response(status: u16, name: &str, text: &str) -> Response<Cursor<Vec<u8>>> {
    let kind = match name.rsplit('.').next() {
        Some("html") => "text/html",
        Some("css") => "text/css",
        Some("js") => "text/javascript",
        Some("json") => "application/json",
        Some("svg") => "image/svg+xml",
        _ => "text/plain",
    };
    let headers = [
        ("Content-Type", &*format!("{kind}; charset=utf-8")),
        ("Content-Security-Policy", POLICY),
        ("X-Content-Type-Options", "nosniff"),
        ("Referrer-Policy", "same-origin"),
        ("Cross-Origin-Opener-Policy", "same-origin"),
        ("Cross-Origin-Resource-Policy", "same-origin"),
        ("Cache-Control", "no-store"),
    ]
    .map(|(name, value)| Header::from_bytes(name, value));
    headers.into_iter().flatten().fold(
        Response::from_data(text).with_status_code(status),
        Response::with_header,
    )
}
