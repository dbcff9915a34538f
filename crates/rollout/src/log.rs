use std::{
    fs::{DirEntry, File},
    io::{self, Read, Seek, SeekFrom},
    path::PathBuf,
};

use jiff::Timestamp;
use serde::Serialize;

use crate::{Agent, Conversation, Entries, Error, Event, Follower, Header, Records, json::peek};

/// How many lines [`Log::summary`] reads at most.
const SUMMARY_LINES: u64 = 500;

/// The start of a conversation: enough to recognise it in a list.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Summary {
    /// Which session it is.
    #[serde(flatten)]
    pub header: Header,
    /// The first real prompt.
    pub first_prompt: Option<String>,
    /// The first model.
    pub model: Option<String>,
}

impl Summary {
    fn is_complete(&self) -> bool {
        self.first_prompt.is_some() && self.model.is_some()
    }

    fn add(&mut self, event: Event) {
        match event {
            Event::Session(header) => self.header = header,
            Event::Prompt(text) if self.first_prompt.is_none() => self.first_prompt = Some(text),
            Event::Model { name, .. } if self.model.is_none() => self.model = Some(name),
            _ => {}
        }
    }
}

/// A log file, plain or compressed with zstd. Making one reads nothing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Log {
    /// Who wrote it.
    pub agent: Agent,
    /// Where it is.
    pub path: PathBuf,
    #[serde(skip)]
    pub(crate) modified: Option<Timestamp>,
}

pub(crate) type Source = Box<dyn Read + Send>;

impl Log {
    /// The log of `agent` at `path`.
    pub fn new(agent: Agent, path: impl Into<PathBuf>) -> Self {
        Self {
            agent,
            path: path.into(),
            modified: None,
        }
    }

    /// The log at `entry`, with its modification time. Reading that from the open folder is much
    /// cheaper than looking the path up later.
    pub(crate) fn listed(agent: Agent, entry: &DirEntry) -> Self {
        // If there is no time here, `modified` looks it up again and reports any error.
        let modified = match entry.metadata() {
            Ok(metadata) if metadata.is_file() => metadata.modified().ok(),
            _ => None,
        };
        let modified = modified.and_then(|time| Timestamp::try_from(time).ok());
        Self {
            agent,
            path: entry.path(),
            modified,
        }
    }

    /// Whether Codex has archived the session, which it then does not resume.
    pub fn is_archived(&self) -> bool {
        self.path.iter().any(|part| part == "archived_sessions")
    }

    /// The session's id, as the path gives it.
    pub fn id(&self) -> &str {
        // DSH names the folder after the session. The others name the file after it.
        let named = if self.agent == Agent::Dsh {
            self.path.parent().unwrap_or(&self.path)
        } else {
            &self.path
        };
        let name = named
            .file_name()
            .and_then(|name| name.to_str())
            .unwrap_or_default();
        let stem = name.strip_suffix(".zst").unwrap_or(name);
        let stem = stem.strip_suffix(".jsonl").unwrap_or(stem);

        let id = match self.agent {
            Agent::Codex => stem
                .strip_prefix("rollout-")
                .and_then(|rest| rest.get("2027-01-02T07-03-18-".len()..)),
            _ => stem.strip_prefix("agent-"),
        };
        id.unwrap_or(stem)
    }

    /// When it was last written to; for a log from [`discover`](crate::discover), as of that call.
    pub fn modified(&self) -> Result<Timestamp, Error> {
        if let Some(time) = self.modified {
            return Ok(time);
        }
        let modified = self
            .path
            .metadata()
            .and_then(|metadata| metadata.modified())
            .map_err(Error::at(&self.path))?;
        Ok(Timestamp::try_from(modified).unwrap_or_default())
    }

    /// Its typed records.
    pub fn records(&self) -> Result<Records<Source>, Error> {
        Ok(Records::new(self.agent, self.open(0)?))
    }

    /// Its events.
    pub fn entries(&self) -> Result<Entries<Source>, Error> {
        self.entries_from(0)
    }

