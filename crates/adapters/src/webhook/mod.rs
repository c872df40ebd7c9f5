//! Posting notices to a chat's webhook. Its address is a secret, so no message here holds any part of it.

mod payload;

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use shiftwork_core::config::NotifyConfig;
use shiftwork_core::ports::{AdapterContext, Notice, Notifier};
use shiftwork_core::text::one_line;
use shiftwork_core::{Error, ErrorKind, Result};
use ureq::Proxy;
use url::Url;

use crate::http::wire::{self, TransportError};
use crate::http::{Reply, Request, is_loopback, proxy_for, run_command};
use crate::setting::given;

const VARIABLE: &str = NotifyConfig::VARIABLE;
const COMMAND: &str = "`notify.url_command`";
/// For all the tries at one notice together, and for the command that prints the address.
const TIME_LIMIT: Duration = Duration::from_secs(10);
const CONNECT_LIMIT: Duration = Duration::from_secs(4);
const TRIES: u32 = 3;
const RETRY_WAIT: Duration = Duration::from_millis(500);
/// A try with less time than this would most likely end with no answer.
const SHORTEST_TRY: Duration = Duration::from_secs(2);
/// How long a fault that can cost the whole time limit is remembered, so that a burst of notices pays for it once.
const PAUSE: Duration = Duration::from_secs(60);

pub struct Webhook {
    cx: AdapterContext,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    endpoint: Option<Endpoint>,
    paused: Option<(Instant, Error)>,
}

#[derive(Clone)]
struct Endpoint {
    url: Url,
    proxy: Option<Proxy>,
}

impl Webhook {
    /// `None` if this machine has none. The address is fetched at once, since it is kept out of logs, agents and
    /// commits only when it is known.
    pub fn open(cx: &AdapterContext) -> Option<Self> {
        variable(cx).or(given(&cx.config.notify.url_command))?;
        let webhook = Self { cx: cx.clone(), state: Mutex::default() };
        // A fault is remembered, and reported with the first notice.
        let _ = webhook.endpoint();
        Some(webhook)
    }

    /// Where the address comes from, for messages.
    pub fn origin(&self) -> &'static str {
        if variable(&self.cx).is_some() { VARIABLE } else { COMMAND }
    }

    fn endpoint(&self) -> Result<Endpoint> {
        let mut state = self.state.lock();
        if let Some((since, error)) = &state.paused
            && since.elapsed() < PAUSE
        {
            return Err(error.clone());
        }
        if let Some(endpoint) = &state.endpoint {
            return Ok(endpoint.clone());
        }
        let fetched = self.fetch_endpoint();
        match &fetched {
            Ok(endpoint) => state.endpoint = Some(endpoint.clone()),
            Err(error) => state.paused = Some((Instant::now(), error.clone())),
        }
        fetched
    }

    fn fetch_endpoint(&self) -> Result<Endpoint> {
        let address = match variable(&self.cx) {
            Some(address) => address.to_owned(),
            None => {
                let command = given(&self.cx.config.notify.url_command).unwrap_or_default();
                // What the command says may hold the address, which is not yet known and so cannot be redacted.
                run_command(command, &self.cx, TIME_LIMIT).map_err(|_| {
                    Error::misconfigured(format!("{COMMAND} failed, or took more than {}s", TIME_LIMIT.as_secs()))
                        .hint("Run it in a shell to see why. It must print the webhook's address.")
                })?
            }
        };
        address.split_whitespace().filter(|word| word.contains('/')).for_each(|word| self.cx.secrets.add_webhook(word));
        let url = parse(&address).map_err(|why| {
            Error::misconfigured(format!("what {} gives {why}", self.origin()))
                .hint("Give the webhook's whole address, which starts with https://.")
        })?;
        // It may be spelled otherwise when it is sent.
        self.cx.secrets.add_webhook(url.as_str());
        let proxy = proxy_for(&url, &self.cx.variables)
            .map_err(|error| error.hint("Set it to http://host:port, or add the webhook's host to NO_PROXY."))?;
        Ok(Endpoint { url, proxy })
    }

    fn post(&self, endpoint: &Endpoint, request: &Request, deadline: Instant) -> Result<Reply, TransportError> {
        let agent = wire::agent_within(CONNECT_LIMIT, deadline.saturating_duration_since(Instant::now()));
        let outcome = wire::exchange(&agent, request, &endpoint.url, &[], endpoint.proxy.clone());
        let status = outcome.as_ref().map_or("no answer".into(), |reply| reply.status.to_string());
        (self.cx.trace)(&format!("POST to the webhook: {status}"));
        outcome
    }

    fn failure(&self, outcome: Result<Reply, TransportError>) -> Error {
        let clean = |text: &str| one_line(&self.cx.secrets.redact(text), 200);
        let unconfirmed = |why: &str| {
            Error::new(ErrorKind::OutcomeUnknown, format!("the webhook did not confirm the notice: {why}"))
                .hint("It may have arrived, so it is not sent again.")
        };
        match outcome {
            Ok(reply) if (300..400).contains(&reply.status) => {
                Error::misconfigured(format!("the webhook answered {}, and no redirect is followed", reply.status))
                    .hint(format!("Have {} give the final address.", self.origin()))
            }
            Ok(reply) => {
                // Slack names the fault in one word, such as `no_service`. A longer reply may quote the request.
                let code = reply.body.trim();
                let is_code = !code.is_empty() && code.chars().all(|c| c.is_ascii_lowercase() || c == '_');
                let code = if is_code { format!(" ({})", clean(code)) } else { String::new() };
                let error = Error::failed(format!("the webhook answered {}{code}", reply.status));
                if reply.status == 429 || reply.status >= 500 {
                    return error;
                }
                error.hint(format!("Check `notify.format`, and the address that {} gives.", self.origin()))
            }
            Err(TransportError::NotSent(why)) => {
                Error::new(ErrorKind::Transient, format!("the webhook cannot be reached: {}", clean(&why)))
            }
            Err(TransportError::NoAnswer(why)) => unconfirmed(&clean(&why)),
            Err(TransportError::TooLarge(_)) => unconfirmed("its reply is too large"),
        }
    }
}

