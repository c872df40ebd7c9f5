//! What people do to an item: queue it, answer it, free it, take it.

use std::path::PathBuf;
use std::time::Duration;

use jiff::Timestamp;
use shiftwork_core::item::Item;
use shiftwork_core::ports::{RemoteWork, Unwatched};
use shiftwork_core::prd::PrdRole;
use shiftwork_core::pull::OpenPull;
use shiftwork_core::pull::PullState;
use shiftwork_core::role::Role;
use shiftwork_core::rules::stack::ParentState;
use shiftwork_core::rules::{Facts, Policy, Start, Step, Verdict, Wait, limits, ownership, review};
use shiftwork_core::summary::{Decision, LedgerSummary};
use shiftwork_core::text::shorten;
use shiftwork_core::{Error, ErrorKind, Result, wording};
use shiftwork_lease::footer::Footer;
use shiftwork_lease::ledger::{Block, Cause};
use shiftwork_lease::{ClaimRequest, Event, ItemId, LeaseError, Liveness, Phase, Subject, Update, refs};

use crate::change::{self, commands};
use crate::claim::{ClaimOptions, LockedItem, take_request};
use crate::operation::Operation;
use crate::{Engine, Outcome};

const MAX_ANSWER_BYTES: usize = shiftwork_core::input::Limit::Text.bytes();
const TAKE_POLL: Duration = Duration::from_millis(500);

impl Engine {
    /// The build item or the PRD that a person means by `text`. A build item with work to do comes first.
    pub fn identify(&self, text: &str) -> Result<Subject> {
        let item = self.ports.tracker.identify(text);
        if self.ports.source.is_none() {
            return item.map(Subject::Item);
        }
        let survey = self.look()?;
        let build = item.as_ref().ok().and_then(|id| survey.read(id, false).ok());
        let is_live =
            |facts: &Facts| facts.lease.is_some() || facts.item.as_ref().is_some_and(|item| item.role != Role::Other);
        if build.as_ref().is_none_or(|build| !is_live(&build.facts))
            && let Some(prd) = survey.read_prd(text, false)?
            && (build.is_none() || prd.facts.prd.as_ref().is_some_and(|known| known.prd.role != PrdRole::Other))
        {
            return Ok(prd.facts.subject);
        }
        item.map(Subject::Item)
    }

