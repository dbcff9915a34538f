//! DeepSeek's chat API, with the user's key. It reads no file, and sees only the package.

use std::{
    thread,
    time::{Duration, Instant},
};

use codex_peek_contract::{ReviewerRun, Tokens};
use serde_json::{Value, json};
use ureq::{http::Uri, tls::TlsConfig};

use super::{AgentError, Exchange};
use crate::sys::{Environment, Observer};

pub(crate) const KEY: &str = "DEEPSEEK_API_KEY";
const BASE: &str = "https://api.deepseek.com";

pub(crate) fn call(
    environment: &Environment,
    model: Option<&str>,
    prompt: &str,
    timeout: Duration,
    observer: &dyn Observer,
) -> Exchange {
    let started = Instant::now();
    // A request cannot be interrupted, so a cancelled one is left to run out.
    let (environment, model, prompt) = (
        environment.clone(),
        model.map(str::to_owned),
        prompt.to_owned(),
    );
    let request = thread::spawn(move || complete(&environment, model.as_deref(), &prompt, timeout));
    while !request.is_finished() && observer.keep_going() {
        thread::sleep(Duration::from_millis(10));
    }
    let reply = match request.is_finished() {
        true => request
            .join()
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
        false => Err(AgentError::Cancelled),
    };
    let body = reply.as_ref().unwrap_or(&Value::Null);
    let [input, cache_read, output] = [
        "prompt_tokens",
        "prompt_cache_hit_tokens",
        "completion_tokens",
    ]
    .map(|key| body["usage"][key].as_u64().unwrap_or(0));
    let run = ReviewerRun {
        agent: "deepseek".into(),
        model: body["model"].as_str().map(Into::into),
        usage: Tokens {
            input: input.saturating_sub(cache_read),
            cache_read,
            cache_write: 0,
            output,
        },
        milliseconds: started.elapsed().as_millis() as u64,
        ..ReviewerRun::default()
    };
    Exchange {
        run,
        answer: reply.map(|body| {
            body["choices"][0]["message"]["content"]
                .as_str()
                .unwrap_or_default()
                .into()
        }),
    }
}

fn complete(
    environment: &Environment,
    model: Option<&str>,
    prompt: &str,
    timeout: Duration,
) -> Result<Value, AgentError> {
    let variable = |name| {
        environment
            .get(name)
            .and_then(|value| value.to_str())
            .map(str::trim)
    };
    let (key, base) = (
        variable(KEY).unwrap_or_default(),
        variable("DEEPSEEK_BASE_URL")
            .unwrap_or(BASE)
            .trim_end_matches('/'),
    );
    let address = base.parse::<Uri>().unwrap_or_default();
    let is_local = matches!(address.host(), Some("localhost" | "127.0.0.1" | "[::1]"));
    if address.scheme_str() != Some("https") && !is_local {
        return Err(AgentError::Failed(
            "DEEPSEEK_BASE_URL must be https, or the key would travel in the clear".into(),
        ));
    }
    let proxy = variable("HTTPS_PROXY")
        .or(variable("https_proxy"))
        .filter(|_| !is_local)
        .and_then(|url| ureq::Proxy::new(url).ok());
    #[allow(
        deprecated,
        reason = "the default provider is a large C build, for one optional request"
    )]
    let tls = TlsConfig::builder()
        .unversioned_rustls_crypto_provider(rustls::crypto::ring::default_provider().into());
    let config = ureq::Agent::config_builder()
        .tls_config(tls.build())
        .proxy(proxy)
        .max_redirects(0)
        .http_status_as_error(false);
    let (http, bearer): (ureq::Agent, _) = (
        config.timeout_global(Some(timeout)).build().into(),
        format!("Bearer {key}"),
    );
    let read = |response: Result<ureq::http::Response<ureq::Body>, ureq::Error>| match response
        .and_then(|mut response| {
            Ok((
                response.status().as_u16(),
                response.body_mut().read_to_string()?,
            ))
        }) {
        Ok((200, body)) => serde_json::from_str::<Value>(&body)
            .map_err(|error| AgentError::Failed(error.to_string())),
        Ok((status, body)) => Err(AgentError::from_message(&format!(
            "status {status}: {}",
            body.replace(key, "[key]")
        ))),
        Err(ureq::Error::Timeout(_)) => Err(AgentError::TimedOut),
        Err(error) => Err(AgentError::Failed(error.to_string())),
    };
    // Its models' names change, so none is compiled in.
    let model = match model {
        Some(model) => model.into(),
        None => read(
            http.get(format!("{base}/models"))
                .header("authorization", &bearer)
                .call(),
        )?["data"][0]["id"]
            .take(),
    };
    let body = json!({"model": model, "messages": [{"role": "user", "content": prompt}], "response_format": {"type": "json_object"}});
    let request = http
        .post(format!("{base}/chat/completions"))
        .header("authorization", &bearer);
    read(
        request
            .content_type("application/json")
            .send(body.to_string()),
    )
}
