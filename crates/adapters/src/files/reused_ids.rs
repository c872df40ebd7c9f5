//! Backlog.md gives the id of an archived task to the next new one, which must not get the old one's work with it.

use jiff::{SignedDuration, Timestamp};
use shiftwork_core::text::printable;
use shiftwork_core::{Error, Result};
use shiftwork_lease::{ItemId, LeaseError, Oid, RefStore, Subject, refs};

use super::FilesTracker;
use super::queue::ValidTask;
use super::reader::Snapshot;
use super::task::{MAX_FILE_BYTES, ParsedFile};

/// How long a holder may go on writing a lease after its task can no longer be read.
const LONGEST_USE: SignedDuration = SignedDuration::from_hours(24);

impl FilesTracker {
    /// Why the task cannot be used, if the work under its id is an earlier task's.
    pub(super) fn inherits(&self, snapshot: &Snapshot, valid: ValidTask<'_>) -> Result<Option<Error>> {
        let ValidTask { id, file, task, conventions } = valid;
        if conventions.backlog.is_none() {
            return Ok(None);
        }
        let Some(created) = task.created else { return Ok(None) };
        let store = &self.folder.remote.store;
        let subject = Subject::from(id);
        let has_branch = |prefix: &String| store.branch(&id.key_after(prefix)).is_some();
        let has_work = || store.tip(&refs::work(id)).is_some() || store.remotes().prefixes.iter().any(has_branch);
        let archived = || if has_work() { store.tip(&subject.archive_ref()) } else { None };
        let lease = store.tip(&subject.live_ref()).or_else(archived);
        let Some(lease) = lease else { return Ok(None) };
        // A lease that was in use when the new task came has been written since, so it goes by its first commit.
        let is_recent = lease.at >= created && lease.at.duration_since(created) < LONGEST_USE;
        let began = if is_recent { self.first_claim(id, created, &lease.oid)? } else { lease.at };
        if began >= created {
            return Ok(None);
        }
        // A date that was typed in local time can lie ahead, so git has to agree.
        let added = self.folder.reader.versions(snapshot, file.path())?.last().map(|version| version.authored);
        Ok((added > Some(began) && !self.was_renamed(valid, began)?).then(|| {
            Error::failed(format!("{}: {id} was the id of an earlier task, whose work is kept", printable(file.path())))
                .hint("Give this one an unused number, in its `id:` and in its file's name.")
        }))
    }

    fn first_claim(&self, id: &ItemId, created: Timestamp, lease: &Oid) -> Result<Timestamp> {
        let key = (id.clone(), created);
        if let Some(known) = self.first_claims.lock().get(&key) {
            return Ok(*known);
        }
        let history = self.folder.remote.store.history(lease).map_err(LeaseError::from)?;
        let at = history.first().map_or(created, |commit| commit.at);
        // An earlier task's lease may be released, and the new task may then get its own.
        if at >= created {
            self.first_claims.lock().insert(key, at);
        }
        Ok(at)
    }

    /// Whether the task was there at `time` under another name. A new title gives its file a new name.
    fn was_renamed(&self, valid: ValidTask<'_>, time: Timestamp) -> Result<bool> {
        let ValidTask { id, task, conventions, .. } = valid;
        let repo = &self.folder.remote.repo;
        let before = format!("--before=@{}", time.as_second());
        let then =
            repo.git(["rev-list", "-1", "--first-parent", &before, self.folder.view()?.tip.as_str(), "--"]).text()?;
        if then.is_empty() {
            return Ok(false);
        }
        let files = repo.list_files(&Oid::new(then), &conventions.dirs())?;
        let has_id = |path: &str| {
            conventions.id_by_name(path).is_some_and(|it| conventions.canonical(&it) == conventions.canonical(id))
        };
        let blobs = files.iter().filter(|file| has_id(&file.path)).map(|file| file.oid.to_string());
        let dates = repo.map_blobs(blobs, MAX_FILE_BYTES as u64, |blob| {
            ParsedFile::of(blob.bytes()?, conventions).task()?.created
        })?;
        Ok(dates.contains(&task.created))
    }
}
