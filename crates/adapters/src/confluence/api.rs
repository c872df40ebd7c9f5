//! Confluence's ids, accounts and paging.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::{Value, json};
use shiftwork_core::item::Person;
use shiftwork_core::{Error, ErrorKind, Result};
use shiftwork_lease::ItemId;
use url::Url;

use crate::atlassian::{Connection, Site, User, person};
use crate::http::{Reply, Request};
use shiftwork_core::json::{list, text};
use shiftwork_core::ports::AdapterContext;

pub(super) const PAGE_SIZE: usize = 250;
pub(super) const ADF: &str = "atlas_doc_format";
const MAX_PAGES: usize = 500;
const PREFIX: &str = "confluence-";
const MEMBERSHIP_LASTS: Duration = Duration::from_secs(3600);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct PageId(u64);

impl PageId {
    pub fn of(id: &Value) -> Option<Self> {
        text(id).parse().ok().map(Self)
    }

    pub fn of_item(id: &ItemId) -> Option<Self> {
        id.as_str().to_lowercase().strip_prefix(PREFIX)?.parse().ok().map(Self)
    }

    /// An id, or the address of the page or of its editor.
    pub fn in_address(text: &str) -> Option<Self> {
        let text = text.trim();
        let Ok(url) = Url::parse(text) else {
            return text.to_lowercase().trim_start_matches(PREFIX).parse().ok().map(Self);
        };
        let in_query = url.query_pairs().find(|(name, _)| name == "pageId").and_then(|(_, id)| id.parse().ok());
        let mut after_pages = url.path_segments()?.skip_while(|part| *part != "pages");
        in_query.or_else(|| after_pages.find_map(|part| part.parse().ok())).map(Self)
    }

    pub fn item(self) -> ItemId {
        ItemId::new(&format!("{PREFIX}{self}")).expect("it is short and plain")
    }
}

impl fmt::Display for PageId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

pub(super) fn v1(rest: &str) -> String {
    format!("wiki/rest/api/{rest}")
}

pub(super) fn v2(rest: &str) -> String {
    format!("wiki/api/v2/{rest}")
}

/// ADF travels as JSON inside a string.
pub(super) fn adf_body(document: &Value) -> Value {
    json!({"representation": ADF, "value": document.to_string()})
}

/// `None` if it is missing, or nested too deeply to parse.
pub(super) fn adf_of(content: &Value) -> Option<Value> {
    match content["body"][ADF]["value"].as_str()? {
        "" => Some(Value::Null),
        value => serde_json::from_str(value).ok(),
    }
}

pub(super) fn partial(why: &str) -> Error {
    Error::failed(format!("Confluence's answer is incomplete: {why}"))
        .hint("Nothing was taken from it. Try again, and check `confluence.api_url` if it lasts.")
}

pub(super) struct Api {
    pub connection: Connection,
    cx: AdapterContext,
    me: Mutex<Option<User>>,
    /// By account, with the uptime at which Confluence described it.
    people: Mutex<HashMap<String, (Person, Duration)>>,
}

impl Api {
    pub fn new(cx: &AdapterContext, site: &Site) -> Self {
        Self { connection: Connection::new(cx, site), cx: cx.clone(), me: Mutex::default(), people: Mutex::default() }
    }

    pub fn me(&self) -> Result<User> {
        let known = self.me.lock().clone();
        known.map_or_else(|| self.sign_in(), Ok)
    }

    /// Bad credentials may be treated as nobody, who sees nothing, so an absence counts only after this.
    pub fn sign_in(&self) -> Result<User> {
        let me = self.connection.sign_in(&Request::get(v1("user/current")), |reply| {
            let me = self.parse(reply)?;
            let known = if me["type"] == "anonymous" { None } else { User::parse(&me) };
            known.ok_or_else(|| Error::new(ErrorKind::Auth, "Confluence takes the token for an anonymous user"))
        });
        let mut me = me.map_err(|error| self.connection.explain(error, "read:content-details:confluence"))?;
        me.email = Some(self.connection.email.clone());
        Ok(self.me.lock().insert(me).clone())
    }

    /// The first request of a process signs in, which settles the address.
    pub fn send(&self, request: &Request) -> Result<Reply> {
        self.me()?;
        self.connection.send(request)
    }

    /// For a write whose reply says nothing more than its status.
    pub fn applied(&self, reply: Reply) -> Result<()> {
        self.connection.client.success(reply).map(drop)
    }

    pub fn parse(&self, reply: Reply) -> Result<Value> {
        self.connection.client.success(reply)?.json()
    }

    pub fn json(&self, request: &Request) -> Result<Value> {
        self.parse(self.send(request)?)
    }

    /// `None` if it is gone, or hidden from the account.
    pub fn optional(&self, request: &Request) -> Result<Option<Value>> {
        match self.send(request)? {
            reply if reply.status == 404 => self.sign_in().map(|_| None),
            reply => self.parse(reply).map(Some),
        }
    }

    /// Only the cursor is taken from the link to the next page, since the link lacks a gateway's prefix.
    pub fn list(&self, request: &Request) -> Result<Vec<Value>> {
        let first = request.clone().query("limit", PAGE_SIZE);
        let mut entries = vec![];
        let mut cursors = HashSet::new();
        let mut request = first.clone();
        loop {
            let page = self.json(&request)?;
            entries.extend_from_slice(results(&page)?);
            let Some(next) = page["_links"]["next"].as_str() else { return Ok(entries) };
            let mut query = url::form_urlencoded::parse(next.split_once('?').unwrap_or_default().1.as_bytes());
            let cursor = query.find(|(name, _)| name == "cursor").map(|(_, cursor)| cursor.into_owned());
            match cursor.filter(|cursor| cursors.insert(cursor.clone()) && cursors.len() < MAX_PAGES) {
                Some(cursor) => request = first.clone().query("cursor", cursor),
                None => return Err(partial(&format!("a list does not end within {MAX_PAGES} pages"))),
            }
        }
    }

    /// A member has an Atlassian account that Confluence knows, and is not a guest.
    pub fn person(&self, account: &str) -> Result<Person> {
        let me = self.me()?;
        let now = self.cx.clock.uptime();
        let config = &self.cx.config;
        if account.is_empty() || account == me.id {
            let user = if account.is_empty() { None } else { Some(&me) };
            return Ok(person(config, user, account == me.id, &me));
        } else if let Some((known, _)) = self.people.lock().get(account).filter(|(_, at)| now < *at + MEMBERSHIP_LASTS)
        {
            return Ok(known.clone());
        }
        let found = match self.send(&Request::get(v1("user")).query("accountId", account))? {
            reply if matches!(reply.status, 400 | 403 | 404) => json!({"accountId": account, "displayName": "someone"}),
            reply => self.parse(reply)?,
        };
        let is_guest = ["isGuest", "isExternalCollaborator", "externalCollaborator"].iter().any(|it| found[it] == true);
        let member = found["type"] == "known" && found["accountType"] == "atlassian" && !is_guest;
        let known = person(config, User::parse(&found).as_ref(), member, &me);
        self.people.lock().insert(account.into(), (known.clone(), now));
        Ok(known)
    }
}

pub(super) fn results(page: &Value) -> Result<&[Value]> {
    if page["results"].is_array() {
        Ok(list(&page["results"]))
    } else {
        Err(partial("a list came without its entries"))
    }
}
