//! From a PRD to tickets. This file holds the PRD, and what the agent says of it.

mod edits;
mod gitea;
mod github;
mod planning;
mod sources;

use std::fs;

use serde_json::{Value, json};
use shiftwork_testkit::world::{DILIGENT, Machine, World};

pub const TEXT: &str =
    "Accountants export a month of invoices.\n\nThe sample is at https://files.example/sample.csv today.";
const INTAKE: &[&str] = &["intake", "files", "intake_mode=prd"];

/// From now on the agent answers `job` with this. A job with no answer is built diligently.
pub fn answers(world: &World, job: &str, answer: Value) {
    fs::write(world.path(&format!("{job}.json")), answer.to_string()).unwrap();
    world.agent(&format!(r#"{DILIGENT}; cp "$WORLD/$SHIFTWORK_JOB.json" "$SHIFTWORK_RESULT" 2>/dev/null || true"#));
}

fn ticket(key: &str, kind: &str, more: Value) -> Value {
    let mut ticket = json!({
        "key": key, "type": kind, "parent": null, "summary": format!("Build {key}"), "context": "It is wanted.",
        "approach": "Write it.", "acceptance_criteria": ["Given invoices, when I export, then I get a file."],
        "out_of_scope": "Imports.", "steps": [], "question": null, "repo": null, "blocked_by": [], "requirements": ["R1"],
        "labels": [], "links": [],
    });
    ticket.as_object_mut().unwrap().extend(more.as_object().cloned().unwrap());
    ticket
}

/// An epic with two leaves, the second blocked by the first and listed before it.
pub fn plan() -> Value {
    let tickets = [
        ticket("button", "Task", json!({"parent": "export", "blocked_by": ["writer"]})),
        ticket("writer", "Task", json!({"parent": "export", "links": ["https://files.example/sample.csv"]})),
        ticket("export", "Epic", json!({})),
    ];
    json!({"requirements": [{"id": "R1", "text": "Export.", "prd_anchor": "a month of invoices"}], "tickets": tickets, "questions": []})
}

fn question(anchor: Option<&str>, unclear: &str) -> Value {
    json!({"prd_anchor": anchor, "unclear": unclear, "options": ["This.", "That."]})
}

pub fn asks(world: &World) {
    let anchor = Some("a month of invoices");
    let questions =
        [question(anchor, "Which month?"), question(None, "Who may export?"), question(anchor, "Paid ones too?")];
    answers(world, "plan", json!({"questions": questions}));
}

pub fn passes(world: &World) {
    answers(world, "plan", plan());
    answers(world, "audit", json!({"gaps": []}));
}

fn prd_file(status: &str, text: &str) -> String {
    format!("---\nstatus: {status}\n---\n# Invoice export\n\n{text}\n")
}

pub fn with_prd<'w>(world: &'w World, text: &str) -> Machine<'w> {
    passes(world);
    world.set("source", "files").push_files([("prds/export.md", prd_file("ready", text))]).machine("a")
}

fn prd(world: &World) -> String {
    world.file("main", "prds/export.md").unwrap()
}

fn edit_prd(world: &World, change: impl FnOnce(String) -> String) {
    world.push_files([("prds/export.md", change(prd(world)))]);
}

/// Each task as `role title`, by id.
fn tasks(machine: &Machine<'_>) -> Vec<String> {
    let mut items = machine.json(&["list"])["items"].as_array().unwrap().clone();
    items.sort_by_key(|item| item["id"].to_string());
    let builds = items.iter().filter(|item| item["kind"] == "build");
    builds.map(|item| format!("{} {}", item["role"].as_str().unwrap(), item["title"].as_str().unwrap())).collect()
}
