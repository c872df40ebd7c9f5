//! From a claim to an open pull request.

use shiftwork_core::config::DoneWhen;
use shiftwork_core::job::{Job, WorkAnswer};
use shiftwork_core::prompt::{self, Context};
use shiftwork_core::pull::{NewPull, PullRequest, PullState};
use shiftwork_core::role::Role;
use shiftwork_core::rules::{Start, title};
use shiftwork_core::summary::LedgerSummary;
use shiftwork_core::{Error, Result, wording};
use shiftwork_lease::footer::Footer;
use shiftwork_lease::ledger::{Block, Cause, Finished};
use shiftwork_lease::{ClaimRequest, Event, Phase, refs};

use super::Outcome;
use super::attempts::Task;
use crate::claim::{Claim, ClaimOptions, Flow, LockedItem, Setback, Stop};

impl LockedItem<'_> {
    /// A claim that says where the work goes. With no lease yet, it adopts the item's pull request or branch.
    pub(crate) fn placed_claim(&self, phase: Phase) -> Result<ClaimRequest> {
        let (engine, facts, policy) = (self.engine(), &self.judged.facts, self.survey.policy());
        let (targets, mut request) = (policy.targets(), ClaimRequest::new(phase));
        if facts.prd.is_some() {
            return Ok(request);
        }
        let known_base = facts.lease.as_ref().and_then(|facts| facts.lease.base());
        match (&facts.lease, facts.pull.as_ref().and_then(Option::as_deref), &facts.item) {
            (None, Some(pull), _) => {
                (request.base, request.branch, request.pr) =
                    (Some(pull.base.clone()), Some(pull.branch.clone()), Some(pull.number));
            }
            (lease, _, Some(item)) if known_base.is_none() => {
                request.base = Some(targets.base(item)?);
                let resumed = lease.is_none() && item.role != Role::Ready && facts.branch.is_none();
                let mut linked = facts.history.iter().flat_map(|history| &history.branches).filter(|_| resumed);
                request.branch = linked
                    .find(|branch| !targets.is_shared(branch) && engine.tip(&refs::head(branch)).is_some())
                    .cloned();
            }
            _ => {}
        }
        Ok(request)
    }

    pub(super) fn work(&self, start: Start, job: Option<Job>) -> Result<Outcome> {
        let request = self.placed_claim(Phase::Working)?;
        let known = || self.judged.record.as_ref()?.lease.base();
        if let Some(base) = request.base.clone().or_else(known) {
            // Both would otherwise come to light only after the agent has been paid.
            self.engine().base_tip(&base)?;
            self.survey.policy().targets().done_at(&base)?;
        }
        self.hold(ClaimOptions { start: Some(start), job, ..ClaimOptions::new(request) }, |claim| {
            claim.announce()?;
            if claim.summary().finished.is_none() || claim.branch_tip().is_none() {
                claim.implement(start)?;
            }
            claim.deliver()
        })
    }
}

struct Implement {
    template: Option<String>,
    title_pattern: Option<String>,
}

impl Task for Implement {
    const JOB: Job = Job::Implement;

    fn brief(&self, context: &mut Context) {
        context.pull_template =
            self.template.as_deref().map(|text| prompt::verbatim("the pull request template", text));
        context.title_pattern = title::as_regex(self.title_pattern.as_deref()).map(String::from);
    }

    fn accept(&self, claim: &Claim<'_>, answer: &WorkAnswer) -> Flow<Result<Finished, Setback>> {
        let summary = claim.tidy(answer.summary.as_deref().unwrap_or_default());
        if claim.tree.diff(&claim.base_tip()?)?.is_empty() {
            return Err(Stop::Block(Block::new(Cause::NoChange, wording::no_change(&summary))));
        }
        let (proposed, head) = (answer.title.as_deref().map(|title| claim.tidy(title)), claim.tree.head()?);
        let title = title::choose(claim.item()?, proposed.as_deref(), self.title_pattern.as_deref());
        Ok(title.map(|title| Finished { head, title, summary, round: None }).map_err(Setback::new))
    }

    fn polish(&self, claim: &Claim<'_>, finished: &Finished) -> Flow<Vec<String>> {
        let findings = claim.self_review()?;
        if findings.is_empty() && claim.engine.ports.forge.is_hosted() {
            return claim.close_in_branch(&finished.title);
        }
        Ok(findings)
    }
}