impl Notifier for Webhook {
    fn preflight(&self) -> Result<()> {
        self.endpoint().map(drop)
    }

    fn send(&self, notice: &Notice) -> Result<()> {
        let deadline = Instant::now() + TIME_LIMIT;
        let has_time =
            |wait: Duration| deadline.saturating_duration_since(Instant::now()).saturating_sub(wait) > SHORTEST_TRY;
        let endpoint = self.endpoint()?;
        let request = Request::post("", payload::body(self.cx.config.notify.format, notice));
        let mut tries = 0;
        let outcome = loop {
            let outcome = self.post(&endpoint, &request, deadline);
            tries += 1;
            let wait = match &outcome {
                Ok(reply) if reply.is_success() => return Ok(()),
                Ok(reply) if reply.status == 429 => reply.retry_after(),
                Err(TransportError::NotSent(_)) => Some(RETRY_WAIT),
                _ => None,
            };
            match wait {
                Some(wait) if tries < TRIES && has_time(wait) => self.cx.clock.sleep(wait),
                _ => break outcome,
            }
        };
        if !has_time(RETRY_WAIT) {
            let paused = Error::new(ErrorKind::Transient, "the webhook has just timed out, and is left for a minute");
            self.state.lock().paused = Some((Instant::now(), paused));
        }
        Err(self.failure(outcome))
    }
}

fn variable(cx: &AdapterContext) -> Option<&str> {
    cx.variables.get(VARIABLE).map(|value| value.trim()).filter(|value| !value.is_empty())
}

fn parse(address: &str) -> Result<Url, &'static str> {
    let url = Url::parse(address).map_err(|_| "is not an address")?;
    match url.scheme() {
        _ if address.contains(char::is_whitespace) => Err("is more than one word"),
        "https" => Ok(url),
        "http" if is_loopback(&url) => Ok(url),
        _ => Err("does not start with https://"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_may_be_plain_http() {
        for good in ["https://chat.example/a?b=c", "http://127.0.0.1:9/a", "http://localhost/a", "http://[::1]/a"] {
            assert!(parse(good).is_ok(), "{good}");
        }
        for bad in ["http://chat.example/a", "http://localhost.example/a", "chat.example/a", "https://a.example/\nb"] {
            assert!(parse(bad).is_err(), "{bad}");
        }
    }
}
