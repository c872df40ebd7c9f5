//! Who may write to a repository, as far as a token without admin rights can tell.
//!
//! Anyone may read the list of possible assignees. It holds all who may write, and also every team that may only read
//! pull requests or only change issues. Whoever may be on it for that reason alone needs other proof.

use std::collections::{HashMap, HashSet};

use parking_lot::Mutex;
use serde::Deserialize;
use shiftwork_core::{ErrorKind, Result};

use super::api::entries;
use super::repository::Repository;
use super::wire::{Team, User};
use crate::http::{Request, encode};

pub struct Members {
    assignable: HashSet<i64>,
    /// Those in a team that may not write to the code. `None` if such a team hides its members: it could be anyone.
    doubtful: Option<HashSet<i64>>,
    /// Those in a team that may.
    proven: HashSet<i64>,
    asked: Mutex<HashMap<i64, bool>>,
}

impl Members {
    pub fn read(repository: &Repository) -> Result<Self> {
        let assignable = ids(repository.api.whole(&repository.get("/assignees"))?);
        let (writing, other): (Vec<_>, Vec<_>) = teams(repository)?.into_iter().partition(writes_code);
        let mut doubtful = Some(HashSet::new());
        for team in other.iter().filter(|team| is_assignable(team)) {
            doubtful = doubtful.zip(members_of(repository, team)?).map(|(known, more)| &known | &more);
        }
        let mut proven = HashSet::new();
        if doubtful.as_ref().is_none_or(|doubtful| !doubtful.is_empty()) {
            for team in &writing {
                proven.extend(members_of(repository, team)?.unwrap_or_default());
            }
        }
        Ok(Self { assignable, doubtful, proven, asked: Mutex::default() })
    }

    pub fn includes(&self, repository: &Repository, user: &User) -> Result<bool> {
        if !self.assignable.contains(&user.id) {
            return Ok(false);
        }
        if self.proven.contains(&user.id) || self.doubtful.as_ref().is_some_and(|all| !all.contains(&user.id)) {
            return Ok(true);
        }
        if let Some(known) = self.asked.lock().get(&user.id) {
            return Ok(*known);
        }
        let writes = has_own_permission(repository, user)?;
        self.asked.lock().insert(user.id, writes);
        Ok(writes)
    }
}

/// Only an administrator may ask. It shows owners and collaborators, and says `read` of a team that writes.
fn has_own_permission(repository: &Repository, user: &User) -> Result<bool> {
    #[derive(Deserialize)]
    struct Answer {
        permission: String,
    }
    if !repository.settings()?.permissions.admin {
        return Ok(false);
    }
    let request = repository.get(&format!("/collaborators/{}/permission", encode(&user.login)));
    Ok(repository.api.optional::<Answer>(&request)?.is_some_and(|answer| is_write(&answer.permission)))
}

fn teams(repository: &Repository) -> Result<Vec<Team>> {
    match repository.api.client.send(&repository.get("/teams"))? {
        // The owner is a person.
        reply if reply.status == 405 => Ok(vec![]),
        reply => entries(&repository.api.client.success(reply)?),
    }
}

/// `None` unless the account is in the team, or owns the organisation.
fn members_of(repository: &Repository, team: &Team) -> Result<Option<HashSet<i64>>> {
    match repository.api.list(&Request::get(format!("teams/{}/members", team.id))) {
        Ok(users) => Ok(Some(ids(users))),
        Err(error) if matches!(error.kind, ErrorKind::Auth | ErrorKind::NotFound) => Ok(None),
        Err(error) => Err(error),
    }
}

fn writes_code(team: &Team) -> bool {
    matches!(team.permission.as_str(), "admin" | "owner")
        || team.units_map.get("repo.code").is_some_and(|it| is_write(it))
}

fn is_assignable(team: &Team) -> bool {
    let mut units = team.units_map.iter();
    is_write(&team.permission) || units.any(|(unit, mode)| is_write(mode) || (unit == "repo.pulls" && mode == "read"))
}

fn is_write(permission: &str) -> bool {
    matches!(permission, "write" | "admin" | "owner")
}

fn ids(users: Vec<User>) -> HashSet<i64> {
    users.into_iter().map(|user| user.id).collect()
}
