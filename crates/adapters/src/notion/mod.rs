//! A Notion database as a queue of PRDs. Roles are the values of a status or select property.

mod api;
mod blocks;
mod body;
mod comments;
mod compose;
mod database;
mod dialect;
#[cfg(test)]
mod fuzz;
mod people;
mod queue;
mod rich;

use parking_lot::Mutex;
use serde_json::json;
use shiftwork_core::item::{History, Problem};
use shiftwork_core::ports::PrdSource;
use shiftwork_core::prd::{Document, NewPrd, Prd, PrdRole};
use shiftwork_core::text::one_line;
use shiftwork_core::{Error, Result};
use shiftwork_lease::{Held, ItemId};

use crate::http::Request;
use crate::pages::{PageCache, has_section};
use crate::prd_text::holds;
use crate::registry::{SourceSupport, Vendor};
use api::{Api, Id};
use shiftwork_core::ports::AdapterContext;

pub(crate) const VENDOR: Vendor = Vendor {
    source: Some(SourceSupport { role_labels: None, open: |adapters| Ok(adapters.shared(NotionSource::new)?) }),
    ..Vendor::named("notion")
};

pub struct NotionSource {
    cx: AdapterContext,
    api: Api,
    database: Id,
    schema: Mutex<Option<database::Schema>>,
    people: Mutex<people::People>,
    bodies: PageCache<body::Body>,
    trees: PageCache<Vec<blocks::Block>>,
    histories: PageCache<History>,
}

impl NotionSource {
    /// Sends no request.
    pub fn new(cx: &AdapterContext) -> Result<Self> {
        let setting = cx.config.notion.prd_database_id.as_deref().unwrap_or_default().trim();
        let database = Id::in_address(setting).ok_or_else(|| {
            Error::misconfigured(match setting {
                "" => "the Notion source needs `notion.prd_database_id`".into(),
                _ => format!("`{}` does not name a Notion database", one_line(setting, 200)),
            })
            .hint("Set `notion.prd_database_id` in shiftwork.toml to the database's address or id.")
        })?;
        Ok(Self {
            cx: cx.clone(),
            api: Api::new(cx)?,
            database,
            schema: Mutex::default(),
            people: Mutex::default(),
            bodies: PageCache::new(&cx.clock),
            trees: PageCache::new(&cx.clock),
            histories: PageCache::new(&cx.clock),
        })
    }

    fn forget(&self, id: &ItemId) {
        self.bodies.forget(id);
        self.trees.forget(id);
        self.histories.forget(id);
    }

    /// Writes to a page that has just been seen in the database. Even a write that fails may have changed it.
    fn change(&self, id: &ItemId, write: impl FnOnce(&queue::Page) -> Result<()>) -> Result<()> {
        let outcome = write(&self.existing(id)?);
        self.bodies.forget(id);
        self.histories.forget(id);
        outcome
    }
}

impl PrdSource for NotionSource {
    fn preflight(&self, needed: &[PrdRole]) -> Result<()> {
        self.read_schema()?.check(needed)?;
        self.check_people()?;
        self.check_comments()
    }

    fn refresh(&self) -> Result<()> {
        self.bodies.next_tick();
        self.trees.next_tick();
        self.histories.next_tick();
        Ok(())
    }

    fn account(&self) -> Result<Option<String>> {
        Ok(Some(self.assignee_name(&self.me()?)))
    }

    fn identify(&self, text: &str) -> Option<ItemId> {
        Id::in_address(text).filter(|id| *id != self.database).map(|id| id.item())
    }

    fn list(&self, roles: &[PrdRole]) -> Result<(Vec<Prd>, Vec<Problem>)> {
        let (pages, problems) = self.pages(Some(roles))?;
        Ok((pages.into_iter().map(|page| page.prd).collect(), problems))
    }

    fn get(&self, id: &ItemId) -> Result<Option<Prd>> {
        self.forget(id);
        Ok(self.page(id)?.map(|page| page.prd))
    }

    fn document(&self, prd: &Prd) -> Result<Document> {
        Ok(self.body(prd)?.document)
    }

    fn history(&self, prd: &Prd) -> Result<History> {
        self.histories.read(prd, || self.read_history(&self.existing(&prd.id)?))
    }

    fn set_role(&self, held: &Held, id: &ItemId, role: PrdRole) -> Result<()> {
        self.change(id, |page| {
            if page.prd.role == role {
                return Ok(());
            }
            let body = json!({"properties": self.schema_with(role)?.status(role)});
            self.note_write(&page.id);
            let changed = self.api.json(&Request::patch(format!("v1/pages/{}", page.id), body).under(held))?;
            if let Ok(changed) = self.parse(&self.schema()?, &changed) {
                self.carry_threads(page, &changed);
            }
            Ok(())
        })
    }

    fn ask(&self, held: &Held, id: &ItemId, anchor: Option<&str>, text: &str) -> Result<()> {
        self.change(id, |page| self.post_comment(held, page, anchor, text))
    }

    fn put_note(&self, held: &Held, id: &ItemId, text: &str, replace: Option<&str>) -> Result<()> {
        self.change(id, |page| match replace.and_then(Id::new) {
            Some(comment) if self.rewrite_comment(held, &comment, text)? => Ok(()),
            _ => self.post_comment(held, page, None, text),
        })
    }

    fn replace_section(&self, held: &Held, id: &ItemId, heading: &str, markdown: &str) -> Result<()> {
        let outcome = self.change(id, |page| {
            if has_section(&self.read_body(&page.prd)?.document.markdown, heading, markdown) {
                return Ok(());
            }
            self.write_section(held, &page.id, heading, markdown)
        });
        self.trees.forget(id);
        outcome
    }

    fn find(&self, marker: &str) -> Result<Vec<Prd>> {
        let (pages, problems) = self.pages(None)?;
        if let Some(problem) = problems.into_iter().next() {
            return Err(problem.error);
        }
        let mut found = vec![];
        for page in pages {
            if holds(&self.searchable(&page.prd)?, marker) {
                found.push(page.prd);
            }
        }
        Ok(found)
    }

    /// One request, so a page never has its role without its text and marker.
    fn create(&self, held: &Held, prd: &NewPrd) -> Result<Prd> {
        let role = if prd.ready { PrdRole::Ready } else { PrdRole::Draft };
        let schema = self.schema_with(role)?;
        let mut properties = schema.status(role);
        properties[&schema.title] = json!({"title": rich::literal(&one_line(&prd.title, 500))});
        let markdown = dialect::write(&compose::blocks(&crate::adf::from_markdown(&prd.markdown)));
        let body = json!({"parent": {"data_source_id": schema.source}, "properties": properties, "markdown": markdown});
        let created = self.api.json(&Request::post("v1/pages", body).under(held))?;
        let page = self.parse(&schema, &created).map_err(api::unconfirmed)?;
        self.note_write(&page.id);
        Ok(page.prd)
    }
}
