//! The JSON Schema of a config file.

use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use super::Config;

impl Config {
    pub fn schema() -> Value {
        // Editors' TOML support knows draft 7. One type has other defaults in each place, so none is shared.
        let settings = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
        let mut schema = settings.into_generator().into_root_schema_for::<Self>().to_value();
        fit_to_toml(&mut schema, &json!(Self::default()));
        schema["title"] = json!("shiftwork.toml");
        schema
    }
}

/// TOML has no null, and an unknown key is an error.
fn fit_to_toml(schema: &mut Value, default: &Value) {
    let Some(schema) = schema.as_object_mut() else { return };
    for keyword in ["type", "enum", "anyOf"] {
        if let Some(Value::Array(choices)) = schema.get_mut(keyword) {
            choices.retain(|choice| !(choice.is_null() || choice == "null" || choice["type"] == "null"));
        }
    }
    if let Some(Value::Array(types)) = schema.get("type")
        && let [only] = &types[..]
    {
        schema.insert("type".into(), only.clone());
    }
    schema.shift_remove("format");
    schema.shift_remove("default");
    if let Some(Value::Object(keys)) = schema.get_mut("properties") {
        keys.iter_mut().for_each(|(key, inner)| fit_to_toml(inner, &default[key]));
        schema.insert("additionalProperties".into(), json!(false));
    } else if let Some(each) = schema.get_mut("additionalProperties").filter(|each| each.get("properties").is_some()) {
        fit_to_toml(each, &Value::Null);
    } else if !default.is_null() {
        schema.insert("default".into(), default.clone());
    }
}
