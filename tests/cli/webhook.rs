//! Notices reach a chat's webhook once, and its address reaches nothing else.

use std::net::TcpListener;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use shiftwork_testkit::server::{Fault, Reply, Server};
use shiftwork_testkit::world::{DILIGENT, Machine, World, task_file};

use crate::pipeline::{assert_never_sent, delivers, first_then};
use crate::{ASKS, world};

const VARIABLE: &str = "SHIFTWORK_WEBHOOK_URL";
const PATH: &str = "/hooks/room-7/c0ffee";
/// The part of [`PATH`] that must be found nowhere.
const KEY: &str = "c0ffee";
const WAITS: &str = "status: ready\ndepends_on: T-99";

fn chat() -> Server {
    Server::start(|_| Reply::text(200, "ok"))
}

fn address(chat: &Server) -> String {
    format!("{}{PATH}", chat.url())
}

/// Every machine posts plain JSON to it.
fn chat_of(world: &World) -> Server {
    let chat = chat();
    world.env(VARIABLE, &address(&chat)).set("notify.format", "json");
    chat
}

fn bodies(chat: &Server) -> Vec<Value> {
    chat.log().into_iter().map(|exchange| exchange.request.json).collect()
}

/// Each as `event item`, sorted.
fn notices(chat: &Server) -> Vec<String> {
    let line = |body: &Value| format!("{} {}", body["event"].as_str().unwrap(), body["item"].as_str().unwrap_or("-"));
    let mut lines: Vec<_> = bodies(chat).iter().map(line).collect();
    lines.sort();
    lines
}

/// The files below `folder` that hold `text`.
fn holding(machine: &Machine<'_>, folder: &str, text: &str) -> String {
    let found = machine.program("grep").args(["-rlF", text, folder]).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&found.stderr), "");
    String::from_utf8_lossy(&found.stdout).into_owned()
}

