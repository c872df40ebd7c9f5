//! [`Workspace`] on a clone.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use shiftwork_core::change::Screen;
use shiftwork_core::evidence::{FileChange, Overlay};
use shiftwork_core::job::Job;
use shiftwork_core::ports::{BaseLock, Launch, Replayed, Runner, TestMerge, TrialPush, Workspace, Worktree};
use shiftwork_core::secrets::Secrets;
use shiftwork_core::text::fingerprint;
use shiftwork_core::{Config, Result};
use shiftwork_lease::ledger::Landed;
use shiftwork_lease::{ItemId, Oid};

use crate::ancestry::Ancestry;
use crate::layout::{Layout, Layouts};
use crate::lock::FileLock;
use crate::worktree::{Base, GitWorktree, preflight};
use crate::{GitStore, Repo};

/// Long enough to outlast another process that only looks at the lock.
const LOCK_PATIENCE: Duration = Duration::from_millis(100);
/// Long enough for a guard to end the tree of a worker that has just died.
const TREE_PATIENCE: Duration = Duration::from_secs(10);
const TEMPLATE_FOLDERS: [&str; 3] = [".github", ".gitea", "docs"];

/// What a clone's worktrees share.
pub(crate) struct Shared {
    pub repo: Repo,
    pub config: Config,
    pub screen: Screen,
    pub store: Arc<GitStore>,
    pub runner: Arc<dyn Runner>,
    pub layouts: Layouts,
    /// The last base that passed pre-flight.
    pub accepted: Mutex<Option<Oid>>,
    /// The base that was asked about last, with its template for pull requests.
    last_template: Mutex<Option<(Oid, Option<String>)>>,
}

impl Shared {
    pub fn worktree_dir(&self) -> PathBuf {
        self.repo.home().join(&self.config.worktree.dir)
    }

    pub fn layout(&self, tree: &Oid) -> Result<Arc<Layout>> {
        self.layouts.of(&self.repo, tree)
    }

    pub fn pull_template(&self, base: &Oid) -> Result<Option<String>> {
        let mut last = self.last_template.lock();
        if let Some((_, template)) = last.as_ref().filter(|(known, _)| known == base) {
            return Ok(template.clone());
        }
        let folders = TEMPLATE_FOLDERS.iter().map(|dir| format!("{dir}/")).chain([String::new()]);
        let paths: Vec<_> = folders
            .flat_map(|dir| ["pull_request_template", "PULL_REQUEST_TEMPLATE"].map(|name| format!("{dir}{name}.md")))
            .chain(["Default", "default"].map(|name| format!(".gitlab/merge_request_templates/{name}.md")))
            .collect();
        let files: Vec<_> = paths.iter().map(|path| (base, path.as_str())).collect();
        let found = self.repo.read_files(&files)?.into_iter().flatten().next();
        Ok(last.insert((base.clone(), found.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()))).1.clone())
    }

    pub fn confines(&self) -> bool {
        self.config.sandbox.confines(&self.config.agent.wrapper)
    }

    pub fn place(&self, dir: PathBuf) -> Launch {
        let agent = &self.config.agent;
        let env = vec![("SHIFTWORK_ROOT".into(), self.repo.root().to_string_lossy().into_owned())];
        Launch {
            dir,
            env,
            wrapper: agent.wrapper.clone(),
            timeout: agent.timeout.0,
            stall: agent.stall.0,
            ..Launch::default()
        }
    }
}

pub struct GitWorkspace {
    shared: Arc<Shared>,
    ancestry: Ancestry,
}

impl GitWorkspace {
    pub fn new(
        repo: Repo,
        store: Arc<GitStore>,
        config: Config,
        secrets: Secrets,
        runner: Arc<dyn Runner>,
    ) -> Result<Self> {
        let screen = Screen::new(&config, secrets)?;
        let shared = Shared {
            repo,
            config,
            screen,
            store,
            runner,
            layouts: Layouts::default(),
            accepted: Mutex::default(),
            last_template: Mutex::default(),
        };
        shared.learn_private_secrets();
        Ok(Self { shared: Arc::new(shared), ancestry: Ancestry::default() })
    }

    /// The worker holds the first. The guard of each of its processes holds the second until the whole tree is dead.
    fn locks(&self, id: &ItemId) -> (PathBuf, PathBuf) {
        let dir = self.shared.repo.item_dir(id);
        (dir.join("worker.lock"), dir.join("tree.lock"))
    }

    fn cache_file(&self, key: &str) -> PathBuf {
        self.shared.repo.state_dir().join("cache").join(fingerprint([key]))
    }
}

impl Workspace for GitWorkspace {
    fn preflight(&self, base: &Oid) -> Result<()> {
        let mut accepted = self.shared.accepted.lock();
        if accepted.as_ref() == Some(base) {
            return Ok(());
        }
        preflight(&self.shared, base)?;
        *accepted = Some(base.clone());
        Ok(())
    }

    fn prove(&self, trial: &TrialPush) -> Result<()> {
        self.shared.prove(trial)
    }

    fn default_branch(&self) -> Result<String> {
        self.shared.store.default_branch()
    }

    fn lock(&self, id: &ItemId) -> Result<Option<Box<dyn Worktree>>> {
        let (worker, tree) = self.locks(id);
        let Some(lock) = FileLock::take(&worker, LOCK_PATIENCE)? else { return Ok(None) };
        if FileLock::take(&tree, TREE_PATIENCE)?.is_none() {
            return Ok(None);
        }
        Ok(Some(Box::new(GitWorktree::new(self.shared.clone(), id.clone(), lock, tree))))
    }

