//! Secrets that are known by their shape: tokens with a vendor's prefix, and private keys.

use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, Input, MatchKind};
use memchr::memmem;
use regex::bytes::Regex;

use super::{Found, SecretKind};
use crate::pattern::PerThread;

#[derive(Clone, Copy)]
enum Body {
    /// At least this many letters and digits.
    Alphanumeric(usize),
    /// At least this many of those, `-`, `_` and `.`.
    UrlSafe(usize),
    /// Exactly this many capitals and digits.
    Capitals(usize),
    /// At least this many letters, digits and slashes.
    Path(usize),
}

const TOKENS: &[(&str, &str, Body)] = &[
    ("ghp_", "GitHub", Body::Alphanumeric(30)),
    ("gho_", "GitHub", Body::Alphanumeric(30)),
    ("ghu_", "GitHub", Body::Alphanumeric(30)),
    ("ghr_", "GitHub", Body::Alphanumeric(30)),
    ("ghs_", "GitHub", Body::UrlSafe(36)),
    ("github_pat_", "GitHub", Body::UrlSafe(50)),
    ("glpat-", "GitLab", Body::UrlSafe(20)),
    ("gldt-", "GitLab", Body::UrlSafe(20)),
    ("glrt-", "GitLab", Body::UrlSafe(20)),
    ("glptt-", "GitLab", Body::UrlSafe(20)),
    ("sk-ant-", "Anthropic", Body::UrlSafe(32)),
    ("sk-proj-", "OpenAI", Body::UrlSafe(32)),
    ("sk-svcacct-", "OpenAI", Body::UrlSafe(32)),
    ("sk-admin-", "OpenAI", Body::UrlSafe(32)),
    ("sk-or-v1-", "OpenRouter", Body::Alphanumeric(32)),
    ("sk-", "OpenAI", Body::Alphanumeric(32)),
    ("AKIA", "AWS", Body::Capitals(16)),
    ("ASIA", "AWS", Body::Capitals(16)),
    ("AIza", "Google", Body::UrlSafe(35)),
    ("GOCSPX-", "Google", Body::UrlSafe(24)),
    ("ya29.", "Google", Body::UrlSafe(50)),
    ("xoxb-", "Slack", Body::UrlSafe(24)),
    ("xoxp-", "Slack", Body::UrlSafe(24)),
    ("xoxa-", "Slack", Body::UrlSafe(24)),
    ("xoxr-", "Slack", Body::UrlSafe(24)),
    ("xapp-1-", "Slack", Body::UrlSafe(24)),
    ("hooks.slack.com/services/", "Slack", Body::Path(40)),
    ("sk_live_", "Stripe", Body::Alphanumeric(20)),
    ("rk_live_", "Stripe", Body::Alphanumeric(20)),
    ("whsec_", "Stripe", Body::Alphanumeric(32)),
    ("npm_", "npm", Body::Alphanumeric(36)),
    ("pypi-AgE", "PyPI", Body::UrlSafe(50)),
    ("hf_", "Hugging Face", Body::Alphanumeric(34)),
    ("lin_api_", "Linear", Body::Alphanumeric(32)),
    ("ntn_", "Notion", Body::Alphanumeric(40)),
    ("ATATT3", "Atlassian", Body::UrlSafe(60)),
    ("SG.", "SendGrid", Body::UrlSafe(66)),
    ("dop_v1_", "DigitalOcean", Body::Alphanumeric(64)),
    ("shpat_", "Shopify", Body::Alphanumeric(32)),
    ("dckr_pat_", "Docker", Body::UrlSafe(24)),
    ("AGE-SECRET-KEY-1", "age", Body::Alphanumeric(58)),
];

/// A prefix this short turns up inside ordinary names and encoded data.
const SHORT_PREFIX: usize = 3;

static PREFIXES: LazyLock<AhoCorasick> = LazyLock::new(|| {
    let prefixes = TOKENS.iter().map(|(prefix, ..)| prefix);
    AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(prefixes).expect("the prefixes are few")
});

