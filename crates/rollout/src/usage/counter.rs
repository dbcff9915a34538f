//! The responses of one log, from its records.

use std::hash::{DefaultHasher, Hash, Hasher};

use jiff::Timestamp;

use super::Doubt;
use crate::{Header, Record, Skipped, Tokens, claude, codex, dsh};

const NO_MODEL: u16 = u16::MAX;
const NO_TIME: i64 = i64::MIN;
/// The rows of one Claude response are neighbours, bar parallel subagents. `copies` catches any others.
const RECENT_ROWS: usize = 8;

#[derive(Clone, Copy, Debug)]
pub(super) struct Counted {
    pub tokens: Tokens,
    /// A hash of the response's id if it `has_id`, else of the running total that it led to.
    pub key: u64,
    pub has_id: bool,
    /// A hash of the turn's id, or 0.
    pub turn: u32,
    pub model: u16,
    milliseconds: i64,
}

impl Counted {
    pub fn time(&self) -> Option<Timestamp> {
        Timestamp::from_millisecond(self.milliseconds).ok()
    }
}

#[derive(Debug, Default)]
pub(super) struct Tally {
    pub responses: Vec<Counted>,
    pub models: Vec<String>,
    /// The sessions whose history a Codex fork holds or refers to, nearest first.
    pub ancestors: Vec<String>,
    pub copies_history: bool,
    pub doubts: Vec<Doubt>,
}

