//! One project: its settings, its labels and its people.

use std::sync::Arc;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use shiftwork_core::item::{self, Person};
use shiftwork_core::role::same_name;
use shiftwork_core::{Error, ErrorKind, Result};
use shiftwork_lease::ledger::Fault;

use super::api::Api;
use super::names::ProjectPath;
use super::wire::{Label, Settings, User};
use crate::http::{Request, encode};
use crate::hub::repos::unusable;

/// The lowest role that may push.
pub const DEVELOPER: u32 = 30;
/// The lowest role that may label an issue.
pub const PLANNER: u32 = 15;

#[derive(Clone)]
pub struct Project {
    pub api: Arc<Api>,
    pub path: ProjectPath,
}

impl Project {
    fn entry(&self, what: &str) -> String {
        format!("{what} of {}", self.path)
    }

    /// `None` if there is no such project that the token may see.
    pub fn settings_if_visible(&self) -> Result<Option<Settings>> {
        let request = Request::get(format!("projects/{}", encode(&self.path.to_string())));
        let name = self.entry("settings");
        let settings = self.api.metadata.get(&name, || self.api.optional(&request))?;
        if settings.is_none() && self.api.configured.contains(&self.path) {
            self.api.metadata.forget(&name);
        }
        Ok(settings)
    }

    pub fn settings(&self) -> Result<Settings> {
        self.settings_if_visible()?.ok_or_else(|| {
            let token = self.api.client.token_origin();
            let error = Error::not_found(format!(
                "GitLab has no project {} that the token from {token} may see",
                self.path
            ))
            .hint(
                "Check that the account is a member, the paths under `[gitlab]`, and that `gitlab.url` has any folder \
                 that the server is installed under.",
            );
            if self.api.configured.contains(&self.path) { error.blame(Fault::Machine) } else { error }
        })
    }

    pub fn fresh_settings(&self) -> Result<Settings> {
        self.api.metadata.forget(&self.entry("settings"));
        self.settings()
    }

    /// By the project's id, because a write to the old path of a project that has moved is refused.
    pub fn url(&self, rest: &str) -> Result<String> {
        Ok(format!("projects/{}/{rest}", self.settings()?.id))
    }

