//! Whether a merge request can be merged, and merging it by the project's method.

use serde_json::json;

use super::model::{Lab, Tier};
use super::routes::{Call, not_found, refuse};
use crate::bare::Relation;
use crate::server::Reply;

impl Lab {
    pub fn relation(&mut self, at: usize) -> Relation {
        let merge_request = self.merge_request(at);
        let (head, tip) = (merge_request.head().to_owned(), merge_request.target_tip.clone());
        if tip.is_empty() { Relation::default() } else { self.git(self.items[at].project).relation(&head, &tip) }
    }

    pub fn check(&mut self, at: usize) {
        let is_clean = self.relation(at).merged_tree.is_some();
        self.merge_request(at).merge_status = if is_clean { "can_be_merged" } else { "cannot_be_merged" };
    }

    pub fn is_draft(&self, at: usize) -> bool {
        let title = self.items[at].title.to_lowercase();
        ["draft:", "[draft]", "(draft)"].iter().any(|prefix| title.starts_with(prefix))
    }

    pub fn is_held_by_a_thread(&self, at: usize) -> bool {
        let item = &self.items[at];
        self.projects[item.project].settings["only_allow_merge_if_all_discussions_are_resolved"] == true
            && item.notes.iter().any(|note| note.is_thread && !note.resolved)
    }

    /// The first thing in the way.
    pub fn detailed_merge_status(&mut self, at: usize) -> &'static str {
        if self.items[at].state != "opened" {
            return "not_open";
        }
        let settings = self.projects[self.items[at].project].settings.clone();
        let head = json!(self.merge_request(at).head());
        let is_green = self.head_pipeline(at).is_some_and(|it| it["status"] == "success" && it["sha"] == head);
        let must_follow = settings["merge_method"] != "merge" && settings["merge_trains_enabled"] != true;
        let is_objected_to = self.settings.tier == Tier::Premium && !self.merge_request(at).objectors.is_empty();
        let status = self.merge_request(at).merge_status;
        match status {
            "unchecked" | "checking" => status,
            _ if self.is_draft(at) => "draft_status",
            _ if self.merge_request(at).target_tip.is_empty() => "commits_status",
            _ if self.is_held_by_a_thread(at) => "discussions_not_resolved",
            _ if settings["only_allow_merge_if_pipeline_succeeds"] == true && !is_green => "ci_must_pass",
            _ if self.approvals_left(at) > 0 => "not_approved",
            _ if is_objected_to => "requested_changes",
            "cannot_be_merged" => "conflict",
            _ if must_follow && self.relation(at).behind => "need_rebase",
            _ => "mergeable",
        }
    }

    fn refusal(&mut self, call: &Call<'_>, at: usize) -> Option<Reply> {
        if self.level(self.items[at].project, call.by) < self.settings.merge_access {
            return Some(refuse(401, "401 Unauthorized"));
        } else if call.text("sha").is_some_and(|sha| sha != self.merge_request(at).head()) {
            return Some(refuse(409, "SHA does not match HEAD of source branch"));
        }
        self.merge_request(at).squash |= call.is("squash") == Some(true);
        self.check(at);
        (self.detailed_merge_status(at) != "mergeable").then(|| refuse(405, "405 Method Not Allowed"))
    }

    pub fn accept(&mut self, call: &Call<'_>, at: usize) -> Reply {
        self.refusal(call, at).unwrap_or_else(|| {
            let messages = ["merge_commit_message", "squash_commit_message"].map(|name| call.text(name));
            self.merge(at, messages, call.is("should_remove_source_branch"));
            Reply::json(200, self.whole(call, at))
        })
    }

    /// A squash gets a merge commit too, unless the project only fast-forwards.
    fn merge(&mut self, at: usize, [merge_message, squash_message]: [Option<&str>; 2], removes_branch: Option<bool>) {
        let tree = self.relation(at).merged_tree.expect("no conflict");
        let project = self.items[at].project;
        let title = self.items[at].title.clone();
        let settings = self.projects[project].settings.clone();
        let mut it = std::mem::take(self.merge_request(at));
        let git = self.git(project);
        let mut top = it.head().to_owned();
        if settings["squash_option"] == "always" || (it.squash && settings["squash_option"] != "never") {
            top = git.must(&["commit-tree", &tree, "-p", &it.target_tip, "-m", squash_message.unwrap_or(&title)]);
            it.squash_commit = Some(top.clone());
        }
        if settings["merge_method"] == "ff" {
            git.must(&["update-ref", &format!("refs/heads/{}", it.target_branch), &top]);
        } else {
            let usual = format!("Merge branch '{}' into '{}'\n\n{title}", it.source_branch, it.target_branch);
            let message = merge_message.unwrap_or(&usual);
            it.merge_commit = Some(git.commit(&it.target_branch, &tree, &[&it.target_tip, &top], message));
        }
        if removes_branch.unwrap_or(it.removes_branch) {
            self.git(it.source_project).must(&["update-ref", "-d", &format!("refs/heads/{}", it.source_branch)]);
        }
        let is_default_branch = settings["default_branch"] == it.target_branch;
        it.is_on_train = false;
        *self.merge_request(at) = it;
        self.set_state(at, "merged");
        let is_closed_by_it =
            |issue: &usize| self.items[*issue].merge_request.is_none() && self.closing(*issue).contains(&at);
        for issue in Vec::from_iter((0..self.items.len()).filter(is_closed_by_it)) {
            if is_default_branch {
                self.set_state(issue, "closed");
            }
        }
        self.follow_branches();
    }

    pub fn route_train(&mut self, call: &Call<'_>, project: usize, iid: &str) -> Reply {
        self.follow_branches();
        let Some(at) = iid.parse().ok().and_then(|iid| self.item_at(project, true, iid)) else { return not_found("") };
        match call.request.method.as_str() {
            "GET" if self.merge_request(at).is_on_train => Reply::json(200, json!({"status": "fresh"})),
            "GET" => not_found("Merge Train Merge Request "),
            _ => self.refusal(call, at).unwrap_or_else(|| {
                self.merge_request(at).is_on_train = true;
                self.system_note(at, call.by, "started a merge train");
                Reply::json(201, json!([{"status": "idle"}]))
            }),
        }
    }

    pub fn run_train(&mut self) {
        for at in 0..self.items.len() {
            if self.items[at].merge_request.as_ref().is_some_and(|it| it.is_on_train) {
                self.merge(at, [None, None], None);
            }
        }
    }
}
