//! The suites that every tracker and every forge passes.

use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use shiftwork_adapters::gitea::Gitea;
use shiftwork_core::ports::{Forge, Tracker};
use shiftwork_core::pull::{CheckState, FeedbackKind};
use shiftwork_core::role::Role;
use shiftwork_lease::{ItemId, Oid, PrNumber};
use shiftwork_testkit::contract::{ForgeFixture, TrackerFixture};
use shiftwork_testkit::gitea::{PAGE_SIZE, PATIENCE, Who};

use super::Setting;
use crate::gitea::id;

mod tracker {
    shiftwork_testkit::tracker_contract! {
        #[ignore = "interop: needs Gitea"]
        fixture: super::Setting::new().with_manual_clock()
    }
}

mod forge {
    shiftwork_testkit::forge_contract! {
        #[ignore = "interop: needs Gitea"]
        fixture: super::Setting::bare()
    }
}

pub fn number(id: &ItemId) -> u64 {
    id.as_str().trim_start_matches("gh-").parse().unwrap()
}

impl TrackerFixture for Setting {
    fn tracker(&self) -> &dyn Tracker {
        &*self.tracker
    }

    fn file(&self, title: &str, body: &str, role: &Role) -> ItemId {
        id(self.project.file(Who::Colleague, title, body, self.tracker.capabilities().names.name(role).as_slice()))
    }

    fn give_role(&self, id: &ItemId, role: &Role) {
        let names = &self.tracker.capabilities().names;
        let number = number(id);
        for label in self.project.labels_of(number).iter().filter(|label| names.all().contains(&label.as_str())) {
            self.project.remove_label(number, label);
        }
        names.name(role).into_iter().for_each(|label| self.project.add_label(number, label));
    }

    fn edit(&self, id: &ItemId, body: &str) {
        self.project.edit(Who::Colleague, number(id), json!({"body": body}));
    }

    fn close(&self, id: &ItemId, role: &Role) {
        if *role == Role::Dropped {
            self.project.define_label("wontfix");
            self.project.add_label(number(id), "wontfix");
        }
        self.project.close(number(id));
    }

    fn missing_id(&self) -> ItemId {
        id(9999)
    }

    fn page_size(&self) -> usize {
        PAGE_SIZE
    }

    fn comment(&self, id: &ItemId, text: &str) {
        self.project.comment(Who::Colleague, number(id), text);
    }

    fn comment_as_stranger(&self, id: &ItemId, text: &str) {
        self.project.comment(Who::Stranger, number(id), text);
    }

    fn add_label(&self, id: &ItemId, label: &str) {
        self.project.add_label(number(id), label);
    }

    fn reopen(&self, id: &ItemId) {
        self.project.edit(Who::Colleague, number(id), json!({"state": "open"}));
    }

    fn edit_comment(&self, _id: &ItemId, comment: &str, text: &str) {
        self.project.edit_comment(Who::Colleague, comment.parse().unwrap(), text);
    }

    fn wait(&self, time: Duration) {
        self.cx.clock.sleep(time);
        self.requests_when_calm();
    }

    fn new_process(&self) -> Arc<dyn Tracker> {
        Gitea::new(&self.cx).unwrap().tracker()
    }

    fn requests(&self) -> usize {
        self.requests_when_calm()
    }
}

fn spelt(state: CheckState) -> &'static str {
    match state {
        CheckState::Pending | CheckState::ActionRequired => "pending",
        CheckState::Passed => "success",
        CheckState::Failed => "failure",
    }
}

impl ForgeFixture for Setting {
    fn forge(&self) -> &dyn Forge {
        &*self.forge
    }

    fn push(&self, branch: &str, path: &str, content: &str) -> Oid {
        Oid::new(self.project.commit(branch, path, content))
    }

    fn delete_branch(&self, branch: &str) {
        self.project.delete_branch(branch);
    }

