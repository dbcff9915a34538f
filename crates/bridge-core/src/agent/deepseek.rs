//! Calls DeepSeek's chat API with the user's key. The model cannot read files, so it sees only the prompt.

use std::{
    thread,
    time::{Duration, Instant},
};

use codex_peek_contract::{ReviewerRun, Tokens};
use serde_json::{Value, json};
use ureq::{
    Body,
    http::{Response, Uri},
    tls::TlsConfig,
};

use super::{Ability, Agent, AgentError, Call, Definition, Exchange, ModelChoice};
use crate::sys::{Environment, Observer};

/// The variable that holds the API key.
const KEY: &str = "DEEPSEEK_API_KEY";
const DEFAULT_BASE_URL: &str = "https://api.deepseek.com";

pub(super) const DEFINITION: Definition = Definition {
    name: "deepseek",
    ability: Ability::Api {
        key: KEY,
        new: |environment| Box::new(DeepSeek { environment }),
    },
    log: None,
    model_choice: ModelChoice::Alias,
    takes_effort: false,
    is_on_default_panel: false,
    login_remedy: "Check DEEPSEEK_API_KEY",
};

struct DeepSeek<'a> {
    environment: &'a Environment,
}

impl Agent for DeepSeek<'_> {
    fn call(&self, call: &Call<'_>) -> Exchange {
        let started = Instant::now();
        let timeout = call.deadline.saturating_duration_since(started);
        let reply = complete_unless_cancelled(
            self.environment,
            call.model,
            call.prompt,
            timeout,
            call.observer,
        );

        let body = reply.as_ref().unwrap_or(&Value::Null);
        let run = ReviewerRun {
            agent: DEFINITION.name.into(),
            model: body["model"].as_str().map(Into::into),
            usage: tokens_in(&body["usage"]),
            milliseconds: started.elapsed().as_millis() as u64,
            ..ReviewerRun::default()
        };
        let answer = reply.map(|body| {
            let content = &body["choices"][0]["message"]["content"];
            content.as_str().unwrap_or_default().into()
        });
        Exchange { run, answer }
    }
}

fn tokens_in(usage: &Value) -> Tokens {
    let count = |key: &str| usage[key].as_u64().unwrap_or(0);
    let cache_read = count("prompt_cache_hit_tokens");
    Tokens {
        input: count("prompt_tokens").saturating_sub(cache_read),
        cache_read,
        cache_write: 0,
        output: count("completion_tokens"),
    }
}

/// A request cannot be interrupted, so it runs on its own thread, which is left to finish if the user cancels.
fn complete_unless_cancelled(
    environment: &Environment,
    model: Option<&str>,
    prompt: &str,
    timeout: Duration,
    observer: &dyn Observer,
) -> Result<Value, AgentError> {
    let environment = environment.clone();
    let model = model.map(str::to_owned);
    let prompt = prompt.to_owned();
    let request = thread::spawn(move || complete(&environment, model.as_deref(), &prompt, timeout));

    while !request.is_finished() && observer.keep_going() {
        thread::sleep(Duration::from_millis(10));
    }
    if !request.is_finished() {
        return Err(AgentError::Cancelled);
    }
    request
        .join()
        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// Requests a chat completion, and returns the body of the response.
fn complete(
    environment: &Environment,
    model: Option<&str>,
    prompt: &str,
    timeout: Duration,
) -> Result<Value, AgentError> {
    let key = variable(environment, KEY).unwrap_or_default();
    let base = variable(environment, "DEEPSEEK_BASE_URL")
        .unwrap_or(DEFAULT_BASE_URL)
        .trim_end_matches('/');
    let address = base.parse::<Uri>().unwrap_or_default();
    let is_local = matches!(address.host(), Some("localhost" | "127.0.0.1" | "[::1]"));
    if address.scheme_str() != Some("https") && !is_local {
        return Err(AgentError::Failed(
            "DEEPSEEK_BASE_URL must be https, or the key would travel in the clear".into(),
        ));
    }

    let proxy = if is_local {
        None
    } else {
        https_proxy(environment)
    };
    let http = http_client(proxy, timeout);
    let bearer = format!("Bearer {key}");

    let model = match model {
        Some(model) => model.into(),
        // DeepSeek's model names change, so the default is the first that it lists.
        None => {
            let response = http
                .get(format!("{base}/models"))
                .header("authorization", &bearer)
                .call();
            let mut models = read_response(response, key)?;
            models["data"][0]["id"].take()
        }
    };

    let body = json!({
        "model": model,
        "messages": [{"role": "user", "content": prompt}],
        "response_format": {"type": "json_object"},
    });
    let response = http
        .post(format!("{base}/chat/completions"))
        .header("authorization", &bearer)
        .content_type("application/json")
        .send(body.to_string());
    read_response(response, key)
}

fn variable<'a>(environment: &'a Environment, name: &str) -> Option<&'a str> {
    let value = environment.get(name)?.to_str()?;
    Some(value.trim())
}

fn https_proxy(environment: &Environment) -> Option<ureq::Proxy> {
    let url = variable(environment, "HTTPS_PROXY").or(variable(environment, "https_proxy"))?;
    let proxy = ureq::Proxy::new(url);
    if proxy.is_err() {
        // The address may hold a password, so it is not logged.
        tracing::debug!("ignoring an HTTPS proxy whose address is not valid");
    }
    proxy.ok()
}

fn http_client(proxy: Option<ureq::Proxy>, timeout: Duration) -> ureq::Agent {
    #[allow(
        deprecated,
        reason = "the default provider is a large C build, for one optional request"
    )]
    let tls = TlsConfig::builder()
        .unversioned_rustls_crypto_provider(rustls::crypto::ring::default_provider().into());
    ureq::Agent::config_builder()
        .tls_config(tls.build())
        .proxy(proxy)
        .max_redirects(0)
        .http_status_as_error(false)
        .timeout_global(Some(timeout))
        .build()
        .into()
}

/// The JSON body of a successful response. The body of a failed one may repeat `key`, so that is masked in the error.
fn read_response(
    response: Result<Response<Body>, ureq::Error>,
    key: &str,
) -> Result<Value, AgentError> {
    let mut response = response.map_err(transport_error)?;
    let status = response.status().as_u16();
    let body = response
        .body_mut()
        .read_to_string()
        .map_err(transport_error)?;
    if status != 200 {
        let message = format!("status {status}: {}", body.replace(key, "[key]"));
        return Err(AgentError::from_message(&message));
    }
    serde_json::from_str(&body).map_err(|error| AgentError::Failed(error.to_string()))
}

fn transport_error(error: ureq::Error) -> AgentError {
    match error {
        ureq::Error::Timeout(_) => AgentError::TimedOut,
        error => AgentError::Failed(error.to_string()),
    }
}
