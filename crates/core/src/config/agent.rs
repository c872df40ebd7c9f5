//! The agents: that of `[agent]`, those with a name, and what a job changes of each.

use std::collections::BTreeMap;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Config, Span};
use crate::job::Job;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum AgentKind {
    Claude,
    Codex,
    OpenCode,
    Gemini,
    Copilot,
    Acp,
    Command,
}

impl AgentKind {
    pub const ALL: [Self; 7] =
        [Self::Claude, Self::Codex, Self::OpenCode, Self::Gemini, Self::Copilot, Self::Acp, Self::Command];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::OpenCode => "opencode",
            Self::Gemini => "gemini",
            Self::Copilot => "copilot",
            Self::Acp => "acp",
            Self::Command => "command",
        }
    }

    /// `None` for a kind that needs a `command`.
    pub fn program(self) -> Option<&'static str> {
        (!matches!(self, Self::Acp | Self::Command)).then(|| self.as_str())
    }
}

/// An agent, and how it is run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct AgentConfig {
    /// Which agent it is. By default `command` if `command` is set, and otherwise `claude`.
    pub kind: Option<AgentKind>,
    /// The program and its arguments. A relative path starts from your checkout.
    pub command: Vec<String>,
    /// The model to use. By default the agent's own choice.
    pub model: Option<String>,
    /// More arguments for the agent's command line.
    pub args: Vec<String>,
    /// A command that is put in front of every agent, hook and check, and takes the sandbox's place.
    pub wrapper: Vec<String>,
    /// The longest that one run, hook or check may take.
    pub timeout: Span,
    /// The longest that one may print nothing.
    pub stall: Span,
    /// More variables that agents, hooks and checks get.
    pub pass_env: Vec<String>,
    /// Variables that they never get.
    pub withhold_env: Vec<String>,
    /// The agent's CLI loads the hooks and MCP servers of the user and of the branch.
    pub hooks_and_mcp: bool,
    /// The named agent that gets a last attempt before a person is asked.
    pub escalate_to: Option<String>,
    /// The named agent that works while this one is paused.
    pub fallback: Option<String>,
    /// Other values for one job, such as `self-review`.
    pub jobs: BTreeMap<Job, AgentOverride>,
}

impl Default for AgentConfig {
    fn default() -> Self {
        Self {
            kind: None,
            command: vec![],
            model: None,
            args: vec![],
            wrapper: vec![],
            timeout: Span::seconds(3600),
            stall: Span::seconds(600),
            pass_env: vec![],
            withhold_env: vec![],
            hooks_and_mcp: false,
            escalate_to: None,
            fallback: None,
            jobs: BTreeMap::new(),
        }
    }
}

/// What one job does differently from the rest of its agent.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AgentOverride {
    /// The agent for this job. With another kind, `command`, `model` and `args` are not inherited.
    pub kind: Option<AgentKind>,
    /// The program for this job.
    pub command: Option<Vec<String>>,
    /// The model for this job.
    pub model: Option<String>,
    /// The arguments for this job.
    pub args: Option<Vec<String>>,
    /// The wrapper for this job.
    pub wrapper: Option<Vec<String>>,
    /// The longest that a run of this job may take.
    pub timeout: Option<Span>,
    /// The longest that a run of this job may print nothing.
    pub stall: Option<Span>,
}

/// The agent for one job.
#[derive(Debug, Clone, PartialEq)]
pub struct AgentChoice {
    /// `None` for that of `[agent]`.
    pub name: Option<String>,
    pub kind: AgentKind,
    pub command: Vec<String>,
    pub model: Option<String>,
    pub args: Vec<String>,
    pub wrapper: Vec<String>,
    pub timeout: Duration,
    pub stall: Duration,
}

