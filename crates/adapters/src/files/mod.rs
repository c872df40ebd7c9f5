//! The Markdown tracker and PRD source: files on the remote's base branch.
//!
//! They read the store's view, which the caller syncs, and never touch the user's checkout.

mod backlog;
mod comments;
mod commit_log;
mod conventions;
mod date;
mod edit;
mod folder;
#[cfg(test)]
mod fuzz;
mod history;
mod layout;
mod passed_over;
pub(crate) mod publish;
mod queue;
mod reader;
mod reused_ids;
mod simple;
mod source;
mod status;
mod task;
mod task_cache;
mod unpushed;
mod write;
mod yaml;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use jiff::Timestamp;
use parking_lot::Mutex;
use shiftwork_core::filing;
use shiftwork_core::item::{History, Item, Listing, NewItem, Problem, Relative};
use shiftwork_core::ports::{Capabilities, Tracker};
use shiftwork_core::role::Role;
use shiftwork_core::text::{one_line, printable};
use shiftwork_core::{Config, Error, Result};
use shiftwork_git::{GitStore, Repo};
use shiftwork_lease::{Held, ItemId, Oid};

use self::task::ParsedFile;
use crate::registry::{Adapters, BaseBranch, SourceSupport, TrackerSupport, Vendor};
pub use backlog::PLACES as BACKLOG_CONFIG_FILES;
use folder::{Folder, View};
use publish::Remote;
use queue::{ValidTask, link_target};
use reader::Snapshot;
pub use source::FilesSource;
use status::Statuses;

pub(crate) const VENDOR: Vendor = Vendor {
    tracker: Some(TrackerSupport { capabilities, open: |adapters| Ok(open(adapters, FilesTracker::new)?) }),
    source: Some(SourceSupport { role_labels: None, open: |adapters| Ok(open(adapters, FilesSource::new)?) }),
    ..Vendor::named("files")
};

fn capabilities(config: &Config) -> Capabilities {
    Capabilities::files(Statuses::new(&config.files.roles).names())
}

fn open<T: Send + Sync + 'static>(
    adapters: &Adapters,
    new: fn(Repo, Arc<GitStore>, &Config, BaseBranch) -> T,
) -> Result<Arc<T>> {
    adapters.shared(|cx| Ok(new(adapters.repo.clone(), adapters.store.clone(), &cx.config, adapters.base.clone())))
}

pub struct FilesTracker {
    folder: Folder,
    capabilities: Capabilities,
    /// As of the commit that was listed last.
    passed_over: Mutex<Option<(Oid, Vec<Problem>)>>,
    /// When each task of Backlog.md's was first claimed, by its id and its date.
    first_claims: Mutex<HashMap<(ItemId, Timestamp), Timestamp>>,
}

impl FilesTracker {
    pub fn new(repo: Repo, store: Arc<GitStore>, config: &Config, base: BaseBranch) -> Self {
        let capabilities = capabilities(config);
        Self {
            folder: Folder::new(Remote { repo, store }, &config.files, false, base),
            capabilities,
            passed_over: Mutex::default(),
            first_claims: Mutex::default(),
        }
    }

    fn item(&self, snapshot: &Snapshot, ValidTask { id, file, task, .. }: ValidTask<'_>) -> Result<Item> {
        // History is costly in a large repository, and only the queue's order and the staleness rule need these dates.
        let dated = task.created.is_some() && !task.role.is_claimed();
        let versions = if dated { &[] } else { self.folder.reader.versions(snapshot, file.path())? };
        let parent = task.parent.as_deref().and_then(|parent| match snapshot.queue.resolve(parent) {
            Ok(at) => snapshot.queue.files[at].id().cloned(),
            Err(_) => ItemId::new(link_target(parent)).ok(),
        });
        Ok(Item {
            body: task.body.clone(),
            location: printable(file.path()).into(),
            priority: task.priority,
            created: task.created.or(versions.last().map(|version| version.authored)),
            updated: versions.first().map(|version| version.committed),
            kind: task.kind.clone(),
            labels: task.labels.clone(),
            assignees: task.assignees.clone(),
            parent,
            revision: file.entry.oid.to_string(),
            ..Item::new(id.clone(), task.title.clone().unwrap_or_else(|| one_line(file.stem(), 250)), task.role.clone())
        })
    }

    fn passed_over(&self, view: &View) -> Result<Vec<Problem>> {
        let mut known = self.passed_over.lock();
        if let Some((_, problems)) = known.as_ref().filter(|(tip, _)| *tip == view.tip) {
            return Ok(problems.clone());
        }
        let problems = passed_over::find(&self.folder.remote.repo, &self.folder.reader.config, view)?;
        Ok(known.insert((view.tip.clone(), problems)).1.clone())
    }

