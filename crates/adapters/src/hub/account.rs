//! The account that opens the pull requests.

use shiftwork_core::Error;

/// Not every vendor marks an account as a machine's, so its name has to.
const MACHINE_WORDS: [&str; 2] = ["bot", "shiftwork"];

/// A warning, unless `login` looks like a machine's.
pub fn cannot_approve(login: &str) -> Option<Error> {
    let lower = login.to_lowercase();
    let mut words = lower.split(|c: char| !c.is_ascii_alphabetic());
    if words.any(|word| MACHINE_WORDS.contains(&word)) {
        return None;
    }
    let message = format!("pull requests are opened as {login}, who then cannot approve them or request changes");
    let hint = "If that is a person who should review them, use the token of an account made for Shiftwork, \
                with `bot` or `shiftwork` as a word in its name.";
    Some(Error::misconfigured(message).hint(hint))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_word_marks_a_machine() {
        for (login, warned) in [("acme-Bot", false), ("ci[bot]", false), ("shiftwork2", false), ("abbott", true)] {
            assert_eq!(cannot_approve(login).is_some(), warned, "{login}");
        }
    }
}
