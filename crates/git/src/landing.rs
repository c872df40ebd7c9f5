//! Following a merged change: onto other branches, and out of them again.
//!
//! Commits are copied, squashed and reworded on the way, so a change is known by what it does to its files.

use std::collections::{BTreeMap, HashMap, HashSet};

use shiftwork_core::Result;
use shiftwork_lease::Oid;
use shiftwork_lease::ledger::Landed;

use crate::Repo;
use crate::merging::MAX_REBASED;
use crate::tree::text;

/// How many of the commits that touch a change's files are looked at, newest first.
const MAX_COMMITS: usize = 25;
const PATHS_AT_ONCE: usize = 500;
/// What git writes in the message of a revert, and with `cherry-pick -x`.
const REVERTS: &str = "This reverts commit ";
const PICKED: &str = "(cherry picked from commit ";

/// For each of a change's paths, the object that one commit has there.
type Version = BTreeMap<String, Option<Oid>>;

impl Repo {
    pub(crate) fn before_merge(&self, merge: &Oid, head: &Oid) -> Option<Oid> {
        // A rebase keeps each commit's author, date and subject, and a squash does not.
        let log = |args: &[&str]| {
            let limit = format!("--max-count={MAX_REBASED}");
            self.git(["log", &limit, "--format=%P%x09%ae %at %s"]).args(args).args(["--"]).text().ok()
        };
        let line = log(&["--first-parent", merge.as_str()])?;
        let line: Vec<_> = line.lines().filter_map(|entry| entry.split_once('\t')).collect();
        let own = log(&["--no-merges", &format!("{merge}..{head}")]).unwrap_or_default();
        let own: HashSet<_> = own.lines().filter_map(|entry| Some(entry.split_once('\t')?.1)).collect();
        let rebased = line.iter().take(own.len()).take_while(|(_, mark)| own.contains(mark)).count();
        line.get(rebased.saturating_sub(1))?.0.split(' ').next().filter(|parent| !parent.is_empty()).map(Oid::new)
    }