    fn review(&self, number: PrNumber, kind: FeedbackKind, text: &str) {
        match kind {
            FeedbackKind::Comment => _ = self.project.comment(Who::Colleague, number.0, text),
            FeedbackKind::ChangesRequested => {
                self.project.review(Who::Colleague, number.0, "REQUEST_CHANGES", text, &[])
            }
            FeedbackKind::Approval => self.project.review(Who::Colleague, number.0, "APPROVED", text, &[]),
        }
    }

    fn comment_on_line(&self, number: PrNumber, path: &str, line: u32, text: &str) {
        self.project.review(Who::Colleague, number.0, "COMMENT", "", &[(path, line, text)]);
    }

    fn report_check(&self, number: PrNumber, name: &str, state: CheckState, log: &str) {
        self.project.report_status(number.0, name, spelt(state), log);
    }

    fn merge(&self, number: PrNumber) {
        self.project.merge(number.0, "merge");
    }

    fn squash(&self, number: PrNumber) {
        self.project.merge(number.0, "squash");
    }

    fn close(&self, number: PrNumber) {
        self.project.close(number.0);
    }

    fn page_size(&self) -> usize {
        PAGE_SIZE
    }

    fn patience(&self) -> Duration {
        PATIENCE
    }

    fn resolve_threads(&self, number: PrNumber) {
        self.project.line_comments(number.0).iter().for_each(|it| self.project.resolve(it["id"].as_u64().unwrap()));
    }

    fn comment_as_stranger(&self, number: PrNumber, text: &str) {
        self.project.comment(Who::Stranger, number.0, text);
    }

    fn open_from_fork(&self, branch: &str) -> PrNumber {
        PrNumber(self.project.open_from_fork(branch))
    }

    fn tip(&self, branch: &str) -> Option<Oid> {
        self.project.tip(branch).map(Oid::new)
    }

    fn file_on_base(&self, path: &str) -> String {
        self.project.read("main", path).unwrap()
    }

    fn last_commit(&self) -> (String, usize) {
        self.project.last_commit("main")
    }

    fn make_us_administrator(&self) {
        self.project.grant(Who::Bot, "admin");
    }

    fn report_commit_check(&self, commit: &Oid, name: &str, state: CheckState) {
        self.project.report_commit_status(commit.as_str(), name, spelt(state), "");
    }

    fn open_as_member(&self, branch: &str) -> PrNumber {
        PrNumber(self.project.open_pull(Who::Colleague, "Their change", "Closes #77", branch))
    }

    fn member_name(&self) -> String {
        Who::Colleague.login().into()
    }

    fn rebase(&self, number: PrNumber) {
        self.project.merge(number.0, "rebase");
    }

    fn mark_ready(&self, number: PrNumber) {
        let title = self.project.pull(number.0)["title"].as_str().unwrap().replace("WIP: ", "");
        self.project.edit(Who::Colleague, number.0, json!({"title": title}));
    }

    fn approve_with_line_comment(&self, number: PrNumber, path: &str, line: u32, text: &str) {
        self.project.review(Who::Colleague, number.0, "APPROVED", "", &[(path, line, text)]);
    }

    fn dismiss_approvals(&self, number: PrNumber) {
        self.project.dismiss_approvals(number.0);
    }

    fn require_approval(&self) {
        self.project.protect(json!({"required_approvals": 1}));
    }

    fn require_up_to_date(&self) {
        self.project.protect(json!({"block_on_outdated_branch": true}));
    }

    fn define_label(&self, name: &str) {
        self.project.define_label(name);
    }

    fn defined_labels(&self) -> Vec<String> {
        self.project.get("/labels").as_array().unwrap().iter().map(|it| it["name"].as_str().unwrap().into()).collect()
    }

    fn labels_of(&self, number: PrNumber) -> Vec<String> {
        let mut labels = self.project.labels_of(number.0);
        labels.sort();
        labels
    }

    fn define_team(&self, name: &str) -> String {
        self.project.team(name, "write", &[Who::Colleague]);
        self.project.org.clone()
    }

    fn asked_to_review(&self, number: PrNumber) -> Vec<String> {
        self.project.asked_to_review(number.0)
    }
}
