//! Streams of records and of events.

use std::{collections::VecDeque, fmt, io::Read};

use aho_corasick::packed::Searcher;
use serde::Serialize;

use crate::{Agent, Entry, Record, format::Translator, json::mend_surrogates, lines::Lines};

/// A line that could not be read. The lines around it are not affected.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Skipped {
    /// The line, counting from 1 at the place where reading began.
    pub line: u64,
    /// Why.
    pub reason: SkipReason,
}

/// Why a line could not be read.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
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

/// The typed records of a log, in a few megabytes whatever its size. In a line over 2 MiB, long strings are cut.
pub struct Records<R> {
    agent: Agent,
    pub(crate) lines: Lines<R>,
    /// If set, a well-formed line that holds none of these is passed over unparsed.
    pub(crate) wanted: Option<&'static Searcher>,
    /// Whether a last line without a line end is left for later.
    pub(crate) only_complete: bool,
    /// The lines and bytes up to the end of the last complete line.
    pub(crate) settled: (u64, u64),
    rescued: Option<Record>,
    shortened: bool,
    ended: bool,
}

impl<R: Read> Records<R> {
    /// Reads the uncompressed log of `agent` from `source`. For a file, use [`Log::records`](crate::Log::records).
    pub fn new(agent: Agent, source: R) -> Self {
        let lines = Lines::new(source);
        Self {
            agent,
            lines,
            wanted: None,
            only_complete: false,
            settled: (0, 0),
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
            if self.settled.0 < self.lines.number && !self.ended {
                self.settled = (self.lines.number, self.lines.offset);
            }
            let line = match self.lines.next() {
                Ok(line) => line.filter(|line| line.complete || !self.only_complete),
                Err(error) => {
                    self.ended = true;
                    return Some(Err(SkipReason::Unreadable(error.to_string())));
                }
            };
            self.ended = line.is_none();
            let line = line?;
            self.shortened = line.shortened;
            let bytes = line
                .bytes
                .strip_prefix("\u{feff}".as_bytes())
                .unwrap_or(line.bytes)
                .trim_ascii();
            let looks_whole = bytes.starts_with(b"{") && bytes.ends_with(b"}");
            if bytes.is_empty() && line.shortened {
                return Some(Err(SkipReason::TooLong));
            }
            if bytes.is_empty()
                || (looks_whole
                    && self
                        .wanted
                        .is_some_and(|wanted| wanted.find(bytes).is_none()))
            {
                continue;
            }
            // Validating first is several times as fast as the lossy conversion alone.
            let text =
                str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Into::into);
            return Some(parse(self.agent, &text).map_err(|error| {
                self.rescued = appended_record(self.agent, &text);
                // Each line is parsed alone, so the parser's own line number would mislead.
                let fault = error
                    .to_string()
                    .replace(" at line 1 column ", " at column ");
                if line.complete {
                    SkipReason::Damaged(fault)
                } else {
                    SkipReason::Unfinished
                }
            }));
        }
    }
}

fn parse(agent: Agent, text: &str) -> serde_json::Result<Record> {
    if !text.starts_with('{') {
        return Err(serde::de::Error::custom("not a JSON object"));
    }
    Record::parse(agent, text)
        .or_else(|error| Record::parse(agent, &mend_surrogates(text).ok_or(error)?))
}

/// After a crash the next record is appended to the torn one, on the same line.
fn appended_record(agent: Agent, text: &str) -> Option<Record> {
    const STARTS: [&str; 3] = ["{\"timestamp\"", "{\"parentUuid\"", "{\"type\""];
    let mut starts = STARTS
        .iter()
        .flat_map(|start| text.match_indices(start).take(32))
        .filter(|(at, _)| *at > 0);
    starts.find_map(|(at, _)| {
        parse(agent, &text[at..])
            .ok()
            .filter(|record| record.time().is_some())
    })
}

impl<R: Read> Iterator for Records<R> {
    type Item = Result<Record, Skipped>;

    fn next(&mut self) -> Option<Self::Item> {
        if let Some(record) = self.rescued.take() {
            return Some(Ok(record));
        }
        let read = if self.ended { None } else { self.read() }?;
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
