//! Merge requests: following their branches, their approvals and their reviewers.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::model::{Lab, MergeRequest, Tier, user_with};
use super::routes::{Call, forbidden, not_found, refuse};
use crate::json::merged;
use crate::server::Reply;

impl Lab {
    pub fn route_merge_requests(&mut self, call: &Call<'_>, project: usize, route: &[&str]) -> Reply {
        let method = call.request.method.as_str();
        if method != "GET" || route.len() < 2 {
            self.follow_branches();
        }
        let [iid, rest @ ..] = route else {
            if method != "GET" {
                return self.objection(call, true).unwrap_or_else(|| self.open(call, project));
            }
            let listed = self.listed(call, project, true);
            let shown = listed.iter().map(|at| self.list_entry(call, *at)).collect();
            return self.page(call, shown);
        };
        let Some(at) = iid.parse().ok().and_then(|iid| self.item_at(project, true, iid)) else { return not_found("") };
        let is_developer = self.level(project, call.by) >= 30;
        match (method, rest) {
            ("GET", []) => Reply::json(200, self.whole(call, at)),
            ("PUT", []) if !is_developer && self.items[at].author != call.by => forbidden(),
            ("PUT", []) => self.objection(call, false).unwrap_or_else(|| {
                self.edit(call, at, false);
                self.edit_merge_request(call, at);
                Reply::json(200, self.whole(call, at))
            }),
            ("PUT", ["merge"]) => self.accept(call, at),
            ("GET", ["merge_ref"]) => {
                self.check(at);
                match self.merge_request(at).merge_status {
                    "can_be_merged" => Reply::json(200, json!({"commit_id": self.merge_request(at).head()})),
                    _ => refuse(400, "Merge request is not mergeable"),
                }
            }
            ("GET", ["approvals"]) => Reply::json(200, self.approvals(at)),
            ("POST", ["approve" | "unapprove"]) if !is_developer => refuse(401, "401 Unauthorized"),
            ("POST", ["approve"]) if self.merge_request(at).approvals.iter().any(|(name, _)| name == call.by) => {
                refuse(401, "401 Unauthorized")
            }
            ("POST", ["approve"]) => {
                let now = self.stamp();
                self.merge_request(at).approvals.push((call.by.into(), now));
                self.merge_request(at).objectors.retain(|name| name != call.by);
                self.system_note(at, call.by, "approved this merge request");
                Reply::json(201, self.approvals(at))
            }
            ("POST", ["unapprove"]) => {
                self.unapprove(at, call.by);
                Reply::json(201, self.approvals(at))
            }
            ("GET", ["versions"]) => {
                let versions = self.merge_request(at).versions.iter().rev();
                let shown = versions.map(|(head, time)| json!({"head_commit_sha": head, "created_at": time})).collect();
                self.page(call, shown)
            }
            _ => self.route_notes(call, at, rest),
        }
    }

    fn open(&mut self, call: &Call<'_>, source: usize) -> Reply {
        let target = call.number("target_project_id").and_then(|id| self.project_at(&id.to_string())).unwrap_or(source);
        let [source_branch, target_branch] =
            ["source_branch", "target_branch"].map(|name| call.text(name).unwrap_or_default().to_owned());
        let is_twin = |it: &MergeRequest| {
            it.source_project == source && it.source_branch == source_branch && it.target_branch == target_branch
        };
        if self.level(source, call.by) < 30 {
            return forbidden();
        } else if self.items.iter().any(|it| it.state == "opened" && it.merge_request.as_ref().is_some_and(is_twin)) {
            return refuse(409, json!(["Another open merge request already exists for this source branch"]));
        } else if !self.git(source).branches().contains_key(&source_branch) {
            return refuse(400, json!({"source_branch": ["does not exist"]}));
        }
        let by_default = self.projects[target].settings["remove_source_branch_after_merge"] == true;
        let merge_request = MergeRequest {
            source_project: source,
            source_branch,
            target_branch,
            merge_status: "unchecked",
            squash: self.projects[target].settings["squash_option"] == "default_on",
            removes_branch: call.is("remove_source_branch").unwrap_or(by_default),
            ..MergeRequest::default()
        };
        let at = self.add_item(target, call.by, Some(merge_request));
        self.edit(call, at, true);
        self.follow_branches();
        Reply::json(201, self.whole(call, at))
    }

    fn edit_merge_request(&mut self, call: &Call<'_>, at: usize) {
        if let Some(branch) = call.text("target_branch") {
            self.merge_request(at).target_branch = branch.into();
            self.merge_request(at).merge_status = "unchecked";
            self.items[at].updated = self.stamp();
            self.follow_branches();
        }
        if let Some(squash) = call.is("squash") {
            self.merge_request(at).squash = squash;
        }
        if let Some(ids) = call.params["reviewer_ids"].as_array() {
            let most = if self.settings.tier == Tier::Premium { usize::MAX } else { 1 };
            let named = ids.iter().filter_map(user_with).take(most);
            let allowed = named.filter(|name| self.sees_project(self.items[at].project, name)).map(String::from);
            self.merge_request(at).reviewers = allowed.collect();
            self.touch(at);
        }
    }

    pub fn unapprove(&mut self, at: usize, by: &str) {
        let approvals = &mut self.merge_request(at).approvals;
        if approvals.extract_if(.., |(name, _)| name == by).count() > 0 {
            self.system_note(at, by, "unapproved this merge request");
        }
    }

