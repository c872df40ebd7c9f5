use jiff::Timestamp;
use shiftwork_core::Config;
use shiftwork_core::config::{AgentKind, Limits};
use shiftwork_core::job::Job;
use shiftwork_core::role::Role::Claimed;
use shiftwork_core::rules::limits::{self, Pause, PauseScope, RunBudget};
use shiftwork_core::rules::review::PrVerdict;
use shiftwork_core::rules::{Fleet, Hold, Respond, Start, Step, select};
use shiftwork_lease::ledger::{RunOutcome, Usage};
use shiftwork_lease::{Event, ItemId, Ledger, Phase, PrNumber};

use crate::case::*;

fn usage(tokens: u64, usd: f64) -> Usage {
    Usage { tokens, usd }
}

/// Its one run has used this much, of 100 tokens and $10 for a run and 250 and $25 for the item.
fn having_used(tokens: u64, usd: f64) -> Case {
    let limits = Limits { tokens_per_run: 100, tokens_per_item: 250, ..Limits::default() };
    let case = item(Claimed).lease(Phase::Working, EXPIRED).with(|case| case.config.limits = limits);
    case.event(Event::RunSpent { run: 1, usage: usage(tokens, usd) })
}

fn failure(signature: &str) -> Event {
    Event::AttemptFailed { signature: signature.into(), reason: "No disk.".into(), machine: None }
}

fn work(start: Start) -> Step {
    Step::Work { start, agent: true }
}

#[test]
fn an_item_stops_at_each_of_its_limits() {
    check([
        ("just below", having_used(249, 24.9).event(failure("a")), "work TakeOver"),
        ("tokens", having_used(250, 0.0), "block Limit"),
        ("dollars", having_used(0, 25.0), "block Limit"),
        ("failures", having_used(0, 0.0).event(failure("a")).event(failure("b")), "block Failures"),
        ("finished work is still delivered", having_used(250, 25.0).finished(None), "work TakeOver"),
    ]);
}

#[test]
fn a_run_gets_the_lesser_of_its_own_limit_and_what_the_item_has_left() {
    for (case, most, limit) in
        [(having_used(150, 15.0), usage(100, 10.0), "run"), (having_used(200, 20.0), usage(50, 5.0), "item")]
    {
        let ceiling = RunBudget::for_next_run(case.ledger_summary(), &case.config.limits);
        assert_eq!(ceiling.usage, most);
        assert!(!ceiling.is_passed_by(most));
        for (over, unit) in [(most + usage(1, 0.0), "tokens"), (most + usage(0, 0.1), "usd")] {
            assert!(ceiling.is_passed_by(over));
            assert!(ceiling.block(over).reason.contains(&format!("{unit}_per_{limit}")));
        }
    }
    assert_eq!(limits::start_of_day(hours_ago(1)), hours_ago(12));
}

#[test]
fn the_pause_for_an_outage_doubles_up_to_a_bound() {
    let down = |run| Event::RunEnded {
        run,
        outcome: RunOutcome::Unavailable,
        usage: Usage::default(),
        summary: String::new(),
    };
    let after =
        |count: u32| (2..2 + count).fold(having_used(0, 0.0), |case, run| case.ran("implement").event(down(run)));
    assert_eq!(
        [1, 2, 3, 9].map(|count| limits::outage_pause(after(count).ledger_summary()).as_secs() / 60),
        [5, 10, 20, 160]
    );
}

#[test]
fn three_items_in_a_row_that_fail_alike_pause_the_fleet() {
    let signature = |id: &str, output: &str| limits::signature(Some(&id.parse().unwrap()), "the check failed", output);
    assert_eq!(signature("A-1", "Starting.\nA-1: 3 errors\n\n"), signature("B-1", "B-1: 12 errors"));
    assert_ne!(signature("A-1", "no disk\n\n"), signature("A-1", "no network\n\n"));
    // Newest first, an hour apart.
    let pauses = |events: Vec<(&str, Event)>, since| {
        let ledger = |((id, event), hours): ((&str, Event), u64)| {
            let mut ledger = Ledger::default();
            ledger.append(hours_ago(hours), event);
            (ItemId::new(id).unwrap(), ledger)
        };
        let ledgers: Vec<_> = events.into_iter().zip(1..).map(ledger).collect();
        let reason = limits::like_failures(
            ledgers.iter().map(|(id, ledger)| (id, ledger)),
            (std::ops::Bound::Excluded(hours_ago(since)), std::ops::Bound::Unbounded),
        );
        reason.inspect(|(_, reason)| assert!(reason.ends_with("No disk."))).is_some()
    };
    let around = |between| vec![("A", failure("x")), ("D", between), ("B", failure("x")), ("C", failure("x"))];
    assert!(pauses(around(Event::Outdated), 5));
    assert!(!pauses(around(Event::Outdated), 4));
    assert!(!pauses(around(failure("y")), 5));
    assert!(!pauses(around(Event::Delivered { pr: PrNumber(1), handled: vec![] }), 5));
    assert!(!pauses(vec![("A", failure("x")); 3], 5));
}

