//! A machine's clone and its worktrees. They outlive a process, and can be lost with the disk.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use shiftwork_core::change::{Candidate, Obstacle};
use shiftwork_core::evidence::{FileChange, Overlay};
use shiftwork_core::job::Job;
use shiftwork_core::ports::{
    BaseLock, Exit, Launch, Moved, Ran, RemoteWork, Replayed, Scratch, Sealing, Share, Shell, TestMerge, Tool,
    TrialPush, Watch, WorkStatus, Workspace, Worktree,
};
use shiftwork_core::{Error, Result};
use shiftwork_lease::ledger::Activity;
use shiftwork_lease::ledger::Landed;
use shiftwork_lease::{ItemId, Oid};

use crate::coverage::{CHECK_EDITS, MERGED_AFTER_CHECKS, landing};
use crate::git::{Commit, Edits};
use crate::obstacles::Obstacle as Lasting;
use crate::world::{Process, World};

#[derive(Default)]
pub struct Disk {
    /// Tells it from the disk that it replaced.
    pub serial: u32,
    pub trees: BTreeMap<ItemId, Tree>,
    pub locks: BTreeMap<ItemId, u32>,
    cache: BTreeMap<String, String>,
    is_proven: bool,
    /// The stages whose last check failed on its first try.
    failed: BTreeSet<(ItemId, String)>,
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
    /// A check has changed a file. It does so once for a worktree, as a formatter would for one change.
    is_formatted: bool,
    edited_by_check: bool,
    kept: bool,
}

impl Tree {
    fn is_clean(&self, world: &World) -> bool {
        self.merging.is_none() && world.remote.commit(&self.head).tree == self.files
    }

    fn id(&self) -> Oid {
        Oid::new(format!("{:?}", self.files))
    }

    fn obstacles(&self) -> Vec<Obstacle> {
        Vec::from_iter(self.conflicted.then(|| Obstacle::Conflicts(vec!["invoices.rs".into()])))
    }

    fn commit(&mut self, world: &mut World) {
        if !self.is_clean(world) {
            let parents = [self.head.clone()].into_iter().chain(self.merging.take()).collect();
            self.head = world.add_commit(Commit { parents, tree: self.files.clone(), ..Commit::default() });
        }
    }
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

/// A clean checkout of this commit.
struct Throwaway(Oid);

const SCRATCH: &str = "scratch";

impl Workspace for Checkout {
    fn preflight(&self, _: &Oid) -> Result<()> {
        Ok(())
    }

    fn prove(&self, trial: &TrialPush) -> Result<()> {
        let mut world = self.0.world();
        if self.0.machine == 0 && world.meets(Lasting::BrokenMachine) {
            return Err(Error::misconfigured("there is no work folder"));
        } else if trial.again || !world.machines[self.0.machine].disk.is_proven {
            let is_refused = world.meets(Lasting::BranchesRefused);
            world.machines[self.0.machine].disk.is_proven = !is_refused;
            if is_refused {
                return Err(Error::misconfigured("the remote takes no branch"));
            }
        }
        Ok(())
    }

