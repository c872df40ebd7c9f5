//! An issue's comments, changes and pull requests, kept until the issue is updated.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use shiftwork_core::Result;
use shiftwork_core::item::{Change, Comment, History};
use shiftwork_core::pattern::Regex;
use shiftwork_core::role::Role;

use super::JiraTracker;
use super::api::path;
use super::issue::{Issue, time};
use crate::adf;
use crate::atlassian::User;
use crate::http::Request;
use shiftwork_core::json::{list, text};

/// Who is a member changes without any issue being updated, so a record this old is not acted on.
const MAX_AGE: SignedDuration = SignedDuration::from_mins(10);

static PULL_URL: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^https?://\S+/pulls?/\d+").unwrap());

#[derive(Serialize, Deserialize)]
struct Action {
    at: Timestamp,
    by: Option<User>,
}

#[derive(Serialize, Deserialize)]
struct CachedComment {
    id: String,
    body: String,
    written: Action,
    edited: Option<Action>,
}

#[derive(Default, Serialize, Deserialize)]
struct CachedHistory {
    /// The issue's, when this was read.
    updated: Option<Timestamp>,
    read_at: Timestamp,
    comments: Vec<CachedComment>,
    moved: Option<Action>,
    /// The statuses that it has been moved out of.
    left: BTreeSet<String>,
    edits: Vec<Action>,
    pull_urls: Vec<String>,
    /// The accounts among all these that are members.
    members: BTreeSet<String>,
}

fn record_name(id: u64) -> String {
    format!("jira history 3 {id}")
}

impl Action {
    /// An act with no readable time counts as made `now`, which errs on the side of caution.
    fn parse(value: &Value, at: &str, by: &str, now: Timestamp) -> Self {
        Self { at: time(&value[at]).unwrap_or(now), by: User::parse(&value[by]) }
    }
}

impl JiraTracker {
    pub(super) fn forget_history(&self, id: u64) {
        self.api.connection.client.remember(&record_name(id), &());
    }

    pub(super) fn history_of(&self, issue: &Issue) -> Result<History> {
        let now = self.cx.clock.now();
        let acting = self.cache.if_loaded().is_some_and(|queue| queue.was_read_directly(issue.id));
        let holds = |record: &CachedHistory| {
            let old = now.duration_since(record.read_at).abs() > MAX_AGE;
            record.updated.is_some() && record.updated == issue.updated && !(acting && old)
        };
        let record = match self.api.connection.client.recall(&record_name(issue.id)).filter(holds) {
            Some(record) => record,
            None => self.read_record(issue, now)?,
        };
        let me = self.api.me()?;
        let person = |user: &Option<User>| {
            self.person(user.as_ref(), user.as_ref().is_some_and(|user| record.members.contains(&user.id)), &me)
        };
        let change = |act: &Action| Change { at: act.at, by: person(&act.by) };
        let comment = |comment: &CachedComment| {
            let mut author = person(&comment.written.by);
            if let Some(edit) = &comment.edited {
                author = self.cx.config.trust.writer_of_edited(author, || Ok(person(&edit.by)))?;
            }
            Ok(Comment {
                id: comment.id.clone(),
                author,
                body: comment.body.clone(),
                created: comment.written.at,
                edited: comment.edited.as_ref().map(|edit| edit.at),
            })
        };
        let filed = || issue.created.map(|at| Change { at, by: person(&issue.creator) });
        let is_ours = |comment: &CachedComment| comment.written.by.as_ref().is_some_and(|by| by.id == me.id);
        let is_restricted = self.restriction(issue).is_some();
        Ok(History {
            comments: record
                .comments
                .iter()
                .filter(|it| !is_restricted || is_ours(it))
                .map(comment)
                .collect::<Result<_>>()?,
            role_change: record.moved.as_ref().map(change).or_else(filed),
            filed_in_role: record.moved.is_none(),
            // Where a workflow starts in the ready status, a label is what makes a draft.
            had_role: !issue.is_draft()
                && self.capabilities.names.role_of(&Vec::from_iter(&record.left)) != Role::Other,
            edits: record.edits.iter().map(change).collect(),
            branches: vec![],
            pull_urls: record.pull_urls.clone(),
        })
    }

    fn read_record(&self, issue: &Issue, now: Timestamp) -> Result<CachedHistory> {
        let request = |part: &str| Request::get(path(&format!("issue/{}/{part}", issue.id)));
        let mut record = CachedHistory { updated: issue.updated, read_at: now, ..CachedHistory::default() };
        let me = self.api.me()?;
        for mut comment in self.api.paged(&request("comment").query("orderBy", "created"), "comments")? {
            // Only one role or group may read it, and whatever is in a prompt can end up in a pull request.
            if comment["visibility"].is_object() && comment["author"]["accountId"] != *me.id {
                continue;
            }
            if let Some(body) = comment.get_mut("body") {
                adf::spell_mentions(body, &me.id);
            }
            let written = Action::parse(&comment, "created", "author", now);
            let edited = Some(Action::parse(&comment, "updated", "updateAuthor", written.at));
            record.comments.push(CachedComment {
                id: text(&comment["id"]).into(),
                body: adf::to_markdown(&comment["body"]),
                edited: edited.filter(|edit| edit.at > written.at),
                written,
            });
        }
        for entry in self.api.paged(&request("changelog"), "values")? {
            let change = |field: &str| {
                let is_field = |item: &&Value| item["fieldId"].as_str().unwrap_or(text(&item["field"])) == field;
                list(&entry["items"]).iter().find(is_field)
            };
            // Moving to another project can swap a status for one of the same name.
            if let Some(status) = change("status").filter(|status| status["fromString"] != status["toString"]) {
                record.moved = Some(Action::parse(&entry, "created", "author", now));
                record.left.insert(text(&status["fromString"]).into());
            }
            if change("summary").or(change("description")).is_some() {
                record.edits.push(Action::parse(&entry, "created", "author", now));
            }
        }
        let links = self.api.send(&request("remotelink"))?;
        // A site can turn linking off.
        if links.status != 403 {
            let url = |link: &Value| Some(PULL_URL.find(text(&link["object"]["url"]))?.as_str().to_owned());
            record.pull_urls = list(&self.api.parse(links)?).iter().filter_map(url).collect();
        }
        let comments = record.comments.iter().flat_map(|comment| comment.edited.iter().chain([&comment.written]));
        let actors = comments.chain(&record.moved).chain(&record.edits).filter_map(|act| act.by.as_ref());
        let filed_by = if record.moved.is_none() { issue.creator.as_ref() } else { None };
        for user in actors.chain(filed_by) {
            if self.is_member(user, issue.project())? {
                record.members.insert(user.id.clone());
            }
        }
        self.api.connection.client.remember(&record_name(issue.id), &record);
        Ok(record)
    }
}
