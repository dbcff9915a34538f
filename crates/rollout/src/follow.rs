use std::{fs::Metadata, io::Read};

use crate::{Entry, Error, Log, Records, SkipReason, Skipped, format::Translator};

/// What a [`Follower`] has seen since it last looked.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Update {
    /// A new event.
    Entry(Entry),
    /// A line that could not be read.
    Skipped(Skipped),
    /// The file was replaced or cut. What follows starts from its beginning.
    Replaced,
}

/// Follows a growing log. It never waits: call [`Follower::poll`] as often as you like.
#[derive(Debug)]
pub struct Follower {
    log: Log,
    translator: Translator,
    lines: u64,
    offset: u64,
    seen: Option<Metadata>,
    /// The log's first bytes. A file that is rewritten in place, or reuses an inode, differs only in them.
    start: Vec<u8>,
}

impl Follower {
    pub(crate) fn new(log: Log) -> Self {
        Self {
            log,
            translator: Translator::default(),
            lines: 0,
            offset: 0,
            seen: None,
            start: Vec::new(),
        }
    }

    /// Passes on what is new. A line that is still being written waits for a later call.
    pub fn poll(&mut self, mut update: impl FnMut(Update)) -> Result<(), Error> {
        let now = self
            .log
            .path
            .metadata()
            .map_err(Error::at(&self.log.path))?;
        let stamp =
            |metadata: &Metadata| (inode(metadata), metadata.len(), metadata.modified().ok());
        if self
            .seen
            .as_ref()
            .is_some_and(|seen| stamp(seen) == stamp(&now))
        {
            return Ok(());
        }
        let mut start = Vec::new();
        // A compressed log may end in a frame that is still being written.
        let _ = self.log.open(0)?.take(256).read_to_end(&mut start);
        if self.seen.as_ref().is_some_and(|seen| {
            inode(seen) != inode(&now) || seen.len() > now.len() || !start.starts_with(&self.start)
        }) {
            *self = Self::new(self.log.clone());
            update(Update::Replaced);
        }
        (self.seen, self.start) = (Some(now), start);

        let mut records = Records::new(self.log.agent, self.log.open(self.offset)?);
        records.only_complete = true;
        for record in &mut records {
            match record {
                Ok(record) => self
                    .translator
                    .entries(record)
                    .map(Update::Entry)
                    .for_each(&mut update),
                Err(Skipped {
                    reason: SkipReason::Unreadable(_),
                    ..
                }) if self.log.is_compressed() => {}
                Err(Skipped { line, reason }) => update(Update::Skipped(Skipped {
                    line: self.lines + line,
                    reason,
                })),
            }
        }
        self.lines += records.settled.0;
        self.offset += records.settled.1;
        Ok(())
    }
}

#[cfg(unix)]
fn inode(metadata: &Metadata) -> u64 {
    std::os::unix::fs::MetadataExt::ino(metadata)
}

#[cfg(not(unix))]
fn inode(_: &Metadata) -> u64 {
    0
}
