//! The states of many open reviews from a fixed number of git processes.
//!
//! It settles only the usual case: the branch is where its review last saw it, and nothing suggests that the base has
//! taken it in. Every other review is left to [`BranchState::infer`], whose answer for the usual case is the same.

use std::collections::{BTreeSet, HashMap, HashSet};

use shiftwork_core::pull::PullState;
use shiftwork_core::{Error, Result};
use shiftwork_git::{Branch, BranchGraph, GraphCommit, Repo};
use shiftwork_lease::{Oid, Tip};

use super::branch_state::{BranchState, MAX_TRIES};
use super::record::Review;

/// Git compares each file with each of the paths that limit a diff, so more would cost more than they save.
const MAX_LIMITING_PATHS: usize = 200;

/// A branch that its base has moved on from.
struct Behind<'g> {
    /// Its place among the reviews that were asked about.
    at: usize,
    head: &'g Oid,
    branch: Branch<'g>,
    /// The first file that it changes. Whatever copied its changes has touched that.
    path: Option<String>,
    /// The commits of the base that could be a squash of it.
    suspects: Vec<&'g GraphCommit>,
}

/// A state for each of `reviews` that is plainly still open. They are all for `base`, and come oldest first.
pub fn states(repo: &Repo, base: &Oid, reviews: &[(&Review, &Tip)]) -> Result<Vec<Option<BranchState>>> {
    let commits: Vec<_> = reviews.iter().rev().flat_map(|(review, _)| [&review.head, &review.fork_point]).collect();
    let graph = repo.branch_graph(base, &commits)?;
    let open = |at: usize, fork: &Oid, conflicts| {
        let (review, tip) = reviews[at];
        let recorded = BranchState::recorded(review);
        let pushed = Some(tip.at);
        BranchState {
            state: PullState::Open,
            fork_point: fork.clone(),
            merge_commit: None,
            conflicts,
            pushed,
            ..recorded
        }
    };
    let mut states = vec![None; reviews.len()];
    let mut behind = vec![];
    for (at, (review, tip)) in reviews.iter().enumerate() {
        if tip.oid != review.head || !graph.base_has(&review.fork_point) {
            continue;
        }
        match graph.branch(&review.head) {
            Some(branch) if branch.fork == base => states[at] = Some(open(at, base, false)),
            Some(branch) => behind.push(Behind { at, head: &review.head, branch, path: None, suspects: vec![] }),
            None => {}
        }
    }
    let Some(base) = graph.get(base).filter(|_| !behind.is_empty()) else { return Ok(states) };
    find_suspects(repo, &graph, &mut behind)?;
    let patches = Patches::of(repo, &graph, &behind)?;
    let listed = listed_by_squashes(repo, &graph, &behind)?;
    let pairs = behind.iter().flat_map(|one| one.suspects.iter().chain([&base]).map(|onto| (&onto.oid, one.head)));
    let merged = merge_all(repo, pairs.collect())?;
    for one in &behind {
        let result = |onto: &GraphCommit| merged.get(&(&onto.oid, one.head)).cloned().flatten();
        let is_squashed = one.suspects.iter().chain([&base]).any(|onto| result(onto).as_ref() == Some(&onto.tree));
        if one.suspects.is_empty()
            || (!is_squashed && !listed.contains(one.head) && patches.base_lacks_one_of(&one.branch))
        {
            states[one.at] = Some(open(one.at, one.branch.fork, result(base).is_none()));
        }
    }
    Ok(states)
}

fn find_suspects<'g>(repo: &Repo, graph: &'g BranchGraph, behind: &mut [Behind<'g>]) -> Result<()> {
    let changes = changed_paths(repo, behind.iter().map(|one| (one.head, Some(one.branch.fork))), &[])?;
    for (one, paths) in behind.iter_mut().zip(changes) {
        one.path = paths.into_iter().next();
    }
    let line = graph.line().map(|commit| (&commit.oid, commit.parents.first()));
    let mut touching = HashMap::<_, Vec<_>>::new();
    for (place, paths) in changed_paths(repo, line, &limiting_paths(behind.iter()))?.into_iter().enumerate() {
        paths.into_iter().for_each(|path| touching.entry(path).or_default().push(place));
    }
    for one in behind {
        let places = one.path.as_ref().and_then(|path| touching.get(path)).map_or(&[][..], Vec::as_slice);
        let since_fork = &places[..places.partition_point(|place| *place < one.branch.behind)];
        one.suspects = since_fork.iter().rev().take(MAX_TRIES).filter_map(|place| graph.on_line(*place)).collect();
    }
    Ok(())
}

