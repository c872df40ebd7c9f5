//! Lisa's config files, translated into layers. Keys that mean nothing here are ignored, with a warning if
//! they change what is safe.

mod gates;
mod warnings;

use serde::Serialize;
use serde_json::{Value, json};

use super::layers::{flatten, merge};
use super::{AgentOverride, Config, Layer, Loaded, TrackerKind};
use crate::role::same_name;
use crate::{Error, Result};
use gates::Gates;
pub use warnings::Warning;

pub const FILES: [&str; 2] = [".lisa.config.json", ".lisa.config.local.json"];

/// Taken over in snake case, along with anything under them.
const PATHS: &[&str] = &[
    "tracker",
    "source",
    "repo",
    "github.org",
    "github.repo",
    "github.queueRepo",
    "github.labels.build",
    "jira.project",
    "jira.workflow",
    "atlassian.site",
    "atlassian.cloudId",
    "atlassian.email",
    "linear.workspace",
    "linear.teamKey",
    "linear.labels.build",
    "linear.workflow",
    "github.labels.prd",
    "linear.labels.prd",
    "confluence.spaceKey",
    "confluence.parentPageId",
    "confluence.parents",
    "notion.prdDatabaseId",
    "notion.statusProperty",
    "notion.values",
    "deploy.branches",
    "intake.assignee",
    "intake.repair.maxCandidates",
];
const STALE_AFTER: &str = "intake.repair.staleAfterHours";
const JIRA_HOLD_LABEL: &str = "Human Needed";
/// These set a project up for several agents, so any of ours will do.
const ANY_HARNESS: [&str; 3] = ["fleet", "both", "all"];

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Ignored {
    pub source: String,
    pub key: String,
}

#[derive(Debug, Clone, Default)]
pub struct Translation {
    pub layers: Vec<Layer>,
    pub ignored: Vec<Ignored>,
    pub warnings: Vec<Warning>,
}

/// `files` are names with their text. Later ones win. `own` are Shiftwork's own layers, which will override the result.
pub fn translate(files: &[(&str, String)], own: &[Layer]) -> Result<Translation> {
    let mut translation = Translation::default();
    let files = Files::parse(files)?;
    for (source, values) in &files.0 {
        for (key, value) in flatten(values).into_iter().filter(|(_, value)| is_given(value)) {
            match setting(source, &key, value) {
                Some(layer) => translation.layers.push(layer),
                None => translation.ignored.push(Ignored { source: (*source).into(), key }),
            }
        }
    }
    if files.0.is_empty() {
        return Ok(translation);
    }
    translation.imply_vendors(&files, own);
    let config = Loaded::from_layers(&[&translation.layers, own].concat())?.config;
    translation.take_hold_label(&files, own, &config);
    translation.take_harness(&files, own, &config);
    translation.take_gates(&files, own, &config);

    let config = Loaded::from_layers(&[&translation.layers, own].concat())?.config;
    translation.warnings.extend(warnings::of_ignored_keys(&files.merged(), &translation.ignored, &config));
    Ok(translation)
}

/// The name and the content of each file that is not empty.
struct Files<'a>(Vec<(&'a str, Value)>);

