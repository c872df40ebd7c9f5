//! What a person does on the board. Each action runs this binary with the words that they could have typed.

use std::collections::VecDeque;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use shiftwork_core::pull::{Feedback, FeedbackKind, PullRequest, PullState};
use shiftwork_core::text::fingerprint;
use shiftwork_core::{Error, Result};
use shiftwork_engine::Case;
use shiftwork_lease::PrNumber;

use super::reading::{self, Fleet};
use super::state::Board;
use crate::context::{Context, own_binary};

/// The same form again within this time of its success is a double click.
const DOUBLE_CLICK: Duration = Duration::from_secs(3);
const MAX_KEPT: usize = 100;
const MAX_RUNNING: usize = 16;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Action {
    Add,
    Pause,
    Resume,
    RetryAll,
    MergeApproved,
    Answer,
    Tell,
    Edit,
    Ready,
    Retry,
    RetryFresh,
    Take,
    Drop,
    Work,
    CloseOut,
    Comment,
    RequestChanges,
    Approve,
    Check,
    Respond,
    Merge,
    Close,
}

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
pub struct Submitted {
    action: Action,
    #[serde(flatten)]
    fields: Fields,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
struct Fields {
    /// An item, or the number of a pull request.
    target: String,
    /// Names the state in which the page showed the target.
    version: String,
    head: String,
    text: String,
    /// Of a new item, or of a check.
    name: String,
    file: String,
    line: String,
    /// A priority, or the state of a check.
    choice: String,
    depends_on: String,
    draft: Option<String>,
    squash: Option<String>,
    force: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Running,
    Done,
    Failed,
    /// Its target was no longer as the page showed it.
    Changed,
}

#[derive(Debug, Clone, Serialize)]
pub struct Status {
    id: u64,
    state: State,
    text: String,
}

struct Job {
    submitted: Submitted,
    status: Status,
    ended: Option<Instant>,
}

pub struct Actions {
    binary: PathBuf,
    /// The board's own global options.
    options: Vec<String>,
    jobs: Mutex<VecDeque<Job>>,
}

pub fn item_version(case: &Case) -> String {
    let facts = &case.judged.facts;
    let summary = facts.summary();
    let block = summary.and_then(|summary| summary.block.as_ref()).map(|(at, _)| at);
    let is_freed = summary.is_some_and(|summary| summary.retried || summary.answered.is_some());
    let revision = facts.item.as_ref().map(|item| &item.revision);
    let head = facts.branch.as_ref().map(|tip| &tip.oid);
    fingerprint([format!("{:?}", (case.role_name(), revision, block, is_freed, head))])
}

pub fn review_version(pull: &PullRequest) -> String {
    fingerprint([pull.state.as_str(), pull.head.as_str(), &pull.base])
}

/// Whoever merges must also have seen all that was said and reported.
pub fn merge_version(pull: &PullRequest) -> String {
    let said = pull.feedback.iter().filter(|said| said.kind != FeedbackKind::Approval).map(|said| said.id.clone());
    let failed = pull.failed_checks().map(|check| check.name.clone());
    fingerprint([review_version(pull)].into_iter().chain(said).chain(failed))
}

/// The open pull requests that have an approval of their present change.
pub fn approved(fleet: &Fleet) -> Vec<&PullRequest> {
    let pulls = fleet.overview.cases.iter().filter_map(|case| case.judged.facts.pull().ok()?);
    let approves = |pull: &PullRequest, said: &Feedback| said.commit.as_ref() == Some(&pull.head) && !said.resolved;
    pulls
        .filter(|pull| pull.state == PullState::Open && pull.feedback.iter().any(|said| approves(pull, said)))
        .collect()
}

pub fn approved_version(fleet: &Fleet) -> String {
    fingerprint(approved(fleet).into_iter().map(merge_version))
}

impl Submitted {
    /// The command's words, and its stdin. Users' text stands after `--` or `=`, so it is never an option.
    fn command(&self) -> (Vec<String>, &str) {
        let Fields { target, text, name, choice, .. } = &self.fields;
        let option = |name: &str, value: &str| (!value.trim().is_empty()).then(|| format!("--{name}={}", value.trim()));
        let flag = |name: &str, value: &Option<String>| value.as_ref().map(|_| format!("--{name}"));
        let place = [option("file", &self.fields.file), option("line", &self.fields.line)];
        let head = option("head", &self.fields.head);
        // One argument cannot be as long as a text may be, and a command joins its words again.
        let words = || text.split(' ').filter(|_| !text.is_empty());
        let with_text = || [target.as_str()].into_iter().chain(words()).collect();
        let alone = || vec![target.as_str()];
        let (command, options, arguments): (&str, Vec<Option<String>>, Vec<&str>) = match self.action {
            Action::Add => {
                let blockers = self.fields.depends_on.split([',', ' ']).map(|id| option("depends-on", id));
                let options = [option("body", "-"), option("priority", choice), flag("draft", &self.fields.draft)];
                ("add", options.into_iter().chain(blockers).collect(), vec![name])
            }
            Action::Pause => ("pause", vec![], words().collect()),
            Action::Resume => ("resume", vec![], vec![]),
            Action::RetryAll => ("retry --all", vec![], vec![]),
            Action::MergeApproved => ("review merge --approved", vec![], vec![]),
            Action::Answer => ("answer", vec![], with_text()),
            Action::Tell => ("tell", vec![], with_text()),
            Action::Edit => ("edit --stdin", vec![option("was", &self.fields.version)], alone()),
            Action::Ready => ("ready", vec![], alone()),
            Action::Retry => ("retry", vec![], alone()),
            Action::RetryFresh => ("retry --fresh", vec![], alone()),
            Action::Take => ("take", vec![], alone()),
            Action::Drop => ("close", vec![], with_text()),
            Action::Work => ("task-work", vec![], alone()),
            Action::CloseOut => ("task-close-out", vec![], alone()),
            Action::Comment => ("review comment", place.into(), with_text()),
            Action::RequestChanges => ("review request-changes", place.into(), with_text()),
            Action::Approve => ("review approve", vec![head], with_text()),
            Action::Check => ("review check", vec![option("log", text)], vec![target, name, choice]),
            Action::Respond => ("pr-respond", vec![], alone()),
            Action::Merge => (
                "review merge",
                vec![head, flag("squash", &self.fields.squash), flag("force", &self.fields.force)],
                alone(),
            ),
            Action::Close => ("review close", vec![], with_text()),
        };
        let words = command.split(' ').map(String::from).chain(options.into_iter().flatten()).chain(["--".into()]);
        let stdin = if matches!(self.action, Action::Add | Action::Edit) { text } else { "" };
        (words.chain(arguments.into_iter().map(String::from)).collect(), stdin)
    }

