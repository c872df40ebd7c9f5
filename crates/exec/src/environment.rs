//! What a program may see of Shiftwork's environment.

use std::collections::BTreeMap;

use shiftwork_core::config::Network;
use shiftwork_core::ports::{AdapterContext, Launch};
use shiftwork_core::sandbox::variables::{Treatment, confined_value, treatment};
use shiftwork_core::secrets::is_credential;
use shiftwork_git::AMBIENT_VARIABLES;

/// With no sandbox: all but the tokens of the trackers and forges.
pub fn for_launch(cx: &AdapterContext, launch: &Launch) -> BTreeMap<String, String> {
    let agent = &cx.config.agent;
    let passed = |name: &String| agent.pass_env.contains(name) || launch.keep_env.contains(name);
    let withheld = |name: &String| {
        is_credential(name)
            || AMBIENT_VARIABLES.contains(&name.as_str())
            || name.starts_with("SHIFTWORK__")
            || agent.withhold_env.contains(name)
    };
    let mut variables = cx.variables.clone();
    variables.retain(|name, _| passed(name) || !withheld(name));
    if !passed(&"GH_CONFIG_DIR".into()) {
        variables.insert("GH_CONFIG_DIR".into(), cx.state_dir.join("gh-logged-out").to_string_lossy().into());
    }
    finish(cx, variables, launch)
}

/// In the sandbox: only what is known to be harmless, or has been asked for.
pub fn for_confined(cx: &AdapterContext, launch: &Launch) -> BTreeMap<String, String> {
    let agent = &cx.config.agent;
    let is_open = cx.config.sandbox.network == Network::Open;
    let shown = |(name, value): (&String, &String)| {
        let is_users_proxy = is_open && name.to_ascii_uppercase().ends_with("_PROXY");
        let value = if agent.pass_env.contains(name) || launch.keep_env.contains(name) {
            value.clone()
        } else if agent.withhold_env.contains(name) {
            return None;
        } else if is_users_proxy {
            value.clone()
        } else if treatment(name) == Treatment::Passed {
            confined_value(name, value, &cx.secrets)?
        } else {
            return None;
        };
        Some((name.clone(), value))
    };
    finish(cx, cx.variables.iter().filter_map(shown).collect(), launch)
}

fn finish(cx: &AdapterContext, mut variables: BTreeMap<String, String>, launch: &Launch) -> BTreeMap<String, String> {
    variables.retain(|name, _| !launch.drop_env.contains(name));
    // Under any name, and whatever `pass_env` says. A short path may well be the name of a folder too.
    let is_folder = |value: &str| std::env::split_paths(value).any(|path| path.is_absolute() && path.exists());
    variables.retain(|_, value| !cx.secrets.holds_webhook(value) || is_folder(value));
    variables.extend(launch.env.iter().cloned());

    // An empty helper cancels all that were configured before it.
    let count: u16 = variables.get("GIT_CONFIG_COUNT").and_then(|count| count.trim().parse().ok()).unwrap_or(0);
    variables.extend([
        (format!("GIT_CONFIG_KEY_{count}"), "credential.helper".into()),
        (format!("GIT_CONFIG_VALUE_{count}"), String::new()),
        ("GIT_CONFIG_COUNT".into(), (u32::from(count) + 1).to_string()),
        ("GIT_TERMINAL_PROMPT".into(), "0".into()),
    ]);
    variables
}
