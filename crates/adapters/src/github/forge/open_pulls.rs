//! Everybody's open pull requests, from the list that is free while it stays as it is.

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;
use shiftwork_core::Result;
use shiftwork_core::pull::OpenPull;
use shiftwork_lease::PrNumber;

use crate::github::api::{Api, listing};
use crate::github::people::Actor;
use crate::hub::authors;
use crate::hub::names::Repo;

#[derive(Deserialize)]
struct Listed {
    number: PrNumber,
    html_url: String,
    title: String,
    body: Option<String>,
    user: Option<Actor>,
    updated_at: Timestamp,
    head: Value,
    base: Value,
}

/// Oldest first, so that a new one changes only the last page.
pub(super) fn read(api: &Api) -> Result<Vec<OpenPull>> {
    let request = listing(api.code.path("/pulls")).query("state", "open").query("direction", "asc");
    let mut listed: Vec<Listed> = api.client.list(&request)?;
    listed.sort_by_key(|pull| pull.number);
    listed.dedup_by_key(|pull| pull.number);
    let authors = authors::of_pulls(
        &api.client,
        (&api.code, api.fork.as_ref()),
        api.clock.now(),
        &listed,
        |pull| (pull.user.as_ref().map(Actor::name).unwrap_or_default(), pull.updated_at),
        |pull| api.bystander(pull.user.as_ref()),
    )?;
    let describe = |(pull, author): (Listed, _)| OpenPull {
        number: pull.number,
        branch: branch(api, &pull),
        url: Some(pull.html_url),
        title: pull.title,
        body: pull.body.unwrap_or_default(),
        author,
    };
    Ok(listed.into_iter().zip(authors).map(describe).collect())
}

/// Whether a pull request with these two ends, as REST shows them, comes from the repository that has our branches.
pub(super) fn is_from_ours(api: &Api, head: &Value, base: &Value) -> bool {
    let repo = |end: &Value| end["repo"]["full_name"].as_str().and_then(Repo::parse);
    repo(head) == api.fork.clone().or_else(|| repo(base))
}

fn branch(api: &Api, pull: &Listed) -> String {
    let name = pull.head["ref"].as_str().unwrap_or_default();
    if is_from_ours(api, &pull.head, &pull.base) {
        return name.into();
    }
    // A fork that was deleted is null.
    let owner = pull.head["repo"]["full_name"].as_str().and_then(|repo| repo.split('/').next());
    format!("{}:{name}", owner.unwrap_or("ghost"))
}
