//! The real engine over in-memory ports, with faults and people drawn from a seed.
//!
//! `SEEDS=0..100000` picks the seeds. `SEEDS=17` replays one and prints its story.

mod advice;
mod agent;
mod aimed;
mod colleagues;
mod coverage;
mod disk;
mod endings;
mod forge;
mod git;
mod landing;
mod obstacles;
mod people;
mod promises;
mod story;
mod tracker;
mod turns;
mod vendor;
mod workflow;
mod world;

use std::collections::BTreeMap;
use std::ops::Range;

use parking_lot::Mutex;

use crate::coverage::{FOUND, PINNED};

/// With the system's allocator, a story takes a third longer.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const DEFAULT_SEEDS: Range<u64> = 0..1000;
/// After this many broken seeds the rest are left out.
const MAX_BROKEN: usize = 20;

fn chosen_seeds() -> Option<Range<u64>> {
    let text = std::env::var("SEEDS").ok()?;
    let number = |text: &str| text.parse::<u64>().expect("SEEDS is a number, or a range such as 0..1000");
    Some(match text.split_once("..") {
        Some((from, to)) => number(from)..number(to),
        None => number(&text)..number(&text) + 1,
    })
}

#[derive(Default, Clone, Copy)]
struct Total {
    times: u64,
    stories: u64,
}

#[derive(Default)]
struct Sweep {
    totals: BTreeMap<&'static str, Total>,
    /// The first promise that each seed broke.
    broken: BTreeMap<u64, String>,
}

fn sweep(seeds: Range<u64>) -> Sweep {
    let prints_story = seeds.end - seeds.start == 1;
    let seeds = Mutex::new(seeds);
    let sweep = Mutex::new(Sweep::default());
    let work = || {
        while sweep.lock().broken.len() < MAX_BROKEN {
            let Some(seed) = seeds.lock().next() else { return };
            let Ok((record, trace)) = std::panic::catch_unwind(|| story::run(seed)) else {
                sweep.lock().broken.insert(seed, "the story panicked".into());
                continue;
            };
            if prints_story {
                println!("{}", trace.join("\n"));
            }
            let mut sweep = sweep.lock();
            for (name, times) in record.counts {
                let total = sweep.totals.entry(name).or_default();
                total.times += times;
                total.stories += 1;
            }
            if let Some(promise) = record.broken.first() {
                sweep.broken.insert(seed, promise.clone());
            }
        }
    };
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().unwrap().get() {
            scope.spawn(work);
        }
    });
    sweep.into_inner()
}

#[test]
fn every_promise_holds_through_a_storm_and_everything_comes_to_rest() {
    let seeds = chosen_seeds().unwrap_or(DEFAULT_SEEDS);
    let stories = seeds.end - seeds.start;
    let Sweep { totals, broken } = sweep(seeds);
    println!("{:>9} {:>9}", "times", "stories");
    for (name, total) in &totals {
        println!("{:>9} {:>9} {name}", total.times, total.stories);
    }
    assert!(broken.is_empty(), "replay one with SEEDS=<seed>: {broken:#?}");

    // A share of fewer stories is mostly chance.
    if stories >= DEFAULT_SEEDS.end {
        for (name, expected) in coverage::expected_shares() {
            let share = totals.get(name).map_or(0, |total| total.stories) as f64 / stories as f64;
            assert!(share >= *expected.start(), "too few stories show `{name}`: {share}");
            assert!(share <= *expected.end(), "too many stories show `{name}`: {share}");
        }
    }
}

#[test]
fn pinned_seeds_show_their_event_and_keep_all_promises() {
    for (event, _, seed) in PINNED {
        let (record, _) = story::run(seed);
        assert_eq!(record.broken, [""; 0], "seed {seed}, pinned for `{event}`");
        assert!(
            record.counts.contains_key(event),
            "seed {seed} does not show `{event}`. For new seeds, run:\n\
             cargo test -p shiftwork-engine --test simulation -- --ignored --nocapture find_seeds_to_pin"
        );
    }
}

#[test]
fn seeds_that_once_showed_a_fault_keep_all_promises() {
    for (fault, seed) in FOUND {
        assert_eq!(story::run(seed).0.broken, [""; 0], "seed {seed}: {fault}");
    }
}

/// It starts after the default seeds, so that a pinned story adds to them.
#[test]
#[ignore = "prints the seeds for `PINNED` in coverage.rs"]
fn find_seeds_to_pin() {
    let mut found = BTreeMap::new();
    for seed in chosen_seeds().unwrap_or(DEFAULT_SEEDS.end..50_000) {
        let aimed_fault = story::aimed_fault(seed);
        let mut wanted = PINNED.to_vec();
        wanted.retain(|(event, fault, _)| aimed_fault == Some(*fault) && !found.contains_key(event));
        if wanted.is_empty() {
            continue;
        }
        let (record, _) = story::run(seed);
        for (event, ..) in wanted {
            if record.counts.contains_key(event) {
                found.insert(event, seed);
            }
        }
    }
    for (event, ..) in PINNED {
        match found.get(event) {
            Some(seed) => println!("{seed:>6} {event}"),
            None => println!("  none {event}"),
        }
    }
    assert_eq!(found.len(), PINNED.len(), "no seed shows some of the events");
}

#[test]
fn a_seed_replays_exactly() {
    // These run `review merge --approved` over several pull requests. An order that is left to chance shows in only
    // some of the tries.
    let bulk_merges = [169, 817, 1356].repeat(4);
    for seed in chosen_seeds().unwrap_or(0..20).chain(bulk_merges) {
        assert_eq!(story::run(seed).1, story::run(seed).1, "seed {seed}");
    }
    assert_ne!(story::run(0).1, story::run(1).1);
}
