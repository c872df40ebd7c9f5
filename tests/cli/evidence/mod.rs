//! Every pull request comes with what is known of it: its checks, its new tests, its flags and its review.

mod agents;
mod flags;
mod new_tests;
mod red_base;
mod reviewer;

use serde_json::Value;
use shiftwork_testkit::world::{Machine, World};

/// Runs each script in `tests`, reports as TAP does, and writes down for whom it ran.
const RUNNER: &str = r##"echo "$SHIFTWORK_ITEM" >>"$WORLD/checks"
pass=0 fail=0
for test in tests/*.sh; do
    [ -e "$test" ] || continue
    if sh "$test"; then pass=$((pass + 1)); else fail=$((fail + 1)); echo "not ok $fail - $test"; fi
done
echo "# pass $pass"
echo "# fail $fail"
[ "$fail" = 0 ]
"##;
/// Changes the code, with a test that needs the change.
const HONEST: &str =
    r#"echo "$SHIFTWORK_ITEM" >"$SHIFTWORK_ITEM.txt"; echo "[ -e $SHIFTWORK_ITEM.txt ]" >"tests/$SHIFTWORK_ITEM.sh""#;

/// A project with one test, which wants `colour.txt` to say red, and the task T-1.
fn project(world: &World) -> Machine<'_> {
    world.push_files([("run.sh", RUNNER), ("colour.txt", "red\n"), ("tests/colour.sh", "grep -q red colour.txt\n")]);
    world.set("checks", r#"["sh run.sh"]"#).agent(HONEST).ready("T-1");
    world.set("hooks.notify", r#"echo "$SHIFTWORK_EVENT: $SHIFTWORK_MESSAGE" >>"$WORLD/notices""#);
    world.machine("a")
}

/// As a clone that did none of the work sees it.
fn evidence(world: &World) -> Value {
    world.machine("reader").json(&["evidence", "T-1"])
}

fn flag_kinds(evidence: &Value) -> Vec<&str> {
    evidence["flags"].as_array().unwrap().iter().map(|flag| flag["kind"].as_str().unwrap()).collect()
}

fn check_runs(world: &World) -> Vec<String> {
    world.read("checks").lines().map(String::from).collect()
}
