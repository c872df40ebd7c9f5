//! The fake's state as REST shows it.

use serde_json::{Value, json};
use shiftwork_core::pull::PullState;

use super::APP;
use super::model::{Fate, Hub, Issue, Text};

/// Nothing fetches these addresses.
pub(super) const WEB: &str = "https://github.com";

pub(super) fn user(login: &str) -> Value {
    json!({"login": login, "type": if login.ends_with("[bot]") { "Bot" } else { "User" }})
}

impl Issue {
    pub fn url(&self) -> String {
        format!("{WEB}/{}/{}/{}", self.repo, if self.pull.is_some() { "pull" } else { "issues" }, self.number)
    }

    fn state(&self) -> &str {
        if self.closed.is_some() { "closed" } else { "open" }
    }

    pub fn label_list(&self) -> Value {
        self.labels.iter().map(|name| json!({"name": name})).collect()
    }
}

impl Hub {
    pub fn repository_json(&self, repo: &str, by: &str) -> Value {
        // An app is shown no permissions here, whatever it has.
        let shown = by != APP;
        let mut value = json!({
            "full_name": repo,
            "default_branch": "main",
            "has_issues": self.settings.has_issues,
            "has_pull_requests": self.settings.has_pull_requests,
            "pull_request_creation_policy": if self.settings.collaborators_only { "collaborators_only" } else { "all" },
            "archived": self.settings.archived,
            "permissions": {
                "push": shown && self.may_push(by, repo), "triage": shown && self.may_triage(by, repo),
                "pull": shown, "admin": false,
            },
        });
        if self.forks.contains_key(repo) {
            value["source"] = json!({"full_name": self.home});
        }
        value
    }

    pub fn issue_json(&self, issue: &Issue) -> Value {
        let closed_at = issue.closed.as_ref().map(|(_, at)| self.time(*at));
        let mut value = json!({
            "id": issue.text.id,
            "node_id": format!("I_{}", issue.text.id),
            "number": issue.number,
            "html_url": issue.url(),
            "title": issue.title,
            "body": Some(&issue.text.body).filter(|body| !body.is_empty()),
            "user": user(&issue.text.author),
            // It says nothing of permissions, and the fake gives it to everyone.
            "author_association": "MEMBER",
            "state": issue.state(),
            "state_reason": if issue.pull.is_some() { None } else { issue.closed.as_ref().map(|(reason, _)| reason) },
            "labels": issue.label_list(),
            "assignees": issue.assignees.iter().map(|login| user(login)).collect::<Value>(),
            "comments": issue.comments.len(),
            "type": issue.kind.as_ref().map(|name| json!({"name": name})),
            "created_at": self.time(issue.text.at),
            "updated_at": self.time(issue.updated),
            "closed_at": closed_at,
        });
        if issue.pull.is_some() {
            let merged_at = if issue.pull_state() == PullState::Merged { closed_at } else { None };
            value["pull_request"] = json!({"merged_at": merged_at});
        } else if self.settings.has_links {
            // The counts take in issues that the token may not see.
            let count = |links: &[usize]| {
                let linked = links.iter().map(|at| &self.issues[*at]).filter(|it| it.fate == Fate::Here);
                (linked.clone().count(), linked.filter(|it| it.closed.is_none()).count())
            };
            let (children, open_children) = count(&issue.children);
            let (blockers, open) = count(&issue.blockers);
            value["sub_issues_summary"] = json!({"total": children, "completed": children - open_children});
            value["issue_dependencies_summary"] = json!({"total_blocked_by": blockers, "blocked_by": open});
            let parent = issue.parent.map(|at| &self.issues[at]);
            value["parent_issue_url"] =
                json!(parent.map(|it| format!("https://api.github.com/repos/{}/issues/{}", it.repo, it.number)));
        }
        value
    }

    pub fn comment_json(&self, issue: &Issue, text: &Text) -> Value {
        json!({
            "id": text.id,
            "html_url": format!("{}#issuecomment-{}", issue.url(), text.id),
            "body": text.body,
            "user": user(&text.author),
            "created_at": self.time(text.at),
            "updated_at": self.time(text.updated()),
        })
    }

    pub fn pull_json(&self, issue: &Issue) -> Value {
        let pull = issue.pull.as_ref().expect("a pull request");
        json!({
            "number": issue.number,
            "html_url": issue.url(),
            "state": issue.state(),
            "title": issue.title,
            "body": Some(&issue.text.body).filter(|body| !body.is_empty()),
            "user": user(&issue.text.author),
            "draft": pull.draft,
            "updated_at": self.time(issue.updated),
            "head": {"ref": pull.branch, "sha": pull.head, "repo": {"full_name": pull.fork.as_ref().unwrap_or(&issue.repo)}},
            "base": {"ref": pull.base, "repo": {"full_name": issue.repo}},
        })
    }
}
