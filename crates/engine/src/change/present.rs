//! Present: opens the pull request, or answers its reviewers and brings its description up to date.

use std::collections::HashSet;

use shiftwork_core::change::replace_description;
use shiftwork_core::config::DoneWhen;
use shiftwork_core::pull::{NewPull, PullRequest, PullState};
use shiftwork_core::role::Role;
use shiftwork_core::rules::approval::ReviewState;
use shiftwork_core::rules::{ownership, review, stack};
use shiftwork_core::summary::LedgerSummary;
use shiftwork_core::text::{fingerprint, without_closing_keywords};
use shiftwork_core::{Error, Result, wording};
use shiftwork_lease::footer::Footer;
use shiftwork_lease::ledger::{Fault, Round};
use shiftwork_lease::{Event, Phase, PrNumber};

use super::{Task, restack};
use crate::Outcome;
use crate::claim::{Claim, Flow};

pub(super) fn present(claim: &Claim<'_>, task: &Task<'_>) -> Flow<Outcome> {
    match task {
        Task::Implement { .. } => deliver(claim),
        Task::Round { pull, .. } => answer(claim, task, pull.number),
    }
}

fn deliver(claim: &Claim<'_>) -> Flow<Outcome> {
    let place = restack::place(claim)?;
    let mut pull = match find_or_open(claim, &place) {
        Err(error) if claim.follow_parent()? => return Err(error.blame(Fault::Transient).into()),
        pull => pull?,
    };
    restack::settle(claim, &mut pull)?;
    restack::record_shown(claim, place);
    // An item that was withdrawn and has come back may still have its pull request, with feedback that is answered.
    let last_life = claim.engine.ports.leases.archived(claim.held.subject()).ok().flatten();
    let answered = last_life
        .filter(|record| record.lease.pr_number == Some(pull.number))
        .map(|record| LedgerSummary::of(&record.ledger).handled);
    introduce(claim, &pull, answered.into_iter().flatten().collect(), &wording::awaits_review(&pull))
}

/// The same branch and text, for the base that it has now.
pub(crate) fn replace_pull(claim: &Claim<'_>, closed: &PullRequest) -> Flow<Outcome> {
    let PullRequest { title, body, branch, draft, .. } = closed.clone();
    let new = NewPull { title, body, branch, base: claim.base(), draft };
    let pull = claim.engine.ports.forge.open(claim.held.confirm()?, &new)?;
    introduce(claim, &pull, vec![], &wording::replaces(&pull, closed))
}

/// Gets a new pull request seen.
fn introduce(claim: &Claim<'_>, pull: &PullRequest, handled: Vec<String>, notice: &str) -> Flow<Outcome> {
    let engine = claim.engine;
    let config = engine.config();
    engine.ports.tracker.link_pull(claim.held.confirm()?, claim.id(), pull)?;
    if !config.pr.labels.is_empty() {
        let missing = engine.ports.forge.add_labels(claim.held.confirm()?, pull.number, &config.pr.labels);
        warn_of(claim, missing, |labels| wording::not_labelled(pull.number, labels));
    }
    ask_for_review(claim, pull, &review::reviewers(&claim.summary(), config))?;
    let is_own = ownership::is_own_pull(pull, &claim.facts_now(), &claim.survey.policy());
    if config.pr.draft && !pull.draft && is_own && engine.ports.forge.is_hosted() {
        engine.warn(Some(claim.id()), &format!("pull request {} is no draft, although pr.draft is set", pull.name()));
    }
    hand_to_reviewers(claim, pull, handled)?;
    notify_of_review(claim, notice);
    Ok(Outcome::Delivered { pr: pull.number, url: pull.url.clone() })
}

fn ask_for_review(claim: &Claim<'_>, pull: &PullRequest, names: &[String]) -> Result<()> {
    if !names.is_empty() {
        let refused = claim.engine.ports.forge.request_review(claim.held.confirm()?, pull.number, names);
        warn_of(claim, refused, |names| wording::not_asked(pull.number, names));
    }
    Ok(())
}

/// A reviewer or a label never costs the item its pull request.
fn warn_of(claim: &Claim<'_>, refused: Result<Vec<String>>, explain: impl Fn(&[String]) -> String) {
    match refused {
        Ok(names) if names.is_empty() => {}
        Ok(names) => claim.engine.warn(Some(claim.id()), &explain(&names)),
        Err(error) => claim.engine.warn(Some(claim.id()), &format!("its reviewers or labels are incomplete: {error}")),
    }
}

