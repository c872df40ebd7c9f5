//! Answers a GraphQL request from a fake's JSON. It needs no schema.

use apollo_compiler::ast::Selection;
use serde_json::{Value, json};

use super::query::{Query, Selected};

/// A field that the request selects.
pub struct Field<'a> {
    /// The object that it is selected on. The root is `{"__typename": "Query"}` or `{"__typename": "Mutation"}`.
    pub parent: &'a Value,
    /// The parent's `__typename`, or nothing.
    pub on: &'a str,
    pub name: &'a str,
    /// An object, with variables put in and enum values as strings.
    pub args: Value,
}

/// A field's value; `None` for the parent's own key of that name; or an entry for `errors`, which gets its `path`.
pub type Resolved = Result<Option<Value>, Value>;

/// The reply's body for a request's body: `data` cut to the selection, and `errors` if there are any.
///
/// `resolve` is asked for every field, so a graph with cycles can hand out objects that hold little but an id. A
/// fragment applies to an object whose `__typename` it names or whose `__implements` lists it, and to any object
/// without a `__typename`. A field that neither `resolve` nor the parent has is a gap in the fake, and panics.
pub fn execute(request: &Value, mut resolve: impl FnMut(&Field) -> Resolved) -> Value {
    let query = match Query::parse(request) {
        Ok(query) => query,
        Err(message) => return json!({"errors": [{"message": message}]}),
    };
    let root = json!({"__typename": query.operation.operation_type.default_type_name().as_str()});
    let mut run = Run { query: &query, resolve: &mut resolve, path: Vec::new(), errors: Vec::new() };
    let data = run.project(&root, &query.operation.selection_set.iter().collect::<Vec<_>>());
    if run.errors.is_empty() { json!({"data": data}) } else { json!({"data": data, "errors": run.errors}) }
}

/// The page of `nodes` that `first`, `after`, `last` and `before` ask for, as a Relay connection.
pub fn connection(nodes: Vec<Value>, args: &Value) -> Value {
    let total = nodes.len();
    let cursor = |name: &str| args[name].as_str().map(|it| it.parse::<usize>().expect("a cursor that the fake gave"));
    let count = |name: &str| args[name].as_u64().map_or(total, |it| it as usize);
    let end = cursor("before").unwrap_or(total).min(total);
    let start = cursor("after").map_or(0, |after| after + 1).min(end);
    let end = end.min(start + count("first"));
    let start = start.max(end.saturating_sub(count("last")));
    let edges: Vec<Value> = (start..end).map(|at| json!({"cursor": at.to_string(), "node": nodes[at]})).collect();
    let page = json!({
        "hasNextPage": end < total,
        "hasPreviousPage": start > 0,
        "startCursor": edges.first().map(|edge| &edge["cursor"]),
        "endCursor": edges.last().map(|edge| &edge["cursor"]),
    });
    json!({"totalCount": total, "nodes": nodes[start..end], "edges": edges, "pageInfo": page})
}

struct Run<'a> {
    query: &'a Query,
    resolve: &'a mut dyn FnMut(&Field) -> Resolved,
    path: Vec<Value>,
    errors: Vec<Value>,
}

impl<'a> Run<'a> {
    fn project(&mut self, value: &Value, selections: &[&'a Selection]) -> Value {
        match value {
            _ if selections.is_empty() => value.clone(),
            Value::Array(items) => items
                .iter()
                .enumerate()
                .map(|(at, item)| self.at(json!(at), |run| run.project(item, selections)))
                .collect(),
            Value::Object(_) => {
                let on = value["__typename"].as_str().unwrap_or_default();
                let implements =
                    |name: &str| value["__implements"].as_array().is_some_and(|all| all.contains(&json!(name)));
                let fields = self.query.collect(selections, &|name| on.is_empty() || on == name || implements(name));
                let entry =
                    |it: &Selected<'a>| (it.key.to_owned(), self.at(json!(it.key), |run| run.field(value, on, it)));
                Value::Object(fields.iter().map(entry).collect())
            }
            _ => value.clone(),
        }
    }

    fn field(&mut self, parent: &Value, on: &str, selected: &Selected<'a>) -> Value {
        let name = selected.field.name.as_str();
        match (self.resolve)(&Field { parent, on, name, args: self.query.arguments(&selected.field.arguments) }) {
            Ok(resolved) => {
                let value = resolved.as_ref().or(parent.get(name));
                let value = value.unwrap_or_else(|| panic!("the fake has no {on}.{name}, at {}", json!(self.path)));
                self.project(value, &selected.selections)
            }
            Err(mut error) => {
                error["path"] = json!(self.path);
                self.errors.push(error);
                Value::Null
            }
        }
    }

    fn at(&mut self, step: Value, then: impl FnOnce(&mut Self) -> Value) -> Value {
        self.path.push(step);
        let value = then(self);
        self.path.pop();
        value
    }
}
