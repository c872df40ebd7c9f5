//! Joining the engine to the adapters that the config names.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use shiftwork_adapters::agent::Agents;
use shiftwork_adapters::confluence::ConfluenceSource;
use shiftwork_adapters::files::{FilesSource, FilesTracker};
use shiftwork_adapters::gitea::Gitea;
use shiftwork_adapters::github::GitHub;
use shiftwork_adapters::jira::JiraTracker;
use shiftwork_adapters::linear::{LinearSource, LinearTracker};
use shiftwork_adapters::local_forge::LocalForge;
use shiftwork_adapters::notion::NotionSource;
use shiftwork_adapters::process::GuardedRunner;
use shiftwork_adapters::{Surroundings, SystemClock};
use shiftwork_core::config::{ForgeKind, Layer, SourceKind, TrackerKind};
use shiftwork_core::item::Problem;
use shiftwork_core::ports::{Forge, PrdSource, Runner, Tracker, Workspace};
use shiftwork_core::text::{plural, shell_word};
use shiftwork_core::{Config, Error, Result, remote};
use shiftwork_engine::{Engine, Ports, Rehearsal};
use shiftwork_git::{GitStore, GitWorkspace, Remotes, Repo};
use shiftwork_lease::{Identity, ItemId, Leases, RefStore, Subject, refs};

use crate::board::Board;
use crate::context::Context;
use crate::settings::{self, Settings};

/// The bare remote that `init` makes in Shiftwork's own folder, for a repository that has none.
pub const OWN_REMOTE: &str = "remote.git";

fn is_own_remote(url: &str) -> bool {
    Path::new(url).ends_with(Path::new("shiftwork").join(OWN_REMOTE))
}

pub struct Project<'c> {
    context: &'c Context,
    pub repo: Repo,
    pub settings: Settings,
    pub store: Arc<GitStore>,
    pub workspace: Arc<GitWorkspace>,
    around: Surroundings,
    runner: Arc<dyn Runner>,
    /// Each is shared by the tracker and the forge, so that they share a client.
    github: OnceLock<Result<GitHub>>,
    gitea: OnceLock<Result<Gitea>>,
    files: OnceLock<Arc<FilesTracker>>,
}

impl<'c> Project<'c> {
    pub fn open(context: &'c Context, arguments: Vec<Layer>) -> Result<Self> {
        let repo = context.repo()?;
        let settings = settings::load(context, &repo, arguments)?;
        let config = settings.loaded.config.clone();
        let authority = config.lease.authority.clone();
        let home = config.lease.home.clone().unwrap_or_else(|| authority.clone());
        let code = settings.code_remote.clone();
        let exists = |remote: &&String| {
            settings::is_address(remote)
                || (**remote == code && settings.code_url.is_some())
                || repo.remote_url(remote).is_some()
        };
        if let Some(missing) = [&code, &authority, &home].into_iter().find(|remote| !exists(remote)) {
            return Err(Error::misconfigured(format!("this repository has no remote `{missing}`"))
                .hint("Run `shiftwork init`, or name one that it has in lease.authority."));
        }
        let own = repo.state_dir().join(OWN_REMOTE);
        if settings.code_url.as_deref().is_some_and(|url| is_own_remote(url) && !Path::new(url).exists())
            && own.exists()
        {
            return Err(Error::misconfigured(format!("the project has moved, and its remote `{code}` with it"))
                .hint(format!("Run `git remote set-url {code} {}`.", shell_word(&own.to_string_lossy()))));
        }
        // Files that are copied into worktrees are usually there for the secrets that they hold.
        for text in config.worktree.copy.iter().filter_map(|path| std::fs::read_to_string(repo.root().join(path)).ok())
        {
            context.ui.secrets.learn(text.lines().filter_map(|line| line.split_once('=')));
        }
        let ui = context.ui.clone();
        let around = Surroundings {
            variables: context.variables.clone(),
            secrets: ui.secrets.clone(),
            trace: Arc::new(move |line| ui.trace(line)),
            ..Surroundings::new(config.clone(), repo.state_dir())
        };
        let program = std::env::current_exe()
            .map_err(|error| Error::failed(format!("cannot find the shiftwork binary: {error}")))?;
        let runner = Arc::new(GuardedRunner::new(program, &around));
        let store = Arc::new(GitStore::new(repo.clone(), Remotes { code, authority, home }));
        let workspace = Arc::new(GitWorkspace::new(repo.clone(), store.clone(), runner.clone(), config));
        let (github, gitea, files) = Default::default();
        Ok(Self { context, repo, settings, store, workspace, around, runner, github, gitea, files })
    }

