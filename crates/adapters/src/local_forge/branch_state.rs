//! What became of an open review, going by its branch and its base: people also merge with plain git.

use jiff::Timestamp;
use shiftwork_core::pull::PullState;
use shiftwork_core::text::one_line;
use shiftwork_core::{Error, Result};
use shiftwork_git::Repo;
use shiftwork_lease::{Oid, Tip};

use super::record::Review;

/// How many of the commits since the recorded head, and of the base's commits that could be a squash, are tried.
pub const MAX_TRIES: usize = 25;

#[derive(Debug, Clone, PartialEq)]
pub struct BranchState {
    pub state: PullState,
    pub head: Oid,
    pub fork_point: Oid,
    pub merge_commit: Option<Oid>,
    pub conflicts: bool,
    /// When the branch last moved.
    pub pushed: Option<Timestamp>,
}

impl BranchState {
    pub fn recorded(review: &Review) -> Self {
        let Review { state, head, fork_point, merge_commit, .. } = review;
        let head = head.clone();
        let fork_point = fork_point.clone();
        let merge_commit = merge_commit.clone();
        Self { state: *state, head, fork_point, merge_commit, conflicts: false, pushed: None }
    }

    pub fn infer(repo: &Repo, review: &Review, branch: Option<&Tip>, base: Option<&Oid>) -> Result<Self> {
        let closed = Self { state: PullState::Closed, ..Self::recorded(review) };
        let Some(base) = base else { return Ok(closed) };
        if let Some((head, by)) = taken_in(repo, review, branch.map(|tip| &tip.oid), base)? {
            // The base as it was just before, from which the merged head may have taken commits.
            let before = repo.resolve(&format!("{by}^")).filter(|before| !repo.is_ancestor(&review.head, before));
            let fork = before.map(|before| fork_point(repo, &before, &head)).transpose()?.flatten();
            let fork_point = match fork {
                Some(fork) if by != review.head => fork,
                _ => closed.fork_point,
            };
            return Ok(Self { state: PullState::Merged, head, fork_point, merge_commit: Some(by), ..closed });
        }
        let Some(tip) = branch else { return Ok(closed) };
        let (fork_point, conflicts) = match fork_point(repo, base, &tip.oid)? {
            // The branch was reset, and offers nothing.
            Some(fork) if fork == tip.oid => return Ok(closed),
            // The record keeps naming the commit, so that every reader sees it until the branch is rebuilt.
            Some(fork) if fork != review.fork_point && brings_back(repo, &review.fork_point, base, &tip.oid) => {
                (closed.fork_point, true)
            }
            Some(fork) if fork == *base => (fork, false),
            Some(fork) => (fork, !repo.merge_trees(base, &tip.oid)?.1.is_empty()),
            None => (closed.fork_point, true),
        };
        let head = tip.oid.clone();
        let pushed = Some(tip.at);
        Ok(Self { state: PullState::Open, head, fork_point, merge_commit: None, conflicts, pushed })
    }
}

/// Whether `head` has a commit that it took from `base`, and that `base` has since been rewritten without.
pub fn brings_back(repo: &Repo, taken: &Oid, base: &Oid, head: &Oid) -> bool {
    !repo.is_ancestor(taken, base) && repo.is_ancestor(taken, head)
}

/// The last commit of the branch that the base took in, and the commit of the base that took it. A merge must hold at
/// least the head that the review last recorded, or else the whole of a branch that was rewritten since.
fn taken_in(repo: &Repo, review: &Review, tip: Option<&Oid>, base: &Oid) -> Result<Option<(Oid, Oid)>> {
    let known = &review.head;
    let grown = tip.filter(|tip| repo.is_ancestor(known, tip));
    let mut heads = match grown.filter(|tip| *tip != known) {
        Some(tip) => commits(repo, &["--ancestry-path", "--topo-order", &format!("{known}..{tip}")])?,
        None => vec![],
    };
    if repo.is_ancestor(known, base) {
        let by = arrival(repo, known, base)?;
        let merged = repo.resolve(&format!("{by}^2")).filter(|side| by != *known && repo.is_ancestor(known, side));
        let shared = grown.map(|tip| fork_point(repo, base, tip)).transpose()?.flatten();
        // A branch that was started again from the base shares commits with it that were never its own.
        let own = |shared: &Oid| Some(shared) == grown || merged.is_none() || !repo.is_ancestor(&by, shared);
        let head = shared.filter(|shared| heads.contains(shared) && own(shared)).or(merged);
        return Ok(Some((head.unwrap_or_else(|| known.clone()), by)));
    }
    if let Some(rewritten) = tip
        && grown.is_none()
    {
        if !repo.is_ancestor(rewritten, base) {
            heads.push(rewritten.clone());
        } else if is_rebase_of(repo, rewritten, review)? {
            return Ok(Some((rewritten.clone(), arrival(repo, rewritten, base)?)));
        }
    }
    heads.truncate(MAX_TRIES);
    for head in heads.into_iter().chain([known.clone()]) {
        if let Some(by) = copied(repo, &head, base)? {
            return Ok(Some((head, by)));
        }
    }
    Ok(None)
}

