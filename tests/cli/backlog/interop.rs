//! Shiftwork and the real Backlog.md, each reading what the other wrote.

use serde_json::{Value, json};
use shiftwork_testkit::world::{Machine, World};

use super::{on_backlog, ready};
use crate::prds::{TEXT, with_prd};
use crate::world;

/// A person who keeps tasks with `backlog`, in a clone of their own.
struct BacklogUser<'w>(Machine<'w>);

impl<'w> BacklogUser<'w> {
    fn init(world: &'w World, options: &[&str]) -> Self {
        let user = Self(on_backlog(world).machine("keeper"));
        user.backlog(&[&["init", "Sample", "--defaults", "--integration-mode", "none"], options].concat());
        user
    }

    #[track_caller]
    fn backlog(&self, args: &[&str]) -> String {
        let program = std::env::var_os("SHIFTWORK_BACKLOG").expect("`cargo xtask interop` sets SHIFTWORK_BACKLOG");
        let output = self.0.program(program).args(args).output().unwrap();
        assert!(output.status.success(), "backlog {args:?}: {output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    fn view(&self, id: &str) -> Value {
        serde_json::from_str::<Value>(&self.backlog(&["task", "view", id, "--json"])).unwrap()["task"].clone()
    }

    fn push(&self) {
        self.0.git(&["add", "--all"]);
        self.0.git(&["commit", "--quiet", "-m", "Change the backlog"]);
        self.0.git(&["push", "--quiet"]);
    }

    fn pull(&self) -> &Self {
        self.0.git(&["pull", "--quiet"]);
        self
    }

    fn ready(&self) -> Vec<String> {
        let listed: Value = serde_json::from_str(&self.backlog(&["task", "list", "--ready", "--json"])).unwrap();
        listed["tasks"].as_array().unwrap().iter().map(|task| task["id"].as_str().unwrap().into()).collect()
    }
}

#[test]
#[ignore = "interop: needs Backlog.md 1.52.0"]
fn tasks_that_backlog_wrote_are_built_and_closed_so_that_it_sees_them_done() {
    let world = world();
    let user =
        BacklogUser::init(&world, &["--task-prefix", "web", "--zero-padded-ids", "3", "--backlog-dir", "docs/work"]);
    let title = format!("Retry: it's \"#1\" {}", "again and ".repeat(10) + "again");
    user.backlog(&["task", "create", &title, "-d", "Thrice.", "--ac", "It stops", "--priority", "high", "-a", "@kim"]);
    user.backlog(&["task", "create", "Log retries", "--dep", "WEB-1"]);
    user.backlog(&["task", "create", "An idea", "--draft"]);
    user.push();
    let a = world.machine("a");
    assert_eq!([ready(&a), user.ready()], [["WEB-001"]; 2]);

    a.settle();
    let prompt = world.last_prompt();
    assert!(prompt.contains(&title), "{prompt}");
    assert!(prompt.contains("Thrice."), "{prompt}");
    assert!(prompt.contains("#1 It stops"), "{prompt}");
    a.ok(&["review", "merge", "1"]);
    a.ok(&["task-close-out", "1"]).marks("TASK-CLOSE-OUT-DONE task=WEB-001 pr=1");
    let task = user.pull().view("WEB-1");
    assert_eq!([&task["status"], &task["title"], &task["description"]], ["Done", &title, "Thrice."]);
    assert_eq!(task["acceptanceCriteria"][0]["text"], "It stops");
    assert!(task["finalSummary"].as_str().unwrap().contains("#1"), "{task:#}");
    assert!(task["updatedAt"].is_string(), "{task:#}");

    user.backlog(&["task", "complete", "WEB-1"]);
    user.push();
    assert_eq!([ready(&a), user.ready()], [["WEB-002"]; 2]);
}

#[test]
#[ignore = "interop: needs Backlog.md 1.52.0"]
fn backlog_reads_and_edits_what_add_wrote_and_numbers_on_from_it() {
    let world = world();
    let user = BacklogUser::init(&world, &[]);
    user.backlog(&["task", "create", "Uploads"]);
    user.push();
    let a = world.machine("a");
    let title = "yes: [a/b] \"$&\" \\ #1 --- é 語";
    let body = "One.\n\n## Acceptance Criteria\n<!-- SECTION:DESCRIPTION:END -->\n---\nTwo.";
    a.ok(&["add", title, "--body", body, "--priority", "urgent", "--type", "Bug", "--label", "repo:remote"]);
    a.ok(&["add", "Part", "--parent", "1", "--depends-on", "2", "--draft"]);

    let task = user.pull().view("2");
    assert_eq!([&task["title"], &task["status"], &task["priority"], &task["type"]], [title, "To Do", "high", "bug"]);
    assert_eq!(task["description"], body.replace("<!--", " <!--"));
    assert_eq!(task["labels"], json!(["repo:remote"]), "{task:#}");
    assert!(task["createdAt"].is_string(), "{task:#}");
    let part = user.view("1.1");
    assert_eq!([&part["parentTaskId"], &part["dependencies"][0], &part["status"]], ["TASK-1", "TASK-2", "Draft"]);
    assert!(user.backlog(&["task", "create", "Next"]).contains("TASK-3"));
    user.backlog(&["task", "edit", "2", "-s", "Done"]);
    user.backlog(&["task", "edit", "1.1", "-s", "To Do"]);
    user.backlog(&["doctor"]);
    user.push();
    assert_eq!(ready(&a), ["TASK-1.1", "TASK-3"]);
}

#[test]
#[ignore = "interop: needs Backlog.md 1.52.0"]
fn tickets_become_subtasks_and_are_not_filed_again_once_backlog_has_saved_them() {
    let world = world();
    let user = BacklogUser::init(&world, &[]);
    user.push();
    let a = with_prd(&world, TEXT);
    a.ok(&["intake", "files", "intake_mode=prd"]);
    assert_eq!(ready(&a), ["TASK-1.1"]);
    assert_eq!(user.pull().view("1")["subtasks"].as_array().unwrap().len(), 2);
    assert_eq!(user.view("1.2")["readiness"]["blockingDependencies"], json!(["TASK-1.1"]));

    let keys = || user.0.git(&["grep", "-h", "shiftwork-key"]);
    let before = keys();
    for id in ["1", "1.1", "1.2"] {
        user.backlog(&["task", "edit", id, "-d", "Reworded.", "--ac", "More", "--notes", "Seen."]);
    }
    assert_eq!((keys(), before.lines().count()), (before.clone(), 3));
    let prd = world.file("main", "prds/export.md").unwrap();
    user.0.write("prds/export.md", &prd.replace("status: ticketed", "status: ready"));
    user.push();
    a.ok(&["intake", "files", "intake_mode=prd"]).says("ticketed");
    assert_eq!(user.pull().0.git(&["ls-files", "backlog/tasks"]).lines().count(), 3);
}
