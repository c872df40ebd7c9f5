//! The remotes' refs as they are: fetching them, and pushing by compare-and-swap.

use std::collections::BTreeMap;
use std::fs;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;
use shiftwork_core::{Error, Result};
use shiftwork_lease::{CommitInfo, Expect, Oid, Pushed, RefStore, StoreError, Tip, Update, refs};

use crate::command::{STOPPED, complaint, complaint_within};
use crate::{Author, Remotes, Repo};

/// Fetched refs go here, so the user's own remote-tracking refs stay as they are.
const MIRROR: &str = "refs/shiftwork/mirror";
/// Where the branches are mirrored, whichever remote they are on.
pub(crate) const MIRRORED_HEADS: &str = "refs/shiftwork/mirror/0/heads";
const MIRRORED_HEAD: &str = "refs/shiftwork/mirror/HEAD";
pub(crate) const FETCH_PATIENCE: Duration = Duration::from_secs(900);
/// How long a fetch may go on once Shiftwork is told to stop.
pub(crate) const READ_GRACE: Duration = Duration::from_secs(2);
/// The same for a push, which may be saving work.
const PUSH_GRACE: Duration = Duration::from_secs(10);
/// A ref that a racing push has locked is free again, or has moved, within moments.
const LOCKED_RETRIES: u64 = 3;
/// A server names the file and the line only after much else, and an agent needs those.
const REFUSAL_CHARS: usize = 4000;
const MAINTAIN_EVERY: Duration = Duration::from_secs(600);

#[derive(Default)]
struct View {
    tips: BTreeMap<String, Tip>,
    /// Our pushes since the running fetch began, which it may not have seen.
    pushed: Vec<Update>,
    /// The commit of the base remote's `HEAD`.
    head: Option<Oid>,
    /// Worked out at most once after each fetch.
    default_branch: Option<String>,
}

impl View {
    fn apply(&mut self, update: &Update) {
        let name = update.name.clone();
        match update.to.clone() {
            Some(oid) => self.tips.insert(name.clone(), Tip { name, oid, at: Timestamp::now() }),
            None => self.tips.remove(&name),
        };
    }
}

pub(crate) struct Mirror {
    pub repo: Repo,
    pub remotes: Remotes,
    view: Mutex<View>,
    /// A push has used up its grace, so no other is begun.
    has_given_up: AtomicBool,
}

impl Mirror {
    pub fn new(repo: Repo, remotes: Remotes) -> Self {
        Self { repo, remotes, view: Mutex::default(), has_given_up: AtomicBool::default() }
    }

    pub fn default_branch(&self) -> Result<String> {
        let head = match &*self.view.lock() {
            View { default_branch: Some(name), .. } => return Ok(name.clone()),
            View { head, .. } => head.clone(),
        };
        let name = self.find_default_branch(head.as_ref())?;
        Ok(self.view.lock().default_branch.insert(name).clone())
    }

    fn refspecs(&self, slot: usize, remote: &str) -> Vec<String> {
        let Remotes { code, base, authority, home, prefixes } = &self.remotes;
        let branches = |prefix: &str| format!("+refs/heads/{prefix}*:{MIRRORED_HEADS}/{prefix}*");
        let mut specs = vec![];
        if [code, authority, home].iter().any(|known| *known == remote) {
            specs.push(format!("+refs/sdlc/*:{MIRROR}/{slot}/sdlc/*"));
        }
        if remote == base {
            // As a pattern, it is no error if the remote's `HEAD` leads nowhere.
            specs.extend([branches(""), format!("+HEAD*:{MIRRORED_HEAD}*")]);
            if base != code {
                specs.extend(prefixes.iter().map(|prefix| format!("^refs/heads/{prefix}*")));
            }
        } else if remote == code {
            specs.extend(prefixes.iter().map(|prefix| branches(prefix)));
        }
        specs
    }

    /// Git would start a process after each fetch to ask whether the clone needs packing. Once in a while is enough.
    fn is_maintenance_due(&self) -> bool {
        let stamp = self.repo.state_dir().join("maintained");
        let last = fs::metadata(&stamp).and_then(|meta| meta.modified()).ok();
        let is_due = last.is_some_and(|last| !last.elapsed().is_ok_and(|age| age < MAINTAIN_EVERY));
        if is_due || last.is_none() {
            let _ = Repo::write_file(&stamp, b"");
        }
        is_due
    }

    fn fetch_from(&self, slot: usize, remote: &str, patience: Duration) -> Result<std::process::Output> {
        let mut races = 0;
        loop {
            // Merging the base and dating a task file both need the whole history.
            let shallow = remote == self.remotes.base && self.repo.state_dir().with_file_name("shallow").exists();
            let output = (self.repo.git(["fetch", "--quiet", "--prune", "--no-prune-tags", "--no-tags", "--refmap="]))
                .args(["--no-write-fetch-head", "--no-recurse-submodules"])
                .args((!self.is_maintenance_due()).then_some("--no-auto-maintenance"))
                .args(shallow.then_some("--unshallow"))
                .args(["--", remote])
                .args(self.refspecs(slot, remote))
                .timeout(patience)
                .ended_by(self.repo.shutdown(), READ_GRACE)
                .output()?;
            // A server may offer a ref that another machine is deleting at that moment.
            if output.status.success() || races == LOCKED_RETRIES || !complaint(&output).contains("not our ref") {
                return Ok(output);
            }
            races += 1;
        }
    }

