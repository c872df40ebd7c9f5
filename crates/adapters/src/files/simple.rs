//! The few shapes of YAML that tools write, read without a YAML parser, which would take most of the time on a large
//! queue. Whatever is in doubt is left to the parser.

use std::borrow::Cow;

use super::layout::{Entry, Field, Layout};

/// Far below the parser's limit on nodes.
const MAX_ITEMS: usize = 100;

/// What [`parsed`](super::yaml::parsed) gives, or `None` if any entry has another shape.
pub fn values<'a>(layout: &Layout<'a>) -> Option<Vec<Vec<Cow<'a, str>>>> {
    let mut values = Vec::with_capacity(layout.entries.len());
    for entry in layout.entries.iter().take(MAX_ITEMS) {
        let mut texts = texts(entry).filter(|texts| texts.len() <= MAX_ITEMS)?;
        if matches!(entry.field, None | Some(Field::CompletionNote | Field::Updated)) {
            texts.clear();
        }
        values.push(texts);
    }
    (values.len() == layout.entries.len()).then_some(values)
}

fn texts<'a>(entry: &Entry<'a>) -> Option<Vec<Cow<'a, str>>> {
    let is_list = entry.field.is_some_and(Field::is_list);
    let Some(first) = entry.rest.first() else {
        return match entry.value.strip_prefix('[') {
            _ if entry.value.is_empty() => Some(vec![]),
            Some(_) if entry.field == Some(Field::Title) => None,
            Some("]") => Some(vec![]),
            Some(items) => items.strip_suffix(']')?.split(',').map(|item| scalar(item.trim_matches(' '))).collect(),
            None if is_list => None,
            None => Some(vec![scalar(entry.value)?]),
        };
    };
    let indent = first.indent();
    let lines = entry.rest.iter().map(|line| line.text.strip_prefix(indent));
    match entry.value {
        "" => lines.map(|line| scalar(line?.strip_prefix("- ")?)).collect(),
        ">-" if !is_list && !indent.is_empty() => {
            let lines: Option<Vec<_>> = lines.map(|line| line.filter(|line| is_tidy(line))).collect();
            Some(vec![lines?.join(" ").into()])
        }
        _ => None,
    }
}

/// Not empty, with no space at either end, no wikilink, and nothing that YAML could take for a line end or refuse.
fn is_tidy(text: &str) -> bool {
    let is_ordinary = |c: char| matches!(c, ' '..='~') || c.is_alphanumeric();
    !text.is_empty()
        && !text.starts_with(' ')
        && !text.ends_with(' ')
        && !text.contains("[[")
        && text.chars().all(is_ordinary)
}

fn scalar(text: &str) -> Option<Cow<'_, str>> {
    let between = |quote: char| text.strip_prefix(quote)?.strip_suffix(quote).filter(|inner| !inner.contains(quote));
    let inner = match text.chars().next()? {
        '\'' => between('\'')?,
        '"' => between('"').filter(|inner| !inner.contains('\\'))?,
        first if first.is_alphanumeric() && !text.eq_ignore_ascii_case("null") => {
            Some(text).filter(|text| !text.contains([':', '#', '[', ']', '{', '}', '\'', '"']))?
        }
        _ => return None,
    };
    is_tidy(inner).then_some(inner.into())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::select;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::files::yaml::parsed;

    const KEYS: &[&str] = &["title", "status", "labels", "dependencies", "assignee", "parent", "ordinal"];
    const WORDS: &[&str] = &["a", "T-1", "007", "1.10", "é", "b c", "null", "Null", "true", "no", "1e3", "0x1F", "nan"];
    const MARKS: &[&str] = &[
        " ", ",", ";", "'", "\"", ":", "#", " #", "[", "]", "[[a]]", "{", "@", "-", "- ", "~", "&", "*", "!", "|", ">",
        "?", "%", "\\", "\t", "\u{a0}", "\u{2028}", "---",
    ];

    fn text() -> impl Strategy<Value = String> {
        let pieces = prop::collection::vec(prop_oneof![4 => select(WORDS), 1 => select(MARKS)], 0..4);
        (select(&["", "", "'", "\""][..]), pieces)
            .prop_map(|(quote, pieces)| format!("{quote}{}{quote}", pieces.concat()))
    }

    fn entry() -> impl Strategy<Value = String> {
        let lines = prop::collection::vec((select(&["  ", "  ", "  ", "  ", "", "\t", "   "][..]), text()), 1..3);
        (select(KEYS), 0..4, lines).prop_map(|(key, shape, lines)| {
            let below = |mark: &str| lines.iter().map(|(indent, text)| format!("\n{indent}{mark}{text}")).collect();
            let value: String = match shape {
                0 => lines[0].1.clone(),
                1 => format!("[{}]", lines.iter().map(|(_, text)| &**text).collect::<Vec<_>>().join(", ")),
                2 => below("- "),
                _ => format!(">-{}", below("")),
            };
            format!("{key}: {value}\n")
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 5000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
        })]

        #[test]
        fn whatever_is_read_here_the_parser_reads_alike(entries in prop::collection::vec(entry(), 1..3)) {
            let text = format!("---\n{}---\n", entries.concat());
            if let Ok(Some(layout)) = Layout::of(&text) && let Some(values) = values(&layout) {
                prop_assert_eq!(Ok(values), parsed(&layout), "{}", text);
            }
        }
    }

    #[test]
    fn what_tools_write_needs_no_parser() {
        let text = "---\ntitle: >-\n  A: b\n  c\nassignee:\n  - '@kim'\nlabels: []\ndepends_on: [T-1, \"2\"]\nordinal: 1\n---\n";
        let expected = [&["A: b c"][..], &["@kim"], &[], &["T-1", "2"], &[]];
        assert_eq!(values(&Layout::of(text).unwrap().unwrap()).unwrap(), expected);
    }
}
