//! The part of the GraphQL schema that the client uses.

use serde_json::{Value, json};

use super::model::{Event, Fate, Hub, Issue, Text};
use super::pulls::{Pull, Review};
use crate::json::merged;
use crate::server::Request;
use crate::spec::{Field, Resolved, connection, execute};

/// A bot's login has no `[bot]` here.
fn actor(login: &str) -> Value {
    match login.strip_suffix("[bot]") {
        Some(app) => json!({"__typename": "Bot", "login": app}),
        None => json!({"__typename": "User", "login": login}),
    }
}

fn review_id(review: &Review) -> Value {
    json!({"fullDatabaseId": review.text.id.to_string()})
}

fn not_found() -> Value {
    json!({"type": "NOT_FOUND", "message": "Could not resolve to a node."})
}

impl Hub {
    /// The answer, and its cost: a point for each hundred connections, counting nested ones as if pages were full.
    pub fn graphql(&mut self, request: &Request, by: &str) -> (Value, u64) {
        let query = request.json["query"].as_str().unwrap_or_default();
        if !self.settings.has_links && (query.contains("blockedBy") || query.contains("subIssues")) {
            return (json!({"errors": [{"message": "Field doesn't exist on type 'Issue'"}]}), 1);
        }
        if query.contains("pullRequest(") {
            self.follow_branches();
        }
        let mut connections = 0;
        let mut answer = execute(&request.json, |field| {
            let input = &field.args["input"];
            match field.name {
                "resolveReviewThread" => return self.resolve_thread(input["threadId"].as_str().unwrap_or_default()),
                "enqueuePullRequest" => return self.enqueue_as_asked(input),
                "markPullRequestReadyForReview" => return self.mark_ready_as_asked(input),
                _ => {}
            }
            let nodes = self.nodes_of(field).or_else(|| self.nodes_outside_issues(field));
            let Some(nodes) = nodes else { return self.resolve(field, by) };
            let size = field.args["first"].as_u64().or(field.args["last"].as_u64());
            assert!(size.is_some_and(|size| size <= 100), "{} needs `first` or `last` of at most 100", field.name);
            connections += 1;
            Ok(Some(connection(nodes, &field.args)))
        });
        if self.settings.hide_check_runs && query.contains("contexts") {
            let forbidden = json!({"type": "FORBIDDEN", "message": "Resource not accessible by personal access token"});
            answer["errors"] = answer["errors"].as_array().into_iter().flatten().cloned().chain([forbidden]).collect();
        }
        (answer, ((connections + 50) / 100).max(1))
    }

    fn resolve_thread(&mut self, id: &str) -> Resolved {
        if self.settings.read_only.contains("pull_requests") {
            return Err(json!({"type": "FORBIDDEN", "message": "Resource not accessible by personal access token"}));
        }
        let thread = self.node(id).ok_or_else(not_found)?;
        let [at, n] = ["at", "n"].map(|part| thread[part].as_u64().expect("the id of a thread") as usize);
        self.pull_mut(at).threads[n].resolved = true;
        Ok(Some(json!({"thread": self.node(id)})))
    }

    fn nodes_outside_issues(&self, field: &Field) -> Option<Vec<Value>> {
        match (field.on, field.name) {
            ("Repository", "pullRequests") => {
                let mut pulls: Vec<_> = (0..self.issues.len()).filter(|at| self.issues[*at].pull.is_some()).collect();
                pulls.sort_by_key(|at| std::cmp::Reverse(self.issues[*at].updated));
                Some(pulls.into_iter().filter_map(|at| self.issue_node(at)).collect())
            }
            ("StatusCheckRollup", "contexts") => {
                let checks = self.checks.iter().filter(|check| field.parent["commit"] == check.head);
                Some(checks.map(|check| self.check_node(check)).collect())
            }
            ("Repository", "assignableUsers") => {
                let all = self.settings.writers.iter().chain(&self.settings.triagers);
                let fits = |login: &&String| login.contains(field.args["query"].as_str().unwrap_or_default());
                Some(all.filter(fits).map(|login| actor(login)).collect())
            }
            _ => None,
        }
    }