    /// What GitLab does in the background after a push.
    pub fn follow_branches(&mut self) {
        let mut branches = HashMap::new();
        for at in 0..self.items.len() {
            let target = self.items[at].project;
            let is_open = self.items[at].state == "opened";
            let Some(merge_request) = self.items[at].merge_request.as_ref().filter(|_| is_open) else { continue };
            let source = merge_request.source_project;
            let names = [merge_request.source_branch.clone(), merge_request.target_branch.clone()];
            if self.settings.lags && !merge_request.versions.is_empty() {
                continue;
            }
            let [head, tip] = [(source, &names[0]), (target, &names[1])].map(|(project, name)| {
                branches.entry(project).or_insert_with(|| self.git(project).branches()).get(name).cloned()
            });
            let Some(head) = head else {
                self.set_state(at, "closed");
                continue;
            };
            if head != self.merge_request(at).head() {
                if let (Some(fork), Some(own)) = (&self.projects[source].git, &self.projects[target].git) {
                    own.take_from(fork, &names[0]);
                }
                let now = self.stamp();
                self.items[at].updated = now;
                let merge_request = self.merge_request(at);
                merge_request.versions.push((head.clone(), now));
                merge_request.merge_status = "unchecked";
                merge_request.is_on_train = false;
            }
            let tip = tip.unwrap_or_default();
            let merge_request = self.merge_request(at);
            let has_moved = std::mem::replace(&mut merge_request.target_tip, tip.clone()) != tip;
            if has_moved {
                merge_request.merge_status = "unchecked";
                // One whose commits were pushed to its target counts as merged.
                if !tip.is_empty() && self.git(target).relation(&head, &tip).contained {
                    self.set_state(at, "merged");
                }
            }
        }
    }

    fn may_start_check(&self, call: &Call<'_>, at: usize) -> bool {
        self.level(self.items[at].project, call.by) >= 30
    }

    /// GitLab caches it under a key that leaves out pipelines and discussions, unless the labels are wanted in full.
    fn list_entry(&mut self, call: &Call<'_>, at: usize) -> Value {
        let starts_check = call.is("with_merge_status_recheck") == Some(true) && self.may_start_check(call, at);
        let mut entry = self.summary(at, starts_check);
        if call.is("with_labels_details") == Some(true) {
            entry["labels"] = self.items[at].labels.iter().map(|name| json!({"name": name})).collect();
            return entry;
        }
        let key = ["updated_at", "state", "merge_status", "labels", "assignees", "reviewers"];
        let cached = &mut self.merge_request(at).cached_entry;
        if key.iter().any(|field| cached[field] != entry[field]) {
            *cached = entry;
        }
        cached.clone()
    }

    /// Asking starts the check, and the next read has its result.
    fn summary(&mut self, at: usize, starts_check: bool) -> Value {
        match self.merge_request(at).merge_status {
            "checking" => self.check(at),
            "unchecked" if starts_check => self.merge_request(at).merge_status = "checking",
            _ => {}
        }
        let detailed = self.detailed_merge_status(at);
        let item = &self.items[at];
        let it = item.merge_request.as_ref().expect("a merge request");
        let own = json!({
            "source_branch": it.source_branch, "target_branch": it.target_branch, "sha": it.head(),
            "source_project_id": self.projects[it.source_project].id, "target_project_id": self.projects[item.project].id,
            "draft": self.is_draft(at), "reviewers": self.users(&it.reviewers), "squash": it.squash,
            "merge_status": it.merge_status, "detailed_merge_status": detailed,
            "has_conflicts": it.merge_status == "cannot_be_merged", "merge_when_pipeline_succeeds": it.is_on_train,
            "merge_commit_sha": it.merge_commit, "squash_commit_sha": it.squash_commit,
            "merged_at": (item.state == "merged").then_some(item.updated),
            "force_remove_source_branch": it.removes_branch, "blocking_discussions_resolved": !self.is_held_by_a_thread(at),
        });
        merged(self.issuable(at), own)
    }

    pub fn whole(&mut self, call: &Call<'_>, at: usize) -> Value {
        let mut whole = self.summary(at, self.may_start_check(call, at));
        let can_merge = self.level(self.items[at].project, call.by) >= self.settings.merge_access;
        let it = self.items[at].merge_request.as_ref().expect("a merge request");
        whole["diff_refs"] = json!({"base_sha": it.target_tip, "start_sha": it.target_tip, "head_sha": it.head()});
        whole["user"] = json!({"can_merge": can_merge});
        whole["head_pipeline"] = json!(self.head_pipeline(at));
        if call.is("include_diverged_commits_count") == Some(true) {
            whole["diverged_commits_count"] = usize::from(self.relation(at).behind).into();
        }
        whole
    }

    pub fn approvals_left(&self, at: usize) -> usize {
        let given = self.items[at].merge_request.as_ref().map_or(0, |it| it.approvals.len());
        if self.settings.tier == Tier::Premium { self.settings.approvals_required.saturating_sub(given) } else { 0 }
    }

    fn approvals(&self, at: usize) -> Value {
        let approval = |(name, time): &(String, _)| match self.settings.dates_approvals {
            true => json!({"user": self.user(name), "approved_at": time}),
            false => json!({"user": self.user(name)}),
        };
        let given: Value = self.items[at].merge_request.iter().flat_map(|it| &it.approvals).map(approval).collect();
        match self.settings.tier {
            Tier::Community => json!({"approved_by": given}),
            _ => json!({"approved_by": given, "approvals_left": self.approvals_left(at)}),
        }
    }
}
