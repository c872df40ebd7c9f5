//! What the schedulers render. `tests/cli` installs and runs it.

use shiftwork_adapters::scheduler::Kubernetes;
use shiftwork_core::Config;
use shiftwork_core::automation::{Names, Options, Plan, SchedulerKind, Site};
use shiftwork_core::config::ForgeKind;
use shiftwork_core::ports::Scheduler;
use shiftwork_git::{Git, Repo};

#[test]
fn a_runner_clones_an_ssh_remote_from_where_the_config_says_that_gitea_is() {
    let mut config = Config { forge: ForgeKind::Gitea, ..Config::default() };
    config.gitea.api_url = Some("http://code.invalid:3000/git/api/v1".into());
    for (remote, expected) in [
        ("ssh://git@code.invalid:2222/acme/web.git", "'http://code.invalid:3000/git/acme/web.git'"),
        ("https://code.invalid/acme/web.git", "'https://code.invalid/acme/web.git'"),
    ] {
        let dir = tempfile::tempdir().unwrap();
        Git::new(dir.path(), ["init", "-q"]).run().unwrap();
        Git::new(dir.path(), ["remote", "add", "origin", remote]).run().unwrap();
        let (names, unused) = (Names::new(remote, "web", &config), String::new);
        let site = Site { names, remote: remote.into(), program: unused(), dir: unused(), state_dir: unused() };
        let plan = Plan::new(SchedulerKind::Kubernetes, site, Options::default(), &config).unwrap();
        let entries = Kubernetes::new(&Repo::discover(dir.path()).unwrap(), &config).render(&plan).unwrap();
        assert!(entries[0].text.contains(expected), "{}", entries[0].text);
    }
}