    pub fn config(&self) -> &Config {
        &self.settings.loaded.config
    }

    /// The repository's name, as in a `repo:` label.
    pub fn name(&self) -> String {
        let config = self.config();
        let folder = || self.repo.root().file_name().unwrap_or_default().to_string_lossy().into_owned();
        let from_remote = self
            .settings
            .code_url
            .as_deref()
            .filter(|url| !is_own_remote(url))
            .map(|url| remote::base_name(url).to_owned());
        config
            .repo
            .clone()
            .or_else(|| config.github.repo.clone())
            .or_else(|| config.gitea.repo.clone())
            .or(from_remote)
            .unwrap_or_else(folder)
    }

    /// Who is giving the command.
    pub fn person(&self) -> String {
        self.repo
            .user()
            .map(|user| user.name)
            .or_else(|| self.context.variables.get("USER").cloned())
            .unwrap_or_else(|| "someone".into())
    }

    pub fn leases(&self) -> Leases {
        // Whatever a dry run goes on to do with a lease, nothing is sent.
        let store: Arc<dyn RefStore> =
            if self.context.dry_run { Arc::new(Rehearsal(self.store.clone())) } else { self.store.clone() };
        let host = rustix::system::uname().nodename().to_string_lossy().into_owned();
        let lease = &self.config().lease;
        let identity = Identity {
            tracker: Some(self.config().tracker.as_str().into()),
            clone: self.repo.clone_id(&host),
            owner: lease.owner.clone().unwrap_or(host),
            ttl: lease.ttl.0,
        };
        Leases::new(store, Arc::new(SystemClock), identity)
    }

    pub fn agents(&self) -> Agents {
        Agents::new(&self.around, self.repo.clone(), self.runner.clone())
    }

    pub fn github(&self) -> Result<&GitHub> {
        self.github.get_or_init(|| GitHub::new(&self.around)).as_ref().map_err(Error::clone)
    }

    fn gitea(&self) -> Result<&Gitea> {
        self.gitea.get_or_init(|| Gitea::new(&self.around)).as_ref().map_err(Error::clone)
    }

    /// Gives the branch that holds task files and PRD files.
    fn base(&self) -> Arc<dyn Fn() -> Result<String> + Send + Sync> {
        let (base, workspace) = (self.config().base.clone(), self.workspace.clone());
        Arc::new(move || base.clone().map_or_else(|| workspace.default_branch(), Ok))
    }

    fn files(&self) -> &Arc<FilesTracker> {
        self.files.get_or_init(|| {
            Arc::new(FilesTracker::new(self.repo.clone(), self.store.clone(), self.config(), self.base()))
        })
    }

    fn prd_files(&self) -> FilesSource {
        FilesSource::new(self.repo.clone(), self.store.clone(), self.config(), self.base())
    }

    pub fn linear_source(&self) -> Result<LinearSource> {
        LinearSource::new(&self.around)
    }

    pub fn source(&self) -> Result<Option<Arc<dyn PrdSource>>> {
        let Some(kind) = self.config().source else { return Ok(None) };
        Ok(Some(match kind {
            SourceKind::Files => Arc::new(self.prd_files()),
            SourceKind::GitHub => self.github()?.source(),
            SourceKind::Linear => Arc::new(self.linear_source()?),
            SourceKind::Notion => Arc::new(NotionSource::new(&self.around)?),
            SourceKind::Confluence => Arc::new(ConfluenceSource::new(&self.around)?),
        }))
    }

    pub fn tracker(&self) -> Result<Arc<dyn Tracker>> {
        Ok(match self.config().tracker {
            TrackerKind::Files => self.files().clone(),
            TrackerKind::GitHub => self.github()?.tracker(),
            TrackerKind::Gitea => self.gitea()?.tracker(),
            TrackerKind::Jira => Arc::new(JiraTracker::new(&self.around)?),
            TrackerKind::Linear => Arc::new(LinearTracker::new(&self.around)?),
        })
    }

