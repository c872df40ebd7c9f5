//! A worktree's files, as the user's own clone sees them through an index that only Shiftwork writes.
//!
//! No git that Shiftwork starts outside the sandbox reads the config or the hooks of the item's repository.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs::{self, Metadata, Permissions};
use std::iter;
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use shiftwork_core::Result;
use shiftwork_core::change::Screen;
use shiftwork_core::change::submodule::is_plain_path;
use shiftwork_lease::Oid;

use super::repository::EXCLUDE;
use crate::layout::LFS;
use crate::lfs::LfsStore;
use crate::tree::{Edit, File, GITLINK, GitPath, c_quoted, nul_separated, os_path, text};
use crate::untrusted::is_real_folder;
use crate::{Git, Repo, lfs};

const PLAIN: &str = "100644";
const EXECUTABLE: &str = "100755";

/// Each of the user's settings that could make git overlook a file, leave one out or refuse one.
const SETTINGS: &[&str] = &[
    "core.sparseCheckout=false",
    "index.sparse=false",
    "core.splitIndex=false",
    "core.untrackedCache=false",
    "core.ignoreStat=false",
    "core.checkStat=default",
    "core.trustctime=true",
    "core.safecrlf=false",
    "submodule.recurse=false",
];

pub(super) struct Folder {
    pub repo: Repo,
    pub path: PathBuf,
    pub index: PathBuf,
    /// A config file with the filters that setup installed. It may be missing.
    pub settings: PathBuf,
    /// A config file that puts each filter in the sandbox, bar that of Git LFS, which it keeps from the branch's settings.
    /// It may be missing.
    pub confined_filters: PathBuf,
    /// The file system records who may execute a file, whatever `core.fileMode` says.
    pub has_modes: bool,
    pub is_submodule: bool,
}

/// The index that the agent uses, and the trusted git folder with which to read it.
pub(super) struct AgentIndex {
    pub file: PathBuf,
    pub git_dir: PathBuf,
}

/// How the files differ from Shiftwork's index. The agent's index says only which files are tracked.
#[derive(Default)]
pub(super) struct Scan {
    pub modified: Vec<GitPath>,
    /// Deleted, or ignored and no longer tracked.
    pub removed: Vec<GitPath>,
    pub added: Vec<Added>,
    /// Folders that are repositories of their own, each with its final slash.
    pub nested: Vec<String>,
    /// The submodules that the agent's index has, each with its commit there.
    pub gitlinks: BTreeMap<String, Oid>,
    pub unmerged: BTreeSet<String>,
    /// Tracked files that a sparse checkout keeps off the disk.
    pub hidden: Vec<(GitPath, File)>,
    /// The agent's entries that differ from ours, for files that are on the disk.
    pub staged: Vec<(GitPath, File)>,
}

impl Scan {
    pub fn is_added(&self, path: &[u8]) -> bool {
        self.added.binary_search_by(|added| added.path[..].cmp(path)).is_ok()
    }

    /// The same with `folder` before each path. It leaves out what only the agent's index knows.
    pub fn below(self, folder: &str) -> Self {
        let full = |path: GitPath| [folder.as_bytes(), b"/", &path].concat();
        Self {
            modified: self.modified.into_iter().map(full).collect(),
            removed: self.removed.into_iter().map(full).collect(),
            added: self.added.into_iter().map(|added| Added { path: full(added.path), ..added }).collect(),
            nested: self.nested.iter().map(|path| format!("{folder}/{path}")).collect(),
            gitlinks: self.gitlinks.into_iter().map(|(path, commit)| (format!("{folder}/{path}"), commit)).collect(),
            ..Self::default()
        }
    }

    pub fn extend(&mut self, other: Self) {
        self.modified.extend(other.modified);
        self.removed.extend(other.removed);
        self.added.extend(other.added);
        self.added.sort_by(|one, other| one.path.cmp(&other.path));
        self.nested.extend(other.nested);
    }
}

pub(super) struct Added {
    pub path: GitPath,
    pub size: u64,
    /// The agent has added it to git.
    pub is_tracked: bool,
    /// It is large, and Git LFS takes it.
    pub is_in_lfs: bool,
}

