//! Keeping secrets out of agents, refs, comments and logs.

use std::sync::{Arc, LazyLock};

use parking_lot::RwLock;
use regex::Regex;

use crate::config::TOKENS;

/// Whether the variable gives access to a tracker, a source, a forge or a git remote.
pub fn is_credential(name: &str) -> bool {
    TOKENS.iter().any(|token| token.variables.contains(&name)) || OTHER_CREDENTIALS.contains(&name)
}

/// Those that other tools read, and Shiftwork does not.
const OTHER_CREDENTIALS: &[&str] = &[
    "GH_ENTERPRISE_TOKEN",
    "GITHUB_ENTERPRISE_TOKEN",
    "ACTIONS_ID_TOKEN_REQUEST_TOKEN",
    "ACTIONS_RUNTIME_TOKEN",
    "SSH_AUTH_SOCK",
    "SSH_ASKPASS",
    "GIT_ASKPASS",
];

/// Shorter values, such as `true`, would blank out ordinary words.
const MIN_SECRET_CHARS: usize = 8;

static SECRET_NAME: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?i)TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIAL|(^|_|API)KEY$").unwrap());
static URL_LOGIN: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?i)(https?://)[^/\s@]+@|(://)[^/\s@:]*:[^/\s@]+@").unwrap());

/// Clones share one list, so a token that an adapter fetches is redacted everywhere.
#[derive(Clone, Default)]
pub struct Secrets(Arc<RwLock<Vec<String>>>);

impl Secrets {
    /// Learns the values of those variables whose names suggest a secret.
    pub fn learn<'a>(&self, variables: impl IntoIterator<Item = (&'a str, &'a str)>) {
        for (name, value) in variables {
            if SECRET_NAME.is_match(name.trim()) {
                self.add(value.trim().trim_matches(['"', '\'']));
            }
        }
    }

    pub fn add(&self, secret: &str) {
        let mut known = self.0.write();
        if secret.len() >= MIN_SECRET_CHARS && !known.iter().any(|known| known == secret) {
            known.push(secret.to_owned());
            known.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        }
    }

    pub fn redact(&self, text: &str) -> String {
        self.redacted(text.to_owned())
    }

    /// The same, with no copy of a text that holds no secret.
    pub fn redacted(&self, mut text: String) -> String {
        if text.contains("://") {
            text = URL_LOGIN.replace_all(&text, "$1$2[redacted]@").into_owned();
        }
        let blank = |text: String, secret: &String| {
            if text.contains(secret) { text.replace(secret, "[redacted]") } else { text }
        };
        self.0.read().iter().fold(text, blank)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secret_values_and_logins_in_urls_are_blanked() {
        let secrets = Secrets::default();
        secrets.learn([("GH_TOKEN", "ghp_12345678"), ("HOME", "/home/someone"), ("DB_PASSWORD", "\"open sesame\"")]);
        assert_eq!(
            secrets.redact("ghp_12345678 /home/someone open sesame https://u:p@host/x pg://u:p@db ssh://git@host"),
            "[redacted] /home/someone [redacted] https://[redacted]@host/x pg://[redacted]@db ssh://git@host"
        );
    }

    #[test]
    fn a_short_value_blanks_no_ordinary_word() {
        let secrets = Secrets::default();
        secrets.learn([("USE_TOKEN", "true")]);
        assert_eq!(secrets.redact("true"), "true");
    }
}
