//! The remote: commits, refs with compare-and-swap, and a network that loses things.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::Timestamp;
use shiftwork_lease::{Clock, CommitInfo, Expect, Lease, Oid, Pushed, RefStore, StoreError, Tip, Update};

use crate::world::{Process, TTL, World};

/// A tree is the set of edits that it holds, so a merge is a union and a loss is a missing number.
pub type Edits = BTreeSet<u32>;
pub type Refs = BTreeMap<String, Oid>;

#[derive(Default)]
pub struct Commit {
    pub parents: Vec<Oid>,
    pub tree: Edits,
    pub at: Timestamp,
    /// The true time at which it was made.
    pub made: Duration,
    pub process: u32,
    pub subject: String,
    pub files: Vec<(String, Vec<u8>)>,
    pub lease: Option<Lease>,
    /// For a checkpoint: `HEAD`, and the other side of an open merge.
    pub state: Option<(Oid, Option<Oid>)>,
}

#[derive(Default)]
pub struct Remote {
    commits: Vec<Commit>,
    pub refs: Refs,
    /// Pushes that their sender gave up on, with when they arrive and who sent them.
    late: Vec<(Duration, u32, Vec<Update>)>,
}

impl Remote {
    pub fn commit(&self, oid: &Oid) -> &Commit {
        &self.commits[oid.as_str()[..8].parse::<usize>().unwrap()]
    }

    pub fn awaits_pushes(&self) -> bool {
        !self.late.is_empty()
    }

    pub fn at(&self, name: &str) -> Option<&Commit> {
        self.refs.get(name).map(|oid| self.commit(oid))
    }

    pub fn is_ancestor(&self, ancestor: &Oid, of: &Oid) -> bool {
        self.history(of).contains(ancestor.as_str())
    }

    /// Ids grow with time, so no other common ancestor descends from the highest.
    pub fn merge_base(&self, one: &Oid, other: &Oid) -> Option<Oid> {
        self.history(one).intersection(&self.history(other)).last().map(|oid| Oid::new(*oid))
    }

    /// What git would make of the change from `from` to `ours`, on top of `theirs`.
    pub fn merge_trees(&self, from: &Oid, ours: &Edits, theirs: &Oid) -> Edits {
        let (from, theirs) = (&self.commit(from).tree, &self.commit(theirs).tree);
        (ours | theirs)
            .into_iter()
            .filter(|it| !from.contains(it) || (ours.contains(it) && theirs.contains(it)))
            .collect()
    }

    fn history<'r>(&'r self, of: &'r Oid) -> BTreeSet<&'r str> {
        let mut next = vec![of];
        let mut seen = BTreeSet::new();
        while let Some(oid) = next.pop() {
            if seen.insert(oid.as_str()) {
                next.extend(&self.commit(oid).parents);
            }
        }
        seen
    }

    pub fn edits(&self) -> Edits {
        self.refs.values().flat_map(|oid| &self.commit(oid).tree).copied().collect()
    }

    /// As in git, a ref that is already where it should go passes whatever was expected.
    fn has(&self, update: &Update) -> bool {
        self.refs.get(&update.name) == update.to.as_ref()
    }

    fn expects(&self, update: &Update) -> bool {
        let at = self.refs.get(&update.name);
        match &update.expect {
            Expect::Exactly(expected) => at == expected.as_ref(),
            Expect::FastForward => at.zip(update.to.as_ref()).is_none_or(|(at, to)| self.is_ancestor(at, to)),
        }
    }
}

fn apply(refs: &mut Refs, updates: &[Update]) {
    for Update { name, to, .. } in updates {
        match to {
            Some(oid) => refs.insert(name.clone(), oid.clone()),
            None => refs.remove(name),
        };
    }
}

impl World {
    pub fn add_commit(&mut self, commit: Commit) -> Oid {
        let at = if commit.process == 0 { self.time() } else { commit.at };
        self.remote.commits.push(Commit { at, made: self.now, ..commit });
        Oid::new(format!("{:08}0000", self.remote.commits.len() - 1))
    }

    /// A person's commit on the branch `name`. With `squashed` it does not descend from `other`.
    pub fn commit_by_hand(&mut self, name: &str, other: Option<&Oid>, squashed: bool) -> u32 {
        let edit = self.next();
        let mut parents = Vec::from_iter(self.remote.refs.get(name).cloned());
        let trees = parents.iter().chain(other).flat_map(|oid| &self.remote.commit(oid).tree);
        let tree = trees.copied().chain([edit]).collect();
        if !squashed {
            parents.extend(other.cloned());
        }
        let oid = self.add_commit(Commit { parents, tree, ..Commit::default() });
        self.remote.refs.insert(name.into(), oid);
        self.check_remote_keeps_work();
        edit
    }

