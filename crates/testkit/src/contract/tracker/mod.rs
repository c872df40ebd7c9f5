//! What every [`Tracker`] promises.

mod creating;
mod planning;
mod reading;
mod watching;
mod writing;

use std::sync::Arc;
use std::time::Duration;

use shiftwork_core::item::{History, Item, NewItem};
use shiftwork_core::ports::Tracker;
use shiftwork_core::role::Role;
use shiftwork_lease::ItemId;

use super::{sorted, unsupported};
pub use creating::*;
pub use planning::*;
pub use reading::*;
pub use watching::*;
pub use writing::*;

/// An empty queue, and what people do to it. Unless a method says otherwise they are members, and not the account
/// that the tracker writes with. The suite calls [`Tracker::refresh`] before it looks for what they did.
pub trait TrackerFixture {
    fn tracker(&self) -> &dyn Tracker;

    /// `role` is ready, claimed, blocked or [`Role::Other`].
    fn file(&self, title: &str, body: &str, role: &Role) -> ItemId;

    /// Replaces the item's role with one of those that [`TrackerFixture::file`] takes.
    fn give_role(&self, id: &ItemId, role: &Role);

    /// Replaces the body.
    fn edit(&self, id: &ItemId, body: &str);

    /// `role` is [`Role::Closed`] or [`Role::Dropped`]. Labels stay on the item.
    fn close(&self, id: &ItemId, role: &Role);

    /// Well formed, and never given to an item.
    fn missing_id(&self) -> ItemId;

    /// The most items or comments that one request returns.
    fn page_size(&self) -> usize {
        100
    }

    fn file_many(&self, count: usize) -> Vec<ItemId> {
        (0..count).map(|n| self.file(&format!("Item {n}"), "", &Role::Ready)).collect()
    }

    fn comment(&self, _id: &ItemId, _text: &str) {
        unsupported("comment")
    }

    fn comment_as_stranger(&self, _id: &ItemId, _text: &str) {
        unsupported("comment as a stranger")
    }

    /// Adds a label that exists or stands for a role, and removes none.
    fn add_label(&self, _id: &ItemId, _label: &str) {
        unsupported("add a label")
    }

    /// Opens a closed item again. Labels stay on it.
    fn reopen(&self, _id: &ItemId) {
        unsupported("reopen an item")
    }

    /// Replaces the text of one of their comments.
    fn edit_comment(&self, _id: &ItemId, _comment: &str, _text: &str) {
        unsupported("edit a comment")
    }

    /// Moves the tracker's clock on.
    fn wait(&self, _time: Duration) {
        unsupported("let time pass")
    }

    /// Another tracker with the same settings, clock and files.
    fn new_process(&self) -> Arc<dyn Tracker> {
        unsupported("start a new process")
    }

    /// How many requests the tracker has made so far.
    fn requests(&self) -> usize {
        unsupported("count requests")
    }
}

/// One `#[test]` for each case of the tracker suite. See [`contract`](crate::contract).
#[macro_export]
macro_rules! tracker_contract {
    ($($options:tt)*) => {
        $crate::contract_cases! {
            ($) tracker [
                preflight_passes_on_a_sound_queue
                a_filed_item_reads_back
                a_missing_item_is_none
                an_id_is_identified_as_people_write_it
                a_listing_holds_only_the_roles_asked_for
                a_listing_goes_past_one_page
                a_refresh_shows_what_people_did
                closed_items_leave_the_listing_and_can_still_be_read
                dropped_items_are_told_from_finished_ones
                an_item_both_ready_and_claimed_is_listed_with_either
                the_revision_follows_the_text
                history_names_who_gave_the_role
                history_tells_an_item_filed_in_its_role
                history_names_who_edited_the_text
                comments_come_oldest_first_past_one_page
                a_stranger_is_not_a_member
                an_idle_tick_costs_at_most_three_requests
                done_roles_list_only_open_items
                a_done_role_that_does_not_exist_has_no_items
                a_refresh_shows_a_reopened_item_that_kept_its_done_label
                a_refresh_shows_comments_and_edits_that_follow_our_own_write_at_once
                a_new_process_sees_what_happened_since_the_last
                watching_reviews_and_done_items_adds_no_request_to_an_idle_tick
                a_closed_item_loses_a_label_and_stays_closed
                a_note_on_a_closed_item_is_rewritten_and_it_stays_closed
                an_open_item_in_a_done_role_can_be_made_ready
                a_role_replaces_the_last_and_spares_other_labels
                the_review_role_counts_as_claimed
                a_done_role_short_of_production_leaves_the_item_open
                our_own_writes_leave_the_revision_alone
                relabelling_is_safe_to_repeat
                defining_a_label_is_safe_to_repeat
                a_note_is_posted_and_then_rewritten_in_place
                a_note_keeps_awkward_text
                a_long_note_keeps_its_first_and_last_lines
                closing_is_safe_to_repeat
                closing_leaves_a_dropped_item_dropped
                dropping_is_safe_to_repeat_and_leaves_a_finished_item_finished
                linking_is_safe_to_repeat
                closed_blockers_are_still_listed
                a_lost_lease_writes_nothing
                a_created_item_has_all_that_was_asked_for
                an_item_created_as_a_draft_is_not_ready
                creating_keeps_awkward_text
                creating_with_a_key_is_safe_to_repeat
                creating_again_completes_the_item_with_the_key
                creating_again_leaves_an_item_that_a_person_moved
                a_lost_lease_neither_creates_nor_completes
                a_key_finds_its_own_item_even_when_closed
                children_are_listed_closed_ones_too
                a_planned_tree_is_written_as_drafts_and_its_leaves_released
                releasing_leaves_an_item_with_a_role_alone
                a_draft_that_was_once_ready_is_told_from_a_new_one
                a_title_past_the_limit_is_objected_to_and_nothing_is_written
            ]
            $($options)*
        }
    };
}

type Fixture<'a> = &'a dyn TrackerFixture;

/// Refreshed, so that it shows what people did.
fn fresh(fixture: Fixture<'_>) -> &dyn Tracker {
    fixture.tracker().refresh().unwrap();
    fixture.tracker()
}

/// A ready item that the tracker has had the chance to see.
fn ready(fixture: Fixture<'_>, title: &str) -> ItemId {
    let id = fixture.file(title, "Some text.", &Role::Ready);
    fresh(fixture);
    id
}

#[track_caller]
fn get(tracker: &dyn Tracker, id: &ItemId) -> Item {
    tracker.get(id).unwrap().unwrap_or_else(|| panic!("{id} should exist"))
}

#[track_caller]
fn history(tracker: &dyn Tracker, id: &ItemId) -> History {
    tracker.history(&get(tracker, id)).unwrap()
}

/// In order of id.
#[track_caller]
fn listed(tracker: &dyn Tracker, roles: &[Role]) -> Vec<ItemId> {
    let listing = tracker.list(roles).unwrap();
    assert_eq!(listing.problems, []);
    sorted(listing.items.into_iter().map(|item| item.id))
}

#[track_caller]
fn blockers(tracker: &dyn Tracker, id: &ItemId) -> Vec<ItemId> {
    sorted(tracker.blockers(&get(tracker, id)).unwrap().into_iter().map(|blocker| blocker.id))
}

fn new_item(title: &str) -> NewItem {
    NewItem { title: title.into(), body: "Some text.".into(), ready: true, ..NewItem::default() }
}