    fn default_branch(&self) -> Result<String> {
        Ok(if self.0.view.lock().contains_key("refs/heads/trunk") { "trunk" } else { "main" }.into())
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

    fn dropped_from(&self, _: &str, _: &Oid, _: &Oid) -> Option<Oid> {
        None
    }

    fn merge_base(&self, one: &Oid, other: &Oid) -> Option<Oid> {
        self.0.world().remote.merge_base(one, other)
    }

    fn changed_paths(&self, from: &Oid, to: &Oid) -> Result<Vec<String>> {
        let remote = &self.0.world().remote;
        Ok(remote.commit(to).tree.symmetric_difference(&remote.commit(from).tree).map(u32::to_string).collect())
    }

    fn diff(&self, from: &Oid, to: &Oid) -> Result<String> {
        Ok(self.changed_paths(from, to)?.join("\n"))
    }

    fn file_changes(&self, _: &Oid, _: &Oid, _: &dyn Fn(&str) -> Option<u8>) -> Result<Vec<FileChange>> {
        Ok(vec![])
    }

    fn text_at(&self, _: &Oid, _: &str) -> Result<Option<String>> {
        Ok(None)
    }

    fn overlay(&self, _: &Oid, _: &Oid, _: &[(String, Overlay)]) -> Result<Oid> {
        unreachable!("no edit is to a test")
    }

    fn commits_touching(&self, _: &Oid, _: &Oid, _: &[String]) -> Result<String> {
        Ok(String::new())
    }

    fn gives(&self, (from, head): (&Oid, &Oid), onto: &Oid, result: &Oid) -> bool {
        let remote = &self.0.world().remote;
        remote.merge_trees(from, &remote.commit(head).tree, onto) == remote.commit(result).tree
    }

    fn test_merge(&self, base: &Oid, head: &Oid) -> Result<TestMerge> {
        let mut world = self.0.world();
        let [ours, theirs] = [head, base].map(|commit| &world.remote.commit(commit).tree);
        let pulls = world.open_pulls().into_iter().filter(|at| world.pull(*at).head == *head);
        if pulls.flat_map(|at| &world.pulls[at].clashes).any(|edit| theirs.contains(edit) && !ours.contains(edit)) {
            return Ok(TestMerge::Conflicts(vec!["invoices.rs".into()]));
        }
        let merge = Commit { parents: vec![base.clone(), head.clone()], tree: ours | theirs, ..Commit::default() };
        Ok(TestMerge::Clean(world.add_commit(merge)))
    }

    fn replay(&self, base: &Oid, head: &Oid) -> Result<Option<Vec<Replayed>>> {
        Ok(match self.test_merge(base, head)? {
            TestMerge::Clean(tree) => Some(vec![Replayed { original: head.clone(), tree }]),
            TestMerge::Conflicts(_) => None,
        })
    }

    fn before_merge(&self, merge: &Oid, _: &Oid) -> Option<Oid> {
        self.0.world().remote.commit(merge).parents.first().cloned()
    }

    fn objects_at(&self, _: &Oid, paths: &[String]) -> Result<BTreeMap<String, Option<Oid>>> {
        Ok(paths.iter().map(|path| (path.clone(), None)).collect())
    }

    fn has_change(&self, change: &Landed, _: &Oid, tip: &Oid) -> Result<bool> {
        let remote = &self.0.world().remote;
        Ok(remote.commit(&change.after).tree.is_subset(&remote.commit(tip).tree))
    }

    /// A tree only ever gains edits.
    fn reverts(&self, changes: &[&Landed], _: &Oid) -> Result<Vec<Option<Oid>>> {
        Ok(vec![None; changes.len()])
    }

    fn is_last_changed_by_revert(&self, _: &str, _: &Oid) -> Result<bool> {
        Ok(false)
    }

    fn pull_template(&self, _: &Oid) -> Result<Option<String>> {
        Ok(None)
    }

    fn prompt_override(&self, _: Job) -> Result<Option<String>> {
        Ok(None)
    }

    fn lock_base(&self) -> Result<Option<Box<dyn BaseLock>>> {
        Ok(self.lock(&ItemId::new("base").unwrap())?.map(|held| Box::new(Cache { _held: held }) as _))
    }

    fn place(&self) -> Launch {
        Launch::default()
    }

    fn cached(&self, key: &str) -> Option<String> {
        self.0.world().machines[self.0.machine].disk.cache.get(key).cloned()
    }

    fn cache(&self, key: &str, value: &str) {
        self.0.world().machines[self.0.machine].disk.cache.insert(key.into(), value.into());
    }
}

/// Only waiting for it matters here.
struct Cache {
    _held: Box<dyn Worktree>,
}

impl BaseLock for Cache {
    fn check_out(&self, commit: &Oid, _: &str, _: bool) -> Result<Box<dyn Scratch>> {
        Ok(Box::new(Throwaway(commit.clone())))
    }

    fn has_cache(&self) -> bool {
        true
    }

    fn copy_cache_to(&self, _: &Launch) -> Result<()> {
        Ok(())
    }
}

impl Shell for Process {
    fn run(&self, launch: &Launch, _: &dyn Watch) -> Result<Ran> {
        if launch.env.contains(&("SHIFTWORK_EVENT".into(), "failing".into())) {
            let mut world = self.world();
            world.log(format_args!("m{} NOTICE {:?}", self.machine, launch.env));
            world.obstacles.notices += 1;
        }
        Ok(Ran::FINE)
    }

