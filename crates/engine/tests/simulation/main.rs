//! The real engine over in-memory ports, with faults and people drawn from a seed.
//!
//! `SEEDS=0..100000` picks the seeds. `SEEDS=17` replays one and prints its story.

mod agent;
mod disk;
mod forge;
mod git;
mod people;
mod promises;
mod story;
mod tracker;
mod turns;
mod vendor;
mod world;

use std::collections::BTreeMap;
use std::ops::Range;

use parking_lot::Mutex;

const USUAL: Range<u64> = 0..1000;
/// After this many broken seeds the rest are left out.
const ENOUGH: usize = 20;

fn seeds() -> Range<u64> {
    let Ok(text) = std::env::var("SEEDS") else { return USUAL };
    let number = |text: &str| text.parse().expect("SEEDS is a number, or a range such as 0..1000");
    text.split_once("..").map_or_else(|| number(&text)..number(&text) + 1, |(from, to)| number(from)..number(to))
}

#[test]
fn every_promise_holds_through_a_storm_and_everything_comes_to_rest() {
    let (seeds, alone) = (Mutex::new(seeds()), seeds().count() == 1);
    let (counts, broken) = (Mutex::new(BTreeMap::<_, u64>::new()), Mutex::new(BTreeMap::new()));
    let tell_the_rest = || {
        for seed in std::iter::from_fn(|| seeds.lock().next()).take_while(|_| broken.lock().len() < ENOUGH) {
            let (record, trace) = story::tell(seed);
            trace.iter().filter(|_| alone).for_each(|line| println!("{line}"));
            record.counts.into_iter().for_each(|(what, count)| *counts.lock().entry(what).or_default() += count);
            broken.lock().extend(record.broken.into_iter().take(1).map(|promise| (seed, promise)));
        }
    };
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().unwrap().get() {
            scope.spawn(tell_the_rest);
        }
    });
    let (counts, broken) = (counts.into_inner(), broken.into_inner());
    counts.iter().for_each(|(what, count)| println!("{count:>9} {what}"));
    assert!(broken.is_empty(), "replay one with SEEDS=<seed>: {broken:#?}");
    let reached = ["items done", "takeovers", "tickets", "late pushes", "clock jumps", "withdrawals and blocks"];
    assert!(alone || reached.iter().all(|what| counts.contains_key(what)), "the stories are too tame");
}

#[test]
fn rare_stories_keep_every_promise() {
    let stories = [
        (10805, "a claim lands when all else is at rest"),
        (28505, "an item is withdrawn while its question is researched"),
        (40576, "an operation lease outlives its holder"),
        (42181, "a person blocks an item between a crash and the takeover"),
        (48876, "a claim that was sent twice lands again after the archive"),
        (58256, "a role lands after the close-out"),
        (66288, "a ticket is moved back to draft before its release is recorded"),
        (83870, "a parent gets its done label, and the reply is lost"),
    ];
    for (seed, story) in stories {
        assert_eq!(story::tell(seed).0.broken, [""; 0], "{story}");
    }
}

#[test]
fn a_seed_replays_exactly() {
    for seed in 0..20 {
        assert_eq!(story::tell(seed).1, story::tell(seed).1, "seed {seed}");
    }
    assert_ne!(story::tell(0).1, story::tell(1).1);
}