    /// Whether its target is still as the page showed it, going by a fresh read.
    fn is_current(&self, board: &Board) -> Result<bool> {
        let Fields { target, version, .. } = &self.fields;
        let engine = board.engine();
        let pull = || {
            let number = target.parse::<PrNumber>().map_err(|_| Error::not_found("that is no pull request"))?;
            engine.catch_up()?;
            engine.ports().forge.refresh(&[number])?;
            engine.pull_detail(number).map(|detail| detail.pull)
        };
        let subject = || reading::subject(&engine, board.look(&[]).fleet.value.as_deref(), target);
        let present = match self.action {
            Action::Add | Action::Pause | Action::Resume | Action::RetryAll => return Ok(true),
            Action::MergeApproved => approved_version(&reading::fleet(&engine)?),
            Action::Edit => {
                engine.catch_up()?;
                fingerprint(engine.ports().tracker.file_text(subject()?.id())?)
            }
            Action::Merge => merge_version(&pull()?),
            Action::Comment
            | Action::RequestChanges
            | Action::Approve
            | Action::Check
            | Action::Respond
            | Action::Close => review_version(&pull()?),
            Action::Answer
            | Action::Tell
            | Action::Ready
            | Action::Retry
            | Action::RetryFresh
            | Action::Take
            | Action::Drop
            | Action::Work
            | Action::CloseOut => item_version(&engine.why(&subject()?)?.0),
        };
        Ok(present == *version)
    }

