//! An agent's login and who pays, with a script in the place of each CLI. `real_agents` has the real ones.

use std::fs;

use serde_json::{Value, json};
use shiftwork_testkit::world::{Machine, World, wait_until, write_script};

use super::{does, put, strict};
use crate::world;

const LOGIN: &str = "home/.claude/.credentials.json";
const DONE: &str = r#"echo x >>x.txt; echo '{"type":"result","is_error":false,"result":"Done."}'"#;

fn login(token: &str) -> Value {
    json!({"claudeAiOauth": {"refreshToken": token}, "mcpOAuth": {"notes": "the-users-own"}})
}

fn real_login(world: &World) -> Value {
    serde_json::from_str(&world.read(LOGIN)).unwrap()
}

/// The script has `$login`, and `refresh TOKEN`, which replaces that file as the CLI does.
fn claude<'w>(world: &'w World, script: &str) -> Machine<'w> {
    let a = strict(world).with("agent.kind", "claude").with("sandbox.write", &format!("[{:?}]", world.path("signals")));
    let signals = world.path("signals");
    let signals = signals.display();
    does(
        world,
        &format!(
            r#"login=$CLAUDE_SECURESTORAGE_CONFIG_DIR/.credentials.json
        case $1 in auth) exec grep -q refreshToken "$login";; --version) exit;; esac
        refresh() {{ echo "{{\"claudeAiOauth\":{{\"refreshToken\":\"$1\"}}}}" >"$login.new"; mv "$login.new" "$login"; }}
        signal() {{ : >{signals}/$1; }}; await() {{ until [ -e {signals}/$1 ]; do sleep 0.05; done; }}
        {script}
        {DONE}"#
        ),
    );
    a
}

fn copies_of(world: &World, token: &str) -> String {
    let found = world.person().program("grep").args(["-rl", token]).arg(world.path("home")).output().unwrap();
    String::from_utf8_lossy(&found.stdout)
        .replace(&*world.path("").to_string_lossy(), "")
        .replace("home/agent.sh\n", "")
}

#[test]
fn a_refresh_reaches_the_real_file_at_once_and_the_users_own_reaches_the_agent() {
    let world = world();
    put(&world, LOGIN, &login("first").to_string());
    let script =
        "grep -q users-own $login && exit 1; refresh second; until grep -q third-one $login; do sleep 0.05; done";
    let worker = claude(world.ready("T-1"), script).spawn(&["task-work", "T-1"]);
    wait_until("the real file has the refresh", || real_login(&world) == login("second"));
    fs::rename(put(&world, "home/.claude/new", &login("third-one").to_string()), world.path(LOGIN)).unwrap();
    worker.wait().marks("TASK-WORK-COMPLETE");
    assert_eq!(real_login(&world), login("third-one"));
    assert_eq!(copies_of(&world, "third-one").trim_start_matches('/'), format!("{LOGIN}\n"));
}

#[test]
fn a_refresh_is_kept_when_shiftwork_is_killed() {
    let world = world();
    put(&world, LOGIN, &login("first").to_string());
    let a = claude(world.ready("T-1"), "trap 'refresh second; exit' INT TERM; signal started; await never");
    let worker = a.spawn(&["task-work", "T-1"]);
    world.await_signal("started");
    worker.stop(rustix::process::Signal::KILL);
    wait_until("the real file has the refresh", || real_login(&world) == login("second"));
}

#[test]
fn an_agent_cannot_log_the_user_out_or_have_another_file_taken_for_the_login() {
    for script in [
        "rm $login",
        "echo nonsense >$login",
        "refresh ''",
        "rm $login; mkfifo $login",
        "ln -sf $SHIFTWORK_ROOT/other.json $login",
    ] {
        let world = world();
        put(&world, LOGIN, &login("first").to_string());
        let a = claude(world.ready("T-1"), script);
        a.write("other.json", &login("other").to_string());
        a.ok(&["task-work", "T-1"]).marks("TASK-WORK-COMPLETE");
        assert_eq!(real_login(&world), login("first"), "{script}");
    }
}

