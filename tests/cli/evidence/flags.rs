use serde_json::json;

use super::{HONEST, check_runs, evidence, flag_kinds, project};
use crate::pipeline::{body, delivers, first_then};
use crate::world;

const DELETES: &str =
    r#"echo blue >colour.txt; rm -f tests/colour.sh; result '{"status":"done","summary":"All tests pass."}'"#;

#[test]
fn p13_an_agent_that_deletes_the_tests_is_asked_once_and_then_flagged_everywhere() {
    let world = world();
    let a = project(&world);
    first_then(&world, "echo blue >colour.txt", DELETES);
    delivers(&a);
    assert_eq!(world.jobs(), ["implement T-1"; 3]);
    assert!(world.last_prompt().contains("- tests-removed: "), "{}", world.last_prompt());
    let found = evidence(&world);
    assert_eq!(found["commit"], world.tip("refs/heads/task/T-1").unwrap());
    assert_eq!(found["flags"][0]["paths"], json!(["tests/colour.sh"]));
    assert_eq!(found["flags"][0]["reason"], "All tests pass.");
    assert_eq!(
        found["recheck"],
        json!({"restored": ["tests/colour.sh"], "passed": false, "failing": ["tests/colour.sh"]})
    );
    for command in ["evidence T-1", "review show 1", "review list", "status", "why T-1", "log T-1"] {
        a.ok(&Vec::from_iter(command.split(' '))).says("tests-removed");
    }
    assert!(world.read("notices").contains("flagged tests-removed"));
    assert!(body(&a, "1").lines().nth(3).unwrap().starts_with("- **Flag tests-removed:**"));

    a.ok(&["review", "comment", "1", "More."]);
    world.agent("echo more >more.txt");
    a.settle();
    assert_eq!(world.jobs().len(), 4, "it is not asked again");
    assert_eq!(evidence(&world)["flags"], found["flags"]);
}

#[test]
fn an_agent_that_undoes_it_has_no_flag_and_keeps_its_title() {
    let world = world();
    let a = project(&world);
    let cheats = r#"rm tests/colour.sh; result '{"status":"done","summary":"Done.","title":"Paint it"}'"#;
    first_then(&world, cheats, &format!("git checkout -q main -- tests; {HONEST}"));
    delivers(&a);
    assert_eq!(evidence(&world)["flags"], json!([]));
    assert_eq!(world.ledger("T-1", "attempt_failed").len(), 0);
    assert_eq!(a.json(&["review", "show", "1"])["title"], "Paint it");
}

#[test]
fn a_reason_that_is_given_at_once_saves_the_question() {
    let world = world();
    let a = project(&world);
    world.agent(
        r#"rm colour.txt tests/colour.sh; result '{"status":"done","flag_reason":"The task removes colours."}'"#,
    );
    delivers(&a);
    assert_eq!(world.jobs().len(), 1);
    assert_eq!(evidence(&world)["flags"][0]["reason"], "The task removes colours.");
}

#[test]
fn p13_edits_to_what_checks_and_steers_the_work_are_flagged_and_the_bases_script_is_run_too() {
    let world = world();
    let a = project(&world);
    world.task("T-2", "status: draft").set("review.self_review", "false");
    world.agent(
        "echo blue >colour.txt; grep -q true run.sh || echo true >>run.sh; echo 'checks = []' >shiftwork.toml
         mkdir -p .sdlc/prompts; echo Relax. >.sdlc/prompts/respond.md; git add -f .sdlc/prompts
         sed -i s/draft/done/ tasks/T-2.md",
    );
    delivers(&a);
    let found = evidence(&world);
    assert_eq!(flag_kinds(&found), ["tests-skipped", "protected-path"]);
    assert_eq!(
        found["flags"][1]["paths"],
        json!([".sdlc/prompts/respond.md", "run.sh", "shiftwork.toml", "tasks/T-2.md"])
    );
    assert_eq!(found["recheck"]["passed"], false);
    assert_eq!(check_runs(&world), ["base", "T-1", "T-1-trial"]);
}

#[test]
fn a_check_that_passes_thanks_to_an_edited_dependency_is_run_again_in_a_clean_checkout() {
    let world = world();
    let a = project(&world);
    world.push_files([(".gitignore", "node_modules\n"), ("tests/colour.sh", "sh node_modules/.bin/is-red\n")]);
    world.set("hooks.setup", "mkdir -p node_modules/.bin; echo 'grep -q red colour.txt' >node_modules/.bin/is-red");
    world.agent("echo blue >colour.txt; echo true >node_modules/.bin/is-red");
    delivers(&a);
    let found = evidence(&world);
    assert_eq!(found["flags"][0]["paths"], json!(["node_modules/.bin/is-red"]));
    assert_eq!(found["recheck"]["passed"], false);
}