    /// The events after the first `offset` bytes of its uncompressed text, such as a length that
    /// you noted earlier. A line that is cut by the offset comes back as skipped.
    pub fn entries_from(&self, offset: u64) -> Result<Entries<Source>, Error> {
        Ok(Records::new(self.agent, self.open(offset)?).entries())
    }

    /// The whole conversation, with rollbacks applied.
    pub fn conversation(&self) -> Result<Conversation, Error> {
        Ok(Conversation::read(self.records()?, usize::MAX))
    }

    /// The conversation's last turn, and the newest model, context and limits. Of a plain file it
    /// reads only the end.
    pub fn last_turn(&self) -> Result<Conversation, Error> {
        // A compressed log can only be read from its start.
        let length = if self.is_compressed() {
            0
        } else {
            self.path.metadata().map_err(Error::at(&self.path))?.len()
        };

        // Read more and more of the end, until it holds both a prompt and the model.
        let mut window = 128 << 10;
        loop {
            let start = length.saturating_sub(window);
            let mut records = Records::new(self.agent, self.open(start)?);
            if start > 0 {
                // The window probably starts inside a line, so skip that line.
                records.lines.next().map_err(Error::at(&self.path))?;
            }

            let tail = Conversation::read(records, 1);
            let has_prompt = tail.turns.last().is_some_and(|turn| turn.prompt.is_some());
            if start == 0 || (has_prompt && tail.model.is_some()) {
                return Ok(tail);
            }
            window *= 4;
        }
    }

    /// Its start. It reads until it has the first prompt and model, and 500 lines at most.
    pub fn summary(&self) -> Result<Summary, Error> {
        let mut summary = Summary::default();
        let mut entries = self.entries()?;
        while !summary.is_complete() && entries.line() < SUMMARY_LINES {
            match entries.next() {
                Some(Ok(entry)) => summary.add(entry.event),
                // A summary only labels a session, so it can do without an unreadable line.
                Some(Err(_)) => {}
                None => break,
            }
        }

        if summary.header.id.is_empty() {
            summary.header.id = self.id().to_owned();
        }
        Ok(summary)
    }

    /// The folder where the session started. It is usually in the first kilobyte, which makes this
    /// cheap.
    pub fn cwd(&self) -> Result<Option<PathBuf>, Error> {
        let mut start = [0; 1024];
        let length = self
            .open(0)?
            .read(&mut start)
            .map_err(Error::at(&self.path))?;
        let start = start[..length]
            .utf8_chunks()
            .next()
            .map(|chunk| chunk.valid())
            .unwrap_or_default();
        let field: &[&str] = match self.agent {
            Agent::Codex => &["payload", "cwd"],
            Agent::Claude | Agent::Dsh => &["cwd"],
        };
        if let Some(cwd) = peek(start, field) {
            return Ok(Some(cwd.into_owned().into()));
        }

        // Otherwise parse whole lines. If the log has a header, that is its first event.
        let first = self.entries()?.take(50).find_map(Result::ok);
        match first.map(|entry| entry.event) {
            Some(Event::Session(header)) => Ok(header.cwd),
            _ => Ok(None),
        }
    }

    /// Follows the log as it grows, from its start.
    pub fn follow(&self) -> Follower {
        Follower::new(self.clone())
    }

    pub(crate) fn is_compressed(&self) -> bool {
        self.path
            .extension()
            .is_some_and(|extension| extension == "zst" || extension == "zstd")
    }

    /// Opens the log's uncompressed text, `offset` bytes from its start.
    pub(crate) fn open(&self, offset: u64) -> Result<Source, Error> {
        self.open_source(offset).map_err(Error::at(&self.path))
    }

    fn open_source(&self, offset: u64) -> io::Result<Source> {
        let mut file = File::open(&self.path)?;
        if self.is_compressed() {
            // A zstd stream cannot seek, so decompress and discard what comes before the offset.
            let mut text = zstd::Decoder::new(file)?;
            io::copy(&mut (&mut text).take(offset), &mut io::sink())?;
            return Ok(Box::new(text));
        }

        if offset > 0 {
            file.seek(SeekFrom::Start(offset))?;
        }
        Ok(Box::new(file))
    }
}
