//! The API for accounts, spaces and pages.

use serde_json::{Value, json};

use super::state::{Actor, Page, SPACE, Site, version};
use super::{SPACE_KEY, TOKEN, markup};
use crate::atlassian::authorization;
use crate::json::text;
use crate::server::{Reply, Request};

pub(super) type Answer = Result<Value, Reply>;

pub(super) fn refusal(status: u16, title: &str) -> Reply {
    Reply::json(status, json!({"errors": [{"status": status, "code": "REFUSED", "title": title, "detail": null}]}))
}

pub(super) fn missing() -> Reply {
    refusal(404, "Not Found")
}

/// There is none without `body-format`.
pub(super) fn body(request: &Request, storage: &str, adf: &Value) -> Value {
    let Some(format) = request.param("body-format") else { return json!({}) };
    let value = if format == "storage" { storage.to_owned() } else { adf.to_string() };
    json!({format: {"representation": format, "value": value}})
}

fn user(actor: Actor) -> Value {
    json!({
        "type": "known", "accountId": actor.id(), "accountType": if actor == Actor::App { "app" } else { "atlassian" },
        "email": "", "displayName": format!("{actor:?}").to_lowercase(), "isGuest": actor == Actor::Stranger,
    })
}

fn labels(page: &Page) -> Vec<Value> {
    page.labels.iter().map(|name| json!({"id": "1", "name": name, "prefix": "global"})).collect()
}

fn show(request: &Request, page: &Page) -> Value {
    let draft = if request.param("get-draft") == Some("true") { page.draft.as_ref() } else { None };
    let storage = draft.unwrap_or(&page.storage);
    let mut shown = json!({
        "id": page.id.to_string(), "status": if draft.is_some() { "draft" } else { page.status }, "title": page.title,
        "spaceId": page.space, "createdAt": version(1, page.created, page.editor)["createdAt"],
        "version": version(page.version, page.edited, page.editor),
        "body": body(request, storage, &markup::adf(storage).expect("well-formed markup")),
        "_links": {"webui": format!("/spaces/{SPACE_KEY}/pages/{}/2024", page.id)},
    });
    page.parent.into_iter().for_each(|parent| shown["parentId"] = parent.to_string().into());
    if request.param("include-labels") == Some("true") {
        shown["labels"] = json!({"results": labels(page), "meta": {"hasMore": false}});
    }
    shown
}

impl Site {
    /// Wrong credentials count as none, and nobody sees anything.
    pub(super) fn answer(&mut self, request: &Request) -> Reply {
        let expected = authorization(TOKEN);
        let signed_in = request.header("authorization") == Some(&expected);
        let route = request.route();
        let answer = match (request.method.as_str(), &route[..]) {
            ("GET", ["wiki", "rest", "api", "user", "current"]) => {
                Ok(if signed_in { user(Actor::Worker) } else { json!({"type": "anonymous"}) })
            }
            _ if !signed_in => Err(missing()),
            ("GET", ["wiki", "rest", "api", "user"]) => Actor::KNOWN
                .into_iter()
                .find(|it| request.param("accountId") == Some(&it.id()))
                .map(user)
                .ok_or_else(missing),
            ("PUT", ["wiki", "rest", "api", "content", id, "move", "append", target]) => self.move_page(id, target),
            (method, ["wiki", "api", "v2", rest @ ..]) => self.version_2(request, method, rest),
            _ => Err(missing()),
        };
        let status = if request.method == "POST" && request.path.ends_with("comments") { 201 } else { 200 };
        answer.map_or_else(|refusal| refusal, |body| Reply::json(status, body))
    }

