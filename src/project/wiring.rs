//! Joining the engine to the adapters that the config names.

use std::sync::Arc;

use shiftwork_adapters::local_forge::LocalForge;
use shiftwork_adapters::webhook::Webhook;
use shiftwork_agents::Agents;
use shiftwork_core::Result;
use shiftwork_core::ports::{Forge, Notifier, PrdSource, Tracker};
use shiftwork_engine::{DryRunStore, Engine, Ports};
use shiftwork_exec::{LoggedShell, SystemClock, SystemThreads};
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

    pub fn tracker(&self) -> Result<Arc<dyn Tracker>> {
        self.adapters.tracker()
    }

    pub fn source(&self) -> Result<Option<Arc<dyn PrdSource>>> {
        self.adapters.source()
    }

    pub fn forge(&self) -> Result<Arc<dyn Forge>> {
        self.adapters.forge()
    }

    pub fn webhook(&self) -> Option<Webhook> {
        Webhook::open(&self.cx)
    }

    pub fn local_forge(&self) -> LocalForge {
        LocalForge::new(self.repo.clone(), self.store.clone()).following(self.config(), self.base.clone())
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
            notifier: self.webhook().map(|webhook| Arc::new(webhook) as Arc<dyn Notifier>),
            agent: Arc::new(self.agents()),
            shell: Arc::new(LoggedShell::new(&self.cx, self.repo.clone(), self.runner.clone())),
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
