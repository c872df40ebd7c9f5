//! Lisa's config files, translated into layers. Keys that mean nothing here are ignored.

use serde::Serialize;
use serde_json::{Value, json};

use super::Layer;
use super::layers::flatten;
use crate::{Error, Result};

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

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Ignored {
    pub source: String,
    pub key: String,
}

#[derive(Debug, Clone, Default)]
pub struct Translation {
    pub layers: Vec<Layer>,
    pub ignored: Vec<Ignored>,
}

/// `files` are names with their text. Later ones win.
pub fn translate(files: &[(&str, String)]) -> Result<Translation> {
    let mut translation = Translation::default();
    for (source, text) in files.iter().filter(|(_, text)| !text.trim().is_empty()) {
        let unreadable =
            |cause: String| Error::misconfigured(format!("{source}: {cause}")).hint("Correct the JSON there.");
        let values: Value =
            serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(|error| unreadable(error.to_string()))?;
        if !values.is_object() {
            return Err(unreadable("expected an object".into()));
        }
        for (key, value) in flatten(&values) {
            if value.is_null() || value.as_str().is_some_and(|text| text.trim().is_empty()) {
                continue;
            }
            match setting(source, &key, value) {
                Some(layer) => translation.layers.push(layer),
                None => translation.ignored.push(Ignored { source: (*source).into(), key }),
            }
        }
    }
    let sets = |pointer: &str| {
        translation.layers.iter().find(|layer| layer.values.pointer(pointer).is_some_and(Value::is_string))
    };
    let jira = if sets("/tracker").is_none() { sets("/jira/project") } else { None };
    let mut implied = Vec::from_iter(jira.map(|layer| Layer::of(&layer.source, "tracker", "jira")));
    // Lisa's pull requests are on GitHub, whatever the tracker.
    implied.extend(sets("/tracker").or(jira).map(|layer| Layer::of(&layer.source, "forge", "github")));
    translation.layers.splice(..0, implied);
    Ok(translation)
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
    use crate::config::{ForgeKind, Loaded, Span, TrackerKind};

    fn load(shared: Value, local: Value) -> (Loaded, Vec<String>) {
        let translation = translate(&[(FILES[0], shared.to_string()), (FILES[1], local.to_string())]).unwrap();
        (
            Loaded::from_layers(&translation.layers).unwrap(),
            translation.ignored.into_iter().map(|ignored| ignored.key).collect(),
        )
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
        assert_eq!(ignored, ["harness", "github.token_command", "github.labels.build.qa", "deploy.order"]);
    }

    #[test]
    fn a_source_that_we_lack_is_ignored_and_such_a_tracker_is_refused() {
        assert_eq!(load(json!({"source": "wiki"}), json!({})).1, ["source"]);
        assert_eq!(load(json!({"tracker": false}), json!({})).1, ["tracker"]);
        let translation = translate(&[(FILES[0], json!({"tracker": "wiki"}).to_string())]);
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
