use shiftwork_core::config::MergeMethod;
use shiftwork_core::ports::Forge;
use shiftwork_core::pull::{CheckState, FeedbackKind, MergeOutcome};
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

    fn file_on_base(&self, path: &str) -> String {
        self.project.on_base(path)
    }

    fn last_commit(&self) -> (String, usize) {
        let show = |format| self.project.remote(&["log", "-1", format, "main"]);
        (show("--format=%B"), show("--format=%P").split_whitespace().count())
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
        assert_eq!(self.try_merge(number, MergeMethod::Merge), Ok(MergeOutcome::Merged));
    }

    fn squash(&self, number: PrNumber) {
        assert_eq!(self.try_merge(number, MergeMethod::Squash), Ok(MergeOutcome::Merged));
    }

    fn rebase(&self, number: PrNumber) {
        assert_eq!(self.try_merge(number, MergeMethod::Rebase), Ok(MergeOutcome::Merged));
    }

    fn close(&self, number: PrNumber) {
        self.forge.close(number, "reviewer", "").unwrap();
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
        a_merge_never_goes_round_the_protection: "only the remote can protect the base, by refusing the push",
        a_draft_is_merged_only_once_it_is_marked_ready: "there are no drafts",
        a_commit_of_the_base_has_its_own_latest_checks: "checks are reported on reviews",
    }
}
