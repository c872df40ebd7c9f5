//! What every [`Forge`] promises.

mod approvals;
mod colleagues;
mod feedback;
mod lifetime;
mod merging;

use std::time::{Duration, Instant};

use shiftwork_core::ports::Forge;
use shiftwork_core::pull::{CheckState, Feedback, FeedbackKind, NewPull, PullRequest};
use shiftwork_lease::{Held, ItemId, Oid, PrNumber};

use super::unsupported;
pub use approvals::*;
pub use colleagues::*;
pub use feedback::*;
pub use lifetime::*;
pub use merging::*;

pub const BASE: &str = "main";
const BRANCH: &str = "task/T-1";
const FILE: &str = "notes.txt";

/// A repository with a commit on [`BASE`] and no pull requests, and what people do to it. Unless a method says
/// otherwise they are members, and not the account that the forge writes with. The suite calls [`Forge::refresh`]
/// before it looks for what they did.
pub trait ForgeFixture {
    fn forge(&self) -> &dyn Forge;

    /// Commits one file to `branch`, which may be the base, and starts from the base if it is new.
    fn push(&self, branch: &str, path: &str, content: &str) -> Oid;

    fn delete_branch(&self, branch: &str);

    /// `None` if there is no such branch.
    fn tip(&self, branch: &str) -> Option<Oid>;

    fn file_on_base(&self, path: &str) -> String;

    /// The message of the base's tip, and how many parents that has.
    fn last_commit(&self) -> (String, usize);

    /// On the pull request as a whole.
    fn review(&self, number: PrNumber, kind: FeedbackKind, text: &str);

    fn comment_on_line(&self, number: PrNumber, path: &str, line: u32, text: &str);

    /// For the present head. `log` is one short line.
    fn report_check(&self, number: PrNumber, name: &str, state: CheckState, log: &str);

    /// With a merge commit. The branch stays.
    fn merge(&self, number: PrNumber);

    /// The branch stays.
    fn squash(&self, number: PrNumber);

    fn close(&self, number: PrNumber);

    /// The most comments that one request returns.
    fn page_size(&self) -> usize {
        100
    }

    /// Of the commit that the base is at after a squash. GitLab merges the squashed commit.
    fn parents_after_a_squash(&self) -> usize {
        1
    }

    /// How long the forge may take to notice a push. Only a real server needs any.
    fn patience(&self) -> Duration {
        Duration::ZERO
    }

    /// Resolves every thread.
    fn resolve_threads(&self, _number: PrNumber) {
        unsupported("resolve a thread")
    }

    fn comment_as_stranger(&self, _number: PrNumber, _text: &str) {
        unsupported("comment as a stranger")
    }

    /// A stranger opens a pull request from `branch` of their fork.
    fn open_from_fork(&self, _branch: &str) -> PrNumber {
        unsupported("fork")
    }

    fn open_as_member(&self, _branch: &str) -> PrNumber {
        unsupported("open a pull request as a member")
    }

    /// The account of the member who does all this.
    fn member_name(&self) -> String {
        unsupported("name a member")
    }

    /// The branch stays.
    fn rebase(&self, _number: PrNumber) {
        unsupported("merge by rebasing")
    }

    fn mark_ready(&self, _number: PrNumber) {
        unsupported("mark a draft as ready")
    }

    fn approve_with_line_comment(&self, _number: PrNumber, _path: &str, _line: u32, _text: &str) {
        unsupported("send a line comment with an approval")
    }

    fn dismiss_approvals(&self, _number: PrNumber) {
        unsupported("dismiss an approval")
    }

    /// The base demands one approval.
    fn require_approval(&self) {
        unsupported("protect the base")
    }

    /// The account that the forge writes with gets every right to go round the base's protection.
    fn make_us_administrator(&self) {
        unsupported("grant rights")
    }

    fn report_commit_check(&self, _commit: &Oid, _name: &str, _state: CheckState) {
        unsupported("check a commit of the base")
    }

    /// The base refuses a branch that is behind.
    fn require_up_to_date(&self) {
        unsupported("protect the base")
    }

    fn define_label(&self, _name: &str) {
        unsupported("define a label")
    }

    fn defined_labels(&self) -> Vec<String> {
        unsupported("list labels")
    }

    /// Sorted.
    fn labels_of(&self, _number: PrNumber) -> Vec<String> {
        unsupported("list labels")
    }

    /// A team that may write. Gives its organisation's name.
    fn define_team(&self, _name: &str) -> String {
        unsupported("define a team")
    }

    /// Each once, in the order in which they were asked. A team is `org/team`.
    fn asked_to_review(&self, _number: PrNumber) -> Vec<String> {
        unsupported("list requests for review")
    }
}

