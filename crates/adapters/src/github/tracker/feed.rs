//! What changed in the queue's repository since the last look. While nothing does, looking is free.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use shiftwork_core::Result;
use shiftwork_core::text::fingerprint;

use crate::github::api::Api;
use crate::http::Request;
use crate::hub::names::Address;

const PAGE_SIZE: usize = 50;
const MAX_PAGES: usize = 10;

/// An issue, a pull request or a comment.
#[derive(Deserialize)]
pub(super) struct Entry {
    id: u64,
    pub html_url: String,
    pub body: Option<String>,
    pub state: Option<String>,
    updated_at: Timestamp,
    #[serde(default)]
    labels: serde_json::Value,
}

impl Entry {
    /// Of the issue that it is, or is on.
    pub fn address(&self) -> Option<Address> {
        Address::from_url(self.html_url.split('#').next()?)
    }

    fn mark(&self) -> String {
        fingerprint([format!("{:?}", (self.updated_at, &self.body, &self.state)), self.labels.to_string()])
    }
}

#[derive(Default)]
pub(super) struct Changes {
    pub changed: Vec<Entry>,
    /// No longer among the newest: deleted, transferred, or only pushed down.
    pub gone: Vec<Address>,
    /// There was no earlier look, or too much has changed to tell what.
    pub everything: bool,
}

/// The first page of a list that has the latest change first.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Feed {
    newest: Option<Timestamp>,
    seen: BTreeMap<u64, (String, Option<Address>)>,
}

impl Feed {
    pub fn next(&self, api: &Api, list: Request) -> Result<(Self, Changes)> {
        let request = list.query("sort", "updated").query("direction", "desc").query("per_page", PAGE_SIZE).cached();
        let is_new = |entry: &Entry| self.seen.get(&entry.id).is_none_or(|(mark, _)| *mark != entry.mark());
        let mut next = Self::default();
        let mut pages = 0;
        let mut changes = Changes { everything: self.newest.is_none(), ..Changes::default() };
        api.client.pages(&request, |page| {
            let entries: Vec<Entry> = api.client.success(page)?.json()?;
            pages += 1;
            if pages == 1 {
                next.newest = Some(entries.iter().map(|entry| entry.updated_at).max().unwrap_or_default());
                next.seen = entries.iter().map(|entry| (entry.id, (entry.mark(), entry.address()))).collect();
            }
            let is_recent = |entry: &Entry| Some(entry.updated_at) >= self.newest;
            let more = entries.last().is_some_and(|last| is_new(last) && is_recent(last));
            changes.everything |= more && pages == MAX_PAGES;
            changes
                .changed
                .extend(entries.into_iter().filter(|entry| is_new(entry) && (pages == 1 || is_recent(entry))));
            Ok(more && !changes.everything)
        })?;
        let gone = self.seen.iter().filter(|(id, _)| !next.seen.contains_key(id));
        changes.gone = gone.filter_map(|(_, (_, address))| address.clone()).collect();
        Ok((next, changes))
    }
}
