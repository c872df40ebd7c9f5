//! A machine's clone and its worktrees. They outlive a process, and can be lost with the disk.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use shiftwork_core::Result;
use shiftwork_core::job::Job;
use shiftwork_core::ports::{Entrance, Exit, Launch, Ran, Scratch, Watch, Workspace, Worktree};
use shiftwork_lease::{ItemId, Oid};

use crate::git::{Commit, Edits};
use crate::world::{Process, World};

#[derive(Default)]
pub struct Disk {
    /// Tells it from the disk that it replaced.
    pub serial: u32,
    pub trees: BTreeMap<ItemId, Tree>,
    pub locks: BTreeMap<ItemId, u32>,
    cache: BTreeMap<String, String>,
}

#[derive(Clone)]
pub struct Tree {
    pub files: Edits,
    pub conflicted: bool,
    head: Oid,
    merging: Option<Oid>,
    checkpoint: Option<Oid>,
    /// The newest commit that needs no checkpoint.
    published: Oid,
    kept: bool,
}

impl Disk {
    pub fn replace(&mut self) {
        *self = Self { serial: self.serial + 1, ..Self::default() };
    }
}

pub struct Checkout(pub Arc<Process>);

struct Locked {
    process: Arc<Process>,
    id: ItemId,
}

struct Throwaway;

impl Workspace for Checkout {
    fn preflight(&self, _: &Oid) -> Result<()> {
        Ok(())
    }

    fn default_branch(&self) -> Result<String> {
        Ok("main".into())
    }

    fn lock(&self, id: &ItemId) -> Result<Option<Box<dyn Worktree>>> {
        self.0.delay();
        if !self.lock_is_free(id) {
            return Ok(None);
        }
        self.0.world().machines[self.0.machine].disk.locks.insert(id.clone(), self.0.id);
        Ok(Some(Box::new(Locked { process: self.0.clone(), id: id.clone() })))
    }

    fn lock_is_free(&self, id: &ItemId) -> bool {
        !self.0.world().machines[self.0.machine].disk.locks.contains_key(id)
    }

    fn worktree_path(&self, id: &ItemId) -> PathBuf {
        id.as_str().into()
    }

    fn worktrees(&self) -> Vec<ItemId> {
        let disk = &self.0.world().machines[self.0.machine].disk;
        disk.trees.iter().filter(|(_, tree)| !tree.kept).map(|(id, _)| id.clone()).collect()
    }

    fn is_ancestor(&self, ancestor: &Oid, of: &Oid) -> bool {
        self.0.world().remote.is_ancestor(ancestor, of)
    }

    fn pull_template(&self, _: &Oid) -> Result<Option<String>> {
        Ok(None)
    }

    fn prompt_override(&self, _: Job) -> Result<Option<String>> {
        Ok(None)
    }

    fn run_hook(&self, _: &str, _: Vec<(String, String)>) -> Result<Ran> {
        Ok(Ran::FINE)
    }

    fn cached(&self, key: &str) -> Option<String> {
        self.0.world().machines[self.0.machine].disk.cache.get(key).cloned()
    }

    fn cache(&self, key: &str, value: &str) {
        self.0.world().machines[self.0.machine].disk.cache.insert(key.into(), value.into());
    }
}

impl Drop for Locked {
    fn drop(&mut self) {
        // A dead process lost its locks when it died.
        if !self.process.is_dead() {
            // `run` catches the panic of a job, and every job has a lock.
            self.process.simulation.turns.panicked.fetch_or(std::thread::panicking(), SeqCst);
            self.process.world().machines[self.process.machine].disk.locks.remove(&self.id);
        }
    }
}

impl Locked {
    fn tree(&self) -> Option<Tree> {
        self.process.world().machines[self.process.machine].disk.trees.get(&self.id).cloned()
    }

    fn with<T>(&self, change: impl FnOnce(&mut Tree, &mut World) -> T) -> Result<T> {
        let mut tree = self.tree().ok_or_else(|| shiftwork_core::Error::failed("there is no worktree"))?;
        let mut world = self.process.world();
        let result = change(&mut tree, &mut world);
        world.machines[self.process.machine].disk.trees.insert(self.id.clone(), tree);
        Ok(result)
    }

    /// Whether the worktree holds anything beyond `safe`. The rest is taken on the engine's word, which is checked.
    fn holds_more_than<'o>(&self, safe: impl IntoIterator<Item = &'o Oid>) -> bool {
        let (Some(tree), mut world) = (self.tree(), self.process.world()) else { return false };
        let covered: Edits = safe.into_iter().flat_map(|oid| &world.remote.commit(oid).tree).copied().collect();
        let more = !tree.files.is_subset(&covered);
        if !more {
            world.check_deletion(&self.id, &tree.files);
        }
        more
    }
}

impl Worktree for Locked {
    fn exists(&self) -> bool {
        self.tree().is_some()
    }

    fn place(&self) -> Launch {
        Launch { dir: self.id.as_str().into(), ..Launch::default() }
    }