    fn version_2(&mut self, request: &Request, method: &str, route: &[&str]) -> Answer {
        let among = |name, usual, value: &str| request.param(name).unwrap_or(usual).split(',').any(|it| it == value);
        let pages =
            || self.pages.values().filter(|it| it.kind == "page" && among("status", "current,archived", it.status));
        let listed = match (method, route) {
            ("GET", ["spaces"]) => {
                Vec::from_iter(among("keys", "", SPACE_KEY).then(|| json!({"id": SPACE, "key": SPACE_KEY})))
            }
            ("GET", ["spaces", id, "pages"]) => {
                pages().filter(|it| it.space == *id).map(|it| show(request, it)).collect()
            }
            ("GET", ["pages"]) => {
                pages().filter(|it| among("id", "", &it.id.to_string())).map(|it| show(request, it)).collect()
            }
            ("GET", ["pages", id]) => return self.found(id).map(|page| show(request, &page)),
            ("PUT", ["pages", id]) => return self.update(id, &request.json).map(|page| show(request, page)),
            ("POST", ["pages"]) => return self.add(&request.json).map(|page| show(request, page)),
            ("GET", ["pages", id, "labels"]) => labels(&self.found(id)?),
            ("GET", ["pages", id, "attachments"]) => self
                .found(id)?
                .attachments
                .iter()
                .map(|name| json!({"id": "att1", "fileId": name, "title": name}))
                .collect(),
            ("GET", ["pages", id, "direct-children"]) => {
                let parent = self.found(id)?.id;
                let child = |it: &Page| json!({"id": it.id.to_string(), "status": it.status, "title": it.title, "type": it.kind});
                self.pages
                    .values()
                    .filter(|it| it.parent == Some(parent) && it.status != "trashed")
                    .map(child)
                    .collect()
            }
            ("GET", ["pages", id, "ancestors"]) => {
                let line = std::iter::successors(self.found(id)?.parent, |id| self.pages[id].parent);
                line.map(|id| json!({"id": id.to_string(), "type": self.pages[&id].kind})).collect()
            }
            _ => return self.about_comments(request, method, route),
        };
        Ok(self.paged(request, listed))
    }

    pub(super) fn found(&mut self, id: &str) -> Result<Page, Reply> {
        self.find(id).filter(|page| page.kind == "page").cloned().ok_or_else(missing)
    }

    /// The link to the next page knows nothing of a gateway.
    pub(super) fn paged(&self, request: &Request, all: Vec<Value>) -> Value {
        let start =
            request.param("cursor").map_or(0, |cursor| cursor.trim_end_matches("+=").parse().expect("our cursor"));
        let end =
            start + request.param("limit").map_or(25, |limit| limit.parse().expect("a number")).min(self.page_size);
        let links =
            if end < all.len() { json!({"next": format!("{}?cursor={end}%2B%3D", request.path)}) } else { json!({}) };
        json!({"results": all[start..end.min(all.len())], "_links": links})
    }

    fn move_page(&mut self, id: &str, target: &str) -> Answer {
        let target = self.found(target)?.id;
        self.find(id).ok_or_else(missing)?.parent = Some(target);
        Ok(json!({"pageId": id}))
    }

    fn update(&mut self, id: &str, sent: &Value) -> Result<&mut Page, Reply> {
        if let Some((old, new)) = self.racing_edit.take() {
            let edited = self.found(id)?.storage.replacen(old, new, 1);
            self.publish(id, Actor::Colleague, edited);
        }
        let storage = text(&sent["body"]["value"]);
        if sent["version"]["number"] != self.found(id)?.version + 1 {
            return Err(refusal(409, "Version must be incremented when updating a page."));
        } else if sent["body"]["representation"] != "storage" || markup::adf(storage).is_none() {
            return Err(refusal(400, "Error parsing xhtml"));
        }
        let page = self.publish(id, Actor::Worker, storage.into());
        page.title = text(&sent["title"]).into();
        page.status = "current";
        Ok(page)
    }

    fn add(&mut self, sent: &Value) -> Result<&mut Page, Reply> {
        let parent = self.found(text(&sent["parentId"]))?;
        let title = text(&sent["title"]);
        if self.pages.values().any(|page| page.title == title) {
            return Err(refusal(400, "A page with this title already exists"));
        }
        let document = if sent["spaceId"] == parent.space { markup::sent_adf(sent) } else { None };
        let storage = markup::storage(&document.ok_or_else(|| refusal(400, "Invalid body"))?);
        Ok(self.create(Actor::Worker, title, storage, Some(parent.id)))
    }
}
