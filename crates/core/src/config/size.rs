//! Sizes as people write them.

use std::borrow::Cow;
use std::fmt;

use bytesize::ByteSize;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// In bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Value", into = "String")]
pub struct Size(pub u64);

impl TryFrom<Value> for Size {
    type Error = String;
    fn try_from(value: Value) -> Result<Self, String> {
        let text = value.as_str().map_or_else(|| value.to_string(), |text| text.trim().to_owned());
        match text.parse::<ByteSize>() {
            Ok(size) if size.as_u64() > 0 => Ok(Self(size.as_u64())),
            _ => Err(format!("`{text}` is not a size; write one like 500kB, 5MB or 1GiB")),
        }
    }
}

impl fmt::Display for Size {
    /// Exactly, so that it reads back the same.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let units = [(1_000_000_000, "GB"), (1 << 30, "GiB"), (1_000_000, "MB"), (1 << 20, "MiB"), (1000, "kB")];
        let (bytes, name) = units.into_iter().find(|(bytes, _)| self.0.is_multiple_of(*bytes)).unwrap_or((1, "B"));
        write!(f, "{} {name}", self.0 / bytes)
    }
}

impl From<Size> for String {
    fn from(size: Size) -> Self {
        size.to_string()
    }
}

impl JsonSchema for Size {
    fn schema_name() -> Cow<'static, str> {
        "Size".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "description": "A size, such as 500kB or 5MB, or a number of bytes.",
            "anyOf": [{"type": "string", "pattern": "^ *[0-9]"}, {"type": "integer", "minimum": 1}],
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn sizes_read_as_people_write_them_and_print_exactly() {
        for (written, bytes) in [(json!("5MB"), 5_000_000), (json!(" 1.5 mb"), 1_500_000), (json!(1234), 1234)] {
            assert_eq!(Size::try_from(written), Ok(Size(bytes)));
            assert_eq!(Size::try_from(json!(Size(bytes))), Ok(Size(bytes)));
        }
        for written in [json!(""), json!("big"), json!(0), json!(-1)] {
            assert!(Size::try_from(written).unwrap_err().contains("500kB"));
        }
    }
}
