//! Looking at files as cheaply as the system allows.

use std::{io, path::Path};

/// File times come from a clock that ticks about this coarsely, or in whole seconds on old file systems.
const TICK_NANOSECONDS: i64 = 20_000_000;
const SECOND: i64 = 1_000_000_000;

/// What must stay the same for a file to count as unchanged.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Stamp {
    pub size: u64,
    pub modified: i64,
    pub changed: i64,
    pub inode: u64,
}

impl Stamp {
    /// The stamp of a file that does not exist or cannot be looked at.
    pub const ABSENT: Self = Self {
        size: 0,
        modified: 0,
        changed: 0,
        inode: 0,
    };
    /// Matches no file, so that it is looked at again.
    pub const UNTRUSTED: Self = Self {
        size: u64::MAX,
        ..Self::ABSENT
    };

    /// Returns this stamp, or [`Self::UNTRUSTED`] if the file changed within a clock tick of `start`. Such a file could
    /// change again without its stamp showing it, which git calls "racily clean".
    pub fn trusted_before(self, start: i64) -> Self {
        let tick = if self.changed % SECOND == 0 {
            2 * SECOND
        } else {
            TICK_NANOSECONDS
        };
        if self.changed > start - tick {
            Self::UNTRUSTED
        } else {
            self
        }
    }

    /// The stamp of whatever `path` leads to.
    pub fn of(path: &Path) -> Self {
        path.metadata().map_or(Self::ABSENT, Self::from)
    }
}

impl From<std::fs::Metadata> for Stamp {
    fn from(metadata: std::fs::Metadata) -> Self {
        Stat::from(metadata).stamp
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(not(unix), expect(dead_code))]
pub(super) enum Kind {
    File,
    Executable,
    Symlink,
    Folder,
    Special,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Stat {
    pub stamp: Stamp,
    pub kind: Kind,
}

pub(super) fn nanoseconds(seconds: i64, fraction: i64) -> i64 {
    seconds.saturating_mul(SECOND).saturating_add(fraction)
}

#[cfg(unix)]
mod system {
    use std::os::{fd::OwnedFd, unix::fs::MetadataExt};

    use rustix::fs::{AtFlags, FileType, Mode, OFlags};

    use super::*;

    /// An open folder. Asking it about a name saves walking the whole path for each file.
    pub(in crate::snapshot) struct Folder(OwnedFd);

    #[cfg(target_os = "linux")]
    const ACCESS: OFlags = OFlags::PATH;
    #[cfg(not(target_os = "linux"))]
    const ACCESS: OFlags = OFlags::RDONLY;

    impl Folder {
        pub fn open(path: &Path) -> io::Result<Self> {
            let flags = ACCESS | OFlags::DIRECTORY | OFlags::CLOEXEC;
            let descriptor = rustix::fs::open(path, flags, Mode::empty())?;
            Ok(Self(descriptor))
        }

        pub fn below(&self, relative: &[u8]) -> io::Result<Self> {
            let flags = ACCESS | OFlags::DIRECTORY | OFlags::CLOEXEC | OFlags::NOFOLLOW;
            let path = if relative.is_empty() { b"." } else { relative };
            let descriptor = rustix::fs::openat(&self.0, path, flags, Mode::empty())?;
            Ok(Self(descriptor))
        }

        pub fn stamp(&self) -> Stamp {
            rustix::fs::fstat(&self.0).map_or(Stamp::ABSENT, |stat| convert(&stat).stamp)
        }

        pub fn stat(&self, name: &[u8]) -> Option<Stat> {
            // A file that cannot be looked at counts as absent.
            let stat = rustix::fs::statat(&self.0, name, AtFlags::SYMLINK_NOFOLLOW).ok()?;
            Some(convert(&stat))
        }
    }

    // The fields have other widths on other systems.
    #[allow(clippy::unnecessary_cast)]
    fn convert(stat: &rustix::fs::Stat) -> Stat {
        let modified = nanoseconds(stat.st_mtime as i64, stat.st_mtime_nsec as i64);
        let changed = nanoseconds(stat.st_ctime as i64, stat.st_ctime_nsec as i64);
        Stat {
            stamp: Stamp {
                size: stat.st_size as u64,
                modified,
                changed,
                inode: stat.st_ino as u64,
            },
            kind: kind(stat.st_mode as u32),
        }
    }

    fn kind(mode: u32) -> Kind {
        match FileType::from_raw_mode(mode as _) {
            FileType::RegularFile if mode & 0o100 != 0 => Kind::Executable,
            FileType::RegularFile => Kind::File,
            FileType::Symlink => Kind::Symlink,
            FileType::Directory => Kind::Folder,
            _ => Kind::Special,
        }
    }

    impl From<std::fs::Metadata> for Stat {
        fn from(file: std::fs::Metadata) -> Self {
            let modified = nanoseconds(file.mtime(), file.mtime_nsec());
            let changed = nanoseconds(file.ctime(), file.ctime_nsec());
            Self {
                stamp: Stamp {
                    size: file.len(),
                    modified,
                    changed,
                    inode: file.ino(),
                },
                kind: kind(file.mode()),
            }
        }
    }
}

#[cfg(not(unix))]
mod system {
    use std::path::PathBuf;

    use super::*;
    use crate::sys::join;

    pub(in crate::snapshot) struct Folder(PathBuf);

    impl Folder {
        pub fn open(path: &Path) -> io::Result<Self> {
            if path.symlink_metadata()?.is_dir() {
                Ok(Self(path.to_owned()))
            } else {
                Err(io::ErrorKind::NotADirectory.into())
            }
        }

        pub fn below(&self, relative: &[u8]) -> io::Result<Self> {
            Self::open(&join(&self.0, relative))
        }

        pub fn stamp(&self) -> Stamp {
            Stamp::of(&self.0)
        }

        pub fn stat(&self, name: &[u8]) -> Option<Stat> {
            join(&self.0, name).symlink_metadata().ok().map(Stat::from)
        }
    }

    impl From<std::fs::Metadata> for Stat {
        fn from(file: std::fs::Metadata) -> Self {
            let since_1970 = file
                .modified()
                .ok()
                .and_then(|time| time.duration_since(std::time::UNIX_EPOCH).ok());
            let modified = since_1970.map_or(0, |time| time.as_nanos() as i64);
            let kind = if file.is_symlink() {
                Kind::Symlink
            } else if file.is_dir() {
                Kind::Folder
            } else {
                Kind::File
            };
            Self {
                stamp: Stamp {
                    size: file.len(),
                    modified,
                    changed: modified,
                    inode: 0,
                },
                kind,
            }
        }
    }
}

pub(super) use system::Folder;

impl Folder {
    pub(super) fn stamp_of(&self, name: &[u8]) -> Stamp {
        self.stat(name).map_or(Stamp::ABSENT, |stat| stat.stamp)
    }
}
