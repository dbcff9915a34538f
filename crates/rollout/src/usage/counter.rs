//! The responses of one log, from its records.

use std::hash::{DefaultHasher, Hash, Hasher};

use jiff::Timestamp;

use super::Doubt;
use crate::{Header, Record, Skipped, Tokens, claude, codex, dsh};

const NO_MODEL: u16 = u16::MAX;
const NO_TIME: i64 = i64::MIN;
pub(super) const NO_TURN: u32 = 0;
/// How far back an earlier row of the same Claude response is looked for. Such rows are neighbours
/// unless subagents ran in parallel, and the `copies` module removes any that this misses.
const RECENT_ROWS: usize = 8;
/// How many unreadable lines and other doubts of one log are listed before further lines are left
/// out.
const MAX_LISTED_DOUBTS: usize = 10;
/// How many different models one log can name. Any further ones count as unknown.
const MAX_MODELS: usize = 1000;

/// One response. All of them are held in memory at once, so it has markers in place of `Option`s.
#[derive(Clone, Copy, Debug)]
pub(super) struct CountedResponse {
    pub tokens: Tokens,
    /// A hash of the response's id if it `has_id`, else of the running total that it led to.
    pub key: u64,
    pub has_id: bool,
    /// A hash of the turn's id, or `NO_TURN`.
    pub turn: u32,
    /// An index into [`LogCount::models`], or `NO_MODEL`.
    pub model: u16,
    milliseconds: i64,
}

impl CountedResponse {
    pub fn time(&self) -> Option<Timestamp> {
        // `NO_TIME` is out of range, so it becomes `None`.
        Timestamp::from_millisecond(self.milliseconds).ok()
    }
}

/// What was counted in one log.
#[derive(Debug, Default)]
pub(super) struct LogCount {
    pub responses: Vec<CountedResponse>,
    pub models: Vec<String>,
    /// The sessions whose history a Codex fork holds or refers to, nearest first.
    pub ancestors: Vec<String>,
    /// Whether a Codex fork holds a copy of that history, rather than a reference to it.
    pub copies_history: bool,
    pub doubts: Vec<Doubt>,
}

impl LogCount {
    /// Returns the index of the model, and adds it if it is new.
    fn model_index(&mut self, name: &str) -> u16 {
        if let Some(index) = self.models.iter().position(|model| model == name) {
            return index as u16;
        }
        if self.models.len() >= MAX_MODELS {
            return NO_MODEL;
        }
        self.models.push(name.to_owned());
        (self.models.len() - 1) as u16
    }
}

/// Builds the [`LogCount`] of one log, record by record.
#[derive(Debug, Default)]
pub(crate) struct Counter {
    header: Option<Header>,
    log_count: LogCount,
    model: Option<String>,
    turn: u32,
    /// Codex's running total, once there is one.
    running_total: Option<Tokens>,
    /// Whether a usage record has already counted the next increase of the running total.
    increase_is_counted: bool,
    has_usage_records: bool,
    /// Whether this version of Codex counts from zero again in each process.
    restarts_on_resume: bool,
    /// Whether such a version has just logged the empty count with which a process begins.
    may_have_restarted: bool,
    just_compacted: bool,
    /// How many of the first rows of a DSH log were copied from its parent.
    seed_length: u64,
}

impl Counter {
    pub fn count(&mut self, record: &Record) {
        match record {
            Record::Codex(record) => self.codex(record),
            Record::Claude(claude::Record::Assistant(row)) => self.claude(row),
            Record::Claude(_) => {}
            Record::Dsh(record) => self.dsh(record),
        }
    }

    pub fn skip(&mut self, skipped: Skipped) {
        if self.log_count.doubts.len() < MAX_LISTED_DOUBTS {
            self.log_count.doubts.push(Doubt::Skipped(skipped));
        }
    }

    pub fn total(&self) -> Tokens {
        self.log_count
            .responses
            .iter()
            .map(|counted| counted.tokens)
            .sum()
    }

    pub fn running_total(&self) -> Option<Tokens> {
        self.running_total
    }

    pub(super) fn finish(mut self) -> (Option<Header>, LogCount) {
        self.log_count.responses.shrink_to_fit();
        (self.header, self.log_count)
    }

    fn codex(&mut self, record: &codex::Record) {
        match &record.item {
            codex::Item::SessionMeta(meta) => self.codex_session(meta, record.time),
            codex::Item::TaskStarted(turn) => {
                self.turn = match turn {
                    // Setting the lowest bit keeps the hash from being `NO_TURN`.
                    Some(id) => hash(id) as u32 | 1,
                    None => NO_TURN,
                };
                self.increase_is_counted = false;
            }
            codex::Item::TurnContext(context) => self.model.clone_from(&context.model),
            codex::Item::Compacted if self.has_usage_records => self.just_compacted = true,
            codex::Item::Compacted => self.doubt(Doubt::UncountedCompaction),
            codex::Item::UsageRecord(usage) => self.codex_usage_record(usage, record.time),
            codex::Item::TokenCount(count) => match &count.info {
                Some(info) => self.codex_running_total(info, record.time),
                None => self.may_have_restarted = self.restarts_on_resume,
            },
            _ => {}
        }
    }

    /// The first header is the log's own. A fork repeats those of its ancestors after it.
    fn codex_session(&mut self, meta: &codex::SessionMeta, time: Option<Timestamp>) {
        let header = self.header.get_or_insert_with(|| meta.header(time));
        if header.id == meta.id {
            self.restarts_on_resume = meta.cli_version.as_deref().is_some_and(restarts_on_resume);
            self.log_count.copies_history = meta.history_base.is_none();
        }

        for id in std::iter::once(&meta.id).chain(&meta.forked_from_id) {
            if *id != header.id && !self.log_count.ancestors.contains(id) {
                self.log_count.ancestors.push(id.clone());
            }
        }
    }