    /// The only stage that takes a command here is the check.
    fn run_stage(&self, id: &ItemId, stage: &str, launch: &Launch, watch: &dyn Watch) -> Result<Ran> {
        self.simulation.turns.pause(self.simulation.latency() * 10);
        if watch.should_stop() {
            return Ok(Ran { exit: Exit::Stopped, ..Ran::FINE });
        }
        let mut world = self.world();
        // Most checks that fail do so on their second try too.
        let has_just_failed = world.machines[self.machine].disk.failed.remove(&(id.clone(), stage.into()));
        if world.chance(if has_just_failed { 0.8 } else { 0.08 }) {
            world.machines[self.machine].disk.failed.extend((!has_just_failed).then(|| (id.clone(), stage.into())));
            return Ok(Ran { exit: Exit::Code(1), ..Ran::FINE });
        }
        if let Ok(commit) = launch.dir.strip_prefix(SCRATCH) {
            let files = world.remote.commit(&Oid::new(commit.to_string_lossy())).tree.clone();
            if world.is_red(&files) {
                world.count(landing::RED_TOGETHER);
                return Ok(Ran { exit: Exit::Code(1), ..Ran::FINE });
            }
            world.landing.verified.insert((self.id, files));
            return Ok(Ran::FINE);
        }
        let Some(mut tree) = world.machines[self.machine].disk.trees.get(id).cloned() else { return Ok(Ran::FINE) };
        if world.is_red(&tree.files) {
            return Ok(Ran { exit: Exit::Code(1), ..Ran::FINE });
        } else if !tree.is_formatted && world.chance(0.05) {
            world.count(CHECK_EDITS);
            tree.files.insert(world.next());
            tree.is_formatted = true;
            tree.edited_by_check = true;
            world.machines[self.machine].disk.trees.insert(id.clone(), tree);
        } else if tree.is_clean(&world) {
            world.record.verified.insert(tree.head);
        }
        Ok(Ran::FINE)
    }

