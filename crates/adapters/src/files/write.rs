//! Changes to the queue. Each is one commit on the remote's base branch.

use std::collections::HashSet;

use jiff::Timestamp;
use shiftwork_core::item::NewItem;
use shiftwork_core::role::{Role, same_name};
use shiftwork_core::text::one_line;
use shiftwork_core::{Error, Result};
use shiftwork_git::Author;
use shiftwork_lease::{Held, ItemId, RefStore, Subject, Update, refs};

use super::layout::Field;
use super::queue::{File, Queue, Sound};
use super::task::{MAX_TITLE_CHARS, Reading, title_and_body};
use super::yaml::scalar;
use super::{FilesTracker, View, edit};

const ID_PREFIX: &str = "T-";
const MAX_NOTE_CHARS: usize = 1000;

impl FilesTracker {
    pub(super) fn text(&self, file: &File) -> Result<String> {
        let bytes = self.remote.repo.git(["cat-file", "blob", file.entry.oid.as_str()]).bytes()?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    pub(super) fn is_leased(&self, id: &ItemId) -> bool {
        self.remote.store.tip(&Subject::from(id).live_ref()).is_some()
    }

    pub(super) fn change(
        &self,
        held: &Held,
        id: &ItemId,
        verb: &str,
        edit: impl Fn(&Queue, Sound<'_>, String) -> Result<String>,
    ) -> Result<()> {
        self.remote.publish(Some(held), || {
            let view = self.view()?;
            Ok((self.rewrite(&view, view.snapshot.queue.require(id)?, verb, &edit)?, ()))
        })
    }

    fn rewrite(
        &self,
        view: &View,
        sound: Sound<'_>,
        verb: &str,
        edit: impl Fn(&Queue, Sound<'_>, String) -> Result<String>,
    ) -> Result<Vec<Update>> {
        let before = self.text(sound.file)?;
        let after = edit(&view.snapshot.queue, sound, before.clone())?;
        if after == before {
            return Ok(vec![]);
        }
        let title = sound.task.title.as_ref().map(|title| format!(": {title}")).unwrap_or_default();
        self.commit(view, (sound.file.path(), &sound.file.entry.mode), &after, &format!("{verb} {}{title}", sound.id))
    }

    fn commit(&self, view: &View, (path, mode): (&str, &str), text: &str, subject: &str) -> Result<Vec<Update>> {
        if let Reading::Broken { flaw, .. } = Reading::of(text.as_bytes(), &self.shelf.statuses) {
            return Err(Error::failed(format!("{path} was not written, because {}", flaw.cause)).hint(flaw.hint));
        }
        let (repo, parents) = (&self.remote.repo, std::slice::from_ref(&view.tip));
        let staged = repo.commit_files(&[(path, mode, text.as_bytes())], (parents, true), &Author::shiftwork(), "")?;
        let message = shiftwork_core::text::without_closing_keywords(&one_line(subject, 100)) + "\n";
        let commit = self.remote.commit_as_user(&repo.tree_of(&staged)?, parents, &message)?;
        Ok(vec![Update::swap(refs::head(&view.base), Some(view.tip.clone()), commit)])
    }

    pub(super) fn closed(&self, sound: Sound<'_>, text: String, note: &str) -> Result<String> {
        if matches!(sound.task.role, Role::Closed | Role::Dropped) {
            return Ok(text);
        }
        edit::set(&text, Field::Status, "status", self.shelf.statuses.written(&Role::Closed))
            .and_then(|text| {
                edit::set(&text, Field::CompletionNote, "completion_note", &one_line(note, MAX_NOTE_CHARS))
            })
            .map_err(|flaw| sound.file.error(&flaw))
    }

    /// Two racing calls push onto the same tip, so one of them plans again and takes the next number.
    pub(super) fn add(&self, new: &NewItem) -> Result<ItemId> {
        let title = one_line(&new.title, usize::MAX);
        if title.is_empty() || title.chars().count() > MAX_TITLE_CHARS {
            return Err(Error::misconfigured(format!("a title must have 1 to {MAX_TITLE_CHARS} characters"))
                .hint("Say in a few words what should change, and put the rest in the body."));
        }
        self.remote.publish(None, || {
            let view = self.view()?;
            let queue = &view.snapshot.queue;
            if let Some(sound) = new.key.as_deref().map(|key| queue.with_key(key)).transpose()?.flatten() {
                let complete = |queue: &Queue, sound: Sound<'_>, text| self.completed(queue, sound, text, new);
                return Ok((self.rewrite(&view, sound, "Complete", complete)?, sound.id.clone()));
            }
            let id = self.next_id(queue)?;
            let path = format!("{}/{id}.md", self.shelf.dir);
            let text = self.new_file(queue, &id, &title, new)?;
            Ok((
                self.commit(&view, (path.trim_start_matches("./"), "100644"), &text, &format!("Add {id}: {title}"))?,
                id,
            ))
        })
    }

    /// Above every number that a file, a reference or a lease still uses, so a new task inherits nothing.
    fn next_id(&self, queue: &Queue) -> Result<ItemId> {
        if let Some(link) = queue.files.iter().position(|file| file.path() == self.shelf.dir) {
            queue.at(link)?;
        }
        let leases = [refs::TASKS, refs::ARCHIVED_TASKS].into_iter().flat_map(|prefix| self.remote.store.list(prefix));
        let leased = leases.filter_map(|tip| Some(Subject::from_ref(&tip.name)?.id().to_string()));
        let filed = queue.files.iter().flat_map(|file| [file.name(), file.stem().to_owned()]);
        let awaited = queue.sound().flat_map(|sound| sound.task.depends_on.iter().chain(&sound.task.parent));
        let number = |name: String| {
            let digits = name.to_uppercase().strip_prefix(ID_PREFIX)?.to_owned();
            digits.split(|c: char| !c.is_ascii_digit()).next()?.parse::<u64>().ok()
        };
        let names = leased.chain(filed).chain(awaited.map(|name| super::link_target(name).to_owned()));
        let next = u128::from(names.filter_map(number).max().unwrap_or(0)) + 1;
        let id = ItemId::new(&format!("{ID_PREFIX}{next}")).map_err(|error| Error::failed(error.to_string()))?;
        match queue.resolve(id.as_str()) {
            Ok(_) => Err(Error::failed(format!("no number is left above {id}")).hint("Give that task a smaller one.")),
            Err(_) => Ok(id),
        }
    }

    fn new_file(&self, queue: &Queue, id: &ItemId, title: &str, new: &NewItem) -> Result<String> {
        let list = |items: Vec<String>| (!items.is_empty()).then(|| edit::flow_list(&items));
        let heading = format!("# {title}\n");
        let status = self.shelf.statuses.written(if new.ready { &Role::Ready } else { &Role::Other });
        let fields = [
            ("id", Some(id.to_string())),
            ("title", (title_and_body(None, &heading).0.as_deref() != Some(title)).then(|| scalar(title))),
            ("status", Some(scalar(status))),
            ("priority", new.priority.map(|priority| priority.as_str().into())),
            ("type", new.kind.as_deref().map(scalar)),
            ("parent", existing(queue, new.parent.as_slice())?.first().map(|parent| scalar(parent))),
            ("depends_on", list(existing(queue, &new.blockers)?)),
            ("labels", list(distinct(&new.labels))),
            ("created", Some(format!("{:.0}", Timestamp::now()))),
            ("shiftwork_key", new.key.as_deref().map(scalar)),
        ];
        let lines: String =
            fields.into_iter().filter_map(|(key, value)| Some(format!("{key}: {}\n", value?))).collect();
        Ok(format!("---\n{lines}---\n{heading}\n{}", new.body).trim_end().to_owned() + "\n")
    }

    /// Only a draft is completed: any other status shows that it was whole, and may have been changed on purpose.
    fn completed(&self, queue: &Queue, sound: Sound<'_>, text: String, new: &NewItem) -> Result<String> {
        if sound.task.role != Role::Other {
            return Ok(text);
        }
        let mut text = linked(queue, sound, relabelled(sound, text, &new.labels, &[])?, &new.blockers)?;
        let parent = existing(queue, new.parent.as_slice())?.pop().filter(|_| sound.task.parent.is_none());
        let status = new.ready.then(|| self.shelf.statuses.written(&Role::Ready).to_owned());
        for (field, key, value) in [(Field::Parent, "parent", parent), (Field::Status, "status", status)] {
            if let Some(value) = value {
                text = edit::set(&text, field, key, &value).map_err(|flaw| sound.file.error(&flaw))?;
            }
        }
        Ok(text)
    }
}

pub fn relabelled(sound: Sound<'_>, text: String, add: &[String], remove: &[String]) -> Result<String> {
    let among = |list: &[String], name: &str| list.iter().any(|label| same_name(label, name));
    let new: Vec<_> = distinct(add).into_iter().filter(|label| !among(&sound.task.labels, label)).collect();
    let drop = |label: &str| among(remove, label) && !among(add, label);
    edit::amend(&text, Field::Labels, "labels", &new, drop).map_err(|flaw| sound.file.error(&flaw))
}

pub fn linked(queue: &Queue, sound: Sound<'_>, text: String, blockers: &[ItemId]) -> Result<String> {
    let present: HashSet<_> = sound.task.depends_on.iter().filter_map(|name| queue.resolve(name).ok()).collect();
    let mut new = existing(queue, blockers)?;
    new.retain(|id| !queue.resolve(id).is_ok_and(|at| present.contains(&at)));
    edit::amend(&text, Field::DependsOn, "depends_on", &new, |_| false).map_err(|flaw| sound.file.error(&flaw))
}

/// The ids of the tasks that `names` stand for, each of which must be sound.
fn existing(queue: &Queue, names: &[ItemId]) -> Result<Vec<String>> {
    let id = |name: &ItemId| Ok(queue.at(queue.resolve(name.as_str())?)?.id.to_string());
    Ok(distinct(&names.iter().map(id).collect::<Result<Vec<_>>>()?))
}

fn distinct(names: &[String]) -> Vec<String> {
    let mut seen = HashSet::new();
    let names = names.iter().map(|name| one_line(name, usize::MAX));
    names.filter(|name| !name.is_empty() && seen.insert(name.to_lowercase())).collect()
}
