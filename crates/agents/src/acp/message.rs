//! JSON-RPC 2.0, with one message on each line.

use std::sync::LazyLock;

use serde_json::{Value, json};
use shiftwork_core::json::{take, text};
use shiftwork_core::pattern::Regex;
use shiftwork_core::text::shorten;

pub const PARSE_ERROR: i64 = -32700;
pub const METHOD_NOT_FOUND: i64 = -32601;
pub const AUTH_REQUIRED: i64 = -32000;
/// An id is sent back, so its size bounds what waits for an agent that does not read.
const MAX_ID_BYTES: usize = 1 << 10;
const MAX_ERROR_BYTES: usize = 2 << 10;

/// A request's id and method, in either order, before its parameters.
static REQUEST_START: LazyLock<Regex> = LazyLock::new(|| {
    let id = r#""id" *: *(-?[0-9]+|"[^"\\]*")"#;
    Regex::new(&format!(r#"^\{{[^{{]*(?:{id}[^{{]*"method"|"method"[^{{]*{id} *,)"#)).unwrap()
});

#[derive(Debug, PartialEq)]
pub enum Incoming {
    Request {
        id: Value,
        method: String,
        params: Value,
    },
    /// A request that was cut short, as one is that is longer than a line may be.
    BrokenRequest {
        id: Value,
    },
    Notification {
        method: String,
        params: Value,
    },
    Response {
        id: Value,
        result: Result<Value, RpcError>,
    },
}

#[derive(Debug, PartialEq)]
pub struct RpcError {
    pub code: i64,
    pub message: String,
}

/// `None` for a line that is no message. Noise that lacks its own line end may come before one.
pub fn parse(line: &str) -> Option<Incoming> {
    let after_noise = || serde_json::from_str(&line[line.rfind(r#"{"jsonrpc""#)?..]).ok();
    let Some(mut message) = serde_json::from_str::<Value>(line).ok().or_else(after_noise) else {
        let found = REQUEST_START.captures(line)?;
        let id = serde_json::from_str(found.get(1).or(found.get(2))?.as_str()).ok().filter(is_id)?;
        return Some(Incoming::BrokenRequest { id });
    };
    if message["jsonrpc"] != "2.0" {
        return None;
    }
    let id = Some(take(&mut message, "/id")).filter(is_id);
    let method = message["method"].as_str().map(String::from);
    let params = take(&mut message, "/params");
    Some(match (id, method) {
        (Some(id), Some(method)) => Incoming::Request { id, method, params },
        (None, Some(method)) => Incoming::Notification { method, params },
        (Some(id), None) if message["error"].is_null() => {
            Incoming::Response { id, result: Ok(take(&mut message, "/result")) }
        }
        (Some(id), None) => Incoming::Response { id, result: Err(rpc_error(&message["error"])) },
        (None, None) => return None,
    })
}

fn is_id(id: &Value) -> bool {
    id.is_number() || id.as_str().is_some_and(|id| id.len() <= MAX_ID_BYTES)
}

/// The protocol's own libraries say only "Internal error", and put the cause in `data`.
fn rpc_error(error: &Value) -> RpcError {
    let details = [&error["data"], &error["data"]["details"], &error["data"]["message"]];
    let said = text(&error["message"]);
    let parts = details.into_iter().map(text).filter(|detail| !said.contains(detail));
    let message = Some(Vec::from_iter([said].into_iter().chain(parts)).join(": ")).filter(|said| !said.is_empty());
    RpcError {
        code: error["code"].as_i64().unwrap_or_default(),
        message: shorten(&message.unwrap_or_else(|| error.to_string()), MAX_ERROR_BYTES),
    }
}

pub fn request(id: u64, method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params})
}

pub fn notification(method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "method": method, "params": params})
}

pub fn response(id: Value, result: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "result": result})
}

pub fn error(id: Value, code: i64, message: &str) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}})
}
