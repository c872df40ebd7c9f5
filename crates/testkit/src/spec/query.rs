//! A GraphQL request: which fields it selects, and with which arguments.

use apollo_compiler::ast::{self, Definition, Selection};
use serde_json::{Map, Value, json};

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

    pub fn arguments(&self, arguments: &[apollo_compiler::Node<ast::Argument>]) -> Value {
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
