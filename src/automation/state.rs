//! The folder in which jobs on this machine keep their variables, outcomes and logs.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;
use shiftwork_core::automation::{LastRun, Routine, RoutineResult, Variables};
use shiftwork_core::{Error, Result};
use shiftwork_git::{FileLock, Repo};

const MAX_LOG_BYTES: u64 = 1 << 20;
/// A look at the status holds a job's lock for a moment.
const GLANCE: Duration = Duration::from_millis(200);
/// Another setup may be waiting for its jobs to save their work.
const SETUP_PATIENCE: Duration = Duration::from_mins(10);
const HEADING: &str = "# The variables of Shiftwork's scheduled jobs. Setup keeps those that you add.\n";

pub struct State(PathBuf);

impl State {
    pub fn new(dir: PathBuf) -> Self {
        Self(dir)
    }

    pub fn dir(&self) -> &Path {
        &self.0
    }

    pub fn variables_file(&self) -> PathBuf {
        self.0.join("environment.toml")
    }

    pub fn log_file(&self, job: Routine) -> PathBuf {
        self.file(job, "log")
    }

    fn file(&self, job: Routine, extension: &str) -> PathBuf {
        self.0.join(job.as_str()).with_extension(extension)
    }

    fn create(&self) -> Result<()> {
        fs::DirBuilder::new().recursive(true).mode(0o700).create(&self.0).map_err(Error::io(&self.0))
    }

    /// One for all projects, since they share a crontab.
    pub fn lock_setup(&self) -> Result<FileLock> {
        let busy = || Error::failed("another setup or tear-down is still running").hint("Let it end, or stop it.");
        FileLock::take(&self.0.with_file_name("setup.lock"), SETUP_PATIENCE)?.ok_or_else(busy)
    }

    /// `None` while a run of the job is under way.
    pub fn lock(&self, job: Routine) -> Result<Option<FileLock>> {
        self.create()?;
        FileLock::take(&self.file(job, "lock"), GLANCE)
    }

    pub fn variables(&self) -> Result<Option<Variables>> {
        let path = self.variables_file();
        let text = match fs::read_to_string(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            read => read.map_err(Error::io(&path))?,
        };
        // The parser's own message would quote the line, which may hold a token.
        toml::from_str(&text).map(Some).map_err(|error| {
            let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
            Error::misconfigured(format!("{}:{} cannot be read", path.display(), before.matches('\n').count() + 1))
                .hint("Write each variable once, as NAME = \"value\".")
        })
    }

    /// Only the user can read the file.
    pub fn save_variables(&self, variables: &Variables) -> Result<()> {
        self.create()?;
        let text = toml::to_string(variables).map_err(|error| Error::failed(error.to_string()))?;
        Repo::write_file(&self.variables_file(), format!("{HEADING}{text}").as_bytes())
    }

    pub fn set_up_at(&self) -> Option<Timestamp> {
        self.variables_file().metadata().ok()?.modified().ok()?.try_into().ok()
    }

    /// Removes the variables and the outcomes. The logs stay.
    pub fn forget(&self) -> Result<()> {
        let files = Routine::ALL.into_iter().map(|job| self.file(job, "json")).chain([self.variables_file()]);
        files.filter(|path| path.exists()).try_for_each(|path| fs::remove_file(&path).map_err(Error::io(&path)))
    }

    /// A full log is set aside first, in place of the one before it.
    pub fn open_log(&self, job: Routine) -> Result<File> {
        let path = self.log_file(job);
        self.create()?;
        if path.metadata().is_ok_and(|meta| meta.len() > MAX_LOG_BYTES) {
            fs::rename(&path, self.file(job, "log.1")).map_err(Error::io(&path))?;
        }
        File::options().create(true).append(true).mode(0o600).open(&path).map_err(Error::io(&path))
    }

    pub fn record(&self, job: Routine, run: &LastRun) -> Result<()> {
        Repo::write_file(&self.file(job, "json"), serde_json::json!(run).to_string().as_bytes())
    }

    pub fn last_run(&self, job: Routine) -> Option<LastRun> {
        let read = || serde_json::from_slice::<LastRun>(&fs::read(self.file(job, "json")).ok()?).ok();
        let run = read()?;
        // The second read tells a run that died from one that has ended this moment.
        if run.outcome == RoutineResult::Running && FileLock::is_free(&self.file(job, "lock")) && read()? == run {
            return Some(LastRun {
                outcome: RoutineResult::Failed,
                summary: "it was killed before it ended".into(),
                ..run
            });
        }
        Some(run)
    }
}
