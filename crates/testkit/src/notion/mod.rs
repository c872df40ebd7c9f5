//! A stateful Notion workspace with one database of PRDs, checked against the published OpenAPI file.
//!
//! Its verbs take a page by Notion's id or by Shiftwork's, and give Shiftwork's.

mod dialect;
mod render;
mod routes;
mod state;

use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use serde_json::json;

use crate::server::{Fault, Server};
use crate::spec::OpenApi;
pub use state::{Actor, Block, Comment, Page, Workspace};

pub const TOKEN: &str = "notion-test-token";
pub const DATABASE: &str = "00000000-0000-4000-8000-0000000000db";
pub const DATA_SOURCE: &str = "00000000-0000-4000-8000-0000000000d5";

pub struct FakeNotion {
    pub server: Server,
    workspace: Arc<Mutex<Workspace>>,
}

impl FakeNotion {
    pub fn start() -> Self {
        let workspace = Arc::new(Mutex::new(Workspace::default()));
        let served = Arc::clone(&workspace);
        let spec = OpenApi::load("notion-2026-03-11.openapi.json");
        let server = Server::validated(spec, move |request| served.lock().answer(request));
        Self { server, workspace }
    }

    pub fn url(&self) -> String {
        self.server.url()
    }

    /// The table for shiftwork.toml. The token goes in `NOTION_API_TOKEN`.
    pub fn settings(&self) -> String {
        format!("[notion]\napi_url = \"{}\"\nprd_database_id = \"{DATABASE}\"\n", self.url())
    }

    /// For its settings, and for what has no method here.
    pub fn workspace(&self) -> MutexGuard<'_, Workspace> {
        self.workspace.lock()
    }

    /// A colleague writes a PRD. `text` is a line for each block, with tabs for children.
    pub fn write(&self, title: &str, text: &str, status: &str) -> String {
        self.workspace().create(Actor::Colleague, title, text, status).name()
    }

    #[track_caller]
    pub fn page(&self, id: &str) -> Page {
        self.workspace().expect(id).clone()
    }

    pub fn pages(&self) -> Vec<Page> {
        self.workspace().pages.clone()
    }

    pub fn status(&self, id: &str) -> String {
        self.page(id).status
    }

    /// In Notion's dialect.
    pub fn text(&self, id: &str) -> String {
        dialect::markdown(&self.page(id), 0)
    }

    /// The words of each comment, oldest first.
    pub fn comments(&self, id: &str) -> Vec<String> {
        self.page(id).comments.iter().map(|it| dialect::plain(&it.rich_text)).collect()
    }

    /// Any change that moves the page's edit time.
    pub fn update(&self, id: &str, by: Actor, change: impl FnOnce(&mut Page)) {
        change(self.workspace().touch(id, by));
    }

    pub fn set_status(&self, id: &str, by: Actor, status: &str) {
        self.update(id, by, |page| page.status = status.into());
    }

    /// Replaces the first `old`, which lies within one block.
    #[track_caller]
    pub fn edit(&self, id: &str, by: Actor, old: &str, new: &str) {
        let mut workspace = self.workspace();
        let block = workspace.touch(id, by).blocks.iter_mut().find(|block| block.line.contains(old));
        let block = block.unwrap_or_else(|| panic!("no block holds {old:?}"));
        block.line = block.line.replacen(old, new, 1);
    }

    pub fn comment(&self, id: &str, by: Actor, text: &str) {
        let page = self.page(id).id;
        self.workspace().comment(&page, by, dialect::rich(text));
    }

    /// Selects `passage` and comments on it, which shows in the page's Markdown.
    pub fn comment_on(&self, id: &str, by: Actor, passage: &str, text: &str) {
        self.comment_on_block(id, by, passage, text);
        self.workspace().expect(id).comments.last_mut().expect("it was just added").selection = Some(passage.into());
    }

    /// Comments on the whole block that holds `passage`, which leaves no trace in the Markdown.
    #[track_caller]
    pub fn comment_on_block(&self, id: &str, by: Actor, passage: &str, text: &str) {
        let block = self.page(id).blocks.into_iter().find(|block| block.line.contains(passage));
        let block = block.unwrap_or_else(|| panic!("no block holds {passage:?}"));
        self.workspace().comment(&block.id, by, dialect::rich(text));
    }

    /// Answers in the thread of the newest comment that has the id `to`, or those words.
    pub fn reply(&self, id: &str, by: Actor, to: &str, text: &str) {
        let asked = self.find_comment(id, to);
        self.workspace().comment(&asked.parent, by, dialect::rich(text)).discussion = asked.discussion;
    }

    fn find_comment(&self, id: &str, wanted: &str) -> Comment {
        let fits = |it: &Comment| it.id == wanted || dialect::plain(&it.rich_text).contains(wanted);
        self.page(id).comments.into_iter().rfind(fits).unwrap_or_else(|| panic!("no comment is {wanted:?}"))
    }

    /// Notion's clock, which starts at the machine's, jumps forward.
    pub fn advance(&self, by: Duration) {
        self.workspace().ahead += by;
    }

    /// From now on, a query shows the pages as they are at this moment.
    pub fn freeze_queries(&self) {
        let mut workspace = self.workspace();
        workspace.frozen = Some(workspace.pages.clone());
    }

    pub fn overload(&self, times: usize, wait: Duration) {
        let body = json!({"object": "error", "status": 529, "code": "service_overload", "message": "Try again."});
        let reply = crate::server::Reply::json(529, body).header("Retry-After", wait.as_secs());
        self.server.inject("* /**", times, Fault::Reply(reply));
    }

    pub fn requests(&self) -> usize {
        self.server.count("* /**")
    }

    /// How many requests were not reads.
    pub fn writes(&self) -> usize {
        self.requests() - self.server.count("GET /**") - self.server.count("POST /v1/data_sources/*/query")
    }
}
