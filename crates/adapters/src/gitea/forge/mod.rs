//! Gitea's pull requests.

mod base;
mod branches;
mod checks;
mod draft;
mod feedback;
mod merging;
mod outdated;
mod protection;
mod wire;

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::json;
use shiftwork_core::ports::Forge;
use shiftwork_core::pull::{Check, Feedback, MergeOutcome, NewMerge, NewPull, OpenPull, PullRequest, PullState};
use shiftwork_core::{Error, ErrorKind, Result};
use shiftwork_lease::{Held, Oid, PrNumber};

use super::api::Api;
use super::repository::{Repository, fitted};
use crate::http::Request;
use crate::hub::account::cannot_approve;
use crate::hub::authors;
use crate::hub::pulls::PullWriter;
use wire::Pull;

pub struct Pulls {
    code: Repository,
    fork: Option<Repository>,
    /// Everybody's open pull requests, once this tick has listed them.
    open: Mutex<Option<Vec<Pull>>>,
    /// Those that this tick expects. Each is handed out once: a second look is a fresh read.
    listed: Mutex<HashMap<u64, Pull>>,
    branches: Mutex<branches::BranchIndex>,
    bases: base::Bases,
    feedback_cache: feedback::FeedbackCache,
}

impl Pulls {
    pub fn new(api: &Arc<Api>) -> Self {
        Self {
            code: api.repository(&api.repos.code),
            fork: api.repos.fork.as_ref().map(|fork| api.repository(fork)),
            open: Mutex::default(),
            listed: Mutex::default(),
            branches: Mutex::default(),
            bases: base::Bases::default(),
            feedback_cache: feedback::FeedbackCache::default(),
        }
    }

    /// The id of the repository that has our branches.
    fn home(&self) -> Result<i64> {
        Ok(self.fork.as_ref().unwrap_or(&self.code).settings()?.id)
    }

    fn list_open(&self) -> Result<Vec<Pull>> {
        // One that Gitea fails to describe is null in the list.
        let listed: Vec<Option<Pull>> = self.code.api.list(&self.code.get("/pulls").query("state", "open"))?;
        Ok(listed.into_iter().flatten().collect())
    }

    /// As [`Self::list_open`], once for each tick.
    fn open_this_tick(&self) -> Result<Vec<Pull>> {
        match &mut *self.open.lock() {
            Some(open) => Ok(open.clone()),
            unread => Ok(unread.insert(self.list_open()?).clone()),
        }
    }

    fn branch_name(&self, pull: &Pull) -> Result<String> {
        let fork = pull.head.repo.as_ref().map_or(&pull.user, |repo| &repo.owner);
        Ok(pull.branch_in(self.home()?).map_or_else(|| format!("{}:{}", fork.login, pull.head.label), str::to_owned))
    }

    fn read(&self, number: u64) -> Result<Option<Pull>> {
        let listed = self.listed.lock().remove(&number);
        if listed.is_some() {
            return Ok(listed);
        }
        let pull = self.code.api.optional(&self.code.get(&format!("/pulls/{number}")))?;
        if pull.is_none() {
            // Lost access gives the same 404.
            self.code.with_pulls()?;
        }
        Ok(pull)
    }

    fn describe(&self, pull: Pull) -> Result<PullRequest> {
        let (pull, conflicts) = self.bases.settle(&self.code, pull)?;
        let head = if pull.merged { self.recorded_head(pull.number)? } else { pull.head.sha.clone() };
        let statuses = checks::latest(&self.code, &head)?;
        let discussion = self.feedback_cache.read(&self.code, &pull, statuses.horizon)?;
        let protection = self.bases.protection(&self.code, &pull)?;
        let needs_approval = protection.needs_approval(&discussion);
        let feedback = discussion.feedback;
        let times = feedback.iter().map(|piece| piece.at).chain(statuses.all.iter().map(|status| status.updated_at));
        let mut checks = statuses.all.iter().map(|status| checks::check(&pull.html_url, status)).collect();
        protection.apply(&mut checks);
        let described = PullRequest {
            number: PrNumber(pull.number),
            state: match pull.is_open() {
                _ if pull.merged => PullState::Merged,
                true => PullState::Open,
                false => PullState::Closed,
            },
            author: self.code.person(&pull.user)?,
            branch: self.branch_name(&pull)?,
            head: Oid::new(head),
            conflicts,
            behind: false,
            queued: false,
            draft: pull.draft,
            needs_approval,
            merge_commit: pull.merge_commit_sha.as_deref().filter(|commit| !commit.is_empty()).map(Oid::new),
            checks,
            created: pull.created_at,
            updated: times.fold(pull.updated_at, Ord::max),
            feedback,
            url: Some(pull.html_url.clone()),
            title: draft::plain_title(&pull),
            body: pull.body.clone(),
            base: pull.base.label.clone(),
        };
        Ok(PullRequest { behind: self.bases.is_behind(&self.code, &pull, &described)?, ..described })
    }

