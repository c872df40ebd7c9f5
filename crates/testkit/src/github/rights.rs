//! What the token and its account may do, and GitHub's words when they may not.

use super::gate::refuse;
use super::model::Hub;
use super::{APP, FakeGitHub, Person};
use crate::server::{Reply, Request};

impl FakeGitHub {
    /// The token becomes a fine-grained one that may only read `permission`: `pull_requests`, `issues`, `contents` or
    /// `actions`.
    pub fn deny(&self, permission: &str) {
        self.set(|it| {
            it.scopes = None;
            it.read_only.insert(permission.into());
        });
    }

    pub fn allow(&self, permission: &str) {
        self.set(|it| _ = it.read_only.remove(permission));
    }
}

impl Person<'_> {
    /// From now on a comment through the API is refused.
    pub fn lock(&self, number: u64) {
        self.on(number, |hub, at, _| hub.issues[at].locked = true);
    }
}

/// The permission that a write under a repository takes.
fn permission_for(route: &[&str], on_pull: bool) -> &'static str {
    match route {
        ["actions", ..] => "actions",
        ["pulls", _, "merge"] => "contents",
        ["pulls", ..] => "pull_requests",
        _ if on_pull => "pull_requests",
        _ => "issues",
    }
}

impl Hub {
    pub fn may_push(&self, login: &str, repo: &str) -> bool {
        match self.forks.contains_key(repo) {
            true => repo.starts_with(&format!("{login}/")) || self.settings.fork_writers.contains(login),
            false => login == APP || self.settings.writers.contains(login),
        }
    }

    pub fn may_triage(&self, login: &str, repo: &str) -> bool {
        self.may_push(login, repo) || self.settings.triagers.contains(login)
    }

    /// The refusal that a request under `repo` gets before it is looked at any further.
    pub fn refusal(&self, request: &Request, by: &str, repo: &str, route: &[&str]) -> Option<Reply> {
        let settings = &self.settings;
        if settings.needs_sso.contains(repo) {
            let message = "Resource protected by organization SAML enforcement. \
                           You must grant your Personal Access token access to this organization.";
            let url = "https://github.com/orgs/acme/sso?authorization_request=for-this-token";
            return Some(refuse(403, message).header("X-GitHub-SSO", format!("required; url={url}")));
        }
        if request.method == "GET" {
            return None;
        }
        let is_invalid = match route {
            ["pulls"] => request.json["head"] == request.json["base"],
            ["issues"] => request.json["title"] == "",
            _ => false,
        };
        if is_invalid && settings.validates_first {
            return None;
        }
        let issue = route.get(1).and_then(|number| self.find(repo, number.parse().ok()?)).map(|at| &self.issues[at]);
        let permission = permission_for(route, issue.is_some_and(|issue| issue.pull.is_some()));
        if settings.read_only.contains(permission) {
            let holder = if by == APP { "integration" } else { "personal access token" };
            let accepted = match route {
                ["issues", _, ..] | ["labels"] => "issues=write; pull_requests=write".into(),
                _ => format!("{permission}=write"),
            };
            let reply = refuse(403, &format!("Resource not accessible by {holder}"));
            return Some(reply.header("X-Accepted-GitHub-Permissions", accepted));
        }
        if settings.scopes.as_ref().is_some_and(|scopes| !scopes.contains("repo")) && by != APP {
            return Some(refuse(404, "Not Found").header("X-Accepted-OAuth-Scopes", "public_repo, repo"));
        }
        if settings.archived {
            return Some(refuse(403, "Repository was archived so is read-only."));
        }
        let is_locked = issue.is_some_and(|issue| issue.locked) && route.last() == Some(&"comments");
        is_locked.then(|| refuse(403, "Unable to create comment because issue is locked."))
    }
}
