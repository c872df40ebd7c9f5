//! Merging the sources of config, key by key, and remembering where each value came from.

use std::collections::BTreeMap;
use std::path::{Component, Path};
use std::time::Duration;

use serde::Serialize;
use serde_json::{Value, json};

use super::{AgentOverride, Config, FilesFormat, ForgeKind, MergeWhen};
use crate::job::Job;
use crate::sandbox::hosts::Host;
use crate::sandbox::programs::Anchors;
use crate::text::{glob_set, nearest};
use crate::{Error, Result};

const ENV_PREFIX: &str = "SHIFTWORK__";
const MAX_STACK_DEPTH: u32 = 20;

/// One source of settings.
#[derive(Debug, Clone)]
pub struct Layer {
    pub source: String,
    pub values: Value,
}

/// The parser's own message is of little help with what comes from a web page or a word processor.
fn pasted_hint(line: &str) -> &'static str {
    if line.contains(|c: char| c.is_whitespace() && !c.is_ascii()) {
        "That line has a no-break space or the like. Type its spaces again."
    } else if line.contains(['“', '”', '‘', '’']) {
        "That line has curly quotes. Use straight ones."
    } else if line.starts_with("```") {
        "Remove the lines of backticks, which belong to Markdown."
    } else {
        "Correct that line."
    }
}

impl Layer {
    pub fn from_toml(source: &str, text: &str) -> Result<Self> {
        let values = toml::from_str::<toml::Table>(text).map_err(|error| {
            let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
            let line = before.matches('\n').count() + 1;
            let table = text.lines().nth(line - 1).and_then(|line| line.trim().strip_prefix('[')?.strip_suffix(']'));
            let dotted = table.and_then(|table| {
                Some((table, before.lines().find(|line| line.trim().starts_with(&format!("{table}.")))?))
            });
            let plain_hint = pasted_hint(text.lines().nth(line - 1).unwrap_or_default());
            let hint = dotted.map_or(plain_hint.into(), |(table, dotted)| {
                move_under(table, dotted.split('=').next().unwrap_or_default().trim())
            });
            Error::misconfigured(format!("{source}:{line}: {}", error.message())).hint(hint)
        })?;
        Ok(Self { source: source.into(), values: json!(values) }.with_choices_in_lower_case())
    }

    pub fn of(source: &str, key: &str, value: impl Into<Value>) -> Self {
        Self { source: source.into(), values: key.rsplit('.').fold(value.into(), |inner, part| json!({ part: inner })) }
    }

    /// The text of a config file that holds what `layers` add up to.
    pub fn to_toml(layers: &[Self]) -> Result<String> {
        let mut merged = json!({});
        layers.iter().for_each(|layer| merge(&mut merged, &layer.values));
        toml::to_string(&merged).map_err(|error| Error::misconfigured(error.to_string()))
    }

    /// `None` for a variable that is not one of ours.
    pub fn from_variable(name: &str, value: &str) -> Option<Self> {
        let key = name.strip_prefix(ENV_PREFIX)?.to_lowercase().replace("__", ".");
        Some(Self::from_assignment(name, &key, value))
    }

    /// Text needs no quotes. Numbers, booleans and lists are spelled as in TOML.
    pub fn from_assignment(source: &str, key: &str, value: &str) -> Self {
        let text = Self::of(source, key, value);
        let layer = match value.parse::<toml::Value>() {
            Ok(typed) if !text.fits() => Self::of(source, key, json!(typed)),
            _ => text,
        };
        layer.with_choices_in_lower_case()
    }

    /// People write `tracker = "GitHub"`. Free text fits as it is, and so keeps its case.
    fn with_choices_in_lower_case(mut self) -> Self {
        for (key, value) in flatten(&self.values) {
            let Some(lower) = value.as_str().map(|text| Self::of("", &key, text.to_lowercase())) else { continue };
            if !Self::of("", &key, value).fits() && lower.fits() {
                merge(&mut self.values, &lower.values);
            }
        }
        self
    }

    fn fits(&self) -> bool {
        serde_json::from_value::<Config>(self.values.clone()).is_ok()
    }

