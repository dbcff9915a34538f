//! Streams of records and of events.

use std::{borrow::Cow, collections::VecDeque, fmt, io::Read};

use aho_corasick::packed::Searcher;
use serde::Serialize;

use crate::{
    Agent, Entry, Record, json::replace_lone_surrogates, lines::Lines, translate::Translator,
};

/// A line that could not be read. The lines around it are not affected.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Skipped {
    /// The line, counting from 1 at the place where reading began.
    pub line: u64,
    /// Why.
    pub reason: SkipReason,
}

/// Why a line could not be read.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum SkipReason {
    /// It is not JSON, or a record of a known type lacks its shape.
    Damaged(String),
    /// It is the last line and is cut short. The agent may still be writing it.
    Unfinished,
    /// It is over 6 MiB even with its long strings cut.
    TooLong,
    /// Reading or decompressing failed here, so the rest of the log is lost too.
    Unreadable(String),
}

impl fmt::Display for Skipped {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "line {} ", self.line)?;
        match &self.reason {
            SkipReason::Damaged(fault) => write!(formatter, "is damaged: {fault}"),
            SkipReason::Unfinished => write!(formatter, "is unfinished"),
            SkipReason::TooLong => write!(formatter, "is too long"),
            SkipReason::Unreadable(fault) => {
                write!(formatter, "and the rest are unreadable: {fault}")
            }
        }
    }
}

impl std::error::Error for Skipped {}

/// A place in a log's uncompressed text, as the lines and bytes before it.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Position {
    pub lines: u64,
    pub bytes: u64,
}

/// The typed records of a log, in a few megabytes whatever its size. In a line over 2 MiB, long
/// strings are cut.
pub struct Records<R> {
    agent: Agent,
    pub(crate) lines: Lines<R>,
    /// If set, a well-formed line that holds none of these texts is not parsed.
    pub(crate) markers: Option<&'static Searcher>,
    /// Whether a last line without a line end is left for later.
    pub(crate) only_complete: bool,
    /// The end of the last line that has been dealt with, from where a follower carries on.
    pub(crate) consumed: Position,
    /// A record that was found after the damage in the last line. It is returned next.
    rescued: Option<Record>,
    shortened: bool,
    ended: bool,
}

impl<R: Read> Records<R> {
    /// Reads the uncompressed log of `agent` from `source`. For a file, use
    /// [`Log::records`](crate::Log::records).
    pub fn new(agent: Agent, source: R) -> Self {
        let lines = Lines::new(source);
        Self {
            agent,
            lines,
            markers: None,
            only_complete: false,
            consumed: Position::default(),
            rescued: None,
            shortened: false,
            ended: false,
        }
    }

    /// The line of the record that was returned last.
    pub fn line(&self) -> u64 {
        self.lines.number
    }

    /// Whether that record had strings cut.
    pub fn was_shortened(&self) -> bool {
        self.shortened
    }

    /// The same log as common events.
    pub fn entries(self) -> Entries<R> {
        Entries {
            records: self,
            translator: Translator::default(),
            ready: VecDeque::new(),
        }
    }

    fn read(&mut self) -> Option<Result<Record, SkipReason>> {
        loop {
            if self.consumed.lines < self.lines.number && !self.ended {
                self.consumed = Position {
                    lines: self.lines.number,
                    bytes: self.lines.offset,
                };
            }

            let line = match self.lines.next() {
                Ok(Some(line)) if line.complete || !self.only_complete => line,
                Ok(_) => {
                    self.ended = true;
                    return None;
                }
                Err(error) => {
                    self.ended = true;
                    return Some(Err(SkipReason::Unreadable(error.to_string())));
                }
            };
            self.shortened = line.shortened;

            let bytes = trim(line.bytes);
            if bytes.is_empty() && line.shortened {
                return Some(Err(SkipReason::TooLong));
            }
            if bytes.is_empty() || is_irrelevant(bytes, self.markers) {
                continue;
            }

            let text = decode(bytes);
            return match parse(self.agent, &text) {
                Ok(record) => Some(Ok(record)),
                Err(error) => {
                    self.rescued = appended_record(self.agent, &text);
                    Some(Err(skip_reason(&error, line.complete)))
                }
            };
        }
    }
}