    /// `name` stands in where the file has no usable id. With `dated`, one that is closed says since when.
    fn relative(&self, snapshot: &Snapshot, found: Result<usize>, name: &str, dated: bool) -> Result<Relative> {
        let known = found.as_ref().ok().and_then(|at| snapshot.queue.files[*at].id().cloned());
        let id = known.or_else(|| ItemId::new(name).or_else(|_| ItemId::new(&one_line(name, 15))).ok());
        let id = id.map_or_else(|| ItemId::new("unnamed").map_err(|error| Error::failed(error.to_string())), Ok)?;
        Ok(match found.and_then(|at| snapshot.queue.at(at)) {
            Ok(valid) if let Some(error) = valid.unknown_status() => {
                Relative { id, role: Err(error.to_string()), closed_at: None }
            }
            Ok(ValidTask { file, task, .. }) => {
                let closed = dated && task.role.is_over();
                let history = closed.then(|| self.folder.reader.history(snapshot, file.path())).transpose()?;
                Relative {
                    id,
                    role: Ok(task.role.clone()),
                    closed_at: history.and_then(|history| Some(history.role_change?.at)),
                }
            }
            Err(error) => Relative { id, role: Err(error.to_string()), closed_at: None },
        })
    }
}

impl Tracker for FilesTracker {
    fn capabilities(&self) -> &Capabilities {
        &self.capabilities
    }

    fn preflight(&self, _needed: &[Role]) -> Result<()> {
        self.folder.view().map(drop)
    }

    fn read_ahead(&self) {
        self.folder.reader.read_ahead();
    }

    fn flush(&self) {
        self.folder.reader.flush();
    }

    fn unpushed(&self) -> Result<Vec<Problem>> {
        self.folder.unpushed()
    }

    fn account(&self) -> Result<Option<String>> {
        Ok(None)
    }

    fn identify(&self, text: &str) -> Result<ItemId> {
        let typed = ItemId::new(text);
        let queue = self.folder.view().map(|view| view.snapshot);
        // An id that only a lease remembers is left as it is, even if some file has that name.
        let leased = typed.as_ref().is_ok_and(|id| self.is_leased(id));
        let known = match queue {
            Ok(snapshot) if !leased => {
                snapshot.queue.resolve(text).ok().and_then(|at| snapshot.queue.files[at].id().cloned())
            }
            _ => None,
        };
        known
            .map_or(typed, Ok)
            .map_err(|error| Error::misconfigured(error.to_string()).hint("Name a task such as T-12."))
    }

    fn list(&self, roles: &[Role]) -> Result<Listing> {
        let view = self.folder.view()?;
        let mut problems = [view.snapshot.queue.problems(), self.passed_over(&view)?].concat();
        let snapshot = view.snapshot;
        let queue = &snapshot.queue;
        let mut items = Vec::with_capacity(queue.files.len());
        for valid in queue.valid_tasks().filter(|valid| roles.contains(&valid.task.role)) {
            if let Some(error) = self.inherits(&snapshot, valid)? {
                problems.push(Problem { name: valid.id.to_string(), error });
                continue;
            }
            items.push(self.item(&snapshot, valid)?);
            // A parent orders nothing, so the task itself goes on.
            if let Some(Err(error)) = valid.task.parent.as_deref().map(|parent| queue.resolve(parent)) {
                let name = printable(valid.file.path()).into_owned();
                let message = format!("{name}: its parent is unknown: {}", error.message);
                problems.push(Problem { name, error: Error { message, ..error } });
            }
        }
        Ok(Listing { items, problems })
    }

    fn get(&self, id: &ItemId) -> Result<Option<Item>> {
        let snapshot = self.folder.view()?.snapshot;
        let Some(valid) = snapshot.queue.get(id)? else { return Ok(None) };
        self.inherits(&snapshot, valid)?.map_or_else(|| self.item(&snapshot, valid).map(Some), Err)
    }

    fn blockers(&self, item: &Item) -> Result<Vec<Relative>> {
        let snapshot = self.folder.view()?.snapshot;
        let mut seen = HashSet::new();
        let mut blockers = vec![];
        // The dates cost a walk of the history, and say only why an item is blocked.
        let dated = || item.role == Role::Blocked || self.is_leased(&item.id);
        for name in snapshot.queue.get(&item.id)?.map_or(&[][..], |valid| &valid.task.depends_on) {
            let blocker = self.relative(&snapshot, snapshot.queue.resolve(name), link_target(name), dated())?;
            if seen.insert(blocker.id.clone()) {
                blockers.push(blocker);
            }
        }
        Ok(blockers)
    }

    fn children(&self, item: &Item) -> Result<Vec<Relative>> {
        let snapshot = self.folder.view()?.snapshot;
        let child = |at: &usize| self.relative(&snapshot, Ok(*at), snapshot.queue.files[*at].stem(), false);
        snapshot.queue.children(&item.id).iter().map(child).collect()
    }

