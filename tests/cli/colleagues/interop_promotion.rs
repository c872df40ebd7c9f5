use shiftwork_testkit::gitea::Who;
use shiftwork_testkit::world::task_file;

use super::team::Team;

/// Work goes to `dev`, and from there to `stg` and `main`. Each item makes two commits.
fn staged() -> Team {
    let team = Team::new();
    team.project.commit("main", "list.txt", "0\n");
    for (environment, branch) in [("dev", "dev"), ("staging", "stg"), ("production", "main")] {
        team.world.set(&format!("deploy.branches.{environment}"), branch);
        git(&team, branch, &[]);
    }
    let script = r#"echo one >"$SHIFTWORK_ITEM.txt"; git add .; git commit -qm First; echo two >"$SHIFTWORK_ITEM.md""#;
    team.world.set("base", "dev").agent(script);
    team
}

/// The colleague runs git on `branch`, which starts from `main` if it is new, and pushes.
fn git(team: &Team, branch: &str, commands: &[&[&str]]) {
    let clone = team.colleague();
    clone.git(&["fetch", "--quiet"]);
    let start = if team.project.has_branch(branch) { branch } else { "main" };
    clone.git(&["checkout", "--quiet", "-B", branch, &format!("origin/{start}")]);
    commands.iter().for_each(|command| drop(clone.git(command)));
    clone.git(&["push", "--quiet", "origin", branch]);
}

/// An issue that is merged into `dev` and closed out.
fn on_dev(team: &Team, style: &str) -> u64 {
    let (issue, pull) = team.in_review();
    team.project.merge(pull, style);
    team.bot().ok(&["task-close-out", &issue.to_string()]);
    issue
}

/// A clone that has seen nothing of the work so far takes one tick.
fn tick_elsewhere(team: &Team, name: &str) {
    team.world.machine_of(name, &team.project.clone_url(Who::Bot)).settle();
}

#[test]
#[ignore = "interop: needs Gitea"]
fn an_item_advances_through_each_environment_and_frees_its_dependants_at_the_last() {
    let team = staged();
    let project = &team.project;
    let first = on_dev(&team, "merge");
    let second = team.ready("Second");
    project.depend(second, project, first);
    team.bot().settle();
    assert_eq!(project.labels_of(first), ["status:on-dev"]);
    assert_eq!(team.why(second)["needs_person"], true);

    git(&team, "stg", &[&["merge", "--quiet", "--no-ff", "--no-edit", "origin/dev"]]);
    tick_elsewhere(&team, "b");
    assert_eq!(project.labels_of(first), ["status:on-stg"]);
    assert_eq!(team.world.jobs().len(), 1);

    git(&team, "main", &[&["merge", "--quiet", "origin/stg"]]);
    team.bot().settle();
    assert_eq!(
        (project.issue(first)["state"].as_str(), project.labels_of(first)),
        (Some("closed"), vec!["status:done".into()])
    );
    assert!(team.status(first).contains("has reached `main`"));
    assert_eq!(project.comments(first).len(), 1);
    assert_eq!(team.world.jobs().len(), 2);
}

#[test]
#[ignore = "interop: needs Gitea"]
fn a_cherry_pick_takes_one_item_on_and_a_squash_the_rest_although_their_lines_have_changed() {
    let team = staged();
    let project = &team.project;
    let [rebased, squashed] = ["rebase", "squash"].map(|style| on_dev(&team, style));
    git(&team, "main", &[&["cherry-pick", "origin/dev"]]);
    git(&team, "main", &[&["cherry-pick", "origin/dev~1"]]);
    tick_elsewhere(&team, "b");
    assert_eq!(project.issue(squashed)["state"], "closed");
    assert_eq!(project.labels_of(rebased), ["status:on-dev"], "only one of its two commits is there");

    project.commit("dev", &format!("gh-{rebased}.txt"), "Rewritten.\n");
    git(&team, "main", &[&["merge", "--quiet", "--squash", "origin/dev"], &["commit", "--quiet", "-m", "Release"]]);
    tick_elsewhere(&team, "c");
    assert_eq!(project.issue(rebased)["state"], "closed");
}

#[test]
#[ignore = "interop: needs Gitea"]
fn a_change_that_is_reverted_on_the_way_is_not_promoted() {
    let team = staged();
    let issue = on_dev(&team, "squash");
    git(&team, "dev", &[&["revert", "--no-edit", "HEAD"]]);
    git(&team, "main", &[&["merge", "--quiet", "origin/dev"]]);
    team.bot().settle();
    assert_eq!(team.project.labels_of(issue), ["status:on-dev"]);
    assert!(team.status(issue).contains("reverted on dev"));
    assert_eq!(team.bot().json(&["status"])["needs_person"][0]["verdict"], "reverted");
}

#[test]
#[ignore = "interop: needs Gitea"]
fn a_revert_that_makes_a_task_file_ready_again_starts_no_agent() {
    let team = Team::new();
    team.world.set("tracker", "files");
    for (path, text) in [task_file("T-1", "status: ready"), task_file("T-2", "status: ready\ndepends_on: [T-1]")] {
        team.project.commit("main", &path, &text);
    }
    team.bot().settle();
    team.project.merge(1, "squash");
    git(&team, "main", &[&["revert", "--no-edit", "HEAD"]]);
    team.bot().settle();
    assert_eq!(team.world.jobs(), ["implement T-1"]);
    assert_eq!(team.bot().verdict("T-1"), "reverted");
}

#[test]
#[ignore = "interop: needs Gitea"]
fn a_change_whose_file_was_renamed_is_promoted_by_the_squash_and_not_by_a_hotfix() {
    let team = staged();
    let issue = on_dev(&team, "squash");
    git(&team, "dev", &[&["mv", "gh-1.txt", "moved.txt"], &["commit", "--quiet", "-m", "Move"]]);
    team.project.commit("main", "gh-1.txt", "A hotfix.\n");
    git(&team, "main", &[&["rm", "--quiet", "gh-1.txt"], &["commit", "--quiet", "-m", "Undo the hotfix"]]);
    team.bot().settle();
    assert_eq!(team.project.labels_of(issue), ["status:on-dev"]);
    git(&team, "main", &[&["merge", "--quiet", "--squash", "origin/dev"], &["commit", "--quiet", "-m", "Release"]]);
    team.bot().settle();
    assert_eq!(team.project.issue(issue)["state"], "closed");
}
