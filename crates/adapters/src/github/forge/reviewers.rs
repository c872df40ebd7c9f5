//! Resolving a reviewer's thread. It is a courtesy, so a refusal is no error.

use serde_json::json;
use shiftwork_core::Result;
use shiftwork_core::json::{list, take};
use shiftwork_lease::{Held, PrNumber};

use super::checks::spelt;
use crate::github::api::Api;
use crate::github::graphql::Connection;

/// `root` is the id of the thread's first comment, by which REST knows a thread.
pub(super) fn resolve(api: &Api, held: &Held, number: PrNumber, root: &str) -> Result<()> {
    let threads = Connection::new("reviewThreads", "id isResolved comments(first: 1) { nodes { fullDatabaseId } }");
    let pull = format!("pullRequest(number: {}) {{ __typename id {} }}", spelt(number), threads.first_page());
    let mut data = api.query(&format!("query Threads {{ {} {{ {pull} }} }}", api.code.field()), json!({}))?.data;
    let mut pull = take(&mut data, "/repository/pullRequest");
    api.complete(&mut pull, &threads)?;
    let thread =
        list(&pull["reviewThreads"]["nodes"]).iter().find(|it| it["comments"]["nodes"][0]["fullDatabaseId"] == root);
    let Some(thread) = thread.filter(|thread| thread["isResolved"] == false) else { return Ok(()) };
    let change = "mutation Resolve($id: ID!) { resolveReviewThread(input: {threadId: $id}) { thread { id } } }";
    api.mutate(held, change, json!({"id": thread["id"]})).map(drop)
}
