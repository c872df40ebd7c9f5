//! This machine's last conversation about an item. It is a cache: without it the agent starts afresh.

use std::fs;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use shiftwork_core::config::AgentKind;
use shiftwork_core::ports::AgentRequest;
use shiftwork_git::Repo;
use shiftwork_lease::LeaseId;
use shiftwork_lease::ledger::Usage;
use uuid::Uuid;

use super::registry::speaks_acp;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Session {
    pub id: String,
    /// Of all its runs, as the agent counts it.
    pub total: Usage,
}

#[derive(Serialize, Deserialize)]
struct Saved {
    life: LeaseId,
    kind: AgentKind,
    #[serde(default)]
    agent: Option<String>,
    session: Session,
}

pub struct SessionFile {
    /// A job that only reads has none.
    path: Option<PathBuf>,
    life: LeaseId,
    kind: AgentKind,
    agent: Option<String>,
}

impl SessionFile {
    pub fn new(repo: &Repo, request: &AgentRequest, kind: AgentKind) -> Self {
        let path = request.job.writes().then(|| repo.item_dir(&request.item).join("session.json"));
        Self { path, life: request.life.clone(), kind, agent: request.agent.clone() }
    }

    pub fn load(&self) -> Option<Session> {
        let saved: Saved = serde_json::from_slice(&fs::read(self.path.as_ref()?).ok()?).ok()?;
        // The id came from the agent's output, and goes on a command line unless it speaks ACP.
        let is_safe = speaks_acp(self.kind) || Uuid::try_parse(&saved.session.id).is_ok();
        let is_ours = saved.life == self.life && saved.kind == self.kind && saved.agent == self.agent && is_safe;
        is_ours.then_some(saved.session)
    }

    pub fn save(&self, session: &Session) {
        let saved =
            Saved { life: self.life.clone(), kind: self.kind, agent: self.agent.clone(), session: session.clone() };
        if let (Some(path), Ok(bytes)) = (&self.path, serde_json::to_vec(&saved)) {
            let _ = Repo::write_file(path, &bytes);
        }
    }

    pub fn forget(&self) {
        let _ = self.path.as_ref().map(fs::remove_file);
    }
}
