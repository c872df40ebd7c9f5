//! A Backlog.md project as the queue.

mod interop;

use std::fs;
use std::time::Duration;

use shiftwork_testkit::world::{Machine, World};

use crate::world;

const CONFIG: (&str, &str) = ("backlog/config.yml", "statuses: [\"To Do\", \"In Progress\", \"Done\"]\n");
const FIRST: &str = "backlog/tasks/task-1 - Retry-uploads.md";

fn on_backlog(world: &World) -> &World {
    world.set("files.format", "backlog.md").set("files.roles.ready", "To Do")
}

fn task(number: u32, more: &str) -> String {
    format!("---\nid: TASK-{number}\ntitle: Retry uploads\nstatus: To Do\n{more}\n---\n\n## Description\n\nThrice.\n")
}

fn ready(machine: &Machine<'_>) -> Vec<String> {
    let items = machine.json(&["list", "--ready"])["items"].as_array().unwrap().clone();
    items.iter().map(|item| item["id"].as_str().unwrap().into()).collect()
}

#[test]
fn a_task_goes_from_to_do_to_done_and_frees_the_one_that_waits() {
    let world = world();
    let a = on_backlog(&world).push_files([CONFIG, (FIRST, &task(1, "dependencies: []"))]).machine("a");
    a.ok(&["add", "Log retries", "--depends-on", "1"])
        .says("Added TASK-2 (ready): backlog/tasks/task-2 - Log-retries.md");
    assert_eq!(ready(&a), ["TASK-1"]);
    a.ok(&["task-work", "1"]).marks("TASK-WORK-COMPLETE: TASK-1 PR=1");
    assert!(world.last_prompt().contains("# Retry uploads\n\nThrice."));
    a.ok(&["review", "merge", "1"]);
    a.ok(&["task-close-out", "task-001"]).marks("TASK-CLOSE-OUT-DONE task=TASK-1 pr=1");
    let closed = world.file("main", FIRST).unwrap();
    assert!(closed.contains("status: Done\n"), "{closed}");
    assert!(closed.contains("## Final Summary"), "{closed}");

    a.git(&["pull", "--quiet"]);
    a.write("backlog/completed/.gitkeep", "");
    a.git(&["mv", FIRST, "backlog/completed"]);
    a.git(&["commit", "--quiet", "-m", "Clean up"]);
    a.git(&["push", "--quiet"]);
    a.write("backlog/tasks/task-3 - Mine.md", &task(3, ""));
    a.ok(&["list"]).says("backlog/tasks/task-3 - Mine.md is not pushed");
    assert_eq!(ready(&a), ["TASK-2"]);
}

#[test]
fn the_ready_status_has_no_default_and_init_does_not_guess_it() {
    let world = world();
    let a = world.push_files([CONFIG, (FIRST, &task(1, ""))]).machine("a");
    a.with("files.format", "backlog.md").sw(&["list"]).exits(2).says("files.roles.ready must name the status");
    a.ok(&["init", "--dry-run"]).says("To work on this project's Backlog.md tasks");
    a.ok(&["init", "--set", "files.roles.ready=To Do"]).says("format = \"backlog.md\"");
    assert_eq!(ready(&a), ["TASK-1"]);
}

#[test]
fn a_new_task_with_an_archived_ones_id_does_not_get_its_work() {
    let world = world();
    // A date that lies ahead is no sign of that.
    let dated = task(1, "created_date: '2099-01-01 09:00'");
    let a = on_backlog(&world).push_files([CONFIG, (FIRST, &dated)]).machine("a");
    a.ok(&["task-work", "1"]);
    a.ok(&["pr-check", "1"]).marks("CLEAN");

    let later = a.env("GIT_AUTHOR_DATE", "2099-01-01T09:00:00Z").env("GIT_COMMITTER_DATE", "2099-01-01T09:00:00Z");
    // Nor is a new title.
    let retitled = "backlog/tasks/task-1 - Retry.md";
    later.git(&["rm", "--quiet", FIRST]);
    later.commit(retitled, &dated.replace("Retry uploads", "Retry"));
    later.git(&["push", "--quiet"]);
    assert_eq!(a.json(&["list"])["errors"], serde_json::json!([]));

    later.git(&["rm", "--quiet", retitled]);
    later.commit("backlog/tasks/task-1 - Other.md", &dated.replace("Retry uploads", "Other").replace("09:00", "08:59"));
    later.git(&["push", "--quiet"]);
    let before = world.refs();
    a.sw(&["task-work", "1"]).exits(1).says("TASK-1 was the id of an earlier task");
    a.sw(&["run", "--once"]).says("Give this one an unused number");
    assert_eq!(world.refs(), before);
}

