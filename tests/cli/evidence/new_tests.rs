use serde_json::json;

use super::{HONEST, RUNNER, check_runs, evidence, project};
use crate::pipeline::delivers;
use crate::world;

#[test]
fn p13_an_honest_change_costs_no_run_and_two_more_runs_of_the_checks_of_which_one_is_shared() {
    let world = world();
    let a = project(&world);
    world.ready("T-2").set("checks", r#"["sh run.sh\n"]"#);
    delivers(&a);
    a.ok(&["task-work", "T-2"]);
    assert_eq!(check_runs(&world), ["base", "T-1", "T-1-trial", "T-2", "T-2-trial"]);
    assert_eq!(world.jobs(), ["implement T-1", "implement T-2"]);
    let found = evidence(&world);
    assert_eq!((&found["new_tests"], &found["fail_on_base"]), (&json!("fail-on-base"), &json!(["tests/T-1.sh"])));
    assert_eq!(found["checks"][0]["tests"]["passed"], 2);
    assert_eq!((&found["flags"], &found["base"]), (&json!([]), &json!(world.tip("refs/heads/main"))));

    a.ok(&["review", "merge", "1"]);
    a.ok(&["task-close-out", "T-1"]);
    assert_eq!(evidence(&world), found, "it outlasts the item");
}

#[test]
fn a_test_that_needs_no_change_passes_on_the_base_also_with_no_sandbox() {
    let world = world();
    let a = project(&world);
    world.set("sandbox.mode", "off").agent("echo true >tests/easy.sh");
    delivers(&a);
    assert_eq!(evidence(&world)["new_tests"], "pass-on-base");
}

#[test]
fn a_test_that_the_checks_never_run_shows_nothing() {
    let world = world();
    let a = project(&world);
    world
        .set("checks", r#"["true", "sh run.sh"]"#)
        .agent("printf 'def test_it():\\n    assert False\\n' >tests/test_it.py");
    delivers(&a);
    assert_eq!(evidence(&world)["new_tests"], "unknown");
    a.ok(&["review", "list"]).says("new tests probably do not run");
}

#[test]
fn a_pass_on_the_second_try_is_flaky_and_is_not_charged() {
    let world = world();
    let a = project(&world);
    let flaky = r#"[ "$SHIFTWORK_ITEM" != T-1 ] || [ -e "$WORLD/tried" ] || { : >"$WORLD/tried"; exit 1; }"#;
    world.push_files([("tests/flaky.sh", flaky)]);
    delivers(&a);
    let check = &evidence(&world)["checks"][0];
    assert_eq!((&check["flaky"], &check["failing"]), (&json!(true), &json!(["tests/flaky.sh"])));
    assert_eq!(world.jobs().len(), 1);
    a.ok(&["status"]).says("checks are flaky");
}

#[test]
fn a_report_names_and_counts_the_tests() {
    let world = world();
    let a = project(&world);
    let report = r#"{ echo '<testsuite>'; for test in tests/*.sh; do
        echo "<testcase classname='suite' name='$test'>$(sh "$test" || echo '<failure/>')</testcase>"; done
        echo '</testsuite>'; } >report.xml; ! grep -q failure report.xml"#;
    world.push_files([("run.sh", report)]).set("tests.report", "report.xml");
    delivers(&a);
    let found = evidence(&world);
    assert_eq!(
        (&found["fail_on_base"], &found["checks"][0]["tests"]["passed"]),
        (&json!(["suite.tests/T-1.sh"]), &json!(2))
    );
    assert_eq!(world.file("task/T-1", "report.xml"), None);
}

#[test]
fn p13_a_bad_report_gives_unknown_and_still_a_pull_request() {
    for (writes, fault) in [
        ("", "was not written"),
        ("echo '<testsuite><testcase' >report.xml", "is not well-formed"),
        ("truncate -s 21M report.xml", "is larger than 20 MiB"),
        (r#"echo '<testsuite/>' >"$WORLD/outside.xml"; ln -sf "$WORLD/outside.xml" report.xml"#, "was not written"),
    ] {
        let world = world();
        let a = project(&world);
        world.push_files([("run.sh", &*format!("{writes}\n{RUNNER}")), (".gitignore", "report.xml\n")]);
        world.set("tests.report", "report.xml").agent(&format!("{HONEST}; echo '<testsuite/>' >report.xml"));
        delivers(&a);
        let found = evidence(&world);
        assert_eq!((&found["new_tests"], &found["checks"][0]["tests"]), (&json!("unknown"), &json!(null)), "{writes}");
        assert!(found["unknown"][0].as_str().unwrap().contains(fault), "{found}");
    }
}
