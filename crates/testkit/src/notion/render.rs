//! The workspace's things as the API shows them.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::state::{Actor, Comment, Page, Workspace, same_id};
use super::{DATA_SOURCE, DATABASE, dialect};
use crate::json::merged;

fn time(at: Timestamp) -> String {
    at.strftime("%FT%T.000Z").to_string()
}

fn mention(by: Actor) -> Value {
    json!({"object": "user", "id": by.id()})
}

fn option(name: &str) -> Value {
    json!({"id": name, "name": name, "color": "default"})
}

/// What every page, block and data source has.
fn record(object: &str, id: &str, (created, edited): (Timestamp, Timestamp), editor: Actor) -> Value {
    json!({
        "object": object, "id": id, "created_time": time(created), "last_edited_time": time(edited),
        "created_by": mention(Actor::Colleague), "last_edited_by": mention(editor), "in_trash": false,
    })
}

fn rich(request: &Value) -> Value {
    let item = |item: &Value| {
        let styles = json!({
            "bold": false, "italic": false, "strikethrough": false, "underline": false, "code": false, "color": "default",
        });
        json!({
            "type": "text",
            "text": {"content": item["text"]["content"], "link": item["text"]["link"]},
            "annotations": merged(styles, item.get("annotations").cloned().unwrap_or(json!({}))),
            "plain_text": item["text"]["content"],
            "href": item["text"]["link"]["url"],
        })
    };
    request.as_array().into_iter().flatten().map(item).collect()
}

pub(super) fn user(actor: Actor) -> Value {
    let name = format!("{actor:?}").to_lowercase();
    let kind = match actor {
        Actor::Worker | Actor::Integration => json!({"type": "bot", "bot": {}}),
        _ => json!({"type": "person", "person": {"email": format!("{name}@example.com")}}),
    };
    merged(merged(mention(actor), json!({"name": name, "avatar_url": null})), kind)
}

pub(super) fn comment(page: &Page, comment: &Comment) -> Value {
    let kind = if same_id(&comment.parent, &page.id) { "page_id" } else { "block_id" };
    json!({
        "object": "comment", "id": comment.id, "parent": {"type": kind, kind: comment.parent},
        "discussion_id": comment.discussion, "created_time": time(comment.created),
        "last_edited_time": time(comment.edited), "created_by": mention(comment.by),
        "rich_text": rich(&comment.rich_text), "display_name": {"type": "user", "resolved_name": null},
    })
}

pub(super) fn block(page: &Page, at: usize) -> Value {
    let block = &page.blocks[at];
    let (kind, words) = dialect::kind_and_words(&page.blocks[at]);
    let text = json!({"rich_text": rich(&dialect::rich(&words)), "color": "default"});
    let content = match kind {
        "divider" => json!({}),
        "child_page" => json!({"title": words}),
        "bookmark" => json!({"url": words, "caption": []}),
        "image" => json!({"type": "file", "caption": [], "file": {"url": words, "expiry_time": time(page.edited)}}),
        "paragraph" => merged(text, json!({"icon": null})),
        _ if kind.starts_with("heading") => merged(text, json!({"is_toggleable": page.end_of(at) > at + 1})),
        _ => text,
    };
    let parent = match page.blocks[..at].iter().rfind(|above| above.depth < block.depth) {
        Some(parent) => json!({"type": "block_id", "block_id": parent.id}),
        None => json!({"type": "page_id", "page_id": page.id}),
    };
    let own = json!({"type": kind, kind: content, "parent": parent, "has_children": page.end_of(at) > at + 1});
    merged(record("block", &block.id, (page.created, page.edited), page.editor), own)
}

impl Workspace {
    pub(super) fn show_page(&self, page: &Page) -> Value {
        let (property, kind) = self.property;
        let status = Some(&page.status).filter(|status| !status.is_empty()).map(|status| option(status));
        let own = json!({
            "in_trash": page.in_trash, "is_archived": false, "is_locked": false, "public_url": null,
            "url": format!("https://www.notion.so/A-title-{}", page.id.replace('-', "")), "icon": null, "cover": null,
            "parent": {"type": "data_source_id", "data_source_id": page.data_source, "database_id": DATABASE},
            "properties": {
                "Document": {"id": "title", "type": "title", "title": rich(&dialect::rich(&page.title))},
                property: {"id": "role", "type": kind, kind: status},
                "Tags": {"id": "tags", "type": "multi_select", "multi_select": Vec::from_iter(page.tags.iter().map(|it| option(it)))},
            },
        });
        merged(record("page", &page.id, (page.created, page.edited), page.editor), own)
    }

    fn collection(&self) -> Value {
        json!({
            "title": rich(&dialect::rich("PRDs")), "description": [], "is_inline": false, "in_trash": false,
            "created_time": time(self.now()), "last_edited_time": time(self.now()), "icon": null, "cover": null,
            "url": "https://www.notion.so/prds", "public_url": null,
        })
    }

    pub(super) fn show_database(&self) -> Value {
        let mut sources = vec![json!({"id": DATA_SOURCE, "name": "PRDs"})];
        sources.extend(self.second_source.then(|| json!({"id": DATA_SOURCE.replace("d5", "d6"), "name": "Notes"})));
        let own = json!({
            "object": "database", "id": DATABASE, "parent": {"type": "workspace", "workspace": true},
            "is_locked": false, "data_sources": sources,
        });
        merged(self.collection(), own)
    }

    pub(super) fn show_data_source(&self) -> Value {
        let (name, kind) = self.property;
        let options: Vec<_> = self.options.iter().map(|it| merged(option(it), json!({"description": null}))).collect();
        let choices =
            if kind == "status" { json!({"options": options, "groups": []}) } else { json!({"options": options}) };
        let property = |name: &str, kind: &str, settings: Value| json!({"id": kind, "name": name, "description": null, "type": kind, kind: settings});
        let own = json!({
            "parent": {"type": "database_id", "database_id": DATABASE},
            "database_parent": {"type": "workspace", "workspace": true},
            "properties": {"Document": property("Document", "title", json!({})), name: property(name, kind, choices)},
        });
        merged(
            merged(record("data_source", DATA_SOURCE, (self.now(), self.now()), Actor::Colleague), self.collection()),
            own,
        )
    }
}
