//! The values of a frontmatter. What people type that has one meaning, but is not YAML, is first made into YAML.

use std::borrow::Cow;
use std::fmt;
use std::sync::LazyLock;

use serde::de::{self, DeserializeSeed, IgnoredAny, MapAccess, Visitor};
use shiftwork_core::pattern::{Captures, Regex};
use shiftwork_core::text::one_line;

use super::layout::{Entry, Field, Layout, ParseError};
use super::simple;

const MAX_DEPTH: usize = 32;
/// Counts what aliases expand to.
const MAX_NODES: usize = 20_000;

static WIKILINK: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\[\[[^\[\]]+\]\]").unwrap());
static QUOTED_OR_LINK: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#""[^"]*"|'[^']*'|\[\[[^\[\]]+\]\]"#).unwrap());
static QUOTED_OR_HANDLE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#""[^"]*"|'[^']*'|\B@[^\s,\]]+"#).unwrap());

/// For each entry, its value or the items of its list, as they were typed: `1.10` stays `1.10`. Keys that are not
/// ours are checked, and give nothing.
pub fn values<'a>(layout: &Layout<'a>) -> Result<Vec<Vec<Cow<'a, str>>>, ParseError> {
    simple::values(layout).map_or_else(|| parsed(layout), Ok)
}

/// The same for any YAML. `layout` has at least one entry.
pub fn parsed(layout: &Layout<'_>) -> Result<Vec<Vec<Cow<'static, str>>>, ParseError> {
    // The line of the file that each line of the document came from, and its entry.
    let mut document = String::new();
    let mut origins = vec![];
    for (at, entry) in layout.entries.iter().enumerate() {
        document.push_str(&format!("k{at}: {}\n", first_line(entry)));
        origins.push((entry.first.number, entry));
        for line in &entry.rest {
            let indent = " ".repeat(1 + line.indent().chars().map(|c| if c == '\t' { 4 } else { 1 }).sum::<usize>());
            document.push_str(&format!("{indent}{}\n", with_quoted_names(entry, line.text.trim())));
            origins.push((line.number, entry));
        }
    }
    let options = serde_saphyr::options! {
        with_snippet: false,
        strict_booleans: true,
        budget: serde_saphyr::budget! { max_depth: MAX_DEPTH, max_nodes: MAX_NODES },
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: MAX_NODES },
    };
    let mut values = vec![];
    let read = serde_saphyr::with_deserializer_from_str_with_options(&document, options, |yaml| {
        Values(&layout.entries, &mut values).deserialize(yaml)
    });
    let Err(error) = read else {
        return Ok(values.into_iter().map(|texts| texts.into_iter().map(Cow::Owned).collect()).collect());
    };
    // An unclosed quote or bracket is noticed only lines later, so the entry that was being read is blamed.
    let entry = &layout.entries[values.len().min(layout.entries.len() - 1)];
    let noticed = error.location().and_then(|at| origins.get(usize::try_from(at.line()).ok()?.checked_sub(1)?));
    let unclosed = entry.value.starts_with(['[', '{', '"', '\'']);
    let (line, entry) = match noticed {
        Some(place) if !unclosed => *place,
        _ => (entry.first.number, entry),
    };
    let said = error.to_string();
    let said = said.rsplit_once(" at line ").map_or(&*said, |(said, _)| said);
    let hint = match entry.field {
        Some(field) if field.is_list() => format!("Write a list such as `{}: [a, b]`.", entry.key),
        _ => "Give each key a line of its own, and put text with special characters in double quotes.".into(),
    };
    Err(ParseError::new(line, format!("`{}` cannot be read: {}", one_line(entry.key, 40), one_line(said, 160)), hint))
}

/// JSON's strings are YAML's too.
pub fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

