//! The REST routes that the client uses.

use std::cmp::Reverse;

use serde_json::{Value, json};
use shiftwork_core::pull::PullState;
use shiftwork_core::role::same_name;

use super::APP;
use super::gate::{PREFIX, page, refuse};
use super::model::{Fate, Hub, Issue, Label, Text};
use super::render::user;
use crate::server::{Reply, Request};

fn field<'a>(request: &'a Request, name: &str) -> &'a str {
    request.json[name].as_str().unwrap_or_default()
}

fn names<'a>(request: &'a Request, name: &str) -> impl Iterator<Item = &'a str> {
    request.json[name].as_array().into_iter().flatten().filter_map(Value::as_str)
}

fn not_found() -> Reply {
    refuse(404, "Not Found")
}

fn moved(request: &Request, path: &str) -> Reply {
    let query = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(&request.query).finish();
    refuse(301, "Moved Permanently").header("Location", format!("{}{PREFIX}/repos/{path}?{query}", request.origin))
}

fn label_json(label: &Label) -> Value {
    json!({"name": label.name, "color": label.colour, "description": label.description})
}

impl Hub {
    pub fn rest(&mut self, request: &Request, by: &str) -> Reply {
        let too_long = |text: &str, most: usize| text.chars().count() > most;
        let limits = [("title", 256), ("body", 65_536), ("name", 50), ("description", 100)];
        if limits.iter().any(|(name, most)| too_long(field(request, name), *most))
            || names(request, "labels").any(|name| too_long(name, 50))
        {
            return refuse(422, "Validation Failed");
        }
        match request.route()[2..] {
            ["user"] if by == APP => refuse(403, "Resource not accessible by integration"),
            ["user"] => Reply::json(200, user(by)),
            ["repos", owner, name, ref rest @ ..] => match (format!("{owner}/{name}"), &self.settings.former_name) {
                (repo, Some(former)) if repo == *former => moved(request, &[&[&*self.home], rest].concat().join("/")),
                (repo, _) => {
                    self.visible_repo(&repo).map_or_else(not_found, |repo| self.in_repo(request, by, &repo, rest))
                }
            },
            _ => not_found(),
        }
    }

    fn in_repo(&mut self, request: &Request, by: &str, repo: &str, route: &[&str]) -> Reply {
        if let Some(refusal) = self.refusal(request, by, repo, route) {
            return refusal;
        }
        let may_push = self.may_push(by, repo);
        if route.first() == Some(&"pulls") {
            self.follow_branches();
        }
        match (request.method.as_str(), route) {
            ("GET", []) => Reply::json(200, self.repository_json(repo, by)),
            ("GET", ["collaborators", _, "permission"]) if !may_push => {
                refuse(403, "Must have push access to view collaborator permission.")
            }
            ("GET", ["collaborators", login, "permission"]) => {
                let permission = if self.may_push(login, repo) { "write" } else { "read" };
                Reply::json(200, json!({"permission": permission, "role_name": permission}))
            }
            ("GET", ["labels"]) => {
                page(request, self.labels.iter().filter(|it| it.repo == repo).collect(), |it| label_json(it))
            }
            ("POST", ["labels"]) if !may_push => not_found(),
            ("POST", ["labels"]) if self.defined(repo, field(request, "name")).is_some() => {
                refuse(422, "Validation Failed")
            }
            ("POST", ["labels"]) => {
                let name =
                    self.define(repo, field(request, "name"), field(request, "color"), field(request, "description"));
                Reply::json(201, json!(self.defined(repo, &name).map(label_json)))
            }
            ("GET", ["issues"]) => page(request, self.filtered(request, repo), |issue| self.issue_json(issue)),
            ("POST", ["issues"]) if !self.settings.has_issues => refuse(410, "Issues are disabled for this repo"),
            ("POST", ["issues"]) if field(request, "title").is_empty() => refuse(422, "Validation Failed"),
            ("POST", ["issues"]) => {
                let at = self.file(repo, by, field(request, "title"), field(request, "body"));
                if may_push {
                    names(request, "labels").for_each(|name| self.label(at, by, name));
                }
                Reply::json(201, self.issue_json(&self.issues[at]))
            }
            ("GET", ["issues", "comments"]) => {
                self.newest_comments(request, repo, |issue| issue.comments.iter().collect())
            }
            ("GET", ["pulls", "comments"]) => self.newest_comments(request, repo, |issue| {
                issue.pull.iter().flat_map(|pull| &pull.threads).flat_map(|thread| &thread.comments).collect()
            }),
            ("PATCH", ["issues", "comments", id]) => {
                let edited = id.parse().ok().and_then(|id| self.edit_comment(id, by, field(request, "body")));
                edited.map_or_else(not_found, |(at, text)| Reply::json(200, self.comment_json(&self.issues[at], &text)))
            }
            (_, ["issues", number, rest @ ..]) => {
                let Some(at) = number.parse().ok().and_then(|number| self.find(repo, number)) else {
                    return not_found();
                };
                match self.issues[at].fate {
                    Fate::Deleted => refuse(410, "This issue was deleted"),
                    Fate::MovedTo(new) if self.is_visible(new) => {
                        let Issue { repo, number, .. } = &self.issues[new];
                        moved(request, &[&[repo, "issues", &number.to_string()], rest].concat().join("/"))
                    }
                    Fate::MovedTo(_) => not_found(),
                    Fate::Here if !self.settings.has_issues && self.issues[at].pull.is_none() => {
                        refuse(410, "Issues are disabled for this repo")
                    }
                    Fate::Here if !self.may_triage(by, repo) && request.method != "GET" && rest != ["comments"] => {
                        refuse(403, "Forbidden")
                    }
                    Fate::Here => self.on_issue(request, by, at, rest),
                }
            }
            _ => self.on_code(request, by, route),
        }
    }

