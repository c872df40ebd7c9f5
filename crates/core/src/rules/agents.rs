//! Which agent does a job. `None` stands for that of `[agent]`.

use crate::Config;
use crate::item::Item;
use crate::job::Job;
use crate::role::same_name;
use crate::summary::LedgerSummary;
use crate::text::one_line;

const PREFIX: &str = "agent:";

/// The one that the item's label picks. The error says what is wrong with the label. In a project with no named agents,
/// such labels are its own.
pub fn labelled(item: &Item, config: &Config) -> Result<Option<String>, String> {
    let is_ours = |label: &&String| {
        !config.agents.is_empty() && config.intake.label.as_ref().is_none_or(|opt_in| !same_name(opt_in, label))
    };
    let wanted = item.labels.iter().filter(is_ours).filter_map(|label| {
        let (start, name) = label.split_at_checked(PREFIX.len())?;
        start.eq_ignore_ascii_case(PREFIX).then(|| name.trim_start_matches(':').trim())
    });
    let known = || Vec::from_iter(config.agents.keys().map(String::as_str)).join(", ");
    match Vec::from_iter(wanted)[..] {
        [] => Ok(None),
        [name] => match config.agents.keys().find(|known| same_name(known, name)) {
            Some(known) => Ok(Some(known.clone())),
            None => Err(format!(
                "its label asks for the agent `{}`, and the config has only {}; correct the label, or add that agent",
                one_line(name, 60),
                known()
            )),
        },
        _ => Err(format!("it has more than one `{PREFIX}` label; keep one")),
    }
}

/// A named agent does the item's own work. The other jobs keep their agents, so that the reviewer stays independent.
pub fn wanted(item: Option<&Item>, summary: Option<&LedgerSummary>, job: Job, config: &Config) -> Option<String> {
    let escalated = summary.and_then(|summary| summary.allowance.escalated_to.clone());
    let escalated = escalated.filter(|name| job.writes() && config.agents.contains_key(name));
    let name = escalated.or_else(|| labelled(item?, config).ok()?)?;
    (job.writes() || job == Job::Propose || config.agents[&name].jobs.contains_key(&job)).then_some(name)
}

/// The agent that gets a last attempt, if the failure that is about to be counted would block the item.
pub fn escalation(item: &Item, summary: &LedgerSummary, config: &Config) -> Option<String> {
    let allowance = &summary.allowance;
    if allowance.escalated_to.is_some() || allowance.failures_in_a_row + 1 < config.limits.failed_attempts {
        return None;
    }
    let own = labelled(item, config).ok()?;
    let stronger = config.named_agent(own.as_deref()).escalate_to.clone();
    stronger
        .filter(|name| Some(name) != own.as_ref() && super::limits::exhausted(summary, &config.limits, true).is_none())
}

/// `name`, and then those that stand in for it, in order.
pub fn with_fallbacks(name: Option<String>, config: &Config) -> Vec<Option<String>> {
    let mut chain = vec![name];
    while let Some(next) = chain.last().and_then(|last| config.named_agent(last.as_deref()).fallback.clone())
        && !chain.contains(&Some(next.clone()))
    {
        chain.push(Some(next));
    }
    chain
}
