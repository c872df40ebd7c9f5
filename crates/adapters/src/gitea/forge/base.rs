//! How a pull request stands with its base.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde::de::IgnoredAny;
use shiftwork_core::Result;
use shiftwork_core::pull::PullRequest;

use super::outdated;
use super::protection::{Outdated, Protection};
use super::wire::Pull;
use crate::gitea::api::Expiring;
use crate::gitea::repository::Repository;

/// A pull request is taken to conflict once it has been unmergeable at this many looks, a pause apart.
const LOOKS: usize = 8;
const PAUSE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Bases {
    /// The head at which each was found to conflict.
    conflicting: Mutex<HashMap<u64, String>>,
    /// By base branch.
    protections: Mutex<HashMap<String, Arc<Expiring<Protection>>>>,
}

impl Bases {
    /// The pull request as last read, and whether it conflicts.
    ///
    /// Gitea says only "not mergeable", and says it too of a draft, and while it checks after each push to either side.
    pub fn settle(&self, code: &Repository, mut pull: Pull) -> Result<(Pull, bool)> {
        let doubtful = |pull: &Pull| pull.is_open() && !pull.mergeable && !pull.draft;
        let known = self.conflicting.lock().remove(&pull.number).is_some_and(|head| head == pull.head.sha);
        if !doubtful(&pull) || !(known || lacks_base(code, &pull)?) {
            return Ok((pull, false));
        }
        let head = pull.head.sha.clone();
        let looks = if known { 0 } else { LOOKS };
        for _ in 0..looks {
            code.api.clock.sleep(PAUSE);
            // A direct read also starts a check that Gitea had put off.
            pull = code.api.client.json(&code.get(&format!("/pulls/{}", pull.number)))?;
            if !doubtful(&pull) || pull.head.sha != head {
                return Ok((pull, false));
            }
        }
        self.conflicting.lock().insert(pull.number, head);
        Ok((pull, true))
    }

    /// A conflict with one base says nothing of another.
    pub fn forget_conflict(&self, number: u64) {
        self.conflicting.lock().remove(&number);
    }

    /// `described` is the rest of what was read of it.
    pub fn is_behind(&self, code: &Repository, pull: &Pull, described: &PullRequest) -> Result<bool> {
        match self.protection(code, pull)?.outdated {
            Outdated::Allowed => Ok(false),
            Outdated::Refused => lacks_base(code, pull),
            Outdated::Hidden => Ok(lacks_base(code, pull)? && outdated::is_refused(code, pull, described)?),
        }
    }

    /// Nothing is demanded of a pull request that is closed.
    pub fn protection(&self, code: &Repository, pull: &Pull) -> Result<Arc<Protection>> {
        if !pull.is_open() {
            return Ok(Arc::default());
        }
        let kept = self.protections.lock().entry(pull.base.label.clone()).or_default().clone();
        kept.get(&code.api, || Protection::read(code, &pull.base.label))
    }
}

/// Asks git itself, where the pull request's `merge_base` is only as new as Gitea's last check.
fn lacks_base(code: &Repository, pull: &Pull) -> Result<bool> {
    if pull.head.sha.is_empty() || pull.base.sha.is_empty() {
        return Ok(false);
    }
    // The answer holds for as long as both commits do.
    let name = format!("whether {} lacks its base", code.name.issue(pull.number));
    let commits = format!("{}..{}", pull.head.sha, pull.base.sha);
    if let Some((_, lacks)) = code.api.client.recall::<(String, bool)>(&name).filter(|(kept, _)| *kept == commits) {
        return Ok(lacks);
    }
    let request = code.get("/commits").query("sha", &pull.base.sha).query("not", &pull.head.sha).query("limit", 1);
    let request = ["stat", "files", "verification"].iter().fold(request, |request, extra| request.query(extra, false));
    let lacks = !code.api.whole::<IgnoredAny>(&request)?.is_empty();
    code.api.client.remember(&name, &(commits, lacks));
    Ok(lacks)
}
