//! What the bytes of one file say, whatever its path.

use std::borrow::Cow;

use jiff::Timestamp;
use pulldown_cmark::{Event, HeadingLevel, Parser, Tag, TagEnd};
use serde::{Deserialize, Serialize};
use shiftwork_core::item::Priority;
use shiftwork_core::prd::PrdRole;
use shiftwork_core::role::Role;
use shiftwork_core::text::one_line;
use shiftwork_lease::ItemId;

use super::conventions::Conventions;
use super::layout::{self, Entry, Field, Layout, ParseError};
use super::status::{Statuses, is_to_do, stand_in};
use super::{backlog, comments, date, yaml};

pub const MAX_FILE_BYTES: usize = 1024 * 1024;
pub const MAX_TITLE_CHARS: usize = 250;
/// How far into a file to look for frontmatter that has lost its opening line.
const STRAY_LINES: usize = 20;
pub const STRAY_STATUS: &str = "this status is not inside frontmatter";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Task {
    pub id: Option<ItemId>,
    pub title: Option<String>,
    pub body: String,
    /// The section that ends a PRD, which is no part of its body.
    pub comments: String,
    pub role: Role,
    /// Its status as typed, if that is a word that stands for no role.
    pub unknown_status: Option<String>,
    pub priority: Priority,
    pub created: Option<Timestamp>,
    pub kind: Option<String>,
    /// As typed, like `depends_on`.
    pub parent: Option<String>,
    pub depends_on: Vec<String>,
    pub labels: Vec<String>,
    pub assignees: Vec<String>,
    pub key: Option<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum ParsedFile {
    Task(Box<Task>),
    /// Markdown with no frontmatter.
    Prose,
    Broken {
        flaw: ParseError,
        /// Those that it seems to declare, or `None` if there is no telling.
        ids: Option<Vec<ItemId>>,
        /// A parent must not close while a child of it cannot be read.
        parent: Option<String>,
        /// Nor may it be filed a second time.
        key: Option<String>,
    },
}

impl ParsedFile {
    pub fn of(bytes: &[u8], conventions: &Conventions) -> Self {
        if bytes.len() > MAX_FILE_BYTES {
            return Self::too_large();
        } else if bytes.contains(&0) {
            return Self::opaque("the file is not UTF-8 text: it holds NUL bytes", "Save it as UTF-8, without them.");
        } else if bytes.starts_with(b"version https://git-lfs") {
            return Self::opaque("the file is kept in Git LFS", "Take task files out of LFS in .gitattributes.");
        }
        let utf8 = std::str::from_utf8(bytes);
        let text = utf8.map_or_else(|_| String::from_utf8_lossy(bytes), Into::into);
        let read = match (Layout::of(&text), utf8) {
            (Ok(None), _) => stray_frontmatter(&text, &conventions.statuses).map_or(Ok(Self::Prose), Err),
            (_, Err(error)) => {
                let line = 1 + bytes[..error.valid_up_to()].iter().filter(|byte| **byte == b'\n').count();
                Err(ParseError::new(line, "the file is not UTF-8 text", "Save it as UTF-8."))
            }
            (Ok(Some(layout)), _) => Task::read(&layout, conventions).map(|task| Self::Task(Box::new(task))),
            (Err(flaw), _) => Err(flaw),
        };
        read.unwrap_or_else(|flaw| {
            let id =
                |text: &str| if text.contains(['[', '{', ':', '\u{fffd}']) { None } else { ItemId::new(text).ok() };
            let ids = recover_values(&text, Field::Id).map(id).collect();
            let [parent, key] =
                [Field::Parent, Field::Key].map(|field| recover_values(&text, field).next().map(String::from));
            Self::Broken { flaw, ids, parent, key: key.or_else(|| backlog::body::key(&text)) }
        })
    }

    pub fn too_large() -> Self {
        Self::opaque("the file is larger than 1 MiB", "Move the bulk to another file, and link to it.")
    }

    pub fn opaque(cause: &str, hint: &str) -> Self {
        Self::Broken { flaw: ParseError::new(1, cause, hint), ids: None, parent: None, key: None }
    }

    pub fn task(&self) -> Option<&Task> {
        if let Self::Task(task) = self { Some(task) } else { None }
    }
}

struct Fields<'a>(Vec<(&'a Entry<'a>, Vec<Cow<'a, str>>)>);