    /// Runs `action` on an item that is in a working role and that nobody holds.
    fn by_hand<T>(&self, subject: &Subject, action: impl FnOnce(&LockedItem<'_>) -> Result<T>) -> Result<T> {
        let survey = self.look()?;
        let subject = &survey.read_subject(subject, false)?.facts.subject;
        let tree = self.lock(subject)?;
        let judged = survey.judge(survey.read_subject(subject, true)?)?;
        let id = &judged.facts.id;
        let role = judged.facts.role(self.ports.tracker.capabilities());
        if let Verdict::Wait(Wait::Running { owner }) = &judged.verdict {
            return Err(LeaseError::Conflict { subject: subject.clone(), owner: owner.clone() }.into());
        } else if !role.is_working() {
            return Err(Error::failed(format!("{id} is {role}")).hint("Mark it ready first."));
        } else if let Verdict::Do(Step::CloseOut(pr)) = &judged.verdict {
            return Err(Error::failed(format!("pull request {pr} of {id} is merged"))
                .hint(format!("Run `{}`.", wording::command("task-close-out", id))));
        }
        action(&LockedItem { survey: &survey, judged: &judged, tree: &*tree })
    }

    pub fn answer(&self, subject: &Subject, by: &str, text: &str) -> Result<()> {
        let id = subject.id();
        if text.trim().is_empty() {
            return Err(Error::misconfigured("the answer is empty")
                .hint(format!("To go on without one, run `{}`.", wording::command("retry", id))));
        }
        self.by_hand(subject, |locked| {
            let facts = &locked.judged.facts;
            let block = facts.summary().and_then(|summary| summary.block.as_ref()).map(|(_, block)| block);
            if block.is_none() && facts.role(self.ports.tracker.capabilities()) != Role::Blocked {
                return Err(Error::failed(format!("{id} is not waiting for an answer"))
                    .hint(format!("`{}` says where it stands.", wording::command("why", id))));
            }
            // The answer is to the item as it reads now.
            let revision = match &facts.item {
                Some(item) if self.capabilities().derives_role && facts.prd.is_none() => Some(item.revision.clone()),
                _ => None,
            };
            let stale = block.is_none()
                || (revision.is_some() && facts.summary().is_some_and(|summary| summary.revision != revision));
            let restated = block.cloned().unwrap_or(Block::new(Cause::Person, wording::BLOCKED_BY_PERSON));
            let mut events = Vec::from_iter(stale.then_some(Event::Blocked(Block { revision, ..restated })));
            let text = shorten(&self.settings.secrets.redact(text.trim()), MAX_ANSWER_BYTES);
            events.push(Event::Answered { by: by.into(), text, researched: false });
            locked.write_by_hand(events)
        })
    }

    /// Gives an item that is a file the text `new`, if it still has `old`.
    pub fn edit(&self, item: &Item, old: &str, new: &str) -> Result<()> {
        if self.settings.secrets.redact(new) != new && self.settings.secrets.redact(old) == old {
            return Err(Error::misconfigured("the new text holds a secret").hint("Take it out, and edit again."));
        } else if self.settings.dry_run {
            return Ok(());
        }
        self.ports.store.sync()?;
        self.under_operation(Operation::Ready, &item.location, |held| {
            self.ports.tracker.rewrite_file(held.confirm()?, &item.id, old, new)
        })
    }

    /// Puts a draft in the queue, or an open item whose work is merged.
    pub fn make_ready(&self, id: &ItemId) -> Result<()> {
        let facts = self.look()?.read(id, false)?.facts;
        match facts.role(self.capabilities()) {
            Role::Ready => Ok(()),
            Role::Other | Role::Done(_) if self.settings.dry_run => Ok(()),
            Role::Other => self.under_operation(Operation::Ready, facts.location(), |held| {
                self.ports.tracker.release(held.confirm()?, &facts.id)
            }),
            Role::Done(_) if facts.lease.is_none() => {
                self.under_operation(Operation::Ready, facts.location(), |held| {
                    self.ports.tracker.set_role(held.confirm()?, &facts.id, &Role::Ready)
                })
            }
            role => Err(Error::failed(format!("{} is {role}, and no draft", facts.id))
                .hint(format!("`{}` says what moves it.", wording::command("why", &facts.id)))),
        }
    }

    /// Frees the item with a fresh allowance. With `fresh`, returns the refs in which its work was set aside.
    pub fn retry(&self, subject: &Subject, by: &str, fresh: bool) -> Result<Vec<String>> {
        // A PRD has no branch to set aside.
        let id = subject.id();
        let fresh = fresh && matches!(subject, Subject::Item(_));
        self.by_hand(subject, |locked| {
            let facts = &locked.judged.facts;
            let revision = facts.item.as_ref().map(|item| item.revision.clone());
            let retried = Event::Retried { by: by.into(), fresh, revision };
            if !fresh {
                locked.restore_footer()?;
            }
            // No tick has seen yet that its pull request was closed, and the next one would block it.
            if let Verdict::Do(Step::Block(block @ Block { cause: Cause::PullClosed, .. })) = &locked.judged.verdict
                && !fresh
            {
                return locked.park_with(vec![Event::Blocked(block.clone()), retried]).map(|()| vec![]);
            }
            // Nothing holds such an item back but its limits, and a lingering `retry` would override a later block.
            if facts.phase() == Some(Phase::AwaitingReview)
                && !fresh
                && facts.role(self.ports.tracker.capabilities()) != Role::Blocked
            {
                let (overruled, _) = locked.overrule(false)?;
                return locked.write_by_hand([vec![facts.resumed(Start::Freed)], overruled].concat()).map(|()| vec![]);
            } else if facts.summary().is_some_and(LedgerSummary::is_taken)
                && !fresh
                && !self.did_last_work(facts.summary())
            {
                self.warn(Some(id), "it was taken in another clone, and edits that are only there are left out");
            }
            let unblocked = facts.summary().is_none_or(|summary| summary.block.is_none());
            let parks = fresh || facts.phase() != Some(Phase::AwaitingReview);
            let mut events = Vec::from_iter(
                (unblocked && parks).then(|| Event::Blocked(Block::new(Cause::Person, wording::RETRIED))),
            );
            events.push(retried);
            let (overruled, adoption) = locked.overrule(fresh)?;
            events.extend(overruled);
            if let Some(request) = adoption {
                return locked.park_by_hand(request, events).map(|()| vec![]);
            }
            if facts.lease.is_none()
                && !fresh
                && matches!(locked.judged.verdict, Verdict::Do(Step::Work { .. } | Step::Plan { .. }))
            {
                return Ok(vec![]);
            }
            if !fresh && facts.summary().is_some_and(LedgerSummary::is_taken) && self.did_last_work(facts.summary()) {
                return locked.save_edits(events).map(|()| vec![]);
            }
            if !fresh {
                return locked.write_by_hand(events).map(|()| vec![]);
            }
            let branch = locked.survey.branch_for(facts);
            // An adopted branch is a person's, so it is left where it is.
            let own = self.config().is_own_branch(&facts.id, &branch).then(|| refs::head(&branch));
            let names = own.into_iter().chain([refs::work(&facts.id)]);
            let mut saved = vec![];
            let mut updates = vec![];
            for (tip, name) in names.filter_map(|name| Some((self.tip(&name)?, name))) {
                saved.push(refs::saved(&facts.id, tip.short()));
                updates.extend([
                    Update::advance(refs::saved(&facts.id, tip.short()), tip.clone()),
                    Update::delete(name, tip),
                ]);
            }
            if !self.settings.dry_run {
                let phase = facts.phase_to_hold();
                let held = locked
                    .claim(ClaimRequest {
                        branch: Some(self.config().branch_of(&facts.id)),
                        ..ClaimRequest::new(phase)
                    })?
                    .ok_or_else(|| changed(id))?;
                self.retarget_children(&held, &branch, &locked.survey.real_base(facts))?;
                events.into_iter().for_each(|event| held.record(event));
                held.transition(Phase::Blocked, None, &updates)?;
            }
            Ok(saved)
        })
    }

    /// The items that are blocked because they failed, and that nobody has freed.
    pub fn blocked_items(&self) -> Result<Vec<Subject>> {
        self.ports.store.sync()?;
        let mut leases = self.ports.leases.list(refs::TASKS, Timestamp::MIN)?;
        if self.ports.source.is_some() {
            leases.extend(self.ports.leases.list(&format!("{}{}/", refs::OPS, crate::product::PRD), Timestamp::MIN)?);
        }
        let records = leases.into_iter().filter_map(|(_, reading)| reading.ok());
        let stopped = |summary: LedgerSummary| {
            // A plan is approved one by one.
            let awaits_approval =
                summary.proposal.as_ref().is_some_and(|proposal| proposal.decision != Some(Decision::GoAhead));
            !summary.retried && !awaits_approval && summary.block.is_some_and(|(_, block)| limits::is_failure(&block))
        };
        let blocked =
            records.filter(|record| record.lease.phase == Phase::Blocked && stopped(LedgerSummary::of(&record.ledger)));
        Ok(blocked.map(|record| record.subject.clone()).collect())
    }

    /// Stops whoever works on the item, parks it for a person, and returns its worktree here.
    pub fn take(&self, id: &ItemId, by: &str) -> Result<PathBuf> {
        let id = &self.look()?.read(id, false)?.facts.id;
        if self.settings.dry_run {
            return Ok(self.ports.workspace.worktree_path(id));
        }
        self.stop_holder(id, by)?;
        self.by_hand(&id.into(), |locked| {
            let facts = &locked.judged.facts;
            let clone = self.ports.leases.identity().clone.clone();
            let ours = self.did_last_work(facts.summary());
            let events =
                vec![Event::Blocked(Block::new(Cause::Taken, wording::TAKEN)), Event::Taken { by: by.into(), clone }];
            match facts.phase() {
                Some(Phase::AwaitingReview) => locked.park_with(events)?,
                _ => locked.write_by_hand(events)?,
            }
            let lease = self.ports.leases.get(&id.into())?.ok_or_else(|| changed(id))?.lease.clone();
            let base_name = lease.base().unwrap_or_else(|| locked.survey.policy().targets().usual_base().into());
            let base_name = locked.survey.followed_base(facts, &base_name);
            let branch = lease.branch();
            let remote = RemoteWork {
                base: self.base_tip(&base_name)?,
                start: match locked.parent()? {
                    Some(ParentState::Open(open)) if facts.summary().is_some_and(|it| it.stack.parent.is_some()) => {
                        open.tip
                    }
                    _ => self.base_tip(&base_name)?,
                },
                base_name,
                branch_tip: self.tip(&refs::head(&branch)),
                pushed: None,
                checkpoint: self.tip(&refs::work(id)),
                branch,
                ours,
            };
            change::enter(self, id, locked.tree, &remote, &Unwatched)?;
            let ran = commands::set_up(self, id, locked.tree, &Unwatched)?;
            if !ran.passed() {
                self.warn(Some(id), &format!("the setup hook {}", ran.exit));
            }
            locked.tree.hand_over()?;
            Ok(locked.tree.place().dir)
        })
    }

    /// Asks a live holder to give way, and waits until it has or until its lease runs out.
    fn stop_holder(&self, id: &ItemId, by: &str) -> Result<()> {
        let ports = &self.ports;
        let mut asked = None;
        while let Some(record) = ports.leases.get(&Subject::from(id))? {
            let live = record.lease.liveness(&self.observe(&record, false)) == Liveness::Live;
            if !live && ports.workspace.lock_is_free(id) {
                break;
            } else if self.is_shutting_down()
                || (live && record.lease.current_holder().is_none_or(|holder| holder.clone.is_none()))
            {
                return Err(LeaseError::Conflict { subject: id.into(), owner: record.lease.owner.clone() }.into());
            }
            let request = take_request(&record.lease)?;
            if live && asked.as_ref() != Some(&request) {
                self.report(crate::Progress::Stage {
                    id,
                    text: &format!("waiting for {} to stop and save its work", record.lease.owner),
                });
                self.mark(&request, || {
                    Some(Event::Taken { by: by.into(), clone: ports.leases.identity().clone.clone() })
                })?;
                asked = Some(request);
            }
            ports.clock.sleep(TAKE_POLL);
            ports.store.sync()?;
        }
        // The holder removes it too, unless it died or finished first.
        let _ = asked.map(|request| ports.leases.unmark(&request));
        Ok(())
    }
}

fn changed(id: &ItemId) -> Error {
    Error::new(ErrorKind::Transient, format!("{id} changed just now")).hint("Run the command again.")
}

impl LockedItem<'_> {
    /// What a person did in the worktree goes to the remote, since any machine may be the one that goes on.
    fn save_edits(&self, events: Vec<Event>) -> Result<()> {
        if self.engine().settings.dry_run {
            return Ok(());
        }
        let parked = self.hold(ClaimOptions::new(ClaimRequest::new(Phase::Working)), |claim| {
            claim.adopt_worktree();
            events.into_iter().for_each(|event| claim.held.record(event));
            Ok(claim.park().map(|()| Outcome::Parked)?)
        });
        parked.map(drop)
    }

