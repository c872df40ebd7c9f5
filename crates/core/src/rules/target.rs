//! Where an item's work goes: its base branch, and the `done` role that a merge there earns.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use crate::item::Item;
use crate::pattern::Regex;
use crate::role::{Done, PRODUCTION, Role, same_name};
use crate::text::one_line;
use crate::{Config, Error, Result};

static SECTION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?im)^[ \t]*(?:#+|h\d\.|\*\*)?[ \t]*target backend environment[*:#\s]*?(?:[:\n][*:\s]*([^\n]*)|\z)")
        .unwrap()
});

/// A branch of `deploy.branches`, and the name of the `done` role that a change earns by reaching it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Environment {
    pub branch: String,
    pub role: String,
}

#[derive(Debug, Clone, Copy)]
pub struct Targets<'a> {
    pub config: &'a Config,
    pub done: &'a Done,
    /// The remote's.
    pub default_branch: &'a str,
}

impl Targets<'_> {
    pub fn base(&self, item: &Item) -> Result<String> {
        let branches = &self.config.deploy.branches;
        let Some(wanted) = self.config.target_env.as_deref().or_else(|| stated_environment(&item.body)) else {
            return Ok(self.usual_base().into());
        };
        if branches.is_empty() {
            return Ok(self.usual_base().into());
        }
        let words = || wanted.split(|c: char| !c.is_alphanumeric() && c != '-' && c != '_');
        let named: Vec<_> =
            branches.iter().filter(|(env, _)| words().any(|word| same_environment(word, env))).collect();
        match named[..] {
            [(_, branch)] => Ok(branch.clone()),
            _ => Err(Error::misconfigured(format!(
                "{} targets `{}`, which is not one of the environments in deploy.branches",
                item.id,
                one_line(wanted, 80)
            ))
            .hint(format!("Name one of: {}.", branches.keys().cloned().collect::<Vec<_>>().join(", ")))),
        }
    }

    pub fn usual_base(&self) -> &str {
        self.config.base.as_deref().unwrap_or(self.default_branch)
    }

    /// The name of the role that a merge into `base` earns.
    pub fn done_at(&self, base: &str) -> Result<String> {
        let Config { deploy, target_env, configured_done, .. } = self.config;
        let Done::ByEnvironment(map) = self.done else { return Ok(self.done.names().concat()) };
        let name_of = |env: &str| map.iter().find(|(known, _)| same_environment(known, env)).map(|(_, name)| &**name);
        let deployed = deploy.branches.iter().filter(|(_, branch)| *branch == base);
        let by_environment = match target_env {
            Some(env) => name_of(env),
            None => deployed.filter_map(|(env, _)| name_of(env)).max_by_key(|name| self.done.rank(name)),
        };
        let unanimous =
            configured_done.first().filter(|first| configured_done.iter().all(|name| same_name(name, first)));
        let unconfigured = configured_done.is_empty() && deploy.branches.is_empty() && target_env.is_none();
        let by_default = if unconfigured && base == self.default_branch { name_of(PRODUCTION) } else { None };
        by_environment.or(unanimous.map(String::as_str)).or(by_default).map(String::from).ok_or_else(|| {
            let asked = target_env.as_ref().map_or(format!("the branch {base}"), |env| format!("target_env={env}"));
            Error::misconfigured(format!("`done` differs by environment, and none of them matches {asked}"))
                .hint("Map the branch in deploy.branches, pass target_env=, or set `done` to one name.")
        })
    }

    /// Those that have a `done` role of their own, least advanced first.
    pub fn environments(&self) -> Vec<Environment> {
        let Done::ByEnvironment(names) = self.done else { return vec![] };
        let environment = |(env, branch): (&String, &String)| {
            let (_, role) = names.iter().find(|(known, _)| same_environment(known, env))?;
            Some(Environment { branch: branch.clone(), role: role.clone() })
        };
        let mut all: Vec<_> = self.config.deploy.branches.iter().filter_map(environment).collect();
        all.sort_by_key(|environment| self.done.rank(&environment.role));
        all
    }

    /// The environments that a change merged into `base` has yet to reach, least advanced first.
    pub fn environments_after(&self, base: &str) -> Vec<Environment> {
        let own = self.done_at(base).ok().and_then(|role| self.done.rank(&role));
        let is_later = |later: &Environment| later.branch != base && self.done.rank(&later.role) > own;
        self.environments().into_iter().filter(is_later).collect()
    }

    /// The roles that a cycle may write. Stages that no branch leads to need not exist.
    pub fn roles_in_use(&self) -> Vec<Role> {
        let bases = self.config.deploy.branches.values().map(String::as_str).chain([self.usual_base()]);
        let mut roles = vec![Role::Ready, Role::Claimed, Role::Blocked];
        for role in bases.filter_map(|base| self.done_at(base).ok()).map(Role::Done) {
            if !roles.contains(&role) {
                roles.push(role);
            }
        }
        roles
    }

    /// A branch that others build on is never taken for one item's own. Beside a fork, nor is any that is upstream.
    pub fn is_shared(&self, branch: &str) -> bool {
        let is_in_fork = || self.config.branch_prefixes().iter().any(|prefix| branch.starts_with(prefix));
        [self.default_branch, self.usual_base()].contains(&branch)
            || (self.config.upstream.is_some() && !is_in_fork())
            || self.config.deploy.branches.values().any(|shared| shared == branch)
    }
}

fn stated_environment(body: &str) -> Option<&str> {
    let line = SECTION.captures(body)?.get(1)?.as_str().trim();
    let first = line.split(|c: char| !c.is_alphanumeric() && c != '/').find(|word| !word.is_empty())?;
    let blank = line.starts_with('#') || ["none", "n/a", "na"].iter().any(|word| same_name(word, first));
    (!blank).then_some(line)
}

fn same_environment(a: &str, b: &str) -> bool {
    let canonical = |name: &str| match name.trim().to_lowercase().as_str() {
        "development" => "dev".into(),
        "stg" | "stage" => "staging".into(),
        "prod" => PRODUCTION.into(),
        other => other.to_owned(),
    };
    canonical(a) == canonical(b)
}
