//! Source files that git ignores. The checks can read them, and no commit or checkpoint has them.

use shiftwork_core::Result;
use shiftwork_core::change::is_source;
use shiftwork_lease::Oid;

use super::ItemContext;
use super::notes::Notes;
use crate::Author;

/// In each ignored folder.
const MAX_FILES_LOOKED_AT: usize = 200;

/// For each ignored file or folder, the files in it that seem to be source.
pub(super) fn source_files(cx: &ItemContext, notes: &Notes) -> Result<Vec<Vec<String>>> {
    let is_new = |path: &String| !notes.is_or_was_private(path);
    let source_in = |entry: String| {
        let files = cx.folder.files_in(&entry, MAX_FILES_LOOKED_AT).into_iter();
        files.filter(|path| is_new(path) && is_source(path)).collect()
    };
    Ok(cx.folder.ignored()?.into_iter().filter(is_new).map(source_in).collect())
}

/// A commit that adds them to the worktree's last one, if there are any.
pub(super) fn commit(cx: &ItemContext, notes: &Notes) -> Result<Option<Oid>> {
    let Some(position) = &notes.position else { return Ok(None) };
    let files = source_files(cx, notes)?.concat();
    if files.is_empty() {
        return Ok(None);
    }
    let repo = cx.repo();
    let tree = cx.folder.tree_with(&repo.tree_of(&position.head)?, &Vec::from_iter(&files))?;
    let message = format!("The source files of {} that git ignores", cx.id);
    repo.commit_tree(&tree, std::slice::from_ref(&position.head), &Author::shiftwork(), &message).oid().map(Some)
}
