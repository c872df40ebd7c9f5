//! Where the sandbox is the cause of a failure, the message gives the line that mends it, and that line works.

use super::{does, put, service, strict};
use crate::support::found;
use crate::world;

#[test]
fn each_refusal_comes_with_a_line_that_allows_it() {
    let (_server, port) = service();
    let connects = format!("curl -fsS --noproxy '' 127.0.0.1:{port}");
    for (check, refusal, line) in [
        ("cat ~/fixtures/data.txt", "reading ~/fixtures/data.txt", r#"sandbox.read = ["~/fixtures/data.txt"]"#),
        (
            "cat $SHIFTWORK_ROOT/local.txt",
            "reading $SHIFTWORK_ROOT/local.txt",
            r#"sandbox.read = ["$SHIFTWORK_ROOT/local.txt"]"#,
        ),
        ("touch $SHIFTWORK_ROOT/../fixtures/out", "writing ~/fixtures", r#"sandbox.write = ["~/fixtures"]"#),
        (": ${DATABASE_URL:?}", "the variable DATABASE_URL", r#"agent.pass_env = ["DATABASE_URL"]"#),
        (&connects, &format!("port {port} of this machine"), &format!("sandbox.ports = [{port}]")),
    ] {
        let world = world();
        let a = strict(world.ready("T-1")).env("DATABASE_URL", "db").with("checks", &format!("[{check:?}]"));
        put(&world, "home/fixtures/data.txt", "data");
        a.write("local.txt", "local");
        let refusal = format!("the sandbox refused {refusal}");
        a.sw(&["doctor"]).exits(1).says(&refusal).says(line);
        a.sw(&["task-work", "T-1"]).marks("TASK-WORK-BLOCKED").says(&refusal);
        let why = world.machine("b").ok(&["why", "T-1"]).says(&refusal);
        assert_eq!(found(r"(?m)^ +(\w+\.\w+ = .*)$", &why.stdout).last().unwrap(), line);

        a.write("shiftwork.toml", line);
        a.ok(&["retry", "T-1"]);
        a.ok(&["task-work", "T-1"]).marks("TASK-WORK-COMPLETE");
        assert!(!a.ok(&["why", "T-1"]).stdout.contains("refused"));
    }
}

#[test]
fn a_refused_host_shows_in_why_and_log_from_any_clone_until_it_is_allowed() {
    let world = world();
    let a = strict(world.ready("T-1").set("sandbox.hosts", r#"["known.invalid"]"#));
    does(&world, "curl -s https://packages.invalid/x; curl -s http://packages.invalid/y; echo x >x.txt");
    a.ok(&["task-work", "T-1"]).marks("TASK-WORK-COMPLETE");
    let line = r#"sandbox.hosts = ["known.invalid", "packages.invalid"]"#;
    a.ok(&["log", "T-1"]).says(line);
    let b = world.machine("b");
    b.ok(&["log", "T-1"]).says("the sandbox refused the host packages.invalid\n");
    b.ok(&["why", "T-1"]).says(line);
    assert!(!b.with("sandbox.hosts", r#"["packages.invalid"]"#).ok(&["why", "T-1"]).stdout.contains("refused"));
}

#[test]
fn an_agent_cannot_fill_the_ledger_with_refusals_or_put_a_secret_there() {
    let world = world();
    let a = strict(world.ready("T-1")).env("API_TOKEN", "a0123456789").with("agent.pass_env", r#"["API_TOKEN"]"#);
    does(&world, "curl -s $API_TOKEN.invalid 'host[1-100].invalid' >/dev/null; echo x >x.txt");
    a.ok(&["task-work", "T-1"]);
    let refused = world.ledger("T-1", "refused");
    assert_eq!(refused[0]["refusals"].as_array().unwrap().len(), 19);
    assert!(!refused[0].to_string().contains("a0123456789"));
}

#[test]
fn a_failure_of_the_projects_own_is_not_laid_on_the_sandbox() {
    let world = world();
    let check = "cat /no/such/file missing.txt ~/absent $PWD/absent; curl -sS 127.0.0.1:1";
    let a = strict(world.ready("T-1")).with("checks", &format!("[{check:?}]"));
    a.sw(&["task-work", "T-1"]).marks("TASK-WORK-BLOCKED");
    assert!(!a.ok(&["log", "T-1"]).stdout.contains("the sandbox refused"));
}

#[test]
fn a_setup_hook_that_is_refused_costs_no_run() {
    let world = world();
    let a = strict(world.ready("T-1")).with("hooks.setup", "curl -fsS https://packages.invalid/");
    a.sw(&["task-work", "T-1"]).marks("TASK-WORK-BLOCKED").says(r#"sandbox.hosts = ["packages.invalid"]"#);
    assert_eq!(a.json(&["why", "T-1"])["spend"]["runs"], 0);
}

#[test]
fn only_the_file_is_named_and_one_with_secrets_comes_with_a_caution() {
    let world = world();
    let a = strict(&world).with("checks", r#"["/bin/sh -c 'echo >$SHIFTWORK_ROOT/.env'"]"#);
    a.write(".env", "");
    a.sw(&["doctor"]).says("refused writing $SHIFTWORK_ROOT/.env. That would show your secrets to agents.");
}

#[test]
fn the_notify_hook_is_not_confined() {
    let world = world();
    let a = strict(world.ready("T-1")).with("hooks.notify", "echo $SHIFTWORK_EVENT >$HOME/told");
    does(&world, "exit 1");
    a.sw(&["task-work", "T-1"]).marks("TASK-WORK-BLOCKED");
    assert_eq!(world.read("home/told"), "blocked\n");
}
