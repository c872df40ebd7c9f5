//! The workflows and manifests that run Shiftwork on machines that come and go.

mod interop;
mod runners;

use std::collections::BTreeMap;

use serde_json::Value;
use shiftwork_testkit::world::{Machine, Ran, World};

use crate::automations::with_stand_ins as world;
use crate::support::files_in;

const ACTIONS: &str = "github-actions";
const GITLAB_CI: &str = "gitlab-ci";
const GITLAB_ADDRESS: &str = "https://gitlab.invalid/acme/tools/web.git";
const KUBERNETES: &str = "kubernetes";
/// Git is told to go to the scenario's own remote instead.
const ADDRESS: &str = "https://github.invalid/acme/web.git";
/// What a shell, Actions, Kubernetes, YAML or `printf` would make something of.
const ODD_ADDRESS: &str = "https://github.invalid/a'b \"c\" #d/${{ github.sha }}$(touch ran)$$HOME`id`%s.git";
const EVERY_JOB: &str = "source = 'files'\nqa.start = 'true'\n";

fn folder(scheduler: &str) -> &'static str {
    match scheduler {
        ACTIONS => ".github/workflows",
        GITLAB_CI => ".gitlab/shiftwork",
        _ => ".sdlc/kubernetes",
    }
}

/// A clone of a project that seems to be hosted at `address`.
fn hosted<'w>(world: &'w World, address: &str, config: &str) -> Machine<'w> {
    let a = world.push_files([("shiftwork.toml", config)]).machine("a");
    a.git(&["config", "--global", &format!("url.{}.insteadOf", world.remote().display()), address]);
    a.git(&["remote", "set-url", "origin", address]);
    a
}

fn set_up(machine: &Machine<'_>, scheduler: &str, more: &[&str]) -> Ran {
    machine.sw(&[&["setup-automations", "--scheduler", scheduler], more].concat())
}

fn files(machine: &Machine<'_>, scheduler: &str) -> BTreeMap<String, String> {
    files_in(&machine.dir.join(folder(scheduler)))
}

fn document(machine: &Machine<'_>, scheduler: &str, job: &str) -> Value {
    let (_, text) = files(machine, scheduler).into_iter().find(|(name, _)| name.contains(job)).expect(job);
    serde_saphyr::from_str(&text).unwrap()
}

#[test]
fn setup_updates_one_set_of_files_and_tear_down_removes_only_those() {
    for (scheduler, extension, count) in [(ACTIONS, "yml", 5), (KUBERNETES, "yaml", 6)] {
        let world = world();
        let a = hosted(&world, ADDRESS, EVERY_JOB).env("GH_TOKEN", "the-users-token");
        for name in ["ci", "lisa-auto-acme-web-admin-intake-tickets"] {
            a.write(&format!("{}/{name}.{extension}", folder(scheduler)), "# A colleague's.\r\n");
        }
        let others = files(&a, scheduler);
        set_up(&a, scheduler, &[]).exits(0).says("Nothing changes until you").says("GH_TOKEN");
        let first = files(&a, scheduler);
        assert_eq!(first.len(), others.len() + count);
        assert!(!format!("{first:?}").contains("the-users-token"));
        set_up(&a, scheduler, &[]).exits(0);
        assert_eq!(files(&a, scheduler), first);

        set_up(&a, scheduler, &["auto-start-prds=true"]).exits(0);
        assert!(files(&a, scheduler).keys().eq(first.keys()));
        assert!(document(&a, scheduler, "exploratory-prds").to_string().contains("prd_ready=true"));
        a.ok(&["tear-down-automations", "--scheduler", scheduler]);
        assert_eq!(files(&a, scheduler), others);
    }
}

#[test]
fn the_address_loses_its_login_and_keeps_a_name_that_a_secret_happens_to_have() {
    let world = world();
    let a = hosted(&world, "https://me:open-sesame@github.invalid/acme/storefront.git", "");
    set_up(&a.env("SONAR_PROJECT_KEY", "storefront"), ACTIONS, &[]).exits(0);
    let workflow = &files(&a, ACTIONS)["lisa-auto-acme-storefront-intake-tickets.yml"];
    assert!(workflow.contains("'https://github.invalid/acme/storefront.git'"), "{workflow}");
    assert!(!workflow.contains("open-sesame"), "{workflow}");
}