    /// `head.sha` goes on following the branch after the merge. The pull request's own ref stops there.
    fn recorded_head(&self, number: u64) -> Result<String> {
        #[derive(Deserialize)]
        struct Ref {
            object: Object,
        }
        #[derive(Deserialize)]
        struct Object {
            sha: String,
        }
        let [found]: [Ref; 1] = self.code.api.client.json(&self.code.get(&format!("/git/refs/pull/{number}/head")))?;
        Ok(found.object.sha)
    }

    /// The open pull request from `branch`, or else the newest.
    fn of_branch(&self, branch: &str) -> Result<Option<Pull>> {
        let home = self.home()?;
        let numbers = self.branches.lock().numbers(&self.code, home, branch)?;
        let mut newest = None;
        for number in numbers {
            match self.read(number)?.filter(|pull| pull.branch_in(home) == Some(branch)) {
                Some(pull) if pull.is_open() => return Ok(Some(pull)),
                pull => newest = newest.or(pull),
            }
        }
        Ok(newest)
    }

    fn writer<'a>(&'a self, held: &'a Held, number: PrNumber) -> PullWriter<'a> {
        PullWriter { client: &self.code.api.client, repo: &self.code.name, number, held }
    }

    /// Whether or not the write was confirmed, what was kept is out of date.
    fn writing<T>(&self, number: PrNumber, outcome: Result<T>) -> Result<T> {
        self.listed.lock().remove(&number.0);
        self.feedback_cache.forget(number.0);
        outcome
    }
}

impl Forge for Pulls {
    fn is_hosted(&self) -> bool {
        true
    }

    fn preflight(&self) -> Result<()> {
        self.code.check_pull_rights(self.fork.as_ref())
    }

    fn warnings(&self) -> Result<Vec<Error>> {
        // A contributor's approval would not count anyway.
        if self.fork.is_some() {
            return Ok(vec![]);
        }
        Ok(Vec::from_iter(cannot_approve(&self.code.api.account()?.login)))
    }

    fn refresh(&self, expected: &[PrNumber]) -> Result<()> {
        *self.open.lock() = None;
        self.listed.lock().clear();
        self.branches.lock().current = false;
        if expected.len() > 1 {
            let wanted = self.open_this_tick()?.into_iter().filter(|pull| expected.contains(&PrNumber(pull.number)));
            *self.listed.lock() = wanted.map(|pull| (pull.number, pull)).collect();
        }
        Ok(())
    }

    fn find(&self, branch: &str) -> Result<Option<PullRequest>> {
        self.of_branch(branch)?.map(|pull| self.describe(pull)).transpose()
    }

    fn snapshot(&self, number: PrNumber) -> Result<Option<PullRequest>> {
        self.read(number.0)?.map(|pull| self.describe(pull)).transpose()
    }

    fn open_pulls(&self) -> Result<Vec<OpenPull>> {
        let api = &self.code.api;
        let mut open = self.open_this_tick()?;
        open.sort_by_key(|pull| pull.number);
        open.dedup_by_key(|pull| pull.number);
        let authors = authors::of_pulls(
            &api.client,
            (&api.repos.code, api.repos.fork.as_ref()),
            api.clock.now(),
            &open,
            |pull| (pull.user.login.clone(), pull.updated_at),
            |pull| self.code.person(&pull.user),
        )?;
        let describe = |(pull, author): (Pull, _)| {
            Ok(OpenPull {
                number: PrNumber(pull.number),
                title: draft::plain_title(&pull),
                branch: self.branch_name(&pull)?,
                url: Some(pull.html_url),
                body: pull.body,
                author,
            })
        };
        open.into_iter().zip(authors).map(describe).collect()
    }

