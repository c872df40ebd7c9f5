//! A request as a handler sees it, and the reply that it gives.

use percent_encoding::percent_decode_str;
use serde_json::Value;

#[derive(Clone, Debug)]
pub struct Request {
    /// The server's own URL, for links in replies.
    pub origin: String,
    pub method: String,
    /// As it was sent: still encoded, and without the query.
    pub path: String,
    /// The path's segments, each decoded.
    pub segments: Vec<String>,
    /// Decoded, in order.
    pub query: Vec<(String, String)>,
    pub headers: Vec<(String, String)>,
    pub body: String,
    /// The body, or null when it is not JSON.
    pub json: Value,
}

impl Request {
    /// `target` is the path and the query.
    pub fn new(method: &str, target: &str, body: &str) -> Self {
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        Self {
            origin: String::new(),
            method: method.to_owned(),
            path: path.to_owned(),
            segments: path.split('/').skip(1).map(|it| percent_decode_str(it).decode_utf8_lossy().into()).collect(),
            query: url::form_urlencoded::parse(query.as_bytes()).into_owned().collect(),
            headers: Vec::new(),
            body: body.to_owned(),
            json: serde_json::from_str(body).unwrap_or_default(),
        }
    }

    /// For `match (request.method.as_str(), request.route().as_slice())`.
    pub fn route(&self) -> Vec<&str> {
        self.segments.iter().map(String::as_str).collect()
    }

    /// The first query parameter of this name.
    pub fn param(&self, name: &str) -> Option<&str> {
        self.query.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }

    /// Whether a pattern as in [`super::Server::inject`] covers this request.
    pub fn matches(&self, pattern: &str) -> bool {
        let (method, path) = pattern.split_once(" /").expect("a pattern such as `GET /issues/*`");
        let mut wanted: Vec<&str> = path.split('/').collect();
        let open_ended = wanted.pop_if(|last| *last == "**").is_some();
        (method == "*" || method == self.method)
            && (self.segments.len() == wanted.len() || open_ended && self.segments.len() > wanted.len())
            && wanted.iter().zip(&self.segments).all(|(wanted, given)| *wanted == "*" || wanted == given)
    }
}

#[derive(Clone, Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Reply {
    pub fn empty(status: u16) -> Self {
        Self { status, headers: Vec::new(), body: Vec::new() }
    }

    pub fn json(status: u16, body: impl std::borrow::Borrow<Value>) -> Self {
        Self { body: body.borrow().to_string().into(), ..Self::empty(status) }
            .header("Content-Type", "application/json; charset=utf-8")
    }

    pub fn text(status: u16, body: &str) -> Self {
        Self { body: body.into(), ..Self::empty(status) }.header("Content-Type", "text/plain; charset=utf-8")
    }

    #[must_use]
    pub fn header(mut self, name: &str, value: impl ToString) -> Self {
        self.headers.push((name.to_owned(), value.to_string()));
        self
    }

    /// The body, if it is JSON.
    pub fn parsed(&self) -> Option<Value> {
        serde_json::from_slice(&self.body).ok()
    }
}
