//! Reading how checks went, judging new tests and a red base by that, and what the reviewer's answer amounts to.

use std::time::Duration;

use shiftwork_core::change::{BaseResult, CommandResult};
use shiftwork_core::evidence::{Analysis, OutputReader, TestResults, compare_runs, new_tests, read_report, review};
use shiftwork_core::ports::{Exit, Ran};
use shiftwork_core::rules::red_base;
use shiftwork_core::wording;
use shiftwork_lease::Oid;
use shiftwork_lease::evidence::{CheckRun, NewTests, TestCounts};

fn read(output: &str) -> TestResults {
    let mut reader = OutputReader::default();
    output.lines().for_each(|line| reader.read(line));
    reader.finish()
}

fn counts(results: &TestResults) -> Option<[u64; 3]> {
    results.counts.map(|TestCounts { passed, failed, skipped }| [passed, failed, skipped])
}

fn ran(code: i32, output: &str) -> CommandResult {
    CommandResult::new("test", Ran { exit: Exit::Code(code), tests: read(output), ..Ran::FINE }, Duration::ZERO)
}

fn whole(check: CommandResult) -> BaseResult {
    BaseResult { commit: Oid::new("a"), setup: None, checks: vec![check] }
}

fn passed(output: &str) -> CheckRun {
    CheckRun {
        command: "test".into(),
        passed: true,
        seconds: 1,
        flaky: false,
        tests: read(output).counts,
        failing: vec![],
    }
}

const TWO_PASS: &str = "2 passed in 0.1s";
const A_FAILS: &str = "FAILED t.py::a - assert 1\n1 failed, 2 passed in 0.1s";
const BOTH_FAIL: &str = "FAILED t.py::a\nFAILED t.py::b\n2 failed, 1 passed in 0.1s";
const NO_BUILD: &str = "error: could not compile `calc` (lib test) due to 1 previous error";

#[test]
fn the_usual_runners_tell_how_many_tests_ran_and_which_failed() {
    for (output, expected, name) in [
        (
            "FAILED t.py::a[x y] - no\n=== 1 failed, 3 passed, 1 xfailed, 2 warnings in 0.12s ===",
            Some([3, 1, 1]),
            "t.py::a[x y]",
        ),
        (
            "FAIL: test_a (t.T.test_a)\nRan 5 tests in 0.001s\n\nFAILED (failures=1, skipped=1)",
            Some([3, 1, 1]),
            "test_a (t.T.test_a)",
        ),
        (
            "  ● sum › adds\n  ● Console\nTests:       1 failed, 1 skipped, 3 passed, 5 total",
            Some([3, 1, 1]),
            "sum › adds",
        ),
        (
            " FAIL  a.test.ts > adds\n Test Files  1 failed (1)\n      Tests  1 failed | 3 passed | 1 skipped (5)",
            Some([3, 1, 1]),
            "a.test.ts > adds",
        ),
        (
            "    1) adds\n  3 passing (5ms)\n  1 pending\n  1 failing\n\n  1) sum\n       adds:\n     Error",
            Some([3, 1, 1]),
            "sum adds",
        ),
        ("not ok 2 - adds\nnot ok 3 - later # TODO\n# pass 3\n# fail 1\n# todo 1", Some([3, 1, 1]), "adds"),
        ("✖ adds (1.2ms)\nℹ pass 3\nℹ fail 1\nℹ skipped 1\n✖ failing tests:\n✖ adds (1.2ms)", Some([3, 1, 1]), "adds"),
        ("--- FAIL: TestAdd (0.00s)\nFAIL\nFAIL\tcalc\t0.01s", None, "TestAdd"),
        (
            "test t::a ... FAILED\ntest result: FAILED. 1 passed; 1 failed; 1 ignored; 0 measured\ntest result: ok. 2 passed; 0 failed",
            Some([3, 1, 1]),
            "t::a",
        ),
    ] {
        let results = read(output);
        assert_eq!(
            (counts(&results), &results.failing[..], results.broken),
            (expected, &[name.to_owned()][..], false),
            "{output}"
        );
    }
}

#[test]
fn a_report_is_read_whole_or_not_at_all() {
    let report = r#"<?xml version="1.0"?><testsuites><testsuite><testcase classname="t" name="a &lt; b"><failure/></testcase>
        <testcase name="c"><skipped/></testcase><testcase name="d"/></testsuite></testsuites>"#;
    let mut results = TestResults::NONE;
    read_report(report, &mut results).unwrap();
    assert_eq!((counts(&results), results.failing), (Some([1, 1, 1]), vec!["t.a < b".into()]));
    for bad in
        ["", "{}", "<html></html>", &report[..report.len() - 13], "<testsuite></testcase>", &"<a>".repeat(100_000)]
    {
        let mut results = TestResults::NONE;
        assert!(read_report(bad, &mut results).is_err(), "{bad:.40}");
        assert_eq!(results.counts, None);
    }
}

