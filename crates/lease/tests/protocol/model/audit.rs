//! Judging one act by what the remote held before and after it.

use shiftwork_lease::{LeaseError, Phase, Record, RefStore};

use super::world::{Act, BRANCH, World, Write, is_handed_back};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Invariant {
    /// P1. Anyone else must take the lease first, which changes its token.
    OnlyTheHolderWrites,
    /// P2.
    BranchMovesWithTheLease,
    PhasesFollowTheTable,
    /// Each commit is the child of the last, and the ledger has one entry for each push of the branch.
    NothingIsForgotten,
    /// A write that succeeds has landed, and one that fails has not.
    AnswersAreTrue,
    /// Its own late pushes do not stop a holder's legal write.
    HolderIsNeverLockedOut,
}

/// What the search must come across, or it has shown little.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Coverage {
    DeposedHolderRefused,
    LateWriteAdopted,
    SecondLifeArchived,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Findings {
    pub broken: Vec<Invariant>,
    pub sight: Option<Coverage>,
}

/// As docs/internals/leases.md has it.
fn leads_to(from: Phase, to: Phase) -> bool {
    use Phase::*;
    matches!(
        (from, to),
        (Claimed, Working | Blocked | Closing)
            | (Working | Responding, AwaitingReview | Blocked | Closing)
            | (AwaitingReview, Responding | Blocked | Closing)
            | (Blocked, Working | Responding | Closing)
            | (Closing, Blocked)
    )
}

pub fn audit(world: &mut World, act: Act) -> Findings {
    let live = world.subject.live_ref();
    let archive = world.subject.archive_ref();
    let tips = |world: &World| [&live, &archive, BRANCH].map(|name| world.tip(name));
    let believed = |at: usize| world.machines[at].held.as_ref().map(|held| held.lease());
    let (write, token) = match (act, &world.packet) {
        (Act::Send(at, write), _) => (Some(write), believed(at).map(|lease| lease.lease_token)),
        (Act::Land, Some(packet)) => (Some(packet.write), packet.token.clone()),
        _ => (None, None),
    };
    let sender = if let Act::Send(at, _) = act { Some(at) } else { None };
    let believed_phase = sender.and_then(believed).map(|lease| lease.phase);
    let was_behind = sender.is_some_and(|at| world.machines[at].link.tip(&live) != world.remote.tip(&live));
    let before = world.live();
    let [old_tip, old_archive, old_branch] = tips(world);

    let result = world.play(act);

    let [tip, new_archive, branch] = tips(world);
    let moved = tip != old_tip;
    let archived = new_archive != old_archive;
    let pushed = branch != old_branch;
    let after = if archived { world.witness.archived(&world.subject).unwrap() } else { world.live() };
    let is_take = matches!(write, Some(Write::Take(_)));
    let holding = before.as_ref().filter(|old| {
        Some(&old.lease.lease_token) == token.as_ref() && old.lease.phase.is_held() && !is_handed_back(old)
    });
    let step = if moved { before.as_deref().zip(after.as_deref()) } else { None };
    let entries = |record: &Record| record.ledger.entries().len();
    let is_child =
        |old: &Record, new: &Record| world.remote.history(&new.tip).unwrap().iter().nth_back(1).unwrap().oid == old.tip;
    let is_legal = |phase: Phase| match write {
        Some(Write::Move(to)) => leads_to(phase, to),
        Some(Write::Archive) => phase == Phase::Closing,
        _ => true,
    };
    let is_entitled = holding.is_some_and(|old| is_legal(old.lease.phase)) && believed_phase.is_some_and(is_legal);
    // An archive that it has not seen is a reason to look again.
    let may_retry = write == Some(Write::Archive) && matches!(result, Err(LeaseError::Moved { .. }));

    let laws = [
        (
            Invariant::OnlyTheHolderWrites,
            (!moved || is_take || holding.is_some())
                && step.is_none_or(|(old, new)| (old.lease.lease_token != new.lease.lease_token) == is_take),
        ),
        (Invariant::BranchMovesWithTheLease, !pushed || (moved && holding.is_some())),
        (
            Invariant::PhasesFollowTheTable,
            step.is_none_or(|(old, new)| {
                let from = old.lease.phase;
                let to = new.lease.phase;
                if archived { (from, to) == (Phase::Closing, Phase::Closing) } else { from == to || leads_to(from, to) }
            }),
        ),
        (
            Invariant::NothingIsForgotten,
            archived == (moved && tip.is_none())
                && step.is_none_or(|(old, new)| {
                    is_child(old, new)
                        && old.lease.lease_id == new.lease.lease_id
                        && entries(new) == entries(old) + usize::from(pushed)
                }),
        ),
        (Invariant::AnswersAreTrue, sender.is_none() || result.is_ok() == moved),
        (Invariant::HolderIsNeverLockedOut, !is_entitled || result.is_ok() || may_retry),
    ];
    let sights = [
        (
            Coverage::DeposedHolderRefused,
            write == Some(Write::Push) && matches!(result, Err(LeaseError::Conflict { .. })),
        ),
        (Coverage::LateWriteAdopted, pushed && was_behind),
        (Coverage::SecondLifeArchived, archived && old_archive.is_some()),
    ];
    Findings {
        broken: laws.into_iter().filter(|(_, holds)| !holds).map(|(law, _)| law).collect(),
        sight: sights.into_iter().find(|(_, seen)| *seen).map(|(sight, _)| sight),
    }
}
