//! GitHub as a forge.

mod batch;
mod checks;
mod feedback;
mod jobs;
mod merging;
mod open_pulls;
mod protection;
mod reviewers;
mod snapshot;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;
use serde_json::{Value, json};
use shiftwork_core::ports::Forge;
use shiftwork_core::pull::{Check, Feedback, MergeOutcome, NewMerge, NewPull, OpenPull, PullRequest, PullState};
use shiftwork_core::role::same_name;
use shiftwork_core::{Error, ErrorKind, Result};
use shiftwork_lease::{Held, Oid, PrNumber};

use super::api::{Api, fit_body, fit_title, listing, with_body};
use crate::http::{Request, encode};
use crate::hub::pulls::{NamedLabel, PullWriter};

/// For a caller that is not part of the tick that read it.
const SNAPSHOT_LASTS: Duration = Duration::from_secs(60);

pub(super) struct Pulls {
    api: Arc<Api>,
    /// `None` until the first refresh. Till then every read is direct.
    tick: Mutex<Option<Tick>>,
}

#[derive(Default)]
struct Tick {
    /// Those that the caller announced, and those that it asked for in the tick before.
    expected: BTreeSet<PrNumber>,
    asked: BTreeSet<PrNumber>,
    read: HashMap<PrNumber, (Result<Option<PullRequest>>, Timestamp)>,
    batches: batch::Batches,
    open: Option<Vec<OpenPull>>,
}

impl Pulls {
    pub fn new(api: Arc<Api>) -> Self {
        Self { api, tick: Mutex::default() }
    }

    fn path(&self, kind: &str, number: PrNumber, rest: &str) -> String {
        self.api.code.path(&format!("/{kind}/{number}{rest}"))
    }

    /// Where the next invocation finds [`Tick::asked`].
    fn asked_name(&self) -> String {
        format!("pull requests asked for in {}", self.api.code)
    }

    fn forget(&self, number: PrNumber) {
        if let Some(tick) = &mut *self.tick.lock() {
            tick.read.remove(&number);
        }
    }

    /// After a write that changes the list of open pull requests too.
    fn forget_with_list(&self, number: PrNumber) {
        self.forget(number);
        if let Some(tick) = &mut *self.tick.lock() {
            tick.open = None;
        }
    }

    fn writer<'a>(&'a self, held: &'a Held, number: PrNumber) -> PullWriter<'a> {
        PullWriter { client: &self.api.client, repo: &self.api.code, number, held }
    }

    fn read_afresh(&self, number: PrNumber) -> Result<Option<PullRequest>> {
        self.forget_with_list(number);
        self.snapshot(number)
    }

    /// The number of the branch's open pull request, or else of its newest, and whether it is open.
    fn look_up(&self, branch: &str) -> Result<Option<(bool, PrNumber)>> {
        let request = listing(self.api.code.path("/pulls")).query("state", "all");
        let pulls: Vec<Value> = self.api.client.list(&request.query("head", self.with_owner(branch)))?;
        // The filter names only an owner, who may have several repositories in the network.
        let is_ours = |pull: &Value| open_pulls::is_from_ours(&self.api, &pull["head"], &pull["base"]);
        let ours = pulls.iter().filter(|pull| pull["head"]["ref"] == branch && is_ours(pull));
        Ok(ours.filter_map(|pull| Some((pull["state"] == "open", PrNumber(pull["number"].as_u64()?)))).max())
    }

    fn with_owner(&self, branch: &str) -> String {
        format!("{}:{branch}", self.api.branches().parts().0)
    }

    fn open_number(&self, branch: &str) -> Result<Option<PrNumber>> {
        Ok(self.look_up(branch)?.filter(|(open, _)| *open).map(|(_, number)| number))
    }

