use std::{
    fmt,
    fs::{DirEntry, File, Metadata},
    io::{self, Read, Seek, SeekFrom},
    path::{Path, PathBuf},
    str::FromStr,
};

use jiff::Timestamp;
use serde::Serialize;

use crate::{Conversation, Entries, Event, Follower, Header, Records, json::peek};

/// The agent that wrote a log.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Agent {
    /// The Codex CLI.
    Codex,
    /// Claude Code.
    Claude,
    /// DeepSeek Harness.
    Dsh,
}

impl Agent {
    /// Every agent.
    pub const ALL: [Self; 3] = [Self::Codex, Self::Claude, Self::Dsh];
}

impl fmt::Display for Agent {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Codex => "codex",
            Self::Claude => "claude",
            Self::Dsh => "dsh",
        })
    }
}

impl FromStr for Agent {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let agent = Self::ALL
            .into_iter()
            .find(|agent| agent.to_string() == name);
        agent.ok_or_else(|| format!("unknown agent `{name}`; expected codex, claude or dsh"))
    }
}

/// A log or a folder that could not be opened.
#[derive(Debug, thiserror::Error)]
#[error("cannot read {}: {source}", path.display())]
#[non_exhaustive]
pub struct Error {
    /// The file or folder.
    pub path: PathBuf,
    /// What went wrong.
    pub source: io::Error,
}

impl Error {
    pub(crate) fn at(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |source| Self {
            path: path.to_owned(),
            source,
        }
    }
}

/// The start of a conversation: enough to recognise it in a list.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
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

/// A log file, plain or compressed with zstd. Making one reads nothing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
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

    /// Asking the open folder about a name is much cheaper than looking its path up later.
    pub(crate) fn listed(agent: Agent, entry: &DirEntry) -> Self {
        let modified = entry
            .metadata()
            .ok()
            .filter(Metadata::is_file)
            .and_then(|metadata| metadata.modified().ok()?.try_into().ok());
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
        match self.agent {
            Agent::Codex => stem
                .strip_prefix("rollout-")
                .and_then(|rest| rest.get("2027-01-02T07-03-18-".len()..)),
            _ => stem.strip_prefix("agent-"),
        }
        .unwrap_or(stem)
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

    /// The events after the first `offset` bytes of its uncompressed text, such as a length that you noted earlier.
    /// A line that is cut by the offset comes back as skipped.
    pub fn entries_from(&self, offset: u64) -> Result<Entries<Source>, Error> {
        Ok(Records::new(self.agent, self.open(offset)?).entries())
    }

    /// The whole conversation, with rollbacks applied.
    pub fn conversation(&self) -> Result<Conversation, Error> {
        Ok(Conversation::read(self.records()?, usize::MAX))
    }

    /// The conversation's last turn, and the newest model, context and limits. Of a plain file it reads only the end.
    pub fn last_turn(&self) -> Result<Conversation, Error> {
        let length = if self.is_compressed() {
            0
        } else {
            self.path.metadata().map_err(Error::at(&self.path))?.len()
        };
        let mut window = 128 << 10;
        loop {
            let start = length.saturating_sub(window);
            let mut records = Records::new(self.agent, self.open(start)?);
            if start > 0 {
                records.lines.next().map_err(Error::at(&self.path))?;
            }
            let tail = Conversation::read(records, 1);
            if start == 0
                || (tail.model.is_some()
                    && tail.turns.last().is_some_and(|turn| turn.prompt.is_some()))
            {
                return Ok(tail);
            }
            window *= 4;
        }
    }

    /// Its start. It reads until it has the first prompt and model, and 500 lines at most.
    pub fn summary(&self) -> Result<Summary, Error> {
        let (mut summary, mut entries) = (Summary::default(), self.entries()?);
        while (summary.first_prompt.is_none() || summary.model.is_none()) && entries.line() < 500 {
            match entries.next().map(|entry| entry.map(|entry| entry.event)) {
                Some(Ok(Event::Session(header))) => summary.header = header,
                Some(Ok(Event::Prompt(text))) => _ = summary.first_prompt.get_or_insert(text),
                Some(Ok(Event::Model { name, .. })) => _ = summary.model.get_or_insert(name),
                Some(_) => {}
                None => break,
            }
        }
        if summary.header.id.is_empty() {
            summary.header.id = self.id().to_owned();
        }
        Ok(summary)
    }

    /// The folder where the session started. It is usually in the first kilobyte, which makes this cheap.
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
        if let Some(cwd) = peek(
            start,
            if self.agent == Agent::Codex {
                &["payload", "cwd"]
            } else {
                &["cwd"]
            },
        ) {
            return Ok(Some(cwd.into_owned().into()));
        }
        let first = self.entries()?.take(50).flatten().next();
        Ok(first.and_then(|entry| {
            if let Event::Session(header) = entry.event {
                header.cwd
            } else {
                None
            }
        }))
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

    pub(crate) fn open(&self, offset: u64) -> Result<Source, Error> {
        let open = || -> io::Result<Source> {
            let mut file = File::open(&self.path)?;
            if self.is_compressed() {
                let mut text = zstd::Decoder::new(file)?;
                io::copy(&mut (&mut text).take(offset), &mut io::sink())?;
                return Ok(Box::new(text));
            }
            if offset > 0 {
                file.seek(SeekFrom::Start(offset))?;
            }
            Ok(Box::new(file))
        };
        open().map_err(Error::at(&self.path))
    }
}
