//! Files that the user wrote and no machine can see yet.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs::File;
use std::io::Read;

use shiftwork_core::item::Problem;
use shiftwork_core::text::{printable, shell_word};
use shiftwork_core::{Error, Result};
use shiftwork_git::Git;
use shiftwork_lease::Oid;

use super::conventions::Conventions;
use super::folder::{Folder, View};
use super::task::{MAX_FILE_BYTES, ParsedFile};
use super::{commit_log, history};

impl Folder {
    pub fn unpushed(&self) -> Result<Vec<Problem>> {
        let View { base, tip, snapshot } = self.view()?;
        let repo = &self.remote.repo;
        let conventions = &snapshot.queue.conventions;
        let dirs = &snapshot.queue.conventions.dirs();
        let fork = repo.git(["merge-base", "HEAD", tip.as_str()]).oid().ok();
        let tracked = match &fork {
            Some(fork) => {
                let changed = ["diff-index", "-z", "--name-only", "--no-renames", fork.as_str(), "--"];
                // With its threads, git would crowd out the work that the user is waiting for.
                Git::with_settings(repo.root(), &["core.preloadIndex=false"], changed)
            }
            None => repo.git(["ls-files", "-z", "--cached", "--"]),
        };
        let mut paths = names(tracked.args(dirs))?;
        paths.extend(names(repo.git(["ls-files", "-z", "--others", "--exclude-standard", "--"]).args(dirs))?);
        paths.retain(|path| {
            conventions.holds(path) && !path.contains(['\n', '\r']) && self.is_queued(path, conventions)
        });
        if paths.is_empty() {
            return Ok(vec![]);
        }
        // Hashed as git would store them, so converted line ends are no change.
        let request: String = paths.iter().map(|path| format!("./{path}\n")).collect();
        let hashes = repo.git(["hash-object", "--stdin-paths"]).input(request).text()?;
        let blobs = |commit: Option<&Oid>| -> Result<HashMap<String, Oid>> {
            let entries = commit.map(|commit| repo.list_files(commit, dirs)).transpose()?;
            Ok(entries.into_iter().flatten().map(|entry| (entry.path, entry.oid)).collect())
        };
        let at_fork = blobs(fork.as_ref())?;
        let committed = blobs(repo.resolve("HEAD").as_ref())?;
        let range = fork.map_or(tip.to_string(), |fork| format!("{fork}..{tip}"));
        let since = history::versions(commit_log::read(repo, &range, dirs)?);
        let on_base: HashSet<_> = snapshot.queue.files.iter().map(|file| file.path()).collect();
        let problem = |(path, hash): (&String, &str)| {
            let blob = Oid::new(hash);
            let mut later = since.get(path).into_iter().flatten().map(|version| &version.blob);
            if at_fork.get(path) == Some(&blob) || later.any(|later| *later == blob) {
                return None;
            }
            let name = printable(path).into_owned();
            let what = if on_base.contains(path.as_str()) { "has changes that are" } else { "is" };
            let hint = match committed.get(path) == Some(&blob) {
                true => format!("It is committed: push it to `{base}`."),
                false => format!("Run `git add {}`, commit, and push to `{base}`.", shell_word(&name)),
            };
            let message = format!(
                "{name} {what} not pushed, and Shiftwork reads {}s from the remote",
                conventions.statuses.noun()
            );
            Some(Problem { name, error: Error::failed(message).hint(hint) })
        };
        Ok(paths.iter().zip(hashes.lines()).filter_map(problem).collect())
    }

    fn is_queued(&self, path: &str, conventions: &Conventions) -> bool {
        let path = self.remote.repo.root().join(path);
        let mut bytes = vec![];
        path.symlink_metadata().is_ok_and(|meta| meta.is_file())
            && File::open(path).and_then(|file| file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)).is_ok()
            && ParsedFile::of(&bytes, conventions) != ParsedFile::Prose
    }
}

fn names(git: Git) -> Result<BTreeSet<String>> {
    Ok(git.fields()?.iter().map(|name| String::from_utf8_lossy(name).into_owned()).collect())
}