/// The first line of a key, and then its encoded body, however a program's source quotes and breaks that.
static KEY: LazyLock<PerThread<Regex>> = LazyLock::new(|| {
    let gap = r#"(?:[\s"'`,+>#*]|\\{1,2}[rn]|\\)"#;
    let header = r"(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\]*";
    let begin = r"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----";
    Regex::new(&format!(r"(?-u){begin}(?:{gap}|{header})*([A-Za-z0-9+/]{{16}}(?:[A-Za-z0-9+/=]|{gap})*)(-----END)?"))
        .map(PerThread::of)
        .expect("the pattern is valid")
});

pub(super) fn find(bytes: &[u8]) -> Vec<Found> {
    let mut found = vec![];
    let mut from = 0;
    while let Some(hit) = PREFIXES.find(Input::new(bytes).range(from..)) {
        let (prefix, vendor, body) = TOKENS[hit.pattern().as_usize()];
        from = hit.start() + 1;
        if starts_a_word(&bytes[..hit.start()], prefix)
            && let Some(length) = body.length_in(&bytes[hit.end()..])
        {
            from = hit.end() + length;
            if !is_placeholder(&bytes[hit.end()..from]) {
                found.push(Found { range: hit.start()..from, kind: SecretKind::Token(vendor) });
            }
        }
    }
    if memmem::find(bytes, b"PRIVATE KEY").is_some() {
        found.extend(key_bodies(&KEY.get(), bytes).map(|range| Found { range, kind: SecretKind::PrivateKey }));
    }
    found
}

fn key_bodies(pattern: &Regex, bytes: &[u8]) -> impl Iterator<Item = Range<usize>> {
    pattern.captures_iter(bytes).filter_map(|key| {
        let body = key.get(1)?;
        let first_line = body.as_bytes().iter().take_while(|byte| is_base64(byte)).count();
        // Without its last line, only a full line of a key tells it from code that names the first.
        let is_key = (key.get(2).is_some() || first_line >= 60) && !is_placeholder(&body.as_bytes()[..first_line]);
        let last = body.as_bytes().iter().rposition(is_base64)?;
        let escaped_newline = if body.as_bytes()[..=last].ends_with(br"\n") { 2 } else { 0 };
        is_key.then(|| body.start()..body.start() + last + 1 - escaped_newline)
    })
}

pub(super) fn is_base64(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || b"+/=".contains(byte)
}

impl Body {
    fn length_in(self, rest: &[u8]) -> Option<usize> {
        let run =
            |also: &[u8]| rest.iter().take_while(|byte| byte.is_ascii_alphanumeric() || also.contains(byte)).count();
        let (length, least) = match self {
            Self::Alphanumeric(least) => (run(b""), least),
            Self::Path(least) => (run(b"/"), least),
            // A full stop at its end closes the sentence.
            Self::UrlSafe(least) => (rest[..run(b"-_.")].iter().rposition(|byte| *byte != b'.')? + 1, least),
            Self::Capitals(exactly) => {
                let length = run(b"");
                return (length == exactly && !rest[..length].iter().any(u8::is_ascii_lowercase)).then_some(length);
            }
        };
        (length >= least).then_some(length)
    }
}

fn starts_a_word(before: &[u8], prefix: &str) -> bool {
    match before {
        [] | [.., b'\\', _] | [.., b'%', _, _] => true,
        [.., b'-' | b'_' | b'.'] => prefix.len() > SHORT_PREFIX,
        [.., last] => !last.is_ascii_alphanumeric(),
    }
}

/// As documentation writes one.
fn is_placeholder(body: &[u8]) -> bool {
    let body = String::from_utf8_lossy(body).to_lowercase();
    ["example", "your-", "your_", "xxxxxxxxxxxx", "000000000000000"].iter().any(|word| body.contains(word))
}