    /// Pull requests are in the list too, and every one of the labels must be present.
    fn filtered(&self, request: &Request, repo: &str) -> Vec<&Issue> {
        let labels: Vec<_> = request.param("labels").into_iter().flat_map(|labels| labels.split(',')).collect();
        let fits = |issue: &&Issue| {
            let state = if issue.closed.is_some() { "closed" } else { "open" };
            issue.repo == repo
                && issue.fate == Fate::Here
                && (self.settings.has_issues || issue.pull.is_some())
                && [state, "all"].contains(&request.param("state").unwrap_or("open"))
                && labels.iter().all(|wanted| issue.labels.iter().any(|label| same_name(label, wanted)))
                && request.param("creator").is_none_or(|login| login == issue.text.author)
        };
        let all = match &self.lagged {
            Some(lagged) if !labels.is_empty() => lagged,
            _ => &self.issues,
        };
        let mut issues: Vec<_> = all.iter().filter(fits).collect();
        issues
            .sort_by_key(|issue| if request.param("sort") == Some("updated") { issue.updated } else { issue.text.at });
        if request.param("direction") != Some("asc") {
            issues.reverse();
        }
        issues
    }

    fn newest_comments(&self, request: &Request, repo: &str, of: impl Fn(&Issue) -> Vec<&Text>) -> Reply {
        assert_eq!([request.param("sort"), request.param("direction")], [Some("updated"), Some("desc")]);
        let issues = self.issues.iter().filter(|issue| issue.repo == repo && issue.fate == Fate::Here);
        let mut all: Vec<_> = issues.flat_map(|issue| of(issue).into_iter().map(move |text| (issue, text))).collect();
        all.sort_by_key(|(_, text)| Reverse(text.updated()));
        page(request, all, |(issue, text)| self.comment_json(issue, text))
    }

