//! What a run leaves on this machine: `runs/<n>-<job>.log`, `.prompt` and `.stream`, and the folder `runs/<n>-<job>/`.

use std::fs::{self, DirBuilder, File};
use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use shiftwork_core::config::AgentKind;
use shiftwork_core::ports::{AgentEnd, AgentOutcome, AgentRequest};
use shiftwork_core::secrets::Secrets;
use shiftwork_core::text::{printable, shorten};
use shiftwork_core::{Error, Result};
use shiftwork_git::Repo;
use shiftwork_lease::ItemId;

use shiftwork_core::ports::AdapterContext;

const MAX_ENTRY_BYTES: usize = 4 << 10;
const MAX_LOG_BYTES: usize = 4 << 20;
const MAX_STREAM_BYTES: usize = 32 << 20;

/// The readable log of each run of the item on this machine, oldest first.
pub fn run_logs(repo: &Repo, id: &ItemId) -> Vec<PathBuf> {
    let paths = numbered(&runs_dir(repo, id)).into_iter().map(|(_, path)| path);
    paths.filter(|path| path.extension().is_some_and(|extension| extension == "log")).collect()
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

pub struct Record {
    run_dir: PathBuf,
    log: Bounded,
    stream: Bounded,
    secrets: Secrets,
}

impl Record {
    pub fn begin(repo: &Repo, request: &AgentRequest, kind: AgentKind, cx: &AdapterContext) -> Result<Self> {
        let runs = runs_dir(repo, &request.item);
        fs::create_dir_all(&runs).map_err(Error::io(&runs))?;
        // Not the ledger's number, which starts again when an item is reopened. A new folder holds no stale result.
        let number = numbered(&runs).last().map_or(1, |(last, _)| last.saturating_add(1));
        let run_dir = runs.join(format!("{number:03}-{}", request.job));
        DirBuilder::new().mode(0o700).create(&run_dir).map_err(Error::io(&run_dir))?;
        let mut record = Self {
            log: Bounded::create(&run_dir.with_extension("log"), MAX_LOG_BYTES)?,
            stream: Bounded::create(&run_dir.with_extension("stream"), MAX_STREAM_BYTES)?,
            run_dir,
            secrets: cx.secrets.clone(),
        };
        Repo::write_file(&record.prompt_file(), request.prompt.as_bytes())?;
        let AgentRequest { item, run, job, .. } = request;
        record.say(&format!("== {item}, run {run}: {job} by {} at {:.0}", kind.as_str(), cx.clock.now()));
        Ok(record)
    }

    pub fn run_dir(&self) -> &Path {
        &self.run_dir
    }

    pub fn prompt_file(&self) -> PathBuf {
        self.run_dir.with_extension("prompt")
    }

    pub fn clean(&self, text: &str) -> String {
        self.secrets.redact(&printable(text))
    }

    pub fn keep_raw(&mut self, line: &str) {
        if self.stream.room > 0 {
            self.stream.append(self.secrets.redact(line));
        }
    }

    /// Returns the entry as it was logged.
    pub fn say(&mut self, text: &str) -> String {
        let entry = shorten(&self.clean(text), MAX_ENTRY_BYTES);
        self.log.append(entry.clone());
        entry
    }

    /// Written even to a log that is full.
    pub fn conclude(&mut self, text: &str) {
        self.log.room = usize::MAX;
        self.say(&format!("== {text}"));
    }
}

pub fn describe(outcome: &AgentOutcome) -> String {
    let end = match &outcome.end {
        AgentEnd::Finished { .. } => "finished".into(),
        AgentEnd::Failed(cause) => format!("failed: {cause}"),
        AgentEnd::OverBudget => "reached its dollar limit".into(),
        AgentEnd::UsageLimit { detail, .. } => format!("reached the plan's usage limit: {detail}"),
        AgentEnd::Unavailable(detail) => format!("found the vendor unavailable: {detail}"),
        AgentEnd::LoginFailed(detail) => format!("could not log in: {detail}"),
        AgentEnd::Stopped => "was stopped".into(),
    };
    format!("After {} tokens and ${:.2}, the run {end}", outcome.usage.tokens, outcome.usage.usd)
}

struct Bounded {
    file: File,
    room: usize,
}

impl Bounded {
    fn create(path: &Path, room: usize) -> Result<Self> {
        Ok(Self { file: File::create_new(path).map_err(Error::io(path))?, room })
    }

    /// A log that cannot be written is no reason to end a run.
    fn append(&mut self, line: String) {
        if self.room > 0 {
            self.room = self.room.saturating_sub(line.len() + 1);
            let line = if self.room > 0 { line + "\n" } else { "[too long: the rest is left out]\n".into() };
            let _ = self.file.write_all(line.as_bytes());
        }
    }
}
