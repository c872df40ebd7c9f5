//! Identifiers, and their spelling in ref names. A long queue copies them often, so copies share their text.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::str::FromStr;
use std::sync::Arc;

use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};

/// Leaves room for a prefix and `.lock` inside a 255-byte file name.
const MAX_KEY_BYTES: usize = 200;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum InvalidId {
    #[error("an id cannot be empty")]
    Empty,
    #[error("an id cannot hold control characters")]
    Control,
    #[error("an id may take at most {MAX_KEY_BYTES} bytes in a ref name")]
    TooLong,
}

/// The name of a work item. Ids that differ only in ASCII case are equal, because some file systems
/// could not keep their refs and folders apart.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct ItemId(Arc<str>);

impl ItemId {
    pub fn new(text: &str) -> Result<Self, InvalidId> {
        let text = text.trim();
        if text.is_empty() {
            Err(InvalidId::Empty)
        } else if text.chars().any(char::is_control) {
            Err(InvalidId::Control)
        } else if 3 * text.len() > MAX_KEY_BYTES && encode(text).len() > MAX_KEY_BYTES {
            Err(InvalidId::TooLong)
        } else {
            Ok(Self(text.into()))
        }
    }

    /// The inverse of [`ItemId::key`].
    pub fn from_key(key: &str) -> Result<Self, InvalidId> {
        Self::new(&percent_decode_str(key).decode_utf8_lossy())
    }

    /// The id as one word that is safe in a ref, a folder name and a marker.
    pub fn key(&self) -> String {
        encode(&self.0)
    }

    /// `prefix`, and then its key.
    pub fn key_after(&self, prefix: &str) -> String {
        encode_after(prefix, &self.0)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// Percent-encodes whatever git or a shell could read as syntax.
pub(crate) fn encode(text: &str) -> String {
    encode_after("", text)
}

fn encode_after(prefix: &str, text: &str) -> String {
    let bytes = text.as_bytes();
    let mut key = String::with_capacity(prefix.len() + bytes.len());
    key.push_str(prefix);
    for (at, &byte) in bytes.iter().enumerate() {
        let plain = match byte {
            b'-' => at > 0,
            b'.' => at > 0 && !matches!(&bytes[at + 1..], [] | [b'.', ..] | b"lock"),
            _ => byte == b'_' || byte.is_ascii_alphanumeric(),
        };
        if plain {
            key.push(char::from(byte));
        } else {
            key.push_str(&format!("%{byte:02X}"));
        }
    }
    key
}

impl PartialEq for ItemId {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.0.eq_ignore_ascii_case(&other.0)
    }
}

impl Eq for ItemId {}

impl Hash for ItemId {
    fn hash<H: Hasher>(&self, state: &mut H) {
        // Setting this bit folds the case of letters. That it folds other bytes too costs only a rare collision.
        for word in self.0.as_bytes().chunks(8) {
            state.write_u64(word.iter().fold(0, |word, byte| word << 8 | u64::from(byte | 0x20)));
        }
    }
}

/// Numbers sort by value, so `T-9` comes before `T-10`.
impl Ord for ItemId {
    fn cmp(&self, other: &Self) -> Ordering {
        let [mut ours, mut theirs] =
            [self, other].map(|id| id.0.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()));
        let rank = |run: &[u8]| if run[0].is_ascii_digit() { run.len() } else { usize::MAX };
        loop {
            match (ours.next(), theirs.next()) {
                (Some(a), Some(b)) if a.eq_ignore_ascii_case(b) => {}
                (Some(a), Some(b)) => {
                    let [folded_a, folded_b] = [a, b].map(|run| run.iter().map(u8::to_ascii_lowercase));
                    return rank(a).cmp(&rank(b)).then_with(|| folded_a.cmp(folded_b));
                }
                (a, b) => return a.is_some().cmp(&b.is_some()),
            }
        }
    }
}

impl PartialOrd for ItemId {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for ItemId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

impl FromStr for ItemId {
    type Err = InvalidId;
    fn from_str(text: &str) -> Result<Self, InvalidId> {
        Self::new(text)
    }
}

impl TryFrom<String> for ItemId {
    type Error = InvalidId;
    fn try_from(text: String) -> Result<Self, InvalidId> {
        Self::new(&text)
    }
}

macro_rules! opaque {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
        pub struct $name(Arc<str>);

        impl $name {
            pub fn new(text: impl AsRef<str>) -> Self {
                Self(text.as_ref().into())
            }

            pub fn as_str(&self) -> &str {
                &self.0
            }

            /// Enough of it for a person to tell two apart.
            pub fn short(&self) -> &str {
                self.0.get(..8).unwrap_or(&self.0)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }
    };
}

opaque!(
    /// One life of an item, from acquire to archive.
    LeaseId
);
opaque!(
    /// One holder's tenure of a lease.
    LeaseToken
);
opaque!(
    /// One clone on one machine.
    CloneId
);
opaque!(
    /// A git object.
    Oid
);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct PrNumber(pub u64);

impl fmt::Display for PrNumber {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl FromStr for PrNumber {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        let digits = text.trim_start_matches('#');
        digits.parse().map(Self).map_err(|_| "expected a pull request number, such as 12".to_owned())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn id(text: &str) -> ItemId {
        ItemId::new(text).unwrap()
    }

    #[test]
    fn keys_are_plain_for_ordinary_ids_and_reversible_for_the_rest() {
        for (text, key) in [
            ("T-12", "T-12"),
            ("task-1.2", "task-1.2"),
            ("fix login", "fix%20login"),
            ("fix%20login", "fix%2520login"),
            ("../x", "%2E.%2Fx"),
            ("a..b", "a%2E.b"),
            ("-rf", "%2Drf"),
            ("cargo.lock", "cargo%2Elock"),
            ("é.", "%C3%A9%2E"),
        ] {
            assert_eq!(id(text).key(), key);
            assert_eq!(ItemId::from_key(key).unwrap().as_str(), text);
        }
    }

    #[test]
    fn ids_ignore_case_and_sort_numbers_by_value() {
        assert_eq!(id("t-1"), id("T-1"));
        assert_eq!(id("t-1").cmp(&id("T-1")), Ordering::Equal);
        assert!(id("T-9") < id("t-10"));
    }

    #[test]
    fn unusable_ids_are_refused() {
        assert_eq!(ItemId::new(" "), Err(InvalidId::Empty));
        assert_eq!(ItemId::new("a\u{1b}b"), Err(InvalidId::Control));
        assert_eq!(ItemId::new(&"é".repeat(40)), Err(InvalidId::TooLong));
    }
}