    fn on_issue(&mut self, request: &Request, by: &str, at: usize, route: &[&str]) -> Reply {
        let whole = |hub: &Self, status| Reply::json(status, hub.issue_json(&hub.issues[at]));
        match (request.method.as_str(), route) {
            ("GET", []) => whole(self, 200),
            ("PATCH", []) if request.json["state"].is_null() => {
                self.edit(at, by, field(request, "body"));
                whole(self, 200)
            }
            ("PATCH", []) => {
                assert_eq!(field(request, "state"), "closed", "the fake takes no other change");
                self.close(at, request.json["state_reason"].as_str().unwrap_or("completed"));
                whole(self, 200)
            }
            ("POST", ["labels"]) => {
                names(request, "labels").for_each(|name| self.label(at, by, name));
                Reply::json(200, self.issues[at].label_list())
            }
            ("DELETE", ["labels", name]) => match self.unlabel(at, by, name) {
                true => Reply::json(200, self.issues[at].label_list()),
                false => refuse(404, "Label does not exist"),
            },
            ("POST", ["assignees"]) => {
                names(request, "assignees").for_each(|login| self.assign(at, login));
                whole(self, 201)
            }
            ("GET", ["comments"]) => {
                page(request, self.issues[at].comments.clone(), |text| self.comment_json(&self.issues[at], text))
            }
            ("POST", ["comments"]) => {
                let text = self.comment(at, by, field(request, "body"));
                Reply::json(201, self.comment_json(&self.issues[at], &text))
            }
            (_, ["sub_issues"] | ["dependencies", "blocked_by"]) if !self.settings.has_links => not_found(),
            ("GET", ["sub_issues"]) => self.linked(request, &self.issues[at].children),
            ("GET", ["dependencies", "blocked_by"]) => self.linked(request, &self.issues[at].blockers),
            ("POST", ["sub_issues"] | ["dependencies", "blocked_by"]) => {
                let is_child = route.len() == 1;
                let id = &request.json[if is_child { "sub_issue_id" } else { "issue_id" }];
                let Some(other) = self.issues.iter().position(|issue| *id == issue.text.id) else { return not_found() };
                let linked = if is_child { self.adopt(at, other) } else { self.block(at, other) };
                if linked { whole(self, 201) } else { refuse(422, "Validation Failed") }
            }
            _ => not_found(),
        }
    }

    fn linked(&self, request: &Request, links: &[usize]) -> Reply {
        page(request, links.iter().filter(|at| self.is_visible(**at)).collect(), |at| {
            self.issue_json(&self.issues[**at])
        })
    }

    /// An owner alone names the repository itself, or else that owner's first fork.
    fn open_as_asked(&mut self, request: &Request, by: &str) -> Result<usize, String> {
        let [title, body, head, base] = ["title", "body", "head", "base"].map(|it| field(request, it));
        let (repo, branch) = match head.split_once(':') {
            Some((owner, branch)) => {
                let named = |repo: &&String| request.json["head_repo"].as_str().is_none_or(|name| name == *repo);
                let mut network = std::iter::once(&self.home).chain(self.forks.keys()).filter(named);
                (network.find(|repo| repo.starts_with(&format!("{owner}/"))).ok_or("head is invalid")?, branch)
            }
            None => (&self.home, head),
        };
        if repo == &self.home && branch == base {
            return Err(format!("No commits between {base} and {branch}"));
        }
        if !self.may_push(by, repo) && !self.may_push(by, &self.home) {
            return Err("must be a collaborator".into());
        }
        let fork = (repo != &self.home).then(|| repo.clone());
        if fork.is_some() && !repo.starts_with(&format!("{by}/")) && request.json["maintainer_can_modify"] != false {
            return Err("fork_collab Fork collab can't be granted by someone without permission".into());
        }
        let at = self.open_pull(by, [title, body, branch, base], fork)?;
        self.pull_mut(at).draft = request.json["draft"] == true;
        Ok(at)
    }

    /// One name that cannot be asked spoils the whole request.
    fn request_reviews(&mut self, request: &Request, by: &str, at: usize) -> Reply {
        if !self.may_triage(by, &self.home) {
            return not_found();
        }
        if names(request, "reviewers").any(|login| login == self.issues[at].text.author) {
            return refuse(422, "Review cannot be requested from pull request author.");
        }
        if names(request, "reviewers").any(|login| !self.may_triage(login, &self.home)) {
            return refuse(422, "Reviews may only be requested from collaborators.");
        }
        if names(request, "team_reviewers").any(|team| !self.settings.teams.contains(team)) {
            return refuse(422, "Reviews may only be requested from collaborators.");
        }
        let owner = self.home.split('/').next().unwrap_or_default().to_owned();
        let teams = names(request, "team_reviewers").map(|team| format!("{owner}/{team}"));
        self.pull_mut(at).review_requests.extend(names(request, "reviewers").map(String::from).chain(teams));
        Reply::json(201, self.pull_json(&self.issues[at]))
    }

