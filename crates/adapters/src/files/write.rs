//! Changes to the queue. Each is one commit on the remote's base branch.

use std::collections::HashSet;

use jiff::Timestamp;
use pulldown_cmark::HeadingLevel;
use shiftwork_core::filing::Filing;
use shiftwork_core::item::{Item, NewItem};
use shiftwork_core::role::{Role, same_name};
use shiftwork_core::text::{one_line, shell_word};
use shiftwork_core::{Error, Result};
use shiftwork_lease::{Held, ItemId, RefStore, Subject, refs};

use super::layout::Field;
use super::queue::{Queue, ValidTask};
use super::task::{MAX_TITLE_CHARS, title_and_body};
use super::yaml::scalar;
use super::{FilesTracker, backlog, edit};

const ID_PREFIX: &str = "T-";
const MAX_NOTE_CHARS: usize = 1000;
/// The first that `files.roles` has not given another meaning is written.
const DROPPED: [&str; 2] = ["closed/dropped", "dropped"];

pub fn dropped(valid: ValidTask<'_>, text: String, note: &str) -> Result<String> {
    if valid.task.role.is_over() {
        return Ok(text);
    }
    let id = valid.id;
    let is_dropped = |word: &&str| valid.conventions.statuses.known(word) == Some(Role::Dropped);
    let status = match &valid.conventions.backlog {
        // Backlog.md takes no status that is not a column of its board.
        Some(backlog) => backlog.columns().filter(is_dropped).min_by_key(|word| same_name(word, "Duplicate")).ok_or_else(|| {
            Error::misconfigured(format!("the Backlog.md project has no status for {id}, which will not be done")).hint(format!(
                "Add `Won't Do` to `statuses` in its config and push that. Or run `backlog task archive {}` and push.",
                shell_word(id.as_str())
            ))
        })?,
        None => DROPPED.into_iter().find(is_dropped).ok_or_else(|| {
            Error::misconfigured(format!("`files.roles` leaves no status for {id}, which will not be done"))
                .hint("Give the status `dropped` to no role.")
        })?,
    };
    let text = edit::set(&text, Field::Status, "status", status).map_err(|flaw| valid.file.error(&flaw))?;
    with_note(valid, text, note)
}

fn with_note(valid: ValidTask<'_>, text: String, note: &str) -> Result<String> {
    let note = one_line(note, MAX_NOTE_CHARS);
    if valid.conventions.backlog.is_some() {
        return Ok(backlog::body::with_summary(text, &note));
    }
    edit::set(&text, Field::CompletionNote, "completion_note", &note).map_err(|flaw| valid.file.error(&flaw))
}

/// The ids of a new task's parent and dependencies, as their own files spell them.
pub struct Links {
    pub parent: Option<String>,
    pub blockers: Vec<String>,
}

impl Filing for FilesTracker {
    fn file(&self, held: &Held, new: &NewItem) -> Result<Item> {
        let id = self.add(held, new)?;
        let snapshot = self.folder.view()?.snapshot;
        self.item(&snapshot, snapshot.queue.require(&id)?)
    }
}

impl FilesTracker {
    pub(super) fn is_leased(&self, id: &ItemId) -> bool {
        self.folder.remote.store.tip(&Subject::from(id).live_ref()).is_some()
    }

    pub(super) fn closed(&self, valid: ValidTask<'_>, text: String, note: &str) -> Result<String> {
        if valid.task.role.is_over() {
            return Ok(text);
        }
        with_note(valid, self.folder.with_status(valid, &text, &Role::Closed)?, note)
    }

    /// Two racing calls push onto the same tip, so one of them plans again and takes the next number, or
    /// finds that the other has filed its key.
    fn add(&self, held: &Held, new: &NewItem) -> Result<ItemId> {
        let title = checked_title(&new.title)?;
        self.folder.remote.publish(Some(held), || {
            let view = self.folder.view()?;
            let queue = &view.snapshot.queue;
            if let Some(valid) = new.key.as_deref().map(|key| queue.with_key(key)).transpose()?.flatten() {
                return Ok((vec![], valid.id.clone()));
            }
            let links = Links {
                parent: existing(queue, new.parent.as_slice())?.pop(),
                blockers: existing(queue, &new.blockers)?,
            };
            let id = self.next_id(queue, links.parent.as_deref())?;
            let status = queue.conventions.statuses.written(if new.ready { &Role::Ready } else { &Role::Other });
            let text = match &queue.conventions.backlog {
                Some(backlog) => backlog.new_file(&id, &title, status, &links, new),
                None => new_file(&id, &title, status, &links, new),
            };
            Ok((self.folder.add(&view, &id, &title, &text)?, id))
        })
    }

