//! PRDs as Markdown files. The role is in `status`, and the comments are in the file.

use std::sync::Arc;

use shiftwork_core::item::{History, Problem};
use shiftwork_core::ports::PrdSource;
use shiftwork_core::prd::{Document, NewPrd, Prd, PrdRole};
use shiftwork_core::text::{one_line, printable};
use shiftwork_core::{Config, Error, Result};
use shiftwork_git::{Blob, GitStore, Repo};
use shiftwork_lease::{Held, ItemId};

use super::comments;
use super::folder::Folder;
use super::layout::Layout;
use super::publish::Remote;
use super::queue::{Queue, ValidTask};
use super::reader::Snapshot;
use super::status::stand_in;
use super::task::MAX_FILE_BYTES;
use super::write::{checked_title, file_text, title_field};
use crate::prd_text::{holds, with_checked_section};
use crate::registry::BaseBranch;

const MAX_NAME_CHARS: usize = 48;

pub struct FilesSource {
    folder: Folder,
}

impl FilesSource {
    pub fn new(repo: Repo, store: Arc<GitStore>, config: &Config, base: BaseBranch) -> Self {
        Self { folder: Folder::new(Remote { repo, store }, &config.files, true, base) }
    }

    fn snapshot(&self) -> Result<Arc<Snapshot>> {
        Ok(self.folder.view()?.snapshot)
    }

    fn prd(&self, snapshot: &Snapshot, valid: ValidTask<'_>) -> Result<Prd> {
        let ValidTask { id, file, task, .. } = valid;
        let versions = self.folder.reader.versions(snapshot, file.path())?;
        Ok(Prd {
            id: id.clone(),
            title: task.title.clone().unwrap_or_else(|| one_line(file.stem(), 250)),
            location: printable(file.path()).into(),
            role: role_of(valid),
            created: task.created.or(versions.last().map(|version| version.authored)),
            updated: versions.first().map(|version| version.committed),
            labels: task.labels.clone(),
            assignees: task.assignees.clone(),
        })
    }
}

fn role_of(valid: ValidTask<'_>) -> PrdRole {
    PrdRole::NAMED.into_iter().find(|role| stand_in(*role) == valid.task.role).unwrap_or(PrdRole::Other)
}

/// Where a file's body starts, and where its comments do.
fn bounds(text: &str) -> (usize, usize) {
    let body = Layout::of(text).ok().flatten().map_or(text, |layout| layout.body);
    let start = text.len() - body.len();
    (start, start + comments::start(body))
}

/// The words of the title, with a number if that name is taken.
fn free_id(queue: &Queue, title: &str) -> Result<ItemId> {
    let title: String = title.to_lowercase().chars().take(MAX_NAME_CHARS).collect();
    let words: Vec<_> = title.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let name = if words.is_empty() { "prd".into() } else { words.join("-") };
    let mut names = (1..).map(|n| if n == 1 { name.clone() } else { format!("{name}-{n}") });
    let is_free =
        |name: &String| queue.resolve(name).is_err_and(|error| error.kind == shiftwork_core::ErrorKind::NotFound);
    ItemId::new(&names.find(is_free).unwrap_or_default()).map_err(|error| Error::failed(error.to_string()))
}

impl PrdSource for FilesSource {
    fn preflight(&self, _needed: &[PrdRole]) -> Result<()> {
        self.snapshot().map(drop)
    }

    fn unpushed(&self) -> Result<Vec<Problem>> {
        self.folder.unpushed()
    }

    fn account(&self) -> Result<Option<String>> {
        Ok(None)
    }

    fn identify(&self, text: &str) -> Option<ItemId> {
        let queue = &self.snapshot().ok()?.queue;
        queue.files[queue.resolve(text).ok()?].id().cloned()
    }

    fn list(&self, roles: &[PrdRole]) -> Result<(Vec<Prd>, Vec<Problem>)> {
        let snapshot = self.snapshot()?;
        let wanted = snapshot.queue.valid_tasks().filter(|valid| roles.contains(&role_of(*valid)));
        Ok((wanted.map(|valid| self.prd(&snapshot, valid)).collect::<Result<_>>()?, snapshot.queue.problems()))
    }

