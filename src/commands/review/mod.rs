mod merge;
mod show;
mod walk;

use std::collections::HashMap;

use clap::{Args, Subcommand, ValueEnum};
use shiftwork_core::config::ForgeKind;
use shiftwork_core::ports::Forge;
use shiftwork_core::pull::{CheckState, FeedbackKind, PullRequest};
use shiftwork_core::summary::LedgerSummary;
use shiftwork_core::{Error, Result, wording};
use shiftwork_lease::footer::Footer;
use shiftwork_lease::{Oid, PrNumber, RefStore, Subject, refs};

use self::show::{list, show, summary};
use super::why::what_comes_next;
use crate::context::Context;
use crate::ui::Output;

#[derive(Args)]
pub struct Review {
    /// With none, it walks you through all that waits for you
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(Subcommand)]
enum Action {
    /// List the pull requests, open ones first
    List {
        /// Show merged and closed ones in the table too
        #[arg(long)]
        all: bool,
    },
    /// Show a pull request with its discussion and its diff
    Show { pr: PrNumber },
    /// Comment on a pull request. The agent answers
    Comment(CommentArgs),
    /// Ask for changes
    RequestChanges(CommentArgs),
    /// Approve a pull request's present change. A request in the text is shown as open, and starts no round
    Approve {
        pr: PrNumber,
        text: Vec<String>,
        /// Approve only if its branch is still at this commit, given in full
        #[arg(long, value_name = "COMMIT", value_parser = full_commit)]
        head: Option<Oid>,
    },
    /// Report the result of a check on the pull request's present commit
    Check {
        pr: PrNumber,
        /// The name of the check
        name: String,
        state: CheckStateArg,
        /// Its output, which the agent gets if it failed
        #[arg(long, allow_hyphen_values = true)]
        log: Option<String>,
    },
    /// Verify pull requests against their base and merge them, parents first. It works on every forge
    Merge(merge::Merge),
    /// Close a pull request without merging it
    Close {
        pr: PrNumber,
        /// Why. It stays with the pull request, and `why` shows it
        reason: Vec<String>,
    },
}

#[derive(Args)]
struct CommentArgs {
    pr: PrNumber,
    /// The file that it is about
    #[arg(long)]
    file: Option<String>,
    /// The line of that file
    #[arg(long, requires = "file")]
    line: Option<u32>,
    #[arg(required = true, num_args = 1..)]
    text: Vec<String>,
}

#[derive(Clone, Copy, ValueEnum)]
enum CheckStateArg {
    Pending,
    Passed,
    Failed,
}

fn full_commit(text: &str) -> Result<Oid, String> {
    crate::diff::commit_id(text)
        .ok_or_else(|| "it is not a full commit id. `review show --json` has it in `head`".into())
}

impl Review {
    pub fn run(self, context: &Context) -> Result<Output> {
        let Some(action) = self.action else { return walk::run(context) };
        let project = context.project()?;
        if project.config().forge != ForgeKind::Local && !matches!(action, Action::Merge(_)) {
            return Err(Error::misconfigured("this command is for the built-in forge, and this project uses another")
                .hint("Review on your forge's own pages. Only `review merge` works on every forge."));
        }
        project.store.sync()?;
        let forge = project.local_forge();
        let existing = |pr: PrNumber| {
            forge.snapshot(pr)?.ok_or_else(|| {
                Error::not_found(format!("there is no pull request {pr}")).hint("`shiftwork review list` shows them.")
            })
        };
        let records = std::cell::LazyCell::new(|| {
            let all = project.leases().list(refs::TASKS, jiff::Timestamp::MIN).unwrap_or_default();
            HashMap::<_, _>::from_iter(
                all.into_iter()
                    .filter_map(|(_, record)| record.ok().and_then(|record| Some((record.lease.pr_number?, record)))),
            )
        });
        let evidence_of = |pull: &PullRequest| LedgerSummary::of(&records.get(&pull.number)?.ledger).evidence;
        // `then` follows the report. Without it, that is what comes next for the pull request's item.
        let write = |pr, (done, verb): (&str, &str), then: Option<&str>, action: &dyn Fn() -> Result<()>| {
            let item = Footer::find(&existing(pr)?.body).map(|footer| Subject::Item(footer.task));
            let mut text = format!("{} pull request #{pr}.", context.did(done, verb));
            if !context.dry_run {
                action()?;
                let foreseen = || Some(what_comes_next(context, &project.engine().ok()?, &item?));
                text.extend(then.map(String::from).or_else(foreseen));
            }
            Ok(Output::new(text, summary(&existing(pr)?)))
        };
        let remark = |CommentArgs { pr, file, line, text }, kind, verbs| {
            let comment = || {
                forge.comment(
                    pr,
                    &project.person(),
                    kind,
                    &context.ui.secrets.redact(&text.join(" ")),
                    file.clone().map(|file| (file, line)),
                )
            };
            write(pr, verbs, None, &comment)
        };
        match action {
            Action::List { all } => {
                let readable = forge
                    .list()?
                    .into_iter()
                    .filter_map(|pull| pull.inspect_err(|error| context.ui.warn(&error.to_string())).ok());
                Ok(list(readable.collect(), all, &evidence_of))
            }
            Action::Show { pr } => {
                let pull = existing(pr)?;
                Ok(show(&pull, evidence_of(&pull).as_deref(), forge.diff(pr)?).paged())
            }
            Action::Comment(comment) => remark(comment, FeedbackKind::Comment, ("Commented on", "comment on")),
            Action::RequestChanges(request) => {
                remark(request, FeedbackKind::ChangesRequested, ("Asked for changes to", "ask for changes to"))
            }
            Action::Approve { pr, text, head } => write(pr, ("Approved", "approve"), None, &|| {
                forge.approve(pr, &project.person(), &context.ui.secrets.redact(&text.join(" ")), head.as_ref())
            }),
            Action::Check { pr, name, state, log } => {
                let state = match state {
                    CheckStateArg::Pending => CheckState::Pending,
                    CheckStateArg::Passed => CheckState::Passed,
                    CheckStateArg::Failed => CheckState::Failed,
                };
                write(pr, ("Reported a check on", "report a check on"), Some(""), &|| {
                    forge.report_check(pr, &name, state, &context.ui.secrets.redact(log.as_deref().unwrap_or_default()))
                })
            }
            Action::Merge(merge) => merge.run(context, &project),
            Action::Close { pr, reason } => {
                let item = Footer::find(&existing(pr)?.body).map(|footer| wording::retry_or_close(&footer.task));
                let then = format!(" Its branch is kept.{}", item.map(|ways| format!(" {ways}.")).unwrap_or_default());
                let reason = context.ui.secrets.redact(&reason.join(" "));
                write(pr, ("Closed", "close"), Some(&then), &|| forge.close(pr, &project.person(), &reason))
            }
        }
    }
}