impl Folder {
    pub fn new(repo: Repo, path: PathBuf, index: PathBuf) -> Self {
        let head = fs::metadata(repo.git_dir().join("HEAD"));
        let has_modes = head.is_ok_and(|meta| meta.permissions().mode() & 0o111 == 0);
        Self {
            repo,
            path,
            settings: index.with_extension("config"),
            confined_filters: index.with_extension("filters"),
            index,
            has_modes,
            is_submodule: false,
        }
    }

    pub fn git<S: AsRef<OsStr>>(&self, args: impl IntoIterator<Item = S>) -> Git {
        let modes = if self.has_modes { "core.fileMode=true" } else { "core.fileMode=false" };
        let by_setup = format!("include.path={}", self.settings.display());
        let confined = format!("include.path={}", self.confined_filters.display());
        Git::with_settings(&self.path, &[SETTINGS, &[modes, &by_setup, &confined]].concat(), args)
            .env("GIT_DIR", self.repo.git_dir())
            .env("GIT_WORK_TREE", &self.path)
            .env("GIT_INDEX_FILE", &self.index)
    }

    /// `None` unless git could add the path as a file.
    pub fn file(&self, path: &[u8]) -> Option<Metadata> {
        let path = os_path(path);
        let is_plain = |part| matches!(part, Component::Normal(name) if !name.eq_ignore_ascii_case(".git"));
        let mut folders = path.ancestors().skip(1).filter(|folder| *folder != Path::new(""));
        if !path.components().all(is_plain) || folders.any(|folder| self.path.join(folder).is_symlink()) {
            return None;
        }
        fs::symlink_metadata(self.path.join(path)).ok().filter(|meta| meta.is_file() || meta.is_symlink())
    }

    pub fn scan(&self, agent: &AgentIndex) -> Result<Scan> {
        let mut ours: BTreeMap<GitPath, (bool, Option<File>)> = BTreeMap::new();
        for line in self.git(["ls-files", "-z", "-t", "--stage", "--cached", "--modified"]).fields()? {
            let (path, entry) = parse_entry(&line);
            ours.entry(path.into()).or_insert((false, entry)).0 |= line[0] == b'C';
        }
        let list = || self.git(["ls-files", "-z", "-t", "--stage", "--others", "--exclude-standard"]);
        let mut theirs = None;
        if fs::symlink_metadata(&agent.file).is_ok_and(|meta| meta.is_file()) {
            let mut listing = list().env("GIT_DIR", &agent.git_dir).env("GIT_INDEX_FILE", &agent.file);
            let excluded = agent.file.with_file_name(EXCLUDE);
            if fs::symlink_metadata(&excluded).is_ok_and(|meta| meta.is_file()) {
                listing = listing.args([OsStr::new("--exclude-from"), excluded.as_os_str()]);
            }
            theirs = listing.borrowing(agent.file.parent().unwrap_or(&agent.git_dir)).fields().ok();
        }
        let mut scan = Scan::default();
        let mut seen = BTreeSet::new();
        let mut suspects = vec![];
        for line in theirs.map_or_else(|| list().fields(), Ok)? {
            let (path, entry) = parse_entry(&line);
            if line[0] == b'M' {
                scan.unmerged.insert(text(path));
            }
            if !seen.insert(path.to_vec()) {
                continue;
            }
            let (is_modified, known) = ours.remove(path).unzip();
            if let Some(entry) = entry.as_ref().filter(|entry| entry.mode == GITLINK)
                && let Ok(name) = str::from_utf8(path)
                && is_plain_path(name)
                && (line[0] == b'S' || is_real_folder(&self.path, name))
            {
                let known = known.flatten();
                scan.removed.extend(known.iter().filter(|known| known.mode != GITLINK).map(|_| path.to_vec()));
                // In a conflict the first entry is the common ancestor's.
                let entry = if line[0] == b'M' { known.as_ref().unwrap_or(entry) } else { entry };
                scan.gitlinks.insert(name.into(), entry.blob.clone());
                continue;
            }
            if let Some(entry) = &entry
                && line[0] == b'H'
                && [PLAIN, EXECUTABLE].contains(&entry.mode.as_str())
                && known.as_ref().and_then(Option::as_ref) != Some(entry)
                && self.file(path).is_some_and(|meta| meta.is_file())
            {
                scan.staged.push((path.into(), entry.clone()));
            }
            if is_modified == Some(false) {
                continue;
            }
            match (self.file(path), entry) {
                (Some(meta), _) if is_modified.is_some() => {
                    scan.modified.push(path.into());
                    let mode = if meta.permissions().mode() & 0o100 == 0 { PLAIN } else { EXECUTABLE };
                    let same_kind = known.flatten().filter(|known| meta.is_file() && known.mode == mode);
                    suspects.extend(same_kind.map(|known| (path.to_vec(), known.blob)));
                }
                (Some(meta), entry) => {
                    let is_tracked = entry.is_some();
                    scan.added.push(Added { path: path.into(), size: meta.len(), is_tracked, is_in_lfs: false });
                }
                (None, Some(entry)) if line[0] == b'S' => scan.hidden.push((path.into(), entry)),
                (None, _) if is_modified.is_some() => scan.removed.push(path.into()),
                (None, _) if path.ends_with(b"/") => scan.nested.push(text(path)),
                (None, _) => {}
            }
        }
        if self.is_submodule || LfsStore::of(&self.repo).is_in_use() {
            let untouched = self.as_stored(suspects);
            scan.modified.retain(|path| !untouched.contains(path));
        }
        scan.removed.extend(ours.into_keys());
        scan.added.sort_by(|one, other| one.path.cmp(&other.path));
        Ok(scan)
    }

