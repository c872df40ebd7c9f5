//! Reviews, inline threads and comments.

use std::collections::HashMap;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use shiftwork_core::Result;
use shiftwork_core::pull::{Feedback, FeedbackKind};
use shiftwork_core::text::fingerprint;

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
}

/// A review, or one of its inline comments.
#[derive(Serialize, Deserialize)]
struct ReviewComment {
    state: String,
    #[serde(alias = "submittedAt", alias = "publishedAt")]
    sent: Option<Timestamp>,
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

pub(super) fn connections() -> [Connection; 3] {
    [
        Connection::new("comments", Post::fields()),
        Connection::new("reviews", format!("state submittedAt {}", Post::fields())),
        Connection::new("reviewThreads", "id isResolved path line originalLine"),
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
        let name = format!("threads of {}", api.code);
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
        let comments = Connection::new("comments", format!("state publishedAt {}", Post::fields()));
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
        let approvals = self.reviews.iter().enumerate().filter(|(_, review)| review.state == "APPROVED");
        let last_approval: HashMap<_, _> = approvals.map(|(at, review)| (reviewer(review), at)).collect();
        for (at, review) in self.reviews.iter().enumerate() {
            let (kind, resolved) = match review.state.as_str() {
                PENDING => continue,
                // Each inline comment comes wrapped in such a review.
                "COMMENTED" if review.post.text.body.trim().is_empty() => continue,
                "APPROVED" => (FeedbackKind::Approval, false),
                // Only its author's approval takes a request for changes back, and no later comment.
                "CHANGES_REQUESTED" => {
                    (FeedbackKind::ChangesRequested, last_approval.get(&reviewer(review)) > Some(&at))
                }
                state => (FeedbackKind::Comment, state == "DISMISSED"),
            };
            all.push((&review.post.id, Feedback { kind, resolved, ..piece("review", &review.post, review.sent)? }));
        }
        for thread in &self.review_threads {
            let comments = threads.0.get(&thread.id).map_or(&[][..], |kept| &kept.comments);
            for comment in comments.iter().filter(|comment| comment.state != PENDING) {
                let inline = Feedback {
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
