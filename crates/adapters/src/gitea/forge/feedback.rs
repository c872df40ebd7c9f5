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
use shiftwork_lease::Held;

use super::wire::{LineComment, Pull, Review};
use crate::gitea::api::MAX_AGE;
use crate::gitea::repository::{Repository, fitted};
use crate::gitea::wire::{Comment, User};
use crate::http::Request;

/// The feedback on pull requests that have not changed since it was read.
#[derive(Default)]
pub struct FeedbackCache(Mutex<HashMap<u64, CachedFeedback>>);

struct CachedFeedback {
    version: (Timestamp, u64),
    until: Duration,
    feedback: Vec<Feedback>,
}

impl FeedbackCache {
    /// `horizon` is the earliest time that a later change can carry.
    pub fn read(&self, code: &Repository, pull: &Pull, horizon: Option<Timestamp>) -> Result<Vec<Feedback>> {
        let mut kept = self.0.lock();
        let now = code.api.clock.uptime();
        let version = (pull.updated_at, pull.comments);
        kept.retain(|_, kept| now < kept.until);
        if let Some(kept) = kept.get(&pull.number).filter(|kept| kept.version == version) {
            return Ok(kept.feedback.clone());
        }
        let feedback = fetch(code, pull)?;
        // Resolving a conversation does not count as an update, so one that waits for an answer is read every time.
        let last_words: HashMap<_, _> = feedback.iter().filter_map(|it| Some((it.thread.as_ref()?, it))).collect();
        let waiting = last_words.values().any(|last| !last.resolved && !last.author.is_us);
        if !waiting && horizon.is_some_and(|horizon| pull.updated_at < horizon) {
            kept.insert(pull.number, CachedFeedback { version, until: now + MAX_AGE, feedback: feedback.clone() });
        }
        Ok(feedback)
    }

    pub fn forget(&self, number: u64) {
        self.0.lock().remove(&number);
    }
}

fn fetch(code: &Repository, pull: &Pull) -> Result<Vec<Feedback>> {
    let piece = |id: String, user: &User, body: String, at: Timestamp| -> Result<Feedback> {
        let kind = FeedbackKind::Comment;
        let author = code.person(user)?;
        Ok(Feedback { id, kind, author, body, path: None, line: None, thread: None, resolved: false, commit: None, at })
    };
    let mut all = vec![];
    for comment in code.api.whole::<Comment>(&code.get(&format!("/issues/{}/comments", pull.number)))? {
        all.push(piece(format!("comment-{}", comment.id), &comment.user, comment.body, comment.created_at)?);
    }
    for review in reviews(code, pull.number)? {
        let kind = match review.state.as_str() {
            "APPROVED" => FeedbackKind::Approval,
            "REQUEST_CHANGES" => FeedbackKind::ChangesRequested,
            "COMMENT" => FeedbackKind::Comment,
            // Not yet submitted, or only a request for one.
            _ => continue,
        };
        // The last update is its submission, unless it is its dismissal.
        let at = if review.dismissed { review.submitted_at } else { review.updated_at };
        if kind != FeedbackKind::Comment || !review.body.trim().is_empty() {
            let whole = piece(format!("review-{}", review.id), &review.user, review.body, at)?;
            all.push(Feedback { kind, resolved: review.dismissed, ..whole });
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
                path: Some(comment.path),
                line: Some(comment.position.max(comment.original_position)).filter(|line| *line > 0),
                resolved: resolved.contains(&thread),
                thread: Some(thread),
                ..piece(format!("line-{}", comment.id), &comment.user, comment.body, comment.created_at.max(at))?
            });
        }
    }
    all.sort_by_key(|piece| piece.at);
    Ok(all)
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

/// One at a time, because Gitea stops at the first who cannot be asked. That is a courtesy lost, and no error.
pub fn request_review(code: &Repository, held: &Held, number: u64, people: &[String]) -> Result<Vec<String>> {
    let path = code.path(&format!("/pulls/{number}/requested_reviewers"));
    let mut refused = vec![];
    for person in people {
        let request = Request::post(&path, json!({"reviewers": [person]})).repeatable();
        let reply = code.api.client.send(&request.under(held))?;
        if !matches!(reply.status, 403 | 404 | 422) {
            code.api.client.success(reply)?;
        } else {
            refused.push(person.clone());
        }
    }
    Ok(refused)
}
