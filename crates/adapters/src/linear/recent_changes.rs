//! The one request of an idle tick: the newest changes in the workspace, compared with those seen last time.
//!
//! It needs no clock, and does not count on a comment or a relation moving its issue's `updatedAt`.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use shiftwork_core::Result;

use super::Session;
use super::api::{Api, parse};
use super::model::{Issue, Label, Page};
use super::queries::{self, Connection};

/// Further behind than this, reading the queue afresh is cheaper than catching up.
const MAX_PAGES: usize = 10;

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Stamp {
    updated_at: Timestamp,
    id: String,
}

/// The first page of a feed, as it was last seen.
#[derive(Default, PartialEq, Serialize, Deserialize)]
pub(super) struct FeedHead(BTreeSet<Stamp>);

pub(super) struct RecentChanges(BTreeMap<String, Page<Value>>);

impl RecentChanges {
    pub fn take(api: &Api) -> Result<Self> {
        api.query(&queries::recent_changes(), json!({})).map(Self)
    }

    pub fn heads(&self) -> Result<BTreeMap<String, FeedHead>> {
        let head = |page: &Page<Value>| page.nodes.iter().map(stamp).collect::<Result<_>>().map(FeedHead);
        self.0.iter().map(|(name, page)| Ok((name.clone(), head(page)?))).collect()
    }
}

fn stamp(node: &Value) -> Result<Stamp> {
    parse(json!({"id": node["id"], "updatedAt": node["updatedAt"]}))
}

impl FeedHead {
    /// What was not in the head, or `None` if that cannot be told. It reads on until half a page is old, since a
    /// change that shows late is filed under its own time.
    fn news(&self, api: &Api, feed: &Connection, mut page: Page<Value>) -> Result<Option<Vec<Value>>> {
        let newest = self.0.last().map(|stamp| stamp.updated_at);
        let mut news = vec![];
        // The schema does not promise the direction. Were it to change, a head would never move.
        if let [first, .., last] = &page.nodes[..]
            && stamp(first)?.updated_at < stamp(last)?.updated_at
        {
            return Ok(None);
        }
        for _ in 0..MAX_PAGES {
            let next = page.next();
            let length = page.nodes.len();
            let mut old = 0;
            for node in page.nodes {
                let stamp = stamp(&node)?;
                old += usize::from(Some(stamp.updated_at) <= newest);
                if !self.0.contains(&stamp) {
                    news.push(node);
                }
            }
            match next {
                Some(after) if 2 * old < length => page = api.page(&feed.anywhere(), json!({}), Some(&after))?,
                _ => return Ok(Some(news)),
            }
        }
        Ok(None)
    }
}

impl Session<'_> {
    /// Brings the mirror up to date, or says that it is too far behind.
    pub fn catch_up(&mut self) -> Result<bool> {
        let mut recent_changes = RecentChanges::take(self.api)?;
        let heads = recent_changes.heads()?;
        for (name, _, feed) in queries::feeds() {
            let (Some(head), Some(page)) = (self.mirror.heads.get(name), recent_changes.0.remove(name)) else {
                return Ok(false);
            };
            let Some(news) = head.news(self.api, &feed, page)? else { return Ok(false) };
            match name {
                "issues" => self.store_issues(parse::<Vec<Issue>>(news.into())?, false)?,
                "issueLabels" => parse::<Vec<Label>>(news.into())?.into_iter().for_each(|it| self.store_label(it)),
                _ => news
                    .iter()
                    .filter_map(|node| node["issueId"].as_str().or(node["issue"]["id"].as_str()))
                    .for_each(|id| self.mirror.drop_details(id)),
            }
        }
        // Last, so that a failure above leaves the same news for the next tick.
        if self.mirror.heads != heads {
            self.mirror.heads = heads;
            self.mirror.mark_changed();
        }
        Ok(true)
    }
}
