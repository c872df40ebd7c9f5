//! What came back.

use std::str::FromStr;
use std::time::Duration;

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde_json::Value;
use shiftwork_core::text::one_line;
use shiftwork_core::{Error, ErrorKind, Result};
use url::Url;

#[derive(Debug, Clone)]
pub struct Reply {
    pub status: u16,
    /// Names are in lower case.
    pub headers: Vec<(String, String)>,
    pub body: String,
    /// The body of a download that succeeded, in place of `body`.
    pub(super) file: Vec<u8>,
    /// Where it came from, after any redirect.
    pub url: Url,
    /// Such as `GET /user`, for messages.
    pub(super) about: String,
    pub(super) url_setting: &'static str,
    pub(super) created: bool,
}

impl Reply {
    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    /// That of the request.
    pub fn method(&self) -> &str {
        self.about.split(' ').next().unwrap_or_default()
    }

    /// Whether the body has `words`, which are in lower case, in any case.
    pub fn says(&self, words: &str) -> bool {
        self.body.to_lowercase().contains(words)
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }

    pub fn parsed_header<T: FromStr>(&self, name: &str) -> Option<T> {
        self.header(name)?.trim().parse().ok()
    }

    pub fn retry_after(&self) -> Option<Duration> {
        Duration::try_from_secs_f64(self.parsed_header("retry-after")?).ok()
    }

    /// When it was sent, by the server's clock, to the second.
    pub fn date(&self) -> Option<Timestamp> {
        Some(jiff::fmt::rfc2822::parse(self.header("date")?).ok()?.timestamp())
    }

    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_str(&self.body).map_err(|error| {
            let kind = match self.created {
                true => ErrorKind::OutcomeUnknown,
                false if error.is_eof() => ErrorKind::Transient,
                false => ErrorKind::Failed,
            };
            // The parser's own words would quote the reply.
            let fault = match error.to_string() {
                said if said.starts_with("missing field") => said,
                _ if error.is_eof() => "it is cut short".into(),
                _ => format!("it is not the JSON expected, at line {} column {}", error.line(), error.column()),
            };
            Error::new(kind, format!("cannot read the reply to {}: {fault}", self.about)).hint(format!(
                "Try again. If it lasts, check that `{}` leads to the API and not to a web page.",
                self.url_setting
            ))
        })
    }

    /// The address of the next page, from the `Link` header.
    pub fn next_page(&self) -> Option<&str> {
        self.header("link")?.split('<').find_map(|link| {
            let (target, parameters) = link.split_once('>')?;
            let mut relations = parameters.split([';', ',']).filter_map(|part| part.trim().strip_prefix("rel="));
            relations.any(|names| names.trim_matches('"').split(' ').any(|name| name == "next")).then_some(target)
        })
    }

    /// What the service says is wrong, not yet redacted.
    pub(super) fn complaint(&self) -> String {
        let Ok(body) = serde_json::from_str::<Value>(&self.body) else {
            return if self.body.trim_start().starts_with('<') { String::new() } else { self.body.clone() };
        };
        let words = |value: &Value| match value.as_str().or(value["message"].as_str()) {
            Some(text) => text.to_owned(),
            None => one_line(&value.to_string(), 200),
        };
        let parts = ["message", "errorMessages", "errors", "error_description"].into_iter().flat_map(|key| match &body
            [key]
        {
            Value::String(text) => vec![text.clone()],
            Value::Array(list) => list.iter().map(words).collect(),
            Value::Object(fields) => fields.iter().map(|(field, said)| format!("{field}: {}", words(said))).collect(),
            _ => vec![],
        });
        match parts.collect::<Vec<_>>() {
            parts if parts.is_empty() => body["error"].as_str().unwrap_or_default().to_owned(),
            parts => parts.join("; "),
        }
    }
}
