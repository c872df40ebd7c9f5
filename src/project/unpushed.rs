//! What the user's checkout has and the remote lacks, so that no agent sees it.

use shiftwork_core::config::ForgeKind;
use shiftwork_core::item::Problem;
use shiftwork_core::text::plural;
use shiftwork_core::{Error, ErrorKind};
use shiftwork_lease::refs;

use super::Project;

impl Project<'_> {
    /// An adapter that cannot be opened is reported by whatever needs it.
    pub fn unpushed(&self) -> Vec<Problem> {
        self.engine_with_prds().or_else(|_| self.engine()).map(|engine| engine.unpushed()).unwrap_or_default()
    }

    /// Agents start from the remote's base, which is easy to forget when that remote is on this machine.
    pub fn unpushed_commits(&self) -> Option<Problem> {
        if self.config().forge != ForgeKind::Local {
            return None;
        }
        let base = (self.base)().ok()?;
        let range = format!("{}..{}", self.store.branch(&base)?, refs::head(&base));
        let count: usize = self
            .repo
            .git(["rev-list", "--count", &range, "--"])
            .text()
            .ok()?
            .parse()
            .ok()
            .filter(|count| *count > 0)?;
        let error = Error::failed(format!(
            "{base} has {} that the remote lacks, and agents work without them",
            plural(count, "commit")
        ));
        Some(Problem { name: base, error: error.hint("Run `git pull --rebase` and `git push`.") })
    }

    pub fn warn_of_unpushed(&self) {
        self.unpushed().iter().for_each(|problem| self.context.ui.problem(problem));
        self.unpushed_commits().iter().for_each(|problem| self.context.ui.problem(problem));
    }

    /// An item that is not found may be a file that is not pushed.
    pub fn warn_if_not_found(&self, error: &Error) {
        if error.kind == ErrorKind::NotFound {
            self.warn_of_unpushed();
        }
    }
}
