//! The client, and Gitea's ways of paging.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use shiftwork_core::{Error, ErrorKind, Result};
use shiftwork_lease::Clock;
use url::Url;

use super::repository::{Repository, RepositoryCache};
use super::wire::User;
use crate::clock::is_older;
use crate::http::{Client, Protocol, Refusal, Reply, Request, TokenSource, api_url};
use crate::hub::names::Repo;
use crate::hub::repos::Repos;
use shiftwork_core::ports::AdapterContext;

/// How long to keep what Gitea gives no cheap way of watching, such as who may write.
pub const MAX_AGE: Duration = Duration::from_secs(300);
/// A token never changes its owner, but the owner may take another name.
const ACCOUNT_MAX_AGE: Duration = Duration::from_secs(3600);
/// Gitea sets no limit of its own, and an older database holds no more.
pub const MAX_TEXT_BYTES: usize = 65_000;
const PAGE_SIZE: usize = 50;
const MAX_PAGES: usize = 2000;
const MAX_RESTARTS: usize = 3;

struct GiteaProtocol(Repos);

impl Protocol for GiteaProtocol {
    fn name(&self) -> &'static str {
        "Gitea"
    }

    fn authorization(&self, token: &str) -> String {
        format!("token {token}")
    }

    fn refusal(&self, reply: &Reply) -> Option<Refusal> {
        super::refusals::explain(&self.0, reply)
    }
}

pub struct Api {
    pub client: Arc<Client>,
    pub clock: Arc<dyn Clock>,
    /// Where the web pages are.
    pub web: Url,
    pub repos: Repos,
    account: Expiring<User>,
    repositories: Mutex<HashMap<Repo, Arc<RepositoryCache>>>,
}

impl Api {
    pub fn new(cx: &AdapterContext, address: &str, repos: Repos) -> Result<Self> {
        let web = web_root(address);
        let url = |text: String| api_url("gitea.api_url", Some(&text), "");
        let token = TokenSource::of(super::VENDOR.name, &cx.config);
        Ok(Self {
            client: Arc::new(Client::new(cx, GiteaProtocol(repos.clone()), url(format!("{web}/api/v1"))?, token)),
            clock: cx.clock.clone(),
            web: url(format!("{web}/"))?,
            repos,
            account: Expiring::default(),
            repositories: Mutex::default(),
        })
    }

    /// The address without its scheme, as a mention holds it.
    pub fn site(&self) -> &str {
        self.web[url::Position::BeforeHost..].trim_start_matches("www.").trim_end_matches('/')
    }

    pub fn account(&self) -> Result<Arc<User>> {
        self.account.get(self, || match self.client.recall("account") {
            Some((read_at, account)) if !is_older(self.clock.now(), read_at, ACCOUNT_MAX_AGE) => Ok(account),
            _ => self.read_account(),
        })
    }

    /// Asks Gitea itself, which shows that the token may.
    pub fn read_account(&self) -> Result<User> {
        let account = self.client.json(&Request::get("user"))?;
        self.client.remember("account", &(self.clock.now(), &account));
        Ok(account)
    }

    pub fn repository(self: &Arc<Self>, name: &Repo) -> Repository {
        Repository::new(self.clone(), name.clone(), self.repositories.lock().entry(name.clone()).or_default().clone())
    }

    /// `None` for a 404, which Gitea also gives for what the token may not see.
    pub fn optional<T: DeserializeOwned>(&self, request: &Request) -> Result<Option<T>> {
        match self.client.send(request)? {
            reply if reply.status == 404 => Ok(None),
            reply => self.client.success(reply)?.json().map(Some),
        }
    }

    /// A list that comes whole when no page is asked for.
    pub fn whole<T: DeserializeOwned>(&self, request: &Request) -> Result<Vec<T>> {
        entries(&self.client.ok(request)?)
    }

    pub fn list<T: DeserializeOwned>(&self, request: &Request) -> Result<Vec<T>> {
        self.pages(request, entries, |_| false)
    }

    /// Reads to the total, to an empty page, or to a page that is `enough`.
    ///
    /// Pages are counted here because some lists have no `Link` header, and the others spell it with the server's
    /// public address. A short page is not the last: the server may allow fewer entries than were asked for.
    pub fn pages<T>(
        &self,
        request: &Request,
        read: impl Fn(&Reply) -> Result<Vec<T>>,
        enough: impl Fn(&[T]) -> bool,
    ) -> Result<Vec<T>> {
        'again: for _ in 0..MAX_RESTARTS {
            let mut all = vec![];
            let mut last_total = None;
            for page in 1..=MAX_PAGES {
                let reply = self.client.ok(&request.clone().query("page", page).query("limit", PAGE_SIZE))?;
                let found = read(&reply)?;
                let total = reply.parsed_header::<usize>("x-total-count");
                // An entry that left has moved another onto a page that was already read.
                if total < std::mem::replace(&mut last_total, total) {
                    continue 'again;
                }
                let last = found.is_empty() || enough(&found);
                all.extend(found);
                if last || total.is_some_and(|total| all.len() >= total) {
                    return Ok(all);
                }
            }
            return Err(Error::failed(format!("a list on Gitea does not end within {MAX_PAGES} pages"))
                .hint("Nothing was taken from the partial list. `--verbose` shows which it is."));
        }
        Err(Error::new(ErrorKind::Transient, "a list on Gitea kept changing while it was read").hint("Try again."))
    }
}

/// Where the web pages and the repositories are, for a `gitea.api_url`.
pub fn web_root(address: &str) -> &str {
    address.trim_end_matches('/').trim_end_matches("/api/v1")
}

pub fn entries<T: DeserializeOwned>(reply: &Reply) -> Result<Vec<T>> {
    reply.json::<Option<Vec<T>>>().map(Option::unwrap_or_default)
}

/// A value that is read again after [`MAX_AGE`].
pub struct Expiring<T>(Mutex<Option<(Duration, Arc<T>)>>);

impl<T> Default for Expiring<T> {
    fn default() -> Self {
        Self(Mutex::new(None))
    }
}

impl<T> Expiring<T> {
    pub fn get(&self, api: &Api, read: impl FnOnce() -> Result<T>) -> Result<Arc<T>> {
        let mut kept = self.0.lock();
        let now = api.clock.uptime();
        match &*kept {
            Some((since, value)) if now < *since + MAX_AGE => Ok(value.clone()),
            _ => Ok(kept.insert((now, Arc::new(read()?))).1.clone()),
        }
    }

    pub fn forget(&self) {
        *self.0.lock() = None;
    }
}

/// The earliest time that a change made after this reply can carry. It is by the server's clock, and allows for a
/// write that was under way.
pub fn horizon(reply: &Reply) -> Option<jiff::Timestamp> {
    reply.date()?.checked_sub(Duration::from_secs(1)).ok()
}
