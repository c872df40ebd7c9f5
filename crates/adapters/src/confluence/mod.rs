//! A Confluence Cloud space as a queue of PRDs. A page's role is its parent page.

mod api;
mod body;
mod comments;
mod queue;
mod scope;
mod storage;
mod writes;

use std::collections::HashMap;
use std::sync::atomic::AtomicBool;

use jiff::Timestamp;
use parking_lot::Mutex;
use shiftwork_core::Result;
use shiftwork_core::item::{History, Problem};
use shiftwork_core::ports::PrdSource;
use shiftwork_core::prd::{Document, NewPrd, Prd, PrdRole};
use shiftwork_lease::{Held, ItemId};

use crate::atlassian::{Product, Site};
use crate::pages::PageCache;
use crate::registry::{SourceSupport, Vendor};
use api::{Api, PageId};
use shiftwork_core::ports::AdapterContext;

pub(crate) const VENDOR: Vendor = Vendor {
    source: Some(SourceSupport { role_labels: None, open: |adapters| Ok(adapters.shared(ConfluenceSource::new)?) }),
    ..Vendor::named("confluence")
};

const CONFLUENCE: Product = Product { name: "Confluence", serves_as: "source", api_paths: &["/api/v2", "/wiki"] };

pub struct ConfluenceSource {
    cx: AdapterContext,
    site: Site,
    api: Api,
    scope: scope::Scope,
    /// The space's id, once the set-up has been checked.
    space: Mutex<Option<String>>,
    /// The space does not fit in one reply.
    is_large: AtomicBool,
    /// When each edited comment was first written.
    first_written: Mutex<HashMap<String, Timestamp>>,
    labels: PageCache<Vec<String>>,
    documents: PageCache<Document>,
    histories: PageCache<History>,
}

impl ConfluenceSource {
    /// Sends no request.
    pub fn new(cx: &AdapterContext) -> Result<Self> {
        let config = &cx.config;
        let site = Site::new(&config.atlassian, CONFLUENCE, &config.confluence.api_url)?;
        Ok(Self {
            cx: cx.clone(),
            api: Api::new(cx, &site),
            scope: scope::Scope::new(&config.confluence)?,
            site,
            space: Mutex::default(),
            is_large: AtomicBool::new(false),
            first_written: Mutex::default(),
            labels: PageCache::new(&cx.clock),
            documents: PageCache::new(&cx.clock),
            histories: PageCache::new(&cx.clock),
        })
    }

    fn forget(&self, id: &ItemId) {
        self.labels.forget(id);
        self.documents.forget(id);
        self.histories.forget(id);
    }

    /// Writes to a page that has just been seen in the queue. Even a write that fails may have changed it.
    fn change(&self, id: &ItemId, write: impl FnOnce(&queue::Page) -> Result<()>) -> Result<()> {
        let outcome = write(&self.existing(id)?);
        self.forget(id);
        outcome
    }
}

impl PrdSource for ConfluenceSource {
    fn preflight(&self, needed: &[PrdRole]) -> Result<()> {
        self.scope.require(needed)?;
        self.api.sign_in()?;
        self.check_set_up(needed).map(drop)
    }

    fn refresh(&self) -> Result<()> {
        self.labels.next_tick();
        self.documents.next_tick();
        self.histories.next_tick();
        Ok(())
    }

    fn account(&self) -> Result<Option<String>> {
        Ok(Some(self.api.me()?.name()))
    }

    fn identify(&self, text: &str) -> Option<ItemId> {
        let elsewhere = url::Url::parse(text.trim()).is_ok_and(|url| url.origin() != self.site.web.origin());
        if elsewhere { None } else { PageId::in_address(text).map(PageId::item) }
    }

    fn list(&self, roles: &[PrdRole]) -> Result<(Vec<Prd>, Vec<Problem>)> {
        self.in_roles(roles)
    }

    fn get(&self, id: &ItemId) -> Result<Option<Prd>> {
        self.forget(id);
        Ok(self.page(id)?.map(|page| page.prd))
    }

    fn document(&self, prd: &Prd) -> Result<Document> {
        self.documents.read(prd, || self.read_document(queue::page_id(&prd.id)?))
    }

    fn history(&self, prd: &Prd) -> Result<History> {
        self.histories.read(prd, || self.read_history(&self.existing(&prd.id)?))
    }

    fn set_role(&self, held: &Held, id: &ItemId, role: PrdRole) -> Result<()> {
        self.change(id, |page| self.move_page(held, page, role))
    }

    fn ask(&self, held: &Held, id: &ItemId, anchor: Option<&str>, text: &str) -> Result<()> {
        self.change(id, |page| self.post_comment(held, page.id, anchor, text))
    }

    fn put_note(&self, held: &Held, id: &ItemId, text: &str, replace: Option<&str>) -> Result<()> {
        self.change(id, |page| match replace {
            Some(comment) if self.rewrite_comment(held, comment, text)? => Ok(()),
            _ => self.post_comment(held, page.id, None, text),
        })
    }

    fn replace_section(&self, held: &Held, id: &ItemId, heading: &str, markdown: &str) -> Result<()> {
        self.change(id, |page| self.write_section(held, page, heading, markdown))
    }

    fn find(&self, marker: &str) -> Result<Vec<Prd>> {
        self.holding(self.everything()?, marker)
    }

    fn create(&self, held: &Held, prd: &NewPrd) -> Result<Prd> {
        self.create_page(held, prd)
    }
}
