//! What an agent has done in its git folder. The files are read as data, and git is never run there.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use shiftwork_lease::{Oid, refs};

use crate::branch_mirror::{parse_oid, parse_refs};

const MAX_FILE_BYTES: u64 = 64 << 20;
const MAX_REF_DEPTH: usize = 32;

/// The file that shows each operation to be under way, and the operation's name.
const OPERATIONS: &[(&str, &str)] = &[
    ("rebase-apply/applying", "am"),
    ("rebase-merge", "rebase"),
    ("rebase-apply", "rebase"),
    ("BISECT_START", "bisect"),
    ("CHERRY_PICK_HEAD", "cherry-pick"),
    ("REVERT_HEAD", "revert"),
    ("sequencer", "cherry-pick"),
];

#[derive(Debug, Clone, Default)]
pub(super) struct AgentGit {
    pub head: Option<Oid>,
    /// The branch that `HEAD` names.
    pub on_branch: Option<String>,
    pub branches: BTreeMap<String, Oid>,
    /// Oldest first.
    pub stashes: Vec<Oid>,
    /// Commits that a detached `HEAD` was moved away from.
    pub abandoned: Vec<Oid>,
    pub merging: Option<Oid>,
    pub unfinished: Option<&'static str>,
    /// Where `HEAD` was before a rebase or a bisection took the files back in time.
    pub before_operation: Option<Oid>,
    /// The log of `HEAD`, which names branches that have since been deleted.
    pub reflog: String,
    pub ref_names: Vec<String>,
}

pub(super) fn read(path: &Path) -> String {
    let mut bytes = vec![];
    if fs::symlink_metadata(path).is_ok_and(|meta| meta.is_file()) {
        // What cannot be read counts as absent.
        let _ = File::open(path).and_then(|file| file.take(MAX_FILE_BYTES).read_to_end(&mut bytes));
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

impl AgentGit {
    pub fn read(dir: &Path) -> Self {
        let mut all = parse_refs(&read(&dir.join("packed-refs")));
        read_loose_refs(dir, "refs", &mut all);
        let branch = |(name, oid): (&String, &Oid)| Some((name.strip_prefix(refs::HEADS)?.to_owned(), oid.clone()));
        let stash_log = read(&dir.join("logs/refs/stash"));
        let mut stashes: Vec<_> = stash_log.lines().filter_map(|line| parse_oid(line.split(' ').nth(1)?)).collect();
        stashes.extend(all.get("refs/stash").filter(|top| !stashes.contains(top)).cloned());
        let mut git = Self::with_branches(dir, all.iter().filter_map(branch).collect());
        stashes.append(&mut git.stashes);
        Self { stashes, ref_names: all.into_keys().collect(), ..git }
    }

    /// Reads only what each worktree of a repository has to itself.
    pub fn with_branches(dir: &Path, branches: BTreeMap<String, Oid>) -> Self {
        let oid_in = |name: &str| parse_oid(&read(&dir.join(name)));
        let on_branch = read(&dir.join("HEAD")).trim().strip_prefix("ref: refs/heads/").map(String::from);
        let head = on_branch.as_ref().map_or_else(|| oid_in("HEAD"), |name| branches.get(name).cloned());
        let merging: Vec<_> = read(&dir.join("MERGE_HEAD")).lines().filter_map(parse_oid).collect();
        let under_way = OPERATIONS.iter().find(|(file, _)| dir.join(file).exists()).map(|(_, name)| *name);
        let unfinished = under_way.or((merging.len() > 1).then_some("merge"));
        let before_operation = match unfinished {
            Some("rebase") => oid_in("rebase-merge/orig-head").or_else(|| oid_in("rebase-apply/orig-head")),
            Some("bisect") => {
                oid_in("BISECT_START").or_else(|| branches.get(read(&dir.join("BISECT_START")).trim()).cloned())
            }
            _ => None,
        };
        let autostashes = ["MERGE_AUTOSTASH", "rebase-merge/autostash", "rebase-apply/autostash"];
        let reflog = read(&dir.join("logs/HEAD"));
        let left = |line: &str| {
            let (entry, action) = line.split_once('\t')?;
            let from = action.strip_prefix("checkout: moving from ")?.split(' ').next()?;
            parse_oid(from).and(parse_oid(entry.split(' ').next()?))
        };
        Self {
            head,
            on_branch,
            branches,
            stashes: autostashes.into_iter().filter_map(oid_in).collect(),
            abandoned: reflog.lines().filter_map(left).collect(),
            merging: merging.into_iter().next(),
            unfinished,
            before_operation,
            reflog,
            ref_names: vec![],
        }
    }

    pub fn commits(&self) -> impl Iterator<Item = &Oid> {
        let single = [&self.head, &self.merging, &self.before_operation].into_iter().flatten();
        single.chain(self.branches.values()).chain(&self.stashes).chain(&self.abandoned)
    }

    /// The commits that `git reset` has moved `HEAD` to, oldest first.
    pub fn resets(&self) -> Vec<Oid> {
        let target = |line: &str| {
            let mut words = line.split_once("\treset: ")?.0.split(' ');
            let from = words.next();
            parse_oid(words.next().filter(|to| Some(*to) != from)?)
        };
        self.reflog.lines().filter_map(target).collect()
    }

    /// Whether git could have used `name` here for the other side of a conflict.
    pub fn has_had_ref(&self, name: &str) -> bool {
        let is_named = |full: &String| full == name || full.ends_with(&format!("/{name}"));
        self.ref_names.iter().any(is_named)
            || [format!("moving from {name} to "), format!("merge {name}:")]
                .iter()
                .any(|entry| self.reflog.contains(entry))
    }
}

fn read_loose_refs(dir: &Path, folder: &str, all: &mut BTreeMap<String, Oid>) {
    for entry in fs::read_dir(dir.join(folder)).into_iter().flatten().flatten() {
        let name = format!("{folder}/{}", entry.file_name().to_string_lossy());
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            if name.matches('/').count() < MAX_REF_DEPTH {
                read_loose_refs(dir, &name, all);
            }
        } else if !name.ends_with(".lock")
            && let Some(oid) = parse_oid(&read(&entry.path()))
        {
            all.insert(name, oid);
        }
    }
}