/// The commits that `git merge --squash` has listed in the messages of the base.
fn listed_by_squashes(repo: &Repo, graph: &BranchGraph, behind: &[Behind<'_>]) -> Result<HashSet<Oid>> {
    if behind.iter().all(|one| one.suspects.is_empty()) {
        return Ok(HashSet::new());
    }
    let line: String = graph.line().map(|commit| format!("{}\n", commit.oid)).collect();
    let messages = repo.git(["log", "--no-walk", "--stdin", "--format=%B"]).input(line).text()?;
    Ok(messages.lines().filter_map(|line| line.strip_prefix("commit ")).map(Oid::new).collect())
}

fn limiting_paths<'a>(behind: impl Iterator<Item = &'a Behind<'a>>) -> Vec<&'a str> {
    let paths: BTreeSet<_> = behind.filter_map(|one| one.path.as_deref()).collect();
    if paths.len() <= MAX_LIMITING_PATHS { Vec::from_iter(paths) } else { vec![] }
}

/// For each commit, the files in which it differs from the one beside it. With no `paths`, all files count.
fn changed_paths<'a>(
    repo: &Repo,
    pairs: impl Iterator<Item = (&'a Oid, Option<&'a Oid>)>,
    paths: &[&str],
) -> Result<Vec<Vec<String>>> {
    let request: String = pairs.map(|(new, old)| format!("{new} {}\n", old.map_or("", Oid::as_str))).collect();
    let diff = repo.diff_tree(["--stdin", "--always", "--root", "-z", "--raw", "--"]).args(paths);
    let mut fields = diff.input(request).fields()?.into_iter();
    let mut changes: Vec<Vec<String>> = vec![];
    while let Some(field) = fields.next() {
        match changes.last_mut() {
            Some(paths) if field.starts_with(b":") => {
                paths.extend(fields.next().and_then(|path| String::from_utf8(path).ok()));
            }
            _ => changes.push(vec![]),
        }
    }
    Ok(changes)
}

/// The tree of each merge, or `None` where it conflicts.
fn merge_all<'a>(repo: &Repo, pairs: BTreeSet<(&'a Oid, &'a Oid)>) -> Result<HashMap<(&'a Oid, &'a Oid), Option<Oid>>> {
    let request: String = pairs.iter().map(|(onto, head)| format!("{onto} {head}\n")).collect();
    let output = repo.git(["merge-tree", "--stdin", "--name-only", "--no-messages"]).input(request).text()?;
    let result = |record: &str| Some(Oid::new(record.strip_prefix("1\0")?));
    let results: Vec<_> = output.split_terminator("\0\0").map(result).collect();
    if results.len() != pairs.len() {
        return Err(Error::failed("git merge-tree did not answer for each pair of commits"));
    }
    Ok(pairs.into_iter().zip(results).collect())
}

/// Patch ids, as far as the files go that both a branch and the base have changed.
#[derive(Default)]
struct Patches {
    by_commit: HashMap<Oid, String>,
    in_base: HashSet<String>,
}

impl Patches {
    fn of(repo: &Repo, graph: &BranchGraph, behind: &[Behind<'_>]) -> Result<Self> {
        let suspected = || behind.iter().filter(|one| !one.suspects.is_empty());
        if suspected().next().is_none() {
            return Ok(Self::default());
        }
        let commits = suspected().flat_map(|one| one.branch.own.iter().copied()).chain(graph.base());
        let request: String = commits.map(|commit| format!("{}\n", commit.oid)).collect();
        let diffs = repo.diff_tree(["--stdin", "--root", "-p", "--full-index", "--"]);
        let diffs = diffs.args(limiting_paths(suspected())).input(request).bytes()?;
        let mut patches = Self::default();
        for (patch, commit) in
            repo.git(["patch-id", "--stable"]).input(diffs).text()?.lines().filter_map(|line| line.split_once(' '))
        {
            let commit = Oid::new(commit);
            if graph.base_has(&commit) {
                patches.in_base.insert(patch.into());
            } else {
                patches.by_commit.insert(commit, patch.into());
            }
        }
        Ok(patches)
    }

    /// Then the branch was not rebased onto the base.
    fn base_lacks_one_of(&self, branch: &Branch<'_>) -> bool {
        let mut patches = branch.own.iter().filter_map(|commit| self.by_commit.get(&commit.oid));
        patches.any(|patch| !self.in_base.contains(patch))
    }
}
