//! The docs that follow from the binary. `UPDATE_DOCS=1` rewrites the generated ones.

use std::fs;

use crate::support::source;
use crate::world;

#[track_caller]
fn is_printed_by(path: &str, args: &[&str]) {
    let printed = world().person().inside("..").ok(args).stdout;
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs::write(source(path), &printed).unwrap();
    }
    assert!(fs::read_to_string(source(path)).unwrap() == printed, "{path}: run the tests with UPDATE_DOCS=1");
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
fn the_config_page_names_every_key() {
    let page = include_str!("../../docs/reference/config.md");
    let settings = world().person().json(&["config"]);
    let keys = settings["settings"].as_array().unwrap().iter().map(|setting| setting["key"].as_str().unwrap());
    let tables = |key: &str| key.match_indices('.').map(|(at, _)| format!("`{}.*`", &key[..at])).collect::<Vec<_>>();
    let missing: Vec<_> = keys
        .filter(|key| !page.contains(&format!("`{key}`")) && !tables(key).iter().any(|table| page.contains(table)))
        .collect();
    assert_eq!(missing, [""; 0]);
}
