//! Proving that this clone can deliver: a branch and a ref of Shiftwork's are pushed, fetched back and deleted.

use std::fs;
use std::thread;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use shiftwork_core::ports::TrialPush;
use shiftwork_core::rules::failure;
use shiftwork_core::text::fingerprint;
use shiftwork_core::{Error, ErrorKind, Result, wording};
use shiftwork_lease::ledger::Fault;
use shiftwork_lease::{Oid, Pushed, RefStore, Update, refs};

use crate::workspace::Shared;
use crate::{Author, FileLock, GitStore, Repo, remove_path};

const PATIENCE: Duration = Duration::from_secs(300);
/// A remote that is served from replicas may take a moment to show a push.
const READS: u32 = 3;
const BETWEEN_READS: Duration = Duration::from_secs(1);
const SCRATCH: &str = "refs/sdlc/doctor/scratch";
/// No trial takes this long, so the clone that pushed it has died.
const ABANDONED_AFTER: SignedDuration = SignedDuration::from_hours(1);

impl Shared {
    pub fn prove(&self, trial: &TrialPush) -> Result<()> {
        let repo = &self.repo;
        let remotes = self.store.remotes();
        let mut folders = trial.branch.match_indices('/').map(|(at, _)| &trial.branch[..at]);
        // Of a fork, only the items' branches are fetched. There the push itself finds this.
        if let Some(taken) = folders.find(|name| remotes.code == remotes.base && self.store.branch(name).is_some()) {
            return Err(
                wording::name_is_taken(taken, &format!("{}<id>", self.config.branch_prefix)).blame(Fault::Fleet)
            );
        }
        let folder = self.worktree_dir();
        fs::create_dir_all(&folder).and_then(|()| tempfile::tempfile_in(&folder)).map_err(|error| {
            Error::misconfigured(format!("the work folder {} cannot be used: {error}", folder.display()))
                .hint("Make it a folder that this user can write, or set worktree.dir.")
        })?;
        let _lock = FileLock::take(&repo.state_dir().join("proof.lock"), PATIENCE)?
            .ok_or_else(|| Error::new(ErrorKind::Transient, "another Shiftwork process is still trying a push"))?;
        let proof = repo.state_dir().join("proof");
        let settings = fs::read(repo.git_dir().join("config")).unwrap_or_default();
        let setup = fingerprint([String::from_utf8_lossy(&settings).into_owned(), format!("{remotes:?}")]);
        if !trial.again && fs::read_to_string(&proof).is_ok_and(|proven| proven == setup) {
            return Ok(());
        }
        remove_path(&proof)?;
        self.push_and_read_back(trial)?;
        Repo::write_file(&proof, setup.as_bytes())
    }

