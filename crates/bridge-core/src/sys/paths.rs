//! Real paths on disk, and the byte paths with slashes that git and snapshots use.

use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use super::Result;

/// `path` with its links resolved. It must exist.
pub(crate) fn canonical(path: &Path) -> Result<PathBuf> {
    Ok(dunce::simplified(&fs_err::canonicalize(path)?).to_owned())
}

/// `path` with its links resolved as far as it exists.
pub(crate) fn real_path(path: &Path) -> PathBuf {
    let resolved = |ancestor: &Path| {
        Some(
            canonical(ancestor)
                .ok()?
                .join(path.strip_prefix(ancestor).ok()?),
        )
    };
    let mut real = PathBuf::new();
    for part in path
        .ancestors()
        .find_map(resolved)
        .as_deref()
        .unwrap_or(path)
        .components()
    {
        if part != std::path::Component::ParentDir || !real.pop() {
            real.push(part);
        }
    }
    real
}

/// The place on disk of the byte path `relative`.
pub(crate) fn join(root: &Path, relative: &[u8]) -> PathBuf {
    if relative.is_empty() {
        root.to_owned()
    } else {
        root.join(relative.to_path_lossy())
    }
}

/// The byte path of `name` in `folder`.
pub(crate) fn child(folder: &[u8], name: &[u8]) -> Vec<u8> {
    if folder.is_empty() {
        name.to_vec()
    } else {
        [folder, b"/", name].concat()
    }
}

/// `path` relative to the folder `prefix`, if it lies there.
pub(crate) fn below<'a>(prefix: &[u8], path: &'a [u8]) -> Option<&'a [u8]> {
    match path.strip_prefix(prefix)? {
        rest if prefix.is_empty() || rest.is_empty() => Some(rest),
        rest => rest.strip_prefix(b"/"),
    }
}
