use serde_json::{Value, json};
use shiftwork_core::item::NewItem;
use shiftwork_core::job::Job;
use shiftwork_core::plan::{MAX_TICKETS, Plan, PlanContext, Question, by_anchor};
use shiftwork_core::role::RoleNames;
use shiftwork_core::rules::scope::Repos;
use shiftwork_lease::ledger::Ticket;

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
    beside(&[], |context| context.faults(&serde_json::from_value(plan).unwrap()))
}

fn beside<T>(existing: &[Ticket], ask: impl FnOnce(PlanContext<'_>) -> T) -> T {
    ask(PlanContext {
        identity: "prd",
        location: "prds/export.md",
        text: "They **export** a month.",
        discussion: "See https://files.example/a.",
        existing,
        repos: &Repos::new("web", &["api".into()], &[]),
        names: &RoleNames::default(),
        hold_labels: &["ask-first".into()],
        opt_in: &NewItem::default(),
    })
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
        ("/tickets/0", "labels", json!(["Ask-First"]), "stands for a role"),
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
        } else {
            assert!(!schema["type"].is_null(), "{schema}");
        }
    }
    Job::ALL.iter().for_each(|job| check(&job.schema()));
}

#[test]
fn a_plan_may_reach_each_limit_and_not_pass_it() {
    let question = json!({"prd_anchor": null, "unclear": "Which?", "options": ["This."]});
    for (key, one, most) in [
        ("tickets", &sound()["tickets"][2], 60),
        ("requirements", &sound()["requirements"][0], 200),
        ("questions", &question, 20),
    ] {
        let is_refused = |count| {
            let mut plan = sound();
            plan[key] = json!(vec![one; count]);
            faults(plan).iter().any(|fault| fault.contains("most"))
        };
        assert_eq!([most, most + 1].map(is_refused), [false, true], "{key}");
    }
}

#[test]
fn a_bug_with_steps_and_a_link_from_the_discussion_passes() {
    let mut plan = sound();
    let leaf = &mut plan["tickets"][2];
    leaf["type"] = json!("Bug");
    leaf["steps"] = json!(["Click."]);
    leaf["links"] = json!(["https://files.example/a"]);
    assert_eq!(faults(plan), [""; 0]);
}

#[test]
fn a_written_ticket_is_taken_as_it_is_and_not_planned_under_a_second_key() {
    let count = |key: &str, title: &str, kind: &str, approach: &str| {
        let written = json!({"key": key, "id": "T-1", "title": title, "type": kind, "location": "", "released": true});
        let mut plan = sound();
        plan["tickets"][2]["approach"] = json!(approach);
        beside(&[serde_json::from_value(written).unwrap()], |context| {
            context.faults(&serde_json::from_value(plan).unwrap()).len()
        })
    };
    assert_eq!([count("leaf", "leaf", "Task", ""), count("old", "Else", "Task", "")], [0, 1]);
    assert_eq!([count("old", "Leaf", "Task", "How."), count("old", "Leaf", "Bug", "How.")], [1, 0]);
}

#[test]
fn tickets_are_written_parents_first_and_only_leaves_name_their_repository() {
    let mut plan: Plan = serde_json::from_value(sound()).unwrap();
    plan.tickets.reverse();
    let [epic, _, leaf] = plan.in_writing_order()[..] else { panic!("{plan:?}") };
    let [epic_item, leaf_item] = beside(&[], |context| [epic, leaf].map(|draft| context.new_item(draft)));
    assert_eq!(
        (epic_item.kind.as_deref(), epic_item.labels, leaf_item.labels),
        (Some("Epic"), vec![], vec!["repo:web".into()])
    );
    assert!(leaf_item.body.contains("Given a"));
    assert!(leaf_item.key != epic_item.key);
    let alone = Repos::new("web", &[], &[]);
    assert_eq!(beside(&[], |context| PlanContext { repos: &alone, ..context }.new_item(leaf).labels), [""; 0]);
}

#[test]
fn questions_on_one_passage_go_together() {
    let ask =
        |anchor: Option<&str>| Question { prd_anchor: anchor.map(String::from), unclear: "?".into(), options: vec![] };
    let questions = [Some("a"), None, Some(" a "), Some(" ")].map(ask);
    let groups: Vec<_> = by_anchor(&questions).into_iter().map(|(anchor, group)| (anchor, group.len())).collect();
    assert_eq!(groups, [(Some("a"), 2), (None, 2)]);
}
