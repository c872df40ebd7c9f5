//! Small files that outlive the process. They are a cache: one that is missing or damaged only costs a request.

use std::fs::{self, DirBuilder};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};

use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;

const MAX_BYTES: u64 = 128 << 20;
/// What the smallest file counts for, which also bounds their number.
const BLOCK_BYTES: u64 = 16 << 10;
const PRUNE_AFTER_BYTES: u64 = MAX_BYTES / 8;

pub(super) struct Store {
    dir: PathBuf,
    written: AtomicU64,
}

impl Store {
    pub fn new(dir: PathBuf) -> Self {
        Self { dir, written: AtomicU64::new(PRUNE_AFTER_BYTES) }
    }

    fn path(&self, key: &[&str]) -> PathBuf {
        self.dir.join(Sha256::digest(key.join("\0")).iter().map(|byte| format!("{byte:02x}")).collect::<String>())
    }

    pub fn read<T: DeserializeOwned>(&self, key: &[&str]) -> Option<T> {
        serde_json::from_slice(&fs::read(self.path(key)).ok()?).ok()
    }

    /// Other processes see the old file or the new one, whole. Only the owner can read it.
    pub fn write(&self, key: &[&str], value: &impl Serialize) -> io::Result<()> {
        let bytes = serde_json::to_vec(value)?;
        DirBuilder::new().recursive(true).mode(0o700).create(&self.dir)?;
        if self.written.fetch_add(BLOCK_BYTES.max(bytes.len() as u64), Ordering::Relaxed) >= PRUNE_AFTER_BYTES {
            self.written.store(0, Ordering::Relaxed);
            self.prune()?;
        }
        let mut file = NamedTempFile::new_in(&self.dir)?;
        file.write_all(&bytes)?;
        file.persist(self.path(key))?;
        Ok(())
    }

    /// Keeps the newest files that fit.
    fn prune(&self) -> io::Result<()> {
        let describe = |entry: fs::DirEntry| {
            let about = entry.metadata().ok()?;
            Some((about.modified().ok()?, about.len().max(BLOCK_BYTES), entry.path()))
        };
        let mut files: Vec<_> = fs::read_dir(&self.dir)?.flatten().filter_map(describe).collect();
        files.sort();
        let mut total = 0;
        for (_, bytes, path) in files.into_iter().rev() {
            total += bytes;
            if total > MAX_BYTES - PRUNE_AFTER_BYTES {
                // Another process may have removed it first.
                let _ = fs::remove_file(path);
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::time::SystemTime;

    use super::*;

    #[test]
    fn the_oldest_files_go_when_the_cache_is_full() {
        let dir = tempfile::tempdir().unwrap();
        Store::new(dir.path().into()).write(&["recent"], &1).unwrap();
        let old = fs::File::create(dir.path().join("old")).unwrap();
        old.set_len(MAX_BYTES).unwrap();
        old.set_modified(SystemTime::UNIX_EPOCH).unwrap();
        let store = Store::new(dir.path().into());
        store.write(&["new"], &2).unwrap();
        assert!(!dir.path().join("old").exists());
        assert_eq!((store.read(&["recent"]), store.read(&["new"])), (Some(1), Some(2)));
    }
}
