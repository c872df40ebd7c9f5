//! Joining the plan of automations to this machine's schedulers.

mod state;

use std::path::{Path, PathBuf};

use shiftwork_adapters::scheduler::{Cron, GithubActions, GitlabCi, Kubernetes, Launchd, Runtime, Systemd};
use shiftwork_core::automation::{Names, Options, Plan, SchedulerKind, Site};
use shiftwork_core::ports::Scheduler;
use shiftwork_core::remote::{self, Hosted};
use shiftwork_core::secrets::Secrets;
use shiftwork_core::{Config, Error, Result};
use shiftwork_git::Repo;

pub use state::State;

use crate::context::{Context, own_binary};

/// One project on this machine.
pub struct Host {
    pub names: Names,
    pub state: State,
    repo: Repo,
    config: Config,
    address: String,
    home: PathBuf,
    config_home: PathBuf,
}

impl Host {
    /// `address` is that of the code's remote.
    pub fn new(context: &Context, repo: &Repo, config: &Config, address: Option<&str>) -> Result<Self> {
        let folder = |variable| context.variables.get(variable).map(PathBuf::from).filter(|path| path.is_absolute());
        let home = folder("HOME").ok_or_else(|| {
            Error::misconfigured("HOME does not name a folder").hint("Set it to your home folder's whole path.")
        })?;
        let address = match address.unwrap_or_default() {
            // Only its login goes. The value of a secret may happen to be the repository's name.
            url if Hosted::parse(url).is_some() => Secrets::default().redact(url).replace("[redacted]@", ""),
            // `../remote.git` alone would be the same for many projects.
            path => {
                let path = repo.root().join(path.trim_start_matches("file://"));
                path.canonicalize().unwrap_or(path).to_string_lossy().into_owned()
            }
        };
        let own_remote = Path::new(&address).starts_with(repo.state_dir());
        let root = repo.root().to_string_lossy();
        let names = Names::new(&address, remote::base_name(if own_remote { &root } else { &address }), config);
        let state_home = folder("XDG_STATE_HOME").unwrap_or_else(|| home.join(".local/state"));
        let state = State::new(state_home.join("shiftwork").join(names.folder()));
        let config_home = folder("XDG_CONFIG_HOME").unwrap_or_else(|| home.join(".config"));
        Ok(Self { names, state, repo: repo.clone(), config: config.clone(), address, home, config_home })
    }

    pub fn scheduler(&self, kind: SchedulerKind) -> Box<dyn Scheduler> {
        match kind {
            SchedulerKind::Systemd => Box::new(Systemd::new(&self.config_home)),
            SchedulerKind::Launchd => Box::new(Launchd::new(&self.home)),
            SchedulerKind::Cron => Box::new(Cron),
            SchedulerKind::GithubActions => Box::new(GithubActions::new(&self.repo, &self.config)),
            SchedulerKind::GitlabCi => Box::new(GitlabCi::new(&self.repo, &self.config)),
            SchedulerKind::Kubernetes => Box::new(Kubernetes::new(&self.repo, &self.config)),
            SchedulerKind::Codex | SchedulerKind::Claude => Box::new(Runtime::new(kind, self.state.dir())),
        }
    }

    /// The options that this project was set up with there, if it was.
    pub fn options_in(&self, kind: SchedulerKind) -> Option<Options> {
        let scheduler = self.scheduler(kind);
        self.names.all().iter().find_map(|name| self.names.recognise(&scheduler.find(name).ok()??.text))
    }

    pub fn in_use(&self) -> impl Iterator<Item = SchedulerKind> {
        SchedulerKind::ALL.into_iter().filter(|kind| self.options_in(*kind).is_some())
    }

    /// The machine's own scheduler: the one that has this project's jobs, or else the first that answers.
    pub fn native(&self) -> Result<SchedulerKind> {
        let first = if cfg!(target_os = "macos") { SchedulerKind::Launchd } else { SchedulerKind::Systemd };
        let answers =
            || [first, SchedulerKind::Cron].into_iter().find(|kind| self.scheduler(*kind).preflight().is_ok());
        self.in_use().find(|kind| kind.is_native()).or_else(answers).ok_or_else(|| {
            Error::misconfigured(format!("this machine has no scheduler: neither {} nor cron answers", first.as_str()))
                .hint("Install cron, pass --scheduler github-actions, gitlab-ci, kubernetes, codex or claude, or leave `shiftwork run` running.")
        })
    }

    /// A sentence for each scheduler besides `kind` that has this project's jobs.
    pub fn others(&self, kind: SchedulerKind) -> Vec<String> {
        let others = self.in_use().filter(|other| *other != kind).map(SchedulerKind::as_str);
        others
            .map(|other| format!("This project also has jobs in {other}. To reach them, pass --scheduler {other}."))
            .collect()
    }

    pub fn plan(&self, kind: SchedulerKind, options: Options) -> Result<Plan> {
        let text = |path: &Path| {
            path.to_str().map(String::from).ok_or_else(|| {
                Error::misconfigured(format!("no schedule can hold {}, which is not UTF-8", path.display()))
                    .hint("Rename that folder, and run this again.")
            })
        };
        let site = Site {
            names: self.names.clone(),
            remote: self.address.clone(),
            program: text(&program()?)?,
            dir: text(self.repo.root())?,
            state_dir: text(self.state.dir())?,
        };
        Plan::new(kind, site, options, &self.config)
    }
}

/// This binary, by its link on `PATH` if it has one: that outlasts an upgrade.
pub fn program() -> Result<PathBuf> {
    let own = own_binary()?;
    let own = own.canonicalize().map_err(Error::io(&own))?;
    let is_link = |link: &PathBuf| link.is_absolute() && link.canonicalize().is_ok_and(|target| target == own);
    Ok(which::which("shiftwork").ok().filter(is_link).unwrap_or(own))
}
