//! Where a file's frontmatter and each of its keys lie, byte for byte. Reading and editing both start here.

use std::borrow::Cow;
use std::ops::Range;

use shiftwork_core::text::one_line;

pub const MAX_FRONTMATTER_BYTES: usize = 64 * 1024;

/// Why a file cannot be read.
#[derive(Debug, Clone, PartialEq)]
pub struct ParseError {
    pub line: usize,
    pub cause: String,
    pub hint: String,
}

impl ParseError {
    pub fn new(line: usize, cause: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { line, cause: cause.into(), hint: hint.into() }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Field {
    Id,
    Title,
    Status,
    Priority,
    Impact,
    Created,
    /// Written, and never read.
    Updated,
    Kind,
    Parent,
    DependsOn,
    Labels,
    Assignees,
    Key,
    CompletionNote,
}

impl Field {
    /// `name` is [folded](fold).
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "id" => Self::Id,
            "title" => Self::Title,
            "status" | "state" => Self::Status,
            "priority" => Self::Priority,
            "impact" => Self::Impact,
            "created" | "createdat" | "createddate" => Self::Created,
            "updateddate" => Self::Updated,
            "type" => Self::Kind,
            "parent" | "parenttaskid" => Self::Parent,
            "dependson" | "depends" | "dependencies" | "blockedby" => Self::DependsOn,
            "labels" | "label" => Self::Labels,
            "assignee" | "assignees" => Self::Assignees,
            "shiftworkkey" => Self::Key,
            "completionnote" => Self::CompletionNote,
            _ => return None,
        })
    }

    pub fn is_list(self) -> bool {
        matches!(self, Self::DependsOn | Self::Labels | Self::Assignees)
    }
}

/// `Depends-On`, `dependsOn` and `depends_on` are one key.
pub fn fold(key: &str) -> Cow<'_, str> {
    if key.bytes().all(|byte| byte.is_ascii_lowercase()) {
        return key.into();
    }
    let mut folded = key.to_lowercase();
    folded.retain(char::is_alphanumeric);
    folded.into()
}

#[derive(Debug, Clone, Copy)]
pub struct Line<'a> {
    pub number: usize,
    pub start: usize,
    /// Without its ending.
    pub text: &'a str,
    pub ending: &'a str,
}

impl<'a> Line<'a> {
    pub fn end(&self) -> usize {
        self.start + self.text.len()
    }

    pub fn indent(&self) -> &'a str {
        &self.text[..self.text.len() - self.text.trim_start().len()]
    }

    pub fn is_blank_or_comment(&self) -> bool {
        matches!(self.text.trim_start().chars().next(), None | Some('#'))
    }

    pub fn is_list_item(&self) -> bool {
        self.text.trim_start().strip_prefix('-').is_some_and(|rest| !rest.starts_with(|c: char| !c.is_whitespace()))
    }

    fn is_fence(&self) -> bool {
        self.text.trim().len() >= 3 && self.text.trim().bytes().all(|byte| byte == b'-')
    }
}

/// Splits at LF, CRLF and CR, and skips a byte order mark.
pub fn lines(text: &str) -> impl Iterator<Item = Line<'_>> {
    let mut start = text.len() - text.trim_start_matches('\u{feff}').len();
    let mut number = 0;
    std::iter::from_fn(move || {
        let rest = text.get(start..).filter(|rest| !rest.is_empty())?;
        let (text, after) = rest.split_at(memchr::memchr2(b'\n', b'\r', rest.as_bytes()).unwrap_or(rest.len()));
        let ending = &after[..if after.starts_with("\r\n") { 2 } else { after.len().min(1) }];
        number += 1;
        let line = Line { number, start, text, ending };
        start += text.len() + ending.len();
        Some(line)
    })
}

/// One top-level key, with the lines that belong to it.
#[derive(Debug)]
pub struct Entry<'a> {
    pub key: &'a str,
    pub field: Option<Field>,
    pub first: Line<'a>,
    /// What follows the colon on the first line, less a comment.
    pub value: &'a str,
    pub value_at: Range<usize>,
    /// Never ends with a blank line or a comment of the top level.
    pub rest: Vec<Line<'a>>,
}

