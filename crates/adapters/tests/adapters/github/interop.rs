//! The REST calls against `emulate`, a GitHub that someone else wrote. It has no GraphQL.

use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use shiftwork_adapters::github::GitHub;
use shiftwork_core::ErrorKind;
use shiftwork_core::item::{Label, NewItem, Priority};
use shiftwork_core::pull::NewPull;
use shiftwork_core::role::Role;
use shiftwork_lease::PrNumber;
use shiftwork_testkit::contract::AWKWARD_TITLE;
use shiftwork_testkit::memory::{creating, held};
use tempfile::TempDir;

use super::{id, surroundings};

const TOKEN: &str = "token_of_the_worker";

struct Emulator {
    process: Child,
    url: String,
    dir: TempDir,
}

impl Emulator {
    fn start() -> Self {
        let named = |name| std::env::var_os(name).unwrap_or_else(|| panic!("{name} is not set"));
        let dir = tempfile::tempdir().unwrap();
        let seed = json!({
            "tokens": {TOKEN: {"login": "worker", "scopes": ["repo", "user"]}},
            "github": {"users": [{"login": "worker"}], "repos": [{"owner": "worker", "name": "web", "auto_init": true}]},
        });
        std::fs::write(dir.path().join("seed.json"), seed.to_string()).unwrap();
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let mut node = Command::new(named("SHIFTWORK_NODE"));
        node.arg(named("SHIFTWORK_EMULATE")).current_dir(dir.path()).env_clear().stdout(Stdio::null());
        node.args(["start", "--host", "127.0.0.1", "--service", "github", "--seed", "seed.json", "--port"]);
        let process = node.arg(address.port().to_string()).spawn().unwrap();
        // Its links name this host.
        let mut emulator = Self { process, url: format!("http://localhost:{}", address.port()), dir };
        let deadline = Instant::now() + Duration::from_secs(120);
        while TcpStream::connect(address).is_err() {
            assert!(Instant::now() < deadline, "emulate did not start");
            assert!(emulator.process.try_wait().unwrap().is_none(), "emulate did not start");
            std::thread::sleep(Duration::from_millis(100));
        }
        emulator
    }

    fn github(&self) -> GitHub {
        GitHub::new(&surroundings(&self.dir, self.url.clone(), "worker/web", TOKEN.into())).unwrap()
    }

    fn call(&self, path: &str, body: Option<Value>) -> Value {
        let agent = ureq::Agent::config_builder().proxy(None).build().new_agent();
        let url = format!("{}/repos/worker/web{path}", self.url);
        let token = format!("Bearer {TOKEN}");
        let reply = match body {
            Some(body) => {
                agent.post(url).header("authorization", token).content_type("application/json").send(body.to_string())
            }
            None => agent.get(url).header("authorization", token).call(),
        };
        serde_json::from_reader(reply.unwrap().into_body().into_reader()).unwrap()
    }
}

impl Drop for Emulator {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

#[test]
#[ignore = "interop: needs emulate 0.12.2 and Node 24"]
fn an_issue_goes_from_filed_to_closed() {
    let emulator = Emulator::start();
    let tracker = emulator.github().tracker();
    assert_eq!(tracker.preflight(&Role::WORKING).unwrap_err().kind, ErrorKind::Misconfigured);
    for name in tracker.capabilities().names.all().repeat(2) {
        tracker
            .define_label(&Label { name: name.into(), colour: "fbca04".into(), description: "A role".into() })
            .unwrap();
    }
    tracker.preflight(&Role::WORKING).unwrap();
    assert_eq!(tracker.account().unwrap().unwrap(), "worker");

    let key = Some("a1b2".into());
    let title = AWKWARD_TITLE.into();
    let priority = Some(Priority::High);
    let new = NewItem { key, title, priority, ready: true, ..NewItem::default() };
    let item = tracker.create(&creating(), &new).unwrap();
    assert_eq!((item.title.as_str(), &item.role, item.priority), (AWKWARD_TITLE, &Role::Ready, Priority::High));
    assert_eq!(tracker.create(&creating(), &new).unwrap().id, item.id);
    assert_eq!(tracker.get(&id(999)).unwrap(), None);
    for _ in 0..102 {
        emulator.call("/issues", Some(json!({"title": "More", "labels": ["status:ready"]})));
    }
    tracker.refresh().unwrap();
    assert_eq!(tracker.list(&Role::WORKING).unwrap().items.len(), 103);

    let lease = held(&item.id);
    tracker.set_role(&lease, &item.id, &Role::Claimed).unwrap();
    assert_eq!(tracker.list(&[Role::Claimed]).unwrap().items.len(), 1);
    tracker.put_note(&lease, &item.id, "First", None).unwrap();
    let note = emulator.call("/issues/1/comments", None)[0]["id"].to_string();
    tracker.put_note(&lease, &item.id, "Second", Some(&note)).unwrap();
    let comments = emulator.call("/issues/1/comments", None);
    assert_eq!((&comments[0]["body"], &comments[1]), (&json!("Second"), &Value::Null));
    tracker.close(&lease, &item.id, "").unwrap();
    assert_eq!(tracker.find("a1b2").unwrap().unwrap().role, Role::Closed);
}

#[test]
#[ignore = "interop: needs emulate 0.12.2 and Node 24"]
fn a_pull_request_is_opened_once_edited_and_answered() {
    let emulator = Emulator::start();
    let forge = emulator.github().forge();
    let lease = held(&id(9));
    forge.preflight().unwrap();
    assert_eq!(forge.find("task/gh-9").unwrap(), None);
    let new = NewPull {
        title: "Change".into(),
        body: "First".into(),
        branch: "task/gh-9".into(),
        base: "main".into(),
        draft: false,
    };
    for _ in 0..2 {
        // Only reading it back needs GraphQL.
        let error = forge.open(&lease, &new).unwrap_err();
        assert!(error.message.contains("POST /graphql"), "{error}");
    }
    forge.edit(&lease, PrNumber(1), "Another title", "Second").unwrap();
    forge.reply(&lease, PrNumber(1), None, "Answer").unwrap();
    let pulls = emulator.call("/pulls", None);
    assert_eq!((&pulls[0]["body"], &pulls[1]), (&json!("Second"), &Value::Null));
    assert_eq!(emulator.call("/issues/1/comments", None)[0]["body"], "Answer");
}
