//! GitLab as tracker, source of PRDs and forge, through its REST API.

mod api;
mod forge;
mod metadata;
mod names;
mod project;
mod protocol;
mod text;
mod tracker;
mod wire;

use std::sync::Arc;

use shiftwork_core::config::ForgeKind;
use shiftwork_core::ports::{AdapterContext, Capabilities, Forge, PrdSource, Tracker};
use shiftwork_core::text::one_line;
use shiftwork_core::{Config, Error, Result};

use crate::registry::{SourceSupport, TrackerSupport, Vendor};
use crate::setting::given;
use api::Api;
use forge::MergeRequests;
use names::ProjectPath;
use tracker::{Issues, Prds};

pub(crate) const VENDOR: Vendor = Vendor {
    name: "gitlab",
    tracker: Some(TrackerSupport { capabilities, open: |adapters| Ok(adapters.shared(GitLab::new)?.tracker()) }),
    source: Some(SourceSupport {
        role_labels: Some(|config| &config.gitlab.labels.prd),
        open: |adapters| Ok(adapters.shared(GitLab::new)?.source()),
    }),
    forge: Some(|adapters| Ok(adapters.shared(GitLab::new)?.forge())),
};

fn capabilities(config: &Config) -> Capabilities {
    Capabilities::hosted(config.gitlab.labels.build.clone(), true)
}

pub struct GitLab {
    issues: Arc<Issues>,
    prds: Arc<Prds>,
    merge_requests: Arc<MergeRequests>,
}

impl GitLab {
    /// Sends no request.
    pub fn new(cx: &AdapterContext) -> Result<Self> {
        let config = &cx.config.gitlab;
        let web = config.web_root().ok_or_else(|| missing("url", "https://gitlab.com, or to your own server"))?;
        let code = path("project", &config.project)?.ok_or_else(|| missing("project", "a path such as acme/web"))?;
        let queue = path("queue_project", &config.queue_project)?.unwrap_or_else(|| code.clone());
        let fork = path("fork", &config.fork)?.filter(|fork| *fork != code);
        let configured = [&code, &queue].into_iter().chain(&fork).cloned().collect();
        let api = Arc::new(Api::new(cx, web, configured)?);
        let is_forge = cx.config.forge == ForgeKind::GitLab;
        let issues = Arc::new(Issues::new(api.project(&queue), api.project(&code), is_forge, &cx.config));
        Ok(Self {
            prds: Arc::new(Prds::new(issues.clone(), config.labels.prd.clone())),
            issues,
            merge_requests: Arc::new(MergeRequests::new(api.project(&code), fork.map(|fork| api.project(&fork)))),
        })
    }

    pub fn tracker(&self) -> Arc<dyn Tracker> {
        self.issues.clone()
    }

    pub fn source(&self) -> Arc<dyn PrdSource> {
        self.prds.clone()
    }

    pub fn forge(&self) -> Arc<dyn Forge> {
        self.merge_requests.clone()
    }
}

fn path(key: &str, value: &Option<String>) -> Result<Option<ProjectPath>> {
    let Some(text) = given(value) else { return Ok(None) };
    ProjectPath::parse(text.trim_matches('/').trim_end_matches(".git")).map(Some).ok_or_else(|| {
        Error::misconfigured(format!("`{}` cannot name a project on GitLab", one_line(text, 200)))
            .hint(format!("Set `gitlab.{key}` to the path in the project's address, such as acme/tools/web."))
    })
}

fn missing(key: &str, what: &str) -> Error {
    Error::misconfigured(format!("`gitlab.{key}` is not set")).hint(format!("Set it in shiftwork.toml to {what}."))
}
