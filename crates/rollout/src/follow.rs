use std::{fs::Metadata, io::Read};

use crate::{
    Entry, Error, Log, Records, SkipReason, Skipped, reader::Position, translate::Translator,
};

/// How many of a log's first bytes are compared to notice that it was replaced.
const START_LENGTH: u64 = 256;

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
    /// How far the log has been passed on.
    position: Position,
    /// The file's metadata at the last poll.
    seen: Option<Metadata>,
    /// The log's first bytes. Only they reveal a file that was rewritten in place or reuses an
    /// inode.
    start: Vec<u8>,
}

impl Follower {
    pub(crate) fn new(log: Log) -> Self {
        Self {
            log,
            translator: Translator::default(),
            position: Position::default(),
            seen: None,
            start: Vec::new(),
        }
    }

    /// Passes on what is new. A line that is still being written waits for a later call.
    pub fn poll(&mut self, mut update: impl FnMut(Update)) -> Result<(), Error> {
        let path = &self.log.path;
        let metadata = path.metadata().map_err(Error::at(path))?;
        if let Some(seen) = &self.seen
            && is_unchanged(seen, &metadata)
        {
            return Ok(());
        }

        let mut start = Vec::new();
        // A compressed log may end in a frame that is still being written. That fails the read,
        // but the bytes before it are enough to compare.
        let _ = self.log.open(0)?.take(START_LENGTH).read_to_end(&mut start);
        if self.was_replaced(&metadata, &start) {
            *self = Self::new(self.log.clone());
            update(Update::Replaced);
        }
        self.seen = Some(metadata);
        self.start = start;

        self.read_new_lines(update)
    }

    fn was_replaced(&self, metadata: &Metadata, start: &[u8]) -> bool {
        let Some(seen) = &self.seen else {
            return false;
        };
        inode(seen) != inode(metadata)
            || seen.len() > metadata.len()
            || !start.starts_with(&self.start)
    }

    fn read_new_lines(&mut self, mut update: impl FnMut(Update)) -> Result<(), Error> {
        let source = self.log.open(self.position.bytes)?;
        let mut records = Records::new(self.log.agent, source);
        records.only_complete = true;

        for record in &mut records {
            match record {
                Ok(record) => {
                    for entry in self.translator.entries(record) {
                        update(Update::Entry(entry));
                    }
                }
                // The last frame may still be incomplete. The next poll reads it again.
                Err(Skipped {
                    reason: SkipReason::Unreadable(_),
                    ..
                }) if self.log.is_compressed() => {}
                Err(mut skipped) => {
                    skipped.line += self.position.lines;
                    update(Update::Skipped(skipped));
                }
            }
        }

        self.position.lines += records.consumed.lines;
        self.position.bytes += records.consumed.bytes;
        Ok(())
    }
}

fn is_unchanged(before: &Metadata, now: &Metadata) -> bool {
    // On a platform without modification times, the inode and the length decide.
    inode(before) == inode(now)
        && before.len() == now.len()
        && before.modified().ok() == now.modified().ok()
}

#[cfg(unix)]
fn inode(metadata: &Metadata) -> u64 {
    std::os::unix::fs::MetadataExt::ino(metadata)
}

#[cfg(not(unix))]
fn inode(_: &Metadata) -> u64 {
    0
}
