//! Where a queue's files lie, and by which conventions they are read and written.

use std::borrow::Cow;

use shiftwork_core::config::FilesConfig;
use shiftwork_core::{Error, Result};
use shiftwork_lease::ItemId;

use super::backlog::Backlog;
use super::queue::{stem, without_extension};
use super::status::Statuses;

#[derive(Debug, PartialEq)]
pub struct Conventions {
    /// As a pathspec: `.` for the whole repository. New files go here.
    pub dir: String,
    /// The folder of PRDs if this is that of tasks, and the other way round. One may lie inside the other.
    other_dir: String,
    pub statuses: Statuses,
    /// Set for a Backlog.md project.
    pub backlog: Option<Backlog>,
}

pub fn pathspec(dir: &str) -> String {
    match dir.trim_start_matches("./").trim_end_matches('/') {
        "" => ".".to_owned(),
        dir => dir.to_owned(),
    }
}

impl Conventions {
    pub fn of_tasks(config: &FilesConfig, backlog: Option<Backlog>) -> Result<Self> {
        let (dir, statuses) = match &backlog {
            Some(backlog) => (backlog.tasks_dir.clone(), backlog.statuses(&config.roles)?),
            None => (pathspec(&config.dir), Statuses::new(&config.roles)),
        };
        Self { dir, other_dir: pathspec(&config.prd_dir), statuses, backlog }.checked("files.dir", "tasks")
    }

    pub fn of_prds(config: &FilesConfig) -> Result<Self> {
        let dir = pathspec(&config.prd_dir);
        let other_dir = pathspec(&config.dir);
        if dir == other_dir {
            return Err(Error::misconfigured(format!("files.prd_dir and files.dir are both `{dir}`"))
                .hint("Give PRDs a folder of their own, or a ready one would be built as a task."));
        }
        Self { dir, other_dir, statuses: Statuses::of_prds(), backlog: None }.checked("files.prd_dir", "prds")
    }

    fn checked(self, key: &str, usual: &str) -> Result<Self> {
        let dir = &self.dir;
        if dir != "." && dir.split('/').any(|part| matches!(part, "" | "." | ".." | ".git")) {
            return Err(Error::misconfigured(format!("{key} is `{dir}`, which is not a folder of the repository"))
                .hint(format!("Give a path from the repository's top, such as `{usual}` or `docs/{usual}`.")));
        }
        match &self.statuses.clash {
            Some(word) => Err(Error::misconfigured(format!("the status `{word}` would not stand for just one role"))
                .hint("Give each of files.roles a word of its own.")),
            None => Ok(self),
        }
    }

    /// Every folder that is read.
    pub fn dirs(&self) -> Vec<&str> {
        [&*self.dir].into_iter().chain(self.backlog.as_ref().map(|backlog| &*backlog.completed_dir)).collect()
    }

    /// Whether `path`, which is under one of the folders, is a file of this queue.
    pub fn holds(&self, path: &str) -> bool {
        without_extension(path).is_some()
            && !self.is_other_queues(path)
            && self.backlog.as_ref().is_none_or(|backlog| backlog.holds(path))
    }

    /// The nearer of the two folders has a file.
    pub fn is_other_queues(&self, path: &str) -> bool {
        let nearer = self.dir == "." || self.other_dir.len() > self.dir.len();
        nearer && path.strip_prefix(&self.other_dir).is_some_and(|rest| rest.starts_with('/'))
    }

    /// The id of a file that states none.
    pub fn id_by_name(&self, path: &str) -> Option<ItemId> {
        let stem = stem(path);
        ItemId::new(if self.backlog.is_some() { stem.split(' ').next()? } else { stem }).ok()
    }

    /// What all spellings of one id have in common.
    pub fn canonical<'a>(&self, id: &'a ItemId) -> Cow<'a, ItemId> {
        self.backlog.as_ref().and_then(|backlog| backlog.respelt(id)).map_or(Cow::Borrowed(id), Cow::Owned)
    }

    /// The keys under which a task's parent and its dependencies are written.
    pub fn link_keys(&self) -> [&'static str; 2] {
        if self.backlog.is_some() { ["parent_task_id", "dependencies"] } else { ["parent", "depends_on"] }
    }
}
