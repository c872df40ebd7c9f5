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
    }
}
