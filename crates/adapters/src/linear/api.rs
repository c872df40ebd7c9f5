//! Linear's GraphQL endpoint: its errors, its rate limits and its paging.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use shiftwork_core::{Error, ErrorKind, Result};
use shiftwork_lease::Held;

use super::model::Page;
use crate::http::{Client, Protocol, Quota, Reply, Request, TokenSource, USUAL_WAIT, api_url};
use shiftwork_core::json::take;
use shiftwork_core::ports::AdapterContext;

const USUAL_URL: &str = "https://api.linear.app/graphql";
const MAX_PAGES: usize = 500;

pub(super) struct Linear;

impl Protocol for Linear {
    fn name(&self) -> &'static str {
        "Linear"
    }

    fn authorization(&self, token: &str) -> String {
        if token.starts_with("lin_oauth_") { format!("Bearer {token}") } else { token.into() }
    }

    fn rejects_token(&self, reply: &Reply) -> bool {
        reply.status == 401 || complaints(reply).iter().any(|it| it.is("authentication error"))
    }

    fn limited(&self, reply: &Reply, _now: Timestamp) -> Option<Duration> {
        // The allowance refills steadily, so there is no need to wait for its reset.
        let limited = reply.status == 429 || complaints(reply).iter().any(|it| it.is("ratelimited"));
        limited.then(|| reply.retry_after().unwrap_or(USUAL_WAIT))
    }

    fn quotas(&self, reply: &Reply) -> Vec<Quota> {
        let quota = |of: &str| {
            let name = |part: &str| format!("x-ratelimit-{of}-{part}");
            Some(Quota {
                limit: reply.parsed_header(&name("limit"))?,
                remaining: reply.parsed_header(&name("remaining"))?,
                reset: Timestamp::from_millisecond(reply.parsed_header(&name("reset"))?).ok()?,
            })
        };
        ["requests", "complexity"].into_iter().filter_map(quota).collect()
    }
}

#[derive(Deserialize)]
struct GraphqlError {
    #[serde(default)]
    message: String,
    #[serde(default)]
    extensions: Value,
}

impl GraphqlError {
    /// Linear names an error's type in words, and again as a code in capitals.
    fn is(&self, kind: &str) -> bool {
        let mut spellings = ["type", "code"].into_iter().filter_map(|key| self.extensions[key].as_str());
        spellings.any(|name| name.replace('_', " ").eq_ignore_ascii_case(kind))
    }
}

fn complaints(reply: &Reply) -> Vec<GraphqlError> {
    #[derive(Deserialize)]
    struct Body {
        errors: Vec<GraphqlError>,
    }
    serde_json::from_str(&reply.body).map(|body: Body| body.errors).unwrap_or_default()
}

pub(super) struct Api {
    pub client: Arc<Client>,
}

impl Api {
    pub fn new(cx: &AdapterContext) -> Result<Self> {
        let config = &cx.config.linear;
        let base = api_url("linear.api_url", config.api_url.as_deref(), USUAL_URL)?;
        Ok(Self { client: Arc::new(Client::new(cx, Linear, base, TokenSource::of(super::VENDOR.name, &cx.config))) })
    }

    pub fn query<T: DeserializeOwned>(&self, query: &str, variables: Value) -> Result<T> {
        let reply = self.client.send(&Request::search("", json!({"query": query, "variables": variables})))?;
        parse(self.data(reply)?)
    }

    /// The payload of a mutation that is aliased `done`. It is sent again if no answer comes, so a create must carry
    /// an id of ours.
    pub fn mutate(&self, held: Option<&Held>, mutation: &str, variables: Value) -> Result<Value> {
        let request = Request::post("", json!({"query": mutation, "variables": variables})).repeatable();
        self.apply(&request.under(held))
    }

    /// For a mutation that would undo what happened meanwhile if it were sent again.
    pub fn mutate_once(&self, held: &Held, mutation: &str, variables: Value) -> Result<Value> {
        self.apply(&Request::post("", json!({"query": mutation, "variables": variables})).under(held))
    }

    fn apply(&self, request: &Request) -> Result<Value> {
        let payload = take(&mut self.data(self.client.send(request)?)?, "/done");
        if payload["success"] != true {
            return Err(Error::failed("Linear did not apply a change, and gave no reason")
                .hint("Check that the issue is not archived, and that the key may write to its team."));
        }
        Ok(payload)
    }

