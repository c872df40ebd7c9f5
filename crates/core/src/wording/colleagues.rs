//! What Shiftwork tells the people whom it works beside: where a review stands, and what became of a change.

use jiff::Timestamp;
use shiftwork_lease::ledger::{Revert, Told};
use shiftwork_lease::{ItemId, PrNumber};

use super::verdicts::wait_reason;
use super::{ago, command, list};
use crate::Error;
use crate::item::Item;
use crate::pull::{OpenPull, PullRequest};
use crate::rules::approval::ReviewState;
use crate::rules::{Environment, Wait};
use crate::text::{one_line, without_closing_keywords};

pub const STATUS_WORKING: &str = "An agent is working on it.";
pub const STATUS_BLOCKED: &str = "It is blocked, and waits for a person.";
pub const OTHERS_PULL: &str = "someone else has opened a pull request for it";
pub const ASSIGNED: &str = "someone has assigned it to themselves";

/// `name` is that of the pull request.
pub fn review_state(name: &str, state: &ReviewState) -> String {
    let by = |names: &[String]| if names.is_empty() { String::new() } else { format!(" by {}", list(names, ", ")) };
    match state {
        ReviewState::AwaitsReview(names) if names.is_empty() => format!("pull request {name} awaits review"),
        ReviewState::AwaitsReview(names) => format!("pull request {name} awaits review again{}", by(names)),
        ReviewState::ChangesRequested(names, request) => {
            let request = request.as_ref().map(|text| format!(", and this is open: \"{}\"", one_line(text, 200)));
            format!("pull request {name} has changes requested{}{}", by(names), request.unwrap_or_default())
        }
        ReviewState::Approved(names, obstacle) => {
            format!("pull request {name} is approved{}, and {obstacle}", by(names))
        }
        ReviewState::ReadyToMerge(names) => format!("pull request {name} is ready to merge, approved{}", by(names)),
    }
}

fn sentence(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).chain(['.']).collect()
}

pub fn status_in_review(pull: &PullRequest, state: &ReviewState) -> String {
    match state {
        // The item may have readers who cannot see the pull request.
        ReviewState::ChangesRequested(names, Some(_)) => {
            status_in_review(pull, &ReviewState::ChangesRequested(names.clone(), None))
        }
        _ => sentence(&review_state(&pull.name(), state)),
    }
}

/// `None` for a wait that is soon over, or that the comment has nothing to add to.
pub fn status_of_wait(wait: &Wait, pull: Option<&PullRequest>, now: Timestamp) -> Option<String> {
    Some(match wait {
        Wait::InReview(_, state) => status_in_review(pull?, state),
        Wait::Queued(_) => format!("Pull request {} is in the merge queue.", pull?.name()),
        Wait::ActionRequired(..) => format!("Pull request {} has checks that wait for a person.", pull?.name()),
        Wait::Unbound(..) => format!("Pull request {} is not answered, because its footer was changed.", pull?.name()),
        Wait::ToLand(..) => format!("Pull request {} is going to be merged.", pull?.name()),
        Wait::NotMerged(..) => format!("Pull request {} is approved, and could not be merged.", pull?.name()),
        Wait::InParent(..) | Wait::ParentClosed { .. } => sentence(&wait_reason(wait, now)),
        Wait::Blocked(_) => STATUS_BLOCKED.into(),
        Wait::Taken | Wait::Assigned(_) | Wait::Colleague(_) => {
            format!("Shiftwork has stopped, because {}. Its work is saved.", wait_reason(wait, now))
        }
        _ => return None,
    })
}

pub fn status_withdrawn(branch: Option<&str>) -> String {
    let place = branch.map(|branch| format!(" on the branch `{branch}`")).unwrap_or_default();
    format!("It was withdrawn, so Shiftwork has stopped. Its work is saved{place}. Mark it ready to go on from there.")
}

pub fn promoted(pull: &str, to: &Environment) -> String {
    format!("Pull request {pull} is merged, and has reached `{}`.", to.branch)
}

pub fn reverted(revert: &Revert) -> String {
    format!("its change was reverted on {} by the commit {}", revert.branch, revert.commit.short())
}

pub fn status_reverted(revert: &Revert) -> String {
    format!(
        "{} Items that depend on it wait. Reopen it and mark it ready to have it done again.",
        sentence(&reverted(revert))
    )
}

pub fn restored(revert: &Revert) -> String {
    format!("Its change was reverted on `{}`, and is back.", revert.branch)
}

/// `item` is `None` if it was deleted.
pub fn closing_comment(item: Option<&Item>, pull: &PullRequest) -> String {
    let cause = match item {
        Some(item) if item.role.is_over() => format!("{} is {}", item.reference, item.role),
        Some(item) => format!("{} was taken out of the queue", item.reference),
        None => "its item no longer exists".into(),
    };
    without_closing_keywords(&format!(
        "Shiftwork is closing this, because {cause}. The work stays on the branch `{}`, and goes on from there if the \
         item is made ready again.",
        pull.branch
    ))
}

pub fn adoption_note(id: &ItemId, from: &str, branch: &str) -> String {
    format!(
        "Shiftwork is taking this over from {from}, and will add its commits to the branch `{branch}`. Nothing there is \
         rewritten. To stop it, assign the item to yourself or run `{}`.",
        command("take", id)
    )
}

pub fn branch_in_use(id: &ItemId, pull: &OpenPull) -> Error {
    let by = one_line(&pull.author.name, 100);
    Error::failed(format!("starting again would delete `{}`, and {by} has #{} open from it", pull.branch, pull.number))
        .hint(format!("Have it closed first, or go on from it with `{}`.", command("retry", id)))
}

pub fn never_heard(told: &Told) -> String {
    format!("it was merged before the agent heard this from {}: {}", told.by, one_line(&told.text, 500))
}

pub fn overdue(name: &str, since: Timestamp) -> String {
    format!("pull request {name} has awaited review since {}", since.strftime("%F %R UTC"))
}

pub fn reminder(reviewers: &[String], since: Timestamp, now: Timestamp) -> String {
    let mentions: String = reviewers.iter().map(|name| format!("@{} ", one_line(name, 100))).collect();
    format!("{mentions}This has awaited review for {}. There will be no further reminder.", ago(since, now))
}

pub fn not_asked(pr: PrNumber, names: &[String]) -> String {
    format!(
        "{} cannot be asked to review pull request #{pr}. Check review.reviewers, and that each has access to the repository.",
        list(names, ", ")
    )
}

pub fn not_labelled(pr: PrNumber, labels: &[String]) -> String {
    format!(
        "pull request #{pr} lacks the label {}, which does not exist. Create it, or correct pr.labels.",
        list(labels, ", ")
    )
}