    fn activity(&self, _: &ItemId) -> Option<Activity> {
        None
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
        let mut tree = self.tree().ok_or_else(|| Error::failed("there is no worktree"))?;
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
    fn preflight(&self) -> Result<()> {
        Ok(())
    }

    fn exists(&self) -> bool {
        self.tree().is_some()
    }

    fn place(&self) -> Launch {
        Launch { dir: self.id.as_str().into(), ..Launch::default() }
    }

    fn enter(&self, remote: &RemoteWork, _: &dyn Fn(Launch) -> Result<()>) -> Result<Option<String>> {
        self.process.delay();
        let RemoteWork { ours, base, start, branch_tip, checkpoint, .. } = remote;
        let covers = |tree: &Tree, world: &World| {
            let is_behind = |remote| tree.checkpoint.as_ref().is_some_and(|own| world.remote.is_ancestor(remote, own));
            checkpoint.as_ref().is_none_or(is_behind)
        };
        if *ours && self.with(|tree, world| covers(tree, world)) == Ok(true) {
            return self.with(|tree, _| tree.kept = false).map(|()| None);
        }
        let saved = self.holds_more_than([base, start].into_iter().chain(branch_tip).chain(checkpoint));
        let mut world = self.process.world();
        let published = branch_tip.as_ref().unwrap_or(start);
        let from = world.remote.commit(checkpoint.as_ref().unwrap_or(published));
        let (head, merging) = from.state.clone().unwrap_or((published.clone(), None));
        let files = from.tree.clone();
        let checkpoint = checkpoint.clone();
        let published = published.clone();
        let tree = Tree {
            files,
            conflicted: false,
            head,
            merging,
            checkpoint,
            published,
            is_formatted: false,
            edited_by_check: false,
            kept: false,
        };
        world.machines[self.process.machine].disk.trees.insert(self.id.clone(), tree);
        Ok(saved.then(|| "a local ref".into()))
    }

    fn needs_cache(&self) -> bool {
        false
    }

    fn needs_setup(&self) -> bool {
        false
    }

    fn begin_tool(&self, _: Tool) -> Result<()> {
        self.with(|tree, _| tree.edited_by_check = false)
    }

    fn end_tool(&self, _: bool) -> Result<Vec<String>> {
        self.with(|tree, _| Vec::from_iter(tree.edited_by_check.then(|| "formatted.rs".into())))
    }

    fn repair(&self) -> Result<Option<String>> {
        Ok(None)
    }

    fn status(&self) -> Result<WorkStatus> {
        self.with(|tree, world| WorkStatus {
            head: tree.head.clone(),
            merging: tree.merging.clone(),
            tree: tree.id(),
            clean: tree.is_clean(world),
            obstacles: tree.obstacles(),
            left_out: vec![],
        })
    }

    fn merge(&self, other: &Oid, from: Option<&Oid>, _: &str) -> Result<()> {
        self.process.delay();
        self.with(|tree, world| {
            if world.record.verified.contains(&tree.head) && tree.head != tree.published {
                world.count(MERGED_AFTER_CHECKS);
            }
            let theirs = world.remote.commit(other).tree.clone();
            if tree.merging.is_none() && world.remote.is_ancestor(&tree.head, other) {
                tree.head = other.clone();
                return tree.files.extend(theirs);
            }
            tree.commit(world);
            let mut clashes = world.pulls.iter().filter(|pull| pull.item == self.id).flat_map(|pull| &pull.clashes);
            tree.conflicted = clashes.any(|edit| theirs.contains(edit) && !tree.files.contains(edit));
            if let Some(from) = from {
                world.count(landing::RESTACKED);
                tree.files = world.remote.merge_trees(from, &tree.files, other);
            } else {
                tree.files.extend(theirs);
            }
            tree.merging = Some(other.clone());
            if !tree.conflicted {
                tree.commit(world);
            }
        })
    }

    /// Nobody rewrites the base, so this is work that goes on without its parent.
    fn move_onto(&self, base: &Oid, from: &Oid, _: bool) -> Result<Moved> {
        self.with(|tree, world| {
            tree.files = world.remote.merge_trees(from, &tree.files, base);
            tree.head = base.clone();
            tree.merging = None;
            Moved::Done("a local ref".into())
        })
    }

    fn put_file(&self, _: &str, _: &[u8]) -> Result<()> {
        unreachable!("no item is a file of a hosted repository")
    }

    fn seal(&self, _: &str) -> Result<Sealing> {
        self.process.delay();
        self.with(|tree, world| {
            if tree.conflicted {
                return Sealing::Refused(tree.obstacles());
            }
            tree.commit(world);
            Sealing::Sealed(Candidate { commit: tree.head.clone(), tree: tree.id(), remarks: vec![], left_out: vec![] })
        })
    }

    fn checkpoint(&self, remote: Option<&Oid>, _: Share) -> Result<Option<Oid>> {
        self.with(|tree, world| {
            let state = Some((tree.head.clone(), tree.merging.clone()));
            let last = world.remote.commit(remote.unwrap_or(&tree.published));
            let same_head = if remote.is_some() { last.state == state } else { tree.head == tree.published };
            if same_head && last.tree == tree.files {
                return None;
            }
            let mut add = |parents: Vec<&Oid>| {
                let parents = parents.into_iter().cloned().collect();
                world.add_commit(Commit {
                    parents,
                    tree: tree.files.clone(),
                    state: state.clone(),
                    ..Commit::default()
                })
            };
            let shared = add([&tree.head].into_iter().chain(&tree.merging).chain(remote).collect());
            tree.checkpoint = Some(add([&shared].into_iter().chain(&tree.checkpoint).collect()));
            Some(shared)
        })
    }

    fn is_as_new_as(&self, checkpoint: &Oid) -> bool {
        let world = self.process.world();
        let last =
            world.machines[self.process.machine].disk.trees.get(&self.id).and_then(|tree| tree.checkpoint.as_ref());
        last.is_some_and(|last| world.remote.is_ancestor(checkpoint, last))
    }

    fn published(&self, head: &Oid) -> Result<()> {
        self.with(|tree, _| {
            tree.published = head.clone();
            tree.checkpoint = None;
        })
    }

    /// The remote's hook here looks only at trees, so there is no history to rebuild.
    fn refused(&self) -> Result<()> {
        Ok(())
    }

    fn hand_over(&self) -> Result<()> {
        Ok(())
    }

    fn scratch(&self, commit: &Oid, _: &str) -> Result<Box<dyn Scratch>> {
        Ok(Box::new(Throwaway(commit.clone())))
    }

    fn remove(&self, safe: &[Oid], _: &dyn Fn(Launch) -> Result<()>) -> Result<Option<String>> {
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
        Launch { dir: PathBuf::from(SCRATCH).join(self.0.as_str()), ..Launch::default() }
    }

    fn copy_private_files(&self) -> Result<()> {
        Ok(())
    }
}
