//! What a tree needs beyond its own files: submodules and filters.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use parking_lot::Mutex;
use shiftwork_core::{Error, Result};
use shiftwork_lease::Oid;

use crate::tree::{GITLINK, GitPath, text};
use crate::{Git, Repo};

const LAYOUTS_KEPT: usize = 64;
pub(crate) const LFS: &str = "lfs";
/// The name of git-crypt's filter. That of a second key goes on from it.
const GIT_CRYPT: &str = "git-crypt";

#[derive(Debug, Default)]
pub(crate) struct Layout {
    /// The commit of each submodule, by its path.
    pub gitlinks: BTreeMap<String, Oid>,
    /// The names that its attributes give to `filter`.
    pub filters: BTreeSet<String>,
    /// The paths of the files that are called `shiftwork.toml`.
    pub configs: Vec<String>,
}

impl Layout {
    fn read(repo: &Repo, tree: &Oid) -> Result<Self> {
        let mut layout = Self::default();
        let mut attributes = vec![];
        for (path, file) in repo.entries(tree, &[])? {
            match path.rsplit(|byte| *byte == b'/').next().unwrap_or_default() {
                _ if file.mode == GITLINK => layout.gitlinks.extend(String::from_utf8(path).ok().zip(Some(file.blob))),
                b".gitattributes" => attributes.push(file.blob.to_string()),
                b"shiftwork.toml" => layout.configs.push(text(&path)),
                _ => {}
            }
        }
        for rules in repo.read_blobs(attributes.into_iter())?.iter().flatten().map(|bytes| text(bytes)) {
            let words =
                rules.lines().filter(|line| !line.trim_start().starts_with('#')).flat_map(str::split_whitespace);
            layout.filters.extend(words.filter_map(|word| word.strip_prefix("filter=")).map(String::from));
        }
        Ok(layout)
    }

    pub fn uses_lfs(&self) -> bool {
        self.filters.contains(LFS)
    }

    pub fn encrypting_filters(&self) -> impl Iterator<Item = &String> {
        self.filters.iter().filter(|name| name.starts_with(GIT_CRYPT))
    }
}

/// Reading one lists a whole tree, and every stage asks for the same few.
#[derive(Default)]
pub(crate) struct Layouts(Mutex<HashMap<Oid, Arc<Layout>>>);

impl Layouts {
    /// `tree` may be a commit.
    pub fn of(&self, repo: &Repo, tree: &Oid) -> Result<Arc<Layout>> {
        if let Some(known) = self.0.lock().get(tree) {
            return Ok(known.clone());
        }
        let layout = Arc::new(Layout::read(repo, tree)?);
        let mut known = self.0.lock();
        if known.len() >= LAYOUTS_KEPT {
            known.clear();
        }
        known.insert(tree.clone(), layout.clone());
        Ok(layout)
    }
}

/// Git with `tree` as its index and an empty folder as its worktree, so that only the tree's own attributes count.
pub(crate) struct TreeView<'r> {
    repo: &'r Repo,
    dir: tempfile::TempDir,
}

impl<'r> TreeView<'r> {
    pub fn of(repo: &'r Repo, tree: &Oid) -> Result<Self> {
        let view = Self { repo, dir: tempfile::tempdir().map_err(Error::io(&std::env::temp_dir()))? };
        view.git(["read-tree", tree.as_str()]).run()?;
        Ok(view)
    }

    pub fn git<'a>(&self, args: impl IntoIterator<Item = &'a str>) -> Git {
        Git::with_settings(self.dir.path(), &["core.sparseCheckout=false", "core.splitIndex=false"], args)
            .env("GIT_DIR", self.repo.git_dir())
            .env("GIT_WORK_TREE", self.dir.path())
            .env("GIT_INDEX_FILE", self.dir.path().join(".index"))
    }

    /// The files that go through `filter`, each with its blob.
    pub fn filtered_by(&self, filter: &str) -> Result<Vec<(GitPath, Oid)>> {
        let listing = self.git(["ls-files", "-z", "--stage", "--", &format!(":(attr:filter={filter})")]);
        let entry = |line: &Vec<u8>| {
            let tab = line.iter().position(|byte| *byte == b'\t')?;
            let blob = text(&line[..tab]).strip_prefix("100")?.split(' ').nth(1).map(Oid::new)?;
            Some((line[tab + 1..].to_vec(), blob))
        };
        Ok(listing.env("GIT_LITERAL_PATHSPECS", "0").fields()?.iter().filter_map(entry).collect())
    }
}

impl Git {
    /// For `git check-attr`: those of `paths` whose filter is one that `is_wanted`.
    pub(crate) fn with_filter(self, paths: &[&[u8]], is_wanted: impl Fn(&str) -> bool) -> Result<BTreeSet<GitPath>> {
        if paths.is_empty() {
            return Ok(BTreeSet::new());
        }
        let answers = self.args(["-z", "--stdin", "filter"]).input(crate::tree::nul_separated(paths)).bytes()?;
        let fields: Vec<_> = answers.split(|byte| *byte == 0).collect();
        Ok(fields.chunks_exact(3).filter(|answer| is_wanted(&text(answer[2]))).map(|answer| answer[0].into()).collect())
    }
}
