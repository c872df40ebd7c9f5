//! From a remote's address to a working set-up.

use shiftwork_testkit::gitlab::PROJECT;
use shiftwork_testkit::world::{Machine, World};

use super::{READY, on_gitlab, reachable};
use crate::world;

/// A clone that seems to come from `address`.
fn cloned_from<'w>(world: &'w World, address: &str) -> Machine<'w> {
    let a = world.machine("a");
    a.git(&["config", "--global", &format!("url.{}.insteadOf", world.remote().display()), address]);
    a.git(&["remote", "set-url", "origin", address]);
    a
}

#[test]
fn init_finds_a_server_of_ones_own_and_creates_the_labels() {
    let world = world();
    let gitlab = reachable(&world);
    let a = cloned_from(&world, &format!("{}/{PROJECT}.git", gitlab.url()));
    a.commit(".gitlab-ci.yml", "test:\n  script: exit 0\n");
    a.sw(&["init"]).exits(1).says("that `gitlab.url` has any folder");
    let written = std::fs::read_to_string(a.dir.join("shiftwork.toml")).unwrap();
    let origin = gitlab.server().url();
    assert!(written.contains("tracker = \"gitlab\"\nforge = \"gitlab\"\n"), "{written}");
    assert!(written.contains(&format!("url = \"{origin}\"")), "{written}");
    a.write("shiftwork.toml", &written.replace(&origin, &gitlab.url()));
    a.ok(&["init"]);
    gitlab.member().file("Retry uploads", "", READY);
    a.ok(&["list"]).says("gl-1");
    a.ok(&["setup-github"]).says("Created prd-ready").says("left as they are: status:ready");
}

#[test]
fn the_project_comes_from_the_remote_and_the_token_goes_to_no_server_that_the_config_does_not_name() {
    for (address, url) in
        [("git@gitlab.com:acme/tools/web.git", "https://gitlab.com"), ("https://gitlab.invalid/acme/tools/web", "")]
    {
        let world = world();
        let a = cloned_from(&world, address).with("tracker", "gitlab");
        a.ok(&["config"]).says(PROJECT);
        match url {
            "" => a.sw(&["list"]).exits(2).says("`gitlab.url` is not set"),
            url => a.ok(&["config"]).says(url),
        };
    }
}

#[test]
fn a_refused_token_is_named_and_never_printed() {
    let world = world();
    let _gitlab = on_gitlab(&world);
    let a = world.machine("a").env("GITLAB_TOKEN", "not-the-right-token");
    for command in [&["run", "--once", "--verbose"][..], &["list"], &["status"], &["doctor"], &["intake", "gitlab"]] {
        let ran = a.sw(command).exits(1).says("rejected the token from GITLAB_TOKEN");
        assert!(!(ran.stdout + &ran.stderr).contains("not-the-right-token"));
    }
}
