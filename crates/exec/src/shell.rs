//! Running the project's own commands, and showing people what they print.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use shiftwork_core::evidence::OutputReader;
use shiftwork_core::ports::{AdapterContext, Ended, Launch, LineKind, Ran, Runner, Shell, Watch};
use shiftwork_core::secrets::LineRedactor;
use shiftwork_core::text::{printable, tail};
use shiftwork_core::{Result, wording};
use shiftwork_git::Repo;
use shiftwork_lease::ItemId;
use shiftwork_lease::ledger::Activity;

use crate::logs::{self, BoundedLog};
use crate::report::ReportFiles;

const OUTPUT_KEPT: usize = 8 << 10;
const ACTIVITY_LINES: usize = 5;
const ACTIVITY_BYTES: usize = 1000;

/// The file `activity.json`, which exists while a stage runs.
#[derive(Serialize, Deserialize)]
struct Running {
    stage: String,
    since: Timestamp,
    log: PathBuf,
    /// Where its output starts in the log.
    offset: usize,
}

pub struct LoggedShell {
    cx: AdapterContext,
    repo: Repo,
    runner: Arc<dyn Runner>,
}

impl LoggedShell {
    pub fn new(cx: &AdapterContext, repo: Repo, runner: Arc<dyn Runner>) -> Self {
        Self { cx: cx.clone(), repo, runner }
    }

    fn activity_file(&self, id: &ItemId) -> PathBuf {
        self.repo.item_dir(id).join("activity.json")
    }

    fn run_with(&self, launch: &Launch, watch: &dyn Watch, mut on_line: impl FnMut(&str)) -> Result<Ran> {
        let mut output = String::new();
        let mut redactor = LineRedactor::new(&self.cx.secrets);
        let mut reader = OutputReader::default();
        let find_report = || launch.report.as_ref().map(|report| ReportFiles::find(&launch.dir, report));
        let earlier_report = find_report();
        let Ended { exit, refusals } = self.runner.run(launch, watch, &mut |_, line| {
            // Before anything is cut, since half a secret is not recognised.
            let line = redactor.redact(&printable(line));
            on_line(&line);
            reader.read(&line);
            output.push_str(&line);
            output.push('\n');
            if output.len() > 4 * OUTPUT_KEPT {
                output = tail(&output, 2 * OUTPUT_KEPT);
            }
            LineKind::Progress
        })?;
        if let Some(remedy) = wording::refused_with_remedy(&refusals, &self.cx.config) {
            let remedy = format!("shiftwork: {remedy}");
            on_line(&remedy);
            output += &remedy;
        }
        let mut tests = match find_report().zip(earlier_report) {
            Some((report, earlier)) => report.read_since(&earlier, reader.finish()),
            None => reader.finish(),
        };
        tests.failing.iter_mut().for_each(|name| *name = self.cx.secrets.redact(name));
        Ok(Ran { exit, output: tail(output.trim_end(), OUTPUT_KEPT), refusals, tests })
    }
}

impl Shell for LoggedShell {
    fn run(&self, launch: &Launch, watch: &dyn Watch) -> Result<Ran> {
        self.run_with(launch, watch, |_| {})
    }

    fn run_stage(&self, id: &ItemId, stage: &str, launch: &Launch, watch: &dyn Watch) -> Result<Ran> {
        let stage = self.cx.secrets.redact(stage);
        let since = self.cx.clock.now();
        let path = logs::stage_log(&self.repo, id)?;
        let mut log = BoundedLog::open(&path, logs::MAX_LOG_BYTES)?;
        log.append(&format!("== {id}: {stage} began at {since:.0}"));
        let offset = fs::metadata(&path).map_or(0, |meta| meta.len() as usize);
        let running = serde_json::json!(Running { stage: stage.clone(), since, log: path, offset });
        // The lock tells a reader that this process still lives.
        let shown = File::create(self.activity_file(id)).and_then(|mut file| {
            file.lock().and_then(|()| file.write_all(running.to_string().as_bytes())).map(|()| file)
        });
        let ran = self.run_with(launch, watch, |line| log.append(line));
        let _ = fs::remove_file(self.activity_file(id));
        drop(shown);
        if let Ok(ran) = &ran {
            log.append_last(&format!("== {stage} {}", ran.exit));
        }
        ran
    }

    fn activity(&self, id: &ItemId) -> Option<Activity> {
        let file = File::open(self.activity_file(id)).ok().filter(|file| file.try_lock_shared().is_err())?;
        let Running { stage, since, log, offset } = serde_json::from_reader(file).ok()?;
        let bytes = fs::read(log).unwrap_or_default();
        let printed = String::from_utf8_lossy(bytes.get(offset..).unwrap_or_default());
        let lines: Vec<_> = printed.lines().collect();
        let last_lines = lines[lines.len().saturating_sub(ACTIVITY_LINES)..].join("\n");
        Some(Activity { stage, since, output: tail(&last_lines, ACTIVITY_BYTES) })
    }
}
