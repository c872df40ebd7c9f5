//! The schemas in an OpenAPI file, as JSON Schema.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Map, Value, json};

use super::schema;

pub(super) struct Document {
    pub root: Value,
    /// By the schema's text, which is mostly one `$ref`.
    compiled: Mutex<HashMap<String, Arc<jsonschema::Validator>>>,
}

pub(super) fn resolve<'a>(root: &'a Value, value: &'a Value) -> &'a Value {
    match value["$ref"].as_str() {
        Some(target) => resolve(root, root.pointer(&target[1..]).unwrap_or_else(|| panic!("the spec lacks {target}"))),
        None => value,
    }
}

impl Document {
    pub fn new(mut root: Value) -> Self {
        let mut parts = Vec::new();
        open_parts(&mut root, false, &mut parts);
        while let Some(target) = parts.pop() {
            if let Some(part) = root.pointer_mut(&target[1..]) {
                open_parts(part, true, &mut parts);
            }
        }
        Self { root, compiled: Mutex::default() }
    }

    pub fn check(&self, schema: &Value, what: &str, value: &Value) -> Vec<String> {
        let validator =
            Arc::clone(self.compiled.lock().entry(schema.to_string()).or_insert_with(|| self.compile(schema)));
        schema::violations(&validator, what, value)
    }

    /// Compiles a schema with only the components that it reaches, which is far quicker than with the whole file.
    fn compile(&self, schema: &Value) -> Arc<jsonschema::Validator> {
        let mut wanted = Vec::new();
        let schema = translate(schema, &mut wanted);
        let mut components = Map::new();
        while let Some(name) = wanted.pop() {
            if !components.contains_key(&name) {
                let component = translate(&self.root["components"]["schemas"][&name], &mut wanted);
                components.insert(name, component);
            }
        }
        let whole = json!({"allOf": [schema], "$defs": components});
        let options = jsonschema::options().with_draft(jsonschema::Draft::Draft202012).should_validate_formats(false);
        Arc::new(options.build(&whole).unwrap_or_else(|error| panic!("the spec has a bad schema: {error}")))
    }
}

/// Notion's file closes each part of an `allOf` to the others' fields, so that nothing fits. This opens them, and notes
/// those that are references. A reference is marked, and so followed once.
fn open_parts(schema: &mut Value, is_part: bool, references: &mut Vec<String>) {
    match schema {
        Value::Array(list) => list.iter_mut().for_each(|it| open_parts(it, is_part, references)),
        Value::Object(keywords) => {
            if is_part && keywords.insert("x-part".into(), true.into()).is_none() {
                keywords.retain(|keyword, value| keyword != "additionalProperties" || *value != false);
                references.extend(keywords.get("$ref").and_then(Value::as_str).map(String::from));
            }
            for (keyword, value) in keywords {
                let joins = keyword == "allOf" && value.get(1).is_some();
                open_parts(value, joins || is_part && matches!(&**keyword, "oneOf" | "anyOf"), references);
            }
        }
        _ => {}
    }
}

/// OpenAPI's dialect as JSON Schema, with the published files' flaws mended. Notes the components that it names.
fn translate(schema: &Value, wanted: &mut Vec<String>) -> Value {
    let Some(keywords) = schema.as_object() else { return schema.clone() };
    let mut out = Map::new();
    for (keyword, value) in keywords {
        let (keyword, value) = match (keyword.as_str(), value) {
            ("$ref", Value::String(target)) => {
                let name = target.trim_start_matches("#/components/schemas/");
                wanted.push(name.to_owned());
                ("$ref", json!(format!("#/$defs/{name}")))
            }
            ("properties" | "patternProperties", Value::Object(properties)) => {
                let property = |(name, schema): (&String, &Value)| {
                    let schema = translate(schema, wanted);
                    // Jira sends null on the last page, and its spec does not say so.
                    (name.clone(), if name == "nextPageToken" { or_null(schema) } else { schema })
                };
                (keyword.as_str(), Value::Object(properties.iter().map(property).collect()))
            }
            // The alternatives of a `oneOf` are often open objects that all fit a correct value.
            ("oneOf" | "anyOf", Value::Array(list)) => ("anyOf", list.iter().map(|it| translate(it, wanted)).collect()),
            ("allOf" | "prefixItems", Value::Array(list)) => {
                (keyword.as_str(), list.iter().map(|it| translate(it, wanted)).collect())
            }
            ("items" | "additionalProperties" | "not" | "propertyNames", _) => {
                (keyword.as_str(), translate(value, wanted))
            }
            ("example" | "examples" | "description" | "default" | "discriminator" | "nullable", _) => continue,
            _ => (keyword.as_str(), value.clone()),
        };
        out.insert(keyword.to_owned(), value);
    }
    if schema["nullable"] == true { or_null(out.into()) } else { out.into() }
}

fn or_null(schema: Value) -> Value {
    json!({"anyOf": [schema, {"type": "null"}]})
}