    /// Above every number that a file, a reference or a lease still uses, so a new task inherits nothing.
    fn next_id(&self, queue: &Queue, parent: Option<&str>) -> Result<ItemId> {
        let leases =
            [refs::TASKS, refs::ARCHIVED_TASKS].into_iter().flat_map(|prefix| self.folder.remote.store.list(prefix));
        let leased = leases.filter_map(|tip| Some(Subject::from_ref(&tip.name)?.id().to_string()));
        let filed = queue.files.iter().flat_map(|file| [file.name(), file.stem().to_owned()]);
        let awaited = queue.valid_tasks().flat_map(|valid| valid.task.depends_on.iter().chain(&valid.task.parent));
        let number = |name: String| {
            let digits = name.to_uppercase().strip_prefix(ID_PREFIX)?.to_owned();
            digits.split(|c: char| !c.is_ascii_digit()).next()?.parse::<u64>().ok()
        };
        let names = leased.chain(filed).chain(awaited.map(|name| super::link_target(name).to_owned()));
        let next = match &queue.conventions.backlog {
            Some(backlog) => backlog.next_id(names, parent),
            None => format!("{ID_PREFIX}{}", u128::from(names.filter_map(number).max().unwrap_or(0)) + 1),
        };
        let id = ItemId::new(&next).map_err(|error| Error::failed(error.to_string()))?;
        match queue.resolve(id.as_str()) {
            Ok(_) => Err(Error::failed(format!("no number is left above {id}")).hint("Give that task a smaller one.")),
            Err(_) => Ok(id),
        }
    }
}

fn new_file(id: &ItemId, title: &str, status: &str, links: &Links, new: &NewItem) -> String {
    let list = |items: &[String]| (!items.is_empty()).then(|| edit::flow_list(items));
    let fields = [
        ("id", Some(id.to_string())),
        ("title", title_field(title)),
        ("status", Some(scalar(status))),
        ("priority", new.priority.map(|priority| priority.as_str().into())),
        ("type", new.kind.as_deref().map(scalar)),
        ("parent", links.parent.as_deref().map(scalar)),
        ("depends_on", list(&links.blockers)),
        ("labels", list(&distinct(&new.labels))),
        ("assignees", list(&distinct(&new.assignees))),
        ("created", Some(format!("{:.0}", Timestamp::now()))),
        ("shiftwork_key", new.key.as_deref().map(scalar)),
    ];
    file_text(&fields, title, &new.body)
}

pub fn checked_title(title: &str) -> Result<String> {
    let title = one_line(title, usize::MAX);
    if title.is_empty() || title.chars().count() > MAX_TITLE_CHARS {
        return Err(Error::misconfigured(format!("a title must have 1 to {MAX_TITLE_CHARS} characters"))
            .hint("Say in a few words what should change, and put the rest in the body."));
    }
    Ok(title)
}

/// Only for a title that would not be read back from its heading.
pub fn title_field(title: &str) -> Option<String> {
    (title_and_body(None, &format!("# {title}\n"), HeadingLevel::H1).0.as_deref() != Some(title)).then(|| scalar(title))
}

pub fn file_text(fields: &[(&str, Option<String>)], title: &str, body: &str) -> String {
    let lines: String =
        fields.iter().filter_map(|(key, value)| Some(format!("{key}: {}\n", value.as_ref()?))).collect();
    format!("---\n{lines}---\n# {title}\n\n{body}").trim_end().to_owned() + "\n"
}

pub fn relabelled(valid: ValidTask<'_>, text: String, add: &[String], remove: &[String]) -> Result<String> {
    let among = |list: &[String], name: &str| list.iter().any(|label| same_name(label, name));
    let new: Vec<_> = distinct(add).into_iter().filter(|label| !among(&valid.task.labels, label)).collect();
    let drop = |label: &str| among(remove, label) && !among(add, label);
    edit::amend(&text, Field::Labels, "labels", &new, drop).map_err(|flaw| valid.file.error(&flaw))
}

pub fn linked(queue: &Queue, valid: ValidTask<'_>, text: String, blockers: &[ItemId]) -> Result<String> {
    let present: HashSet<_> = valid.task.depends_on.iter().filter_map(|name| queue.resolve(name).ok()).collect();
    let mut new = existing(queue, blockers)?;
    new.retain(|id| !queue.resolve(id).is_ok_and(|at| present.contains(&at)));
    let [_, key] = valid.conventions.link_keys();
    edit::amend(&text, Field::DependsOn, key, &new, |_| false).map_err(|flaw| valid.file.error(&flaw))
}

/// The ids of the tasks that `names` stand for, each of which must be valid.
fn existing(queue: &Queue, names: &[ItemId]) -> Result<Vec<String>> {
    let id = |name: &ItemId| Ok(queue.at(queue.resolve(name.as_str())?)?.id.to_string());
    Ok(distinct(&names.iter().map(id).collect::<Result<Vec<_>>>()?))
}

pub fn distinct(names: &[String]) -> Vec<String> {
    let mut seen = HashSet::new();
    let names = names.iter().map(|name| one_line(name, usize::MAX));
    names.filter(|name| !name.is_empty() && seen.insert(name.to_lowercase())).collect()
}