/// Bare where every YAML reader takes it for the same text.
pub fn scalar(text: &str) -> String {
    let word = ["null", "true", "false", "yes", "no", "on", "off", "y", "n"].contains(&&*text.to_lowercase());
    let plain = text.starts_with(char::is_alphabetic)
        && text.ends_with(char::is_alphanumeric)
        && text.chars().all(|c| c.is_alphanumeric() || "-_/. ".contains(c));
    if plain && !word { text.into() } else { quoted(text) }
}

fn first_line<'a>(entry: &Entry<'a>) -> Cow<'a, str> {
    let value = entry.value;
    let prose = matches!(entry.field, None | Some(Field::Title | Field::CompletionNote | Field::Updated));
    let is_text = match value.chars().next() {
        _ if !entry.rest.is_empty() => false,
        None | Some('|' | '>' | '&' | '!') => false,
        Some('#' | '@' | '`' | '%') => true,
        Some('[') if is_links(value) => true,
        Some('[') if entry.field == Some(Field::Title) => value.contains(']'),
        // Text that merely starts with a quotation or a tag.
        Some('[') => prose && value.contains(']') && !value.ends_with(']'),
        Some(quote @ ('"' | '\'')) => prose && value[1..].contains(quote) && !value.ends_with(quote),
        Some('{') => prose && value.starts_with("{{"),
        Some('*') => prose && value[1..].contains('*'),
        Some(_) => prose && (value.contains([':', '#']) || value.starts_with(['-', '?', ','])),
    };
    if is_text { quoted(value).into() } else { with_quoted_names(entry, value) }
}

fn is_links(value: &str) -> bool {
    value.starts_with("[[") && !value.starts_with("[[[") && value.ends_with("]]")
}

/// YAML takes neither `[[T-9]]` nor `@kim` for text.
fn with_quoted_names<'a>(entry: &Entry<'_>, text: &'a str) -> Cow<'a, str> {
    let names = match entry.field {
        Some(Field::DependsOn | Field::Parent) if text.contains("[[") => &QUOTED_OR_LINK,
        Some(Field::Assignees) if text.starts_with(['[', '-']) && text.contains('@') => &QUOTED_OR_HANDLE,
        _ => return text.into(),
    };
    let quote = |found: &Captures<'_>| {
        if found[0].starts_with(['[', '@']) { quoted(&found[0]) } else { found[0].into() }
    };
    names.replace_all(text, quote)
}

/// The items of a list that was typed with no brackets.
fn split(text: &str) -> Vec<String> {
    let rest = WIKILINK.replace_all(text, ",");
    let links = WIKILINK.find_iter(text).map(|link| link.as_str());
    links.chain(rest.split([',', ';'])).map(String::from).collect()
}

struct Values<'a>(&'a [Entry<'a>], &'a mut Vec<Vec<String>>);

impl<'de> DeserializeSeed<'de> for Values<'_> {
    type Value = ();

    fn deserialize<D: de::Deserializer<'de>>(self, yaml: D) -> Result<(), D::Error> {
        yaml.deserialize_map(self)
    }
}

impl<'de> Visitor<'de> for Values<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("keys with values")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        for entry in self.0 {
            map.next_key::<IgnoredAny>()?.ok_or_else(|| de::Error::custom("it is part of the value above it"))?;
            let value = first_line(entry);
            let below = || entry.rest.iter().find(|line| !line.is_blank_or_comment()).map_or("", |line| line.text);
            let start = if value.is_empty() { below().trim_start() } else { &value };
            let texts = match entry.field {
                None | Some(Field::CompletionNote | Field::Updated) => {
                    map.next_value::<IgnoredAny>().map(|_| vec![])?
                }
                Some(_) if entry.is_block_list() || start.starts_with('[') => {
                    map.next_value::<Vec<Option<String>>>()?.into_iter().flatten().collect()
                }
                Some(field) => match map.next_value::<Option<String>>()? {
                    Some(text) if field.is_list() => split(&text),
                    text => text.into_iter().collect(),
                },
            };
            self.1.push(texts.iter().map(|text| text.trim().to_owned()).filter(|text| !text.is_empty()).collect());
        }
        map.next_key::<IgnoredAny>().map(drop)
    }
}