    fn fetch(&self, patience: Duration) -> Result<(), StoreError> {
        let fetched = self.repo.exclusively(|| {
            self.view.lock().pushed.clear();
            let remotes = self.remotes.distinct();
            for (slot, remote) in remotes.iter().enumerate() {
                let output = self.fetch_from(slot, remote, patience)?;
                if !output.status.success() {
                    let remote = shiftwork_core::secrets::Secrets::default().redact(remote);
                    return Ok(Err(StoreError::Unreachable { remote, cause: complaint(&output) }));
                }
            }
            let listing = self
                .repo
                .git(["for-each-ref", "--format=%(objectname) %(refname) %(committerdate:unix)", MIRROR])
                .text()?;
            let tip = |line: &str| {
                let [oid, name, at] = line.splitn(3, ' ').collect::<Vec<_>>()[..] else { return None };
                let (slot, rest) = name.strip_prefix(MIRROR)?.strip_prefix('/')?.split_once('/')?;
                let name = format!("refs/{rest}");
                let slot = slot.parse::<usize>().ok()?;
                let belongs = if name.starts_with(refs::HEADS) {
                    slot == 0
                } else {
                    remotes.get(slot) == Some(&self.remotes.of(&name))
                };
                belongs.then(|| (name.clone(), Tip { name, oid: Oid::new(oid), at: seconds(at) }))
            };
            let mut view = self.view.lock();
            view.tips = listing.lines().filter_map(tip).collect();
            let head = format!(" {MIRRORED_HEAD} ");
            view.head = listing.lines().find_map(|line| Some(Oid::new(line.split_once(&head)?.0)));
            view.default_branch = None;
            std::mem::take(&mut view.pushed).iter().for_each(|update| view.apply(update));
            Ok(Ok(()))
        });
        fetched.map_err(local)?
    }

    fn push(&self, remote: &str, updates: &[&Update], patience: Duration) -> Pushed {
        let mut retries = 0;
        loop {
            if self.has_given_up.load(Ordering::Relaxed) {
                return Pushed::Unknown(STOPPED.into());
            }
            let output = match self.send(remote, updates, patience) {
                Ok(output) => output,
                Err(error) => return Pushed::Refused(error.to_string()),
            };
            if output.status.success() {
                let mut view = self.view.lock();
                for update in updates {
                    view.apply(update);
                    view.pushed.push(Update::clone(update));
                }
                return Pushed::Applied;
            }
            let report = String::from_utf8_lossy(&output.stdout);
            let rejections: Vec<_> = report
                .lines()
                .filter_map(|line| line.strip_prefix("!\t")?.split_once(':'))
                .map(|(_, rest)| rest.replace('\t', " "))
                .collect();
            let said =
                format!("{} {}", complaint_within(&output, REFUSAL_CHARS), rejections.join("; ")).trim_end().to_owned();
            if output.stderr.ends_with(STOPPED.as_bytes()) {
                self.has_given_up.store(true, Ordering::Relaxed);
                return Pushed::Unknown(said);
            } else if said.contains("does not support --atomic") {
                return self.one_by_one(updates.iter().map(|update| vec![*update]), patience);
            }
            // What git says does not tell a lost race from a leftover lock or a lost reply. The tips do.
            if self.fetch(patience).is_err() {
                return Pushed::Unknown(said);
            }
            let at = |update: &Update| self.tip(&update.name).map(|tip| tip.oid);
            if updates.iter().all(|update| at(update) == update.to) {
                return Pushed::Applied;
            }
            let moved = |update: &&Update| match (&update.expect, at(update), &update.to) {
                (Expect::Exactly(expected), actual, _) => *expected != actual,
                (Expect::FastForward, Some(actual), Some(to)) => !self.repo.is_ancestor(&actual, to),
                (Expect::FastForward, ..) => false,
            };
            let mentions = |words: &[&str]| words.iter().any(|word| said.contains(word));
            if updates.iter().any(moved) {
                return Pushed::Lost;
            } else if mentions(&["cannot lock ref", "stale info", "failed to update ref"]) && retries < LOCKED_RETRIES {
                retries += 1;
                thread::sleep(Duration::from_millis(50 * retries));
            } else if mentions(&[
                "rejected]",
                "denied",
                "Authentication failed",
                "could not read Username",
                "error: 403",
            ]) {
                return Pushed::Refused(said);
            } else {
                return Pushed::Unknown(said);
            }
        }
    }