#[test]
fn two_racing_machines_give_one_notice_for_each_event_to_the_webhook_and_to_the_hook() {
    let world = world();
    let chat = chat_of(&world);
    world.set("hooks.notify", r#"echo "$SHIFTWORK_EVENT $SHIFTWORK_ITEM" >>$WORLD/told"#);
    world.agent(&format!(r#"if [ "$SHIFTWORK_ITEM" = T-1 ]; then {ASKS}; else {DILIGENT}; fi"#));
    world.ready("T-1").ready("T-2").task("T-3", WAITS);
    let machines = ["a", "b"].map(|name| world.machine(name));
    for _ in 0..2 {
        for running in machines.each_ref().map(|machine| machine.spawn(&["run", "--until-idle"])) {
            running.wait().exits(0);
        }
    }
    assert_eq!(notices(&chat), ["blocked T-1", "review T-2", "waiting T-3"]);
    assert_eq!(world.read("told").lines().count(), 3);
    let review = bodies(&chat).into_iter().find(|body| body["event"] == "review").unwrap();
    let message = "T-2: pull request #1 awaits review (flagged no-checks; no new tests)";
    assert_eq!(review, json!({"event": "review", "repo": "remote", "item": "T-2", "message": message, "next": null}));
    assert_eq!(chat.count(&format!("POST {PATH}")), 3);
}

#[test]
fn in_slacks_format_a_question_cannot_ping_or_forge_a_link() {
    let world = world();
    let chat = chat();
    let question = r#"<!channel> @here is "a\b" <https://a.example|the docs> & more?"#;
    let result = json!({"status": "blocked", "summary": "Stopped.", "question": question});
    world.env(VARIABLE, &address(&chat)).agent(&format!("result '{result}'")).ready("T-1").machine("a").settle();
    let [body] = &bodies(&chat)[..] else { panic!("{:?}", bodies(&chat)) };
    let text = body["text"].as_str().unwrap();
    let escaped = "&lt;!channel&gt; @\u{200b}here is \"a\\b\" &lt;https://a.example|the docs&gt; &amp; more?";
    assert!(text.starts_with("[remote] blocked: T-1: "), "{text}");
    assert!(text.contains(escaped), "{text}");
    assert!(text.contains("\nNext: shiftwork answer T-1"), "{text}");
    assert_eq!(body["mrkdwn"], false);
}

#[test]
fn a_machine_with_no_usable_webhook_leaves_the_notice_to_one_that_has_it() {
    let world = world();
    let chat = chat();
    let a = world.set("notify.format", "json").task("T-1", WAITS).machine("a");
    a.tick();
    a.with("hooks.notify", "true").tick();
    a.with("notify.url_command", "exit 1").tick().says("`notify.url_command` failed");
    a.env(VARIABLE, &address(&chat)).ok(&["run", "--once", "--dry-run"]);
    assert_eq!(notices(&chat), [""; 0]);
    world.machine("b").env(VARIABLE, &address(&chat)).tick();
    assert_eq!(notices(&chat), ["waiting T-1"]);
}

#[test]
fn a_fault_of_the_set_up_is_posted_once_for_the_fleet() {
    let world = world();
    let chat = chat_of(&world);
    world.set("agent.command", "['no-such-agent']").ready("T-1");
    for name in ["a", "b"] {
        world.machine(name).sw(&["run", "--once"]);
    }
    assert_eq!(notices(&chat), ["failing -"]);
}

#[test]
fn the_address_reaches_no_process_output_log_or_commit() {
    for (sandbox, by_command) in [("auto", false), ("off", false), ("off", true)] {
        let world = world();
        // As a web framework does for a route that it lacks.
        let chat = Server::start(|request| Reply::text(404, &format!("Cannot POST {}", request.path)));
        world.env("CHAT", &address(&chat)).set("sandbox.mode", sandbox);
        if by_command {
            world.set("notify.url_command", "echo $CHAT");
        } else {
            world.env(VARIABLE, &address(&chat));
        }
        let looks = "env >>$WORLD/seen";
        world.set("agent.pass_env", &format!("['WORLD', 'CHAT', '{VARIABLE}']"));
        world.set("hooks.setup", looks).set("hooks.notify", looks).set("checks", &format!("['{looks}']"));
        let leaks = format!("{looks}; echo {PATH} | tee path.txt; echo {} | tee whole.txt", address(&chat));
        let a = first_then(world.ready("T-1"), &leaks, "rm path.txt whole.txt; echo work >work.txt").machine("a");

        let run = a.ok(&["run", "--until-idle", "--verbose"]).says("the webhook answered 404");
        let others = ["config", "doctor", "status"].map(|command| a.sw(&[command, "--verbose"]));
        for ran in others.iter().chain([&run]) {
            assert!(!format!("{ran:?}").contains(KEY), "{ran:?}");
        }
        assert_eq!(world.phase("T-1"), "awaiting-review");
        assert!(world.last_prompt().contains("path.txt:1 holds a known secret"), "{}", world.last_prompt());
        assert!(world.last_prompt().contains("whole.txt:1 holds a known secret"), "{}", world.last_prompt());
        assert!(world.read("seen").contains("SHIFTWORK_EVENT=review"));
        assert_eq!(holding(&a, "../seen", KEY), "");
        assert_eq!(holding(&a, "../prompts", KEY), "");
        assert_eq!(holding(&a, ".git/shiftwork", PATH), "");
        assert_never_sent(&world, PATH);
    }
}

#[test]
fn an_address_that_is_put_in_the_place_of_the_command_is_not_shown() {
    let world = world();
    let a = world.machine("a").with("notify.url_command", &address(&chat()));
    for ran in [a.ok(&["config"]), a.ok(&["config", "--json"]), a.sw(&["doctor"]).exits(1)] {
        assert!(!format!("{ran:?}").contains(KEY), "{ran:?}");
    }
}

#[test]
fn a_notice_is_sent_again_only_if_it_surely_did_not_arrive() {
    let world = world();
    let chat = chat_of(&world);
    let elsewhere = self::chat();
    let limited = |seconds: u32| Fault::Reply(Reply::empty(429).header("Retry-After", seconds));
    let moved = Fault::Reply(Reply::empty(307).header("Location", elsewhere.url()));
    let a = world.machine("a");
    let faults = [
        (limited(1), 2, "POST to the webhook: 200"),
        (limited(60), 1, "the webhook answered 429"),
        (Fault::status(503), 1, "the webhook answered 503"),
        (Fault::Reply(Reply::text(404, "no_service")), 1, "the webhook answered 404 (no_service)"),
        (Fault::LoseReply, 1, "It may have arrived"),
        (moved, 1, "no redirect is followed"),
    ];
    for (number, (fault, posts, said)) in faults.into_iter().enumerate() {
        chat.inject("POST /**", 1, fault);
        world.task(&format!("T-{number}"), WAITS);
        a.ok(&["run", "--once", "--verbose"]).says(said);
        assert_eq!(chat.take_log().len(), posts, "{said}");
    }
    assert_eq!(elsewhere.log().len(), 0);
}

#[test]
fn a_refused_connection_is_tried_three_times_and_fails_no_step() {
    let world = world();
    let gone = address(&chat());
    let a = world.ready("T-1").machine("a").env(VARIABLE, &gone);
    let ran = a.ok(&["task-work", "T-1", "--verbose"]).marks("TASK-WORK-COMPLETE").says("cannot be reached");
    assert_eq!(ran.stderr.matches("POST to the webhook").count(), 3);
}

#[test]
fn a_webhook_that_hangs_holds_work_once_and_the_other_notices_are_left_for_later() {
    let world = world();
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let a = world.push_files((1..=5).map(|n| task_file(&format!("T-{n}"), WAITS))).machine("a");
    let started = Instant::now();
    a.env(VARIABLE, &format!("http://{}{PATH}", silent.local_addr().unwrap())).tick().says("did not confirm");
    assert!(started.elapsed() < Duration::from_secs(40), "{:?}", started.elapsed());
    let chat = chat_of(&world);
    a.tick();
    assert_eq!(notices(&chat).len(), 4);
}

#[test]
fn the_users_proxy_is_asked_for_a_tunnel() {
    let world = world();
    let proxy = Server::start(|_| Reply::empty(403));
    let a = world.ready("T-1").machine("a").env("HTTPS_PROXY", &proxy.url());
    delivers(&a.env(VARIABLE, &format!("https://chat.invalid{PATH}")));
    let asked = &proxy.log()[0].request;
    assert_eq!((&*asked.method, &*asked.path), ("CONNECT", "chat.invalid:443"));
}

#[test]
fn doctor_judges_the_address_and_posts_nothing() {
    let world = world();
    let chat = chat();
    let a = world.machine("a");
    a.env(VARIABLE, &address(&chat)).ok(&["doctor"]).says("SHIFTWORK_WEBHOOK_URL gives a usable address");
    assert_eq!(chat.log().len(), 0);
    let plain = a.env(VARIABLE, &format!("http://chat.invalid{PATH}"));
    plain.sw(&["doctor"]).exits(1).says("does not start with https://");
    assert!(!a.env(VARIABLE, "").ok(&["doctor"]).stdout.contains("webhook"));
}

#[test]
fn scheduled_jobs_are_given_the_address_and_do_not_need_it() {
    let world = crate::automations::with_stand_ins();
    let a = world.push_files([("shiftwork.toml", "")]).machine("a");
    let cron = ["setup-automations", "--scheduler", "cron"];
    assert!(!a.ok(&cron).stdout.contains(VARIABLE));
    let a = a.env(VARIABLE, &address(&chat()));
    a.ok(&cron).says(VARIABLE);
    assert_eq!(holding(&a, "../home", PATH).lines().count(), 1);
    assert_eq!(holding(&a, "../crontab", PATH), "");

    let hosted = "https://github.invalid/acme/web.git";
    a.git(&["config", &format!("url.{}.insteadOf", world.remote().display()), hosted]);
    a.git(&["remote", "set-url", "origin", hosted]);
    a.ok(&["setup-automations", "--scheduler", "github-actions"]).says("To have notices posted");
    assert_ne!(holding(&a, ".github", "${{ secrets.SHIFTWORK_WEBHOOK_URL }}"), "");
    assert_eq!(holding(&a, ".github", PATH), "");
}
