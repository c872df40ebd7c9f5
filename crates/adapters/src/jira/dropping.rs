//! Closing an issue as not to be done: by a status that says so, or else by a resolution.

use shiftwork_core::role::Role;
use shiftwork_core::{Error, ErrorKind, Result};
use shiftwork_lease::Held;

use super::JiraTracker;
use super::fields::Resolution;
use super::issue::Issue;
use super::statuses::Status;

impl JiraTracker {
    pub(super) fn drop_issue(&self, held: &Held, issue: &Issue) -> Result<()> {
        if self.role(issue).is_over() {
            return Ok(());
        }
        let travel = |role: Role, label: &str| {
            let goal = |status: &Status| status.role(&self.capabilities.names) == role;
            self.travel(held, issue, label, &goal, Resolution::Dropped)
        };
        let outcome = match travel(Role::Dropped, "a status such as Cancelled") {
            Err(error) if error.kind == ErrorKind::Misconfigured => {
                travel(Role::Closed, "a status or a resolution such as Won't Do")
            }
            outcome => outcome,
        };
        outcome.map_err(|error| match error.kind {
            ErrorKind::Misconfigured => error.hint(
                "Add a status such as Cancelled to the done category, or put Resolution on the screen of a transition \
                 to Done, and give any required field a value in `jira.fields`. Or close the issue in Jira.",
            ),
            _ => error,
        })?;
        // A post function of the workflow can replace the resolution that was sent.
        if self.role(&self.require(&issue.key)?) == Role::Closed {
            return Err(Error::failed(format!("Jira closed {} as finished", issue.key))
                .hint("Set its resolution to Won't Do in Jira, and check what the workflow does with resolutions."));
        }
        Ok(())
    }
}
