//! Keeping off what a colleague has begun.

use std::sync::LazyLock;

use shiftwork_lease::Event;
use shiftwork_lease::footer::Footer;

use super::{Fact, Facts, Policy, Start, Wait};
use crate::item::Person;
use crate::pattern::Regex;
use crate::pull::{OpenPull, PullRequest, PullState};
use crate::role::{Role, same_login};
use crate::text::{CLOSING_WORDS, one_line};

/// An id such as `ENG-12`, as people put it in a title or in the name of a branch.
static KEY: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?i)[a-z][a-z0-9]*-\d+(?:\.\d+)*").unwrap());
static CLOSES: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(&format!(r"(?i)\b{CLOSING_WORDS}\s+([\w#][\w./:#-]*\w)")).unwrap());

fn is_own_assignee(name: &str, policy: &Policy<'_>) -> bool {
    let config = policy.config;
    let accounts = config.fleet.accounts.iter().map(String::as_str);
    policy.account.into_iter().chain(config.intake.assignee.as_deref()).chain(accounts).any(|own| same_login(own, name))
}

/// An assignee who is not Shiftwork, and is not among those in `known`, who handed the item over.
fn other_assignee<'f>(facts: &'f Facts, policy: &Policy<'_>, known: &[String]) -> Option<&'f String> {
    facts.item.as_ref()?.assignees.iter().find(|name| !is_own_assignee(name, policy) && !known.contains(name))
}

/// The ownership guard of repair.
pub(super) fn assigned_elsewhere(facts: &Facts, policy: &Policy<'_>) -> Option<Wait> {
    let known = facts.summary().map_or(&[][..], |summary| &summary.assignees);
    let other = other_assignee(facts, policy, known).filter(|_| !policy.config.intake.repair.adopt_assigned)?;
    Some(Wait::Colleague(format!("it is assigned to {other}")))
}

/// Whoever has been assigned since work last began, and has taken the item over by that.
pub fn new_assignee<'f>(facts: &'f Facts, policy: &Policy<'_>) -> Option<&'f String> {
    let summary = facts.summary().filter(|summary| summary.approved_at.is_some() && facts.prd.is_none())?;
    other_assignee(facts, policy, &summary.assignees)
}

/// Whoever put the item in progress, unless that was Shiftwork or they assigned it to Shiftwork.
fn claimant<'f>(facts: &'f Facts, policy: &Policy<'_>) -> Result<Option<&'f Person>, Fact> {
    let is_handed_over = facts.item.iter().flat_map(|item| &item.assignees).any(|name| is_own_assignee(name, policy));
    if !policy.capabilities.has_accounts || is_handed_over {
        return Ok(None);
    }
    Ok(facts.history()?.role_change.as_ref().map(|change| &change.by).filter(|by| !policy.is_own(by)))
}

pub(super) fn claimed_by_colleague(facts: &Facts, policy: &Policy<'_>) -> Result<Option<Wait>, Fact> {
    if policy.config.intake.repair.adopt_assigned {
        return Ok(None);
    }
    Ok(claimant(facts, policy)?.map(|by| Wait::Colleague(format!("{} put it in progress", by.name))))
}

/// Whether an item with no lease may go on from the branch that its tracker links to it.
pub fn may_adopt_branch(facts: &Facts, policy: &Policy<'_>) -> bool {
    claimant(facts, policy) == Ok(None) || adopts_stalled(facts, policy)
}

fn adopts_stalled(facts: &Facts, policy: &Policy<'_>) -> bool {
    policy.config.intake.repair.adopt_assigned && facts.item.as_ref().is_some_and(|item| item.role.is_claimed())
}

/// The open pull request that an item with no lease goes on with, as far as that has been read.
pub fn pull_to_adopt<'f>(facts: &'f Facts, policy: &Policy<'_>) -> Option<&'f PullRequest> {
    let pull = facts.pull().ok()?.filter(|pull| facts.lease.is_none() && pull.state == PullState::Open)?;
    let is_ours = policy.is_own(&pull.author) || is_shiftworks(&pull.branch, &pull.body, facts, policy);
    (is_ours || adopts_stalled(facts, policy)).then_some(pull)
}

/// A machine whose account nobody has listed is known by its branch and its footer together.
fn is_shiftworks(branch: &str, body: &str, facts: &Facts, policy: &Policy<'_>) -> bool {
    policy.config.is_own_branch(&facts.id, branch) && Footer::find(body).is_some_and(|footer| footer.task == facts.id)
}

/// Whether Shiftwork opened `pull` for the item. One that it adopted is still its author's to close.
pub fn is_own_pull(pull: &PullRequest, facts: &Facts, policy: &Policy<'_>) -> bool {
    let was_adopted = facts.summary().is_some_and(|summary| summary.adopted_from.as_ref() == Some(&pull.author.name));
    policy.config.is_own_branch(&facts.id, &pull.branch) && (policy.is_own(&pull.author) || !was_adopted)
}

