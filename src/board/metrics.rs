//! The Prometheus text format. Every label value is a fixed word of ours.

use std::collections::BTreeMap;

use super::state::View;
use crate::daemon::DaemonStats;

fn family(name: &str, help: &str, samples: impl IntoIterator<Item = (String, f64)>) -> String {
    let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
    let samples: String =
        samples.into_iter().map(|(labels, value)| format!("shiftwork_{name}{labels} {}\n", value + 0.0)).collect();
    format!("# HELP shiftwork_{name} {help}\n# TYPE shiftwork_{name} {kind}\n{samples}")
}

fn one(name: &str, help: &str, value: f64) -> String {
    family(name, help, [(String::new(), value)])
}

fn by(label: &str, counts: BTreeMap<&str, u64>) -> Vec<(String, f64)> {
    counts.into_iter().map(|(word, count)| (format!("{{{label}=\"{word}\"}}"), count as f64)).collect()
}

pub fn render(view: &View, stats: Option<&DaemonStats>) -> String {
    let is_readable = view.fleet.error.is_none() && view.slow.is_none();
    let mut families = vec![one("fleet_readable", "Whether the last read of the fleet succeeded.", is_readable.into())];
    if let Some(overview) = view.fleet.value.as_ref().map(|fleet| &fleet.overview) {
        let mut verdicts = BTreeMap::new();
        let mut needy = overview.problems.len();
        for why in overview.cases.iter().map(|case| case.explain()) {
            *verdicts.entry(why.verdict).or_default() += 1;
            needy += usize::from(why.needs_person);
        }
        families.extend([
            family("items", "The fleet's open items, by verdict.", by("verdict", verdicts)),
            one("needs_person", "Items that only a person can move.", needy as f64),
            one("pauses", "Pauses in force.", overview.fleet.pauses.len() as f64),
            one("spend_today_usd", "The fleet's dollars since midnight UTC.", overview.fleet.today.usage.usd),
            one(
                "spend_today_tokens",
                "The fleet's tokens since midnight UTC.",
                overview.fleet.today.usage.tokens as f64,
            ),
        ]);
    }
    if let Some(counts) = stats.map(DaemonStats::counts) {
        families.extend([
            family("ticks_total", "This process's ticks, by result.", by("result", counts.ticks)),
            family("steps_total", "This process's steps, by outcome.", by("outcome", counts.steps)),
            one("jobs", "Steps that this process is in the middle of.", counts.jobs.len() as f64),
        ]);
    }
    families.concat()
}