    /// Those of `files` that have the very bytes of their blobs. Git takes such a file for modified if it was committed
    /// against its attributes, as by someone without git-lfs.
    fn as_stored(&self, files: Vec<(GitPath, Oid)>) -> BTreeSet<GitPath> {
        let paths: Vec<_> = files.iter().map(|(path, _)| &path[..]).collect();
        // It fails if the agent deletes one at this moment, and then all count as modified.
        let blobs = self.hash(&paths, &["--no-filters"]).unwrap_or_default();
        files.into_iter().zip(blobs).filter(|((_, known), blob)| known == blob).map(|((path, _), _)| path).collect()
    }

    /// Those of `paths` that Git LFS takes.
    pub fn in_lfs(&self, paths: &[&[u8]]) -> Result<BTreeSet<GitPath>> {
        self.git(["check-attr"]).with_filter(paths, |name| name == LFS && lfs::is_installed())
    }

    pub fn mark_large_files(&self, scan: &mut Scan, screen: &Screen) -> Result<()> {
        let large = scan.added.iter().filter(|added| screen.is_large(added.size)).map(|added| &added.path[..]);
        let in_lfs = self.in_lfs(&Vec::from_iter(large))?;
        scan.added.iter_mut().for_each(|added| added.is_in_lfs = in_lfs.contains(&added.path));
        Ok(())
    }

    /// The ignored files, with a folder that is itself ignored as one entry.
    pub fn ignored(&self) -> Result<Vec<String>> {
        let listed =
            self.git(["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"]).fields()?;
        let listed: Vec<_> = listed.iter().map(|path| text(path)).collect();
        // Git also lists a folder that merely holds nothing else, and then what is in it.
        let is_listed_within = |at: usize| {
            listed[at].ends_with('/') && listed.get(at + 1).is_some_and(|next| next.starts_with(&listed[at]))
        };
        Ok((0..listed.len()).filter(|at| !is_listed_within(*at)).map(|at| listed[at].clone()).collect())
    }

    /// The files at or below an entry of [`Self::ignored`].
    pub fn files_in(&self, entry: &str) -> impl Iterator<Item = String> {
        self.walk(entry, |_| true)
    }

    /// The same, but only in the folders that `enters` accepts.
    pub fn walk(&self, entry: &str, mut enters: impl FnMut(&str) -> bool) -> impl Iterator<Item = String> {
        let mut pending = vec![entry.to_owned()];
        iter::from_fn(move || {
            loop {
                let path = pending.pop()?;
                if !path.ends_with('/') {
                    return Some(path);
                }
                if enters(&path) {
                    pending.extend(self.names_in(&path).iter().map(|name| format!("{path}{name}")));
                }
            }
        })
    }

