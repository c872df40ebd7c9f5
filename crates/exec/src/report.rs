//! The test report that a check writes. It lies where the agent writes too, so only one from this very run counts.

use std::collections::BTreeMap;
use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use shiftwork_core::evidence::{MAX_REPORT_BYTES, TestResults, read_report};

const MAX_FILES: usize = 10_000;

/// The report's files, each with what changes whenever it is written. No program can set that time.
pub struct ReportFiles(BTreeMap<PathBuf, Metadata>);

fn stamp(file: &Metadata) -> (u64, i64, i64) {
    (file.ino(), file.ctime(), file.ctime_nsec())
}

impl ReportFiles {
    /// `report` is a file or a folder of XML files, below `dir`. A link could lead out of the sandbox, so none is followed.
    pub fn find(dir: &Path, report: &str) -> Self {
        let path = dir.canonicalize().unwrap_or_default().join(report);
        let paths = match path.canonicalize() {
            Ok(real) if real == path && real.is_dir() => {
                let entries = fs::read_dir(real).into_iter().flatten().flatten().map(|entry| entry.path());
                entries.filter(|path| path.extension() == Some("xml".as_ref())).take(MAX_FILES).collect()
            }
            Ok(real) if real == path => vec![real],
            _ => vec![],
        };
        let plain = |path: PathBuf| Some((path.clone(), fs::symlink_metadata(path).ok().filter(Metadata::is_file)?));
        Self(paths.into_iter().filter_map(plain).collect())
    }

    /// `printed`, or in its place what the files say that were written since `before`.
    pub fn read_since(mut self, before: &Self, printed: TestResults) -> TestResults {
        self.0.retain(|path, file| before.0.get(path).map(stamp) != Some(stamp(file)));
        if self.0.is_empty() {
            return printed;
        }
        let mut results = TestResults { broken: printed.broken, report: Some(Ok(())), ..TestResults::NONE };
        let read = if self.0.values().fold(0, |sum: u64, file| sum.saturating_add(file.len())) > MAX_REPORT_BYTES {
            Err(format!("is larger than {} MiB", MAX_REPORT_BYTES >> 20))
        } else {
            self.0.keys().try_for_each(|path| {
                let bytes = fs::read(path).map_err(|error| format!("cannot be read: {error}"))?;
                read_report(&String::from_utf8_lossy(&bytes), &mut results)
            })
        };
        if read.is_ok() { results } else { TestResults { report: Some(read), ..printed } }
    }
}
