//! Comments, reviews and replies.
//!
//! Gitea has no thread ids: a conversation is the comments on one line of one side of a file.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;
use serde_json::json;
use shiftwork_core::Result;
use shiftwork_core::pull::{Feedback, FeedbackKind};
use shiftwork_lease::{Held, Oid};

use super::wire::{LineComment, Pull, Review};
use crate::gitea::api::MAX_AGE;
use crate::gitea::repository::{Repository, fitted};
use crate::gitea::wire::{Comment, User};
use crate::http::Request;

#[derive(Clone)]
pub struct Discussion {
    pub feedback: Vec<Feedback>,
    /// The approvals that count for the base's protection, of the present changes and of earlier ones.
    pub fresh_approvals: usize,
    pub stale_approvals: usize,
}

/// The feedback on pull requests that have not changed since it was read.
#[derive(Default)]
pub struct FeedbackCache(Mutex<HashMap<u64, CachedFeedback>>);

struct CachedFeedback {
    version: (Timestamp, u64),
    until: Duration,
    discussion: Discussion,
}

impl FeedbackCache {
    /// `horizon` is the earliest time that a later change can carry.
    pub fn read(&self, code: &Repository, pull: &Pull, horizon: Option<Timestamp>) -> Result<Discussion> {
        let mut kept = self.0.lock();
        let now = code.api.clock.uptime();
        let version = (pull.updated_at, pull.comments);
        kept.retain(|_, kept| now < kept.until);
        if let Some(kept) = kept.get(&pull.number).filter(|kept| kept.version == version) {
            return Ok(kept.discussion.clone());
        }
        let discussion = fetch(code, pull)?;
        // Resolving a conversation does not count as an update, so one that waits for an answer is read every time.
        let last_words: HashMap<_, _> =
            discussion.feedback.iter().filter_map(|it| Some((it.thread.as_ref()?, it))).collect();
        let waiting = last_words.values().any(|last| !last.resolved && !last.author.is_us);
        if !waiting && horizon.is_some_and(|horizon| pull.updated_at < horizon) {
            kept.insert(pull.number, CachedFeedback { version, until: now + MAX_AGE, discussion: discussion.clone() });
        }
        Ok(discussion)
    }

    pub fn forget(&self, number: u64) {
        self.0.lock().remove(&number);
    }
}

fn fetch(code: &Repository, pull: &Pull) -> Result<Discussion> {
    let piece = |id: String, user: &User, body: String, at: Timestamp| -> Result<Feedback> {
        let kind = FeedbackKind::Comment;
        let author = code.person(user)?;
        Ok(Feedback { id, kind, author, body, path: None, line: None, thread: None, resolved: false, commit: None, at })
    };
    let mut all = vec![];
    for comment in code.api.whole::<Comment>(&code.get(&format!("/issues/{}/comments", pull.number)))? {
        all.push(piece(format!("comment-{}", comment.id), &comment.user, comment.body, comment.created_at)?);
    }
    let reviews = sent_reviews(code, pull.number)?;
    let counts = |review: &&Review| review.state == "APPROVED" && review.official && !review.dismissed;
    let approvals = reviews.iter().map(|(review, _)| review).filter(counts);
    let stale_approvals = approvals.clone().filter(|review| review.stale).count();
    let fresh_approvals = approvals.count() - stale_approvals;
    for (review, at) in reviews {
        let kind = match review.state.as_str() {
            "APPROVED" => FeedbackKind::Approval,
            "REQUEST_CHANGES" => FeedbackKind::ChangesRequested,
            _ => FeedbackKind::Comment,
        };
        let approves = kind == FeedbackKind::Approval;
        if kind != FeedbackKind::Comment || !review.body.trim().is_empty() {
            let whole = piece(format!("review-{}", review.id), &review.user, review.body, at)?;
            let commit = (approves && !review.commit_id.is_empty()).then(|| Oid::new(review.commit_id));
            all.push(Feedback { kind, resolved: review.dismissed, commit, ..whole });
        }
        if review.comments_count == 0 {
            continue;
        }
        let path = format!("/pulls/{}/reviews/{}/comments", pull.number, review.id);
        let mut lines: Vec<LineComment> = code.api.whole(&code.get(&path))?;
        lines.sort_by_key(|comment| comment.id);
        // Only a conversation's first comment is marked. Another review on the same line starts a new question.
        let resolved: HashSet<_> = lines.iter().filter(|it| it.resolver.is_some()).map(thread).collect();
        for comment in lines {
            let thread = thread(&comment);
            all.push(Feedback {
                kind: if approves { FeedbackKind::Approval } else { FeedbackKind::Comment },
                path: Some(comment.path),
                line: Some(comment.position.max(comment.original_position)).filter(|line| *line > 0),
                resolved: resolved.contains(&thread),
                thread: Some(thread),
                ..piece(format!("line-{}", comment.id), &comment.user, comment.body, comment.created_at.max(at))?
            });
        }
    }
    all.sort_by_key(|piece| piece.at);
    Ok(Discussion { feedback: all, fresh_approvals, stale_approvals })
}

/// Each with the time at which it was sent, which Gitea does not keep. A person has only one unfinished review at a
/// time, so their reviews were sent in the order of their ids.
fn sent_reviews(code: &Repository, number: u64) -> Result<Vec<(Review, Timestamp)>> {
    let mut all = reviews(code, number)?;
    // The others are not yet submitted, or only requests for one.
    all.retain(|review| matches!(&*review.state, "APPROVED" | "REQUEST_CHANGES" | "COMMENT"));
    all.sort_by_key(|review| review.id);
    let mut next_of: HashMap<i64, Timestamp> = HashMap::new();
    let mut sent = vec![];
    for review in all.into_iter().rev() {
        // The last update is its submission, unless it was dismissed, or dismissed and restored.
        let at = if review.dismissed { review.submitted_at } else { review.updated_at };
        let next = next_of.entry(review.user.id).or_insert(at);
        *next = at.min(*next);
        sent.push((review, *next));
    }
    sent.reverse();
    Ok(sent)
}

fn reviews(code: &Repository, number: u64) -> Result<Vec<Review>> {
    code.api.list(&code.get(&format!("/pulls/{number}/reviews")))
}

fn thread(comment: &LineComment) -> String {
    format!("{}:{}:{}", comment.original_position, comment.position, comment.path)
}

fn place(thread: &str) -> Option<(u32, u32, &str)> {
    let mut parts = thread.splitn(3, ':');
    Some((parts.next()?.parse().ok()?, parts.next()?.parse().ok()?, parts.next()?))
}

/// The API can join a conversation only with a review that comments on the same line.
pub fn reply(code: &Repository, held: &Held, number: u64, to: Option<&Feedback>, text: &str) -> Result<()> {
    let Some((old, new, path)) = to.and_then(|to| place(to.thread.as_deref()?)) else {
        return code.comment(held, number, text);
    };
    // That would also submit the unfinished review of a person who shares the account.
    let us = code.api.account()?.id;
    if reviews(code, number)?.iter().any(|review| review.state == "PENDING" && review.user.id == us) {
        return code.comment(held, number, text);
    }
    let comment = json!({"path": path, "old_position": old, "new_position": new, "body": fitted(text)});
    let review = json!({"event": "COMMENT", "comments": [comment]});
    code.api.client.ok(&Request::post(code.path(&format!("/pulls/{number}/reviews")), review).under(held)).map(drop)
}
