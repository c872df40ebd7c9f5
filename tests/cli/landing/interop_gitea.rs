use serde_json::json;
use shiftwork_testkit::gitea::{Who, eventually};

use super::REWRITES;
use crate::colleagues::team::Team;

/// A chain of four on a protected base, with a round on the second, which the rule lands by `method`.
fn lands_a_chain(method: &str) {
    let team = Team::new();
    let Team { project, world } = &team;
    project.protect(json!({"enable_push": false, "required_approvals": 1, "block_on_rejected_reviews": true}));
    // Gitea itself refuses a force-push to these.
    project.protect(json!({"rule_name": "task/*"}));
    let issues = ["One", "Two", "Three", "Four"].map(|title| team.ready(title));
    issues.windows(2).for_each(|pair| project.depend(pair[1], project, pair[0]));
    world.set("stack.depth", "3").set("merge.when", "approved").set("merge.method", method).agent(REWRITES);
    world.set("checks", r#"["ls gh-*.txt || true"]"#);
    let bot = team.bot();
    bot.settle();
    let pulls = [5, 6, 7, 8];
    let files = |pull: u64| {
        let files = project.get(&format!("/pulls/{pull}/files"));
        Vec::from_iter(files.as_array().unwrap().iter().map(|file| file["filename"].as_str().unwrap().to_owned()))
    };
    let has_own_diffs = || (1..).zip(pulls).all(|(n, pull)| files(pull) == [format!("gh-{n}.txt")]).then_some(());
    eventually("each shows its own diff", has_own_diffs);
    assert_eq!(project.pull(8)["base"]["ref"], "task/gh-3");
    assert_eq!(project.pull(8)["draft"], true);

    project.review(Who::Colleague, 6, "REQUEST_CHANGES", "Once more.", &[]);
    bot.settle();
    assert_eq!(project.read("task/gh-4", "gh-2.txt").unwrap(), "gh-2 respond\n");
    eventually("each still shows its own diff", has_own_diffs);

    project.review(Who::Stranger, 5, "APPROVED", "", &[]);
    bot.settle();
    assert_eq!(project.pull(5)["merged"], false);
    pulls.iter().for_each(|pull| project.review(Who::Colleague, *pull, "APPROVED", "", &[]));
    eventually("the chain has landed", || {
        bot.settle();
        issues.iter().all(|issue| project.issue(*issue)["state"] == "closed").then_some(())
    });
    assert_eq!(Vec::from_iter(project.pulls().iter().map(|pull| pull["merged"] == true)), [true; 4]);
    assert_eq!(project.read("main", "gh-2.txt").unwrap(), "gh-2 respond\n");
    assert_eq!(project.read("main", "gh-4.txt").unwrap(), "gh-4 implement\n");
    assert_eq!(project.last_commit("main").1, if method == "merge" { 2 } else { 1 });
    assert_eq!(world.jobs(), ["implement gh-1", "implement gh-2", "implement gh-3", "implement gh-4", "respond gh-2"]);
}

#[test]
#[ignore = "interop: needs Gitea"]
fn a_chain_of_four_lands_by_merge() {
    lands_a_chain("merge");
}

#[test]
#[ignore = "interop: needs Gitea"]
fn a_chain_of_four_lands_by_squash() {
    lands_a_chain("squash");
}

#[test]
#[ignore = "interop: needs Gitea"]
fn a_chain_of_four_lands_by_rebase() {
    lands_a_chain("rebase");
}

#[test]
#[ignore = "interop: needs Gitea"]
fn review_merge_takes_a_stack_and_never_goes_round_the_protection() {
    let team = Team::new();
    let Team { project, world } = &team;
    project.protect(json!({"required_approvals": 1}));
    let [first, second] = ["One", "Two"].map(|title| team.ready(title));
    project.depend(second, project, first);
    world.set("stack.depth", "3");
    let bot = team.bot();
    bot.settle();
    bot.sw(&["review", "merge", "3", "--force"]).exits(1).says("approval");
    [3, 4].iter().for_each(|pull| project.review(Who::Colleague, *pull, "APPROVED", "", &[]));
    bot.ok(&["review", "merge", "--approved", "--squash"]).says("Merged 2 pull requests");
    bot.settle();
    assert_eq!(project.issue(second)["state"], "closed");
}
