use serde_json::json;
use shiftwork_testkit::gitea::{Who, eventually};

use super::team::Team;

#[test]
#[ignore = "interop: needs Gitea"]
fn p12_what_a_colleague_began_is_theirs_until_a_person_hands_it_over() {
    let team = Team::new();
    let Team { project, world } = &team;
    world.set("intake.repair.stale_after", "0");
    let issue = project.file(Who::Colleague, "Theirs", "Mine.", &["status:in-progress"]);
    let pull = team.their_pull(issue, "my-fix");
    let before = (team.head(pull), project.pull(pull)["body"].clone());
    team.bot().settle();
    team.bot().ok(&["repair-intake", "gitea"]);
    assert_eq!((team.head(pull), project.pull(pull)["body"].clone()), before);
    assert_eq!(world.jobs(), [""; 0]);
    assert_eq!(team.why(issue)["reason"], "colleague put it in progress");

    team.bot().ok(&["retry", "1"]);
    team.bot().settle();
    assert_eq!(project.pulls().len(), 1);
    assert_eq!(project.read("my-fix", "gh-1.txt").unwrap(), "implement\n");
    for commented in [issue, pull] {
        assert!(project.comments(commented)[0].contains("taking this over from colleague"));
    }
    // It is still their pull request.
    project.close(issue);
    team.bot().settle();
    assert_eq!(project.pull(pull)["state"], "open");
}