    fn resolve(&self, field: &Field, by: &str) -> Resolved {
        let text = |name: &str| field.args[name].as_str().unwrap_or_default();
        Ok(Some(match (field.on, field.name) {
            ("Query", "viewer") => json!({"__typename": "User", "login": by}),
            ("Query", "repository") => {
                let name = format!("{}/{}", text("owner"), text("name"));
                let name = if self.settings.former_name.as_ref() == Some(&name) { &self.home } else { &name };
                json!({"__typename": "Repository", "nameWithOwner": self.visible_repo(name).ok_or_else(not_found)?})
            }
            ("Query", "node") => self.node(text("id")).ok_or_else(not_found)?,
            ("Query", "nodes") => {
                let ids = field.args["ids"].as_array().expect("a list of ids");
                assert!(ids.len() <= 100, "GitHub takes at most 100 ids");
                ids.iter().map(|id| id.as_str().and_then(|id| self.node(id)).unwrap_or_default()).collect()
            }
            ("Repository", "object") => json!({"__typename": "Commit", "statusCheckRollup": self.rollup(text("oid"))}),
            ("PullRequest", "baseRef") => {
                let tip = self.git.branches().remove(field.parent["baseRefName"].as_str().unwrap_or_default());
                json!(tip.map(|oid| json!({"target": {"oid": oid}})))
            }
            ("Repository", "pullRequest" | "issueOrPullRequest") => {
                let repo = field.parent["nameWithOwner"].as_str().unwrap_or_default();
                let at = self.find(repo, field.args["number"].as_u64().unwrap_or_default());
                let fits = |at: &usize| field.name != "pullRequest" || self.issues[*at].pull.is_some();
                at.filter(fits).and_then(|at| self.issue_node(at)).ok_or_else(not_found)?
            }
            _ => return Ok(None),
        }))
    }

    /// Ids are `I_<id>` for an issue or a pull request, `T_<place>_<n>` for a thread and `R_<commit>` for a rollup.
    fn node(&self, id: &str) -> Option<Value> {
        let numbers: Vec<usize> = id.split('_').filter_map(|part| part.parse().ok()).collect();
        match (id.get(..1)?, &numbers[..]) {
            ("I", [id]) => self.issue_node(self.issues.iter().position(|issue| issue.text.id == *id as u64)?),
            ("T", [at, n]) => {
                let thread = self.issues.get(*at)?.pull.as_ref()?.threads.get(*n)?;
                Some(json!({
                    "__typename": "PullRequestReviewThread", "id": id, "at": at, "n": n,
                    "isResolved": thread.resolved, "path": thread.path, "line": thread.line, "originalLine": thread.line,
                }))
            }
            ("R", _) => self.rollup(id.strip_prefix("R_")?),
            _ => None,
        }
    }

    fn rollup(&self, commit: &str) -> Option<Value> {
        let is_checked = self.checks.iter().any(|check| check.head == commit);
        is_checked.then(|| json!({"__typename": "StatusCheckRollup", "id": format!("R_{commit}"), "commit": commit}))
    }

    fn text_node(&self, text: &Text) -> Value {
        json!({
            "fullDatabaseId": text.id.to_string(),
            "body": text.body,
            "bodyHTML": super::uploads::rendered(&text.body),
            "author": actor(&text.author),
            "createdAt": self.time(text.at),
            "editor": text.edits.last().map(|(login, _)| actor(login)),
            "lastEditedAt": text.edits.last().map(|(_, at)| self.time(*at)),
        })
    }

    fn issue_node(&self, at: usize) -> Option<Value> {
        if !self.is_visible(at) {
            return None;
        }
        let issue = &self.issues[at];
        let shared = json!({
            "__typename": "Issue",
            "__implements": ["IssueOrPullRequest"],
            "at": at,
            "id": format!("I_{}", issue.text.id),
            "number": issue.number,
            "url": issue.url(),
            "title": issue.title,
            "updatedAt": self.time(issue.updated),
            "closed": issue.closed.is_some(),
            "closedAt": issue.closed.as_ref().map(|(_, at)| self.time(*at)),
            "stateReason": issue.closed.as_ref().map(|(reason, _)| reason.to_uppercase()),
        });
        let own = issue.pull.as_ref().map(|pull| self.pull_node(issue, pull)).unwrap_or_default();
        Some(merged(merged(self.text_node(&issue.text), shared), own))
    }

    fn pull_node(&self, issue: &Issue, pull: &Pull) -> Value {
        let decision = self.review_decision(pull);
        let [mergeable, status] = match &pull.relation {
            _ if self.settings.merge_unknown || issue.closed.is_some() => ["UNKNOWN"; 2],
            relation if relation.merged_tree.is_none() => ["CONFLICTING", "DIRTY"],
            relation if relation.behind && self.settings.strict_base => ["MERGEABLE", "BEHIND"],
            _ if self.is_blocked(pull) => ["MERGEABLE", "BLOCKED"],
            _ => ["MERGEABLE", "CLEAN"],
        };
        let state = issue.pull_state().as_str().to_uppercase();
        json!({
            "__typename": "PullRequest",
            "merged": state == "MERGED",
            "state": state,
            "headRefName": pull.branch,
            "headRefOid": pull.head,
            "baseRefName": pull.base,
            "isCrossRepository": pull.fork.is_some(),
            "headRepositoryOwner": pull.fork.as_ref().unwrap_or(&issue.repo).split('/').next().map(actor),
            "headRepository": {"nameWithOwner": pull.fork.as_ref().unwrap_or(&issue.repo)},
            "isInMergeQueue": pull.queued && issue.closed.is_none(),
            "isMergeQueueEnabled": self.settings.merge_queue,
            "mergedBy": pull.merged_by.as_deref().map(actor),
            "isDraft": pull.draft,
            "reviewDecision": decision,
            "mergeCommit": pull.merge_commit.as_ref().map(|oid| json!({"oid": oid})),
            "mergeable": mergeable,
            "mergeStateStatus": status,
            "totalCommentsCount": issue.comments.len() + pull.threads.iter().map(|it| it.comments.len()).sum::<usize>(),
        })
    }