    pub fn get(&self, rest: &str) -> Result<Request<'static>> {
        self.url(rest).map(Request::get)
    }

    /// `None` only if the project itself is still there: lost access gives the same 404 as a deleted issue.
    pub fn optional<T: DeserializeOwned>(&self, request: &Request) -> Result<Option<T>> {
        let found = self.api.optional(request)?;
        if found.is_none() {
            self.check_unchanged()?;
        }
        Ok(found)
    }

    /// A 404 for a whole list means that the project is gone, or hidden.
    pub fn explaining<T>(&self, outcome: Result<T>) -> Result<T> {
        if outcome.as_ref().is_err_and(|error| error.kind == ErrorKind::NotFound) {
            self.check_unchanged()?;
        }
        outcome
    }

    pub fn check_unchanged(&self) -> Result<()> {
        if self.settings()?.id == self.fresh_settings()?.id {
            return Ok(());
        }
        self.api.metadata.forget_all();
        Err(Error::new(ErrorKind::Transient, format!("{} is now another project", self.path)).hint("Try again."))
    }

    /// Whether only members can read what is pushed and posted here.
    pub fn is_private(&self) -> Result<bool> {
        Ok(self.settings()?.visibility == "private")
    }

    /// The person's role, also through a group, and 0 for one who has none.
    pub fn access_level(&self, account: u64) -> Result<u32> {
        #[derive(Deserialize)]
        struct Member {
            access_level: u32,
            /// Such as `blocked`.
            state: Option<String>,
            /// `awaiting` until a seat is granted.
            membership_state: Option<String>,
        }
        self.api.metadata.get(&self.entry(&format!("member {account}")), || {
            let member: Option<Member> = self.api.optional(&self.get(&format!("members/all/{account}"))?)?;
            let is_active = |it: &Member| it.state.iter().chain(&it.membership_state).all(|state| state == "active");
            Ok(member.filter(is_active).map_or(0, |member| member.access_level))
        })
    }

    pub fn person(&self, user: &User) -> Result<Person> {
        let name = user.username.clone();
        if user.id == 0 {
            return Ok(Person { name, ..Person::default() });
        }
        let account = self.api.account()?;
        let is_us = user.id == account.id;
        let bot = if is_us { account.bot } else { self.api.is_bot(user)? };
        Ok(Person { name, member: self.access_level(user.id)? >= DEVELOPER, bot, is_us })
    }

    /// Checks that it is in use, that `feature` is on, and that the account has at least the role `needed`.
    pub fn check_rights(&self, feature: (&str, fn(&Settings) -> &str), needed: u32) -> Result<()> {
        let check = || {
            let account = self.api.account()?;
            let settings = self.settings()?;
            if settings.archived {
                return Err(unusable(format!("{} is archived", self.path), "Unarchive it on GitLab."));
            } else if feature.1(&settings) == "disabled" {
                let hint = "Turn them on under Settings, General, Visibility.";
                return Err(unusable(format!("{} has {} turned off", self.path, feature.0), hint));
            } else if self.access_level(account.id)? < needed {
                let token = self.api.client.token_origin();
                let message = format!(
                    "{}, the account in {token}, may not change the {} of {}",
                    account.username, feature.0, self.path
                );
                return Err(Error::new(ErrorKind::Auth, message).hint("Give it the Developer role in the project."));
            }
            Ok(())
        };
        check().inspect_err(|_| self.api.metadata.forget_all())
    }

    /// A token that can only read passes every other check, and fails at the first write.
    pub fn check_token_scope(&self) -> Result<()> {
        #[derive(Deserialize)]
        struct Token {
            scopes: Vec<String>,
        }
        let reply = self.api.client.send(&Request::get("personal_access_tokens/self"))?;
        // An OAuth token cannot ask about itself, and one with fine-grained rights has no scope `api`.
        let scopes = reply.json::<Token>().map(|token| token.scopes).unwrap_or_default();
        if scopes.iter().any(|scope| scope == "read_api") && !scopes.iter().any(|scope| scope == "api") {
            let message = format!("the token from {} may only read", self.api.client.token_origin());
            return Err(Error::new(ErrorKind::Auth, message).hint("Make one with the scope `api`."));
        }
        Ok(())
    }

    /// The project's own and those of its groups.
    pub fn labels(&self) -> Result<Vec<String>> {
        self.api.metadata.get(&self.entry("labels"), || {
            let labels: Vec<Label> = self.explaining(self.api.list(&self.get("labels")?))?;
            Ok(labels.into_iter().map(|label| label.name).collect())
        })
    }

    pub fn forget_labels(&self) {
        self.api.metadata.forget(&self.entry("labels"));
    }

    /// The label as it is spelt here: GitLab would make a second one for another letter case. It looks again before it
    /// says that there is none.
    pub fn label(&self, name: &str) -> Result<Option<String>> {
        let look = || Ok(self.labels()?.into_iter().filter(|it| same_name(it, name)).max_by_key(|it| it == name));
        if let Some(label) = look()? {
            return Ok(Some(label));
        }
        self.forget_labels();
        look()
    }

    pub fn role_label(&self, name: &str) -> Result<String> {
        self.label(name)?.ok_or_else(|| {
            Error::misconfigured(format!("{} has no label `{name}`", self.path))
                .hint("`shiftwork setup-github` creates the labels, on GitLab too.")
        })
    }

    pub fn define(&self, label: &item::Label) -> Result<()> {
        if self.label(&label.name)?.is_some() {
            return Ok(());
        }
        let body = json!({"name": label.name, "color": format!("#{}", label.colour), "description": label.description});
        let reply = self.api.client.send(&Request::post(self.url("labels")?, body).repeatable());
        self.forget_labels();
        match reply? {
            reply if reply.status == 409 => Ok(()),
            reply => self.api.client.success(reply).map(drop),
        }
    }
}