/// A courtesy, which the token may not be allowed. The replies are out in any case.
fn return_to_reviewers(claim: &Claim<'_>, pull: &PullRequest, round: &Round) -> Result<()> {
    let forge = &claim.engine.ports.forge;
    let answered: HashSet<_> = round.replies.iter().filter_map(|reply| reply.to.last()).collect();
    for piece in pull.feedback.iter().filter(|piece| round.resolves && !piece.resolved && answered.contains(&piece.id))
    {
        forge.resolve(claim.held.confirm()?, pull.number, piece)?;
    }
    ask_for_review(claim, pull, &review::reviewers_again(pull, round, &claim.summary(), &claim.survey.policy()))
}

fn find_or_open(claim: &Claim<'_>, place: &str) -> Result<PullRequest> {
    let forge = &claim.engine.ports.forge;
    let lease = claim.held.lease();
    let LedgerSummary { finished, evidence, .. } = claim.summary();
    let headed = |body: String| {
        let body = wording::with_stack(&body, place);
        evidence.as_ref().map_or_else(|| body.clone(), |it| wording::with_evidence(&body, it))
    };
    let finished = finished.ok_or_else(|| Error::failed("there is no finished work to present"))?;
    forge.refresh(&[])?;
    let earlier = lease.pr_number.map(|number| forge.snapshot(number)).transpose()?.flatten();
    let replaced = earlier.filter(|pull| pull.state == PullState::Closed);
    let footer = Footer::of(&lease);
    let body =
        footer.append_to(&wording::pull_body(&*claim.item()?, &finished.summary, &finished.remarks, replaced.as_ref()));
    let existing = forge.find(&lease.branch())?.filter(|pull| match pull.state {
        PullState::Open => true,
        PullState::Merged if stack::targeted_item(pull, &lease, claim.engine.config()).is_some() => false,
        PullState::Merged => Footer::find(&pull.body).as_ref() == Some(&footer),
        PullState::Closed => false,
    });
    let new = NewPull {
        title: finished.title,
        body: headed(body),
        branch: lease.branch(),
        base: claim.base(),
        draft: claim.engine.config().pr.draft || restack::is_stacked(claim)?,
    };
    let pull = match existing {
        Some(pull) => pull,
        None => forge.open(claim.held.confirm()?, &new)?,
    };
    match Footer::find(&pull.body) {
        // What a person wrote stays.
        None => {
            if claim.summary().adopted_from.is_none() && !claim.survey.policy().is_own(&pull.author) {
                claim.held.record(Event::Adopted { from: pull.author.name.clone() });
            }
            forge.edit(claim.held.confirm()?, pull.number, &pull.title, &headed(footer.append_to(&pull.body)))?;
        }
        // What was written of earlier work does not.
        Some(found)
            if found != footer
                || (lease.pr_number == Some(pull.number) && (&pull.title, &pull.body) != (&new.title, &new.body)) =>
        {
            forge.edit(claim.held.confirm()?, pull.number, &new.title, &new.body)?;
        }
        Some(_) => {}
    }
    Ok(pull)
}

/// Feedback is handled only once its answer is out.
fn answer(claim: &Claim<'_>, task: &Task<'_>, number: PrNumber) -> Flow<Outcome> {
    let forge = &claim.engine.ports.forge;
    forge.refresh(&[number])?;
    let mut pull = forge.snapshot(number)?.ok_or_else(|| Error::not_found(wording::PULL_GONE))?;
    restack::settle(claim, &mut pull)?;
    let summary = claim.summary();
    let place = restack::place(claim)?;
    let mut edit = new_text(&pull, &summary, &place);
    let round = summary.finished.and_then(|finished| Some((finished.round?, finished.head)));
    let mut handled = vec![];
    if let Some((round, head)) = &round {
        for reply in &round.replies {
            let tag = fingerprint([&round.key, head.as_str(), &reply.to.join(" ")]);
            if !review::has_reply(&pull, &tag) {
                let to = pull.feedback.iter().find(|piece| reply.to.last() == Some(&piece.id));
                let text = review::tagged_reply(&reply.text, &tag);
                match edit.take() {
                    Some((title, body)) => {
                        forge.reply_and_edit(claim.held.confirm()?, number, (to, &text), (&title, &body))?
                    }
                    None => forge.reply(claim.held.confirm()?, number, to, &text)?,
                }
            }
            handled.extend(reply.to.iter().cloned());
        }
        if let Err(error) = return_to_reviewers(claim, &pull, round) {
            claim.engine.warn(Some(claim.id()), &format!("its threads or reviewers were left as they are: {error}"));
        }
    }
    if let Some((title, body)) = edit {
        forge.edit(claim.held.confirm()?, number, &title, &body)?;
    }
    restack::record_shown(claim, place);
    let was_instructed = matches!(task, Task::Round { state, .. } if !state.instructions.is_empty());
    let asked_by_person = round.is_some_and(|(round, _)| was_instructed || !(handled.is_empty() || round.bots_only));
    hand_to_reviewers(claim, &pull, handled)?;
    if asked_by_person {
        notify_of_review(claim, &wording::awaits_review(&pull));
    }
    Ok(Outcome::Responded(number))
}