/// The first commit on the base's own line that holds `commit`.
fn arrival(repo: &Repo, commit: &Oid, base: &Oid) -> Result<Oid> {
    let line = commits(repo, &["--first-parent", base.as_str(), &format!("^{commit}^@")])?;
    let holding = line.partition_point(|on_base| repo.is_ancestor(commit, on_base));
    Ok(line[..holding].last().unwrap_or(base).clone())
}

/// A commit of the base that has all the changes of `head`, by a squash or a rebase.
fn copied(repo: &Repo, head: &Oid, base: &Oid) -> Result<Option<Oid>> {
    let Some(fork) = fork_point(repo, base, head)?.filter(|fork| fork != base) else { return Ok(None) };
    let changed = repo.diff_tree(["-z", "--name-only", fork.as_str(), head.as_str()]).fields()?;
    // Whatever copied the changes touched every one of these files, so any one of them narrows the search.
    let Some(path) = changed.into_iter().find_map(|path| String::from_utf8(path).ok()) else { return Ok(None) };
    let touching = commits(repo, &["--first-parent", "--reverse", &format!("{head}..{base}"), "--", &path])?;
    if touching.is_empty() {
        return Ok(None);
    }
    for candidate in touching.iter().take(MAX_TRIES).chain([base]) {
        let (tree, conflicts) = repo.merge_trees(candidate, head)?;
        if conflicts.is_empty() && tree == repo.tree_of(candidate)? {
            return Ok(Some(candidate.clone()));
        }
    }
    // `git merge --squash` lists the commits in its message, which tells of a squash whose lines were then edited.
    let lists_it = format!("--grep=^commit {head}$");
    if let Some(squash) = commits(repo, &["--first-parent", &lists_it, &format!("{head}..{base}")])?.pop() {
        return Ok(Some(squash));
    }
    // A rebase whose lines have changed again since: each commit has a twin with the same patch id.
    let own =
        |more: &[&str]| commits(repo, &[&["--right-only", "--no-merges", &format!("{base}...{head}")], more].concat());
    Ok((!own(&[])?.is_empty() && own(&["--cherry-pick"])?.is_empty()).then(|| touching[0].clone()))
}

/// Tells a branch that was rebased, conflicts and all, from one that was reset: a rebase keeps author, date and subject.
fn is_rebase_of(repo: &Repo, rewritten: &Oid, review: &Review) -> Result<bool> {
    let marks = |from: &Oid, to: &Oid| {
        repo.git(["log", "--no-merges", "--format=%ae %at %s", &format!("{from}..{to}"), "--"]).text()
    };
    let old = marks(rewritten, &review.head)?;
    let new = marks(&review.head, rewritten)?;
    Ok(old.lines().next().is_some_and(|last| new.lines().any(|mark| mark == last)))
}

fn commits(repo: &Repo, args: &[&str]) -> Result<Vec<Oid>> {
    Ok(repo.git(["rev-list"]).args(args).text()?.lines().map(Oid::new).collect())
}

/// `None` if the two share no history.
pub fn fork_point(repo: &Repo, base: &Oid, head: &Oid) -> Result<Option<Oid>> {
    let output = repo.git(["merge-base", base.as_str(), head.as_str()]).output()?;
    match output.status.code() {
        Some(0) => Ok(Some(Oid::new(String::from_utf8_lossy(&output.stdout).trim()))),
        Some(1) => Ok(None),
        _ => Err(Error::failed(format!(
            "git merge-base failed: {}",
            one_line(&String::from_utf8_lossy(&output.stderr), 300)
        ))),
    }
}
