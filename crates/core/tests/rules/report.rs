use jiff::Timestamp;
use jiff::tz::{self, TimeZone};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::json;
use shiftwork_core::report::{Report, Totals};
use shiftwork_lease::ledger::{Block, Cause, Finished, Revert, Round, RunOutcome, Usage};
use shiftwork_lease::{CloneId, Event, Ledger, Oid, PrNumber, Record, Subject};

use crate::case::hours_ago;

#[derive(Debug, Clone, Copy, PartialEq)]
enum End {
    Waiting,
    Merged,
    Reverted,
    Rejected,
    Dropped,
}

/// A first run, then a round for each further one. Each takes an hour, and is followed by an hour's wait.
#[derive(Debug, Clone)]
struct Life {
    began: u64,
    /// The agent and the tokens of each.
    runs: Vec<(u8, u64)>,
    end: End,
}

impl Life {
    fn run_ends(&self) -> impl Iterator<Item = (Timestamp, u64)> {
        (0..).zip(&self.runs).map(|(at, (_, tokens))| (hours_ago(self.began - at * 2 - 1), *tokens))
    }

    fn ended(&self) -> Timestamp {
        hours_ago(self.began - self.runs.len() as u64 * 2)
    }

    fn record(&self) -> Record {
        let mut ledger = Ledger::default();
        let pr = PrNumber(1);
        for (run, ((ended, tokens), (agent, _))) in (1..).zip(self.run_ends().zip(&self.runs)) {
            let (job, agent) = (if run == 1 { "implement" } else { "respond" }.into(), format!("agent-{agent}"));
            let started =
                Event::RunStarted { run, job, agent, model: None, owner: "a".into(), clone: CloneId::new("a") };
            ledger.append(ended - std::time::Duration::from_hours(1), started);
            let usage = Usage { tokens, usd: tokens as f64 / 4.0 };
            ledger.append(ended, Event::RunSpent { run, usage: Usage { tokens: 1, usd: 1.0 } });
            ledger.append(ended, Event::RunEnded { run, outcome: RunOutcome::Done, usage, summary: String::new() });
            let round =
                (run > 1).then(|| Round { key: run.to_string(), bots_only: false, replies: vec![], resolves: false });
            let finished: Finished =
                serde_json::from_value(json!({"head": "a", "title": "A", "summary": "", "round": round})).unwrap();
            ledger.append(ended, Event::Finished(finished));
            ledger.append(ended, Event::Delivered { pr, handled: vec![] });
        }
        let closed = |pr| Event::Closed { pr, head: None, note: String::new() };
        let revert = Revert { item: "T-1".parse().unwrap(), branch: "main".into(), commit: Oid::new("b") };
        let carried = Event::Carried { usage: Usage { tokens: 9, usd: 9.0 }, runs: 1 };
        let ends = match self.end {
            End::Waiting => vec![],
            End::Merged => vec![closed(Some(pr)), carried],
            End::Reverted => vec![closed(Some(pr)), Event::Reverted(revert)],
            End::Rejected => vec![Event::Blocked(Block::new(Cause::PullClosed, "No."))],
            End::Dropped => vec![closed(None)],
        };
        ends.into_iter().for_each(|event| ledger.append(self.ended(), event));
        let is_archived = !matches!(self.end, End::Waiting | End::Rejected);
        let lease = json!({
            "sdlc_version": 1, "lease_kind": "task", "lease_id": "life", "lease_token": "token", "task_id": "T-1",
            "owner": "a", "phase": "awaiting-review", "claimed_at": hours_ago(self.began), "pr_number": pr,
            "archived_at": is_archived.then(|| self.ended()),
        });
        let subject = Subject::Item("T-1".parse().unwrap());
        Record { subject, tip: Oid::new("c"), lease: serde_json::from_value(lease).unwrap(), ledger }
    }
}

fn life() -> impl Strategy<Value = Life> {
    let end = prop::sample::select(vec![End::Waiting, End::Merged, End::Reverted, End::Rejected, End::Dropped]);
    (10..100u64, prop::collection::vec((0..3u8, 0..1000u64), 1..5), end).prop_map(|(began, runs, end)| Life {
        began,
        runs,
        end,
    })
}

fn figures(totals: &Totals) -> [u64; 8] {
    let Totals { merged, reverted, rejected, first_time, rounds, runs, spent, .. } = *totals;
    [
        merged.into(),
        reverted.into(),
        rejected.into(),
        first_time.into(),
        rounds.into(),
        runs.into(),
        spent.tokens,
        (spent.usd * 4.0) as u64,
    ]
}

fn sum<'t>(parts: impl Iterator<Item = &'t Totals>) -> [u64; 8] {
    parts.map(figures).fold([0; 8], |sum, part| std::array::from_fn(|at| sum[at] + part[at]))
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn the_totals_equal_the_ledgers(lives in prop::collection::vec(life(), 0..12), back in 0..110u64, offset in -12..13i8) {
        let since = hours_ago(back);
        let records: Vec<_> = lives.iter().map(Life::record).collect();
        let report = Report::of(&records, (since, hours_ago(0)), &TimeZone::fixed(tz::offset(offset)));

        let ended = |ends: &'static [End]| lives.iter().filter(move |life| ends.contains(&life.end) && life.ended() >= since);
        let merged = || ended(&[End::Merged, End::Reverted]);
        let runs: Vec<_> = lives.iter().flat_map(Life::run_ends).filter(|(at, _)| *at >= since).collect();
        let tokens: u64 = runs.iter().map(|(_, tokens)| tokens).sum();
        let counts = [
            merged().count(),
            ended(&[End::Reverted]).count(),
            ended(&[End::Rejected, End::Dropped]).count(),
            merged().filter(|life| life.runs.len() == 1).count(),
            lives.iter().flat_map(|life| life.run_ends().skip(1)).filter(|(at, _)| *at >= since).count(),
            runs.len(),
        ];
        let expected = [&counts.map(|count| count as u64)[..], &[tokens, tokens]].concat();
        prop_assert_eq!(&figures(&report.totals)[..], &expected);
        prop_assert_eq!(&sum(report.by_agent.iter().map(|row| &row.totals))[..], &expected);
        prop_assert_eq!(&sum(report.days.iter().map(|day| &day.totals))[..], &expected);
        prop_assert_eq!(report.totals.waiting as usize, lives.iter().filter(|life| life.end == End::Waiting).count());
        let cost: u64 = merged().flat_map(|life| &life.runs).map(|(_, tokens)| tokens).sum();
        prop_assert_eq!(report.totals.usd_of_merged, cost as f64 / 4.0);
        // An hour after each run, and then until now if it is not over.
        let still_waiting = lives.iter().filter(|life| matches!(life.end, End::Waiting | End::Rejected));
        let more: i64 = still_waiting.map(|life| hours_ago(0).duration_since(life.ended().max(since)).as_hours()).sum();
        prop_assert_eq!(report.totals.seconds_waiting_for_people, (runs.len() as u64 + more as u64) * 3600);
    }
}
