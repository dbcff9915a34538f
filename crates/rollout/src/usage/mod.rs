//! Counting every response once.

mod copies;
mod counter;

use std::{fmt, path::PathBuf, sync::LazyLock};

use aho_corasick::packed::Searcher;
use jiff::Timestamp;
use serde::Serialize;

pub(crate) use self::counter::Counter;
use self::counter::LogCount;
use crate::{Agent, Header, Log, Skipped, Tokens};

/// The usage in a set of logs.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Usage {
    /// One entry for each log that could be opened.
    pub sessions: Vec<SessionUsage>,
    /// Why the total may be too low. With none, it is exact.
    pub caveats: Vec<Caveat>,
}

/// The responses that belong to one log, and to no other.
#[derive(Debug)]
pub struct SessionUsage {
    /// The log.
    pub log: Log,
    /// Its session.
    pub header: Header,
    log_count: LogCount,
}

/// One response of a model.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Response<'a> {
    /// When it was logged.
    pub time: Option<Timestamp>,
    /// The model, if the log says.
    pub model: Option<&'a str>,
    /// What it used.
    pub tokens: Tokens,
}

/// A reason why a total is only a lower bound.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Caveat {
    /// The log.
    pub path: PathBuf,
    /// What may be missing.
    pub doubt: Doubt,
}

/// What may be missing from a total.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Doubt {
    /// The log could not be opened.
    Unreadable(String),
    /// A line could not be read. Only a log's first ten are listed.
    Skipped(Skipped),
    /// It is a fork of this session, whose log is gone.
    MissingParent(String),
    /// It was compacted by a version of Codex that may not log what that cost.
    UncountedCompaction,
    /// A response was logged without its usage.
    ResponseWithoutUsage,
}

impl fmt::Display for Caveat {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}: ", self.path.display())?;
        match &self.doubt {
            Doubt::Unreadable(fault) => write!(formatter, "{fault}"),
            Doubt::Skipped(skipped) => write!(formatter, "{skipped}"),
            Doubt::MissingParent(id) => write!(formatter, "the log of its parent {id} is gone"),
            Doubt::UncountedCompaction => {
                write!(formatter, "the cost of a compaction may not be logged")
            }
            Doubt::ResponseWithoutUsage => write!(formatter, "a response has no usage"),
        }
    }
}

impl Usage {
    /// Counts the responses in `logs`, on all cores. Memory grows with the number of responses
    /// only.
    pub fn count(logs: &[Log]) -> Self {
        Self::count_with_progress(logs, || {})
    }

    /// The same, calling `one_done` after each log.
    pub fn count_with_progress(logs: &[Log], one_done: impl Fn() + Sync) -> Self {
        let scanned = crate::parallel::map(logs, |log| {
            let result = scan(log);
            one_done();
            result
        });

        let mut usage = Self::default();
        for result in scanned {
            match result {
                Ok(session) => usage.sessions.push(session),
                Err(error) => usage.caveats.push(error.into()),
            }
        }

        // Of two logs that hold one response, the older is the original. The modification time
        // only breaks a tie, so it does no harm if it cannot be read.
        usage.sessions.sort_by_cached_key(|session| {
            (
                session.header.started,
                session.log.modified().ok(),
                session.log.path.clone(),
            )
        });
        copies::remove(&mut usage.sessions);

        for session in &mut usage.sessions {
            for doubt in session.log_count.doubts.drain(..) {
                let path = session.log.path.clone();
                usage.caveats.push(Caveat { path, doubt });
            }
        }
        usage
    }

    /// The sum of every response.
    pub fn total(&self) -> Tokens {
        self.sessions
            .iter()
            .flat_map(SessionUsage::responses)
            .map(|response| response.tokens)
            .sum()
    }

    /// Whether something could not be counted.
    pub fn is_lower_bound(&self) -> bool {
        !self.caveats.is_empty()
    }
}

impl From<crate::Error> for Caveat {
    fn from(error: crate::Error) -> Self {
        Self {
            path: error.path,
            doubt: Doubt::Unreadable(error.source.to_string()),
        }
    }
}

impl SessionUsage {
    /// Its responses, in order.
    pub fn responses(&self) -> impl Iterator<Item = Response<'_>> {
        self.log_count.responses.iter().map(|counted| Response {
            time: counted.time().or(self.header.started),
            model: self
                .log_count
                .models
                .get(usize::from(counted.model))
                .map(String::as_str),
            tokens: counted.tokens,
        })
    }
}

fn scan(log: &Log) -> Result<SessionUsage, crate::Error> {
    let mut records = log.records()?;
    records.markers = markers(log.agent);

    let mut counter = Counter::default();
    for record in records {
        match record {
            Ok(record) => counter.count(&record),
            Err(skipped) => counter.skip(skipped),
        }
    }

    let (header, log_count) = counter.finish();
    let header = match header {
        Some(header) if !header.id.is_empty() => header,
        _ => Header {
            id: log.id().into(),
            ..Header::default()
        },
    };
    Ok(SessionUsage {
        log: log.clone(),
        header,
        log_count,
    })
}

/// Returns a search for texts of which every line that matters for usage holds at least one.
///
/// It is `None` if the processor lacks the vector instructions. Every line is then parsed.
fn markers(agent: Agent) -> Option<&'static Searcher> {
    fn any_of(words: &[&str]) -> Option<Searcher> {
        // JSON may spell any letter of a word as an escape, so a line with one is parsed too.
        const ESCAPED_LETTERS: [&str; 3] = ["\\u005", "\\u006", "\\u007"];
        Searcher::new(words.iter().chain(&ESCAPED_LETTERS))
    }

    static CODEX: LazyLock<Option<Searcher>> = LazyLock::new(|| {
        any_of(&[
            "\"token_",
            "\"turn_context",
            "\"task_started",
            "\"session_meta",
            "\"compacted",
        ])
    });
    static CLAUDE: LazyLock<Option<Searcher>> = LazyLock::new(|| any_of(&["\"usage\""]));
    static DSH: LazyLock<Option<Searcher>> =
        LazyLock::new(|| any_of(&["\"session", "\"assistant", "\"compaction"]));

    match agent {
        Agent::Codex => CODEX.as_ref(),
        Agent::Claude => CLAUDE.as_ref(),
        Agent::Dsh => DSH.as_ref(),
    }
}
