//! Reviews, inline threads and comments.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use shiftwork_core::Result;
use shiftwork_core::pull::{Feedback, FeedbackKind};
use shiftwork_core::text::fingerprint;
use shiftwork_lease::Oid;

use crate::github::api::{Api, listing};
use crate::github::graphql::{Connection, nodes};
use crate::github::people::{Actor, Post};

const THREAD_LASTS: Duration = Duration::from_secs(3600);
/// A review that its author has not sent yet. The token shows it when a person shares the account.
const PENDING: &str = "PENDING";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Discussion {
    total_comments_count: Option<u64>,
    #[serde(deserialize_with = "nodes")]
    comments: Vec<Post>,
    #[serde(deserialize_with = "nodes")]
    reviews: Vec<ReviewComment>,
    #[serde(deserialize_with = "nodes")]
    review_threads: Vec<Thread>,
    #[serde(deserialize_with = "nodes", rename = "timelineItems")]
    dismissals: Vec<Dismissal>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Commit {
    pub oid: Oid,
}

#[derive(Serialize, Deserialize)]
struct ReviewId {
    #[serde(rename = "fullDatabaseId")]
    id: String,
}

/// A review that was dismissed no longer says what it was.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Dismissal {
    previous_review_state: String,
    review: Option<ReviewId>,
}

/// A review, or one of its inline comments.
#[derive(Serialize, Deserialize)]
struct ReviewComment {
    state: String,
    #[serde(alias = "submittedAt", alias = "publishedAt")]
    sent: Option<Timestamp>,
    /// What a review is of.
    commit: Option<Commit>,
    /// What an inline comment was sent with.
    #[serde(rename = "pullRequestReview")]
    review: Option<ReviewId>,
    #[serde(flatten)]
    post: Post,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Thread {
    id: String,
    is_resolved: bool,
    path: String,
    line: Option<u32>,
    original_line: Option<u32>,
}

pub(super) fn connections() -> [Connection; 4] {
    let dismissal = "... on ReviewDismissedEvent { previousReviewState review { fullDatabaseId } }";
    [
        Connection::new("comments", Post::fields()),
        Connection::new("reviews", format!("state submittedAt commit {{ oid }} {}", Post::fields())),
        Connection::new("reviewThreads", "id isResolved path line originalLine"),
        Connection { arguments: "itemTypes: [REVIEW_DISMISSED_EVENT]", ..Connection::new("timelineItems", dismissal) },
    ]
}

#[derive(Serialize, Deserialize)]
struct CachedThreads {
    stamp: String,
    read_at: Timestamp,
    comments: Vec<ReviewComment>,
}

/// The comments of each thread. Asking for them with the pull requests would cost twenty times the points, so they
/// are kept for as long as the repository's newest inline comments and the pull request's reviews stay the same.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Threads(HashMap<String, CachedThreads>);

impl Threads {
    pub fn read<'a>(api: &Api, discussions: impl Iterator<Item = &'a Discussion>) -> Result<Self> {
        #[derive(Deserialize)]
        struct Node {
            #[serde(deserialize_with = "nodes")]
            comments: Vec<ReviewComment>,
        }
        let discussions: Vec<_> = discussions.filter(|it| !it.review_threads.is_empty()).collect();
        if discussions.is_empty() {
            return Ok(Self::default());
        }
        let newest = listing(api.code.path("/pulls/comments")).query("sort", "updated").query("direction", "desc");
        let newest = fingerprint([api.client.ok(&newest)?.body]);
        let name = format!("review threads of {}", api.code);
        let mut known: Self = api.client.recall(&name).unwrap_or_default();
        known.0.retain(|_, kept| !api.is_older(kept.read_at, THREAD_LASTS));
        let mut stale = vec![];
        for discussion in discussions {
            let reviews = discussion.reviews.iter().flat_map(|review| [&review.post.id, &review.state]);
            let stamp = fingerprint(reviews.chain([&newest, &format!("{:?}", discussion.total_comments_count)]));
            let ids = discussion.review_threads.iter().map(|thread| thread.id.as_str());
            stale.extend(
                ids.filter(|id| known.0.get(*id).is_none_or(|kept| kept.stamp != stamp)).map(|id| (id, stamp.clone())),
            );
        }
        if stale.is_empty() {
            return Ok(known);
        }
        let fields = format!("state publishedAt pullRequestReview {{ fullDatabaseId }} {}", Post::fields());
        let comments = Connection::new("comments", fields);
        let ids: Vec<_> = stale.iter().map(|(id, _)| *id).collect();
        let values = api.nodes(&ids, &format!("... on PullRequestReviewThread {{ {} }}", comments.first_page()))?;
        for ((id, stamp), mut value) in stale.into_iter().zip(values) {
            api.complete(&mut value, &comments)?;
            match api.decode("a review thread", value)? {
                Some(Node { comments }) => {
                    known.0.insert(id.into(), CachedThreads { stamp, read_at: api.clock.now(), comments })
                }
                None => known.0.remove(id),
            };
        }
        api.client.remember(&name, &known);
        Ok(known)
    }
}

