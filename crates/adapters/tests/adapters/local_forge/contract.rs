use shiftwork_core::ports::Forge;
use shiftwork_core::pull::{CheckState, FeedbackKind};
use shiftwork_lease::{Oid, PrNumber};
use shiftwork_testkit::contract::ForgeFixture;

use super::Site;

impl ForgeFixture for Site {
    fn forge(&self) -> &dyn Forge {
        &self.forge
    }

    fn push(&self, branch: &str, path: &str, content: &str) -> Oid {
        self.project.push(branch, &[(path, content)])
    }

    fn delete_branch(&self, branch: &str) {
        self.project.delete_branch(branch);
    }

    fn tip(&self, branch: &str) -> Option<Oid> {
        let listed = self.project.remote(&["for-each-ref", "--format=%(objectname)", &format!("refs/heads/{branch}")]);
        listed.lines().next().map(Oid::new)
    }

    fn review(&self, number: PrNumber, kind: FeedbackKind, text: &str) {
        self.forge.comment(number, "reviewer", kind, text, None).unwrap();
    }

    fn comment_on_line(&self, number: PrNumber, path: &str, line: u32, text: &str) {
        self.forge.comment(number, "reviewer", FeedbackKind::Comment, text, Some((path.into(), Some(line)))).unwrap();
    }

    fn report_check(&self, number: PrNumber, name: &str, state: CheckState, log: &str) {
        self.forge.report_check(number, name, state, log).unwrap();
    }

    fn merge(&self, number: PrNumber) {
        self.forge.merge(number, false).unwrap();
    }

    fn squash(&self, number: PrNumber) {
        self.forge.merge(number, true).unwrap();
    }

    fn close(&self, number: PrNumber) {
        self.forge.close(number).unwrap();
    }

    /// There are no pages. This is enough for `c10` to follow `c9`.
    fn page_size(&self) -> usize {
        8
    }
}

shiftwork_testkit::forge_contract! {
    fixture: Site::new(),
    without: {
        a_fork_never_passes_for_our_branch: "there are no forks",
        a_resolved_thread_says_so: "threads are answered, not resolved",
        a_stranger_is_not_a_member: "whoever can comment can push",
        a_rebase_names_the_last_commit_that_it_made: "it merges or squashes",
        the_list_has_our_pull_request_while_it_is_open: "only Shiftwork opens reviews, so it lists none",
        the_list_has_everybodys_pull_requests: "only Shiftwork opens reviews",
        an_edit_leaves_a_draft_a_draft_and_a_ready_one_ready: "there are no drafts",
        only_labels_that_exist_are_added: "there are no labels",
        people_and_teams_are_asked_past_those_who_cannot_be: "there are no accounts",
        neither_its_author_nor_our_account_is_asked_to_review: "there are no accounts",
        a_dismissed_approval_is_resolved: "nothing is dismissed",
        a_line_comment_sent_with_an_approval_is_part_of_it: "each comment is sent alone",
        approval_is_needed_while_the_base_lacks_one: "the base has no protection",
        a_branch_is_behind_a_base_that_demands_it_follow: "the base has no protection",
    }
}
