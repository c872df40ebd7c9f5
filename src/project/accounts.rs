//! The accounts that the configured agents use.

use std::collections::BTreeSet;

use shiftwork_agents::Account;
use shiftwork_core::job::Job;
use shiftwork_core::wording;

use super::Project;

impl Project<'_> {
    /// One for each kind of agent, with that kind's name.
    fn accounts(&self) -> Vec<(&'static str, Account)> {
        let agents = self.agents();
        let mut seen = BTreeSet::new();
        let kinds = Job::ALL.into_iter().map(|job| (job, self.config().agent.for_job(job).kind.as_str()));
        kinds
            .filter(|(_, kind)| seen.insert(*kind))
            .filter_map(|(job, kind)| Some((kind, agents.account(job)?)))
            .collect()
    }

    /// A line for each agent whose login is known.
    pub fn payers(&self) -> Vec<String> {
        let line = |(kind, account): (_, Account)| {
            let choice = account.choice.map(|choice| format!(" {choice}.")).unwrap_or_default();
            Some(format!("The {}.{choice}", wording::payer(kind, &account.payer?)))
        };
        self.accounts().into_iter().filter_map(line).collect()
    }

    pub fn variables_of_agents(&self) -> Vec<String> {
        self.accounts().into_iter().flat_map(|(_, account)| account.variables).collect()
    }
}
