//! What people do to branches and pull requests.

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::issues::{number, strings};
use super::{Project, Who, eventually};
use crate::json::merged;

impl Project {
    /// Commits one file to `branch`, which starts from `main` if it is new. Gives the commit.
    pub fn commit(&self, branch: &str, path: &str, content: &str) -> String {
        self.commit_as(Who::Colleague, branch, path, content)
    }

    fn commit_as(&self, who: Who, branch: &str, path: &str, content: &str) -> String {
        let from = if self.has_branch(branch) { branch } else { "main" };
        let old = self.find(&format!("/contents/{path}?ref={}", encode(from))).map(|file| file["sha"].clone());
        let change =
            json!({"branch": from, "new_branch": branch, "content": BASE64_STANDARD.encode(content), "sha": old});
        let done = self.call(who, if old.is_some() { "PUT" } else { "POST" }, &format!("/contents/{path}"), change);
        done["commit"]["sha"].as_str().expect("a commit").to_owned()
    }

    pub fn read(&self, branch: &str, path: &str) -> Option<String> {
        let file = self.find(&format!("/contents/{path}?ref={}", encode(branch)))?;
        String::from_utf8(BASE64_STANDARD.decode(file["content"].as_str()?).ok()?).ok()
    }

    pub fn has_branch(&self, branch: &str) -> bool {
        self.find(&format!("/branches/{}", encode(branch))).is_some()
    }

    pub fn tip(&self, branch: &str) -> Option<String> {
        Some(self.find(&format!("/branches/{}", encode(branch)))?["commit"]["id"].as_str()?.to_owned())
    }

    /// The message of the branch's tip, and how many parents that has.
    pub fn last_commit(&self, branch: &str) -> (String, usize) {
        let tip = self.get(&format!("/git/commits/{}", self.tip(branch).expect("the branch")));
        let message = tip["commit"]["message"].as_str().expect("a message");
        (message.trim_end().into(), tip["parents"].as_array().map_or(0, Vec::len))
    }

    /// Protects `main` with these settings. Writers may still push to it.
    pub fn protect(&self, settings: Value) {
        let rule = merged(json!({"rule_name": "main", "enable_push": true}), settings);
        self.call(Who::Admin, "POST", "/branch_protections", rule);
    }

    pub fn delete_branch(&self, branch: &str) {
        self.call(Who::Colleague, "DELETE", &format!("/branches/{}", encode(branch)), Value::Null);
    }

    /// The newest [`PAGE_SIZE`](super::PAGE_SIZE) pull requests, in any state.
    pub fn pulls(&self) -> Vec<Value> {
        serde_json::from_value(self.get("/pulls?state=all")).expect("a list")
    }

    pub fn pull(&self, pull: u64) -> Value {
        self.get(&format!("/pulls/{pull}"))
    }

    pub fn open_pull(&self, who: Who, title: &str, body: &str, branch: &str) -> u64 {
        number(&self.call(who, "POST", "/pulls", json!({"title": title, "body": body, "head": branch, "base": "main"})))
    }

    /// With the requests for one.
    pub fn reviews(&self, pull: u64) -> Vec<Value> {
        serde_json::from_value(self.get(&format!("/pulls/{pull}/reviews"))).expect("a list")
    }

    /// Logins, and teams as `org/team`.
    pub fn asked_to_review(&self, pull: u64) -> Vec<String> {
        let name = |review: &Value| match review["team"]["name"].as_str() {
            Some(team) => format!("{}/{team}", self.org),
            None => review["user"]["login"].as_str().expect("a reviewer").to_owned(),
        };
        self.reviews(pull).iter().filter(|review| review["state"] == "REQUEST_REVIEW").map(name).collect()
    }

    pub fn dismiss_approvals(&self, pull: u64) {
        for review in self.reviews(pull).iter().filter(|review| review["state"] == "APPROVED") {
            let path = format!("/pulls/{pull}/reviews/{}/dismissals", review["id"]);
            self.call(Who::Admin, "POST", &path, json!({"message": "Out of date."}));
        }
    }

