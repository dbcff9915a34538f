//! Plain sums over one session log.

use std::{collections::BTreeSet, path::Path};

use codex_peek_rollout::{
    Agent, Log, Record,
    dsh::{Item, Usage},
};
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
    /// Reads a log, compressed or not. If its end is cut off, all that comes before still counts.
    pub fn of(path: &Path) -> Result<Self> {
        let mut metrics = Self::default();
        let mut models = BTreeSet::new();
        let mut has_header = false;
        for record in Log::new(Agent::Dsh, path).records()? {
            let record = match record {
                Ok(Record::Dsh(record)) => record,
                Ok(_) => continue,
                Err(skipped) => {
                    metrics.skipped.push(skipped.to_string());
                    continue;
                }
            };

            metrics.event_count += 1;
            match record.item {
                Item::Session(_) => has_header = true,
                Item::AssistantMessage(message, Some(usage)) => {
                    if let Some(model) = message.source["model"].as_str() {
                        models.insert(model.to_owned());
                    }
                    metrics.add_call(&usage);
                }
                _ => {}
            }
        }
        if !has_header {
            return Err(Error::Invalid(format!(
                "{} is no session log of DSH",
                path.display()
            )));
        }

        metrics.model = Vec::from_iter(models).join(", ");
        metrics.frame_count = count_frames(&fs_err::read(path)?);
        Ok(metrics)
    }

    fn add_call(&mut self, usage: &Usage) {
        self.model_calls += 1;
        self.input_tokens = self.input_tokens.saturating_add(usage.input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(usage.output_tokens);
        self.cache_read_tokens = self
            .cache_read_tokens
            .saturating_add(usage.cache_read_tokens);
        self.reasoning_tokens = self.reasoning_tokens.saturating_add(usage.reasoning_tokens);
    }
}

/// Counts the whole zstd frames at the start of `bytes`.
fn count_frames(mut bytes: &[u8]) -> u64 {
    let mut count = 0;
    while let Ok(length @ 1..) = zstd::zstd_safe::find_frame_compressed_size(bytes) {
        bytes = &bytes[length..];
        count += 1;
    }
    count
}
