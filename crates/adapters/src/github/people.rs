//! Who wrote something, and whether they may write to the repository.

use std::collections::HashMap;
use std::sync::OnceLock;
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::json;
use shiftwork_core::Result;
use shiftwork_core::item::Person;

use super::api::Api;
use super::graphql::ACTOR;
use crate::http::{Request, encode};
use crate::hub::names::Repo;
use shiftwork_core::json::take;

const PERMISSION_LASTS: Duration = Duration::from_secs(300);
const BOT: &str = "[bot]";

/// An account, from either API.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Actor {
    login: String,
    #[serde(default, rename = "__typename", alias = "type")]
    kind: String,
}

impl Actor {
    pub fn is_bot(&self) -> bool {
        self.kind == "Bot" || self.login.ends_with(BOT)
    }

    /// In REST's spelling, which keeps an app apart from a user of the same name.
    pub fn name(&self) -> String {
        format!("{}{}", self.login.trim_end_matches(BOT), if self.is_bot() { BOT } else { "" })
    }
}

/// A comment or a description.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Text {
    pub body: String,
    pub author: Option<Actor>,
    pub editor: Option<Actor>,
    pub created_at: Timestamp,
    pub last_edited_at: Option<Timestamp>,
}

impl Text {
    pub fn fields() -> String {
        format!("body author {ACTOR} editor {ACTOR} createdAt lastEditedAt")
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Post {
    #[serde(rename = "fullDatabaseId")]
    pub id: String,
    #[serde(flatten)]
    pub text: Text,
}

impl Post {
    pub fn fields() -> String {
        format!("fullDatabaseId {}", Text::fields())
    }
}

#[derive(Default)]
pub(super) struct People {
    account: OnceLock<Actor>,
    writers: Mutex<HashMap<String, (bool, Timestamp)>>,
}

impl Api {
    pub fn account(&self) -> Result<&Actor> {
        if let Some(account) = self.people.account.get() {
            return Ok(account);
        }
        let account = match self.client.recall("app") {
            Some(app) => app,
            None => match self.client.send(&Request::get("/user").cached())? {
                // An Actions or App token has no user.
                reply if reply.status == 403 => {
                    let mut data = self.query(&format!("query Viewer {{ viewer {ACTOR} }}"), json!({}))?.data;
                    let app: Actor = self.decode("the token's account", take(&mut data, "/viewer"))?;
                    self.client.remember("app", &app);
                    app
                }
                reply => self.client.success(reply)?.json()?,
            },
        };
        Ok(self.people.account.get_or_init(|| account))
    }

    /// An account that was deleted is nobody's.
    pub fn person(&self, actor: Option<&Actor>) -> Result<Person> {
        self.person_by(actor, Self::may_write)
    }

    /// From a fork, a maintainer is often known only by the review that they are yet to write. So what is found of a
    /// bystander is not kept.
    pub fn bystander(&self, actor: Option<&Actor>) -> Result<Person> {
        self.person_by(actor, if self.fork.is_some() { Self::ask_may_write } else { Self::may_write })
    }

    fn person_by(&self, actor: Option<&Actor>, may_write: fn(&Self, &str) -> Result<bool>) -> Result<Person> {
        let Some(actor) = actor else { return Ok(Person { name: "ghost".into(), ..Person::default() }) };
        let name = actor.name();
        let bot = actor.is_bot();
        let is_us = name.eq_ignore_ascii_case(&self.account()?.name());
        Ok(Person { member: if bot { is_us } else { may_write(self, &name)? }, name, bot, is_us })
    }

    pub fn writer(&self, text: &Text) -> Result<Person> {
        let author = self.person(text.author.as_ref())?;
        match text.last_edited_at {
            Some(_) => self.trust.writer_of_edited(author, || self.person(text.editor.as_ref())),
            None => Ok(author),
        }
    }

    fn may_write(&self, login: &str) -> Result<bool> {
        let name = match &self.fork {
            Some(fork) => format!("{login} may write to {} or {fork}", self.code),
            None => permission_path(&self.code, login),
        };
        let is_fresh = |(_, at): &(bool, Timestamp)| !self.is_older(*at, PERMISSION_LASTS);
        let known = self.people.writers.lock().get(login).copied().filter(is_fresh);
        let answer = match known.or_else(|| self.client.recall(&name).filter(is_fresh)) {
            Some(answer) => answer,
            None => {
                let answer = (self.ask_may_write(login)?, self.clock.now());
                self.client.remember(&name, &answer);
                answer
            }
        };
        self.people.writers.lock().insert(login.into(), answer);
        Ok(answer.0)
    }

    /// Whoever may write to the fork can change our branches, and so counts too.
    fn ask_may_write(&self, login: &str) -> Result<bool> {
        let Some(fork) = &self.fork else { return self.has_write_role(&self.code, login) };
        if self.has_write_role(fork, login)? {
            return Ok(true);
        }
        // Only an account that may push can ask for someone's role.
        match self.repository(&self.code)?.permissions {
            Some(ours) if !ours.push && !self.account()?.is_bot() => self.is_proven_maintainer(login),
            _ => self.has_write_role(&self.code, login),
        }
    }

    fn has_write_role(&self, repo: &Repo, login: &str) -> Result<bool> {
        #[derive(Deserialize)]
        struct Grant {
            permission: String,
        }
        let reply = self.client.send(&Request::get(permission_path(repo, login)).cached())?;
        if reply.status == 404 {
            return self.repository(repo).map(|_| false);
        }
        let grant: Grant = self.client.success(reply)?.json()?;
        Ok(matches!(&*grant.permission, "admin" | "maintain" | "write" | "push"))
    }
}

fn permission_path(repo: &Repo, login: &str) -> String {
    repo.path(&format!("/collaborators/{}/permission", encode(login)))
}