impl<'a> Files<'a> {
    fn parse(files: &[(&'a str, String)]) -> Result<Self> {
        let parse = |(source, text): &(&'a str, String)| {
            let unreadable =
                |cause: String| Error::misconfigured(format!("{source}: {cause}")).hint("Correct the JSON there.");
            let values: Value = serde_json::from_str(text.trim_start_matches('\u{feff}'))
                .map_err(|error| unreadable(error.to_string()))?;
            if values.is_object() { Ok((*source, values)) } else { Err(unreadable("expected an object".into())) }
        };
        files.iter().filter(|(_, text)| !text.trim().is_empty()).map(parse).collect::<Result<_>>().map(Self)
    }

    /// The text that is in force for `key`, after the name of its file.
    fn text(&self, key: &str) -> Option<(&'a str, &str)> {
        let mut values = self.0.iter().rev().filter_map(|(source, values)| Some((*source, at(values, key)?)));
        let (source, value) = values.find(|(_, value)| is_given(value))?;
        Some((source, value.as_str()?.trim()))
    }

    fn merged(&self) -> Value {
        let mut merged = json!({});
        for (key, value) in self.0.iter().flat_map(|(_, values)| flatten(values)).filter(|(_, value)| is_given(value)) {
            merge(&mut merged, &Layer::of("", &key, value).values);
        }
        merged
    }

    /// The first file that has any text in `table`.
    fn filling(&self, table: &str) -> Option<&'a str> {
        let is_filled =
            |values: &Value| flatten(&values[table]).iter().any(|(_, value)| value.is_string() && is_given(value));
        self.0.iter().find(|(_, values)| is_filled(values)).map(|(source, _)| *source)
    }
}

impl Translation {
    /// Lisa once took a missing `tracker` for Jira, and now refuses it. A file with no sign of Jira may be that of a
    /// project which uses none of Lisa's queues, so that project keeps its task files.
    fn imply_vendors(&mut self, files: &Files<'_>, own: &[Layer]) {
        // `false` cannot unset the tracker, so the layers tell which file names it.
        let naming = self.layers.iter().rfind(|layer| layer.values["tracker"].is_string());
        let naming = naming.map(|layer| layer.source.clone());
        let mut named = naming.as_deref();
        if named.is_none() && !sets(own, "tracker") {
            let is_for_confluence = files.text("source").is_some_and(|(_, kind)| same_name(kind, "confluence"));
            named = files.filling("jira").or(if is_for_confluence { None } else { files.filling("atlassian") });
            let detail = match named {
                Some(source) => {
                    self.layers.push(Layer::of(source, "tracker", "jira"));
                    "no `tracker` is named, and Lisa's files have settings for Jira, so items are read from Jira"
                }
                None => "no `tracker` is named, so items are read from task files, and not from Jira as in older Lisa",
            };
            self.warnings
                .push(Warning::new(detail, "Set `tracker` in shiftwork.toml, such as to \"jira\" or \"files\"."));
        }
        // Lisa's pull requests are on GitHub, whatever the tracker.
        let with_project = || files.text("jira.project").map(|(source, _)| source);
        self.layers.extend(named.or_else(with_project).map(|source| Layer::of(source, "forge", "github")));
    }

    fn take_hold_label(&mut self, files: &Files<'_>, own: &[Layer], config: &Config) {
        let (key, usual) = match vendor_table(config.tracker) {
            Some("jira") => ("jira.labels.human_needed".into(), Some((files.0[0].0, JIRA_HOLD_LABEL))),
            Some(table) => (format!("{table}.labels.build.human_needed"), None),
            None => return,
        };
        let Some((source, label)) = files.text(&key).or(usual) else { return };
        let mut labels = config.intake.hold_labels.clone();
        if !labels.iter().any(|known| same_name(known, label)) {
            if sets(own, "intake.hold_labels") {
                self.warnings.push(Warning::new(
                    format!("intake.hold_labels replaces `{key}`, so an item that is labelled {label} is not held"),
                    format!("Add {label:?} to intake.hold_labels."),
                ));
                return;
            }
            labels.push(label.into());
            self.layers.push(Layer::of(source, "intake.hold_labels", labels));
        }
        self.ignored.retain(|ignored| ignored.key != key);
    }

