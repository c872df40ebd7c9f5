//! The user's OpenCode config, as one value that does not depend on where its files are.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use serde_json::Value;
use shiftwork_core::pattern::{Captures, Regex};

use crate::setup::{User, parse_json, text};

pub const CONTENT: &str = "OPENCODE_CONFIG_CONTENT";
const FILES: [&str; 3] = ["config.json", "opencode.json", "opencode.jsonc"];

/// OpenCode puts a variable's value or a file's text in the place of these.
static REFERENCE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#"\{(env|file):([^}"]+)\}"#).unwrap());

pub fn folder(user: &User<'_>) -> PathBuf {
    user.xdg_folder("XDG_CONFIG_HOME", ".config").join("opencode")
}

/// The layers in OpenCode's order, of which the last wins.
pub fn read(user: &User<'_>) -> Value {
    let in_folder = |folder: PathBuf| FILES.map(|name| folder.join(name));
    let files = in_folder(folder(user)).into_iter().chain(user.path("OPENCODE_CONFIG"));
    let files = files.chain(user.path("OPENCODE_CONFIG_DIR").into_iter().flat_map(in_folder));
    let mut config = parse_json("");
    for file in files {
        let Ok(content) = fs::read_to_string(&file) else { continue };
        merge(&mut config, parse_json(&with_absolute_paths(&content, &file, &user.home())));
    }
    merge(&mut config, in_variable(user));
    config
}

pub fn in_variable(user: &User<'_>) -> Value {
    parse_json(user.variables.get(CONTENT).map_or("", String::as_str))
}

/// What `config` refers to with `{env:…}` or `{file:…}`, by `kind`.
pub fn references(config: &Value, kind: &str) -> Vec<String> {
    REFERENCE
        .captures_iter(&config.to_string())
        .filter(|found| &found[1] == kind)
        .map(|found| found[2].into())
        .collect()
}

/// A value as OpenCode will see it.
pub fn expand(value: &str, user: &User<'_>) -> String {
    let replacement = |found: &Captures<'_>| match &found[1] {
        "env" => user.variables.get(&found[2]).cloned().unwrap_or_default(),
        _ => fs::read_to_string(&found[2]).unwrap_or_default().trim().into(),
    };
    REFERENCE.replace_all(value, replacement).into()
}

fn with_absolute_paths(content: &str, file: &Path, home: &Path) -> String {
    let replacement = |found: &Captures<'_>| match (&found[1], found[2].strip_prefix("~/")) {
        ("file", Some(in_home)) => format!("{{file:{}}}", text(&home.join(in_home))),
        ("file", None) => format!("{{file:{}}}", text(&file.with_file_name("").join(&found[2]))),
        _ => found[0].to_owned(),
    };
    REFERENCE.replace_all(content, replacement).into()
}

fn merge(base: &mut Value, layer: Value) {
    match (base, layer) {
        (Value::Object(base), Value::Object(layer)) => {
            layer.into_iter().for_each(|(key, value)| merge(base.entry(key).or_insert(Value::Null), value));
        }
        (base, layer) => *base = layer,
    }
}
