//! `report`, `show`, `edit`, and `review` with no arguments.

use std::io::Write;
use std::process::Stdio;

use serde_json::json;
use shiftwork_testkit::world::{DILIGENT, Machine};

use crate::support::succeeds;
use crate::{ASKS, in_review, world};

fn typing(machine: &Machine<'_>, args: &[&str], keys: &str) -> String {
    let mut command = machine.program(env!("CARGO_BIN_EXE_shiftwork"));
    let mut child = command.args(args).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(keys.as_bytes()).unwrap();
    String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap()
}

#[test]
fn the_report_counts_each_outcome_and_every_life_also_once_they_are_folded() {
    let world = world();
    let a = world.set("limits.jobs", "1").ready("T-1").ready("T-2").ready("T-3").ready("T-4").machine("a");
    a.settle();
    a.ok(&["review", "comment", "2", "Again."]);
    a.settle();
    a.ok(&["review", "merge", "1", "2", "--squash"]);
    let merge = world.tip("refs/heads/main").unwrap();
    a.ok(&["report"]).says("2 merged, 2 waiting");
    a.ok(&["review", "close", "3"]);
    a.settle();
    world.ready("T-1");
    a.settle();
    a.ok(&["review", "merge", "5"]);
    world.push_files([("other.txt", "x")]);
    world.person().git(&["revert", "--no-edit", &merge]);
    world.person().git(&["push", "--quiet", "origin", "main"]);
    a.settle();

    let totals = |machine: &Machine<'_>| {
        let totals = machine.json(&["report"])["totals"].take();
        ["merged", "first_time", "waiting", "rejected", "reverted", "rounds", "runs"].map(|name| totals[name].clone())
    };
    assert_eq!(totals(&a), [3, 2, 1, 1, 1, 1, 6]);
    a.ok(&["lease", "gc", "--older-than", "0"]);
    assert_eq!(world.git(&["for-each-ref", "refs/sdlc/archive/tasks"]), "");
    assert_eq!(totals(&world.machine("b")), [3, 2, 1, 1, 1, 1, 6]);
    a.ok(&["report", "--since", "2020-01-01"]).says("3 merged, 1 waiting, 1 rejected and 1 reverted.");
    a.ok(&["report", "--format", "markdown"]).says("| T-2 | #2 | reverted |");
    assert_eq!(a.json(&["report", "--since", "0"])["totals"]["runs"], 0);
    a.sw(&["report", "--since", "soon"]).exits(2).says("12h, 7d");
    a.sw(&["report", "--since", "2999-01-01"]).exits(2).says("in the future");
}

#[test]
fn show_has_the_text_and_on_request_the_diff() {
    let world = world();
    let a = in_review(&world);
    a.ok(&["show", "T-1"]).says("What T-1 asks for.").says("in-review");
    assert!(a.json(&["show", "T-1", "--diff"])["diff"].as_str().unwrap().contains("+implement"));
    a.sw(&["show", "T-9"]).says("T-9");
    crate::prds::with_prd(&world, "Export a month of invoices.").ok(&["show", "export"]).says("a month of invoices");
}

#[test]
fn edit_pushes_what_the_editor_saved_and_the_agent_follows_it() {
    let world = world();
    let a = in_review(&world);
    a.env("GIT_EDITOR", "true").ok(&["edit", "T-1"]).says("T-1 is unchanged");
    a.env("GIT_EDITOR", "perl -pi -e 's/asks for/really wants/'").ok(&["edit", "T-1"]).says("Edited T-1");
    a.settle();
    assert!(world.last_prompt().contains("What T-1 really wants."));
}

#[test]
fn an_edit_that_breaks_the_file_or_crosses_another_is_refused_and_kept() {
    let world = world();
    let a = world.ready("T-1").machine("a");
    let before = world.tip("refs/heads/main");
    let ran = a.env("GIT_EDITOR", "perl -pi -e 's/status: ready/status: [mine/'").sw(&["edit", "T-1"]).exits(1);
    let kept = crate::support::found(r"--stdin <(\S+)`", &ran.stderr).remove(0);
    assert!(std::fs::read_to_string(kept).unwrap().contains("[mine"));
    a.env("GIT_EDITOR", "perl -pi -e s/T-1/T-9/").sw(&["edit", "T-1"]).exits(1).says("no longer be the task T-1");
    assert_eq!(world.tip("refs/heads/main"), before);

    let slow = r#": >"$WORLD/signals/open"; until [ -e "$WORLD/signals/go" ]; do sleep 0.05; done; echo Mine. >>"#;
    let editing = a.env("GIT_EDITOR", slow).spawn(&["edit", "T-1"]);
    world.await_signal("open");
    world.task("T-1", "status: ready\npriority: high").signal("go");
    editing.wait().exits(1).says("has been changed meanwhile").says("your text is kept");
    assert!(world.file("main", "tasks/T-1.md").unwrap().contains("priority: high"));
}

#[test]
fn edit_sends_a_person_to_a_hosted_tracker() {
    let world = world();
    let github = crate::github::on_github(&world);
    crate::github::in_review(&world, &github).sw(&["edit", "#1"]).exits(2).says("/acme/web/issues/1");
}

#[test]
fn review_alone_walks_through_what_waits_with_what_frees_most_first() {
    let world = world();
    world.agent(&format!("if [ $SHIFTWORK_ITEM = T-2 ]; then {ASKS}; else {DILIGENT}; fi")).set("limits.jobs", "1");
    let a = world.ready("T-1").ready("T-2").ready("T-3").task("T-4", "status: ready\ndepends_on: T-2").machine("a");
    a.settle();
    let waiting = a.json(&["review"])["waiting"].take();
    assert_eq!(json!([waiting[0]["id"], waiting[0]["frees"]]), json!(["T-2", 1]));
    let said = typing(&a, &["review"], "x\na\n--blue\n\nm\n.\na\nm\n");
    assert!(said.contains("+implement"), "{said}");
    assert!(said.contains("You acted on 2 of 3 items."), "{said}");
    assert_eq!(world.ledger("T-2", "answered").last().unwrap()["text"], "--blue\n\nm");
    assert_eq!(["1", "2"].map(|number| a.json(&["review", "show", number])["state"].take()), ["merged", "open"]);
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "interop: needs script from util-linux"]
fn on_a_terminal_a_diff_has_colour_and_goes_through_the_pager() {
    let world = world();
    let a = in_review(world.agent(r"printf 'plain \033[2J\n' >T-1.txt")).env("GIT_PAGER", r#"cat >"$WORLD/paged""#);
    let command = format!("{} review show 1", env!("CARGO_BIN_EXE_shiftwork"));
    succeeds(a.program("script").args(["-qec", &command, "/dev/null"]).stdin(Stdio::null()));
    assert!(world.read("paged").contains("\u{1b}[32m+plain \u{1b}[m"), "{}", world.read("paged"));
    succeeds(a.env("NO_COLOR", "1").program("script").args(["-qec", &command, "/dev/null"]).stdin(Stdio::null()));
    assert!(!world.read("paged").contains('\u{1b}'));
}
