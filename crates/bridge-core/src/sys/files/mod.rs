//! Small files in the state folder: private, replaced atomically, and locked by the OS.

mod json;
mod lock;

use std::{
    fs::File,
    hash::{BuildHasher, RandomState},
    io::{self, ErrorKind, Read, Write},
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use sha2::{Digest, Sha256};

use super::{Error, Result};

pub(crate) use self::{
    json::{decode, encode, load, save},
    lock::Lock,
};

const TEXT_LIMIT: u64 = 16 << 20;

/// A file name for `identity` that a person can still recognise by its `label`.
pub(crate) fn key(label: &str, identity: &[u8]) -> String {
    let label: String = label
        .chars()
        .filter(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_'))
        .take(36)
        .collect();
    format!("{label}-{}", hex::encode(&Sha256::digest(identity)[..8]))
}

/// Eight hex digits that differ from call to call.
pub(crate) fn unique_id() -> String {
    let random = RandomState::new().hash_one(std::process::id());
    format!("{:08x}", random as u32)
}

pub(crate) fn make_folder(folder: &Path) -> io::Result<()> {
    let mut builder = std::fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder
        .recursive(true)
        .create(folder)
        .map_err(|error| with_path("create", folder, error))
}

fn with_path(verb: &str, path: &Path, error: io::Error) -> io::Error {
    io::Error::new(
        error.kind(),
        format!("cannot {verb} {}: {error}", path.display()),
    )
}

/// Runs `create`, and again after making the folder of `path` if that was missing.
fn in_folder<T>(path: &Path, create: impl Fn(&Path) -> io::Result<T>) -> io::Result<T> {
    let folder = path.parent().unwrap_or(path);
    let result = match create(folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            make_folder(folder).and_then(|()| create(folder))
        }
        other => other,
    };
    result.map_err(|error| with_path("write", path, error))
}

/// Turns the error for a missing file into `None`.
pub(crate) fn if_exists<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(None)
        }
        other => other.map(Some),
    }
}

/// Writes `path` atomically: a reader sees either the old content or the new.
pub(crate) fn replace(path: &Path, content: &[u8]) -> io::Result<()> {
    in_folder(path, |folder| {
        temporary_file(folder, content)?.persist(path)?;
        Ok(())
    })
}

/// Replaces a file that people may link into their dotfiles, keeping its symbolic links, hard links and mode.
pub(crate) fn replace_users_file(path: &Path, content: &[u8]) -> io::Result<()> {
    let Ok(real) = dunce::canonicalize(path) else {
        return replace(path, content);
    };
    let old = fs_err::metadata(&real)?;
    #[cfg(unix)]
    if std::os::unix::fs::MetadataExt::nlink(&old) > 1 {
        return fs_err::write(&real, content);
    }
    in_folder(&real, |folder| {
        let file = temporary_file(folder, content)?;
        file.as_file().set_permissions(old.permissions())?;
        file.persist(&real)?;
        Ok(())
    })
}

/// Writes `path` only if it does not hold `content` yet. This is for a file of ours that another program reads.
pub(crate) fn ensure(path: &Path, content: &[u8]) -> io::Result<()> {
    if std::fs::read(path).is_ok_and(|stored| stored == content) {
        Ok(())
    } else {
        replace(path, content)
    }
}

/// As atomic as `replace`, for a file that need not outlive a power cut. Renaming over a file makes ext4 start
/// writing it out, which costs a hook a sixth of its time; exchanging the two does not.
pub(crate) fn replace_quickly(path: &Path, content: &[u8]) -> io::Result<()> {
    in_folder(path, |folder| {
        let file = temporary_file(folder, content)?;
        #[cfg(target_os = "linux")]
        {
            use rustix::fs::{CWD, RenameFlags, renameat_with};
            if renameat_with(CWD, file.path(), CWD, path, RenameFlags::EXCHANGE).is_ok() {
                return Ok(());
            }
        }
        file.persist(path)?;
        Ok(())
    })
}

/// Fails if `path` exists.
#[cfg(feature = "handoff")]
pub(crate) fn create(path: &Path, content: &[u8]) -> io::Result<()> {
    in_folder(path, |folder| {
        temporary_file(folder, content)?.persist_noclobber(path)?;
        Ok(())
    })
}

fn temporary_file(folder: &Path, content: &[u8]) -> io::Result<tempfile::NamedTempFile> {
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.as_file_mut().write_all(content)?;
    Ok(file)
}

/// The text of a file that a person wrote.
pub(crate) fn read_text(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    fs_err::File::open(path)?
        .take(TEXT_LIMIT + 1)
        .read_to_end(&mut bytes)?;
    if bytes.len() as u64 > TEXT_LIMIT {
        return Err(Error::damaged(path, "it is over the limit of 16 MiB"));
    }
    let text = String::from_utf8(bytes)
        .map_err(|_| Error::damaged(path, "it is not UTF-8; save it as UTF-8"))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

/// The settings of another program. A file that cannot be read has none, and that program reports it.
pub(crate) fn read_toml(path: &Path) -> toml_edit::DocumentMut {
    let text = std::fs::read_to_string(path).unwrap_or_default();
    text.parse().unwrap_or_default()
}

pub(crate) fn remove(path: &Path) -> io::Result<()> {
    if_exists(fs_err::remove_file(path)).map(drop)
}

/// The paths in `folder`. A folder that does not exist has none.
pub(crate) fn list(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let Some(entries) = if_exists(fs_err::read_dir(folder))? else {
        return Ok(Vec::new());
    };
    entries.map(|entry| Ok(entry?.path())).collect()
}

pub(crate) fn is_older_than(path: &Path, age: Duration) -> bool {
    let modified = path
        .symlink_metadata()
        .and_then(|metadata| metadata.modified());
    modified.is_ok_and(|time| {
        SystemTime::now()
            .duration_since(time)
            .is_ok_and(|elapsed| elapsed > age)
    })
}

/// Opens `path` for writing without emptying it. If it is new, only this user can read it.
pub(crate) fn open_private(path: &Path) -> io::Result<File> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.create(true).write(true).truncate(false);
    in_folder(path, |_| options.open(path))
}
