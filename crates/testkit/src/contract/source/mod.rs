//! What every [`PrdSource`] promises.

mod commenting;
mod reading;
mod writing;

use shiftwork_core::item::Comment;
use shiftwork_core::ports::PrdSource;
use shiftwork_core::prd::{Prd, PrdRole, TICKETS, section};
use shiftwork_core::rules::notes::{NoteDraft, Signature};
use shiftwork_lease::ItemId;

use super::{sorted, unsupported};
pub use commenting::*;
pub use reading::*;
pub use writing::*;

/// An empty queue in which all seven roles exist, and what people do to it. Unless a method says otherwise they are
/// members, and not the account that the source writes with. The suite calls [`PrdSource::refresh`] before it looks for
/// what they did. Their Markdown is paragraphs and level-2 headings, and no two of their PRDs share a title.
pub trait SourceFixture {
    fn source(&self) -> &dyn PrdSource;

    /// `role` is one of [`PrdRole::NAMED`].
    fn file(&self, title: &str, markdown: &str, role: PrdRole) -> ItemId;

    fn give_role(&self, id: &ItemId, role: PrdRole);

    /// Replaces the first `old` in the text. Both are plain words within one paragraph.
    fn edit(&self, id: &ItemId, old: &str, new: &str);

    /// Comments on the whole page.
    fn comment(&self, id: &ItemId, text: &str);

    /// Well formed, and never given to a PRD.
    fn missing_id(&self) -> ItemId;

    /// The most PRDs or comments that one request returns.
    fn page_size(&self) -> usize {
        100
    }

    /// All ready.
    fn file_many(&self, count: usize) -> Vec<ItemId> {
        (0..count).map(|n| self.file(&format!("PRD {n}"), "One of many.", PrdRole::Ready)).collect()
    }

    /// Answers `comment` in its thread, where there are threads.
    fn reply(&self, id: &ItemId, _comment: &Comment, text: &str) {
        self.comment(id, text);
    }

    /// Closes or archives it, or puts it in a state that has no role. It is not deleted.
    fn close(&self, _id: &ItemId) {
        unsupported("close a PRD")
    }

    /// Comments on `passage`, which is a whole paragraph.
    fn comment_inline(&self, _id: &ItemId, _passage: &str, _text: &str) {
        unsupported("comment on a passage")
    }

    fn comment_as_stranger(&self, _id: &ItemId, _text: &str) {
        unsupported("comment as a stranger")
    }
}

/// One `#[test]` for each case of the PRD source suite. See [`contract`](crate::contract).
#[macro_export]
macro_rules! source_contract {
    ($($options:tt)*) => {
        $crate::contract_cases! {
            ($) source [
                preflight_passes_on_a_sound_queue
                a_filed_prd_reads_back
                a_missing_prd_is_none
                a_prd_is_identified_by_its_id_and_its_location
                a_listing_holds_only_the_roles_asked_for
                a_listing_goes_past_one_page
                a_refresh_shows_what_people_did
                a_closed_prd_has_no_role_and_is_still_found
                history_names_who_gave_the_role
                a_marker_finds_every_prd_that_holds_it
                comments_come_oldest_first_past_one_page
                a_stranger_is_not_a_member
                an_inline_comment_quotes_its_passage
                questions_read_back_as_ours_wherever_they_are_anchored
                an_answer_comes_after_its_question
                a_note_is_posted_and_never_doubled_by_a_rewrite
                a_note_is_rewritten_in_place
                a_note_keeps_awkward_text
                a_long_note_keeps_its_marker_and_fingerprint
                a_role_replaces_the_last
                our_own_writes_leave_the_document_alone
                the_section_is_added_once_and_then_replaced
                a_section_in_the_middle_is_replaced_where_it_is
                the_section_spares_comments_and_an_edit_not_yet_seen
                a_lost_lease_writes_nothing
                a_created_prd_reads_back_in_its_role
                creating_keeps_awkward_text
                a_created_prd_is_found_at_once_by_its_marker
            ]
            $($options)*
        }
    };
}

type Fixture<'a> = &'a dyn SourceFixture;

const PASSAGES: [&str; 2] = ["People export their invoices.", "An export is quick."];
const FINGERPRINT: &str = "0123456789abcdef";

/// Refreshed, so that it shows what people did.
fn fresh(fixture: Fixture<'_>) -> &dyn PrdSource {
    fixture.source().refresh().unwrap();
    fixture.source()
}

/// A ready PRD that the source has read, so that whatever it caches is in its caches.
fn ready(fixture: Fixture<'_>) -> ItemId {
    let [first, second] = PASSAGES;
    let id = fixture.file("Exports", &format!("{first}\n\n## Goals\n\n{second}"), PrdRole::Ready);
    let source = fresh(fixture);
    assert!(listed(source, &[PrdRole::Ready]).contains(&id));
    assert!(text(source, &id).contains(first));
    assert_eq!(comments(source, &id), []);
    id
}

#[track_caller]
fn get(source: &dyn PrdSource, id: &ItemId) -> Prd {
    source.get(id).unwrap().unwrap_or_else(|| panic!("{id} should exist"))
}

#[track_caller]
fn text(source: &dyn PrdSource, id: &ItemId) -> String {
    let document = source.document(&get(source, id)).unwrap();
    assert_eq!(document.cut_short, None);
    document.markdown
}

/// The text that people own, and the section that Shiftwork does.
#[track_caller]
fn parts(source: &dyn PrdSource, id: &ItemId) -> (String, String) {
    let mut text = text(source, id);
    let tickets = section(&text, TICKETS).map(|span| text.drain(span).collect()).unwrap_or_default();
    (text.trim_end().to_owned(), tickets)
}

#[track_caller]
fn comments(source: &dyn PrdSource, id: &ItemId) -> Vec<Comment> {
    source.history(&get(source, id)).unwrap().comments
}

/// In order of id.
#[track_caller]
fn listed(source: &dyn PrdSource, roles: &[PrdRole]) -> Vec<ItemId> {
    let (prds, problems) = source.list(roles).unwrap();
    assert_eq!(problems, []);
    sorted(prds.into_iter().map(|prd| prd.id))
}

#[track_caller]
fn found(source: &dyn PrdSource, marker: &str) -> Vec<ItemId> {
    sorted(source.find(marker).unwrap().into_iter().map(|prd| prd.id))
}

/// As the engine writes one.
fn note(body: &str) -> String {
    NoteDraft::new(body.into(), FINGERPRINT.into()).text(Signature::Shiftwork, jiff::Timestamp::UNIX_EPOCH)
}
