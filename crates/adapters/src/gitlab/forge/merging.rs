//! Merging. GitLab applies the project's rules itself, to an owner too. The project also decides how a merge is made,
//! and a request can only add a squash.

use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};
use shiftwork_core::config::MergeMethod;
use shiftwork_core::pull::{MergeOutcome, NewMerge, PullRequest};
use shiftwork_core::{Error, Result};
use shiftwork_lease::Held;

use super::MergeRequests;
use super::wire::{MergeRequest, Summary};
use crate::gitlab::project::Project;
use crate::gitlab::wire::Settings;
use crate::http::{Request, encode};

/// GitLab checks a merge request again after each push to either side, and after a change of its target.
const LOOKS: usize = 20;
const PAUSE: Duration = Duration::from_secs(1);

impl MergeRequests {
    pub(super) fn merge_when_checked(&self, held: &Held, pull: &PullRequest, merge: &NewMerge) -> Result<MergeOutcome> {
        let settings = self.code.fresh_settings()?;
        for look in 0..LOOKS {
            if look > 0 {
                self.code.api.clock.sleep(PAUSE);
            }
            let Some((now, _)) = self.fetch(pull.number.0)? else {
                return Ok(MergeOutcome::Refused("it has been deleted".into()));
            };
            if let Some(outcome) = self.outcome(&now, pull, merge)? {
                return Ok(outcome);
            } else if now.user.as_ref().is_some_and(|rights| !rights.can_merge) {
                return Ok(MergeOutcome::Refused(may_not_merge(&pull.base)));
            } else if is_being_checked(&now.summary) || now.summary.sha.as_deref() != Some(pull.head.as_str()) {
                continue;
            } else if let Some(reason) = obstacle(&now, &settings, merge.method) {
                return Ok(MergeOutcome::Refused(reason));
            }
            // A merge can tick the box, and cannot clear it.
            if now.squash && merge.method != MergeMethod::Squash {
                let request = Request::put(self.url(pull.number.0, "")?, json!({"squash": false}));
                self.code.api.client.ok(&request.under(held))?;
            }
            let attempt = self.send_merge(held, pull, merge, &settings);
            if matches!(attempt, Ok(MergeOutcome::Merged | MergeOutcome::Queued)) {
                return attempt;
            }
            // The reply may have been lost, or someone may have been quicker.
            let Ok(Some((after, _))) = self.fetch(pull.number.0) else { return attempt };
            return match (self.outcome(&after, pull, merge), attempt) {
                (Ok(Some(outcome @ (MergeOutcome::Merged | MergeOutcome::Queued))), _) => Ok(outcome),
                (Ok(Some(outcome)), Ok(_)) => Ok(outcome),
                (_, Ok(_)) if is_being_checked(&after.summary) => continue,
                (_, Ok(MergeOutcome::Refused(reason))) => {
                    let new_error = after.merge_error.filter(|error| Some(error) != now.merge_error.as_ref());
                    Ok(MergeOutcome::Refused(new_error.unwrap_or(reason)))
                }
                (_, attempt) => attempt,
            };
        }
        Ok(MergeOutcome::Changed)
    }

    /// The outcome, if there is nothing to ask of GitLab. The branches are read, because the merge request lags a push.
    fn outcome(&self, now: &MergeRequest, pull: &PullRequest, merge: &NewMerge) -> Result<Option<MergeOutcome>> {
        let now = &now.summary;
        let is_at =
            |project, branch, commit: &str| Ok::<_, Error>(self.tip(project, branch)?.as_deref() == Some(commit));
        Ok(match now.state.as_str() {
            "merged" => Some(MergeOutcome::Merged),
            "closed" => Some(MergeOutcome::Refused("it is closed".into())),
            "locked" => None,
            _ if self.is_on_train(now)? => Some(MergeOutcome::Queued),
            _ => {
                let is_as_read = now.target_branch == pull.base
                    && is_at(self.home(), &now.source_branch, pull.head.as_str())?
                    && is_at(&self.code, &now.target_branch, merge.onto.as_str())?;
                (!is_as_read).then_some(MergeOutcome::Changed)
            }
        })
    }

