//! The API.

use serde_json::{Value, json};

use super::state::{Actor, Block, Page, Workspace, same_id};
use super::{DATA_SOURCE, DATABASE, TOKEN, dialect, render};
use crate::json::text;
use crate::server::{Reply, Request};

type Answer = Result<Value, Reply>;

fn refusal(status: u16, code: &str, message: &str) -> Reply {
    Reply::json(status, json!({"object": "error", "status": status, "code": code, "message": message}))
}

fn invalid(message: &str) -> Reply {
    refusal(400, "validation_error", message)
}

fn missing() -> Reply {
    refusal(404, "object_not_found", "Could not find it. Make sure that it is shared with your integration.")
}

fn sound(rich: &Value) -> Result<(), Reply> {
    dialect::fault(rich).map_or(Ok(()), |fault| Err(invalid(fault)))
}

/// The places of the blocks directly under `id`.
fn children(page: &Page, id: &str) -> Vec<usize> {
    let (range, depth) = match page.blocks.iter().position(|block| same_id(id, &block.id)) {
        Some(at) => (at + 1..page.end_of(at), page.blocks[at].depth + 1),
        None => (0..page.blocks.len(), 0),
    };
    range.filter(|at| page.blocks[*at].depth == depth).collect()
}

impl Workspace {
    pub(super) fn answer(&mut self, request: &Request) -> Reply {
        if request.header("authorization") != Some(&format!("Bearer {TOKEN}")) {
            return refusal(401, "unauthorized", "API token is invalid.");
        } else if request.header("notion-version") != Some("2026-03-11") {
            return refusal(400, "missing_version", "Notion-Version header failed validation.");
        }
        self.route(request).map_or_else(|refusal| refusal, |body| Reply::json(200, body))
    }

    fn route(&mut self, request: &Request) -> Answer {
        let body = &request.json;
        let forbidden = || refusal(403, "restricted_resource", "Insufficient permissions.");
        match (request.method.as_str(), &request.route()[1..]) {
            ("GET", ["users", "me"]) => Ok(render::user(Actor::Worker)),
            (_, ["users", ..]) if !self.may_read_users => Err(forbidden()),
            ("GET", ["users"]) => {
                let listed = Actor::ALL.into_iter().filter(|actor| *actor != Actor::Stranger);
                Ok(self.paged(request, "user", listed.map(render::user).collect()))
            }
            ("GET", ["users", id]) => {
                Actor::ALL.into_iter().find(|it| it.id() == *id).map(render::user).ok_or_else(missing)
            }
            (_, ["comments", ..]) if !self.may_comment => Err(forbidden()),
            _ if !self.shared => Err(missing()),
            ("GET", ["databases", id]) if same_id(id, DATABASE) => Ok(self.show_database()),
            ("GET", ["data_sources", id]) if same_id(id, DATA_SOURCE) => Ok(self.show_data_source()),
            ("POST", ["data_sources", id, "query"]) if same_id(id, DATA_SOURCE) => self.query(request),
            ("POST", ["pages"]) if body["parent"]["data_source_id"] == DATA_SOURCE => {
                let status = self.status_in(body)?;
                let title = &body["properties"]["Document"]["title"];
                let page = self.create(Actor::Worker, &dialect::plain(title), text(&body["markdown"]), &status).clone();
                Ok(self.show_page(&page))
            }
            ("GET", ["pages", id]) => self.found(id).map(|page| self.show_page(&page)),
            ("PATCH", ["pages", id]) => {
                self.found(id)?;
                self.touch(id, Actor::Worker).status = self.status_in(body)?;
                self.found(id).map(|page| self.show_page(&page))
            }
            ("GET", ["pages", id, "markdown"]) => {
                let page = self.found(id)?;
                let left_out: Vec<_> =
                    page.blocks.iter().skip(page.cut_after.unwrap_or(usize::MAX)).map(|it| &it.id).collect();
                let markdown = dialect::markdown(&page, jiff::Timestamp::now().as_nanosecond() as u64);
                Ok(json!({
                    "object": "page_markdown", "id": page.id, "markdown": markdown,
                    "truncated": !left_out.is_empty(), "unknown_block_ids": left_out,
                }))
            }
            ("GET", ["blocks", id, "children"]) => {
                let page = self.found(id)?;
                Ok(self.paged(
                    request,
                    "block",
                    children(&page, id).into_iter().map(|at| render::block(&page, at)).collect(),
                ))
            }
            ("PATCH", ["blocks", id, "children"]) => self.append(id, body),
            ("DELETE", ["blocks", id]) if self.deleted_blocks.iter().any(|gone| same_id(id, gone)) => {
                Err(invalid("Can't edit block that is archived. You must unarchive the block before editing."))
            }
            (method @ ("GET" | "DELETE"), ["blocks", id]) => {
                let page = self.found(id)?;
                let at = page.blocks.iter().position(|block| same_id(id, &block.id)).ok_or_else(missing)?;
                if method == "DELETE" {
                    let gone: Vec<_> =
                        self.touch(id, Actor::Worker).blocks.drain(at..page.end_of(at)).map(|it| it.id).collect();
                    self.expect(&page.id).comments.retain(|comment| !gone.contains(&comment.parent));
                    self.deleted_blocks.extend(gone);
                }
                Ok(render::block(&page, at))
            }
            ("GET", ["comments"]) => {
                let id = request.param("block_id").unwrap_or_default();
                let page = self.found(id)?;
                let on_it = page.comments.iter().filter(|comment| same_id(id, &comment.parent));
                Ok(self.paged(request, "comment", on_it.map(|comment| render::comment(&page, comment)).collect()))
            }
            ("POST", ["comments"]) => {
                let parent = body["parent"]["page_id"].as_str().unwrap_or(text(&body["parent"]["block_id"]));
                let page = self.found(parent)?;
                sound(&body["rich_text"])?;
                Ok(render::comment(&page, self.comment(parent, Actor::Worker, body["rich_text"].clone())))
            }
            ("PATCH", ["comments", id]) => {
                sound(&body["rich_text"])?;
                let now = self.now();
                let mut all = self.pages.iter_mut().flat_map(|page| &mut page.comments);
                let comment =
                    all.find(|comment| comment.id == *id && comment.by == Actor::Worker).ok_or_else(missing)?;
                comment.rich_text = body["rich_text"].clone();
                comment.edited = now;
                Ok(json!({"object": "comment", "id": id}))
            }
            _ => Err(missing()),
        }
    }

