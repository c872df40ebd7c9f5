//! Blocking a PRD: its comments first, then its role, then its lease.

use shiftwork_core::plan::{Question, by_anchor};
use shiftwork_core::prd::PrdRole;
use shiftwork_core::rules::notes::{self, NoteDraft};
use shiftwork_core::text::fingerprint;
use shiftwork_core::{Result, wording};
use shiftwork_lease::ledger::{Block, Cause};
use shiftwork_lease::{ClaimRequest, Event, Phase};

use super::routing::{present_prd, set_prd_role};
use crate::Outcome;
use crate::claim::{Claim, ClaimOptions, Flow, LockedItem};
use crate::operation::Operation;

/// One comment for each passage.
pub(super) fn put_questions(claim: &Claim<'_>, questions: &[Question]) -> Flow<Outcome> {
    let mut comments: Vec<_> = (by_anchor(questions).into_iter())
        .map(|(anchor, questions)| {
            let text = claim.sanitize(&wording::questions_on(anchor, &questions));
            (anchor, NoteDraft::new(text.clone(), fingerprint([&text])))
        })
        .collect();
    comments.sort_by_key(|(anchor, _)| anchor.is_none());
    stop_prd(claim, Block::new(Cause::Question, claim.sanitize(&wording::questions_in_brief(questions))), &comments)
}

/// For a block that is no fault of the PRD's.
pub(crate) fn block_prd(claim: &Claim<'_>, block: Block) -> Flow<Outcome> {
    let text = wording::prd_block_note(&block);
    let note = NoteDraft::new(text.clone(), fingerprint([claim.summary().runs.len().to_string(), text]));
    stop_prd(claim, block, &[(None, note)])
}

fn stop_prd(claim: &Claim<'_>, block: Block, comments: &[(Option<&str>, NoteDraft)]) -> Flow<Outcome> {
    let source = claim.engine.source()?;
    let now = claim.engine.ports.clock.now();
    let prd = present_prd(claim)?;
    source.refresh()?;
    let history = source.history(&prd)?;
    for (anchor, draft) in comments.iter().filter(|(_, draft)| !notes::was_ever_posted(draft, &history)) {
        source.ask(claim.held.confirm()?, claim.id(), *anchor, &draft.text(claim.engine.config().signature, now))?;
    }
    set_prd_role(claim, PrdRole::Blocked)?;
    claim.held.record(Event::Blocked(block.clone()));
    // Only a comment on the page can be refreshed later.
    if let Some((None, draft)) = comments.last() {
        claim.held.record(Event::Noted { fingerprint: draft.fingerprint.clone(), text: draft.body.clone() });
    }
    claim.park()?;
    claim.notify_blocked(&block);
    Ok(Outcome::Questioned(block.reason))
}

impl LockedItem<'_> {
    /// For a PRD that is blocked, and whose holder has died.
    pub(crate) fn park_prd(&self) -> Result<Outcome> {
        self.hold(ClaimOptions::new(ClaimRequest::new(Phase::Working)), |claim| {
            // A change of labels that was cut short has left the old one beside the new.
            if present_prd(claim)?.role == PrdRole::Blocked {
                set_prd_role(claim, PrdRole::Blocked)?;
            }
            self.unexplained_block().into_iter().for_each(|block| claim.held.record(block));
            claim.park()?;
            Ok(Outcome::Parked)
        })
    }

    /// The ledger takes the time first, since some vendors cannot rewrite a comment. That also settles a race.
    pub(crate) fn refresh_prd_note(&self, draft: &NoteDraft) -> Result<Outcome> {
        let engine = self.engine();
        let facts = &self.judged.facts;
        self.annotate(vec![Event::Noted { fingerprint: draft.fingerprint.clone(), text: draft.body.clone() }])?;
        engine.under_operation(Operation::Note, facts.location(), |held| {
            engine
                .source()?
                .put_note(
                    held.confirm()?,
                    &facts.id,
                    &draft.text(engine.config().signature, facts.now),
                    draft.replace.as_deref(),
                )
                .map(|()| Outcome::Noted)
        })
    }
}