    /// A direct merge would go round the project's merge train.
    fn send_merge(
        &self,
        held: &Held,
        pull: &PullRequest,
        merge: &NewMerge,
        settings: &Settings,
    ) -> Result<MergeOutcome> {
        let mut fields = json!({"sha": pull.head, "squash": merge.method == MergeMethod::Squash});
        let (request, outcome) = if settings.merge_trains_enabled {
            let path = self.code.url(&format!("merge_trains/merge_requests/{}", pull.number))?;
            (Request::post(path, fields), MergeOutcome::Queued)
        } else {
            let message = format!("{} (!{})\n\n{}", pull.title, pull.number, merge.message);
            fields["merge_commit_message"] = message.clone().into();
            fields["squash_commit_message"] = message.into();
            fields["should_remove_source_branch"] = false.into();
            (Request::put(self.url(pull.number.0, "/merge")?, fields).once(), MergeOutcome::Merged)
        };
        let client = &self.code.api.client;
        let reply = client.send(&request.under(held))?;
        Ok(match reply.status {
            409 => MergeOutcome::Changed,
            401 | 403 => MergeOutcome::Refused(may_not_merge(&pull.base)),
            400 | 405 | 406 | 422 => MergeOutcome::Refused(client.reason(&reply)),
            _ if outcome == MergeOutcome::Queued => client.success(reply).map(|_| outcome)?,
            // An older server answers 200 also when git has failed.
            _ if client.success(reply)?.json::<Summary>()?.state == "merged" => outcome,
            _ => MergeOutcome::Refused("GitLab could not make the merge".into()),
        })
    }

    pub(super) fn is_on_train(&self, summary: &Summary) -> Result<bool> {
        #[derive(Deserialize)]
        struct Car {
            status: String,
        }
        if !summary.is_open() || !summary.merge_when_pipeline_succeeds || !self.code.settings()?.merge_trains_enabled {
            return Ok(false);
        }
        let request = self.code.get(&format!("merge_trains/merge_requests/{}", summary.iid))?;
        Ok(self.code.api.optional::<Car>(&request)?.is_some_and(|car| !car.status.ends_with("merged")))
    }

    pub(super) fn tip(&self, project: &Project, branch: &str) -> Result<Option<String>> {
        let request = project.get(&format!("repository/branches/{}", encode(branch)))?;
        let found = project.api.optional::<Value>(&request)?;
        Ok(found.and_then(|branch| branch["commit"]["id"].as_str().map(String::from)))
    }
}

fn is_being_checked(summary: &Summary) -> bool {
    summary.state == "locked"
        || matches!(
            summary.detailed_merge_status.as_str(),
            "unchecked" | "checking" | "preparing" | "approvals_syncing"
        )
}

fn may_not_merge(base: &str) -> String {
    format!(
        "the account may not merge into `{base}`. Allow its role to, under Settings, Repository, Protected branches"
    )
}

fn obstacle(now: &MergeRequest, settings: &Settings, method: MergeMethod) -> Option<String> {
    let reason = match now.summary.detailed_merge_status.as_str() {
        // GitLab's own rebase is a force-push to the branch.
        _ if method == MergeMethod::Rebase && settings.merge_method != "ff" => {
            "the project makes a merge commit for every merge. Set `merge.method` to \"merge\" or \"squash\""
        }
        _ if method == MergeMethod::Squash && settings.squash_option == "never" => {
            "it has to be squashed, and the project does not allow that"
        }
        _ if method != MergeMethod::Squash && settings.squash_option == "always" => {
            "the project squashes every merge. Set `merge.method` to \"squash\""
        }
        "mergeable" | "" => return None,
        "conflict" => return Some(format!("it conflicts with `{}`", now.summary.target_branch)),
        "draft_status" => "it is a draft",
        "not_approved" => "it lacks an approval that the project demands",
        "requested_changes" => "a reviewer has requested changes",
        "discussions_not_resolved" => "the project demands that every thread be resolved",
        "ci_must_pass" | "ci_still_running" => "the project demands a pipeline that has passed",
        "need_rebase" => "the project demands that it be up to date with its target",
        "merge_request_blocked" => "it depends on another merge request",
        other => return Some(format!("GitLab gives its status as `{other}`")),
    };
    Some(reason.into())
}
