//! A plain JSON Schema.

use std::sync::Arc;

use serde_json::Value;

#[derive(Clone)]
pub struct JsonSchema(Arc<jsonschema::Validator>);

impl JsonSchema {
    /// For example `adf-full.schema.json`.
    pub fn load(name: &str) -> Option<Self> {
        let compile = |text: String| {
            jsonschema::validator_for(&serde_json::from_str(&text).expect("a JSON file")).expect("a valid JSON Schema")
        };
        super::load(name, compile).map(Self)
    }

    pub fn violations(&self, value: &Value) -> Vec<String> {
        violations(&self.0, "document", value)
    }
}

pub(super) fn violations(validator: &jsonschema::Validator, what: &str, value: &Value) -> Vec<String> {
    if validator.is_valid(value) {
        return Vec::new();
    }
    let mut lines = Vec::new();
    validator.iter_errors(value).for_each(|error| describe(&error, what, &mut lines));
    lines
}

/// "None of the alternatives fits" helps nobody, so this follows the alternative that the value got furthest into.
fn describe(error: &jsonschema::ValidationError, what: &str, lines: &mut Vec<String>) {
    if let jsonschema::error::ValidationErrorKind::AnyOf { context } = error.kind() {
        let depth = |error: &jsonschema::ValidationError| error.instance_path().as_str().matches('/').count();
        let closest = context.iter().min_by_key(|errors| std::cmp::Reverse(errors.iter().map(depth).max()));
        if let Some(errors) = closest.filter(|errors| !errors.is_empty()) {
            return errors.iter().for_each(|error| describe(error, what, lines));
        }
    }
    let message: String = error.to_string().chars().take(300).collect();
    lines.push(format!("{what}{}: {message}", error.instance_path()));
}