#[test]
fn an_id_that_is_used_again_while_an_agent_runs_gets_no_pull_request() {
    let world = world();
    let a = on_backlog(&world).push_files([CONFIG, (FIRST, &task(1, ""))]).machine("a");
    world.agent("echo old >work.txt; signal started; await go");
    let running = a.spawn(&["task-work", "1"]);
    world.await_signal("started");
    // In the next second, and before the holder's next write.
    std::thread::sleep(Duration::from_secs(2));
    let created = format!("created_date: '{}'", jiff::Timestamp::now().strftime("%F %T"));
    let b = world.machine("b");
    b.git(&["rm", "--quiet", FIRST]);
    b.commit("backlog/tasks/task-1 - Other.md", &task(1, &created).replace("Retry uploads", "Other"));
    b.git(&["push", "--quiet"]);
    world.signal("go");
    running.wait().says("was the id of an earlier task");
    b.sw(&["run", "--once"]).says("was the id of an earlier task");
    assert_eq!(world.tip("refs/heads/task/TASK-1"), None);
}

#[test]
fn a_long_queue_is_parsed_once_and_the_cache_never_outlasts_what_it_was_made_from() {
    let world = world();
    let file =
        |number, status| (format!("backlog/tasks/task-{number} - A.md"), task(number, "").replace("To Do", status));
    let tasks = (1..=2100).map(|number| file(number, if number % 1000 == 0 { "Done" } else { "To Do" }));
    let a = on_backlog(&world).push_files([CONFIG]).push_files(tasks).machine("a");
    let first = ready(&a);
    assert_eq!(first.len(), 2098);
    let mut caches = fs::read_dir(a.dir.join(".git/shiftwork/cache")).unwrap().map(|entry| entry.unwrap().path());
    let cache = caches.find(|path| path.to_string_lossy().contains("/tasks-")).unwrap();
    // A change to the cache shows only if the cache is read.
    let bytes = fs::read(&cache).unwrap();
    let at = bytes.windows(13).position(|bytes| bytes == b"Retry uploads").unwrap();
    fs::write(&cache, [&bytes[..at], b"From", &bytes[at + 4..]].concat()).unwrap();
    a.ok(&["list"]).says("Fromy uploads");
    assert_eq!(ready(&a), first);

    world.push_files([file(1, "Done")]);
    assert_eq!(ready(&a), first[1..]);
    fs::write(&cache, &bytes[..bytes.len() / 2]).unwrap();
    assert_eq!(ready(&a), first[1..]);
    assert_eq!(ready(&a.with("files.roles.ready", "In Progress")), [""; 0]);
}

#[test]
fn a_subtask_that_depends_on_its_parent_is_reported_as_a_cycle() {
    let world = world();
    let parent = task(1, "").replace("To Do", "In Progress");
    let part = task(2, "parent_task_id: TASK-1\ndependencies: [TASK-1]");
    let a = on_backlog(&world).push_files([CONFIG, (FIRST, &parent), ("backlog/tasks/task-2.md", &part)]).machine("a");
    a.ok(&["list", "--ready"]).says("dependency cycle TASK-2 -> TASK-1 -> TASK-2").says("Nothing is ready");
}

#[test]
fn a_listing_goes_by_the_history_of_the_base_and_not_that_of_the_checkout() {
    let world = world();
    let [first, second] = [1, 2].map(|number| (format!("backlog/tasks/task-{number} - A.md"), task(number, "")));
    let a = on_backlog(&world).push_files([CONFIG]).machine("a");
    let add = |machine: &Machine<'_>, order: [&(String, String); 2]| {
        for ((path, text), date) in order.into_iter().zip(["2020-01-01T09:00:00Z", "2020-01-02T09:00:00Z"]) {
            machine.env("GIT_AUTHOR_DATE", date).commit(path, text);
        }
    };
    let b = world.machine("b");
    add(&b, [&second, &first]);
    b.git(&["push", "--quiet"]);
    add(&a, [&first, &second]);
    assert_eq!(ready(&a), ["TASK-2", "TASK-1"]);
}