impl<'a> Entry<'a> {
    pub fn starting(line: Line<'a>) -> Option<Self> {
        let (key, after) = line.text.split_once(':')?;
        let key = key.trim().trim_matches(['"', '\'']);
        if !key.starts_with(|c: char| c.is_alphanumeric() || "_$@<".contains(c)) {
            return None;
        }
        let field = Field::named(&fold(key));
        let value = without_comment(after.trim(), field);
        let start = line.end() - if value.is_empty() { after } else { after.trim_start() }.len();
        Some(Self { key, field, first: line, value, value_at: start..start + value.len(), rest: vec![] })
    }

    pub fn is_block_list(&self) -> bool {
        self.value.is_empty()
            && self.rest.iter().find(|line| !line.is_blank_or_comment()).is_some_and(Line::is_list_item)
    }
}

/// As in YAML, except that `#12` in a title, or at the start of a value that we read, is text.
fn without_comment(value: &str, field: Option<Field>) -> &str {
    if !value.contains('#') {
        return value;
    }
    let mut quote = None;
    let mut previous = ' ';
    for (at, c) in value.char_indices() {
        let begins_item = || at == 0 || (value.starts_with(['[', '{']) && matches!(previous, ' ' | '[' | '{' | ','));
        match (quote, c) {
            (None, '"' | '\'') if begins_item() || previous == c => quote = Some(c),
            (Some(open), _) if c == open && !(c == '"' && previous == '\\') => quote = None,
            (None, '#') if previous.is_whitespace() => {
                let glued = value[at + 1..].starts_with(|next: char| !next.is_whitespace());
                let in_title = field == Some(Field::Title) && !value.starts_with(['"', '\'']);
                if !(glued && (in_title || (field.is_some() && value.starts_with('#')))) {
                    return value[..at].trim_end();
                }
            }
            _ => {}
        }
        previous = if previous == '\\' && c == '\\' { '_' } else { c };
    }
    value
}

#[derive(Debug)]
pub struct Layout<'a> {
    pub opening: Line<'a>,
    pub entries: Vec<Entry<'a>>,
    pub closing: Line<'a>,
    pub body: &'a str,
}

impl<'a> Layout<'a> {
    /// `None` if the text does not begin with frontmatter.
    pub fn of(text: &'a str) -> Result<Option<Self>, ParseError> {
        let mut lines = lines(text).skip_while(|line| line.text.trim().is_empty());
        let Some(opening) = lines.next().filter(Line::is_fence) else { return Ok(None) };
        let mut entries = Vec::<Entry<'a>>::with_capacity(16);
        let mut gap = vec![];
        let mut stray = None;
        for line in lines {
            if line.start - opening.start > MAX_FRONTMATTER_BYTES {
                let cause = format!("the frontmatter is longer than {} KiB", MAX_FRONTMATTER_BYTES / 1024);
                return Err(ParseError::new(
                    opening.number,
                    cause,
                    "End it with a `---` line, and put long text below that.",
                ));
            }
            let nested = entries.first().is_some_and(|first| line.indent().len() > first.first.indent().len());
            let in_text = nested && entries.last().is_some_and(|entry| entry.value.starts_with(['|', '>']));
            if !in_text && (line.is_fence() || line.text.trim_end() == "...") {
                let body = &text[line.end() + line.ending.len()..];
                return stray.map_or(Ok(Some(Self { opening, entries, closing: line, body })), Err);
            }
            if line.is_blank_or_comment() && !in_text {
                gap.push(line);
            } else if (nested || line.is_list_item())
                && let Some(entry) = entries.last_mut()
            {
                entry.rest.append(&mut gap);
                entry.rest.push(line);
            } else if let Some(entry) = Entry::starting(line) {
                gap.clear();
                entries.push(entry);
            } else if matches!(line.text.trim(), "]" | "}")
                && let Some(entry) = entries.last_mut()
            {
                entry.rest.append(&mut gap);
                entry.rest.push(line);
            } else {
                stray.get_or_insert_with(|| stray_line(line));
            }
        }
        Err(ParseError::new(opening.number, "the frontmatter that starts here never ends", "End it with a `---` line."))
    }

    pub fn all(&self, field: Field) -> impl DoubleEndedIterator<Item = &Entry<'a>> {
        self.entries.iter().filter(move |entry| entry.field == Some(field))
    }
}

fn stray_line(line: Line<'_>) -> ParseError {
    if line.text.starts_with("<<<<<<<") {
        return ParseError::new(
            line.number,
            "the frontmatter holds a merge conflict",
            "Keep one side and remove the markers.",
        );
    }
    let cause = format!("expected `key: value`, found `{}`", one_line(line.text, 60));
    ParseError::new(line.number, cause, "Mend the line, or end the frontmatter above it with `---`.")
}
