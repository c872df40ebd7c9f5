//! The hidden comment by which an issue that Shiftwork filed is found again.

use std::sync::LazyLock;

use shiftwork_core::pattern::Regex;

use crate::http::encode;

static KEY: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?:\r?\n){0,2}<!-- shiftwork-key: (\S+) -->").unwrap());

pub fn with_key(body: &str, key: &str) -> String {
    format!("{body}\n\n<!-- shiftwork-key: {} -->", encode(key))
}

pub fn has_key(body: &str, key: &str) -> bool {
    KEY.captures_iter(body).last().is_some_and(|found| found[1] == encode(key))
}

pub fn without_key(body: &str) -> String {
    KEY.replace_all(body, "").into_owned()
}
