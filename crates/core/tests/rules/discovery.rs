use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use shiftwork_core::plan::discovery::{Ideas, MAX_LISTED, QaFindings, Research, is_marked};

/// `sound` passes, and fails once any one of `spoilers` is applied to it.
fn only_whole<T: DeserializeOwned>(
    sound: Value,
    wrap: fn(Value) -> Value,
    faults: fn(&T) -> Vec<String>,
    spoilers: Value,
) {
    let passes = |answer: Value| faults(&serde_json::from_value(wrap(answer)).unwrap()).is_empty();
    assert!(passes(sound.clone()));
    for (key, value) in spoilers.as_object().unwrap() {
        let mut spoilt = sound.clone();
        spoilt[key] = value.clone();
        assert!(!passes(spoilt), "{key}");
    }
}

#[test]
fn a_prd_an_idea_and_a_finding_are_filed_only_whole() {
    let prd = json!({
        "title": "A", "context": "B", "problem": "C", "user_flows": ["D"], "feasibility": "E", "tooling": "F",
        "acceptance_criteria": ["Given a, when b, then c."],
    });
    only_whole(prd, |prd| prd, Research::faults, json!({"problem": " ", "user_flows": [], "acceptance_criteria": []}));
    let idea = json!({"key": "a", "title": "B", "benefit": "C", "evidence": "D"});
    only_whole(
        idea,
        |idea| json!({"ideas": [idea]}),
        Ideas::faults,
        json!({"key": "a b", "benefit": "", "evidence": ""}),
    );
    let finding = json!({"key": "a", "title": "B", "type": "Bug", "steps": ["C"], "expected": "D", "actual": "E"});
    let spoilers = json!({"type": "Epic", "steps": [], "expected": "", "actual": ""});
    only_whole(finding, |finding| json!({"findings": [finding]}), QaFindings::faults, spoilers);
}

#[test]
fn no_list_is_not_an_empty_list() {
    assert_eq!(Ideas { ideas: Some(vec![]) }.faults(), [""; 0]);
    for ideas in [None, Some(vec![Default::default(); MAX_LISTED + 1])] {
        assert!(Ideas { ideas }.faults()[0].contains("needs a list"));
    }
}

#[test]
fn a_marker_matches_only_as_a_whole() {
    let text = "Ends with \\[lisa-project-ideation\\] idea=login-page.";
    assert!(is_marked(text, "[lisa-project-ideation] idea=login-page"));
    assert!(!is_marked(text, "[lisa-project-ideation] idea=login"));
}
