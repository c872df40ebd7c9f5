//! Which parts of a webhook's address are secret.

/// A path of only these words is no secret, and code is full of such paths.
const COMMON_WORDS: &str = "api v1 v2 hook hooks webhook webhooks incoming event events notify notifications \
    chat slack services shiftwork";
/// A shorter piece of a path may be a name, or the number of a room.
const MIN_KEY_CHARS: usize = 16;

/// The address, its path, and each piece of the path or the query that looks like a key.
pub fn secret_parts(address: &str) -> Vec<&str> {
    let after_scheme = address.split_once("://").map_or(address, |(_, rest)| rest);
    let target = after_scheme.find(['/', '?']).map_or("", |start| &after_scheme[start..]);
    let path = target.split(['?', '#']).next().unwrap_or_default().trim_matches('/');
    let is_common = |word: &str| COMMON_WORDS.split(' ').any(|common| common.eq_ignore_ascii_case(word));
    let is_key = |piece: &&str| {
        piece.len() >= MIN_KEY_CHARS && piece.contains(|c: char| c.is_ascii_digit() || c.is_ascii_uppercase())
    };
    let mut parts = vec![address];
    if !path.split('/').all(is_common) {
        parts.push(path);
    }
    parts.extend(target.split(['/', '?', '&', '=', '#']).filter(is_key));
    parts
}

#[cfg(test)]
mod tests {
    use crate::secrets::Secrets;

    fn redact(address: &str, text: &str) -> String {
        let secrets = Secrets::default();
        secrets.learn([("SHIFTWORK_WEBHOOK_URL", address)]);
        secrets.redact(text)
    }

    #[test]
    fn the_address_its_path_and_its_key_are_each_a_secret() {
        let address = "https://chat.example/hooks/T1/k3yk3yk3yk3yk3yk3y";
        assert_eq!(redact(address, address), "[redacted]");
        assert_eq!(redact(address, "POST /hooks/T1/k3yk3yk3yk3yk3yk3y"), "POST /[redacted]");
        assert_eq!(redact(address, "key=k3yk3yk3yk3yk3yk3y"), "key=[redacted]");
        assert_eq!(redact("https://chat.example/our-room", "to /our-room"), "to /[redacted]");
    }

    #[test]
    fn a_key_in_the_query_is_a_secret_and_a_common_path_is_none() {
        let address = "https://chat.example/api/v1/webhook?token=k3yk3yk3yk3yk3yk3y&room=7";
        assert_eq!(redact(address, "/api/v1/webhook k3yk3yk3yk3yk3yk3y"), "/api/v1/webhook [redacted]");
    }
}