    /// `event` is `APPROVED`, `REQUEST_CHANGES`, `COMMENT` or `PENDING`. Each of `lines` is a path, a line and a text.
    pub fn review(&self, who: Who, pull: u64, event: &str, text: &str, lines: &[(&str, u32, &str)]) {
        let lines = lines.iter().map(|(path, line, text)| json!({"path": path, "new_position": line, "body": text}));
        let review = json!({"event": event, "body": text, "comments": lines.collect::<Value>()});
        self.call(who, "POST", &format!("/pulls/{pull}/reviews"), review);
    }

    /// Says whether Gitea took it. It does not once the pull request is merged.
    pub fn try_approve(&self, pull: u64) -> bool {
        let path = self.path(&format!("/pulls/{pull}/reviews"));
        self.instance.attempt(Who::Colleague, "POST", &path, &json!({"event": "APPROVED"})).0 == 200
    }

    /// The comments on lines, review by review.
    pub fn line_comments(&self, pull: u64) -> Vec<Value> {
        let list = |path: String| serde_json::from_value::<Vec<Value>>(self.get(&path)).expect("a list");
        let reviews = self.reviews(pull);
        reviews.iter().flat_map(|review| list(format!("/pulls/{pull}/reviews/{}/comments", review["id"]))).collect()
    }

    pub fn line_comment_texts(&self, pull: u64) -> Vec<String> {
        strings(&self.line_comments(pull).into(), "body")
    }

    /// For the present head. `state` is `pending`, `success`, `failure` or `error`.
    pub fn report_status(&self, pull: u64, context: &str, state: &str, description: &str) {
        let head = self.pull(pull)["head"]["sha"].as_str().expect("a head").to_owned();
        self.report_commit_status(&head, context, state, description);
    }

    pub fn report_commit_status(&self, commit: &str, context: &str, state: &str, description: &str) {
        let status = json!({"context": context, "state": state, "description": description});
        self.call(Who::Colleague, "POST", &format!("/statuses/{commit}"), status);
    }

    /// `style` is `merge`, `squash` or `rebase`. Like a person, it waits until Gitea has taken the last push in.
    pub fn merge(&self, pull: u64, style: &str) {
        eventually("the pull request can be merged", || self.try_merge(pull, style).then_some(()));
    }

    /// Says whether it is merged.
    pub fn try_merge(&self, pull: u64, style: &str) -> bool {
        let path = self.path(&format!("/pulls/{pull}/merge"));
        let seen = self.pull(pull);
        let taken_in = self.find(&format!("/git/refs/pull/{pull}/head")).unwrap_or_default();
        let settled = seen["mergeable"] == true && seen["head"]["sha"] == taken_in[0]["object"]["sha"];
        settled && self.instance.attempt(Who::Colleague, "POST", &path, &json!({"Do": style})).0 == 200
    }

    /// The stranger forks the repository, and opens a pull request from `branch` of the fork.
    pub fn open_from_fork(&self, branch: &str) -> u64 {
        let fork = Self { instance: self.instance, org: Who::Stranger.login().into(), repo: self.org.clone() };
        self.call(Who::Stranger, "POST", "/forks", json!({"name": fork.repo}));
        fork.commit_as(Who::Stranger, branch, "fork.txt", "from a fork\n");
        let pull = json!({"title": "From a fork", "head": format!("{}:{branch}", fork.org), "base": "main"});
        number(&self.call(Who::Stranger, "POST", "/pulls", pull))
    }

    fn find(&self, path: &str) -> Option<Value> {
        let (status, reply) = self.instance.attempt(Who::Colleague, "GET", &self.path(path), &Value::Null);
        assert!(matches!(status, 200 | 404), "GET {path}: {status} {reply}");
        (status == 200).then_some(reply)
    }
}

fn encode(text: &str) -> String {
    utf8_percent_encode(text, NON_ALPHANUMERIC).to_string()
}
