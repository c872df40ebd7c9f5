//! Which variables a job needs. Their values never enter a plan.

use serde::Serialize;

use crate::Config;
use crate::config::AgentKind;

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Credential {
    /// Such as `github` or `claude`.
    pub vendor: &'static str,
    /// Any one will do. The first is the usual one.
    pub variables: &'static [&'static str],
    /// The config has a `token_command` that stands in for the variable.
    pub has_command: bool,
    /// An agent's. On the user's own machine its login stands in for the variable.
    pub for_agent: bool,
}

pub fn credentials(config: &Config) -> Vec<Credential> {
    let forge = ["local", "github", "gitea"][config.forge as usize];
    let in_use = [config.tracker.as_str(), forge, config.source.map_or("", |source| source.as_str())];
    let vendors: [(_, &[&str], &'static [&str], _); 5] = [
        ("github", &["github"], &["GH_TOKEN", "GITHUB_TOKEN"], &config.github.token_command),
        ("gitea", &["gitea"], &["GITEA_TOKEN"], &config.gitea.token_command),
        (
            "atlassian",
            &["jira", "confluence"],
            &["ATLASSIAN_API_TOKEN", "JIRA_API_TOKEN"],
            &config.atlassian.token_command,
        ),
        ("linear", &["linear"], &["LINEAR_API_KEY"], &config.linear.token_command),
        ("notion", &["notion"], &["NOTION_API_TOKEN"], &config.notion.token_command),
    ];
    let vendors = vendors.into_iter().filter(|(_, kinds, ..)| kinds.iter().any(|kind| in_use.contains(kind))).map(
        |(vendor, _, variables, command)| Credential {
            vendor,
            variables,
            has_command: command.is_some(),
            for_agent: false,
        },
    );
    let jobs = config.agent.jobs.keys().copied().chain([crate::job::Job::Implement]);
    let kinds: Vec<_> = jobs.map(|job| config.agent.for_job(job).kind).chain(config.agent.kind).collect();
    let agents: [(_, &'static [&str]); 2] = [
        (AgentKind::Claude, &["ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN"]),
        (AgentKind::Codex, &["CODEX_API_KEY", "OPENAI_API_KEY"]),
    ];
    let agents = agents.into_iter().filter(|(kind, _)| kinds.contains(kind)).map(|(kind, variables)| Credential {
        vendor: kind.as_str(),
        variables,
        has_command: false,
        for_agent: true,
    });
    vendors.chain(agents).collect()
}
