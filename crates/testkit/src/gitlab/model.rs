//! What the fake holds.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use shiftwork_lease::Clock;

use super::{ACCOUNT, BOT, DEVELOPER, MEMBER, REPORTER, STRANGER};
use crate::bare::Bare;

/// An account's id is its place here, from 1.
pub(super) const USERS: [(&str, u32); 6] =
    [(ACCOUNT, 30), (MEMBER, 40), (DEVELOPER, 30), (REPORTER, 20), (STRANGER, 0), (BOT, 30)];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tier {
    Community,
    Free,
    Premium,
}

pub struct Settings {
    pub tier: Tier,
    pub scopes: Vec<&'static str>,
    /// Needs [`Tier::Premium`].
    pub approvals_required: usize,
    /// The lowest role that may merge.
    pub merge_access: u32,
    /// While set, merge requests do not follow their branches.
    pub lags: bool,
    /// Servers before version 18 do not say when an approval was given.
    pub dates_approvals: bool,
    /// A longer list has no `X-Total`.
    pub counts_to: usize,
}

pub(super) struct Lab {
    pub clock: Arc<dyn Clock>,
    pub ahead: Duration,
    last_stamp: Timestamp,
    last_id: u64,
    pub web: String,
    pub settings: Settings,
    pub projects: Vec<Project>,
    /// Issues and merge requests. One that is deleted keeps its place.
    pub items: Vec<Item>,
    pub pipelines: Vec<Pipeline>,
    pub uploads: BTreeMap<String, Vec<u8>>,
    pub quick_actions: Vec<String>,
}

pub(super) struct Project {
    pub id: u64,
    pub path: String,
    pub settings: Value,
    pub members: BTreeMap<String, u32>,
    pub labels: Vec<Value>,
    pub git: Option<Bare>,
}

#[derive(Default)]
pub(super) struct Item {
    pub id: u64,
    pub project: usize,
    pub iid: u64,
    pub title: String,
    pub description: String,
    pub state: &'static str,
    pub author: String,
    pub assignees: Vec<String>,
    pub labels: Vec<String>,
    pub created: Timestamp,
    pub updated: Timestamp,
    pub closed: Option<Timestamp>,
    pub confidential: bool,
    pub issue_type: String,
    pub notes: Vec<Note>,
    pub label_events: Vec<Value>,
    /// The other issue's place, and what this one is to it.
    pub links: Vec<(usize, &'static str)>,
    pub merge_request: Option<MergeRequest>,
    pub is_deleted: bool,
}

#[derive(Default)]
pub(super) struct Note {
    pub id: u64,
    /// The id of its discussion's first note.
    pub discussion: u64,
    pub is_thread: bool,
    pub author: String,
    pub body: String,
    pub system: bool,
    pub internal: bool,
    pub resolved: bool,
    pub position: Value,
    pub created: Timestamp,
    pub updated: Timestamp,
}

#[derive(Default)]
pub(super) struct MergeRequest {
    pub source_project: usize,
    pub source_branch: String,
    pub target_branch: String,
    /// The target's tip when it was last checked.
    pub target_tip: String,
    /// Each head with its time, oldest first.
    pub versions: Vec<(String, Timestamp)>,
    pub merge_status: &'static str,
    pub approvals: Vec<(String, Timestamp)>,
    pub objectors: Vec<String>,
    pub reviewers: Vec<String>,
    pub removes_branch: bool,
    pub squash: bool,
    pub is_on_train: bool,
    pub cached_entry: Value,
    pub merge_commit: Option<String>,
    pub squash_commit: Option<String>,
}

impl MergeRequest {
    pub fn head(&self) -> &str {
        self.versions.last().map_or("", |(head, _)| head)
    }
}

pub(super) struct Pipeline {
    pub fields: Value,
    /// With the earlier tries, oldest first.
    pub jobs: Vec<Value>,
}

impl Lab {
    pub fn new(clock: Arc<dyn Clock>) -> Self {
        let settings = Settings {
            tier: Tier::Free,
            scopes: vec!["api"],
            approvals_required: 0,
            merge_access: 30,
            lags: false,
            dates_approvals: true,
            counts_to: 10_000,
        };
        Self {
            clock,
            ahead: Duration::ZERO,
            last_stamp: Timestamp::UNIX_EPOCH,
            last_id: 1000,
            web: String::new(),
            settings,
            projects: vec![],
            items: vec![],
            pipelines: vec![],
            uploads: BTreeMap::new(),
            quick_actions: vec![],
        }
    }

