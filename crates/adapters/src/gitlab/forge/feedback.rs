//! Comments, threads and reviews.
//!
//! The API has no reviews. GitLab writes a note of its own when someone approves or requests changes, and what that
//! person wrote just before it was sent as part of the review.

use std::time::Duration;

use jiff::Timestamp;
use shiftwork_core::Result;
use shiftwork_core::item::Person;
use shiftwork_core::pull::{Feedback, FeedbackKind};
use shiftwork_lease::Oid;

use super::snapshot::Details;
use super::wire::Discussion;
use crate::gitlab::api::{LAG, earlier};
use crate::gitlab::text::incoming;
use crate::gitlab::wire::{Note, User};

const SAME_REVIEW: Duration = Duration::from_secs(10);

fn review_kind(note: &Note) -> Option<FeedbackKind> {
    match note.body.trim() {
        "approved this merge request" if note.system => Some(FeedbackKind::Approval),
        "requested changes" if note.system => Some(FeedbackKind::ChangesRequested),
        _ => None,
    }
}

pub fn has_approval(discussions: &[Discussion]) -> bool {
    discussions.iter().flat_map(|it| &it.notes).any(|note| review_kind(note) == Some(FeedbackKind::Approval))
}

/// Oldest first. Notes that only members may read are left out unless `with_internal`.
pub fn read(details: &Details, with_internal: bool, person: impl Fn(&User) -> Result<Person>) -> Result<Vec<Feedback>> {
    let mut notes: Vec<_> =
        details.discussions.iter().flat_map(|it| it.notes.iter().map(move |note| (it, note))).collect();
    notes.retain(|(_, note)| if note.system { review_kind(note).is_some() } else { with_internal || !note.internal });
    notes.sort_by_key(|(_, note)| (note.created_at, note.id));
    notes.dedup_by_key(|(_, note)| note.id);

    let mut feedback: Vec<Feedback> = vec![];
    // The comments that no review has taken, each with its place in `feedback` and whether it opens a discussion.
    let mut loose: Vec<(usize, &Note, bool)> = vec![];
    for (at, (discussion, note)) in notes.iter().copied().enumerate() {
        let position = note.position.as_ref();
        let mut piece = Feedback {
            id: note.id.to_string(),
            kind: FeedbackKind::Comment,
            author: person(&note.author)?,
            body: incoming(&note.body),
            path: position.and_then(|it| it.new_path.clone()),
            line: position.and_then(|it| it.new_line.or(it.old_line)),
            thread: (!discussion.individual_note).then(|| discussion.id.clone()),
            resolved: note.resolved,
            commit: None,
            at: note.created_at,
        };
        let Some(kind) = review_kind(note) else {
            loose.push((feedback.len(), note, discussion.notes.first().is_some_and(|first| first.id == note.id)));
            feedback.push(piece);
            continue;
        };
        piece = Feedback { kind, body: String::new(), thread: None, resolved: false, ..piece };
        let mut given_at = note.created_at;
        if kind == FeedbackKind::Approval {
            let is_repeated = notes[at + 1..]
                .iter()
                .any(|(_, later)| later.author == note.author && review_kind(later) == Some(kind));
            let standing = details.approvals.approved_by.iter().find(|it| it.user.id == note.author.id && !is_repeated);
            let exact = standing.and_then(|approval| approval.approved_at);
            given_at = exact.unwrap_or(given_at);
            piece.resolved = standing.is_none();
            // The note is written in the background, so a push just before it may have come after the approval.
            piece.commit = head_at(details, exact.unwrap_or_else(|| earlier(given_at, LAG)));
        }
        let since = earlier(given_at, SAME_REVIEW);
        let is_part =
            |comment: &Note| comment.author == note.author && (since..=given_at).contains(&comment.created_at);
        let parts: Vec<_> = loose.extract_if(.., |(_, comment, _)| is_part(comment)).collect();
        for (place, ..) in parts.iter().filter(|(_, it, _)| it.position.is_some() && kind == FeedbackKind::Approval) {
            feedback[*place].kind = kind;
        }
        // The review keeps its summary's id, under which that may have been answered already.
        match parts.iter().rfind(|(_, comment, opens)| *opens && comment.position.is_none()) {
            Some((place, ..)) => {
                let summary = &mut feedback[*place];
                *summary = Feedback { id: summary.id.clone(), body: summary.body.clone(), at: summary.at, ..piece };
            }
            None => feedback.push(piece),
        }
    }
    Ok(feedback)
}

/// GitLab does not record which commit was approved, and on the free tier an approval outlasts every push.
fn head_at(details: &Details, time: Timestamp) -> Option<Oid> {
    let versions = &details.versions;
    let shown = versions.iter().filter(|version| version.created_at <= time).max_by_key(|version| version.created_at);
    let version = shown.or_else(|| versions.iter().min_by_key(|version| version.created_at))?;
    version.head_commit_sha.as_deref().map(Oid::new)
}
