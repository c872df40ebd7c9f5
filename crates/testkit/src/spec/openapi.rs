//! OpenAPI 3.0 and 3.1.

use std::sync::Arc;

use serde_json::{Value, json};

use super::document::{Document, resolve};
use super::fill;
use crate::server::{Reply, Request, Validator};

/// Checks the path, the method, the query, the request's body, and the reply's status and body.
///
/// Specs leave out most of the failures that vendors send, so any status from 300 up is accepted, and only its body
/// is checked, where the spec gives one.
#[derive(Clone)]
pub struct OpenApi {
    document: Arc<Document>,
    prefix: String,
}

struct Operation<'a> {
    path: &'a Value,
    method: &'a Value,
}

impl OpenApi {
    /// For example `github-rest.openapi.json`.
    pub fn load(name: &str) -> Option<Self> {
        let parse = |text: String| Document::new(serde_json::from_str(&text).expect("a JSON file"));
        super::load(name, parse).map(|document| Self { document, prefix: String::new() })
    }

    /// For a spec whose paths leave out a prefix such as `/api/v3`.
    #[must_use]
    pub fn under(self, prefix: &str) -> Self {
        Self { prefix: prefix.to_owned(), ..self }
    }

    /// Adds to a JSON reply each field that the spec requires and the fake left out, with a dull value.
    pub fn complete(&self, request: &Request, mut reply: Reply) -> Reply {
        let schema = self.operation(request).and_then(|it| self.body_schema(self.response(&it, reply.status)?));
        if let (Some(schema), Some(mut body)) = (schema, reply.parsed()) {
            fill::fill(&self.document.root, schema, &mut body);
            reply.body = body.to_string().into();
        }
        reply
    }

    pub fn request_violations(&self, request: &Request) -> Vec<String> {
        let Some(operation) = self.operation(request) else {
            return vec!["the spec has no such path and method".to_owned()];
        };
        let mut found = self.query_violations(&operation, request);
        let body = self.resolve(&operation.method["requestBody"]);
        match self.body_schema(body) {
            _ if request.body.is_empty() && body["required"] == true => found.push("the body is missing".to_owned()),
            _ if request.body.is_empty() => {}
            Some(schema) => found.extend(self.document.check(schema, "request", &request.json)),
            None if body.is_null() => found.push("the operation takes no body".to_owned()),
            None => {}
        }
        found
    }

    pub fn reply_violations(&self, request: &Request, reply: &Reply) -> Vec<String> {
        let Some(operation) = self.operation(request) else { return Vec::new() };
        let failure = reply.status >= 300;
        match (self.response(&operation, reply.status).map(|it| self.body_schema(it)), reply.parsed()) {
            (Some(Some(schema)), Some(body)) => self.document.check(schema, "reply", &body),
            _ if failure || reply.status == 204 => Vec::new(),
            (None, _) => vec![format!("the spec has no status {}", reply.status)],
            (Some(Some(schema)), None) if *schema != json!({}) => vec!["the reply is not JSON".to_owned()],
            (Some(_), _) => Vec::new(),
        }
    }

    fn query_violations(&self, operation: &Operation, request: &Request) -> Vec<String> {
        let known = self.parameters(operation, "query");
        let missing = known.iter().filter(|it| it["required"] == true).filter_map(|it| it["name"].as_str());
        let missing = missing.filter(|name| request.param(name).is_none());
        let mut found: Vec<String> = missing.map(|name| format!("the parameter `{name}` is missing")).collect();
        for (name, text) in &request.query {
            let Some(parameter) = known.iter().find(|it| it["name"] == **name) else {
                found.push(format!("the spec has no parameter `{name}`"));
                continue;
            };
            let schema = self.resolve(&parameter["schema"]);
            let value = match schema["type"].as_str() {
                Some("string") => json!(text),
                Some("integer" | "number" | "boolean") => serde_json::from_str(text).unwrap_or_else(|_| json!(text)),
                _ => continue,
            };
            found.extend(self.document.check(schema, name, &value));
        }
        found
    }

    /// Of the templates that fit, the one with the most literal segments: `/issues/comments` before `/issues/{n}`.
    fn operation(&self, request: &Request) -> Option<Operation<'_>> {
        let given: Vec<&str> = request.path.strip_prefix(&self.prefix)?.split('/').collect();
        let method = request.method.to_ascii_lowercase();
        let fitting = self.document.root["paths"].as_object()?.iter().filter_map(|(template, path)| {
            let operation = Operation { path, method: path.get(&method)? };
            let template: Vec<&str> = template.split('/').collect();
            let literals = template.iter().filter(|segment| !segment.starts_with('{')).count();
            self.fits(&operation, &template, &given).then_some((literals, operation))
        });
        fitting.max_by_key(|(literals, _)| *literals).map(|(_, operation)| operation)
    }

    fn fits(&self, operation: &Operation, template: &[&str], given: &[&str]) -> bool {
        let (Some((wanted, template)), Some((first, rest))) = (template.split_first(), given.split_first()) else {
            return template.is_empty() && given.is_empty();
        };
        let Some(name) = wanted.strip_prefix('{').map(|name| name.trim_end_matches('}')) else {
            return wanted == first && self.fits(operation, template, rest);
        };
        // GitHub marks the parameters, such as a branch, that may hold slashes.
        let spans =
            || self.parameters(operation, "path").iter().any(|it| it["name"] == name && it["x-multi-segment"] == true);
        !first.is_empty()
            && (self.fits(operation, template, rest)
                || (1..=rest.len()).any(|more| self.fits(operation, template, &rest[more..])) && spans())
    }

    fn parameters<'a>(&'a self, operation: &Operation<'a>, place: &str) -> Vec<&'a Value> {
        let lists = [operation.method, operation.path].into_iter().filter_map(|it| it["parameters"].as_array());
        lists.flatten().map(|it| self.resolve(it)).filter(|it| it["in"] == place).collect()
    }

    fn response<'a>(&'a self, operation: &Operation<'a>, status: u16) -> Option<&'a Value> {
        let keys = [status.to_string(), format!("{}XX", status / 100), "default".to_owned()];
        keys.iter().find_map(|key| operation.method["responses"].get(key)).map(|it| self.resolve(it))
    }

    fn body_schema<'a>(&self, body: &'a Value) -> Option<&'a Value> {
        body["content"]["application/json"].get("schema")
    }

    fn resolve<'a>(&'a self, value: &'a Value) -> &'a Value {
        resolve(&self.document.root, value)
    }
}

impl Validator for OpenApi {
    fn violations(&self, request: &Request, reply: &Reply) -> Vec<String> {
        [self.request_violations(request), self.reply_violations(request, reply)].concat()
    }
}