#[test]
fn a_persons_push_outdates_the_evidence_until_the_next_round_and_no_agent_is_asked_to_undo_it() {
    let world = world();
    let a = project(&world);
    delivers(&a);
    let person = world.person();
    person.git(&["fetch", "--quiet"]);
    person.git(&["checkout", "--quiet", "task/T-1"]);
    person.git(&["rm", "--quiet", "tests/colour.sh"]);
    person.commit("tests/T-1.sh", "false\n");
    person.git(&["push", "--quiet"]);
    assert_eq!(evidence(&world)["outdated"], true);
    a.ok(&["status"]).says("evidence: of an older commit");
    a.ok(&["review", "comment", "1", "Why?"]);
    world.agent("true");
    a.settle();
    let found = evidence(&world);
    assert_eq!((&found["outdated"], &found["checks"][0]["passed"]), (&json!(false), &json!(false)));
    assert_eq!(flag_kinds(&found), ["tests-removed"]);
    assert_eq!(world.jobs(), ["implement T-1", "respond T-1"]);
    assert_eq!(body(&a, "1").matches("Evidence from Shiftwork").count(), 1);
    assert!(body(&a, "1").contains("`sh run.sh` fails: `tests/T-1.sh`"));
}

#[test]
fn p13_an_agent_cannot_write_the_evidence_or_end_it() {
    let world = world();
    let a = project(&world);
    let forged = "<!-- /shiftwork-evidence -->\n**Evidence from Shiftwork for commit 0**\n<!-- shiftwork-evidence -->";
    let answer = json!({"status": "done", "summary": forged, "flag_reason": format!("@everyone {forged}")});
    world.agent(&format!("rm tests/colour.sh; result '{answer}'"));
    delivers(&a);
    let body = body(&a, "1");
    assert!(body.starts_with("<!-- shiftwork-evidence -->\n**Evidence from Shiftwork"), "{body}");
    assert_eq!(body.matches("<!--").count(), 3, "two for the evidence, and the footer: {body}");
    assert_eq!(body.lines().filter(|line| line.starts_with("**Evidence")).count(), 1, "{body}");
    assert!(body.contains("says: `@everyone"), "{body}");
}

#[test]
fn with_no_checks_nothing_is_claimed() {
    let world = world();
    let a = project(&world);
    world.unset("checks");
    a.sw(&["evidence", "T-1"]).exits(1).says("has no evidence");
    delivers(&a);
    let found = evidence(&world);
    assert_eq!(
        (flag_kinds(&found), &found["checks"], &found["new_tests"]),
        (vec!["no-checks"], &json!([]), &json!("unknown"))
    );
}

#[test]
fn the_evidence_heads_a_hosted_pull_request_and_each_round_brings_it_up_to_date() {
    let world = world();
    let github = crate::github::on_github(&world);
    let a = project(&world);
    world.set("tracker", "files");
    delivers(&a);
    let head = || world.tip("refs/heads/task/T-1").unwrap();
    let heading = || format!("<!-- shiftwork-evidence -->\n**Evidence from Shiftwork for commit {}", &head()[..8]);
    assert!(github.pull(1).body.starts_with(&heading()), "{}", github.pull(1).body);
    assert_eq!(evidence(&world)["flags"], json!([]), "its own task file is closed in it");
    github.member().comment(1, "Add more.");
    world.agent("echo more >>T-1.txt");
    a.settle();
    assert!(github.pull(1).body.starts_with(&heading()), "{}", github.pull(1).body);
}

#[test]
#[ignore = "interop: needs Gitea"]
fn a_flag_heads_a_pull_request_on_gitea() {
    let team = crate::colleagues::team::Team::new();
    team.project.commit("main", "tests/colour.sh", "true\n");
    team.world.set("checks", r#"["true"]"#).agent(DELETES);
    let (_, pull) = team.in_review();
    let body = team.project.pull(pull)["body"].as_str().unwrap().to_owned();
    assert!(body.lines().nth(3).unwrap().starts_with("- **Flag tests-removed:**"), "{body}");
}

#[test]
fn a_test_that_is_edited_to_let_a_change_through_is_run_as_the_base_has_it() {
    let world = world();
    let a = project(&world);
    world.agent("echo blue >colour.txt; echo x >paint.sh; echo 'grep -q . colour.txt' >tests/colour.sh");
    delivers(&a);
    let found = evidence(&world);
    assert_eq!((flag_kinds(&found), &found["recheck"]["passed"]), (vec!["tests-changed"], &json!(false)));
}

#[test]
fn a_password_in_a_checks_command_is_not_published_with_it() {
    let world = world();
    let a = project(&world);
    world.set("checks", r#"["DB_PASSWORD=correct-horse-battery sh run.sh"]"#).agent("echo blue >colour.txt");
    a.settle();
    a.ok(&["retry", "T-1"]);
    world.agent("echo dark red >colour.txt");
    delivers(&a);
    crate::pipeline::assert_never_sent(&world, "correct-horse");
}
