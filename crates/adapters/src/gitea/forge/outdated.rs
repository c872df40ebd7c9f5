//! Whether a base refuses a branch that is behind, for an account that may not read the base's protection.
//!
//! Gitea tells such an account only in how it refuses a merge. Its `MergePullRequest` handler checks the protection
//! first. What passes that goes on to `Merge`, where [`ask`]'s request fails for either of two reasons:
//!
//! - `createTemporaryRepoForMerge` compares `head_commit_id` with the branch's commit before it merges anything, and no
//!   commit has this id.
//! - A branch that is behind cannot be fast-forwarded to.
//!
//! A merge is scheduled only for `merge_when_checks_succeed`, and recorded only for the style `manually-merged`.
//!
//! The request does mark the account's notification for the pull request as read. If it gets as far as `Merge`, Gitea
//! also checks the base's pull requests for conflicts again. So it is sent as seldom as possible.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::json;
use shiftwork_core::Result;
use shiftwork_core::pull::{CheckState, PullRequest};
use shiftwork_core::text::fingerprint;

use super::wire::Pull;
use crate::clock::is_older;
use crate::gitea::api::MAX_AGE;
use crate::gitea::repository::Repository;
use crate::http::Request;

/// It must not be empty: Gitea would then skip the comparison.
const NO_COMMIT: &str = "shiftwork-only-asks";
/// While neither the base nor the pull request changes.
const ANSWER_LASTS: Duration = Duration::from_secs(3600);
/// How long the last answer stands in while Gitea gives no other.
const FALLBACK_LASTS: Duration = Duration::from_secs(24 * 3600);
/// Gitea counts how far a branch is behind only after a push, so a first "no" is asked again after this.
const RECOUNT: Duration = Duration::from_secs(5);

/// What Gitea last said of a base's rule.
#[derive(Serialize, Deserialize)]
struct KnownRule {
    strict: bool,
    answer: Asked,
}

/// A question that is not worth repeating for a while, unless `stamp` changes.
#[derive(Serialize, Deserialize)]
struct Asked {
    stamp: String,
    at: Timestamp,
    lasts: Duration,
}

enum Answer {
    Strict,
    Lenient,
    /// Something else was refused first. Holds how long that is likely to stay so.
    Unknown(Duration),
}

/// `pull` lacks a commit of its base, and `described` is the rest of what was read of it.
pub fn is_refused(code: &Repository, pull: &Pull, described: &PullRequest) -> Result<bool> {
    let client = &code.api.client;
    let now = code.api.clock.now();
    let holds = |asked: &Asked, stamp: &str| asked.stamp == stamp && !is_older(now, asked.at, asked.lasts);
    let repository = code.settings()?.id;
    let rule_name = format!("rule on outdated branches for {} in repository {repository}", pull.base.label);
    let known = client.recall(&rule_name).filter(|rule: &KnownRule| !is_older(now, rule.answer.at, FALLBACK_LASTS));
    let was_strict = known.as_ref().map(|rule| rule.strict);
    let fallback = was_strict == Some(true);
    let is_known = known.is_some_and(|rule| holds(&rule.answer, &pull.base.sha));
    if is_known || client.is_dry_run() || has_other_obstacle(pull, described) {
        return Ok(fallback);
    }
    let pull_name = format!("refusal of pull request {} in repository {repository}", pull.number);
    let progress = format!("{:?}", (described.updated, &described.checks, described.feedback.len()));
    let stamp = fingerprint([&pull.head.sha, &pull.base.sha, &progress]);
    if client.recall(&pull_name).is_some_and(|asked| holds(&asked, &stamp)) {
        return Ok(fallback);
    }
    let (strict, lasts) = match ask(code, pull.number) {
        Answer::Strict => (true, ANSWER_LASTS),
        Answer::Lenient if was_strict == Some(false) => (false, ANSWER_LASTS),
        Answer::Lenient => (false, RECOUNT),
        Answer::Unknown(lasts) => {
            client.remember(&pull_name, &Asked { stamp, at: now, lasts });
            return Ok(fallback);
        }
    };
    client.remember(&rule_name, &KnownRule { strict, answer: Asked { stamp: pull.base.sha.clone(), at: now, lasts } });
    Ok(strict)
}

/// Gitea names only the first obstacle, and it looks at these before it looks at the base.
fn has_other_obstacle(pull: &Pull, described: &PullRequest) -> bool {
    !pull.mergeable
        || described.needs_approval
        || described.checks.iter().any(|check| check.required && check.state != CheckState::Passed)
}

fn ask(code: &Repository, number: u64) -> Answer {
    let impossible = json!({"Do": "fast-forward-only", "head_commit_id": NO_COMMIT});
    // An open dependency gives a 500, and must not make the pull request unreadable.
    let Ok(reply) = code.api.client.send(&Request::probe(code.path(&format!("/pulls/{number}/merge")), impossible))
    else {
        return Answer::Unknown(MAX_AGE);
    };
    match reply.status {
        405 if reply.says("behind the base branch") => Answer::Strict,
        // Gitea gets to these only after that rule.
        405 if reply.says("merge style") || reply.says("protected files") => Answer::Lenient,
        409 if reply.says("head out of date") => Answer::Lenient,
        405 if reply.says("try again later") => Answer::Unknown(Duration::ZERO),
        _ => Answer::Unknown(ANSWER_LASTS),
    }
}