#[test]
fn the_service_replaces_the_cron_jobs_and_the_users_image_stays() {
    let world = world();
    let a = hosted(&world, ADDRESS, EVERY_JOB);
    set_up(&a, KUBERNETES, &[]).exits(0);
    let edited = files(&a, KUBERNETES)["kustomization.yaml"].replace("newTag: latest", "newTag: mine");
    a.write(".sdlc/kubernetes/kustomization.yaml", &edited);
    set_up(&a, KUBERNETES, &["--service", "--workers", "3"]).exits(0);
    assert!(files(&a, KUBERNETES).keys().eq(["kustomization.yaml", "lisa-auto-acme-web-service.yaml"]));
    assert_eq!(document(&a, KUBERNETES, "kustomization")["images"][0]["newTag"], "mine");
    assert_eq!(document(&a, KUBERNETES, "service")["spec"]["replicas"], 3);
    a.ok(&["tear-down-automations"]).says("also has jobs in kubernetes");
    a.ok(&["tear-down-automations", "--scheduler", KUBERNETES]).says("kubectl delete");
    assert!(!format!("{:?}", files(&a, KUBERNETES)).contains("lisa-auto"));
    set_up(&a, KUBERNETES, &[]).exits(0);
    assert_eq!(document(&a, KUBERNETES, "kustomization")["images"][0]["newTag"], "mine");
}

#[test]
fn a_setup_that_would_lose_work_or_show_a_token_is_refused() {
    for scheduler in [ACTIONS, KUBERNETES] {
        let world = world();
        let a = hosted(&world, ADDRESS, "");
        let refused = |machine: &Machine<'_>, why: &str| drop(set_up(machine, scheduler, &[]).exits(2).says(why));
        refused(&a.with("lease.checkpoints", "local"), "lost with a runner's disk");
        a.git(&["remote", "add", "leases", &world.remote().to_string_lossy()]);
        refused(&a.with("lease.authority", "leases"), "a runner cannot reach");
        refused(&world.machine("b"), "a runner cannot reach");
        assert_eq!(files(&a, scheduler), BTreeMap::new());
        set_up(&hosted(&world, "https://git.invalid/acme/web.git", ""), scheduler, &[]).says(if scheduler == ACTIONS {
            "is not on GitHub"
        } else {
            "keys: GIT_TOKEN"
        });
    }
}

#[test]
fn gitlabs_jobs_run_only_on_their_own_schedule_and_in_a_stage_that_the_project_has() {
    set_up(&hosted(&world(), ADDRESS, ""), GITLAB_CI, &[]).exits(2).says("is not on GitLab");
    let world = world();
    let config = "forge = 'gitlab'\ngitlab.url = 'https://gitlab.invalid:8443/lab'";
    let a = hosted(&world, "git@gitlab.invalid:acme/tools/web.git", config);
    a.write(".gitlab-ci.yml", "stages: [.pre, verify, deploy]\nlint:\n  script: !reference [.setup, script]\n");
    let name = "lisa-auto-tools-web-intake-tickets";
    set_up(&a, GITLAB_CI, &[])
        .exits(0)
        .says("GITLAB_TOKEN")
        .says(&format!("glab schedule create --description {name} --cron"));
    let jobs = document(&a, GITLAB_CI, "intake-tickets");
    let shared = &jobs[format!(".{name}")];
    assert_eq!(shared["stage"], "verify");
    assert!(shared["rules"][0]["if"].as_str().unwrap().ends_with(&format!("DESCRIPTION == \"{name}\"")), "{shared}");
    assert!(
        jobs[name]["script"].to_string().contains("'https://gitlab.invalid:8443/lab/acme/tools/web.git'"),
        "{jobs}"
    );
    a.ok(&["tear-down-automations", "--scheduler", GITLAB_CI]).says("Delete the pipeline schedules");
    assert_eq!(files(&a, GITLAB_CI), BTreeMap::new());
}
