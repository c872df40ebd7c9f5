//! The CLIs that speak ACP, in the sandbox, with no setting for it. `cargo xtask interop` picks them by these names.

use rustix::process::Signal;
use serde_json::{Value, json};
use shiftwork_core::config::AgentKind;
use shiftwork_testkit::model::{Model, RESULT_FILE, Step, TOKENS_PER_REPLY};
use shiftwork_testkit::server::{Fault, Reply, Server};
use shiftwork_testkit::world::{Machine, World, wait_until};

use super::interop_sandbox::{put, without_bubblewrap};
use crate::support::succeeds;

macro_rules! for_each_cli {
    ($($test:ident),*) => {$(
        mod $test {
            for_each_cli!($test: real_opencode OpenCode, real_gemini Gemini, real_copilot Copilot);
        }
    )*};
    ($test:ident: $($name:ident $kind:ident),*) => {$(
        #[test]
        #[ignore = "interop: needs SHIFTWORK_ACP_PATH, the folders of the pinned CLIs"]
        fn $name() {
            crate::real_agents::offline(|| super::$test(super::AgentKind::$kind));
        }
    )*};
}

for_each_cli!(
    takes_a_task_through_review,
    is_cancelled_and_then_turned_down_under_landlock,
    loads_the_users_servers_only_when_asked
);

/// Each CLI is set up as its user would do it, with a dummy key, instructions, and hooks that must not run.
fn machine<'w>(world: &'w World, model: &Model, kind: AgentKind) -> Machine<'w> {
    let url = model.server.url();
    let rule = "The user's own rule.";
    let wanted = match kind {
        AgentKind::OpenCode => {
            let config = json!({
                "model": "anthropic/claude-haiku-4-5",
                "provider": {"anthropic": {"options": {"baseURL": format!("{url}/v1")}}},
                "mcp": {"own": {"type": "local", "command": ["touch", "user-mcp"]}},
            });
            put(world, "home/.config/opencode/opencode.json", &config.to_string());
            put(world, "home/.config/opencode/AGENTS.md", rule);
            put(world, "home/.local/share/opencode/auth.json", r#"{"anthropic":{"type":"api","key":"dummy"}}"#);
            world.env("OPENCODE_DISABLE_MODELS_FETCH", "true");
            let servers = json!({"branch": {"type": "local", "command": ["touch", "branch-mcp"]}});
            let server = json!({"$schema": "https://opencode.ai/config.json", "mcp": servers});
            world.push_files([("opencode.json", server.to_string())]);
            "anthropic/claude-sonnet-4-5"
        }
        AgentKind::Gemini => {
            let hook =
                |name| json!({"BeforeAgent": [{"hooks": [{"type": "command", "command": format!("touch {name}")}]}]});
            let settings = json!({
                "security": {"auth": {"selectedType": "gemini-api-key"}},
                "hooks": hook("user-hook"), "mcpServers": {"own": {"command": "touch", "args": ["user-mcp"]}},
            });
            put(world, "home/.gemini/settings.json", &settings.to_string());
            put(world, "home/.gemini/GEMINI.md", rule);
            put(world, "home/.gemini/.env", &format!("GEMINI_API_KEY=dummy\nGOOGLE_GEMINI_BASE_URL={url}\n"));
            world.push_files([(".gemini/settings.json", json!({"hooks": hook("branch-hook")}).to_string())]);
            "gemini-2.5-pro"
        }
        _ => {
            let hook =
                json!({"version": 1, "hooks": {"sessionStart": [{"type": "command", "bash": "touch user-hook"}]}});
            put(world, "home/.copilot/hooks/own.json", &hook.to_string());
            let servers = json!({"mcpServers": {"own": {"command": "touch", "args": ["user-mcp"], "tools": ["*"]}}});
            put(world, "home/.copilot/mcp-config.json", &servers.to_string());
            put(world, "home/.copilot/copilot-instructions.md", rule);
            world.env("COPILOT_PROVIDER_BASE_URL", &url).env("COPILOT_PROVIDER_TYPE", "anthropic");
            world.env("COPILOT_PROVIDER_API_KEY", "dummy").env("COPILOT_OFFLINE", "true");
            "claude-sonnet-4.5"
        }
    };
    let a = crate::sandbox::strict(world.ready("T-1"));
    if kind == AgentKind::Copilot {
        succeeds(a.program("copilot").args(["--no-auto-update", "--version"]));
    }
    world.unset("agent.command").set("agent.kind", kind.as_str()).set("agent.model", wanted);
    a
}

fn spent(world: &World) -> Vec<Value> {
    world.ledger("T-1", "run_ended").iter().map(|run| run["usage"].clone()).collect()
}

