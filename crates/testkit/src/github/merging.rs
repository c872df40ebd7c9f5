//! Merging through the API, the merge queue, and changes to a pull request's base and draft state.

use serde_json::{Value, json};

use super::FakeGitHub;
use super::gate::refuse;
use super::model::Hub;
use super::pulls::Merge;
use crate::server::{Reply, Request};
use crate::spec::Resolved;

const QUEUE: &str = "github-merge-queue[bot]";

fn unprocessable(message: &str) -> Value {
    json!({"type": "UNPROCESSABLE", "message": message})
}

impl FakeGitHub {
    /// The queue merges what is in it, lowest number first, and ejects what conflicts by then. Gives those merged.
    pub fn run_merge_queue(&self, method: Merge) -> Vec<u64> {
        let mut hub = self.hub.lock();
        let mut merged = vec![];
        for at in 0..hub.issues.len() {
            hub.follow_branches();
            let issue = &hub.issues[at];
            let Some(pull) = issue.pull.as_ref().filter(|pull| pull.queued && issue.closed.is_none()) else { continue };
            if pull.relation.merged_tree.is_some() {
                merged.push(issue.number);
                hub.merge(at, QUEUE, method, None);
            }
            hub.pull_mut(at).queued = false;
        }
        merged
    }
}

impl Hub {
    /// As for an administrator's token: neither the base's protection nor its queue stops the merge.
    pub fn merge_as_asked(&mut self, request: &Request, by: &str, at: usize) -> Reply {
        let asked = |name: &str| request.json[name].as_str();
        let (method, name) = match asked("merge_method") {
            Some("squash") => (Merge::Squash, "Squash merges"),
            Some("rebase") => (Merge::Rebase, "Rebase merges"),
            _ => (Merge::Commit, "Merge commits"),
        };
        let pull = self.pull_mut(at).clone();
        if !self.may_push(by, &self.home) {
            return refuse(404, "Not Found");
        } else if self.issues[at].closed.is_some() || pull.relation.merged_tree.is_none() {
            return refuse(405, "Pull Request is not mergeable");
        } else if pull.draft {
            return refuse(405, "Pull Request is still a draft");
        } else if asked("sha").is_some_and(|sha| sha != pull.head) {
            return refuse(409, "Head branch was modified. Review and try the merge again.");
        } else if !self.settings.merge_methods.contains(&method) {
            return refuse(405, &format!("{name} are not allowed on this repository."));
        }
        let message =
            asked("commit_title").map(|title| format!("{title}\n\n{}", asked("commit_message").unwrap_or("")));
        self.merge(at, by, method, message.as_deref());
        let commit = &self.pull_mut(at).merge_commit;
        Reply::json(200, json!({"sha": commit, "merged": true, "message": "Pull Request successfully merged"}))
    }

    pub fn change_base(&mut self, at: usize, base: &str) -> Reply {
        if self.issues[at].closed.is_some() || !self.git.branches().contains_key(base) {
            return refuse(422, "Validation Failed");
        }
        let pull = self.pull_mut(at);
        pull.base = base.into();
        pull.queued = false;
        self.touch(at);
        self.follow_branches();
        Reply::json(200, self.pull_json(&self.issues[at]))
    }

    /// The open pull request that a mutation's input names.
    fn pull_to_change(&mut self, input: &Value) -> Result<usize, Value> {
        if self.settings.read_only.contains("pull_requests") {
            return Err(json!({"type": "FORBIDDEN", "message": "Resource not accessible by personal access token"}));
        }
        self.follow_branches();
        let at = self.issues.iter().position(|issue| input["pullRequestId"] == format!("I_{}", issue.text.id));
        at.filter(|at| self.issues[*at].closed.is_none()).ok_or_else(|| unprocessable("Pull request is closed"))
    }

    /// The queue keeps to the base's protection, whoever asks.
    pub fn enqueue_as_asked(&mut self, input: &Value) -> Resolved {
        let at = self.pull_to_change(input)?;
        let pull = self.pull_mut(at).clone();
        if !self.settings.merge_queue {
            return Err(unprocessable("No merge queue found for the base branch"));
        } else if input["expectedHeadOid"].as_str().is_some_and(|head| head != pull.head) {
            return Err(unprocessable("The head of the pull request is not the expected one"));
        } else if pull.queued {
            return Err(unprocessable("Pull request is already in the queue"));
        } else if pull.draft || pull.relation.merged_tree.is_none() || self.is_blocked(&pull) {
            return Err(unprocessable("Pull request is not ready to be merged"));
        }
        self.pull_mut(at).queued = true;
        Ok(Some(json!({"mergeQueueEntry": {"id": format!("Q_{at}")}})))
    }

    pub fn mark_ready_as_asked(&mut self, input: &Value) -> Resolved {
        let at = self.pull_to_change(input)?;
        self.pull_mut(at).draft = false;
        self.touch(at);
        Ok(Some(json!({"pullRequest": {"isDraft": false}})))
    }
}
