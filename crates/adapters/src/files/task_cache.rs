//! The parsed tasks of a long queue, kept on disk so that the next command parses only the files that are new.

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::{env, fs};

use shiftwork_core::text::fingerprint;
use shiftwork_git::Repo;
use shiftwork_lease::Oid;
use tempfile::NamedTempFile;

use super::conventions::Conventions;
use super::task::{ParsedFile, Task};

/// Parsing fewer files takes less time than writing the cache.
pub const WORTH_SAVING: usize = 2000;
const BUFFER_BYTES: usize = 128 << 10;

pub struct TaskCache {
    path: PathBuf,
    /// The same bytes may mean something else under other conventions, or to another build.
    key: String,
}

impl TaskCache {
    pub fn of(repo: &Repo, conventions: &Conventions) -> Option<Self> {
        let build = env::current_exe().and_then(fs::metadata).ok()?;
        Some(Self {
            path: repo.state_dir().join("cache").join(format!("tasks-{}", fingerprint([&conventions.dir]))),
            key: fingerprint([format!("{conventions:?} {} {:?}", build.len(), build.modified().ok()?)]),
        })
    }

    pub fn exists(&self) -> bool {
        self.path.exists()
    }

    /// A cache that is outdated or damaged has nothing.
    pub fn load(&self) -> Vec<(Oid, Arc<ParsedFile>)> {
        let bytes = fs::read(&self.path).unwrap_or_default();
        let tasks: Option<Vec<(Oid, Box<Task>)>> =
            bytes.strip_prefix(self.key.as_bytes()).and_then(|rest| postcard::from_bytes(rest).ok());
        tasks.into_iter().flatten().map(|(blob, task)| (blob, Arc::new(ParsedFile::Task(task)))).collect()
    }

    /// A clone that cannot be written is only slower.
    pub fn save(&self, parsed: &[(Oid, Arc<ParsedFile>)]) {
        let tasks: Vec<_> = parsed.iter().filter_map(|(blob, file)| Some((blob, file.task()?))).collect();
        let write = || -> io::Result<()> {
            let folder = self.path.parent().unwrap_or(&self.path);
            fs::create_dir_all(folder)?;
            let mut file = BufWriter::with_capacity(BUFFER_BYTES, NamedTempFile::new_in(folder)?);
            file.write_all(self.key.as_bytes())?;
            let file = postcard::to_io(&tasks, file).map_err(io::Error::other)?.into_inner()?;
            Ok(file.persist(&self.path).map(drop)?)
        };
        let _ = write();
    }
}
