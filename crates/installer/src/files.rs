//! Reading, locking and replacing settings files.

use std::{
    fs::{self, File, Metadata},
    io::{self, ErrorKind, Write},
};

use camino::{Utf8Path, Utf8PathBuf};
use tempfile::NamedTempFile;

use crate::Error;

/// The same limit as Linux has.
const MAX_SYMLINK_DEPTH: usize = 40;

/// The text of a file, or `None` if it does not exist.
pub(crate) fn read(path: &Utf8Path) -> Result<Option<String>, Error> {
    match fs::read_to_string(path) {
        Ok(text) => Ok(Some(text)),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) if error.kind() == ErrorKind::InvalidData => Err(Error::invalid(
            path,
            None,
            "the file is not UTF-8; save it as UTF-8",
        )),
        Err(error) => Err(Error::io(path, error)),
    }
}

/// Waits until no other installer, of any tool, is working in `folder`. The lock lasts until the file is dropped.
pub(crate) fn lock(folder: &Utf8Path) -> io::Result<File> {
    fs::create_dir_all(folder)?;

    let file = if cfg!(unix) {
        // Locking the folder itself leaves no file behind.
        File::open(folder)?
    } else {
        File::create(folder.join(".hooks-installer.lock"))?
    };
    file.lock()?;
    Ok(file)
}

/// A write that has been prepared in full, so that only a rename is left to fail.
pub(crate) struct StagedWrite {
    /// The file to replace, with symlinks followed.
    destination: Utf8PathBuf,
    /// The new content. `None` deletes the file.
    replacement: Option<NamedTempFile>,
}

impl StagedWrite {
    /// Prepares `content` beside the file that `path` leads to, with that file's mode and owner. A new file is
    /// readable by its owner only.
    pub fn new(path: &Utf8Path, content: Option<&str>) -> Result<Self, Error> {
        let destination = follow_links(path).map_err(|error| Error::io(path, error))?;

        // This usually fails because the file is new. If its folder is out of reach, the write will say so.
        let existing = destination.metadata().ok();
        if let Some(existing) = &existing
            && existing.permissions().readonly()
        {
            return Err(Error::ReadOnly(destination));
        }

        let mut replacement = None;
        if let Some(content) = content {
            let written = write_beside(&destination, content, existing.as_ref());
            replacement = Some(written.map_err(|error| Error::io(&destination, error))?);
        }
        Ok(Self {
            destination,
            replacement,
        })
    }

    pub fn commit(self) -> Result<(), Error> {
        let result = match self.replacement {
            Some(replacement) => replace(&self.destination, replacement),
            None => remove_if_present(&self.destination),
        };
        result.map_err(|error| Error::io(&self.destination, error))
    }
}

fn write_beside(
    destination: &Utf8Path,
    content: &str,
    existing: Option<&Metadata>,
) -> io::Result<NamedTempFile> {
    let folder = destination.parent().unwrap_or(destination);
    fs::create_dir_all(folder)?;

    let mut file = NamedTempFile::new_in(folder)?;
    file.write_all(content.as_bytes())?;
    if let Some(existing) = existing {
        #[cfg(unix)]
        copy_owner(existing, file.as_file());
        file.as_file().set_permissions(existing.permissions())?;
    }
    file.as_file().sync_all()?;
    Ok(file)
}

#[cfg(unix)]
fn copy_owner(from: &Metadata, to: &File) {
    use std::os::unix::fs::{MetadataExt, fchown};

    // A failure is ignored: only root may give a file away, and other users normally own their settings already.
    let _ = fchown(to, Some(from.uid()), Some(from.gid()));
}

fn replace(destination: &Utf8Path, replacement: NamedTempFile) -> io::Result<()> {
    if has_hard_links(destination) {
        // After a rename the other links would still hold the old content, so write in place.
        let content = fs::read(replacement.path())?;
        return fs::write(destination, content);
    }
    replacement.persist(destination)?;
    Ok(())
}

fn remove_if_present(path: &Utf8Path) -> io::Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        result => result,
    }
}

#[cfg(unix)]
fn has_hard_links(path: &Utf8Path) -> bool {
    use std::os::unix::fs::MetadataExt;

    path.metadata().is_ok_and(|metadata| metadata.nlink() > 1)
}

#[cfg(not(unix))]
fn has_hard_links(_: &Utf8Path) -> bool {
    false
}

/// Unlike `canonicalize`, this also follows a link whose target does not exist yet.
fn follow_links(path: &Utf8Path) -> io::Result<Utf8PathBuf> {
    let mut path = path.to_owned();
    for _ in 0..MAX_SYMLINK_DEPTH {
        if !path.is_symlink() {
            return Ok(path);
        }
        let folder = path.with_file_name("");
        path = folder.join(path.read_link_utf8()?);
    }
    Err(io::Error::other("too many levels of symbolic links"))
}
