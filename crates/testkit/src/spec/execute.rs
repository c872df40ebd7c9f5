//! Answers a GraphQL request from a fake's JSON. It needs no schema.

use apollo_compiler::ast::{self, Definition, Selection};
use serde_json::{Map, Value, json};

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

pub(super) struct Query {
    document: ast::Document,
    pub operation: ast::OperationDefinition,
    variables: Map<String, Value>,
}

/// The fields that share one key of the reply, merged.
pub(super) struct Selected<'a> {
    pub key: &'a str,
    pub field: &'a ast::Field,
    pub selections: Vec<&'a Selection>,
}

impl Query {
    pub fn parse(request: &Value) -> Result<Self, String> {
        let text = request["query"].as_str().ok_or("the request has no query")?;
        let document = ast::Document::parse(text, "query").map_err(|invalid| invalid.errors.to_string())?;
        let name = request["operationName"].as_str();
        let mut operations = document.definitions.iter().filter_map(Definition::as_operation_definition);
        let operation =
            operations.find(|it| name.is_none() || it.name.as_deref() == name).ok_or("no such operation")?;
        let operation = (**operation).clone();
        let mut variables = request["variables"].as_object().cloned().unwrap_or_default();
        for variable in &operation.variables {
            if let Some(default) = variable.default_value.as_ref().and_then(|it| evaluate(it, &Map::new())) {
                variables.entry(variable.name.as_str()).or_insert(default);
            }
        }
        Ok(Self { document, operation, variables })
    }

    /// The fields selected on one object, through the fragments whose type `applies` to it.
    pub fn collect<'a>(&'a self, selections: &[&'a Selection], applies: &dyn Fn(&str) -> bool) -> Vec<Selected<'a>> {
        let mut found: Vec<Selected> = Vec::new();
        let mut pending: Vec<&Selection> = selections.iter().rev().copied().collect();
        while let Some(selection) = pending.pop() {
            match selection {
                Selection::Field(field) if self.included(&field.directives) => {
                    let key = field.response_name().as_str();
                    match found.iter_mut().find(|it| it.key == key) {
                        Some(same) => same.selections.extend(&field.selection_set),
                        None => found.push(Selected { key, field, selections: field.selection_set.iter().collect() }),
                    }
                }
                Selection::InlineFragment(inline)
                    if self.included(&inline.directives) && inline.type_condition.as_deref().is_none_or(applies) =>
                {
                    pending.extend(inline.selection_set.iter().rev());
                }
                Selection::FragmentSpread(spread) if self.included(&spread.directives) => {
                    let mut fragments = self.document.definitions.iter().filter_map(Definition::as_fragment_definition);
                    let fragment = fragments.find(|it| it.name == spread.fragment_name).expect("a defined fragment");
                    if applies(&fragment.type_condition) {
                        pending.extend(fragment.selection_set.iter().rev());
                    }
                }
                _ => {}
            }
        }
        found
    }

    fn included(&self, directives: &ast::DirectiveList) -> bool {
        let condition = |name: &str| directives.get(name).map(|it| self.arguments(&it.arguments)["if"] == true);
        condition("skip") != Some(true) && condition("include") != Some(false)
    }

    fn arguments(&self, arguments: &[apollo_compiler::Node<ast::Argument>]) -> Value {
        let given =
            arguments.iter().filter_map(|it| Some((it.name.to_string(), evaluate(&it.value, &self.variables)?)));
        Value::Object(given.collect())
    }
}

/// `None` for a variable that was not given, which leaves its argument out.
fn evaluate(value: &ast::Value, variables: &Map<String, Value>) -> Option<Value> {
    Some(match value {
        ast::Value::Null => Value::Null,
        ast::Value::Variable(name) => variables.get(name.as_str())?.clone(),
        ast::Value::Enum(name) => json!(name.as_str()),
        ast::Value::String(text) => json!(text),
        ast::Value::Boolean(flag) => json!(flag),
        ast::Value::Int(number) => number.as_str().parse().ok()?,
        ast::Value::Float(number) => number.as_str().parse().ok()?,
        ast::Value::List(items) => items.iter().map(|it| evaluate(it, variables).unwrap_or_default()).collect(),
        ast::Value::Object(fields) => Value::Object(
            fields.iter().filter_map(|(key, it)| Some((key.to_string(), evaluate(it, variables)?))).collect(),
        ),
    })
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