    fn get(&self, id: &ItemId) -> Result<Option<Prd>> {
        let snapshot = self.snapshot()?;
        snapshot.queue.get(id)?.map(|valid| self.prd(&snapshot, valid)).transpose()
    }

    fn document(&self, prd: &Prd) -> Result<Document> {
        Ok(Document { markdown: self.snapshot()?.queue.require(&prd.id)?.task.body.clone(), cut_short: None })
    }

    fn history(&self, prd: &Prd) -> Result<History> {
        let snapshot = self.snapshot()?;
        self.folder.reader.history(&snapshot, snapshot.queue.require(&prd.id)?.file.path())
    }

    fn set_role(&self, held: &Held, id: &ItemId, role: PrdRole) -> Result<()> {
        self.folder.change(held, id, &format!("Set the status {role} on"), |_, valid, text| {
            match role_of(valid) == role {
                true => Ok(text),
                false => self.folder.with_status(valid, &text, &stand_in(role)),
            }
        })
    }

    fn ask(&self, held: &Held, id: &ItemId, _anchor: Option<&str>, text: &str) -> Result<()> {
        self.put_note(held, id, text, None)
    }

    fn put_note(&self, held: &Held, id: &ItemId, text: &str, replace: Option<&str>) -> Result<()> {
        self.folder
            .change(held, id, "Comment on", |_, _, file| Ok(comments::with_note(&file, bounds(&file).1, text, replace)))
    }

    fn replace_section(&self, held: &Held, id: &ItemId, heading: &str, markdown: &str) -> Result<()> {
        self.folder.change(held, id, &format!("Update the {heading} section of"), |_, valid, mut file| {
            let (start, mut end) = bounds(&file);
            // The blank line above the comments stays where it is.
            if end < file.len() {
                let blank = ["\n\n", "\r\n\r\n"].into_iter().find(|blank| file[start..end].ends_with(blank));
                end -= blank.map_or(0, |blank| blank.len() / 2);
            }
            let body = with_checked_section(valid.file.path(), &file[start..end], heading, &comments::inert(markdown))?;
            file.replace_range(start..end, &body);
            Ok(file)
        })
    }

    fn find(&self, marker: &str) -> Result<Vec<Prd>> {
        let snapshot = self.snapshot()?;
        let mut found = vec![];
        for (at, file) in snapshot.queue.files.iter().enumerate().filter(|(_, file)| file.id().is_some()) {
            let has_it = match file.reading.task() {
                Some(task) => holds(&task.body, marker),
                // One that holds the marker and cannot be read fails the search, or it would be written again.
                None if file.entry.mode.starts_with("100") => {
                    let name = [file.entry.oid.to_string()].into_iter();
                    let limit = 16 * MAX_FILE_BYTES as u64;
                    let search =
                        |blob: Blob<'_>| holds(&String::from_utf8_lossy(blob.bytes().unwrap_or_default()), marker);
                    self.folder.remote.repo.map_blobs(name, limit, search)? == [true]
                }
                None => false,
            };
            if has_it {
                found.push(self.prd(&snapshot, snapshot.queue.at(at)?)?);
            }
        }
        Ok(found)
    }

    fn create(&self, held: &Held, prd: &NewPrd) -> Result<Prd> {
        let title = checked_title(&prd.title)?;
        let mut body = comments::inert(&prd.markdown);
        // Its own last section is not to be taken for the comments.
        if comments::start(&body) < body.len() {
            body = format!("{}\n\n{}", body.trim_end(), comments::HEADING);
        }
        let id = self.folder.remote.publish(Some(held), || {
            let view = self.folder.view()?;
            let id = free_id(&view.snapshot.queue, &title)?;
            let fields = [
                ("id", Some(super::yaml::scalar(id.as_str()))),
                ("title", title_field(&title)),
                ("status", Some(if prd.ready { PrdRole::Ready } else { PrdRole::Draft }.to_string())),
            ];
            Ok((self.folder.add(&view, &id, &title, &file_text(&fields, &title, &body))?, id))
        })?;
        let snapshot = self.snapshot()?;
        self.prd(&snapshot, snapshot.queue.require(&id)?)
    }
}
