//! Taking an issue to the status of a role, through the transitions on offer.

use serde_json::json;
use shiftwork_core::role::{PRODUCTION, Role};
use shiftwork_core::{Error, ErrorKind, Result};
use shiftwork_lease::Held;

use super::JiraTracker;
use super::api::path;
use super::fields::Resolution;
use super::issue::{DRAFT_LABEL, Issue};
use super::statuses::Status;
use super::workflow::{MAX_HOPS, Transition, Workflow};
use crate::http::Request;

type Goal<'a> = &'a dyn Fn(&Status) -> bool;

impl JiraTracker {
    /// A closed issue stays as it is: a transition would reopen it, or rewrite why it was closed.
    pub(super) fn give_role(&self, held: &Held, issue: &Issue, role: &Role) -> Result<()> {
        let names = &self.capabilities.names;
        if self.is_closed(issue) {
            return Ok(());
        }
        // The way to review leads through the claimed status.
        let claimed;
        let issue = if *role == Role::Review && !self.role(issue).is_claimed() {
            self.give_role(held, issue, &Role::Claimed)?;
            claimed = self.require(&issue.key)?;
            &claimed
        } else {
            issue
        };
        let role = names.with_fallback(role, |review| self.try_direct_hop(held, issue, review))?;
        match (role, names.name(role)) {
            (Role::Review, _) => Ok(()),
            (_, Some(name)) => {
                self.travel(held, issue, name, &|status| status.is(name), Resolution::Finished)?;
                self.change_labels(held, issue, &[], &[DRAFT_LABEL.into()])
            }
            (Role::Closed, _) => {
                let terminal = names.done.of(PRODUCTION).unwrap_or_default();
                let closes = |status: &Status| status.role(names) == Role::Closed;
                let named = self.statuses_of(issue)?.iter().any(|status| status.is(terminal) && closes(status));
                let label = if named { terminal } else { "a status in the done category" };
                let goal = |status: &Status| closes(status) && (!named || status.is(terminal));
                self.travel(held, issue, label, &goal, Resolution::Finished)
            }
            _ => Err(Error::failed(format!("no Jira status stands for the role {role}"))),
        }
    }

    /// Says whether the issue is now in `status`. Only the attempt shows whether Jira accepts a transition's fields.
    fn try_direct_hop(&self, held: &Held, issue: &Issue, status: &str) -> Result<bool> {
        if issue.status.is(status) {
            return Ok(true);
        } else if self.is_closed(issue) {
            return Ok(false);
        }
        let offered = self.transitions(&issue.id.to_string())?;
        let Some(transition) = offered.iter().find(|transition| transition.to.is(status)) else { return Ok(false) };
        match self.hop(held, issue, transition, Resolution::Finished) {
            Ok(()) => Ok(true),
            Err(error) if error.kind == ErrorKind::Misconfigured => Ok(false),
            Err(error) => Err(error),
        }
    }

    fn is_closed(&self, issue: &Issue) -> bool {
        self.role(issue).is_over()
    }

    fn statuses_of(&self, issue: &Issue) -> Result<Vec<Status>> {
        let kind = self.kinds(issue.project())?.into_iter().find(|kind| kind.id == issue.kind_id);
        Ok(kind.map(|kind| kind.statuses).unwrap_or_default())
    }

    /// If there turns out to be no way, the issue goes back to where it was, so that it keeps its role.
    pub(super) fn travel(
        &self,
        held: &Held,
        start: &Issue,
        label: &str,
        goal: Goal<'_>,
        resolution: Resolution,
    ) -> Result<()> {
        let mut workflow = None;
        let Err(error) = self.walk(held, start.clone(), label, goal, resolution, &mut workflow) else { return Ok(()) };
        if error.kind == ErrorKind::Misconfigured && workflow.is_some() {
            let home = |status: &Status| *status == start.status;
            let back =
                self.require(&start.key).and_then(|now| self.walk(held, now, label, &home, resolution, &mut workflow));
            if back.is_err() {
                let message = format!("{}, and it could not be put back in `{}`", error.message, start.status.name);
                return Err(Error { message, ..error });
            }
        }
        Err(error)
    }

