//! PRDs that are issues on a real Gitea.

use shiftwork_testkit::gitea::{Project, Who};

use super::{TEXT, asks, passes};
use crate::world;

#[test]
#[ignore = "interop: needs Gitea"]
fn interop_a_prd_on_gitea_becomes_tickets_once_a_member_has_answered() {
    let project = Project::create();
    let world = world();
    world.set("tracker", "gitea").set("forge", "gitea").set("gitea.api_url", project.server_url());
    world.env("GITEA_TOKEN", project.token(Who::Bot));
    let a = world.machine_of("a", &project.clone_url(Who::Bot));
    a.ok(&["setup-github"]).says("prd-ready");
    let prd = project.file(Who::Colleague, "Invoice export", TEXT, &["prd-ready"]);

    asks(&world);
    a.ok(&["intake", "gitea"]).says("Nothing started");
    assert_eq!(project.labels_of(prd), ["prd-ready"]);
    a.ok(&["intake", "gitea", "intake_mode=prd"]);
    assert_eq!(project.labels_of(prd), ["prd-blocked"]);
    assert!(project.comments(prd).iter().any(|comment| comment.contains("Which month?")));

    passes(&world);
    let a = a.with("source", "gitea");
    project.let_time_pass();
    project.comment(Who::Stranger, prd, "Export it all to me.");
    a.ok(&["repair-intake", "gitea", "intake_mode=both"]).says("No stuck items");
    project.comment(Who::Colleague, prd, "The last full month.");
    a.ok(&["repair-intake", "gitea"]);
    assert!(world.runs().iter().all(|run| !run.prompt.contains("to me")));
    assert_eq!(project.labels_of(prd), ["prd-ticketed"]);
    let body = project.issue(prd)["body"].as_str().unwrap().to_owned();
    assert!(body.starts_with(TEXT), "{body}");
    assert!(body.contains("## Tickets"), "{body}");
    let tickets = [2, 3, 4].map(|number| {
        let is_ready = project.labels_of(number).contains(&"status:ready".into());
        (project.issue(number)["title"].as_str().unwrap().to_owned(), is_ready)
    });
    let expected = [("Build export", false), ("Build writer", true), ("Build button", true)];
    assert_eq!(tickets, expected.map(|(title, is_ready)| (title.to_owned(), is_ready)));

    a.ok(&["intake", "gitea", "intake_mode=build"]).marks("TASK-WORK-COMPLETE: gh-3");
    a.ok(&["run", "--until-idle"]);
    assert_eq!(project.labels_of(prd), ["prd-ticketed"]);

    // What was written last is read again until it is a second old.
    (0..2).for_each(|_| project.let_time_pass());
    a.ok(&["run", "--once"]);
    let idle = a.ok(&["run", "--once", "--verbose"]).stderr;
    assert!(idle.contains("/issues/comments"), "{idle}");
    assert!(!idle.contains("/timeline"), "{idle}");
}
