//! Moving a page, rewriting its section, and creating one.

use serde_json::json;
use shiftwork_core::prd::{NewPrd, Prd, PrdRole};
use shiftwork_core::text::one_line;
use shiftwork_core::{Error, ErrorKind, Result};
use shiftwork_lease::Held;

use super::api::{adf_body, partial, v1, v2};
use super::queue::{Page, request};
use super::{ConfluenceSource, storage};
use crate::adf;
use crate::http::Request;
use crate::pages::has_section;
use shiftwork_core::json::text;

const EDIT_ATTEMPTS: usize = 4;
const TITLE_ATTEMPTS: usize = 20;
/// Confluence allows 255, and a number may have to follow.
const MAX_TITLE_CHARS: usize = 250;

/// An update would bring an archived page back.
fn current(page: &Page) -> Result<()> {
    match page.is_archived {
        true => {
            Err(Error::failed(format!("{} is archived", page.prd.location)).hint("Restore it in Confluence to go on."))
        }
        false => Ok(()),
    }
}

impl ConfluenceSource {
    /// Version 2 moves a page only by writing its whole body, which may replace a draft. Version 1 sends no text.
    pub(super) fn move_page(&self, held: &Held, page: &Page, role: PrdRole) -> Result<()> {
        let parent = self.scope.required(role)?;
        current(page)?;
        if page.prd.role == role {
            return Ok(());
        }
        let request = Request::bare_put(v1(&format!("content/{}/move/append/{parent}", page.id)));
        self.api.applied(self.api.send(&request.under(held))?)
    }

    /// Splices the stored markup, so that every byte outside the section goes back as it came.
    pub(super) fn write_section(&self, held: &Held, page: &Page, heading: &str, markdown: &str) -> Result<()> {
        let read = request(page.id).query("body-format", "storage");
        let location = &page.prd.location;
        let section = storage::markup(&adf::from_markdown(&format!("## {heading}\n\n{markdown}")));
        for _ in 0..EDIT_ATTEMPTS {
            if has_section(&self.read_document(page.id)?.markdown, heading, markdown) {
                return Ok(());
            }
            let raw = self.api.json(&read)?;
            let latest = self.parse(&raw)?;
            current(&latest)?;
            let old =
                raw["body"]["storage"]["value"].as_str().ok_or_else(|| partial("a page came without its text"))?;
            let new = storage::with_section(old, heading, &section);
            if new == old {
                return Ok(());
            }
            // Confluence tries to merge an update into the draft, and may replace the draft instead.
            let draft = self.api.optional(&read.clone().query("get-draft", true))?.filter(|it| it["status"] == "draft");
            if draft
                .is_some_and(|draft| storage::words(text(&draft["body"]["storage"]["value"])) != storage::words(old))
            {
                return Err(Error::new(ErrorKind::Transient, format!("{location} has unpublished changes")).hint(
                    format!("Publish or discard them. The {heading} section waits, since writing it could erase them."),
                ));
            }
            let body = json!({
                "id": page.id.to_string(),
                "status": "current",
                "title": raw["title"],
                "body": {"representation": "storage", "value": new},
                "version": {"number": latest.version.saturating_add(1), "message": format!("Updated {heading}")},
            });
            let reply = self.api.send(&Request::put(v2(&format!("pages/{}", page.id)), body).under(held))?;
            if reply.status != 409 {
                return self.api.applied(reply);
            }
        }
        Err(Error::new(
            ErrorKind::Transient,
            format!("{location} changed {EDIT_ATTEMPTS} times while it was being updated"),
        )
        .hint("Nothing is lost. Try again when its editors are done."))
    }

    /// One request, so a page never has its role without its text and marker. No two pages of a space share a title.
    pub(super) fn create_page(&self, held: &Held, prd: &NewPrd) -> Result<Prd> {
        let parent = self.scope.required(if prd.ready { PrdRole::Ready } else { PrdRole::Draft })?;
        let title = one_line(&prd.title, MAX_TITLE_CHARS);
        let text = adf_body(&adf::from_markdown(&prd.markdown));
        let mut body =
            json!({"spaceId": self.space()?, "parentId": parent.to_string(), "status": "current", "body": text});
        for attempt in 1..=TITLE_ATTEMPTS {
            body["title"] = if attempt == 1 { title.clone() } else { format!("{title} ({attempt})") }.into();
            let reply = self.api.send(&Request::post(v2("pages"), body.clone()).under(held))?;
            if reply.status != 400 || !reply.body.contains("already exists") {
                let created = self.parse(&self.api.parse(reply)?);
                return created
                    .map(|page| page.prd)
                    .map_err(|error| Error { kind: ErrorKind::OutcomeUnknown, ..error });
            }
        }
        Err(Error::failed(format!("the Confluence space has {TITLE_ATTEMPTS} pages called `{title}` already"))
            .hint("Rename or delete some of them."))
    }
}
