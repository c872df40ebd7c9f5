//! Blockers that people write in Markdown: `Blocked by #12`, `Blocks #7`, `#12 is resolved`.

use std::fmt;
use std::sync::LazyLock;

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use crate::pattern::{Captures, Regex};

fn pattern(text: &str) -> Regex {
    Regex::new(&format!("(?i){text}")).unwrap()
}

static RELEVANT: LazyLock<Regex> = LazyLock::new(|| pattern("block|resolved"));
static MENTION: LazyLock<Regex> = LazyLock::new(|| {
    let repo = r"[a-z0-9_-]+(?:\.[a-z0-9_-]+)*/[a-z0-9_.-]+";
    let address =
        format!(r"https?://(?:www\.)?(?<host>[^/\s]+(?:/[a-z0-9_.-]+){{0,3}}?)/(?<at>{repo})/(?:issues|pulls?)/");
    // GitLab's projects lie in nested groups, and it numbers merge requests apart, with `!`.
    let nested = format!(r"{repo}(?:/[a-z0-9_.-]+){{0,20}}?");
    let gitlab =
        format!(r"https?://(?<server>[^/\s]+)/(?<project>{nested})/-/(?:issues|work_items|(?<merge>merge_requests))/");
    let short = format!(r"(?:(?<repo>{nested})|(?-u:\B))(?:#|(?<bang>!))|(?-u:\b)g[hl]-");
    pattern(&format!(r"(?:{gitlab}|{address}|{short})(?<number>[0-9]{{1,9}})(?-u:\b)(?:[/?#][a-z0-9_=&#/-]+)?"))
});
static SENTENCE_END: LazyLock<Regex> = LazyLock::new(|| pattern(r"[.!]\s"));
static PHRASE: LazyLock<Regex> = LazyLock::new(|| {
    let denied = r"(?<denied>(?:(?-u:\b)not|n['’]t|no longer) +)?";
    pattern(&format!(r"{denied}(?-u:\b)(?:blocked[ -]by|(?<blocks>blocks)|(?<resolved>blockers? resolved:))[\s:]*"))
});
static NOTHING: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?:none|nothing|n/a)(?-u:\b)"));
static SEPARATOR: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:^|[,;&+]|\sand)\s*$"));
static SUBJECT: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\s*(?:(?:the )?blocker:?\s*)?$"));
static IS_RESOLVED: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^\s*(?:(?:is|was|has been) (?:now )?)?resolved(?-u:\b)[^?]*$"));
static MARKED_RESOLVED: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\s*\(resolved\)"));

/// An issue or a pull request as it was written. Names are in lower case.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Mention {
    /// Only in a web address. It includes the path that a server is installed under, except on GitLab, where nothing
    /// tells that path from a group.
    pub host: Option<String>,
    /// `owner/repo`, unless it is the one that holds the text.
    pub repo: Option<String>,
    pub number: u64,
    pub is_merge_request: bool,
}

impl fmt::Display for Mention {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let place: Vec<_> = self.host.iter().chain(&self.repo).map(String::as_str).collect();
        write!(f, "{}{}{}", place.join("/"), if self.is_merge_request { '!' } else { '#' }, self.number)
    }
}

impl Mention {
    /// For text that is one mention and nothing else.
    pub fn parse(text: &str) -> Option<Self> {
        MENTION.captures(text).filter(|found| &found[0] == text.trim_end_matches('/')).map(|found| Self::from(&found))
    }
}

impl From<&Captures<'_>> for Mention {
    fn from(found: &Captures<'_>) -> Self {
        let part = |name| found.name(name).map(|part| part.as_str().to_lowercase());
        Self {
            host: part("host").or(part("server")),
            repo: part("at").or(part("project")).or(part("repo")),
            number: found["number"].parse().unwrap_or(0),
            is_merge_request: part("merge").or(part("bang")).is_some(),
        }
    }
}

/// What one text says.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Statements {
    pub blocked_by: Vec<Mention>,
    pub blocks: Vec<Mention>,
    pub resolved: Vec<Mention>,
}

