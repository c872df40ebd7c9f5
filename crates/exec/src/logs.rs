//! An item's logs on this machine. Each is in `runs/`, and its name starts with the number of a run.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use shiftwork_core::{Error, Result};
use shiftwork_git::Repo;
use shiftwork_lease::ItemId;

pub const MAX_LOG_BYTES: usize = 4 << 20;

/// The readable logs of the item's runs and of the stages between them, oldest first.
pub fn run_logs(repo: &Repo, id: &ItemId) -> Vec<PathBuf> {
    let paths = numbered(&runs_dir(repo, id)).into_iter().map(|(_, path)| path);
    paths.filter(|path| is_log(path)).collect()
}

/// Those of the last run and of the stages after it.
pub fn newest_logs(repo: &Repo, id: &ItemId) -> Vec<PathBuf> {
    let mut logs = numbered(&runs_dir(repo, id));
    let last = logs.last().map(|(last, _)| *last);
    logs.retain(|(number, path)| Some(*number) == last && is_log(path));
    logs.into_iter().map(|(_, path)| path).collect()
}

fn is_log(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "log")
}

/// The folder of the item's logs, and the number of the last run in it. That is not the ledger's number, which starts
/// again when an item is reopened.
pub fn last_run(repo: &Repo, id: &ItemId) -> Result<(PathBuf, u32)> {
    let runs = runs_dir(repo, id);
    fs::create_dir_all(&runs).map_err(Error::io(&runs))?;
    let last = numbered(&runs).last().map_or(0, |(last, _)| *last);
    Ok((runs, last))
}

/// For the hooks and checks that follow the last run. Its name sorts after that of every job.
pub(crate) fn stage_log(repo: &Repo, id: &ItemId) -> Result<PathBuf> {
    let (runs, last) = last_run(repo, id)?;
    Ok(runs.join(format!("{last:03}-stages.log")))
}

fn runs_dir(repo: &Repo, id: &ItemId) -> PathBuf {
    repo.item_dir(id).join("runs")
}

fn numbered(dir: &Path) -> Vec<(u32, PathBuf)> {
    let number =
        |entry: fs::DirEntry| Some((entry.file_name().to_str()?.split_once('-')?.0.parse().ok()?, entry.path()));
    let mut entries: Vec<_> = fs::read_dir(dir).into_iter().flatten().flatten().filter_map(number).collect();
    entries.sort();
    entries
}

/// A log that cannot be written is no reason to end a run.
pub struct BoundedLog {
    file: File,
    room: usize,
}

impl BoundedLog {
    /// It takes `room` more bytes.
    pub fn open(path: &Path, room: usize) -> Result<Self> {
        Ok(Self { file: File::options().create(true).append(true).open(path).map_err(Error::io(path))?, room })
    }

    pub fn is_full(&self) -> bool {
        self.room == 0
    }

    pub fn append(&mut self, line: &str) {
        if !self.is_full() {
            self.room = self.room.saturating_sub(line.len() + 1);
            self.append_last(if self.is_full() { "[too long: the rest is left out]" } else { line });
        }
    }

    /// Written even to a log that is full.
    pub fn append_last(&mut self, line: &str) {
        let _ = self.file.write_all(format!("{line}\n").as_bytes());
    }
}
