//! The same for what checks print, for the texts of tickets and comments, and for addresses and files of settings.

use proptest::prelude::*;
use shiftwork_core::evidence::review::criteria_of;
use shiftwork_core::evidence::{OutputReader, TestResults, read_report};
use shiftwork_core::remote::Hosted;
use shiftwork_core::rules::address::{Addressee, Prose};
use shiftwork_core::rules::images::{shown_in, shown_in_html};
use shiftwork_core::sandbox::hosts::Host;
use shiftwork_core::secrets::Secrets;
use shiftwork_core::text::without_closing_keywords;
use shiftwork_core::wording::agent_text;
use shiftwork_testkit::fuzz::{config, damaged, text};

const HUGE: &str = "18446744073709551615";

fn report() -> impl Strategy<Value = String> {
    const SAMPLE: &str = r#"<?xml version="1.0"?><testsuites><testsuite tests="3"><testcase classname="a" name="b"/>
        <testcase name="c"><failure>no</failure></testcase><testcase name="d"><skipped/></testcase></testsuite></testsuites>"#;
    damaged(&[SAMPLE], &["<", ">", "/", "\"", "&", "&#0;", "<![CDATA[", "<testcase>", "</testcase>", "<error/>", HUGE])
}

fn output() -> impl Strategy<Value = String> {
    const SAMPLES: &[&str] = &[
        "FAILED tests/test_a.py::test_b - assert 1\n=== 1 failed, 2 passed, 3 skipped in 0.1s ===",
        "FAIL: test_b (a.B)\nRan 3 tests in 0.1s\n\nFAILED (failures=1, skipped=1)",
        "test a::b ... FAILED\ntest result: FAILED. 2 passed; 1 failed; 0 ignored; 0 measured",
        "--- FAIL: TestB (0.00s)\n--- PASS: TestA (0.00s)\nFAIL\texample/a [build failed]",
        "Tests:       1 failed, 2 passed, 3 total\n  2 passing (3ms)\n  1 failing\n\n  1) a\n# pass 2\n# fail 1",
    ];
    damaged(SAMPLES, &["\n", " ", ",", "9", HUGE, " passed", " failed", "(", "="])
}

fn ticket() -> impl Strategy<Value = String> {
    const SAMPLE: &str = "@ann, thanks! Fixes #1\n\n## Acceptance criteria\n\n- [ ] one\n  - two\n\n![a](https://example.com/a.png)\n\
        <img alt='b' src=\"/b.png\">\n\n<!-- shiftwork-evidence -->\n- **Check:** passed";
    const PIECES: &[&str] =
        &["\n", "\n\n", "\n- ", "\n> ", "`", "\n```\n", "<", ">", "<img ", "src=", "\"", "@", "#2", " "];
    prop_oneof![text(PIECES), damaged(&[SAMPLE], PIECES)]
}

fn address() -> impl Strategy<Value = String> {
    const SAMPLES: &[&str] =
        &["*.example.com:443", "https://[::1]:80/a", "git@example.com:a/b.git", "ssh://u:p@h:22/a/b"];
    damaged(SAMPLES, &[":", "/", "@", "[", "]", ".", "*", "99999", " ", "\n", "%"])
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn a_report_is_refused_or_counts_no_more_tests_than_it_has(xml in report()) {
        let mut results = TestResults::NONE;
        let is_read = read_report(&xml, &mut results).is_ok();
        prop_assert_eq!(results.counts.is_some(), is_read);
        prop_assert!(results.counts.map_or(0, |counts| counts.ran()) <= xml.matches("testcase").count() as u64);
    }

    #[test]
    fn a_checks_output_names_no_more_failures_than_it_has_lines(output in output()) {
        let mut reader = OutputReader::default();
        output.lines().for_each(|line| reader.read(line));
        let results = reader.finish();
        prop_assert!(results.counts.is_none_or(|counts| counts.ran() >= counts.failed));
        prop_assert!(results.failing.len() <= output.lines().count());
    }

    #[test]
    fn criteria_and_images_come_only_from_what_a_ticket_has(ticket in ticket()) {
        for criterion in criteria_of(&ticket) {
            prop_assert!(!criterion.is_empty() && !criterion.contains(char::is_control), "{:?}", criterion);
        }
        prop_assert!(shown_in(&ticket).len() <= ticket.matches(['!', '<']).count());
        prop_assert!(shown_in_html(&ticket).len() <= ticket.matches('<').count());
    }

    #[test]
    fn a_mention_in_a_quotation_addresses_nobody(comment in ticket()) {
        let quoted = format!("> {}", comment.replace('\r', "").replace('\n', "\n> "));
        prop_assert_eq!(Prose::of(&quoted).addressee(&["ann"]), Addressee::Anyone);
        let prose = Prose::of(&comment);
        prop_assert!(!(prose.is_courtesy() && prose.asks_for_something()));
    }

    #[test]
    fn an_agents_text_has_no_marker_of_the_evidence_and_closes_nothing(text in ticket()) {
        let shown = agent_text(&text);
        prop_assert!(!shown.contains("<!-- shiftwork-evidence"), "{}", shown);
        prop_assert_eq!(without_closing_keywords(&shown), shown);
    }

    #[test]
    fn a_host_reads_back_and_a_remote_reads_alike_with_a_line_end(address in address()) {
        if let Some(host) = Host::parse(&address) {
            prop_assert_eq!(Host::parse(&host.to_string()), Some(host));
        }
        prop_assert_eq!(Hosted::parse(&address).is_some(), Hosted::parse(&format!("{address}\n")).is_some());
    }

    #[test]
    fn a_secret_is_learned_whatever_lines_surround_it(
        noise in text(&["\n", "=", ":", "\"", "'", "TOKEN", "://", "@", "%", " #", "{", "login ", "password "]),
    ) {
        let secrets = Secrets::default();
        secrets.learn_from_command(&noise);
        secrets.learn_from_file(&format!("{noise}\nAPI_KEY=open-sesame\n{noise}"));
        prop_assert_eq!(secrets.redact("open-sesame"), "[redacted]");
    }
}
