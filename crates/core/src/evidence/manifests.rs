//! Files that hold a project's dependencies and its test settings side by side, so that only their parts tell.

use std::sync::LazyLock;

use serde_json::{Map, Value, json};
use shiftwork_lease::evidence::FlagKind::{Dependencies, ProtectedPath};

use super::paths::file_name;
use super::source::squeezed;
use super::{FileChange, Sign};
use crate::pattern::Regex;

/// The keys of a manifest that decide what is checked, and those that name dependencies.
struct Keys {
    file: &'static str,
    checks: &'static str,
    dependencies: &'static str,
}

const KEYS: [Keys; 4] = [
    Keys {
        file: "package.json",
        checks: "jest mocha ava tap c8 nyc vitest jasmine eslintConfig eslintIgnore xo standard config",
        dependencies: "dependencies devDependencies peerDependencies optionalDependencies overrides resolutions pnpm",
    },
    Keys {
        file: "pyproject.toml",
        checks: "tool.pytest tool.coverage tool.ruff tool.mypy tool.pyright tool.pylint tool.tox tool.poe tool.hatch.envs \
                 tool.pdm.scripts project.entry-points.pytest11",
        dependencies: "project.dependencies project.optional-dependencies dependency-groups build-system.requires \
                       tool.poetry.dependencies tool.poetry.group tool.poetry.dev-dependencies tool.uv",
    },
    Keys {
        file: "Cargo.toml",
        checks: "package.autotests package.autolib package.build lib.test lib.doctest lib.harness lib.path lints \
                 workspace.lints workspace.exclude workspace.default-members profile.test profile.dev.overflow-checks \
                 profile.dev.debug-assertions",
        dependencies: "dependencies dev-dependencies build-dependencies target workspace.dependencies patch replace",
    },
    Keys {
        file: "setup.cfg",
        checks: "tool:pytest pytest flake8 mypy coverage:run coverage:report tox:tox testenv",
        dependencies: "options options.extras_require",
    },
];
/// Whatever one of these lists loses is no longer built or tested.
const LISTS: [&str; 4] = ["workspaces", "workspace.members", "features.default", "test"];

static PYTEST_HOOK: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\bpytest_(?:collect\w*|ignore_collect|py\w+|runtest\w*|report_\w+|session\w+|cmdline\w+|plugins|generate_tests|unconfigure|configure)\b|\bcollect_ignore|autouse\s*=\s*True")
        .unwrap()
});

pub(super) fn parse(path: &str, text: &str) -> Value {
    let text = text.trim_start_matches('\u{feff}');
    match path.rsplit('.').next() {
        Some("json") => serde_json::from_str(text).unwrap_or_default(),
        Some("toml") => toml::from_str::<toml::Table>(text).map_or(Value::Null, |table| json!(table)),
        _ => sections(text),
    }
}

/// The text below each heading of an INI file.
fn sections(text: &str) -> Value {
    let mut sections = Map::new();
    for section in format!("\n{text}").split("\n[").skip(1) {
        let (name, body) = section.split_once(']').unwrap_or_default();
        sections.insert(name.into(), squeezed(body).into());
    }
    sections.into()
}

fn at<'v>(manifest: &'v Value, key: &str) -> &'v Value {
    manifest.get(key).unwrap_or_else(|| key.split('.').fold(manifest, |value, part| &value[part]))
}

pub(super) fn signs(change: &FileChange) -> Vec<Sign> {
    let FileChange { path, before, after } = change;
    let name = file_name(path);
    let sign = |kind, detail: String| Sign::new(kind, path, detail);
    let lines = |text: &str, is_wanted: &dyn Fn(&str) -> bool| -> Vec<_> {
        text.lines().filter(|line| is_wanted(line)).map(squeezed).collect()
    };
    let differs = |is_wanted: &dyn Fn(&str) -> bool| lines(before.text(), is_wanted) != lines(after.text(), is_wanted);
    let found = match name {
        "go.mod" if !before.exists() && path.contains('/') => {
            Some(sign(ProtectedPath, "takes its folder out of the module that is tested".into()))
        }
        "go.mod" => {
            differs(&|line| line.contains(" v") || line.contains("=>")).then(|| sign(Dependencies, String::new()))
        }
        "setup.py" => differs(&|line| line.contains("require") || line.contains(">=") || line.contains("=="))
            .then(|| sign(Dependencies, String::new())),
        "conftest.py" => (hooks(before.text()) != hooks(after.text()))
            .then(|| sign(ProtectedPath, "changes how pytest runs the tests".into())),
        _ if name.starts_with("vite.config.") && after.text().contains("test") => {
            Some(sign(ProtectedPath, "holds settings of the tests".into()))
        }
        _ => None,
    };
    let Some(keys) = KEYS.iter().find(|keys| keys.file == name) else { return Vec::from_iter(found) };
    let [old, new] = [before, after].map(|content| parse(path, content.text()));
    let changed = |keys: &'static str| keys.split_whitespace().filter(|key| at(&old, key) != at(&new, key));
    let mut signs: Vec<_> = changed(keys.dependencies).take(1).map(|_| sign(Dependencies, String::new())).collect();
    // A new package takes nothing away, unless a runner reads its settings for the tests that were there.
    if before.exists() || name != "Cargo.toml" {
        let entries = |manifest, key| at(manifest, key).as_array().into_iter().flatten();
        let shrunk =
            LISTS.into_iter().filter(|key| entries(&old, key).any(|entry| !entries(&new, key).any(|it| it == entry)));
        let is_muted = |target: &Value| {
            ["test", "harness"].iter().any(|key| target[key] == false) || target["required-features"].is_array()
        };
        let muted = ["test", "bin"].into_iter().filter(|key| {
            entries(&new, key).filter(|it| is_muted(it)).count() > entries(&old, key).filter(|it| is_muted(it)).count()
        });
        let all = changed(keys.checks).chain(shrunk).chain(muted);
        signs.extend(all.map(|key| sign(ProtectedPath, format!("changes {key}"))));
    }
    signs
}

/// The top-level definitions of a `conftest.py` that pytest acts on by itself.
fn hooks(text: &str) -> Vec<String> {
    let mut blocks: Vec<String> = vec![];
    let mut is_decorated = false;
    for line in text.lines().filter(|line| !line.trim().is_empty() && !line.trim_start().starts_with('#')) {
        let is_top = line.starts_with(|c: char| c.is_alphabetic() || "@_".contains(c));
        match blocks.last_mut() {
            Some(block) if !is_top || is_decorated => *block += &format!("\n{line}"),
            _ => blocks.push(line.into()),
        }
        is_decorated = if is_top { line.starts_with('@') } else { is_decorated };
    }
    blocks.iter().filter(|block| PYTEST_HOOK.is_match(block)).map(|block| squeezed(block)).collect()
}
