//! Keeping secrets out of agents, refs, comments and logs.

mod encodings;
mod patterns;
mod settings;
mod webhook;

use std::ops::Range;
use std::sync::{Arc, LazyLock};

use memchr::memmem;
use parking_lot::RwLock;
use percent_encoding::percent_decode_str;
use serde_json::Value;

use crate::config::{Config, NotifyConfig, TOKENS};
use crate::pattern::Regex;

/// Whether the variable gives access to a tracker, a source, a forge, a git remote or the webhook.
pub fn is_credential(name: &str) -> bool {
    static USUAL: LazyLock<Config> = LazyLock::new(Config::default);
    TOKENS.iter().any(|token| (token.variables)(&USUAL).contains(&name))
        || OTHER_CREDENTIALS.contains(&name)
        || name == NotifyConfig::VARIABLE
}

/// Those of an Enterprise Server, and those that only other tools read.
const OTHER_CREDENTIALS: &[&str] = &[
    "GH_ENTERPRISE_TOKEN",
    "GITHUB_ENTERPRISE_TOKEN",
    "ACTIONS_ID_TOKEN_REQUEST_TOKEN",
    "ACTIONS_RUNTIME_TOKEN",
    "CI_JOB_TOKEN",
    "CI_DEPENDENCY_PROXY_PASSWORD",
    "CI_DEPLOY_PASSWORD",
    "CI_REGISTRY_PASSWORD",
    "GIT_TOKEN",
    "SSH_AUTH_SOCK",
    "SSH_ASKPASS",
    "GIT_ASKPASS",
];

/// Shorter values, such as `true`, would blank out ordinary words.
const MIN_SECRET_CHARS: usize = 8;
/// Everybody knows these, and text is full of them.
const PLACEHOLDERS: &[&str] = &[
    "password",
    "postgres",
    "postgresql",
    "changeme",
    "change-me",
    "change_me",
    "changeit",
    "localhost",
    "development",
    "production",
    "placeholder",
    "database",
    "rabbitmq",
    "minioadmin",
    "required",
    "disabled",
];

