//! Gitea has no flag for a draft: it is one while its title starts with a prefix.

use super::wire::Pull;

/// Gitea's defaults, which it matches in any case. A server may set others.
const PREFIXES: [&str; 2] = ["WIP:", "[WIP]"];

/// The title to open a pull request with.
pub fn new_title(title: &str, draft: bool) -> String {
    with_prefix(if draft { PREFIXES[0] } else { "" }, title)
}

/// The title to give `pull`, so that it stays a draft, or stays ready.
pub fn edited_title(pull: &Pull, title: &str) -> String {
    with_prefix(split(&pull.title, pull.draft).0, title)
}

/// The title that makes `pull` no draft. It is never empty, which Gitea would take for no change.
pub fn ready_title(pull: &Pull) -> String {
    match split(&pull.title, pull.draft).1 {
        "" => "WIP".into(),
        title => with_prefix("", title),
    }
}

pub fn plain_title(pull: &Pull) -> String {
    split(&pull.title, pull.draft).1.into()
}

/// A prefix in `title` itself is dropped, since it would make a draft of a pull request that is ready.
fn with_prefix(prefix: &str, mut title: &str) -> String {
    while let Some(length) = usual_prefix(title.trim_start()) {
        title = match title.trim_start()[length..].trim_start() {
            "" => "WIP",
            rest => rest,
        };
    }
    if prefix.is_empty() { title.into() } else { format!("{prefix} {title}") }
}

/// The prefix and the rest. The API does not tell a server's own prefixes, so one is taken to be a word or a bracket.
fn split(title: &str, draft: bool) -> (&str, &str) {
    if !draft {
        return ("", title);
    }
    let word = title.find(' ').unwrap_or(title.len());
    let last = if title.starts_with('[') { title.find(']') } else { title[..word].find(':') };
    let (prefix, rest) = title.split_at(last.map_or(word, |at| at + 1));
    (prefix, rest.trim_start())
}

fn usual_prefix(title: &str) -> Option<usize> {
    let starts_with = |prefix: &&str| title.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix));
    PREFIXES.into_iter().find(starts_with).map(str::len)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_draft_is_split_after_its_prefix() {
        assert_eq!(split("WIP: fix: it", true), ("WIP:", "fix: it"));
        assert_eq!(split("[wip]Fix it", true), ("[wip]", "Fix it"));
        assert_eq!(split("[Not ready] Fix it", true), ("[Not ready]", "Fix it"));
        assert_eq!(split("🚧 fix: it", true), ("🚧", "fix: it"));
        assert_eq!(split("fix: it", false), ("", "fix: it"));
    }

    #[test]
    fn a_title_does_not_decide_whether_it_is_a_draft() {
        assert_eq!(new_title("wip: [WIP] Fix it", false), "Fix it");
        assert_eq!(new_title("WIP: Fix it", true), "WIP: Fix it");
        assert_eq!(new_title("WIP:", false), "WIP");
        assert_eq!(new_title("日本語", false), "日本語");
    }
}