    fn enter(&self, entrance: &Entrance, _: &dyn Watch) -> Result<Option<String>> {
        self.process.delay();
        let Entrance { base, branch_tip, checkpoint, .. } = entrance;
        let covers = |tree: &Tree, world: &World| {
            let is_behind = |remote| tree.checkpoint.as_ref().is_some_and(|own| world.remote.is_ancestor(remote, own));
            checkpoint.as_ref().is_none_or(is_behind)
        };
        if entrance.ours && self.with(|tree, world| covers(tree, world)) == Ok(true) {
            return self.with(|tree, _| tree.kept = false).map(|()| None);
        }
        let saved = self.holds_more_than([base].into_iter().chain(branch_tip).chain(checkpoint));
        let (mut world, published) = (self.process.world(), branch_tip.as_ref().unwrap_or(base));
        let from = world.remote.commit(checkpoint.as_ref().unwrap_or(published));
        let (head, merging) = from.state.clone().unwrap_or((published.clone(), None));
        let (files, checkpoint, published) = (from.tree.clone(), checkpoint.clone(), published.clone());
        let tree = Tree { files, conflicted: false, head, merging, checkpoint, published, kept: false };
        world.machines[self.process.machine].disk.trees.insert(self.id.clone(), tree);
        Ok(saved.then(|| "a local ref".into()))
    }

    fn set_up(&self, _: &dyn Watch) -> Result<Ran> {
        Ok(Ran::FINE)
    }

    fn check(&self, _: &str, watch: &dyn Watch) -> Result<Ran> {
        self.process.simulation.turns.pause(self.process.simulation.latency() * 10);
        let exit =
            if watch.should_stop() { Exit::Stopped } else { Exit::Code(self.process.world().chance(0.08).into()) };
        Ok(Ran { exit, output: String::new() })
    }

    fn checkpoint(&self) -> Result<Option<Oid>> {
        self.with(|tree, world| {
            let state = Some((tree.head.clone(), tree.merging.clone()));
            let last = world.remote.commit(tree.checkpoint.as_ref().unwrap_or(&tree.published));
            let same_head = if tree.checkpoint.is_some() { last.state == state } else { tree.head == tree.published };
            if !same_head || last.tree != tree.files {
                let parents = [&tree.head].into_iter().chain(&tree.merging).chain(&tree.checkpoint).cloned().collect();
                let commit = Commit { parents, tree: tree.files.clone(), state, ..Commit::default() };
                tree.checkpoint = Some(world.add_commit(commit));
            }
            tree.checkpoint.clone()
        })
    }

    fn published(&self, head: &Oid) -> Result<()> {
        self.with(|tree, _| (tree.published, tree.checkpoint) = (head.clone(), None))
    }

    fn head(&self) -> Result<Oid> {
        self.with(|tree, _| tree.head.clone())
    }

    fn is_clean(&self) -> Result<bool> {
        self.with(|tree, world| tree.merging.is_none() && world.remote.commit(&tree.head).tree == tree.files)
    }

    fn diff(&self, base: &Oid) -> Result<String> {
        self.with(|tree, world| {
            tree.files.difference(&world.remote.commit(base).tree).map(|edit| format!("+{edit}\n")).collect()
        })
    }

    fn merge(&self, other: &Oid) -> Result<Vec<String>> {
        self.with(|tree, world| {
            let theirs = &world.remote.commit(other).tree;
            let mut clashes = world.pulls.iter().filter(|pull| pull.item == self.id).flat_map(|pull| &pull.clashes);
            tree.conflicted = clashes.any(|edit| theirs.contains(edit) && !tree.files.contains(edit));
            tree.files.extend(theirs);
            if world.remote.is_ancestor(&tree.head, other) {
                (tree.head, tree.conflicted) = (other.clone(), false);
            } else {
                tree.merging = Some(other.clone());
            }
        })?;
        self.conflicts()
    }

    fn conflicts(&self) -> Result<Vec<String>> {
        self.with(|tree, _| Vec::from_iter(tree.conflicted.then(|| "invoices.rs".into())))
    }

    fn nested_repositories(&self) -> Result<Vec<String>> {
        Ok(vec![])
    }

    fn put_file(&self, _: &str, _: &[u8]) -> Result<()> {
        unreachable!("no item is a file of a hosted repository")
    }

    fn commit(&self, _: &str, _: &dyn Watch) -> Result<Ran> {
        self.process.delay();
        if !self.is_clean()? {
            self.with(|tree, world| {
                let parents = [tree.head.clone()].into_iter().chain(tree.merging.take()).collect();
                tree.head = world.add_commit(Commit { parents, tree: tree.files.clone(), ..Commit::default() });
            })?;
        }
        Ok(Ran::FINE)
    }

    fn scratch(&self, _: &Oid) -> Result<Box<dyn Scratch>> {
        Ok(Box::new(Throwaway))
    }

    fn remove(&self, safe: &[Oid], _: &dyn Watch) -> Result<Option<String>> {
        self.process.delay();
        if self.holds_more_than(safe) {
            return self.with(|tree, _| tree.kept = true).map(|()| Some("a local ref".into()));
        }
        self.process.world().machines[self.process.machine].disk.trees.remove(&self.id);
        Ok(None)
    }
}

impl Scratch for Throwaway {
    fn place(&self) -> Launch {
        Launch::default()
    }

    fn set_up(&self, _: &dyn Watch) -> Result<Ran> {
        Ok(Ran::FINE)
    }

    fn serve(&self, _: &str, _: &dyn Watch) -> Result<Ran> {
        unreachable!("there is no product to start")
    }
}
