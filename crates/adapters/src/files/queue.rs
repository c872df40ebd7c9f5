//! All the task files of one commit, and the indexes over them.

use std::collections::HashMap;
use std::sync::Arc;

use shiftwork_core::item::Problem;
use shiftwork_core::text::{one_line, printable};
use shiftwork_core::{Error, Result};
use shiftwork_git::TreeEntry;
use shiftwork_lease::ItemId;

use super::layout::Flaw;
use super::task::{Reading, Task};

pub struct File {
    pub entry: TreeEntry,
    pub reading: Arc<Reading>,
}

impl File {
    pub fn path(&self) -> &str {
        &self.entry.path
    }

    pub fn stem(&self) -> &str {
        stem(self.path())
    }

    /// A sound task has exactly one.
    pub fn ids(&self) -> Vec<ItemId> {
        let by_name = || ItemId::new(self.stem()).ok().into_iter().collect();
        match &*self.reading {
            Reading::Task(task) => task.id.clone().map_or_else(by_name, |id| vec![id]),
            Reading::Broken { ids: Some(ids), .. } if !ids.is_empty() => ids.clone(),
            Reading::Broken { .. } => by_name(),
            Reading::Prose => vec![],
        }
    }

    pub fn name(&self) -> String {
        self.ids().first().map_or_else(|| printable(self.path()).into(), ItemId::to_string)
    }

    pub fn error(&self, flaw: &Flaw) -> Error {
        Error::failed(format!("{}:{}: {}", printable(self.path()), flaw.line, flaw.cause)).hint(&flaw.hint)
    }
}

/// A task that can be used.
#[derive(Clone, Copy)]
pub struct Sound<'a> {
    pub id: &'a ItemId,
    pub file: &'a File,
    pub task: &'a Task,
}

pub struct Queue {
    pub files: Vec<File>,
    /// What a file holds: a task or a PRD.
    noun: &'static str,
    /// For each file, its id or why it cannot be used. `None` for one that is not a task.
    verdicts: Vec<Option<Result<ItemId>>>,
    by_id: HashMap<ItemId, Vec<usize>>,
    /// By stem, in lower case.
    by_stem: HashMap<String, Vec<usize>>,
    children: HashMap<usize, Vec<usize>>,
    /// Files whose text gives no sure id, so that they may hide a task.
    doubtful: Vec<usize>,
}

impl Queue {
    pub fn new(files: Vec<File>, noun: &'static str) -> Self {
        let (mut by_id, mut by_stem) = (HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
        for (at, file) in files.iter().enumerate() {
            for id in file.ids() {
                let holders = by_id.entry(id).or_default();
                holders.extend((holders.last() != Some(&at)).then_some(at));
            }
            by_stem.entry(file.stem().to_lowercase()).or_default().push(at);
        }
        let doubtful = |at: &usize| matches!(*files[*at].reading, Reading::Prose | Reading::Broken { ids: None, .. });
        let doubtful = (0..files.len()).filter(doubtful).collect();
        let mut queue = Self { files, noun, verdicts: vec![], by_id, by_stem, children: HashMap::new(), doubtful };
        queue.verdicts = (0..queue.files.len()).map(|at| queue.judge(at)).collect();
        for at in 0..queue.files.len() {
            let parent = match &*queue.files[at].reading {
                Reading::Task(task) => task.parent.as_deref(),
                Reading::Broken { parent, .. } => parent.as_deref(),
                Reading::Prose => None,
            };
            if let Some(Ok(parent)) = parent.map(|parent| queue.resolve(parent)) {
                queue.children.entry(parent).or_default().push(at);
            }
        }
        queue
    }

    fn judge(&self, at: usize) -> Option<Result<ItemId>> {
        let file = &self.files[at];
        let failure = |cause: String, hint: &str| {
            Some(Err(Error::failed(format!("{}: {cause}", printable(file.path()))).hint(hint)))
        };
        match (&*file.reading, file.ids().pop()) {
            (Reading::Prose, _) => None,
            (Reading::Broken { flaw, .. }, _) => Some(Err(file.error(flaw))),
            // Closing it would write a second file, under the name as it was decoded.
            _ if file.path().contains('\u{fffd}') => failure("the file's name is not UTF-8".into(), "Rename it."),
            (_, None) => failure("the file's name cannot serve as an id".into(), "Add a line such as `id: T-12`."),
            (_, Some(id)) => match self.by_id[&id].iter().find(|other| **other != at) {
                Some(other) => failure(
                    format!("duplicate id {id}: {} has it too", printable(self.files[*other].path())),
                    "Give one of them another `id:`.",
                ),
                None => Some(Ok(id)),
            },
        }
    }

    pub fn at(&self, at: usize) -> Result<Sound<'_>> {
        let file = &self.files[at];
        match (&self.verdicts[at], file.reading.task()) {
            (Some(Ok(id)), Some(task)) => Ok(Sound { id, file, task }),
            (Some(Err(error)), _) => Err(error.clone()),
            _ => Err(Error::failed(format!(
                "{} has no frontmatter, so it is not a {}",
                printable(file.path()),
                self.noun
            ))
            .hint("Start it with `---`, a `status:` line and `---`, or delete it.")),
        }
    }

