//! What the workers print, and what they write to pull requests, commits and items.

use super::Transcript;
use crate::github::{READY, on_github};
use crate::{ASKS, in_review, world};

const REPORTS: &str = r#"
echo "$SHIFTWORK_JOB" >>work.txt
echo '{"usage":{"tokens":1000,"usd":0.25}}'
result '{"status":"done","summary":"Wrote the file. Fixes #12."}'"#;

#[test]
fn an_item_from_ready_to_closed() {
    let world = world();
    let a = world.agent(REPORTS).machine("a");
    let mut transcript = Transcript::new(&world);
    transcript.run(&a, "add 'Retry failed uploads' --body 'Three times.' --priority high");
    transcript.run(&a, "task-work T-1");
    transcript.show("The pull request's body", a.json(&["review", "show", "1"])["body"].as_str().unwrap());
    transcript.run(&a, "review comment 1 --file work.txt --line 1 'Say more.'");
    transcript.run(&a, "pr-respond 1");
    transcript.show("The commits", &world.git(&["log", "--reverse", "--format=%an <%ae>%n%B", "main..task/T-1"]));
    transcript.run(&a, "review merge 1");
    transcript.run(&a, "task-close-out T-1");
    transcript.show("The base", &world.git(&["log", "--first-parent", "--reverse", "--format=%B", "main"]));
    let task = world.file("main", "tasks/T-1.md").unwrap();
    let undated: Vec<_> = task.lines().filter(|line| !line.starts_with("created:")).collect();
    transcript.show("The task file", &undated.join("\n"));
    transcript.run(&a, "run --once");
    transcript.assert_snapshot("life_cycle");
}

#[test]
fn the_workers_as_json() {
    let world = world();
    let a = world.ready("T-1").agent(REPORTS).machine("a");
    let mut transcript = Transcript::new(&world);
    transcript.run(&a, "intake files --json");
    a.ok(&["review", "comment", "1", "Say more."]);
    transcript.run(&a, "pr-respond 1 --json");
    transcript.run(&a, "task-close-out T-1 --json");
    a.ok(&["review", "merge", "1"]);
    transcript.run(&a, "task-close-out T-1 --json");
    world.ready("T-2").agent(ASKS);
    transcript.run(&a, "task-work T-2 --json");
    transcript.run(&a, "repair-intake files --json");
    transcript.assert_snapshot("workers_json");
}

#[test]
fn the_ways_in_which_work_is_blocked_and_freed() {
    let world = world();
    let a = world.machine("a");
    let mut transcript = Transcript::new(&world);
    let agents = [("T-1", ASKS), ("T-2", "exit 1"), ("T-3", r#"result '{"status":"done","summary":"It works."}'"#)];
    for (id, agent) in agents {
        world.ready(id).agent(agent);
        transcript.run(&a, &format!("task-work {id}"));
    }
    world.ready("T-4").agent(REPORTS);
    transcript.run(&a.with("checks", r#"["echo 2 tests failed; test $SHIFTWORK_ITEM = base"]"#), "task-work T-4");
    world.task("T-5", "status: ready\ndepends_on: T-1");
    transcript.run(&a, "task-work T-5");
    for line in ["answer T-1 Blue.", "retry T-2", "take T-3", "retry T-4 --fresh"] {
        transcript.run(&a, line);
    }
    transcript.assert_snapshot("blocked");
}

#[test]
fn the_markers_of_a_step_that_is_not_ours_to_take() {
    let world = world();
    let a = in_review(&world);
    let mut transcript = Transcript::new(&world);
    transcript.run(&a, "task-close-out T-1");
    transcript.run(&a, "task-work T-1");
    world.ready("T-2").machine("b").ok(&["lease", "acquire", "T-2"]);
    transcript.run(&a, "task-work T-2");
    a.ok(&["review", "comment", "1", "Say more."]);
    a.ok(&["lease", "reacquire", "T-1", "closing"]);
    a.ok(&["lease", "archive", "T-1"]);
    transcript.run(&a, "pr-respond 1");
    a.ok(&["lease", "acquire", "T-1"]);
    transcript.run(&a, "pr-respond 1");
    transcript.assert_snapshot("not_ours");
}

#[test]
fn notes_on_an_issue() {
    let world = world();
    let github = on_github(&world);
    let a = world.machine("a");
    let mut transcript = Transcript::new(&world);
    for (issue, agent) in [("1", ASKS), ("2", "exit 1"), ("3", REPORTS)] {
        github.member().file("Paint it", "", READY);
        world.agent(agent);
        a.ok(&["task-work", issue]);
    }
    transcript.show("The pull request's body", &github.pull(4).body);
    github.member().merge(4, shiftwork_testkit::github::Merge::Squash);
    a.ok(&["task-close-out", "3"]);
    for issue in 1..=3 {
        for (_, note) in github.issue(issue).comments {
            transcript.show(&format!("On issue {issue}"), &note);
        }
    }
    transcript.assert_snapshot("issue_notes");
}

#[test]
fn questions_and_tickets_on_a_prd() {
    let world = world();
    let a = crate::prds::with_prd(&world, crate::prds::TEXT);
    let mut transcript = Transcript::new(&world);
    crate::prds::asks(&world);
    transcript.run(&a, "intake files intake_mode=prd");
    crate::prds::passes(&world);
    a.ok(&["answer", "export", "The last full month."]);
    transcript.run(&a, "repair-intake files intake_mode=prd");
    transcript.show("The PRD", &world.file("main", "prds/export.md").unwrap());
    transcript.assert_snapshot("prd_notes");
}
