//! What reviewers have made of a pull request: which of their words call for a round, and whether it can be merged.

use std::collections::HashMap;

use super::Policy;
use super::address::{self, Addressee, Prose};
use super::review::{self, Assessment};
use crate::config::RespondTo;
use crate::item::Person;
use crate::pull::{CheckState, Feedback, FeedbackKind, PullRequest};
use crate::role::same_login;
use crate::summary::LedgerSummary;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Triage {
    /// It calls for a round.
    Answer,
    /// It asks for something, but a push could cost an approval, or it may be meant for someone else. A person decides.
    Show,
    Ignore,
}

/// The approvals and the requests for changes of a pull request, by person.
pub(super) struct Reviews<'a> {
    /// Each with its place in the feedback, oldest first.
    by_person: HashMap<&'a str, Vec<(usize, &'a Feedback)>>,
    own_names: Vec<&'a str>,
    is_approved: bool,
    policy: &'a Policy<'a>,
}

impl<'a> Reviews<'a> {
    pub fn of(pull: &'a PullRequest, policy: &'a Policy<'a>) -> Self {
        let mut by_person: HashMap<_, Vec<_>> = HashMap::new();
        for (at, piece) in pull.feedback.iter().enumerate() {
            let is_review = piece.kind != FeedbackKind::Comment && piece.thread.is_none();
            if is_review && policy.trusts(&piece.author) {
                by_person.entry(piece.author.name.as_str()).or_default().push((at, piece));
            }
        }
        let people = pull.feedback.iter().map(|piece| &piece.author).chain([&pull.author]);
        let mut reviews = Self { by_person, own_names: address::own_names(people, policy), is_approved: false, policy };
        reviews.is_approved = !reviews.standing(FeedbackKind::Approval).is_empty();
        reviews
    }

    /// Each person's last review, if it is of this kind and not dismissed. The oldest comes first.
    pub fn standing(&self, kind: FeedbackKind) -> Vec<&'a Feedback> {
        let mut last: Vec<_> = self.by_person.values().filter_map(|reviews| reviews.last().copied()).collect();
        last.sort_by_key(|(at, _)| *at);
        last.into_iter().map(|(_, review)| review).filter(|review| review.kind == kind && !review.resolved).collect()
    }

    pub fn has_approved(&self, person: &Person) -> bool {
        self.standing(FeedbackKind::Approval).iter().any(|review| same_login(&person.name, &review.author.name))
    }

    /// `piece` is at the place `at` in the feedback, and its author is heard.
    pub fn triage(&self, at: usize, piece: &Feedback) -> Triage {
        let own = self.by_person.get(piece.author.name.as_str()).map_or(&[][..], Vec::as_slice);
        let approval = own.last().filter(|(_, review)| review.kind == FeedbackKind::Approval);
        let approved_since = approval.is_some_and(|(place, _)| *place > at);
        let prose = Prose::of(&piece.body);
        let is_hosted = self.policy.is_forge_hosted;
        let addressee = if is_hosted { prose.addressee(&self.own_names) } else { Addressee::Anyone };
        let needs_mention = is_hosted && self.policy.config.review.respond_to == RespondTo::Mentions;
        let on_line = piece.thread.is_some();
        match (piece.kind, addressee) {
            (FeedbackKind::Comment, _) if !is_hosted && !approved_since => Triage::Answer,
            (FeedbackKind::ChangesRequested, _) if approved_since => Triage::Ignore,
            (FeedbackKind::ChangesRequested, to) if to == Addressee::Us || !needs_mention => Triage::Answer,
            (FeedbackKind::ChangesRequested, _) => Triage::Ignore,
            _ if prose.is_courtesy() => Triage::Ignore,
            (_, Addressee::Us) => Triage::Answer,
            (_, Addressee::Other) => Triage::Ignore,
            (FeedbackKind::Approval, _) if on_line => Triage::Show,
            (FeedbackKind::Approval, _) if !approved_since && !prose.is_report() => Triage::Show,
            (FeedbackKind::Approval, _) => Triage::Ignore,
            _ if needs_mention || (piece.author.bot && self.is_approved) => Triage::Ignore,
            _ if on_line && approved_since => Triage::Show,
            _ if on_line => Triage::Answer,
            (_, Addressee::Anyone) if approval.is_none() => Triage::Answer,
            _ if prose.asks_for_something() => Triage::Show,
            _ => Triage::Ignore,
        }
    }
}

/// Where an open pull request stands with its reviewers. Each has the names of those that it is about.
#[derive(Debug, Clone, PartialEq)]
pub enum ReviewState {
    /// These have requested changes, and have had their answer.
    AwaitsReview(Vec<String>),
    /// With the first request that no round is going to answer.
    ChangesRequested(Vec<String>, Option<String>),
    /// It cannot be merged yet, for this reason.
    Approved(Vec<String>, &'static str),
    ReadyToMerge(Vec<String>),
}

impl ReviewState {
    pub fn of(pull: &PullRequest, state: &Assessment, summary: &LedgerSummary, policy: &Policy<'_>) -> Self {
        let reviews = Reviews::of(pull, policy);
        let objections = reviews.standing(FeedbackKind::ChangesRequested);
        let unanswered = objections.iter().copied().filter(|review| !summary.handled.contains(&review.id));
        let mut asking = names(unanswered.chain(&state.feedback));
        for request in &state.requests {
            if !asking.contains(&request.by) {
                asking.push(request.by.clone());
            }
        }
        if !asking.is_empty() || !state.instructions.is_empty() {
            return Self::ChangesRequested(asking, state.requests.first().map(|request| request.text.clone()));
        }
        let is_current = |review: &&Feedback| review.commit.as_ref().is_none_or(|commit| *commit == pull.head);
        let approvals = reviews.standing(FeedbackKind::Approval).into_iter();
        let approvers = names(approvals.filter(is_current).filter(|review| !review.author.bot));
        if !objections.is_empty() || approvers.is_empty() {
            return Self::AwaitsReview(names(objections.into_iter()));
        }
        let has_check = |state| review::checks_in(pull, state).next().is_some();
        let obstacles = [
            (summary.stack.parent.is_some(), "waits for the pull request that it is built on"),
            (pull.needs_approval, "needs another approval"),
            (pull.conflicts, "conflicts with its base"),
            (has_check(CheckState::Failed), "has failed checks"),
            (pull.behind, "is behind its base"),
            (has_check(CheckState::Pending) || has_check(CheckState::ActionRequired), "waits for its checks"),
            (pull.draft, "is still a draft"),
        ];
        match obstacles.into_iter().find(|(holds, _)| *holds) {
            Some((_, obstacle)) => Self::Approved(approvers, obstacle),
            None => Self::ReadyToMerge(approvers),
        }
    }

    /// One word that scripts can rely on.
    pub fn as_str(&self) -> &'static str {
        match self {
            Self::AwaitsReview(_) => "awaits-review",
            Self::ChangesRequested(..) => "changes-requested",
            Self::Approved(..) => "approved",
            Self::ReadyToMerge(_) => "ready-to-merge",
        }
    }
}

fn names<'a>(pieces: impl Iterator<Item = &'a Feedback>) -> Vec<String> {
    let mut seen = std::collections::HashSet::new();
    pieces.map(|piece| &piece.author.name).filter(|name| seen.insert(*name)).cloned().collect()
}
