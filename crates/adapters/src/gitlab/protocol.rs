//! GitLab's rate limits, and the causes behind its refusals.

use std::time::Duration;

use jiff::Timestamp;

use crate::http::{Protocol, Quota, Refusal, Reply, USUAL_WAIT};

pub struct GitLabProtocol;

impl Protocol for GitLabProtocol {
    fn name(&self) -> &'static str {
        "GitLab"
    }

    fn url_setting(&self) -> &'static str {
        "gitlab.url"
    }

    /// GitLab also answers 401 to a good token whose account may not merge.
    fn rejects_token(&self, reply: &Reply) -> bool {
        let path = reply.url.path();
        let merges = reply.method() != "GET" && (path.ends_with("/merge") || path.contains("/merge_trains/"));
        reply.status == 401 && !merges
    }

    fn refusal(&self, reply: &Reply) -> Option<Refusal> {
        if reply.status != 403 {
            return None;
        }
        Some(if reply.says("insufficient_scope") {
            Refusal::lasting(
                "the token lacks the scope `api`",
                "Make a token with that scope, and put it in GITLAB_TOKEN.",
            )
        } else if reply.method() == "POST" && reply.url.path().ends_with("/notes") {
            Refusal::of_one_item(
                "the account may not comment there",
                "Unlock the discussion, or make the account in GITLAB_TOKEN a member of the project.",
            )
        } else {
            Refusal::lasting(
                "the account may not do that",
                "Give the account in GITLAB_TOKEN the Developer role, and check that the project is not archived.",
            )
        })
    }

    /// The limits on single endpoints, such as the one on comments, send no time. They count by the minute.
    fn limited(&self, reply: &Reply, now: Timestamp) -> Option<Duration> {
        let until_reset = || {
            let spent = quota(reply).filter(|quota| quota.remaining == 0)?;
            Duration::try_from(reply.date().unwrap_or(now).duration_until(spent.reset)).ok()
        };
        (reply.status == 429).then(|| reply.retry_after().or_else(until_reset).unwrap_or(USUAL_WAIT))
    }

    fn quotas(&self, reply: &Reply) -> Vec<Quota> {
        Vec::from_iter(quota(reply))
    }
}

fn quota(reply: &Reply) -> Option<Quota> {
    Some(Quota {
        limit: reply.parsed_header("ratelimit-limit")?,
        remaining: reply.parsed_header("ratelimit-remaining")?,
        reset: Timestamp::from_second(reply.parsed_header("ratelimit-reset")?).ok()?,
    })
}
