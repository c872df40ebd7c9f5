use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};
use shiftwork_core::config::Span;
use shiftwork_core::pull::PullState;
use shiftwork_core::role::Role;
use shiftwork_core::rules::{Step, Verdict, repair};
use shiftwork_lease::ledger::Cause;
use shiftwork_lease::{Liveness, Phase};

use crate::case::*;

fn role() -> impl Strategy<Value = Role> {
    use Role::*;
    select(vec![
        Ready,
        Claimed,
        Claimed,
        Review,
        Blocked,
        Blocked,
        Blocked,
        Done("status:on-dev".into()),
        Closed,
        Dropped,
        Mixed,
        Other,
    ])
}

prop_compose! {
    fn any_case()(
        role in role(),
        files in any::<bool>(),
        phase in proptest::option::of(select(Phase::ALL.to_vec())),
        live in proptest::bool::weighted(0.2),
        cause in select(vec![Cause::Ambiguity, Cause::Question, Cause::Limit, Cause::Failures, Cause::Person, Cause::Taken]),
        pull in proptest::option::of(select(vec![PullState::Open, PullState::Merged, PullState::Closed])),
        blockers in proptest::collection::vec(proptest::option::weighted(0.9, role()), 0..3),
        children in proptest::option::weighted(0.2, proptest::collection::vec(role(), 1..3)),
        comments in proptest::collection::vec((select(vec![member(), stranger(), us()]), 1..200u64), 0..3),
        assigned in proptest::bool::weighted(0.2),
        stale_hours in select(vec![0, 1, 24]),
    ) -> Case {
        let mut case = item(role).with(|case| {
            if files {
 case.capabilities = shiftwork_core::ports::Capabilities::files(case.capabilities.names.clone());
}
            case.config.intake.repair.stale_after = Span::seconds(stale_hours * 3600);
            if assigned { case.item().assignees.push("colleague".into()); }
        });
        case = match phase {
            Some(Phase::Blocked) => case.stopped(cause),
            Some(Phase::AwaitingReview) => case.parked(Phase::AwaitingReview),
            Some(held) => case.lease(held, if live { Liveness::Live } else { EXPIRED }),
            None => case,
        };
        case = pull.into_iter().fold(case, |case, state| case.pull(state, |_| ()));
        case = blockers.into_iter().fold(case, |case, role| case.blocker(role.ok_or("unreadable")));
        case = children.into_iter().flatten().fold(case, Case::child);
        comments.into_iter().fold(case, |case, (author, hours)| case.comment(author, "Words.", hours))
    }
}

fn repair_of(case: &Case) -> Option<Step> {
    if !repair::is_candidate(&case.facts, &case.capabilities) {
        return None;
    }
    repair::due(&case.verdict()).map(|(step, _)| step.clone())
}

proptest! {
    #![proptest_config(Config { cases: 3000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn repair_never_writes_to_a_state_that_people_own(case in any_case()) {
        let role = case.facts.role(&case.capabilities);
        if role == Role::Ready || !role.is_working() {
            // An archive writes only our own lease, and a close-out follows a person's merge.
            prop_assert!(matches!(repair_of(&case), None | Some(Step::Withdraw | Step::Discard | Step::CloseOut(_))));
            prop_assert!(case.facts.lease.is_some() || repair_of(&case).is_none());
        }
    }

    #[test]
    fn no_step_writes_ready(case in any_case()) {
        let to_people = matches!(case.verdict(), Verdict::Do(Step::RollUp { role: Role::Ready | Role::Other, .. }));
        prop_assert!(!to_people);
    }

    #[test]
    fn a_colleagues_item_and_a_live_lease_are_never_repaired(case in any_case()) {
        let theirs = case.facts.lease.as_ref().map_or(!case.facts.item.as_ref().unwrap().assignees.is_empty(), |lease| lease.liveness == Liveness::Live);
        // A task file has no assignees, so its parent closes whatever this case says of them.
        prop_assert!(!theirs || repair_of(&case).is_none() || (case.capabilities.derives_role && case.facts.lease.is_none()));
    }

    #[test]
    fn a_second_cycle_over_an_unchanged_blocked_item_writes_nothing(case in any_case()) {
        if matches!(repair_of(&case), Some(Step::Note(_))) {
            prop_assert_eq!(repair_of(&case.noted(0)), None);
        }
    }

    #[test]
    fn no_agent_gets_a_container_or_starts_on_an_item_with_an_open_blocker(case in any_case()) {
        if let (Verdict::Do(Step::Work { .. }), None) = (case.verdict(), &case.facts.lease) {
            prop_assert!(case.facts.children.unwrap().iter().all(|child| child.role == Some(Role::Dropped)));
            prop_assert!(case.facts.blockers.unwrap().all.iter().all(|blocker| matches!(blocker.role, Ok(Role::Closed | Role::Dropped))));
        }
    }
}
