//! Gitea as tracker, source of PRDs and forge.

mod api;
mod forge;
mod members;
mod refusals;
mod repository;
mod rights;
mod tracker;
mod wire;

use std::sync::Arc;

use shiftwork_core::ports::{AdapterContext, Capabilities, Forge, PrdSource, Tracker};
use shiftwork_core::text::one_line;
use shiftwork_core::{Config, Error, Result};

use crate::hub::names::Repo;
use crate::hub::repos::Repos;
use crate::registry::{SourceSupport, TrackerSupport, Vendor};
use crate::setting::given;
use api::Api;
pub(crate) use api::web_root;
use forge::Pulls;
use tracker::{Issues, Prds};

pub(crate) const VENDOR: Vendor = Vendor {
    name: "gitea",
    tracker: Some(TrackerSupport { capabilities, open: |adapters| Ok(adapters.shared(Gitea::new)?.tracker()) }),
    source: Some(SourceSupport {
        role_labels: Some(|config| &config.gitea.labels.prd),
        open: |adapters| Ok(adapters.shared(Gitea::new)?.source()),
    }),
    forge: Some(|adapters| Ok(adapters.shared(Gitea::new)?.forge())),
};

fn capabilities(config: &Config) -> Capabilities {
    Capabilities::hosted(config.gitea.labels.build.clone(), true)
}

pub struct Gitea {
    issues: Arc<Issues>,
    prds: Arc<Prds>,
    pulls: Arc<Pulls>,
}

impl Gitea {
    /// Sends no request.
    pub fn new(cx: &AdapterContext) -> Result<Self> {
        let config = &cx.config.gitea;
        let address = required("api_url", &config.api_url, "https://git.example.com")?;
        let org = required("org", &config.org, "the repository's owner")?;
        let code = repo(org, required("repo", &config.repo, "the repository's name")?)?;
        let queue = match config.queue_repo.as_deref().map(|name| name.split_once('/').unwrap_or((org, name))) {
            Some((owner, name)) => repo(owner, name)?,
            None => code.clone(),
        };
        let fork = given(&config.fork).map(|whole| whole.split_once('/').unwrap_or(("", whole)));
        let fork = fork.map(|(owner, name)| repo(owner, name)).transpose();
        let fork = fork.map_err(|error| error.hint("Spell `gitea.fork` as owner/repo."))?;
        let api = Arc::new(Api::new(cx, address, Repos::new(code.clone(), queue.clone(), fork))?);
        let issues = Arc::new(Issues::new(&api, &queue, code, &cx.config));
        let prds = Arc::new(Prds::new(issues.clone(), config.labels.prd.clone()));
        Ok(Self { issues, prds, pulls: Arc::new(Pulls::new(&api)) })
    }

    pub fn tracker(&self) -> Arc<dyn Tracker> {
        self.issues.clone()
    }

    pub fn source(&self) -> Arc<dyn PrdSource> {
        self.prds.clone()
    }

    pub fn forge(&self) -> Arc<dyn Forge> {
        self.pulls.clone()
    }
}

fn repo(owner: &str, name: &str) -> Result<Repo> {
    let whole = format!("{owner}/{name}");
    Repo::parse(&whole).ok_or_else(|| {
        Error::misconfigured(format!("`{}` cannot name a repository on Gitea", one_line(&whole, 200)))
            .hint("Spell `gitea.org`, `gitea.repo` and `gitea.queue_repo` as the repository's address does.")
    })
}

fn required<'a>(key: &str, value: &'a Option<String>, what: &str) -> Result<&'a str> {
    given(value).ok_or_else(|| {
        Error::misconfigured(format!("`gitea.{key}` is not set")).hint(format!("Set it in shiftwork.toml to {what}."))
    })
}