/// Removes a byte order mark and the whitespace around a line.
fn trim(line: &[u8]) -> &[u8] {
    let byte_order_mark = "\u{feff}".as_bytes();
    line.strip_prefix(byte_order_mark)
        .unwrap_or(line)
        .trim_ascii()
}

/// Whether `line` need not be parsed, because it holds none of the markers.
fn is_irrelevant(line: &[u8], markers: Option<&Searcher>) -> bool {
    let Some(markers) = markers else {
        return false;
    };
    // A torn line may have lost its marker, so it is parsed in order to be reported.
    let looks_whole = line.starts_with(b"{") && line.ends_with(b"}");
    looks_whole && markers.find(line).is_none()
}

fn decode(line: &[u8]) -> Cow<'_, str> {
    // Validating first is several times as fast as the lossy conversion alone.
    match str::from_utf8(line) {
        Ok(text) => Cow::Borrowed(text),
        Err(_) => String::from_utf8_lossy(line),
    }
}

fn parse(agent: Agent, text: &str) -> serde_json::Result<Record> {
    if !text.starts_with('{') {
        return Err(serde::de::Error::custom("not a JSON object"));
    }
    Record::parse(agent, text).or_else(|error| match replace_lone_surrogates(text) {
        Some(repaired) => Record::parse(agent, &repaired),
        None => Err(error),
    })
}

fn skip_reason(error: &serde_json::Error, line_is_complete: bool) -> SkipReason {
    if !line_is_complete {
        return SkipReason::Unfinished;
    }
    // Each line is parsed alone, so the parser's own line number would mislead.
    let fault = error
        .to_string()
        .replace(" at line 1 column ", " at column ");
    SkipReason::Damaged(fault)
}

/// Finds a whole record at the end of a damaged line.
///
/// After a crash, an agent appends its next record to the torn one, on the same line.
fn appended_record(agent: Agent, text: &str) -> Option<Record> {
    const RECORD_STARTS: [&str; 3] = ["{\"timestamp\"", "{\"parentUuid\"", "{\"type\""];
    const TRIES_PER_START: usize = 32;

    for start in RECORD_STARTS {
        for (at, _) in text.match_indices(start).take(TRIES_PER_START) {
            // A nested object can start in the same way, but only a record has a time.
            if at > 0
                && let Ok(record) = parse(agent, &text[at..])
                && record.time().is_some()
            {
                return Some(record);
            }
        }
    }
    None
}

impl<R: Read> Iterator for Records<R> {
    type Item = Result<Record, Skipped>;

    fn next(&mut self) -> Option<Self::Item> {
        if let Some(record) = self.rescued.take() {
            return Some(Ok(record));
        }
        if self.ended {
            return None;
        }

        let read = self.read()?;
        Some(read.map_err(|reason| Skipped {
            line: self.lines.number,
            reason,
        }))
    }
}

/// The events of a log, in bounded memory.
pub struct Entries<R> {
    records: Records<R>,
    translator: Translator,
    ready: VecDeque<Entry>,
}

impl<R: Read> Entries<R> {
    pub(crate) fn line(&self) -> u64 {
        self.records.line()
    }
}

impl<R: Read> Iterator for Entries<R> {
    type Item = Result<Entry, Skipped>;

    fn next(&mut self) -> Option<Self::Item> {
        while self.ready.is_empty() {
            match self.records.next()? {
                Ok(record) => self.ready.extend(self.translator.entries(record)),
                Err(skipped) => return Some(Err(skipped)),
            }
        }
        self.ready.pop_front().map(Ok)
    }
}
