//! Filling the fields that a screen asks for from `jira.fields`.

use serde_json::{Map, Value, json};
use shiftwork_core::role::same_name;
use shiftwork_core::{Error, ErrorKind, Result};

use super::JiraTracker;
use super::api::path;
use super::issue::Issue;
use super::statuses::{Category, means_dropped};
use super::workflow::Transition;
use crate::adf;
use crate::http::{Reply, Request};
use shiftwork_core::json::{list, text};

/// Filled without any setting.
const KNOWN: [&str; 5] = ["project", "issuetype", "summary", "resolution", "parent"];

/// What a transition that asks for a resolution is given.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Resolution {
    Finished,
    Dropped,
}

impl Resolution {
    /// The most usual of this kind that the transition's screen offers.
    pub fn offered_by(self, transition: &Transition) -> Option<Value> {
        let usual: &[&str] = match self {
            Self::Finished => &["Done", "Fixed"],
            Self::Dropped => &["Won't Do", "Won't Fix", "Cancelled", "Canceled", "Declined"],
        };
        let allowed = list(&transition.fields["resolution"]["allowedValues"]).iter();
        let fitting = allowed.filter(|it| means_dropped(text(&it["name"])) == (self == Self::Dropped));
        fitting.min_by_key(|it| !usual.contains(&text(&it["name"]))).map(|it| json!({"id": it["id"]}))
    }
}

/// A screen is an object of field descriptions by id.
fn described(screen: &Value) -> impl Iterator<Item = (&String, &Value)> {
    screen.as_object().into_iter().flatten()
}

/// Plain text in the shape that the field takes. A table is sent as it is.
fn shaped(value: &Value, field: &Value) -> Value {
    let schema = &field["schema"];
    let one = |value: &Value, kind: &str| {
        let Some(given) = value.as_str() else { return value.clone() };
        let is_meant =
            |allowed: &&Value| ["name", "value", "id"].iter().any(|key| same_name(text(&allowed[key]), given));
        let is_rich = text(&schema["custom"]).ends_with(":textarea")
            || matches!(text(&schema["system"]), "description" | "environment");
        match (list(&field["allowedValues"]).iter().find(is_meant), kind) {
            (Some(allowed), _) => json!({"id": allowed["id"]}),
            _ if is_rich => adf::fitted(given),
            (_, "user") => json!({"accountId": given}),
            (_, "option") => json!({"value": given}),
            (_, "resolution" | "priority" | "component" | "version") => json!({"name": given}),
            _ => value.clone(),
        }
    };
    match (text(&schema["type"]), value) {
        ("array", Value::Array(values)) => values.iter().map(|value| one(value, text(&schema["items"]))).collect(),
        ("array", _) => json!([one(value, text(&schema["items"]))]),
        (kind, _) => one(value, kind),
    }
}

impl JiraTracker {
    fn setting(&self, id: &str, field: &Value) -> Option<&Value> {
        let named = |name: &str| self.config().fields.iter().find(|(key, _)| same_name(key, name));
        named(id).or_else(|| named(text(&field["name"]))).map(|(_, value)| value)
    }

    /// The configured values of the fields on a screen.
    pub(super) fn filled(&self, screen: &Value) -> Map<String, Value> {
        let fill = |(id, field): (&String, &Value)| Some((id.clone(), shaped(self.setting(id, field)?, field)));
        described(screen).filter_map(fill).collect()
    }

    /// The names of the required fields that nothing gives a value.
    pub(super) fn unfilled(&self, screen: &Value) -> Vec<String> {
        let lacks = |(id, field): &(&String, &Value)| {
            let needed = field["required"] == true && field["hasDefaultValue"] != true;
            needed && !KNOWN.contains(&id.as_str()) && self.setting(id, field).is_none()
        };
        described(screen).filter(lacks).map(|(id, field)| format!("{} ({id})", text(&field["name"]))).collect()
    }

    /// Not only the required ones, since a validator can demand any. What a person has entered is kept.
    pub(super) fn transition_fields(
        &self,
        issue: &Issue,
        transition: &Transition,
        wanted: Resolution,
    ) -> Result<Map<String, Value>> {
        let mut fields = self.filled(&transition.fields);
        let configured = fields.remove("resolution").filter(|_| wanted == Resolution::Finished);
        if !fields.is_empty() {
            let ids: Vec<_> = fields.keys().map(String::as_str).collect();
            let request = Request::get(path(&format!("issue/{}", issue.id))).query("fields", ids.join(","));
            let present = self.api.json(&request)?;
            fields.retain(|id, _| [Value::Null, json!([]), json!("")].contains(&present["fields"][id]));
        }
        let resolution = &transition.fields["resolution"];
        if resolution["required"] == true || (resolution.is_object() && transition.to.category == Category::Done) {
            let chosen = configured.or_else(|| wanted.offered_by(transition));
            fields.extend(chosen.map(|value| ("resolution".to_owned(), value)));
        }
        Ok(fields)
    }

    /// The reply to a create or a transition, or why Jira would not take it.
    pub(super) fn accepted(&self, reply: Reply, action: &str, screen: &Value) -> Result<Reply> {
        let said = || format!("cannot {action}: {}", self.api.connection.client.refusal(&reply).message);
        match (reply.status, self.unfilled(screen).join(", ")) {
            (400 | 422, unfilled) if unfilled.is_empty() => {
                Err(Error::misconfigured(said()).hint("If Jira names a field, give it a value in `jira.fields`."))
            }
            (400 | 422, unfilled) => Err(Error::misconfigured(said())
                .hint(format!("Give a value in `jira.fields` to: {}.", self.api.connection.client.clean(&unfilled)))),
            (409, _) => Err(Error::new(ErrorKind::Transient, said()).hint("Nothing is lost. Try again.")),
            _ => self.api.connection.client.success(reply),
        }
    }
}
