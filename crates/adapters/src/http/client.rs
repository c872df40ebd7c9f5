//! Sending a request: the token, redirects, ETags and retries.

use std::time::Duration;

use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use shiftwork_core::item::Download;
use shiftwork_core::text::one_line;
use shiftwork_core::{Error, ErrorKind, Result};
use url::{Position, Url};

use super::address::{may_visit, proxy_for};
use super::pace::{Pace, SHORT_WAIT};
use super::request::Effect;
use super::store::Store;
use super::wire::{self, TransportError};
use super::{Protocol, Reply, Request, TokenSource};
use shiftwork_core::ports::AdapterContext;

/// The waits before the second and the third attempt. There is no fourth.
const BACKOFF: [Duration; 2] = [Duration::from_millis(250), Duration::from_secs(1)];
const MAX_REDIRECTS: usize = 5;

#[derive(Serialize, Deserialize)]
struct CachedResponse {
    etag: String,
    headers: Vec<(String, String)>,
    body: String,
}

pub struct Client {
    pub(super) cx: AdapterContext,
    pub(super) protocol: Box<dyn Protocol>,
    pub(super) pace: Mutex<Pace>,
    base: Url,
    source: TokenSource,
    authorization: Mutex<Option<String>>,
    store: Store,
    agent: ureq::Agent,
}

impl Client {
    /// Sends nothing and runs nothing. `base` comes from [`api_url`](super::api_url); the token goes only to its origin.
    pub fn new(cx: &AdapterContext, protocol: impl Protocol + 'static, base: Url, source: TokenSource) -> Self {
        Self {
            cx: cx.clone(),
            protocol: Box::new(protocol),
            pace: Mutex::default(),
            base,
            source,
            authorization: Mutex::default(),
            store: Store::new(cx.state_dir.join("http")),
            agent: wire::agent(),
        }
    }

    pub fn is_dry_run(&self) -> bool {
        self.cx.dry_run
    }

    pub fn base(&self) -> &Url {
        &self.base
    }

    /// The service's answer, which may be a 4xx. A rejected token, a rate limit, a 5xx and no answer are errors.
    pub fn send(&self, request: &Request) -> Result<Reply> {
        let url = self.address(request)?;
        let about = self.cx.secrets.redact(&format!("{} {}", request.method, url.path()));
        let name = self.protocol.name();
        let allowance = self.protocol.allowance(&url);
        let mut backoff = BACKOFF.into_iter();
        let mut token_renewed = false;
        loop {
            let authorization = self.authorization()?;
            self.wait_for_turn(allowance, request.effect)?;
            if let Some(held) = request.held {
                held.confirm()?;
            }
            let (why, reached) = match self.follow(request, &url, &authorization, &about)? {
                // A download's host knows nothing of the token or the quota.
                Ok(reply) if !self.gets_token(request, &reply.url) && reply.status < 500 => return Ok(reply),
                Ok(reply) => {
                    let limited = self.protocol.limited(&reply, self.cx.clock.now());
                    self.note_limits(allowance, limited, &self.protocol.quotas(&reply));
                    match limited {
                        Some(wait) if wait <= SHORT_WAIT && backoff.next().is_some() => continue,
                        Some(wait) => return Err(self.rate_limited(wait, false)),
                        None if self.protocol.rejects_token(&reply) => {
                            *self.authorization.lock() = None;
                            if std::mem::replace(&mut token_renewed, true) || self.authorization()? == authorization {
                                return Err(self.rejected(&reply));
                            }
                            continue;
                        }
                        None if reply.status < 500 && reply.status != 408 => return Ok(reply),
                        None => (self.said(&reply), true),
                    }
                }
                Err(TransportError::NotSent(why)) => (why, false),
                Err(TransportError::NoAnswer(why)) => (why, true),
                Err(TransportError::TooLarge(limit)) => {
                    let kind =
                        if request.effect == Effect::Read { ErrorKind::Failed } else { ErrorKind::OutcomeUnknown };
                    return Err(Error::new(kind, format!("{name}'s reply to {about} is over {} MiB", limit >> 20))
                        .hint(format!("Check that `{}` names the service.", self.protocol.url_setting())));
                }
            };
            let why = self.clean(&why);
            if reached && request.effect == Effect::Create {
                return Err(Error::new(ErrorKind::OutcomeUnknown, format!("{name} did not confirm {about}: {why}"))
                    .hint(format!("It may have been applied. Look on {name} before you repeat it by hand.")));
            }
            let Some(wait) = backoff.next() else {
                let origin = self.base.origin().ascii_serialization();
                return Err(Error::new(ErrorKind::Transient, format!("{name} did not answer {about}: {why}"))
                    .hint(format!("Nothing is lost. Try again once {origin} answers.")));
            };
            self.cx.clock.sleep(wait);
        }
    }