    /// All the nodes of a field that is a connection.
    fn nodes_of(&self, field: &Field) -> Option<Vec<Value>> {
        let at = field.parent["at"].as_u64()? as usize;
        let issue = &self.issues[at];
        let linked = |links: &[usize]| links.iter().filter_map(|at| self.issue_node(*at)).collect();
        let sent = |state: &str, text: &Text| {
            let at = (state != "PENDING").then(|| self.time(text.at));
            let can_push = self.may_push(&text.author, &issue.repo);
            let own =
                json!({"state": state, "submittedAt": at, "publishedAt": at, "authorCanPushToRepository": can_push});
            merged(self.text_node(text), own)
        };
        Some(match (field.name, &issue.pull) {
            ("comments", Some(pull)) if field.on == "PullRequestReviewThread" => {
                let thread = &pull.threads[field.parent["n"].as_u64()? as usize];
                let node = |text: &Text| {
                    let review = pull.reviews.iter().find(|review| review.comments.contains(&text.id));
                    merged(sent("SUBMITTED", text), json!({"pullRequestReview": review.map(review_id)}))
                };
                thread.comments.iter().map(node).collect()
            }
            ("comments", _) => issue.comments.iter().map(|text| self.text_node(text)).collect(),
            ("labels", _) => issue.labels.iter().map(|name| json!({"name": name})).collect(),
            ("timelineItems", Some(pull)) if field.args["itemTypes"] == json!(["REVIEW_DISMISSED_EVENT"]) => {
                let event = |review: &Review| {
                    let kind = "ReviewDismissedEvent";
                    json!({"__typename": kind, "previousReviewState": review.state, "review": review_id(review)})
                };
                pull.reviews.iter().filter(|review| review.dismissed).map(event).collect()
            }
            ("timelineItems", _) => self.timeline(issue),
            // Newest first. The first edit also records the text as it was filed.
            ("userContentEdits", _) => {
                let filed = issue.text.edits.first().map(|_| (issue.text.author.clone(), issue.text.at));
                let edits = filed.iter().chain(&issue.text.edits).rev();
                edits.map(|(login, at)| json!({"editor": actor(login), "editedAt": self.time(*at)})).collect()
            }
            ("linkedBranches", _) => {
                let branch = |name| json!({"ref": {"name": name, "repository": {"nameWithOwner": self.home}}});
                issue.branches.iter().map(branch).collect()
            }
            ("closedByPullRequestsReferences", _) => linked(&issue.linked_pulls),
            ("blockedBy", _) => linked(&issue.blockers),
            ("subIssues", _) => linked(&issue.children),
            ("reviews", Some(pull)) => {
                let node = |review: &Review| {
                    let state = if review.dismissed { "DISMISSED" } else { review.state };
                    merged(sent(state, &review.text), json!({"commit": {"oid": review.commit}}))
                };
                pull.reviews.iter().map(node).collect()
            }
            ("reviewThreads", Some(pull)) => {
                (0..pull.threads.len()).filter_map(|n| self.node(&format!("T_{at}_{n}"))).collect()
            }
            ("commits", Some(pull)) => {
                let rollup = self.rollup(&pull.head);
                let commit = json!({"at": at, "oid": pull.head, "committedDate": self.time(pull.pushed), "statusCheckRollup": rollup});
                vec![json!({"commit": commit})]
            }
            ("checkSuites", Some(pull)) => self.suite_nodes(&pull.head),
            _ => return None,
        })
    }

    fn timeline(&self, issue: &Issue) -> Vec<Value> {
        let node = |(event, by, at): &(Event, String, _)| {
            let own = match event {
                Event::Labeled(name) => json!({"__typename": "LabeledEvent", "label": {"name": name}}),
                Event::Unlabeled(name) => json!({"__typename": "UnlabeledEvent", "label": {"name": name}}),
                Event::Renamed => json!({"__typename": "RenamedTitleEvent"}),
                Event::MentionedBy(source) => {
                    let source = if let Fate::MovedTo(new) = self.issues[*source].fate { new } else { *source };
                    json!({"__typename": "CrossReferencedEvent", "source": self.issue_node(source)?})
                }
            };
            Some(merged(own, json!({"actor": actor(by), "createdAt": self.time(*at)})))
        };
        issue.events.iter().filter_map(node).collect()
    }
}
