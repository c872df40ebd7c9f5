//! Source files that git ignores. The checks can read them, and no commit or checkpoint has them.

use std::collections::HashMap;

use shiftwork_core::Result;
use shiftwork_core::change::{is_tool_output, is_written_source};
use shiftwork_lease::Oid;

use super::ItemContext;
use super::notes::Notes;
use crate::Author;
use crate::tree::prefixes;

/// For each ignored file or folder, the files in it that seem to be source.
pub(super) fn source_files(cx: &ItemContext, notes: &Notes) -> Result<Vec<Vec<String>>> {
    let mut judged = HashMap::new();
    let mut may_hold_work = |folder: &str| {
        *judged.entry(folder.to_owned()).or_insert_with(|| !is_tool_output(folder, |it| cx.folder.names_in(it)))
    };
    let is_new = |path: &String| !notes.is_or_was_private(path);
    let mut found = vec![];
    for entry in cx.folder.ignored()?.into_iter().filter(is_new) {
        if prefixes(&entry).filter(|path| path.ends_with('/')).all(&mut may_hold_work) {
            let files = cx.folder.walk(&entry, &mut may_hold_work);
            found.push(files.filter(|path| is_written_source(path) && is_new(path)).collect());
        }
    }
    Ok(found)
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
