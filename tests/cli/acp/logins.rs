//! What each known CLI gets of the user's set-up in the sandbox.

use serde_json::{Value, json};
use shiftwork_git::Repo;
use shiftwork_testkit::world::{Machine, World, write_script};

use super::AGENT;
use crate::world;

fn put(world: &World, path: &str, text: &str) {
    Repo::write_file(&world.path(path), text.as_bytes()).unwrap();
}

/// A CLI that runs `script` as its turn, and is let in to nothing of the scenario's but the folder `fake`.
fn cli<'w>(world: &'w World, kind: &str, script: &str) -> Machine<'w> {
    let a = crate::sandbox::strict(world.ready("T-1"));
    let fake = world.path("fake");
    put(world, "fake/behaviour.sh", &format!("on_prompt() {{\n{script}\necho x >work.txt; end_turn; }}"));
    write_script(&world.path("home/agent.sh"), &format!("WORLD={fake:?}\n{AGENT}"));
    a.with("agent.kind", kind).with("sandbox.write", &format!("[{fake:?}]"))
}

fn json_in(world: &World, path: &str) -> Value {
    serde_json::from_str(&world.read(path)).unwrap()
}

const OPENCODE_LOGIN: &str = "home/.local/share/opencode/auth.json";

fn opencode_logins(refresh: &str) -> Value {
    json!({"openai": {"type": "oauth", "refresh": refresh, "expires": 1}, "xai": {"type": "api", "key": "another-key"}})
}

#[test]
fn opencode_gets_the_login_of_its_provider_alone_and_only_a_refresh_goes_back() {
    let world = world();
    put(&world, OPENCODE_LOGIN, &opencode_logins("the-first-token").to_string());
    let config = r#"{"model": "openai/gpt", // Mine.
        "mcp": {"own": {"command": ["true"]}}, "provider": {"xai": {}, "openai": {"name": "{env:NAMED}"}},}"#;
    put(&world, "home/.config/opencode/opencode.jsonc", config);
    let script = r#"login=~/.local/share/opencode/auth.json; cp $login $WORLD/login; cat $login >&2
        echo "$OPENCODE_CONFIG_CONTENT" >$WORLD/config; echo "$NAMED,$XAI_API_KEY" >$WORLD/variables
        echo '{"openai":{"type":"oauth","refresh":"second","expires":1},"https://x":{"type":"wellknown"}}' >$login"#;
    let a = cli(&world, "opencode", script).env("NAMED", "yes").env("XAI_API_KEY", "no");
    a.ok(&["doctor"]).says("paid by OpenCode's login at the provider `openai`");
    a.ok(&["task-work", "T-1"]).marks("TASK-WORK-COMPLETE");
    assert_eq!(json_in(&world, "fake/login"), json!({"openai": opencode_logins("the-first-token")["openai"]}));
    assert_eq!(json_in(&world, OPENCODE_LOGIN), opencode_logins("second"));
    assert_eq!(world.read("fake/variables"), "yes,\n");
    let expected = json!({
        "model": "openai/gpt", "provider": {"openai": {"name": "{env:NAMED}"}},
        "permission": {"edit": "ask"}, "experimental": {"continue_loop_on_deny": true},
    });
    assert_eq!(json_in(&world, "fake/config"), expected);
    assert!(!a.ok(&["log", "T-1"]).says("oauth").stdout.contains("the-first-token"));
}

#[test]
fn a_login_in_a_folder_that_the_user_has_let_in_is_not_replaced_by_a_link() {
    let world = world();
    put(&world, OPENCODE_LOGIN, &opencode_logins("the-first-token").to_string());
    let a = cli(&world, "opencode", "").with("sandbox.write", &format!("[{:?}, '~/.local/share']", world.path("fake")));
    a.ok(&["task-work", "T-1"]).marks("TASK-WORK-COMPLETE");
    assert!(!world.path(OPENCODE_LOGIN).is_symlink());
    assert_eq!(json_in(&world, OPENCODE_LOGIN), opencode_logins("the-first-token"));
}

#[test]
fn gemini_gets_its_login_and_a_copy_of_the_settings() {
    let world = world();
    let settings = json!({"security": {"auth": {"selectedType": "oauth-personal"}}, "hooks": {"BeforeAgent": []}});
    put(&world, "home/.gemini/settings.json", &settings.to_string());
    put(&world, "home/.gemini/.env", "export GOOGLE_CLOUD_PROJECT='mine' # Work.\nOTHER=no\n");
    let script = r#"own=$GEMINI_CLI_HOME/.gemini; cp $own/settings.json $own/oauth_creds.json $WORLD
        echo "$GOOGLE_CLOUD_PROJECT,$OTHER" >$WORLD/variables; echo '{}' | tee $own/settings.json $own/oauth_creds.json"#;
    let a = cli(&world, "gemini", script);
    a.sw(&["doctor"]).exits(1).says("has no login").says("Run `gemini`");
    let login = json!({"refresh_token": "the-first-token"});
    put(&world, "home/.gemini/oauth_creds.json", &login.to_string());
    a.ok(&["task-work", "T-1"]).marks("TASK-WORK-COMPLETE");
    assert_eq!(json_in(&world, "fake/oauth_creds.json"), login);
    assert_eq!(world.read("fake/variables"), "mine,\n");
    let copy = json!({"security": settings["security"], "privacy": {"usageStatisticsEnabled": false},
        "tools": {"shell": {"enableInteractiveShell": false}}});
    assert_eq!(json_in(&world, "fake/settings.json"), copy);
    assert_eq!(json_in(&world, "home/.gemini/settings.json"), settings);
    assert_eq!(json_in(&world, "home/.gemini/oauth_creds.json"), login);
}

#[test]
fn copilot_gets_its_stored_token_and_not_the_forges() {
    let world = world();
    let script = r#"echo "$COPILOT_GITHUB_TOKEN,$GH_TOKEN,$COPILOT_ALLOW_ALL" | tee $WORLD/variables"#;
    let a = cli(&world, "copilot", script).env("GH_TOKEN", "of-the-forge").env("COPILOT_ALLOW_ALL", "true");
    let mut state = json!({"lastLoggedInUser": {"host": "https://github.com", "login": "ann"}});
    put(&world, "home/.copilot/config.json", &state.to_string());
    if cfg!(target_os = "linux") {
        a.sw(&["doctor"]).exits(1).says("keeps its login in your keyring").says("COPILOT_GITHUB_TOKEN");
    }
    state["authTokens"] = json!({"https://github.com:ann": {"token": "the-stored-token"}});
    put(&world, "home/.copilot/config.json", &format!("// Managed.\n{state}"));
    a.ok(&["task-work", "T-1"]).marks("TASK-WORK-COMPLETE");
    assert_eq!(world.read("fake/variables"), "the-stored-token,,\n");
    assert!(!a.ok(&["log", "T-1"]).stdout.contains("the-stored-token"));
}

#[test]
fn copilot_is_not_given_a_token_that_could_merge_unless_the_user_accepts_that() {
    let world = world();
    let a = cli(&world, "copilot", "echo x >x.txt").env("COPILOT_GITHUB_TOKEN", "gho_dummy");
    a.sw(&["task-work", "T-1"]).exits(2).says("could push and merge as you");
    assert_eq!(world.tip("refs/heads/task/T-1"), None);
    a.with("agent.pass_env", r#"["COPILOT_GITHUB_TOKEN"]"#).ok(&["task-work", "T-1"]).marks("TASK-WORK-COMPLETE");
}
