//! Naming people, and telling members from everyone else.

use std::collections::HashMap;
use std::time::Duration;

use serde_json::Value;
use shiftwork_core::Result;
use shiftwork_core::item::Person;

use super::JiraTracker;
use super::api::path;
use crate::atlassian::{User, person};
use crate::http::Request;
use shiftwork_core::json::list;

const MEMBERSHIP_LASTS: Duration = Duration::from_secs(600);

/// By project and account: whether it is a member, and the uptime at which Jira said so.
pub(super) type Members = HashMap<(String, String), (bool, Duration)>;

impl JiraTracker {
    /// Spelt as `intake.assignee` spells it, if that means this user.
    pub(super) fn assignee_name(&self, user: &User) -> String {
        let me = self.api.me().ok().filter(|me| me.id == user.id);
        let user = me.as_ref().unwrap_or(user);
        let wanted = self.cx.config.intake.assignee.as_ref();
        wanted.filter(|name| user.answers_to(name)).cloned().unwrap_or_else(|| user.name())
    }

    /// The inverse of [`JiraTracker::assignee_name`].
    pub(super) fn account_id(&self, name: &str, project: &str) -> Result<Option<String>> {
        let me = self.api.me()?;
        Ok(match name.strip_suffix(')').and_then(|rest| rest.rsplit_once('(')) {
            Some((_, id)) => Some(id.into()),
            None if me.answers_to(name) => Some(me.id),
            None if name.contains('@') => {
                let found = self.assignable(project, "query", name)?;
                list(&found).iter().filter_map(User::parse).find(|user| user.answers_to(name)).map(|user| user.id)
            }
            None => Some(name.into()),
        })
    }

    pub(super) fn person(&self, user: Option<&User>, member: bool, me: &User) -> Person {
        person(&self.cx.config, user, member, me)
    }

    /// Only an administrator may read project roles, so the test is whether issues there can be assigned to the user.
    pub(super) fn is_member(&self, user: &User, project: &str) -> Result<bool> {
        if user.kind != "atlassian" {
            return Ok(false);
        } else if user.id == self.api.me()?.id {
            return Ok(true);
        }
        let key = (project.to_owned(), user.id.clone());
        let now = self.cx.clock.uptime();
        if let Some((member, _)) = self.members.lock().get(&key).filter(|(_, at)| now < *at + MEMBERSHIP_LASTS) {
            return Ok(*member);
        }
        let licensed =
            |found: &Value| found["accountId"] == user.id && found["active"] == true && found["guest"] != true;
        let member = list(&self.assignable(project, "accountId", &user.id)?).iter().any(licensed);
        self.members.lock().insert(key, (member, now));
        Ok(member)
    }

    fn assignable(&self, project: &str, by: &str, value: &str) -> Result<Value> {
        self.api.json(&Request::get(path("user/assignable/search")).query("project", project).query(by, value))
    }
}
