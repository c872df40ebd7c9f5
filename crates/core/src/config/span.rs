//! Durations as people write them.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use jiff::{SignedDuration, SpanRelativeTo};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::Value;

const LONGEST: Duration = Duration::from_secs(3650 * 86_400);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "Value", into = "String")]
pub struct Span(pub Duration);

impl Span {
    pub const fn seconds(seconds: u64) -> Self {
        Self(Duration::from_secs(seconds))
    }
}

impl FromStr for Span {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let span = if text == "0" { Ok(jiff::Span::new()) } else { text.to_lowercase().parse::<jiff::Span>() };
        let signed = span.and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()));
        let duration = signed.and_then(Duration::try_from).ok().filter(|duration| *duration <= LONGEST);
        duration.map(Self).ok_or_else(|| format!("`{text}` is not a duration; write one like 30s, 90m, 24h, 2d or 0"))
    }
}

impl TryFrom<Value> for Span {
    type Error = String;
    fn try_from(value: Value) -> Result<Self, String> {
        value.as_str().map_or_else(|| value.to_string().parse(), str::parse)
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#}", SignedDuration::try_from(self.0).unwrap_or(SignedDuration::MAX))
    }
}

impl From<Span> for String {
    fn from(span: Span) -> Self {
        span.to_string()
    }
}

impl JsonSchema for Span {
    fn schema_name() -> Cow<'static, str> {
        "Span".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "description": "A duration, such as 30s, 90m, 24h, 2d or 0.",
            "anyOf": [{"type": "string", "pattern": "^ *0 *$|[0-9] *[A-Za-z:]"}, {"const": 0}],
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_read_as_people_write_them() {
        for (text, seconds) in [("0", 0), ("90m", 5400), (" 24H ", 86_400), ("2d", 172_800), ("1h 30m", 5400)] {
            assert_eq!(text.parse(), Ok(Span::seconds(seconds)), "{text}");
        }
        for text in ["", "12", "-1h", "soon", "1 month", "99999999d"] {
            assert!(text.parse::<Span>().unwrap_err().contains("90m, 24h, 2d or 0"), "{text}");
        }
    }
}
