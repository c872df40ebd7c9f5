//! The structured log of `run`.

use std::fs;
use std::io::Write;
use std::path::PathBuf;

use jiff::Timestamp;
use serde_json::Value;
use shiftwork_git::Repo;

pub const FOLDER: &str = "logs";

/// One JSON object to a line, and one file to a UTC day.
pub struct Journal(PathBuf);

impl Journal {
    pub fn new(repo: &Repo) -> Self {
        Self(repo.state_dir().join(FOLDER))
    }

    /// A full disk must not stop the work.
    pub fn append(&self, entry: &Value) {
        let path = self.0.join(format!("{}.jsonl", Timestamp::now().strftime("%F")));
        let file = fs::create_dir_all(&self.0).and_then(|()| fs::File::options().create(true).append(true).open(path));
        let _ = file.and_then(|mut file| file.write_all(format!("{entry}\n").as_bytes()));
    }
}
