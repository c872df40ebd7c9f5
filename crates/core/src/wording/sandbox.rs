//! What the sandbox refused, and how to allow it.

use serde_json::json;
use shiftwork_lease::ledger::{Refusal, Resource};

use super::list;
use crate::Config;
use crate::sandbox::refusals::is_allowed_now;
use crate::sandbox::toolchains::is_credential_file;

pub fn refused(refusals: &[Refusal]) -> String {
    let what = |Refusal { resource, name }: &Refusal| match resource {
        Resource::Host => format!("the host {name}"),
        Resource::Port => format!("port {name} of this machine"),
        Resource::Network if name.is_empty() => "a connection that did not go through its proxy".into(),
        Resource::Network => format!("{name}, which stands for a link-local address"),
        Resource::Read => format!("reading {name}"),
        Resource::Write => format!("writing {name}"),
        Resource::Variable => format!("the variable {name}"),
        Resource::Unknown => name.clone(),
    };
    format!("the sandbox refused {}", list(&Vec::from_iter(refusals.iter().map(what)), ", "))
}

/// Each key that would have to change, with its whole new value.
pub fn allowing_settings(refusals: &[Refusal], config: &Config) -> Vec<(&'static str, serde_json::Value)> {
    let lacking = |resource| {
        let lacks = move |refusal: &&Refusal| refusal.resource == resource && !is_allowed_now(refusal, config);
        Vec::from_iter(refusals.iter().filter(lacks).map(|refusal| refusal.name.clone()))
    };
    let sandbox = &config.sandbox;
    let mut settings = vec![];
    for (key, resource, known) in [
        ("sandbox.hosts", Resource::Host, &sandbox.hosts),
        ("sandbox.read", Resource::Read, &sandbox.read),
        ("sandbox.write", Resource::Write, &sandbox.write),
        ("agent.pass_env", Resource::Variable, &config.agent.pass_env),
    ] {
        let new = lacking(resource);
        if !new.is_empty() {
            settings.push((key, json!([known.clone(), new].concat())));
        }
    }
    let ports: Vec<u16> = lacking(Resource::Port).iter().filter_map(|port| port.parse().ok()).collect();
    if !ports.is_empty() {
        settings.push(("sandbox.ports", json!([sandbox.ports.clone(), ports].concat())));
    }
    if !lacking(Resource::Network).is_empty() {
        settings.push(("sandbox.network", json!("open")));
    }
    settings
}

/// The lines of shiftwork.toml that would allow what was refused.
pub fn allowing_lines(refusals: &[Refusal], config: &Config) -> Vec<String> {
    let line = |(key, value)| Some(format!("{key} = {}", toml::Value::try_from(value).ok()?));
    allowing_settings(refusals, config).into_iter().filter_map(line).collect()
}

/// What was refused and is still not allowed, and then the lines that would allow it.
pub fn refused_with_remedy(refusals: &[Refusal], config: &Config) -> Option<String> {
    let open: Vec<_> = refusals.iter().filter(|refusal| !is_allowed_now(refusal, config)).cloned().collect();
    let lines = allowing_lines(&open, config).join("\n  ");
    let is_grave = |Refusal { resource, name }: &Refusal| {
        let is_whole = ["~", "$SHIFTWORK_ROOT"].contains(&name.as_str());
        matches!(resource, Resource::Read | Resource::Write)
            && (is_whole || name.split('/').any(|part| part == ".ssh" || is_credential_file(part)))
    };
    let caution = if open.iter().any(is_grave) { " That would show your secrets to agents." } else { "" };
    (!open.is_empty()).then(|| format!("{}.{caution} To allow it, set in shiftwork.toml:\n  {lines}", refused(&open)))
}

pub fn payer(agent: &str, payer: &str) -> String {
    format!("runs of {agent} are paid by {payer}")
}

pub const NO_SANDBOX_FIX: &str = "Install bubblewrap and allow it user namespaces, or use Linux 6.2 or newer with \
    Landlock on. Or, to run agents with your own rights, set sandbox.mode = \"off\" in shiftwork.toml.";