#[test]
#[ignore = "interop: needs Gitea"]
fn adopt_assigned_and_the_fleets_accounts_adopt_with_a_comment() {
    for (key, value) in [("intake.repair.adopt_assigned", "true"), ("fleet.accounts", r#"["colleague"]"#)] {
        let team = Team::new();
        team.world.set("intake.repair.stale_after", "0").set(key, value);
        let issue = team.project.file(Who::Colleague, "Theirs", "Mine.", &["status:in-progress"]);
        let pull = team.their_pull(issue, "my-fix");
        team.bot().settle();
        assert!(team.project.read("my-fix", "gh-1.txt").is_some(), "{key}");
        assert_eq!(team.project.comments(pull).len(), 1, "{key}");
    }
}

#[test]
#[ignore = "interop: needs Gitea"]
fn an_issue_with_a_colleagues_pull_request_gets_no_second_one() {
    let team = Team::new();
    let Team { project, world } = &team;
    let skipped = team.ready("Skipped");
    let theirs = team.their_pull(skipped, "my-fix");
    team.bot().ok(&["intake", "gitea"]).says(&format!("/pulls/{theirs} open for it"));
    assert_eq!(world.jobs(), [""; 0]);

    let stopped = team.ready("Stopped");
    let running = team.begin(stopped);
    let rival = team.their_pull(stopped, "my-other-fix");
    world.signal("go");
    running.wait().says("someone else has opened a pull request");
    team.bot().settle();
    assert_eq!(project.pulls().len(), 2);
    assert!(team.status(stopped).contains("Shiftwork has stopped"));
    project.close(rival);
    team.bot().settle();
    assert_eq!(team.why(stopped)["verdict"], "in-review");
    assert_eq!(world.jobs(), ["implement gh-3"]);
}

#[test]
#[ignore = "interop: needs Gitea"]
fn ours_is_closed_with_a_comment_once_theirs_has_merged() {
    let team = Team::new();
    let project = &team.project;
    let (issue, ours) = team.in_review();
    project.merge(team.their_pull(issue, "my-fix"), "merge");
    eventually("Gitea closes the issue", || (project.issue(issue)["state"] == "closed").then_some(()));
    team.bot().settle();
    assert_eq!(project.pull(ours)["state"], "closed");
    assert!(project.comments(ours)[0].contains("because #1 is closed"));
    assert!(project.has_branch("task/gh-1"));
}

#[test]
#[ignore = "interop: needs Gitea"]
fn whoever_assigns_the_issue_to_themselves_stops_the_agent() {
    let team = Team::new();
    let issue = team.ready("Taken");
    let running = team.begin(issue);
    team.project.edit(Who::Colleague, issue, json!({"assignees": ["colleague"]}));
    running.wait().says("assigned it to themselves");
    team.world.signal("go");
    team.bot().settle();
    assert_eq!(team.why(issue)["verdict"], "taken");
    assert_eq!(team.project.pulls().len(), 0);
    assert!(team.status(issue).contains("colleague was assigned"));
}

#[test]
#[ignore = "interop: needs Gitea"]
fn an_issue_that_is_closed_during_the_run_and_reopened_is_in_a_true_state() {
    let team = Team::new();
    let project = &team.project;
    let issue = team.ready("Closed");
    let running = team.begin(issue);
    project.close(issue);
    assert!(!running.wait().stdout.contains("STOLEN"));
    project.edit(Who::Colleague, issue, json!({"state": "open"}));
    assert_eq!(project.labels_of(issue), [""; 0]);
    assert_eq!(team.why(issue)["verdict"], "draft");
    assert!(team.status(issue).contains("Mark it ready"));
    team.world.signal("go");
    team.bot().ok(&["ready", "1"]);
    team.bot().settle();
    assert_eq!(project.read("task/gh-1", "work.txt").unwrap(), "implement\nimplement\n");
}

#[test]
#[ignore = "interop: needs Gitea"]
fn a_reopened_issue_that_keeps_its_done_label_needs_a_person() {
    let team = Team::new();
    let (issue, pull) = team.in_review();
    team.project.merge(pull, "squash");
    team.bot().settle();
    team.project.edit(Who::Colleague, issue, json!({"state": "open"}));
    team.bot().settle();
    let listed = &team.bot().json(&["status"])["needs_person"][0];
    assert_eq!((&listed["verdict"], &listed["next"]), (&json!("reopened"), &json!("shiftwork ready gh-1")));
    team.bot().ok(&["ready", "gh-1"]);
    assert_eq!(team.project.labels_of(issue), ["status:ready"]);
}

#[test]
#[ignore = "interop: needs Gitea"]
fn p8_colleagues_and_finished_work_add_at_most_one_request_to_an_idle_tick() {
    let team = Team::new();
    let Team { project, world } = &team;
    project.commit("dev", "dev.txt", "Dev.\n");
    world.set("base", "dev").set("deploy.branches.dev", "dev").set("deploy.branches.production", "main");
    let requests = || {
        // What changed in the last second is read again.
        (0..2).for_each(|_| project.let_time_pass());
        team.bot().settle();
        let said = team.bot().ok(&["run", "--once", "--verbose"]).stderr;
        assert!(!said.contains("PATCH "), "{said}");
        let count = said.matches(project.server_url()).count();
        println!("REQUESTS {count}");
        count
    };
    let (issue, _) = team.in_review();
    let alone = requests();
    let (_, merged) = team.in_review();
    project.merge(merged, "squash");
    project.comment(Who::Colleague, issue, "@owner have you seen this?");
    project.file(Who::Colleague, "Theirs", "Mine.", &["status:in-progress"]);
    team.their_pull(team.ready("Skipped"), "my-fix");
    team.bot().settle();
    let among_colleagues = requests();
    assert!(among_colleagues <= alone + 1, "{alone} and {among_colleagues}");
}

#[test]
#[ignore = "interop: needs Gitea"]
fn a_colleagues_pull_request_from_the_items_own_branch_stays_theirs() {
    let team = Team::new();
    let Team { project, world } = &team;
    let issue = team.ready("Shared");
    let running = team.begin(issue);
    let theirs = team.their_pull(issue, "task/gh-1");
    world.signal("go");
    running.wait().says("someone else has opened a pull request");
    team.bot().sw(&["retry", "1", "--fresh"]).says("would delete `task/gh-1`");
    team.bot().ok(&["retry", "1"]);
    team.bot().settle();
    assert!(project.comments(theirs)[0].contains("taking this over from colleague"));
    project.close(issue);
    team.bot().settle();
    assert_eq!(project.pull(theirs)["state"], "open");
}
