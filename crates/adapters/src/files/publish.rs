//! Writing to the remote by compare-and-swap, for the Markdown tracker and the built-in forge.

use std::thread;
use std::time::Duration;

use shiftwork_core::{Error, ErrorKind, Result};
use shiftwork_git::{Author, GitStore, Repo};
use shiftwork_lease::{Held, Oid, Pushed, RefStore, Update, refs};

/// Every lost race is another writer's success, so this many writers at once all get through.
const RACES: u64 = 20;
/// How often a push with no answer is sent.
const SENDS: u32 = 2;
const PATIENCE: Duration = Duration::from_secs(120);

#[derive(Clone)]
pub(crate) struct Remote {
    pub repo: Repo,
    pub store: std::sync::Arc<GitStore>,
}

impl Remote {
    pub fn base_tip(&self, base: &str) -> Result<Oid> {
        self.store.branch(base).ok_or_else(|| {
            Error::misconfigured(format!("the remote has no branch `{base}`"))
                .hint("Push that branch, or name the right base branch in shiftwork.toml.")
        })
    }

    /// Pushes what `plan` makes of the store's view, and plans again after a lost race. Each update must name the
    /// commit that it replaces, and descend from it. With no updates there is no push.
    pub fn publish<T>(&self, held: Option<&Held>, mut plan: impl FnMut() -> Result<(Vec<Update>, T)>) -> Result<T> {
        for race in 0..RACES {
            thread::sleep(Duration::from_millis(race * u64::from(uuid::Uuid::new_v4().as_bytes()[0] % 32)));
            let (updates, outcome) = plan()?;
            if updates.is_empty() || self.send(held, &updates)? {
                return Ok(outcome);
            }
        }
        Err(Error::new(ErrorKind::Transient, format!("others wrote to the remote first, {RACES} times in a row"))
            .hint("Nothing was changed. Try again."))
    }

    /// False if the race was lost.
    fn send(&self, held: Option<&Held>, updates: &[Update]) -> Result<bool> {
        let mut sends = 0;
        loop {
            held.map(Held::confirm).transpose()?;
            sends += 1;
            return match self.store.push_atomic(updates, PATIENCE) {
                Pushed::Applied => Ok(true),
                // The answer may be what was lost, and someone may have built on our commit since.
                Pushed::Lost => Ok(updates.iter().all(|update| self.has_landed(update))),
                Pushed::Unknown(_) if sends < SENDS => continue,
                Pushed::Unknown(cause) => {
                    Err(Error::new(ErrorKind::OutcomeUnknown, format!("the remote did not answer a push: {cause}"))
                        .hint("It may have landed. When the remote answers, look before you repeat the command."))
                }
                Pushed::Refused(cause) => Err(refusal(updates, &cause)),
            };
        }
    }

    fn has_landed(&self, update: &Update) -> bool {
        let tip = self.store.tip(&update.name);
        update.to.as_ref().zip(tip).is_some_and(|(ours, tip)| self.repo.is_ancestor(ours, &tip.oid))
    }

    /// A commit for the base branch: by the user, and signed if they sign theirs.
    pub fn commit_as_user(&self, tree: &Oid, parents: &[Oid], message: &str) -> Result<Oid> {
        let author = self.repo.user().unwrap_or_else(Author::shiftwork);
        let signs = self.repo.signs();
        let commit = self.repo.commit_tree(tree, parents, &author, message).args(signs.then_some("-S")).oid();
        commit.map_err(|error| match signs {
            true => error.hint("commit.gpgSign is set: make sure that git can sign here without a prompt."),
            false => error,
        })
    }
}

fn refusal(updates: &[Update], cause: &str) -> Error {
    match updates.iter().find_map(|update| update.name.strip_prefix(refs::HEADS)) {
        Some(base) if cause.contains("currently checked out") => {
            Error::failed(format!("the remote is a checkout, so it refuses a push to `{base}`"))
                .hint("Nothing was changed. Point this clone at that checkout's own remote, with `git remote set-url`.")
        }
        Some(base) => Error::failed(format!("the remote refused a push to `{base}`: {cause}")).hint(format!(
            "Nothing was changed. If `{base}` is protected, make this change in a pull request, or allow yourself to push to it."
        )),
        None => Error::failed(format!("the remote refused the push: {cause}"))
            .hint("Check that you may push refs/sdlc/* to it, and what its hooks demand."),
    }
}