    /// What to do, if `unknown` comes of a whole key such as `sandbox.read` that was written below a table's heading.
    fn pasted_under_table(&self, unknown: &str) -> Option<String> {
        let (outer, table) = unknown.rsplit_once('.')?;
        let (key, _) = flatten(&self.values).into_iter().find(|(key, _)| key.starts_with(&format!("{unknown}.")))?;
        let whole = &key[outer.len() + 1..];
        flatten(&json!(Config::default())).iter().any(|(known, _)| known == whole).then(|| move_under(table, whole))
    }

    pub(super) fn check(&self) -> Result<()> {
        let mut unknown = vec![];
        let mut note = |path: serde_ignored::Path<'_>| unknown.push(path.to_string().replace(".?", ""));
        let read = serde_path_to_error::deserialize(serde_ignored::Deserializer::new(&self.values, &mut note));
        let _: Config = read.map_err(|error| {
            let cause = error.inner().to_string();
            let cause = cause.replace("u32", "a whole number, 0 or more").replace("u64", "a whole number, 0 or more");
            let cause = cause
                .replace("u16", "a port from 1 to 65535")
                .replace("f64", "a number")
                .replace("a sequence", "a list, such as [\"a\", \"b\"]");
            Error::misconfigured(format!("{}: {}: {cause}", self.source, error.path()))
                .hint(format!("Correct `{}` there.", error.path()))
        })?;
        match unknown.first() {
            Some(key) => {
                let hint = self.pasted_under_table(key).unwrap_or_else(|| suggest(key));
                Err(Error::misconfigured(format!("{}: unknown key `{key}`", self.source)).hint(hint))
            }
            None => Ok(()),
        }
    }
}

fn move_under(table: &str, key: &str) -> String {
    let short = &key[table.len() + 1..];
    format!("Write `{key}` as `{short}` below the heading [{table}], in the place of any `{short}` there.")
}