    fn take_harness(&mut self, files: &Files<'_>, own: &[Layer], config: &Config) {
        let Some((source, harness)) = files.text("harness") else { return };
        let harness = harness.to_lowercase();
        if sets(own, "agent.kind") || !config.agent.command.is_empty() || ANY_HARNESS.contains(&harness.as_str()) {
            return;
        }
        // A model, a program or flags that were chosen for the default agent mean nothing to another.
        let agent = &config.agent;
        let is_tuned = |job: &AgentOverride| {
            job.kind.is_none() && (job.command.is_some() || job.model.is_some() || job.args.is_some())
        };
        let has_settings = agent.model.is_some() || !agent.args.is_empty() || agent.jobs.values().any(is_tuned);
        let why = match harness.as_str() {
            "codex" if has_settings => "[agent] has settings and no `kind`",
            "claude" | "codex" => {
                self.layers.push(Layer::of(source, "agent.kind", harness));
                self.ignored.retain(|ignored| ignored.key != "harness");
                return;
            }
            _ => "Shiftwork has no such agent",
        };
        self.warnings.push(Warning::new(
            format!("`harness` is {harness}, but {why}, so the work goes to Claude Code"),
            "Set agent.kind, or set agent.command to the program to run.",
        ));
    }

    /// As in Lisa, only the shared file has gates: nobody switches one off for themselves.
    fn take_gates(&mut self, files: &Files<'_>, own: &[Layer], config: &Config) {
        let Some((source, values)) = files.0.iter().find(|(source, _)| *source == FILES[0]) else { return };
        let gates = Gates::read(&values["gates"], config);
        let own_checks = sets(own, "checks").then_some(&config.checks[..]);
        self.warnings.extend(gates.warnings(own_checks));
        if own_checks.is_none() && !gates.checks.is_empty() {
            let is_taken = |key: &str| match key.split('.').collect::<Vec<_>>()[..] {
                ["gates", "runner"] => true,
                ["gates", name, "commit" | "push" | "run", ..] => gates.translated.iter().any(|known| known == name),
                _ => false,
            };
            self.ignored.retain(|ignored| ignored.source != *source || !is_taken(&ignored.key));
            self.layers.push(Layer::of(source, "checks", gates.checks));
        }
    }
}

/// The table of Lisa's files that is about this tracker.
fn vendor_table(tracker: TrackerKind) -> Option<&'static str> {
    matches!(tracker, TrackerKind::GitHub | TrackerKind::Jira | TrackerKind::Linear).then(|| tracker.as_str())
}

fn at<'v>(values: &'v Value, key: &str) -> Option<&'v Value> {
    key.split('.').try_fold(values, |table, part| table.get(part))
}

fn sets(layers: &[Layer], key: &str) -> bool {
    layers.iter().any(|layer| at(&layer.values, key).is_some())
}

fn is_given(value: &Value) -> bool {
    !value.is_null() && value.as_str().is_none_or(|text| !text.trim().is_empty())
}

