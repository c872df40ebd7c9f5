//! A stateful Linear workspace behind its GraphQL endpoint.
//!
//! Where Linear's behaviour is not published, the fake takes the less convenient course: a comment, a relation or an
//! attachment does not move its issue's `updatedAt`, and what is deleted leaves no trace.

mod mutations;
mod people;
mod prds;
mod projects;
mod quota;
mod reads;
mod store;
mod workspace;

use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Value, json};
use shiftwork_lease::Clock;

use crate::server::{Fault, Reply, Request, Server, Validator};
use crate::spec::{GraphQl, execute};
use crate::uploads::Uploads;
pub use people::{Actor, Acts};
use quota::{MAX_COMPLEXITY, Quota, complexity};
use store::Store;

pub const TOKEN: &str = "lin_api_0123456789abcdef";
pub const WORKSPACE: &str = "acme";
/// The team with the queue. [`OTHER_TEAM`] has states of the same names.
pub const TEAM: &str = "ENG";
pub const OTHER_TEAM: &str = "OPS";
/// The user whom [`TOKEN`] stands for. The team's other users are `colleague` and the guest `guest`; `stranger` is in
/// the workspace only.
pub const ACCOUNT: &str = "shiftwork";

/// The workspace's folder of uploads.
const STORAGE: &str = "0a1b2c3d-0000-4000-8000-ffffffffffff";

/// From Linear's SDK 104.2.0.
const SINCE_THE_SCHEMA: &str =
    "\nenum LabelGroupType { multiSelect singleSelect }\nextend type IssueLabel { groupType: LabelGroupType }";

struct Workspace {
    store: Store,
    /// What lists show while they lag.
    frozen: Option<Store>,
    page_size: usize,
    quota: Quota,
    read_only: bool,
}

pub struct FakeLinear {
    pub server: Server,
    workspace: Arc<Mutex<Workspace>>,
    uploads: Arc<Uploads>,
}

impl FakeLinear {
    /// With no issues, and no labels but `Bug`.
    pub fn start(clock: Arc<dyn Clock>) -> Self {
        let workspace = Workspace {
            store: Store::new(clock),
            frozen: None,
            page_size: 250,
            quota: Quota::default(),
            read_only: false,
        };
        let workspace = Arc::new(Mutex::new(workspace));
        let served = Arc::clone(&workspace);
        let uploads = Arc::new(Uploads::start());
        let stored = uploads.clone();
        let validator = GraphQl::load_with("linear.schema.graphql", SINCE_THE_SCHEMA).map(|schema| {
            move |request: &Request, reply: &Reply| match request.route()[..] {
                [STORAGE, _] => vec![],
                _ => schema.violations(request, reply),
            }
        });
        let server = Server::validated(validator, move |request| match request.route()[..] {
            [STORAGE, id] if request.header("authorization") == Some(TOKEN) => stored.redirect(302, id),
            [STORAGE, _] => Reply::empty(401),
            _ => served.lock().answer(request),
        });
        Self { server, workspace, uploads }
    }

    /// The address that Linear's editor would put in the text. It takes the key.
    pub fn upload(&self, bytes: &[u8]) -> String {
        format!("{}/{STORAGE}/{}", self.server.url(), self.uploads.add(bytes))
    }

    /// For `linear.api_url`.
    pub fn url(&self) -> String {
        format!("{}/graphql", self.server.url())
    }

    pub fn by(&self, actor: Actor) -> Acts<'_> {
        Acts { fake: self, actor }
    }

    pub fn colleague(&self) -> Acts<'_> {
        self.by(Actor::User("colleague"))
    }

    /// Whether the key has only the Read permission.
    pub fn set_read_only(&self, read_only: bool) {
        self.workspace.lock().read_only = read_only;
    }

    /// No page holds more than this, whatever was asked for.
    pub fn shorten_pages(&self, size: usize) {
        self.workspace.lock().page_size = size;
    }

    /// While they lag, the lists at the root show the workspace as it is now. Direct reads never lag.
    pub fn lag_lists(&self, lagging: bool) {
        let mut workspace = self.workspace.lock();
        workspace.frozen = lagging.then(|| workspace.store.clone());
    }

    /// Refuses the next `times` requests as Linear does: with HTTP 400.
    pub fn rate_limit(&self, times: usize, retry_after_seconds: u64) {
        self.server.inject(
            "POST /graphql",
            times,
            Fault::Reply(rate_limited().header("Retry-After", retry_after_seconds)),
        );
    }

    /// Applies `fault` to the next `times` requests whose query holds `word`, such as `issueCreate`.
    pub fn inject(&self, word: &'static str, times: usize, fault: Fault) {
        self.server.inject_when(move |request| query(request).contains(word), times, fault);
    }

    pub fn requests(&self) -> usize {
        self.server.count("* /**")
    }

    /// How many requests so far have `word` in their query.
    pub fn count(&self, word: &str) -> usize {
        self.server.log().iter().filter(|exchange| query(&exchange.request).contains(word)).count()
    }

    /// The complexity of all requests so far.
    pub fn points(&self) -> u64 {
        self.server.log().iter().map(|exchange| complexity(&exchange.request.json)).sum()
    }

    /// Uses up hourly points, as the user's other tools would.
    pub fn spend(&self, points: u64) {
        let mut workspace = self.workspace.lock();
        let now = workspace.store.clock.now();
        assert!(workspace.quota.charge(now, points), "there are not {points} points left");
    }
}

fn query(request: &Request) -> &str {
    request.json["query"].as_str().unwrap_or_default()
}

fn error(message: &str, kind: &str, code: &str) -> Value {
    json!({"message": message, "extensions": {"type": kind, "code": code, "userError": true}})
}

fn invalid(message: &str) -> Value {
    error(message, "invalid input", "INPUT_ERROR")
}

fn rate_limited() -> Reply {
    Reply::json(400, json!({"errors": [error("Rate limit exceeded", "ratelimited", "RATELIMITED")]}))
}

impl Workspace {
    fn answer(&mut self, request: &Request) -> Reply {
        if !request.matches("POST /graphql") {
            return Reply::text(404, "Not Found");
        } else if request.header("authorization") != Some(TOKEN) {
            let error =
                error("Authentication required, not authenticated", "authentication error", "AUTHENTICATION_ERROR");
            return Reply::json(400, json!({"errors": [error]}));
        }
        let points = complexity(&request.json);
        let now = self.store.clock.now();
        let reply = if points > MAX_COMPLEXITY {
            Reply::json(400, json!({"errors": [invalid(&format!("Query too complex: {points}"))]}))
        } else if !self.quota.charge(now, points) {
            rate_limited()
        } else if self.read_only && query(request).starts_with("mutation") {
            Reply::json(400, json!({"errors": [error("Invalid scope: `write` required", "forbidden", "FORBIDDEN")]}))
        } else {
            let mut body = execute(&request.json, |field| match field.on {
                "Mutation" => self.store.mutate(field.name, &field.args, &Actor::User(ACCOUNT)).map(Some),
                _ => self.read(field),
            });
            // Every field at the root is non-null, so one error takes all the data with it.
            if body["errors"].is_array() {
                body["data"] = Value::Null;
            }
            Reply::json(200, body)
        };
        self.quota.describe(now, reply.header("X-Complexity", points))
    }
}
