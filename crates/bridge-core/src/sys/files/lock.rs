//! File locks that keep our processes out of each other's way.

use std::{
    fs::{File, TryLockError},
    io,
    path::Path,
    time::{Duration, Instant},
};

use super::{open_private, with_path};

/// An exclusive lock. The OS lets go of it when its holder dies, so nothing ever needs clearing.
#[derive(Debug)]
pub(crate) struct Lock(File);

impl Lock {
    /// Waits without a limit, so it is only for locks that are held for a moment.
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
        // If this fails, closing the file still releases the lock.
        let _ = self.0.unlock();
    }
}