    fn walk(
        &self,
        held: &Held,
        mut issue: Issue,
        label: &str,
        goal: Goal<'_>,
        resolution: Resolution,
        workflow: &mut Option<Workflow>,
    ) -> Result<()> {
        let from = issue.status.name.clone();
        let mut retried = false;
        for hops in 0..=MAX_HOPS {
            if goal(&issue.status) || self.is_closed(&issue) {
                return Ok(());
            } else if hops == MAX_HOPS {
                break;
            }
            let mut offered = self.transitions(&issue.id.to_string())?;
            if resolution == Resolution::Dropped {
                // Any other way into such a status would leave the issue reading as finished.
                let finishes = |to: &Status| to.role(&self.capabilities.names) == Role::Closed;
                offered.retain(|transition| !finishes(&transition.to) || resolution.offered_by(transition).is_some());
            }
            let direct = offered.iter().find(|transition| goal(&transition.to)).map(|it| it.to.clone());
            let step = if direct.is_some() { direct } else { self.plan(&issue, &offered, goal, workflow)? };
            let ways = offered.iter().filter(|transition| Some(&transition.to) == step.as_ref());
            let Some(transition) = ways.min_by_key(|transition| self.unfilled(&transition.fields).len()) else { break };
            let outcome = self.hop(held, &issue, transition, resolution);
            if outcome.is_ok() && goal(&transition.to) {
                return Ok(());
            }
            let after = self.require(&issue.key)?;
            let before = std::mem::replace(&mut issue, after);
            match outcome {
                Err(_) if before.status != issue.status => {}
                Err(error) if is_doubtful(&error) && !retried => retried = true,
                outcome => outcome?,
            }
            if ![&before.status, &transition.to].contains(&&issue.status) && !goal(&issue.status) {
                let key = &issue.key;
                let status = &issue.status.name;
                return Err(Error::new(ErrorKind::Transient, format!("{key} was moved to `{status}` by someone else"))
                    .hint("It is left there. The next tick looks at it again."));
            }
        }
        Err(Error::misconfigured(format!("no transitions take {} from `{from}` to `{label}`", issue.key)).hint(
            "Add a transition that this account may use, or name another status in `jira.workflow`. \
             Shiftwork does not pass through the ready status or a done one.",
        ))
    }

    fn plan(
        &self,
        issue: &Issue,
        offered: &[Transition],
        goal: Goal<'_>,
        workflow: &mut Option<Workflow>,
    ) -> Result<Option<Status>> {
        let workflow = match workflow {
            Some(workflow) => workflow,
            None => {
                let statuses = self.statuses_of(issue)?;
                if !statuses.iter().any(goal) {
                    return Ok(None);
                }
                workflow.insert(self.workflow(&issue.project_id, &issue.kind_id, &statuses)?)
            }
        };
        workflow.learn(&issue.status, offered.iter().map(|transition| transition.to.clone()));
        Ok(workflow.next_step(&issue.status, goal, &self.capabilities.names))
    }

    fn hop(&self, held: &Held, issue: &Issue, transition: &Transition, resolution: Resolution) -> Result<()> {
        let mut body = json!({"transition": {"id": transition.id}});
        let fields = self.transition_fields(issue, transition, resolution)?;
        if !fields.is_empty() {
            body["fields"] = fields.into();
        }
        let reply = self.write(held, issue, Request::post(path(&format!("issue/{}/transitions", issue.id)), body))?;
        let action = format!("move {} to `{}`", issue.key, transition.to.name);
        self.accepted(reply, &action, &transition.fields).map(drop)
    }
}

/// A lost reply, or a clash with another change: worth one more try once the issue is seen not to have moved.
fn is_doubtful(error: &Error) -> bool {
    matches!(error.kind, ErrorKind::OutcomeUnknown | ErrorKind::Transient)
}
