//! What Shiftwork says of stacks and merges.

use std::fmt;

use shiftwork_lease::evidence::FlagKind;
use shiftwork_lease::footer::Footer;
use shiftwork_lease::ledger::{Merge, Parent, Revert};
use shiftwork_lease::{ItemId, PrNumber};

use super::evidence::{after_evidence, between};
use super::{command, evidence_summary, list, pull_closed, reverted, without_evidence};
use crate::pull::{Feedback, PullRequest};
use crate::text::{one_line, plural, printable};

const OPEN: &str = "<!-- shiftwork-stack -->";
const CLOSE: &str = "<!-- /shiftwork-stack -->";
const LABEL: &str = "**Stack:** ";

pub const LEFT_THE_QUEUE: &str = "it left the forge's merge queue without a merge";
pub const HAS_FOREIGN_COMMITS: &str = "its branch holds old commits of the pull request that it was built on";
pub const DOES_NOT_REBASE: &str = "a rebase of its commits would not give the tree that was verified";
pub const IS_NOT_MERGED: &str = " is not merged, because ";
pub const FORGE_REFUSED: &str = "the forge refused: ";
pub const PARENT_CLOSED: &str = "the pull request that it is built on was closed";

fn numbers(pulls: &[PrNumber]) -> String {
    let kind = if pulls.len() == 1 { "pull request" } else { "pull requests" };
    format!("{kind} {}", list(&Vec::from_iter(pulls.iter().map(|pull| format!("#{pull}"))), ", "))
}

/// `below` is in the order of merging. Empty for a pull request that stands alone.
pub fn place_in_stack(below: &[PrNumber], above: &[PrNumber]) -> String {
    if below.is_empty() && above.is_empty() {
        return String::new();
    }
    let mut text = format!("{} of {}.", below.len() + 1, below.len() + 1 + above.len());
    if !below.is_empty() {
        text += &format!(" It shows only its own change, and is merged after {}.", numbers(below));
    }
    if !above.is_empty() {
        text += &format!(" Built on it: {}.", numbers(above));
    }
    text
}

/// `body` with `place` just below its evidence, in the place of any that it had.
pub fn with_stack(body: &str, place: &str) -> String {
    let body = without_stack(body);
    if place.is_empty() { body } else { after_evidence(&body, &format!("{OPEN}\n{LABEL}{place}\n{CLOSE}\n\n")) }
}

/// The `place` that [`with_stack`] put there.
pub fn stack_of(body: &str) -> Option<&str> {
    let (place, _) = body.split_once(OPEN)?.1.split_once(CLOSE)?;
    place.trim().strip_prefix(LABEL)
}

pub fn without_stack(body: &str) -> String {
    between(body, OPEN, CLOSE).map_or_else(|| body.into(), |(before, after)| format!("{before}{after}"))
}

/// What a pull request says of its change, for the message of its squashed commit.
pub fn squash_message(body: &str) -> String {
    let description = without_stack(&without_evidence(body));
    let lines: Vec<_> = description.lines().filter(|line| Footer::find(line).is_none()).collect();
    printable(lines.join("\n").trim()).into_owned()
}

/// Why an item is blocked whose pull request is over, and did not reach the base.
pub fn pull_ended(pull: &PullRequest, last_word: Option<&Feedback>) -> String {
    if pull.merge_commit.is_some() {
        return format!(
            "pull request {} was merged into {}, and did not get from there to the base",
            pull.name(),
            pull.base
        );
    }
    let said = last_word.map(|said| format!(", and {} said: {}", said.author.name, one_line(&said.body, 500)));
    format!("{}{}", pull_closed(pull), said.unwrap_or_default())
}

pub fn conflicts_with(base: &str, paths: &[String]) -> String {
    format!("it conflicts with `{base}` in {}", one_line(&list(paths, ", "), 300))
}

pub fn parent_closed(parent: &Parent, waits_for: Option<&ItemId>) -> String {
    let way_out = match waits_for {
        Some(item) if *item == parent.item => format!("it goes on once {item} has a pull request again"),
        Some(item) => format!("it goes on once {item} does"),
        None => "retry it to have it go on without that change".into(),
    };
    format!(
        "it is built on pull request #{} of {}, which was closed without reaching the base. Its work is kept, and {way_out}",
        parent.pr, parent.item
    )
}

pub fn rebuilt_without_parent(base: &str, parent: &Parent) -> String {
    format!(
        "This was built on pull request #{}, which was not merged. So that a merge does not bring that change along, \
         this branch's own commits were squashed onto `{base}` and force-pushed.",
        parent.pr
    )
}

/// What keeps a pull request from being merged now. It reads on from "it".
#[derive(Debug, Clone, PartialEq)]
pub enum MergeObstacle {
    /// With whether it also has unanswered feedback.
    FailedChecks(Vec<String>, bool),
    Unanswered,
    Parent(PrNumber),
    ClosedParent(PrNumber),
    Reverted(Revert),
    Withdrawn,
    /// These have requested changes, and have not looked again.
    Objected(Vec<String>),
    Blocker(ItemId),
    Draft,
    NeedsApproval,
    PendingChecks(Vec<String>),
    /// This other one has been brought up to date, and lands first.
    Turn(PrNumber),
}

