//! Merging a pull request, directly or through the base's merge queue.

use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};
use shiftwork_core::config::MergeMethod;
use shiftwork_core::json::take;
use shiftwork_core::pull::{MergeOutcome, NewMerge, PullRequest};
use shiftwork_core::{Error, Result};
use shiftwork_lease::{Held, Oid, PrNumber};

use super::checks::spelt;
use crate::github::api::{Api, fit_body};
use crate::http::Request;
use crate::hub::pulls::merge_title;

/// GitHub works out whether it can be merged only once it is asked.
const LOOKS: usize = 5;
const PAUSE: Duration = Duration::from_secs(2);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct MergeState {
    id: String,
    state: String,
    is_draft: bool,
    head_ref_oid: Oid,
    base_ref_name: String,
    /// Its target is the base's tip. `baseRefOid` is only where the base was when the pull request last changed.
    base_ref: Value,
    merge_state_status: String,
    is_merge_queue_enabled: bool,
    is_in_merge_queue: bool,
}

impl MergeState {
    fn read(api: &Api, number: PrNumber) -> Result<Self> {
        let query = format!(
            "query MergeState($number: Int!) {{ {} {{ pullRequest(number: $number) {{ id state isDraft headRefOid \
             baseRefName baseRef {{ target {{ oid }} }} mergeStateStatus isMergeQueueEnabled isInMergeQueue }} }} }}",
            api.code.field()
        );
        let mut data = api.query(&query, json!({"number": spelt(number)}))?.data;
        api.decode(format!("pull request {number}"), take(&mut data, "/repository/pullRequest"))
    }

    /// The outcome, if there is nothing to ask of GitHub.
    fn outcome(&self, pull: &PullRequest, merge: &NewMerge) -> Option<MergeOutcome> {
        Some(match self.state.as_str() {
            "MERGED" => MergeOutcome::Merged,
            "CLOSED" => MergeOutcome::Refused("it is closed".into()),
            _ if self.head_ref_oid != pull.head || self.base_ref_name != pull.base => MergeOutcome::Changed,
            _ if self.is_in_merge_queue => MergeOutcome::Queued,
            _ if self.base_ref["target"]["oid"] != merge.onto.as_str() => MergeOutcome::Changed,
            _ if self.is_draft => MergeOutcome::Refused("it is a draft".into()),
            _ => return None,
        })
    }
}

pub(super) fn merge(api: &Api, held: &Held, pull: &PullRequest, merge: &NewMerge) -> Result<MergeOutcome> {
    for look in 0..LOOKS {
        if look > 0 {
            api.clock.sleep(PAUSE);
        }
        let state = MergeState::read(api, pull.number)?;
        if let Some(outcome) = state.outcome(pull, merge) {
            return Ok(outcome);
        }
        let base = &pull.base;
        let refused = |reason| Ok(MergeOutcome::Refused(reason));
        // The endpoint lets an administrator's token past the base's protection, so only this status keeps us to it.
        let attempt = match state.merge_state_status.as_str() {
            "UNKNOWN" => continue,
            _ if state.is_merge_queue_enabled => enqueue(api, held, &state.id, &pull.head),
            "CLEAN" | "UNSTABLE" | "HAS_HOOKS" => merge_directly(api, held, pull, merge),
            "DIRTY" => return refused(format!("it conflicts with `{base}`")),
            "BEHIND" => return refused(format!("`{base}` takes only a branch that is up to date")),
            _ => return refused(format!("the protection of `{base}` blocks it")),
        };
        if let Ok(MergeOutcome::Merged | MergeOutcome::Queued) = attempt {
            return attempt;
        }
        // The reply may have been lost, or someone may have been quicker.
        let after = MergeState::read(api, pull.number).ok().and_then(|state| state.outcome(pull, merge));
        return match after {
            Some(outcome @ (MergeOutcome::Merged | MergeOutcome::Queued)) => Ok(outcome),
            Some(outcome) if attempt.is_ok() => Ok(outcome),
            _ => attempt,
        };
    }
    Ok(MergeOutcome::Changed)
}

fn merge_directly(api: &Api, held: &Held, pull: &PullRequest, merge: &NewMerge) -> Result<MergeOutcome> {
    let mut fields = json!({"sha": pull.head, "merge_method": merge.method.as_str()});
    if merge.method != MergeMethod::Rebase {
        fields["commit_title"] = merge_title(pull).into();
        fields["commit_message"] = fit_body(&merge.message).into();
    }
    // A second attempt would come without a second look at the base and its protection.
    let request = Request::put(api.code.path(&format!("/pulls/{}/merge", pull.number)), fields).once();
    let reply = api.client.send(&request.under(held))?;
    Ok(match reply.status {
        409 => MergeOutcome::Changed,
        405 if reply.says("base branch was modified") => MergeOutcome::Changed,
        405 | 422 => MergeOutcome::Refused(api.client.reason(&reply)),
        // GitHub hides the endpoint from an account that may not push.
        403 | 404 => MergeOutcome::Refused(api.client.refusal(&reply).to_string()),
        _ => api.client.success(reply).map(|_| MergeOutcome::Merged)?,
    })
}

fn enqueue(api: &Api, held: &Held, id: &str, head: &Oid) -> Result<MergeOutcome> {
    let mutation = "mutation Enqueue($id: ID!, $head: GitObjectID!) { \
                    enqueuePullRequest(input: {pullRequestId: $id, expectedHeadOid: $head}) { mergeQueueEntry { id } } }";
    let refusal = api.try_mutate(held, mutation, json!({"id": id, "head": head}))?;
    Ok(refusal.map_or(MergeOutcome::Queued, MergeOutcome::Refused))
}

pub(super) fn mark_ready(api: &Api, held: &Held, number: PrNumber) -> Result<()> {
    let state = MergeState::read(api, number)?;
    if !state.is_draft || state.state != "OPEN" {
        return Ok(());
    }
    let mutation = "mutation Ready($id: ID!) { \
                    markPullRequestReadyForReview(input: {pullRequestId: $id}) { pullRequest { isDraft } } }";
    match api.try_mutate(held, mutation, json!({"id": state.id}))? {
        Some(reason) if MergeState::read(api, number)?.is_draft => {
            Err(Error::failed(format!("GitHub did not mark pull request {number} as ready: {reason}"))
                .hint("Give the token write access to pull requests and contents, or mark it as ready yourself."))
        }
        _ => Ok(()),
    }
}
