//! What Claude's requests cost, for a run that does not live to say so itself.

use serde_json::Value;

use super::dialect::tokens;

/// Dollars for a million tokens of input, as Claude Code 2.1.358 counts the newest model of each family.
const FAMILIES: [(&str, f64); 4] = [("haiku", 1.0), ("sonnet", 2.0), ("fable", 10.0), ("mythos", 10.0)];
/// Opus's, which the CLI also uses by default.
const OTHER: f64 = 4.0;
/// Each kind of token, as a multiple of the price of input.
const WEIGHTS: [(&str, f64); 4] = [
    ("input_tokens", 1.0),
    ("output_tokens", 5.0),
    ("cache_read_input_tokens", 0.05),
    ("cache_creation_input_tokens", 1.25),
];

pub fn estimate(model: &str, usage: &Value) -> f64 {
    let price = FAMILIES.iter().find(|(family, _)| model.contains(family)).map_or(OTHER, |(_, price)| *price);
    WEIGHTS.iter().map(|(kind, weight)| tokens(usage, &[kind]) as f64 * weight).sum::<f64>() * price / 1e6
}