    /// No refspec starts with `+`: that would switch `--force-with-lease` off without a word.
    fn send(&self, remote: &str, updates: &[&Update], patience: Duration) -> Result<std::process::Output> {
        if let Some(folder) = crate::bulk_delete::folder_of(updates) {
            return self.repo.delete_many(remote, (folder, &self.list(folder)), updates, patience);
        }
        let name = |oid: &Option<Oid>| oid.as_ref().map(Oid::to_string).unwrap_or_default();
        let leases = updates.iter().filter_map(|update| match &update.expect {
            Expect::Exactly(expected) => Some(format!("--force-with-lease={}:{}", update.name, name(expected))),
            Expect::FastForward => None,
        });
        (self.repo.git([
            "push",
            "--porcelain",
            "--no-verify",
            "--no-follow-tags",
            "--no-signed",
            "--recurse-submodules=no",
        ]))
        .args((updates.len() > 1).then_some("--atomic"))
        .args(leases)
        .args(["--", remote])
        .args(updates.iter().map(|update| format!("{}:{}", name(&update.to), update.name)))
        .timeout(patience)
        .ended_by(self.repo.shutdown(), PUSH_GRACE)
        .output()
    }

    /// Renew, then push: the lease comes first in every list of updates, so nothing follows a lost one. A lease
    /// is deleted last, so that its archive exists by then.
    fn one_by_one<'a>(&self, groups: impl Iterator<Item = Vec<&'a Update>>, patience: Duration) -> Pushed {
        let mut groups: Vec<_> = groups.collect();
        groups.sort_by_key(|group| {
            group.iter().any(|update| update.to.is_none() && update.name.starts_with(refs::TASKS))
        });
        let mut outcomes = groups.iter().map(|group| self.push(self.remotes.of(&group[0].name), group, patience));
        outcomes.find(|outcome| *outcome != Pushed::Applied).unwrap_or(Pushed::Applied)
    }
}

impl RefStore for Mirror {
    fn sync(&self) -> Result<(), StoreError> {
        self.fetch(FETCH_PATIENCE)
    }

    fn tip(&self, name: &str) -> Option<Tip> {
        self.view.lock().tips.get(name).cloned()
    }

    fn list(&self, prefix: &str) -> Vec<Tip> {
        let view = self.view.lock();
        let from = view.tips.range(prefix.to_owned()..);
        from.take_while(|(name, _)| name.starts_with(prefix)).map(|(_, tip)| tip.clone()).collect()
    }

    fn read(&self, files: &[(&Oid, &str)]) -> Result<Vec<Option<Vec<u8>>>, StoreError> {
        self.repo.read_files(files).map_err(local)
    }

    fn replaced_archives(&self, tips: &[Oid]) -> Result<Vec<(Oid, Oid)>, StoreError> {
        let log = self.repo.git(["log", "--first-parent", "--merges", "--format=%S %P %s", "--stdin"]);
        let log = log.input(String::from_iter(tips.iter().map(|tip| format!("{tip}\n")))).text().map_err(local)?;
        let replaced = |line: &str| match line.split(' ').collect::<Vec<_>>()[..] {
            [tip, _, earlier, "archive:", ..] => Some((Oid::new(tip), Oid::new(earlier))),
            _ => None,
        };
        Ok(log.lines().filter_map(replaced).collect())
    }

    fn history(&self, tip: &Oid) -> Result<Vec<CommitInfo>, StoreError> {
        let log =
            self.repo.git(["log", "--first-parent", "--reverse", "--format=%H %ct %s", tip.as_str(), "--"]).text();
        let commit = |line: &str| {
            let [oid, at, subject] = line.splitn(3, ' ').collect::<Vec<_>>()[..] else { return None };
            Some(CommitInfo { oid: Oid::new(oid), at: seconds(at), subject: subject.into() })
        };
        Ok(log.map_err(local)?.lines().filter_map(commit).collect())
    }

    fn commit(&self, files: &[(&str, &[u8])], parents: &[Oid], message: &str) -> Result<Oid, StoreError> {
        let files: Vec<_> = files.iter().map(|(path, bytes)| (*path, "100644", *bytes)).collect();
        self.repo.commit_files(&files, (parents, false), &Author::shiftwork(), message).map_err(local)
    }

    fn commit_joins(&self, parents: &[&[Oid]], message: &str) -> Result<Vec<Oid>, StoreError> {
        self.repo.commit_joins(parents, message).map_err(local)
    }

    fn push_atomic(&self, updates: &[Update], patience: Duration) -> Pushed {
        let mut groups: Vec<Vec<&Update>> = vec![];
        for update in updates {
            match groups.iter_mut().find(|group| self.remotes.of(&group[0].name) == self.remotes.of(&update.name)) {
                Some(group) => group.push(update),
                None => groups.push(vec![update]),
            }
        }
        self.one_by_one(groups.into_iter(), patience)
    }
}

fn seconds(text: &str) -> Timestamp {
    text.parse().ok().and_then(|seconds| Timestamp::from_second(seconds).ok()).unwrap_or_default()
}

fn local(error: Error) -> StoreError {
    StoreError::Local(error.to_string())
}
