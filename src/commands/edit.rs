use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::Command;

use clap::Args;
use serde_json::json;
use shiftwork_core::input::Limit;
use shiftwork_core::text::{fingerprint, shell_word};
use shiftwork_core::{Error, Result};
use shiftwork_lease::RefStore;

use super::no_such_item;
use super::why::what_comes_next;
use crate::context::Context;
use crate::project::Project;
use crate::ui::Output;

#[derive(Args)]
pub struct Edit {
    /// The item. Inside its worktree it can be left out
    item: Option<String>,
    /// Read the file's whole new text from stdin, and start no editor
    #[arg(long)]
    stdin: bool,
    /// The fingerprint that the file must still have
    #[arg(long, hide = true)]
    was: Option<String>,
}

impl Edit {
    pub fn run(self, context: &Context) -> Result<Output> {
        let project = context.project()?;
        let engine = project.engine()?;
        let tracker = project.tracker()?;
        project.store.sync()?;
        let id = project.item(self.item.as_deref())?;
        let item =
            tracker.get(&id)?.ok_or_else(|| no_such_item(&id)).inspect_err(|it| project.warn_if_not_found(it))?;
        let old = tracker.file_text(&id)?.ok_or_else(|| {
            Error::misconfigured(format!("{id} is not a file in the repository"))
                .hint(format!("Edit it at {}. The agent follows your edit.", item.location))
        })?;
        if self.was.is_some_and(|was| was != fingerprint([&old])) {
            return Err(Error::failed(format!("{id} has been changed meanwhile")).hint("Edit it again, as it is now."));
        }
        let mut draft = tempfile::Builder::new().suffix(".md").tempfile().map_err(Error::io(&std::env::temp_dir()))?;
        let new = if self.stdin {
            Limit::File.read("the text on stdin", std::io::stdin())?
        } else {
            draft.write_all(old.as_bytes()).map_err(Error::io(draft.path()))?;
            draft.disable_cleanup(true);
            in_editor(&project, draft.path())?
        };
        let is_changed = new != old;
        let written = match new.trim() {
            "" => Err(Error::misconfigured("the new text is empty").hint("To drop the item, run `shiftwork close`.")),
            _ if is_changed => engine.edit(&item, &old, &new),
            _ => Ok(()),
        };
        if written.is_err() && !self.stdin {
            let again = format!("shiftwork edit {} --stdin <{}", shell_word(id.as_str()), draft.path().display());
            context.ui.warn(&format!("your text is kept. Once it is right, run `{again}`"));
        }
        written?;
        draft.disable_cleanup(false);
        let text = match is_changed {
            true => {
                format!("{} {id}.{}", context.did("Edited", "edit"), what_comes_next(context, &engine, &(&id).into()))
            }
            false => format!("{id} is unchanged."),
        };
        Ok(Output::new(text, json!({"id": id, "changed": is_changed, "dry_run": context.dry_run})))
    }
}

/// Opens the file in the editor that git would use, and reads what is saved.
fn in_editor(project: &Project<'_>, path: &Path) -> Result<String> {
    let hint = "Set EDITOR, or give the new text with --stdin.";
    let named = Command::new("git").args(["var", "GIT_EDITOR"]).current_dir(project.repo.root()).output();
    let named = named.ok().filter(|output| output.status.success());
    let editor = named.ok_or_else(|| Error::misconfigured("no editor is set").hint(hint))?.stdout;
    let script = format!("{} \"$1\"", String::from_utf8_lossy(&editor).trim());
    let status = Command::new("sh").args(["-c", &script, "editor"]).arg(path).status().map_err(Error::io(path))?;
    if !status.success() {
        let message = format!("the editor ended with {status}, so nothing was changed");
        return Err(Error::failed(message).hint(format!("What you saved is in {}.", path.display())));
    }
    Limit::File.read("the edited file", fs::File::open(path).map_err(Error::io(path))?)
}