    fn open(&self, held: &Held, new: &NewPull) -> Result<PullRequest> {
        let home = self.home()?;
        // Gitea itself refuses a second pull request only if the base is the same too.
        let existing =
            || Ok::<_, Error>(self.list_open()?.into_iter().find(|it| it.branch_in(home) == Some(&new.branch)));
        let pull = match existing()? {
            Some(pull) => pull,
            None => {
                let owner = self.fork.as_ref().map(|fork| format!("{}:", fork.name.parts().0));
                let head = owner.unwrap_or_default() + &new.branch;
                let title = draft::new_title(&new.title, new.draft);
                let fields = json!({"title": title, "body": fitted(&new.body), "head": head, "base": new.base});
                let made = self.code.api.client.json(&Request::post(self.code.path("/pulls"), fields).under(held));
                self.branches.lock().current = false;
                *self.open.lock() = None;
                match made {
                    Ok(pull) => pull,
                    // Gitea takes a push in after it has answered it.
                    Err(error) if error.kind == ErrorKind::NotFound => {
                        let message = format!("Gitea does not have both {} and {} yet", new.branch, new.base);
                        return Err(Error::new(ErrorKind::Transient, message).hint("Nothing is lost. Try again."));
                    }
                    Err(error) => existing().ok().flatten().ok_or(error)?,
                }
            }
        };
        self.branches.lock().note(&pull, home);
        self.describe(pull)
    }

    fn edit(&self, held: &Held, number: PrNumber, title: &str, body: &str) -> Result<()> {
        let path = self.code.path(&format!("/pulls/{number}"));
        // Not from the tick's list: a person may have marked it ready since.
        let present: Pull = self.code.api.client.json(&Request::get(&path))?;
        let mut fields = json!({"body": fitted(body)});
        if draft::plain_title(&present) != title {
            fields["title"] = draft::edited_title(&present, title).into();
        }
        let outcome = self.code.api.client.ok(&Request::patch(path, fields).under(held));
        *self.open.lock() = None;
        self.writing(number, outcome.map(drop))
    }

    fn close(&self, held: &Held, number: PrNumber) -> Result<()> {
        let outcome = self.writer(held, number).close();
        *self.open.lock() = None;
        self.writing(number, outcome)
    }

    fn retarget(&self, held: &Held, number: PrNumber, base: &str, _fork: &Oid) -> Result<()> {
        let outcome = self.writer(held, number).retarget(base);
        *self.open.lock() = None;
        self.bases.forget_conflict(number.0);
        self.writing(number, outcome)
    }

    fn mark_ready(&self, held: &Held, number: PrNumber) -> Result<()> {
        let path = self.code.path(&format!("/pulls/{number}"));
        let present: Pull = self.code.api.client.json(&Request::get(&path))?;
        if !present.draft || !present.is_open() {
            return Ok(());
        }
        let fields = json!({"title": draft::ready_title(&present)});
        let outcome = self.code.api.client.ok(&Request::patch(path, fields).under(held));
        *self.open.lock() = None;
        self.writing(number, outcome.map(drop))
    }

    fn merge(&self, held: &Held, pull: &PullRequest, merge: &NewMerge) -> Result<MergeOutcome> {
        let outcome = self.merge_when_checked(held, pull, merge);
        // A base that has moved changes how the other pull requests stand too.
        *self.open.lock() = None;
        self.listed.lock().clear();
        self.writing(pull.number, outcome)
    }

    fn commit_checks(&self, commit: &Oid) -> Result<Vec<Check>> {
        let statuses = checks::latest(&self.code, commit.as_str())?;
        Ok(statuses.all.iter().map(|status| checks::check(self.code.api.web.as_str(), status)).collect())
    }

    fn add_labels(&self, held: &Held, number: PrNumber, labels: &[String]) -> Result<Vec<String>> {
        let find = |name: &str| Ok(self.code.label(name)?.map(|label| json!(label.id)));
        self.writing(number, self.writer(held, number).add_labels(labels, find))
    }

    fn check_log(&self, pull: &PullRequest, check: &Check) -> Result<String> {
        checks::log(&self.code, pull.head.as_str(), check)
    }

    fn request_review(&self, held: &Held, number: PrNumber, names: &[String]) -> Result<Vec<String>> {
        let account = self.code.api.account()?;
        self.writing(number, self.writer(held, number).request_review(&account.login, names))
    }

    fn reply(&self, held: &Held, number: PrNumber, to: Option<&Feedback>, text: &str) -> Result<()> {
        self.writing(number, feedback::reply(&self.code, held, number.0, to, text))
    }
}