    fn receive(&mut self, process: u32, updates: &[Update]) -> bool {
        if !updates.iter().all(|update| self.remote.has(update) || self.remote.expects(update)) {
            return false;
        }
        let changes: Vec<_> = updates.iter().filter(|update| !self.remote.has(update)).cloned().collect();
        self.check_push(process, &changes);
        changes.iter().filter(|it| it.to.is_none()).for_each(|deleted| self.close_pulls_on(process, &deleted.name));
        apply(&mut self.remote.refs, updates);
        self.check_remote_keeps_work();
        true
    }

    pub fn land_late_pushes(&mut self) {
        while let Some(at) = self.remote.late.iter().position(|(due, ..)| *due <= self.now) {
            let (_, process, updates) = self.remote.late.remove(at);
            self.receive(process, &updates);
        }
    }

    fn reaches_git(&mut self, machine: usize) -> bool {
        self.machines[machine].git_down_until <= self.now && !self.strikes(machine, "git errors")
    }
}

impl Process {
    fn fetch(&self, world: &mut World) -> bool {
        let reached = world.reaches_git(self.machine);
        if reached {
            *self.view.lock() = world.remote.refs.clone();
        }
        reached
    }

    /// Judges a push that failed by the tips, as the real store does.
    fn send(&self, updates: &[Update]) -> Pushed {
        let mut world = self.world();
        if world.reaches_git(self.machine) {
            if let Some(said) = world.hook_refuses(updates) {
                return Pushed::Refused(said.into());
            } else if let Some(delay) = world.aim_at_push(self, updates) {
                let due = world.now + delay;
                world.remote.late.push((due, self.id, updates.to_vec()));
            } else if world.strikes(self.machine, "late pushes") {
                let due = world.now + world.up_to(TTL * 2);
                world.remote.late.push((due, self.id, updates.to_vec()));
            } else if world.receive(self.id, updates) && !world.strikes(self.machine, "lost replies") {
                apply(&mut self.view.lock(), updates);
                return Pushed::Applied;
            }
        }
        if world.strikes(self.machine, "git errors") || (world.flakiness > 0.0 && world.rng.bool()) {
            world.trouble(self.machine, "git errors", TTL);
        } else if self.fetch(&mut world) {
            if updates.iter().all(|update| world.remote.has(update)) {
                return Pushed::Applied;
            } else if !updates.iter().all(|update| world.remote.expects(update)) {
                return Pushed::Lost;
            }
        }
        Pushed::Unknown("the connection dropped".into())
    }

    fn tips<'r>(&self, refs: impl Iterator<Item = (&'r String, &'r Oid)>) -> Vec<Tip> {
        let world = self.world();
        refs.map(|(name, oid)| Tip { name: name.clone(), oid: oid.clone(), at: world.remote.commit(oid).at }).collect()
    }
}

impl RefStore for Process {
    fn sync(&self) -> Result<(), StoreError> {
        let reached = self.fetch(&mut self.world());
        self.delay();
        reached.then_some(()).ok_or(StoreError::Unreachable { remote: "origin".into(), cause: "no route".into() })
    }

    fn tip(&self, name: &str) -> Option<Tip> {
        self.tips(self.view.lock().get_key_value(name).into_iter()).pop()
    }

    fn list(&self, prefix: &str) -> Vec<Tip> {
        self.tips(self.view.lock().iter().filter(|(name, _)| name.starts_with(prefix)))
    }

    fn read(&self, files: &[(&Oid, &str)]) -> Result<Vec<Option<Vec<u8>>>, StoreError> {
        let world = self.world();
        let file = |(oid, path): &(&Oid, &str)| world.remote.commit(oid).files.iter().find(|(name, _)| name == path);
        Ok(files.iter().map(|wanted| file(wanted).map(|(_, bytes)| bytes.clone())).collect())
    }

    fn history(&self, tip: &Oid) -> Result<Vec<CommitInfo>, StoreError> {
        let remote = &self.world().remote;
        let chain: Vec<_> = std::iter::successors(Some(tip), |oid| remote.commit(oid).parents.first()).collect();
        let info = |oid: &Oid| CommitInfo {
            oid: oid.clone(),
            at: remote.commit(oid).at,
            subject: remote.commit(oid).subject.clone(),
        };
        Ok(chain.into_iter().rev().map(info).collect())
    }

    fn commit(&self, files: &[(&str, &[u8])], parents: &[Oid], message: &str) -> Result<Oid, StoreError> {
        let commit = Commit {
            parents: parents.to_vec(),
            at: self.now(),
            process: self.id,
            subject: message.lines().next().unwrap_or_default().into(),
            lease: files
                .iter()
                .find(|(name, _)| *name == "lease.json")
                .map(|file| serde_json::from_slice(file.1).unwrap()),
            files: files.iter().map(|(name, bytes)| (name.to_string(), bytes.to_vec())).collect(),
            ..Commit::default()
        };
        Ok(self.world().add_commit(commit))
    }

    fn push_atomic(&self, updates: &[Update], _patience: Duration) -> Pushed {
        self.sleep(self.simulation.latency());
        let pushed = self.send(updates);
        self.sleep(self.simulation.latency());
        pushed
    }
}
