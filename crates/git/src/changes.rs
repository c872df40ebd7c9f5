//! Reading a change file by file, and putting commits together from it and its base.

use shiftwork_core::Result;
use shiftwork_core::evidence::{Content, FileChange, MAX_FILE_BYTES, MAX_FILES_READ, Overlay};
use shiftwork_lease::Oid;

use crate::Repo;
use crate::objects::Blob;
use crate::tree::{Edit, File, GitPath, PATHS_AT_ONCE, text};

/// Of all the files of one change together.
const MAX_BYTES_READ: usize = 64 << 20;
const MAX_COMMITS_TOLD: usize = 20;
const PLAIN: &str = "100644";

struct Difference {
    path: GitPath,
    /// Before and after.
    files: [Option<File>; 2],
}

impl Repo {
    fn differences(&self, from: &Oid, to: &Oid) -> Result<Vec<Difference>> {
        let fields =
            self.diff_tree(["--raw", "--no-renames", "--no-abbrev", "-z", from.as_str(), to.as_str()]).fields()?;
        let difference = |[about, path]: &[Vec<u8>; 2]| {
            let about = text(about);
            let words: Vec<_> = about.trim_start_matches(':').split(' ').collect();
            let file = |side: usize| {
                let mode = words.get(side).filter(|mode| **mode != "000000")?;
                Some(File { mode: (*mode).into(), blob: Oid::new(*words.get(side + 2)?) })
            };
            Difference { path: path.clone(), files: [file(0), file(1)] }
        };
        Ok(fields.as_chunks().0.iter().map(difference).collect())
    }

    pub(crate) fn file_changes(
        &self,
        from: &Oid,
        to: &Oid,
        rank: &dyn Fn(&str) -> Option<u8>,
    ) -> Result<Vec<FileChange>> {
        let differences = self.differences(from, to)?;
        let unread = |file: &Option<File>| if file.is_some() { Content::Opaque } else { Content::Absent };
        let change = |Difference { path, files: [before, after] }: &Difference| FileChange {
            path: text(path),
            before: unread(before),
            after: unread(after),
        };
        let mut changes: Vec<_> = differences.iter().map(change).collect();
        let mut ranked: Vec<_> =
            changes.iter().enumerate().filter_map(|(at, it)| Some((rank(&it.path)?, at))).collect();
        ranked.sort_unstable();
        let mut wanted = vec![];
        for (_, at) in ranked.into_iter().take(MAX_FILES_READ) {
            let files = differences[at].files.iter().enumerate();
            wanted.extend(
                files.filter_map(|(side, file)| {
                    Some((at, side, file.as_ref().filter(|it| it.mode.starts_with("100"))?))
                }),
            );
        }
        let mut left = MAX_BYTES_READ;
        let names = wanted.iter().map(|(.., file)| file.blob.to_string());
        let contents = self.map_blobs(names, MAX_FILE_BYTES, |blob| match blob {
            Blob::Whole(bytes) if bytes.len() <= left && !bytes.contains(&0) => {
                left -= bytes.len();
                Content::Text(text(bytes))
            }
            _ => Content::Opaque,
        })?;
        for ((at, side, _), content) in wanted.into_iter().zip(contents) {
            *(if side == 0 { &mut changes[at].before } else { &mut changes[at].after }) = content;
        }
        Ok(changes)
    }

    pub(crate) fn text_at(&self, commit: &Oid, path: &str) -> Result<Option<String>> {
        let name = (!path.contains(char::is_control)).then(|| format!("{commit}:{path}"));
        Ok(self.map_blobs(name.into_iter(), MAX_FILE_BYTES, |blob| blob.bytes().map(text))?.pop().flatten())
    }

    pub(crate) fn overlay(&self, under: &Oid, other: &Oid, overlays: &[(String, Overlay)]) -> Result<Oid> {
        let overlays: std::collections::HashMap<_, _> = overlays.iter().map(|(path, it)| (path.as_str(), it)).collect();
        let mut edits = vec![];
        for Difference { path, files: [_, theirs] } in self.differences(under, other)? {
            let edit = match overlays.get(&*text(&path)) {
                None => continue,
                Some(Overlay::Other) => theirs.map_or(Edit::Remove, Edit::Put),
                Some(Overlay::Text(content)) => {
                    Edit::Put(File { mode: PLAIN.into(), blob: self.write_blob(content.as_bytes())? })
                }
            };
            edits.push((path, edit));
        }
        self.temporary_commit(&self.edit_tree(&self.tree_of(under)?, &edits)?, std::slice::from_ref(under))
    }

    pub(crate) fn commits_touching(&self, ours: &Oid, theirs: &Oid, paths: &[String]) -> Result<String> {
        let limit = format!("--max-count={MAX_COMMITS_TOLD}");
        let log =
            self.git(["log", "--no-merges", &limit, "--format=commit %h%n%B", &format!("{ours}..{theirs}"), "--"]);
        log.args(paths.iter().take(PATHS_AT_ONCE)).text()
    }
}
