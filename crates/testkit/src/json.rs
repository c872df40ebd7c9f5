//! Reading and building the fakes' JSON.

use serde_json::Value;

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// Sets each of `fields`.
pub fn merge(object: &mut Value, fields: &Value) {
    fields.as_object().into_iter().flatten().for_each(|(key, value)| object[key] = value.clone());
}

pub fn merged(mut object: Value, fields: Value) -> Value {
    merge(&mut object, &fields);
    object
}
