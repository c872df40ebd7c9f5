//! Questions, blocks and stalled issues.

use serde_json::json;
use shiftwork_testkit::github::{FakeGitHub, MEMBER, Merge};
use shiftwork_testkit::server::Fault;
use shiftwork_testkit::world::DILIGENT;

use super::{READY, TWO_DAYS, on_github};
use crate::{ASKS, world};

/// The first comment on the issue says where the work stands, and these are the others.
fn notes(github: &FakeGitHub) -> Vec<String> {
    let comments = github.issue(1).comments;
    assert!(comments[0].1.contains("] Status: "), "{comments:?}");
    comments.into_iter().skip(1).map(|(_, text)| text).collect()
}

#[test]
fn a_question_goes_on_the_issue_once_and_only_a_trusted_comment_answers_it() {
    let world = world();
    let github = on_github(&world);
    github.member().file("Paint it", "", READY);
    let a = world.agent(ASKS).machine("a");
    let b = world.machine("b");
    a.settle();
    github.stranger().comment(1, "[Shiftwork] Black.");
    b.settle();
    let issue = github.issue(1);
    assert_eq!((issue.labels, notes(&github).len(), world.runs().len()), (vec!["status:blocked".into()], 2, 2));
    assert!(notes(&github)[0].starts_with("[Shiftwork] The agent asks: Which colour?"));

    github.age(TWO_DAYS);
    assert_eq!(b.json(&["repair-intake", "github"])["repair"]["outcome"], "noted");
    assert_eq!(notes(&github).len(), 2, "an equal note is edited, not posted again");
    world.agent(DILIGENT);
    github.member().comment(1, "Blue.");
    b.ok(&["repair-intake", "github"]).marks("TASK-WORK-COMPLETE");
    assert!(world.last_prompt().contains("Blue."));
    assert!(!world.last_prompt().contains("Black."));
}

#[test]
fn notes_have_lisas_prefix_only_while_the_project_has_a_lisa_config_and_are_still_known_afterwards() {
    let world = world();
    let github = on_github(&world);
    github.member().file("Paint it", "", READY);
    let a = world.agent(ASKS).machine("a");
    a.write(".lisa.config.json", "{}");
    a.settle();
    let note = notes(&github).remove(0);
    assert!(note.starts_with("[lisa-repair-intake] The agent asks: Which colour?"), "{note:?}");

    std::fs::remove_file(a.dir.join(".lisa.config.json")).unwrap();
    let runs = world.jobs();
    a.settle();
    a.ok(&["repair-intake", "github"]);
    assert_eq!(notes(&github), [note], "it is not posted again");
    assert_eq!(world.jobs(), runs, "it is not taken for an answer");

    github.age(TWO_DAYS);
    a.ok(&["repair-intake", "github"]);
    let comments = notes(&github);
    assert_eq!(comments.len(), 1, "it is edited in place");
    assert!(comments[0].starts_with("[Shiftwork] The agent asks: Which colour?"), "{comments:?}");
}

