//! Sending requests to whichever of a site's two addresses takes the token.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use base64::prelude::{BASE64_STANDARD, Engine};
use shiftwork_core::{Error, ErrorKind, Result};
use url::Url;

use super::Site;
use crate::http::{Client, Protocol, Refusal, Reply, Request, TokenSource};
use shiftwork_core::ports::AdapterContext;

const AT_SITE: &str = "the site takes the token";

struct Atlassian {
    name: &'static str,
    /// `None` asks as nobody.
    email: Option<String>,
}

impl Protocol for Atlassian {
    fn name(&self) -> &'static str {
        self.name
    }

    fn authorization(&self, token: &str) -> String {
        let basic = |email| format!("Basic {}", BASE64_STANDARD.encode(format!("{email}:{token}")));
        self.email.as_ref().map(basic).unwrap_or_default()
    }

    /// Where anonymous access is allowed, a failed login shows only in this header.
    fn rejects_token(&self, reply: &Reply) -> bool {
        reply.status == 401 || reply.header("x-seraph-loginreason").is_some_and(|why| why.contains("AUTHENTICAT"))
    }

    fn refusal(&self, reply: &Reply) -> Option<Refusal> {
        let path = reply.url.path();
        let is_write = reply.method() != "GET" && !path.ends_with("/search/jql") && !path.ends_with("/bulkfetch");
        let on_one_page = path.contains("/wiki/api/v2/pages/") || path.contains("/wiki/rest/api/content/");
        match reply.status {
            401 if reply.says("scope does not match") => {
                let scope = match (self.name, is_write) {
                    ("Jira", true) => "the scope `write:jira-work`",
                    ("Jira", false) => "one of the scopes `read:jira-work` and `read:jira-user`",
                    (_, true) => "a scope to write pages and comments",
                    (_, false) => "a scope to read that",
                };
                let hint = "Make a token that has it, at id.atlassian.com. A token's scopes cannot be changed.";
                Some(Refusal::lasting(format!("the token lacks {scope}"), hint))
            }
            403 if reply.method() == "PUT" && on_one_page => Some(Refusal::of_one_item(
                "the account may not edit or move that page",
                "Lift the page's restriction for the account, and check that it may add pages in the space.",
            )),
            403 if is_write && path.contains("/wiki/") => {
                let what = if path.ends_with("-comments") { "Add comments" } else { "Add pages" };
                let hint = "Ask the space's administrator for it.";
                Some(Refusal::lasting(format!("the account lacks the permission \"{what}\" in the space"), hint))
            }
            _ => None,
        }
    }
}

pub(crate) struct Connection {
    /// At the API's address. Requests go through [`Connection::send`], and this serves for the cache and for messages.
    pub client: Arc<Client>,
    pub anonymous: Client,
    /// The site itself, beside a gateway. Atlassian promises the gateway only to tokens with scopes.
    site: Option<Client>,
    at_site: AtomicBool,
    pub email: String,
}

impl Connection {
    pub fn new(cx: &AdapterContext, site: &Site) -> Self {
        let source = TokenSource::of(&site.product.name.to_lowercase(), &cx.config);
        let name = site.product.name;
        let client = |email, base: &Url| Client::new(cx, Atlassian { name, email }, base.clone(), source.clone());
        Self {
            client: Arc::new(client(Some(site.email.clone()), &site.api)),
            anonymous: client(None, &site.api),
            site: site.through_gateway.then(|| client(Some(site.email.clone()), &site.web)),
            at_site: AtomicBool::new(false),
            email: site.email.clone(),
        }
    }

    /// Settles which of the two addresses takes the token, starting with the one that last did.
    pub fn sign_in<T>(&self, request: &Request, read: impl Fn(Reply) -> Result<T>) -> Result<T> {
        let Some(site) = &self.site else { return read(self.client.send(request)?) };
        let ask = |at_site| {
            let me = read(if at_site { site } else { &self.client }.send(request)?)?;
            self.at_site.store(at_site, Ordering::Relaxed);
            Ok(me)
        };
        let last = self.client.recall(AT_SITE).unwrap_or(false);
        ask(last).or_else(|error: Error| match error.kind {
            ErrorKind::Auth => ask(!last).inspect(|_| self.client.remember(AT_SITE, &!last)),
            _ => Err(error),
        })
    }

    pub fn send(&self, request: &Request) -> Result<Reply> {
        self.signed_in().send(request)
    }

    /// The client for the address that takes the token.
    pub fn signed_in(&self) -> &Client {
        match &self.site {
            Some(site) if self.at_site.load(Ordering::Relaxed) => site,
            _ => &self.client,
        }
    }

    /// Says what to check after a failed sign-in, which takes `scope`.
    pub fn explain(&self, error: Error, scope: &str) -> Error {
        let address = match self.site.is_some() {
            true => &format!("that `atlassian.cloud_id` is this site's and a token with scopes has {scope}"),
            false => "that `atlassian.site` is right (a token with scopes needs `atlassian.cloud_id` too)",
        };
        let hint = format!("Check that the token is current and belongs to {}, and {address}.", self.email);
        if error.is_transient() || error.message.starts_with("no token") { error } else { error.hint(hint) }
    }
}
