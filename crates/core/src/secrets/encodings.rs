//! The forms that a known secret takes in a Kubernetes manifest, a `Basic` header, an address or a dump.

use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

/// Where the `base64` command breaks its lines.
const LINE: usize = 76;
/// A shorter rest of a line could be anything.
const MIN_LINE: usize = 16;
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// The secret itself comes first.
pub(super) fn of(secret: &str) -> Vec<String> {
    let hex: String = secret.bytes().map(|byte| format!("{byte:02x}")).collect();
    let in_json = serde_json::Value::from(secret).to_string();
    let mut forms = vec![
        secret.to_owned(),
        utf8_percent_encode(secret, RESERVED).to_string(),
        in_json[1..in_json.len() - 1].to_owned(),
        hex.to_uppercase(),
        hex,
    ];
    for offset in 0..3 {
        let encoded = in_base64(secret, offset);
        if offset == 0 && encoded.len() > LINE {
            let lines = encoded.as_bytes().chunks(LINE).filter(|line| line.len() >= MIN_LINE);
            forms.extend(lines.map(|line| String::from_utf8_lossy(line).into_owned()));
        }
        forms.extend([encoded.replace('+', "-").replace('/', "_"), encoded]);
    }
    let mut seen = std::collections::HashSet::new();
    forms.retain(|form| seen.insert(form.clone()));
    forms
}

/// The characters that depend on the secret alone, if it starts `offset` bytes into a group of three.
fn in_base64(secret: &str, offset: usize) -> String {
    let encoded = BASE64_STANDARD_NO_PAD.encode([&[0; 2][..offset], secret.as_bytes()].concat());
    encoded[(8 * offset).div_ceil(6)..8 * (offset + secret.len()) / 6].to_owned()
}
