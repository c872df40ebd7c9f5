//! Checking the settings against the team.

use shiftwork_core::role::{Role, same_name};
use shiftwork_core::{Error, Result};

use super::Session;
use super::site::{listed, quoted};

impl Session<'_> {
    pub fn check(&self, needed: &[Role]) -> Result<()> {
        let view = self.view();
        let names = &self.capabilities.names;
        let team = &view.site.team;
        let mut missing: Vec<_> = names.required(needed).collect();
        if self.capabilities.roles_are_labels {
            missing.retain(|name| view.label(team, name).is_none());
            if !missing.is_empty() {
                let present = listed(view.defined_labels().iter().map(String::as_str));
                let fault =
                    format!("the Linear team {} has no label {}; it has: {present}", team.key, quoted(&missing));
                return Err(Error::misconfigured(fault)
                    .hint("`shiftwork init` defines them. To use others, name them in `linear.labels.build`."));
            }
        } else {
            missing.retain(|name| team.state(name).is_none());
            if !missing.is_empty() {
                return Err(team.lacks_states(&missing));
            }
            let working: Vec<_> = needed.iter().filter(|role| role.is_working()).cloned().collect();
            let mut states = names.required(&working).filter_map(|name| team.state(name));
            if let Some(state) = states.find(|state| !view.state_role(state).is_working()) {
                return Err(Error::misconfigured(format!("an issue in the Linear state `{}` is closed", state.name))
                    .hint("Name an open state for that role in `linear.workflow`."));
            }
        }
        self.completed_state(team)?;
        self.check_assignee()
    }

    /// A name in other terms would match nobody, and the queue would look empty.
    fn check_assignee(&self) -> Result<()> {
        let Some(wanted) = &self.config.intake.assignee else { return Ok(()) };
        let members = || self.mirror.site.members.values();
        let meant = members().find(|it| [&it.email, &it.name, &it.id].iter().any(|name| same_name(name, wanted)));
        let is_username = members().any(|member| same_name(&member.display_name, wanted));
        match meant {
            Some(member) if !is_username => {
                Err(Error::misconfigured(format!("`intake.assignee` is {wanted}, which is not a username"))
                    .hint(format!("Set it to {}.", self.api.client.clean(&member.display_name))))
            }
            _ => Ok(()),
        }
    }
}