impl Fields<'_> {
    fn list(&self, field: Field) -> Vec<String> {
        let texts = self.0.iter().filter(|(entry, _)| entry.field == Some(field)).flat_map(|(_, texts)| texts);
        texts.map(|text| String::from(&**text)).collect()
    }

    /// A value may be given twice if both mean the same. `read` fails with the end of a sentence, and a hint.
    fn one<T: PartialEq>(
        &self,
        field: Field,
        read: impl Fn(&str) -> Result<T, (String, String)>,
    ) -> Result<Option<T>, ParseError> {
        let mut found: Option<(&str, T)> = None;
        for (entry, texts) in self.0.iter().filter(|(entry, _)| entry.field == Some(field)) {
            for text in texts {
                let flaw = |(cause, hint): (String, String)| {
                    ParseError::new(entry.first.number, format!("{} `{}` {cause}", entry.key, one_line(text, 60)), hint)
                };
                let value = read(text).map_err(flaw)?;
                if let Some((earlier, _)) = found.as_ref().filter(|(_, earlier)| *earlier != value) {
                    return Err(flaw((format!("contradicts `{}`", one_line(earlier, 60)), "Keep one of them.".into())));
                }
                found = Some((text, value));
            }
        }
        Ok(found.map(|(_, value)| value))
    }

    fn text(&self, field: Field) -> Result<Option<String>, ParseError> {
        self.one(field, |text| Ok(text.to_owned()))
    }
}

impl Task {
    fn read(layout: &Layout<'_>, conventions: &Conventions) -> Result<Self, ParseError> {
        let statuses = &conventions.statuses;
        let backlog = conventions.backlog.as_ref();
        let fields = Fields(layout.entries.iter().zip(yaml::values(layout)?).collect());
        if !statuses.of_prds {
            layout.entries.iter().try_for_each(misspelt_key)?;
        }
        let slip = |meant| ("is not a known status".into(), format!("Did you mean `{meant}`?"));
        let role = fields.one(Field::Status, |text| statuses.role(text).map_err(slip))?;
        let is_unknown = |status: &String| statuses.known(status).is_none();
        let unknown_status =
            (role == Some(Role::Other)).then(|| fields.list(Field::Status).into_iter().find(is_unknown));
        // Backlog.md has a column for tasks with no status.
        let role = role.or(backlog.map(|_| Role::Other)).ok_or_else(|| {
            let line = layout.all(Field::Status).next().map_or(layout.opening.number, |entry| entry.first.number);
            let draft = if statuses.of_prds { stand_in(PrdRole::Draft) } else { Role::Other };
            let [ready, draft] = [Role::Ready, draft].map(|role| statuses.written(&role));
            ParseError::new(
                line,
                format!("the {} has no status", statuses.noun()),
                format!("Add `status: {ready}` or `status: {draft}`."),
            )
        })?;
        let rank = |text: &str| {
            backlog
                .map_or_else(|| text.parse().ok(), |backlog| backlog.priority(text))
                .ok_or_else(|| ("is not known".into(), "Use urgent, high, medium, low, lowest, or P0 to P4.".into()))
        };
        let priority =
            fields.one(Field::Priority, rank).transpose().or_else(|| fields.one(Field::Impact, rank).transpose());
        let created = fields.one(Field::Created, |text| {
            date::parse(text).map_err(|cause| (cause.into(), "Write it year first, as in 2026-01-31.".into()))
        });
        // These only order tasks. A flaw in them must not hold up the tasks that wait for a finished one, nor a task
        // that Backlog.md accepts.
        let forgiven = statuses.of_prds || backlog.is_some() || role.is_over();
        let priority = priority.transpose().or_else(|flaw| if forgiven { Ok(None) } else { Err(flaw) })?;
        let created = created.or_else(|flaw| if forgiven { Ok(None) } else { Err(flaw) })?;
        let id = fields.one(Field::Id, |text| {
            ItemId::new(text).map_err(|error| (format!("cannot be used: {error}"), "Use one such as T-12.".into()))
        })?;
        let ((body, comments), deepest) = match statuses.of_prds {
            true => (layout.body.split_at(comments::start(layout.body)), HeadingLevel::H1),
            false => ((layout.body, ""), HeadingLevel::H6),
        };
        let title = fields.text(Field::Title)?;
        let key = fields.text(Field::Key)?;
        let ((title, body), key) = match backlog {
            Some(_) => {
                let title = title.map(|title| one_line(&title, MAX_TITLE_CHARS));
                ((title, backlog::body::visible(body)), backlog::body::key(body))
            }
            None => (title_and_body(title, body, deepest), key),
        };
        let labels = fields.list(Field::Labels);
        Ok(Self {
            id,
            title,
            body,
            comments: comments.into(),
            role,
            unknown_status: unknown_status.flatten(),
            priority: priority.unwrap_or_else(|| Priority::from_labels(&labels)),
            created,
            kind: fields.text(Field::Kind)?,
            parent: fields.text(Field::Parent)?,
            depends_on: fields.list(Field::DependsOn),
            labels,
            assignees: fields.list(Field::Assignees).iter().map(|name| name.trim_start_matches('@').into()).collect(),
            key,
        })
    }
}

