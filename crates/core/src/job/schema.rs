//! The JSON schema of each job's answer.

use serde_json::{Value, json};

use super::Job;

fn text(about: &str) -> Value {
    json!({"type": "string", "description": about})
}

fn optional(about: &str) -> Value {
    json!({"type": ["string", "null"], "description": about})
}

fn one_of(words: &[&str]) -> Value {
    json!({"type": "string", "enum": words})
}

fn list(item: Value) -> Value {
    json!({"type": "array", "items": item})
}

/// Every property is required and none other allowed, as OpenAI's strict mode demands.
fn object(properties: Value) -> Value {
    let required: Vec<_> = properties.as_object().into_iter().flat_map(|map| map.keys().cloned()).collect();
    json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
}

fn work() -> Value {
    json!({
        "status": one_of(&["done", "blocked"]),
        "summary": text("What changed and why, for the reviewer. If blocked, how far you got."),
        "question": optional("If blocked: what you need to know, with the options you see."),
        "needs_person": {
            "type": "boolean",
            "description": "If blocked: true when no reading of the repository could answer the question."
        },
        "commit_message": optional("For the changes that you left uncommitted."),
        "flag_reason": optional(
            "If the change removes or skips tests, or touches CI, what the checks run, or instructions for agents: why."
        ),
        "title": optional("The title of the pull request. In a round of review, null keeps the one that it has."),
        "description": optional(
            "If earlier runs or people did part of the work: the description of the whole change against the base."
        ),
    })
}

fn question() -> Value {
    object(json!({
        "prd_anchor": optional("A short passage copied exactly from the PRD, or null if it is about the whole."),
        "unclear": text("What is unclear and why it matters, in plain product language."),
        "options": list(text("A possible answer. There are up to three, and the one that you would pick comes first.")),
    }))
}

fn ticket() -> Value {
    object(json!({
        "key": text("A short name of lower-case words and hyphens, which stays the same in later plans."),
        "type": one_of(&["Epic", "Story", "Task", "Bug", "Spike"]),
        "parent": optional("The key of its parent."),
        "summary": text("One line of at most 100 characters."),
        "context": text("Why it is wanted, and what exists today."),
        "approach": text("How to build it, naming the files and interfaces."),
        "acceptance_criteria": list(text("Given …, when …, then ….")),
        "out_of_scope": text("What a reader might expect of it, and should not."),
        "steps": list(text("For a Bug, a step that reproduces it.")),
        "question": optional("For a Spike, what it must find out."),
        "repo": optional("For a leaf, the one repository that it changes."),
        "blocked_by": list(text("The key of a leaf that must be merged first.")),
        "requirements": list(text("The id of a requirement that it meets.")),
        "labels": list(text("A label that the PRD asks for.")),
        "links": list(text("An address from the PRD that its builder needs.")),
    }))
}

impl Job {
    pub fn schema(self) -> Value {
        let key =
            |of: &str| text(&format!("A short name of lower-case words and hyphens, for what the {of} is about."));
        object(match self {
            Self::Implement => work(),
            Self::Respond => {
                let mut answer = work();
                answer["replies"] =
                    list(object(json!({"id": text("The id of the feedback."), "text": text("Your answer to it.")})));
                answer
            }
            Self::SelfReview => json!({
                "criteria": list(object(json!({
                    "text": text("One acceptance criterion, in the task's own words."),
                    "met": {"type": "boolean"},
                    "where": optional("The file and line that show it, such as src/upload.rs:40."),
                }))),
                "findings": list(text("A defect: where it is, and what should happen.")),
                "mismatches": list(text("Something on which the description and the diff disagree.")),
            }),
            Self::Propose => json!({"plan": text("What you would change and how you would test it, in Markdown.")}),
            Self::Clarify => json!({
                "settled": {"type": "boolean"},
                "answer": text("The answer and the evidence for it, or what you looked at in vain."),
            }),
            Self::Scope => json!({
                "parts": list(object(json!({
                    "repo": text("One of the listed repositories."),
                    "title": text("The title of this part as a task."),
                    "scope": text("What to build in this repository, and how to tell that it is done."),
                    "after": list(text("The repository of an earlier part.")),
                }))),
                "question": optional("If there are no parts: what you need to know."),
            }),
            Self::Plan => json!({
                "requirements": list(object(json!({
                    "id": text("Such as R1."),
                    "text": text("One thing that the PRD asks for."),
                    "prd_anchor": optional("A short passage copied exactly from the PRD."),
                }))),
                "tickets": list(ticket()),
                "questions": list(question()),
            }),
            Self::Audit => json!({"gaps": list(question())}),
            Self::Research => json!({
                "title": text("One line of at most 100 characters."),
                "context": text("What the product does here today, with the evidence."),
                "problem": text("Who is held back, and how."),
                "user_flows": list(text("What a user does and sees, from start to end.")),
                "acceptance_criteria": list(text("Given …, when …, then ….")),
                "feasibility": text("What it would take, what can be reused, and the risks."),
                "open_questions": list(text("A decision that only a person can make.")),
                "tooling": text("The commands, tests and tools that whoever plans it should use."),
            }),
            Self::Ideate => json!({
                "ideas": list(object(json!({
                    "key": key("idea"),
                    "title": text("One line of at most 100 characters."),
                    "benefit": text("Who gains what."),
                    "evidence": text("What in the repository shows the need, and that it can be built."),
                }))),
            }),
            Self::Explore => json!({
                "findings": list(object(json!({
                    "key": key("finding"),
                    "title": text("One line of at most 100 characters."),
                    "type": one_of(&["Bug", "Task"]),
                    "priority": one_of(&["urgent", "high", "medium", "low"]),
                    "steps": list(text("A step that reproduces it.")),
                    "expected": text("What should happen, and what says so."),
                    "actual": text("What you saw."),
                }))),
            }),
        })
    }
}