    pub fn now(&self) -> Timestamp {
        (self.clock.now() + self.ahead).max(self.last_stamp)
    }

    /// To the millisecond, and later than every stamp before it.
    pub fn stamp(&mut self) -> Timestamp {
        let millisecond = self.now().as_millisecond().max(self.last_stamp.as_millisecond() + 1);
        self.last_stamp = Timestamp::from_millisecond(millisecond).expect("a time");
        self.last_stamp
    }

    /// Ids are far from every `iid`, so a client that mixes them up finds nothing.
    pub fn new_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    pub fn touch(&mut self, at: usize) {
        if self.now().duration_since(self.items[at].updated) > SignedDuration::from_mins(1) {
            self.items[at].updated = self.stamp();
        }
    }

    pub fn add_project(&mut self, path: &str, git: Option<Bare>) -> usize {
        let settings = json!({
            "visibility": "private", "archived": false, "default_branch": "main", "merge_method": "merge",
            "issues_access_level": "enabled", "merge_requests_access_level": "enabled", "builds_access_level": "enabled",
            "squash_option": "default_off", "only_allow_merge_if_pipeline_succeeds": false,
            "only_allow_merge_if_all_discussions_are_resolved": false, "remove_source_branch_after_merge": true,
        });
        let members = USERS.iter().map(|(name, level)| (name.to_string(), *level)).collect();
        let id = self.new_id();
        self.projects.push(Project { id, path: path.into(), settings, members, labels: vec![], git });
        self.projects.len() - 1
    }

    /// By its id or its path.
    pub fn project_at(&self, name: &str) -> Option<usize> {
        self.projects.iter().position(|it| it.id.to_string() == name || it.path.eq_ignore_ascii_case(name))
    }

    pub fn git(&mut self, project: usize) -> &mut Bare {
        self.projects[project].git.as_mut().expect("a project with a repository")
    }

    pub fn level(&self, project: usize, name: &str) -> u32 {
        self.projects[project].members.get(name).copied().unwrap_or_default()
    }

    pub fn sees_project(&self, project: usize, name: &str) -> bool {
        self.level(project, name) > 0 || self.projects[project].settings["visibility"] != "private"
    }

    pub fn sees(&self, at: usize, name: &str) -> bool {
        let item = &self.items[at];
        let may_know = !item.confidential || item.author == name || self.level(item.project, name) >= 15;
        !item.is_deleted && self.sees_project(item.project, name) && may_know
    }

    pub fn item_at(&self, project: usize, is_merge_request: bool, iid: u64) -> Option<usize> {
        self.items
            .iter()
            .position(|it| it.project == project && it.iid == iid && it.merge_request.is_some() == is_merge_request)
    }

    /// Issues and merge requests are numbered apart.
    pub fn add_item(&mut self, project: usize, by: &str, merge_request: Option<MergeRequest>) -> usize {
        let is_alike = |it: &&Item| it.project == project && it.merge_request.is_some() == merge_request.is_some();
        let iid = self.items.iter().filter(is_alike).count() as u64 + 1;
        let created = self.stamp();
        let id = self.new_id();
        let author = by.into();
        let item = Item { id, project, iid, state: "opened", author, created, merge_request, ..Item::default() };
        self.items.push(Item { updated: created, issue_type: "issue".into(), ..item });
        self.items.len() - 1
    }

    pub fn merge_request(&mut self, at: usize) -> &mut MergeRequest {
        self.items[at].merge_request.as_mut().expect("a merge request")
    }
}

pub(super) fn user_id(name: &str) -> u64 {
    USERS.iter().position(|(known, _)| *known == name).expect("a known account") as u64 + 1
}

pub(super) fn user_with(id: &Value) -> Option<&'static str> {
    let id = id.as_u64().or_else(|| id.as_str()?.parse().ok())?;
    USERS.get(usize::try_from(id).ok()?.checked_sub(1)?).map(|(name, _)| *name)
}