    fn lock_is_free(&self, id: &ItemId) -> bool {
        let (worker, tree) = self.locks(id);
        FileLock::is_free(&worker) && FileLock::is_free(&tree)
    }

    fn worktree_path(&self, id: &ItemId) -> PathBuf {
        self.shared.worktree_dir().join(id.key())
    }

    fn worktrees(&self) -> Vec<ItemId> {
        let ids_in = |folder: PathBuf| {
            let entries = fs::read_dir(folder).into_iter().flatten().flatten().filter(|entry| entry.path().is_dir());
            entries.filter_map(|entry| ItemId::from_key(entry.file_name().to_str()?).ok())
        };
        let folder = self.shared.worktree_dir();
        let throwaway = ids_in(folder.join(crate::worktree::scratch::FOLDER));
        let own = ids_in(folder).filter(|id| GitWorktree::is_in_use(&self.shared.repo, id));
        Vec::from_iter(std::collections::BTreeSet::from_iter(own.chain(throwaway)))
    }

    fn is_ancestor(&self, ancestor: &Oid, of: &Oid) -> bool {
        self.ancestry.is_ancestor(&self.shared.repo, ancestor, of)
    }

    fn merge_base(&self, one: &Oid, other: &Oid) -> Option<Oid> {
        self.shared.repo.merge_base(one, &[other])
    }

    fn dropped_from(&self, base: &str, tip: &Oid, head: &Oid) -> Option<Oid> {
        self.shared.repo.dropped_from(base, tip, head)
    }

    fn changed_paths(&self, from: &Oid, to: &Oid) -> Result<Vec<String>> {
        self.shared.repo.changed_paths(from, to)
    }

    fn diff(&self, from: &Oid, to: &Oid) -> Result<String> {
        self.shared.repo.diff_tree(["-p", "-M", from.as_str(), to.as_str()]).text()
    }

    fn file_changes(&self, from: &Oid, to: &Oid, rank: &dyn Fn(&str) -> Option<u8>) -> Result<Vec<FileChange>> {
        self.shared.repo.file_changes(from, to, rank)
    }

    fn text_at(&self, commit: &Oid, path: &str) -> Result<Option<String>> {
        self.shared.repo.text_at(commit, path)
    }

    fn overlay(&self, under: &Oid, other: &Oid, overlays: &[(String, Overlay)]) -> Result<Oid> {
        self.shared.repo.overlay(under, other, overlays)
    }

    fn commits_touching(&self, ours: &Oid, theirs: &Oid, paths: &[String]) -> Result<String> {
        self.shared.repo.commits_touching(ours, theirs, paths)
    }

    fn gives(&self, change: (&Oid, &Oid), onto: &Oid, result: &Oid) -> bool {
        self.shared.repo.gives(change, onto, result)
    }

    fn test_merge(&self, base: &Oid, head: &Oid) -> Result<TestMerge> {
        self.shared.repo.test_merge(base, head)
    }

    fn replay(&self, base: &Oid, head: &Oid) -> Result<Option<Vec<Replayed>>> {
        self.shared.repo.replay(base, head)
    }

    fn before_merge(&self, merge: &Oid, head: &Oid) -> Option<Oid> {
        self.shared.repo.before_merge(merge, head)
    }

    fn objects_at(&self, commit: &Oid, paths: &[String]) -> Result<BTreeMap<String, Option<Oid>>> {
        self.shared.repo.objects_at(commit, paths.iter())
    }

    fn has_change(&self, change: &Landed, source: &Oid, tip: &Oid) -> Result<bool> {
        self.shared.repo.has_change(change, source, tip)
    }

    fn reverts(&self, changes: &[&Landed], tip: &Oid) -> Result<Vec<Option<Oid>>> {
        let repo = &self.shared.repo;
        let revert = |(change, version): (&&Landed, Option<_>)| {
            let Some(version) = version else { return Ok(None) };
            // Each move of the branch asks again, and few moves touch the change's files.
            let key = format!("revert of {}", change.after);
            let version = fingerprint([format!("{version:?}")]);
            let known = self.cached(&key).and_then(|known| Some(Oid::new(known.strip_prefix(&version)?)));
            match known {
                Some(commit) if commit.as_str().is_empty() => return Ok(None),
                Some(commit) if self.is_ancestor(&commit, tip) => return Ok(Some(commit)),
                _ => {}
            }
            let found = repo.revert_of(change, tip)?;
            self.cache(&key, &(version + found.as_ref().map_or("", Oid::as_str)));
            Ok(found)
        };
        changes.iter().zip(repo.overwritten(changes, tip)?).map(revert).collect()
    }

    fn is_last_changed_by_revert(&self, path: &str, tip: &Oid) -> Result<bool> {
        self.shared.repo.is_last_changed_by_revert(path, tip)
    }

    fn pull_template(&self, base: &Oid) -> Result<Option<String>> {
        self.shared.pull_template(base)
    }

    fn prompt_override(&self, job: Job) -> Result<Option<String>> {
        self.shared.repo.own_file(&format!(".sdlc/prompts/{job}.md"))
    }

    fn lock_base(&self) -> Result<Option<Box<dyn BaseLock>>> {
        Ok(Base::lock(&self.shared)?.map(|base| Box::new(base) as _))
    }

    fn place(&self) -> Launch {
        self.shared.place(self.shared.repo.root().into())
    }

    fn cached(&self, key: &str) -> Option<String> {
        fs::read_to_string(self.cache_file(key)).ok()
    }

    fn cache(&self, key: &str, value: &str) {
        let _ = Repo::write_file(&self.cache_file(key), value.as_bytes());
    }
}
