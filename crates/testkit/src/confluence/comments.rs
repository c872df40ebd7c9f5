//! The API for comments. A list holds one level of a thread.

use serde_json::{Value, json};

use super::markup;
use super::routes::{Answer, body, missing, refusal};
use super::state::{Actor, Comment, Site, version};
use crate::json::text;
use crate::server::{Reply, Request};

fn show(request: &Request, comment: &Comment) -> Value {
    let number = request.param("version").map_or(comment.versions.len(), |number| number.parse().expect("a number"));
    let mut shown = json!({
        "id": comment.id.to_string(), "status": "current", "version": version(number, comment.versions[number - 1], comment.by),
        "body": body(request, &markup::storage(&comment.body), &comment.body),
    });
    if let Some(selection) = &comment.selection {
        shown["properties"] = json!({"inlineMarkerRef": comment.id.to_string(), "inlineOriginalSelection": selection});
    }
    shown
}

fn is_in(comment: &Comment, kind: &str) -> bool {
    kind == if comment.inline { "inline-comments" } else { "footer-comments" }
}

impl Site {
    pub(super) fn about_comments(&mut self, request: &Request, method: &str, route: &[&str]) -> Answer {
        let sent = &request.json;
        let document = || markup::sent_adf(&request.json).ok_or_else(|| refusal(400, "Invalid body"));
        match (method, route) {
            ("GET", ["pages", id, kind]) => {
                let roots = self.found(id)?.comments.into_iter().filter(|it| it.parent.is_none() && is_in(it, kind));
                Ok(self.paged(request, roots.map(|it| show(request, &it)).collect()))
            }
            ("GET", [kind, id, "children"]) => {
                let parent = self.found_comment(kind, id)?.id;
                let replies =
                    self.pages.values().flat_map(|page| &page.comments).filter(|it| it.parent == Some(parent));
                Ok(self.paged(request, replies.map(|it| show(request, it)).collect()))
            }
            ("GET", [kind, id]) => Ok(show(request, self.found_comment(kind, id)?)),
            ("PUT", [kind, id]) => {
                let now = self.now();
                let comment = self.found_comment(kind, id)?;
                if sent["version"]["number"] != comment.versions.len() + 1 {
                    return Err(refusal(409, "Version must be incremented"));
                }
                comment.body = document()?;
                comment.versions.push(now);
                Ok(show(request, comment))
            }
            ("POST", [kind @ ("footer-comments" | "inline-comments")]) => {
                let page = self.found(text(&sent["pageId"]))?;
                let place = &sent["inlineCommentProperties"];
                let selection = (*kind == "inline-comments").then(|| text(&place["textSelection"]));
                let words = markup::words(&markup::adf(&page.storage).expect("well-formed markup"));
                if selection.is_some_and(|it| place["textSelectionMatchCount"] != words.matches(it).count()) {
                    return Err(refusal(400, "The number of matches is wrong"));
                }
                Ok(show(request, self.comment(&page.name(), Actor::Worker, document()?, selection)))
            }
            _ => Err(missing()),
        }
    }

    fn found_comment(&mut self, kind: &str, id: &str) -> Result<&mut Comment, Reply> {
        let mut all = self.pages.values_mut().flat_map(|page| &mut page.comments);
        all.find(|comment| comment.id.to_string() == id && is_in(comment, kind)).ok_or_else(missing)
    }
}
