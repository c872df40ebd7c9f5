//! Whom a comment speaks to, and whether it asks for anything. Word lists decide, since asking a model would cost the
//! very money that this saves. They are English, and text in another language counts as saying something.

use std::sync::LazyLock;

use pulldown_cmark::{Event, Parser, Tag, TagEnd};

use super::Policy;
use crate::item::Person;
use crate::pattern::Regex;
use crate::role::same_login;
use crate::text::is_in;

/// It answers to this, whatever its accounts are called.
const OWN_NAME: &str = "shiftwork";

static MENTION: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?:^|[^\w/@.])@(\w(?:[\w./-]*\w)?)").unwrap());
/// A mention that opens a sentence, or that closes one after a comma, a question or a `cc`.
static VOCATIVE: LazyLock<Regex> = LazyLock::new(|| {
    let opens =
        r"(?:^|[.!?]\s+)\W*?(?:(?:hey|hi|hello|cc|fyi|ping|thanks|thank you|over to)\W+)?@[\w./-]+(?:[\s,:!?]|$)";
    let closes = r"(?:[,?]|\bcc:?)\s*(?:@[\w./-]+[\s,]*)+[.!?]*\s*$|@[\w./-]+\s*\?";
    Regex::new(&format!("(?im){opens}|{closes}")).unwrap()
});
static REPORTED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)@[\w./-]+\s+(?:says|said|suggests|suggested|wants|thinks|prefers|asked|is right)\b").unwrap()
});

/// `clean` is praise, unless it has an object.
static CLEAN_UP: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?i)\bclean\s+(?:up|it|the|these|this)\b").unwrap());
/// What a reviewer says of their own work.
static REPORT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?i)\b(?:tested|tried|checked|verified|ran|read|reviewed|works|worked)\b").unwrap());

/// Courtesy has one of these words, and otherwise only those of [`FILLER`].
const PRAISE: &str = "lgtm sgtm thanks thank thx ty cheers good great nice nicely perfect excellent awesome fine neat \
    lovely brilliant beautiful approved approve approving ship shipit 1 better happy clean solid well";
const FILLER: &str = "a again all already an and as be both change changes clear done easy everything fast fix for from \
    go here i idea in is it job just let lets ll look looking looks lot m many me merge merging much my now ok okay \
    overall patch pr quick read reads ready really s seems side so stuff super tada team tested tests that the these \
    this to too turnaround update us very will with work works you";
/// A remark with one of these words asks for something.
const REQUEST: &str = "please should must need needs could can but before nit typo todo missing wrong broken wait \
    don rename remove delete add change fix update move revert drop use make replace instead hold stop yet until";
/// With those above, they make up a good part of any English remark.
const COMMON: &str = "about after any are at because been by did does had has have if its no not of on one or our out over \
    should some than their then there they today tomorrow up was we were what when which who why would your";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Addressee {
    Us,
    Other,
    /// It names someone else, and may only be speaking of them.
    Unclear,
    /// It names nobody.
    Anyone,
}

/// What a comment says in its author's own words, without quotations and code.
#[derive(Debug, Clone)]
pub struct Prose {
    text: String,
    has_code: bool,
}

/// The names that Shiftwork answers to where `people` have written.
pub fn own_names<'a>(people: impl Iterator<Item = &'a Person>, policy: &Policy<'a>) -> Vec<&'a str> {
    let accounts = policy.config.fleet.accounts.iter().map(String::as_str);
    let seen = people.filter(|person| person.is_us).map(|person| person.name.as_str());
    let mut names: Vec<_> = [OWN_NAME].into_iter().chain(policy.account).chain(accounts).chain(seen).collect();
    names.dedup();
    names
}

impl Prose {
    pub fn of(markdown: &str) -> Self {
        let mut prose = Self { text: String::new(), has_code: false };
        let mut hidden = 0_u32;
        for event in Parser::new(markdown) {
            match event {
                Event::Start(tag @ (Tag::BlockQuote(_) | Tag::CodeBlock(_))) => {
                    prose.has_code |= hidden == 0 && matches!(tag, Tag::CodeBlock(_));
                    hidden += 1;
                }
                Event::End(TagEnd::BlockQuote(_) | TagEnd::CodeBlock) => hidden -= 1,
                _ if hidden > 0 => {}
                Event::Text(text) => prose.text += &text,
                Event::Code(_) | Event::Html(_) | Event::Start(Tag::Image { .. }) => {
                    prose.has_code = true;
                    prose.text += " code ";
                }
                Event::SoftBreak | Event::HardBreak | Event::End(TagEnd::Paragraph | TagEnd::Item) => {
                    prose.text += "\n"
                }
                _ => {}
            }
        }
        prose
    }

    pub fn addressee(&self, own_names: &[&str]) -> Addressee {
        let mentions: Vec<_> = MENTION.captures_iter(&self.text).filter_map(|found| found.get(1)).collect();
        if mentions.iter().any(|name| own_names.iter().any(|own| same_login(name.as_str(), own))) {
            Addressee::Us
        } else if mentions.is_empty() {
            Addressee::Anyone
        } else if VOCATIVE.is_match(&REPORTED.replace_all(&self.text, "they")) {
            Addressee::Other
        } else {
            Addressee::Unclear
        }
    }

    fn words(&self) -> Vec<String> {
        let text = MENTION.replace_all(&self.text, " ").to_lowercase();
        text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(String::from).collect()
    }

    /// Thanks or praise, and nothing else.
    pub fn is_courtesy(&self) -> bool {
        let words = self.words();
        if self.has_code || self.text.contains('?') || CLEAN_UP.is_match(&self.text) {
            false
        } else if words.is_empty() {
            // A bare mention is a call, where a bare emoji is applause.
            !MENTION.is_match(&self.text)
        } else {
            // `fix` and `update` are courteous only as nouns.
            let is_order = self.text.split(['.', ',', ';', '!', '\n']).any(|clause| {
                clause
                    .split_whitespace()
                    .find(|word| !word.starts_with('@') && !is_in("and just now", word))
                    .is_some_and(|first| is_in(REQUEST, &first.to_lowercase()))
            });
            !is_order
                && words.iter().any(|word| is_in(PRAISE, word))
                && words.iter().all(|word| is_in(PRAISE, word) || is_in(FILLER, word))
        }
    }

    /// It says how its author checked the change, and asks for nothing.
    pub fn is_report(&self) -> bool {
        REPORT.is_match(&self.text) && !self.text.contains('?') && !self.asks_for_something()
    }

    pub fn asks_for_something(&self) -> bool {
        let words = self.words();
        let is_known = |word: &&String| [PRAISE, FILLER, COMMON].iter().any(|list| is_in(list, word));
        let is_english = 3 * words.iter().filter(is_known).count() > words.len();
        !self.is_courtesy() && (self.has_code || !is_english || words.iter().any(|word| is_in(REQUEST, word)))
    }
}
