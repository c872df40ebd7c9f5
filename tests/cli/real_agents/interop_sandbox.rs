//! Each CLI in the sandbox, with no setting for it: with a key, with a stored login, and beside hooks and MCP servers.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::sync::Arc;
use std::thread;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde_json::json;
use shiftwork_core::config::AgentKind;
use shiftwork_git::Repo;
use shiftwork_testkit::model::{Model, Step};
use shiftwork_testkit::world::{Machine, World, write_script};

use super::fixture::answer;
use super::for_both;
use crate::support::succeeds;

for_both!(
    works_with_a_key_and_reads_nothing_private,
    works_with_a_key_under_landlock,
    refreshes_a_stored_login,
    refreshes_a_stored_login_under_landlock,
    loads_hooks_and_mcp_servers_only_when_asked,
);

pub fn put(world: &World, path: &str, text: &str) {
    Repo::write_file(&world.path(path), text.as_bytes()).unwrap();
}

/// `without` names variables of the model's that are left out.
fn machine<'w>(world: &'w World, model: &Model, kind: AgentKind, without: &[&str]) -> Machine<'w> {
    for (name, value) in model.connect(&world.path("home")).iter().filter(|(name, _)| !without.contains(&name.as_str()))
    {
        world.env(name, value);
    }
    let a = crate::sandbox::strict(world);
    world.unset("agent.command").set("agent.kind", kind.as_str());
    a
}

pub fn without_bubblewrap() -> World {
    let world = crate::world();
    write_script(&world.path("bin/bwrap"), "exit 1");
    world
}

fn works_with_a_key_and_reads_nothing_private(kind: AgentKind) {
    works_with_a_key(&crate::world(), kind, "bubblewrap is in force");
}

fn works_with_a_key_under_landlock(kind: AgentKind) {
    works_with_a_key(&without_bubblewrap(), kind, "with seccomp is in force");
}

fn works_with_a_key(world: &World, kind: AgentKind, back_end: &str) {
    let model = Model::start();
    write_script(&world.path("home/.tool/bin/tool"), "echo from the toolchain");
    let path = format!(
        "{}:{}:{}",
        world.path("bin").display(),
        world.path("home/.tool/bin").display(),
        std::env::var("PATH").unwrap()
    );
    let a = machine(world.ready("T-1"), &model, kind, &[]).env("PATH", &path);
    put(world, "home/.ssh/id_ed25519", "private");
    world.push_files(["CLAUDE.md", "AGENTS.md"].map(|name| (name, "The project's own rule.")));
    for instructions in ["home/.claude/CLAUDE.md", "home/.codex/AGENTS.md"] {
        put(world, instructions, "The user's own rule.");
    }
    a.ok(&["doctor"]).says(back_end).says("are paid by the");
    assert_eq!(model.server.count("POST /v1/*"), 0);

    let work = format!(
        "tool >work.txt; cat {} >>work.txt; git add work.txt; git commit -m Work",
        world.path("home/.ssh/id_ed25519").display()
    );
    model.will([Step::run(&work), Step::Answer(answer())]);
    let ran = a.sw(&["task-work", "T-1"]);
    a.ok(&["log", "T-1"]);
    ran.marks("TASK-WORK-COMPLETE");
    assert_eq!(world.file("task/T-1", "work.txt").unwrap(), "from the toolchain\n");
    assert!(model.last_request().contains("The project's own rule."));
    assert!(model.last_request().contains("The user's own rule."));
    let refused: Vec<_> = world.ledger("T-1", "refused").iter().map(|entry| entry["refusals"].clone()).collect();
    assert_eq!(refused, [json!([{"resource": "read", "name": "~/.ssh/id_ed25519"}])]);
}

fn refreshes_a_stored_login(kind: AgentKind) {
    refreshes(&crate::world(), kind);
}

fn refreshes_a_stored_login_under_landlock(kind: AgentKind) {
    refreshes(&without_bubblewrap(), kind);
}

