//! Signing in, and the requests that only read.

use serde_json::{Value, json};

use super::state::{Actor, Issue, KINDS, PROJECTS, Site};
use super::{jql, render};
use crate::atlassian::authorization;
use crate::server::{Reply, Request};

pub(super) fn refuse(status: u16, message: &str) -> Reply {
    Reply::json(status, json!({"errorMessages": [message], "errors": {}}))
}

pub(super) fn no_issue() -> Reply {
    refuse(404, "Issue does not exist or you do not have permission to see it.")
}

pub(super) fn strings(value: &Value) -> Vec<&str> {
    value.as_array().into_iter().flatten().filter_map(Value::as_str).collect()
}

fn ok(body: Value) -> Reply {
    Reply::json(200, body)
}

impl Site {
    pub(super) fn answer(&mut self, request: &Request) -> Reply {
        let expected = authorization(&self.token);
        let given = request.header("authorization").unwrap_or_default();
        let deployment = if self.data_center { "Server" } else { "Cloud" };
        match request.route().as_slice() {
            // A Cloud token means nothing there.
            _ if self.data_center && !given.is_empty() => Reply::text(401, "<html>Unauthorized</html>"),
            ["rest", "api", "2", "serverInfo"] => ok(json!({"deploymentType": deployment})),
            ["rest", "api", "3", route @ ..] if given == expected => self.route(request, route),
            ["rest", "api", "3", route @ ..] => {
                let reply = match route {
                    ["search", "jql"] => ok(json!({"issues": [], "isLast": true})),
                    ["issue", "bulkfetch"] => ok(json!({"issues": [], "issueErrors": []})),
                    ["status"] => ok(json!([])),
                    ["issue" | "project", ..] => no_issue(),
                    _ => Reply::text(401, "Client must be authenticated to access this resource."),
                };
                if self.reports_failed_login {
                    reply.header("X-Seraph-LoginReason", "AUTHENTICATED_FAILED")
                } else {
                    reply
                }
            }
            _ => refuse(404, "No such resource."),
        }
    }

    fn route(&mut self, request: &Request, route: &[&str]) -> Reply {
        match (request.method.as_str(), route) {
            ("GET", ["myself"]) => ok(render::user(Actor::Worker)),
            ("GET", ["status"]) => ok(self.all_statuses()),
            ("GET", ["project", key, ..]) if !PROJECTS.contains(key) => refuse(404, "No project could be found."),
            ("GET", ["project", key]) => ok(json!({"id": render::project_id(key), "key": key})),
            ("GET", ["project", _, "statuses"]) => {
                let kind = |(name, level): (&str, i64)| {
                    let id = render::kind_id(name);
                    let statuses = self.all_statuses();
                    json!({"id": id, "name": name, "self": request.origin, "subtask": level < 0, "statuses": statuses})
                };
                ok(KINDS.map(kind).into())
            }
            ("GET", ["mypermissions"]) => {
                let asked = request.param("permissions").unwrap_or_default().split(',');
                let granted =
                    asked.map(|key| (key, json!({"havePermission": self.permits(key, request.param("issueKey"))})));
                ok(json!({"permissions": granted.collect::<Value>()}))
            }
            ("GET", ["user", "assignable", "search"]) => {
                let assignable = [Actor::Worker, Actor::Colleague, Actor::Guest, Actor::Automation].into_iter();
                let found = assignable.filter(|actor| request.param("accountId") == Some(&actor.account_id()));
                let full = |actor| {
                    let mut user = render::user(actor);
                    user["guest"] = (actor == Actor::Guest).into();
                    user
                };
                ok(found.map(full).collect())
            }
            ("GET", ["attachment", "content", id]) => {
                let found =
                    self.issues.values().flat_map(|issue| &issue.attachments).find(|it| it.id.to_string() == *id);
                found.map_or(Reply::empty(404), |it| self.uploads.redirect(303, &it.file))
            }
            ("GET", ["issueLinkType"]) => ok(json!({"issueLinkTypes": render::link_types()})),
            ("POST", ["workflows"]) if self.may_read_workflows => ok(self.workflow()),
            ("POST", ["workflows"]) => refuse(401, "You do not have permission to read workflows."),
            ("POST", ["search", "jql"]) => self.search(&request.json),
            ("POST", ["issue", "bulkfetch"]) => self.bulk(&request.json),
            ("GET", ["issue", "createmeta", _, "issuetypes"]) => {
                let kind = |(name, level): (&'static str, i64)| {
                    let id = render::kind_id(name);
                    let name = self.kind_name(name)?;
                    Some(json!({"id": id, "name": name, "subtask": level < 0, "hierarchyLevel": level}))
                };
                self.page(request, "issueTypes", KINDS.into_iter().filter_map(kind).collect())
            }
            ("GET", ["issue", "createmeta", _, "issuetypes", _]) => {
                let with_id = |(id, mut field): (String, Value)| {
                    field["fieldId"] = id.into();
                    field
                };
                self.page(request, "fields", self.screen(None).into_iter().map(with_id).collect())
            }
            ("GET", ["issue", key, part @ ..]) => {
                self.find(key).map_or_else(no_issue, |it| self.read(request, it, part))
            }
            _ => self.write(request, route),
        }
    }