#[test]
fn machines_with_accounts_of_their_own_do_not_take_each_others_notes_for_answers() {
    let world = world();
    let github = on_github(&world);
    github.member().file("Paint it", "", READY);
    let a = world.agent(ASKS).machine("a");
    let b = world.machine("b").env("GH_TOKEN", &github.app_token()).with("trust.users", r#"["worker"]"#);
    for machine in [&a.with("trust.users", r#"["github-actions"]"#), &b].iter().cycle().take(6) {
        machine.settle();
    }
    assert_eq!((world.runs().len(), notes(&github).len()), (2, 1));
}

#[test]
fn a_person_who_blocks_a_running_item_stops_it_and_ready_again_frees_it() {
    let world = world();
    let github = on_github(&world);
    github.member().file("Paint it", "", READY);
    let a = world.set("poll", "200ms").agent("echo x >half.txt; signal started; await never").machine("a");
    let running = a.spawn(&["run", "--until-idle"]);
    world.await_signal("started");
    github.member().label(1, "status:blocked");
    running.wait().exits(0).says("a person blocked it");
    assert_eq!(world.phase("gh-1"), "blocked");
    world.agent(DILIGENT);
    ["status:blocked", "status:in-progress"].iter().for_each(|label| github.member().unlabel(1, label));
    github.member().label(1, "status:ready");
    world.machine("b").settle();
    assert!(world.file("task/gh-1", "half.txt").is_some());
}

#[test]
fn a_block_that_the_tracker_failed_to_take_is_finished_with_no_new_run() {
    let world = world();
    let github = on_github(&world);
    github.member().file("Paint it", "", READY);
    let a = world.agent(&ASKS.replace("\"question\"", "\"needs_person\":true,\"question\"")).machine("a");
    github.server().inject_when(
        |request| request.method == "POST" && request.body.to_string().contains("status:blocked"),
        usize::MAX,
        Fault::status(502),
    );
    a.sw(&["run", "--once"]).exits(1);
    github.server().heal();
    a.settle();
    let issue = github.issue(1);
    assert_eq!((world.runs().len(), notes(&github).len(), issue.labels), (1, 1, vec!["status:blocked".into()]));
}

#[test]
fn a_stalled_issue_of_the_fleet_resumes_on_its_own_pull_request_and_an_assigned_one_is_left_alone() {
    let world = world();
    let github = on_github(&world);
    let person = github.member();
    let stalled = person.file("Stalled", "", &["status:in-progress"]);
    let theirs = person.file("Theirs", "", &["status:in-progress"]);
    person.assign(theirs, "other");
    github.push("feature/retry", "begun.txt", "x");
    person.link_branch(stalled, "feature/retry");
    let pull = person.open_pull("Begun", "A start, by hand.", "feature/retry", "main");
    let a = world.set("fleet.accounts", &format!(r#"["{MEMBER}"]"#)).machine("a");
    a.ok(&["repair-intake", "github"]).says("No stuck items actionable");
    github.age(TWO_DAYS);
    let report = a.json(&["repair-intake", "github"]);
    assert_eq!((&report["resumed"][0]["id"], &report["active"][0]["id"]), (&json!("gh-1"), &json!("gh-2")));
    assert_eq!(github.pulls().len(), 1);
    assert!(github.pull(pull).body.contains("\n\nA start, by hand.\n\n<!-- sdlc-lease: task=gh-1"));
    assert!(world.file("feature/retry", "begun.txt").is_some());
    assert!(world.file("feature/retry", "gh-1.txt").is_some());
    a.ok(&["repair-intake", "github", "stale_after=0"]).says("assigned to other");
    person.merge(pull, Merge::Commit);
    a.settle();
    assert!(github.issue(stalled).closed.is_some());
    assert!(world.tip("refs/heads/feature/retry").is_some());
}

#[test]
fn p5_a_role_that_lands_after_the_close_out_starts_no_second_job() {
    let world = world();
    let github = on_github(&world);
    github.member().file("Paint it", "", READY);
    let a = world
        .set("deploy.branches.dev", "main")
        .set("hooks.notify", "echo $SHIFTWORK_EVENT >>$WORLD/told")
        .machine("a");
    a.settle();
    github.member().merge(2, Merge::Squash);
    a.settle();
    github.person("worker").unlabel(1, "status:on-dev");
    github.person("worker").label(1, "status:in-progress");
    github.age(TWO_DAYS);
    a.settle();
    assert_eq!((a.verdict("gh-1").as_str(), world.runs().len()), ("reopened", 1));
    assert_eq!(world.read("told"), "review\nreopened\n");
    a.ok(&["retry", "gh-1"]);
    a.settle();
    assert_eq!(world.jobs()[1], "implement gh-1");
}

#[test]
fn a_colleague_who_takes_over_blocks_or_opts_out_has_the_last_word() {
    let world = world();
    let github = on_github(&world);
    let person = github.member();
    let a = world.set("intake.label", "agent").set("limits.jobs", "1").machine("a");
    let [asked, blocked, unlabelled] = [(); 3].map(|()| person.file("One", "", &["status:ready", "agent"]));
    world.agent(&format!(r#"if [ "$SHIFTWORK_ITEM" = gh-1 ]; then {ASKS}; else {DILIGENT}; fi"#));
    a.settle();
    let runs = world.runs().len();
    person.assign(asked, MEMBER);
    person.comment(asked, "I will do this myself.");
    a.ok(&["retry", &blocked.to_string()]);
    person.label(blocked, "status:blocked");
    person.unlabel(unlabelled, "agent");
    [4, 5].into_iter().for_each(|pull| _ = person.comment(pull, "More."));
    a.settle();
    assert_eq!(world.runs().len(), runs);
}
