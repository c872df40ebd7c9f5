//! The writes to a pull request that GitHub and Gitea spell alike.

use serde::Deserialize;
use serde_json::{Value, json};
use shiftwork_core::Result;
use shiftwork_core::pull::PullRequest;
use shiftwork_core::role::same_name;
use shiftwork_lease::{Held, PrNumber};

use super::names::Repo;
use crate::http::{Client, Request};

/// One pull request, and the lease under which it is changed.
pub struct PullWriter<'a> {
    pub client: &'a Client,
    pub repo: &'a Repo,
    pub number: PrNumber,
    pub held: &'a Held,
}

#[derive(Deserialize)]
pub struct NamedLabel {
    pub name: String,
}

/// The subject of a squashed commit or a merge commit.
pub fn merge_title(pull: &PullRequest) -> String {
    format!("{} (#{})", pull.title, pull.number)
}

impl PullWriter<'_> {
    /// Reads it first, because a change to the state of a merged one is refused.
    pub fn close(&self) -> Result<()> {
        let is_open = || self.read().map(|pull| pull["state"] == "open");
        if !is_open()? {
            return Ok(());
        }
        match self.client.ok(&Request::patch(self.path("pulls", ""), json!({"state": "closed"})).under(self.held)) {
            // Someone may have merged it in between.
            Err(error) if is_open().unwrap_or(true) => Err(error),
            _ => Ok(()),
        }
    }

    /// Reads it first, because a change to the base of a closed one is refused.
    pub fn retarget(&self, base: &str) -> Result<()> {
        let is_due = || self.read().map(|pull| pull["state"] == "open" && pull["base"]["ref"] != base);
        if !is_due()? {
            return Ok(());
        }
        match self.client.ok(&Request::patch(self.path("pulls", ""), json!({"base": base})).under(self.held)) {
            Err(error) if is_due().unwrap_or(true) => Err(error),
            _ => Ok(()),
        }
    }

    /// Returns those of `wanted` that it does not have afterwards. `find` gives what the vendor knows a label by, if
    /// the label exists.
    pub fn add_labels(&self, wanted: &[String], find: impl Fn(&str) -> Result<Option<Value>>) -> Result<Vec<String>> {
        let mut known = vec![];
        for name in wanted {
            known.extend(find(name)?.filter(|label| !known.contains(label)));
        }
        if known.is_empty() {
            return Ok(wanted.to_vec());
        }
        let request = Request::post(self.path("issues", "/labels"), json!({"labels": known})).repeatable();
        let reply = self.client.send(&request.under(self.held))?;
        // A contributor may open a pull request, and may not label it.
        let present: Vec<NamedLabel> = if reply.status == 403 { vec![] } else { self.client.success(reply)?.json()? };
        Ok(wanted.iter().filter(|name| !present.iter().any(|label| same_name(&label.name, name))).cloned().collect())
    }

    /// Returns those who cannot be asked. One at a time, because one such name spoils a request for several.
    pub fn request_review(&self, account: &str, names: &[String]) -> Result<Vec<String>> {
        if names.is_empty() {
            return Ok(vec![]);
        }
        let pull = self.read()?;
        let mut passed_over = vec![account, pull["user"]["login"].as_str().unwrap_or_default()];
        let mut refused = vec![];
        for given in names {
            let name = given.trim_start_matches('@');
            if passed_over.iter().any(|other| other.eq_ignore_ascii_case(name)) {
                continue;
            }
            passed_over.push(name);
            if !self.ask(name)? {
                refused.push(given.clone());
            }
        }
        Ok(refused)
    }

    fn ask(&self, name: &str) -> Result<bool> {
        let body = match name.split_once('/') {
            None => json!({"reviewers": [name]}),
            Some((org, team)) if org.eq_ignore_ascii_case(self.repo.parts().0) => json!({"team_reviewers": [team]}),
            // A team is sent without its organisation, so this would ask the owner's team of the same name.
            Some(_) => return Ok(false),
        };
        let request = Request::post(self.path("pulls", "/requested_reviewers"), body).repeatable();
        let reply = self.client.send(&request.under(self.held))?;
        if matches!(reply.status, 403 | 404 | 422) { Ok(false) } else { self.client.success(reply).map(|_| true) }
    }

    fn read(&self) -> Result<Value> {
        self.client.json(&Request::get(self.path("pulls", "")))
    }

    fn path(&self, kind: &str, rest: &str) -> String {
        self.repo.path(&format!("/{kind}/{}{rest}", self.number))
    }
}
