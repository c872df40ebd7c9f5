//! The contract suites.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use shiftwork_adapters::gitlab::GitLab;
use shiftwork_core::ports::{Forge, PrdSource, Tracker};
use shiftwork_core::prd::{PrdNames, PrdRole};
use shiftwork_core::pull::{CheckState, FeedbackKind};
use shiftwork_core::role::Role;
use shiftwork_lease::{ItemId, Oid, PrNumber};
use shiftwork_testkit::contract::{ForgeFixture, SourceFixture, TrackerFixture};
use shiftwork_testkit::gitlab::{ACCOUNT, MEMBER, PROJECT, STRANGER, Tier};

use super::{MINUTE, Site, id};

macro_rules! tracker_on {
    ($tier:ident) => {
        shiftwork_testkit::tracker_contract! {
            fixture: super::Site::new().on(super::Tier::$tier),
            without: {
                watching_reviews_and_done_items_adds_no_request_to_an_idle_tick:
                    "a tick renews one old fact when it is due, watching or not. `freshness` bounds the whole cost",
            }
        }
    };
}

mod free_tracker {
    tracker_on!(Free);
}

mod premium_tracker {
    tracker_on!(Premium);
}

mod source {
    shiftwork_testkit::source_contract! {
        fixture: super::Site::new().on(super::Tier::Community),
        without: { an_inline_comment_quotes_its_passage: "an issue has no comments on a passage" }
    }
}

mod forge {
    shiftwork_testkit::forge_contract! {
        fixture: super::Site::with_code(),
        without: {
            people_and_teams_are_asked_past_those_who_cannot_be: "a group cannot be a reviewer",
            our_rebase_lands_the_files_and_keeps_the_branch: "GitLab rebases only by a force-push to the branch",
            a_rebase_names_the_last_commit_that_it_made: "the same. A fast-forward has a test of its own",
        }
    }
}

fn number(id: &ItemId) -> u64 {
    id.as_str()["gl-".len()..].parse().unwrap()
}

fn texts(list: &Value, field: &str) -> Vec<String> {
    list.as_array().unwrap().iter().map(|it| it.as_str().or(it[field].as_str()).unwrap().into()).collect()
}

impl Site {
    fn stranger(&self) -> shiftwork_testkit::gitlab::Person<'_> {
        self.configure(json!({"visibility": "public"}));
        self.person(STRANGER)
    }

    fn swap_labels(&self, id: &ItemId, all: &[&str], label: Option<&str>) {
        self.member().change(number(id), json!({"remove_labels": all}));
        self.member().change(number(id), json!({"add_labels": label}));
    }

    /// What a person does at one sitting is some time apart from the last.
    fn later(&self) -> shiftwork_testkit::gitlab::Person<'_> {
        self.clock.advance(MINUTE / 4);
        self.member()
    }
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
        self.swap_labels(id, &names.all(), names.name(role));
    }

    fn edit(&self, id: &ItemId, body: &str) {
        self.member().change(number(id), json!({"description": body}));
    }

    fn close(&self, id: &ItemId, role: &Role) {
        let label = (*role == Role::Dropped).then_some("resolution::won't fix");
        self.member().change(number(id), json!({"state_event": "close", "add_labels": label}));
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
        self.member().change(number(id), json!({"add_labels": label}));
    }

    fn reopen(&self, id: &ItemId) {
        self.member().change(number(id), json!({"state_event": "reopen"}));
    }

    fn edit_comment(&self, id: &ItemId, comment: &str, text: &str) {
        self.member().call("PUT", &format!("issues/{}/notes/{comment}", number(id)), json!({"body": text}));
    }

    fn wait(&self, time: Duration) {
        self.clock.advance(time);
    }

    fn new_process(&self) -> Arc<dyn Tracker> {
        GitLab::new(&self.cx).unwrap().tracker()
    }

    fn requests(&self) -> usize {
        self.server().log().len()
    }
}

impl SourceFixture for Site {
    fn source(&self) -> &dyn PrdSource {
        &*self.source
    }

    fn file(&self, title: &str, markdown: &str, role: PrdRole) -> ItemId {
        id(self.member().file(title, markdown, PrdNames::default().name(role).as_slice()))
    }

    fn give_role(&self, id: &ItemId, role: PrdRole) {
        let names = PrdNames::default();
        self.swap_labels(id, &Vec::from_iter(PrdRole::NAMED.iter().filter_map(|it| names.name(*it))), names.name(role));
    }

    fn edit(&self, id: &ItemId, old: &str, new: &str) {
        let issue = self.member().get(&format!("issues/{}", number(id)));
        TrackerFixture::edit(self, id, &issue["description"].as_str().unwrap().replacen(old, new, 1));
    }

    fn comment(&self, id: &ItemId, text: &str) {
        TrackerFixture::comment(self, id, text);
    }

