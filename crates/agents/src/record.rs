//! What a run leaves on this machine: `runs/<n>-<job>.log`, `.prompt` and `.stream`, and the folder `runs/<n>-<job>/`.

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use shiftwork_core::ports::{AgentEnd, AgentOutcome, AgentRequest};
use shiftwork_core::rules::images::ImageFile;
use shiftwork_core::secrets::{LineRedactor, Secrets};
use shiftwork_core::text::{printable, shorten};
use shiftwork_core::{Error, Result};
use shiftwork_exec::logs::{self, BoundedLog, MAX_LOG_BYTES};
use shiftwork_git::Repo;

use shiftwork_core::ports::AdapterContext;

const MAX_ENTRY_BYTES: usize = 4 << 10;
const MAX_STREAM_BYTES: usize = 32 << 20;

pub struct Record {
    run_dir: PathBuf,
    log: BoundedLog,
    stream: BoundedLog,
    secrets: Secrets,
    log_redactor: LineRedactor,
    stream_redactor: LineRedactor,
}

impl Record {
    pub fn begin(repo: &Repo, request: &AgentRequest, agent: &str, cx: &AdapterContext) -> Result<Self> {
        let (runs, last) = logs::last_run(repo, &request.item)?;
        // A new folder holds no stale result.
        let number = last.saturating_add(1);
        let run_dir = runs.join(format!("{number:03}-{}", request.job));
        DirBuilder::new().mode(0o700).create(&run_dir).map_err(Error::io(&run_dir))?;
        let mut record = Self {
            log: BoundedLog::open(&run_dir.with_extension("log"), MAX_LOG_BYTES)?,
            stream: BoundedLog::open(&run_dir.with_extension("stream"), MAX_STREAM_BYTES)?,
            run_dir,
            secrets: cx.secrets.clone(),
            log_redactor: LineRedactor::new(&cx.secrets),
            stream_redactor: LineRedactor::new(&cx.secrets),
        };
        let mut prompt = request.prompt.clone();
        for image in &request.images {
            let path = record.run_dir.join(ImageFile::FOLDER).join(&image.name);
            Repo::write_file(&path, &image.bytes)?;
            // An agent's tool for viewing a file expands no variable.
            prompt = prompt.replace(&image.placeholder(), &path.to_string_lossy());
        }
        Repo::write_file(&record.prompt_file(), prompt.as_bytes())?;
        let AgentRequest { item, run, job, .. } = request;
        record.say(&format!("== {item}, run {run}: {job} by {agent} at {:.0}", cx.clock.now()));
        Ok(record)
    }

    pub fn run_dir(&self) -> &Path {
        &self.run_dir
    }

    pub fn prompt_file(&self) -> PathBuf {
        self.run_dir.with_extension("prompt")
    }

    /// Adds to the prompt, and returns all of it.
    pub fn extend_prompt(&self, more: &str) -> Result<String> {
        let file = self.prompt_file();
        let prompt = std::fs::read_to_string(&file).map_err(Error::io(&file))? + more;
        Repo::write_file(&file, prompt.as_bytes())?;
        Ok(prompt)
    }

    pub fn clean(&self, text: &str) -> String {
        self.secrets.redact(&printable(text))
    }

    pub fn keep_raw(&mut self, line: &str) {
        if !self.stream.is_full() {
            self.stream.append(&self.stream_redactor.redact(line));
        }
    }

    /// Returns the entry as it was logged.
    pub fn say(&mut self, text: &str) -> String {
        let entry = shorten(&self.log_redactor.redact(&printable(text)), MAX_ENTRY_BYTES);
        self.log.append(&entry);
        entry
    }

    /// Written even to a log that is full.
    pub fn conclude(&mut self, text: &str) {
        let entry = shorten(&self.clean(text), MAX_ENTRY_BYTES);
        self.log.append_last(&format!("== {entry}"));
    }
}

impl Drop for Record {
    /// Each run fetches its own images, so copies would only pile up. This follows no link that the agent has left.
    fn drop(&mut self) {
        let _ = std::fs::remove_dir_all(self.run_dir.join(ImageFile::FOLDER));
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
