//! Small files in the state folder: private, replaced atomically, and locked by the OS.

use std::{
    fs::{File, TryLockError},
    io::{self, ErrorKind, Read, Write},
    path::{Path, PathBuf},
    time::{Duration, Instant, SystemTime},
};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use sha2::{Digest, Sha256};

use super::{Error, Result};

/// The format of every JSON file and column. A reader refuses a higher one.
const FORMAT: u32 = 1;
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
    format!(
        "{:08x}",
        std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), std::process::id()) as u32
    )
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
    match create(folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            make_folder(folder).and_then(|()| create(folder))
        }
        other => other,
    }
    .map_err(|error| with_path("write", path, error))
}

pub(crate) fn if_exists<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(None)
        }
        other => other.map(Some),
    }
}

pub(crate) fn replace(path: &Path, content: &[u8]) -> io::Result<()> {
    in_folder(path, |folder| {
        Ok(filled(folder, content)?.persist(path).map(drop)?)
    })
}

/// For a file that people link into their dotfiles. Its links of both kinds, and its mode, stay.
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
        let file = filled(folder, content)?;
        file.as_file().set_permissions(old.permissions())?;
        Ok(file.persist(&real).map(drop)?)
    })
}

/// For a file of ours that another program reads.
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
        let file = filled(folder, content)?;
        #[cfg(target_os = "linux")]
        {
            use rustix::fs::{CWD, RenameFlags, renameat_with};
            if renameat_with(CWD, file.path(), CWD, path, RenameFlags::EXCHANGE).is_ok() {
                return Ok(());
            }
        }
        Ok(file.persist(path).map(drop)?)
    })
}

/// Fails if `path` exists.
#[cfg(feature = "handoff")]
pub(crate) fn create(path: &Path, content: &[u8]) -> io::Result<()> {
    in_folder(path, |folder| {
        Ok(filled(folder, content)?.persist_noclobber(path).map(drop)?)
    })
}

fn filled(folder: &Path, content: &[u8]) -> io::Result<tempfile::NamedTempFile> {
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.as_file_mut().write_all(content).map(|()| file)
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

pub(crate) fn list(folder: &Path) -> io::Result<Vec<PathBuf>> {
    if_exists(fs_err::read_dir(folder))?
        .into_iter()
        .flatten()
        .map(|entry| Ok(entry?.path()))
        .collect()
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

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    format: u32,
    data: T,
}

pub(crate) fn encode(data: &impl Serialize) -> Result<String> {
    serde_json::to_string(&Versioned {
        format: FORMAT,
        data,
    })
    .map_err(|error| Error::Invalid(error.to_string()))
}

pub(crate) fn decode<T: DeserializeOwned>(path: &Path, json: &[u8]) -> Result<T> {
    let is_newer = || {
        serde_json::from_slice::<Versioned<serde::de::IgnoredAny>>(json)
            .is_ok_and(|stored| stored.format > FORMAT)
    };
    match serde_json::from_slice(json) {
        Ok(Versioned {
            format: ..=FORMAT,
            data,
        }) => Ok(data),
        Err(error) if !is_newer() => Err(Error::damaged(path, error)),
        _ => Err(Error::Newer(path.to_owned())),
    }
}

pub(crate) fn load<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    if_exists(fs_err::read(path))?
        .map(|json| decode(path, &json))
        .transpose()
}

pub(crate) fn save(path: &Path, data: &impl Serialize) -> Result<()> {
    Ok(replace(path, encode(data)?.as_bytes())?)
}

pub(crate) fn open_private(path: &Path) -> io::Result<File> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.create(true).write(true).truncate(false);
    in_folder(path, |_| options.open(path))
}

/// An exclusive lock. The OS lets go of it when its holder dies, so nothing ever needs clearing.
#[derive(Debug)]
pub(crate) struct Lock(File);

impl Lock {
    /// For locks that are held for a moment.
    pub fn acquire(path: &Path) -> io::Result<Self> {
        let file = open_private(path)?;
        file.lock()
            .map_err(|error| with_path("lock", path, error))?;
        Ok(Self(file))
    }

    /// Waits until `deadline`, for as long as `keep_waiting` says so.
    pub fn acquire_by(
        path: &Path,
        deadline: Instant,
        mut keep_waiting: impl FnMut() -> bool,
    ) -> io::Result<Option<Self>> {
        let file = open_private(path)?;
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(Some(Self(file))),
                Err(TryLockError::Error(error)) => return Err(with_path("lock", path, error)),
                Err(TryLockError::WouldBlock) if Instant::now() >= deadline || !keep_waiting() => {
                    return Ok(None);
                }
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(10)),
            }
        }
    }

    pub fn is_held(path: &Path) -> bool {
        File::open(path)
            .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }
}

/// Closing is not enough while a child that another thread is starting still shares the descriptor.
impl Drop for Lock {
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}