    fn push_and_read_back(&self, TrialPush { base, branch, message, .. }: &TrialPush) -> Result<()> {
        let Self { repo, store, .. } = self;
        // The names are this clone's alone, so it can tidy up after a crash.
        let suffix = format!("-trial-{}", repo.clone_id(&rustix::system::uname().nodename().to_string_lossy()));
        let names = [refs::head(&format!("{branch}{suffix}")), format!("{SCRATCH}{suffix}")];
        // A remote that keeps every branch may also refuse to rewind one.
        let start = store.tip(&names[0]).map_or_else(|| base.clone(), |kept| kept.oid);
        let author = repo.user().unwrap_or_else(Author::shiftwork);
        let commit = repo.commit_tree(&repo.tree_of(&start)?, std::slice::from_ref(&start), &author, message);
        let commit = if repo.signs() { commit.signed() } else { commit.oid() }?;
        let put = |commit: &Oid| {
            names.clone().map(|name| Update::swap(&name, store.tip(&name).map(|tip| tip.oid), commit.clone()))
        };
        let mut updates = put(&commit);
        let mut pushed = store.push_atomic(&updates, PATIENCE);
        // A push of this clone's last process may have landed only now.
        if matches!(pushed, Pushed::Lost) {
            store.sync()?;
            updates = put(&commit);
            pushed = store.push_atomic(&updates, PATIENCE);
        }
        // A rule for commits may take an agent's and not this empty one.
        if matches!(&pushed, Pushed::Refused(said) if failure::of_refusal(said) != Some(Fault::Machine)) {
            updates = put(&start);
            pushed = store.push_atomic(&updates, PATIENCE);
        }
        // The cause is the same for every item, and a person is to hear of it once.
        let general = |said: &str| said.replace(&names[0], "its branch").replace(&suffix, "");
        match pushed {
            Pushed::Applied => {}
            Pushed::Refused(said) if failure::of_refusal(&said) == Some(Fault::Transient) => {
                return Err(wording::push_put_off(&general(&said)));
            }
            Pushed::Refused(said) => return Err(wording::trial_refused(&general(&said))),
            Pushed::Lost => return Err(Error::new(ErrorKind::Transient, "a trial push met another write")),
            Pushed::Unknown(said) => {
                return Err(Error::new(
                    ErrorKind::Transient,
                    format!("a trial push got no answer: {}", general(&said)),
                )
                .hint("Check that `git push` works here without a prompt."));
            }
        }
        let read = updates.iter().try_for_each(|update| store.read_back(update, update != &updates[0]));
        let left =
            store.list(refs::HEADS).into_iter().filter(|tip| tip.name.ends_with(&suffix) && tip.name != names[0]);
        let written = updates.into_iter().filter_map(|update| Some(Update::delete(update.name, update.to?)));
        let deletions: Vec<_> = written.chain(left.map(|tip| Update::delete(tip.name, tip.oid))).collect();
        // A remote that keeps every branch can still be worked with.
        if let Pushed::Refused(_) = store.push_atomic(&deletions, PATIENCE) {
            store.push_atomic(&deletions[1..2], PATIENCE);
        }
        let abandoned = self.abandoned_trials(base, &suffix);
        if !abandoned.is_empty() {
            store.push_atomic(&abandoned, PATIENCE);
        }
        read
    }

    /// What other clones left when they died. A branch counts only if it is at the commit of its scratch ref.
    fn abandoned_trials(&self, base: &Oid, own_suffix: &str) -> Vec<Update> {
        let mut deletions = vec![];
        for scratch in self.store.list("refs/sdlc/doctor/") {
            let Some(suffix) = scratch.name.strip_prefix(SCRATCH).filter(|it| it.starts_with("-trial-")) else {
                continue;
            };
            // The date of a commit of the base says nothing of when it was tried.
            if suffix == own_suffix
                || Timestamp::now().duration_since(scratch.at) < ABANDONED_AFTER
                || self.repo.is_ancestor(&scratch.oid, base)
            {
                continue;
            }
            let branches = self.store.list(refs::HEADS).into_iter();
            let own = branches.filter(|tip| tip.name.ends_with(suffix) && tip.oid == scratch.oid);
            deletions.extend(own.chain([scratch.clone()]).map(|tip| Update::delete(tip.name, tip.oid)));
        }
        deletions
    }
}

impl GitStore {
    /// Fails unless a fetch shows what `update` wrote. With `is_fetched`, there has been one since.
    pub(crate) fn read_back(&self, update: &Update, is_fetched: bool) -> Result<()> {
        for read in 0..READS {
            if read > 0 {
                thread::sleep(BETWEEN_READS);
            }
            if read > 0 || !is_fetched {
                self.sync()?;
            }
            if self.tip(&update.name).map(|tip| tip.oid) == update.to {
                return Ok(());
            }
        }
        Err(Error::misconfigured(format!("{} was pushed, and a fetch does not show it", update.name)).hint(
            "Make the remote push to the repository that it fetches from (see `git remote -v`), and have the server \
             show refs/sdlc/*.",
        ))
    }
}