    /// As [`Client::send`], and any status but 2xx is an error.
    pub fn ok(&self, request: &Request) -> Result<Reply> {
        self.success(self.send(request)?)
    }

    pub fn json<T: DeserializeOwned>(&self, request: &Request) -> Result<T> {
        self.ok(request)?.json()
    }

    /// A file of up to `max_bytes`. A redirect to another origin is followed, without the token.
    pub fn download(&self, request: Request, max_bytes: usize) -> Result<Download> {
        let reply = self.send(&Request { max_file: Some(max_bytes), ..request })?;
        if !reply.is_success() {
            let message = format!("{} answered {} with HTTP {}", self.protocol.name(), reply.about, reply.status);
            return Err(
                Error::failed(message).hint("Check that the file is still there, and that the account may see it.")
            );
        }
        Ok(if reply.file.len() > max_bytes { Download::TooLarge } else { Download::Bytes(reply.file) })
    }

    pub fn success(&self, reply: Reply) -> Result<Reply> {
        if reply.is_success() { Ok(reply) } else { Err(self.refusal(&reply)) }
    }

    /// A service's words, made fit for a message.
    pub fn clean(&self, text: &str) -> String {
        one_line(&self.cx.secrets.redact(text), 500)
    }

    /// What [`Client::remember`] kept under `name` for this service and token, in this process or an earlier one.
    pub fn recall<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        self.store.read(&[self.base.as_str(), &self.authorization().ok()?, name])
    }

    /// Only for what can be read again: it may be dropped at any time.
    pub fn remember(&self, name: &str, value: &impl Serialize) {
        let Ok(authorization) = self.authorization() else { return };
        if let Err(error) = self.store.write(&[self.base.as_str(), &authorization, name], value) {
            (self.cx.trace)(&format!("cannot write to the HTTP cache: {error}"));
        }
    }

    fn authorization(&self) -> Result<String> {
        let mut known = self.authorization.lock();
        if let Some(value) = &*known {
            return Ok(value.clone());
        }
        let value = self.protocol.authorization(&self.source.fetch(self.protocol.name(), &self.cx)?);
        // Basic authentication spells the token differently.
        self.cx.secrets.add(value.rsplit(' ').next().unwrap_or_default());
        Ok(known.insert(value).clone())
    }

    fn gets_token(&self, request: &Request, url: &Url) -> bool {
        !request.anonymous && url.origin() == self.base.origin()
    }

    fn address(&self, request: &Request) -> Result<Url> {
        let target = &request.target;
        let whole = match target.as_str() {
            "" => self.base.to_string(),
            _ if target.starts_with("http://") || target.starts_with("https://") => target.clone(),
            _ => format!("{}/{}", self.base.as_str().trim_end_matches('/'), target.trim_start_matches('/')),
        };
        // A URL cannot spell these as text: they would name another resource.
        let climbs = target.split('/').any(|segment| matches!(segment, "." | ".."));
        let mut url = match Url::parse(&whole) {
            Ok(url) if !climbs => url,
            _ => {
                return Err(Error::failed(format!("`{}` cannot be part of an address", self.clean(target)))
                    .hint("Rename what it refers to."));
            }
        };
        if url.origin() != self.base.origin() && !(request.anonymous && may_visit(&self.base, &url)) {
            return Err(self.elsewhere(&url));
        }
        if !request.query.is_empty() {
            url.query_pairs_mut().extend_pairs(&request.query);
        }
        Ok(url)
    }

    /// One attempt, through any redirects. The method and the body stay as they are.
    fn follow(
        &self,
        request: &Request,
        first: &Url,
        authorization: &str,
        about: &str,
    ) -> Result<Result<Reply, TransportError>> {
        let kept: Option<CachedResponse> =
            (request.cached && !request.afresh).then(|| self.recall(first.as_str())).flatten();
        let mut url = first.clone();
        for _ in 0..=MAX_REDIRECTS {
            let at_home = self.gets_token(request, &url);
            let mut headers: Vec<(&str, &str)> = vec![];
            if at_home {
                // The API's own headers ask for JSON.
                if request.max_file.is_none() {
                    headers.extend(self.protocol.headers());
                }
                headers.push(("authorization", authorization));
                headers.extend(kept.iter().map(|kept| ("if-none-match", kept.etag.as_str())));
            }
            let outcome = wire::exchange(&self.agent, request, &url, &headers, proxy_for(&url, &self.cx.variables)?);
            // A download's query is its signature.
            let shown = if at_home { url.as_str() } else { &url[..Position::AfterPath] };
            let status = outcome.as_ref().map_or_else(|_| "no answer".to_owned(), |reply| reply.status.to_string());
            (self.cx.trace)(&self.cx.secrets.redact(&format!("{} {shown}: {status}", request.method)));
            let reply = match outcome {
                Ok(reply) => Reply { about: about.to_owned(), url_setting: self.protocol.url_setting(), ..reply },
                Err(fault) => return Ok(Err(fault)),
            };
            let moved =
                matches!(reply.status, 301 | 302 | 307 | 308) || (reply.status == 303 && request.method == "GET");
            let location = if moved { reply.header("location") } else { None };
            match location.and_then(|location| url.join(location).ok()) {
                Some(next) if next.origin() == self.base.origin() => url = next,
                Some(next) if request.is_download() && may_visit(&self.base, &next) => url = next,
                Some(next) => return Err(self.elsewhere(&next)),
                None => return Ok(Ok(self.through_cache(request, first, reply, kept))),
            }
        }
        Err(Error::failed(format!("{} redirects {about} more than {MAX_REDIRECTS} times", self.protocol.name()))
            .hint(format!("Check `{}`.", self.protocol.url_setting())))
    }

    fn through_cache(&self, request: &Request, url: &Url, mut reply: Reply, kept: Option<CachedResponse>) -> Reply {
        match (reply.status, kept, reply.header("etag")) {
            (304, Some(kept), _) => {
                reply.headers.extend(kept.headers);
                Reply { status: 200, body: kept.body, ..reply }
            }
            (200, _, Some(etag)) if request.cached => {
                let headers = reply.headers.iter().filter(|(name, _)| name == "link" || name == "etag").cloned();
                self.remember(
                    url.as_str(),
                    &CachedResponse { etag: etag.into(), headers: headers.collect(), body: reply.body.clone() },
                );
                reply
            }
            _ => reply,
        }
    }

    pub(super) fn said(&self, reply: &Reply) -> String {
        self.clean(&format!("HTTP {} {}", reply.status, reply.complaint()))
    }

    /// Where the token comes from, for messages.
    pub fn token_origin(&self) -> String {
        self.source.origin(&self.cx)
    }

    fn rejected(&self, reply: &Reply) -> Error {
        if self.protocol.refusal(reply).is_some() {
            return self.refusal(reply);
        }
        let name = self.protocol.name();
        let origin = self.token_origin();
        Error::new(ErrorKind::Auth, format!("{name} rejected the token from {origin}: {}", self.said(reply)))
            .hint("It may have expired. Replace it, then run `shiftwork doctor`.")
    }

    fn elsewhere(&self, url: &Url) -> Error {
        let there = url.origin().ascii_serialization();
        let here = self.base.origin().ascii_serialization();
        Error::misconfigured(format!("{} points to {there}, and its token goes only to {here}", self.protocol.name()))
            .hint(format!("If the service has moved, change `{}`.", self.protocol.url_setting()))
    }
}