    fn create(&self, held: &Held, pull: &NewPull) -> Result<PrNumber> {
        #[derive(serde::Deserialize)]
        struct Created {
            number: PrNumber,
        }
        let NewPull { title, body, branch, base, draft } = pull;
        let mut fields = json!({"title": fit_title(title), "body": fit_body(body), "head": branch, "base": base});
        if let Some(fork) = &self.api.fork {
            fields["head"] = self.with_owner(branch).into();
            fields["head_repo"] = fork.to_string().into();
            // Only a person who owns the fork can grant this, and GitHub refuses anyone else who leaves it on.
            fields["maintainer_can_modify"] = self.api.account()?.name().eq_ignore_ascii_case(fork.parts().0).into();
        }
        if *draft {
            fields["draft"] = true.into();
        }
        let reply = self.api.client.send(&Request::post(self.api.code.path("/pulls"), fields).under(held));
        // Drafts depend on the plan, and nothing but this refusal tells.
        if *draft && reply.as_ref().is_ok_and(|reply| reply.status == 422 && reply.says("draft pull requests are not"))
        {
            return self.create(held, &NewPull { draft: false, ..pull.clone() });
        }
        match reply.and_then(|reply| self.api.client.success(reply)?.json()) {
            Ok(Created { number }) => Ok(number),
            // The reply may have been lost, or someone may have been quicker.
            Err(error) => self.open_number(branch).ok().flatten().ok_or_else(|| self.explain(error)),
        }
    }

    /// An account that has lost its role is told only that the pull request is invalid.
    fn explain(&self, error: Error) -> Error {
        if error.kind != ErrorKind::Failed {
            return error;
        }
        self.preflight().err().filter(|cause| cause.kind == ErrorKind::Auth || cause.fault.is_some()).unwrap_or(error)
    }
}

impl Forge for Pulls {
    fn is_hosted(&self) -> bool {
        true
    }

    fn preflight(&self) -> Result<()> {
        self.api.check_pull_rights()
    }

    fn warnings(&self) -> Result<Vec<Error>> {
        self.api.pull_warnings()
    }

    fn refresh(&self, expected: &[PrNumber]) -> Result<()> {
        let mut tick = self.tick.lock();
        let asked = tick.take().map(|tick| tick.asked).or_else(|| self.api.client.recall(&self.asked_name()));
        let asked = asked.unwrap_or_default();
        *tick = Some(Tick { expected: expected.iter().copied().chain(asked).collect(), ..Tick::default() });
        Ok(())
    }

    fn find(&self, branch: &str) -> Result<Option<PullRequest>> {
        let is_it = |pull: &&PullRequest| pull.state == PullState::Open && pull.branch == branch;
        let known = self.tick.lock().as_ref().and_then(|tick| {
            let read = tick.read.values().filter_map(|(pull, _)| pull.as_ref().ok()?.as_ref());
            read.filter(is_it).map(|pull| pull.number).max()
        });
        let number = if known.is_some() { known } else { self.look_up(branch)?.map(|(_, number)| number) };
        number.map_or(Ok(None), |number| self.snapshot(number))
    }

    fn snapshot(&self, number: PrNumber) -> Result<Option<PullRequest>> {
        let mut guard = self.tick.lock();
        let mut direct = Tick::default();
        let in_tick = guard.is_some();
        let tick = guard.as_mut().unwrap_or(&mut direct);
        if tick.asked.insert(number) && in_tick {
            self.api.client.remember(&self.asked_name(), &tick.asked);
        }
        tick.read.retain(|_, (_, at)| !self.api.is_older(*at, SNAPSHOT_LASTS));
        if !tick.read.contains_key(&number) {
            let others = tick.expected.iter().filter(|other| **other != number && !tick.read.contains_key(other));
            let pulls = tick.batches.read(&self.api, std::iter::once(number).chain(others.copied()))?;
            let now = self.api.clock.now();
            tick.read.extend(pulls.into_iter().map(|(number, pull)| (number, (pull, now))));
        }
        match tick.read[&number].0.clone() {
            Err(error) => {
                tick.read.remove(&number);
                Err(error)
            }
            pull => pull,
        }
    }

    fn open_pulls(&self) -> Result<Vec<OpenPull>> {
        match &mut *self.tick.lock() {
            Some(Tick { open: Some(open), .. }) => Ok(open.clone()),
            Some(tick) => Ok(tick.open.insert(open_pulls::read(&self.api)?).clone()),
            None => open_pulls::read(&self.api),
        }
    }