    pub fn local_forge(&self) -> LocalForge {
        LocalForge::new(self.repo.clone(), self.store.clone())
    }

    pub fn forge(&self) -> Result<Arc<dyn Forge>> {
        Ok(match self.config().forge {
            ForgeKind::Local => Arc::new(self.local_forge()),
            ForgeKind::GitHub => self.github()?.forge(),
            ForgeKind::Gitea => self.gitea()?.forge(),
        })
    }

    /// For build items alone, which a faulty source of PRDs must not stop.
    pub fn engine(&self) -> Result<Engine> {
        self.assemble(None, false)
    }

    pub fn engine_with_prds(&self) -> Result<Engine> {
        self.assemble(self.source()?, false)
    }

    /// In a dry run, this one still has a PRD planned and checked.
    pub fn engine_for_prd_intake(&self) -> Result<Engine> {
        self.assemble(self.source()?, true)
    }

    pub fn board(&self) -> Result<Board> {
        Ok(Board::new(self.name(), self.repo.clone(), self.around.secrets.clone(), Arc::new(self.engine_with_prds()?)))
    }

    fn assemble(&self, source: Option<Arc<dyn PrdSource>>, rehearse_plans: bool) -> Result<Engine> {
        let ports = Ports {
            store: self.store.clone(),
            clock: self.around.clock.clone(),
            threads: Arc::new(shiftwork_adapters::SystemThreads),
            leases: self.leases(),
            tracker: self.tracker()?,
            source,
            forge: self.forge()?,
            agent: Arc::new(self.agents()),
            workspace: self.workspace.clone(),
            observer: self.context.ui.clone(),
        };
        let settings = shiftwork_engine::Settings {
            config: self.config().clone(),
            repo: self.name(),
            secrets: self.around.secrets.clone(),
            dry_run: self.context.dry_run,
            rehearse_plans,
            shutdown: self.context.shutdown.clone(),
        };
        Ok(Engine::new(ports, settings))
    }

    /// The item that `text` names, or else the one whose worktree the command was started in.
    pub fn item(&self, text: Option<&str>) -> Result<ItemId> {
        let unnamed = || Error::misconfigured("no item is named").hint("Name one, or run this inside its worktree.");
        text.map_or_else(|| self.repo.current_item().ok_or_else(unnamed), |text| self.tracker()?.identify(text))
    }

    /// The same, where it may be a PRD.
    pub fn subject(&self, engine: &Engine, text: Option<&str>) -> Result<Subject> {
        text.map_or_else(|| self.item(None).map(Subject::Item), |text| engine.identify(text))
    }

    /// Task and PRD files in the user's checkout that the queue does not have yet. The store must be synced.
    pub fn unpushed(&self) -> Vec<Problem> {
        let config = self.config();
        let tasks = (config.tracker == TrackerKind::Files).then(|| (&config.files.dir, self.files().unpushed()));
        let prds =
            (config.source == Some(SourceKind::Files)).then(|| (&config.files.prd_dir, self.prd_files().unpushed()));
        let problems = |(dir, found): (&String, Result<_>)| {
            found.unwrap_or_else(|error| vec![Problem { name: dir.clone(), error }])
        };
        tasks.into_iter().chain(prds).flat_map(problems).collect()
    }

    /// Agents start from the remote's base, which is easy to forget when that remote is on this machine.
    pub fn unpushed_commits(&self) -> Option<Problem> {
        let base = self.base()().ok().filter(|_| self.config().forge == ForgeKind::Local)?;
        let range = format!("{}..{}", self.store.branch(&base)?, refs::head(&base));
        let count: usize = self
            .repo
            .git(["rev-list", "--count", &range, "--"])
            .text()
            .ok()?
            .parse()
            .ok()
            .filter(|count| *count > 0)?;
        let error = Error::failed(format!(
            "{base} has {} that the remote lacks, and agents work without them",
            plural(count, "commit")
        ));
        Some(Problem { name: base, error: error.hint("Run `git pull --rebase` and `git push`.") })
    }

    pub fn warn_of_unpushed(&self) {
        self.unpushed().iter().for_each(|problem| self.context.ui.problem(problem));
        self.unpushed_commits().iter().for_each(|problem| self.context.ui.problem(problem));
    }
}
