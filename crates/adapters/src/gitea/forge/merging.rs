//! Merging a pull request. Gitea applies the base's protection itself, to an administrator too, unless it is told to
//! force the merge.

use std::time::Duration;

use serde_json::{Value, json};
use shiftwork_core::Result;
use shiftwork_core::config::MergeMethod;
use shiftwork_core::pull::{MergeOutcome, NewMerge, PullRequest};
use shiftwork_lease::Held;

use super::Pulls;
use super::wire::Pull;
use crate::gitea::repository::fitted;
use crate::http::Request;
use crate::hub::pulls::merge_title;

/// Gitea checks a pull request again after each push to either side, and after a change of its base.
const LOOKS: usize = 20;
const PAUSE: Duration = Duration::from_secs(1);

impl Pulls {
    pub(super) fn merge_when_checked(&self, held: &Held, pull: &PullRequest, merge: &NewMerge) -> Result<MergeOutcome> {
        for look in 0..LOOKS {
            if look > 0 {
                self.code.api.clock.sleep(PAUSE);
            }
            // The pull request's own ref lags a push. So does the dismissal of approvals that the push made stale, and
            // a merge before then would be recorded with the old head.
            let is_taken_in = self.recorded_head(pull.number.0)? == pull.head.as_str();
            if let Some(outcome) = self.outcome(pull, merge)? {
                return Ok(outcome);
            }
            if !is_taken_in {
                continue;
            }
            let Some(attempt) = self.send_merge(held, pull, merge).transpose() else { continue };
            if attempt == Ok(MergeOutcome::Merged) {
                return attempt;
            }
            // The reply may have been lost, or someone may have been quicker.
            return match self.outcome(pull, merge) {
                Ok(Some(MergeOutcome::Merged)) => Ok(MergeOutcome::Merged),
                Ok(Some(outcome)) if attempt.is_ok() => Ok(outcome),
                _ if attempt.is_err() && self.has_open_dependency(pull) => {
                    Ok(MergeOutcome::Refused("it depends on an issue or a pull request that is open".into()))
                }
                _ => attempt,
            };
        }
        Ok(MergeOutcome::Changed)
    }

    /// The outcome, if there is nothing to ask of Gitea. A direct read takes both tips from git itself.
    fn outcome(&self, pull: &PullRequest, merge: &NewMerge) -> Result<Option<MergeOutcome>> {
        let now: Pull = self.code.api.client.json(&self.code.get(&format!("/pulls/{}", pull.number)))?;
        let is_as_read =
            now.head.sha == pull.head.as_str() && now.base.label == pull.base && now.base.sha == merge.onto.as_str();
        Ok(if now.merged {
            Some(MergeOutcome::Merged)
        } else if !now.is_open() {
            Some(MergeOutcome::Refused("it is closed".into()))
        } else if !is_as_read {
            Some(MergeOutcome::Changed)
        } else if pull.conflicts && !now.mergeable {
            // Gitea would only say to try again later.
            Some(MergeOutcome::Refused(format!("it conflicts with `{}`", pull.base)))
        } else {
            None
        })
    }

    /// `None` while Gitea is still checking.
    fn send_merge(&self, held: &Held, pull: &PullRequest, merge: &NewMerge) -> Result<Option<MergeOutcome>> {
        let client = &self.code.api.client;
        // Unless it is said, the repository's default decides whether the branch is deleted.
        let mut fields =
            json!({"Do": merge.method.as_str(), "head_commit_id": pull.head, "delete_branch_after_merge": false});
        if merge.method != MergeMethod::Rebase {
            fields["MergeTitleField"] = merge_title(pull).into();
            fields["MergeMessageField"] = fitted(&merge.message).into();
        }
        let request = Request::post(self.code.path(&format!("/pulls/{}/merge", pull.number)), fields);
        let reply = client.send(&request.under(held))?;
        Ok(Some(match reply.status {
            405 if reply.says("try again later") => return Ok(None),
            409 if reply.says("head out of date") || reply.says("push out of date") => MergeOutcome::Changed,
            // In place of a message it sends what git printed.
            409 if reply.says("\"stderr\"") => MergeOutcome::Refused(format!("it conflicts with `{}`", pull.base)),
            403 | 405 | 409 | 422 | 423 => MergeOutcome::Refused(client.reason(&reply)),
            _ => client.success(reply).map(|_| MergeOutcome::Merged)?,
        }))
    }

    /// Gitea answers such a merge with a 500, and no reason.
    fn has_open_dependency(&self, pull: &PullRequest) -> bool {
        let listed = self.code.api.list::<Value>(&self.code.get(&format!("/issues/{}/dependencies", pull.number)));
        listed.is_ok_and(|all| all.iter().any(|dependency| dependency["state"] == "open"))
    }
}
