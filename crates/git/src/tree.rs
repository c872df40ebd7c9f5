//! Looking into trees and editing them, at a cost that follows the paths named.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use shiftwork_core::Result;
use shiftwork_lease::Oid;

use crate::Repo;
use crate::objects::NOWHERE;

/// Well within any system's limit on a command line.
pub(crate) const PATHS_AT_ONCE: usize = 200;
pub(crate) const GITLINK: &str = "160000";

/// A path as git stores it, which need not be UTF-8.
pub(crate) type GitPath = Vec<u8>;

pub(crate) fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

pub(crate) fn nul_separated<P: AsRef<[u8]>>(paths: impl IntoIterator<Item = P>) -> Vec<u8> {
    paths.into_iter().flat_map(|path| [path.as_ref(), b"\0"].concat()).collect()
}

/// In the quotes that git reads wherever a path may hold any byte.
pub(crate) fn c_quoted(path: &[u8]) -> String {
    format!("\"{}\"", path.iter().map(|byte| format!("\\{byte:03o}")).collect::<String>())
}

/// The folders that hold `path`, outermost first and each with its final slash, and then the path itself.
pub(crate) fn prefixes(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(at, _)| &path[..=at]).chain([path])
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct File {
    pub mode: String,
    pub blob: Oid,
}

impl File {
    pub fn gitlink(commit: &Oid) -> Self {
        Self { mode: GITLINK.into(), blob: commit.clone() }
    }
}

#[derive(Debug, Clone)]
pub(crate) enum Edit {
    Remove,
    Put(File),
}

impl Repo {
    /// Those of `paths`, files or folders, that any of `commits` has.
    pub(crate) fn existing<'p>(&self, commits: &[Oid], paths: &[&'p str]) -> Result<BTreeSet<&'p str>> {
        let mut found = BTreeSet::new();
        for chunk in paths.chunks(PATHS_AT_ONCE) {
            let names: Vec<_> = chunk.iter().map(|path| path.trim_end_matches('/')).collect();
            for commit in commits {
                let listed = self.git(["ls-tree", "-t", "-z", "--name-only", commit.as_str(), "--"]).args(&names);
                let listed: BTreeSet<_> = listed.fields()?.iter().map(|name| text(name)).collect();
                found.extend(chunk.iter().filter(|path| listed.contains(path.trim_end_matches('/'))));
            }
        }
        Ok(found)
    }

    /// The files and submodules of `tree` at or below `paths`.
    pub(crate) fn entries(&self, tree: &Oid, paths: &[&str]) -> Result<Vec<(GitPath, File)>> {
        let entry = |line: &Vec<u8>| {
            let tab = line.iter().position(|byte| *byte == b'\t')?;
            let about = text(&line[..tab]);
            let file = File { mode: about.split_once(' ')?.0.into(), blob: Oid::new(about.rsplit_once(' ')?.1) };
            Some((line[tab + 1..].to_vec(), file))
        };
        Ok(self
            .git(["ls-tree", "-r", "-z", tree.as_str(), "--"])
            .args(paths)
            .fields()?
            .iter()
            .filter_map(entry)
            .collect())
    }

    /// Of all the files that `commits` have. One that cannot be read has none.
    pub(crate) fn file_sizes(&self, commits: &[Oid]) -> BTreeSet<u64> {
        let listings =
            commits.iter().map(|commit| self.git(["ls-tree", "-r", "--format=%(objectsize)", commit.as_str()]).text());
        listings
            .flatten()
            .flat_map(|sizes| sizes.lines().filter_map(|size| size.parse().ok()).collect::<Vec<_>>())
            .collect()
    }

    pub(crate) fn edit_tree(&self, tree: &Oid, edits: &[(GitPath, Edit)]) -> Result<Oid> {
        if edits.is_empty() {
            return Ok(tree.clone());
        }
        let start = format!("commit {NOWHERE}\nmark :1\ncommitter <> 0 +0000\ndata 0\nM 040000 {tree} \"\"\n");
        let mut stream = start.into_bytes();
        for (path, edit) in edits {
            let path = c_quoted(path);
            let line = match edit {
                Edit::Remove => format!("D {path}\n"),
                Edit::Put(File { mode, blob }) => format!("M {mode} {blob} {path}\n"),
            };
            stream.extend(line.bytes());
        }
        stream.extend(format!("\nget-mark :1\nreset {NOWHERE}\n\ndone\n").bytes());
        self.tree_of(&self.git(["fast-import", "--quiet", "--done"]).input(stream).oid()?)
    }

    pub(crate) fn write_blob(&self, bytes: &[u8]) -> Result<Oid> {
        self.git(["hash-object", "-w", "--stdin"]).input(bytes).oid()
    }
}

pub(crate) fn os_path(path: &[u8]) -> &std::path::Path {
    OsStr::from_bytes(path).as_ref()
}
