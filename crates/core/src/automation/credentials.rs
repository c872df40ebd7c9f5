//! Which variables a job needs. Their values never enter a plan.

use serde::Serialize;

use crate::Config;
use crate::config::{AgentKind, TOKENS};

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
    let in_use = TOKENS.iter().filter(|token| token.opens.iter().any(|name| config.uses(name)));
    let vendors = in_use.map(|token| Credential {
        vendor: token.table,
        variables: (token.variables)(config),
        has_command: (token.command)(config).is_some(),
        for_agent: false,
    });
    let kinds: Vec<_> = config.all_agents().map(|(_, agent)| agent.kind).collect();
    let agents: [(_, &'static [&str]); 5] = [
        (AgentKind::Claude, &["ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN", "ANTHROPIC_AUTH_TOKEN"]),
        (AgentKind::Codex, &["CODEX_API_KEY", "OPENAI_API_KEY"]),
        (AgentKind::OpenCode, &["OPENCODE_API_KEY", "ANTHROPIC_API_KEY", "OPENAI_API_KEY", "OPENROUTER_API_KEY"]),
        (AgentKind::Gemini, &["GEMINI_API_KEY"]),
        (AgentKind::Copilot, &["COPILOT_GITHUB_TOKEN"]),
    ];
    let agents = agents.into_iter().filter(|(kind, _)| kinds.contains(kind)).map(|(kind, variables)| Credential {
        vendor: kind.as_str(),
        variables,
        has_command: false,
        for_agent: true,
    });
    vendors.chain(agents).collect()
}
