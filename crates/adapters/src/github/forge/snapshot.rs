//! Reading many pull requests in one query.

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};
use shiftwork_core::pull::{Check, PullRequest, PullState};
use shiftwork_core::{Error, ErrorKind, Result};
use shiftwork_lease::{Oid, PrNumber};

use super::checks;
use super::feedback::{self, Commit, Discussion, Threads};
use super::protection::Protection;
use crate::github::api::Api;
use crate::github::graphql::{ACTOR, Connection};
use crate::github::people::Actor;
use crate::hub::checks::unreported;
use crate::hub::names::Repo;
use shiftwork_core::json::{take, time};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Node {
    number: PrNumber,
    url: String,
    title: String,
    body: String,
    state: String,
    author: Option<Actor>,
    created_at: Timestamp,
    head_ref_name: String,
    /// It stays at the merged commit, whatever the method and whatever is pushed afterwards.
    head_ref_oid: Oid,
    base_ref_name: String,
    is_cross_repository: bool,
    head_repository: Value,
    head_repository_owner: Value,
    mergeable: String,
    merge_state_status: String,
    is_in_merge_queue: bool,
    is_draft: bool,
    review_decision: Option<String>,
    merge_commit: Option<Commit>,
    commits: Value,
    #[serde(flatten)]
    discussion: Discussion,
}

/// One result for each number, in order.
pub(super) fn read(api: &Api, numbers: &[PrNumber]) -> Result<Vec<Result<Option<PullRequest>>>> {
    let connections = feedback::connections();
    let pages: String = connections.iter().map(Connection::first_page).collect();
    let fragment = format!(
        "fragment Pull on PullRequest {{ __typename id number url title body state author {ACTOR} createdAt headRefName \
         headRefOid baseRefName isCrossRepository headRepository {{ nameWithOwner }} headRepositoryOwner {{ login }} \
         mergeable mergeStateStatus isInMergeQueue isDraft reviewDecision mergeCommit {{ oid }} totalCommentsCount \
         {pages} }}"
    );
    let field = |n: &PrNumber| {
        let commit = format!("commit {{ oid committedDate {} }}", checks::commit_fields(*n));
        format!(
            "p{n}: pullRequest(number: {}) {{ ...Pull commits(last: 1) {{ nodes {{ {commit} }} }} }} ",
            checks::spelt(*n)
        )
    };
    let fields: String = numbers.iter().map(field).collect();
    let mut answer =
        api.query(&format!("query Pulls {{ {} {{ {fields} }} }} {fragment}", api.code.field()), json!({}))?;
    if answer.data["repository"].is_null() {
        return Err(api.repository(&api.code).err().unwrap_or_else(|| api.unreadable(&api.code)));
    }
    let whole = |number: &PrNumber| {
        let alias = format!("p{number}");
        let mut value = take(&mut answer.data, &format!("/repository/{alias}"));
        if value.is_null() {
            return match answer.errors.iter().find(|fault| fault.path.get(1) == Some(&json!(alias))) {
                Some(fault) if fault.kind == "NOT_FOUND" && fault.path.len() == 2 => Ok(None),
                _ => Err(Error::new(ErrorKind::Auth, format!("the token may not read pull request {number}"))
                    .hint("Give it read access to pull requests and contents.")),
            };
        }
        connections.iter().try_for_each(|connection| api.complete(&mut value, connection))?;
        if let Some(rollup) = value.pointer_mut("/commits/nodes/0/commit/statusCheckRollup") {
            api.complete(rollup, &checks::connection(Some(*number)))?;
        }
        api.decode::<Node>(format!("pull request {number}"), value).map(Some)
    };
    let nodes: Vec<_> = numbers.iter().map(whole).collect();
    let threads = Threads::read(api, nodes.iter().flatten().flatten().map(|node| &node.discussion))?;
    let mut protection = Protection::default();
    Ok(nodes
        .into_iter()
        .map(|node| node?.map(|node| node.into_pull(api, &threads, &mut protection)).transpose())
        .collect())
}

impl Node {
    fn into_pull(mut self, api: &Api, threads: &Threads, protection: &mut Protection) -> Result<PullRequest> {
        let commit = take(&mut self.commits, "/nodes/0/commit");
        let committed = time(&commit["committedDate"]);
        // Just after a push the list of commits may still end at the head before.
        let at_head = commit["oid"] == self.head_ref_oid.as_str();
        let commit = if at_head { commit } else { Value::Null };
        let feedback = self.discussion.feedback(api, threads)?;
        let moments = feedback.iter().map(|piece| piece.at).chain(committed).chain(checks::moved(&commit));
        let state = match self.state.as_str() {
            "OPEN" => PullState::Open,
            "MERGED" => PullState::Merged,
            _ => PullState::Closed,
        };
        let is_ours = match &api.fork {
            Some(fork) => self.head_repository["nameWithOwner"].as_str().and_then(Repo::parse).as_ref() == Some(fork),
            None => !self.is_cross_repository,
        };
        let owner = self.head_repository_owner["login"].as_str().unwrap_or("ghost");
        let needs_approval = match self.review_decision.as_deref() {
            Some("REVIEW_REQUIRED") => true,
            // This hides whether approvals are demanded. They are not if it can be merged as it is.
            Some("CHANGES_REQUESTED") => !matches!(&*self.merge_state_status, "CLEAN" | "UNSTABLE" | "HAS_HOOKS"),
            _ => false,
        };
        let mut pull = PullRequest {
            number: self.number,
            url: Some(self.url),
            title: self.title,
            body: self.body,
            state,
            author: api.person(self.author.as_ref())?,
            branch: if is_ours { self.head_ref_name } else { format!("{owner}:{}", self.head_ref_name) },
            base: self.base_ref_name,
            head: self.head_ref_oid,
            conflicts: state == PullState::Open && self.mergeable == "CONFLICTING",
            behind: state == PullState::Open && self.merge_state_status == "BEHIND",
            queued: self.is_in_merge_queue,
            draft: self.is_draft,
            needs_approval: state == PullState::Open && needs_approval,
            merge_commit: self.merge_commit.map(|commit| commit.oid),
            checks: checks::latest(&commit),
            created: self.created_at,
            updated: moments.fold(self.created_at, Timestamp::max),
            feedback,
        };
        if state == PullState::Open {
            let mut missing = protection.required_of(api, &pull, &self.merge_state_status)?;
            missing.retain(|name| pull.checks.iter().all(|check| check.name != *name));
            // Any of these workflows may be the one that a required check is waiting for.
            let held_up = checks::awaiting_approval(&commit).into_iter();
            pull.checks.extend(held_up.map(|check| Check { required: !missing.is_empty(), ..check }));
            pull.checks.extend(missing.into_iter().map(unreported));
        }
        Ok(pull)
    }
}