    /// Codex logs a response both as a usage record and as a new running total, in either order.
    /// The record wins, because it has the response's id.
    fn codex_usage_record(&mut self, record: &codex::UsageRecord, time: Option<Timestamp>) {
        let tokens = Tokens::from(record.usage);
        let total = record.thread_token_usage.map(Tokens::from);
        let is_same_response = |last: &mut CountedResponse| {
            !last.has_id && last.tokens == tokens && Some(last.key) == total.as_ref().map(hash)
        };
        let total_came_first = self.log_count.responses.pop_if(is_same_response).is_some();

        self.increase_is_counted = !total_came_first;
        self.has_usage_records = true;
        self.just_compacted = false;

        let id = record.response_id.as_deref().map(hash);
        self.add(id, time, record.model.as_deref(), tokens);
    }

    /// Counts what the running total has grown by, unless a usage record has counted that already.
    fn codex_running_total(&mut self, info: &codex::TokenInfo, time: Option<Timestamp>) {
        let total = Tokens::from(info.total_token_usage);
        let last = info.last_token_usage.map(Tokens::from);
        let previous = self.running_total.replace(total);

        let may_have_restarted = std::mem::take(&mut self.may_have_restarted);
        let just_compacted = std::mem::take(&mut self.just_compacted);
        let has_restarted = may_have_restarted && last.is_none_or(|last| last == total);
        // Without a header, reading began in the middle of the log.
        let includes_earlier_work = self
            .header
            .as_ref()
            .is_none_or(|header| header.parent.is_some());

        let tokens = match previous {
            Some(_) if has_restarted => total,
            Some(previous) if previous == total => {
                // The running total leaves out a compaction, so its next increase is new work.
                if just_compacted {
                    self.increase_is_counted = false;
                }
                return;
            }
            Some(previous) if last != Some(total) && total.total() > previous.total() => {
                total.since(previous)
            }
            // The total has been reset, so a difference would mean nothing.
            Some(_) => last.unwrap_or(total),
            None if includes_earlier_work => last.unwrap_or(total),
            None => total,
        };

        let is_counted = std::mem::take(&mut self.increase_is_counted);
        if !is_counted {
            self.add(None, time, None, tokens);
        }
    }

    fn claude(&mut self, row: &claude::Row) {
        let Some(message) = &row.message else {
            return;
        };
        let Some(usage) = &message.usage else {
            return;
        };
        self.header.get_or_insert_with(|| row.header());

        // An advisor's tokens are not part of the response's own, so each counts separately.
        let advisors = usage
            .iterations
            .iter()
            .filter(|step| step.kind.as_deref() == Some("advisor_message"));
        let id = message.id.as_ref().or(row.uuid.as_ref());
        for (part, usage) in std::iter::once(usage).chain(advisors).enumerate() {
            let key = id.map(|id| hash(&(id, part)));
            let tokens = Tokens::from(usage);

            // Every row of a response repeats its usage, and the highest count is the final one.
            if let Some(earlier) = self.recent_response(key) {
                if tokens.total() > earlier.tokens.total() {
                    earlier.tokens = tokens;
                }
            } else {
                let model = usage.model.as_deref().or(message.model.as_deref());
                self.add(key, row.timestamp, model, tokens);
            }
        }
    }

    fn recent_response(&mut self, key: Option<u64>) -> Option<&mut CountedResponse> {
        let key = key?;
        let mut recent = self.log_count.responses.iter_mut().rev().take(RECENT_ROWS);
        recent.find(|response| response.key == key)
    }

    fn dsh(&mut self, record: &dsh::Record) {
        match &record.item {
            dsh::Item::Session(session) => {
                self.header = Some(session.header());
                self.seed_length = session.seed_length.unwrap_or(0);
            }
            dsh::Item::EndSeed(true) => self.log_count.responses.clear(),
            _ if record.seq.is_some_and(|seq| seq < self.seed_length) => {}
            dsh::Item::AssistantMessage(message, Some(usage)) => {
                self.model = message.source["model"].as_str().map(str::to_owned);
                self.add(None, record.time, None, (*usage).into());
            }
            dsh::Item::AssistantMessage(_, None) => self.doubt(Doubt::ResponseWithoutUsage),
            dsh::Item::Compaction(usage) => self.add(None, record.time, None, (*usage).into()),
            _ => {}
        }
    }

    fn add(
        &mut self,
        id: Option<u64>,
        time: Option<Timestamp>,
        model: Option<&str>,
        tokens: Tokens,
    ) {
        if tokens.total() == 0 {
            return;
        }

        let model = match model.or(self.model.as_deref()) {
            Some(name) => self.log_count.model_index(name),
            None => NO_MODEL,
        };
        self.log_count.responses.push(CountedResponse {
            tokens,
            key: id.unwrap_or_else(|| hash(&self.running_total.unwrap_or_default())),
            has_id: id.is_some(),
            turn: self.turn,
            model,
            milliseconds: time.map_or(NO_TIME, Timestamp::as_millisecond),
        });
    }

    fn doubt(&mut self, doubt: Doubt) {
        if !self.log_count.doubts.contains(&doubt) {
            self.log_count.doubts.push(doubt);
        }
    }
}

/// Whether this version of Codex counts from zero again when it resumes a thread. Those before
/// 0.144 do.
fn restarts_on_resume(version: &str) -> bool {
    let Some(rest) = version.strip_prefix("0.") else {
        return false;
    };
    let minor = rest.split('.').next().unwrap_or(rest);
    minor.parse::<u32>().is_ok_and(|minor| minor < 144)
}

fn hash(value: &(impl Hash + ?Sized)) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