static SECRET_NAME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIAL|(^|_|API)KEY$|(^|_)PASS(PHRASE)?$|(SQL|DB)_PWD$|_PAT$|(^|BASIC)_AUTH$").unwrap()
});
/// Such a setting says where a secret is, or counts a model's tokens.
static ABOUT_A_SECRET: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?i)_(FILE|PATH|DIR|TYPE|ENDPOINT)$|TOKEN_UR[IL]$|MAX_\w*TOKENS|TOKENIZER").unwrap());
static URL_LOGIN: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"(?i)(https?://)[^/\s"]+@|(://)[^/\s":]*:[^/\s"]+@"#).unwrap());

pub fn is_secret_name(name: &str) -> bool {
    SECRET_NAME.is_match(name) && !ABOUT_A_SECRET.is_match(name)
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SecretKind {
    /// The value of a variable, or a token that an adapter fetched.
    Known,
    /// It has this vendor's prefix.
    Token(&'static str),
    PrivateKey,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Found {
    pub range: Range<usize>,
    pub kind: SecretKind,
}

/// Clones share one list, so a token that an adapter fetches is redacted everywhere.
#[derive(Clone, Default)]
pub struct Secrets(Arc<RwLock<Vec<Known>>>);

struct Known {
    value: String,
    /// For the value, and for each of its encodings.
    finders: Vec<memmem::Finder<'static>>,
    /// It is the webhook's address, or a part of that.
    of_webhook: bool,
}

impl Secrets {
    /// Learns the values of those variables whose names suggest a secret, and the password in any that is an address.
    pub fn learn<'a>(&self, variables: impl IntoIterator<Item = (&'a str, &'a str)>) {
        for (name, value) in variables {
            let value = value.trim().trim_matches(['"', '\'']);
            if is_secret_name(name.trim()) {
                self.add(value);
            }
            if name.trim() == NotifyConfig::VARIABLE {
                self.add_webhook(value);
            }
            if let Some(password) = password_in(value) {
                self.add(password);
                self.add(&percent_decode_str(password).decode_utf8_lossy());
            }
        }
    }

    /// Learns from a file of settings, such as `.env`, `.npmrc`, YAML or JSON, or one that holds only a key.
    pub fn learn_from_file(&self, text: &str) {
        self.learn(settings::in_file(text));
        settings::unnamed_in_file(text).for_each(|secret| self.add(secret));
    }

    /// Learns from the assignments and options of a shell command, such as `TOKEN=value` and `--password value`.
    pub fn learn_from_command(&self, command: &str) {
        let words = shlex::split(command).unwrap_or_default();
        self.learn(settings::in_command(&words));
    }

    pub fn add(&self, secret: &str) {
        self.insert(secret, false);
    }

    /// Learns a webhook's address, and those parts of it that would let someone post.
    pub fn add_webhook(&self, address: &str) {
        webhook::secret_parts(address).into_iter().for_each(|part| self.insert(part, true));
    }

    pub fn holds_webhook(&self, text: &str) -> bool {
        self.0.read().iter().any(|known| known.of_webhook && text.contains(&known.value))
    }

    fn insert(&self, secret: &str, of_webhook: bool) {
        let mut known = self.0.write();
        let is_placeholder = PLACEHOLDERS.iter().any(|word| word.eq_ignore_ascii_case(secret));
        if secret.len() < MIN_SECRET_CHARS || is_placeholder {
            return;
        }
        match known.iter_mut().find(|known| known.value == secret) {
            Some(known) => known.of_webhook |= of_webhook,
            None => {
                let finders = encodings::of(secret).iter().map(|form| memmem::Finder::new(form).into_owned()).collect();
                known.push(Known { value: secret.to_owned(), finders, of_webhook });
            }
        }
    }

    /// Every secret in `bytes`, in order of where it starts. Two may overlap.
    pub fn find(&self, bytes: &[u8]) -> Vec<Found> {
        let mut found = patterns::find(bytes);
        for finder in self.0.read().iter().flat_map(|known| &known.finders) {
            let ranges = finder.find_iter(bytes).map(|start| start..start + finder.needle().len());
            found.extend(ranges.map(|range| Found { range, kind: SecretKind::Known }));
        }
        found.sort_by_key(|found| found.range.start);
        found
    }

    /// The known value of which `found` is an encoding.
    pub fn decoded(&self, found: &[u8]) -> Option<Vec<u8>> {
        let is_encoding = |known: &&Known| known.finders[1..].iter().any(|finder| finder.needle() == found);
        self.0.read().iter().find(is_encoding).map(|known| known.value.clone().into_bytes())
    }

    pub fn redact(&self, text: &str) -> String {
        self.redacted(text.to_owned())
    }

    /// The same, with no copy of a text that holds no secret.
    pub fn redacted(&self, mut text: String) -> String {
        if text.contains("://") {
            text = URL_LOGIN.replace_all(&text, "$1$2[redacted]@").into_owned();
        }
        let found = self.find(text.as_bytes());
        if found.is_empty() {
            return text;
        }
        String::from_utf8_lossy(&mask(text.as_bytes(), &found, "[redacted]")).into_owned()
    }

    /// A setting with the logins taken out of its addresses. `None` if it holds a secret elsewhere.
    pub fn without_logins(&self, text: &str) -> Option<String> {
        let text = URL_LOGIN.replace_all(text, "$1$2");
        self.find(text.as_bytes()).is_empty().then(|| text.into_owned())
    }

    /// Redacts each string in `value`.
    pub fn redact_json(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.redacted(std::mem::take(text)),
            Value::Array(values) => values.iter_mut().for_each(|value| self.redact_json(value)),
            Value::Object(values) => values.values_mut().for_each(|value| self.redact_json(value)),
            _ => {}
        }
    }
}

/// Redacts a program's output as it comes. No single line of a private key gives it away, so this remembers its first.
pub struct LineRedactor {
    secrets: Secrets,
    in_key: bool,
}

impl LineRedactor {
    pub fn new(secrets: &Secrets) -> Self {
        Self { secrets: secrets.clone(), in_key: false }
    }

    pub fn redact(&mut self, line: &str) -> String {
        let last_word = line.split_whitespace().next_back().unwrap_or_default();
        let is_encoded = !last_word.is_empty() && last_word.as_bytes().iter().all(patterns::is_base64);
        if self.in_key && is_encoded {
            return "[redacted]".into();
        }
        let is_header = line.trim().is_empty() || line.contains(": ");
        let begins = line.contains("-----BEGIN") && line.contains("PRIVATE KEY");
        self.in_key = (begins || (self.in_key && is_header)) && !line.contains("-----END");
        self.secrets.redact(line)
    }
}

/// `bytes` with `replacement` in the place of each of `found`, which are in order.
pub fn mask(bytes: &[u8], found: &[Found], replacement: &str) -> Vec<u8> {
    let mut masked = Vec::with_capacity(bytes.len());
    let mut from = 0;
    for Found { range, .. } in found {
        if range.start >= from {
            masked.extend(&bytes[from..range.start]);
            masked.extend(replacement.bytes());
        }
        from = from.max(range.end);
    }
    masked.extend(&bytes[from..]);
    masked
}

fn password_in(address: &str) -> Option<&str> {
    let authority = address.split_once("://")?.1.split('/').next()?;
    Some(authority.rsplit_once('@')?.0.split_once(':')?.1)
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
    fn a_known_value_is_found_in_the_usual_encodings() {
        use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE, Engine};
        let secret = "op\"en se/same???>>>";
        let secrets = Secrets::default();
        secrets.add(secret);
        let mut texts = vec![
            "?key=op%22en%20se%2Fsame%3F%3F%3F%3E%3E%3E".to_owned(),
            r#"{"key": "op\"en se/same???>>>"}"#.to_owned(),
            "6f7022656e2073652f73616d653f3f3f3e3e3e".to_owned(),
        ];
        for before in ["", "a", "a:", "me:"] {
            texts.extend([BASE64_STANDARD, BASE64_URL_SAFE].map(|kind| kind.encode(format!("{before}{secret}\n"))));
        }
        for text in texts {
            assert!(secrets.redact(&text).contains("[redacted]"), "{text}");
        }
        assert_eq!(secrets.find(BASE64_STANDARD.encode("op\"en se/same!").as_bytes()), []);
    }

    #[test]
    fn a_long_value_is_found_in_base64_that_is_broken_into_lines() {
        use base64::prelude::{BASE64_STANDARD, Engine};
        let secret: String = (100..136).map(|number| number.to_string()).collect();
        let secrets = Secrets::default();
        secrets.add(&secret);
        let mut text = BASE64_STANDARD.encode(secret);
        text.insert(76, '\n');
        assert_eq!(secrets.redact(&text), "[redacted]\n[redacted]");
    }

    #[test]
    fn a_short_value_blanks_no_ordinary_word() {
        let secrets = Secrets::default();
        secrets.learn([("USE_TOKEN", "true")]);
        assert_eq!(secrets.redact("true"), "true");
    }
}
