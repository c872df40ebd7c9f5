//! Input for fuzzing a parser. `PROPTEST_CASES` and `PROPTEST_RNG_SEED` make a run longer, or another one.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

/// Characters that parsers trip over: wide ones, those that change length with their case, and invisible ones.
const AWKWARD: &[&str] = &[
    "é",
    "日",
    "🦀",
    "İ",
    "K",
    "ſ",
    "٣",
    "\u{a0}",
    "\u{85}",
    "\u{2028}",
    "\u{feff}",
    "\u{202e}",
    "\u{1b}[2J",
    "\t",
    "\0",
];

/// Where, how many bytes go, and what comes in their place.
type Edit = (Index, usize, Option<String>);

pub fn config() -> ProptestConfig {
    ProptestConfig { cases: 256, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() }
}

fn piece(pieces: &'static [&'static str]) -> impl Strategy<Value = String> {
    prop_oneof![
        20 => select(pieces).prop_map(String::from),
        2 => select(AWKWARD).prop_map(String::from),
        1 => any::<char>().prop_map(String::from),
    ]
}

/// Mostly `pieces` of the format's own syntax, in any order.
pub fn text(pieces: &'static [&'static str]) -> BoxedStrategy<String> {
    vec(piece(pieces), 0..24).prop_map(|pieces| pieces.concat()).boxed()
}

/// One of the good `samples`, with a few stretches cut out or replaced by `pieces`.
pub fn damaged(samples: &'static [&'static str], pieces: &'static [&'static str]) -> BoxedStrategy<String> {
    let edits = vec((any::<Index>(), select(&[0, 0, 1, 3, 9][..]), prop::option::weighted(0.8, piece(pieces))), 0..5);
    let damage = |(sample, edits): (&str, Vec<Edit>)| {
        edits.into_iter().fold(sample.to_owned(), |mut text, (at, length, with)| {
            let start = text.floor_char_boundary(at.index(text.len() + 1));
            text.replace_range(start..text.floor_char_boundary(start + length), &with.unwrap_or_default());
            text
        })
    };
    (select(samples), edits).prop_map(damage).boxed()
}

/// One of the good `samples`, with a few of its values replaced: by a part of any sample, or by something extreme.
pub fn damaged_json(samples: Vec<Value>) -> BoxedStrategy<Value> {
    let extremes =
        json!([null, true, false, 0, -1, 0.5, u64::MAX, i64::MAX, i64::MIN, f64::MAX, "", [], {}, [null], [[]]]);
    let parts: Vec<_> =
        samples.iter().flat_map(|it| pointers(it).into_iter().filter_map(|at| it.pointer(&at))).cloned().collect();
    let value = prop_oneof![
        select(parts),
        select(extremes.as_array().expect("a list").clone()),
        text(&["\n", " ", "a", "9", "`", "|", "\\"]).prop_map(Value::from),
    ];
    let damage = |(mut sample, edits): (Value, Vec<(Index, Value)>)| {
        for (at, with) in edits {
            let places = pointers(&sample);
            *sample.pointer_mut(at.get::<String>(&places)).expect("a place in it") = with;
        }
        sample
    };
    (select(samples), vec((any::<Index>(), value), 0..4)).prop_map(damage).boxed()
}

fn pointers(value: &Value) -> Vec<String> {
    let children: Vec<(String, &Value)> = match value {
        Value::Array(items) => items.iter().enumerate().map(|(at, item)| (at.to_string(), item)).collect(),
        Value::Object(fields) => fields.iter().map(|(key, field)| (key.clone(), field)).collect(),
        _ => vec![],
    };
    let below = children.iter().flat_map(|(key, it)| pointers(it).into_iter().map(move |at| format!("/{key}{at}")));
    below.chain([String::new()]).collect()
}