    fn open(&self, held: &Held, pull: &NewPull) -> Result<PullRequest> {
        let number = self.open_number(&pull.branch)?.map_or_else(|| self.create(held, pull), Ok)?;
        self.read_afresh(number)?.ok_or_else(|| {
            Error::new(ErrorKind::Transient, format!("GitHub does not show pull request {number} yet"))
                .hint("Nothing is lost. Run the command again.")
        })
    }

    fn edit(&self, held: &Held, number: PrNumber, title: &str, body: &str) -> Result<()> {
        let mut fields = with_body(body);
        fields["title"] = title.into();
        let outcome = self.api.client.ok(&Request::patch(self.path("pulls", number, ""), fields).under(held));
        self.forget_with_list(number);
        outcome.map(drop)
    }

    fn close(&self, held: &Held, number: PrNumber) -> Result<()> {
        let outcome = self.writer(held, number).close();
        self.forget_with_list(number);
        outcome
    }

    fn retarget(&self, held: &Held, number: PrNumber, base: &str, _fork: &Oid) -> Result<()> {
        let outcome = self.writer(held, number).retarget(base);
        self.forget(number);
        outcome
    }

    fn mark_ready(&self, held: &Held, number: PrNumber) -> Result<()> {
        let outcome = merging::mark_ready(&self.api, held, number);
        self.forget(number);
        outcome
    }

    fn merge(&self, held: &Held, pull: &PullRequest, merge: &NewMerge) -> Result<MergeOutcome> {
        let outcome = merging::merge(&self.api, held, pull, merge);
        // A base that has moved changes how the other pull requests stand too.
        if let Some(tick) = &mut *self.tick.lock() {
            tick.read.clear();
            tick.open = None;
        }
        outcome
    }

    fn commit_checks(&self, commit: &Oid) -> Result<Vec<Check>> {
        checks::of_commit(&self.api, commit)
    }

    fn add_labels(&self, held: &Held, number: PrNumber, labels: &[String]) -> Result<Vec<String>> {
        if labels.is_empty() {
            return Ok(vec![]);
        }
        // GitHub would create a label that it does not know.
        let defined: Vec<NamedLabel> = self.api.client.list(&listing(self.api.code.path("/labels")))?;
        let find = |name: &str| Ok(defined.iter().find(|label| same_name(&label.name, name)).map(|it| json!(it.name)));
        self.writer(held, number).add_labels(labels, find)
    }

    fn check_log(&self, _pull: &PullRequest, check: &Check) -> Result<String> {
        jobs::log(&self.api, check)
    }

    fn can_rerun(&self) -> bool {
        true
    }

    fn rerun(&self, held: &Held, pull: &PullRequest, checks: &[Check]) -> Result<bool> {
        let outcome = jobs::rerun(&self.api, held, checks);
        self.forget(pull.number);
        outcome
    }

    fn resolve(&self, held: &Held, number: PrNumber, feedback: &Feedback) -> Result<()> {
        let Some(root) = &feedback.thread else { return Ok(()) };
        let outcome = reviewers::resolve(&self.api, held, number, root);
        self.forget(number);
        outcome
    }

    fn request_review(&self, held: &Held, number: PrNumber, names: &[String]) -> Result<Vec<String>> {
        self.writer(held, number).request_review(&self.api.account()?.name(), names)
    }

    fn reply(&self, held: &Held, number: PrNumber, to: Option<&Feedback>, text: &str) -> Result<()> {
        let post = |path| self.api.client.send(&Request::post(path, with_body(text)).under(held));
        let thread = to.and_then(|to| to.thread.as_ref());
        let inline =
            thread.map(|root| post(self.path("pulls", number, &format!("/comments/{}/replies", encode(root)))));
        // The thread may have been deleted since.
        let inline = inline.filter(|reply| !matches!(reply, Ok(reply) if reply.status == 404));
        let reply = inline.unwrap_or_else(|| post(self.path("issues", number, "/comments")));
        self.forget(number);
        self.api.client.success(reply?).map(drop)
    }
}