/// One `#[test]` for each case of the forge suite. See [`contract`](crate::contract).
#[macro_export]
macro_rules! forge_contract {
    ($($options:tt)*) => {
        $crate::contract_cases! {
            ($) forge [
                an_opened_pull_request_reads_back
                a_missing_pull_request_is_none
                opening_is_safe_to_repeat
                awkward_text_and_branch_names_survive
                an_edit_is_safe_to_repeat
                the_head_follows_the_branch
                a_conflict_with_the_base_is_seen
                a_merge_is_seen_after_the_branch_is_gone
                a_squash_is_seen_as_a_merge
                commits_after_the_merge_do_not_move_the_head
                a_closed_pull_request_is_not_merged
                find_prefers_the_open_pull_request_and_then_the_newest
                a_fork_never_passes_for_our_branch
                a_lost_lease_writes_nothing
                every_kind_of_feedback_is_read_with_its_own_id
                feedback_comes_oldest_first_past_one_page
                a_reply_on_the_pull_request_is_read_back
                a_reply_to_a_line_comment_joins_its_thread
                a_resolved_thread_says_so
                a_stranger_is_not_a_member
                a_check_shows_its_latest_state_and_its_log
                checks_belong_to_one_head
                closing_is_safe_to_repeat_and_keeps_the_branch
                closing_leaves_a_merged_pull_request_merged
                a_merge_names_the_commit_that_it_made
                a_squash_names_the_commit_that_it_made
                a_rebase_names_the_last_commit_that_it_made
                the_list_has_our_pull_request_while_it_is_open
                the_list_has_everybodys_pull_requests
                an_edit_leaves_a_draft_a_draft_and_a_ready_one_ready
                only_labels_that_exist_are_added
                people_and_teams_are_asked_past_those_who_cannot_be
                neither_its_author_nor_our_account_is_asked_to_review
                an_approval_names_the_commit_that_was_approved
                a_dismissed_approval_is_resolved
                a_line_comment_sent_with_an_approval_is_part_of_it
                the_reviews_of_one_person_keep_their_order
                approval_is_needed_while_the_base_lacks_one
                a_branch_is_behind_a_base_that_demands_it_follow
                our_merge_commit_lands_the_files_and_keeps_the_branch
                our_squash_lands_the_files_and_keeps_the_branch
                our_rebase_lands_the_files_and_keeps_the_branch
                merging_again_adds_no_commit
                a_head_that_moved_is_not_merged
                nothing_is_merged_onto_a_base_that_moved
                a_merge_never_goes_round_the_protection
                a_lost_lease_neither_merges_nor_retargets
                retargeting_is_safe_to_repeat_and_outlasts_the_old_base
                a_closed_pull_request_keeps_its_base
                a_draft_is_merged_only_once_it_is_marked_ready
                a_commit_of_the_base_has_its_own_latest_checks
            ]
            $($options)*
        }
    };
}

type Fixture<'a> = &'a dyn ForgeFixture;

fn item() -> ItemId {
    ItemId::new("T-1").unwrap()
}

fn held() -> Held {
    crate::memory::held(&item())
}

fn new_pull(branch: &str) -> NewPull {
    let body = "What changed.\n\n<!-- sdlc-lease: task=T-1 lease=a1 -->".into();
    NewPull { title: "Retry failed uploads".into(), body, branch: branch.into(), base: BASE.into(), draft: false }
}

/// Refreshed, so that it shows what people did.
fn fresh(fixture: Fixture<'_>) -> &dyn Forge {
    fixture.forge().refresh(&[]).unwrap();
    fixture.forge()
}

fn open(fixture: Fixture<'_>) -> PullRequest {
    fixture.push(BRANCH, FILE, "one\ntwo\nthree\n");
    fresh(fixture).open(&held(), &new_pull(BRANCH)).unwrap()
}

#[track_caller]
fn read(fixture: Fixture<'_>, number: PrNumber) -> PullRequest {
    fixture.forge().refresh(&[number]).unwrap();
    fixture.forge().snapshot(number).unwrap().expect("the pull request")
}

#[track_caller]
fn saying<'a>(pull: &'a PullRequest, text: &str) -> &'a Feedback {
    let found: Vec<_> = pull.feedback.iter().filter(|piece| piece.body == text).collect();
    assert_eq!(found.len(), 1, "{text:?} should appear once in {:#?}", pull.feedback);
    found[0]
}

/// The pull request once `holds` does, which must be within the fixture's patience.
#[track_caller]
fn expect(fixture: Fixture<'_>, number: PrNumber, holds: impl Fn(&PullRequest) -> bool) -> PullRequest {
    let deadline = Instant::now() + fixture.patience();
    loop {
        let pull = read(fixture, number);
        if holds(&pull) {
            return pull;
        }
        assert!(Instant::now() < deadline, "not as expected: {pull:#?}");
        std::thread::sleep(Duration::from_millis(200));
    }
}