#[test]
fn a_pause_holds_until_its_time_or_until_it_is_lifted() {
    let paused = |until: Option<Timestamp>| Event::Paused { by: "a".into(), reason: "b".into(), until };
    let holds = |events: &[Event]| {
        let mut ledger = Ledger::default();
        events.iter().for_each(|event| ledger.append(hours_ago(5), event.clone()));
        Pause::in_force(&"fleet".parse().unwrap(), &ledger, hours_ago(1)).is_some()
    };
    assert!(holds(&[paused(None)]));
    assert!(holds(&[paused(Some(hours_ago(0)))]));
    assert!(!holds(&[paused(Some(hours_ago(1)))]));
    assert!(!holds(&[paused(None), Event::Unpaused { by: "a".into() }]));
}

#[test]
fn a_pause_stops_only_the_agent_and_the_machines_that_it_names() {
    let mut config = Config::default();
    config.agent.kind = Some(AgentKind::Claude);
    let stops = |scope: PauseScope| {
        let pauses = vec![Pause { scope: scope.key(), by: "a".into(), reason: "b".into(), until: None }];
        Fleet { owner: "pool/1".into(), pauses, ..Fleet::default() }.agent_for(None, Job::Implement, &config).is_err()
    };
    let on = |owner: &str| PauseScope::AgentOn("claude".into(), owner.into());
    assert!(stops(PauseScope::Fleet));
    assert!(stops(PauseScope::Agent("claude".into())));
    assert!(stops(on("pool/2")));
    assert!(!stops(PauseScope::Agent("codex".into())));
    assert!(!stops(on("laptop")));
}

#[test]
fn a_tick_finishes_answers_and_repairs_before_it_begins_and_only_while_there_is_room() {
    let respond = Step::Respond(Respond {
        pr: PrNumber(1),
        verdict: PrVerdict::CiFailed,
        start: None,
        agent: true,
        restacks: false,
    });
    let due = [
        ("new", work(Start::Ready)),
        ("plan", Step::Plan { start: Start::Ready, job: Some(Job::Plan) }),
        ("scope", Step::Scope { start: Start::Ready, agent: true }),
        ("clarify", Step::Clarify),
        ("take over", work(Start::TakeOver { idle_since: hours_ago(1) })),
        ("respond", respond),
        ("close out", Step::CloseOut(PrNumber(2))),
    ];
    let held = |jobs, open_prs, usd_today| {
        let case = item(shiftwork_core::role::Role::Ready)
            .with(|case| case.config.limits = Limits { jobs, open_prs, ..Limits::default() });
        let today = limits::Spend { usage: Usage { tokens: 0, usd: usd_today }, runs: 0 };
        let mut fleet = Fleet { busy: Some(0), today, ..Fleet::default() };
        let chosen = case.apply(|facts, policy| select(due.to_vec(), |_, step| fleet.admit(facts, step, policy)));
        Vec::from_iter(chosen.into_iter().filter_map(|(name, _, hold)| Some((name, hold?))))
    };
    assert_eq!(held(6, 2, 99.9), []);
    assert_eq!(held(6, 1, 0.0), [("scope", Hold::OpenPrs { count: 1 })]);
    assert_eq!(held(1, 2, 0.0), ["take over", "clarify", "new", "plan", "scope"].map(|name| (name, Hold::NoSlot)));
    assert_eq!(held(6, 2, 100.0).len(), 6);
    assert_eq!(
        [Start::Ready, Start::Freed, Start::Unblocked].map(|start| work(start).is_intake()),
        [true, true, false]
    );
}