fn setting(source: &str, key: &str, value: Value) -> Option<Layer> {
    let text = value.as_str().map_or_else(|| value.to_string(), |text| text.trim().into());
    if key == STALE_AFTER {
        return Some(Layer::of(source, "intake.repair.stale_after", format!("{text}h")));
    }
    let (path, rest) = PATHS.iter().find_map(|path| {
        Some((path, key.strip_prefix(path).filter(|rest| rest.is_empty() || rest.starts_with('.'))?))
    })?;
    let snake: String = path
        .chars()
        .flat_map(|c| c.is_ascii_uppercase().then_some('_').into_iter().chain([c.to_ascii_lowercase()]))
        .collect();
    let ours = format!("{snake}{rest}");
    let layer = match value {
        // `false` takes back what the shared file says.
        Value::Bool(false) => Layer::of(source, &ours, json!(null)),
        _ => Layer::from_assignment(source, &ours, &text),
    };
    // Under a path that we know, Lisa may have more roles than we do.
    let optional = !rest.is_empty() || key == "source" || value == Value::Bool(false);
    (!optional || layer.check().is_ok()).then_some(layer)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::{AgentKind, ForgeKind, Span};

    fn load(shared: Value, local: Value) -> (Loaded, Vec<String>) {
        let translation = translate(&[(FILES[0], shared.to_string()), (FILES[1], local.to_string())], &[]).unwrap();
        (
            Loaded::from_layers(&translation.layers).unwrap(),
            translation.ignored.into_iter().map(|ignored| ignored.key).collect(),
        )
    }

    /// The config and the warnings, where shiftwork.toml holds `own`.
    fn beside(shared: Value, own: &str) -> (Config, Vec<String>) {
        let own = [Layer::from_toml("shiftwork.toml", own).unwrap()];
        let Translation { layers, warnings, .. } = translate(&[(FILES[0], shared.to_string())], &own).unwrap();
        let config = Loaded::from_layers(&[&layers[..], &own].concat()).unwrap().config;
        (config, warnings.into_iter().map(|warning| warning.detail).collect())
    }

    #[test]
    fn the_hold_label_is_that_of_the_tracker_in_use() {
        let labels = |name| json!({"labels": {"build": {"human_needed": name}}});
        let shared = json!({"tracker": "github", "github": labels("stop"), "linear": labels("halt")});
        let held = |own| beside(shared.clone(), own).0.intake.hold_labels;
        assert_eq!(held(""), ["human-needed", "stop"]);
        assert_eq!(held("tracker = 'linear'"), ["human-needed", "halt"]);
        assert_eq!(held("tracker = 'jira'"), ["human-needed", "Human Needed"]);
        assert_eq!(held("tracker = 'files'"), ["human-needed"]);
        assert_eq!(beside(shared.clone(), "intake.hold_labels = ['Stop']").1, [""; 0]);
        assert!(beside(shared, "intake.hold_labels = []").1[0].contains("labelled stop is not held"));
    }

    #[test]
    fn the_local_file_renames_the_hold_label_and_switches_no_gate_off() {
        let file = |label, level| json!({"jira": {"labels": {"human_needed": label}}, "gates": {"code-style": {"push": level}}});
        let (Loaded { config, .. }, ignored) = load(file("stop", "required"), file("halt", "off"));
        assert_eq!(config.intake.hold_labels, ["human-needed", "halt"]);
        assert_eq!(config.checks, ["npm run lint"]);
        assert_eq!(ignored, ["gates.code-style.push"]);
    }

    #[test]
    fn the_harness_picks_the_agent_unless_our_own_config_has() {
        for (harness, own, kind, warnings) in [
            ("Codex", "", AgentKind::Codex, 0),
            ("codex", "agent.command = ['mine']", AgentKind::Command, 0),
            ("codex", "agent.kind = 'claude'", AgentKind::Claude, 0),
            ("codex", "agent.model = 'opus'", AgentKind::Claude, 1),
            ("codex", "agent.jobs.plan.model = 'opus'", AgentKind::Claude, 1),
            ("fleet", "", AgentKind::Claude, 0),
            ("cursor", "", AgentKind::Claude, 1),
            ("command", "", AgentKind::Claude, 1),
        ] {
            let (config, warned) = beside(json!({"tracker": "github", "harness": harness}), own);
            assert_eq!(config.agent.for_job(crate::job::Job::Implement).kind, kind, "{harness} {own}");
            assert_eq!(warned.len(), warnings, "{harness} {own}");
        }
    }

    #[test]
    fn a_missing_tracker_is_jira_only_with_some_sign_of_jira_and_is_always_warned_of() {
        let site = json!({"site": "acme.atlassian.net"});
        for (shared, vendors) in [
            (json!({"jira": {"workflow": {"ready": "Go"}}}), (TrackerKind::Jira, ForgeKind::GitHub)),
            (json!({"atlassian": site}), (TrackerKind::Jira, ForgeKind::GitHub)),
            (json!({"atlassian": site, "source": "confluence"}), (TrackerKind::Files, ForgeKind::Local)),
            (json!({"harness": "claude"}), (TrackerKind::Files, ForgeKind::Local)),
        ] {
            let (config, warnings) = beside(shared.clone(), "");
            assert_eq!((config.tracker, config.forge), vendors, "{shared}");
            assert!(warnings[0].starts_with("no `tracker` is named"), "{shared}");
            let (config, warnings) = beside(shared, "tracker = 'files'");
            assert_eq!((config.forge, warnings), (ForgeKind::Local, vec![]));
        }
    }

    #[test]
    fn an_ignored_key_is_warned_of_only_if_it_changes_what_is_safe() {
        let warnings = |key: &str, value: Value| beside(Layer::of("", key, value).values, "tracker = 'jira'").1;
        for (key, value, named) in [
            ("source", json!("jira"), "`source`"),
            ("deploy.order", json!(["dev", "live"]), "`deploy.order`"),
            ("github.projects.v2.required", json!(true), "`github.projects.v2`"),
            ("quality.testCoverage.global.lines", json!(80), "`quality`"),
            ("thresholdRatchet.allow", json!([]), "`thresholdRatchet`"),
            ("policy.history.signed_commits", json!(true), "`policy`"),
            ("verification.browser.kane.enabled", json!(true), "`verification`"),
            ("exploration.environments.dev.mutation", json!("full"), "`exploration`"),
            ("remoteEnv.tools", json!(["jq"]), "`remoteEnv`"),
            ("projectRulesFile", json!("RULES.md"), "`projectRulesFile`"),
            ("jira.workflow.qa", json!("In QA"), "`jira.workflow.qa`"),
        ] {
            let [warning] = &warnings(key, value)[..] else { panic!("{key}") };
            assert!(warning.contains(named), "{warning}");
        }
        for (key, value) in [
            ("deploy.order", json!(["dev", "production"])),
            ("github.projects.v2.required", json!(false)),
            ("github.labels.build.qa", json!("qa")),
            ("wiki.source.path", json!("wiki")),
            ("monitor.maxCandidates", json!(20)),
        ] {
            assert_eq!(warnings(key, value), [""; 0], "{key}");
        }
    }

    #[test]
    fn known_keys_are_taken_and_the_rest_is_listed() {
        let shared = json!({
            "tracker": "GitHub",
            "harness": "claude",
            "github": {"queueRepo": "acme/queue", "token_command": "evil", "labels": {"build": {"ready": "go", "qa": "x"}}},
            "deploy": {"branches": {"dev": "develop"}, "order": ["dev"]},
            "intake": {"repair": {"staleAfterHours": 1.5, "maxCandidates": "7"}},
        });
        let (Loaded { config, .. }, ignored) = load(shared, json!({}));
        assert_eq!((config.tracker, config.forge), (TrackerKind::GitHub, ForgeKind::GitHub));
        assert_eq!(
            (config.github.queue_repo.as_deref(), &*config.github.labels.build.ready),
            (Some("acme/queue"), "go")
        );
        assert_eq!((config.intake.repair.stale_after, config.intake.repair.max_candidates), (Span::seconds(5400), 7));
        assert_eq!(config.deploy.branches["dev"], "develop");
        assert_eq!(ignored, ["github.token_command", "github.labels.build.qa", "deploy.order"]);
    }

    #[test]
    fn a_source_that_we_lack_is_ignored_and_such_a_tracker_is_refused() {
        assert_eq!(load(json!({"source": "wiki"}), json!({})).1, ["source"]);
        assert_eq!(load(json!({"tracker": false}), json!({})).1, ["tracker"]);
        let translation = translate(&[(FILES[0], json!({"tracker": "wiki"}).to_string())], &[]);
        assert!(translation.and_then(|translation| Loaded::from_layers(&translation.layers)).is_err());
    }

    #[test]
    fn null_and_empty_fall_through_and_a_local_false_overrides() {
        let shared = json!({"jira": {"project": "ENG"}, "atlassian": {"site": "a"}, "intake": {"assignee": "bot"}});
        let local = json!({"jira": {"project": null}, "atlassian": {"site": ""}, "intake": {"assignee": false}});
        let (Loaded { config, .. }, _) = load(shared, local);
        assert_eq!((config.tracker, config.jira.project.as_deref()), (TrackerKind::Jira, Some("ENG")));
        assert_eq!((config.atlassian.site.as_deref(), config.intake.assignee), (Some("a"), None));
    }
}