impl MergeObstacle {
    /// The rest is for the forge to refuse, or would bring another pull request's change along.
    pub fn yields_to_force(&self) -> bool {
        !matches!(self, Self::Parent(_) | Self::ClosedParent(_) | Self::Draft | Self::NeedsApproval)
    }
}

impl fmt::Display for MergeObstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = |names: &[String]| one_line(&list(names, ", "), 300);
        match self {
            Self::FailedChecks(checks, false) => write!(f, "has failed checks ({})", names(checks)),
            Self::FailedChecks(checks, true) => {
                write!(f, "has failed checks ({}), and {}", names(checks), Self::Unanswered)
            }
            Self::Unanswered => f.write_str("has a request that is not answered"),
            Self::Parent(pr) => write!(f, "is built on pull request #{pr}, which is not merged yet"),
            Self::ClosedParent(pr) => {
                write!(f, "is built on pull request #{pr}, which was closed without reaching the base")
            }
            Self::Reverted(revert) => write!(f, "depends on {}, but {}", revert.item, reverted(revert)),
            Self::Withdrawn => f.write_str("is of an item that is withdrawn or blocked"),
            Self::Objected(people) => write!(f, "awaits another look by {}, who asked for changes", names(people)),
            Self::Blocker(id) => write!(f, "depends on {id}, which is not merged"),
            Self::Draft => f.write_str("is a draft"),
            Self::NeedsApproval => f.write_str("lacks an approval that its base demands"),
            Self::PendingChecks(checks) => write!(f, "waits for its checks ({})", names(checks)),
            Self::Turn(pr) => write!(f, "waits for pull request #{pr}, which lands first"),
        }
    }
}

/// Why the rule does not cover a pull request.
#[derive(Debug, Clone, PartialEq)]
pub enum Unproven {
    Unconfined,
    Adopted,
    Unapproved,
    NoEvidence,
    Flagged(Vec<FlagKind>),
    Flaky,
    Unknown,
    NoCriteria,
    NoReview,
    Unmet,
    Findings,
    Path(String),
}

impl fmt::Display for Unproven {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let gap = match self {
            Self::Unconfined => return f.write_str(UNCONFINED),
            Self::Adopted => return f.write_str("someone else opened it"),
            Self::Unapproved => return f.write_str("no trusted person has approved its present change"),
            Self::NoEvidence => "its evidence is of an older commit".into(),
            Self::Flagged(kinds) => format!("it is flagged {}", list(kinds, ", ")),
            Self::Flaky => "its checks do not pass every time".into(),
            Self::Unknown => "part of its evidence is unknown".into(),
            Self::NoCriteria => "its item has no acceptance criteria".into(),
            Self::NoReview => "no reviewer has judged it (review.self_review)".into(),
            Self::Unmet => "the reviewer did not find each criterion met".into(),
            Self::Findings => "the reviewer has an open finding".into(),
            Self::Path(path) => format!("it changes {}, which merge.paths does not cover", one_line(path, 200)),
        };
        write!(f, "it has no approval, and {gap}")
    }
}

pub const UNCONFINED: &str = "on the built-in forge whoever can push can approve, so merge.when needs every agent in the \
    sandbox, with sandbox.mode = \"auto\" and no wrapper";

/// What allowed a merge, in a sentence.
pub fn merge_record(merge: &Merge) -> String {
    let who = match &merge.rule {
        Some(rule) => format!("Shiftwork merged pull request #{} under the rule merge.when = \"{rule}\"", merge.pr),
        None => format!("{} merged pull request #{} with `review merge`", one_line(&merge.by, 100), merge.pr),
    };
    let mut grounds = vec![];
    if !merge.approvers.is_empty() {
        grounds.push(format!("{} approved the change", one_line(&list(&merge.approvers, ", "), 300)));
    }
    grounds.extend(merge.evidence.as_ref().map(|it| format!("its evidence is complete ({})", evidence_summary(it))));
    let together = format!("{} together with {} at {}", merge.head.short(), merge.base, merge.onto.short());
    grounds.push(match &merge.checks {
        None => "it was forced, so nothing was verified".into(),
        Some(checks) if checks.is_empty() => "the project has no checks".into(),
        Some(checks) if checks.iter().any(|check| check.flaky) => {
            format!("the checks passed at a second try on {together}")
        }
        Some(checks) => format!("{} passed on {together}", plural(checks.len(), "check")),
    });
    format!("{who}, by {}: {}.", merge.method, grounds.join("; "))
}

pub fn red_after_merge(base: &str, (item, pr): (&ItemId, PrNumber), checks: &[String]) -> String {
    format!(
        "on {base}, {} has failed since Shiftwork merged {item} (pull request #{pr}). Mend or revert that change",
        one_line(&list(checks, ", "), 200)
    )
}

pub fn dropped_note(by: &str, reason: &str) -> String {
    let reason = if reason.is_empty() { ".".into() } else { format!(": {reason}") };
    format!("{by} closed it, as not to be done{reason}")
}

pub fn retry_or_close(id: &ItemId) -> String {
    format!("`{}` has it done again, and `{}` drops it", command("retry", id), command("close", id))
}
