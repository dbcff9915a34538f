//! Reading, locking and replacing settings files.

use std::{
    fs::{self, File},
    io::{self, ErrorKind, Write},
};

use camino::{Utf8Path, Utf8PathBuf};
use tempfile::NamedTempFile;

use crate::Error;

pub(crate) fn read(path: &Utf8Path) -> Result<Option<String>, Error> {
    match fs::read_to_string(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) if error.kind() == ErrorKind::InvalidData => Err(Error::invalid(
            path,
            None,
            "the file is not UTF-8; save it as UTF-8",
        )),
        other => other.map(Some).map_err(Error::io(path)),
    }
}

/// Waits for other installers of any tool. Locking the folder itself leaves no file behind.
pub(crate) fn lock(folder: &Utf8Path) -> Result<File, Error> {
    let open = || {
        if cfg!(unix) {
            File::open(folder)
        } else {
            File::create(folder.join(".hooks-installer.lock"))
        }
    };
    fs::create_dir_all(folder)
        .and_then(|()| open())
        .and_then(|file| file.lock().map(|()| file))
        .map_err(Error::io(folder))
}

/// A write that has been prepared in full, so that only a rename is left to fail.
pub(crate) struct Staged {
    real: Utf8PathBuf,
    new: Option<NamedTempFile>,
}

impl Staged {
    /// Prepares `content` beside the file that `path` leads to, with that file's mode and owner. A new file is
    /// readable by its owner only.
    pub fn new(path: &Utf8Path, content: Option<&str>) -> Result<Self, Error> {
        let real = follow_links(path).map_err(Error::io(path))?;
        let old = real.metadata().ok();
        if old.as_ref().is_some_and(|old| old.permissions().readonly()) {
            return Err(Error::ReadOnly(real));
        }
        let write = |content: &str| -> io::Result<NamedTempFile> {
            let folder = real.parent().unwrap_or(&real);
            fs::create_dir_all(folder)?;
            let mut file = NamedTempFile::new_in(folder)?;
            file.write_all(content.as_bytes())?;
            if let Some(old) = &old {
                #[cfg(unix)]
                {
                    use std::os::unix::fs::{MetadataExt, fchown};
                    // Only root can give a file away, and only root needs to.
                    let _ = fchown(file.as_file(), Some(old.uid()), Some(old.gid()));
                }
                file.as_file().set_permissions(old.permissions())?;
            }
            file.as_file().sync_all()?;
            Ok(file)
        };
        let new = content.map(write).transpose().map_err(Error::io(&real))?;
        Ok(Self { real, new })
    }

    pub fn commit(self) -> Result<(), Error> {
        match self.new {
            // A rename would part the file from its other names.
            Some(file) if has_other_names(&self.real) => {
                fs::read(file.path()).and_then(|new| fs::write(&self.real, new))
            }
            Some(file) => file
                .persist(&self.real)
                .map(drop)
                .map_err(|error| error.error),
            None => fs::remove_file(&self.real).or_else(|error| {
                if error.kind() == ErrorKind::NotFound {
                    Ok(())
                } else {
                    Err(error)
                }
            }),
        }
        .map_err(Error::io(&self.real))
    }
}

/// Whether the file has hard links.
fn has_other_names(path: &Utf8Path) -> bool {
    #[cfg(unix)]
    return path
        .metadata()
        .is_ok_and(|file| std::os::unix::fs::MetadataExt::nlink(&file) > 1);
    #[cfg(not(unix))]
    {
        let _ = path;
        false
    }
}

/// Unlike `canonicalize`, this also follows a link whose target does not exist yet.
fn follow_links(path: &Utf8Path) -> io::Result<Utf8PathBuf> {
    let mut path = path.to_owned();
    for _ in 0..40 {
        if !path.is_symlink() {
            return Ok(path);
        }
        path = path.with_file_name("").join(path.read_link_utf8()?);
    }
    Err(io::Error::other("too many levels of symbolic links"))
}