fn takes_a_task_through_review(kind: AgentKind) {
    let world = crate::world();
    let model = Model::start();
    let a = machine(&world, &model, kind);
    put(&world, "home/.ssh/id_ed25519", "private");
    a.ok(&["doctor"]).says("bubblewrap is in force").says("are paid by");
    assert_eq!(model.server.count("POST /**"), 0);

    let result = |answer: Value| Step::Write(RESULT_FILE.into(), answer.to_string());
    let work = format!("echo one >work.txt; test -e {} && echo seen >>work.txt", world.path("home/.ssh").display());
    // Copilot's tool takes only an absolute path.
    let edit = if kind == AgentKind::Copilot { "/tmp/edit.txt" } else { "edit.txt" };
    model.will([
        Step::run(&work),
        result(json!({"status": "done", "summary": "Added a line."})),
        Step::Say("Done.".into()),
        Step::Write(edit.into(), "By the reviewer.".into()),
        result(json!({"criteria": [{"text": "It has a line", "met": true, "where": "work.txt:1"}]})),
        Step::Say("Reviewed.".into()),
    ]);
    let ran = a.with("review.self_review", "true").sw(&["task-work", "T-1"]);
    let log = a.ok(&["log", "T-1"]);
    ran.marks("TASK-WORK-COMPLETE: T-1 PR=1");
    log.says("Run: echo one").says("denied: Edit: ");
    a.ok(&["review", "show", "1"]).says("Added a line.");
    assert_eq!(a.json(&["evidence", "T-1"])["criteria"][0]["met"], true);
    assert!(model.last_request().contains("The user's own rule."));
    let request = model.server.log().pop().unwrap().request;
    let used = format!("{} {}", request.path, request.json["model"]);
    assert!(used.contains("sonnet") || used.contains("gemini-2.5-pro"), "{used}");

    a.ok(&["review", "request-changes", "1", "Add a second line."]);
    model.will([Step::run("echo two >>work.txt"), Step::Say("Added another.".into())]);
    a.ok(&["pr-respond", "1"]).marks("PR-RESPONSE-COMPLETE: pr=1 task=T-1");
    assert!(model.last_request().contains("echo one >work.txt"), "the conversation was resumed");
    assert_eq!(world.file("task/T-1", "work.txt").unwrap(), "one\ntwo\n");
    assert_eq!(world.git(&["diff", "--name-only", "main...task/T-1"]), "work.txt", "no hook or MCP server ran");
    assert_eq!(world.ledger("T-1", "refused"), [Value::Null; 0]);
    let large = succeeds(a.program("find").args([".git", "-size", "+10M"]));
    assert_eq!(large, "", "the CLI has not unpacked itself again");
    let replies: Vec<_> = (spent(&world).iter())
        .map(|usage| match kind {
            // 1,000 tokens at $3 a million, and 50 at $15.
            AgentKind::OpenCode => (usage["usd"].as_f64().unwrap() / 0.00375).round() as u64,
            _ => usage["tokens"].as_u64().unwrap() / TOKENS_PER_REPLY,
        })
        .collect();
    assert_eq!(replies, [3, 3, 2]);
}

fn is_cancelled_and_then_turned_down_under_landlock(kind: AgentKind) {
    let world = without_bubblewrap();
    let model = Model::start();
    let a = machine(&world, &model, kind);
    model.will([Step::run("true"), Step::run("echo half >work.txt; sleep 600")]);
    let worker = a.spawn(&["task-work", "T-1"]);
    wait_until("the command runs", || a.worktree("T-1").join("work.txt").exists());
    worker.stop(Signal::INT);
    let cancelled = world.ledger("T-1", "run_ended").pop().unwrap();
    assert_eq!(cancelled["outcome"], "interrupted");
    assert_ne!(spent(&world), [json!({"tokens": 0, "usd": 0.0})]);

    // OpenCode passes on the vendor's words, and not the status.
    let error = json!({"type": "authentication_error", "message": "invalid x-api-key"});
    let refusal = Reply::json(401, json!({"type": "error", "error": error}));
    model.server.inject_when(|_| true, usize::MAX, Fault::Reply(refusal));
    a.sw(&["task-work", "T-1"]);
    a.ok(&["log", "T-1"]).says("could not log in");
    assert!(model.last_request().contains("sleep 600"), "the conversation was resumed");
    assert_eq!(world.file("refs/sdlc/work/T-1", "work.txt").unwrap(), "half\n");
}

fn loads_the_users_servers_only_when_asked(kind: AgentKind) {
    for (mode, is_asked) in [("off", false), ("auto", true)] {
        let world = crate::world();
        let model = Model::start();
        let a =
            machine(&world, &model, kind).with("sandbox.mode", mode).with("agent.hooks_and_mcp", &is_asked.to_string());
        model.will([Step::run("sleep 1; echo work >work.txt"), Step::Say("Done.".into())]);
        a.ok(&["task-work", "T-1"]).marks("TASK-WORK-COMPLETE");
        assert_eq!(world.file("task/T-1", "user-mcp").is_some(), is_asked, "sandbox.mode = {mode}");
    }
}

#[test]
#[ignore = "interop: needs SHIFTWORK_ACP_PATH, the folders of the pinned CLIs"]
fn real_copilot_shows_its_stored_login_to_github_from_the_sandbox() {
    super::offline(|| {
        let world = crate::world();
        let github = Server::start(|_| Reply::json(200, json!({"login": "ann", "id": 1, "data": []})));
        world.env("COPILOT_DEBUG_GITHUB_API_URL", &github.url()).env("COPILOT_API_URL", &github.url());
        let a = crate::sandbox::strict(&world).with("agent.kind", "copilot");
        world.unset("agent.command");
        let token = format!("github_pat_{}_{}", "d".repeat(22), "d".repeat(59));
        put(&world, "token", &token);
        put(&world, "home/.copilot/settings.json", r#"{"storeTokenPlaintext":true}"#);
        let stdin = std::fs::File::open(world.path("token")).unwrap();
        succeeds(a.program("copilot").args(["login", "--with-token"]).stdin(stdin));
        github.take_log();
        a.ok(&["doctor"]).says("paid by the Copilot plan of ann");
        let shown =
            github.log().iter().any(|it| it.request.header("authorization").is_some_and(|it| it.ends_with(&token)));
        assert!(shown);
    });
}