    fn history(&self, item: &Item) -> Result<History> {
        let snapshot = self.folder.view()?.snapshot;
        let valid = snapshot.queue.get(&item.id)?;
        valid.map_or_else(|| Ok(History::default()), |valid| self.folder.reader.history(&snapshot, valid.file.path()))
    }

    fn labels(&self) -> Result<Vec<String>> {
        let snapshot = self.folder.view()?.snapshot;
        // Collecting would sort every use of every label.
        let mut labels = BTreeSet::new();
        labels.extend(snapshot.queue.valid_tasks().flat_map(|valid| &valid.task.labels));
        Ok(labels.into_iter().cloned().collect())
    }

    /// The role of a task in flight lives in its lease.
    fn set_role(&self, _held: &Held, _id: &ItemId, _role: &Role) -> Result<()> {
        Ok(())
    }

    fn relabel(&self, held: &Held, id: &ItemId, add: &[String], remove: &[String]) -> Result<()> {
        self.folder.change(held, id, "Relabel", |_, valid, text| write::relabelled(valid, text, add, remove))
    }

    fn link(&self, held: &Held, id: &ItemId, blocker: &ItemId) -> Result<()> {
        let blockers = std::slice::from_ref(blocker);
        self.folder
            .change(held, id, "Add a dependency to", |queue, valid, text| write::linked(queue, valid, text, blockers))
    }

    /// Notes live in the lease.
    fn put_note(&self, _held: &Held, _id: &ItemId, _text: &str, _replace: Option<&str>) -> Result<()> {
        Ok(())
    }

    fn close(&self, held: &Held, id: &ItemId, note: &str) -> Result<()> {
        match self.folder.view()?.snapshot.queue.get(id)? {
            Some(_) => self.folder.change(held, id, "Close", |_, valid, text| self.closed(valid, text, note)),
            None => Ok(()),
        }
    }

    fn close_as_dropped(&self, held: &Held, id: &ItemId, note: &str) -> Result<()> {
        match self.folder.view()?.snapshot.queue.get(id)? {
            Some(_) => self.folder.change(held, id, "Drop", |_, valid, text| write::dropped(valid, text, note)),
            None => Ok(()),
        }
    }

    fn file_text(&self, id: &ItemId) -> Result<Option<String>> {
        let snapshot = self.folder.view()?.snapshot;
        snapshot.queue.get(id)?.map(|valid| self.folder.text(valid.file)).transpose()
    }

    fn rewrite_file(&self, held: &Held, id: &ItemId, old: &str, new: &str) -> Result<()> {
        self.folder.change(held, id, "Edit", |_, valid, text| {
            let is_same_task = match ParsedFile::of(new.as_bytes(), valid.conventions) {
                ParsedFile::Task(task) => {
                    task.id.as_ref().map_or(valid.file.stem(), ItemId::as_str) == valid.id.as_str()
                }
                ParsedFile::Prose => false,
                // The commit names its flaw.
                ParsedFile::Broken { .. } => true,
            };
            if !is_same_task {
                return Err(Error::failed(format!("the new text would no longer be the task {id}"))
                    .hint("Keep its frontmatter and its id, by which its work is found."));
            } else if text == old || text == new {
                return Ok(new.into());
            }
            Err(Error::failed(format!("{id} has been changed meanwhile")).hint("Edit it again, as it is now."))
        })
    }

    fn closed_file(&self, id: &ItemId, note: &str) -> Result<Option<(String, Vec<u8>)>> {
        let snapshot = self.folder.view()?.snapshot;
        let Some(valid) = snapshot.queue.get(id)? else { return Ok(None) };
        let closed = self.folder.edited(valid, |text| self.closed(valid, text, note))?;
        Ok(Some((valid.file.path().into(), closed.map_or_else(|| self.folder.text(valid.file), Ok)?.into_bytes())))
    }

    fn find(&self, key: &str) -> Result<Option<Item>> {
        let snapshot = self.folder.view()?.snapshot;
        snapshot.queue.with_key(key)?.map(|valid| self.item(&snapshot, valid)).transpose()
    }

    fn objections(&self, item: &NewItem, _parent_kind: Option<&str>) -> Result<Vec<String>> {
        Ok(write::checked_title(&item.title).err().map(|error| error.message).into_iter().collect())
    }

    fn release(&self, held: &Held, id: &ItemId) -> Result<()> {
        self.folder.change(held, id, "Release", |_, valid, text| match valid.task.role {
            Role::Other => self.folder.with_status(valid, &text, &Role::Ready),
            _ => Ok(text),
        })
    }

    fn create(&self, held: &Held, item: &NewItem) -> Result<Item> {
        filing::create(self, held, item)
    }
}