    /// A folder's name has its final slash.
    pub fn names_in(&self, folder: &str) -> Vec<String> {
        let name = |entry: fs::DirEntry| {
            let slash = if entry.file_type().is_ok_and(|kind| kind.is_dir()) { "/" } else { "" };
            format!("{}{slash}", entry.file_name().to_string_lossy())
        };
        fs::read_dir(self.path.join(folder)).into_iter().flatten().flatten().map(name).collect()
    }

    /// The blob that each file would be as a new one.
    pub fn hash(&self, paths: &[&[u8]], options: &[&str]) -> Result<Vec<Oid>> {
        if paths.is_empty() {
            return Ok(vec![]);
        }
        let request: String = paths.iter().map(|path| c_quoted(path) + "\n").collect();
        let blobs = self.git(["hash-object", "--stdin-paths"]).args(options).input(request);
        Ok(blobs.text()?.lines().map(Oid::new).collect())
    }

    /// `tree` with these files added, if they are still there.
    pub fn tree_with(&self, tree: &Oid, paths: &[&String]) -> Result<Oid> {
        let paths: Vec<_> = paths
            .iter()
            .map(|path| path.as_bytes())
            .filter(|path| self.file(path).is_some_and(|meta| meta.is_file()))
            .collect();
        let put = |(path, blob): (&&[u8], Oid)| (path.to_vec(), Edit::Put(File { mode: PLAIN.into(), blob }));
        self.repo.edit_tree(tree, &paths.iter().zip(self.hash(&paths, &["-w"])?).map(put).collect::<Vec<_>>())
    }

    /// `git add --renormalize` and `--chmod` change only an index. Gives those of the agent's entries that are true to
    /// their files. With `modes_from_index`, a file that its entry makes executable becomes so.
    pub fn accept_staged(&self, staged: Vec<(GitPath, File)>, modes_from_index: bool) -> Result<Vec<(GitPath, File)>> {
        let paths: Vec<_> = staged.iter().map(|(path, _)| &path[..]).collect();
        // It fails if the agent deletes one at this moment, and then the files alone will do.
        let blobs = self.hash(&paths, &["-w"]).unwrap_or_default();
        let mut accepted = vec![];
        for ((path, entry), blob) in staged.into_iter().zip(blobs) {
            let Some(meta) = self.file(&path) else { continue };
            let bits = meta.permissions().mode();
            let mut is_executable = self.has_modes && bits & 0o100 != 0;
            if (modes_from_index || !self.has_modes) && entry.mode == EXECUTABLE && !is_executable {
                is_executable = true;
                // Some file systems have no modes to set.
                let _ = fs::set_permissions(self.path.join(os_path(&path)), Permissions::from_mode(bits | 0o111));
            }
            if entry.blob == blob {
                accepted.push((path, File { mode: if is_executable { EXECUTABLE } else { PLAIN }.into(), blob }));
            }
        }
        Ok(accepted)
    }

    /// Brings the index up to date for these paths, and returns its tree.
    pub fn stage(&self, removed: &[GitPath], present: &[GitPath], entries: &[(GitPath, File)]) -> Result<Oid> {
        if !removed.is_empty() {
            self.git(["update-index", "--force-remove", "-z", "--stdin"]).input(nul_separated(removed)).run()?;
        }
        if !entries.is_empty() {
            let entry =
                |(path, file): &(GitPath, File)| [format!("{} {}\t", file.mode, file.blob).as_bytes(), path].concat();
            self.git(["update-index", "-z", "--index-info"]).input(nul_separated(entries.iter().map(entry))).run()?;
        }
        if !present.is_empty() {
            let update = self.git(["update-index", "--add", "--remove", "--replace", "-z", "--stdin"]);
            update.input(nul_separated(present)).run()?;
        }
        self.git(["write-tree"]).oid()
    }
}

/// A tag, then either a path or `mode id stage`, a tab and a path.
fn parse_entry(line: &[u8]) -> (&[u8], Option<File>) {
    let rest = &line[2..];
    if line[0] == b'?' {
        return (rest, None);
    }
    let Some(tab) = rest.iter().position(|byte| *byte == b'\t') else { return (rest, None) };
    let about = text(&rest[..tab]);
    let mut words = about.split(' ');
    let entry = words.next().zip(words.next()).map(|(mode, blob)| File { mode: mode.into(), blob: Oid::new(blob) });
    (&rest[tab + 1..], entry)
}
