//! Joining the engine to the adapters that the config names.

use std::sync::Arc;

use shiftwork_adapters::confluence::ConfluenceSource;
use shiftwork_adapters::files::{FilesSource, FilesTracker};
use shiftwork_adapters::gitea::Gitea;
use shiftwork_adapters::github::GitHub;
use shiftwork_adapters::jira::JiraTracker;
use shiftwork_adapters::linear::{LinearSource, LinearTracker};
use shiftwork_adapters::local_forge::LocalForge;
use shiftwork_adapters::notion::NotionSource;
use shiftwork_agents::Agents;
use shiftwork_core::config::{ForgeKind, SourceKind, TrackerKind};
use shiftwork_core::ports::{Forge, PrdSource, Tracker, Workspace};
use shiftwork_core::{Error, Result};
use shiftwork_engine::{DryRunStore, Engine, Ports};
use shiftwork_exec::{SystemClock, SystemThreads};
use shiftwork_lease::{Identity, Leases, RefStore};

use super::Project;
use crate::board::Board;

impl Project<'_> {
    pub fn leases(&self) -> Leases {
        if self.context.dry_run { self.unpushed_leases() } else { self.leases_on(self.store.clone()) }
    }

    /// Whatever is done with one of these, nothing is sent.
    pub fn unpushed_leases(&self) -> Leases {
        self.leases_on(Arc::new(DryRunStore(self.store.clone())))
    }

    fn leases_on(&self, store: Arc<dyn RefStore>) -> Leases {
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
        Agents::new(&self.cx, self.repo.clone(), self.runner.clone())
    }

    pub fn github(&self) -> Result<&GitHub> {
        self.github.get_or_init(|| GitHub::new(&self.cx)).as_ref().map_err(Error::clone)
    }

    fn gitea(&self) -> Result<&Gitea> {
        self.gitea.get_or_init(|| Gitea::new(&self.cx)).as_ref().map_err(Error::clone)
    }

    /// Gives the branch that holds task files and PRD files.
    pub(super) fn base(&self) -> Arc<dyn Fn() -> Result<String> + Send + Sync> {
        let (base, workspace) = (self.config().base.clone(), self.workspace.clone());
        Arc::new(move || base.clone().map_or_else(|| workspace.default_branch(), Ok))
    }

    pub(super) fn files(&self) -> &Arc<FilesTracker> {
        self.files.get_or_init(|| {
            Arc::new(FilesTracker::new(self.repo.clone(), self.store.clone(), self.config(), self.base()))
        })
    }

    pub(super) fn prd_files(&self) -> FilesSource {
        FilesSource::new(self.repo.clone(), self.store.clone(), self.config(), self.base())
    }

    pub fn linear_source(&self) -> Result<LinearSource> {
        LinearSource::new(&self.cx)
    }

    pub fn source(&self) -> Result<Option<Arc<dyn PrdSource>>> {
        let Some(kind) = self.config().source else { return Ok(None) };
        Ok(Some(match kind {
            SourceKind::Files => Arc::new(self.prd_files()),
            SourceKind::GitHub => self.github()?.source(),
            SourceKind::Linear => Arc::new(self.linear_source()?),
            SourceKind::Notion => Arc::new(NotionSource::new(&self.cx)?),
            SourceKind::Confluence => Arc::new(ConfluenceSource::new(&self.cx)?),
        }))
    }

    pub fn tracker(&self) -> Result<Arc<dyn Tracker>> {
        Ok(match self.config().tracker {
            TrackerKind::Files => self.files().clone(),
            TrackerKind::GitHub => self.github()?.tracker(),
            TrackerKind::Gitea => self.gitea()?.tracker(),
            TrackerKind::Jira => Arc::new(JiraTracker::new(&self.cx)?),
            TrackerKind::Linear => Arc::new(LinearTracker::new(&self.cx)?),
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
        Ok(Board::new(self.name(), self.repo.clone(), self.cx.secrets.clone(), Arc::new(self.engine_with_prds()?)))
    }

    fn assemble(&self, source: Option<Arc<dyn PrdSource>>, plan_in_dry_run: bool) -> Result<Engine> {
        let ports = Ports {
            store: self.store.clone(),
            clock: self.cx.clock.clone(),
            threads: Arc::new(SystemThreads),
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
            secrets: self.cx.secrets.clone(),
            dry_run: self.context.dry_run,
            plan_in_dry_run,
            shutdown: self.context.shutdown.clone(),
        };
        Ok(Engine::new(ports, settings))
    }
}