impl Statements {
    pub fn read(markdown: &str) -> Self {
        let mut said = Self::default();
        if !RELEVANT.is_match(markdown) {
            return said;
        }
        // The kind of the list that a phrase with nothing after it has opened.
        let mut open = None;
        for line in prose(markdown).iter().filter(|line| !line.text.trim().is_empty()) {
            let text = line.text.trim();
            let continues = line.in_list || MENTION.find(text).is_some_and(|first| first.start() == 0);
            if !continues {
                open = None;
            }
            for (at, sentence) in SENTENCE_END.split(text).enumerate() {
                let phrases: Vec<_> = PHRASE.captures_iter(sentence).collect();
                let start = |n: usize| phrases.get(n).map_or(sentence.len(), |phrase| phrase.get_match().start());
                if at == 0
                    && let Some(kind) = open
                {
                    said.add(kind, &sentence[..start(0)]);
                }
                for (n, phrase) in phrases.iter().enumerate() {
                    let kind = match ["denied", "blocks", "resolved"].map(|part| phrase.name(part).is_some()) {
                        [true, true, _] => continue,
                        [_, true, _] => Kind::Blocks,
                        [true, ..] | [.., true] if sentence.ends_with('?') => continue,
                        [true, ..] | [.., true] => Kind::Resolved,
                        _ => Kind::BlockedBy,
                    };
                    let end = phrase.get_match().end();
                    said.add(kind, &sentence[end..start(n + 1)]);
                    if end == sentence.len() && (kind != Kind::Blocks || start(n) == 0) {
                        open = Some(kind);
                    }
                }
                said.resolved.extend(called_resolved(sentence));
            }
        }
        said
    }