    /// Linear tells no key its scopes, so this changes nothing in an issue that does not exist. Only a refusal for the
    /// scope counts against the key.
    pub fn check_may_write(&self) -> Result<()> {
        let reply = self.client.send(&Request::probe("", json!({"query": super::queries::PROBE})))?;
        if reply.says("invalid scope") { self.data(reply).map(drop) } else { Ok(()) }
    }

    /// Creates what `input` describes under `input.id`. If that id is taken, an earlier attempt got through.
    pub fn insert(&self, held: Option<&Held>, mutation: &str, input: Value) -> Result<()> {
        match self.mutate(held, mutation, json!({"input": input})) {
            Err(error) if error.message.contains("conflict on insert") => Ok(()),
            Err(error) if error.kind == ErrorKind::Transient => Err(Error { kind: ErrorKind::OutcomeUnknown, ..error }
                .hint("It may have been applied. Look on Linear before you repeat it by hand.")),
            outcome => outcome.map(drop),
        }
    }

    /// One page of a connection that is aliased `page`, at the root or under `owner`.
    pub fn page<T: DeserializeOwned>(&self, query: &str, mut variables: Value, after: Option<&str>) -> Result<Page<T>> {
        variables["after"] = json!(after);
        let mut data: Value = self.query(query, variables)?;
        let at = if data["owner"].is_object() { "/owner/page" } else { "/page" };
        parse(take(&mut data, at))
    }

    pub fn all<T: DeserializeOwned>(&self, query: &str, variables: Value) -> Result<Vec<T>> {
        self.rest(self.page(query, variables.clone(), None)?, query, variables)
    }

    /// The nodes of `page` and of every page after it.
    pub fn rest<T: DeserializeOwned>(&self, mut page: Page<T>, query: &str, variables: Value) -> Result<Vec<T>> {
        let mut nodes = vec![];
        let mut last = None;
        for _ in 0..MAX_PAGES {
            nodes.append(&mut page.nodes);
            if page.is_last() {
                return Ok(nodes);
            }
            let Some(after) = page.next().filter(|after| Some(after) != last.as_ref()) else { break };
            page = self.page(query, variables.clone(), Some(&after))?;
            last = Some(after);
        }
        Err(Error::failed(format!("a list from Linear does not end within {MAX_PAGES} pages"))
            .hint("Nothing was taken from the partial list. Check `linear.api_url`."))
    }

    /// Errors come with any status, and beside partial data. A partial answer is no answer.
    fn data(&self, reply: Reply) -> Result<Value> {
        let Some(complaint) = complaints(&reply).into_iter().next() else {
            // A 404 is about the address, and must never read as a missing issue.
            let reply = self.client.success(reply).map_err(|error| match error.kind {
                ErrorKind::NotFound => Error::misconfigured(error.message).hint("Check `linear.api_url`."),
                _ => error,
            })?;
            return Ok(take(&mut reply.json()?, "/data"));
        };
        let said = match complaint.extensions["userPresentableMessage"].as_str() {
            Some(more) => format!("{}: {more}", complaint.message),
            None => complaint.message.clone(),
        };
        let (kind, hint) = if complaint.message.starts_with("Entity not found") {
            (ErrorKind::NotFound, "Check that it exists, and that the key may see its team.")
        } else if said.contains("Invalid scope") {
            (ErrorKind::Auth, "Use a key with the Write permission, or an OAuth token with the scope `write`.")
        } else if complaint.is("forbidden") {
            (ErrorKind::Auth, "Give the key read and write access to the team.")
        } else if ["internal error", "lock timeout", "network error"].iter().any(|kind| complaint.is(kind)) {
            (ErrorKind::Transient, "Nothing is lost. Try again.")
        } else {
            (ErrorKind::Failed, "`shiftwork doctor` checks the set-up.")
        };
        Err(Error::new(kind, format!("Linear refused a request: {}", self.client.clean(&said))).hint(hint))
    }
}

pub(super) fn parse<T: DeserializeOwned>(data: Value) -> Result<T> {
    serde_json::from_value(data).map_err(|error| {
        // The parser's other complaints quote the reply.
        let fault = Some(error.to_string()).filter(|said| said.starts_with("missing field"));
        Error::failed(format!("cannot read Linear's reply: {}", fault.as_deref().unwrap_or("it has another shape")))
            .hint("Check that `linear.api_url` names the GraphQL endpoint.")
    })
}
