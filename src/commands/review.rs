use std::collections::HashMap;

use clap::{Args, Subcommand, ValueEnum};
use serde_json::{Value, json};
use shiftwork_core::config::ForgeKind;
use shiftwork_core::ports::Forge;
use shiftwork_core::pull::{CheckState, FeedbackKind, PullRequest, PullState};
use shiftwork_core::rules::review::reply_tag;
use shiftwork_core::summary::LedgerSummary;
use shiftwork_core::{Error, Result, wording};
use shiftwork_lease::evidence::Evidence;
use shiftwork_lease::footer::Footer;
use shiftwork_lease::{PrNumber, RefStore, Subject, refs};

use super::why::what_comes_next;
use crate::context::Context;
use crate::ui::{Output, explain, view};

#[derive(Args)]
pub struct Review {
    #[command(subcommand)]
    action: Action,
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
    Approve { pr: PrNumber, text: Vec<String> },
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
    /// Merge a pull request into its base
    Merge {
        pr: PrNumber,
        /// Make one commit of it
        #[arg(long)]
        squash: bool,
    },
    /// Close a pull request without merging it
    Close { pr: PrNumber },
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

impl Review {
    pub fn run(self, context: &Context) -> Result<Output> {
        let project = context.project()?;
        if project.config().forge != ForgeKind::Local {
            return Err(Error::misconfigured("`review` is for the built-in forge, and this project uses another")
                .hint("Review on your forge's own pages."));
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
        match self.action {
            Action::List { all } => {
                let readable = forge
                    .list()?
                    .into_iter()
                    .filter_map(|pull| pull.inspect_err(|error| context.ui.warn(&error.to_string())).ok());
                Ok(list(readable.collect(), all, &evidence_of))
            }
            Action::Show { pr } => {
                let pull = existing(pr)?;
                Ok(show(&pull, evidence_of(&pull).as_deref(), forge.diff(pr)?))
            }
            Action::Comment(comment) => remark(comment, FeedbackKind::Comment, ("Commented on", "comment on")),
            Action::RequestChanges(request) => {
                remark(request, FeedbackKind::ChangesRequested, ("Asked for changes to", "ask for changes to"))
            }
            Action::Approve { pr, text } => remark(
                CommentArgs { pr, file: None, line: None, text },
                FeedbackKind::Approval,
                ("Approved", "approve"),
            ),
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
            Action::Merge { pr, squash } => {
                let merged = write(pr, ("Merged", "merge"), None, &|| forge.merge(pr, squash).map(drop))?;
                Ok(Output { text: format!("{} `git pull --rebase` brings the change here.", merged.text), ..merged })
            }
            Action::Close { pr } => write(pr, ("Closed", "close"), Some(" Its branch is kept."), &|| forge.close(pr)),
        }
    }
}

fn summary(pull: &PullRequest) -> Value {
    json!({
        "number": pull.number,
        "item": Footer::find(&pull.body).map(|footer| footer.task),
        "state": pull.state,
        "title": pull.title,
        "body": pull.body,
        "branch": pull.branch,
        "base": pull.base,
        "head": pull.head,
        "conflicts": pull.conflicts,
    })
}

fn with_evidence(pull: &PullRequest, evidence: Option<&Evidence>) -> Value {
    let mut json = summary(pull);
    json["evidence"] = json!(evidence.map(|evidence| view::evidence(evidence, evidence.commit != pull.head)));
    json
}

fn state(pull: &PullRequest) -> String {
    let remarks = [(pull.conflicts, ", conflicts"), (pull.failed_checks().next().is_some(), ", checks fail")];
    let remarks = remarks.into_iter().filter(|(holds, _)| *holds && pull.state == PullState::Open);
    remarks.fold(pull.state.as_str().to_owned(), |state, (_, remark)| state + remark)
}

fn list(pulls: Vec<PullRequest>, all: bool, evidence_of: &dyn Fn(&PullRequest) -> Option<Box<Evidence>>) -> Output {
    let mut shown: Vec<_> = pulls.iter().filter(|pull| all || pull.state == PullState::Open).collect();
    shown.sort_by_key(|pull| pull.state != PullState::Open);
    let row = |pull: &&PullRequest| {
        [
            pull.number.to_string(),
            Footer::find(&pull.body).map(|footer| footer.task.to_string()).unwrap_or_default(),
            state(pull),
            pull.title.clone(),
            evidence_of(pull).map(|it| view::evidence_line(&it, it.commit != pull.head)).unwrap_or_default(),
        ]
    };
    let table = if shown.is_empty() {
        "No pull request is open.".into()
    } else {
        view::table(["#", "ITEM", "STATE", "TITLE", "EVIDENCE"], shown.iter().map(row))
    };
    let rest = (shown.len() < pulls.len())
        .then(|| format!("--all also shows {} merged or closed.", pulls.len() - shown.len()));
    let entries = pulls.iter().map(|pull| with_evidence(pull, evidence_of(pull).as_deref()));
    Output::lines([table].into_iter().chain(rest), json!({"reviews": entries.collect::<Vec<_>>()}))
}

fn show(pull: &PullRequest, evidence: Option<&Evidence>, diff: String) -> Output {
    // The ledger's copy is the one that nobody can have edited.
    let body = evidence.map_or_else(
        || pull.body.clone(),
        |evidence| {
            format!(
                "{}\n\nIts description, which Shiftwork has not checked:\n\n{}",
                explain::whole_evidence(evidence, &pull.head),
                wording::without_evidence(&pull.body)
            )
        },
    );
    let mut lines = vec![format!(
        "#{} {}\n{}: {} into {}\n\n{}\n",
        pull.number,
        pull.title,
        state(pull),
        pull.branch,
        pull.base,
        body
    )];
    lines.extend(
        pull.checks
            .iter()
            .map(|check| format!("check {}: {}\n", check.name, format!("{:?}", check.state).to_lowercase())),
    );
    let mut comments = vec![];
    for said in &pull.feedback {
        let verb = match said.kind {
            FeedbackKind::Comment => "wrote",
            FeedbackKind::ChangesRequested => "asked for changes",
            FeedbackKind::Approval => "approved",
        };
        let place = said
            .path
            .as_ref()
            .map(|path| format!(" on {path}{}", said.line.map(|line| format!(":{line}")).unwrap_or_default()));
        let body = reply_tag(&said.body)
            .and(said.body.trim_end().rsplit_once('\n'))
            .map_or(&*said.body, |(body, _)| body.trim_end());
        lines.push(format!(
            "{} {verb}{} at {}:\n  {}\n",
            said.author.name,
            place.unwrap_or_default(),
            view::local_time(said.at),
            view::indented(body, 2)
        ));
        comments.push(json!({"id": said.id, "author": said.author.name, "kind": said.kind, "body": body, "file": said.path, "line": said.line, "at": said.at}));
    }
    let mut json = with_evidence(pull, evidence);
    json["checks"] = pull.checks.iter().map(|check| json!({"name": check.name, "state": check.state})).collect();
    json["comments"] = json!(comments);
    json["diff"] = json!(diff);
    Output::lines(lines.into_iter().chain([diff]), json)
}
