use shiftwork_lease::{Held, ItemId};

use crate::Result;
use crate::item::{History, Label, Problem};
use crate::prd::{Document, NewPrd, Prd, PrdRole};

/// A queue of PRDs. It has no way to close one: people do that. Each write takes a lease and is safe to repeat.
///
/// A tick calls [`PrdSource::refresh`], then [`PrdSource::list`], then `document` and `history` for some of the PRDs.
/// What has not changed is not fetched again. Every read shows this source's own earlier writes.
pub trait PrdSource: Send + Sync {
    /// Checks the credentials, and that each of `needed` exists.
    fn preflight(&self, needed: &[PrdRole]) -> Result<()>;

    /// Later reads must show everything that happened before this call.
    fn refresh(&self) -> Result<()> {
        Ok(())
    }

    /// The account that Shiftwork writes with, if there is such a thing.
    fn account(&self) -> Result<Option<String>>;

    /// The id of the PRD that a person means by `text`, such as its address. `None` if it cannot be one of this source's.
    fn identify(&self, text: &str) -> Option<ItemId>;

    /// What its lease is named: the same in every repository that shares the queue, and known to `identify`.
    fn lease_key(&self, id: &ItemId) -> ItemId {
        id.clone()
    }

    /// The PRDs in any of `roles`, and those that cannot be read. A read that stopped short is an error.
    fn list(&self, roles: &[PrdRole]) -> Result<(Vec<Prd>, Vec<Problem>)>;

    /// As [`Tracker::unpushed`](super::Tracker::unpushed).
    fn unpushed(&self) -> Result<Vec<Problem>> {
        Ok(vec![])
    }

    /// The labels that a PRD can be given, where roles are labels.
    fn labels(&self) -> Result<Vec<String>> {
        Ok(vec![])
    }

    /// Leaves a label that exists as it is.
    fn define_label(&self, _label: &Label) -> Result<()> {
        Ok(())
    }

    /// A direct read. `None` only if there surely is no such PRD in this queue.
    fn get(&self, id: &ItemId) -> Result<Option<Prd>>;

    fn document(&self, prd: &Prd) -> Result<Document>;

    /// Every comment and reply, inline ones too, oldest first. A person's inline comment starts with its passage as a
    /// quotation, and ours read back as they were posted. Where the vendor cannot say who gave the role, it is whoever
    /// changed the PRD last. `edits` may hold Shiftwork's own.
    fn history(&self, prd: &Prd) -> Result<History>;

    /// Never changes anyone's text or draft.
    fn set_role(&self, held: &Held, id: &ItemId, role: PrdRole) -> Result<()>;

    /// Posts a comment on the passage `anchor`, or on the page if there is none, it is not found, or the vendor cannot.
    /// `anchor` is a quotation from the [document](PrdSource::document), and `text` quotes it too.
    fn ask(&self, held: &Held, id: &ItemId, anchor: Option<&str>, text: &str) -> Result<()>;

    /// Posts a page-level comment, or rewrites the one with the id `replace`. A vendor that cannot rewrite a comment
    /// leaves it as it is.
    fn put_note(&self, held: &Held, id: &ItemId, text: &str, replace: Option<&str>) -> Result<()>;

    /// Makes `markdown` the body of the section under the level-2 heading `heading`, which is added at the end if it is
    /// new. The rest of the PRD and all its comments stay intact, also if someone is editing it.
    fn replace_section(&self, held: &Held, id: &ItemId, heading: &str, markdown: &str) -> Result<()>;

    /// Every PRD whose text holds `marker`, in any role, closed ones too. It does not rest on an index that may lag, and
    /// a search that failed is an error.
    fn find(&self, marker: &str) -> Result<Vec<Prd>>;

    /// Gives the PRD its role last. It is never retried blindly: a create with no answer is an
    /// [outcome unknown](crate::ErrorKind::OutcomeUnknown).
    fn create(&self, held: &Held, prd: &NewPrd) -> Result<Prd>;
}
