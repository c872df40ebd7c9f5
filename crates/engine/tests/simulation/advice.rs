//! The person in the morning, who mends what they are told of and does what `why` advises.

use std::time::Duration;

use shiftwork_core::prd::PrdRole;
use shiftwork_core::role::Role;
use shiftwork_core::rules::{Hold, Verdict, Wait};
use shiftwork_engine::{Case, Engine, Overview};
use shiftwork_lease::refs;

use crate::agent::Difficulty;
use crate::coverage::stop;
use crate::obstacles::Obstacle;
use crate::story::Story;
use crate::world::POLL;

/// An hour passes in steps of this length.
const NAP: Duration = Duration::from_mins(10);
/// The time that the fleet gets between two of them.
const AWAKE: Duration = POLL.saturating_mul(4);

fn look(person: &Engine) -> Overview {
    person.overview(&Role::WORKING, &PrdRole::WORKING).expect("the person's machine has no faults")
}

impl Story<'_> {
    fn let_pass(&self, naps: u32) {
        for _ in 0..naps {
            self.pause(AWAKE);
            // A process that is frozen in the middle of a step would lose its lease.
            for _ in 0..100 {
                if self.simulation.world().machines.iter().all(|machine| machine.disk.locks.is_empty()) {
                    break;
                }
                self.pause(Duration::from_secs(1));
            }
            self.sleep(NAP);
        }
        self.pause(AWAKE);
    }

    /// Whatever still fails after an hour is listed and has been told of, and is not told of again. Then it is mended.
    pub fn outlast_obstacle(&self, person: &Engine) {
        let Some(obstacle) = self.simulation.world().obstacles.standing.filter(|it| it.needs_person()) else { return };
        self.let_pass(1);
        let met_at_first = self.simulation.world().obstacles.met.take().is_some();
        self.let_pass(5);
        let told = self.simulation.world().obstacles.notices;
        let overview = look(person);
        let met_since = self.simulation.world().obstacles.met.take().is_some();
        self.let_pass(3);

        let mut world = self.simulation.world();
        if met_at_first && met_since && world.obstacles.met.is_some() {
            world.count(stop::LASTING_REFUSAL);
            let is_retried = |case: &Case| matches!(case.judged.verdict, Verdict::Wait(Wait::Running { .. }));
            let is_listed = overview.fleet.pauses.iter().any(|pause| pause.scope.starts_with("new-work"))
                || overview.cases.iter().any(|case| case.failure.is_some() || is_retried(case));
            let is_told_again = world.obstacles.notices > told;
            world.require(is_listed, format_args!("P11: {obstacle:?} has stood for an hour, and is not listed"));
            let marks =
                world.remote.refs.iter().filter(|(name, _)| name.starts_with(&format!("{}failing/", refs::OPS)));
            let mut writers = marks.map(|(_, mark)| world.remote.commit(mark).process);
            // Its writer died between the mark and the hook.
            let is_lost = writers.any(|process| world.processes[&process].dead);
            world.require(told > 0 || is_lost, format_args!("P11: nobody is told of {obstacle:?} within an hour"));
            world.require(!is_told_again, format_args!("P11: a person is told of {obstacle:?} again"));
        }
        if obstacle == Obstacle::BrokenMachine {
            let is_others =
                |case: &Case| matches!(&case.hold, Some(Hold::Paused(pause)) if pause.scope.starts_with("new-work"));
            world.require(!overview.cases.iter().any(is_others), "P11: one machine's fault pauses another");
        }
        world.obstacles.standing = None;
        world.log("PERSON mends the obstacle");
        drop(world);
        self.let_pass(2);
    }

    /// Gives the cases that a person has acted on. Items that are a colleague's or a stranger's are left alone.
    pub fn follow_advice(&self, person: &Engine) -> Vec<Case> {
        let mut cases = look(person).cases;
        let mut world = self.simulation.world();
        world.items.values_mut().for_each(|entry| entry.difficulty = Difficulty::Easy);
        world.only_pushes_are_pending = false;
        world.aimed_strikes_left = 0;
        let is_paused = |case: &Case| matches!(case.hold, Some(Hold::Paused(_)));
        cases.retain(|case| {
            (case.explain().needs_person || is_paused(case)) && !world.items[&case.judged.facts.id].foreign
        });
        drop(world);
        cases.retain(|case| self.act_on(person, case));
        cases
    }

    fn act_on(&self, person: &Engine, case: &Case) -> bool {
        let facts = &case.judged.facts;
        let id = &facts.id;
        let next = case.explain().next.unwrap_or_default();
        let verb = next.split(' ').nth(1).unwrap_or_default();
        let mut world = self.simulation.world();
        world.log(format_args!("PERSON follows the advice on {id}: {next}"));
        if let Some(draft) = case.drafts.first() {
            // A ticket that a late write made twice is for a person to close.
            if world.items[draft].is_parent() || world.has_twin(&world.items[draft]) {
                return false;
            }
            world.queue_by_command(draft);
        }
        let blockers = facts.blockers.iter().flat_map(|blockers| &blockers.all);
        let staged: Vec<_> = blockers.filter(|blocker| matches!(blocker.role, Ok(Role::Done(_)))).collect();
        if verb == "why" && !staged.is_empty() {
            world.release();
            // A late write gave these their role, so there is no change to follow.
            let unmerged: Vec<_> = staged.iter().filter(|blocker| !world.is_merged(&blocker.id)).collect();
            unmerged.iter().for_each(|blocker| world.person_moves(&blocker.id, Role::Closed));
            return true;
        }
        match case.judged.verdict {
            // Its parent comes first.
            Verdict::Wait(Wait::InReview(..)) => return false,
            Verdict::Wait(Wait::NotMerged(..)) => {
                drop(world);
                self.merge_by_hand(person);
                return self.simulation.world().is_merged(id);
            }
            _ => {}
        }
        if matches!(verb, "retry" | "answer") {
            world.free_by_command(id);
        } else if verb == "ready" && case.drafts.is_empty() {
            // A late write has left it open after its merge, and the person asks for more work.
            world.entry(id).requeued = true;
            world.free_by_command(id);
        }
        world.count(stop::ADVICE);
        drop(world);
        let done = match verb {
            "retry" => person.retry(&facts.subject, "member", false).map(drop),
            "answer" => person.answer(&facts.subject, "member", "Use CSV."),
            "task-work" => person.task_work(id).map(drop),
            "ready" => person.make_ready(case.drafts.first().unwrap_or(id)),
            "resume" => person.resume("member").and_then(|_| person.forget_red_bases()).map(drop),
            // No command mends a PRD whose tickets were all dropped, or a parent that has none.
            _ if matches!(&case.judged.verdict, Verdict::Wait(Wait::Container { open, .. } | Wait::Ticketed(open)) if open.is_empty()) =>
            {
                return false;
            }
            _ => Err(shiftwork_core::Error::failed("there is no such advice")),
        };
        // What the person has mended may have set the item moving already.
        let is_moving = done.as_ref().is_err_and(|error| error.marker().is_some());
        self.simulation
            .world()
            .require(done.is_ok() || is_moving, format_args!("P11: `{next}` fails for {id}: {done:?}"));
        true
    }

    /// `advised` are as they were before the advice was followed.
    pub fn check_moved(&self, person: &Engine, advised: &[Case]) {
        let cases = look(person).cases;
        let mut world = self.simulation.world();
        for before in advised {
            let id = &before.judged.facts.id;
            let entries = |case: &Case| case.judged.record.as_ref().map(|record| record.ledger.entries().to_vec());
            let has_moved = cases.iter().find(|case| case.judged.facts.id == *id).is_none_or(|after| {
                let known = entries(before).map_or(0, |entries| entries.len());
                let is_step = |event: &shiftwork_lease::Event| matches!(event, shiftwork_lease::Event::Resumed { .. });
                let has_resumed =
                    entries(after).is_some_and(|all| all.iter().skip(known).any(|entry| is_step(&entry.event)));
                has_resumed || after.explain().reason != before.explain().reason
            });
            world.require(has_moved, format_args!("P11: {id} stays as it is after `{:?}`", before.explain().next));
        }
        let is_step = |name: &&String| name.starts_with(&format!("{}failing/", refs::OPS));
        let marks: Vec<_> = world
            .remote
            .refs
            .keys()
            .filter(is_step)
            .filter_map(|name| world.remote.at(name))
            .map(|mark| mark.ledger())
            .collect();
        let is_stale = |ledger: &shiftwork_lease::Ledger| matches!(ledger.entries().last().map(|entry| &entry.event), Some(shiftwork_lease::Event::Failing(failure)) if shiftwork_core::rules::failure::subject(failure).is_some());
        world.require(!marks.iter().any(is_stale), "P11: a step is still marked as failing when all is at rest");
    }
}
