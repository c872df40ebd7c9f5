//! Gitea: bad input against a scripted server, and everything else against a real one.

mod bad_input;
mod interop;

use shiftwork_adapters::Surroundings;
use shiftwork_core::Config;
use shiftwork_lease::ItemId;
use tempfile::TempDir;

fn surroundings(url: &str, org: &str, token: &str, state: &TempDir) -> Surroundings {
    let mut config = Config::default();
    config.gitea.api_url = Some(url.into());
    (config.gitea.org, config.gitea.repo) = (Some(org.into()), Some(shiftwork_testkit::gitea::REPO.into()));
    let mut around = Surroundings::new(config, state.path().into());
    around.variables.insert("GITEA_TOKEN".into(), token.into());
    around
}

fn id(number: u64) -> ItemId {
    ItemId::new(&format!("gh-{number}")).unwrap()
}
