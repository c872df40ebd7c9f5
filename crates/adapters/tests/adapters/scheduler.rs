//! What the schedulers render. `tests/cli` installs and runs it.

use shiftwork_adapters::scheduler::Kubernetes;
use shiftwork_core::automation::{Names, Options, Plan, SchedulerKind, Site};
use shiftwork_core::config::ForgeKind;
use shiftwork_core::ports::Scheduler;
use shiftwork_core::{Config, Result};
use shiftwork_git::{Git, Repo};

/// The first entry for Kubernetes, in a clone whose first remote holds the code.
fn rendered(config: &Config, remotes: &[(&str, &str)]) -> Result<String> {
    let dir = tempfile::tempdir().unwrap();
    let remote = remotes[0].1;
    Git::new(dir.path(), ["init", "-q"]).run()?;
    remotes.iter().try_for_each(|(name, url)| Git::new(dir.path(), ["remote", "add", name, url]).run())?;
    let names = Names::new(remote, "web", config);
    let unused = String::new;
    let site = Site { names, remote: remote.into(), program: unused(), dir: unused(), state_dir: unused() };
    let plan = Plan::new(SchedulerKind::Kubernetes, site, Options::default(), config)?;
    Ok(Kubernetes::new(&Repo::discover(dir.path())?, config).render(&plan)?.remove(0).text)
}

#[test]
fn a_runner_clones_an_ssh_remote_from_where_the_config_says_that_gitea_is() {
    let mut config = Config { forge: ForgeKind::Gitea, ..Config::default() };
    config.gitea.api_url = Some("http://code.invalid:3000/git/api/v1".into());
    for (remote, expected) in [
        ("ssh://git@code.invalid:2222/acme/web.git", "'http://code.invalid:3000/git/acme/web.git'"),
        ("https://code.invalid/acme/web.git", "'https://code.invalid/acme/web.git'"),
    ] {
        let entry = rendered(&config, &[("origin", remote)]).unwrap();
        assert!(entry.contains(expected), "{entry}");
    }
}

#[test]
fn leases_on_a_host_that_a_runner_cannot_log_in_to_are_refused() {
    let mut config = Config { forge: ForgeKind::Gitea, ..Config::default() };
    config.lease.home = Some("home".into());
    let with_home = |home| rendered(&config, &[("origin", "https://code.invalid/acme/web"), ("home", home)]);
    assert!(with_home("https://code.invalid/acme/leases").is_ok());
    assert!(with_home("https://other.invalid/acme/leases").unwrap_err().message.contains("`home` is elsewhere"));
}