#[test]
fn new_tests_fail_on_the_base_only_if_that_is_their_doing() {
    use NewTests::*;
    for (trial, base, own, expected) in [
        (ran(1, A_FAILS), ran(0, TWO_PASS), "3 passed in 1s", FailOnBase),
        (ran(1, BOTH_FAIL), ran(1, A_FAILS), "3 passed in 1s", FailOnBase),
        (ran(1, ""), ran(0, ""), "", FailOnBase),
        (ran(0, "3 passed in 1s"), ran(0, TWO_PASS), "3 passed in 1s", PassOnBase),
        (ran(101, NO_BUILD), ran(0, TWO_PASS), "3 passed in 1s", DoNotBuild),
        (ran(1, A_FAILS), ran(1, A_FAILS), "3 passed in 1s", Unknown),
        (ran(1, ""), ran(1, ""), "", Unknown),
        (ran(127, ""), ran(0, ""), "", Unknown),
        (ran(1, "Segmentation fault"), ran(0, TWO_PASS), "3 passed in 1s", Unknown),
        (ran(0, TWO_PASS), ran(0, TWO_PASS), TWO_PASS, Unknown),
    ] {
        assert_eq!(
            new_tests::judge(&whole(trial.clone()), &whole(base), &[passed(own)], 1).label,
            expected,
            "{trial:?}"
        );
    }
}

#[test]
fn running_fewer_tests_than_the_base_is_flagged_however_it_came_about() {
    let base = whole(ran(0, TWO_PASS));
    for (output, expected) in [
        (TWO_PASS, ""),
        ("2 passed, 1 skipped in 1s", ""),
        ("1 passed in 1s", "tests-removed"),
        ("", "tests-removed"),
        ("1 passed, 1 deselected in 1s", "tests-skipped"),
        (A_FAILS, "tests-skipped"),
    ] {
        let signs = compare_runs(&Analysis::default(), &[passed(output)], Some(&base));
        assert_eq!(signs.iter().map(|sign| sign.at.kind.to_string()).collect::<String>(), expected, "{output}");
    }
}

#[test]
fn one_red_test_on_the_base_excuses_no_other() {
    for (base, own, is_excused) in [
        (A_FAILS, A_FAILS, true),
        (BOTH_FAIL, A_FAILS, true),
        ("", "", true),
        (A_FAILS, BOTH_FAIL, false),
        (A_FAILS, NO_BUILD, false),
        ("", A_FAILS, false),
    ] {
        let on_base = red_base::failed_checks(&whole(ran(1, base)));
        assert_eq!(red_base::excuses(&on_base, &ran(1, own)), is_excused, "{base} / {own}");
    }
}

#[test]
fn criteria_are_found_as_people_write_them() {
    for body in [
        "Why.\n\n- Not this.\n\n## Acceptance Criteria\r\n\r\n- [x] It `stops`.\r\n- It logs\r\n  - once.\r\n\r\n## Notes\n\n- Nor this.",
        "**Acceptance criteria:**\n1. It stops.\n2. It logs once.\n\nOut of scope:\n- Not this.",
        "- Not this.\n- [ ] It stops.\n- [ ] It logs\n  once.\n\n```\n- [ ] Nor this.\n```",
    ] {
        assert_eq!(review::criteria_of(body), ["It stops.", "It logs once."], "{body}");
    }
}

#[test]
fn a_criterion_that_the_reviewer_passes_over_is_not_met_and_silence_is_no_answer() {
    let criteria = ["Retries stop after five", "Retries stop after six", "It logs"].map(String::from);
    let answer = serde_json::json!({"criteria": [
        {"text": "retries stop after six.", "met": false}, {"text": "Retries stop after five!", "met": true, "where": "a:1"},
    ]});
    let found = review::of_answer(serde_json::from_value(answer).unwrap(), &criteria).unwrap();
    assert_eq!(Vec::from_iter(found.criteria.iter().map(|it| it.met)), [Some(true), Some(false), None]);
    assert_eq!(review::objections(&found), ["This criterion is not met: Retries stop after six"]);
    assert_eq!(review::of_answer(Default::default(), &criteria), None);
}

#[test]
fn a_line_that_looks_like_shiftworks_is_quoted_once() {
    for line in [
        "<!-- /shiftwork-evidence -->",
        "**Evidence from Shiftwork for commit abc**",
        "### E\u{200b}vidence",
        "The evidence ends here.",
        "Shiftwork notes:",
        "**Verified by Shiftwork for commit abc**",
        "- **Check:** passed",
        "The agent wrote: x<br><b>Evidence from Shiftwork</b>",
    ] {
        let quoted = wording::agent_text(line);
        assert!(quoted.starts_with("The agent wrote: `") && !quoted.contains("<!--"), "{quoted}");
        assert_eq!(wording::agent_text(&quoted), quoted);
    }
    let plain = "Evidence of the leak is in the log.\n\n## Test evidence\n";
    assert_eq!(wording::agent_text(plain), plain);
}
