//! Reading the queue out of git, and not reading anything twice.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::{panic, thread};

use parking_lot::Mutex;
use shiftwork_core::config::{FilesConfig, FilesFormat};
use shiftwork_core::item::History;
use shiftwork_core::role::Role;
use shiftwork_core::{Error, Result};
use shiftwork_git::{Blob, Repo, TreeEntry};
use shiftwork_lease::Oid;

use super::backlog::Backlog;
use super::commit_log;
use super::conventions::Conventions;
use super::history::{self, MAX_VERSIONS, Version, Versions};
use super::queue::{File, Queue};
use super::task::{MAX_FILE_BYTES, ParsedFile, Task, is_readme};
use super::task_cache::{TaskCache, WORTH_SAVING};

/// Past this many parsed files the cache starts again.
const CACHE_LIMIT: usize = 200_000;
/// Fewer files are not worth a thread and a git process.
const MIN_SHARE: usize = 1000;
const MAX_THREADS: usize = 4;
const LINK_MODES: [&str; 2] = ["120000", "160000"];

type ParsedFiles = HashMap<Oid, Arc<ParsedFile>>;

/// The queue as of one commit. It serves for later ones too, until a task file changes.
pub struct Snapshot {
    pub queue: Queue,
    /// The files in its folders whose names keep them out of it.
    pub others: Vec<TreeEntry>,
    commit: Oid,
    versions: OnceLock<Versions>,
    histories: OnceLock<HashMap<String, History>>,
}

struct Current {
    tip: Oid,
    snapshot: Arc<Snapshot>,
    /// It is of the checkout's commit, whose history may not be the base's.
    is_guess: bool,
}

pub struct QueueReader {
    repo: Repo,
    pub config: FilesConfig,
    of_prds: bool,
    current: Mutex<Option<Current>>,
    readings: Mutex<ParsedFiles>,
    /// Whoever reads ahead says when a core is free for saving the cache.
    saves_on_flush: AtomicBool,
    finish_saving: Mutex<Option<Box<dyn FnOnce() + Send>>>,
}

impl Drop for QueueReader {
    fn drop(&mut self) {
        self.flush();
    }
}

impl QueueReader {
    pub fn new(repo: Repo, config: FilesConfig, of_prds: bool) -> Self {
        Self {
            repo,
            config,
            of_prds,
            current: Mutex::default(),
            readings: Mutex::default(),
            saves_on_flush: AtomicBool::new(false),
            finish_saving: Mutex::default(),
        }
    }

    fn conventions_at(&self, tip: &Oid) -> Result<Conventions> {
        match (self.of_prds, self.config.format) {
            (true, _) => Conventions::of_prds(&self.config),
            (_, FilesFormat::Shiftwork) => Conventions::of_tasks(&self.config, None),
            (_, FilesFormat::Backlog) => {
                Conventions::of_tasks(&self.config, Some(Backlog::at(&self.repo, tip, &self.config)?))
            }
        }
    }

    pub fn at(&self, tip: &Oid) -> Result<Arc<Snapshot>> {
        let mut current = self.current.lock();
        if let Some(known) = current.as_ref().filter(|known| known.tip == *tip) {
            return Ok(known.snapshot.clone());
        }
        let snapshot = self.after(current.as_ref(), tip)?;
        *current = Some(Current { tip: tip.clone(), snapshot: snapshot.clone(), is_guess: false });
        Ok(snapshot)
    }

    /// The checkout's commit has most of the base's files, so only the others are left to parse.
    pub fn read_ahead(&self) {
        self.saves_on_flush.store(true, Ordering::Relaxed);
        let mut current = self.current.lock();
        // A partial clone may have to fetch them.
        if current.is_none() && !self.repo.is_partial() {
            let guess = |tip| Some(Current { snapshot: self.after(None, &tip).ok()?, tip, is_guess: true });
            *current = self.repo.resolve("HEAD").and_then(guess);
        }
    }

    pub fn flush(&self) {
        if let Some(finish) = self.finish_saving.lock().take() {
            finish();
        }
    }