    fn on_code(&mut self, request: &Request, by: &str, route: &[&str]) -> Reply {
        let numbered = route.get(1).and_then(|number| self.find(&self.home, number.parse().ok()?));
        match (request.method.as_str(), route, numbered.filter(|at| self.issues[*at].pull.is_some())) {
            (_, ["pulls", ..], _) if !self.settings.has_pull_requests => not_found(),
            ("GET", ["pulls"], _) => {
                // Without an owner the filter is ignored.
                let head = request.param("head").and_then(|head| head.split_once(':'));
                let fits = |issue: &&Issue| {
                    issue.pull.as_ref().is_some_and(|pull| {
                        let repo = pull.fork.as_ref().unwrap_or(&issue.repo).to_lowercase();
                        (issue.closed.is_none() || request.param("state") == Some("all"))
                            && head.is_none_or(|(owner, branch)| {
                                repo.starts_with(&format!("{owner}/")) && pull.branch == branch
                            })
                    })
                };
                let mut pulls: Vec<_> = self.issues.iter().filter(fits).collect();
                if request.param("direction") != Some("asc") {
                    pulls.reverse();
                }
                page(request, pulls, |issue| self.pull_json(issue))
            }
            ("POST", ["pulls"], _) if request.json["draft"] == true && !self.settings.has_drafts => {
                refuse(422, "Draft pull requests are not supported in this repository.")
            }
            ("POST", ["pulls"], _) => match self.open_as_asked(request, by) {
                Ok(at) => Reply::json(201, self.pull_json(&self.issues[at])),
                Err(why) => Reply::json(
                    422,
                    json!({"message": "Validation Failed", "errors": [{"code": "custom", "message": why}]}),
                ),
            },
            ("GET", ["pulls", _], Some(at)) => Reply::json(200, self.pull_json(&self.issues[at])),
            ("PATCH", ["pulls", _], Some(at)) if field(request, "state") == "closed" => {
                if self.issues[at].pull_state() == PullState::Merged {
                    return refuse(422, "Validation Failed");
                }
                self.close(at, "closed");
                Reply::json(200, self.pull_json(&self.issues[at]))
            }
            ("PATCH", ["pulls", _], Some(at)) if !field(request, "base").is_empty() => {
                self.change_base(at, field(request, "base"))
            }
            ("PUT", ["pulls", _, "merge"], Some(at)) => self.merge_as_asked(request, by, at),
            ("PATCH", ["pulls", _], Some(at)) => {
                if !field(request, "title").is_empty() {
                    self.issues[at].title = field(request, "title").into();
                }
                self.edit(at, by, field(request, "body"));
                Reply::json(200, self.pull_json(&self.issues[at]))
            }
            ("POST", ["pulls", _, "comments", root, "replies"], Some(at)) => {
                let threads = &self.pull_mut(at).threads;
                let Some(thread) = threads.iter().position(|it| it.comments[0].id.to_string() == *root) else {
                    return not_found();
                };
                let text = self.comment_inline(at, thread, by, "COMMENTED", field(request, "body"));
                Reply::json(201, self.comment_json(&self.issues[at], &text))
            }
            ("POST", ["pulls", _, "requested_reviewers"], Some(at)) => self.request_reviews(request, by, at),
            ("GET", ["branches", name], _) => Reply::json(200, self.branch_json(name)),
            ("GET", ["rules", "branches", _], _) => page(request, self.rules_json(), Value::clone),
            ("POST", ["actions", ..], _) if !self.may_push(by, &self.home) => {
                refuse(403, "Must have admin rights to Repository.")
            }
            ("POST", ["actions", "runs", run, "rerun-failed-jobs"], _) => self.rerun_failed_jobs(run),
            ("GET", ["check-runs", id], _) => match self.checks.iter().find(|check| check.id.to_string() == *id) {
                Some(check) => {
                    let output =
                        json!({"title": check.name, "summary": check.log.lines().next_back(), "annotations_count": 0});
                    Reply::json(200, json!({"id": check.id, "app": {"slug": "github-actions"}, "output": output}))
                }
                None => not_found(),
            },
            ("GET", ["actions", "jobs", id, "logs"], _) => {
                Reply::empty(302).header("Location", format!("{}/{id}?signature=for-this-download", self.logs_url))
            }
            _ => not_found(),
        }
    }
}
