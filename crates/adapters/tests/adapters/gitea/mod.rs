//! Gitea: bad input against a scripted server, and everything else against a real one.

mod bad_input;
mod images;
mod interop;

use shiftwork_core::Config;
use shiftwork_core::ports::AdapterContext;
use shiftwork_lease::ItemId;
use tempfile::TempDir;

fn surroundings(url: &str, org: &str, token: &str, state: &TempDir) -> AdapterContext {
    let mut config = Config::default();
    config.gitea.api_url = Some(url.into());
    config.gitea.org = Some(org.into());
    config.gitea.repo = Some(shiftwork_testkit::gitea::REPO.into());
    let mut cx = AdapterContext::new(config, state.path().into(), std::sync::Arc::new(shiftwork_exec::SystemClock));
    cx.variables.insert("GITEA_TOKEN".into(), token.into());
    cx
}

fn id(number: u64) -> ItemId {
    ItemId::new(&format!("gh-{number}")).unwrap()
}