    fn read(&self, request: &Request, issue: &Issue, part: &[&str]) -> Reply {
        match part {
            [] => ok(self.issue(issue, &request.param("fields").unwrap_or_default().split(',').collect::<Vec<_>>())),
            ["comment"] => self.page(request, "comments", issue.comments.iter().map(render::comment).collect()),
            ["changelog"] => self.page(request, "values", issue.changes.iter().map(render::change).collect()),
            ["remotelink"] => ok(issue.remote_links.clone().into()),
            ["transitions"] => {
                let expand = request.param("expand") == Some("transitions.fields");
                let transition = |(id, to): (String, &str)| {
                    let fields: Value = if expand { self.screen(Some(to)).into_iter().collect() } else { json!({}) };
                    // A transition's own name says nothing about where it leads.
                    json!({"id": id, "name": "Ready", "to": self.status(to), "fields": fields})
                };
                ok(json!({"transitions": self.exits(issue).into_iter().map(transition).collect::<Value>()}))
            }
            _ => panic!("the fake cannot read {part:?}"),
        }
    }

    fn page(&self, request: &Request, name: &str, entries: Vec<Value>) -> Reply {
        let number = |name: &str| request.param(name).and_then(|text| text.parse::<usize>().ok());
        let start = number("startAt").unwrap_or(0);
        let size = number("maxResults").unwrap_or(50).min(self.page_size);
        let page: Vec<_> = entries.iter().skip(start).take(size).collect();
        ok(json!({"startAt": start, "maxResults": size, "total": entries.len(), name: page}))
    }

    fn search(&self, body: &Value) -> Reply {
        let reconciled: Vec<_> =
            body["reconcileIssues"].as_array().into_iter().flatten().flat_map(Value::as_u64).collect();
        if reconciled.len() > 50 {
            return refuse(400, "At most 50 issues can be reconciled.");
        }
        let indexed = self.index.as_ref().unwrap_or(&self.issues).values().filter(|it| !reconciled.contains(&it.id));
        let issues = indexed.chain(reconciled.iter().filter_map(|id| self.issues.get(id))).collect();
        let found = match jql::run(self, body["jql"].as_str().unwrap_or_default(), issues) {
            Ok(found) => found,
            Err(complaint) => return refuse(400, &complaint),
        };
        let fields = strings(&body["fields"]);
        assert!(fields.iter().all(|field| ["id", "key"].contains(field)), "the fake's search gives ids and keys only");
        let start = body["nextPageToken"].as_str().map_or(0, |token| token.parse().expect("a token of the fake's"));
        let end = start + self.page_size.min(body["maxResults"].as_u64().unwrap_or(50) as usize);
        let brief = |issue: &&Issue| match fields.contains(&"key") {
            true => json!({"id": issue.id.to_string(), "key": issue.key}),
            false => json!({"id": issue.id.to_string()}),
        };
        let next = (end < found.len()).then(|| end.to_string());
        let page: Value = found.iter().take(end).skip(start).map(brief).collect();
        ok(json!({"issues": page, "isLast": next.is_none(), "nextPageToken": next}))
    }

    fn bulk(&self, body: &Value) -> Reply {
        let asked = strings(&body["issueIdsOrKeys"]);
        let fields = strings(&body["fields"]);
        if !(1..=100).contains(&asked.len()) {
            return refuse(400, "Ask for between 1 and 100 issues.");
        }
        let (failing, found): (Vec<_>, Vec<_>) =
            asked.iter().filter_map(|key| self.find(key)).partition(|it| it.failing);
        let error = |issue: &Issue| json!({"id": issue.id.to_string(), "errorMessage": "The issue is too large."});
        ok(json!({
            "issues": found.into_iter().map(|issue| self.issue(issue, &fields)).collect::<Value>(),
            "issueErrors": failing.into_iter().map(error).collect::<Value>(),
        }))
    }
}
