//! Finding names and their values in a file of settings, and in a command.

use std::sync::LazyLock;

use crate::pattern::Regex;

/// Keeps the work on one long line from growing with the square of its length.
const MAX_VALUE_BYTES: usize = 8192;

static NAME: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#"([\w.-]+)["']?[ \t]*[=:]"#).unwrap());
/// A file that is one key, as Rails' `master.key` is, or a password in a `.netrc`.
static UNNAMED: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\A\s*([A-Za-z0-9+/_-]{20,}=*)\s*\z|\blogin\s+\S+\s+password\s+(\S+)").unwrap());
static SECRET_OPTION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?i)^--?(?:[\w-]*-)?(?:token|secret|password|passwd|api-?key)$").unwrap());

pub fn in_file(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.lines().flat_map(|line| {
        NAME.captures_iter(line).filter_map(|found| {
            let rest = &line[found.get(0)?.end()..];
            Some((found.get(1)?.as_str(), unquoted(&rest[..rest.floor_char_boundary(MAX_VALUE_BYTES)])))
        })
    })
}

pub fn unnamed_in_file(text: &str) -> impl Iterator<Item = &str> {
    UNNAMED.captures_iter(text).filter_map(|found| Some(found.get(1).or(found.get(2))?.as_str()))
}

/// A value with a `$` is left out, since it only names a variable.
pub fn in_command(words: &[String]) -> impl Iterator<Item = (&str, &str)> {
    let joined = words.iter().map(|word| word.split_once('=').unwrap_or(("", word)));
    let apart = words.windows(2).filter_map(|pair| match pair[0].as_str() {
        _ if pair[1].starts_with('-') => None,
        "-u" | "--user" => Some(("password", pair[1].split_once(':')?.1)),
        option => SECRET_OPTION.is_match(option).then_some(("password", pair[1].as_str())),
    });
    joined
        .chain(apart)
        .filter(|(_, value)| !value.contains('$'))
        .map(|(name, value)| (name.trim_start_matches('-'), value))
}

/// A setting's value, without its quotes and whatever follows it on the line.
fn unquoted(value: &str) -> &str {
    let value = value.trim();
    match value.chars().next() {
        Some(quote @ ('"' | '\'')) => value[1..].split(quote).next().unwrap_or_default(),
        _ => value.split(" #").next().unwrap_or_default(),
    }
}