impl AgentConfig {
    pub fn for_job(&self, job: Job) -> AgentChoice {
        let own = self.jobs.get(&job).cloned().unwrap_or_default();
        let usual = self.kind.unwrap_or(if self.command.is_empty() { AgentKind::Claude } else { AgentKind::Command });
        let kind = own.kind.unwrap_or(usual);
        // One agent's program, model and flags mean nothing to another.
        let inherited = if kind == usual { self.clone() } else { Self::default() };
        let mut command = own.command.unwrap_or(inherited.command);
        if command.is_empty() {
            command.extend(kind.program().map(String::from));
        }
        AgentChoice {
            name: None,
            kind,
            command,
            model: own.model.or(inherited.model),
            args: own.args.unwrap_or(inherited.args),
            wrapper: own.wrapper.unwrap_or_else(|| self.wrapper.clone()),
            timeout: own.timeout.unwrap_or(self.timeout).0,
            stall: own.stall.unwrap_or(self.stall).0,
        }
    }
}

impl AgentChoice {
    /// What the ledger and people call it.
    pub fn label(&self) -> &str {
        self.name.as_deref().unwrap_or(self.kind.as_str())
    }

    /// What its pauses are kept under. A named agent may have another account or model, so it has its own.
    pub fn pause_key(&self) -> String {
        format!("{}{}", self.kind.as_str(), self.name.as_ref().map(|name| format!(".{name}")).unwrap_or_default())
    }
}

impl Config {
    pub fn named_agent(&self, name: Option<&str>) -> &AgentConfig {
        name.and_then(|name| self.agents.get(name)).unwrap_or(&self.agent)
    }

    pub fn agent_for(&self, name: Option<&str>, job: Job) -> AgentChoice {
        AgentChoice { name: name.map(String::from), ..self.named_agent(name).for_job(job) }
    }

    /// Every agent that may be started, with a job that it would get.
    pub fn all_agents(&self) -> impl Iterator<Item = (Job, AgentChoice)> {
        let names = [None].into_iter().chain(self.agents.keys().map(|name| Some(name.as_str())));
        names.flat_map(move |name| Job::ALL.map(|job| (job, self.agent_for(name, job))))
    }
}

/// A named agent is held as tightly as `[agent]`, unless it says otherwise. `config` is all the layers, merged.
pub(super) fn inherit(config: &mut Value) {
    let usual = config["agent"].clone();
    for named in config["agents"].as_object_mut().into_iter().flat_map(|agents| agents.values_mut()) {
        for key in ["wrapper", "timeout", "stall", "hooks_and_mcp"] {
            if named[key].is_null() {
                named[key] = usual[key].clone();
            }
        }
        for key in ["pass_env", "withhold_env"] {
            let names: Value =
                [&usual[key], &named[key]].into_iter().filter_map(Value::as_array).flatten().cloned().collect();
            named[key] = names;
        }
    }
}

/// The first key of an agent that breaks a rule, with the rule.
pub(super) fn first_fault(config: &Config) -> Option<(String, &'static str)> {
    let named = config.agents.iter().map(|(name, agent)| (format!("agents.{name}"), Some(name), agent));
    for (table, name, agent) in [("agent".into(), None, &config.agent)].into_iter().chain(named) {
        let is_plain = |name: &String| {
            (1..=40).contains(&name.len())
                && name.starts_with(|c: char| c.is_ascii_alphanumeric())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
                && config.agents.keys().filter(|other| other.eq_ignore_ascii_case(name)).count() == 1
        };
        if !name.is_none_or(is_plain) {
            return Some((table, "must have a name of its own, of up to 40 letters, digits, `-` and `_`"));
        }
        for (key, other) in [("escalate_to", &agent.escalate_to), ("fallback", &agent.fallback)] {
            if other.as_ref().is_some_and(|other| !config.agents.contains_key(other)) {
                return Some((format!("{table}.{key}"), "must be the name of an [agents.<name>] table"));
            }
        }
        let own = [(table.clone(), Some(agent.timeout), Some(agent.stall))];
        let of_jobs = agent.jobs.iter().map(|(job, own)| (format!("{table}.jobs.{job}"), own.timeout, own.stall));
        for (table, timeout, stall) in own.into_iter().chain(of_jobs) {
            let zero = [("timeout", timeout), ("stall", stall)]
                .into_iter()
                .find(|(_, span)| span.is_some_and(|span| span.0.is_zero()));
            if let Some((key, _)) = zero {
                return Some((format!("{table}.{key}"), "must be longer than 0"));
            }
        }
    }
    None
}