    fn after(&self, last: Option<&Current>, tip: &Oid) -> Result<Arc<Snapshot>> {
        let conventions = self.conventions_at(tip)?;
        let is_new = last.is_none_or(|last| *last.snapshot.queue.conventions != conventions);
        let cache = TaskCache::of(&self.repo, &conventions).filter(|cache| is_new && cache.exists());
        let (entries, saved) = thread::scope(|scope| {
            let saved = cache.as_ref().map(|cache| scope.spawn(|| cache.load()));
            (self.repo.list_files(tip, &conventions.dirs()), saved.map(join).unwrap_or_default())
        });
        let mut entries = entries?;
        entries.retain(|entry| !conventions.is_other_queues(&entry.path));
        let is_other = |entry: &mut TreeEntry| !conventions.holds(&entry.path) && entry.path != conventions.dir;
        let others: Vec<_> = entries.extract_if(.., is_other).collect();
        if entries.is_empty() && conventions.backlog.as_ref().is_some_and(|backlog| backlog.file.is_none()) {
            return Err(Error::misconfigured(format!(
                "the base branch has no Backlog.md project with `{}`",
                conventions.dir
            ))
            .hint(
                "Run `backlog init`, commit and push, or name the project's folder in files.dir. \
                 If the tasks are plain task files, remove files.format.",
            ));
        }
        let has_same_files =
            |last: &Snapshot| last.others == others && last.queue.files.iter().map(|file| &file.entry).eq(&entries);
        Ok(match last.filter(|_| !is_new) {
            Some(last) if !last.is_guess && has_same_files(&last.snapshot) => last.snapshot.clone(),
            Some(last) => Arc::new(self.load(tip, (entries, others), last.snapshot.queue.conventions.clone())?),
            None => {
                // The same bytes may now mean something else.
                *self.readings.lock() = saved.into_iter().collect();
                Arc::new(self.load(tip, (entries, others), Arc::new(conventions))?)
            }
        })
    }

    fn load(
        &self,
        tip: &Oid,
        (entries, others): (Vec<TreeEntry>, Vec<TreeEntry>),
        conventions: Arc<Conventions>,
    ) -> Result<Snapshot> {
        let is_link = |entry: &TreeEntry| LINK_MODES.contains(&&*entry.mode);
        let blobs: Vec<_> = entries.iter().filter(|entry| !is_link(entry)).map(|entry| &entry.oid).collect();
        let known_before = self.readings.lock().len();
        let readings = self.read(&blobs, &conventions)?;
        if self.readings.lock().len() >= known_before + WORTH_SAVING
            && let Some(cache) = TaskCache::of(&self.repo, &conventions)
        {
            let parsed: Vec<_> = blobs.iter().copied().cloned().zip(readings.iter().cloned()).collect();
            self.flush();
            let save = move || cache.save(&parsed);
            *self.finish_saving.lock() = Some(if self.saves_on_flush.load(Ordering::Relaxed) {
                Box::new(save)
            } else {
                let saving = thread::spawn(save);
                Box::new(move || drop(saving.join()))
            });
        }
        let mut readings = readings.into_iter();
        let file = |entry: TreeEntry| {
            let mut reading = if is_link(&entry) { link() } else { readings.next().unwrap_or_else(missing) };
            // A README may have frontmatter for a site generator, or be a link.
            let nameless = matches!(&*reading, ParsedFile::Broken { ids: Some(ids), .. } if ids.is_empty());
            if is_readme(&entry.path) && (nameless || is_link(&entry)) {
                reading = Arc::new(ParsedFile::Prose);
            }
            let completed = conventions.backlog.as_ref().is_some_and(|backlog| backlog.is_completed(&entry.path));
            if let Some(task) = reading.task().filter(|task| completed && !task.role.is_over()) {
                reading = Arc::new(ParsedFile::Task(Box::new(Task { role: Role::Closed, ..task.clone() })));
            }
            File::new(entry, reading, &conventions)
        };
        let queue = Queue::new(entries.into_iter().map(file).collect(), conventions.clone());
        Ok(Snapshot { queue, others, commit: tip.clone(), versions: OnceLock::new(), histories: OnceLock::new() })
    }

