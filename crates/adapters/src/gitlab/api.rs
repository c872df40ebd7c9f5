//! The client, GitLab's paging, and its accounts.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use shiftwork_core::ports::AdapterContext;
use shiftwork_core::{Error, ErrorKind, Result};
use shiftwork_lease::Clock;
use url::Url;

use super::metadata::Metadata;
use super::names::ProjectPath;
use super::project::Project;
use super::protocol::GitLabProtocol;
use super::wire::{Account, User};
use crate::http::{Client, Reply, Request, TokenSource, api_url};

/// How long after its time stamp a write may show, for a slow transaction or a replica that lags.
pub const LAG: Duration = Duration::from_secs(10);
/// GitLab moves `updated_at` at most once a minute for a comment, a label, a link or an approval. So for this long
/// after an update, another may come and leave no trace in it.
pub const UNSETTLED_FOR: Duration = Duration::from_secs(60 + LAG.as_secs());
pub const PAGE_SIZE: usize = 100;
const MAX_PAGES: usize = 500;
const MAX_RESTARTS: usize = 3;

pub struct Api {
    pub client: Arc<Client>,
    pub clock: Arc<dyn Clock>,
    /// Where the web pages start.
    pub web: Url,
    pub metadata: Metadata,
    /// The projects that the settings name.
    pub configured: Vec<ProjectPath>,
}

impl Api {
    pub fn new(cx: &AdapterContext, web: &str, configured: Vec<ProjectPath>) -> Result<Self> {
        let url = |rest: &str| {
            api_url("gitlab.url", Some(&format!("{web}/{rest}")), "")
                .map_err(|error| error.hint("Set `gitlab.url` to an address such as https://gitlab.com."))
        };
        let token = TokenSource::of(super::VENDOR.name, &cx.config);
        let client = Arc::new(Client::new(cx, GitLabProtocol, url("api/v4")?, token));
        let metadata = Metadata::new(&client, cx.clock.clone(), &configured);
        Ok(Self { client, clock: cx.clock.clone(), web: url("")?, metadata, configured })
    }

    pub fn project(self: &Arc<Self>, path: &ProjectPath) -> Project {
        Project { api: self.clone(), path: path.clone() }
    }

    pub fn account(&self) -> Result<Account> {
        self.metadata.get("account", || self.client.json(&Request::get("user")))
    }

    /// Only the account's own page says so.
    pub fn is_bot(&self, user: &User) -> Result<bool> {
        self.metadata.is_bot(user.id, || {
            Ok(self.optional::<Account>(&Request::get(format!("users/{}", user.id)))?.is_some_and(|it| it.bot))
        })
    }

    pub fn user_named(&self, name: &str) -> Result<Option<User>> {
        let name = name.trim().trim_start_matches('@');
        if name.is_empty() {
            return Ok(None);
        }
        let found: Vec<User> = self.client.json(&Request::get("users").query("username", name))?;
        Ok(found.into_iter().find(|user| user.username.eq_ignore_ascii_case(name)))
    }

    /// `None` for a 404, which GitLab also gives for what the token may not see.
    pub fn optional<T: DeserializeOwned>(&self, request: &Request) -> Result<Option<T>> {
        match self.client.send(request)? {
            reply if reply.status == 404 => Ok(None),
            reply => self.client.success(reply)?.json().map(Some),
        }
    }

    pub fn time_of(&self, reply: &Reply) -> Timestamp {
        reply.date().unwrap_or_else(|| self.clock.now())
    }

    /// Every entry of a list.
    ///
    /// Pages are asked for by number, because the `Link` header has the server's public address. A short or empty page
    /// is not the last: GitLab takes out the notes that the account may not see after it has cut the pages.
    pub fn list<T: DeserializeOwned>(&self, request: &Request) -> Result<Vec<T>> {
        'again: for _ in 0..MAX_RESTARTS {
            let mut all = vec![];
            let mut last_total = None;
            for page in 1..=MAX_PAGES {
                let reply = self.client.ok(&request.clone().query("per_page", PAGE_SIZE).query("page", page))?;
                // An entry that left has moved another onto a page that was already read.
                let total = total(&reply);
                if total.zip(std::mem::replace(&mut last_total, total)).is_some_and(|(now, before)| now < before) {
                    continue 'again;
                }
                all.extend(reply.json::<Vec<T>>()?);
                if !has_more(&reply) {
                    return Ok(all);
                }
            }
            return Err(Error::failed(format!("a list on GitLab does not end within {MAX_PAGES} pages"))
                .hint("Nothing was taken from the partial list. `--verbose` shows which it is."));
        }
        Err(Error::new(ErrorKind::Transient, "a list on GitLab kept changing while it was read").hint("Try again."))
    }
}

/// GitLab does not count past 10,000.
pub fn total(reply: &Reply) -> Option<usize> {
    reply.parsed_header("x-total")
}

pub fn has_more(reply: &Reply) -> bool {
    reply.parsed_header::<usize>("x-next-page").is_some() || reply.next_page().is_some()
}

pub fn earlier(time: Timestamp, by: Duration) -> Timestamp {
    time.checked_sub(by).unwrap_or(Timestamp::MIN)
}

/// Whether every change after `read_at` would move `updated_at`.
pub fn is_settled(updated_at: Timestamp, read_at: Timestamp) -> bool {
    updated_at < earlier(read_at, UNSETTLED_FOR)
}
