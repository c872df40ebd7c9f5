//! What the tests of Notion and Confluence both do.

use shiftwork_core::Result;
use shiftwork_core::item::History;
use shiftwork_core::prd::{Document, Prd, PrdRole, TICKETS};
use shiftwork_lease::ItemId;
use shiftwork_testkit::contract::SourceFixture;
use shiftwork_testkit::memory::held;

pub trait Pages: SourceFixture {
    fn ready(&self, text: &str) -> ItemId {
        self.file("Exports", text, PrdRole::Ready)
    }

    fn get(&self, id: &ItemId) -> Prd {
        self.source().get(id).unwrap().unwrap()
    }

    fn document(&self, id: &ItemId) -> Document {
        self.source().document(&self.get(id)).unwrap()
    }

    fn history(&self, id: &ItemId) -> History {
        self.source().history(&self.get(id)).unwrap()
    }

    fn write_tickets(&self, id: &ItemId, markdown: &str) -> Result<()> {
        self.source().replace_section(&held(id), id, TICKETS, markdown)
    }

    /// Reads everything as a tick does, and gives the number of comments.
    fn read_all(&self) -> usize {
        let source = self.source();
        source.refresh().unwrap();
        let read = |prd: &Prd| source.document(prd).and_then(|_| source.history(prd)).unwrap().comments.len();
        source.list(&PrdRole::WORKING).unwrap().0.iter().map(read).sum()
    }
}