    /// Why its text does not suit the action, which would fail for want of one, or drop it.
    fn text_problem(&self) -> Option<&'static str> {
        use Action::*;
        match (self.action, self.fields.text.trim().is_empty()) {
            (Answer | Tell | Comment | RequestChanges, true) => Some("Nothing was sent, because the text is empty."),
            (Ready | Retry | RetryFresh | RetryAll | Take | Work | CloseOut | Respond, false) => {
                Some("Nothing was done, because this button would not send your text. Send that first, or clear it.")
            }
            _ => None,
        }
    }
}

impl Actions {
    pub fn new(context: &Context) -> Result<Self> {
        let dry_run = context.dry_run.then(|| "--dry-run".into());
        let options = context.assignments.iter().map(|assignment| format!("--set={assignment}")).chain(dry_run);
        Ok(Self { binary: own_binary()?, options: options.collect(), jobs: Mutex::default() })
    }

    pub fn status(&self, id: u64) -> Option<Status> {
        self.jobs.lock().iter().find(|job| job.status.id == id).map(|job| job.status.clone())
    }

    /// Returns at once. `None` if too many are under way.
    pub fn start(self: &Arc<Self>, board: Arc<Board>, submitted: Submitted) -> Option<Status> {
        let mut jobs = self.jobs.lock();
        let is_just_done =
            |job: &Job| job.status.state == State::Done && job.ended.is_some_and(|at| at.elapsed() < DOUBLE_CLICK);
        let is_last = |job: &Job| jobs.back().is_some_and(|last| last.status.id == job.status.id);
        let is_twin =
            |job: &&Job| job.submitted == submitted && (job.ended.is_none() || (is_last(job) && is_just_done(job)));
        if let Some(twin) = jobs.iter().find(is_twin) {
            return Some(twin.status.clone());
        } else if jobs.iter().filter(|job| job.ended.is_none()).count() >= MAX_RUNNING {
            return None;
        }
        let id = jobs.back().map_or(1, |job| job.status.id + 1);
        jobs.retain(|job| job.ended.is_none() || job.status.id + MAX_KEPT as u64 > id);
        let status = Status { id, state: State::Running, text: String::new() };
        jobs.push_back(Job { submitted: submitted.clone(), status: status.clone(), ended: None });
        let actions = self.clone();
        std::thread::spawn(move || {
            let (state, text) =
                actions.run(&board, &submitted).unwrap_or_else(|error| (State::Failed, error.to_string()));
            board.outdate();
            board.look(&[]);
            if let Some(job) = actions.jobs.lock().iter_mut().find(|job| job.status.id == id) {
                job.status = Status { id, state, text: board.clean(&text) };
                job.ended = Some(Instant::now());
            }
        });
        Some(status)
    }

    fn run(&self, board: &Board, submitted: &Submitted) -> Result<(State, String)> {
        if let Some(problem) = submitted.text_problem() {
            return Ok((State::Failed, problem.into()));
        } else if !submitted.is_current(board)? {
            return Ok((State::Changed, "Nothing was done, because this has changed since the page showed it.".into()));
        }
        let (words, stdin) = submitted.command();
        let mut command = Command::new(&self.binary);
        command.current_dir(board.repo.root()).args(&self.options).args(words);
        let run = |command: &mut Command| {
            let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
            // A command that has failed reads nothing, and says why.
            let _ = child.stdin.take().map(|mut pipe| pipe.write_all(stdin.as_bytes()));
            child.wait_with_output()
        };
        let output = run(&mut command).map_err(Error::io(&self.binary))?;
        let stderr = String::from_utf8_lossy(&output.stderr);
        let is_progress =
            |line: &&str| line.split(' ').next().is_some_and(|word| word.parse::<jiff::civil::Time>().is_ok());
        let remarks = Vec::from_iter(stderr.lines().filter(|line| !is_progress(line))).join("\n");
        let text = format!("{}{remarks}", String::from_utf8_lossy(&output.stdout));
        Ok((if output.status.success() { State::Done } else { State::Failed }, text.trim().into()))
    }
}
