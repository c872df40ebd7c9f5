//! The contract suites.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use shiftwork_adapters::github::GitHub;
use shiftwork_core::ports::{Forge, Tracker};
use shiftwork_core::pull::{CheckState, FeedbackKind};
use shiftwork_core::role::Role;
use shiftwork_lease::{ItemId, Oid, PrNumber};
use shiftwork_testkit::contract::{ForgeFixture, TrackerFixture};
use shiftwork_testkit::github::{MEMBER, Merge};

use super::{Site, id};

mod tracker {
    shiftwork_testkit::tracker_contract! { fixture: super::Site::new() }
}

mod forge {
    shiftwork_testkit::forge_contract! { fixture: super::Site::with_code() }
}

pub fn number(id: &ItemId) -> u64 {
    id.as_str()["gh-".len()..].parse().unwrap()
}

impl TrackerFixture for Site {
    fn tracker(&self) -> &dyn Tracker {
        &*self.tracker
    }

    fn file(&self, title: &str, body: &str, role: &Role) -> ItemId {
        id(self.member().file(title, body, self.tracker.capabilities().names.name(role).as_slice()))
    }

    fn give_role(&self, id: &ItemId, role: &Role) {
        let names = &self.tracker.capabilities().names;
        names.all().into_iter().for_each(|name| self.member().unlabel(number(id), name));
        names.name(role).into_iter().for_each(|name| self.add_label(id, name));
    }

    fn edit(&self, id: &ItemId, body: &str) {
        self.member().edit(number(id), body);
    }

    fn close(&self, id: &ItemId, role: &Role) {
        self.member().close_as(number(id), if *role == Role::Closed { "completed" } else { "not_planned" });
    }

    fn missing_id(&self) -> ItemId {
        id(9999)
    }

    fn comment(&self, id: &ItemId, text: &str) {
        self.member().comment(number(id), text);
    }

    fn comment_as_stranger(&self, id: &ItemId, text: &str) {
        self.stranger().comment(number(id), text);
    }

    fn add_label(&self, id: &ItemId, label: &str) {
        self.member().label(number(id), label);
    }

    fn reopen(&self, id: &ItemId) {
        self.member().reopen(number(id));
    }

    fn edit_comment(&self, _id: &ItemId, comment: &str, text: &str) {
        self.member().edit_comment(comment.parse().unwrap(), text);
    }

    fn wait(&self, time: Duration) {
        self.clock.advance(time);
    }

    fn new_process(&self) -> Arc<dyn Tracker> {
        GitHub::new(&self.cx).unwrap().tracker()
    }

    /// A 304 is free.
    fn requests(&self) -> usize {
        self.counted()
    }
}

impl ForgeFixture for Site {
    fn forge(&self) -> &dyn Forge {
        &*self.forge
    }

    fn push(&self, branch: &str, path: &str, content: &str) -> Oid {
        self.fake.push(branch, path, content)
    }

    fn delete_branch(&self, branch: &str) {
        self.fake.delete_branch(branch);
    }

    fn review(&self, number: PrNumber, kind: FeedbackKind, text: &str) {
        self.member().review(number.0, kind, text);
    }

    fn comment_on_line(&self, number: PrNumber, path: &str, line: u32, text: &str) {
        self.member().comment_on_line(number.0, path, line, text);
    }

    fn report_check(&self, number: PrNumber, name: &str, state: CheckState, log: &str) {
        self.bot().report_check(number.0, name, state, log);
    }

    fn merge(&self, number: PrNumber) {
        self.member().merge(number.0, Merge::Commit);
    }

    fn squash(&self, number: PrNumber) {
        self.member().merge(number.0, Merge::Squash);
    }

    fn close(&self, number: PrNumber) {
        self.member().close(number.0);
    }

    fn resolve_threads(&self, number: PrNumber) {
        self.member().resolve_threads(number.0);
    }

    fn comment_as_stranger(&self, number: PrNumber, text: &str) {
        self.stranger().comment(number.0, text);
    }

    fn open_from_fork(&self, branch: &str) -> PrNumber {
        PrNumber(self.stranger().open_from_fork("", branch, "main"))
    }

    fn tip(&self, branch: &str) -> Option<Oid> {
        self.fake.tip(branch)
    }

    fn file_on_base(&self, path: &str) -> String {
        self.fake.read("main", path).unwrap()
    }

    fn last_commit(&self) -> (String, usize) {
        self.fake.last_commit("main")
    }

    /// The fake merges for every token as for an administrator's.
    fn make_us_administrator(&self) {}

    fn report_commit_check(&self, commit: &Oid, name: &str, state: CheckState) {
        self.fake.report_commit_check(commit, name, state);
    }

    fn open_as_member(&self, branch: &str) -> PrNumber {
        PrNumber(self.member().open_pull("Their change", "Closes #77", branch, "main"))
    }

    fn member_name(&self) -> String {
        MEMBER.into()
    }

    fn rebase(&self, number: PrNumber) {
        self.member().merge(number.0, Merge::Rebase);
    }

    fn mark_ready(&self, number: PrNumber) {
        self.member().mark_ready(number.0);
    }

    fn approve_with_line_comment(&self, number: PrNumber, path: &str, line: u32, text: &str) {
        self.member().approve_on_line(number.0, path, line, text);
    }

    fn dismiss_approvals(&self, number: PrNumber) {
        self.member().dismiss_approvals(number.0);
    }

    fn require_approval(&self) {
        self.set(|it| it.required_approvals = 1);
    }

    fn require_up_to_date(&self) {
        self.set(|it| it.strict_base = true);
    }

    fn define_label(&self, name: &str) {
        self.member().define_labels(&[name]);
    }

    fn defined_labels(&self) -> Vec<String> {
        self.labels().into_iter().map(|(name, ..)| name).collect()
    }

    fn labels_of(&self, number: PrNumber) -> Vec<String> {
        let mut labels = self.pull(number.0).labels;
        labels.sort();
        labels
    }

    fn define_team(&self, name: &str) -> String {
        self.set(|it| _ = it.teams.insert(name.into()));
        "acme".into()
    }

    fn asked_to_review(&self, number: PrNumber) -> Vec<String> {
        let mut asked = self.pull(number.0).review_requests;
        let mut seen = HashSet::new();
        asked.retain(|name| seen.insert(name.clone()));
        asked
    }
}