    /// Takes the first mention, and each later one that continues a list.
    fn add(&mut self, kind: Kind, text: &str) {
        let list = match kind {
            _ if NOTHING.is_match(text) => return,
            Kind::BlockedBy => &mut self.blocked_by,
            Kind::Blocks => &mut self.blocks,
            Kind::Resolved => &mut self.resolved,
        };
        let mut end = 0;
        for found in MENTION.captures_iter(text) {
            let whole = found.get_match();
            if (end == 0 && kind == Kind::BlockedBy) || SEPARATOR.is_match(&text[end..whole.start()]) {
                list.push(Mention::from(&found));
            } else if end == 0 {
                return;
            }
            end = whole.end();
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    BlockedBy,
    Blocks,
    Resolved,
}

/// `#12 is resolved` must open its sentence, which leaves out `until #12 is resolved`.
fn called_resolved(sentence: &str) -> impl Iterator<Item = Mention> {
    MENTION.captures_iter(sentence).enumerate().filter_map(|(n, found)| {
        let before = &sentence[..found.get_match().start()];
        let after = &sentence[found.get_match().end()..];
        let outright = n == 0 && SUBJECT.is_match(before) && IS_RESOLVED.is_match(after);
        (outright || MARKED_RESOLVED.is_match(after)).then(|| Mention::from(&found))
    })
}

#[derive(Default)]
struct Line {
    text: String,
    in_list: bool,
}

/// The author's own words: no code, quotes, HTML or struck-out text. A link to an issue stands as its address.
fn prose(markdown: &str) -> Vec<Line> {
    let mut lines = vec![];
    let mut line = Line::default();
    let mut muted = 0_usize;
    let mut lists = 0_usize;
    let mut in_mention = false;
    for event in Parser::new_ext(markdown, Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS) {
        match event {
            Event::Start(Tag::BlockQuote(_) | Tag::CodeBlock(_) | Tag::Strikethrough) => muted += 1,
            Event::End(TagEnd::BlockQuote(_) | TagEnd::CodeBlock | TagEnd::Strikethrough) => muted -= 1,
            _ if muted > 0 => {}
            Event::Start(Tag::Link { dest_url, .. }) if Mention::parse(&dest_url).is_some() => {
                line.text.push_str(&dest_url);
                in_mention = true;
            }
            Event::End(TagEnd::Link) => in_mention = false,
            _ if in_mention => {}
            Event::Text(text) => line.text.push_str(&text),
            Event::Code(_) => line.text.push('…'),
            Event::Start(Tag::List(_))
            | Event::End(TagEnd::List(_) | TagEnd::Item | TagEnd::Paragraph | TagEnd::Heading(_))
            | Event::SoftBreak
            | Event::HardBreak => {
                lines.push(Line { in_list: lists > 0, ..std::mem::take(&mut line) });
                match event {
                    Event::Start(_) => lists += 1,
                    Event::End(TagEnd::List(_)) => lists -= 1,
                    _ => {}
                }
            }
            _ => {}
        }
    }
    lines
}

/// What an item's body and its trusted comments, oldest first, come to.
pub struct Written<K> {
    pub blockers: Vec<K>,
    /// Called resolved by the body, or by a comment newer than the last one that named it as a blocker.
    pub resolved: Vec<K>,
}

impl<K: Ord + Clone> Written<K> {
    /// `key` gives every spelling of one item the same value.
    pub fn gather(body: &Statements, comments: &[Statements], key: impl Fn(&Mention) -> K) -> Self {
        let mut blockers = vec![];
        let mut resolved = std::collections::BTreeSet::new();
        for said in std::iter::once(body).chain(comments) {
            for blocker in said.blocked_by.iter().map(&key) {
                resolved.remove(&blocker);
                blockers.push(blocker);
            }
            resolved.extend(said.resolved.iter().map(&key));
        }
        resolved.extend(body.resolved.iter().map(&key));
        Self { blockers, resolved: resolved.into_iter().collect() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spelled(mentions: &[Mention]) -> String {
        let spell = |it: &Mention| format!("{}#{}", it.repo.as_deref().unwrap_or_default(), it.number);
        mentions.iter().map(spell).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn every_written_form_of_a_blocker_is_read() {
        for (text, expected) in [
            ("Blocked by #12", "#12"),
            ("intro\r\nBLOCKED BY: #1, #2 and Acme/web.js#3. See #4", "#1 #2 acme/web.js#3"),
            ("**Blocked by:** #1 (login) & GH-2; #3 #4", "#1 #2 #3 #4"),
            ("This is blocked by the work in #5, related to #6", "#5"),
            ("Blocked-by: https://github.com/a/b/issues/7#issuecomment-1, <https://h/c/d/pull/8>", "a/b#7 c/d#8"),
            ("Blocked by [the API, #1](https://github.com/a/b/issues/9)", "a/b#9"),
            ("## Blocked by\n\n- [ ] #1\n- [x] login: #2\n\n## Related\n\n- #3", "#1 #2"),
            ("Blocked by:\n#1\n#2\nSee #3", "#1 #2"),
            ("Blocked by #1, blocks #2", "#1"),
            ("The rollout is blocked by:\n- #1", "#1"),
            ("> Blocked by #1\n\nBlocked by #2", "#2"),
            ("Blocked by [#1](https://docs.example/login)", "#1"),
        ] {
            assert_eq!(spelled(&Statements::read(text).blocked_by), expected, "{text}");
        }
    }

    #[test]
    fn code_quotes_and_bare_mentions_block_nothing() {
        for text in [
            "`Blocked by #1`",
            "Blocked by `#1`",
            "```\nBlocked by #1\n```",
            "> Blocked by #1",
            "<!-- Blocked by #1 -->",
            "~~Blocked by #1~~",
            "Unblocked by #1",
            "Blocked by: none (see #1)",
            "Blocked by legal. See #1",
            "Blocked by #12abc or page#3",
            "It blocks the release of #1",
            "It no longer blocks #1",
            "Blocker resolved: see the notes in #1",
            "It blocks `make` #1",
            "Uses code blocks\n- #1",
        ] {
            assert_eq!(Statements::read(text), Statements::default(), "{text}");
        }
        assert_eq!(spelled(&Statements::read("This blocks #1 and a/b#2").blocks), "#1 a/b#2");
    }

    #[test]
    fn only_an_outright_statement_resolves() {
        for text in
            ["#1 is resolved", "Ok. Blocker #1 was resolved.", "No longer blocked by #1", "Blocker resolved: #1"]
        {
            let said = Statements::read(text);
            assert_eq!((spelled(&said.resolved), said.blocked_by), ("#1".into(), vec![]), "{text}");
        }
        assert_eq!(spelled(&Statements::read("Blocked by #1 (resolved), #2").resolved), "#1");
        for text in ["Wait until #1 is resolved", "#1 is not resolved", "#1 is resolved?", "Not blocked by #1?"] {
            assert_eq!(Statements::read(text).resolved, vec![], "{text}");
        }
    }

    #[test]
    fn a_blocker_that_is_named_again_is_not_resolved() {
        let comments = ["#1 is resolved", "#2 is resolved", "Blocked by #2"].map(Statements::read);
        let written = Written::gather(&Statements::read("Blocked by #1"), &comments, |mention| mention.number);
        assert_eq!((written.blockers, written.resolved), (vec![1, 2], vec![1]));
    }
}
