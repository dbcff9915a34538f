//! A file's id as a commit would have it: line endings converted, LFS files as pointers, and no filter program run.

use std::{
    fs::File,
    io::{self, Read},
};

use bstr::ByteSlice;
use codex_peek_contract::{BlobId, FileMode, RepoPath, secrets::is_secret_file};
use gix::{
    filter::plumbing::{Pipeline, pipeline::CrlfRoundTripCheck},
    worktree::stack::state::attributes::Source,
};
use sha2::{Digest, Sha256};

use super::{disk::Stamp, objects::Objects, rules::Rules};
use crate::{
    git::{Blob, LFS_POINTER, TEXT_LIMIT, is_binary},
    sys::{Error, Result, join},
};

/// A larger file is not read. Its id comes from its size and time, and a review that it is part of is partial.
pub(super) const FILE_LIMIT: u64 = 1 << 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Filter {
    None,
    Lfs,
    /// A program that we do not run, so the id that git has differs from the one that we compute.
    Foreign {
        encrypts: bool,
    },
}

/// The attributes and conversions of one repository.
pub(super) struct Converter {
    attributes: gix::worktree::Stack,
    /// A buffer for looking up the `filter` attribute.
    filter: gix::attrs::search::Outcome,
    pipeline: Pipeline,
    /// The names of the configured filters that change content on its way into git.
    drivers: Vec<bstr::BString>,
}

impl Converter {
    pub fn new(rules: &mut Rules) -> Result<Option<Self>> {
        let index = rules.index_for_rules()?;
        let Some(repository) = &rules.repository else {
            return Ok(None);
        };
        let failed = |error| Error::git(&rules.root, error);
        let attributes = repository
            .attributes_only(&index, Source::WorktreeThenIdMapping)
            .map_err(failed)?
            .detach();

        let mut options = gix::filter::Pipeline::options(repository).map_err(failed)?;
        options.crlf_roundtrip_check = CrlfRoundTripCheck::Skip;
        let drivers = std::mem::take(&mut options.drivers)
            .into_iter()
            .filter(|driver| driver.clean.is_some() || driver.process.is_some());
        Ok(Some(Self {
            filter: attributes.selected_attribute_matches(["filter"]),
            attributes,
            drivers: drivers.map(|driver| driver.name).collect(),
            pipeline: Pipeline::new(Default::default(), repository.object_hash(), options),
        }))
    }

    pub fn has_foreign_filters(&self) -> bool {
        self.drivers.iter().any(|name| name != "lfs")
    }

    pub fn filter(&mut self, rules: &Rules, path: &[u8]) -> Filter {
        if self.drivers.is_empty() {
            return Filter::None;
        }
        let Some(repository) = &rules.repository else {
            return Filter::None;
        };
        let Ok(place) = self
            .attributes
            .at_entry(path.as_bstr(), None, &repository.objects)
        else {
            return Filter::None;
        };
        place.matching_attributes(&mut self.filter);

        let Some(attribute) = self.filter.iter_selected().next() else {
            return Filter::None;
        };
        let value = attribute.assignment.state.as_bstr();
        match self
            .drivers
            .iter()
            .find(|name| value == Some(name.as_bstr()))
        {
            None => Filter::None,
            Some(name) if name == "lfs" => Filter::Lfs,
            Some(name) => Filter::Foreign {
                encrypts: crate::git::encrypts(name.as_ref()),
            },
        }
    }

    /// `None` if git would store the bytes as they are.
    fn convert(&mut self, rules: &mut Rules, path: &[u8], bytes: &[u8]) -> Result<Option<Vec<u8>>> {
        // `text=auto` leaves a file alone whose staged content already has CRLF.
        let staged = if bytes.contains(&b'\r') {
            rules
                .index()?
                .entry_by_path(path.as_bstr())
                .map(|entry| entry.id)
        } else {
            None
        };
        let Some(repository) = &rules.repository else {
            return Ok(None);
        };
        let place = self
            .attributes
            .at_entry(path.as_bstr(), None, &repository.objects)
            .map_err(|error| Error::git(&rules.root, error))?;

        let mut staged_blob = |buffer: &mut Vec<u8>| {
            // A staged blob that cannot be read counts as not staged.
            let Some(mut blob) = staged.and_then(|id| repository.find_blob(id).ok()) else {
                return Ok(None);
            };
            *buffer = blob.take_data();
            Ok(Some(()))
        };
        let converted = self.pipeline.convert_to_git(
            bytes,
            &path.to_path_lossy(),
            &mut |_, found| _ = place.matching_attributes(found),
            &mut staged_blob,
        );
        // Git refuses a file that its attributes cannot convert. We hash it as it is, so that a change still shows.
        Ok(converted
            .ok()
            .and_then(|outcome| outcome.as_bytes().map(<[u8]>::to_vec)))
    }
}