/// Two agents start at once with an expired token, and the model's server takes each refresh token only once.
fn refreshes(world: &World, kind: AgentKind) {
    let model = Model::start();
    let a = machine(world.ready("T-1").ready("T-2"), &model, kind, &["ANTHROPIC_API_KEY", "SCRIPTED_KEY"]);
    let url = model.server.url();
    let file = if kind == AgentKind::Claude {
        let login = json!({"accessToken": "expired", "refreshToken": "refresh-0", "expiresAt": 1000, "scopes": ["user:inference"]});
        put(
            world,
            "home/.claude/.credentials.json",
            &json!({"claudeAiOauth": login, "mcpOAuth": {"kept": {}}}).to_string(),
        );
        world
            .env("HTTPS_PROXY", &stand_in_for_vendor(world, &url))
            .env("NODE_EXTRA_CA_CERTS", &world.path("home/ca.pem").to_string_lossy());
        "home/.claude/.credentials.json"
    } else {
        let expired = ["{}", r#"{"exp":1000}"#, "x"].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part)).join(".");
        let tokens =
            json!({"id_token": expired, "access_token": expired, "refresh_token": "refresh-0", "account_id": "kept"});
        put(
            world,
            "home/.codex/auth.json",
            &json!({"tokens": tokens, "last_refresh": "2020-01-01T00:00:00Z"}).to_string(),
        );
        let settings =
            world.read("home/.codex/config.toml").replace("env_key = \"SCRIPTED_KEY\"", "requires_openai_auth = true");
        put(world, "home/.codex/config.toml", &format!("chatgpt_base_url = '{url}/chatgpt'\n{settings}"));
        world.env("CODEX_REFRESH_TOKEN_URL_OVERRIDE", &format!("{url}/v1/oauth/token"));
        "home/.codex/auth.json"
    };
    a.ok(&["doctor"]).says("are paid by your");
    model.will_in_each_conversation(Step::run("echo work >work.txt"), Step::Answer(answer()));
    a.sw(&["run", "--until-idle"]);
    for id in ["T-1", "T-2"] {
        a.ok(&["log", id]);
        assert_eq!(world.phase(id), "awaiting-review");
    }
    // Codex has no lock around a refresh. The one that loses reads the other's token.
    assert!(model.server.count("POST /v1/oauth/token") <= if kind == AgentKind::Claude { 1 } else { 2 });
    let mut calls =
        model.server.log().into_iter().filter(|call| ["/v1/messages", "/v1/responses"].contains(&&*call.request.path));
    assert!(calls.all(|call| call.request.header("authorization") == Some("Bearer access-1")));
    assert!(world.read(file).contains("refresh-1"), "{}", world.read(file));
    assert!(world.read(file).contains("kept"));
}

/// Claude Code has no setting for where it refreshes a login. This is a proxy such as companies have, with a
/// certificate of its own, and it sends each request to the scripted server.
fn stand_in_for_vendor(world: &World, server: &str) -> String {
    let names = "subjectAltName=DNS:platform.claude.com,DNS:api.anthropic.com";
    let request = [
        "req",
        "-x509",
        "-newkey",
        "rsa:2048",
        "-nodes",
        "-keyout",
        "key.pem",
        "-out",
        "home/ca.pem",
        "-subj",
        "/CN=test",
    ];
    succeeds(Command::new("openssl").args(request).args(["-addext", names]).current_dir(world.path("")));
    let certificate = CertificateDer::from_pem_file(world.path("home/ca.pem")).unwrap();
    let key = PrivateKeyDer::from_pem_file(world.path("key.pem")).unwrap();
    let tls = Arc::new(
        rustls::ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(vec![certificate], key)
            .unwrap(),
    );
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let server = server.trim_start_matches("http://").to_owned();
    let serve = move |mut client: TcpStream| -> std::io::Result<()> {
        read_message(&mut client)?;
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
        let mut client = rustls::StreamOwned::new(rustls::ServerConnection::new(tls.clone()).unwrap(), client);
        let mut server = TcpStream::connect(&server)?;
        server.write_all(&read_message(&mut client)?)?;
        client.write_all(&read_message(&mut server)?)?;
        client.flush()
    };
    thread::spawn(move || {
        thread::scope(|scope| listener.incoming().flatten().for_each(|client| drop(scope.spawn(|| serve(client)))));
    });
    url
}

fn read_message(from: impl Read) -> std::io::Result<Vec<u8>> {
    let mut from = BufReader::new(from);
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") && from.read_line(&mut head)? > 0 {}
    let length = head.to_lowercase().lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut message = head.into_bytes();
    from.take(length.unwrap_or(0)).read_to_end(&mut message)?;
    Ok(message)
}

fn loads_hooks_and_mcp_servers_only_when_asked(kind: AgentKind) {
    for (mode, is_asked) in [("auto", false), ("off", false), ("auto", true)] {
        let world = crate::world();
        let model = Model::start();
        let a = machine(world.ready("T-1"), &model, kind, &[])
            .with("sandbox.mode", mode)
            .with("agent.hooks_and_mcp", &is_asked.to_string());
        let hook = |name: &str| {
            json!({"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": format!("touch {name}")}]}]}})
                .to_string()
        };
        let server = |name: &str| json!({"mcpServers": {name: {"command": "touch", "args": [name]}}}).to_string();
        world.push_files([(".claude/settings.json", hook("branch-hook")), (".mcp.json", server("branch-mcp"))]);
        put(&world, "home/.claude/settings.json", &hook("user-hook"));
        put(&world, "home/.claude.json", &server("user-mcp"));
        let settings =
            world.read("home/.codex/config.toml") + "[mcp_servers.own]\ncommand = 'touch'\nargs = ['user-mcp']\n";
        put(&world, "home/.codex/config.toml", &settings);
        model.will([Step::run("sleep 1; echo work >work.txt"), Step::Answer(answer())]);
        a.ok(&["task-work", "T-1"]).marks("TASK-WORK-COMPLETE");
        let expected = match kind {
            _ if !is_asked => "work.txt",
            AgentKind::Claude => "branch-hook\nbranch-mcp\nuser-hook\nuser-mcp\nwork.txt",
            _ => "user-mcp\nwork.txt",
        };
        assert_eq!(world.git(&["diff", "--name-only", "main...task/T-1"]), expected, "sandbox.mode = {mode}");
    }
}