    /// Binds the pull request to the lease again, if a person has changed or deleted its footer.
    fn restore_footer(&self) -> Result<()> {
        let engine = self.engine();
        let facts = &self.judged.facts;
        let (Some(leased), Ok(Some(pull))) = (&facts.lease, facts.pull()) else { return Ok(()) };
        let footer = Footer::of(&leased.lease);
        let was_bound = leased.summary.delivered_at.is_some() || leased.lease.phase == Phase::AwaitingReview;
        let is_unbound =
            was_bound && pull.state == PullState::Open && Footer::find(&pull.body).as_ref() != Some(&footer);
        if !is_unbound || engine.settings.dry_run {
            return Ok(());
        }
        engine.under_operation(Operation::Note, facts.location(), |held| {
            engine.ports.forge.edit(held.confirm()?, pull.number, &pull.title, &footer.append_to(&pull.body))
        })
    }

    /// What a `retry` sets aside of the reasons why the item waits: only those that `why` has shown. For a colleague's
    /// item, also the claim that goes on from their work.
    fn overrule(&self, fresh: bool) -> Result<(Vec<Event>, Option<ClaimRequest>)> {
        let mut facts = self.judged.facts.clone();
        let policy = self.survey.policy();
        let wait = match &self.judged.verdict {
            Verdict::Wait(wait) => Some(wait),
            Verdict::Do(Step::Note(note)) => note.wait.as_deref(),
            _ => None,
        };
        match wait {
            Some(Wait::BlockerReverted(_)) => {
                let reverts = facts.blockers.iter().flat_map(|blockers| &blockers.reverts);
                let reverts = reverts.map(|revert| revert.commit.clone()).collect();
                return Ok((vec![Event::Overruled { pulls: vec![], reverts }], None));
            }
            Some(Wait::ParentClosed { parent, waits_for: None }) => {
                return Ok((vec![Event::Overruled { pulls: vec![parent.pr], reverts: vec![] }], None));
            }
            Some(Wait::Colleague(_)) if facts.prd.is_none() => {}
            _ => return Ok((vec![], None)),
        }
        let others = |facts: &Facts, policy: &Policy<'_>| {
            Ok(ownership::others_pulls(facts, policy)?.into_iter().cloned().collect())
        };
        let others: Vec<OpenPull> = self.survey.apply(&mut facts, others)?;
        let mut pulls: Vec<_> = others.iter().map(|pull| pull.number).collect();
        let mut events =
            Vec::from_iter((!pulls.is_empty()).then(|| Event::Overruled { pulls: pulls.clone(), reverts: vec![] }));
        let branch = if fresh { policy.config.branch_of(&facts.id) } else { self.survey.branch_for(&facts) };
        let on_our_branch = others.iter().find(|pull| pull.branch == branch);
        let bound = facts.pull().ok().flatten().filter(|pull| ownership::is_unannounced(pull, &facts, &policy));
        match (on_our_branch, bound) {
            (Some(pull), _) if fresh => return Err(wording::branch_in_use(&facts.id, pull)),
            _ if fresh => return Ok((events, None)),
            (Some(pull), _) => pulls = vec![pull.number],
            (None, Some(pull)) => {
                events.push(Event::Adopted { from: pull.author.name.clone() });
                return Ok((events, None));
            }
            // Work of our own goes to a pull request of our own.
            _ if facts.summary().is_some_and(|summary| summary.writing_runs().next().is_some()) => {
                return Ok((events, None));
            }
            _ => {}
        }
        let mut theirs = None;
        for number in pulls {
            let pull = self.engine().ports.forge.snapshot(number)?;
            theirs = pull.filter(|pull| review::is_adoptable(pull, None, &policy)).or(theirs);
        }
        events.extend(ownership::adoption(&facts, &policy, theirs.as_ref()));
        Ok((events, Some(self.claim_adopting(facts.phase_to_hold(), theirs.as_ref(), true)?)))
    }

    fn park_by_hand(&self, request: ClaimRequest, events: Vec<Event>) -> Result<()> {
        if self.engine().settings.dry_run {
            return Ok(());
        }
        let held = self.claim(request)?.ok_or_else(|| changed(&self.judged.facts.id))?;
        events.into_iter().for_each(|event| held.record(event));
        Ok(held.transition(Phase::Blocked, None, &[])?)
    }

    fn park_with(&self, events: Vec<Event>) -> Result<()> {
        if self.engine().settings.dry_run {
            return Ok(());
        }
        self.claim(ClaimRequest { events, ..ClaimRequest::new(Phase::Blocked) }).map(drop)
    }

    fn write_by_hand(&self, events: Vec<Event>) -> Result<()> {
        if self.engine().settings.dry_run || self.annotate(events)? {
            Ok(())
        } else {
            Err(changed(&self.judged.facts.id))
        }
    }
}
