//! One repository: its settings, its labels and its people.

use std::sync::Arc;

use serde_json::json;
use shiftwork_core::item::{self, Person};
use shiftwork_core::role::same_name;
use shiftwork_core::{Error, Result};
use shiftwork_lease::Held;
use shiftwork_lease::ledger::Fault;

use super::api::{Api, Expiring, MAX_TEXT_BYTES};
use super::members::Members;
use super::wire::{Issue, Label, Settings, User};
use crate::http::Request;
use crate::hub::names::{Address, Repo};

/// The account that Gitea Actions acts as.
const ACTIONS: i64 = -2;

#[derive(Default)]
pub struct RepositoryCache {
    settings: Expiring<Settings>,
    own_labels: Expiring<Vec<Label>>,
    org_labels: Expiring<Vec<Label>>,
    members: Expiring<Members>,
}

pub struct Repository {
    pub api: Arc<Api>,
    pub name: Repo,
    kept: Arc<RepositoryCache>,
}

impl Repository {
    pub fn new(api: Arc<Api>, name: Repo, kept: Arc<RepositoryCache>) -> Self {
        Self { api, name, kept }
    }

    /// `rest` starts with a slash.
    pub fn path(&self, rest: &str) -> String {
        self.name.path(rest)
    }

    pub fn get(&self, rest: &str) -> Request<'static> {
        Request::get(self.path(rest))
    }

    pub fn settings(&self) -> Result<Arc<Settings>> {
        self.kept.settings.get(&self.api, || {
            self.api.optional(&self.get(""))?.ok_or_else(|| {
                let message = format!("Gitea has no repository {} that the token may see", self.name);
                let hint = "Check `gitea.api_url` and the names under `[gitea]`, and that the account has access.";
                let error = Error::not_found(message).hint(hint);
                if self.api.repos.includes(&self.name) { error.blame(Fault::Machine) } else { error }
            })
        })
    }

    pub fn fresh_settings(&self) -> Result<Arc<Settings>> {
        self.kept.settings.forget();
        self.settings()
    }

    /// Where a related issue is, unless it is hidden. This repository keeps its configured name if it is renamed.
    pub fn address_of(&self, issue: &Issue) -> Result<Option<Address>> {
        let Some(home) = &issue.repository else { return Ok(None) };
        let repo = if home.id == self.settings()?.id { Some(self.name.clone()) } else { Repo::parse(&home.full_name) };
        Ok(repo.map(|repo| repo.issue(issue.number)))
    }

    pub fn person(&self, user: &User) -> Result<Person> {
        let repos = &self.api.repos;
        // Whoever may write to the fork can change our branches, and so counts on the pull requests too.
        let member = self.has_member(user)?
            || match &repos.fork {
                Some(fork) if self.name == repos.code => self.api.repository(fork).has_member(user)?,
                _ => false,
            };
        self.person_who_is(user, member)
    }

    pub fn person_who_is(&self, user: &User, member: bool) -> Result<Person> {
        Ok(Person {
            name: user.login.clone(),
            member,
            bot: user.id == ACTIONS,
            is_us: user.id == self.api.account()?.id,
        })
    }

    fn has_member(&self, user: &User) -> Result<bool> {
        self.kept.members.get(&self.api, || Members::read(self))?.includes(self, user)
    }

    /// The repository's labels, then its organisation's.
    pub fn labels(&self) -> Result<Vec<Label>> {
        let own = self.kept.own_labels.get(&self.api, || self.api.whole(&self.get("/labels")))?;
        let shared = self.kept.org_labels.get(&self.api, || {
            // An owner who is a person is not found.
            let request = Request::get(format!("orgs/{}/labels", self.name.parts().0));
            Ok(self.api.optional::<Option<Vec<Label>>>(&request)?.flatten().unwrap_or_default())
        })?;
        Ok(own.iter().chain(shared.iter()).cloned().collect())
    }

    pub fn forget_own_labels(&self) {
        self.kept.own_labels.forget();
    }

    /// Looks again before it says that there is none.
    pub fn label(&self, name: &str) -> Result<Option<Label>> {
        let look = || Ok(self.labels()?.into_iter().find(|label| same_name(&label.name, name)));
        if let Some(label) = look()? {
            return Ok(Some(label));
        }
        self.kept.own_labels.forget();
        self.kept.org_labels.forget();
        look()
    }

    /// Gitea ignores a label that it does not know, in a write and in a filter alike.
    pub fn role_label(&self, name: &str) -> Result<Label> {
        self.label(name)?.ok_or_else(|| {
            Error::misconfigured(format!("{} has no label `{name}`", self.name))
                .hint("`shiftwork setup-github` creates the labels, on Gitea too.")
        })
    }

    /// Gitea would make a second label of the same name.
    pub fn define(&self, held: Option<&Held>, label: &item::Label) -> Result<Label> {
        if let Some(known) = self.label(&label.name)? {
            return Ok(known);
        }
        let body = json!({"name": label.name, "color": format!("#{}", label.colour), "description": label.description});
        let made = self.api.client.json(&Request::post(self.path("/labels"), body).under(held));
        self.forget_own_labels();
        made
    }

    /// On an issue or a pull request.
    pub fn comment(&self, held: &Held, number: u64, text: &str) -> Result<()> {
        let request = Request::post(self.path(&format!("/issues/{number}/comments")), json!({"body": fitted(text)}));
        self.api.client.ok(&request.under(held)).map(drop)
    }
}

pub fn fitted(text: &str) -> String {
    shiftwork_core::text::shorten_middle(text, MAX_TEXT_BYTES)
}
