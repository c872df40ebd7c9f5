//! An Atlassian account.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use shiftwork_core::Config;
use shiftwork_core::item::Person;
use shiftwork_core::role::same_name;
use shiftwork_core::text::one_line;

use shiftwork_core::json::text;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct User {
    pub id: String,
    /// Most people hide theirs.
    pub email: Option<String>,
    display_name: String,
    /// `atlassian` for a person with an account, `customer` or `app`.
    pub kind: String,
}

impl User {
    pub fn parse(value: &Value) -> Option<Self> {
        Some(Self {
            id: value["accountId"].as_str()?.into(),
            email: value["emailAddress"]
                .as_str()
                .or(value["email"].as_str())
                .filter(|email| !email.is_empty())
                .map(String::from),
            display_name: one_line(text(&value["displayName"]), 100),
            kind: text(&value["accountType"]).into(),
        })
    }

    pub fn answers_to(&self, name: &str) -> bool {
        same_name(&self.id, name) || self.email.as_ref().is_some_and(|email| same_name(email, name))
    }

    /// Never the display name alone, which anyone can choose.
    pub fn name(&self) -> String {
        self.email.clone().unwrap_or_else(|| format!("{} ({})", self.display_name, self.id))
    }
}

/// Spelt as `trust.users` spells it, if that lists this user.
pub(crate) fn person(config: &Config, user: Option<&User>, member: bool, me: &User) -> Person {
    let Some(user) = user else { return Person { name: "(an anonymous user)".into(), ..Person::default() } };
    let listed = config.trust.users.iter().find(|name| user.answers_to(name));
    Person {
        name: listed.cloned().unwrap_or_else(|| user.name()),
        member,
        bot: user.kind == "app",
        is_us: user.id == me.id,
    }
}
