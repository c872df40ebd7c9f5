//! What waits for a person, in the order that frees the most work.

use std::collections::{HashMap, HashSet};

use shiftwork_core::pull::{PullRequest, PullState};
use shiftwork_core::rules::{Verdict, Wait};
use shiftwork_engine::Case;
use shiftwork_lease::ItemId;

/// Counting stops here, so that a long chain costs no more than its length.
const MOST_COUNTED: usize = 200;

pub struct Waiting {
    /// Its place among the cases.
    pub at: usize,
    /// How many open items wait for it, directly or not.
    pub frees: usize,
}

/// For each item, the places of the cases that wait for it or are built on it.
pub fn dependants(cases: &[Case]) -> HashMap<&ItemId, Vec<usize>> {
    let mut dependants = HashMap::<_, Vec<_>>::new();
    for (at, case) in cases.iter().enumerate() {
        let facts = &case.judged.facts;
        let blockers = facts.blockers.iter().flat_map(|blockers| &blockers.all).map(|blocker| &blocker.id);
        let parent = facts.summary().and_then(|summary| summary.stack.parent.as_ref()).map(|parent| &parent.item);
        for id in HashSet::<_>::from_iter(blockers.chain(parent)) {
            dependants.entry(id).or_default().push(at);
        }
    }
    dependants
}

/// Among equals, the queue's own order holds.
pub fn of(cases: &[Case]) -> Vec<Waiting> {
    let dependants = dependants(cases);
    let frees = |start: usize| {
        let mut seen = HashSet::from([start]);
        let mut next = vec![start];
        while let Some(at) = next.pop().filter(|_| seen.len() <= MOST_COUNTED) {
            let waiting = dependants.get(&cases[at].judged.facts.id).into_iter().flatten();
            next.extend(waiting.filter(|other| seen.insert(**other)));
        }
        seen.len() - 1
    };
    let needy = (0..cases.len()).filter(|at| cases[*at].needs_person());
    let mut waiting: Vec<_> = needy.map(|at| Waiting { at, frees: frees(at) }).collect();
    waiting.sort_by_key(|it| std::cmp::Reverse(it.frees));
    waiting
}

/// Its pull request, if that is what a person should look at.
pub fn open_pull(case: &Case) -> Option<&PullRequest> {
    let pull = case.judged.facts.pull().ok().flatten();
    pull.filter(|pull| pull.state == PullState::Open && !takes_answer(case))
}

pub fn takes_answer(case: &Case) -> bool {
    matches!(case.judged.verdict, Verdict::Wait(Wait::Blocked(_))) || case.explain().verdict == "blocked"
}
