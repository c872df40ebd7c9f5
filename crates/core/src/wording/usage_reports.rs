//! Which limits hold for an agent.

use crate::rules::usage_reports::{Reported, UsageReports};

pub fn supported_limits(agent: &str, reports: UsageReports) -> String {
    let line = |unit: &str, prefix: &str, reported| match reported {
        Reported::Live => format!("- limits on {unit} hold, since it reports them as it works"),
        Reported::AtEnd => format!(
            "- {prefix}_per_run cannot stop it, since it reports {unit} only as a run ends. {prefix}_per_item and \
             {prefix}_per_day hold between runs"
        ),
        Reported::Never => format!("- limits on {unit} do not hold, since it reports no total"),
        Reported::Unknown => format!("- limits on {unit} hold only if it reports them"),
    };
    let tokens = line("tokens", "tokens", reports.tokens);
    let dollars = line("dollars", "usd", reports.usd);
    format!("limits on time and runs hold for {agent}\n{tokens}\n{dollars}")
}

pub fn unsupported_limits_fix(keys: &[&str]) -> String {
    let keys = Vec::from_iter(keys.iter().map(|key| format!("limits.{key}"))).join(", ");
    format!("Do not rely on {keys}. Bound this agent with agent.timeout, limits.runs_per_item and limits.runs_per_day.")
}
