//! Reading JSON in which any part may be missing.

use jiff::Timestamp;
use serde_json::Value;

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn time(value: &Value) -> Option<Timestamp> {
    text(value).parse().ok()
}

/// Moves a part out.
pub fn take(value: &mut Value, pointer: &str) -> Value {
    value.pointer_mut(pointer).map(Value::take).unwrap_or_default()
}