/// The title and the body that the round calls for, if they are new. Whatever a person has rewritten stays theirs.
fn new_text(pull: &PullRequest, summary: &LedgerSummary, place: &str) -> Option<(String, String)> {
    let is_place_new = summary.stack.shown != place;
    if pull.state != PullState::Open || (summary.finished.is_none() && !is_place_new) {
        return None;
    }
    let mut title = &pull.title;
    let mut described = None;
    if let (Some(old), Some(new)) =
        (&summary.presented, summary.finished.as_ref().and_then(|it| it.description.as_ref()))
    {
        if pull.title == old.title {
            title = &new.title;
        }
        // With no summary, version 1 wrote the item's title.
        let old_text = without_closing_keywords(if old.text.is_empty() { &old.title } else { &old.text });
        described = replace_description(&wording::without_evidence(&pull.body), &old_text, &new.text);
    }
    let mut body = described.unwrap_or_else(|| pull.body.clone());
    if is_place_new {
        body = wording::with_stack(&body, place);
    }
    if let Some(evidence) = &summary.evidence {
        body = wording::with_evidence(&body, evidence);
    }
    // A forge's editor changes the line ends.
    (*title != pull.title || !body.lines().eq(pull.body.lines())).then(|| (title.clone(), body))
}

/// `notice` says that the pull request awaits review.
fn notify_of_review(claim: &Claim<'_>, notice: &str) {
    let evidence = claim.summary().evidence.map(|evidence| format!(" ({})", wording::evidence_summary(&evidence)));
    claim.engine.notify("review", Some(claim.id()), &format!("{notice}{}", evidence.unwrap_or_default()), None);
}

/// Parks the lease in `awaiting-review`.
fn hand_to_reviewers(claim: &Claim<'_>, pull: &PullRequest, handled: Vec<String>) -> Flow<()> {
    let policy = claim.survey.policy();
    if !policy.capabilities.derives_role {
        let early = match policy.config.done_when {
            DoneWhen::PrOpen => Some(policy.targets().done_at(&claim.real_base())?),
            DoneWhen::Merge => None,
        };
        // A terminal state would close the item, which only a merge may do.
        let early = early
            .filter(|name| policy.capabilities.roles_are_labels || !policy.capabilities.names.done.is_terminal(name));
        if let Some(role) = early.clone().filter(|role| claim.summary().done_early.as_ref() != Some(role)) {
            claim.held.record(Event::DoneEarly { role });
            claim.held.heartbeat(&[])?;
        }
        // Any other role is a person's doing, and the next tick deals with it.
        if claim.engine.ports.tracker.get(claim.id())?.is_some_and(|item| item.role == Role::Claimed) {
            claim.set_role(&early.map_or(Role::Review, Role::Done))?;
        }
    }
    let mut summary = claim.summary();
    summary.handled.extend(handled.iter().cloned());
    let mut present = pull.clone();
    if let Ok(upstream) = claim.upstream() {
        claim.engine.carry_approvals(&mut present, &summary, &upstream);
    }
    let state = ReviewState::of(&present, &review::assess(&present, &summary, &policy), &summary, &policy);
    claim.show_status(&wording::status_in_review(pull, &state));
    // In a lease that is still held, this entry would tell the next holder that there is no finished work.
    let delivered = Event::Delivered { pr: pull.number, handled };
    Ok(claim.park_in(Phase::AwaitingReview, Some(pull.number), Some(delivered))?)
}