    fn found(&mut self, id: &str) -> Result<Page, Reply> {
        self.holder(id).cloned().ok_or_else(missing)
    }

    fn paged(&self, request: &Request, kind: &str, all: Vec<Value>) -> Value {
        let cursor = request.param("start_cursor").or(request.json["start_cursor"].as_str());
        let asked =
            request.param("page_size").and_then(|size| size.parse().ok()).or(request.json["page_size"].as_u64());
        let rest: Vec<_> = all.into_iter().skip_while(|entry| cursor.is_some_and(|id| entry["id"] != id)).collect();
        let (page, more) = rest.split_at(rest.len().min(self.page_size).min(asked.unwrap_or(100) as usize));
        let next = more.first().map(|next| &next["id"]);
        json!({"object": "list", "type": kind, kind: {}, "results": page, "has_more": next.is_some(), "next_cursor": next})
    }

    /// A status must exist already. A select gains the option.
    fn status_in(&mut self, body: &Value) -> Result<String, Reply> {
        let (property, kind) = self.property;
        let name = body["properties"][property][kind]["name"].as_str().ok_or_else(|| invalid("No such property."))?;
        match self.options.iter().any(|option| option == name) {
            false if kind == "status" => return Err(invalid("Invalid status option.")),
            false => self.options.push(name.into()),
            true => {}
        }
        Ok(name.into())
    }

    fn query(&self, request: &Request) -> Answer {
        let (property, kind) = self.property;
        let filter = request.json["filter"]["or"].as_array();
        let is_known =
            |it: &Value| it["property"] == property && self.options.iter().any(|name| it[kind]["equals"] == *name);
        if !filter.into_iter().flatten().all(is_known) {
            return Err(invalid("The filter names a property or an option that does not exist."));
        }
        let fits = |page: &&Page| filter.is_none_or(|any| any.iter().any(|it| it[kind]["equals"] == page.status));
        let pages = self.frozen.as_ref().unwrap_or(&self.pages).iter();
        let pages = pages.filter(|page| !page.in_trash && page.data_source == DATA_SOURCE).filter(fits);
        Ok(self.paged(request, "page_or_data_source", pages.map(|page| self.show_page(page)).collect()))
    }

    /// The reply lists the new blocks, and then those that follow them.
    fn append(&mut self, id: &str, body: &Value) -> Answer {
        let page = self.found(id)?;
        let new = body["children"].as_array().ok_or_else(|| invalid("No children."))?;
        let parent = page.blocks.iter().position(|block| same_id(id, &block.id));
        let place = match body["position"]["after_block"]["id"].as_str() {
            Some(after) => {
                let at = children(&page, id).into_iter().find(|at| same_id(after, &page.blocks[*at].id));
                page.end_of(at.ok_or_else(|| invalid("The block to append after is not a child."))?)
            }
            None => parent.map_or(page.blocks.len(), |at| page.end_of(at)),
        };
        let mut contents = new.iter().filter_map(Value::as_object).flat_map(|block| block.values());
        contents.try_for_each(|content| sound(&content["rich_text"]))?;
        let depth = parent.map_or(0, |at| page.blocks[at].depth + 1);
        let blocks: Vec<_> =
            new.iter().map(|block| Block { id: self.next_id(), depth, line: dialect::line(block) }).collect();
        let page = self.touch(id, Actor::Worker);
        page.blocks.splice(place..place, blocks);
        let results: Vec<_> =
            children(page, id).into_iter().filter(|at| *at >= place).map(|at| render::block(page, at)).collect();
        Ok(
            json!({"object": "list", "type": "block", "block": {}, "results": results, "has_more": false, "next_cursor": null}),
        )
    }
}