#[derive(Debug, Default)]
pub(crate) struct Counter {
    header: Option<Header>,
    tally: Tally,
    model: Option<String>,
    turn: u32,
    /// Codex's running total, once there is one.
    total: Option<Tokens>,
    /// Whether a usage record has already accounted for the running total's next move.
    recorded: bool,
    any_recorded: bool,
    /// Old versions count from zero in each process, and log an empty count first.
    restarts_on_resume: bool,
    may_have_restarted: bool,
    just_compacted: bool,
    /// DSH rows before this one are a parent's.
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
        if self.tally.doubts.len() < 10 {
            self.tally.doubts.push(Doubt::Skipped(skipped));
        }
    }

    pub fn total(&self) -> Tokens {
        self.tally
            .responses
            .iter()
            .map(|counted| counted.tokens)
            .sum()
    }

    pub fn running_total(&self) -> Option<Tokens> {
        self.total
    }

    pub(super) fn finish(mut self) -> (Option<Header>, Tally) {
        self.tally.responses.shrink_to_fit();
        (self.header, self.tally)
    }

    fn codex(&mut self, record: &codex::Record) {
        match &record.item {
            codex::Item::SessionMeta(meta) => {
                let header = self.header.get_or_insert_with(|| meta.header(record.time));
                if header.id == meta.id {
                    let minor = meta.cli_version.as_deref().and_then(|version| {
                        version.strip_prefix("0.")?.split('.').next()?.parse().ok()
                    });
                    self.restarts_on_resume = minor.is_some_and(|minor: u32| minor < 144);
                    self.tally.copies_history = meta.history_base.is_none();
                }
                for ancestor in [Some(&meta.id), meta.forked_from_id.as_ref()]
                    .into_iter()
                    .flatten()
                {
                    if *ancestor != header.id && !self.tally.ancestors.contains(ancestor) {
                        self.tally.ancestors.push(ancestor.clone());
                    }
                }
            }
            codex::Item::TaskStarted(turn) => {
                self.turn = turn.as_ref().map_or(0, |id| hash(id) as u32 | 1);
                self.recorded = false;
            }
            codex::Item::TurnContext(context) => self.model.clone_from(&context.model),
            codex::Item::Compacted if !self.any_recorded => self.doubt(Doubt::UncountedCompaction),
            codex::Item::Compacted => self.just_compacted = true,
            codex::Item::UsageRecord(usage) => {
                let (tokens, total) = (
                    Tokens::from(usage.usage),
                    usage.thread_token_usage.map(Tokens::from),
                );
                let is_same = |last: &mut Counted| {
                    !last.has_id
                        && last.tokens == tokens
                        && Some(last.key) == total.as_ref().map(hash)
                };
                self.recorded = self.tally.responses.pop_if(is_same).is_none();
                (self.any_recorded, self.just_compacted) = (true, false);
                self.add(
                    usage.response_id.as_deref().map(hash),
                    record.time,
                    usage.model.as_deref(),
                    tokens,
                );
            }
            codex::Item::TokenCount(count) => match &count.info {
                Some(info) => self.codex_total(info, record.time),
                None => self.may_have_restarted = self.restarts_on_resume,
            },
            _ => {}
        }
    }

    fn codex_total(&mut self, info: &codex::TokenInfo, time: Option<Timestamp>) {
        let (total, last) = (
            Tokens::from(info.total_token_usage),
            info.last_token_usage.map(Tokens::from),
        );
        let is_inherited = self
            .header
            .as_ref()
            .is_none_or(|header| header.parent.is_some());
        let has_restarted =
            std::mem::take(&mut self.may_have_restarted) && last.is_none_or(|last| last == total);
        let just_compacted = std::mem::take(&mut self.just_compacted);
        let tokens = match self.total.replace(total) {
            Some(_) if has_restarted => total,
            // A compaction's own record is not part of the running total.
            Some(previous) if previous == total => return self.recorded &= !just_compacted,
            Some(previous) if last != Some(total) && total.total() > previous.total() => {
                total.since(previous)
            }
            Some(_) => last.unwrap_or(total),
            None if is_inherited => last.unwrap_or(total),
            None => total,
        };
        if !std::mem::take(&mut self.recorded) {
            self.add(None, time, None, tokens);
        }
    }

    fn claude(&mut self, row: &claude::Row) {
        let Some(
            message @ claude::Message {
                usage: Some(usage), ..
            },
        ) = &row.message
        else {
            return;
        };
        self.header.get_or_insert_with(|| row.header());
        let id = message.id.as_ref().or(row.uuid.as_ref());
        let advisors = usage
            .iterations
            .iter()
            .filter(|step| step.kind.as_deref() == Some("advisor_message"));
        for (part, usage) in [usage].into_iter().chain(advisors).enumerate() {
            let (key, tokens) = (id.map(|id| hash(&(id, part))), Tokens::from(usage));
            match self
                .tally
                .responses
                .iter_mut()
                .rev()
                .take(RECENT_ROWS)
                .find(|earlier| Some(earlier.key) == key)
            {
                Some(earlier) if tokens.total() > earlier.tokens.total() => earlier.tokens = tokens,
                Some(_) => {}
                None => self.add(
                    key,
                    row.timestamp,
                    usage.model.as_deref().or(message.model.as_deref()),
                    tokens,
                ),
            }
        }
    }

    fn dsh(&mut self, record: &dsh::Record) {
        match &record.item {
            dsh::Item::Session(session) => {
                (self.header, self.seed_length) =
                    (Some(session.header()), session.seed_length.unwrap_or(0))
            }
            dsh::Item::EndSeed(true) => self.tally.responses.clear(),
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
        let models = &mut self.tally.models;
        let model = model.or(self.model.as_deref()).and_then(|name| {
            let known = models.iter().position(|model| model == name);
            if known.is_none() && models.len() < 1000 {
                models.push(name.to_owned());
                return Some(models.len() - 1);
            }
            known
        });
        self.tally.responses.push(Counted {
            tokens,
            key: id.unwrap_or_else(|| hash(&self.total.unwrap_or_default())),
            has_id: id.is_some(),
            turn: self.turn,
            model: model.map_or(NO_MODEL, |index| index as u16),
            milliseconds: time.map_or(NO_TIME, Timestamp::as_millisecond),
        });
    }

    fn doubt(&mut self, doubt: Doubt) {
        if !self.tally.doubts.contains(&doubt) {
            self.tally.doubts.push(doubt);
        }
    }
}

fn hash(value: &(impl Hash + ?Sized)) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
