//! What a job on this machine gets of the shell in which it was set up.

use std::collections::BTreeMap;

use super::credentials;
use crate::Config;
use crate::config::NotifyConfig;
use crate::sandbox::variables::LOCATIONS;

pub type Variables = BTreeMap<String, String>;

/// Its path changes with each login, so the scheduler's own is the better one.
pub const SSH_AGENT: &str = "SSH_AUTH_SOCK";
const CONFIG_PREFIX: &str = "SHIFTWORK__";
/// They say where tools, their settings and the network are.
const SURROUNDINGS: &str = "PATH HOME USER SHELL LANG LC_ALL XDG_CONFIG_HOME XDG_DATA_HOME XDG_CACHE_HOME XDG_STATE_HOME \
    GIT_CONFIG_GLOBAL GIT_CONFIG_NOSYSTEM GIT_SSH_COMMAND GNUPGHOME GH_HOST GH_CONFIG_DIR \
    HTTP_PROXY HTTPS_PROXY NO_PROXY http_proxy https_proxy no_proxy ALL_PROXY all_proxy \
    ANTHROPIC_BASE_URL CLAUDE_CONFIG_DIR OPENAI_BASE_URL CODEX_HOME OPENCODE_CONFIG OPENCODE_CONFIG_DIR CARGO_HOME";

/// What to save for the jobs. `of_agents` names the variables that the agents' logins need. A token that `shell` lacks, and any variable that the user added, stays as it was `saved`.
pub fn variables_to_save(config: &Config, of_agents: &[String], shell: &Variables, mut saved: Variables) -> Variables {
    let credentials = credentials(config);
    let is_needed = |name: &String| {
        name.starts_with(CONFIG_PREFIX)
            || SURROUNDINGS.split(' ').chain([SSH_AGENT]).any(|known| known == name)
            || LOCATIONS.split(' ').any(|known| known == name)
            || name == NotifyConfig::VARIABLE
            || of_agents.contains(name)
            || [&config.agent].into_iter().chain(config.agents.values()).any(|agent| agent.pass_env.contains(name))
            || credentials
                .iter()
                .any(|credential| !credential.for_agent && credential.variables.contains(&name.as_str()))
    };
    let taken: Variables =
        (shell.clone().into_iter()).filter(|(name, value)| !value.is_empty() && is_needed(name)).collect();
    // An old token under the preferred name would hide a new one under the other.
    let renewed = credentials.iter().filter(|one| one.variables.iter().any(|name| taken.contains_key(*name)));
    let superseded: Vec<_> = renewed.flat_map(|credential| credential.variables).collect();
    saved.retain(|name, _| !name.starts_with(CONFIG_PREFIX) && !superseded.contains(&&name.as_str()));
    saved.extend(taken);
    saved
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::TrackerKind;

    fn variables(text: &str) -> Variables {
        text.split(' ')
            .filter_map(|pair| pair.split_once('='))
            .map(|(name, value)| (name.into(), value.into()))
            .collect()
    }

    #[test]
    fn only_what_the_config_needs_is_saved_and_a_new_token_replaces_the_old() {
        let config = Config { tracker: TrackerKind::GitHub, ..Config::default() };
        let save = |shell, saved| variables_to_save(&config, &[], &variables(shell), variables(saved));
        assert_eq!(save("PATH=a GH_TOKEN=b LINEAR_API_KEY=c AWS_SECRET=d", ""), variables("PATH=a GH_TOKEN=b"));
        assert_eq!(save("GH_TOKEN=", "GH_TOKEN=b OWN=c SHIFTWORK__BASE=d"), variables("GH_TOKEN=b OWN=c"));
        assert_eq!(save("GITHUB_TOKEN=new", "GH_TOKEN=old"), variables("GITHUB_TOKEN=new"));
        assert_eq!(save("SHIFTWORK_WEBHOOK_URL=a", ""), variables("SHIFTWORK_WEBHOOK_URL=a"));
    }
}
