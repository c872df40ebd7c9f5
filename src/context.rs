//! What every command starts from.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use shiftwork_core::config::Layer;
use shiftwork_core::{Error, Result};
use shiftwork_git::Repo;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use crate::cli::Global;
use crate::project::Project;
use crate::ui::Ui;

pub struct Context {
    pub dir: PathBuf,
    pub dry_run: bool,
    pub ui: Arc<Ui>,
    pub variables: BTreeMap<String, String>,
    pub shutdown: Arc<AtomicBool>,
    pub assignments: Vec<String>,
    signals: OnceLock<Result<()>>,
    /// The number of the last signal that asked it to stop.
    stop_signal: Arc<AtomicUsize>,
    repo: OnceLock<Repo>,
}

impl Context {
    pub fn new(global: Global) -> Self {
        let text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        };
        let variables: BTreeMap<_, _> = std::env::vars_os().filter_map(text).collect();
        let ui = Ui::new(global.json).verbose(global.verbose);
        ui.secrets.learn(variables.iter().map(|(name, value)| (&**name, &**value)));
        Self {
            dir: global.dir.unwrap_or_else(|| ".".into()),
            dry_run: global.dry_run,
            ui: Arc::new(ui),
            variables,
            shutdown: Arc::default(),
            assignments: global.set,
            signals: OnceLock::new(),
            stop_signal: Arc::default(),
            repo: OnceLock::new(),
        }
    }

    pub fn repo(&self) -> Result<Repo> {
        let repo =
            self.repo.get().cloned().map_or_else(|| Repo::discover(&self.dir), Ok)?.stopped_by(self.shutdown.clone());
        Ok(self.repo.get_or_init(|| repo).clone())
    }

    pub fn project(&self) -> Result<Project<'_>> {
        Project::open(self, vec![])
    }

    pub fn is_installed(&self, program: &str) -> bool {
        which::which_in(program, self.variables.get("PATH"), &self.dir).is_ok()
    }

    /// The layers that `--set` gives.
    pub fn assignments(&self) -> Result<Vec<Layer>> {
        let layer = |text: &String| match text.split_once('=') {
            Some((key, value)) => Ok(Layer::from_assignment("--set", key.trim(), value)),
            None => Err(Error::misconfigured(format!("--set {text} has no value")).hint("Write --set key=value.")),
        };
        self.assignments.iter().map(layer).collect()
    }

    /// From here on, a first signal asks the work to stop and be saved. A second Ctrl-C ends the process at once.
    pub fn handle_stop_signals(&self) -> Result<()> {
        let register = || {
            signal_hook::flag::register_conditional_default(SIGINT, self.shutdown.clone())?;
            [SIGINT, SIGTERM, SIGHUP].into_iter().try_for_each(|signal| {
                signal_hook::flag::register_usize(signal, self.stop_signal.clone(), signal as usize)?;
                signal_hook::flag::register(signal, self.shutdown.clone()).map(drop)
            })
        };
        // Registered twice, the first Ctrl-C would count as the second.
        let once = || register().map_err(|error| Error::failed(format!("cannot handle signals: {error}")));
        self.signals.get_or_init(once).clone()
    }

    /// Such as `SIGHUP`, which a closed terminal sends.
    pub fn stop_signal(&self) -> Option<&'static str> {
        signal_hook::low_level::signal_name(self.stop_signal.load(Ordering::Relaxed).try_into().ok()?)
    }

    /// Leads a sentence that says what was done, or in a dry run what would be.
    pub fn did(&self, done: &str, verb: &str) -> String {
        if self.dry_run { format!("Would {verb}") } else { done.into() }
    }
}

pub fn own_binary() -> Result<PathBuf> {
    std::env::current_exe().map_err(|error| Error::failed(format!("cannot find the shiftwork binary: {error}")))
}
