//! The authors of the open pull requests. Whether one is a member takes requests, which an idle tick must not repeat.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use shiftwork_core::Result;
use shiftwork_core::item::Person;

use super::names::Repo;
use crate::clock::is_older;
use crate::http::Client;

const AUTHOR_LASTS: Duration = Duration::from_secs(24 * 3600);

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct KnownAuthor {
    #[serde(with = "StoredPerson")]
    person: Person,
    read_at: Timestamp,
    /// The newest update of any of their pull requests, at that time.
    updated: Timestamp,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Person")]
struct StoredPerson {
    name: String,
    member: bool,
    bot: bool,
    is_us: bool,
}

/// One person for each of `pulls`, which `written` gives the author's login and the last update of. An author is looked
/// up again when one of their pull requests changes.
pub fn of_pulls<T>(
    client: &Client,
    (code, fork): (&Repo, Option<&Repo>),
    now: Timestamp,
    pulls: &[T],
    written: impl Fn(&T) -> (String, Timestamp),
    look_up: impl Fn(&T) -> Result<Person>,
) -> Result<Vec<Person>> {
    let name = format!("authors in {code}, from {}", fork.unwrap_or(code));
    let kept: BTreeMap<String, KnownAuthor> = client.recall(&name).unwrap_or_default();
    let mut newest_first: Vec<_> = pulls.iter().map(|pull| (written(pull), pull)).collect();
    newest_first.sort_by_key(|((_, updated), _)| std::cmp::Reverse(*updated));
    let mut known = BTreeMap::new();
    for ((login, updated), pull) in newest_first {
        if known.contains_key(&login) {
            continue;
        }
        let author = match kept.get(&login) {
            Some(author) if updated <= author.updated && !is_older(now, author.read_at, AUTHOR_LASTS) => author.clone(),
            _ => KnownAuthor { person: look_up(pull)?, read_at: now, updated },
        };
        known.insert(login, author);
    }
    if known != kept {
        client.remember(&name, &known);
    }
    Ok(pulls.iter().map(|pull| known[&written(pull).0].person.clone()).collect())
}