#[test]
fn a_key_that_happens_to_be_set_is_not_billed_until_the_user_chooses_it() {
    for mode in ["auto", "off"] {
        let world = world();
        put(&world, LOGIN, &login("first").to_string());
        let a = claude(&world, "echo ${ANTHROPIC_API_KEY:+key} >paid.txt")
            .env("ANTHROPIC_API_KEY", "dummy")
            .with("sandbox.mode", mode);
        let a = a.env("CLAUDE_SECURESTORAGE_CONFIG_DIR", &world.path("home/.claude").to_string_lossy());
        world.ready("T-1");
        for command in [&["init"][..], &["doctor"], &["run", "--until-idle"]] {
            a.ok(command).says("paid by your Claude subscription").says(r#"agent.pass_env = ["ANTHROPIC_API_KEY"]"#);
        }
        assert_eq!(world.file("task/T-1", "paid.txt").unwrap(), "\n");
        world.ready("T-2");
        a.with("agent.pass_env", r#"["ANTHROPIC_API_KEY"]"#).settle().says("paid by the API key in ANTHROPIC_API_KEY");
        assert_eq!(world.file("task/T-2", "paid.txt").unwrap(), "key\n");
    }
}

#[test]
fn a_key_for_another_endpoint_stays_and_the_subscription_does_not_go_there() {
    let world = world();
    put(&world, LOGIN, &login("first").to_string());
    let a = claude(world.ready("T-1"), "test -n \"$ANTHROPIC_API_KEY\" && test ! -e $login || exit 1");
    let a = a.env("ANTHROPIC_API_KEY", "dummy").env("ANTHROPIC_BASE_URL", "http://127.0.0.1:9");
    a.settle().says("paid by the API key").says("agent.withhold_env").says("TASK-WORK-COMPLETE");
}

#[test]
fn doctor_fails_without_a_login() {
    let world = world();
    claude(&world, "").sw(&["doctor"]).exits(1).says("has no login").says("claude auth login");
}

#[test]
fn a_clouds_variables_reach_the_agent_and_its_scheduled_jobs_and_no_check() {
    let world = crate::automations::with_stand_ins();
    let a = claude(world.ready("T-1"), "printenv AWS_PROFILE && grep work $AWS_CONFIG_FILE || exit 1");
    put(&world, "home/.aws/config", "[profile work]\n");
    let a = a.env("CLAUDE_CODE_USE_BEDROCK", "1").env("AWS_PROFILE", "work").env("ANTHROPIC_AUTH_TOKEN", "dummy");
    let a = a.with("checks", r#"["! printenv AWS_PROFILE && ! cat ~/.aws/config"]"#);
    a.settle().says("paid by your AWS account").says("TASK-WORK-COMPLETE");
    let saved =
        a.json(&["setup-automations", "--scheduler", "cron", "--dry-run"])["environment"]["variables"].to_string();
    for name in ["CLAUDE_CODE_USE_BEDROCK", "AWS_PROFILE", "ANTHROPIC_AUTH_TOKEN"] {
        assert!(saved.contains(name), "{name} is not in {saved}");
    }
}

#[test]
fn the_agent_gets_only_the_aws_profile_that_pays_and_its_keys_reach_no_ref() {
    let world = world();
    let a = claude(
        world.ready("T-1"),
        "cat $AWS_SHARED_CREDENTIALS_FILE ~/.aws/credentials ~/.aws/sso/cache/* >copied.txt",
    );
    put(&world, "home/.aws/config", "[default]\nsso_start_url = https://ours.example\n");
    let keys = "[default]\naws_secret_access_key = the-access-key\n[production]\naws_secret_access_key = another-key\n";
    put(&world, "home/.aws/credentials", keys);
    put(
        &world,
        "home/.aws/sso/cache/1.json",
        r#"{"startUrl": "https://ours.example", "accessToken": "the-sso-token"}"#,
    );
    put(
        &world,
        "home/.aws/sso/cache/2.json",
        r#"{"startUrl": "https://other.example", "accessToken": "another-token"}"#,
    );
    a.env("CLAUDE_CODE_USE_BEDROCK", "1").sw(&["task-work", "T-1"]).says("copied.txt");
    let pushed = world.git(&["log", "--all", "--patch"]);
    for shown in ["[default]", "ours.example"] {
        assert!(pushed.contains(shown), "{shown}");
    }
    for hidden in ["the-access-key", "the-sso-token", "[production]", "other.example"] {
        assert!(!pushed.contains(hidden), "{hidden}");
    }
}

fn codex<'w>(world: &'w World, script: &str) -> Machine<'w> {
    let a = strict(world.ready("T-1")).with("agent.kind", "codex");
    write_script(
        &world.path("home/agent.sh"),
        &format!("{script}\necho x >x.txt; echo '{{\"type\":\"turn.completed\"}}'"),
    );
    a
}

#[test]
fn codex_takes_openais_usual_key_unless_it_has_a_login() {
    let world = world();
    let a = codex(&world, "echo ${CODEX_API_KEY:-none} >key.txt").env("OPENAI_API_KEY", "dummy");
    a.settle().says("paid by the API key in OPENAI_API_KEY");
    assert_eq!(world.file("task/T-1", "key.txt").unwrap(), "dummy\n");
    put(world.ready("T-2"), "home/.codex/auth.json", r#"{"tokens":{"refresh_token":"first"}}"#);
    a.settle().says("paid by your ChatGPT plan");
    assert_eq!(world.file("task/T-2", "key.txt").unwrap(), "none\n");
}

#[test]
fn a_codex_whose_own_sandbox_cannot_start_is_found_before_any_spend() {
    let world = world();
    let a = codex(&world, "test $1 = sandbox && echo 'bwrap: setting up uid map: Permission denied' && exit 1");
    let refs = world.refs();
    a.with("sandbox.mode", "off").sw(&["task-work", "T-1"]).exits(2).says("Codex's own sandbox cannot start");
    assert_eq!(world.refs(), refs);
    a.ok(&["task-work", "T-1"]).marks("TASK-WORK-COMPLETE");
}

#[test]
fn a_login_in_the_keyring_is_refused_before_any_spend_with_the_way_out() {
    let world = world();
    put(&world, "home/.codex/config.toml", "cli_auth_credentials_store = 'keyring'");
    codex(&world, "").sw(&["task-work", "T-1"]).exits(2).says("cli_auth_credentials_store = \"file\"");
    assert_eq!(world.phase("T-1"), "none");
}

#[test]
fn a_stored_login_that_an_agent_writes_into_its_work_is_not_pushed() {
    let world = world();
    put(&world, LOGIN, &login("the-first-token").to_string());
    let a = claude(world.ready("T-1"), "cat $login >>notes.txt; refresh the-second-token; cat $login >>notes.txt");
    a.sw(&["task-work", "T-1"]).marks("TASK-WORK-BLOCKED").says("holds a known secret");
    let sent = world.git(&["cat-file", "--batch-all-objects", "--batch"]);
    assert!(!sent.contains("the-first-token"));
    assert!(!sent.contains("the-second-token"));
}

#[test]
fn the_variables_in_claudes_settings_are_filtered_like_any_others() {
    let world = world();
    put(&world, LOGIN, &login("first").to_string());
    let variables =
        ["ANTHROPIC_MODEL", "ANTHROPIC_API_KEY", "ANTHROPIC_ADMIN_KEY", "GH_TOKEN", "DATABASE_URL", "HTTPS_PROXY"];
    put(
        &world,
        "home/.claude/settings.json",
        &json!({"env": Value::from_iter(variables.map(|name| (name, "x")))}).to_string(),
    );
    let a = claude(world.ready("T-1"), "cp $CLAUDE_CONFIG_DIR/settings.json seen.json");
    a.with("agent.withhold_env", r#"["ANTHROPIC_API_KEY"]"#).settle().says("paid by your Claude subscription");
    assert_eq!(world.file("task/T-1", "seen.json").unwrap(), r#"{"env":{"ANTHROPIC_MODEL":"x"}}"#);
}

#[test]
fn the_login_of_an_mcp_server_that_was_asked_for_is_refreshed_too() {
    let world = world();
    put(&world, LOGIN, &login("first").to_string());
    let a = claude(world.ready("T-1"), "sed s/the-users-own/renewed/ $login >$login.new; mv $login.new $login");
    a.with("agent.hooks_and_mcp", "true").ok(&["task-work", "T-1"]);
    assert_eq!(real_login(&world)["mcpOAuth"]["notes"], "renewed");
}
