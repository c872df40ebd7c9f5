//! What every request passes: the token, the quota, ETags, paging and the specs.

use jiff::Timestamp;
use serde_json::{Value, json};
use shiftwork_core::text::fingerprint;

use super::model::Hub;
use super::{ACCOUNT, APP, APP_TOKEN};
use crate::server::{Reply, Request, Validator};
use crate::spec::{GraphQl, OpenApi};

pub(super) const PREFIX: &str = "/api/v3";
const GRAPHQL: &str = "/api/graphql";

#[derive(Clone)]
pub(super) struct Specs(OpenApi, GraphQl);

impl Specs {
    pub fn load() -> Option<Self> {
        Some(Self(OpenApi::load("github-rest.openapi.json")?.under(PREFIX), GraphQl::load("github.schema.graphql")?))
    }
}

impl Validator for Specs {
    fn violations(&self, request: &Request, reply: &Reply) -> Vec<String> {
        match request.path.as_str() {
            GRAPHQL => self.1.violations(request, reply),
            path if !path.starts_with("/api/") => vec![],
            // The copy of the spec leaves Actions out.
            _ if request.matches("* /api/v3/repos/*/*/actions/**") => vec![],
            _ => self.0.violations(request, reply),
        }
    }
}

pub(super) fn refuse(status: u16, message: &str) -> Reply {
    Reply::json(status, json!({"message": message, "documentation_url": "https://docs.github.com/rest"}))
}

/// The page of `entries` that the request asks for.
pub(super) fn page<T>(request: &Request, entries: Vec<T>, render: impl Fn(&T) -> Value) -> Reply {
    let number = |name, usual: usize| request.param(name).and_then(|text| text.parse().ok()).unwrap_or(usual);
    let size = number("per_page", 30).min(100);
    let page = number("page", 1);
    let reply = Reply::json(200, entries.iter().skip((page - 1) * size).take(size).map(render).collect::<Value>());
    if entries.len() <= page * size {
        return reply;
    }
    let mut query = url::form_urlencoded::Serializer::new(String::new());
    query
        .extend_pairs(request.query.iter().filter(|(name, _)| name != "page"))
        .append_pair("page", &(page + 1).to_string());
    reply.header("Link", format!(r#"<{}{}?{}>; rel="next""#, request.origin, request.path, query.finish()))
}

impl Hub {
    pub fn serve(&mut self, request: &Request, specs: Option<&Specs>) -> Reply {
        assert!(request.header("user-agent").is_some(), "GitHub requires a User-Agent");
        let by = match request.header("authorization").and_then(|value| value.strip_prefix("Bearer ")) {
            Some(token) if token == self.settings.token => ACCOUNT,
            Some(APP_TOKEN) => APP,
            _ => return refuse(401, "Bad credentials"),
        };
        let is_graphql = request.path == GRAPHQL;
        let reply = match is_graphql {
            true if self.settings.graphql_left == 0 => {
                Reply::json(200, json!({"errors": [{"type": "RATE_LIMITED", "message": "API rate limit exceeded"}]}))
            }
            false if self.settings.rest_left == 0 => refuse(403, "API rate limit exceeded"),
            true => {
                let (answer, points) = self.graphql(request, by);
                self.counted += 1;
                self.points += points;
                self.settings.graphql_left = self.settings.graphql_left.saturating_sub(points);
                Reply::json(200, answer)
            }
            false => self.conditional(request, by, specs),
        };
        let reply = match &self.settings.scopes {
            Some(scopes) if by == ACCOUNT => reply.header("X-OAuth-Scopes", scopes),
            _ => reply,
        };
        let left = if is_graphql { self.settings.graphql_left } else { self.settings.rest_left };
        let reset = Timestamp::now().as_second() + 1800;
        reply.header("X-RateLimit-Limit", 5000).header("X-RateLimit-Remaining", left).header("X-RateLimit-Reset", reset)
    }

    /// An ETag covers the token and the body, and not the `Link` header. A 304 is free.
    fn conditional(&mut self, request: &Request, by: &str, specs: Option<&Specs>) -> Reply {
        let mut reply = self.rest(request, by);
        if request.method == "GET" && reply.status == 200 {
            let token = request.header("authorization").unwrap_or_default();
            let etag = format!(r#"W/"{}""#, fingerprint([token, &String::from_utf8_lossy(&reply.body)]));
            if request.header("if-none-match") == Some(&etag) {
                return Reply::empty(304).header("ETag", etag);
            }
            reply = reply.header("ETag", etag);
        }
        self.counted += 1;
        self.settings.rest_left -= 1;
        specs.into_iter().fold(reply, |reply, specs| specs.0.complete(request, reply))
    }
}
