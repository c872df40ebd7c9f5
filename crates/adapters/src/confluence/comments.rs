//! Footer and inline comments, with their replies.

use std::collections::HashSet;

use serde_json::{Value, json};
use shiftwork_core::item::{Change, Comment, History};
use shiftwork_core::{Error, Result};
use shiftwork_lease::Held;

use super::ConfluenceSource;
use super::api::{ADF, PageId, adf_body, adf_of, partial, v2};
use super::queue::Page;
use crate::adf;
use crate::http::{Request, encode};
use crate::pages::{quoting, selection};
use shiftwork_core::json::{text, time};

const FOOTER: &str = "footer-comments";
const INLINE: &str = "inline-comments";
const MAX_COMMENTS: usize = 2000;

impl ConfluenceSource {
    pub(super) fn read_history(&self, page: &Page) -> Result<History> {
        let mut comments = vec![];
        for kind in [FOOTER, INLINE] {
            self.read_comments(page, kind, &mut comments)?;
        }
        comments.sort_by_key(|comment| (comment.created, comment.id.parse::<u64>().ok()));
        // A move leaves no version and names nobody, so the last editor stands for whoever gave the role.
        let by = self.api.person(&page.editor)?;
        let last = page.prd.updated.map(|at| Change { at, by });
        let edits = if page.version > 1 { Vec::from_iter(last.clone()) } else { vec![] };
        Ok(History { comments, edits, role_change: last, ..History::default() })
    }

    /// A list holds one level. Replies in the footer may have replies of their own.
    fn read_comments(&self, page: &Page, kind: &str, out: &mut Vec<Comment>) -> Result<()> {
        let mut lists = vec![(format!("pages/{}/{kind}", page.id), None::<String>)];
        let mut seen = HashSet::new();
        while let Some((path, inherited)) = lists.pop() {
            for raw in self.api.list(&Request::get(v2(&path)).query("body-format", ADF))? {
                if raw["status"] != "current" || !seen.insert(text(&raw["id"]).to_owned()) {
                    continue;
                } else if out.len() >= MAX_COMMENTS {
                    return Err(Error::failed(format!("{} has over {MAX_COMMENTS} comments", page.prd.location))
                        .hint("Copy the PRD to a new page."));
                }
                let passage = inherited.as_deref().unwrap_or(text(&raw["properties"]["inlineOriginalSelection"]));
                if kind == FOOTER || inherited.is_none() {
                    lists.push((format!("{kind}/{}/children", encode(text(&raw["id"]))), Some(passage.into())));
                }
                out.push(quoting(passage, self.comment(kind, &raw)?));
            }
        }
        Ok(())
    }

    /// Its author is whoever wrote the words that it has now.
    fn comment(&self, kind: &str, raw: &Value) -> Result<Comment> {
        let written_at =
            |comment: &Value| time(&comment["version"]["createdAt"]).ok_or_else(|| partial("a comment has no time"));
        let id = text(&raw["id"]);
        let written = written_at(raw)?;
        let is_edited = raw["version"]["number"].as_u64() > Some(1);
        let known = self.first_written.lock().get(id).copied();
        let created = match known {
            _ if !is_edited => written,
            Some(created) => created,
            None => {
                let first =
                    self.api.optional(&Request::get(v2(&format!("{kind}/{}", encode(id)))).query("version", 1))?;
                let created = first.as_ref().map_or(Ok(written), written_at)?;
                *self.first_written.lock().entry(id.into()).or_insert(created)
            }
        };
        Ok(Comment {
            id: id.into(),
            author: self.api.person(text(&raw["version"]["authorId"]))?,
            body: adf_of(raw).as_ref().map_or_else(|| "[a comment that cannot be read]".into(), adf::to_markdown),
            created,
            edited: is_edited.then_some(written),
        })
    }

    pub(super) fn post_comment(&self, held: &Held, page: PageId, anchor: Option<&str>, text: &str) -> Result<()> {
        let body = json!({"pageId": page.to_string(), "body": adf_body(&adf::fitted(text))});
        if let Some(words) = selection(anchor) {
            let passages = adf::passages(&self.read_adf(page)?.unwrap_or_default());
            let count: usize = passages.iter().map(|passage| passage.matches(&words).count()).sum();
            let mut inline = body.clone();
            inline["inlineCommentProperties"] =
                json!({"textSelection": words, "textSelectionMatchCount": count, "textSelectionMatchIndex": 0});
            if count > 0 {
                let reply = self.api.send(&Request::post(v2(INLINE), inline).under(held))?;
                // Confluence counts the matches in its own way, and refuses a count that differs.
                if reply.status != 400 {
                    return self.api.applied(reply);
                }
            }
        }
        self.api.applied(self.api.send(&Request::post(v2(FOOTER), body).under(held))?)
    }

    /// False if the comment is gone.
    pub(super) fn rewrite_comment(&self, held: &Held, id: &str, text: &str) -> Result<bool> {
        for kind in [FOOTER, INLINE] {
            let path = v2(&format!("{kind}/{}", encode(id)));
            let Some(old) = self.api.optional(&Request::get(&path))? else { continue };
            let next = old["version"]["number"].as_u64().unwrap_or(1).saturating_add(1);
            let body = json!({"version": {"number": next}, "body": adf_body(&adf::fitted(text))});
            let reply = self.api.send(&Request::put(path, body).under(held))?;
            // That version exists already: an earlier attempt of this request made it, or a person did.
            return if reply.status == 409 { Ok(true) } else { self.api.applied(reply).map(|()| true) };
        }
        Ok(false)
    }
}
