//! The accounts that the configured agents use.

use std::collections::BTreeSet;

use shiftwork_agents::Account;
use shiftwork_core::wording;

use super::Project;

impl Project<'_> {
    /// One for each kind of agent and for each named one, with its name.
    fn accounts(&self) -> Vec<(String, Account)> {
        let agents = self.agents();
        let mut seen = BTreeSet::new();
        let all = self.config().all_agents().map(|(_, choice)| choice).filter(|choice| seen.insert(choice.pause_key()));
        all.filter_map(|choice| Some((choice.label().into(), agents.account(&choice)?))).collect()
    }

    /// A line for each agent whose login is known.
    pub fn payers(&self) -> Vec<String> {
        let line = |(kind, account): (String, Account)| {
            let choice = account.choice.map(|choice| format!(" {choice}.")).unwrap_or_default();
            Some(format!("The {}.{choice}", wording::payer(&kind, &account.payer?)))
        };
        self.accounts().into_iter().filter_map(line).collect()
    }

    pub fn variables_of_agents(&self) -> Vec<String> {
        self.accounts().into_iter().flat_map(|(_, account)| account.variables).collect()
    }
}
