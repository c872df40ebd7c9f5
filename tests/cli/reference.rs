//! The docs that follow from the binary. `UPDATE_DOCS=1` rewrites the generated ones.

use std::collections::HashSet;
use std::fs;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;
use shiftwork_core::Config;

use crate::support::{files_in, found, source};
use crate::world;

static JOB: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^jobs\.[^.]+\.").unwrap());

#[track_caller]
fn is_printed_by(path: &str, args: &[&str]) {
    holds(path, &world().person().inside("..").ok(args).stdout);
}

#[track_caller]
fn holds(path: &str, text: &str) {
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs::write(source(path), text).unwrap();
    }
    assert!(fs::read_to_string(source(path)).unwrap() == text, "{path}: run the tests with UPDATE_DOCS=1");
}

/// Each key of a table with its whole name, also those of the tables within it.
fn keys<'a>(table: &'a Value, prefix: &str) -> Vec<(String, &'a Value)> {
    let own = table["properties"].as_object().into_iter().flatten().map(|(key, it)| (format!("{prefix}{key}"), it));
    let with_inner = |(name, schema): (String, &'a Value)| {
        let inner =
            [keys(schema, &format!("{name}.")), keys(&schema["additionalProperties"], &format!("{name}.<name>."))];
        [(name, schema)].into_iter().chain(inner.concat())
    };
    own.flat_map(with_inner).collect()
}

fn description(schema: &Value) -> String {
    schema["description"].as_str().unwrap_or_default().replace('\n', " ")
}

fn row(name: &str, schema: &Value) -> String {
    let listed = |name: &str| schema[name].as_array().cloned().unwrap_or_default();
    let choices =
        [listed("enum"), listed("anyOf").iter().flat_map(|it| it["enum"].as_array()).flatten().cloned().collect()];
    let choices: Vec<_> = choices.concat().iter().map(|choice| format!("`{}`", choice.as_str().unwrap())).collect();
    let choices = if choices.is_empty() { String::new() } else { format!(" One of {}.", choices.join(", ")) };
    let default = match schema["default"].to_string() {
        empty if ["null", "[]", "{}", "\"\""].contains(&empty.as_str()) => String::new(),
        value => format!("`{value}`"),
    };
    format!("| `{name}` | {default} | {}{choices} |\n", description(schema))
}

#[test]
fn the_command_reference_is_what_the_binary_prints() {
    is_printed_by("docs/reference/commands.md", &["reference"]);
}

#[test]
fn the_reference_schema_is_what_the_binary_prints() {
    is_printed_by("docs/reference/shiftwork.schema.json", &["config", "--schema"]);
}

#[test]
fn every_config_key_has_a_description_of_its_own() {
    let schema = Config::schema();
    let keys = keys(&schema, "");
    assert!(keys.len() > 250, "only {} keys were found", keys.len());
    let lacking = keys.iter().filter(|(_, schema)| !description(schema).ends_with('.')).map(|(name, _)| name);
    assert_eq!(Vec::from_iter(lacking), [""; 0]);
}

#[test]
fn the_page_of_config_keys_follows_from_the_schema() {
    const HEAD: &str = "| Key | Default | Meaning |\n|---|---|---|\n";
    let schema = Config::schema();
    let mut page = format!(
        "# Config keys\n\nA test generates this page from the schema. [Config](config.md) says where the keys are read from, \
         and which page explains each table.\n\n{HEAD}"
    );
    let top = schema["properties"].as_object().unwrap();
    let (tables, plain): (Vec<_>, Vec<_>) = top.iter().partition(|(_, schema)| schema["properties"].is_object());
    page.extend(plain.into_iter().map(|(name, schema)| row(name, schema)));
    for (name, table) in tables {
        page += &format!("\n## `[{name}]`\n\n{}\n\n{HEAD}", description(table));
        let keys = keys(table, "");
        // Every job has the same keys, so one stands for all.
        let mut seen = HashSet::new();
        let rows = keys.iter().filter(|(_, schema)| !schema["properties"].is_object());
        let rows = rows.map(|(key, schema)| row(&JOB.replace(key, "jobs.<job>."), schema));
        page.extend(rows.filter(|row| seen.insert(row.clone())));
    }
    holds("docs/reference/config-keys.md", &page);
}

#[test]
fn each_command_has_a_man_page() {
    let world = world();
    let outside = world.person().inside("..");
    outside.ok(&["man", "man1"]);
    let pages = files_in(&outside.dir.join("man1"));
    for command in found(r"(?m)^## `(shiftwork[a-z -]*[a-z])", include_str!("../../docs/reference/commands.md")) {
        let page = &pages[&format!("{}.1", command.replace(' ', "-"))];
        assert!(page.contains(".SH SYNOPSIS"), "{page}");
    }
    assert!(pages["shiftwork-run.1"].contains(r"\-\-until\-idle"));
}