    pub(crate) fn has_change(&self, change: &Landed, source: &Oid, tip: &Oid) -> Result<bool> {
        if self.is_ancestor(&change.after, tip) {
            return Ok(true);
        }
        let change = &self.with_new_names(change, source)?;
        let candidates = self.touching(change, tip)?;
        let Some(newest) = candidates.first() else { return Ok(false) };
        if self.named_by(PICKED, change, tip)?.0.is_some() {
            return Ok(true);
        }
        // Later changes to the same lines may have come along in one squash.
        let mut later = self.touching(change, source)?;
        later.push(change.after.clone());
        let version = |commit: &Oid| self.objects_at(commit, change.files.keys());
        let arrived = candidates.iter().map(version).collect::<Result<Vec<_>>>()?;
        let unchanged = version(&change.before)?;
        for state in later.iter().rev() {
            // Once all of it has been moved to other files, its own show nothing.
            let own = version(state)?;
            let is_there = own != unchanged && (arrived.contains(&own) || self.holds(newest, change, state)?);
            if is_there && (*state == change.after || !self.lacks(state, change)?) {
                return Ok(true);
            }
        }
        for candidate in &candidates[1..] {
            if self.holds(candidate, change, &change.after)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The same change, known also by the names that its files have at `source`.
    fn with_new_names(&self, change: &Landed, source: &Oid) -> Result<Landed> {
        let renames = ["-M", "--diff-filter=R", "--name-status", "-z", change.after.as_str(), source.as_str()];
        let mut change = change.clone();
        for [_, old, new] in self.diff_tree(renames).fields()?.as_chunks().0 {
            if change.files.contains_key(&text(old)) {
                change.files.entry(text(new)).or_default();
            }
        }
        Ok(change)
    }

    /// Whether `commit` puts all the lines that `change` added into other files.
    fn moves(&self, commit: &Oid, parent: &Oid, change: &Landed) -> Result<bool> {
        let added = |from: &Oid, to: &Oid, paths: &[&String]| -> Result<HashSet<String>> {
            let patch = self.diff_tree(["-p", "-U0", from.as_str(), to.as_str(), "--"]).args(paths).bytes()?;
            let lines = patch.split(|byte| *byte == b'\n').filter(|line| !line.starts_with(b"+++ "));
            Ok(lines.filter_map(|line| Some(text(line.strip_prefix(b"+")?.trim_ascii()))).collect())
        };
        let mut own = added(&change.before, &change.after, &Vec::from_iter(change.files.keys()))?;
        own.remove("");
        Ok(!own.is_empty() && own.is_subset(&added(parent, commit, &[])?))
    }

    pub(crate) fn is_last_changed_by_revert(&self, path: &str, tip: &Oid) -> Result<bool> {
        Ok(self.git(["log", "--max-count=1", "--format=%B", tip.as_str(), "--", path]).text()?.contains(REVERTS))
    }

    /// For each change, the version of its files at `tip`, unless one of them is still as the change left it.
    pub(crate) fn overwritten(&self, changes: &[&Landed], tip: &Oid) -> Result<Vec<Option<Version>>> {
        let all = self.objects_at(tip, changes.iter().flat_map(|change| change.files.keys()))?;
        let compare = |change: &&Landed| {
            let now: Version = change.files.keys().map(|path| (path.clone(), all[path].clone())).collect();
            (!now.is_empty() && now.iter().all(|(path, object)| change.files[path] != *object)).then_some(now)
        };
        Ok(changes.iter().map(compare).collect())
    }

    /// The commit that took `change` out of the branch at `tip`, unless it is back.
    pub(crate) fn revert_of(&self, change: &Landed, tip: &Oid) -> Result<Option<Oid>> {
        if self.holds(tip, change, &change.after)? {
            return Ok(None);
        }
        // The message tells of a revert that had conflicts.
        let (mut named, messages) = self.named_by(REVERTS, change, tip)?;
        let mut stands = named.clone();
        let mut is_reverted = true;
        for _ in 0..MAX_COMMITS {
            let Some(next) = named.and_then(|commit| messages.get(commit.as_str()).cloned()) else { break };
            is_reverted = !is_reverted;
            stands = is_reverted.then(|| next.clone());
            named = Some(next);
        }
        if stands.is_some() {
            return Ok(stands);
        }
        for commit in self.touching(change, tip)? {
            if self.holds(&commit, change, &change.after)? {
                break;
            }
            let parent = Oid::new(format!("{commit}^"));
            if self.lacks(&commit, change)? && !self.lacks(&parent, change)? {
                return Ok((!self.moves(&commit, &parent, change)?).then_some(commit));
            }
        }
        Ok(None)
    }

    /// The commits on the branch's own line that came after the change and touch its files, newest first.
    fn touching(&self, change: &Landed, tip: &Oid) -> Result<Vec<Oid>> {
        if change.files.is_empty() {
            return Ok(vec![]);
        }
        let range = format!("{}..{tip}", change.after);
        let log = self.git(["rev-list", "--first-parent", &format!("--max-count={MAX_COMMITS}"), &range, "--"]);
        Ok(log.args(change.files.keys()).text()?.lines().map(Oid::new).collect())
    }

    /// A commit of the branch whose message names the change after `phrase`, as a whole or commit by commit. Also
    /// every commit that is named so, with the newest that names it.
    fn named_by(&self, phrase: &str, change: &Landed, tip: &Oid) -> Result<(Option<Oid>, HashMap<String, Oid>)> {
        let range = format!("{}..{tip}", change.after);
        let log =
            self.git(["log", "-z", "--fixed-strings", &format!("--grep={phrase}"), "--format=%H %B", &range, "--"]);
        let mut naming = HashMap::new();
        for entry in log.fields()?.iter().map(|entry| text(entry)) {
            let Some((commit, message)) = entry.split_once(' ') else { continue };
            for rest in message.split(phrase).skip(1) {
                let named: String = rest.chars().take_while(char::is_ascii_hexdigit).collect();
                naming.entry(named).or_insert_with(|| Oid::new(commit));
            }
        }
        if naming.is_empty() {
            return Ok((None, naming));
        }
        let own =
            self.git(["rev-list", "--no-merges", &format!("{}..{}", change.before, change.after), "--"]).text()?;
        let each: Option<Vec<_>> = own.lines().map(|commit| naming.get(commit)).collect();
        let is_whole = own.lines().all(|commit| commit != change.after.as_str());
        let whole = naming.get(change.after.as_str()).filter(|_| is_whole);
        Ok((whole.or_else(|| each?.pop()).cloned(), naming))
    }

    /// Whether `commit` has all that happened to the change's files between its start and `state`.
    fn holds(&self, commit: &Oid, change: &Landed, state: &Oid) -> Result<bool> {
        let (tree, conflicts) = self.merge_from(&change.before, commit, state)?;
        Ok(!conflicts.iter().any(|path| change.files.contains_key(path)) && self.are_alike(change, commit, &tree)?)
    }

    /// Whether there is nothing of the change left in `commit` to revert.
    fn lacks(&self, commit: &Oid, change: &Landed) -> Result<bool> {
        let (tree, conflicts) = self.merge_from(&change.after, commit, &change.before)?;
        // A file that was renamed since conflicts under its new name.
        Ok(conflicts.is_empty() && self.are_alike(change, commit, &tree)?)
    }

    fn are_alike(&self, change: &Landed, one: &Oid, other: &Oid) -> Result<bool> {
        let differences = self.diff_tree(["--name-only", one.as_str(), other.as_str(), "--"]).args(change.files.keys());
        Ok(differences.bytes()?.is_empty())
    }

    pub(crate) fn objects_at<'a>(&self, commit: &Oid, paths: impl Iterator<Item = &'a String>) -> Result<Version> {
        let mut objects: Version = paths.map(|path| (path.clone(), None)).collect();
        let paths: Vec<_> = objects.keys().cloned().collect();
        for some in paths.chunks(PATHS_AT_ONCE) {
            for entry in self.list_files(commit, &some.iter().map(String::as_str).collect::<Vec<_>>())? {
                objects.entry(entry.path).and_modify(|object| *object = Some(entry.oid));
            }
        }
        Ok(objects)
    }
}
