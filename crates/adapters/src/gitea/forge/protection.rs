//! What a base branch demands of a pull request.

use globset::{Glob, GlobMatcher};
use serde::Deserialize;
use shiftwork_core::Result;
use shiftwork_core::pull::Check;

use super::feedback::Discussion;
use crate::gitea::repository::Repository;
use crate::gitea::wire::or_empty;
use crate::http::encode;
use crate::hub::checks::unreported;

#[derive(Default)]
pub struct Protection {
    pub outdated: Outdated,
    required_approvals: usize,
    /// False too if the rule cannot be read.
    ignores_stale_approvals: bool,
    /// Patterns for the names of checks. One that does not compile is taken as a plain name.
    required: Vec<(String, Option<GlobMatcher>)>,
}

/// What it does with a branch that is behind.
#[derive(Default, Clone, Copy, PartialEq)]
pub enum Outdated {
    /// Also if the account has no way to find out.
    #[default]
    Allowed,
    Refused,
    /// The account may not read the rule, but [can ask](super::outdated).
    Hidden,
}

#[derive(Deserialize)]
struct Branch {
    #[serde(default)]
    protected: bool,
    #[serde(default)]
    user_can_merge: bool,
    #[serde(default)]
    required_approvals: usize,
    enable_status_check: bool,
    #[serde(deserialize_with = "or_empty")]
    status_check_contexts: Vec<String>,
    /// Empty unless the account administers the repository. Nobody else may read the rule.
    effective_branch_protection_name: String,
}

impl Protection {
    pub fn read(code: &Repository, base: &str) -> Result<Self> {
        #[derive(Deserialize)]
        struct Rule {
            block_on_outdated_branch: bool,
            #[serde(default)]
            ignore_stale_approvals: bool,
        }
        let Some(branch) = code.api.optional::<Branch>(&code.get(&format!("/branches/{}", encode(base))))? else {
            return Ok(Self::default());
        };
        let rule: Option<Rule> = match branch.effective_branch_protection_name.as_str() {
            "" => None,
            name => code.api.optional(&code.get(&format!("/branch_protections/{}", encode(name))))?,
        };
        let patterns = match branch.status_check_contexts {
            _ if !branch.enable_status_check => vec![],
            // Then Gitea demands all of them, and at least one.
            none if none.is_empty() => vec!["*".into()],
            patterns => patterns,
        };
        let compiled = |pattern: String| {
            let matcher = Glob::new(&pattern).ok().map(|glob| glob.compile_matcher());
            (pattern, matcher)
        };
        Ok(Self {
            outdated: match &rule {
                Some(rule) if rule.block_on_outdated_branch => Outdated::Refused,
                None if branch.protected && branch.user_can_merge => Outdated::Hidden,
                _ => Outdated::Allowed,
            },
            required_approvals: branch.required_approvals,
            ignores_stale_approvals: rule.is_some_and(|rule| rule.ignore_stale_approvals),
            required: patterns.into_iter().map(compiled).collect(),
        })
    }

    pub fn needs_approval(&self, discussion: &Discussion) -> bool {
        let stale = if self.ignores_stale_approvals { 0 } else { discussion.stale_approvals };
        discussion.fresh_approvals + stale < self.required_approvals
    }

    /// Marks the checks that are required, and adds a pending one for each pattern that none fits.
    pub fn apply(&self, checks: &mut Vec<Check>) {
        let mut missing = vec![];
        for (pattern, matcher) in &self.required {
            let fits = |name: &str| name == pattern || matcher.as_ref().is_some_and(|it| it.is_match(name));
            let mut reported = false;
            for check in checks.iter_mut().filter(|check| fits(&check.name)) {
                check.required = true;
                reported = true;
            }
            if !reported {
                missing.push(unreported(pattern.clone()));
            }
        }
        checks.extend(missing);
    }
}
