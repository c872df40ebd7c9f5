//! Telling the workspace's members from guests and integrations.

use std::collections::HashMap;
use std::time::Duration;

use serde_json::Value;
use shiftwork_core::item::Person;
use shiftwork_core::role::same_name;
use shiftwork_core::text::one_line;
use shiftwork_core::{Error, ErrorKind, Result};

use super::NotionSource;
use super::api::{Id, partial};
use crate::http::Request;
use shiftwork_core::json::text;

const MEMBERSHIP_LASTS: Duration = Duration::from_secs(3600);

#[derive(Clone)]
pub(super) struct User {
    id: Id,
    email: Option<String>,
    display_name: String,
    bot: bool,
}

#[derive(Default)]
pub(super) struct People {
    me: Option<User>,
    /// With whether each is a member, and the uptime at which Notion said so.
    known: HashMap<Id, (User, bool, Duration)>,
}

impl User {
    pub fn parse(user: &Value) -> Option<Self> {
        Some(Self {
            id: Id::of(user)?,
            email: user["person"]["email"].as_str().map(String::from),
            display_name: one_line(user["name"].as_str().unwrap_or("someone"), 100),
            bot: text(&user["type"]) == "bot",
        })
    }

    /// As one of `settings` spells it. Never the display name alone, which anyone can choose.
    fn name<'a>(&self, settings: impl IntoIterator<Item = &'a String>) -> String {
        let means_me = |name: &&String| {
            Id::new(name).as_ref() == Some(&self.id) || self.email.as_ref().is_some_and(|email| same_name(email, name))
        };
        let known = settings.into_iter().find(means_me).cloned().or_else(|| self.email.clone());
        known.unwrap_or_else(|| format!("{} ({})", self.display_name, self.id))
    }
}

impl NotionSource {
    pub(super) fn me(&self) -> Result<User> {
        if let Some(me) = &self.people.lock().me {
            return Ok(me.clone());
        }
        let me =
            User::parse(&self.api.json(&Request::get("v1/users/me"))?).ok_or_else(|| partial("it names no account"))?;
        Ok(self.people.lock().me.insert(me).clone())
    }

    pub(super) fn assignee_name(&self, user: &User) -> String {
        user.name(&self.cx.config.intake.assignee)
    }

    pub(super) fn person(&self, id: Option<&Id>) -> Result<Person> {
        let Some(id) = id else { return Ok(Person { name: "(an unknown user)".into(), ..Person::default() }) };
        let me = self.me()?;
        let is_us = me.id == *id;
        let (user, member) = if is_us { (me.clone(), !me.bot) } else { self.look_up(id)? };
        Ok(Person { name: user.name(&self.cx.config.trust.users), member, bot: user.bot, is_us })
    }

    /// Notion's list of users leaves guests out, and that is the only way to tell them.
    fn look_up(&self, id: &Id) -> Result<(User, bool)> {
        let now = self.cx.clock.uptime();
        let known = || {
            let people = self.people.lock();
            people
                .known
                .get(id)
                .filter(|(.., at)| now < *at + MEMBERSHIP_LASTS)
                .map(|(user, member, _)| (user.clone(), *member))
        };
        if let Some(known) = known() {
            return Ok(known);
        }
        let listed = permitted(self.api.list(&Request::get("v1/users")))?.unwrap_or_default();
        let listed =
            listed.iter().filter_map(User::parse).map(|user| (user.id.clone(), (user.clone(), !user.bot, now)));
        self.people.lock().known.extend(listed);
        if let Some(known) = known() {
            return Ok(known);
        }
        let user = permitted(self.api.json(&Request::get(format!("v1/users/{id}"))))?;
        let unnamed = || User { id: id.clone(), email: None, display_name: "someone".into(), bot: false };
        let user = user.as_ref().and_then(User::parse).unwrap_or_else(unnamed);
        self.people.lock().known.insert(id.clone(), (user.clone(), false, now));
        Ok((user, false))
    }

    pub(super) fn check_people(&self) -> Result<()> {
        let may_list = permitted(self.api.json(&Request::get("v1/users").query("page_size", 1)))?.is_some();
        if may_list || !self.me()?.bot || !self.cx.config.trust.users.is_empty() {
            return Ok(());
        }
        Err(Error::new(ErrorKind::Auth, "the Notion connection may not list users, so it could trust nobody")
            .hint("Give it the capability to read user information, or list people's Notion ids in `trust.users`."))
    }
}

fn permitted<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error) if matches!(error.kind, ErrorKind::Auth | ErrorKind::NotFound) => Ok(None),
        outcome => outcome.map(Some),
    }
}
