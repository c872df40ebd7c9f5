use serde_json::{Value, json};

use super::*;
use crate::server::{Reply, Request, Validator};

const SCHEMA: &str = "
    type Query { things(first: Int, after: String): Page!  owner(id: ID!): Owner }
    type Page { nodes: [Int!]!  pageInfo: Info! }
    type Info { hasNextPage: Boolean!  endCursor: String }
    union Owner = User | Team
    type User { login: String! }
    type Team { slug: String! }";

fn answer(request: &Value) -> Value {
    execute(request, |field| match (field.on, field.name) {
        ("Query", "things") => Ok(Some(connection(vec![json!(1), json!(2), json!(3)], &field.args))),
        ("Query", "owner") if field.args["id"] == "gone" => Err(json!({"message": "not found"})),
        ("Query", "owner") => Ok(Some(json!({"__typename": "User", "login": field.args["id"], "age": 3}))),
        _ => Ok(None),
    })
}

#[test]
fn a_selection_is_followed_through_aliases_variables_and_fragments() {
    let query = r#"query($n: Int = 1, $after: String) {
        page: things(first: $n, after: $after) { nodes pageInfo { hasNextPage endCursor } }
        owner(id: "reviewer") { ...Named ... on Team { slug } }
        gone: owner(id: "gone") { ...Named }
    } fragment Named on User { login }"#;
    let request = json!({"query": query, "variables": {"after": "0"}});
    let reply = answer(&request);
    let page = json!({"nodes": [2], "pageInfo": {"hasNextPage": true, "endCursor": "1"}});
    assert_eq!(reply["data"], json!({"page": page, "owner": {"login": "reviewer"}, "gone": null}));
    assert_eq!(reply["errors"], json!([{"message": "not found", "path": ["gone"]}]));
    let exchange = (Request::new("POST", "/", &request.to_string()), Reply::json(200, reply));
    assert_eq!(GraphQl::new(SCHEMA).violations(&exchange.0, &exchange.1), [""; 0]);
}

#[test]
fn a_wrong_query_variable_or_reply_is_a_violation() {
    let schema = GraphQl::new(SCHEMA);
    assert!(schema.request_violations(&json!({"query": "{ things { colour } }"}))[0].contains("colour"));
    let request = json!({"query": "query($n: Int) { things(first: $n) { nodes } }", "variables": {"n": "many"}});
    assert!(schema.request_violations(&request)[0].contains("variable n"));
    assert_eq!(
        schema.reply_violations(&request, &json!({"data": {"things": {"nodes": [null], "more": 1}}})),
        ["data.things.more was not selected", "data.things.nodes.0: null is no Int!"]
    );
}

fn github() -> OpenApi {
    OpenApi::load("github-rest.openapi.json").expect("SHIFTWORK_SPECS names the specs")
}

#[test]
#[ignore = "interop: needs the vendors' specs in SHIFTWORK_SPECS"]
fn interop_a_partial_reply_is_refused_until_it_is_completed() {
    for path in ["/repos/o/r/pulls/1", "/repos/o/r/issues/1", "/repos/o/r", "/user", "/repos/o/r/branches/a/b"] {
        let request = Request::new("GET", path, "");
        let reply = Reply::json(200, json!({"id": 7}));
        assert!(github().violations(&request, &reply)[0].contains("required"), "{path}");
        let reply = github().complete(&request, reply);
        assert_eq!(github().violations(&request, &reply), [""; 0], "{path}");
        assert_eq!(reply.parsed().unwrap()["id"], 7);
    }
}

#[test]
#[ignore = "interop: needs the vendors' specs in SHIFTWORK_SPECS"]
fn interop_a_request_that_the_spec_does_not_allow_is_a_violation() {
    let cases = [
        ("GET", "/repos/o/r/tickets", "", "no such path"),
        ("GET", "/repos/o/r/issues?limit=5", "", "no parameter `limit`"),
        ("GET", "/repos/o/r/issues?state=ajar", "", "ajar"),
        ("POST", "/repos/o/r/issues", r#"{"body":"text"}"#, "title"),
    ];
    for (method, target, body, expected) in cases {
        let found = github().request_violations(&Request::new(method, target, body));
        assert!(found.concat().contains(expected), "{target}: {found:?}");
    }
}

#[test]
#[ignore = "interop: needs the vendors' specs in SHIFTWORK_SPECS"]
fn interop_the_other_specs_load_with_their_flaws_mended() {
    let search = Request::new("POST", "/rest/api/3/search/jql", r#"{"jql":"project = A"}"#);
    let last_page = Reply::json(200, json!({"issues": [], "nextPageToken": null}));
    assert_eq!(OpenApi::load("jira-v3.openapi.json").unwrap().violations(&search, &last_page), [""; 0]);

    let page = json!({"spaceId": "1", "body": {"representation": "storage", "value": ""}}).to_string();
    let confluence = OpenApi::load("confluence-v2.openapi.json").unwrap().under("/wiki/api/v2");
    assert_eq!(confluence.request_violations(&Request::new("POST", "/wiki/api/v2/pages", &page)), [""; 0]);

    let notion = OpenApi::load("notion-2026-03-11.openapi.json").unwrap();
    assert!(!notion.request_violations(&Request::new("POST", "/v1/comments", r#"{"parent":1}"#)).is_empty());

    let adf = JsonSchema::load("adf-full.schema.json").unwrap();
    assert_eq!(adf.violations(&json!({"type": "doc", "version": 1, "content": []})), [""; 0]);
    assert!(!adf.violations(&json!("plain text")).is_empty());

    for name in ["github.schema.graphql", "linear.schema.graphql"] {
        let schema = GraphQl::load(name).unwrap();
        assert_eq!(schema.request_violations(&json!({"query": "{ viewer { id } }"})), [""; 0]);
    }
}
