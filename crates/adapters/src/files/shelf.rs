//! Reading the queue out of git, and not reading anything twice.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use shiftwork_core::Result;
use shiftwork_core::item::History;
use shiftwork_git::{Repo, TreeEntry};
use shiftwork_lease::Oid;

use super::past::{self, MAX_VERSIONS, Version, Versions};
use super::queue::{File, Queue, stem, without_extension};
use super::status::Statuses;
use super::task::{MAX_FILE_BYTES, Reading};

/// Past this many parsed files the cache starts again.
const CACHE_LIMIT: usize = 200_000;
const LINK_MODES: [&str; 2] = ["120000", "160000"];

type Readings = HashMap<Oid, Arc<Reading>>;

/// The queue as of one commit. It serves for later ones too, until a task file changes.
pub struct Snapshot {
    pub queue: Queue,
    commit: Oid,
    entries: Vec<TreeEntry>,
    versions: OnceLock<Versions>,
    histories: OnceLock<HashMap<String, History>>,
}

pub struct Shelf {
    repo: Repo,
    /// As a pathspec: `.` for the whole repository.
    pub dir: String,
    /// The folder of PRDs if this is that of tasks, and the other way round. One may lie inside the other.
    pub other_dir: String,
    pub statuses: Statuses,
    current: Mutex<Option<(Oid, Arc<Snapshot>)>>,
    readings: Mutex<Readings>,
}

impl Shelf {
    pub fn new(repo: Repo, dir: String, other_dir: String, statuses: Statuses) -> Self {
        Self { repo, dir, other_dir, statuses, current: Mutex::default(), readings: Mutex::default() }
    }

    /// `path` is under `dir`. The nearer of the two folders has it.
    pub fn holds(&self, path: &str) -> bool {
        let nearer = self.dir == "." || self.other_dir.len() > self.dir.len();
        !(nearer && path.strip_prefix(&self.other_dir).is_some_and(|rest| rest.starts_with('/')))
    }

    pub fn at(&self, tip: &Oid) -> Result<Arc<Snapshot>> {
        let mut current = self.current.lock();
        if let Some((_, snapshot)) = current.as_ref().filter(|(known, _)| known == tip) {
            return Ok(snapshot.clone());
        }
        let mut entries = self.repo.list_files(tip, &[&self.dir])?;
        entries.retain(|entry| without_extension(&entry.path).is_some() || entry.path == self.dir);
        entries.retain(|entry| self.holds(&entry.path));
        let snapshot = match current.as_ref().filter(|(_, last)| last.entries == entries) {
            Some((_, unchanged)) => unchanged.clone(),
            None => Arc::new(self.load(tip, entries)?),
        };
        *current = Some((tip.clone(), snapshot.clone()));
        Ok(snapshot)
    }

    fn load(&self, tip: &Oid, entries: Vec<TreeEntry>) -> Result<Snapshot> {
        let unread = |entry: &TreeEntry| match entry {
            _ if LINK_MODES.contains(&&*entry.mode) => {
                let hint =
                    "Keep the files in the repository itself, and point files.dir or files.prd_dir at their folder.";
                Some(Reading::opaque("links and submodules are not followed", hint))
            }
            _ => (entry.size > MAX_FILE_BYTES as u64).then(Reading::too_large),
        };
        let readings = self.read(entries.iter().filter(|entry| unread(entry).is_none()).map(|entry| &entry.oid))?;
        let file = |entry: &TreeEntry| {
            let mut reading = unread(entry).map_or_else(|| readings[&entry.oid].clone(), Arc::new);
            // A README may have frontmatter for a site generator, or be a link.
            let nameless = matches!(&*reading, Reading::Broken { ids: Some(ids), .. } if ids.is_empty());
            if stem(&entry.path).eq_ignore_ascii_case("readme") && (nameless || LINK_MODES.contains(&&*entry.mode)) {
                reading = Arc::new(Reading::Prose);
            }
            File { entry: entry.clone(), reading }
        };
        let queue = Queue::new(entries.iter().map(file).collect(), self.statuses.noun());
        Ok(Snapshot { queue, commit: tip.clone(), entries, versions: OnceLock::new(), histories: OnceLock::new() })
    }

    /// One process for all the blobs that are new.
    fn read<'a>(&self, blobs: impl Iterator<Item = &'a Oid>) -> Result<Readings> {
        let (blobs, mut known) = (blobs.collect::<HashSet<_>>(), self.readings.lock());
        if known.len() > CACHE_LIMIT {
            known.clear();
        }
        let new: Vec<_> = blobs.iter().copied().filter(|blob| !known.contains_key(blob)).collect();
        for (blob, bytes) in new.iter().zip(self.repo.read_blobs(new.iter().map(ToString::to_string))?) {
            known.extend(bytes.map(|bytes| ((*blob).clone(), Arc::new(Reading::of(&bytes, &self.statuses)))));
        }
        let missing = || Arc::new(Reading::opaque("git cannot read the file", "Check this clone with `git fsck`."));
        Ok(blobs.into_iter().map(|blob| (blob.clone(), known.get(blob).cloned().unwrap_or_else(missing))).collect())
    }

    fn all_versions<'a>(&self, snapshot: &'a Snapshot) -> Result<&'a Versions> {
        once(&snapshot.versions, || past::versions(&self.repo, snapshot.commit.as_str(), &self.dir))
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
            let paths: Vec<_> = snapshot.queue.sound().map(|sound| sound.file.path()).collect();
            let readings = self.read(paths.iter().flat_map(|path| recent(path)).map(|version| &version.blob))?;
            Ok(paths.into_iter().map(|path| (path.to_owned(), past::history(recent(path), &readings))).collect())
        })?;
        Ok(histories.get(path).cloned().unwrap_or_default())
    }
}

/// A failure is not remembered.
fn once<T>(cell: &OnceLock<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    match cell.get() {
        Some(value) => Ok(value),
        None => make().map(|value| cell.get_or_init(|| value)),
    }
}
