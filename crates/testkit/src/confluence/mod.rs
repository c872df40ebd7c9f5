//! A stateful Confluence Cloud site, checked against the published OpenAPI files and the ADF schema.
//!
//! The space PRD has a page [`ROOT`], and under it a parent page for each role. Its verbs take a page by Confluence's id
//! or by Shiftwork's, and give Shiftwork's.

mod comments;
mod markup;
mod routes;
mod state;

use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
use shiftwork_core::prd::PrdRole;

pub use crate::atlassian::{EMAIL, TOKEN};
use crate::atlassian::{document, without_gateway};
use crate::server::{Reply, Request, Server, Validator};
use crate::spec::{JsonSchema, OpenApi};
pub use state::{Actor, Comment, Page, Site};

pub const SPACE_KEY: &str = "PRD";
pub const ROOT: u64 = 100;
/// The API also answers under this path, as it does at Atlassian's gateway.
pub const GATEWAY_PATH: &str = "/ex/confluence/cloud-1";

/// The page that stands for `role`. That of [`PrdRole::Other`] is in the queue and stands for none.
pub fn parent(role: PrdRole) -> u64 {
    ROOT + 1 + role as u64
}

pub struct FakeConfluence {
    pub server: Server,
    site: Arc<Mutex<Site>>,
}

fn validator() -> Option<impl Validator> {
    let v1 = OpenApi::load("confluence-v1.openapi.json")?;
    let v2 = OpenApi::load("confluence-v2.openapi.json")?;
    let v2 = v2.under("/wiki/api/v2");
    let adf = JsonSchema::load("adf-full.schema.json")?;
    Some(move |request: &Request, reply: &Reply| {
        let request = without_gateway(request, GATEWAY_PATH);
        let mut found = if request.matches("* /wiki/rest/**") { &v1 } else { &v2 }.violations(&request, reply);
        found.extend(markup::sent_adf(&request.json).iter().flat_map(|document| adf.violations(document)));
        found
    })
}

impl FakeConfluence {
    pub fn start() -> Self {
        let site = Arc::new(Mutex::new(Site::new()));
        let served = Arc::clone(&site);
        let server = Server::validated(validator(), move |request| {
            served.lock().answer(&without_gateway(request, GATEWAY_PATH))
        });
        Self { server, site }
    }

    pub fn url(&self) -> String {
        self.server.url()
    }

    /// The tables for shiftwork.toml, beside an `[atlassian]` with any site and [`EMAIL`]. The token is the fake Jira's.
    pub fn settings(&self) -> String {
        let parents: String = PrdRole::NAMED.iter().map(|role| format!("{role} = \"{}\"\n", parent(*role))).collect();
        format!(
            "[confluence]\napi_url = \"{}\"\nspace_key = \"{SPACE_KEY}\"\n[confluence.parents]\n{parents}",
            self.url()
        )
    }

    /// For its settings, and for what has no method here.
    pub fn site(&self) -> MutexGuard<'_, Site> {
        self.site.lock()
    }

    /// A colleague publishes a PRD. Each line of `text` is a paragraph, a heading, or storage markup.
    pub fn write(&self, title: &str, text: &str, role: PrdRole) -> String {
        self.site().create(Actor::Colleague, title, markup::typed(text), Some(parent(role))).name()
    }

    #[track_caller]
    pub fn page(&self, id: &str) -> Page {
        self.site().expect(id).clone()
    }

    /// All but the root and the parents.
    pub fn pages(&self) -> Vec<Page> {
        self.site().pages.values().filter(|page| page.id > parent(PrdRole::Other)).cloned().collect()
    }

    pub fn role(&self, id: &str) -> PrdRole {
        let page = self.page(id);
        PrdRole::NAMED.into_iter().find(|role| page.parent == Some(parent(*role))).unwrap_or(PrdRole::Other)
    }

    /// In the storage format.
    pub fn text(&self, id: &str) -> String {
        self.page(id).storage
    }

    /// The words of each comment and reply, oldest first.
    pub fn comments(&self, id: &str) -> Vec<String> {
        self.page(id).comments.iter().map(|comment| markup::words(&comment.body)).collect()
    }

    /// A move makes no version and names nobody.
    pub fn give_role(&self, id: &str, role: PrdRole) {
        self.site().expect(id).parent = Some(parent(role));
    }

    pub fn archive(&self, id: &str) {
        self.site().expect(id).status = "archived";
    }

    /// Publishes a version with `new` for the first `old`.
    #[track_caller]
    pub fn edit(&self, id: &str, by: Actor, old: &str, new: &str) {
        let text = self.text(id);
        assert!(text.contains(old), "{old:?} is not in {text:?}");
        self.site().publish(id, by, text.replacen(old, new, 1));
    }

    /// As [`FakeConfluence::edit`], without publishing. An update through the API replaces the draft.
    pub fn keep_draft(&self, id: &str, old: &str, new: &str) {
        let draft = self.text(id).replacen(old, new, 1);
        self.site().expect(id).draft = Some(draft);
    }

    #[track_caller]
    pub fn publish_draft(&self, id: &str, by: Actor) {
        let draft = self.page(id).draft.expect("a draft");
        self.site().publish(id, by, draft);
    }

    pub fn comment(&self, id: &str, by: Actor, text: &str) {
        self.site().comment(id, by, document(text), None);
    }

    pub fn comment_on(&self, id: &str, by: Actor, passage: &str, text: &str) {
        self.site().comment(id, by, document(text), Some(passage));
    }

    /// Answers the newest comment that has the id `to`, or those words.
    #[track_caller]
    pub fn reply(&self, id: &str, by: Actor, to: &str, text: &str) {
        let fits = |it: &Comment| it.id.to_string() == to || markup::words(&it.body).contains(to);
        let asked = self.page(id).comments.into_iter().rfind(fits).unwrap_or_else(|| panic!("no comment is {to:?}"));
        let mut site = self.site();
        let reply = site.comment(id, by, document(text), None);
        // An inline thread is flat.
        let parent = if asked.inline { asked.parent.unwrap_or(asked.id) } else { asked.id };
        reply.parent = Some(parent);
        reply.inline = asked.inline;
    }

    pub fn requests(&self) -> usize {
        self.server.count("* /**")
    }

    /// How many requests were not reads.
    pub fn writes(&self) -> usize {
        self.requests() - self.server.count("GET /**")
    }
}