impl Claim<'_> {
    fn implement(&self, start: Start) -> Flow<()> {
        self.enter()?;
        self.set_up()?;
        let mut conflicts = vec![];
        if let Some(tip) = self.branch_tip() {
            conflicts = self.catch_up(&tip, "the remote's branch")?;
        }
        // The base may hold what the item was waiting for.
        if conflicts.is_empty() && !matches!(start, Start::TakeOver { .. }) {
            conflicts = self.catch_up(&self.base_tip()?, &self.base())?;
        }
        let template = self.engine.ports.workspace.pull_template(&self.base_tip()?)?;
        self.produce(&Implement { template, title_pattern: self.engine.config().pr.title_pattern.clone() }, conflicts)
    }

    /// A hosted base is usually protected, so a task file is closed by its own pull request.
    /// Returns what the agent must deal with first.
    fn close_in_branch(&self, title: &str) -> Flow<Vec<String>> {
        let Some((path, bytes)) = self.engine.ports.tracker.closed_file(self.id(), title)? else { return Ok(vec![]) };
        // The file may have changed on the base since the branch left it.
        let conflicts = self.catch_up(&self.base_tip()?, &self.base())?;
        if !conflicts.is_empty() {
            return Ok(vec![format!("The base has moved on, and its merge conflicts in: {}", conflicts.join(", "))]);
        }
        self.tree.put_file(&path, &bytes)?;
        let committed = self.commit(&format!("Mark {} as done\n", self.id()))?;
        committed.map(|()| vec![]).map_err(|setback| Error::failed(setback.text()).into())
    }

    fn deliver(&self) -> Flow<Outcome> {
        let pull = self.find_or_open()?;
        self.engine.ports.tracker.link_pull(self.held.confirm()?, self.id(), &pull)?;
        // An item that was withdrawn and has come back may still have its pull request, with feedback that is answered.
        let last_life = self.engine.ports.leases.archived(self.held.subject()).ok().flatten();
        let answered = last_life
            .filter(|record| record.lease.pr_number == Some(pull.number))
            .map(|record| LedgerSummary::of(&record.ledger).handled);
        self.hand_to_reviewers(&pull, answered.into_iter().flatten().collect())?;
        self.engine.notify("review", Some(self.id()), &wording::awaits_review(&pull), None);
        Ok(Outcome::Delivered { pr: pull.number, url: pull.url })
    }

    fn find_or_open(&self) -> Result<PullRequest> {
        let (forge, lease) = (&self.engine.ports.forge, self.held.lease());
        let (title, summary) =
            self.summary().finished.map(|finished| (finished.title, finished.summary)).unwrap_or_default();
        let footer = Footer::of(&lease);
        let body = footer.append_to(&wording::pull_body(self.item()?, &summary));
        forge.refresh(&[])?;
        let is_ours = |pull: &PullRequest| Footer::find(&pull.body).as_ref() == Some(&footer);
        let existing = forge.find(&lease.branch())?.filter(|pull| match pull.state {
            PullState::Open => true,
            PullState::Merged => is_ours(pull),
            PullState::Closed => false,
        });
        let pull = match existing {
            Some(pull) => pull,
            None => forge.open(
                self.held.confirm()?,
                &NewPull { title, body: body.clone(), branch: lease.branch(), base: self.base() },
            )?,
        };
        if !is_ours(&pull) || (self.summary().was_restarted() && pull.body != body) {
            // What a person wrote stays. What was written of earlier work does not.
            let body = if Footer::find(&pull.body).is_some() { body } else { footer.append_to(&pull.body) };
            forge.set_body(self.held.confirm()?, pull.number, &body)?;
        }
        Ok(pull)
    }

    /// Parks the lease in `awaiting-review`.
    pub(super) fn hand_to_reviewers(&self, pull: &PullRequest, handled: Vec<String>) -> Flow<()> {
        let (tracker, policy) = (&self.engine.ports.tracker, self.survey.policy());
        if !self.engine.capabilities().derives_role {
            let early = (policy.config.done_when == DoneWhen::PrOpen)
                .then(|| policy.targets().done_at(&pull.base))
                .transpose()?;
            // A terminal state would close the item, which only a merge may do.
            let early = early.filter(|name| {
                policy.capabilities.roles_are_labels || !policy.capabilities.names.done.is_terminal(name)
            });
            if let Some(role) = early.clone().filter(|role| self.summary().done_early.as_ref() != Some(role)) {
                self.held.record(Event::DoneEarly { role });
                self.held.heartbeat(&[])?;
            }
            // Any other role is a person's doing, and the next tick deals with it.
            if tracker.get(self.id())?.is_some_and(|item| item.role == Role::Claimed) {
                self.set_role(&early.map_or(Role::Review, Role::Done))?;
            }
        }
        // In a lease that is still held, this entry would tell the next holder that there is no finished work.
        let delivered = Event::Delivered { pr: pull.number, handled };
        Ok(self.park_in(Phase::AwaitingReview, Some(pull.number), Some(delivered))?)
    }
}
