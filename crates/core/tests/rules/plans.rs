use serde_json::{Value, json};
use shiftwork_core::item::NewItem;
use shiftwork_core::job::Job;
use shiftwork_core::plan::discovery::is_marked;
use shiftwork_core::plan::{MAX_TICKETS, Setting};
use shiftwork_core::role::RoleNames;
use shiftwork_core::rules::scope::Repos;

fn sound() -> Value {
    let ticket = |key: &str, kind: &str, parent: Option<&str>| {
        json!({
            "key": key, "type": kind, "parent": parent, "summary": key, "context": "Why.", "approach": "How.",
            "acceptance_criteria": ["Given a, when b, then c."], "out_of_scope": "Else.", "repo": "web", "requirements": ["R1"],
        })
    };
    let tickets =
        [ticket("epic", "Epic", None), ticket("story", "Story", Some("epic")), ticket("leaf", "Task", Some("story"))];
    json!({"requirements": [{"id": "R1", "text": "Export.", "prd_anchor": "export a\nMonth"}], "tickets": tickets})
}

fn faults(plan: Value) -> Vec<String> {
    let setting = Setting {
        identity: "prd",
        location: "prds/export.md",
        text: "They **export** a month.",
        discussion: "",
        existing: &[],
        repos: &Repos::new("web", &["api".into()], &[]),
        names: &RoleNames::default(),
        opt_in: &NewItem::default(),
    };
    setting.faults(&serde_json::from_value(plan).unwrap())
}

#[test]
fn each_gate_names_its_fault() {
    assert_eq!(faults(sound()), [""; 0]);
    let ask = |anchor: &str, options: usize| json!([{"prd_anchor": anchor, "unclear": "Which?", "options": vec!["This."; options]}]);
    let table = [
        ("/tickets/2", "summary", json!("x".repeat(101)), "at most 100 characters"),
        ("/tickets/2", "summary", json!("Two\nlines"), "one line"),
        ("/tickets/2", "approach", json!(" "), "an approach"),
        ("/tickets/2", "acceptance_criteria", json!(["It works."]), "Given"),
        ("/tickets/2", "type", json!("Bug"), "steps"),
        ("/tickets/2", "type", json!("Spike"), "its question"),
        ("/tickets/2", "parent", json!("nowhere"), "fitting parent"),
        ("/tickets/0", "parent", json!("story"), "fitting parent"),
        ("/tickets/2", "parent", json!("epic"), "no children"),
        ("/tickets/2", "repo", json!(null), "one repository, out of: web, api"),
        ("/tickets/2", "repo", json!("web, api"), "one repository"),
        ("/tickets/2", "blocked_by", json!(["leaf"]), "cycle"),
        ("/tickets/2", "blocked_by", json!(["epic"]), "not that of a leaf"),
        ("/tickets/2", "key", json!("story"), "shares its key"),
        ("/tickets/2", "key", json!("a key"), "needs a key"),
        ("/tickets/0", "labels", json!(["Status:Ready"]), "stands for a role"),
        ("/tickets/2", "links", json!(["https://invented.example"]), "not in the PRD"),
        ("/tickets/2", "requirements", json!([]), "no leaf meets the requirement `R1`"),
        ("/requirements/0", "prd_anchor", json!("a year"), "is not in the PRD"),
        ("", "tickets", json!(vec![sound()["tickets"][2].clone(); MAX_TICKETS + 1]), "at most 60 tickets"),
        ("", "tickets", json!([]), "at least one"),
        ("", "questions", ask("a year", 1), "is not in the PRD"),
        ("", "questions", ask("a month", 4), "one to three options"),
    ];
    for (place, key, value, expected) in table {
        let mut plan = sound();
        plan.pointer_mut(place).unwrap()[key] = value;
        let found = faults(plan);
        assert!(found.iter().any(|fault| fault.contains(expected)), "{key}: {found:?}");
    }
}

#[test]
fn a_marker_matches_only_as_a_whole() {
    let text = "Ends with \\[lisa-project-ideation\\] idea=login-page.";
    assert!(
        is_marked(text, "[lisa-project-ideation] idea=login-page")
            && !is_marked(text, "[lisa-project-ideation] idea=login")
    );
}

#[test]
fn every_schema_is_strict() {
    fn check(schema: &Value) {
        if let Some(properties) = schema["properties"].as_object() {
            assert_eq!(
                (&schema["required"], &schema["additionalProperties"]),
                (&json!(properties.keys().collect::<Vec<_>>()), &json!(false))
            );
            properties.values().for_each(check);
        } else if schema["type"] == "array" {
            check(&schema["items"]);
        }
    }
    Job::ALL.iter().for_each(|job| check(&job.schema()));
}
