//! Changing one key of a task file, and no other byte.

use std::ops::Range;

use super::layout::{Entry, Field, Layout, ParseError};
use super::yaml::{self, scalar};

fn layout(text: &str) -> Result<Layout<'_>, ParseError> {
    Layout::of(text)?.ok_or_else(|| ParseError::new(1, "the file has no frontmatter", "Start it with a `---` line."))
}

/// `changes` are in the order of the text.
fn splice(text: &str, changes: Vec<(Range<usize>, String)>) -> String {
    let mut text = text.to_owned();
    changes.into_iter().rev().for_each(|(range, with)| text.replace_range(range, &with));
    text
}

fn replacement(text: &str, entry: &Entry<'_>, yaml: &str) -> (Range<usize>, String) {
    let end = entry.rest.last().map_or(entry.value_at.end, |line| line.end());
    let space = if text[..entry.value_at.start].ends_with(':') { " " } else { "" };
    (entry.value_at.start..end, format!("{space}{yaml}"))
}

fn new_entry(layout: &Layout<'_>, key: &str, yaml: &str) -> (Range<usize>, String) {
    let indent = layout.entries.first().map_or("", |entry| entry.first.indent());
    (layout.closing.start..layout.closing.start, format!("{indent}{key}: {yaml}{}", layout.opening.ending))
}

/// Gives `field` this value, under whichever keys the file uses for it, or else under `key`.
pub fn set(text: &str, field: Field, key: &str, value: &str) -> Result<String, ParseError> {
    let layout = layout(text)?;
    let value = scalar(value);
    let mut changes: Vec<_> = layout.all(field).map(|entry| replacement(text, entry, &value)).collect();
    if changes.is_empty() {
        changes.push(new_entry(&layout, key, &value));
    }
    Ok(splice(text, changes))
}

pub fn flow_list(items: &[String]) -> String {
    format!("[{}]", items.iter().map(|item| scalar(item)).collect::<Vec<_>>().join(", "))
}

/// Adds and removes items. A list with an item on each line stays one, and keeps its comments.
pub fn amend(
    text: &str,
    field: Field,
    key: &str,
    add: &[String],
    drop: impl Fn(&str) -> bool,
) -> Result<String, ParseError> {
    let layout = layout(text)?;
    let mut add = add;
    let mut changes = vec![];
    for (entry, items) in layout.entries.iter().zip(yaml::values(&layout)?) {
        if entry.field != Some(field) || (add.is_empty() && !items.iter().any(|item| drop(item))) {
            continue;
        }
        let add = std::mem::take(&mut add);
        let lines: Vec<_> = entry.rest.iter().filter(|line| !line.is_blank_or_comment()).collect();
        let has_a_line_for_each = entry.is_block_list() && lines.len() == items.len();
        match lines.last() {
            Some(last) if has_a_line_for_each => {
                let dropped = lines.iter().zip(&items).filter(|(_, item)| drop(item));
                changes.extend(dropped.map(|(line, _)| (line.start..line.end() + line.ending.len(), String::new())));
                let added = add.iter().map(|item| format!("{}- {}{}", last.indent(), scalar(item), last.ending));
                let end = last.end() + last.ending.len();
                changes.push((end..end, added.collect()));
            }
            _ => {
                let items: Vec<_> =
                    items.into_iter().map(String::from).filter(|item| !drop(item)).chain(add.iter().cloned()).collect();
                changes.push(replacement(text, entry, &flow_list(&items)));
            }
        }
    }
    if !add.is_empty() {
        changes.push(new_entry(&layout, key, &flow_list(add)));
    }
    Ok(splice(text, changes))
}
