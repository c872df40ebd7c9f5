//! GraphQL queries, their partial answers, and connections that run past one page.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};
use shiftwork_core::{Error, ErrorKind, Result};
use shiftwork_lease::Held;

use super::api::Api;
use super::dialect::graphql_url;
use crate::http::Request;
use shiftwork_core::json::take;

const MAX_PAGES: usize = 100;
const MAX_IDS: usize = 100;
pub(super) const ACTOR: &str = "{ __typename login }";

#[derive(Deserialize)]
pub(super) struct GraphqlError {
    #[serde(default, rename = "type")]
    pub kind: String,
    #[serde(default)]
    pub path: Vec<Value>,
    #[serde(default)]
    pub message: String,
}

/// Whatever is missing or hidden from the token is null in `data`, and named in `errors`.
#[derive(Deserialize)]
pub(super) struct GraphqlResponse {
    #[serde(default)]
    pub data: Value,
    #[serde(default)]
    pub errors: Vec<GraphqlError>,
}

/// A field that gives its nodes in pages.
pub(super) struct Connection {
    pub field: &'static str,
    pub arguments: &'static str,
    pub node: String,
}

impl Connection {
    pub fn new(field: &'static str, node: impl Into<String>) -> Self {
        Self { field, arguments: "", node: node.into() }
    }

    pub fn first_page(&self) -> String {
        self.page("")
    }

    fn page(&self, after: &str) -> String {
        let Self { field, arguments, node } = self;
        format!(
            "{field}(first: 100 {arguments} {after}) {{ pageInfo {{ hasNextPage endCursor }} nodes {{ {node} }} }} "
        )
    }
}

/// For `deserialize_with`: the nodes of a connection that the token may see.
pub(super) fn nodes<'de, D: Deserializer<'de>, T: Deserialize<'de>>(from: D) -> Result<Vec<T>, D::Error> {
    #[derive(Deserialize)]
    struct Page<T> {
        nodes: Vec<Option<T>>,
    }
    Ok(Page::deserialize(from)?.nodes.into_iter().flatten().collect())
}

impl Api {
    pub fn query(&self, query: &str, variables: Value) -> Result<GraphqlResponse> {
        let body = json!({"query": query, "variables": variables});
        self.answer(&Request::search(graphql_url(self.client.base()), body))
    }

    /// For a change that is safe to repeat.
    pub fn mutate(&self, held: &Held, mutation: &str, variables: Value) -> Result<GraphqlResponse> {
        let body = json!({"query": mutation, "variables": variables});
        self.answer(&Request::post(graphql_url(self.client.base()), body).repeatable().under(held))
    }

    /// For a change that GitHub may turn down, and that is sent only once. Gives GitHub's reason if it does.
    pub fn try_mutate(&self, held: &Held, mutation: &str, variables: Value) -> Result<Option<String>> {
        let body = json!({"query": mutation, "variables": variables});
        let request = Request::post(graphql_url(self.client.base()), body).under(held);
        let answer: GraphqlResponse = self.client.json(&request)?;
        match answer.errors.iter().find(|fault| matches!(&*fault.kind, "UNPROCESSABLE" | "FORBIDDEN" | "NOT_FOUND")) {
            Some(fault) => Ok(Some(self.client.clean(&fault.message))),
            None => self.checked(answer).map(|_| None),
        }
    }

    fn answer(&self, request: &Request) -> Result<GraphqlResponse> {
        self.checked(self.client.json(request)?)
    }

    fn checked(&self, answer: GraphqlResponse) -> Result<GraphqlResponse> {
        let whole = answer.data.is_object();
        let fatal = answer.errors.iter().find(|fault| !whole || !matches!(&*fault.kind, "NOT_FOUND" | "FORBIDDEN"));
        if whole && fatal.is_none() {
            return Ok(answer);
        }
        let (kind, hint) = match fatal.map(|fault| fault.kind.as_str()) {
            Some("INSUFFICIENT_SCOPES" | "FORBIDDEN") => {
                (ErrorKind::Auth, "Give the token the scope or permission that is named; `shiftwork doctor` checks it.")
            }
            _ => (ErrorKind::Transient, "Nothing is lost. Try again; `--verbose` shows each request."),
        };
        let said = self.client.clean(fatal.map_or("no data", |fault| &fault.message));
        Err(Error::new(kind, format!("GitHub did not answer a GraphQL query: {said}")).hint(hint))
    }

    /// One value for each id, in order. It is null for a node that is gone or hidden.
    pub fn nodes(&self, ids: &[&str], selection: &str) -> Result<Vec<Value>> {
        let query = format!("query Nodes($ids: [ID!]!) {{ nodes(ids: $ids) {{ __typename id {selection} }} }}");
        let mut all = vec![];
        for ids in ids.chunks(MAX_IDS) {
            let mut data = self.query(&query, json!({"ids": ids}))?.data;
            all.extend((0..ids.len()).map(|at| take(&mut data, &format!("/nodes/{at}"))));
        }
        Ok(all)
    }

    /// Adds the later pages of a connection to `owner`, which has its `__typename` and `id`.
    pub fn complete(&self, owner: &mut Value, connection: &Connection) -> Result<()> {
        let field = connection.field;
        let mut info = owner[field]["pageInfo"].clone();
        for _ in 0..MAX_PAGES {
            if info["hasNextPage"] != true {
                return Ok(());
            }
            let kind = owner["__typename"].as_str().unwrap_or_default();
            let page = connection.page("after: $after");
            let query =
                format!("query More($id: ID!, $after: String) {{ node(id: $id) {{ ... on {kind} {{ {page} }} }} }}");
            let mut data = self.query(&query, json!({"id": owner["id"], "after": info["endCursor"]}))?.data;
            info = take(&mut data, &format!("/node/{field}/pageInfo"));
            match (owner[field].get_mut("nodes"), take(&mut data, &format!("/node/{field}/nodes"))) {
                (Some(Value::Array(nodes)), Value::Array(more)) => nodes.extend(more),
                _ => return Err(Error::new(ErrorKind::Transient, format!("GitHub's list of {field} stopped short"))),
            }
        }
        Err(Error::failed(format!("GitHub's list of {field} does not end within {MAX_PAGES} pages"))
            .hint("Carry the work on in a new issue or pull request."))
    }

    pub fn decode<T: DeserializeOwned>(&self, what: impl std::fmt::Display, value: Value) -> Result<T> {
        serde_json::from_value(value).map_err(|error| {
            Error::failed(format!("cannot read GitHub's answer on {what}: {}", self.client.clean(&error.to_string())))
                .hint("Check that it still exists, and that the token may read all of it.")
        })
    }
}
