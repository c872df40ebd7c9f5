//! A [`RefStore`] whose view is always current, and whose pushes can be made to fail.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use shiftwork_lease::{Clock, CommitInfo, Expect, Oid, Pushed, RefStore, StoreError, Tip, Update};

/// What befalls one push.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    UnknownButLanded,
    UnknownAndLost,
    Refused,
}

struct Commit {
    info: CommitInfo,
    parents: Vec<Oid>,
    files: HashMap<String, Vec<u8>>,
}

#[derive(Default)]
struct State {
    commits: HashMap<Oid, Commit>,
    refs: BTreeMap<String, Oid>,
    faults: VecDeque<Fault>,
    pushes: usize,
}

impl State {
    fn tip(&self, name: &str) -> Option<Tip> {
        let oid = self.refs.get(name)?;
        Some(Tip {
            name: name.into(),
            oid: oid.clone(),
            at: self.commits.get(oid).map(|c| c.info.at).unwrap_or_default(),
        })
    }

    fn is_ancestor(&self, ancestor: &Oid, of: &Oid) -> bool {
        let mut next = vec![of];
        let mut seen = HashSet::new();
        while let Some(oid) = next.pop() {
            if seen.insert(oid) {
                next.extend(self.commits.get(oid).into_iter().flat_map(|commit| &commit.parents));
            }
        }
        seen.contains(ancestor)
    }

    fn allows(&self, update: &Update) -> bool {
        let at = self.refs.get(&update.name);
        // As in git, a ref that is already where it should go passes whatever was expected.
        at == update.to.as_ref()
            || match &update.expect {
                Expect::Exactly(expected) => at == expected.as_ref(),
                Expect::FastForward => at.zip(update.to.as_ref()).is_none_or(|(at, to)| self.is_ancestor(at, to)),
            }
    }

    fn apply(&mut self, updates: &[Update]) -> Pushed {
        if !updates.iter().all(|update| self.allows(update)) {
            return Pushed::Lost;
        }
        for Update { name, to, .. } in updates {
            match to {
                Some(oid) => self.refs.insert(name.clone(), oid.clone()),
                None => self.refs.remove(name),
            };
        }
        Pushed::Applied
    }
}

pub struct MemoryStore {
    clock: Arc<dyn Clock>,
    state: Mutex<State>,
}

impl MemoryStore {
    pub fn new(clock: Arc<dyn Clock>) -> Self {
        Self { clock, state: Mutex::default() }
    }

    /// Each fault strikes one of the next pushes. A holder sends an unanswered push three times.
    pub fn inject(&self, faults: impl IntoIterator<Item = Fault>) {
        self.state.lock().faults.extend(faults);
    }

    /// How many pushes were tried.
    pub fn pushes(&self) -> usize {
        self.state.lock().pushes
    }
}

impl RefStore for MemoryStore {
    fn sync(&self) -> Result<(), StoreError> {
        Ok(())
    }

    fn tip(&self, name: &str) -> Option<Tip> {
        self.state.lock().tip(name)
    }

    fn list(&self, prefix: &str) -> Vec<Tip> {
        let state = self.state.lock();
        state.refs.keys().filter(|name| name.starts_with(prefix)).filter_map(|name| state.tip(name)).collect()
    }

    fn read(&self, files: &[(&Oid, &str)]) -> Result<Vec<Option<Vec<u8>>>, StoreError> {
        let state = self.state.lock();
        Ok(files.iter().map(|(oid, path)| state.commits.get(oid)?.files.get(*path).cloned()).collect())
    }

    fn history(&self, tip: &Oid) -> Result<Vec<CommitInfo>, StoreError> {
        let state = self.state.lock();
        let chain = std::iter::successors(state.commits.get(tip), |commit| state.commits.get(commit.parents.first()?));
        let mut commits: Vec<_> = chain.map(|commit| commit.info.clone()).collect();
        commits.reverse();
        Ok(commits)
    }

    fn commit(&self, files: &[(&str, &[u8])], parents: &[Oid], message: &str) -> Result<Oid, StoreError> {
        let mut state = self.state.lock();
        let oid = Oid::new(format!("{:08x}{:032}", state.commits.len() + 1, 0));
        let subject = message.lines().next().unwrap_or_default().into();
        let commit = Commit {
            info: CommitInfo { oid: oid.clone(), at: self.clock.now(), subject },
            parents: parents.to_vec(),
            files: files.iter().map(|(path, bytes)| (path.to_string(), bytes.to_vec())).collect(),
        };
        state.commits.insert(oid.clone(), commit);
        Ok(oid)
    }

    fn push_atomic(&self, updates: &[Update], _patience: Duration) -> Pushed {
        let mut state = self.state.lock();
        state.pushes += 1;
        match state.faults.pop_front() {
            None => state.apply(updates),
            Some(Fault::Refused) => Pushed::Refused("a hook declined the push".into()),
            Some(fault) => {
                if fault == Fault::UnknownButLanded {
                    state.apply(updates);
                }
                Pushed::Unknown("the connection dropped".into())
            }
        }
    }
}
