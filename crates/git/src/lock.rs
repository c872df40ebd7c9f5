//! File locks. The kernel frees them when their process dies.

use std::fs::{self, File, TryLockError};
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use shiftwork_core::{Error, Result};

pub struct FileLock(File);

impl FileLock {
    /// `None` if it is still taken after `patience`.
    pub fn take(path: &Path, patience: Duration) -> Result<Option<Self>> {
        path.parent().map_or(Ok(()), fs::create_dir_all).map_err(Error::io(path))?;
        let file = File::options().create(true).append(true).open(path).map_err(Error::io(path))?;
        let started = Instant::now();
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(Some(Self(file))),
                Err(TryLockError::Error(error)) => return Err(Error::io(path)(error)),
                Err(TryLockError::WouldBlock) if started.elapsed() >= patience => return Ok(None),
                Err(TryLockError::WouldBlock) => thread::sleep(Duration::from_millis(5)),
            }
        }
    }

    pub fn is_free(path: &Path) -> bool {
        File::open(path).ok().is_none_or(|file| file.try_lock_shared().map(|()| Self(file)).is_ok())
    }
}

impl Drop for FileLock {
    /// Closing is not enough: a child that another thread is just starting holds a copy of the descriptor.
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}