/// Whether the item's lease names a colleague's open pull request, which nobody has handed over. Version 1 took those.
pub fn is_unannounced(pull: &PullRequest, facts: &Facts, policy: &Policy<'_>) -> bool {
    pull.state == PullState::Open
        && facts.summary().is_some_and(|summary| summary.adopted_from.is_none())
        && !policy.config.intake.repair.adopt_assigned
        && !policy.config.is_own_branch(&facts.id, &pull.branch)
        && !policy.is_own(&pull.author)
}

/// The ledger's entry for work that takes over what another account began.
pub fn adoption(facts: &Facts, policy: &Policy<'_>, pull: Option<&PullRequest>) -> Option<Event> {
    let is_claimed = policy.capabilities.has_accounts && facts.item.as_ref().is_some_and(|item| item.role.is_claimed());
    let claimant = facts.history().ok().filter(|_| is_claimed).and_then(|history| history.role_change.as_ref());
    let mut people = pull.map(|pull| &pull.author).into_iter().chain(claimant.map(|change| &change.by));
    people.find(|person| !person.is_us).map(|person| Event::Adopted { from: person.name.clone() })
}

/// The words by which `pull` says which item it is for, in lower case. A stranger's says nothing, or anyone could
/// hold up the queue.
pub fn keys_of_pull(pull: &OpenPull, policy: &Policy<'_>) -> Vec<String> {
    if !policy.trusts(&pull.author) && pull.branch.contains(':') {
        return vec![];
    }
    let mut keys = vec![format!("branch {}", pull.branch)];
    // One of Shiftwork's is for one item, whichever others its text speaks of.
    if Footer::find(&pull.body).is_none() {
        let named = [&pull.title, &pull.branch].into_iter().flat_map(|text| KEY.find_iter(text));
        let closed = [&pull.title, &pull.body].into_iter().flat_map(|text| CLOSES.captures_iter(text));
        keys.extend(named.chain(closed.filter_map(|found| found.get(1))).map(|key| key.as_str().to_owned()));
    }
    keys.extend(pull.url.clone());
    keys.iter().map(|key| key.to_lowercase()).collect()
}

/// The words by which a pull request may name the item, in lower case.
pub fn keys_of_item(facts: &Facts, policy: &Policy<'_>) -> Result<Vec<String>, Fact> {
    let mut keys = vec![format!("branch {}", policy.config.branch_of(&facts.id))];
    let names = facts.item.iter().flat_map(|item| [item.id.as_str(), &item.reference, &item.location]);
    // An id such as `login` is an everyday word.
    keys.extend(names.filter(|name| name.contains(|c: char| c.is_ascii_digit())).map(String::from));
    if !policy.capabilities.in_repository {
        let history = facts.history()?;
        keys.extend(history.branches.iter().map(|branch| format!("branch {branch}")));
        keys.extend(history.pull_urls.iter().cloned());
    }
    Ok(keys.iter().map(|key| key.to_lowercase()).collect())
}

/// The open pull requests for the item that are not Shiftwork's.
pub fn others_pulls<'f>(facts: &'f Facts, policy: &Policy<'_>) -> Result<Vec<&'f OpenPull>, Fact> {
    let bound = facts.lease.as_ref().and_then(|leased| leased.lease.pr_number);
    let is_ours = |pull: &OpenPull| {
        Some(pull.number) == bound
            || is_shiftworks(&pull.branch, &pull.body, facts, policy)
            || (policy.is_own(&pull.author) && policy.config.is_own_branch(&facts.id, &pull.branch))
    };
    Ok(facts.open_pulls()?.iter().filter(|pull| !is_ours(pull)).collect())
}

/// An item gets no second pull request beside someone else's. Once Shiftwork's own is open, both are for people to judge.
pub fn has_others_pull(facts: &Facts, policy: &Policy<'_>, start: Start) -> Result<Option<Wait>, Fact> {
    let is_new = facts.lease.is_none() && start == Start::Ready;
    let known = if is_new { None } else { facts.pull()?.filter(|pull| pull.state == PullState::Open) };
    let wait = |by: &Person, name: String| {
        Some(Wait::Colleague(format!("{} has the pull request {name} open for it", one_line(&by.name, 100))))
    };
    if let Some(pull) = known {
        let goes_on = facts.lease.is_some() || pull_to_adopt(facts, policy).is_some();
        return Ok(if goes_on { None } else { wait(&pull.author, pull.name()) });
    }
    let overruled = facts.summary().map_or(&[][..], |summary| &summary.overruled_pulls);
    let other = others_pulls(facts, policy)?.into_iter().find(|pull| !overruled.contains(&pull.number));
    Ok(other.and_then(|pull| wait(&pull.author, pull.url.clone().unwrap_or_else(|| format!("#{}", pull.number)))))
}

/// The ledger's entry for the person who queued an item that is about to be claimed.
pub fn queuer(facts: &Facts, policy: &Policy<'_>) -> Option<Event> {
    let is_ready = facts.item.as_ref().is_some_and(|item| item.role == Role::Ready) && policy.capabilities.has_accounts;
    let by = &facts.history().ok().filter(|_| is_ready)?.role_change.as_ref()?.by;
    (!policy.is_own(by) && !by.bot && policy.trusts(by)).then(|| Event::Queued { by: by.name.clone() })
}
