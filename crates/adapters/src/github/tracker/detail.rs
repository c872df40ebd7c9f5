//! An issue's comments, events and links, read for many issues in one query.

use std::collections::HashMap;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use shiftwork_core::written_blockers::Statements;
use shiftwork_core::{Error, ErrorKind, Result};

use super::issue::Issue;
use super::snapshot::TIMELINE_LAG;
use crate::github::api::Api;
use crate::github::graphql::{ACTOR, Connection, nodes};
use crate::github::people::{Actor, Post, Text};
use crate::hub::names::{Address, Repo, host_of};

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Detail {
    pub updated: Timestamp,
    pub comments: Vec<Post>,
    /// Oldest first.
    pub labellings: Vec<(String, bool, Action)>,
    pub edits: Vec<Action>,
    pub blockers: Vec<Address>,
    pub children: Vec<Address>,
    /// Texts elsewhere that say they block this issue.
    pub declarations: Vec<(Address, Text)>,
    pub branches: Vec<String>,
    pub pull_urls: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Action {
    #[serde(alias = "createdAt", alias = "editedAt")]
    pub at: Timestamp,
    #[serde(alias = "actor", alias = "editor")]
    pub by: Option<Actor>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Node {
    title: String,
    updated_at: Timestamp,
    #[serde(flatten)]
    text: Text,
    #[serde(deserialize_with = "nodes")]
    comments: Vec<Post>,
    #[serde(deserialize_with = "nodes")]
    timeline_items: Vec<Event>,
    #[serde(deserialize_with = "nodes")]
    user_content_edits: Vec<Action>,
    #[serde(default, deserialize_with = "nodes")]
    blocked_by: Vec<Link>,
    #[serde(default, deserialize_with = "nodes")]
    sub_issues: Vec<Link>,
    /// These two are null for a token that may read only issues.
    linked_branches: Value,
    closed_by_pull_requests_references: Value,
}

#[derive(Deserialize)]
struct Event {
    #[serde(rename = "__typename")]
    kind: String,
    #[serde(flatten)]
    act: Action,
    #[serde(default)]
    label: Value,
    #[serde(default)]
    source: Value,
}

#[derive(Deserialize)]
struct Link {
    url: String,
}

/// An issue or a pull request that mentions one of ours.
#[derive(Deserialize)]
struct Source {
    url: String,
    #[serde(flatten)]
    text: Text,
    #[serde(deserialize_with = "nodes")]
    comments: Vec<Text>,
}

/// Links are asked for only where the list counts some, which also suits a server that has none.
fn connections(issues: &[Arc<Issue>]) -> Vec<Connection> {
    let act = format!("createdAt actor {ACTOR}");
    let events = format!(
        "__typename ... on LabeledEvent {{ {act} label {{ name }} }} ... on UnlabeledEvent {{ {act} label {{ name }} }} \
         ... on RenamedTitleEvent {{ {act} }} \
         ... on CrossReferencedEvent {{ {act} source {{ ... on Issue {{ id }} ... on PullRequest {{ id }} }} }}"
    );
    let kinds = "itemTypes: [LABELED_EVENT, UNLABELED_EVENT, RENAMED_TITLE_EVENT, CROSS_REFERENCED_EVENT]";
    let mut all = vec![
        Connection::new("comments", Post::fields()),
        Connection { arguments: kinds, ..Connection::new("timelineItems", events) },
        Connection::new("userContentEdits", format!("editedAt editor {ACTOR}")),
        Connection::new("linkedBranches", "ref { name repository { nameWithOwner } }"),
        Connection { arguments: "includeClosedPrs: true", ..Connection::new("closedByPullRequestsReferences", "url") },
    ];
    if issues.iter().any(|issue| issue.blockers.is_some_and(|blockers| blockers.total > 0)) {
        all.push(Connection::new("blockedBy", "url"));
    }
    if issues.iter().any(|issue| issue.children.is_some_and(|children| children.total > 0)) {
        all.push(Connection::new("subIssues", "url"));
    }
    all
}

/// One result for each issue, in order.
pub(super) fn read(api: &Api, issues: &[Arc<Issue>]) -> Result<Vec<Result<Detail>>> {
    let connections = connections(issues);
    let pages: String = connections.iter().map(Connection::first_page).collect();
    let ids: Vec<_> = issues.iter().map(|issue| issue.node_id.as_str()).collect();
    let values = api.nodes(&ids, &format!("... on Issue {{ title updatedAt {} {pages} }}", Text::fields()))?;
    let whole = |(issue, mut value): (&Arc<Issue>, Value)| {
        connections.iter().try_for_each(|connection| api.complete(&mut value, connection))?;
        api.decode::<Node>(issue.address(), value)
    };
    let found: Vec<_> = issues.iter().zip(values).map(whole).collect();
    let mut declared = declarations(api, found.iter().flatten())?;
    let detail = |(issue, node): (&Arc<Issue>, Result<Node>)| {
        node?.into_detail(api, issue, declared.remove(issue.address()).unwrap_or_default())
    };
    Ok(issues.iter().zip(found).map(detail).collect())
}

/// By the issue that is blocked. An event does not say which text of its source made the mention, so all are read.
fn declarations<'a>(
    api: &Api,
    nodes: impl Iterator<Item = &'a Node>,
) -> Result<HashMap<Address, Vec<(Address, Text)>>> {
    let mut ids: Vec<_> =
        nodes.flat_map(|node| &node.timeline_items).filter_map(|it| it.source["id"].as_str()).collect();
    ids.sort_unstable();
    ids.dedup();
    let comments = Connection::new("comments", Text::fields());
    let fields = format!("{{ url {} {} }}", Text::fields(), comments.first_page());
    let mut declared: HashMap<_, Vec<_>> = HashMap::new();
    for mut value in api.nodes(&ids, &format!("... on Issue {fields} ... on PullRequest {fields}"))? {
        api.complete(&mut value, &comments)?;
        let Some(source) = api.decode::<Option<Source>>("a cross-reference", value)? else { continue };
        let Some(from) = Address::from_url(&source.url) else { continue };
        for text in std::iter::once(source.text).chain(source.comments) {
            for blocked in blocked_by_text(&text.body, &from.repo, &source.url) {
                declared.entry(blocked).or_default().push((from.clone(), Text { body: String::new(), ..text.clone() }));
            }
        }
    }
    Ok(declared)
}

/// The issues that a text in `home`, on the page at `url`, says it blocks.
pub(super) fn blocked_by_text(text: &str, home: &Repo, url: &str) -> Vec<Address> {
    Statements::read(text).blocks.iter().filter_map(|it| Address::from_mention(it, home, host_of(url))).collect()
}

impl Node {
    fn into_detail(self, api: &Api, issue: &Issue, declarations: Vec<(Address, Text)>) -> Result<Detail> {
        let ours = api.branches();
        // Times have whole seconds, so an equal one may be from before a recent edit.
        let may_lag = self.updated_at < issue.updated_at
            || (self.updated_at == issue.updated_at
                && api.clock.now().duration_since(issue.updated_at).unsigned_abs() < TIMELINE_LAG);
        // Such a history would hide who wrote the text that the agent is about to get.
        if may_lag && (self.title != issue.title || self.text.body != issue.text()) {
            let message = format!("GitHub's history of {} does not show its last edit yet", issue.address());
            return Err(Error::new(ErrorKind::Transient, message).hint("Try again in a moment."));
        }
        // They come newest first, and once there is an edit the text as it was filed is among them.
        let mut edits: Vec<_> = self.user_content_edits.into_iter().rev().collect();
        if edits.len() > 1 && edits[0].at == self.text.created_at {
            edits.remove(0);
        }
        let last = self.text.last_edited_at.filter(|at| edits.iter().all(|edit| edit.at != *at));
        edits.extend(last.map(|at| Action { at, by: self.text.editor }));
        let mut labellings = vec![];
        for Event { kind, act, label, .. } in self.timeline_items {
            match label["name"].as_str() {
                Some(name) => labellings.push((name.to_owned(), kind == "LabeledEvent", act)),
                None if kind == "RenamedTitleEvent" => edits.push(act),
                None => {}
            }
        }
        edits.sort_by_key(|edit| edit.at);
        let addresses = |links: Vec<Link>| links.iter().filter_map(|link| Address::from_url(&link.url)).collect();
        let texts = |connection: &Value, pick: &dyn Fn(&Value) -> Option<String>| {
            connection["nodes"].as_array().into_iter().flatten().filter_map(pick).collect()
        };
        Ok(Detail {
            updated: self.updated_at,
            comments: self.comments,
            labellings,
            edits,
            blockers: addresses(self.blocked_by),
            children: addresses(self.sub_issues),
            declarations,
            branches: texts(&self.linked_branches, &|link| {
                let repo = Repo::parse(link["ref"]["repository"]["nameWithOwner"].as_str()?)?;
                if repo == *ours { link["ref"]["name"].as_str().map(String::from) } else { None }
            }),
            pull_urls: texts(&self.closed_by_pull_requests_references, &|pull| pull["url"].as_str().map(String::from)),
        })
    }
}