/// Computes ids, and keeps what a diff may later need.
pub(super) struct FileHasher<'a> {
    pub rules: &'a mut Rules,
    pub converter: Option<&'a mut Converter>,
    pub objects: &'a Objects,
}

impl FileHasher<'_> {
    /// Computes the id of a file, and stores its content unless git has it. `path` is relative to the repository.
    pub fn id(&mut self, path: &[u8], mode: FileMode, stamp: Stamp) -> Result<BlobId> {
        let filter = self
            .converter
            .as_mut()
            .map_or(Filter::None, |converter| converter.filter(self.rules, path));
        let read = if stamp.size > FILE_LIMIT {
            Err(Error::Io(io::ErrorKind::FileTooLarge.into()))
        } else {
            self.read(path, mode, stamp, filter)
        };

        let (id, blob) = match read {
            Ok(read) => read,
            Err(Error::Io(error)) => {
                let blob = if error.kind() == io::ErrorKind::FileTooLarge {
                    Blob::OverLimit
                } else {
                    Blob::Unreadable
                };
                let stand_in = format!("unread {} {}", stamp.size, stamp.modified);
                (BlobId::of(stand_in.as_bytes()), blob)
            }
            Err(error) => return Err(error),
        };

        if filter == (Filter::Foreign { encrypts: true }) {
            self.objects.keep(id, &Blob::Secret)?;
        } else if !is_secret_file(&RepoPath::from(path.to_vec())) && !self.is_in_git(id) {
            self.objects.keep(id, &blob)?;
        }
        Ok(id)
    }

    fn is_in_git(&self, id: BlobId) -> bool {
        let Some(repository) = &self.rules.repository else {
            return false;
        };
        let Ok(id) = gix::oid::try_from_bytes(id.as_bytes()) else {
            return false;
        };
        crate::git::has_object(repository, id)
    }

    fn read(
        &mut self,
        path: &[u8],
        mode: FileMode,
        stamp: Stamp,
        filter: Filter,
    ) -> Result<(BlobId, Blob)> {
        let place = join(&self.rules.root, path);
        if mode == FileMode::Symlink && place.is_symlink() {
            return self.hash_whole(place.read_link()?.into_os_string().into_encoded_bytes());
        }

        let mut file = File::open(place)?;
        let mut bytes = Vec::with_capacity(stamp.size.min(TEXT_LIMIT) as usize + 1);
        (&mut file).take(TEXT_LIMIT + 1).read_to_end(&mut bytes)?;

        let is_pointer = bytes.len() < 1024 && bytes.starts_with(LFS_POINTER);
        if filter == Filter::Lfs && !bytes.is_empty() && !is_pointer {
            let pointer = lfs_pointer(bytes.chain(file))?;
            return self.hash_whole(pointer.into());
        }

        // A large file that shows no line endings to convert is hashed without holding all of it in memory.
        if bytes.len() as u64 > TEXT_LIMIT && (is_binary(&bytes) || !bytes.contains(&b'\r')) {
            let id = self.hash(stamp.size, bytes.chain(file))?;
            return Ok((id, Blob::from(bytes)));
        }

        file.read_to_end(&mut bytes)?;
        if let Some(converter) = &mut self.converter
            && let Some(converted) = converter.convert(self.rules, path, &bytes)?
        {
            return self.hash_whole(converted);
        }
        self.hash_whole(bytes)
    }

    fn hash_whole(&self, bytes: Vec<u8>) -> Result<(BlobId, Blob)> {
        let id = self.hash(bytes.len() as u64, bytes.as_slice())?;
        Ok((id, Blob::from(bytes)))
    }

    fn hash(&self, size: u64, content: impl Read) -> io::Result<BlobId> {
        let kind = match &self.rules.repository {
            Some(repository) => repository.object_hash(),
            None => gix::hash::Kind::Sha1,
        };
        let mut hasher = gix::hash::hasher(kind);
        hasher.update(format!("blob {size}\0").as_bytes());
        each_chunk(content, |chunk| hasher.update(chunk))?;

        let id = hasher.try_finalize().map_err(io::Error::other)?;
        id.as_bytes().try_into().map_err(io::Error::other)
    }
}

/// The text that Git LFS would commit in place of `content`.
fn lfs_pointer(content: impl Read) -> io::Result<String> {
    let mut hash = Sha256::new();
    let size = each_chunk(content, |chunk| hash.update(chunk))?;
    let digest = hex::encode(hash.finalize());
    Ok(format!(
        "{}oid sha256:{digest}\nsize {size}\n",
        LFS_POINTER.as_bstr()
    ))
}

/// Passes all of `source` to `take`, and returns its length.
fn each_chunk(mut source: impl Read, mut take: impl FnMut(&[u8])) -> io::Result<u64> {
    let mut buffer = [0; 32 << 10];
    let mut total = 0;
    loop {
        match source.read(&mut buffer)? {
            0 => return Ok(total),
            length => {
                take(&buffer[..length]);
                total += length as u64;
            }
        }
    }
}
