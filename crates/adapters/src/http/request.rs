//! What to send, and whether it is safe to send twice.

use serde_json::Value;
use shiftwork_lease::Held;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Effect {
    Read,
    /// Sending it twice does what sending it once does.
    Repeatable,
    Create,
}

/// `target` is a path under the API's address, with its parts [encoded](super::encode), or a whole URL at the same
/// origin. An empty one is the API's address itself.
#[derive(Clone)]
pub struct Request<'a> {
    pub(super) method: &'static str,
    pub(super) target: String,
    pub(super) query: Vec<(String, String)>,
    pub(super) body: Option<Value>,
    pub(super) effect: Effect,
    pub(super) cached: bool,
    /// Replaces the kept reply without asking whether it changed.
    pub(super) afresh: bool,
    pub(super) tail: Option<usize>,
    /// The reply is a file, of which no more than one byte past this many is read.
    pub(super) max_file: Option<usize>,
    pub(super) anonymous: bool,
    pub(super) held: Option<&'a Held>,
}

impl<'a> Request<'a> {
    fn new(method: &'static str, target: impl Into<String>, body: Option<Value>, effect: Effect) -> Self {
        Self {
            method,
            target: target.into(),
            query: vec![],
            body,
            effect,
            cached: false,
            afresh: false,
            tail: None,
            max_file: None,
            anonymous: false,
            held: None,
        }
    }

    pub fn get(target: impl Into<String>) -> Self {
        Self::new("GET", target, None, Effect::Read)
    }

    /// A POST that only reads, such as a search or a GraphQL query.
    pub fn search(target: impl Into<String>, body: Value) -> Self {
        Self::new("POST", target, Some(body), Effect::Read)
    }

    /// A write that cannot be applied. How it is refused shows whether the token may make real ones.
    pub fn probe(target: impl Into<String>, body: Value) -> Self {
        Self::search(target, body)
    }

    /// A create, unless marked [repeatable](Self::repeatable): it is sent again only if it surely had no effect.
    pub fn post(target: impl Into<String>, body: Value) -> Self {
        Self::new("POST", target, Some(body), Effect::Create)
    }

    pub fn put(target: impl Into<String>, body: Value) -> Self {
        Self::new("PUT", target, Some(body), Effect::Repeatable)
    }

    /// A PUT whose address says it all.
    pub fn bare_put(target: impl Into<String>) -> Self {
        Self::new("PUT", target, None, Effect::Repeatable)
    }

    pub fn patch(target: impl Into<String>, body: Value) -> Self {
        Self::new("PATCH", target, Some(body), Effect::Repeatable)
    }

    pub fn delete(target: impl Into<String>) -> Self {
        Self::new("DELETE", target, None, Effect::Repeatable)
    }

    #[must_use]
    pub fn query(mut self, name: &str, value: impl ToString) -> Self {
        self.query.push((name.to_owned(), value.to_string()));
        self
    }

    #[must_use]
    pub fn repeatable(self) -> Self {
        Self { effect: Effect::Repeatable, ..self }
    }

    /// For a write that would undo what happened since it was made ready: it is sent again only if it had no effect.
    #[must_use]
    pub fn once(self) -> Self {
        Self { effect: Effect::Create, ..self }
    }

    /// Keeps the reply with its ETag, and from then on asks only whether it changed.
    #[must_use]
    pub fn cached(self) -> Self {
        Self { cached: true, ..self }
    }

    /// Keeps only the last `bytes` of the reply, and follows a redirect to another origin, without the token.
    #[must_use]
    pub fn download_tail(self, bytes: usize) -> Self {
        Self { tail: Some(bytes), ..self }
    }

    /// Sends no token, and so may name another origin.
    #[must_use]
    pub fn anonymous(self) -> Self {
        Self { anonymous: true, ..self }
    }

    pub(super) fn is_download(&self) -> bool {
        self.tail.is_some() || self.max_file.is_some()
    }

    /// Checks the lease before each attempt, so that no wait carries a write past its deadline. Filing an item
    /// and setting up have no lease.
    #[must_use]
    pub fn under(self, held: impl Into<Option<&'a Held>>) -> Self {
        Self { held: held.into(), ..self }
    }
}
