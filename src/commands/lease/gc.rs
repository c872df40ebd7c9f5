use clap::Args;
use jiff::Timestamp;
use serde_json::json;
use shiftwork_core::config::Span;
use shiftwork_core::item::Problem;
use shiftwork_core::text::plural;
use shiftwork_core::{Error, ErrorKind, Result};
use shiftwork_git::GitStore;
use shiftwork_lease::fold::{FoldError, Kind};

use crate::context::Context;
use crate::ui::Output;

pub const OLD: Span = Span::seconds(7 * 86_400);
/// From here on, git needs more than a few seconds to delete them.
const MANY: usize = 5000;

#[derive(Args)]
pub struct Gc {
    /// Fold what has not changed for this long. The default is 7d
    #[arg(long, value_name = "DURATION")]
    older_than: Option<Span>,
}

impl Gc {
    pub fn run(self, context: &Context, store: &GitStore) -> Result<Output> {
        let folds = store.folds();
        let now = Timestamp::now();
        let age = self.older_than.unwrap_or(OLD).0;
        let mut lines = vec![];
        let mut folded = vec![];
        let mut errors = vec![];
        for kind in Kind::ALL {
            let count = folds.foldable(kind, now, age).len();
            if count == 0 {
                continue;
            } else if count > MANY && !context.dry_run {
                context
                    .ui
                    .remark(&format!("Git takes minutes to delete {count} refs. You can stop this and go on later."));
            }
            match if context.dry_run { Ok(()) } else { folds.gc(kind, now, age) } {
                Ok(()) => {
                    let did = context.did("Folded", "fold");
                    let refs = plural(count, "ref");
                    lines.push(format!("{did} {refs} from {} into {}.", kind.prefix, kind.fold));
                    folded.push(json!({"ref": kind.fold, "count": count}));
                }
                Err(error) => {
                    let error = explain(error);
                    context.ui.problem(&Problem { name: kind.prefix.into(), error: error.clone() });
                    errors.push(json!({"ref": kind.fold, "reason": error.message}));
                }
            }
        }
        if lines.is_empty() {
            lines.push(
                if errors.is_empty() { "Nothing is old enough to fold." } else { "Folding did not finish." }.into(),
            );
        }
        Ok(Output::lines(lines, json!({"folded": folded, "errors": errors})).failing_if(!errors.is_empty()))
    }
}

fn explain(error: FoldError) -> Error {
    let message = error.to_string();
    match error {
        FoldError::Damaged { fold, .. } => {
            Error::failed(message).hint(format!("Push a commit onto {fold} that has its last readable `refs` file."))
        }
        FoldError::Refused(_) => Error::failed(message)
            .hint("Nothing is lost. Allow this account to create, update and delete refs/sdlc/*, and run this again."),
        FoldError::Outraced | FoldError::Unknown(_) => {
            Error::new(ErrorKind::Transient, message).hint("Nothing is lost. Run this again.")
        }
        FoldError::Store(error) => error.into(),
    }
}