    fn missing_id(&self) -> ItemId {
        id(9999)
    }

    fn close(&self, id: &ItemId) {
        TrackerFixture::close(self, id, &Role::Closed);
    }

    fn comment_as_stranger(&self, id: &ItemId, text: &str) {
        TrackerFixture::comment_as_stranger(self, id, text);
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

    fn tip(&self, branch: &str) -> Option<Oid> {
        self.fake.tip(branch)
    }

    fn file_on_base(&self, path: &str) -> String {
        self.read("main", path).unwrap()
    }

    fn last_commit(&self) -> (String, usize) {
        self.fake.last_commit("main")
    }

    fn review(&self, number: PrNumber, kind: FeedbackKind, text: &str) {
        let member = self.later();
        member.remark(number.0, text);
        match kind {
            FeedbackKind::Comment => {}
            FeedbackKind::ChangesRequested => member.request_changes(number.0),
            FeedbackKind::Approval => member.approve(number.0),
        }
    }

    fn comment_on_line(&self, number: PrNumber, path: &str, line: u32, text: &str) {
        self.later().comment_on_line(number.0, path, line, text);
    }

    fn report_check(&self, number: PrNumber, name: &str, state: CheckState, log: &str) {
        let head = self.member().get(&format!("merge_requests/{number}"))["sha"].clone();
        self.report_job(&Oid::new(head.as_str().unwrap()), name, status(state), log);
    }

    fn merge(&self, number: PrNumber) {
        self.member().merge(number.0, false);
    }

    fn squash(&self, number: PrNumber) {
        self.member().merge(number.0, true);
    }

    fn close(&self, number: PrNumber) {
        self.member().on_merge_request("PUT", number.0, "", json!({"state_event": "close"}));
    }

    fn parents_after_a_squash(&self) -> usize {
        2
    }

    fn patience(&self) -> Duration {
        Duration::from_secs(10)
    }

    fn resolve_threads(&self, number: PrNumber) {
        let member = self.member();
        for thread in texts(&member.get(&format!("merge_requests/{number}/discussions")), "id") {
            member.on_merge_request("PUT", number.0, &format!("discussions/{thread}"), json!({"resolved": true}));
        }
    }

    fn comment_as_stranger(&self, number: PrNumber, text: &str) {
        self.stranger().remark(number.0, text);
    }

    fn open_from_fork(&self, branch: &str) -> PrNumber {
        let fork = "stranger/web";
        self.fork(fork);
        self.set_role(fork, STRANGER, 50);
        self.push_to(fork, branch, "theirs.txt", "theirs\n");
        PrNumber(self.stranger().in_project(fork).open(branch, ""))
    }

    fn open_as_member(&self, branch: &str) -> PrNumber {
        PrNumber(self.member().open(branch, ""))
    }

    fn member_name(&self) -> String {
        MEMBER.into()
    }

    fn mark_ready(&self, number: PrNumber) {
        let title =
            self.member().get(&format!("merge_requests/{number}"))["title"].as_str().unwrap().replace("Draft: ", "");
        self.member().on_merge_request("PUT", number.0, "", json!({"title": title}));
    }

    fn approve_with_line_comment(&self, number: PrNumber, path: &str, line: u32, text: &str) {
        ForgeFixture::comment_on_line(self, number, path, line, text);
        self.member().approve(number.0);
    }

    fn dismiss_approvals(&self, number: PrNumber) {
        self.later().on_merge_request("POST", number.0, "unapprove", Value::Null);
    }

    fn require_approval(&self) {
        self.set(|settings| {
            settings.tier = Tier::Premium;
            settings.approvals_required = 1;
        });
    }

    fn make_us_administrator(&self) {
        self.set_role(PROJECT, ACCOUNT, 50);
    }

    fn report_commit_check(&self, commit: &Oid, name: &str, state: CheckState) {
        self.report_job(commit, name, status(state), "");
    }

    fn require_up_to_date(&self) {
        self.configure(json!({"merge_method": "rebase_merge"}));
    }

    fn define_label(&self, name: &str) {
        self.member().define_labels(&[name]);
    }

    fn defined_labels(&self) -> Vec<String> {
        texts(&self.member().get("labels?per_page=100"), "name")
    }

    fn labels_of(&self, number: PrNumber) -> Vec<String> {
        texts(&self.member().get(&format!("merge_requests/{number}"))["labels"], "")
    }

    fn asked_to_review(&self, number: PrNumber) -> Vec<String> {
        texts(&self.member().get(&format!("merge_requests/{number}"))["reviewers"], "username")
    }
}

fn status(state: CheckState) -> &'static str {
    match state {
        CheckState::Pending => "running",
        CheckState::Passed => "success",
        CheckState::Failed => "failed",
        CheckState::ActionRequired => "manual",
    }
}
