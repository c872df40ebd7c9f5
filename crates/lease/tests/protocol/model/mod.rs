//! Every order in which two machines can take, write, lose and finish one lease, checked with `stateright`.
//!
//! There is no second description of the protocol. A state is a list of acts, played on the shipped [`Leases`] and
//! [`Held`](shiftwork_lease::Held), and two states are one if their [`Shape`]s are. Clocks are as wrong as they can be:
//! any machine may find any lease expired at any time.
//!
//! [`Leases`]: shiftwork_lease::Leases

mod audit;
mod world;

use std::hash::{Hash, Hasher};

use stateright::{Checker, Model, Property};

use audit::{Coverage, Findings, Invariant};
use world::{Act, Shape, World};

/// Enough to meet each [`Coverage`]. `SHIFTWORK_MODEL_DEPTH=99` goes on until no new state turns up.
const DEPTH: usize = 5;

#[derive(Debug, Clone)]
struct State {
    acts: Vec<Act>,
    shape: Shape,
    next: Vec<Act>,
    /// Of the last act.
    findings: Findings,
}

impl State {
    fn after(acts: Vec<Act>) -> Self {
        let mut world = World::new();
        let findings = acts.split_last().map_or_else(Findings::default, |(last, earlier)| {
            earlier.iter().for_each(|act| drop(world.play(*act)));
            audit::audit(&mut world, *last)
        });
        Self { shape: world.shape(), next: world.acts(), findings, acts }
    }
}

impl PartialEq for State {
    fn eq(&self, other: &Self) -> bool {
        (&self.shape, &self.findings) == (&other.shape, &other.findings)
    }
}

impl Hash for State {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (&self.shape, &self.findings).hash(hasher);
    }
}

struct Protocol {
    depth: usize,
}

impl Model for Protocol {
    type State = State;
    type Action = Act;

    fn init_states(&self) -> Vec<State> {
        vec![State::after(vec![])]
    }

    fn actions(&self, state: &State, actions: &mut Vec<Act>) {
        if state.acts.len() < self.depth && state.findings.broken.is_empty() {
            actions.extend(&state.next);
        }
    }

    fn next_state(&self, state: &State, act: Act) -> Option<State> {
        Some(State::after([&state.acts[..], &[act]].concat()))
    }

    fn properties(&self) -> Vec<Property<Self>> {
        macro_rules! always {
            ($law:ident) => {
                Property::always(stringify!($law), |_, state: &State| !state.findings.broken.contains(&Invariant::$law))
            };
        }
        macro_rules! sometimes {
            ($sight:ident) => {
                Property::sometimes(stringify!($sight), |_, state: &State| {
                    state.findings.sight == Some(Coverage::$sight)
                })
            };
        }
        vec![
            always!(OnlyTheHolderWrites),
            always!(BranchMovesWithTheLease),
            always!(PhasesFollowTheTable),
            always!(NothingIsForgotten),
            always!(AnswersAreTrue),
            always!(HolderIsNeverLockedOut),
            sometimes!(DeposedHolderRefused),
            sometimes!(LateWriteAdopted),
            sometimes!(SecondLifeArchived),
        ]
    }
}

#[test]
fn no_order_of_steals_crashes_and_late_pushes_breaks_the_protocol() {
    let depth = std::env::var("SHIFTWORK_MODEL_DEPTH").map_or(DEPTH, |depth| depth.parse().unwrap());
    let checker = Protocol { depth }.checker().spawn_bfs().join();
    println!(
        "{} states, {} acts, depth {}",
        checker.unique_state_count(),
        checker.state_count(),
        checker.max_depth() - 1
    );
    checker.assert_properties();
}
