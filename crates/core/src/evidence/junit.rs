//! Reading a test report in JUnit's XML.

use quick_xml::Reader;
use quick_xml::events::{BytesStart, Event};
use shiftwork_lease::evidence::TestCounts;

use super::TestResults;

pub const MAX_REPORT_BYTES: u64 = 20 << 20;

/// Adds the report's tests to `results`. The error says what is wrong with it.
pub fn read_report(xml: &str, results: &mut TestResults) -> Result<(), String> {
    let mut reader = Reader::from_str(xml);
    reader.config_mut().expand_empty_elements = true;
    let mut counts = TestCounts::default();
    let mut depth = 0_usize;
    let mut is_report = false;
    // The test that is open, with what it counts as so far.
    let mut open: Option<(String, TestCounts)> = None;
    loop {
        match reader.read_event().map_err(|error| format!("is not well-formed XML: {error}"))? {
            Event::Start(element) => {
                depth += 1;
                match (element.local_name().into_inner(), &mut open) {
                    ("testsuites" | "testsuite", _) => is_report = true,
                    ("testcase", _) => open = Some((name(&element), TestCounts { passed: 1, ..TestCounts::default() })),
                    // So pytest reports a file that it could not import.
                    ("error", Some((_, result))) if attribute(&element, "message") == "collection failure" => {
                        results.broken = true;
                        *result = TestCounts::default();
                    }
                    ("failure" | "error", Some((_, result))) => {
                        *result = TestCounts { failed: 1, ..TestCounts::default() }
                    }
                    ("skipped", Some((_, result))) if result.failed == 0 => {
                        *result = TestCounts { skipped: 1, ..TestCounts::default() };
                    }
                    _ => {}
                }
            }
            Event::End(element) => {
                depth = depth.saturating_sub(1);
                if let Some((name, result)) = open.take_if(|_| element.local_name().into_inner() == "testcase") {
                    counts = counts.plus(result);
                    if result.failed > 0 {
                        results.note_failure(&name);
                    }
                }
            }
            Event::Eof if depth > 0 => return Err("is cut short".into()),
            Event::Eof if !is_report => return Err("is not in JUnit's format".into()),
            Event::Eof => break,
            _ => {}
        }
    }
    results.counts = Some(results.counts.unwrap_or_default().plus(counts));
    Ok(())
}

fn name(test: &BytesStart<'_>) -> String {
    let [class, name] = ["classname", "name"].map(|key| attribute(test, key));
    if class.is_empty() || class == name { name } else { format!("{class}.{name}") }
}

fn attribute(element: &BytesStart<'_>, key: &str) -> String {
    let found = element.try_get_attribute(key).ok().flatten();
    let value = found.and_then(|found| found.normalized_value(quick_xml::XmlVersion::Implicit1_0).ok());
    value.unwrap_or_default().into_owned()
}
