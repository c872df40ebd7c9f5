//! A folder of tasks or of PRDs on the remote's base branch. Each change to it is one commit.

use std::sync::Arc;

use shiftwork_core::config::FilesConfig;
use shiftwork_core::role::Role;
use shiftwork_core::text::{one_line, without_closing_keywords};
use shiftwork_core::{Error, Result};
use shiftwork_git::Author;
use shiftwork_lease::{Held, ItemId, Oid, Update, refs};

use super::backlog;
use super::commit_log::OUR_TRAILER;
use super::edit;
use super::layout::Field;
use super::publish::Remote;
use super::queue::{File, Queue, ValidTask};
use super::reader::{QueueReader, Snapshot};
use super::task::ParsedFile;
use crate::registry::BaseBranch;

pub struct Folder {
    pub remote: Remote,
    pub reader: QueueReader,
    base: BaseBranch,
}

/// The base branch as the store last saw it.
pub struct View {
    pub base: String,
    pub tip: Oid,
    pub snapshot: Arc<Snapshot>,
}

impl Folder {
    pub fn new(remote: Remote, config: &FilesConfig, of_prds: bool, base: BaseBranch) -> Self {
        Self { reader: QueueReader::new(remote.repo.clone(), config.clone(), of_prds), remote, base }
    }

    pub fn view(&self) -> Result<View> {
        let base = (self.base)()?;
        let tip = self.remote.base_tip(&base)?;
        Ok(View { snapshot: self.reader.at(&tip)?, base, tip })
    }

    pub fn text(&self, file: &File) -> Result<String> {
        let bytes = self.remote.repo.git(["cat-file", "blob", file.entry.oid.as_str()]).bytes()?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    pub fn with_status(&self, valid: ValidTask<'_>, text: &str, role: &Role) -> Result<String> {
        edit::set(text, Field::Status, "status", valid.conventions.statuses.written(role))
            .map_err(|flaw| valid.file.error(&flaw))
    }

    /// `id` is one that no file has, as its id or as its name.
    pub fn add(&self, view: &View, id: &ItemId, title: &str, text: &str) -> Result<Vec<Update>> {
        let queue = &view.snapshot.queue;
        if let Some(link) = queue.files.iter().position(|file| file.path() == queue.conventions.dir) {
            queue.at(link)?;
        }
        let name =
            if queue.conventions.backlog.is_some() { backlog::write::file_name(id, title) } else { id.to_string() };
        let path = format!("{}/{name}.md", queue.conventions.dir);
        self.commit(view, (path.trim_start_matches("./"), "100644"), text, &format!("Add {id}: {title}"))
    }

    pub fn change(
        &self,
        held: &Held,
        id: &ItemId,
        verb: &str,
        edit: impl Fn(&Queue, ValidTask<'_>, String) -> Result<String>,
    ) -> Result<()> {
        self.remote.publish(Some(held), || {
            let view = self.view()?;
            Ok((self.rewrite(&view, view.snapshot.queue.require(id)?, verb, &edit)?, ()))
        })
    }

    pub fn rewrite(
        &self,
        view: &View,
        valid: ValidTask<'_>,
        verb: &str,
        edit: impl Fn(&Queue, ValidTask<'_>, String) -> Result<String>,
    ) -> Result<Vec<Update>> {
        let Some(after) = self.edited(valid, |text| edit(&view.snapshot.queue, valid, text))? else {
            return Ok(vec![]);
        };
        let title = valid.task.title.as_ref().map(|title| format!(": {title}")).unwrap_or_default();
        self.commit(view, (valid.file.path(), &valid.file.entry.mode), &after, &format!("{verb} {}{title}", valid.id))
    }

    /// `None` if `edit` changes nothing.
    pub fn edited(&self, valid: ValidTask<'_>, edit: impl Fn(String) -> Result<String>) -> Result<Option<String>> {
        let before = self.text(valid.file)?;
        match edit(before.clone())? {
            after if after == before => Ok(None),
            after if valid.conventions.backlog.is_none() => Ok(Some(after)),
            after => backlog::write::touched(&after).map(Some).map_err(|flaw| valid.file.error(&flaw)),
        }
    }

    fn commit(&self, view: &View, (path, mode): (&str, &str), text: &str, subject: &str) -> Result<Vec<Update>> {
        let conventions = &view.snapshot.queue.conventions;
        if let ParsedFile::Broken { flaw, .. } = ParsedFile::of(text.as_bytes(), conventions) {
            return Err(Error::failed(format!("{path} was not written, because {}", flaw.cause)).hint(flaw.hint));
        }
        let repo = &self.remote.repo;
        let parents = std::slice::from_ref(&view.tip);
        let staged = repo.commit_files(&[(path, mode, text.as_bytes())], (parents, true), &Author::shiftwork(), "")?;
        let mut message = without_closing_keywords(&one_line(subject, 100)) + "\n";
        if conventions.statuses.of_prds {
            message += &format!("\n{OUR_TRAILER}: Shiftwork\n");
        }
        let commit = self.remote.commit_as_user(&repo.tree_of(&staged)?, parents, &message)?;
        Ok(vec![Update::swap(refs::head(&view.base), Some(view.tip.clone()), commit)])
    }
}
