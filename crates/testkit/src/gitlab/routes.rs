//! The token, paging, and the routes that are about accounts and projects.

use serde_json::{Value, json};

use super::model::{Lab, USERS, user_with};
use super::{BOT, FOLDER};
use crate::json::{merged, text};
use crate::server::{Reply, Request};

/// One request by one account. Parameters count alike in the query and in the body.
pub(super) struct Call<'a> {
    pub request: &'a Request,
    pub by: &'a str,
    pub params: Value,
}

impl Call<'_> {
    pub fn text(&self, name: &str) -> Option<&str> {
        self.params[name].as_str()
    }

    pub fn is(&self, name: &str) -> Option<bool> {
        self.params[name].as_bool().or_else(|| self.text(name)?.parse().ok())
    }

    pub fn number(&self, name: &str) -> Option<u64> {
        self.params[name].as_u64().or_else(|| self.text(name)?.parse().ok())
    }
}

pub(super) fn refuse(status: u16, message: impl Into<Value>) -> Reply {
    Reply::json(status, json!({"message": message.into()}))
}

pub(super) fn not_found(what: &str) -> Reply {
    refuse(404, format!("404 {what}Not Found"))
}

pub(super) fn forbidden() -> Reply {
    refuse(403, "403 Forbidden")
}

impl Lab {
    pub fn serve(&mut self, request: &Request) -> Reply {
        let token =
            request.header("private-token").or_else(|| request.header("authorization")?.strip_prefix("Bearer "));
        let account = USERS.iter().map(|(name, _)| *name).find(|name| token == Some(&token_of(name)));
        let route = request.route();
        let reply = match (account, route.strip_prefix(&[&FOLDER[1..], "api", "v4"])) {
            (_, None) => Reply::text(404, "<!DOCTYPE html><title>Not Found</title>"),
            (None, _) => refuse(401, "401 Unauthorized"),
            _ if request.method != "GET" && !self.settings.scopes.contains(&"api") => Reply::json(
                403,
                json!({"error": "insufficient_scope", "error_description": "The token has too few rights.", "scope": "api"}),
            ),
            (Some(by), Some(route)) => {
                let query = request.query.iter().map(|(name, value)| (name.clone(), json!(value))).collect();
                self.route(&Call { request, by, params: merged(Value::Object(query), request.json.clone()) }, route)
            }
        };
        reply.header(
            "Date",
            jiff::fmt::rfc2822::DateTimePrinter::new().timestamp_to_rfc9110_string(&self.now()).unwrap(),
        )
    }

    fn route(&mut self, call: &Call<'_>, route: &[&str]) -> Reply {
        let account = |name: &str| Reply::json(200, merged(self.user(name), json!({"bot": name == BOT})));
        match (call.request.method.as_str(), route) {
            ("GET", ["user"]) => account(call.by),
            ("GET", ["users", id]) => user_with(&json!(id)).map_or_else(|| not_found("User "), account),
            ("GET", ["users"]) => {
                let named = USERS
                    .iter()
                    .filter(|(name, _)| call.text("username").is_none_or(|it| it.eq_ignore_ascii_case(name)));
                self.page(call, named.map(|(name, _)| self.user(name)).collect())
            }
            ("GET", ["personal_access_tokens", "self"]) => Reply::json(200, json!({"scopes": self.settings.scopes})),
            (method, ["projects", name, rest @ ..]) => match self.project_at(name) {
                Some(at) if self.sees_project(at, call.by) => match self.projects[at].settings["archived"] == true {
                    true if method != "GET" => forbidden(),
                    _ => self.route_in_project(call, at, rest),
                },
                _ => not_found("Project "),
            },
            _ => Reply::json(404, json!({"error": "404 Not Found"})),
        }
    }

    fn route_in_project(&mut self, call: &Call<'_>, project: usize, route: &[&str]) -> Reply {
        let is_off = |feature: &str| self.projects[project].settings[format!("{feature}_access_level")] == "disabled";
        match (call.request.method.as_str(), route) {
            ("GET", []) => Reply::json(200, self.project(project)),
            ("GET", ["members", "all", id]) => {
                match user_with(&json!(id)).map(|name| (name, self.level(project, name))) {
                    Some((name, level)) if level > 0 => {
                        Reply::json(200, merged(self.user(name), json!({"access_level": level})))
                    }
                    _ => not_found(""),
                }
            }
            ("GET", ["labels"]) => self.page(call, self.projects[project].labels.clone()),
            (_, ["labels", ..]) if self.level(project, call.by) < 15 => forbidden(),
            ("POST", ["labels"]) => match call.text("name") {
                Some(name) if self.has_label(project, name) => refuse(409, "Label already exists"),
                Some(name) if call.text("color").is_some() && !name.contains(',') => {
                    Reply::json(201, self.define_label(project, name, &call.params))
                }
                _ => Reply::json(400, json!({"error": "name or color is invalid"})),
            },
            ("PUT", ["labels", name]) => self.rename_label(project, name, text(&call.params["new_name"])),
            ("GET", ["uploads", secret, name]) => match self.uploads.get(&format!("{secret}/{name}")) {
                Some(bytes) => Reply { body: bytes.clone(), ..Reply::empty(200) },
                None => not_found(""),
            },
            ("GET", ["repository", "branches", name]) => match self.git(project).branches().get(*name) {
                Some(tip) => Reply::json(200, json!({"name": name, "commit": {"id": tip}})),
                None => not_found("Branch "),
            },
            (_, [feature @ ("issues" | "merge_requests"), ..]) if is_off(feature) => forbidden(),
            (_, ["issues", rest @ ..]) => self.route_issues(call, project, rest),
            (_, ["merge_requests", rest @ ..]) => self.route_merge_requests(call, project, rest),
            (_, ["merge_trains", "merge_requests", iid]) => self.route_train(call, project, iid),
            (_, ["pipelines" | "jobs", ..]) if is_off("builds") => forbidden(),
            _ => self.route_pipelines(call, project, route),
        }
    }

    pub fn page(&self, call: &Call<'_>, entries: Vec<Value>) -> Reply {
        self.page_of(call, &entries, Value::clone)
    }

    /// Its `Link` has an address that the client cannot reach, as behind a proxy.
    pub fn page_of<T>(&self, call: &Call<'_>, entries: &[T], render: impl Fn(&T) -> Value) -> Reply {
        let size = call.number("per_page").filter(|size| *size > 0).unwrap_or(20).min(100) as usize;
        let page = call.number("page").unwrap_or(1).max(1) as usize;
        let has_next = entries.len() > page * size;
        let body: Value = entries.iter().skip((page - 1) * size).take(size).map(render).collect();
        let mut reply = Reply::json(200, body).header("X-Page", page).header("X-Per-Page", size);
        reply = reply.header("X-Next-Page", if has_next { (page + 1).to_string() } else { String::new() });
        if has_next {
            let next = format!("http://127.0.0.1:1{}?page={}&per_page={size}", call.request.path, page + 1);
            reply = reply.header("Link", format!(r#"<{next}>; rel="next""#));
        }
        if entries.len() <= self.settings.counts_to {
            reply = reply.header("X-Total", entries.len()).header("X-Total-Pages", entries.len().div_ceil(size).max(1));
        }
        reply
    }
}

pub(super) fn token_of(name: &str) -> String {
    format!("fake-token-of-{name}")
}