fn suggest(key: &str) -> String {
    let mut everything = Config::default();
    everything.agent.jobs = Job::ALL.into_iter().map(|job| (job, AgentOverride::default())).collect();
    if let Some(name) = key.strip_prefix("agents.").and_then(|rest| rest.split('.').next()) {
        everything.agents.insert(name.into(), everything.agent.clone());
    }
    let known: Vec<String> = flatten(&json!(everything)).into_iter().map(|(key, _)| key).collect();
    let tables = known.iter().filter_map(|key| Some(key.rsplit_once('.')?.0));
    let last = |key: &str| key.rsplit('.').next().map(str::to_owned);
    let misplaced = || known.iter().map(String::as_str).find(|known| last(known) == last(key));
    match nearest(key, known.iter().map(String::as_str).chain(tables)).or_else(misplaced) {
        Some(known) => format!("Did you mean `{known}`?"),
        None => "Remove it. `shiftwork config` lists every key.".into(),
    }
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Setting {
    pub key: String,
    pub value: Value,
    pub source: String,
}

#[derive(Debug, Clone)]
pub struct Loaded {
    pub config: Config,
    sources: BTreeMap<String, String>,
}

impl Loaded {
    /// Later layers win.
    pub fn from_layers(layers: &[Layer]) -> Result<Self> {
        let mut merged = json!(Config::default());
        let mut sources = BTreeMap::new();
        for layer in layers {
            layer.check()?;
            sources.extend(flatten(&layer.values).into_iter().map(|(key, _)| (key, layer.source.clone())));
            merge(&mut merged, &layer.values);
        }
        super::agent::inherit(&mut merged);
        let given = flatten(&merged).into_iter().filter(|(key, _)| sources.contains_key(key));
        let mut config: Config =
            serde_json::from_value(merged).map_err(|error| Error::misconfigured(error.to_string()))?;
        let is_done = |key: &str| key.starts_with(config.tracker.as_str()) && key.split('.').any(|part| part == "done");
        config.configured_done =
            given.filter(|(key, _)| is_done(key)).filter_map(|(_, name)| Some(name.as_str()?.into())).collect();
        let loaded = Self { config, sources };
        match first_fault(&loaded.config) {
            Some((key, rule)) => Err(Error::misconfigured(format!("{}: {key} {rule}", loaded.source(&key)))
                .hint(format!("Correct `{key}` there."))),
            None => Ok(loaded),
        }
    }

    pub fn settings(&self) -> Vec<Setting> {
        let setting = |(key, value): (String, Value)| Setting { source: self.source(&key).into(), key, value };
        flatten(&json!(self.config)).into_iter().map(setting).collect()
    }

    pub fn source(&self, key: &str) -> &str {
        self.sources.get(key).map_or("default", String::as_str)
    }
}

/// The rules that a value's type does not already enforce.
fn first_fault(config: &Config) -> Option<(String, &'static str)> {
    const POSITIVE: &str = "must be 1 or more";
    const DOLLARS: &str = "must be a number of dollars, 0 or more";
    const INSIDE: &str = "must be a relative path inside the repository";
    const NOT_ZERO: &str = "must be longer than 0";
    const PATHS: &str = "must be a list of paths with no `*`, each absolute or starting from `~` or the checkout";
    const GLOBS: &str = "must be a list of globs with no leading `!`, such as [\"checks/**\"]";
    const REPORT: &str = "must be the relative path of a file or a folder inside the repository, with no `*`";
    const REMOTE: &str = "must be the name or address of a git remote";
    let Config { limits, lease, .. } = config;
    let inside = |path: &String| {
        let mut parts = Path::new(path).components().filter(|part| *part != Component::CurDir).peekable();
        parts.peek().is_some() && parts.all(|part| matches!(part, Component::Normal(name) if name != ".git"))
    };
    let is_path = |path: &String| {
        let start = path.split('/').next().unwrap_or_default();
        let is_known = Anchors { home: Some(Path::new("/")), checkout: Path::new("/") }.expand(start).is_some();
        !path.trim().is_empty() && !path.contains(['\0', '*']) && (is_known || !start.starts_with(['$', '~']))
    };
    let remote = |name: &String| !name.is_empty() && !name.starts_with('-');
    let is_folder = |name: &str| {
        name.starts_with(|c: char| c.is_ascii_alphanumeric())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
    };
    let pattern = config.pr.title_pattern.as_deref().filter(|pattern| !pattern.contains("{title}"));
    let rules = [
        ("limits.jobs", limits.jobs > 0, POSITIVE),
        ("limits.failed_attempts", limits.failed_attempts > 0, POSITIVE),
        ("limits.usd_per_run", limits.usd_per_run >= 0.0, DOLLARS),
        ("limits.usd_per_item", limits.usd_per_item >= 0.0, DOLLARS),
        ("limits.usd_per_day", limits.usd_per_day >= 0.0, DOLLARS),
        ("intake.repair.max_candidates", config.intake.repair.max_candidates > 0, POSITIVE),
        ("lease.ttl", lease.ttl.0 >= Duration::from_secs(1), "must be at least 1s"),
        ("lease.authority", remote(&lease.authority), REMOTE),
        ("lease.home", lease.home.iter().all(remote), REMOTE),
        ("remote", config.remote.iter().all(remote), REMOTE),
        ("upstream", config.upstream.iter().all(remote), REMOTE),
        (
            "upstream",
            config.upstream.is_none() || config.forge != ForgeKind::Local,
            "needs a hosted forge: the built-in one reviews branches of its own remote only",
        ),
        (
            "branch_prefix",
            config.branch_prefix.strip_suffix('/').is_some_and(|folders| folders.split('/').all(is_folder)),
            "must be letters, digits, `-` and `_` with a `/` at the end, such as \"shiftwork/\"",
        ),
        (
            "branch_prefix",
            !config
                .base
                .iter()
                .chain(config.deploy.branches.values())
                .any(|base| base.starts_with(&config.branch_prefix)),
            "must not be the start of `base` or of one of deploy.branches",
        ),
        ("poll", !config.poll.0.is_zero(), NOT_ZERO),
        ("stack.depth", config.stack.depth <= MAX_STACK_DEPTH, "must be from 0 to 20"),
        ("merge.paths", glob_set("", &config.merge.paths).is_ok(), GLOBS),
        (
            "merge.paths",
            config.merge.paths.iter().all(|pattern| !pattern.trim().trim_matches(['/', '.']).is_empty()),
            "has a pattern that names nothing. To allow every path, write \"**\"",
        ),
        (
            "merge.when",
            config.merge.when != MergeWhen::Proven || !config.merge.paths.is_empty(),
            "is proven, so merge.paths must say what may be merged with no approval, such as [\"docs/**\"]",
        ),
        ("protect", glob_set("", &config.protect).is_ok(), GLOBS),
        (
            "tests.paths",
            crate::evidence::Conventions::new(config, "").is_ok(),
            "must be a list of globs, such as [\"checks/\"]",
        ),
        ("tests.report", config.tests.report.iter().all(|path| inside(path) && !path.contains('*')), REPORT),
        ("worktree.dir", !config.worktree.dir.trim().is_empty(), "must name a folder"),
        ("worktree.copy", config.worktree.copy.iter().all(inside), INSIDE),
        (
            "screen.allow",
            crate::change::Screen::new(config, Default::default()).is_ok(),
            "must be a list of globs with no leading `!`, such as [\"tests/fixtures/*.pem\"]",
        ),
        (
            "sandbox.hosts",
            config.sandbox.hosts.iter().all(|host| Host::parse(host).is_some()),
            "must be a list of hosts, such as [\"example.com\", \"*.example.com\", \"example.com:8443\"]. \
             For all hosts, set sandbox.network = \"open\"",
        ),
        ("sandbox.ports", !config.sandbox.ports.contains(&0), "must be a list of ports from 1 to 65535"),
        ("sandbox.read", config.sandbox.read.iter().all(is_path), PATHS),
        ("sandbox.write", config.sandbox.write.iter().all(is_path), PATHS),
        ("files.dir", inside(&config.files.dir), INSIDE),
        ("files.prd_dir", inside(&config.files.prd_dir), INSIDE),
        (
            "files.format",
            config.files.format != FilesFormat::Backlog || config.files.roles.ready.is_some(),
            "is backlog.md, so files.roles.ready must name the status that hands a task to an agent, such as \"To Do\"",
        ),
        (
            "pr.title_pattern",
            pattern.is_none_or(|pattern| regex::Regex::new(pattern).is_ok()),
            "must be a regular expression, or a template with {title} in it",
        ),
    ];
    (rules.into_iter().find(|(_, holds, _)| !holds).map(|(key, _, rule)| (key.into(), rule)))
        .or_else(|| super::agent::first_fault(config))
}

pub(super) fn merge(into: &mut Value, from: &Value) {
    match (into, from) {
        (Value::Object(into), Value::Object(from)) => {
            from.iter().for_each(|(key, value)| merge(into.entry(key).or_insert(Value::Null), value));
        }
        (into, from) => *into = from.clone(),
    }
}

pub(super) fn flatten(value: &Value) -> Vec<(String, Value)> {
    let leaves = |(key, value): (&String, &Value)| match value {
        Value::Object(_) => flatten(value).into_iter().map(|(rest, leaf)| (format!("{key}.{rest}"), leaf)).collect(),
        leaf => vec![(key.clone(), leaf.clone())],
    };
    value.as_object().into_iter().flatten().flat_map(leaves).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn load(toml: &str) -> Result<Loaded> {
        Loaded::from_layers(&[Layer::from_toml("shiftwork.toml", toml)?])
    }

    #[test]
    fn later_layers_win_key_by_key_and_are_named() {
        let loaded = Loaded::from_layers(&[
            Layer::from_toml("a.toml", "\u{feff}[limits]\r\njobs = 3\r\nopen_prs = 4").unwrap(),
            Layer::from_variable("SHIFTWORK__LIMITS__JOBS", "5").unwrap(),
            Layer::from_assignment("argument", "base", "2024"),
            Layer::from_assignment("argument", "checks", r#"["make"]"#),
        ])
        .unwrap();
        let Config { limits, base, checks, .. } = &loaded.config;
        assert_eq!((limits.jobs, limits.open_prs, base.as_deref(), checks.len()), (5, 4, Some("2024"), 1));
        let sources = ["limits.jobs", "limits.open_prs", "lease.ttl"].map(|key| loaded.source(key));
        assert_eq!(sources, ["SHIFTWORK__LIMITS__JOBS", "a.toml", "default"]);
    }

    #[test]
    fn a_choice_is_read_in_any_letter_case_and_free_text_keeps_its_own() {
        let typed = "tracker='GitHub'\nbase='Main'\n[agent.jobs.plan]\nkind='Codex'\n\
                     [files]\nformat='Backlog.md'\nroles.ready='To Do'";
        let clean = "tracker='github'\nforge='gitea'\nbase='Main'\n[agent.jobs.plan]\nkind='codex'\n\
                     [files]\nformat='backlog.md'\nroles.ready='To Do'";
        let forge = Layer::from_variable("SHIFTWORK__FORGE", "GITEA").unwrap();
        let config = Loaded::from_layers(&[Layer::from_toml("a.toml", typed).unwrap(), forge]).unwrap().config;
        assert_eq!(config, load(clean).unwrap().config);
        assert_eq!(config.base.as_deref(), Some("Main"));
    }

    #[test]
    fn bad_config_names_the_file_the_key_and_the_way_out() {
        for (toml, expected) in [
            ("[limits]\njbos = 1", "unknown key `limits.jbos`. Did you mean `limits.jobs`?"),
            ("[limit]\njobs = 1", "Did you mean `limits`?"),
            ("usd_per_day = 1", "Did you mean `limits.usd_per_day`?"),
            ("ttl = '1m'", "Did you mean `lease.ttl`?"),
            ("[agent.jobs.respond]\nmodle = 'x'", "Did you mean `agent.jobs.respond.model`?"),
            ("[limits]\njobs = -1", "limits.jobs: invalid value: integer `-1`, expected a whole number, 0 or more"),
            ("tracker = 'Trello'", "tracker: unknown variant `Trello`, expected one of `files`"),
            ("remote = '--upload-pack=x'", "remote must"),
            ("[limits]\njobs = 0", "limits.jobs must"),
            ("[limits]\nfailed_attempts = 0", "limits.failed_attempts must"),
            ("[intake.repair]\nmax_candidates = 0", "intake.repair.max_candidates must"),
            ("[agent.jobs.plan]\nstall = '0'", "agent.jobs.plan.stall must"),
            ("[limits]\nusd_per_day = -1", "limits.usd_per_day must be a number of dollars, 0 or more"),
            ("[lease]\nttl = 'soon'", "lease.ttl: `soon` is not a duration"),
            ("checks = 'make'", "expected a list"),
            ("[worktree]\ncopy = ['../x']", "inside the repository"),
            ("[screen]\nallow = ['a[']", "screen.allow must be a list of globs"),
            ("[limits]\nfile_size = 'big'", "limits.file_size: `big` is not a size"),
            ("sandbox.read = []\n[sandbox]\nports = []", "Write `sandbox.read` as `read` below the heading [sandbox]"),
            ("[hooks]\nagent.pass_env = []", "Write `agent.pass_env` as `pass_env` below the heading [agent]"),
            ("\n\nchecks = [", "shiftwork.toml:3:"),
        ] {
            let error = load(toml).unwrap_err();
            assert!(error.to_string().starts_with("shiftwork.toml"), "{error}");
            assert!(error.to_string().contains(expected), "{error}");
            assert_eq!(error.exit_code(), 2);
        }
    }

    #[test]
    fn only_the_trackers_own_done_names_count_as_configured() {
        let toml = "tracker='jira'\n[jira.workflow]\nready='Go'\ndone='Live'\n[github.labels.build]\ndone='shipped'";
        assert_eq!(Vec::from_iter(load(toml).unwrap().config.configured_done), ["Live"]);
    }

    #[test]
    fn a_job_inherits_the_agent_unless_it_picks_another_kind() {
        let toml =
            "[agent]\nkind='claude'\nmodel='m'\n[agent.jobs.respond]\nstall='1s'\n[agent.jobs.clarify]\nkind='codex'";
        let agent = load(toml).unwrap().config.agent;
        let respond = agent.for_job(Job::Respond);
        let clarify = agent.for_job(Job::Clarify);
        assert_eq!((respond.model.as_deref(), respond.stall.as_secs()), (Some("m"), 1));
        assert_eq!((clarify.model, clarify.command), (None, vec!["codex".to_owned()]));
    }
}