    /// A reading for each of `blobs`.
    fn read(&self, blobs: &[&Oid], conventions: &Conventions) -> Result<Vec<Arc<ParsedFile>>> {
        let mut known = self.readings.lock();
        if known.len() > CACHE_LIMIT.max(2 * blobs.len()) {
            known.clear();
        }
        let new: Vec<_> = blobs.iter().copied().filter(|blob| !known.contains_key(blob)).collect();
        let parse = |share: &[&Oid]| -> Result<Vec<_>> {
            let names = share.iter().map(|blob| blob.as_str().into());
            let readings = self.repo.map_blobs(names, MAX_FILE_BYTES as u64, |blob| match blob {
                Blob::Whole(bytes) => Some(Arc::new(ParsedFile::of(bytes, conventions))),
                Blob::TooLarge => Some(Arc::new(ParsedFile::too_large())),
                Blob::Missing => None,
            })?;
            Ok(share.iter().zip(readings).filter_map(|(blob, reading)| Some(((*blob).clone(), reading?))).collect())
        };
        let threads = thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
        let mut shares = new.chunks(new.len().div_ceil(threads).max(MIN_SHARE));
        known.reserve(new.len());
        thread::scope(|scope| {
            let own = shares.next().unwrap_or_default();
            let others: Vec<_> = shares.map(|share| scope.spawn(|| parse(share))).collect();
            known.extend(parse(own)?);
            others.into_iter().map(join).try_for_each(|parsed| parsed.map(|parsed| known.extend(parsed)))
        })?;
        Ok(blobs.iter().map(|blob| known.get(blob).cloned().unwrap_or_else(missing)).collect())
    }

    fn all_versions<'a>(&self, snapshot: &'a Snapshot) -> Result<&'a Versions> {
        once(&snapshot.versions, || {
            commit_log::up_to(&self.repo, &snapshot.commit, &snapshot.queue.conventions.dirs()).map(history::versions)
        })
    }

    /// Newest first.
    pub fn versions<'a>(&self, snapshot: &'a Snapshot, path: &str) -> Result<&'a [Version]> {
        Ok(self.all_versions(snapshot)?.get(path).map_or(&[], Vec::as_slice))
    }

    /// The first call works out every task's, since a process for each would cost far more.
    pub fn history(&self, snapshot: &Snapshot, path: &str) -> Result<History> {
        let histories = once(&snapshot.histories, || {
            let all = self.all_versions(snapshot)?;
            let recent = |path: &str| all.get(path).map_or(&[][..], |list| &list[..list.len().min(MAX_VERSIONS)]);
            let paths: Vec<_> = snapshot.queue.valid_tasks().map(|valid| valid.file.path()).collect();
            let blobs: Vec<_> = paths.iter().flat_map(|path| recent(path)).map(|version| &version.blob).collect();
            let readings =
                blobs.iter().copied().cloned().zip(self.read(&blobs, &snapshot.queue.conventions)?).collect();
            Ok(paths.into_iter().map(|path| (path.to_owned(), history::history(recent(path), &readings))).collect())
        })?;
        Ok(histories.get(path).cloned().unwrap_or_default())
    }
}

fn join<T>(thread: thread::ScopedJoinHandle<'_, T>) -> T {
    thread.join().unwrap_or_else(|panic| panic::resume_unwind(panic))
}

fn link() -> Arc<ParsedFile> {
    let hint = "Keep the files in the repository itself, and point files.dir or files.prd_dir at their folder.";
    Arc::new(ParsedFile::opaque("links and submodules are not followed", hint))
}

fn missing() -> Arc<ParsedFile> {
    Arc::new(ParsedFile::opaque("git cannot read the file", "Check this clone with `git fsck`."))
}

/// A failure is not remembered.
fn once<T>(cell: &OnceLock<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    match cell.get() {
        Some(value) => Ok(value),
        None => make().map(|value| cell.get_or_init(|| value)),
    }
}
