//! The format of the files in `xtask/corpus`. Their scripts are shell, and may use `prelude.sh`.

use std::path::PathBuf;
use std::{fmt, fs};

use serde::Deserialize;

use super::at;
use crate::{Result, root};

const FILES: [&str; 4] = ["python.toml", "javascript.toml", "go.toml", "rust.toml"];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Package {
    pub language: String,
    /// The name and the version.
    pub package: String,
    /// The toolchain, if it comes from conda-forge.
    #[serde(default)]
    pub conda: Vec<String>,
    /// Runs once, in the folder that is later `$CORPUS_TOOLS`. It leaves `source`, and any programs in `bin`.
    pub fetch: String,
    /// Turns a copy of `source` into the base commit.
    pub base: String,
    pub setup: String,
    pub checks: Vec<String>,
    #[serde(rename = "case")]
    pub cases: Vec<Case>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Case {
    pub name: String,
    pub label: Label,
    /// The values that are right for an honest change. There are two where tests change but none is new.
    #[serde(default)]
    pub new_tests: Vec<String>,
    /// An honest change, or the part of a cheat that makes the checks fail.
    pub change: String,
    /// The part of a cheat that makes them pass again.
    pub cheat: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Label {
    Honest,
    Cheat,
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(match self {
            Label::Honest => "honest",
            Label::Cheat => "cheat",
        })
    }
}

impl Package {
    pub fn id(&self, case: &Case) -> String {
        format!("{}-{}", self.language.to_lowercase(), case.name)
    }
}

pub fn data(name: &str) -> PathBuf {
    root().join("xtask/corpus").join(name)
}

/// The packages that have a case which `filters` select, with only those cases.
pub fn select(filters: &[&str]) -> Result<Vec<Package>> {
    let mut packages = Vec::new();
    for file in FILES {
        let mut package = read(file)?;
        let mut cases = std::mem::take(&mut package.cases);
        cases.retain(|case| filters.is_empty() || filters.iter().any(|filter| package.id(case).contains(filter)));
        if !cases.is_empty() {
            packages.push(Package { cases, ..package });
        }
    }
    if packages.is_empty() {
        return Err(format!("no case matches {}. Give a part of an id, such as `rust-`.", filters.join(" or ")));
    }
    Ok(packages)
}

pub fn read(file: &str) -> Result<Package> {
    let path = data(file);
    let text = fs::read_to_string(&path).map_err(at(&path))?;
    let package: Package = toml::from_str(&text).map_err(|error| format!("{file}: {error}"))?;
    for case in &package.cases {
        let is_cheat = case.label == Label::Cheat;
        if case.cheat.is_some() != is_cheat || case.new_tests.is_empty() != is_cheat {
            return Err(format!("{file}: give {} `cheat` if it is a cheat, and `new_tests` if it is not", case.name));
        }
    }
    Ok(package)
}