    pub fn sound(&self) -> impl Iterator<Item = Sound<'_>> {
        (0..self.files.len()).filter(|at| matches!(self.verdicts[*at], Some(Ok(_)))).filter_map(|at| self.at(at).ok())
    }

    pub fn problems(&self) -> Vec<Problem> {
        let problem = |(file, verdict): (&File, &Option<Result<ItemId>>)| {
            Some(Problem { error: verdict.as_ref()?.as_ref().err()?.clone(), name: file.name() })
        };
        self.files.iter().zip(&self.verdicts).filter_map(problem).collect()
    }

    /// `None` only if no file could be this task: the engine takes that for a withdrawal.
    pub fn get(&self, id: &ItemId) -> Result<Option<Sound<'_>>> {
        if let Some(holders) = self.by_id.get(id) {
            return self.at(holders[0]).map(Some);
        }
        let name = id.as_str().to_lowercase();
        let named = |at: &&usize| {
            let stem = self.files[**at].stem().to_lowercase();
            stem.strip_prefix(&name).is_some_and(|rest| !rest.starts_with(char::is_alphanumeric))
        };
        let unreadable = |at: &&usize| self.verdicts[**at].is_some();
        let suspect = self.doubtful.iter().find(named).or_else(|| self.doubtful.iter().find(unreadable));
        match suspect.map(|at| self.at(*at)) {
            Some(Err(error)) => {
                Err(Error { message: format!("{id} may be in a file that cannot be read: {}", error.message), ..error })
            }
            _ => Ok(None),
        }
    }

    pub fn require(&self, id: &ItemId) -> Result<Sound<'_>> {
        self.get(id)?.ok_or_else(|| unknown(self.noun, id.as_str()))
    }

    /// The file that an id, a file stem, a path or a wikilink stands for. An id wins over a stem.
    pub fn resolve(&self, reference: &str) -> Result<usize> {
        let name = link_target(reference);
        let ids = [name, name.trim_start_matches('#')].into_iter().filter_map(|name| ItemId::new(name).ok());
        if let Some(holders) = ids.filter_map(|id| self.by_id.get(&id)).next() {
            return Ok(holders[0]);
        }
        let name = without_extension(name).unwrap_or(name).to_lowercase();
        let tail = format!("/{}", name.trim_start_matches(['.', '/']));
        let same_stem = self.by_stem.get(name.rsplit('/').next().unwrap_or(&name)).into_iter().flatten();
        let mut found = same_stem.filter(|at| {
            let path = self.files[**at].path();
            !name.contains('/')
                || format!("/{}", without_extension(path).unwrap_or(path).to_lowercase()).ends_with(&tail)
        });
        match (found.next(), found.next()) {
            (Some(only), None) => Ok(*only),
            (Some(one), Some(other)) => {
                let [one, other] = [one, other].map(|at| printable(self.files[*at].path()));
                Err(Error::failed(format!("`{name}` could be {one} or {other}")).hint("Name the task by its id."))
            }
            _ => Err(unknown(self.noun, link_target(reference))),
        }
    }

    pub fn with_key(&self, key: &str) -> Result<Option<Sound<'_>>> {
        let has_key = |file: &File| match &*file.reading {
            Reading::Task(task) => task.key.as_deref() == Some(key),
            Reading::Broken { key: known, .. } => known.as_deref() == Some(key),
            Reading::Prose => false,
        };
        self.files.iter().position(has_key).map(|at| self.at(at)).transpose()
    }

    pub fn children(&self, id: &ItemId) -> &[usize] {
        self.by_id.get(id).and_then(|holders| self.children.get(&holders[0])).map_or(&[], Vec::as_slice)
    }
}

fn unknown(noun: &str, name: &str) -> Error {
    Error::not_found(format!("no {noun} has the id or file name `{}`", one_line(name, 80)))
        .hint(format!("Mend the name, or push that {noun}'s file to the base branch."))
}

/// `[[T-9#Notes|the parser]]` points at `T-9`.
pub fn link_target(reference: &str) -> &str {
    let link = reference.trim().strip_prefix("[[").and_then(|rest| rest.strip_suffix("]]"));
    link.and_then(|link| link.split(['|', '#']).next()).unwrap_or(reference).trim()
}

/// `None` if it is not a Markdown file.
pub fn without_extension(path: &str) -> Option<&str> {
    path.rsplit_once('.').filter(|(_, extension)| extension.eq_ignore_ascii_case("md")).map(|(rest, _)| rest)
}

pub fn stem(path: &str) -> &str {
    let name = path.rsplit('/').next().unwrap_or(path);
    without_extension(name).unwrap_or(name)
}