/// A heading that opens the body and gives the title is not repeated in the body.
pub fn title_and_body(title: Option<String>, body: &str, deepest: HeadingLevel) -> (Option<String>, String) {
    // Where `#` takes the Option key, the space after it often comes out as a no-break space.
    let body = body.replace("\r\n", "\n").replace('\r', "\n").replace("#\u{a0}", "# ");
    let mut events = Parser::new(&body).into_offset_iter();
    let heading = events
        .find(|(event, _)| matches!(event, Event::Start(Tag::Heading { level, .. }) if *level <= deepest))
        .and_then(|(_, whole)| {
            let inner = events.take_while(|(event, _)| !matches!(event, Event::End(TagEnd::Heading(_))));
            let inner = inner.map(|(_, range)| range).reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))?;
            Some((one_line(&body[inner], MAX_TITLE_CHARS), whole))
        });
    let title = title.map(|title| one_line(&title, MAX_TITLE_CHARS)).or_else(|| Some(heading.as_ref()?.0.clone()));
    let repeats = |(text, at): &(String, std::ops::Range<usize>)| {
        title.as_ref() == Some(text) && !text.ends_with('…') && body[..at.start].trim().is_empty()
    };
    let rest = &body[heading.filter(repeats).map_or(0, |(_, at)| at.end)..];
    let first = layout::lines(rest).find(|line| !line.text.trim().is_empty()).map_or(rest.len(), |line| line.start);
    (title, rest[first..].trim_end().to_owned())
}

/// Other keys are the user's own, but with a slip in one of these a task would start out of turn.
fn misspelt_key(entry: &Entry<'_>) -> Result<(), ParseError> {
    if entry.field.is_some() {
        return Ok(());
    }
    let typed = layout::fold(entry.key);
    let keys = [("dependson", "depends_on"), ("priority", "priority"), ("parent", "parent")];
    match keys.into_iter().find(|(folded, _)| one_slip_apart(&typed, folded)) {
        Some((_, key)) => Err(ParseError::new(
            entry.first.number,
            format!("`{}` is not a known key", entry.key),
            format!("Did you mean `{key}`?"),
        )),
        None => Ok(()),
    }
}

/// One letter more, less or different, or two swapped.
fn one_slip_apart(a: &str, b: &str) -> bool {
    let mut a = a.as_bytes();
    let mut b = b.as_bytes();
    while !a.is_empty() && a.first() == b.first() {
        a = &a[1..];
        b = &b[1..];
    }
    while !a.is_empty() && a.last() == b.last() {
        a = &a[..a.len() - 1];
        b = &b[..b.len() - 1];
    }
    a.len().max(b.len()) == 1 || matches!((a, b), ([p, q], [r, s]) if p == s && q == r)
}

/// A status near the top, outside any example, means that this was meant to be a task.
fn stray_frontmatter(text: &str, statuses: &Statuses) -> Option<ParseError> {
    let lines = layout::lines(text).take(STRAY_LINES).take_while(|line| !opens_code(line));
    let lines: Vec<_> = lines.filter(|line| !line.text.trim().is_empty()).collect();
    let is_key = |key: &str| matches!(&*key.to_lowercase(), "status" | "state");
    let is_plain = |line: &str| {
        line.split_once([':', '=']).is_some_and(|(key, value)| {
            is_key(key.trim_end())
                && statuses.known(value.split('#').next().unwrap_or(value).trim().trim_matches(['"', '\''])).is_some()
        })
    };
    // Notes and designs have such a line too, so it counts only if it speaks of work to do.
    let is_marked_up = |at: usize| {
        let line = lines[at].text.trim_start_matches('|');
        let (key, value) = line.split_once([':', '|']).unwrap_or((line, ""));
        let below = lines.get(at + 1).map_or("", |line| line.text);
        let value = if words(value).is_empty() { words(below) } else { words(value) };
        is_key(words(key)) && (statuses.known(value).is_some_and(|role| role.is_working()) || is_to_do(value))
    };
    let at = (0..lines.len()).find(|at| is_plain(lines[*at].text) || is_marked_up(*at))?;
    let hint = "Start the file with a `---` line, then `key: value` lines such as its status, then another `---` line.";
    Some(ParseError::new(lines[at].number, STRAY_STATUS, hint))
}

/// Without the Markdown around them.
fn words(text: &str) -> &str {
    text.trim_matches(|c: char| !c.is_alphanumeric())
}

/// It describes its folder, whatever else it looks like.
pub fn is_readme(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    name.split('.').next().is_some_and(|stem| stem.eq_ignore_ascii_case("readme"))
}

/// What the lines of a broken file seem to say of `field`. An example further down is not one of them.
fn recover_values(text: &str, field: Field) -> impl Iterator<Item = &str> {
    let entries = layout::lines(text).take_while(|line| !opens_code(line)).filter_map(Entry::starting);
    entries.filter(move |entry| entry.field == Some(field)).map(|entry| entry.value.trim_matches(['"', '\'']))
}

fn opens_code(line: &layout::Line<'_>) -> bool {
    line.text.starts_with("```") || line.text.starts_with("~~~")
}