impl Discussion {
    /// The state that it was sent with.
    fn verdict<'a>(&'a self, review: &'a ReviewComment) -> &'a str {
        let is_of_it = |dismissal: &&Dismissal| dismissal.review.as_ref().is_some_and(|it| it.id == review.post.id);
        self.dismissals.iter().find(is_of_it).map_or(&review.state, |dismissal| &dismissal.previous_review_state)
    }

    pub fn feedback(&self, api: &Api, threads: &Threads) -> Result<Vec<Feedback>> {
        let piece = |prefix: &str, post: &Post, sent: Option<Timestamp>| -> Result<Feedback> {
            Ok(Feedback {
                id: format!("{prefix}-{}", post.id),
                kind: FeedbackKind::Comment,
                author: api.writer(&post.text)?,
                body: post.text.body.clone(),
                path: None,
                line: None,
                thread: None,
                resolved: false,
                commit: None,
                at: sent.unwrap_or(post.text.created_at),
            })
        };
        let mut all = vec![];
        let reviewer = |review: &ReviewComment| review.post.text.author.as_ref().map(Actor::name);
        let approvals = self.reviews.iter().enumerate().filter(|(_, review)| self.verdict(review) == "APPROVED");
        let approving: HashSet<_> = approvals.clone().map(|(_, review)| &review.post.id).collect();
        let last_approval: HashMap<_, _> = approvals.map(|(at, review)| (reviewer(review), at)).collect();
        for (at, review) in self.reviews.iter().enumerate() {
            let (kind, taken_back, commit) = match self.verdict(review) {
                PENDING => continue,
                // Each inline comment comes wrapped in such a review.
                "COMMENTED" if review.post.text.body.trim().is_empty() => continue,
                "APPROVED" => (FeedbackKind::Approval, false, review.commit.as_ref().map(|it| it.oid.clone())),
                // Only its author's approval takes a request for changes back, and no later comment.
                "CHANGES_REQUESTED" => {
                    (FeedbackKind::ChangesRequested, last_approval.get(&reviewer(review)) > Some(&at), None)
                }
                _ => (FeedbackKind::Comment, false, None),
            };
            let resolved = taken_back || review.state == "DISMISSED";
            let whole = Feedback { kind, resolved, commit, ..piece("review", &review.post, review.sent)? };
            all.push((&review.post.id, whole));
        }
        for thread in &self.review_threads {
            let comments = threads.0.get(&thread.id).map_or(&[][..], |kept| &kept.comments);
            for comment in comments.iter().filter(|comment| comment.state != PENDING) {
                let approves = comment.review.as_ref().is_some_and(|review| approving.contains(&review.id));
                let inline = Feedback {
                    kind: if approves { FeedbackKind::Approval } else { FeedbackKind::Comment },
                    path: Some(thread.path.clone()),
                    line: thread.line.or(thread.original_line),
                    thread: Some(comments[0].post.id.clone()),
                    resolved: thread.is_resolved,
                    ..piece("inline", &comment.post, comment.sent)?
                };
                all.push((&comment.post.id, inline));
            }
        }
        for post in &self.comments {
            all.push((&post.id, piece("comment", post, None)?));
        }
        all.sort_by_key(|(id, piece)| (piece.at, id.parse::<u64>().ok()));
        Ok(all.into_iter().map(|(_, piece)| piece).collect())
    }
}
