//! Plain sums over one session log.

use std::{collections::BTreeSet, path::Path};

use codex_peek_rollout::{Agent, Log, Record, dsh::Item};
use serde::Serialize;

use crate::sys::{Error, Result};

/// The sums of a log's `assistant/message` rows. A fork's include its parent's; `usage` counts those once.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Metrics {
    /// The model, or several with commas.
    pub model: String,
    /// The responses that report usage.
    pub model_calls: u64,
    /// Input that was not cached.
    pub input_tokens: u64,
    /// Output, with reasoning.
    pub output_tokens: u64,
    /// Input from the cache.
    pub cache_read_tokens: u64,
    /// The reasoning alone.
    pub reasoning_tokens: u64,
    /// The rows, with the header.
    pub event_count: u64,
    /// The whole zstd frames.
    pub frame_count: u64,
    /// What could not be read.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub skipped: Vec<String>,
}

impl Metrics {
    /// Reads a log, compressed or not. A torn end loses only itself.
    pub fn of(path: &Path) -> Result<Self> {
        let (mut metrics, mut models, mut has_header) = (Self::default(), BTreeSet::new(), false);
        for record in Log::new(Agent::Dsh, path).records()? {
            let Ok(Record::Dsh(record)) =
                record.map_err(|skipped| metrics.skipped.push(skipped.to_string()))
            else {
                continue;
            };
            metrics.event_count += 1;
            has_header |= matches!(record.item, Item::Session(_));
            if let Item::AssistantMessage(message, Some(usage)) = record.item {
                models.extend(message.source["model"].as_str().map(str::to_owned));
                metrics.model_calls += 1;
                for (sum, tokens) in [
                    (&mut metrics.input_tokens, usage.input_tokens),
                    (&mut metrics.output_tokens, usage.output_tokens),
                    (&mut metrics.cache_read_tokens, usage.cache_read_tokens),
                    (&mut metrics.reasoning_tokens, usage.reasoning_tokens),
                ] {
                    *sum = sum.saturating_add(tokens);
                }
            }
        }
        if !has_header {
            return Err(Error::Invalid(format!(
                "{} is no session log of DSH",
                path.display()
            )));
        }
        let bytes = fs_err::read(path)?;
        let mut rest = &bytes[..];
        while let Ok(length @ 1..) = zstd::zstd_safe::find_frame_compressed_size(rest) {
            (rest, metrics.frame_count) = (&rest[length..], metrics.frame_count + 1);
        }
        Ok(Self {
            model: Vec::from_iter(models).join(", "),
            ..metrics
        })
    }
}
