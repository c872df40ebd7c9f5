//! The HTTP layer against servers on loopback.

mod limits;
mod retries;
mod tokens;

use std::sync::Arc;

use jiff::Timestamp;
use parking_lot::Mutex;
use serde_json::json;
use shiftwork_adapters::http::{self, Client, Protocol, Quota, TokenSource};
use shiftwork_core::Config;
use shiftwork_core::ports::AdapterContext;
use shiftwork_testkit::memory::ManualClock;
use shiftwork_testkit::server::{Reply, Request, Server};
use tempfile::TempDir;

const TOKEN: &str = "a-very-secret-token";

struct Service;

impl Protocol for Service {
    fn name(&self) -> &'static str {
        "Service"
    }

    fn quotas(&self, reply: &http::Reply) -> Vec<Quota> {
        let reset: Timestamp = "2026-01-01T00:30:00Z".parse().unwrap();
        reply.parsed_header("left").map(|remaining| Quota { limit: 1000, remaining, reset }).into_iter().collect()
    }
}

struct Rig {
    server: Server,
    cx: AdapterContext,
    clock: Arc<ManualClock>,
    trace: Arc<Mutex<Vec<String>>>,
    dir: TempDir,
}

impl Rig {
    fn new(handler: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        let dir = tempfile::tempdir().unwrap();
        let clock = Arc::new(ManualClock::default());
        let trace: Arc<Mutex<Vec<String>>> = Arc::default();
        let mut cx = AdapterContext::new(
            Config::default(),
            dir.path().join("state"),
            std::sync::Arc::new(shiftwork_exec::SystemClock),
        );
        let lines = trace.clone();
        cx.clock = clock.clone();
        cx.trace = Arc::new(move |line: &str| lines.lock().push(line.into()));
        cx.variables.insert("SERVICE_TOKEN".into(), TOKEN.into());
        Self { server: Server::start(handler), cx, clock, trace, dir }
    }

    fn plain() -> Self {
        Self::new(|_| Reply::json(200, json!([1, 2, 3])))
    }

    /// Each is as a new invocation.
    fn client(&self) -> Client {
        self.client_with(None)
    }

    fn client_with(&self, command: Option<String>) -> Client {
        let source = TokenSource { variables: vec!["SERVICE_TOKEN"], command, setting: "service.token_command".into() };
        Client::new(&self.cx, Service, http::api_url("api_url", None, &self.server.url()).unwrap(), source)
    }

    fn sent(&self) -> usize {
        self.server.take_log().len()
    }
}
