//! Gives a fake's reply the required fields that no test cares about.

use serde_json::{Value, json};

use super::document::resolve;
use crate::json::items;

/// Adds what `schema` requires and `value` lacks, at every depth. What is there is never changed.
pub(super) fn fill(root: &Value, schema: &Value, value: &mut Value) {
    let schema = resolve(root, schema);
    for part in items(&schema["allOf"]) {
        fill(root, part, value);
    }
    if let Some(closest) = alternatives(schema).min_by_key(|it| distance(resolve(root, it), value)) {
        fill(root, closest, value);
    }
    match value {
        Value::Array(list) => list.iter_mut().for_each(|item| fill(root, &schema["items"], item)),
        Value::Object(fields) => {
            for name in items(&schema["required"]).filter_map(Value::as_str) {
                fields.entry(name).or_insert_with(|| placeholder(root, &schema["properties"][name]));
            }
            for (name, field) in fields {
                if let Some(property) = schema["properties"].get(name) {
                    fill(root, property, field);
                }
            }
        }
        _ => {}
    }
}

/// How badly an alternative fits: first by type, then by the fields that it does not know.
fn distance(schema: &Value, value: &Value) -> usize {
    match value {
        Value::Object(fields) if schema["type"] == "object" || schema["type"].is_null() => {
            fields.keys().filter(|name| schema["properties"].get(name).is_none()).count()
        }
        Value::Array(_) if schema["type"] == "array" => 0,
        _ => usize::MAX,
    }
}

fn placeholder(root: &Value, schema: &Value) -> Value {
    let schema = resolve(root, schema);
    if schema["nullable"] == true || items(&schema["type"]).any(|it| it == "null") {
        return Value::Null;
    }
    if let Some(fixed) = schema.get("const").or(schema["enum"].get(0)) {
        return fixed.clone();
    }
    match (schema["type"].as_str(), schema["format"].as_str()) {
        (Some("string"), Some("date-time")) => json!("2020-01-01T00:00:00Z"),
        (Some("string"), Some("uri")) => json!("https://example.invalid/"),
        (Some("string"), _) => json!("x".repeat(schema["minLength"].as_u64().unwrap_or(0) as usize)),
        (Some("integer" | "number"), _) => schema.get("minimum").cloned().unwrap_or(json!(0)),
        (Some("boolean"), _) => json!(false),
        (Some("array"), _) => json!([]),
        (Some("null"), _) => Value::Null,
        _ => alternatives(schema)
            .chain(items(&schema["allOf"]))
            .next()
            .map_or(json!({}), |first| placeholder(root, first)),
    }
}

fn alternatives(schema: &Value) -> impl Iterator<Item = &Value> {
    items(&schema["oneOf"]).chain(items(&schema["anyOf"]))
}
