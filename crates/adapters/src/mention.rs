//! How a mention is spelt in a comment, for vendors whose names are not one word.

/// Shiftwork's own account, whatever the vendor calls it.
pub const US: &str = "@shiftwork";

/// A mention of someone else, which is never [`US`].
pub fn of_other(name: &str) -> String {
    let word = name.trim().trim_start_matches('@').split_whitespace().collect::<Vec<_>>().join("-");
    match format!("@{word}") {
        mention if mention.eq_ignore_ascii_case(US) => format!("{mention}-namesake"),
        mention => mention,
    }
}
